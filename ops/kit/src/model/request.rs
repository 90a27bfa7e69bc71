//! What a harness sent to the model, in the same form for every protocol.

use serde_json::Value;

const ROLE_MARK: &str = "Muster role: ";

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// From the line `Muster role: <role>`; empty when there is none.
    pub role: String,
    pub model: String,
    pub effort: Option<String>,
    /// The same for all requests of one conversation, also after a resume.
    pub session: String,
    /// The API key or token.
    pub credential: String,
    pub system: String,
    /// The tools on offer, by the harness's own names.
    pub tools: Vec<String>,
    pub messages: Vec<Message>,
    pub purpose: Purpose,
    /// No script had an answer, so the request got a plain end of turn.
    pub unscripted: bool,
    /// The tokens that its answer reports. `None` if the answer is a failure.
    pub billed: Option<super::step::Usage>,
    pub body: Value,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Conversation,
    /// The harness wants a summary. The server answers by itself.
    Compaction,
    /// The harness wants a title or the like. The server answers by itself.
    Housekeeping,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    User(String),
    /// Text that the harness adds of its own accord, such as a description of the machine.
    Context(String),
    Assistant(String),
    ToolCall {
        name: String,
        input: Value,
    },
    ToolResult(ToolResult),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolResult {
    pub text: String,
    /// Only Claude Code and Gemini CLI tell this to the model.
    pub is_error: bool,
}

impl Request {
    /// Whether the system prompt or any message holds `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.system.contains(text) || self.conversation().contains(text)
    }

    /// All messages as one text, without the system prompt.
    pub fn conversation(&self) -> String {
        self.messages.iter().map(Message::text).collect::<Vec<_>>().join("\n")
    }

    pub fn user_texts(&self) -> Vec<&str> {
        self.messages.iter().filter_map(Message::user_text).collect()
    }

    /// The conversation's first user message.
    pub fn prompt(&self) -> &str {
        self.messages.iter().find_map(Message::user_text).unwrap_or_default()
    }

    pub fn last_user_text(&self) -> &str {
        self.messages.iter().rev().find_map(Message::user_text).unwrap_or_default()
    }

    /// The user messages that came since the model last answered; empty when only a tool's result did.
    pub fn new_text(&self) -> String {
        self.unanswered().iter().filter_map(Message::user_text).collect::<Vec<_>>().join("\n")
    }

    pub fn tool_results(&self) -> Vec<&ToolResult> {
        self.messages.iter().filter_map(Message::tool_result).collect()
    }

    #[track_caller]
    pub fn last_tool_result(&self) -> &ToolResult {
        self.tool_results().pop().expect("a tool result in the conversation")
    }

    /// False for the requests that only carry a turn on after a tool call.
    pub fn starts_turn(&self) -> bool {
        self.purpose == Purpose::Conversation && !self.unanswered().iter().any(|m| m.tool_result().is_some())
    }

    /// The model has not spoken in this conversation yet.
    pub fn starts_conversation(&self) -> bool {
        self.purpose == Purpose::Conversation && self.unanswered().len() == self.messages.len()
    }

    /// One line, for failure messages.
    pub fn summary(&self) -> String {
        let news = self.unanswered().iter().filter(|message| !matches!(message, Message::Context(_)));
        let news: String = news.map(Message::text).collect::<Vec<_>>().join(" | ").chars().take(300).collect();
        let mark = if self.unscripted { " UNSCRIPTED" } else { "" };
        format!("[{} {}{mark}] {news:?}", self.role, self.session)
    }

    pub(super) fn find_role(&self) -> String {
        let mut texts = std::iter::once(self.system.clone()).chain(self.messages.iter().map(Message::text));
        let role_in = |text: String| {
            let (_, rest) = text.split_once(ROLE_MARK)?;
            rest.split_whitespace().next().map(str::to_owned)
        };
        texts.find_map(role_in).unwrap_or_default()
    }

    fn unanswered(&self) -> &[Message] {
        let from_model = |message: &Message| matches!(message, Message::Assistant(_) | Message::ToolCall { .. });
        &self.messages[self.messages.iter().rposition(from_model).map_or(0, |last| last + 1)..]
    }
}

impl Message {
    pub fn text(&self) -> String {
        match self {
            Self::User(text) | Self::Context(text) | Self::Assistant(text) => text.clone(),
            Self::ToolCall { name, input } => format!("{name} {input}"),
            Self::ToolResult(result) => result.text.clone(),
        }
    }

    /// Harnesses send their own context as the user too, wrapped in a tag.
    pub(super) fn from_user(text: &str) -> Self {
        const TAGS: [&str; 3] = ["<system-reminder>", "<environment_context>", "<session_context>"];
        if TAGS.iter().any(|tag| text.starts_with(tag)) { Self::Context(text.into()) } else { Self::User(text.into()) }
    }

    fn user_text(&self) -> Option<&str> {
        if let Self::User(text) = self { Some(text) } else { None }
    }

    fn tool_result(&self) -> Option<&ToolResult> {
        if let Self::ToolResult(result) = self { Some(result) } else { None }
    }
}
