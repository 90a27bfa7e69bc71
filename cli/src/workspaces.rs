//! `muster workspace`: the projects that Muster knows.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use muster_protocol::messages::{ListWorkspaces, RemoveWorkspace, Workspace};
use muster_protocol::{Code, Refusal, WorkspaceId};

use crate::output::table;
use crate::session::Session;

#[derive(Subcommand)]
pub enum WorkspaceCommand {
    /// List them, the pinned and the most recent first
    List,
    /// Stop a workspace's work and take it off the lists. Your project is not touched
    Remove {
        /// Its folder, even if that is gone, or its id [default: the current folder]
        dir: Option<PathBuf>,
    },
}

pub async fn run(session: &Session, command: WorkspaceCommand) -> Result<()> {
    let all = session.bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
    let WorkspaceCommand::Remove { dir } = command else { return session.output.show(&all, |all| describe(all)) };
    let is_named = |it: &&Workspace| it.path == session.folder || dir.as_deref() == Some(it.id.as_str().as_ref());
    let id = match all.iter().find(is_named) {
        Some(named) => named.id.clone(),
        None => {
            let message = format!("{} is not a workspace.", session.folder.display());
            session.find().await.map_err(|_| Refusal::new(Code::NotFound, message, "See `muster workspace list`."))?.id
        }
    };
    let removed = session.bus.request(&id, &RemoveWorkspace {}).await?;
    session.output.show(&removed, |removed| {
        format!(
            "Removed {}. Its board and its unfinished work are kept, and come back when you next use Muster in {}.",
            removed.name,
            removed.path.display()
        )
    })
}

fn describe(workspaces: &[Workspace]) -> String {
    if workspaces.is_empty() {
        return "There is no workspace. `muster start` in a project adds one.".into();
    }
    table(workspaces.iter().map(|Workspace { id, path, missing, paused, setup, .. }| {
        let state = match (missing, paused) {
            (true, _) => "its folder is gone",
            (_, true) => "paused",
            _ => setup.check.state.label(),
        };
        [id.to_string(), path.display().to_string(), state.into()]
    }))
}
