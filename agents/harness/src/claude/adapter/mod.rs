//! Claude Code: one long-lived process that speaks stream-json both ways.

mod launch;
mod meter;

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;

use jiff::Timestamp;

pub use launch::{claude_mcp_config, claude_settings};
use muster_protocol::messages::{Answer, Asked, Ending, Launch, Question, Session, Usage};
use serde_json::{Value, json};
use uuid::Uuid;

use self::launch::Start;
use self::meter::Meter;
use crate::adapter::{Adapter, Event, Exit, Input, Json, Outcome, Port, Steering, encoded_images, failure, tool};
use crate::guard;
use crate::terminal_log::TerminalLog;

const NAME: &str = "Claude Code";
const QUESTION_TOOL: &str = "AskUserQuestion";

pub struct Claude {
    launch: Arc<Launch>,
    port: Port,
    session: String,
    resumable: bool,
    meter: Meter,
    terminal_log: Option<TerminalLog>,
    /// Messages that have not reached the conversation, with their messages, by uuid.
    queued: BTreeMap<String, u64>,
    /// Open `can_use_tool` requests by id.
    requests: BTreeMap<String, Value>,
    guard_ready: bool,
    initialised: bool,
    /// Between a turn's `init` and its `result`.
    running: bool,
    interrupting: bool,
    turn: Turn,
}

/// What a turn has shown that its `result` does not repeat.
#[derive(Default)]
struct Turn {
    /// The `error` and `api_error` of the CLI's own failure message.
    error: (String, String),
    limit_resets_at: Option<Timestamp>,
    limited_family: Option<String>,
    denied: Vec<String>,
}

impl Claude {
    pub fn new(launch: Arc<Launch>, resume: Option<Session>, port: Port) -> Self {
        Self {
            launch,
            port,
            resumable: resume.is_some(),
            meter: if resume.is_some() { Meter::default() } else { Meter::from_zero() },
            session: resume.map_or_else(|| Uuid::new_v4().to_string(), |session| session.id),
            terminal_log: None,
            queued: BTreeMap::new(),
            requests: BTreeMap::new(),
            guard_ready: false,
            initialised: false,
            running: false,
            interrupting: false,
            turn: Turn::default(),
        }
    }

    fn system(&mut self, event: &Value) {
        match event["subtype"].text() {
            "hook_response" => self.guard_ready |= event["stderr"].text().contains(guard::CANARY),
            "init" => self.init(event),
            "compact_boundary" => {
                self.port.emit(Event::Compacted);
                self.ask_for_cost();
            }
            "permission_denied" => self.turn.denied.push(event["tool_name"].text().into()),
            // A bad key would be tried for three minutes. An expired token gets its one refresh.
            "api_retry" if event["error_status"] == 401 && event["attempt"].count() > 2 => {
                self.port.end(self.not_logged_in("its credential was rejected"));
            }
            "api_retry" if event["attempt"] == 2 => {
                self.port.notice(format!("The provider is not answering ({}). Trying again.", event["error"].text()));
            }
            "model_fallback" => {
                self.port.notice(format!("{} is unavailable, so an older model answers.", self.launch.model))
            }
            _ => {}
        }
    }

    /// A hook or an MCP server that failed to load stops nothing in Claude Code, so both are checked here.
    fn init(&mut self, event: &Value) {
        let gateway = event["mcp_servers"].items().iter().find(|server| server["name"] == "muster");
        let gateway = gateway.map_or("missing", |server| server["status"].text());
        if !self.guard_ready {
            let why = "Claude Code did not run Muster's git guard, so it was stopped. Check that no managed setting \
                       turns hooks off, and that Claude Code is up to date.";
            self.port.end(Ending::Unusable { why: why.into() });
        } else if !["connected", "pending"].contains(&gateway) {
            self.port.end(failure::no_gateway(NAME, &format!("status: {gateway}")));
        }
        self.running = true;
        self.meter.estimated |= event["apiKeySource"] == "none";
        let first = !std::mem::replace(&mut self.initialised, true);
        let failed = event["mcp_servers"].items().iter().filter(|server| first && server["status"] == "failed");
        for name in failed.map(|server| server["name"].text()).filter(|name| *name != "muster") {
            self.port.notice(format!("The MCP server {name} did not start, so its tools are missing."));
        }
        if first && self.launch.permission_mode == "auto" && event["permissionMode"] != "auto" {
            self.port.notice("Auto mode is not available with this model, so Claude Code will ask before it acts.");
        }
    }

    fn lifecycle(&mut self, event: &Value) {
        if event["state"] == "queued" {
            return;
        }
        let Some(message) = self.queued.remove(event["command_uuid"].text()) else { return };
        if event["state"] == "started" {
            self.resumable = true;
            self.port.emit(Event::Held(message));
        } else if !self.running && self.queued.is_empty() {
            // It was dropped unread, so no `result` will come for it.
            self.port.emit(Event::TurnEnded(Outcome::Interrupted));
        }
    }

