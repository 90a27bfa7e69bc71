//! A task and an agent as stored: what everyone sees, and what only the rules need.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Harness, Role, TaskKey, Who, WorkspaceId};
use serde::{Deserialize, Serialize};

use super::fields::fields;
use super::{Desk, Opening};
use muster_config::Terms;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "super::packed::SparseTask")]
pub struct TaskRecord {
    pub task: Task,
    pub progress: Progress,
}

fields!(ProgressField;
    /// Where a task stands within its column.
    pub struct Progress {
        pub last_job: u64,
        /// It counts toward `wip_limit`.
        pub has_place: bool,
        /// Nothing more happens until the user acts.
        pub hold: Option<Waiting>,
        /// The wait that the user was last told of.
        pub announced: Option<String>,
        pub briefing: Briefing,
        pub queued_by_user: bool,
        pub subtasks: Vec<TaskKey>,
        /// It was made for a worker with a worktree of this name.
        pub worktree_name: Option<String>,
        pub prepared: bool,
        pub readiness: Option<Box<Readiness>>,
        /// The package and the detected test command that it began with.
        pub began_with: Option<Box<Commands>>,
        /// The project's own settings as last seen, for when their file is not there.
        pub terms: Option<Box<Terms>>,
        /// Its tests last ran with other commands.
        pub commands_changed: bool,
        /// Why its coder found that no change is needed.
        pub no_change: Option<String>,
        /// The worktree must be read again before anything is concluded from it. This labels the checkpoint.
        pub inspect: Option<String>,
        /// A coder says that the work is done, and this is its account of the tests.
        pub claim: Option<String>,
        /// A worker of its own worktree has ended: without a change, there is no task.
        pub drop_if_empty: bool,
        /// For the next coder: what went wrong, or what is asked for.
        pub feedback: String,
        /// What it was sent back for, until a review has found nothing more.
        pub asked: String,
        /// The tree that it was sent back with.
        pub sent_back: Option<String>,
        /// What its coders were told or answered along the way, for those who follow them.
        pub guidance: String,
        /// For the next worker: where the last one was cut off.
        pub resume_brief: String,
        /// Files in conflict with the base, which a git-coder is to resolve.
        pub resolving: Vec<String>,
        /// How that conflict came about.
        pub conflict_cause: String,
        /// Its texts from before a conflict or a rewritten base, which spare it another git-coder.
        pub kept_texts: Option<Box<GitTexts>>,
        pub base_red: Option<bool>,
        /// The end of the base's output, if its tests fail.
        pub base_output: String,
        /// Failed reviewers and voided evidence since the user last acted. Bounds loops that no coder is in.
        pub setbacks: u32,
        /// The tree that may enter the git line, after a clean review or the user's move.
        pub cleared: Option<String>,
        /// The user moved it past gates, to this column. It takes effect on the tree found next.
        pub skip_to: Option<Column>,
        pub alarms_overridden: bool,
        /// No switch stands in for the user's next OK.
        pub needs_own_ok: bool,
        /// The base was merged in, and the result is untested.
        pub retest: bool,
        pub pushed: Option<String>,
        pub land_locally: bool,
        /// It has the workspace's one turn to land.
        pub landing: bool,
        pub awaited_checks: Vec<String>,
        pub watch_failed: bool,
        pub cleanup_failed: bool,
        /// A job that the user asked for.
        pub errand: Option<Work>,
        /// What had been spent when the user last allowed another cap's worth.
        pub allowed: Usage,
        /// Only the user's messages after this one can be about what the task holds now.
        pub citable_after: u64,
        /// Its pipeline's stages, as they were defined when the run began.
        pub plan: Vec<Stage>,
        /// One for each stage that has begun.
        pub openings: Vec<Opening>,
        /// How each finished stage went.
        pub accounts: Vec<String>,
        /// One for each slot of the present stage.
        pub desks: Vec<Desk>,
        /// The user has said to go on from the present stage.
        pub released: bool,
        /// Comes before the present stage begins again, however often it is stopped or fails.
        pub rewind: Option<Work>,
        pub last_consult: u64,
    }
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Briefing {
    #[default]
    NotAsked,
    /// The Coordinator has been asked, and may still be at it.
    Asked,
    Done,
}

impl Progress {
    /// Takes back an OK to land, and with it an override of the alarms, which must not let a push through.
    pub fn withdraw_landing(&mut self) -> bool {
        self.alarms_overridden &= !self.land_locally;
        std::mem::take(&mut self.land_locally)
    }
}

impl TaskRecord {
    /// Whether the flow may have anything to do for it.
    pub fn is_live(&self) -> bool {
        let Self { task, progress } = self;
        let on_its_way = !task.deleted && !matches!(task.column, Column::Backlog | Column::Done);
        on_its_way || task.job.is_some() || task.has_workers() || task.waiting.is_some() || progress.errand.is_some()
    }

    pub fn awaits_archiving(&self) -> bool {
        self.task.column == Column::Done && !self.task.archived && !self.task.deleted
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentRecord {
    pub agent: Agent,
    pub duty: Duty,
}

fields!(DutyField;
    /// What the hub keeps in order to run an agent.
    pub struct Duty {
        /// Who started it by hand. `None` for the Coordinator and for the flow's own workers.
        pub started_by: Option<Who>,
        pub edits: bool,
        /// The tree that a reviewer was given.
        pub tree: Option<String>,
        /// How its work ended. A later launch is only for a reply.
        pub verdict: Option<AgentState>,
        pub mailbox: Vec<Mail>,
        /// The next letter that wakes it also tells it the board.
        pub needs_board: bool,
        /// Who the reply under way is for.
        pub reply_to: Option<Who>,
        pub session: Option<Session>,
        /// The terminal that its next launch is for.
        pub terminal: Option<Terminal>,
        /// Unforeseen endings in a row.
        pub mishaps: u32,
        /// Why it is not started again until the user acts.
        pub trouble: Option<String>,
        pub allowed_tools: Vec<String>,
        /// A slot's question for the user, which no harness is waiting on.
        pub question: Option<Prompt>,
        /// Present while a runner exists, or should.
        pub runner: Option<Runner>,
    }
);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Runner {
    pub process: Option<Process>,
    pub budget: Budget,
    pub revision: u64,
    /// The part of this launch's usage that is already in the books.
    pub booked: Usage,
    pub compactions: u32,
    pub interrupts: u32,
    pub signalled: u64,
    /// It was interrupted, and has had no letter since.
    pub interrupted: bool,
    pub answers: BTreeMap<String, Answer>,
    pub stop: Option<Stop>,
    pub terminal: Option<Terminal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// For a pause or a cap: the same conversation goes on later.
    ForNow,
    ForGood,
}

/// A letter that the harness has not taken yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    pub letter: Letter,
    /// Otherwise it waits for one that does.
    pub wakes: bool,
    /// For the model only, ahead of the letter.
    pub preface: String,
    pub attachment: Option<PathBuf>,
    /// It tells what its task waits for, and is withdrawn when that changes.
    #[serde(default)]
    pub expires: bool,
}

impl AgentRecord {
    pub fn has_waking_mail(&self) -> bool {
        self.duty.mailbox.iter().any(|mail| mail.wakes)
    }

    pub fn is_in_turn(&self) -> bool {
        self.has_waking_mail() || matches!(self.agent.state, AgentState::Starting | AgentState::Working)
    }

    pub fn is_live(&self) -> bool {
        self.duty.runner.is_some() || self.has_waking_mail() || self.agent.waiting.is_some()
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
    model: Option<String>,
    effort: Option<String>,
    waiting: Option<Waiting>,
    base: Option<String>,
    branch: Option<String>,
    worktree: Option<PathBuf>,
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
    commit: Option<String>,
    pull_request: Option<PullRequest>,
    merged: Option<String>,
    results: Vec<WorkerResult>,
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

fields!(AgentField of Agent {
    id: AgentId,
    workspace: WorkspaceId,
    role: Role,
    task: Option<TaskKey>,
    run: Option<String>,
    title: String,
    harness: Harness,
    model: String,
    effort: String,
    folder: PathBuf,
    state: AgentState,
    waiting: Option<Waiting>,
    prompts: Vec<Prompt>,
    silent: bool,
    attachment: Attachment,
    report: Option<Report>,
    failure: Option<String>,
    usage: Usage,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    archived: bool,
    launch: u32,
    seat: Option<Seat>,
});
