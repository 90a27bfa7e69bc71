//! What the hub and a runner say to each other.
//!
//! Each side always sends its whole current view, so a lost or repeated message does no harm.

use super::Process;
use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Answer, Prompt, SlotSignal, SlotTerms, Usage};
use crate::request;
use crate::{AgentId, Harness, Paths, Role, TaskKey, WorkspaceId};

/// Names the agent in the environment of all that its harness starts.
pub const AGENT_VARIABLE: &str = "MUSTER_AGENT";

/// All that a runner needs, as JSON on its stdin. The hub writes it once the runner's pid is on disk; a runner whose
/// stdin closes without it exits. It can hold keys, so it is never saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub paths: Paths,
    pub workspace: WorkspaceId,
    pub agent: AgentId,
    pub launch: u32,
    pub role: Role,
    pub task: Option<TaskKey>,
    pub mode: Mode,
    pub harness: Harness,
    pub program: PathBuf,
    /// Set for an ACP agent that the user named in config: the arguments that start it.
    pub acp_arguments: Option<Vec<String>>,
    pub model: String,
    pub effort: String,
    /// In Claude Code's words: `auto`, `acceptEdits`, `manual`, `dontAsk`, `plan`, `bypassPermissions`.
    pub permission_mode: String,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    /// Besides the gateway. Their tools need no permission.
    #[serde(default)]
    pub mcp_servers: BTreeMap<String, super::McpServer>,
    pub access: Access,
    /// 0 leaves it to the harness.
    pub compact_window: u32,
    /// The role's prompt.
    pub skill: String,
    pub folder: PathBuf,
    /// Folders outside `folder` that its messages point to.
    pub readable: Vec<PathBuf>,
    /// The harness's whole environment.
    pub env: BTreeMap<String, String>,
    /// Names of API keys that were kept out of `env`, to mention if a login is missing.
    pub withheld_keys: Vec<String>,
    /// The `muster` program, for `muster gateway` and `muster hook`.
    pub muster: PathBuf,
    pub rtk: Option<PathBuf>,
    /// Set when the harness is to show its own UI there.
    #[serde(default)]
    pub terminal: Option<super::Terminal>,
    /// The last `RunnerStatus::session` of this agent.
    pub resume: Option<Session>,
    /// What this launch may spend. It holds while the hub is away too.
    pub budget: Budget,
    pub silence_secs: u64,
    /// Set for a pipeline's slot at work. The hub, not the runner, then decides what follows a turn without a report.
    #[serde(default)]
    pub slot: Option<SlotTerms>,
    /// The runner adds the harness's own state to it.
    #[serde(default)]
    pub sandbox: Option<crate::sandbox::Sandbox>,
    /// Set on a joined machine: each of the hub's folders that a message may name, and the one that stands for it here.
    #[serde(default)]
    pub hub_folders: Option<Vec<(PathBuf, PathBuf)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mode {
    /// The Coordinator: turn after turn, until it has been idle this long.
    Conversation { listen_secs: u64 },
    /// A worker: until it has reported. A turn that ends without a report gets one reminder.
    Job,
    /// A finished worker: one answer, and no report.
    Reply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Reads and searches files. No shell and no edits.
    Read,
    /// Reads, and has a shell, but no tools that edit.
    Inspect,
    Edit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    /// The adapter's own notes for a resume, such as the totals that the harness has reported so far.
    pub memo: String,
}

/// Bounds on `RunnerStatus::usage`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub cost: Option<f64>,
    pub unpriced: Option<u64>,
    /// It may go on when a subscription turns to paid overage.
    #[serde(default)]
    pub allows_overage: bool,
    /// How many agents other machines may run at once. All of them could be cut off from the hub together.
    #[serde(default)]
    pub remote_slots: u32,
}

impl Budget {
    pub fn is_spent_by(&self, usage: &Usage) -> bool {
        self.cost.is_some_and(|cost| usage.cost >= cost) || self.unpriced.is_some_and(|tokens| usage.unpriced >= tokens)
    }
}

/// Published on `muster.agent.<id>.<message|answer|interrupt|stop>` when it changes, and the answer to each status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    pub launch: u32,
    /// Messages that the runner has not confirmed, oldest first. New ones go to the harness as one message.
    #[serde(rename = "letters")]
    pub messages: Vec<ModelMessage>,
    /// By prompt id.
    pub answers: BTreeMap<String, Answer>,
    /// How often this launch was interrupted. An interrupted worker gets no reminder and waits for a message.
    pub interrupts: u32,
    /// The hub has the worker's report: end with this turn.
    pub reported: bool,
    /// The highest of this launch's signals that the hub has taken.
    #[serde(default)]
    pub signalled: u64,
    pub stop: bool,
    /// Replaces the launch's.
    #[serde(default)]
    pub budget: Option<Budget>,
}

