//! The scripted model: a server on loopback that real agent CLIs take for their provider.

mod protocol;
mod request;
mod script;
pub mod step;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;

pub use self::request::{Message, Purpose, Request, ToolResult};
use self::script::{Cue, Scripts};
use self::step::{Action, Step, say};
use crate::http::{self, HttpRequest, Response, Server};
use crate::wait::{DEADLINE, poll};

/// What a request gets when no script has an answer.
pub const UNSCRIPTED_ANSWER: &str = "[scripted] The script has no answer to this.";

/// The summary that every compaction gets.
pub const COMPACTION_SUMMARY: &str = "[scripted] A summary of the conversation so far.";

/// A request is answered by the first of: what is left of its conversation's steps, a queued script, a trigger,
/// the role's standing responder. Steps that end on a tool call are closed with a plain "Done.".
///
/// Closures run on the server's threads, one at a time, and must not add scripts.
pub struct Model {
    url: String,
    state: Arc<State>,
    _server: Server,
}

#[derive(Default)]
struct State {
    scripts: Mutex<Scripts>,
    record: Mutex<Vec<Request>>,
    pace: Mutex<Duration>,
}

impl Model {
    pub fn start() -> Self {
        let state = Arc::new(State::default());
        let shared = state.clone();
        let handler = move |request, out: &mut dyn Write| shared.serve(&request, out);
        let (server, url) = Server::on_loopback(handler).expect("a free port on loopback");
        Self { url, state, _server: server }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Queues the steps of one whole conversation, over all its turns, for the next agent of `role`.
    pub fn script(&self, role: &str, steps: impl IntoIterator<Item = Step>) {
        self.script_when(role, "", steps);
    }

    /// The same, for the next agent of `role` whose conversation holds `text`, such as a task's key.
    pub fn script_when(&self, role: &str, text: &str, steps: impl IntoIterator<Item = Step>) {
        let cue = Cue { role: role.into(), text: text.into(), then: steps.into_iter().collect() };
        self.state.scripts.lock().queued.push(cue);
    }

    /// Plays these steps whenever an agent of `role` gets a message that holds `text`, also in the middle of a turn.
    pub fn on(&self, role: &str, text: &str, steps: impl Fn(&Request) -> Vec<Step> + Send + Sync + 'static) {
        self.state.scripts.lock().triggers.push(Cue { role: role.into(), text: text.into(), then: Arc::new(steps) });
    }

    /// Sets the standing responder of `role`: it gives the steps of each turn for which there are no others.
    pub fn respond(&self, role: &str, steps: impl Fn(&Request) -> Vec<Step> + Send + Sync + 'static) {
        self.state.scripts.lock().standing.insert(role.into(), Arc::new(steps));
    }

    /// Pauses after each streamed word, for someone who is watching.
    pub fn set_pace(&self, pause: Duration) {
        *self.state.pace.lock() = pause;
    }

    /// Every request so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.state.record.lock().clone()
    }

    pub fn requests_of(&self, role: &str) -> Vec<Request> {
        self.matching(|request| request.role == role)
    }

    /// The request that began each turn of `role`: one for each time that it was woken.
    pub fn turns_of(&self, role: &str) -> Vec<Request> {
        self.matching(|request| request.role == role && request.starts_turn())
    }

    /// The latest request of each conversation of `role`, which holds all of that conversation, oldest first.
    pub fn conversations_of(&self, role: &str) -> Vec<Request> {
        let mut latest: Vec<Request> = Vec::new();
        for request in self.matching(|request| request.role == role && request.purpose == Purpose::Conversation) {
            match latest.iter_mut().find(|earlier| earlier.session == request.session) {
                Some(earlier) => *earlier = request,
                None => latest.push(request),
            }
        }
        latest
    }

    pub fn unscripted(&self) -> Vec<Request> {
        self.matching(|request| request.unscripted)
    }

    /// The first request, past or future, that `wanted` accepts.
    #[track_caller]
    pub fn wait_for(&self, wanted: impl Fn(&Request) -> bool) -> Request {
        let found = poll(|| self.state.record.lock().iter().find(|request| wanted(request)).cloned());
        let Some(request) = found else { panic!("No such request came in {DEADLINE:?}.\n{}", self.transcript()) };
        request
    }

