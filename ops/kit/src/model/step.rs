//! Steps: each is the model's answer to one request, in terms that suit every harness.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Request;
use crate::Gate;

#[derive(Clone)]
pub struct Step {
    pub(super) action: Action,
    /// What is said: the whole answer, or the words before a tool call.
    pub(super) text: String,
    pub(super) usage: Option<Usage>,
    pub(super) held_by: Option<Gate>,
    pub(super) paused_by: Option<Gate>,
    pub(super) flagged: Option<String>,
    pub(super) once: bool,
    pub(super) overage_until: Option<i64>,
}

#[derive(Clone)]
pub(super) enum Action {
    EndTurn,
    Call(Call),
    Fail(Failure),
    Compute(Arc<dyn Fn(&Request) -> Step + Send + Sync>),
}

#[derive(Clone)]
pub(super) enum Call {
    Bash(String),
    Write { path: String, content: String },
    Mcp { server: String, tool: String, input: Value },
    Raw { name: String, input: Value },
}

#[derive(Clone)]
pub(super) enum Failure {
    /// `claim` is Anthropic's name for the limit.
    UsageLimit {
        resets_at: i64,
        claim: &'static str,
    },
    Unauthorized,
    Overloaded,
    Raw {
        status: u16,
        body: Value,
    },
}

/// The tokens that one answer reports. `input` does not include `cached`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Default for Usage {
    fn default() -> Self {
        Self { input: 1000, cached: 0, output: 50 }
    }
}

/// Says `text` and ends the turn.
pub fn say(text: impl Into<String>) -> Step {
    Step::new(Action::EndTurn).saying(text)
}

/// Runs a command with the harness's shell tool.
pub fn bash(command: impl Into<String>) -> Step {
    Step::new(Action::Call(Call::Bash(command.into())))
}

/// Creates or replaces a file with the harness's own tool. A relative path starts at the agent's folder.
pub fn write(path: impl Into<String>, content: impl Into<String>) -> Step {
    Step::new(Action::Call(Call::Write { path: path.into(), content: content.into() }))
}

/// Calls a tool of the MCP server `muster`.
pub fn mcp(tool: impl Into<String>, input: Value) -> Step {
    mcp_of("muster", tool, input)
}

/// Calls a tool of another MCP server.
pub fn mcp_of(server: &str, tool: impl Into<String>, input: Value) -> Step {
    Step::new(Action::Call(Call::Mcp { server: server.into(), tool: tool.into(), input }))
}

/// A worker's `report`, with the status `done`, `blocked` or `failed`.
pub fn report(status: &str, summary: &str) -> Step {
    mcp("report", json!({"status": status, "summary": summary}))
}

/// Calls any tool by the name that the harness gives it.
pub fn tool(name: impl Into<String>, input: Value) -> Step {
    Step::new(Action::Call(Call::Raw { name: name.into(), input }))
}

/// The account's usage limit, which lifts at `resets_at` (seconds since the epoch).
pub fn usage_limit(resets_at: i64) -> Step {
    Step::new(Action::Fail(Failure::UsageLimit { resets_at, claim: "five_hour" }))
}

/// Claude's weekly limit on Opus alone.
pub fn opus_limit(resets_at: i64) -> Step {
    Step::new(Action::Fail(Failure::UsageLimit { resets_at, claim: "seven_day_opus" }))
}

/// A 401.
pub fn unauthorized() -> Step {
    Step::new(Action::Fail(Failure::Unauthorized))
}

/// A 529 for Claude Code, a 503 for the others.
pub fn overloaded() -> Step {
    Step::new(Action::Fail(Failure::Overloaded))
}

pub fn http_error(status: u16, body: Value) -> Step {
    Step::new(Action::Fail(Failure::Raw { status, body }))
}

/// A step that is worked out from the request that it answers.
pub fn computed(compute: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Step {
    Step::new(Action::Compute(Arc::new(compute)))
}

impl Step {
    fn new(action: Action) -> Self {
        Self {
            action,
            text: String::new(),
            usage: None,
            held_by: None,
            paused_by: None,
            flagged: None,
            once: false,
            overage_until: None,
        }
    }

    /// Words that come before the tool call.
    pub fn saying(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    pub fn tokens(self, input: u64, output: u64) -> Self {
        self.usage(Usage { input, cached: 0, output })
    }

    pub fn usage(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    /// The request is recorded at once, but gets no answer until the gate is released.
    pub fn held_by(self, gate: &Gate) -> Self {
        Self { held_by: Some(gate.clone()), ..self }
    }

    /// The answer stops after its first word until the gate is released.
    pub fn paused_by(self, gate: &Gate) -> Self {
        Self { paused_by: Some(gate.clone()), ..self }
    }

    /// Claude Code's auto mode judges this tool call dangerous.
    pub fn flagged(self, explanation: impl Into<String>) -> Self {
        Self { flagged: Some(explanation.into()), ..self }
    }

    /// Claude's subscription is used up until `resets_at`, and the answer is billed as extra usage.
    pub fn as_overage(self, resets_at: i64) -> Self {
        Self { overage_until: Some(resets_at), ..self }
    }

    /// A failure also answers the harness's retries, unless it is marked with this.
    pub fn once(self) -> Self {
        Self { once: true, ..self }
    }

    pub(super) fn resolve(self, request: &Request) -> Self {
        let Action::Compute(compute) = &self.action else { return self };
        let inner = compute(request).resolve(request);
        Self {
            action: inner.action,
            text: self.text + &inner.text,
            usage: inner.usage.or(self.usage),
            held_by: inner.held_by.or(self.held_by),
            paused_by: inner.paused_by.or(self.paused_by),
            flagged: inner.flagged.or(self.flagged),
            once: inner.once || self.once,
            overage_until: inner.overage_until.or(self.overage_until),
        }
    }
}
