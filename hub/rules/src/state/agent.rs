//! An agent as stored: what everyone sees, and what the hub keeps in order to run it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Harness, MachineId, Role, TaskKey, TreeId, Who, WorkspaceId};
use serde::{Deserialize, Serialize};

use super::fields::{Fields, fields};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentRecord {
    pub agent: Agent,
    pub runtime: Runtime,
}

/// Why an agent exists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AgentKind {
    Coordinator,
    /// Looks for the commands that set up and test the project.
    Scout,
    /// The coder, reviewer or git-coder that the hub started for this task.
    Flow(TaskKey),
    /// Fills a slot of this task's pipeline.
    Slot(TaskKey),
    StartedByUser,
    StartedByCoordinator,
}

impl AgentKind {
    pub fn is_started_by_hand(self) -> bool {
        matches!(self, Self::StartedByUser | Self::StartedByCoordinator)
    }

    /// Whether it counts toward the limit on running workers.
    pub fn is_counted(self) -> bool {
        !matches!(self, Self::Coordinator | Self::Slot(_))
    }
}

fields!(RuntimeField;
    /// What the hub keeps in order to run an agent.
    pub struct Runtime {
        /// Who started it by hand. `None` for the Coordinator and for the flow's own workers.
        pub started_by: Option<Who>,
        pub edits: bool,
        /// The tree that a reviewer was given.
        pub tree: Option<TreeId>,
        /// How its work ended. A later launch is only for a reply.
        pub verdict: Option<AgentState>,
        pub mailbox: Vec<QueuedMessage>,
        /// The next message that wakes it also tells it the board.
        pub needs_board: bool,
        /// Who the reply under way is for.
        pub reply_to: Option<Who>,
        pub session: Option<Session>,
        /// The terminal that its next launch is for.
        pub terminal: Option<Terminal>,
        /// Unforeseen endings in a row.
        pub crash_count: u32,
        /// Why it is not started again until the user acts.
        pub blocked_reason: Option<String>,
        pub allowed_tools: Vec<String>,
        /// A slot's question for the user, which no harness is waiting on.
        pub question: Option<Prompt>,
        /// Present while a runner exists, or should.
        pub runner: Option<Runner>,
        /// A launch whose machine was given up, and what was booked for it. The machine may yet report the rest.
        pub given_up: Option<(u32, Usage)>,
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
    /// It was interrupted, and has had no message since.
    pub interrupted: bool,
    /// It waits for the user, or has its answer and needs a worker's place again.
    pub stands_aside: bool,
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

/// A message that the harness has not taken yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueuedMessage {
    pub message: Message,
    /// Otherwise it waits for one that does.
    pub wakes: bool,
    /// For the model only, ahead of the message.
    pub preface: String,
    pub attachment: Option<PathBuf>,
    /// It tells what its task waits for, and is withdrawn when that changes.
    #[serde(default)]
    pub expires: bool,
    /// It would mean nothing to an agent that takes over from this one.
    #[serde(default)]
    pub is_personal: bool,
}

impl AgentRecord {
    pub fn kind(&self) -> AgentKind {
        match (&self.runtime.started_by, self.agent.task) {
            (Some(Who::User), _) => AgentKind::StartedByUser,
            (Some(_), _) => AgentKind::StartedByCoordinator,
            (None, Some(key)) if self.agent.seat.is_some() => AgentKind::Slot(key),
            (None, Some(key)) => AgentKind::Flow(key),
            (None, None) if self.agent.role.is_coordinator() => AgentKind::Coordinator,
            (None, None) => AgentKind::Scout,
        }
    }

    /// The task that the hub started it for, until its work has ended.
    pub fn task_in_hand(&self) -> Option<TaskKey> {
        match self.kind() {
            AgentKind::Flow(key) | AgentKind::Slot(key) if self.runtime.verdict.is_none() => Some(key),
            _ => None,
        }
    }

    pub fn is_slot_at_work(&self) -> bool {
        matches!(self.kind(), AgentKind::Slot(_)) && self.runtime.verdict.is_none()
    }

    pub fn has_waking_message(&self) -> bool {
        self.runtime.mailbox.iter().any(|queued| queued.wakes)
    }

    pub fn is_in_turn(&self) -> bool {
        self.has_waking_message() || matches!(self.agent.state, AgentState::Starting | AgentState::Working)
    }

    pub fn is_live(&self) -> bool {
        self.runtime.runner.is_some() || self.has_waking_message() || self.agent.waiting.is_some()
    }
}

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
    machine: Option<MachineId>,
});