    #[track_caller]
    pub fn assert_all_scripted(&self) {
        assert!(self.unscripted().is_empty(), "The model got a request without a script.\n{}", self.transcript());
    }

    /// Waits until every queued script and every step has been asked for.
    #[track_caller]
    pub fn wait_all_played(&self) {
        let unplayed = || self.state.scripts.lock().unplayed();
        let played = poll(|| unplayed().is_empty().then_some(())).is_some();
        assert!(played, "Never asked for: {}.\n{}", unplayed().join(", "), self.transcript());
    }

    /// One line per request, for failure messages.
    pub fn transcript(&self) -> String {
        let lines: Vec<_> = self.state.record.lock().iter().map(Request::summary).collect();
        format!("--- the model's {} requests\n{}", lines.len(), lines.join("\n"))
    }

    fn matching(&self, wanted: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.state.record.lock().iter().filter(|request| wanted(request)).cloned().collect()
    }
}

impl State {
    fn serve(&self, http: &HttpRequest, out: &mut dyn Write) -> io::Result<()> {
        let Some(protocol) = protocol::at(&http.path) else {
            return Response::json(404, json!({"error": "The scripted model has no such route."})).send(out);
        };
        let (number, step) = self.record_and_choose(Request { body: http.body.clone(), ..protocol.parse(http) });
        if let Some(gate) = &step.held_by {
            gate.pass();
        }
        if let Action::Fail(failure) = &step.action {
            return protocol.failure(failure, http).send(out);
        }

        let overage = step.overage_until.iter().flat_map(|reset| {
            [
                ("status", "rejected".into()),
                ("reset", reset.to_string()),
                ("representative-claim", "five_hour".into()),
                ("overage-status", "allowed".into()),
            ]
        });
        http::begin_events(
            out,
            &overage
                .map(|(name, value)| format!("anthropic-ratelimit-unified-{name}: {value}\r\n"))
                .collect::<String>(),
        )?;
        let pace = *self.pace.lock();
        for event in protocol.stream(&protocol::Answer::new(number, &step, &http.body)) {
            out.write_all(event.wire.as_bytes())?;
            if event.is_word {
                std::thread::sleep(pace);
                if let Some(gate) = &step.paused_by {
                    gate.pass();
                }
            }
        }
        Ok(())
    }

    fn record_and_choose(&self, mut request: Request) -> (usize, Step) {
        let mut scripts = self.scripts.lock();
        request.role = request.find_role();
        if request.session.is_empty() {
            request.session = self.infer_session(&request, &scripts);
        }
        let step = match request.purpose {
            Purpose::Conversation => scripts.answer(&request),
            Purpose::Compaction => {
                // It reads the whole conversation once more.
                let before = self
                    .record
                    .lock()
                    .iter()
                    .rfind(|it| it.session == request.session)
                    .and_then(|it| it.billed)
                    .unwrap_or_default();
                Some(
                    say(format!("<summary>{COMPACTION_SUMMARY}</summary>"))
                        .usage(step::Usage { output: before.output.min(500), ..before }),
                )
            }
            Purpose::Housekeeping => Some(say("Scripted")),
        };
        request.unscripted = step.is_none();
        let is_failure = step.as_ref().is_some_and(|step| matches!(step.action, Action::Fail(_)));
        request.billed = (!is_failure).then(|| step.as_ref().and_then(|step| step.usage).unwrap_or_default());
        let mut record = self.record.lock();
        record.push(request);
        (record.len(), step.unwrap_or_else(|| say(UNSCRIPTED_ANSWER)))
    }

    /// Gemini CLI names no session, so a request continues the latest conversation that began with its prompt.
    /// An opening request does so only as the retry of a failure.
    fn infer_session(&self, request: &Request, scripts: &Scripts) -> String {
        let record = self.record.lock();
        let latest =
            record.iter().rfind(|earlier| earlier.role == request.role && earlier.prompt() == request.prompt());
        match latest {
            Some(earlier) if !request.starts_conversation() || scripts.has_just_failed(&earlier.session) => {
                earlier.session.clone()
            }
            _ => format!("conversation-{}", record.len() + 1),
        }
    }
}
