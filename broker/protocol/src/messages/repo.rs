//! The requests of the topic `repo`: a workspace's repository, its checkpoints and its disk use.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::GitStep;
use crate::TaskKey;
use crate::TreeId;
use crate::request;

request!(Cmd "repo" "init": InitRepository => FirstCommit);
/// Runs `git init` where needed and makes a first commit. Only the user may.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InitRepository {}

impl InitRepository {
    /// It goes through every file of the project.
    pub const WAIT: std::time::Duration = std::time::Duration::from_secs(600);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FirstCommit {
    /// Files that seem to hold secrets, or are very large. The commit's message names them too.
    pub left_out: Vec<String>,
}

request!(Ask "repo" "checkpoints": ListCheckpoints => Vec<Checkpoint>);
/// Oldest first. A deleted task keeps its checkpoints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListCheckpoints {
    pub key: TaskKey,
}

/// A worktree's content, saved under a private ref.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Counts up from 1 within the task.
    pub number: u32,
    pub at: Timestamp,
    pub label: String,
    pub tree: TreeId,
}

request!(Ask "repo" "route": GetRoute => ShippingRoute);
/// Asks the forge, so allow `GetRoute::WAIT`. Only the user may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetRoute {
    pub key: TaskKey,
}

impl GetRoute {
    pub const WAIT: std::time::Duration = std::time::Duration::from_secs(10);
}

/// How far a task's change can go from here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShippingRoute {
    pub last_step: GitStep,
    /// Why it is not the merge.
    pub why: Option<String>,
}

request!(Cmd "repo" "gc": CollectGarbage => Vec<DiskUse>);
/// Measures what each task keeps on disk. Only the user may.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CollectGarbage {
    /// Also remove what is safe to remove.
    pub free: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiskUse {
    pub key: Option<TaskKey>,
    /// The folder: from the project's root if it lies there, else in full.
    pub name: String,
    /// Before anything was freed.
    pub bytes: u64,
    pub freed: u64,
    /// Why it stays, or why it can go.
    pub note: String,
}
