//! A workspace's tasks by column, and the form for a new one.

use std::cmp::Reverse;

use axum::extract::{Extension, Path, Query};
use maud::{Markup, html};
use muster_protocol::WorkspaceId;
use muster_protocol::messages::{Column, ListTasks, Priority, Task, WaitingOn};
use muster_protocol::text::one_line;
use muster_views::tone::Tone;
use muster_views::{inbox, links, words};
use serde::Deserialize;

use super::frame::{Frame, Tab};
use crate::visitor::{Refused, Visitor};

/// Of each column, on the whole board and on the column's own page.
const CARDS: [usize; 2] = [15, 200];

#[derive(Deserialize)]
pub struct Part {
    column: Option<Column>,
    #[serde(default)]
    from: usize,
}

pub async fn page(
    Extension(visitor): Extension<Visitor>,
    Path(workspace): Path<String>,
    Query(part): Query<Part>,
) -> Result<Markup, Refused> {
    let (frame, here) = Frame::of(&visitor, &workspace).await?;
    let (mut tasks, _) = visitor.bus.request_all(&here.id, ListTasks::default()).await?;
    tasks.retain(|task| part.column.is_none_or(|column| task.column == column));
    // What is nearest to landing comes first, and what is done comes last, newest first.
    let order = |task: &Task| ((task.column == Column::Done).then_some(Reverse(task.moved_at)), Reverse(task.column));
    tasks.sort_by(|one, other| order(one).cmp(&order(other)).then(one.rank.total_cmp(&other.rank)));
    let most = CARDS[usize::from(part.column.is_some())];
    let content = html! {
        details #new .card { summary { "New task" } (new_task(&visitor, &here.id)) }
        @if tasks.is_empty() { p .empty { "There is no task yet." } }
        div #columns {
            @for cards in tasks.chunk_by(|one, next| one.column == next.column) {
                @let (column, next) = (cards[0].column, part.from.saturating_add(most));
                section id=(column.id()) {
                    h2 { (column.label()) " " span .faint { (cards.len()) } }
                    div .list {
                        @for task in cards.iter().skip(part.from).take(most) { (card(&here.id, task)) }
                        @if cards.len() > next { a href={ "?column=" (column.id()) "&from=" (next) } { (cards.len() - next) " more" } }
                    }
                }
            }
        }
    };
    Ok(frame.draw(Tab::Board, "Board", content))
}

fn new_task(visitor: &Visitor, workspace: &WorkspaceId) -> Markup {
    let fields = html! {
        input name="title" aria-label="Title" placeholder="Title" required autocomplete="off";
        textarea name="text" aria-label="Description" placeholder="What should change, and why" rows="3" {}
        select name="priority" aria-label="Priority" {
            @for priority in Priority::ALL { option value=(priority.id()) selected[*priority == Priority::Normal] { (words::title(priority)) " priority" } }
        }
        div .buttons {
            button name="do" value="create" { "Add to Backlog" }
            button .primary name="do" value="create_and_queue" { "Add and queue" }
        }
    };
    visitor.form("new", workspace, &[], fields)
}

fn card(workspace: &WorkspaceId, task: &Task) -> Markup {
    let standing = match (&task.waiting, &task.job, task.workers().next()) {
        (Some(waiting), ..) if waiting.on == WaitingOn::User => Some(inbox::of_wait(&waiting.cause)),
        (Some(waiting), ..) => Some((Tone::Plain, inbox::of_wait(&waiting.cause).1)),
        (None, _, Some(worker)) => Some((Tone::Busy, format!("{} is at it", words::name(worker)))),
        (None, job, None) => job.as_ref().map(|job| (Tone::Busy, words::capital(job.work.doing()))),
    };
    html! {
        a .row href=(links::task(workspace, task.key)) {
            span .title { b { (task.key) } " " (one_line(&task.title, 160)) }
            @if let Some((tone, line)) = standing { span data-tone=(tone.id()) { (one_line(&line, 160)) } }
        }
    }
}
