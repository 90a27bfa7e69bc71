//! What has happened since the user left.

use axum::extract::{Extension, Path};
use maud::{Markup, html};
use muster_protocol::TaskKey;
use muster_protocol::messages::{GetSummary, Summary};
use muster_protocol::text::one_line;
use muster_views::{evidence, links, words};

use super::frame::{Frame, Tab};
use super::inbox;
use crate::visitor::{Refused, Visitor};

pub async fn page(Extension(visitor): Extension<Visitor>, Path(workspace): Path<String>) -> Result<Markup, Refused> {
    let (frame, here) = Frame::of(&visitor, &workspace).await?;
    let Summary { since, landed, ready, needs_you, unfinished, fixed_unasked, left_out, usage } =
        visitor.bus.request(&here.id, &GetSummary { since: None }).await?;
    let row = |key: TaskKey, title: &str, line: String, assumptions: &[String]| {
        html! {
            a .row href=(links::task(&here.id, key)) {
                span .title { b { (key) } " " (one_line(title, 160)) }
                span .faint { (one_line(&line, 200)) }
                @for assumption in assumptions { span data-tone="caution" { "Assumed: " (assumption) } }
            }
        }
    };
    let ready = ready.iter().map(|it| {
        let size = format!(
            "{}, +{} −{}. {}",
            words::count(it.files, "file"),
            it.added,
            it.removed,
            evidence::cautions(it).join(" ")
        );
        row(it.key, &it.title, size, &it.assumptions)
    });
    let unfinished = unfinished
        .iter()
        .map(|it| row(it.key, &it.title, it.cause.as_ref().map_or(it.column.to_string(), ToString::to_string), &[]));
    let sections: [(_, Vec<_>); 5] = [
        ("Needs you", needs_you.iter().map(|item| inbox::row(item, "")).collect()),
        ("Ready to ship", ready.collect()),
        (
            "Landed",
            landed.iter().map(|it| row(it.key, &it.title, format!("Into {}", it.base), &it.assumptions)).collect(),
        ),
        ("Not finished", unfinished.collect()),
        (
            "Fixed without asking",
            fixed_unasked.iter().map(|it| row(it.key, &it.text, words::moment(it.at), &[])).collect(),
        ),
    ];
    let content = html! {
        p .faint { "Since " (words::moment(since)) ", the team has spent " (words::spent(&usage)) "." }
        @if sections.iter().all(|(_, rows)| rows.is_empty()) { p .empty { "Nothing has landed, and no task is open." } }
        @for (heading, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
            section { h2 { (heading) " " span .faint { (rows.len()) } } div .list { @for row in rows { (row) } } }
        }
        @if left_out > 0 { p .faint { (left_out) " more are on the board." } }
    };
    Ok(frame.draw(Tab::Summary, "Summary", content))
}
