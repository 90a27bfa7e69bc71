//! A task's run of a pipeline, and the requests of the topic `pipeline`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Ack;
use crate::request;
use crate::{AgentId, Harness, Role, TaskKey};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PipelineRun {
    pub name: String,
    pub state: PipelineState,
    pub modes: Modes,
    /// The index of the stage under way. It stays on the last one at the end.
    pub stage: usize,
    pub stages: Vec<StageRun>,
    /// The slots' agents whose work has not ended.
    pub at_work: Vec<AgentId>,
}

impl PipelineRun {
    pub fn current(&self) -> &StageRun {
        &self.stages[self.stage]
    }

    /// Whether the pipeline, rather than a coder, has the task when it is in Working.
    pub fn is_open(&self) -> bool {
        !matches!(self.state, PipelineState::Finished | PipelineState::Dropped)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PipelineState {
    /// By the Coordinator. `pipeline.next` accepts it, and `pipeline.stop` declines it.
    Proposed,
    /// The task's `waiting` says if something holds it up, a stop included.
    Running,
    Paused,
    Finished,
    /// The task was moved on without it.
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Modes {
    /// A stage follows the last without `pipeline.next`.
    pub continuous: bool,
    /// The user is asked about a slot that is unreported, idle or capped.
    pub strict: bool,
    /// The analyzer's model answers the slots' questions.
    pub full_auto: bool,
    /// Slots ask for no permission. It applies to each from its next launch.
    pub yolo: bool,
}

impl Modes {
    pub const YOLO_WARNING: &str =
        "In yolo mode the pipeline's agents run any command without asking you. Only the guard and the sandbox hold.";
}

impl Default for Modes {
    fn default() -> Self {
        Self { continuous: true, strict: true, full_auto: false, yolo: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageRun {
    pub name: String,
    pub slots: Vec<SlotRun>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// Files that more than one of its slots edited.
    pub overlaps: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotRun {
    pub name: String,
    pub role: Role,
    /// What it runs on, or will.
    pub harness: Harness,
    pub manager: bool,
    pub state: SlotState,
    /// Its latest.
    pub agent: Option<AgentId>,
    /// The start of its report, or of its last words.
    pub summary: String,
    /// What the analyzer is being asked about it.
    pub consult: Option<Consult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlotState {
    Pending,
    Running,
    /// By its report or the stage's sentinel.
    Done,
    /// By the analyzer's reading of its last words.
    LooksDone,
    Unreported,
    Idle,
    Capped,
    Blocked,
    Failed,
    /// The manager ended the stage before it had finished.
    Ended,
    Removed,
}

impl SlotState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }

    /// A resume runs it again.
    pub fn fell_short(self) -> bool {
        matches!(self, Self::Unreported | Self::Idle | Self::Capped | Self::Blocked | Self::Failed)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Done => "done",
            Self::LooksDone => "done by the analyzer's reading",
            Self::Unreported => "unreported",
            Self::Idle => "stopped as idle",
            Self::Capped => "stopped at the time cap",
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Ended => "ended by the manager",
            Self::Removed => "removed",
        }
    }
}

/// The slot that an agent was started for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub stage: String,
    pub slot: String,
}

/// What a slot's runner has to know beyond any worker's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotTerms {
    pub manager: bool,
    /// Empty for none.
    pub sentinel: String,
    pub idle_secs: u64,
    pub yolo: bool,
}

request!(Cmd "pipeline" "signal": SlotSignal => Ack);
/// All that moves a slot, whether it came as a tool call, a marker, a verdict or a timeout. An agent may itself send
/// `ask`, `dispatch` and `stage_done`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SlotSignal {
    /// For the manager, or for the user where there is none.
    Ask {
        question: String,
    },
    /// `to` is a slot's name or `all`. Empty means those that asked, or else all.
    Dispatch {
        #[serde(default)]
        to: String,
        text: String,
    },
    StageDone {
        #[serde(default)]
        summary: String,
    },
    Finished {
        state: SlotState,
        words: String,
    },
    /// A turn ended without any of those.
    Quiet {
        last_words: String,
    },
    /// The analyzer takes its last words for a question.
    Question {
        text: String,
    },
    /// The analyzer takes it to be still at work.
    InProgress,
    Edited {
        path: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consult {
    /// Counts up within the task.
    pub id: u64,
    #[serde(flatten)]
    pub about: ConsultAbout,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ConsultAbout {
    LastWords { text: String },
    Questions { prompt: String, texts: Vec<String> },
}

request!(Cmd "pipeline" "advise": Advise => Ack);
/// The analyzer's answer to a `Consult`. Only the hub sends it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advise {
    pub key: TaskKey,
    pub consult: u64,
    pub advice: Advice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    Signal(SlotSignal),
    Answers(Vec<String>),
    Failed(String),
}
