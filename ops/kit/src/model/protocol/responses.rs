//! OpenAI's Responses API, as Codex speaks it.

use serde_json::{Value, json};

use super::{Answer, Event, Protocol, arguments, bearer, header, items, string, texts};
use crate::http::{HttpRequest, Response};
use crate::model::request::{Message, Request, ToolResult};
use crate::model::step::{Call, Failure};

pub struct Responses;

impl Protocol for Responses {
    fn parse(&self, http: &HttpRequest) -> Request {
        let body = &http.body;
        let (instructions, conversation): (Vec<_>, Vec<_>) =
            items(&body["input"]).iter().partition(|item| item["role"] == "developer");
        Request {
            model: string(&body["model"]),
            effort: body["reasoning"]["effort"].as_str().map(str::to_owned),
            session: header(http, "thread-id"),
            credential: bearer(http),
            system: instructions.iter().flat_map(|item| texts(&item["content"])).collect::<Vec<_>>().join("\n"),
            tools: items(&body["tools"]).iter().map(|tool| string(tool.get("name").unwrap_or(&tool["type"]))).collect(),
            messages: conversation.into_iter().flat_map(messages).collect(),
            ..Request::default()
        }
    }

    fn stream(&self, answer: &Answer) -> Vec<Event> {
        let Answer { number, usage, .. } = answer;
        let id = format!("resp_{number}");
        let done = |item| Event::new(json!({"type": "response.output_item.done", "item": item}));
        let mut events = vec![Event::new(json!({"type": "response.created", "response": {"id": id}}))];
        if !answer.text.is_empty() {
            let message = |text| {
                let content = json!([{"type": "output_text", "text": text}]);
                json!({"type": "message", "role": "assistant", "id": format!("msg_{number}"), "content": content})
            };
            events.push(Event::new(json!({"type": "response.output_item.added", "item": message("")})));
            events.extend(
                answer.words().map(|word| Event::word(json!({"type": "response.output_text.delta", "delta": word}))),
            );
            events.push(done(message(answer.text)));
        }
        if let Some(call) = answer.call {
            let mut item = call_item(call);
            item["call_id"] = json!(format!("call_{number}"));
            events.push(done(item));
        }
        let input = usage.input + usage.cached;
        events.push(Event::new(json!({"type": "response.completed", "response": {"id": id, "usage": {
            "input_tokens": input, "input_tokens_details": {"cached_tokens": usage.cached},
            "output_tokens": usage.output, "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input + usage.output,
        }}})));
        events
    }

    fn failure(&self, failure: &Failure, _: &HttpRequest) -> Response {
        let error = |status, error| Response::json(status, json!({"error": error}));
        match failure {
            Failure::UsageLimit { resets_at, .. } => {
                error(429, json!({"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at}))
                    .header("x-codex-primary-used-percent", 100)
                    .header("x-codex-primary-window-minutes", 300)
                    .header("x-codex-primary-reset-at", resets_at)
            }
            Failure::Unauthorized => {
                error(401, json!({"code": "invalid_api_key", "message": "Incorrect API key provided"}))
            }
            Failure::Overloaded => error(503, json!({"code": "server_is_overloaded", "message": "Overloaded"})),
            Failure::Raw { status, body } => Response::json(*status, body.clone()),
        }
    }
}

fn call_item(call: &Call) -> Value {
    let function =
        |name: &str, input: &Value| json!({"type": "function_call", "name": name, "arguments": input.to_string()});
    match call {
        // A login shell would read the machine's profile.
        Call::Bash(command) => function("exec_command", &json!({"cmd": command, "login": false})),
        Call::Write { path, content } => {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
            json!({"type": "custom_tool_call", "name": "apply_patch", "input": patch})
        }
        Call::Mcp { server, tool, input } => {
            let mut item = function(tool, input);
            item["namespace"] = json!(format!("mcp__{server}"));
            item
        }
        Call::Raw { name, input } => function(name, input),
    }
}

fn messages(item: &Value) -> Vec<Message> {
    let content = texts(&item["content"]).into_iter();
    let call = |input| vec![Message::ToolCall { name: string(&item["name"]), input }];
    match item["type"].as_str() {
        Some("message") if item["role"] == "assistant" => content.map(|text| Message::Assistant(text.into())).collect(),
        Some("message") => content.map(Message::from_user).collect(),
        Some("function_call") => call(arguments(&item["arguments"])),
        Some("custom_tool_call") => call(item["input"].clone()),
        Some("function_call_output" | "custom_tool_call_output") => {
            vec![Message::ToolResult(ToolResult { text: texts(&item["output"]).join("\n"), is_error: false })]
        }
        _ => Vec::new(),
    }
}