impl Orders {
    pub fn ends(&self, launch: u32) -> bool {
        self.launch > launch || (self.launch == launch && self.stop)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelMessage {
    pub id: u64,
    /// As the model is to read it. The hub has already put it in the chat.
    pub text: String,
    /// A text file to append, such as the diff under review. Of a long one, the start and its path.
    pub attachment: Option<PathBuf>,
    pub images: Vec<PathBuf>,
}

request!(Cmd "runner" "status": RunnerStatus => Orders);
/// Sent on each change and each reconnect, until it is answered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunnerStatus {
    pub launch: u32,
    /// Counts up within the launch, so that the hub can ignore a late one.
    pub revision: u64,
    /// Set once the conversation can be resumed.
    pub session: Option<Session>,
    /// A turn is under way. Set in the same status that first confirms the turn's messages.
    pub working: bool,
    /// The highest message that the harness has taken.
    pub delivered: u64,
    /// Spent by this launch alone.
    pub usage: Usage,
    pub prompts: Vec<Prompt>,
    pub compactions: u32,
    pub silent: bool,
    /// The agent's last words, shortened.
    pub last_words: String,
    /// A slot's signals that the hub has not confirmed, numbered from 1 within the launch.
    pub signals: Vec<(u64, SlotSignal)>,
    /// Set once every process of the harness is gone.
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ending {
    /// As its mode foresees: it reported, replied or fell idle.
    Completed,
    /// No report, even after the reminder.
    Unreported,
    /// On the hub's order, or on SIGTERM.
    Stopped,
    UsageLimit {
        resets_at: Option<Timestamp>,
    },
    /// A limit on the models whose names hold `family`.
    ModelLimit {
        resets_at: Timestamp,
        family: String,
    },
    /// The subscription's limit is reached, and further calls are billed.
    Overage {
        resets_at: Option<Timestamp>,
    },
    /// The provider is down, overloaded or out of reach, and the harness's own retries are used up.
    Outage {
        why: String,
    },
    OverBudget,
    /// Only the user can mend this, so another attempt is pointless: no program, no login, no credit, denied tools,
    /// a guard or gateway that did not load. `why` names the cause and the fix.
    Unusable {
        why: String,
    },
    /// The harness no longer has the conversation to resume.
    SessionLost,
    /// The harness crashed, or its provider refused the request.
    Failed {
        why: String,
    },
    /// The runner died without a last word. Only the hub says this.
    Lost,
}

request!(Ask "runner" "list": ListRunners => Vec<RunnerIntent>);
/// The runners that should exist, in all workspaces. Only the hub may ask.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListRunners {
    /// Those of this machine, or else those at home.
    #[serde(default)]
    pub machine: Option<crate::MachineId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunnerIntent {
    pub agent: super::Agent,
    pub root: PathBuf,
    pub mode: Mode,
    pub access: Access,
    pub resume: Option<Session>,
    pub budget: Budget,
    pub port: Option<u16>,
    #[serde(default)]
    pub terminal: Option<super::Terminal>,
    /// Set once it has been started.
    pub process: Option<Process>,
    #[serde(default)]
    pub slot: Option<SlotTerms>,
    /// Its task's `package`.
    pub package: String,
    /// It reviews its task's change, and may do so in a throwaway copy.
    pub wants_copy: bool,
    /// Its task's dependencies may have yet to be installed where it runs.
    #[serde(default)]
    pub may_lack_set_up: bool,
    /// It has been told to stop.
    #[serde(default)]
    pub is_stopped: bool,
}

request!(Cmd "runner" "spawned": RunnerSpawned => super::Ack);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunnerSpawned {
    pub agent: AgentId,
    pub launch: u32,
    pub process: Process,
}

request!(Cmd "runner" "gone": RunnerGone => super::Ack);
/// An executor's word on a runner that has exited or could not start, with the last status that it left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunnerGone {
    pub agent: AgentId,
    /// `None` if it could not start.
    pub process: Option<Process>,
    pub status: RunnerStatus,
    /// Why what it wrote on another machine has not come home.
    #[serde(default)]
    pub missing_work: Option<String>,
}

request!(Cmd "runner" "checkout_changed": CheckoutChanged => super::Ack);
/// The hub's word on what changed in the user's checkout while a worker ran without a sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckoutChanged {
    pub agent: AgentId,
    /// Some of the files and refs, in words.
    pub what: String,
}
