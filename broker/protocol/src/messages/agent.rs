//! An agent as the board knows it, and the requests of the topic `agent`.

use super::Terminal;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Ack, Answer, Prompt, Report, Usage, Waiting};
use crate::request;
use crate::{AgentId, Harness, Role, TaskKey, WorkspaceId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub id: AgentId,
    pub workspace: WorkspaceId,
    pub role: Role,
    pub task: Option<TaskKey>,
    pub run: Option<String>,
    /// What it was asked, in a line.
    pub title: String,
    pub harness: Harness,
    pub model: String,
    pub effort: String,
    /// The folder that it works in.
    pub folder: PathBuf,
    pub state: AgentState,
    /// Why it is not working although it has work: a prompt, a pause, a cap, a limit, a failure.
    pub waiting: Option<Waiting>,
    /// Permission prompts and questions that the user has not answered.
    pub prompts: Vec<Prompt>,
    /// No output, CPU use or file change for a long time.
    pub silent: bool,
    /// Whether the user has it in its harness's own terminal UI.
    #[serde(default)]
    pub attachment: super::Attachment,
    pub report: Option<Report>,
    /// Why it failed.
    pub failure: Option<String>,
    pub usage: Usage,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// Its chat is put away. An archived Coordinator takes no more messages.
    pub archived: bool,
    /// The number of its current or last runner.
    pub launch: u32,
    /// Set for an agent of a pipeline.
    #[serde(default)]
    pub seat: Option<super::Seat>,
    /// The other machine on which it runs, and which has its conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<crate::MachineId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Starting,
    Working,
    /// Its process is up, between turns.
    Idle,
    /// It has no process; the next message or a free gate resumes it.
    Asleep,
    Finished,
    Failed,
    Stopped,
}

impl AgentState {
    pub fn has_runner(self) -> bool {
        matches!(self, Self::Starting | Self::Working | Self::Idle)
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Stopped)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Asleep => "asleep",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }
}

request!(Ask "agent" "list": ListAgents => [Agent]);
/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListAgents {
    /// Archived agents too.
    pub all: bool,
    pub from: u64,
}

request!(Ask "agent" "get": GetAgent => Agent);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetAgent {
    pub agent: AgentId,
}

request!(Cmd "agent" "say": Say => Agent);
/// Steers a running agent, or resumes a sleeping or finished one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Say {
    /// Without it the Coordinator, which is started if there is none.
    pub to: Option<AgentId>,
    pub text: String,
    /// Image files, as `chat.attach` named them.
    pub images: Vec<PathBuf>,
}

request!(Cmd "agent" "start": StartWorker => Agent);
/// One worker outside a task's usual way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartWorker {
    pub role: Role,
    #[serde(default)]
    pub text: String,
    /// Work in this task's worktree, on its brief.
    #[serde(default)]
    pub task: Option<TaskKey>,
    /// Work in a worktree of this name. A change made there becomes a task.
    #[serde(default)]
    pub worktree: Option<String>,
    /// Work in the user's own checkout.
    #[serde(default)]
    pub main_worktree: bool,
    /// The user's message that asks for that, when the Coordinator passes it on.
    #[serde(default)]
    pub cite: Option<u64>,
    #[serde(default)]
    pub model: Option<String>,
    #[serde(default)]
    pub effort: Option<String>,
}

request!(Cmd "agent" "interrupt": InterruptAgent => Agent);
/// Ends its turn. It then waits for a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InterruptAgent {
    pub agent: AgentId,
}

request!(Cmd "agent" "stop": StopAgent => Agent);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopAgent {
    pub agent: AgentId,
}

request!(Cmd "agent" "answer": AnswerPrompt => Agent);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnswerPrompt {
    pub agent: AgentId,
    pub prompt: String,
    pub answer: Answer,
}

// A worker's last act. The subject says whose report it is.
request!(Cmd "agent" "report": Report => Ack);

request!(Cmd "agent" "attach": AttachAgent => Agent);
/// Ends the agent's headless launch, and starts one on this terminal. Only the user may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttachAgent {
    pub agent: AgentId,
    pub terminal: Terminal,
}
