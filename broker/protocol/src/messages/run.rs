//! Runs: a piece of work with a readable record in a folder of its own.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Agent;
use crate::TaskKey;
use crate::request;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// A task's key, or `run-<n>`.
    pub id: String,
    pub task: Option<TaskKey>,
    pub request: String,
    pub folder: PathBuf,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

request!(Cmd "run" "start": StartRun => Run);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StartRun {
    pub task: Option<TaskKey>,
    pub request: String,
}

request!(Cmd "run" "finish": FinishRun => Run);
/// Writes the final report and archives the chats of the run's workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FinishRun {
    /// Without it the open run that belongs to no task, else the only open one.
    pub run: Option<String>,
}

request!(Ask "run" "list": ListRuns => [Run]);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListRuns {
    /// Only the open ones, and the last few hundred that have finished.
    #[serde(default)]
    pub recent: bool,
    pub from: u64,
}

request!(Ask "run" "workers": ListRunWorkers => [Agent]);
/// Oldest first, archived ones too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListRunWorkers {
    pub run: String,
    #[serde(default)]
    pub from: u64,
}
