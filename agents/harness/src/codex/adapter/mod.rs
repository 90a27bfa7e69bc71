//! Codex: one `codex exec --json` process for each turn.

mod launch;
mod other_threads;
mod reset_time;
mod rollout;

use std::process::Command;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use muster_protocol::messages::{Ending, Launch, Session, Usage};
use serde_json::{Value, json};
use uuid::Uuid;

use self::other_threads::OtherThreads;
use self::rollout::Rollout;
use crate::adapter::tokens::RunningTotal;
use crate::adapter::{Adapter, Event, Exit, Input, Json, Outcome, Port, Steering, failure, permissions, tool};

const NAME: &str = "Codex";

pub struct Codex {
    launch: Arc<Launch>,
    port: Port,
    thread: Option<String>,
    rollout: Rollout,
    tokens: RunningTotal,
    /// While the user has it in a terminal.
    other_threads: Option<OtherThreads>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    /// Each process numbers its items from zero, so this sets them apart in the chat.
    id: Uuid,
    last_message: u64,
    /// Items whose call is in the chat and whose result is not.
    open_calls: Vec<String>,
    denied: Vec<String>,
    limit_resets_at: Option<Timestamp>,
    /// The message of `turn.failed` is the error.
    result: Option<Result<(), String>>,
}

impl Codex {
    pub fn new(launch: Arc<Launch>, resume: Option<Session>, port: Port) -> Self {
        permissions::note_unapplied(&launch, &port, NAME, |_| false);
        Self {
            rollout: Rollout::new(&launch),
            tokens: RunningTotal::from_memo(resume.as_ref().map_or("", |session| &session.memo)),
            thread: resume.map(|session| session.id),
            other_threads: None,
            turn: Turn::default(),
            launch,
            port,
        }
    }

    fn item(&mut self, item: &Value, completed: bool) {
        let (name, input, output) = match item["type"].text() {
            "agent_message" if completed => {
                self.port.emit(Event::Held(self.turn.last_message));
                return self.port.text(item["text"].text());
            }
            "command_execution" => {
                ("shell".into(), json!({"command": item["command"]}), item["aggregated_output"].text().into())
            }
            "file_change" => {
                let paths: Vec<_> = item["changes"].items().iter().map(|change| change["path"].text()).collect();
                paths.iter().for_each(|path| self.port.emit(Event::Edited(path.into())));
                ("apply_patch".into(), json!({"path": paths.join(", ")}), String::new())
            }
            "mcp_tool_call" => (
                format!("mcp__{}__{}", item["server"].text(), item["tool"].text()),
                item["arguments"].clone(),
                tool::output(&item["result"]["content"]) + item["error"]["message"].text(),
            ),
            "web_search" => ("web_search".into(), json!({"query": item["query"]}), String::new()),
            _ => return,
        };
        self.port.emit(Event::Held(self.turn.last_message));
        let id = format!("{}-{}", self.turn.id, item["id"].text());
        if !self.turn.open_calls.contains(&id) {
            self.port.emit(tool::call(&id, &name, &input));
            self.turn.open_calls.push(id.clone());
        }
        if completed {
            self.turn.open_calls.retain(|open| *open != id);
            self.port.tool_result(&id, output, ["failed", "declined"].contains(&item["status"].text()));
        }
    }

    fn logged(&mut self, record: &Value) {
        let payload = &record["payload"];
        rollout::total(record).into_iter().for_each(|total| self.tokens.update(total));
        match rollout::kind(record) {
            // The first is the user's message.
            "item_completed" => self.port.emit(Event::Held(self.turn.last_message)),
            "token_count" => {
                let windows = ["primary", "secondary"].map(|window| &payload["rate_limits"][window]);
                let full = windows.into_iter().filter(|window| window["used_percent"].as_f64() >= Some(100.0));
                let seconds = full.filter_map(|window| window["resets_at"].as_i64()).max();
                self.turn.limit_resets_at = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
            }
            "function_call_output" | "custom_tool_call_output" => self.blocked(&tool::output(&payload["output"])),
            _ => {}
        }
    }

