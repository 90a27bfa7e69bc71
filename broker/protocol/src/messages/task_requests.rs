//! The requests of the topic `task`.

use serde::{Deserialize, Serialize};

use super::{Activity, Column, Finding, GitStep, Priority, Task};
use crate::TaskKey;
use crate::request;

request!(Cmd "task" "create": CreateTask => Task);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CreateTask {
    pub title: String,
    pub description: String,
    pub details: String,
    pub priority: Priority,
    pub parent: Option<TaskKey>,
    pub after: Vec<TaskKey>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Put it On Queue at once.
    pub queue: bool,
}

request!(Cmd "task" "edit": EditTask => Task);
/// Absent fields stay as they are. An agent may set only `details`, `after`, `model` and `effort`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EditTask {
    pub key: TaskKey,
    #[serde(flatten)]
    pub edit: Edit,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub details: Option<String>,
    pub priority: Option<Priority>,
    pub after: Option<Vec<TaskKey>>,
    /// An empty model or effort goes back to the coder's own.
    pub model: Option<String>,
    pub effort: Option<String>,
}

request!(Cmd "task" "move": MoveTask => Task);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MoveTask {
    pub key: TaskKey,
    pub column: Column,
    /// The task to stand above. Without it the task goes last.
    #[serde(default)]
    pub before: Option<TaskKey>,
    /// Logged, and on a move back to Working given to the fresh coder.
    #[serde(default)]
    pub reason: String,
    /// The number of the user's message on which the Coordinator acts.
    #[serde(default)]
    pub cite: Option<u64>,
}

impl MoveTask {
    pub fn to(key: TaskKey, column: Column) -> Self {
        Self { key, column, before: None, reason: String::new(), cite: None }
    }
}

request!(Cmd "task" "approve": ApproveTask => Task);
/// The OK for git steps or, for a task that waits for that, for its Details.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApproveTask {
    pub key: TaskKey,
    /// The last step that this OK covers. Without it, the step that the task waits for.
    #[serde(default)]
    pub through: Option<GitStep>,
    /// The tree that the user looked at. The OK is refused if the task has another by now.
    #[serde(default)]
    pub tree: Option<String>,
    #[serde(default)]
    pub commit_message: Option<String>,
    #[serde(default)]
    pub pr_title: Option<String>,
    #[serde(default)]
    pub pr_body: Option<String>,
    /// Commit in spite of the secrets or large files that were found.
    #[serde(default)]
    pub override_alarms: bool,
    /// The number of the user's message on which the Coordinator acts.
    #[serde(default)]
    pub cite: Option<u64>,
}

impl ApproveTask {
    pub fn next_step(key: TaskKey) -> Self {
        Self {
            key,
            through: None,
            tree: None,
            commit_message: None,
            pr_title: None,
            pr_body: None,
            override_alarms: false,
            cite: None,
        }
    }
}

request!(Cmd "task" "comment": CommentOnTask => Task);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommentOnTask {
    pub key: TaskKey,
    pub text: String,
}

request!(Cmd "task" "fix": FixTask => Task);
/// Sends the task to a fresh coder with the review's findings, the pull request's failed checks and comments, and `text`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixTask {
    pub key: TaskKey,
    #[serde(default)]
    pub text: String,
    /// Findings of the review that are to be left as they are.
    #[serde(default)]
    pub dismissed: Vec<Finding>,
    /// Logins on the forge whose comments are passed on though they have no write access.
    #[serde(default)]
    pub comments_from: Vec<String>,
}

impl FixTask {
    pub fn new(key: TaskKey, text: String) -> Self {
        Self { key, text, dismissed: Vec::new(), comments_from: Vec::new() }
    }
}

request!(Cmd "task" "retry": RetryTask => Task);
/// Tries again what the task waits on, with fresh attempts, or with more money after a cap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetryTask {
    pub key: TaskKey,
    /// An answer or a hint for whoever carries on.
    #[serde(default)]
    pub text: String,
    /// The number of the user's message on which the Coordinator acts.
    #[serde(default)]
    pub cite: Option<u64>,
}

impl RetryTask {
    pub fn new(key: TaskKey) -> Self {
        Self { key, text: String::new(), cite: None }
    }
}

request!(Cmd "task" "restore": RestoreTask => Task);
/// Puts a checkpoint's content in the task's worktree, also for a deleted task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestoreTask {
    pub key: TaskKey,
    /// Without it, the latest.
    #[serde(default)]
    pub checkpoint: Option<u32>,
}

request!(Cmd "task" "land": LandTask => Task);
/// Commits the change if need be, and merges it into the local base branch, with no push or pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LandTask {
    pub key: TaskKey,
    /// The tree that the user looked at. It is refused if the task has another by now.
    #[serde(default)]
    pub tree: Option<String>,
    /// Land it in spite of the secrets or large files that were found.
    #[serde(default)]
    pub override_alarms: bool,
    #[serde(default)]
    pub commit_message: Option<String>,
}

macro_rules! by_key {
    ($($(#[$doc:meta])* $kind:ident $verb:literal: $name:ident;)+) => {$(
        request!($kind "task" $verb: $name => Task);
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct $name {
            pub key: TaskKey,
        }
    )+};
}

by_key! {
    Ask "get": GetTask;
    Cmd "delete": DeleteTask;
    /// Stops its worker or job and keeps the work. The task waits for the user.
    Cmd "stop": StopTask;
}

request!(Ask "task" "list": ListTasks => [Task]);
/// In order of key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListTasks {
    /// Archived tasks too.
    pub all: bool,
    pub from: u64,
}

request!(Ask "task" "log": GetLog => [Activity]);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetLog {
    pub key: TaskKey,
    #[serde(default)]
    pub from: u64,
}
