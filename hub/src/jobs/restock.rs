//! Writes the files of the next task's worktree while nobody waits for them.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muster_broker::WorkspaceId;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::git::base::{self, Base};
use crate::git::describe;
use crate::git::worktree::Worktree;
use crate::host::Host;
use crate::project::spare;

/// A worker that is just starting comes first.
const DELAY: Duration = Duration::from_millis(300);

pub async fn restock(host: Arc<Host>, workspace: &WorkspaceId, root: &Path) {
    tokio::time::sleep(DELAY).await;
    let (root, pool) = (root.to_owned(), host.paths.workspace_dir(workspace).checkouts());
    let shell = super::shell(&host, &root, &Handle::current(), CancellationToken::new());
    let fill = move || -> Result<()> {
        let Some(main) = Worktree::open(&root, &shell) else { return Ok(()) };
        let name = host.settings(&root).git.base_branch.clone().or_else(|| base::default_branch(&main.repo));
        let Some(tip) = name.and_then(|name| Base::named(&main.repo, &name).newest_tip(&main.repo)) else {
            return Ok(());
        };
        spare::fill(&main, &pool, main.tree_of(tip)?)
    };
    if let Err(error) = super::on_thread(fill).await.and_then(|filled| filled) {
        tracing::debug!("{workspace}: no spare worktree was written: {}", describe(&error));
    }
}
