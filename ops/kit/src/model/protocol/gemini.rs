//! Google's Gemini API, as Gemini CLI speaks it.

use serde_json::{Value, json};

use super::{Answer, Event, Protocol, header, items, seconds_until, string, texts};
use crate::http::{HttpRequest, Response};
use crate::model::request::{Message, Request, ToolResult};
use crate::model::step::{Call, Failure};

pub struct Gemini;

impl Protocol for Gemini {
    fn parse(&self, http: &HttpRequest) -> Request {
        let body = &http.body;
        let declarations = items(&body["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"]));
        Request {
            model: http.path.rsplit(['/', ':']).nth(1).unwrap_or_default().to_owned(),
            effort: body["generationConfig"]["thinkingConfig"]["thinkingLevel"].as_str().map(str::to_lowercase),
            credential: header(http, "x-goog-api-key"),
            system: texts(&body["systemInstruction"]["parts"]).join("\n"),
            tools: declarations.map(|tool| string(&tool["name"])).collect(),
            messages: items(&body["contents"]).iter().flat_map(messages).collect(),
            ..Request::default()
        }
    }

    fn stream(&self, answer: &Answer) -> Vec<Event> {
        let chunk = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
        let mut events: Vec<_> = answer.words().map(|text| Event::word(chunk(json!({"text": text})))).collect();
        let mut last = chunk(answer.call.map_or_else(|| json!({"text": ""}), function_call));
        let usage = answer.usage;
        let input = usage.input + usage.cached;
        last["candidates"][0]["finishReason"] = json!("STOP");
        last["usageMetadata"] = json!({
            "promptTokenCount": input, "cachedContentTokenCount": usage.cached,
            "candidatesTokenCount": usage.output, "totalTokenCount": input + usage.output,
        });
        events.push(Event::new(last));
        events
    }

    fn failure(&self, failure: &Failure, _: &HttpRequest) -> Response {
        let error = |code, status: &str, message: &str| {
            Response::json(code, json!({"error": {"code": code, "status": status, "message": message}}))
        };
        match failure {
            Failure::UsageLimit { resets_at, .. } => {
                let wait = seconds_until(*resets_at);
                let message =
                    format!("Individual quota reached. Resets in {}h{}m{}s.", wait / 3600, wait / 60 % 60, wait % 60);
                let details = json!([
                    {
                        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                        "reason": "QUOTA_EXHAUSTED",
                        "domain": "cloudcode-pa.googleapis.com",
                    },
                    {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{wait}s")},
                ]);
                let error =
                    json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details});
                Response::json(429, json!({"error": error}))
            }
            Failure::Unauthorized => error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
            Failure::Overloaded => error(503, "UNAVAILABLE", "The model is overloaded."),
            Failure::Raw { status, body } => Response::json(*status, body.clone()),
        }
    }
}

fn function_call(call: &Call) -> Value {
    let (name, args) = match call {
        Call::Bash(command) => ("run_shell_command".into(), json!({"command": command})),
        Call::Write { path, content } => ("write_file".into(), json!({"file_path": path, "content": content})),
        Call::Mcp { server, tool, input } => (format!("mcp_{server}_{tool}"), input.clone()),
        Call::Raw { name, input } => (name.clone(), input.clone()),
    };
    json!({"functionCall": {"name": name, "args": args}})
}

fn messages(content: &Value) -> impl Iterator<Item = Message> {
    items(&content["parts"]).iter().filter_map(|part| {
        if let Some(call) = part.get("functionCall") {
            return Some(Message::ToolCall { name: string(&call["name"]), input: call["args"].clone() });
        }
        if let Some(response) = part.pointer("/functionResponse/response") {
            let error = response.get("error");
            let text = string(error.unwrap_or(&response["output"]));
            return Some(Message::ToolResult(ToolResult { text, is_error: error.is_some() }));
        }
        let text = part["text"].as_str()?;
        Some(if content["role"] == "model" { Message::Assistant(text.into()) } else { Message::from_user(text) })
    })
}
