//! A task as stored: what everyone sees, and what only the rules need.

use std::path::PathBuf;

use jiff::Timestamp;
use muster_config::Terms;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, CommitId, MachineId, TaskKey, TreeId, Who};
use serde::{Deserialize, Serialize, Serializer};

use super::fields::{Fields, fields};
use super::phase::Phase;
use super::pipeline::PipelineProgress;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "SparseTask")]
pub struct TaskRecord {
    pub task: Task,
    pub progress: Progress,
}

fields!(ProgressField;
    pub struct Progress {
        /// The task's `column` and `approval` are copies of what this holds.
        pub phase: Phase,
        /// It counts toward `wip_limit`.
        pub has_wip_slot: bool,
        /// It takes one of the slots of its `machine`, or of home.
        pub holds_slot: bool,
        /// The worktree must be read again before anything is concluded from it. This labels the checkpoint.
        pub inspect: Option<String>,
        pub claim: Option<Box<Claim>>,
        /// No switch stands in for the user's next approval.
        pub needs_own_approval: bool,
        /// The notice that says why, or why unasked fixing has stopped.
        pub caveat: Option<String>,
        pub pushed: Option<CommitId>,
        pub last_job: u64,
        /// What the merge job waits for.
        pub awaited_checks: Vec<String>,
        /// Why its job cannot reach the forge just now.
        pub forge_outage: Option<String>,
        /// A merge job may have left the forge set to merge it.
        pub may_be_armed: bool,
        /// The wait that the user was last told of.
        pub announced: Option<String>,
        pub announced_at: Option<Timestamp>,
        pub queued_by_user: bool,
        pub subtasks: Vec<TaskKey>,
        /// The task was made for a worker with a worktree of this name, and this is that worker.
        pub worktree_name: Option<String>,
        pub made_for: Option<AgentId>,
        /// What had been spent when the user last allowed another cap's worth.
        pub allowed: Usage,
        /// Only the user's messages after this one can be about what the task holds now.
        pub citable_after: u64,
        /// An agent wrote its Details, and the user has not accepted them.
        pub has_unseen_plan: bool,
        /// The `revision` of its change as a layer.
        pub revision: u64,
        /// Layers that were found to conflict. The task waits for them to change or land.
        pub conflicting_layers: Vec<Layer>,
    }
    nested {
        pub stall: Stall,
        pub requests: Requests,
        pub environment: Environment,
        pub notes: Notes,
        pub pipeline: PipelineProgress,
    }
);

/// A coder's word that the work is done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Its account of the tests.
    pub tests: String,
    /// Why it found that no change is needed.
    pub no_change: Option<String>,
}

impl Claim {
    pub fn of(report: &Report) -> Box<Self> {
        let no_change = (report.status == ReportStatus::NoChange).then(|| report.summary.clone());
        Box::new(Self { tests: report.tests.clone().unwrap_or_else(|| report.summary.clone()), no_change })
    }
}

fields!(StallField;
    /// What has gone wrong since the user last acted. Their next action clears all of it.
    pub struct Stall {
        /// Nothing more happens until they do.
        pub hold: Option<Box<Wait>>,
        /// Failed reviewers and voided evidence. It bounds the loops that no coder is in.
        pub retry_count: u32,
        /// The forge does not allow the merge yet. The task's `checks` say why.
        pub is_held_by_forge: bool,
        /// How often a merge job has merged the base in, each time at the cost of another run of the checks.
        pub base_merges: u32,
        pub watch_failed: bool,
        pub catch_up_failed: bool,
        pub cleanup_failed: bool,
        pub auto_fix: AutoFix,
    }
);

/// The rounds in which the hub has sent the task back by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AutoFix {
    pub rounds: u32,
    pub findings: Vec<Finding>,
    pub hook_outputs: Vec<String>,
    /// The trees that were sent back.
    pub trees: Vec<TreeId>,
    /// Where the task stood, and what held it there, for as long as this round has changed nothing.
    pub stood: Option<Box<(Phase, Option<Wait>)>>,
    pub has_stopped: bool,
}

fields!(RequestsField;
    /// What was asked for, and is carried out once the worktree is at rest.
    pub struct Requests {
        pub job: Option<RequestedJob>,
        /// The user moved the task past gates, to this column.
        pub skip_to: Option<Column>,
        /// The worker that the task was made for has ended. Without a change, there is no task.
        pub drop_if_empty: bool,
        /// Those without write access whose comments `ReadFeedback` passes on.
        pub comments_from: Vec<String>,
    }
);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RequestedJob {
    Restore { checkpoint: Option<u32> },
    ReadFeedback,
    ReadFailedChecks,
}

impl Requests {
    pub fn work(&self) -> Option<Work> {
        Some(match self.job? {
            RequestedJob::Restore { checkpoint } => Work::Restore { checkpoint },
            RequestedJob::ReadFeedback => Work::ReadFeedback { comments_from: self.comments_from.clone() },
            RequestedJob::ReadFailedChecks => Work::ReadFailedChecks,
        })
    }
}