    fn stream(&mut self, event: &Value) {
        match event["type"].text() {
            "message_start" => self.meter.start_call(&event["message"]),
            "message_delta" => self.meter.update_call(&event["usage"]),
            "message_stop" => self.ask_for_cost(),
            "content_block_delta" if event["delta"]["type"] == "text_delta" => {
                self.port.emit(Event::Delta(event["delta"]["text"].text().into()));
            }
            _ => {}
        }
    }

    /// Its own figure has what the stream lacks, such as the calls of a compaction.
    fn ask_for_cost(&self) {
        self.port.write(json!({"type": "control_request", "request_id": Uuid::new_v4(), "request": {"subtype": "get_session_cost"}}));
    }

    /// A passing throttle is `rejected` too, but has no reset time.
    fn rate_limit(&mut self, info: &Value) {
        let seconds = info["resetsAt"].as_i64().filter(|_| info["status"] == "rejected");
        let resets_at = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
        let family =
            info["rateLimitType"].text().strip_prefix("seven_day_").filter(|it| crate::claude::is_claude_model(it));
        (self.turn.limit_resets_at, self.turn.limited_family) = (resets_at, family.map(String::from));
        if info["isUsingOverage"] == true && !self.launch.budget.allows_overage {
            self.port.end(Ending::Overage { resets_at });
        }
    }

    fn assistant(&mut self, event: &Value) {
        if event["is_api_error_message"] == true || event["error"].is_string() {
            self.turn.error = (event["error"].text().into(), event["api_error"].text().into());
            return;
        }
        for block in event["message"]["content"].items() {
            match block["type"].text() {
                "text" => self.port.text(block["text"].text()),
                "tool_use" => self.port.tool_call(block["id"].text(), block["name"].text(), &block["input"]),
                _ => {}
            }
        }
    }

    fn tool_results(&self, event: &Value) {
        for block in event["message"]["content"].items().iter().filter(|block| block["type"] == "tool_result") {
            self.port.tool_result(
                block["tool_use_id"].text(),
                tool::output(&block["content"]),
                block["is_error"] == true,
            );
        }
    }

    fn control_request(&mut self, id: &str, request: &Value) {
        if request["subtype"] != "can_use_tool" {
            let response = json!({"subtype": "error", "request_id": id, "error": "Muster does not offer this."});
            return self.port.write(json!({"type": "control_response", "response": response}));
        }
        let question = |question: &Value| Question {
            text: question["question"].text().into(),
            options: question["options"].items().iter().map(|option| option["label"].text().into()).collect(),
            descriptions: question["options"]
                .items()
                .iter()
                .map(|option| option["description"].text().into())
                .collect(),
        };
        let ask = match request["tool_name"].text() {
            QUESTION_TOOL => {
                Asked::Questions { questions: request["input"]["questions"].items().iter().map(question).collect() }
            }
            name => Asked::Permission { tool: name.into(), detail: tool::detail(&request["input"]) },
        };
        self.requests.insert(id.into(), request["input"].clone());
        self.port.emit(Event::Asked { id: id.into(), ask });
    }

    fn result(&mut self, result: &Value) {
        self.meter.settle(result);
        self.running = false;
        let turn = std::mem::take(&mut self.turn);
        let interrupted = std::mem::take(&mut self.interrupting) && result["subtype"] == "error_during_execution";
        // A failed request still has the subtype `success`.
        let outcome = if result["is_error"] != true {
            Outcome::Finished { denied: turn.denied }
        } else if interrupted || result["terminal_reason"].text().starts_with("aborted") {
            Outcome::Interrupted
        } else {
            return self.port.end(self.failure(result, &turn));
        };
        // A message that came during the last answer starts a turn of its own at once.
        if self.queued.is_empty() {
            self.port.emit(Event::TurnEnded(outcome));
        }
    }

    fn failure(&self, result: &Value, turn: &Turn) -> Ending {
        let errors = result["errors"].items().iter().map(Json::text);
        let said = errors.chain(result["result"].as_str()).collect::<Vec<_>>().join(" ");
        let (error, api_error) = (turn.error.0.as_str(), turn.error.1.as_str());
        let worded_as_limit = said.starts_with("You've hit your") || said.contains("limit reached");
        match error {
            _ if result["subtype"] == "error_max_budget_usd" => Ending::OverBudget,
            _ if said.starts_with("No conversation found") => Ending::SessionLost,
            "rate_limit" if turn.limit_resets_at.is_some() || api_error == "usage_limit_reached" || worded_as_limit => {
                match turn.limit_resets_at.zip(turn.limited_family.clone()) {
                    Some((resets_at, family)) => Ending::ModelLimit { resets_at, family },
                    None => Ending::UsageLimit { resets_at: turn.limit_resets_at },
                }
            }
            "authentication_failed" => self.not_logged_in(&said),
            "rate_limit" | "server_error" => failure::outage(NAME, &said),
            "billing_error" => failure::no_credit(NAME, &said),
            _ if result["api_error_status"] == 404 => failure::unknown_model(&self.launch, NAME, &said),
            _ if said.contains("[auto_mode_unchecked]") => Ending::Unusable {
                why: "Claude Code's provider does not check actions for auto mode, so they were refused. \
                      Set another `permission_mode`, such as \"acceptEdits\"."
                    .into(),
            },
            _ => failure::failed(NAME, &said),
        }
    }

