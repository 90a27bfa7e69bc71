//! Anthropic's Messages API, as Claude Code speaks it.

use serde_json::{Value, json};

use super::{Answer, Event, Protocol, bearer, header, items, string, texts};
use crate::http::{HttpRequest, Response};
use crate::model::request::{Message, Purpose, Request, ToolResult};
use crate::model::step::{Call, Failure};

const COMPACTION_OPENING: &str = "CRITICAL: Respond with TEXT ONLY";
const MID_TURN_OPENING: &str = "The user sent a new message while you were working:\n";
const MID_TURN_CLOSING: &str = "\n\nThis is how Claude Code surfaces messages";

pub struct Anthropic;

impl Protocol for Anthropic {
    fn parse(&self, http: &HttpRequest) -> Request {
        let body = &http.body;
        let subagent = http.header("x-claude-code-agent-id").map(|id| format!("/{id}")).unwrap_or_default();
        let mut request = Request {
            model: string(&body["model"]),
            effort: body["output_config"]["effort"].as_str().map(str::to_owned),
            session: header(http, "x-claude-code-session-id") + &subagent,
            credential: http.header("x-api-key").map_or_else(|| bearer(http), str::to_owned),
            system: texts(&body["system"]).join("\n"),
            tools: items(&body["tools"]).iter().map(|tool| string(&tool["name"])).collect(),
            messages: items(&body["messages"]).iter().flat_map(messages).collect(),
            ..Request::default()
        };
        if request.last_user_text().starts_with(COMPACTION_OPENING) {
            request.purpose = Purpose::Compaction;
        }
        request
    }

    fn stream(&self, answer: &Answer) -> Vec<Event> {
        let Answer { number, usage, .. } = answer;
        let start =
            |index, block| Event::new(json!({"type": "content_block_start", "index": index, "content_block": block}));
        let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        let stop = |index| Event::new(json!({"type": "content_block_stop", "index": index}));

        let mut events = vec![Event::new(json!({"type": "message_start", "message": {
            "id": format!("msg_{number}"), "type": "message", "role": "assistant", "content": [],
            "model": answer.request["model"],
            "usage": {"input_tokens": usage.input, "cache_read_input_tokens": usage.cached, "output_tokens": 1},
        }}))];
        let mut index = 0;
        if !answer.text.is_empty() {
            events.push(start(index, json!({"type": "text", "text": ""})));
            events
                .extend(answer.words().map(|text| Event::word(delta(0, json!({"type": "text_delta", "text": text})))));
            events.push(stop(index));
            index += 1;
        }
        let mut ending = json!({"stop_reason": "end_turn"});
        let mut verdicts = json!({});
        if let Some(call) = answer.call {
            let id = format!("toolu_{number}");
            let (name, input) = tool_use(call);
            events.push(start(index, json!({"type": "tool_use", "id": id, "name": name, "input": {}})));
            events
                .push(Event::new(delta(index, json!({"type": "input_json_delta", "partial_json": input.to_string()}))));
            events.push(stop(index));
            ending["stop_reason"] = json!("tool_use");
            verdicts[id] = match answer.flagged {
                Some(explanation) => json!({"type": "evaluated", "outcome": "flagged", "explanation": explanation}),
                None => json!({"type": "evaluated", "outcome": "not_flagged"}),
            };
        }
        // In auto mode the server judges each tool call, and Claude Code refuses one that has no verdict.
        if answer.request.get("safeguards").is_some() {
            ending["safeguard_results"] =
                json!([{"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": verdicts}}]);
        }
        events.push(Event::new(
            json!({"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage.output}}),
        ));
        events.push(Event::new(json!({"type": "message_stop"})));
        events
    }

    fn failure(&self, failure: &Failure, http: &HttpRequest) -> Response {
        let error = |status, kind, message| {
            Response::json(status, json!({"type": "error", "error": {"type": kind, "message": message}}))
        };
        match failure {
            Failure::UsageLimit { resets_at, claim } => error(429, "rate_limit_error", "Usage limit reached")
                .header("anthropic-ratelimit-unified-status", "rejected")
                .header("anthropic-ratelimit-unified-reset", resets_at)
                .header("anthropic-ratelimit-unified-representative-claim", claim)
                .header("anthropic-ratelimit-unified-5h-status", "rejected")
                .header("anthropic-ratelimit-unified-5h-reset", resets_at)
                .header("anthropic-ratelimit-unified-5h-utilization", "1.0")
                .header("anthropic-ratelimit-unified-overage-status", "rejected"),
            // Claude Code chooses its advice by these words.
            Failure::Unauthorized if http.header("x-api-key").is_some() => {
                error(401, "authentication_error", "invalid x-api-key")
            }
            Failure::Unauthorized => error(401, "authentication_error", "Invalid bearer token"),
            Failure::Overloaded => error(529, "overloaded_error", "Overloaded"),
            Failure::Raw { status, body } => Response::json(*status, body.clone()),
        }
    }
}

fn tool_use(call: &Call) -> (String, Value) {
    match call {
        Call::Bash(command) => ("Bash".into(), json!({"command": command})),
        Call::Write { path, content } => ("Write".into(), json!({"file_path": path, "content": content})),
        Call::Mcp { server, tool, input } => (format!("mcp__{server}__{tool}"), input.clone()),
        Call::Raw { name, input } => (name.clone(), input.clone()),
    }
}

fn messages(message: &Value) -> Vec<Message> {
    let from_text = |text: &str| match message["role"].as_str() {
        Some("assistant") => vec![Message::Assistant(text.into())],
        _ if text.contains(MID_TURN_OPENING) => mid_turn_messages(text),
        Some("user") => vec![Message::from_user(text)],
        _ => vec![Message::Context(text.into())],
    };
    let from_block = |block: &Value| match block["type"].as_str() {
        Some("text") => from_text(&string(&block["text"])),
        Some("tool_use") => vec![Message::ToolCall { name: string(&block["name"]), input: block["input"].clone() }],
        Some("tool_result") => {
            let text = texts(&block["content"]).join("\n");
            vec![Message::ToolResult(ToolResult { text, is_error: block["is_error"] == true })]
        }
        _ => Vec::new(),
    };
    let content = &message["content"];
    content.as_str().map_or_else(|| items(content).iter().flat_map(from_block).collect(), from_text)
}

/// What the user sends during a tool call reaches the model inside a note from the harness.
fn mid_turn_messages(note: &str) -> Vec<Message> {
    let unwrapped = |rest: &str| Message::User(rest.split_once(MID_TURN_CLOSING).map_or(rest, |(text, _)| text).into());
    note.split(MID_TURN_OPENING).skip(1).map(unwrapped).collect()
}
