//! What Muster knows of git. git2 does the reading. The user's own `git` does the writing, so that their
//! hooks, filters, signing and credentials apply.
//!
//! Everything here blocks, so it is called from threads of its own.

pub mod base;
pub mod branch_name;
pub mod build_folders;
pub mod bundle;
pub mod cautions;
pub mod checkpoints;
pub mod diff;
pub mod fast_forward;
pub mod floor;
pub mod hook_shims;
pub mod ignored;
pub mod included;
pub mod links;
pub mod overlap;
pub mod record;

pub mod stale_locks;
pub mod stamps;
pub mod unseen;
pub mod watched_objects;
pub mod worktree;

use std::path::Path;

pub use base::default_branch;
pub use muster_protocol::secrets;

pub use muster_protocol::words::{short_id as short, some_of};

/// The error and its causes, less libgit2's class and code.
pub fn describe(error: &anyhow::Error) -> String {
    let plain = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<git2::Error>() {
        Some(git) => git.message().to_owned(),
        None => cause.to_string(),
    };
    let joined = error.chain().map(plain).reduce(|outer, cause| format!("{}: {cause}", outer.trim_end_matches('.')));
    joined.unwrap_or_default()
}

/// Whether `folder` is the top of a checkout. A killed Codex leaves empty `.git` folders behind, as in `/tmp`.
pub fn is_checkout(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").exists()
}
