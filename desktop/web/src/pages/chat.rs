//! The Coordinator's chat.

use axum::extract::{Extension, Path, Query};
use maud::{Markup, html};
use muster_protocol::messages::*;
use muster_protocol::text::one_line;
use muster_protocol::{Who, WorkspaceId};
use muster_views::words;
use serde::Deserialize;

use super::frame::{Frame, Tab};
use super::text::markdown;
use super::waits;
use crate::visitor::{Refused, Visitor};

const LINES: usize = 80;

#[derive(Deserialize)]
pub struct Part {
    before: Option<u64>,
}

pub async fn page(
    Extension(visitor): Extension<Visitor>,
    Path(workspace): Path<String>,
    Query(Part { before }): Query<Part>,
) -> Result<Markup, Refused> {
    let (mut frame, here) = Frame::of(&visitor, &workspace).await?;
    let (bus, id, mut lines, mut is_working) = (&visitor.bus, &here.id, Vec::new(), false);
    if let Some(agent) = here.coordinator.clone() {
        frame.live = format!("workspace={id}&agent={agent}");
        let state = bus.request(id, &GetAgent { agent: agent.clone() }).await?.state;
        is_working = matches!(state, AgentState::Starting | AgentState::Working);
        lines = bus.request(id, &GetChat { agent, before, limit: Some(LINES) }).await?.lines;
    }
    let (inbox, _) = bus.request_all(id, ListInbox::default()).await?;
    let own_waits: Vec<_> =
        inbox.iter().filter(|item| item.agent.is_some() && item.agent == here.coordinator).collect();
    let fields = html! {
        textarea name="text" aria-label="Message" placeholder="Write to the Coordinator" rows="1" required {}
        button .primary name="do" value="say" { "Send" }
    };
    let content = html! {
        div #chat {
            @if let Some(first) = lines.first().filter(|first| first.start > 0) { a .button href={ "?before=" (first.start) } { "Earlier" } }
            @if lines.is_empty() { p .empty { "Say what you would like done." } }
            @for line in &lines { div id={ "line-" (line.start) } { (entry(id, &line.entry)) } }
            @if is_working && own_waits.is_empty() { p #working data-tone="busy" { "The Coordinator is working…" } }
        }
        @for item in own_waits { (waits::of_item(&visitor, item)) }
        div #composer { (visitor.form("say", id, &[], fields)) }
    };
    Ok(frame.draw(Tab::Chat, "Coordinator", content))
}

fn entry(workspace: &WorkspaceId, ChatEntry { at, item }: &ChatEntry) -> Markup {
    match item {
        ChatItem::Message(message) if message.from == Who::User => {
            html! { div .own title=(words::moment(*at)) { (message.text) } }
        }
        ChatItem::Message(message) => html! {
            details .aside { summary { (one_line(words::first_line(&message.text), 160)) } (markdown(workspace, &message.text)) }
        },
        ChatItem::Text { text } => markdown(workspace, text),
        ChatItem::ToolCall { tool, summary, .. } => {
            html! { p .aside { (words::tool(tool)) " " (one_line(summary, 120)) } }
        }
        ChatItem::ToolResult { output, failed: true, .. } => {
            html! { p .aside data-tone="bad" { (one_line(output, 200)) } }
        }
        ChatItem::ToolResult { .. } => html! {},
        ChatItem::Notice { text, failure } => {
            html! { p .note .wait data-tone=(if *failure { "bad" } else { "plain" }) { (text) } }
        }
    }
}
