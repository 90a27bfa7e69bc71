//! All that waits for the user, in every workspace. A row only leads to its page, so a list that shifts approves nothing.

use axum::extract::{Extension, Query};
use jiff::Timestamp;
use maud::{Markup, html};
use muster_protocol::WorkspaceId;
use muster_protocol::messages::{InboxItem, ListInbox};
use muster_protocol::text::one_line;
use muster_views::inbox::{Group, headline};
use muster_views::{links, words};
use serde::Deserialize;

use super::frame::{Frame, Tab};
use crate::visitor::{Refused, Visitor};

const ROWS: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Place {
    /// The workspace that the user came from.
    at: String,
    from: usize,
}

pub async fn page(
    Extension(visitor): Extension<Visitor>,
    Query(Place { at, from }): Query<Place>,
) -> Result<Markup, Refused> {
    let frame = Frame::around(&visitor, &at).await?;
    let (mut items, _) = visitor.bus.request_all(&WorkspaceId::all(), ListInbox::default()).await?;
    // An agent stands still until it is answered.
    items.sort_by_key(|item| (Group::of(item) != Group::Answer, Group::of(item)));
    let from = if from < items.len() { from } else { 0 };
    let shown = &items[from..items.len().min(from + ROWS)];
    let name = |item: &InboxItem| {
        let workspace = frame.workspaces.iter().find(|it| it.id == item.workspace && frame.workspaces.len() > 1);
        workspace.map_or("", |workspace| &workspace.name)
    };
    let content = html! {
        @if frame.workspaces.is_empty() {
            p .empty { "There is no project yet. Run " code { "muster start" } " in one." }
        } @else if items.is_empty() {
            p .empty { "Nothing waits for you." }
        }
        @for group in shown.chunk_by(|one, next| Group::of(one) == Group::of(next)) {
            section id=(Group::of(&group[0]).label()) {
                h2 { (Group::of(&group[0]).label()) }
                div .list { @for item in group { (row(item, name(item))) } }
            }
        }
        @if items.len() > from + ROWS {
            a .button href={ "/?from=" (from + ROWS) } { (items.len() - from - ROWS) " more" }
        }
    };
    Ok(frame.draw(
        Tab::Inbox,
        &if items.is_empty() { "Inbox".into() } else { format!("Inbox ({})", items.len()) },
        content,
    ))
}

pub fn row(item: &InboxItem, workspace: &str) -> Markup {
    let (tone, line) = headline(item);
    html! {
        a .row href=(links::item(item)) {
            span .title { @if let Some(key) = item.task { b { (key) } " " } (one_line(&item.title, 160)) }
            span data-tone=(tone.id()) { (one_line(&line, 160)) }
            small {
                @if !workspace.is_empty() { span { (workspace) } }
                @if let Some(size) = &item.size { span { "+" (size.added) " −" (size.removed) } }
                @if let Some(since) = item.since { span { (words::age(since, Timestamp::now())) } }
            }
        }
    }
}
