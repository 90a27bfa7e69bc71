//! Finding tasks and chat text. Sent to `all`, a search covers every workspace. Only the user may search.

use serde::{Deserialize, Serialize};

use super::TaskLine;
use crate::{AgentId, WorkspaceId, request};

request!(Ask "task" "search": SearchTasks => Vec<TaskHit>);
/// The newest 50 tasks of each workspace that have every word in their key, title, description or Details.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchTasks {
    pub words: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskHit {
    pub workspace: WorkspaceId,
    pub task: TaskLine,
}

request!(Ask "chat" "search": SearchChats => Vec<ChatHit>);
/// The newest lines that hold `text` in any letter case, newest first: 50 in all, or 1,000 of one `agent`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchChats {
    pub text: String,
    #[serde(default)]
    pub agent: Option<AgentId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChatHit {
    pub workspace: WorkspaceId,
    pub agent: AgentId,
    /// The line's `end` in the chat.
    pub end: u64,
    pub excerpt: String,
}
