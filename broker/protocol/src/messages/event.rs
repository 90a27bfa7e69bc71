//! Facts, published on `muster.event.<workspace>.<topic>.<id>` once they are on disk.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Activity, Agent, Message, Run, Task, Workspace};
use crate::{AgentId, TaskKey, WorkspaceId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub workspace: WorkspaceId,
    /// Counts up by one within the workspace, across restarts. After a gap, read the state again.
    pub seq: u64,
    pub at: Timestamp,
    /// The id of the command behind it.
    pub command: Option<String>,
    #[serde(flatten)]
    pub fact: Fact,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "topic", content = "data", rename_all = "snake_case")]
pub enum Fact {
    /// The task as it is now.
    Task(Box<Task>),
    Agent(Box<Agent>),
    Workspace(Box<Workspace>),
    Run(Run),
    Log {
        key: TaskKey,
        activity: Activity,
    },
    #[serde(rename = "letter")]
    Message {
        to: AgentId,
        #[serde(rename = "letter")]
        message: Message,
    },
    /// Worth a desktop notification.
    Alert {
        task: Option<TaskKey>,
        title: String,
        text: String,
    },
    /// A Coordinator was reset, and left this summary.
    Handover {
        summary: String,
    },
}

impl Fact {
    /// The last two tokens of its subject.
    pub fn topic_and_id(&self) -> (&'static str, String) {
        match self {
            Self::Task(task) => ("task", task.key.to_string()),
            Self::Agent(agent) => ("agent", agent.id.to_string()),
            Self::Workspace(workspace) => ("workspace", workspace.id.to_string()),
            Self::Run(run) => ("run", run.id.clone()),
            Self::Log { key, .. } => ("log", key.to_string()),
            Self::Message { to, .. } => ("letter", to.to_string()),
            Self::Alert { task, .. } => ("alert", task.map_or("team".into(), |key| key.to_string())),
            Self::Handover { .. } => ("handover", "team".into()),
        }
    }
}
