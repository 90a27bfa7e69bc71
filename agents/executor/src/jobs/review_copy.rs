//! Lends a reviewer a checkout of the change, in which it may run checks and change nothing that counts.

use std::path::Path;

use anyhow::{Context, Result, bail};
use muster_protocol::WorkspaceId;
use muster_protocol::messages::Task;
use tokio_util::sync::CancellationToken;

use super::context::task_workshop;
use crate::executor::Executor;
use crate::git::worktree::Worktree;
use crate::project::checkout::Checkout;
use crate::project::decoy::Revision;
use crate::shell::Shell;

pub async fn review_copy(executor: &Executor, workspace: &WorkspaceId, root: &Path, task: Task) -> Result<Checkout> {
    let store = executor.machine.paths.workspace_dir(workspace);
    let lend = move |root: &Path, shell: Shell| {
        let main = Worktree::open(root, &shell).context("The repository is gone.")?;
        let change = task.change.as_ref().context("The task has no change.")?;
        let revision = Revision { tree: change.tree.parse()?, commit: change.base_commit.parse()? };
        let workshop = task_workshop(&main, &store, &task, &shell.settings);
        let set_up = workshop.set_up_fresh(revision, &store.run(task.key).join("setup-review.log"))?;
        if let Some(failure) = set_up.failure {
            bail!(failure);
        }
        set_up.checkout.restore_instructions(&main)?;
        Ok(set_up.checkout)
    };
    executor.run(root, CancellationToken::new(), lend).await
}
