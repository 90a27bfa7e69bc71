//! OpenAI's Chat Completions API, as OpenCode speaks it.

use serde_json::{Value, json};

use super::{Answer, Event, Protocol, arguments, bearer, header, items, seconds_until, string, texts};
use crate::http::{HttpRequest, Response};
use crate::model::request::{Message, Purpose, Request, ToolResult};
use crate::model::step::{Call, Failure};

pub struct ChatCompletions;

impl Protocol for ChatCompletions {
    fn parse(&self, http: &HttpRequest) -> Request {
        let body = &http.body;
        let (system, conversation): (Vec<_>, Vec<_>) =
            items(&body["messages"]).iter().partition(|message| message["role"] == "system");
        let system = system.iter().flat_map(|message| texts(&message["content"])).collect::<Vec<_>>().join("\n");
        let wants_title = system.starts_with("You are a title generator");
        Request {
            model: string(&body["model"]),
            effort: body["reasoning_effort"].as_str().map(str::to_owned),
            session: header(http, "x-session-id"),
            credential: bearer(http),
            system,
            tools: items(&body["tools"]).iter().map(|tool| string(&tool["function"]["name"])).collect(),
            messages: conversation.into_iter().flat_map(messages).collect(),
            purpose: if wants_title { Purpose::Housekeeping } else { Purpose::Conversation },
            ..Request::default()
        }
    }

    fn stream(&self, answer: &Answer) -> Vec<Event> {
        let Answer { number, usage, .. } = answer;
        let chunk = |delta| json!({"id": format!("chat_{number}"), "choices": [{"index": 0, "delta": delta}]});
        let mut events: Vec<_> =
            answer.words().map(|word| Event::word(chunk(json!({"role": "assistant", "content": word})))).collect();
        if let Some(call) = answer.call {
            let call =
                json!({"index": 0, "id": format!("call_{number}"), "type": "function", "function": function(call)});
            events.push(Event::new(chunk(json!({"role": "assistant", "tool_calls": [call]}))));
        }
        let input = usage.input + usage.cached;
        let mut last = chunk(json!({}));
        last["choices"][0]["finish_reason"] = json!(if answer.call.is_some() { "tool_calls" } else { "stop" });
        last["usage"] = json!({
            "prompt_tokens": input, "prompt_tokens_details": {"cached_tokens": usage.cached},
            "completion_tokens": usage.output, "total_tokens": input + usage.output,
        });
        events.extend([Event::new(last), Event { wire: "data: [DONE]\n\n".into(), is_word: false }]);
        events
    }

    fn failure(&self, failure: &Failure, _: &HttpRequest) -> Response {
        let error = |status, message| Response::json(status, json!({"error": {"message": message}}));
        match failure {
            Failure::UsageLimit { resets_at, .. } => {
                error(429, "Usage limit reached").header("retry-after", seconds_until(*resets_at))
            }
            Failure::Unauthorized => error(401, "Incorrect API key provided"),
            Failure::Overloaded => error(503, "Overloaded"),
            Failure::Raw { status, body } => Response::json(*status, body.clone()),
        }
    }
}

fn function(call: &Call) -> Value {
    let (name, input) = match call {
        Call::Bash(command) => ("bash".into(), json!({"command": command})),
        Call::Write { path, content } => ("write".into(), json!({"filePath": path, "content": content})),
        Call::Mcp { server, tool, input } => (format!("{server}_{tool}"), input.clone()),
        Call::Raw { name, input } => (name.clone(), input.clone()),
    };
    json!({"name": name, "arguments": input.to_string()})
}

fn messages(message: &Value) -> Vec<Message> {
    let content = texts(&message["content"]);
    match message["role"].as_str() {
        Some("tool") => vec![Message::ToolResult(ToolResult { text: content.join("\n"), is_error: false })],
        Some("assistant") => {
            let calls = items(&message["tool_calls"]).iter().map(|call| Message::ToolCall {
                name: string(&call["function"]["name"]),
                input: arguments(&call["function"]["arguments"]),
            });
            let said = content.into_iter().filter(|text| !text.is_empty());
            said.map(|text| Message::Assistant(text.into())).chain(calls).collect()
        }
        _ => content.into_iter().map(Message::from_user).collect(),
    }
}