fields!(EnvironmentField;
    /// How the task's worktree is set up and tested.
    pub struct Environment {
        pub prepared: bool,
        /// It has had a slot, so its `machine` says where it is warm.
        pub was_placed: bool,
        /// Its worktree at home may lack its dependencies, since its work could go to another machine.
        pub may_lack_set_up: bool,
        pub readiness: Option<Box<Readiness>>,
        /// The package and the detected test command that the task began with.
        pub began_with: Option<Box<Commands>>,
        /// The project's own settings as last seen, for when their file is not there.
        pub terms: Option<Box<Terms>>,
        /// Its tests last ran with other commands.
        pub commands_changed: bool,
        pub base_red: Option<bool>,
        /// The end of the base's output, if its tests fail.
        pub base_output: String,
        /// The user has acted since its base was found red, and may have mended that.
        pub wants_newer_base: bool,
    }
);

fields!(NotesField;
    /// What the task's next workers are told.
    pub struct Notes {
        /// For the next coder: what went wrong, or what is asked for.
        pub feedback: String,
        /// What the task was sent back for, until a review has found nothing more.
        pub asked: String,
        /// What a hook said when it last refused the present change or its commit message.
        pub hook_refusal: String,
        /// The texts of which a hook refused the commit message. Those of the pull request still hold.
        pub refused_texts: Option<Box<GitTexts>>,
        /// The tree that it was sent back with.
        pub sent_back: Option<TreeId>,
        /// What its coders were told or answered along the way.
        pub guidance: String,
        /// Where the last worker was cut off.
        pub resume_brief: String,
        /// Files in conflict with the base, which a git-coder is to resolve.
        pub resolving: Vec<String>,
        /// How that conflict came about.
        pub conflict_cause: String,
        /// Its texts from before a conflict or a rewritten base, which spare it another git-coder.
        pub kept_texts: Option<Box<GitTexts>>,
    }
);

impl TaskRecord {
    /// Whether it is on the queue and has cost nothing yet. Only what `queue::Gates` holds, its dependencies and its
    /// subtasks can then move it, so most commands need not look at it.
    pub fn is_parked(&self) -> bool {
        let Self { task, progress } = self;
        let is_untouched = task.port.is_none() && task.worktree.is_none() && task.usage == Usage::default();
        let is_idle = task.job.is_none() && task.worker.is_none() && task.pipeline.is_none();
        let has_nothing_due =
            progress.stall.hold.is_none() && progress.inspect.is_none() && progress.requests == Requests::default();
        task.column == Column::Queue && !task.deleted && is_untouched && is_idle && has_nothing_due
    }

    /// Whether any command may give it something to do.
    pub fn is_live(&self) -> bool {
        let Self { task, progress } = self;
        let on_its_way = !task.deleted && !matches!(task.column, Column::Backlog | Column::Done);
        let is_busy =
            task.job.is_some() || task.has_workers() || progress.requests.job.is_some() || progress.may_be_armed;
        (on_its_way || is_busy || task.waiting.is_some()) && !self.is_parked()
    }

    pub fn awaits_archiving(&self) -> bool {
        self.task.column == Column::Done && !self.task.archived && !self.task.deleted
    }
}

fields!(TaskField of Task {
    key: TaskKey,
    title: String,
    description: String,
    details: String,
    priority: Priority,
    origin: Option<TaskOrigin>,
    column: Column,
    rank: f64,
    parent: Option<TaskKey>,
    after: Vec<TaskKey>,
    stacked_on: Vec<Layer>,
    model: Option<String>,
    effort: Option<String>,
    waiting: Option<Waiting>,
    base: Option<String>,
    branch: Option<String>,
    worktree: Option<PathBuf>,
    machine: Option<MachineId>,
    port: Option<u16>,
    test_command: Option<String>,
    setup_command: Option<String>,
    package: String,
    worker: Option<AgentId>,
    job: Option<Job>,
    attempts: u32,
    change: Option<Change>,
    tests: Option<TestResult>,
    review: Option<Review>,
    approval: Option<Approval>,
    texts: Option<GitTexts>,
    commit: Option<CommitId>,
    destination: Option<Box<Destination>>,
    pull_request: Option<PullRequest>,
    checks: Option<Checks>,
    merged: Option<CommitId>,
    results: Vec<WorkerResult>,
    assumptions: Vec<String>,
    notices: Vec<String>,
    conflicts: Vec<Conflict>,
    usage: Usage,
    created_by: Who,
    created_at: Timestamp,
    moved_at: Timestamp,
    archived: bool,
    deleted: bool,
    pipeline: Option<Box<PipelineRun>>,
});

/// A task in a snapshot: the few of its fields that are set.
#[derive(Serialize, Deserialize)]
struct SparseTask(Vec<TaskField>, Vec<ProgressField>);

impl Serialize for TaskRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { task, progress } = self.clone();
        SparseTask(task.changes_since(&Task::default()), progress.changes_since(&Progress::default()))
            .serialize(serializer)
    }
}

impl From<SparseTask> for TaskRecord {
    fn from(SparseTask(task, progress): SparseTask) -> Self {
        let mut record = Self { task: Task::default(), progress: Progress::default() };
        task.into_iter().for_each(|field| record.task.set(field));
        progress.into_iter().for_each(|field| record.progress.set(field));
        record
    }
}
