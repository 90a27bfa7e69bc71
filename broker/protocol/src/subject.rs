//! The subjects of the bus, built from names that cannot widen them.

use crate::messages::Event;
use crate::{AgentId, Kind, MachineId, Request, TaskKey, Who, WorkspaceId};

/// Every request, event, stream and order. Replies travel outside it.
pub const EVERYTHING: &str = "muster.>";

/// The inbox prefix that stock NATS clients use unless told otherwise.
pub const STOCK_INBOX: &str = "_INBOX";

pub fn request<R: Request>(who: &Who, workspace: &WorkspaceId) -> String {
    format!("muster.{}.{who}.{workspace}.{}.{}", R::KIND.token(), R::TOPIC, R::VERB)
}

pub fn event(event: &Event) -> String {
    let (topic, id) = event.fact.topic_and_id();
    format!("muster.event.{}.{topic}.{id}", event.workspace)
}

/// The events of one workspace, or of all.
pub fn events(workspace: Option<&WorkspaceId>) -> String {
    workspace.map_or("muster.event.>".into(), |workspace| format!("muster.event.{workspace}.>"))
}

pub fn live_chat(workspace: &WorkspaceId, agent: &AgentId) -> String {
    format!("muster.live.{workspace}.chat.{agent}")
}

/// Every `live_chat`.
pub fn all_live_chats() -> String {
    "muster.live.*.chat.*".into()
}

pub fn live_open(workspace: &WorkspaceId, key: TaskKey) -> String {
    format!("muster.live.{workspace}.open.{key}")
}

/// Every `live_open`.
pub fn all_live_opens() -> String {
    "muster.live.*.open.*".into()
}

pub fn live_diff(workspace: &WorkspaceId, key: TaskKey) -> String {
    format!("muster.live.{workspace}.diff.{key}")
}

/// The progress of every download of a model.
pub fn live_pull() -> String {
    "muster.live.all.analyzer.pull".into()
}

pub fn orders(agent: &AgentId, verb: &str) -> String {
    format!("muster.agent.{agent}.{verb}")
}

pub fn all_orders(agent: &AgentId) -> String {
    orders(agent, "*")
}

/// Tells a machine that its list of work has changed.
pub fn wake(machine: &MachineId) -> String {
    format!("muster.machine.{machine}.wake")
}

/// The prefix of a login's reply subjects. It depends on the name alone, so it outlives a hub.
pub fn inbox(who: &Who) -> String {
    format!("_IN.{who}")
}

/// Where a client hears itself, to learn that the server has read all that it sent before.
pub fn echo(who: &Who, token: &str) -> String {
    format!("{}.echo.{token}", inbox(who))
}

pub fn requests_of(kind: Kind, who: &Who) -> String {
    format!("muster.{}.{who}.>", kind.token())
}

/// Whether `pattern`, with its `*` and `>`, matches all that `subject` does.
pub fn covers(pattern: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in pattern.split('.') {
        match (wanted, tokens.next()) {
            (">", Some(_)) => return true,
            ("*", Some(token)) if token != ">" => {}
            (_, Some(token)) if token == wanted => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

impl Kind {
    pub fn token(self) -> &'static str {
        match self {
            Self::Cmd => "cmd",
            Self::Ask => "ask",
        }
    }
}