    fn not_logged_in(&self, said: &str) -> Ending {
        failure::not_logged_in(&self.launch, NAME, said, "Run `claude auth login` in a terminal")
    }
}

impl Adapter for Claude {
    fn steering(&self) -> Steering {
        Steering::Join
    }

    fn command(&mut self, _first: &Input) -> anyhow::Result<Command> {
        let id = &self.session;
        launch::command(&self.launch, if self.resumable { Start::Resume(id) } else { Start::New(id) })
    }

    fn terminal_command(&mut self) -> anyhow::Result<Command> {
        self.terminal_log = Some(TerminalLog::begin(&self.launch, meter::logged_call)?);
        launch::command(&self.launch, Start::Terminal(&self.session))
    }

    fn poll(&mut self) {
        self.terminal_log.iter_mut().for_each(TerminalLog::poll);
    }

    fn send(&mut self, message: Input) {
        let images = encoded_images(&message, &self.port).into_iter().map(|(media_type, data)| {
            json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
        });
        let content: Vec<_> = images.chain([json!({"type": "text", "text": message.text})]).collect();
        let uuid = Uuid::new_v4().to_string();
        if self.meter.lacks_total() {
            self.ask_for_cost();
        }
        // `client_composed` keeps `/commands` and `@files` in the text from being expanded.
        self.port.write(json!({
            "type": "user", "uuid": uuid, "client_composed": true, "message": {"role": "user", "content": content},
        }));
        self.queued.insert(uuid, message.last_message);
    }

    fn read(&mut self, line: &str) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        match event["type"].text() {
            "system" => self.system(&event),
            "command_lifecycle" => self.lifecycle(&event),
            "stream_event" => self.stream(&event["event"]),
            "assistant" => self.assistant(&event),
            "user" => self.tool_results(&event),
            "control_request" => self.control_request(event["request_id"].text(), &event["request"]),
            "control_cancel_request" => {
                self.requests.remove(event["request_id"].text());
                self.port.emit(Event::Withdrawn { id: event["request_id"].text().into() });
            }
            "rate_limit_event" => self.rate_limit(&event["rate_limit_info"]),
            "control_response" => self.meter.hear_total(event["response"]["response"]["text"].text()),
            "result" => self.result(&event),
            _ => {}
        }
    }

    fn interrupt(&mut self) {
        self.interrupting = true;
        self.port.write(
            json!({"type": "control_request", "request_id": Uuid::new_v4(), "request": {"subtype": "interrupt"}}),
        );
    }

    fn answer(&mut self, prompt: &str, answer: &Answer) {
        let Some(mut input) = self.requests.remove(prompt) else { return };
        let decision = match answer {
            Answer::Allow | Answer::AllowForAgent => json!({"behavior": "allow", "updatedInput": input}),
            Answer::Deny { reason } => {
                json!({"behavior": "deny", "message": format!("The user said no. {reason}").trim()})
            }
            Answer::Reply { answers } if input["questions"].is_array() => {
                let questions = input["questions"].items().iter().map(|question| question["question"].text());
                input["answers"] = json!(questions.zip(answers).collect::<BTreeMap<_, _>>());
                json!({"behavior": "allow", "updatedInput": input})
            }
            Answer::Reply { answers } => json!({"behavior": "deny", "message": answers.join("\n")}),
        };
        let response = json!({"subtype": "success", "request_id": prompt, "response": decision});
        self.port.write(json!({"type": "control_response", "response": response}));
    }

    fn exited(&mut self, exit: &Exit) -> Outcome {
        self.queued.clear();
        self.requests.clear();
        self.meter.abandon();
        (self.guard_ready, self.running, self.interrupting, self.turn) = Default::default();
        Outcome::Ended(match failure::crashed(NAME, exit) {
            // It refused its flags or settings, and would again.
            Ending::Failed { why } if !self.initialised && exit.status.code() == Some(1) => Ending::Unusable {
                why: format!("{why} Check this role's settings, and that Claude Code is up to date."),
            },
            ending => ending,
        })
    }

    fn session(&self) -> Option<Session> {
        self.resumable.then(|| Session { id: self.session.clone(), memo: String::new() })
    }

    fn usage(&self) -> Usage {
        self.terminal_log.as_ref().map_or(self.meter.usage(), TerminalLog::usage)
    }

    fn finish(&mut self) {
        self.meter.abandon();
    }
}
