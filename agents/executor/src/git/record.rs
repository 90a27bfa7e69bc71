//! What Muster has done to a repository for one task, noted before it is done.
//!
//! It lives in the repository's git folder, where it outlasts `git clean` and a deleted `.team/`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::Repository;
use jiff::Timestamp;
use muster_platform::atomic_file::replace_file;
use muster_platform::disk;
use muster_protocol::TaskKey;
use muster_protocol::messages::{Layer, Task, WithoutChange};
use serde::{Deserialize, Serialize};

use super::base::Footing;
use super::stamps::{Stamps, stamp};
use crate::shell::open_lock;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Names its file, its lock and its checkpoints: `t-1`, or `t-1-2` for the T-1 of a second board.
    #[serde(skip)]
    pub name: String,
    /// When the task was created. Another board on this repository has a T-1 of its own.
    pub task: Option<Timestamp>,
    /// The branch that Muster made, and so may use again.
    pub branch: Option<String>,
    pub base: Option<String>,
    pub footing: Footing,
    /// The changes of other tasks that the branch's commit holds. With any, nothing is committed on it.
    pub stacked_on: Vec<Layer>,
    /// The latest move of the change to another commit.
    pub carry: Option<Carry>,
    pub worktree: Option<PathBuf>,
    /// What the worktree's `.git` file holds, while a decoy stands in its place.
    pub git_file: Option<String>,
    pub stage: Stage,
    /// The branch was merged, so more work needs a new one.
    pub merged: bool,
    /// The commit that was landed on the local base, and so not through a pull request.
    pub landed: Option<String>,
    /// Files copied in from the main checkout, which are never staged.
    pub copied: BTreeSet<String>,
    /// The ignored files that Muster or the first set-up wrote.
    pub placed: Stamps,
    /// Files that the set-up wrote and git does not ignore. They are no part of the change until someone edits them.
    pub generated: Stamps,
    /// From when to when workers, the set-up and hooks ran in the worktree. `None` if that was never noted.
    pub tool_times: Option<BTreeSet<[Timestamp; 2]>>,
    /// When the set-up ended, before any worker had been in the worktree.
    pub ready_at: Option<Timestamp>,
    /// A digest of the change's test files, and how they did without the rest of it.
    pub proved: Option<(String, WithoutChange)>,
    /// The last set-up command that passed in the worktree.
    pub set_up_with: Option<String>,
    /// The set-up was put off, or the files have since come from another machine.
    pub owes_set_up: bool,
    /// A digest of the untracked git hooks as they were when the worktree was ready.
    pub hooks: Option<String>,
    /// The commits that Muster has pushed, or tried to.
    pub pushed: Vec<String>,
    /// The last push or opening of the pull request, after which checks take a while to appear.
    pub published_at: Option<Timestamp>,
    /// The forge may be set to merge the pull request by itself.
    pub armed: Option<Armed>,
    /// When the forge last refused the merge for a cause that it does not show otherwise, and that cause.
    pub refused: Option<(Timestamp, String)>,
    /// The job that has begun to commit, and the parents of that commit.
    pub committing: Option<(u64, Vec<String>)>,
    /// The tip of the base that was last followed unasked, whether or not the task could take it in.
    pub followed: Option<String>,
    /// The job that is merging the base in.
    pub merging: Option<u64>,
    /// Why the task's earlier work is not in its new worktree, until a restore has said so.
    pub lost: Option<String>,
    /// The job that is restoring, and its checkpoint.
    pub restoring: Option<(u64, u32)>,
    /// The checkpoint in which a restore last saved what it was about to replace.
    pub saved_by_restore: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Armed {
    /// Muster has asked for a place in the merge queue, or has seen auto-merge turned on.
    Maybe,
    InQueue,
    /// The job of this number found that it had been dropped from the queue.
    Ejected(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Carry {
    pub job: u64,
    /// The worktree's tree before the move, and the commits of the old base that it built on.
    pub tree: String,
    pub from: Vec<String>,
    pub onto: String,
    pub branch: String,
    #[serde(default)]
    pub stacked_on: Vec<Layer>,
    /// The former base was dropped, so no evidence can stand.
    #[serde(default)]
    pub is_after_rewrite: bool,
    pub is_done: bool,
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

/// Held while changing what all worktrees share. git fails on its own locks instead of waiting for them.
pub fn lock_repository(repo: &Repository) -> Result<File> {
    let file = open_lock(&state_dir(repo).join("repository.turn"))?;
    file.lock()?;
    Ok(file)
}

impl Record {
    pub fn of_task(repo: &Repository, task: &Task) -> Result<Option<Self>> {
        Ok(Self::under_key(repo, task.key)?.into_iter().find(|record| record.task == Some(task.created_at)))
    }

    pub fn of_worktree(repo: &Repository, key: TaskKey, folder: &Path) -> Result<Option<Self>> {
        Ok(Self::under_key(repo, key)?.into_iter().find(|record| record.worktree.as_deref() == Some(folder)))
    }

    /// The task's record. One that is missing, as in a new clone, is made from what the board knows.
    pub fn claim(repo: &Repository, task: &Task) -> Result<Self> {
        if let Some(own) = Self::of_task(repo, task)? {
            return Ok(own);
        }
        let naming = open_lock(&state_dir(repo).join("naming.turn"))?;
        naming.lock()?;
        let others = Self::under_key(repo, task.key)?;
        if let Some(own) = others.iter().find(|record| record.task == Some(task.created_at)) {
            return Ok(own.clone());
        }
        let record = Self {
            name: numbered(task.key, others.len() + 1),
            task: Some(task.created_at),
            branch: task.branch.clone(),
            base: task.base.clone(),
            worktree: task.worktree.clone(),
            pushed: task.commit.iter().map(ToString::to_string).collect(),
            ..Self::default()
        };
        record.save(repo).map(|()| record)
    }

    pub fn all(repo: &Repository) -> Result<Vec<Self>> {
        let files = disk::entries(&state_dir(repo));
        let names = files.iter().filter_map(|file| file.file_name()?.to_str()?.strip_suffix(".json"));
        names.filter(|name| name.starts_with("t-")).filter_map(|name| Self::load(repo, name).transpose()).collect()
    }

    fn under_key(repo: &Repository, key: TaskKey) -> Result<Vec<Self>> {
        let mut records = Vec::new();
        while let Some(record) = Self::load(repo, &numbered(key, records.len() + 1))? {
            records.push(record);
        }
        Ok(records)
    }

    pub fn load(repo: &Repository, name: &str) -> Result<Option<Self>> {
        let path = state_dir(repo).join(format!("{name}.json"));
        let read = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(anyhow::Error::from),
        };
        let record = read.and_then(|bytes| Ok(Self { name: name.into(), ..serde_json::from_slice(&bytes)? }));
        record.map(Some).with_context(|| format!("Cannot read {}. Remove it, then retry", path.display()))
    }

    pub fn save(&self, repo: &Repository) -> Result<()> {
        let path = state_dir(repo).join(format!("{}.json", self.name));
        replace_file(&path, &serde_json::to_string(self)?).with_context(|| format!("Cannot write {}", path.display()))
    }

    /// Whoever locks this file has the task to themselves.
    pub fn turn_path(&self, repo: &Repository) -> PathBuf {
        state_dir(repo).join(format!("{}.turn", self.name))
    }

    /// The files in `worktree` that are no part of the change, though git may not ignore them.
    pub fn left_out(&self, worktree: &Path) -> BTreeSet<String> {
        let untouched = self.generated.iter().filter(|(path, made)| stamp(&worktree.join(path)).as_ref() == Some(made));
        untouched.map(|(path, _)| path).chain(&self.copied).cloned().collect()
    }
}

fn numbered(key: TaskKey, board: usize) -> String {
    if board == 1 { key.lower() } else { format!("{}-{board}", key.lower()) }
}
