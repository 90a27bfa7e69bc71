//! OpenCode: one `opencode run --format json` process for each turn, with a plugin of Muster's.

mod launch;

use std::process::Command;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use muster_protocol::messages::{Ending, Launch, Session, Usage};
use serde_json::Value;

use crate::adapter::permissions::{self, Rule};
use crate::adapter::{Adapter, Event, Exit, Input, Json, Outcome, Port, Steering, failure, tokens};
use crate::terminal_log::TerminalLog;

const NAME: &str = "OpenCode";
/// OpenCode sleeps in silence for as long as its provider asks. A longer sleep than this is a usage limit.
const LONGEST_THROTTLE: SignedDuration = SignedDuration::from_secs(90);

pub struct OpenCode {
    launch: Arc<Launch>,
    port: Port,
    session: Option<String>,
    usage: Usage,
    terminal_log: Option<TerminalLog>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    last_message: u64,
    plugin_ready: bool,
    /// Commands whose call is in the chat already.
    running: Vec<String>,
    denied: Vec<String>,
    stepped: bool,
    /// The first error, since later ones are vaguer.
    error: Option<Value>,
}

impl OpenCode {
    pub fn new(launch: Arc<Launch>, resume: Option<Session>, port: Port) -> Self {
        permissions::note_unapplied(&launch, &port, NAME, |entry| Rule::parse(entry).is_some());
        Self {
            launch,
            port,
            session: resume.map(|session| session.id),
            usage: Usage::default(),
            terminal_log: None,
            turn: Turn::default(),
        }
    }

    fn status(&mut self, session: &str, status: &Value) {
        match status["type"].text() {
            "busy" => {
                self.session.get_or_insert_with(|| session.into());
                self.port.emit(Event::Held(self.turn.last_message));
            }
            "retry" => {
                let next = status["next"].as_f64().and_then(|next| Timestamp::from_millisecond(next as i64).ok());
                if next.is_some_and(|next| next.duration_since(Timestamp::now()) > LONGEST_THROTTLE) {
                    self.port.end(Ending::UsageLimit { resets_at: next });
                } else if status["attempt"] == 2 {
                    let said = failure::quote(status["message"].text());
                    self.port.notice(format!("The provider is not answering ({said}). Trying again."));
                }
            }
            _ => {}
        }
    }

    fn step_started(&mut self, session: &str) {
        self.session.get_or_insert_with(|| session.into());
        self.port.emit(Event::Held(self.turn.last_message));
        if !self.turn.plugin_ready {
            let why = "OpenCode did not load the plugin that runs Muster's git guard, so it was stopped. \
                       Check that OPENCODE_PURE is not set, and that OpenCode is up to date.";
            self.port.end(Ending::Unusable { why: why.into() });
        }
    }

    fn tool_finished(&mut self, part: &Value) {
        let (id, name, state) = (part["callID"].text(), part["tool"].text(), &part["state"]);
        match self.turn.running.iter().position(|running| running == id) {
            Some(index) => drop(self.turn.running.remove(index)),
            None => self.port.tool_call(id, name, &state["input"]),
        }
        let error = state["error"].text();
        if error.starts_with("The user rejected permission") || error.starts_with("The user has specified a rule") {
            self.turn.denied.push(name.into());
        }
        let failed = state["status"] == "error" || state["metadata"]["exit"].as_i64().is_some_and(|exit| exit != 0);
        self.port.tool_result(id, state["output"].as_str().unwrap_or(error), failed);
    }

    fn step_finished(&mut self, part: &Value) {
        self.usage += step_usage(part);
        self.turn.stepped = true;
    }

    fn failure(&self, error: &Value) -> Ending {
        let said = error["data"]["message"].as_str().unwrap_or(error["name"].text());
        match error["data"]["statusCode"].count() {
            status if status == 401 || error["name"] == "ProviderAuthError" => {
                failure::not_logged_in(&self.launch, NAME, said, "Run `opencode auth login` in a terminal")
            }
            402 => failure::no_credit(NAME, said),
            429 if said.to_lowercase().contains("usage limit") => Ending::UsageLimit { resets_at: None },
            _ if said.starts_with("Model not found") => failure::unknown_model(&self.launch, NAME, said),
            status if failure::is_passing(status) => failure::outage(NAME, said),
            _ => failure::failed(NAME, said),
        }
    }
}

fn step_usage(part: &Value) -> Usage {
    let counts = &part["tokens"];
    let step = tokens::unpriced(
        counts["input"].count() + counts["cache"]["write"].count(),
        counts["cache"]["read"].count(),
        counts["output"].count() + counts["reasoning"].count(),
    );
    // A model whose price OpenCode does not know costs 0, and falls under the token caps.
    part["cost"].dollars().filter(|cost| *cost > 0.0).map_or(step, |cost| Usage { cost, unpriced: 0, ..step })
}

impl Adapter for OpenCode {
    fn steering(&self) -> Steering {
        Steering::Restart
    }

    fn command(&mut self, first: &Input) -> anyhow::Result<Command> {
        launch::command(&self.launch, self.session.as_deref(), first)
    }

    fn terminal_command(&mut self) -> anyhow::Result<Command> {
        let log =
            TerminalLog::begin(&self.launch, |step| Some((step["part"]["id"].as_str()?, step_usage(&step["part"]))));
        self.terminal_log = Some(log?);
        launch::terminal_command(&self.launch, self.session.as_deref().unwrap_or_default())
    }

    fn poll(&mut self) {
        self.terminal_log.iter_mut().for_each(TerminalLog::poll);
    }

    fn send(&mut self, message: Input) {
        self.turn = Turn { last_message: message.last_message, ..Turn::default() };
        self.port.write(message.text);
    }

    fn read(&mut self, line: &str) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        let (part, properties) = (&event["part"], &event["properties"]);
        match event["type"].text() {
            "muster.ready" => {
                self.turn.plugin_ready = true;
                if event["gateway"]["status"] != "connected" {
                    self.port.end(failure::no_gateway(NAME, &event["gateway"].to_string()));
                }
            }
            "muster.running" => {
                self.turn.running.push(part["callID"].text().into());
                self.port.tool_call(part["callID"].text(), part["tool"].text(), &part["state"]["input"]);
            }
            "session.status" => self.status(properties["sessionID"].text(), &properties["status"]),
            "session.compacted" => self.port.emit(Event::Compacted),
            "session.error" => drop(self.turn.error.get_or_insert_with(|| properties["error"].clone())),
            "error" => drop(self.turn.error.get_or_insert_with(|| event["error"].clone())),
            "step_start" => self.step_started(event["sessionID"].text()),
            "text" => self.port.text(part["text"].text()),
            "tool_use" => self.tool_finished(part),
            "step_finish" => self.step_finished(part),
            _ => {}
        }
    }

    fn exited(&mut self, exit: &Exit) -> Outcome {
        let turn = std::mem::take(&mut self.turn);
        Outcome::Ended(match &turn.error {
            // It recovers from some errors, such as a full context.
            _ if exit.status.success() && turn.stepped => return Outcome::Finished { denied: turn.denied },
            Some(error) => self.failure(error),
            None if exit.stderr.contains("Session not found") => Ending::SessionLost,
            None => failure::crashed(NAME, exit),
        })
    }

    fn session(&self) -> Option<Session> {
        self.session.clone().map(|id| Session { id, memo: String::new() })
    }

    fn usage(&self) -> Usage {
        self.terminal_log.as_ref().map_or(self.usage, TerminalLog::usage)
    }
}
