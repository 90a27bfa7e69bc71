//! What has happened since the user left, and what is theirs to do now.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Checks, Column, Conflict, InboxItem, Usage, Wait, WithoutChange};
use crate::{TaskKey, TreeId, request};

request!(Ask "team" "summary": GetSummary => Summary);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GetSummary {
    /// Without it, when the user last went away, or else a day ago.
    pub since: Option<Timestamp>,
}

/// Each list holds at most `Summary::MAX_ITEMS`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub since: Timestamp,
    pub landed: Vec<LandedTask>,
    /// In an order in which they can ship.
    pub ready: Vec<ReadyTask>,
    pub needs_you: Vec<InboxItem>,
    pub unfinished: Vec<UnfinishedTask>,
    pub fixed_unasked: Vec<UnaskedFix>,
    /// How many items did not fit their lists.
    pub left_out: usize,
    pub usage: Usage,
}

impl Summary {
    pub const MAX_ITEMS: usize = 100;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LandedTask {
    pub key: TaskKey,
    pub title: String,
    pub base: String,
    pub assumptions: Vec<String>,
}

/// Its tests have passed, its review is clean, and it lacks only an OK or the landing of a task below it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadyTask {
    pub key: TaskKey,
    pub title: String,
    pub column: Column,
    pub tree: TreeId,
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    pub test_command: String,
    pub without_change: Option<WithoutChange>,
    /// Deleted or skipped tests, and edited test or CI configuration.
    pub cautions: Vec<String>,
    pub assumptions: Vec<String>,
    pub destination: Option<Box<super::Destination>>,
    pub pull_request: Option<String>,
    pub checks: Option<Checks>,
    /// The tasks that it is stacked on.
    pub after: Vec<TaskKey>,
    pub conflicts: Vec<Conflict>,
    /// It cannot go through a pull request.
    pub lands_locally: bool,
}

/// A task that is being worked on, or that waits for something other than the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnfinishedTask {
    pub key: TaskKey,
    pub title: String,
    pub column: Column,
    pub cause: Option<Wait>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnaskedFix {
    pub key: TaskKey,
    pub at: Timestamp,
    pub text: String,
}
