//! Sends the hub a worktree's content, if that has changed since both machines last agreed on it.

use git2::Oid;
use muster_config::WorkSettings;
use muster_protocol::messages::{Agent, Task};
use muster_protocol::{Code, CommitId, Refusal, TreeId};
use tokio_util::sync::CancellationToken;

use super::mirror::{self, AGREED, Mirrors};
use super::transfer;
use crate::git::bundle;
use crate::jobs::{self, JobContext};
use crate::remote::messages::{HandIn, LONG_WAIT};

/// Which commit a bundle builds on.
#[derive(Clone, Copy)]
enum Footing {
    Agreed,
    Base,
}

/// It waits for a hub that is away. The caller holds the task's turn.
pub async fn send_home(mirrors: &Mirrors, agent: &Agent, task: &Task, settings: &WorkSettings) -> Result<(), Refusal> {
    let send_on = |footing| transfer::persist(move || try_to_send(mirrors, agent, task, settings, footing));
    match send_on(Footing::Agreed).await {
        // The hub forgets what has travelled when it removes a worktree.
        Err(Refusal { code: Code::Conflict, .. }) => send_on(Footing::Base).await,
        outcome => outcome,
    }
}

async fn try_to_send(
    mirrors: &Mirrors,
    agent: &Agent,
    task: &Task,
    settings: &WorkSettings,
    footing: Footing,
) -> Result<(), Refusal> {
    let (bus, workspace) = (&mirrors.executor.bus, &agent.workspace);
    let file = mirrors.executor.machine.paths.agent_dir(&agent.id).join("outgoing.bundle");
    let path = file.clone();
    let pack = move |context: &mut JobContext| -> anyhow::Result<Option<[Oid; 3]>> {
        let worktree = context.worktree()?;
        let ((agreed, from), tree) =
            (mirror::agreed_content(&worktree, &context.record)?, jobs::snapshot(context, &worktree)?);
        // A bundle that is still there may have reached the hub, whose answer was lost.
        if tree == from && !path.exists() {
            return Ok(None);
        }
        let (head, reference) = (worktree.head()?, bundle::reference(&context.record, "outgoing"));
        let parents = match footing {
            Footing::Agreed => vec![agreed],
            Footing::Base => vec![jobs::base_commit(context, &worktree)?],
        };
        let commit = bundle::wrap(&context.main, &reference, tree, &parents)?;
        bundle::write(&context.main, &path, &[reference], &parents).map(|()| Some([commit, head, from]))
    };
    let packed = mirrors.in_task(workspace, task, settings, CancellationToken::new(), pack).await;
    let Some([commit, head, from]) = packed.map_err(mirror::failed)? else { return Ok(()) };
    transfer::upload(bus, workspace, &agent.id, &file).await?;
    let [id, head] = [commit, head].map(CommitId::new);
    let work = HandIn { agent: agent.id.clone(), launch: agent.launch, commit: id, head, from: TreeId::new(from) };
    bus.request_within(workspace, &work, LONG_WAIT).await?;
    let agree = move |context: &mut JobContext| {
        std::fs::remove_file(file)?;
        context
            .main
            .git(["update-ref", &bundle::reference(&context.record, AGREED), &commit.to_string()])
            .run()
            .map(drop)
    };
    mirrors.in_task(workspace, task, settings, CancellationToken::new(), agree).await.map_err(mirror::failed)
}
