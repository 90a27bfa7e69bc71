//! The Agent Client Protocol: Gemini CLI, and any agent that the user names in the configuration.
//!
//! The agent runs in its asking mode whatever the role's own, so that the guard can answer its permission requests.

mod calls;
mod connection;
mod gemini;

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, ImageContent, PermissionOption, PermissionOptionKind, PromptResponse, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome, SessionId, SessionUpdate,
    StopReason,
};
use agent_client_protocol::{Error, ErrorCode};
use muster_protocol::messages::{Answer, Ending, Launch, Session, Usage};
use uuid::Uuid;

use self::calls::{Calls, Ruling};
use self::connection::{Connection, News, Order};
use crate::adapter::permissions::{self, Rule};
use crate::adapter::project_file::ProjectFile;
use crate::adapter::{
    Adapter, Event, Exit, Input, Outcome, Port, Steering, Streamed, base_command, encoded_images, failure, tokens,
    with_skill,
};
use crate::terminal_log::TerminalLog;

/// A refusal carries no reason in this protocol, so the model is told beforehand.
const ABOUT_REFUSALS: &str = "Muster cancels any command that would commit, push, merge, stash, change a branch or \
    write to a pull request, because it does those itself. Do not try another way: leave your changes uncommitted.";
const BYTES_PER_TOKEN: usize = 4;

pub struct Acp {
    launch: Arc<Launch>,
    port: Port,
    name: String,
    /// Set once the model has answered in it, and so has read its role.
    session: Option<SessionId>,
    connection: Option<Connection>,
    settings_file: Option<ProjectFile>,
    usage: Usage,
    terminal_log: Option<TerminalLog>,
    /// The size of the context at the last model call.
    context: u64,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    last_message: u64,
    /// Set once the prompt has gone out.
    session: Option<SessionId>,
    text: Streamed,
    calls: Calls,
    requests: BTreeMap<String, Request>,
    denied: Vec<String>,
    cancelled: bool,
    /// Stands in for the turn's tokens, which come only at its end, and not at all if it is cut short.
    estimate: Usage,
    bytes_said: usize,
    bytes_of_tools: usize,
}

struct Request {
    options: Vec<PermissionOption>,
    responder: Responder<RequestPermissionResponse>,
}

impl Request {
    /// Never an option that the agent would remember: the guard must see the next command too.
    fn answer(self, kind: Option<PermissionOptionKind>) {
        let option = self.options.into_iter().find(|option| Some(option.kind) == kind);
        let outcome = option.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
        });
        // It fails only when the connection has ended, which ends the turn too.
        let _ = self.responder.respond(RequestPermissionResponse::new(outcome));
    }
}

impl Acp {
    pub fn new(launch: Arc<Launch>, resume: Option<Session>, port: Port) -> Self {
        let name = if launch.acp_arguments.is_some() { launch.harness.to_string() } else { "Gemini CLI".into() };
        permissions::note_unapplied(&launch, &port, &name, |entry| Rule::parse(entry).is_some());
        Self {
            context: resume.as_ref().and_then(|session| session.memo.parse().ok()).unwrap_or_default(),
            session: resume.map(|session| session.id.into()),
            connection: None,
            settings_file: None,
            usage: Usage::default(),
            terminal_log: None,
            turn: Turn::default(),
            launch,
            port,
            name,
        }
    }

    fn is_gemini(&self) -> bool {
        self.launch.acp_arguments.is_none()
    }

    fn order(&mut self, order: Order) {
        if let Some(connection) = &self.connection {
            connection.order(order);
        }
        self.catch_up();
    }

    fn catch_up(&mut self) {
        while let Some(news) = self.connection.as_mut().and_then(Connection::next_news) {
            match news {
                News::Prompted(session) => {
                    self.turn.session = Some(session);
                    self.port.emit(Event::Begun);
                }
                News::Update(update) if self.turn.session.is_some() => self.update(*update),
                News::Update(_replayed) => {}
                News::Permission(request, responder) => self.permission(*request, responder),
                News::Answered(answer) => self.answered(&answer),
                News::SessionLost => self.port.end(Ending::SessionLost),
                News::Failed(error) => {
                    let outcome = if self.end_turn().cancelled {
                        Outcome::Interrupted
                    } else {
                        Outcome::Ended(self.failure(&error))
                    };
                    self.port.emit(Event::TurnEnded(outcome));
                }
            }
        }
    }

