//! `muster start`, `pause`, `resume` and `reset`.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, WorkspaceId};

use crate::input::read_text;
use crate::session::Session;
use crate::{output, setup};

/// A longer check of the base goes on in the background.
const SETUP_PATIENCE: Duration = Duration::from_secs(20);
const STOP_PATIENCE: Duration = Duration::from_secs(30);

pub async fn start(session: &Session) -> Result<()> {
    let mut workspace = get_ready(session, true).await?;
    if workspace.untrusted.is_empty() {
        if std::io::stderr().is_terminal() && workspace.setup.check.commit.is_none() {
            output::aside(setup::CHECKING);
        }
        // A broken configuration has been warned of, and holds the check back.
        workspace = setup::check(session, true, false, SETUP_PATIENCE).await.unwrap_or(workspace);
    }
    session.output.show(&workspace, |workspace| {
        let next =
            if workspace.paused { "It is paused: `muster resume` lets it work." } else { "`muster chat` talks to it." };
        let is_checked = workspace.setup.check.state != SetupState::Unchecked;
        let setup = if is_checked { format!("{}\n", setup::describe(&workspace.setup)) } else { String::new() };
        let state = if workspace.setup.check.state == SetupState::Failed {
            "has started, and its tasks wait"
        } else {
            "is ready"
        };
        format!("{setup}The team of {} {state}. {next}", workspace.path.display())
    })
}

/// Fails if the Coordinator could not run. Only `muster start` itself trusts what the project's configuration brings.
pub async fn get_ready(session: &Session, trusts: bool) -> Result<Workspace> {
    session.hand_over_environment().await?;
    let Workspace { id, untrusted, .. } = session.open().await?;
    let trust = if trusts { untrusted } else { Vec::new() };
    if !trust.is_empty() {
        output::aside(&format!(
            "Trusting what this project's .team/config.toml brings:\n{}",
            output::indent(&trust.join("\n"))
        ));
    }
    let workspace = session.bus.request(&id, &StartTeam { trust }).await?;
    let Some(agent) = workspace.coordinator.clone() else { return Ok(workspace) };
    let harness = session.bus.request(&id, &GetAgent { agent }).await?.harness;
    // An ACP agent of the user's own cannot be asked how it is.
    if muster_harness::built_in(harness.as_str()).is_none() {
        return Ok(workspace);
    }
    match session.bus.request_within(&id, &CheckProgram { name: harness.to_string() }, RunDoctor::WAIT).await? {
        Check { problem: Some(problem), fix, .. } => {
            Err(Refusal::new(Code::Failed, problem, fix.unwrap_or_default()).into())
        }
        _ => Ok(workspace),
    }
}

pub async fn pause(session: &Session, paused: bool, all: bool) -> Result<()> {
    let workspace = if all { WorkspaceId::all() } else { session.workspace().await?.id.clone() };
    let workspaces = session.bus.request(&workspace, &PauseTeam { paused }).await?;
    if paused {
        tokio::time::timeout(STOP_PATIENCE, until_stopped(session, &workspaces)).await.map_err(|_| {
            let hint = "`muster workers` shows which. Leave the hub running until they have.";
            Refusal::new(Code::Unavailable, "The team is paused, and some agents have not stopped yet.", hint)
        })??;
    }
    session.output.show(&workspaces, |workspaces| {
        let names = workspaces.iter().map(|workspace| workspace.name.as_str()).collect::<Vec<_>>().join(", ");
        match paused {
            _ if workspaces.is_empty() => "There is no team.".into(),
            true => format!("Paused {names}. All work is kept, and `muster resume` goes on with it."),
            false => format!("Resumed {names}."),
        }
    })
}

/// Runners that outlived the last hub hear of a pause only once they have reconnected.
async fn until_stopped(session: &Session, workspaces: &[Workspace]) -> Result<()> {
    let mut events = session.bus.events(None).await?;
    for Workspace { id, .. } in workspaces {
        // A worker that has reported may end its turn.
        let is_at_work = |agent: &Agent| agent.state.has_runner() && agent.report.is_none();
        while session.bus.request_all(id, ListAgents::default()).await?.0.iter().any(is_at_work) {
            while events.next().await.is_some_and(|event| !matches!(event.fact, Fact::Agent(_))) {}
        }
    }
    Ok(())
}

pub async fn reset(session: &Session, summary: &Path) -> Result<()> {
    let workspace = session.request(&ResetTeam { summary: read_text(summary)? }).await?;
    session.output.show(&workspace, |_| "A fresh Coordinator has taken over. The summary is in .team/tasks/.".into())
}