    fn blocked(&mut self, output: &str) {
        let failed = output.contains("Process exited with code") && !output.contains("Process exited with code 0");
        if output.starts_with("patch rejected") {
            self.turn.denied.push("apply_patch".into());
        } else if failed && output.contains("Read-only file system") {
            self.turn.denied.push("shell".into());
        } else if !output.starts_with("Command blocked by PreToolUse hook") {
            return;
        }
        self.port.notice(format!("A call was blocked: {}.", failure::quote(output)));
    }

    fn failure(&self, said: &str) -> Ending {
        if said.contains("hit your usage limit") {
            let zone =
                self.launch.env.get("TZ").and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system);
            let worded = || reset_time::read(said, &Timestamp::now().to_zoned(zone));
            Ending::UsageLimit { resets_at: self.turn.limit_resets_at.or_else(worded) }
        } else if said.contains("401 Unauthorized") || said.contains("sign in again") {
            failure::not_logged_in(&self.launch, NAME, said, "Run `codex login` in a terminal")
        } else if said.starts_with("Quota exceeded") {
            failure::no_credit(NAME, said)
        } else if said.contains("model_not_found") || said.contains("model is not supported") {
            failure::unknown_model(&self.launch, NAME, said)
        } else {
            failure::failed(NAME, said)
        }
    }
}

impl Adapter for Codex {
    fn steering(&self) -> Steering {
        Steering::Restart
    }

    fn command(&mut self, first: &Input) -> anyhow::Result<Command> {
        if let Some(thread) = &self.thread {
            self.rollout.skip_to_end(thread);
        }
        Ok(launch::command(&self.launch, self.thread.as_deref(), first))
    }

    fn terminal_command(&mut self) -> anyhow::Result<Command> {
        let thread = self.thread.as_deref().unwrap_or_default();
        self.rollout.skip_to_end(thread);
        self.other_threads = Some(OtherThreads::from_now(&self.launch, thread));
        Ok(launch::terminal_command(&self.launch, thread))
    }

    fn send(&mut self, message: Input) {
        self.turn = Turn { id: Uuid::new_v4(), last_message: message.last_message, ..Turn::default() };
        self.port.write(message.text);
    }

    fn read(&mut self, line: &str) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        match event["type"].text() {
            "thread.started" => self.thread = event["thread_id"].as_str().map(str::to_owned),
            "item.started" => self.item(&event["item"], false),
            "item.completed" => self.item(&event["item"], true),
            "turn.completed" => {
                self.tokens.update(rollout::usage(&event["usage"]));
                self.port.emit(Event::Held(self.turn.last_message));
                self.turn.result = Some(Ok(()));
            }
            "turn.failed" => self.turn.result = Some(Err(event["error"]["message"].text().into())),
            _ => return,
        }
        self.poll();
    }

    fn poll(&mut self) {
        while let Some(record) = self.thread.as_ref().and_then(|thread| self.rollout.next_record(thread)) {
            self.logged(&record);
        }
        self.other_threads.iter_mut().for_each(OtherThreads::poll);
    }

    fn exited(&mut self, exit: &Exit) -> Outcome {
        self.poll();
        Outcome::Ended(match self.turn.result.take() {
            Some(Ok(())) => return Outcome::Finished { denied: std::mem::take(&mut self.turn.denied) },
            Some(Err(said)) => self.failure(&said),
            None if exit.stderr.contains("no rollout found") => Ending::SessionLost,
            None if exit.stderr.contains("required MCP server") => failure::no_gateway(NAME, &exit.stderr),
            None => failure::crashed(NAME, exit),
        })
    }

    fn session(&self) -> Option<Session> {
        self.thread.clone().map(|id| Session { id, memo: self.tokens.memo() })
    }

    fn usage(&self) -> Usage {
        self.other_threads.iter().map(OtherThreads::usage).chain([self.tokens.usage()]).sum()
    }

    fn how_to_allow(&self) -> &'static str {
        "Codex cannot ask. With `permission_mode = \"auto\"` it may write in its folder, and with \
         \"bypassPermissions\" it has no sandbox."
    }
}
