//! Writes the files of the next task's worktree while nobody waits for them.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use muster_protocol::WorkspaceId;
use tokio_util::sync::CancellationToken;

use crate::executor::Executor;
use crate::git::base::{self, Base};
use crate::git::describe;
use crate::git::worktree::Worktree;
use crate::project::checkout::spare;
use crate::shell::Shell;

/// A worker that is just starting comes first.
const DELAY: Duration = Duration::from_millis(300);

pub async fn restock(executor: &Executor, workspace: &WorkspaceId, root: &Path) {
    tokio::time::sleep(DELAY).await;
    let pool = executor.machine.paths.workspace_dir(workspace).checkouts();
    let fill = move |root: &Path, shell: Shell| -> Result<()> {
        let Some(main) = Worktree::open(root, &shell) else { return Ok(()) };
        let name = shell.settings.git.base_branch.clone().or_else(|| base::default_branch(&main.repo));
        let Some(tip) = name.and_then(|name| Base::named(&main.repo, &name).newest_tip(&main.repo)) else {
            return Ok(());
        };
        spare::fill(&main, &pool, main.tree_of(tip)?)
    };
    if let Err(error) = executor.run(root, CancellationToken::new(), fill).await {
        tracing::debug!("{workspace}: no spare worktree was written: {}", describe(&error));
    }
}
