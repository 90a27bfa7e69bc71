//! What Muster has done to a repository for one task, noted before it is done.
//!
//! It lives in the repository's git folder, where it outlasts `git clean` and a deleted `.team/`.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::Repository;
use jiff::Timestamp;
use muster_broker::TaskKey;
use serde::{Deserialize, Serialize};

use super::ignored::Stamps;
use crate::atomic_file::replace_file;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// When the task was created. Another board on this repository has a T-1 of its own.
    pub task: Option<Timestamp>,
    /// The branch that Muster made, and so may use again.
    pub branch: Option<String>,
    pub base: Option<String>,
    pub worktree: Option<PathBuf>,
    pub stage: Stage,
    /// The branch was merged, so more work needs a new one.
    pub merged: bool,
    /// The commit that was landed on the local base, and so not through a pull request.
    pub landed: Option<String>,
    /// Files copied in from the main checkout, which are never staged.
    pub copied: BTreeSet<String>,
    /// The ignored files that Muster, the set-up or the tests wrote.
    pub placed: Stamps,
    /// The last `setup_command` that passed in the worktree.
    pub set_up_with: Option<String>,
    /// A digest of the untracked git hooks as they were when the worktree was ready.
    pub hooks: Option<String>,
    /// The commits that Muster has pushed, or tried to.
    pub pushed: Vec<String>,
    /// The last push or opening of the pull request, after which checks take a while to appear.
    pub published_at: Option<Timestamp>,
    pub had_checks: bool,
    /// The job that has begun to commit, and the parents of that commit.
    pub committing: Option<(u64, Vec<String>)>,
    /// The job that is merging the base in.
    pub merging: Option<u64>,
    /// The job that is restoring, and its checkpoint.
    pub restoring: Option<(u64, u32)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Whatever is in the folder is half a checkout that nobody has worked in.
    Planned,
    #[default]
    CheckedOut,
    Ready,
    /// The task is over, and the worktree is to be saved and removed.
    Retired,
    /// All is saved. Whatever is in the folder is what a removal left.
    Removing,
}

/// Muster's folder inside the git folder that all worktrees share.
pub fn state_dir(repo: &Repository) -> PathBuf {
    repo.commondir().join("muster")
}

impl Record {
    pub fn path(repo: &Repository, key: TaskKey) -> PathBuf {
        state_dir(repo).join(format!("{}.json", key.lower()))
    }

    pub fn load(path: &Path) -> Result<Option<Self>> {
        let read = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(anyhow::Error::from),
        };
        let record = read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        record.with_context(|| format!("Cannot read {}. Remove it, then retry", path.display()))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        replace_file(path, &serde_json::to_string(self)?).with_context(|| format!("Cannot write {}", path.display()))
    }
}