    fn hold(&mut self) {
        self.session = self.turn.session.clone().or(self.session.take());
        self.port.emit(Event::Held(self.turn.last_message));
    }

    fn update(&mut self, update: SessionUpdate) {
        let call = match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                self.hold();
                if let ContentBlock::Text(piece) = chunk.content {
                    self.turn.bytes_said += piece.text.len();
                    self.turn.text.push(&piece.text, &self.port);
                }
                return;
            }
            SessionUpdate::UsageUpdate(context) => return self.estimate(context.used.min(u32::MAX.into())),
            SessionUpdate::ToolCall(call) => call.into(),
            SessionUpdate::ToolCallUpdate(update) => update,
            _ => return,
        };
        self.hold();
        self.turn.text.flush(&self.port);
        self.turn.bytes_of_tools += self.turn.calls.update(call, &self.port);
    }

    /// Counts only what the context grew by, the least that can be uncached, since the hub never takes tokens back.
    fn estimate(&mut self, context: u64) {
        let growth = context.saturating_sub(std::mem::replace(&mut self.context, context));
        self.turn.estimate += tokens::unpriced(growth, 0, 0);
    }

    /// An agent need not report any usage. A cap must hold all the same, so it then counts what has passed by.
    fn turn_usage(&self) -> Usage {
        let guess = |bytes| (bytes / BYTES_PER_TOKEN) as u64;
        match self.turn.estimate.tokens() {
            0 if !self.is_gemini() => tokens::unpriced(guess(self.turn.bytes_of_tools), 0, guess(self.turn.bytes_said)),
            _ => self.turn.estimate,
        }
    }

    fn permission(&mut self, request: RequestPermissionRequest, responder: Responder<RequestPermissionResponse>) {
        self.hold();
        self.turn.text.flush(&self.port);
        let ruling = self.turn.calls.rule(request.tool_call, &self.launch, &self.port);
        let request = Request { options: request.options, responder };
        match ruling {
            _ if self.turn.cancelled => return request.answer(None),
            Ruling::Allow => return request.answer(Some(PermissionOptionKind::AllowOnce)),
            Ruling::Ask(ask) => {
                let id = Uuid::new_v4().to_string();
                self.turn.requests.insert(id.clone(), request);
                return self.port.emit(Event::Asked { id, ask });
            }
            Ruling::Denied(tool) => self.turn.denied.push(tool),
            Ruling::Refused(reason) => self.port.notice(reason),
        }
        request.answer(Some(PermissionOptionKind::RejectOnce));
    }

    fn answered(&mut self, answer: &PromptResponse) {
        let cancelled = answer.stop_reason == StopReason::Cancelled;
        if !cancelled {
            self.hold();
        }
        if let Some(counts) = &answer.usage {
            let [input, output, cached, written, thoughts] = [
                Some(counts.input_tokens),
                Some(counts.output_tokens),
                counts.cached_read_tokens,
                counts.cached_write_tokens,
                counts.thought_tokens,
            ]
            .map(|count| count.unwrap_or(0).min(1 << 40));
            let input = if self.is_gemini() { input.saturating_sub(cached) } else { input + written };
            self.turn.estimate = tokens::unpriced(input, cached, output + thoughts);
        }
        let denied = self.end_turn().denied;
        self.port.emit(Event::TurnEnded(match answer.stop_reason {
            _ if cancelled => Outcome::Interrupted,
            StopReason::EndTurn => Outcome::Finished { denied },
            reason => Outcome::Ended(failure::failed(&self.name, &format!("it stopped early ({reason:?})"))),
        }));
    }

    fn end_turn(&mut self) -> Turn {
        self.turn.text.flush(&self.port);
        self.usage += self.turn_usage();
        std::mem::take(&mut self.turn)
    }

    fn failure(&self, error: &Error) -> Ending {
        let said = format!("{} {}", error.message, error.data.as_ref().map(ToString::to_string).unwrap_or_default());
        let (code, lower) = (i32::from(error.code), said.to_lowercase());
        if (code == 429 && lower.contains("quota"))
            || lower.contains("usage limit")
            || said.contains("usageLimitExceeded")
        {
            failure::quota_reached(&said)
        } else if error.code == ErrorCode::AUTH_REQUIRED || code == 401 || lower.contains("api key") {
            let program = self.launch.program.file_name().unwrap_or_default().display();
            failure::not_logged_in(
                &self.launch,
                &self.name,
                &said,
                &format!("Run `{program}` in a terminal and sign in"),
            )
        } else if code == 404 || lower.contains("model not found") {
            failure::unknown_model(&self.launch, &self.name, &said)
        // Gemini CLI gives 500 for any failure that has no status, so that one is judged by its words.
        } else if code != 500 && u64::try_from(code).is_ok_and(failure::is_passing) {
            failure::outage(&self.name, &said)
        } else {
            failure::failed(&self.name, &said)
        }
    }
}

