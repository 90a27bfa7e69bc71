//! An agent's chat: entries on disk, read by page, and streamed live.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::request;
use crate::{AgentId, TaskKey, Who};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChatEntry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub item: ChatItem,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ChatItem {
    /// A message to the agent.
    #[serde(rename = "letter")]
    Message(Message),
    /// The agent's own words, in Markdown.
    Text {
        text: String,
    },
    /// `summary` is one line; `input` is the command, or the input as JSON; an edit also has a unified `diff`.
    ToolCall {
        id: String,
        tool: String,
        summary: String,
        input: String,
        diff: Option<String>,
    },
    ToolResult {
        id: String,
        output: String,
        failed: bool,
    },
    /// From Muster to the reader: a failure, a reminder, a compaction, an answered prompt.
    Notice {
        text: String,
        failure: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Counts up within the hub. The Coordinator cites a user's message by it.
    pub id: u64,
    pub from: Who,
    pub task: Option<TaskKey>,
    pub text: String,
    #[serde(default)]
    pub images: Vec<PathBuf>,
}

/// An entry and the bytes that it takes in the chat file. A line whose `start` is not the last `end` shows a gap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChatLine {
    pub start: u64,
    pub end: u64,
    #[serde(flatten)]
    pub entry: ChatEntry,
}

/// Published on `muster.live.<workspace>.chat.<agent>`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LiveChat {
    /// More of the text being written. The next `Text` line replaces all of it.
    Delta(String),
    Line(ChatLine),
}

request!(Ask "chat" "page": GetChat => ChatPage);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetChat {
    pub agent: AgentId,
    /// Lines that end at or before this offset. Without it, the newest.
    #[serde(default)]
    pub before: Option<u64>,
    /// 100 unless given; fewer come when they are large.
    #[serde(default)]
    pub limit: Option<usize>,
}

/// Oldest first. There are earlier lines unless the first starts at 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChatPage {
    pub lines: Vec<ChatLine>,
}

request!(Cmd "chat" "attach": AttachImage => Attached);
/// Saves a pasted PNG, JPEG, GIF or WebP of up to 700 KB for `agent.say`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttachImage {
    pub media_type: String,
    pub base64: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    pub path: PathBuf,
}
