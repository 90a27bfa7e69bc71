//! Antigravity: one `agy` process for each turn. Written from its documented contract and tested on a stand-in.

mod launch;

use std::process::Command;
use std::sync::Arc;

use muster_protocol::messages::{Ending, Launch, Session, Usage};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::adapter::project_file::ProjectFile;
use crate::adapter::tokens::{RunningTotal, unpriced};
use crate::adapter::{
    Adapter, Event, Exit, Input, Json, Outcome, Port, Steering, Streamed, failure, permissions, with_skill,
};

const SIGN_IN: &str = "The sandbox hides the keyring, where it keeps its login by default. Over SSH it uses a file \
    instead, so sign in with `SSH_CLIENT=1 agy`";
const NAME: &str = "Antigravity";

pub struct Antigravity {
    launch: Arc<Launch>,
    port: Port,
    conversation: Option<String>,
    tokens: RunningTotal,
    files: Vec<ProjectFile>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    /// Sets this turn's step numbers apart in the chat.
    id: Uuid,
    last_message: u64,
    /// The id from `init`. A new conversation counts once the model has answered in it, and so has read its role.
    conversation: Option<String>,
    text: Streamed,
    spoke: bool,
    open_calls: Vec<String>,
    result: Option<Value>,
    /// The rest of the `AGY_ERROR:` line on stderr.
    error: String,
}

impl Antigravity {
    pub fn new(launch: Arc<Launch>, resume: Option<Session>, port: Port) -> Self {
        permissions::note_unapplied(&launch, &port, NAME, |_| false);
        Self {
            tokens: RunningTotal::from_memo(resume.as_ref().map_or("", |session| &session.memo)),
            conversation: resume.map(|session| session.id),
            files: Vec::new(),
            turn: Turn::default(),
            launch,
            port,
        }
    }

    fn hold(&mut self) {
        self.conversation = self.conversation.take().or(self.turn.conversation.take());
        self.port.emit(Event::Held(self.turn.last_message));
    }

    fn step(&mut self, step: &Value) {
        let is_over = step["state"] != "ACTIVE";
        match step["step_type"].text() {
            "agent_response" => {
                self.hold();
                self.turn.spoke |= !step["text_delta"].text().is_empty();
                self.turn.text.push(step["text_delta"].text(), &self.port);
                if is_over {
                    self.turn.text.flush(&self.port);
                }
            }
            "tool" => {
                self.hold();
                self.turn.text.flush(&self.port);
                let (id, info) = (format!("{}-{}", self.turn.id, step["step_index"]), &step["tool_info"]);
                if !self.turn.open_calls.contains(&id) {
                    self.port.tool_call(&id, step["tool_name"].text(), &info["parameters"]);
                    self.turn.open_calls.push(id.clone());
                }
                if is_over {
                    self.turn.open_calls.retain(|open| *open != id);
                    let output = [&info["output"], &info["error"]["message"]].map(Json::text).concat();
                    self.port.tool_result(&id, output, step["state"] == "ERROR");
                }
            }
            _ => {}
        }
    }

    fn result(&mut self, result: &Value) {
        let counts = &result["usage"];
        let (input, output) = (counts["input_tokens"].count(), counts["output_tokens"].count());
        // Whether thinking is part of the output count is not documented, but the total settles it.
        let thinking =
            counts["thinking_tokens"].count().min(counts["total_tokens"].count().saturating_sub(input + output));
        self.tokens.update(unpriced(input, counts["cache_read_tokens"].count(), output + thinking));
        if result["status"] == "SUCCESS" {
            self.turn.conversation =
                result["conversation_id"].as_str().map(str::to_owned).or(self.turn.conversation.take());
            self.hold();
            if !self.turn.spoke {
                self.port.text(result["response"].text());
            }
        }
        self.turn.result = Some(result.clone());
    }

    /// The ending that `agy`'s own words call for, if they name a known cause.
    fn known_failure(&self, said: &str) -> Option<Ending> {
        let lower = said.to_lowercase();
        if said.contains("RESOURCE_EXHAUSTED") && lower.contains("quota") {
            return Some(failure::quota_reached(said));
        }
        let logged_out = lower.contains("authentication required") || lower.contains("authentication failed");
        logged_out.then(|| failure::not_logged_in(&self.launch, NAME, said, SIGN_IN))
    }
}

impl Adapter for Antigravity {
    fn steering(&self) -> Steering {
        Steering::Restart
    }

    fn command(&mut self, _first: &Input) -> anyhow::Result<Command> {
        self.files.clear();
        self.files = launch::project_files(&self.launch)?;
        Ok(launch::command(&self.launch, self.conversation.as_deref()))
    }

    fn send(&mut self, message: Input) {
        self.turn = Turn { id: Uuid::new_v4(), last_message: message.last_message, ..Turn::default() };
        let images = message.images.iter().map(|image| format!("\n\nAn attached image: {}", image.display()));
        let text = message.text + &images.collect::<String>();
        // Neither form begins with the sender's words, so those are never taken for a `/command`.
        let text =
            if self.conversation.is_none() { with_skill(&self.launch, &text) } else { format!("Message:\n{text}") };
        self.port.write(json!({"event": "user", "message": {"content": text}}));
    }

    fn read(&mut self, line: &str) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        match event["event"].text() {
            "init" => {
                self.turn.conversation = event["conversation_id"].as_str().map(str::to_owned);
                // For an unknown id it only warns, and starts afresh.
                if self
                    .conversation
                    .as_ref()
                    .zip(self.turn.conversation.as_ref())
                    .is_some_and(|(asked, got)| asked != got)
                {
                    self.port.end(Ending::SessionLost);
                }
                self.port.emit(Event::Begun);
            }
            "step_update" => self.step(&event["step_update"]),
            "result" => self.result(&event["result"]),
            _ => {}
        }
    }

    fn read_error(&mut self, line: &str) {
        if let Some(error) = line.strip_prefix("AGY_ERROR:") {
            self.turn.error = error.into();
        }
        // Some versions go on retrying after this.
        if line.contains("RESOURCE_EXHAUSTED") && line.contains("Resets in") {
            self.port.end(failure::quota_reached(line));
        }
    }

    fn exited(&mut self, exit: &Exit) -> Outcome {
        self.turn.text.flush(&self.port);
        self.files.clear();
        let result = self.turn.result.take().unwrap_or_default();
        // A denied tool still gives `SUCCESS`.
        if result["status"] == "SUCCESS" && exit.status.success() {
            let name = |action: &Value| action["display_name"].as_str().unwrap_or(action["action"].text()).to_owned();
            return Outcome::Finished { denied: result["denied_actions"].items().iter().map(name).collect() };
        }
        let said = format!("{} {}", result["error"].text(), self.turn.error);
        Outcome::Ended(match self.known_failure(&said).or_else(|| self.known_failure(&exit.stderr)) {
            Some(ending) => ending,
            None if said.trim().is_empty() => failure::crashed(NAME, exit),
            None => failure::failed(NAME, &said),
        })
    }

    fn session(&self) -> Option<Session> {
        self.conversation.clone().map(|id| Session { id, memo: self.tokens.memo() })
    }

    fn usage(&self) -> Usage {
        self.tokens.usage()
    }

    fn how_to_allow(&self) -> &'static str {
        "Antigravity cannot ask. Set `permission_mode = \"bypassPermissions\"` for this role, which skips every \
         check, or run the role on its fallback or another harness."
    }

    fn finish(&mut self) {
        self.files.clear();
    }
}
