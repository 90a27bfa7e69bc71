//! Lends a reviewer a checkout of the change, in which it may run checks and change nothing that counts.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use muster_broker::WorkspaceId;
use muster_broker::messages::Task;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::context::task_workshop;
use crate::git::worktree::Worktree;
use crate::host::Host;
use crate::project::checkout::Checkout;
use crate::project::decoy::Revision;

pub async fn review_copy(host: Arc<Host>, workspace: &WorkspaceId, root: PathBuf, task: Task) -> Result<Checkout> {
    let store = host.paths.workspace_dir(workspace);
    let shell = super::shell(&host, &root, &Handle::current(), CancellationToken::new());
    let lend = move || {
        let main = Worktree::open(&root, &shell).context("The repository is gone.")?;
        let change = task.change.as_ref().context("The task has no change.")?;
        let revision = Revision { tree: change.tree.parse()?, commit: change.base_commit.parse()? };
        let workshop = task_workshop(&main, &store, &task, &host.settings(&root));
        let set_up = workshop.set_up_fresh(revision, &store.run(task.key).join("setup-review.log"))?;
        if let Some(failure) = set_up.failure {
            bail!(failure);
        }
        Ok(set_up.checkout)
    };
    super::on_thread(lend).await?
}
