//! A task as every actor sees it.

use super::Conflict;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Approval, Change, Checks, Column, Destination, ForgeKind, GitTexts, Job, Layer, Priority, PullRequest, Report,
    Review, TestResult, Usage, Waiting,
};
use crate::CommitId;
use crate::{AgentId, Role, TaskKey, Who};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Task {
    pub key: TaskKey,
    pub title: String,
    pub description: String,
    /// The brief that the coder works from. Empty until someone writes it.
    pub details: String,
    pub priority: Priority,
    /// Where it was imported from.
    pub origin: Option<TaskOrigin>,
    pub column: Column,
    /// Order within the column, lowest first.
    pub rank: f64,
    pub parent: Option<TaskKey>,
    /// Tasks that must land before this one.
    pub after: Vec<TaskKey>,
    /// The changes that its worktree holds below its own, lowest first. They have yet to land.
    pub stacked_on: Vec<Layer>,
    /// This task's own coder model and effort.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Why the task is not moving. `None` while a worker or the hub is at it, or nothing is to be done.
    pub waiting: Option<Waiting>,
    pub base: Option<String>,
    pub branch: Option<String>,
    pub worktree: Option<PathBuf>,
    /// The other machine on which its agents and tests run, or last ran.
    pub machine: Option<crate::MachineId>,
    /// The first of the ports that are this task's own.
    pub port: Option<u16>,
    pub test_command: Option<String>,
    /// The set-up that the user chose. Without it, each tree's own manifests decide.
    pub setup_command: Option<String>,
    /// The folder of a monorepo in which both run. Empty for the project's root.
    pub package: String,
    /// The worker that has the task now.
    pub worker: Option<AgentId>,
    /// What the hub is doing for it now.
    pub job: Option<Job>,
    /// Coder attempts that failed since the user last sent it to work.
    pub attempts: u32,
    /// The worktree's content as last inspected. Evidence for another tree is void and is dropped.
    pub change: Option<Change>,
    pub tests: Option<TestResult>,
    pub review: Option<Review>,
    pub approval: Option<Approval>,
    pub texts: Option<GitTexts>,
    /// The head of the task's branch, once the hub has committed.
    pub commit: Option<CommitId>,
    /// Unset while it has no worktree, or no forge is known for its base's remote.
    pub destination: Option<Box<Destination>>,
    pub pull_request: Option<PullRequest>,
    /// The pull request's checks on `commit`, as last seen in To merge.
    pub checks: Option<Checks>,
    /// The commit on the base that holds this task's work.
    pub merged: Option<CommitId>,
    /// The latest reports, oldest first. The run folder has them all.
    pub results: Vec<WorkerResult>,
    /// What its coders decided without asking.
    pub assumptions: Vec<String>,
    /// Things the user should know that do not stop the task.
    pub notices: Vec<String>,
    pub conflicts: Vec<Conflict>,
    pub usage: Usage,
    pub created_by: Who,
    pub created_at: Timestamp,
    pub moved_at: Timestamp,
    pub archived: bool,
    /// A deleted task is listed nowhere, and keeps its key and its checkpoints.
    pub deleted: bool,
    /// Set if a pipeline works it, or did.
    pub pipeline: Option<Box<super::PipelineRun>>,
}

impl Task {
    /// How many ports from `port` on are the task's own.
    pub const PORTS: u16 = 10;

    /// The agents that have the task now: its worker, or its pipeline's slots.
    pub fn workers(&self) -> impl Iterator<Item = &AgentId> {
        self.worker.iter().chain(self.pipeline.iter().flat_map(|run| &run.at_work))
    }

    /// The forge whose words it uses.
    pub fn forge(&self) -> ForgeKind {
        Destination::forge_of(self.destination.as_deref())
    }

    pub fn has_open_pipeline(&self) -> bool {
        self.pipeline.as_ref().is_some_and(|run| run.is_open())
    }

    /// Whether its worktree held a change when it was last read.
    pub fn has_change(&self) -> bool {
        self.change.as_ref().is_some_and(|change| !change.is_empty())
    }

    pub fn is_finished(&self) -> bool {
        self.column == Column::Done || self.merged.is_some()
    }

    pub fn has_workers(&self) -> bool {
        self.workers().next().is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerResult {
    pub agent: AgentId,
    pub role: Role,
    pub at: Timestamp,
    pub report: Report,
}

/// One line of a task's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub at: Timestamp,
    pub who: Who,
    pub kind: ActivityKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    Created,
    Edited,
    Moved,
    Comment,
    Worker,
    Tests,
    Review,
    Approved,
    Git,
    Note,
    /// The hub put something right without being asked.
    Unasked,
    /// These five are a pipeline's timeline.
    Spawn,
    Handoff,
    Question,
    Verdict,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskOrigin {
    /// The same whenever the same thing is imported.
    pub id: String,
    /// A file's name or an issue's address.
    pub from: String,
    /// The issue that the task's pull request closes, as `owner/name#7`.
    #[serde(default)]
    pub closes: Option<String>,
}
