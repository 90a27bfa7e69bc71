//! How an executor learns of the board's jobs, and reports on them.

use super::Conflict;
use crate::TaskKey;
use crate::TreeId;
use crate::request;
use serde::{Deserialize, Serialize};

use super::{Ack, Checks, Outcome, Task};

request!(Ask "job" "list": ListJobs => [Task]);
/// The workspace's tasks that have a job, deleted ones too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListJobs {
    pub from: u64,
}

request!(Ask "job" "worktrees": ListWorktrees => [Task]);
/// The workspace's tasks that have a worktree and are not archived.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListWorktrees {
    pub from: u64,
}

request!(Cmd "job" "finish": FinishJob => Ack);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinishJob {
    pub key: TaskKey,
    pub job: u64,
    pub outcome: Outcome,
}

request!(Cmd "job" "progress": AwaitChecks => Ack);
/// A merge names the checks that it waits for, and a watch tells how all of them stand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AwaitChecks {
    pub key: TaskKey,
    pub job: u64,
    pub checks: Checks,
    /// Why the forge cannot be asked just now. `checks` then says nothing.
    #[serde(default)]
    pub outage: Option<String>,
}

request!(Cmd "job" "observe": Observe => Ack);
/// What the watcher saw of a task's worktree after files or refs changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observe {
    pub key: TaskKey,
    pub tree: TreeId,
    pub conflicts: Vec<Conflict>,
}
