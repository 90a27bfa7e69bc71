//! Why a task or an agent is not moving, as data. `wait_wording` has the sentences.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Alarm, Asked, Commands, Destination, Finding, GitStep, SetupState};
use crate::{AgentId, Harness, TaskKey};

/// All but `cause` follows from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub on: WaitingOn,
    /// For a terminal: the cause, and the command that would end the wait.
    pub why: String,
    /// What a button could offer the user.
    pub remedy: Option<Remedy>,
    /// When the wait ends by itself, if that is known.
    pub until: Option<Timestamp>,
    pub cause: Wait,
}

impl Waiting {
    pub fn new(cause: Wait, task: Option<TaskKey>) -> Self {
        let until = match cause {
            Wait::UsageLimit { until, .. } | Wait::Outage { until, .. } => Some(until),
            _ => None,
        };
        Self { on: cause.on(), why: cause.for_terminal(task, "muster"), remedy: cause.remedy(), until, cause }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Wait {
    /// `gaps` says what is not proven of the change. `overrules_switch` is set if the step's switch is on.
    Approval {
        step: GitStep,
        touches_hooks: bool,
        gaps: Vec<String>,
        overrules_switch: bool,
        /// Set until its pull request is open.
        #[serde(default)]
        destination: Option<Box<Destination>>,
    },
    Alarms {
        step: GitStep,
        lands_locally: bool,
        alarms: Vec<Alarm>,
    },
    Findings {
        findings: Vec<Finding>,
    },
    ChecksFailed {
        checks: Vec<String>,
    },
    /// By reviewers on the forge.
    ChangesAsked {
        by: Vec<String>,
    },
    HookRefused {
        hook: String,
        output: String,
    },
    /// `approve_plans` is on, and an agent wrote these Details. A long text is cut.
    PlanProposed {
        details: String,
    },
    /// There is no remote, or no login to its forge.
    CannotPublish {
        why: String,
    },
    NoChangeNeeded {
        reason: String,
    },
    /// It was moved past Working with nothing changed.
    NoChange,
    AttemptsUsed {
        attempts: u32,
        allowed: u32,
        last_failure: String,
    },
    Blocked {
        agent: AgentId,
        summary: String,
    },
    /// A job or a worker failed. `can_give_up` is set if the user had asked for that job.
    Failed {
        why: String,
        can_give_up: bool,
    },
    WorktreeLost {
        why: String,
    },
    Stopped,
    Overage {
        harness: Harness,
        local_time: String,
    },
    /// The Coordinator keeps setting workers going with no word from the user.
    CoordinatorLooping,
    NoRepository,
    /// A worker that was given a worktree of its own.
    WorkerUnfinished {
        agent: AgentId,
        why: String,
    },
    DeletedDependency {
        task: TaskKey,
    },
    NoTeam,
    NoDetails,
    BaseNotSetUp {
        output: String,
    },
    Misconfigured {
        why: String,
    },
    Untrusted {
        lines: Vec<String>,
    },
    /// `cap` names the setting and its value.
    DayCap {
        cap: String,
    },
    AwayBudget {
        dollars: f64,
    },
    TaskCap {
        task: TaskKey,
        cap: String,
    },
    Prompt {
        agent: AgentId,
        ask: Asked,
    },
    Interrupted {
        agent: AgentId,
    },
    Silent {
        agent: AgentId,
    },
    Attached {
        agent: AgentId,
    },
    CoordinatorFailing {
        why: String,
    },
    PipelineProposed {
        name: String,
        stages: Vec<String>,
    },
    /// `slots` has a line for each that did not finish.
    StageUnfinished {
        stage: String,
        slots: Vec<String>,
    },
    StageOver {
        stage: String,
    },
    PipelineChangedNothing,
    /// A scout's commands, and how they did on the base.
    SetupProposed {
        commands: Box<Commands>,
        result: SetupState,
    },

    /// `local_slots` is 0, and no other machine can do the work.
    NoMachine {
        why: String,
    },
    MachineSlot,
    MachineCutOff {
        machine: crate::MachineId,
    },
    /// The journal could not be written, as on a full disk.
    Unsaved {
        why: String,
    },

    /// The Coordinator is writing them.
    Details,
    WipLimit {
        limit: usize,
    },
    WorkerLimit {
        limit: usize,
    },
    TurnToLand {
        first: TaskKey,
    },
    Dependencies {
        tasks: Vec<TaskKey>,
        in_backlog: Vec<TaskKey>,
        are_subtasks: bool,
        /// It starts as soon as they are reviewed.
        #[serde(default)]
        will_stack: bool,
    },
    /// It is built on these tasks' changes, and takes no git step before they have landed.
    Stacked {
        tasks: Vec<TaskKey>,
    },
    Worktree,
    /// `local_time` is `until` in the hub's time zone.
    UsageLimit {
        harness: Harness,
        until: Timestamp,
        local_time: String,
        guessed: bool,
    },
    Outage {
        why: String,
        until: Timestamp,
        local_time: String,
    },
    TeamPaused,
    PipelinePaused,
    WorkspaceRemoved,
    Checks {
        checks: Vec<String>,
    },
    ForgeDown {
        why: String,
    },
    BaseCheck,
    Scout,
    SetupAnswer,

    /// A wait from a journal of format 1, which has only its sentence.
    Migrated {
        on: WaitingOn,
        why: String,
        remedy: Option<Remedy>,
    },
}

impl Wait {
    pub fn on(&self) -> WaitingOn {
        match self {
            Self::Details => WaitingOn::Coordinator,
            Self::WipLimit { .. } | Self::WorkerLimit { .. } | Self::TurnToLand { .. } => WaitingOn::Place,
            Self::Dependencies { .. } | Self::Stacked { .. } | Self::Worktree => WaitingOn::Task,
            Self::UsageLimit { .. } => WaitingOn::UsageLimit,
            Self::Outage { .. } => WaitingOn::Provider,
            Self::TeamPaused | Self::PipelinePaused | Self::WorkspaceRemoved => WaitingOn::Paused,
            Self::Checks { .. } => WaitingOn::Checks,
            Self::ForgeDown { .. } => WaitingOn::Forge,
            Self::BaseCheck | Self::Scout | Self::SetupAnswer => WaitingOn::Setup,
            Self::MachineSlot | Self::MachineCutOff { .. } => WaitingOn::Machine,
            Self::Migrated { on, .. } => *on,
            _ => WaitingOn::User,
        }
    }

    pub fn is_question(&self) -> bool {
        matches!(self, Self::Blocked { .. } | Self::Prompt { ask: Asked::Questions { .. }, .. })
    }

    pub fn remedy(&self) -> Option<Remedy> {
        Some(match self {
            Self::Approval { .. } => Remedy::Approve,
            Self::Alarms { .. } => Remedy::Override,
            Self::Findings { .. } | Self::ChecksFailed { .. } | Self::ChangesAsked { .. } => Remedy::Fix,
            Self::CannotPublish { .. } => Remedy::Land,
            Self::NoChangeNeeded { .. } => Remedy::Close,
            Self::AttemptsUsed { .. }
            | Self::Blocked { .. }
            | Self::Failed { .. }
            | Self::HookRefused { .. }
            | Self::WorktreeLost { .. }
            | Self::Stopped
            | Self::NoDetails
            | Self::BaseNotSetUp { .. }
            | Self::PipelineChangedNothing => Remedy::Retry,
            Self::NoRepository => Remedy::InitRepository,
            Self::NoTeam | Self::Untrusted { .. } | Self::CoordinatorFailing { .. } => Remedy::StartTeam,
            Self::DayCap { .. } | Self::AwayBudget { .. } | Self::TaskCap { .. } | Self::Overage { .. } => {
                Remedy::Spend
            }
            Self::Prompt { .. } => Remedy::Answer,
            Self::PipelineProposed { .. } | Self::StageUnfinished { .. } | Self::StageOver { .. } => Remedy::Next,
            Self::PlanProposed { .. } => Remedy::AcceptPlan,
            Self::SetupProposed { .. } => Remedy::AcceptSetup,
            Self::Migrated { remedy, .. } => return *remedy,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitingOn {
    User,
    Coordinator,
    /// A free place under `wip_limit`, a free worker, or its turn to land.
    Place,
    /// Another task: a dependency or a subtask.
    Task,
    UsageLimit,
    /// The model's provider, which is down or out of reach.
    Provider,
    Paused,
    /// The pull request's checks, reviews or merge queue.
    Checks,
    /// The forge, which is down or limits its calls.
    Forge,
    /// A free slot, or a machine that is cut off.
    Machine,
    /// The hub's first set-up and test of the base.
    Setup,
}

/// The request that would end a wait for the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// `task.approve`.
    Approve,
    /// `task.approve` with `override_alarms`.
    Override,
    /// `task.retry`.
    Retry,
    /// `task.retry`, which allows one more cap's worth of spending.
    Spend,
    /// `task.fix`: findings, failed checks or review comments go to a fresh coder.
    Fix,
    /// `task.land`, or `task.retry` once there is a remote and a login to its forge.
    Land,
    /// `agent.answer`.
    Answer,
    /// `team.start`, which also trusts the project's configuration.
    StartTeam,
    /// `repo.init`.
    InitRepository,
    /// `pipeline.next`. `task.retry` runs the stage's unfinished slots again instead.
    Next,
    /// `task.approve`, or `task.edit` with other Details.
    AcceptPlan,
    /// `setup.answer`.
    AcceptSetup,
    /// `task.move` to Done, since its coder found no change needed. `task.retry` starts another instead.
    Close,
}