impl Adapter for Acp {
    fn steering(&self) -> Steering {
        Steering::Interrupt
    }

    fn command(&mut self, _first: &Input) -> anyhow::Result<Command> {
        let mut command = base_command(&self.launch);
        match &self.launch.acp_arguments {
            Some(arguments) => drop(command.args(arguments)),
            None => {
                gemini::configure(&mut command, &self.launch)?;
                self.settings_file =
                    self.settings_file.take().or_else(|| gemini::effort_file(&self.launch, &self.port));
            }
        }
        self.connection = Some(Connection::open(self.launch.clone(), self.session.clone(), self.port.clone())?);
        Ok(command)
    }

    fn terminal_command(&mut self) -> anyhow::Result<Command> {
        let session = self.session.as_ref().filter(|_| self.is_gemini());
        let session = session.ok_or_else(|| anyhow::anyhow!("Muster knows none for it"))?.to_string();
        let mut command = base_command(&self.launch);
        self.terminal_log = Some(TerminalLog::begin(&self.launch, gemini::logged_call)?);
        self.settings_file = Some(gemini::configure_terminal(&mut command, &self.launch, &session)?);
        Ok(command)
    }

    fn poll(&mut self) {
        self.terminal_log.iter_mut().for_each(TerminalLog::poll);
    }

    fn send(&mut self, message: Input) {
        self.turn = Turn { last_message: message.last_message, ..Turn::default() };
        // Neither form begins with the sender's words, so those are never taken for a `/command`.
        let text = match self.session {
            None => format!("{ABOUT_REFUSALS}\n\n{}", with_skill(&self.launch, &message.text)),
            Some(_) => format!("Message:\n{}", message.text),
        };
        let images = encoded_images(&message, &self.port).into_iter();
        let images = images.map(|(media_type, data)| ContentBlock::Image(ImageContent::new(data, media_type)));
        self.order(Order::Prompt(std::iter::once(text.into()).chain(images).collect()));
    }

    fn read(&mut self, line: &str) {
        // Some agents print a banner or log lines among their messages.
        if let Some(connection) = self.connection.as_ref().filter(|_| line.starts_with('{')) {
            connection.feed(line);
            self.catch_up();
        }
    }

    fn interrupt(&mut self) {
        self.turn.cancelled = true;
        self.order(Order::Cancel);
        for (id, request) in std::mem::take(&mut self.turn.requests) {
            request.answer(None);
            self.port.emit(Event::Withdrawn { id });
        }
        self.catch_up();
    }

    fn answer(&mut self, prompt: &str, answer: &Answer) {
        if let Some(request) = self.turn.requests.remove(prompt) {
            let allowed = matches!(answer, Answer::Allow | Answer::AllowForAgent);
            request.answer(Some(if allowed {
                PermissionOptionKind::AllowOnce
            } else {
                PermissionOptionKind::RejectOnce
            }));
            self.catch_up();
        }
    }

    fn exited(&mut self, exit: &Exit) -> Outcome {
        self.end_turn();
        self.connection = None;
        Outcome::Ended(failure::crashed(&self.name, exit))
    }

    fn session(&self) -> Option<Session> {
        self.session.as_ref().map(|id| Session { id: id.to_string(), memo: self.context.to_string() })
    }

    fn usage(&self) -> Usage {
        if let Some(log) = &self.terminal_log {
            return log.usage();
        }
        [self.usage, self.turn_usage()].into_iter().sum()
    }

    fn finish(&mut self) {
        self.settings_file = None;
    }
}
