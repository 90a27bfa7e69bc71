//! One task: what it waits for, its evidence and diff, and the OK. An open page stays with the change that it has shown.

use axum::extract::{Extension, Path, Query};
use axum::http::HeaderMap;
use maud::{Markup, html};
use muster_protocol::messages::*;
use muster_protocol::words::shorten;
use muster_protocol::{Page, Refusal, Role, TreeId, WorkspaceId};
use muster_views::{links, shipping, words};
use serde::Deserialize;

use super::frame::{Frame, Tab};
use super::text::{markdown, sentence};
use super::{diff, evidence, waits};
use crate::visitor::{Refused, Visitor};

/// An open page reads itself again with this.
const AGAIN_HEADER: &str = "muster-again";
const LOG_LINES: usize = 30;

#[derive(Deserialize)]
pub struct Shown {
    /// The change that the user is reading.
    tree: Option<TreeId>,
    /// Where in its files this page starts.
    #[serde(default)]
    from: u64,
    /// The open page has that change's diff, and how far it can be shipped.
    last_step: Option<GitStep>,
}

pub async fn page(
    Extension(visitor): Extension<Visitor>,
    Path((workspace, key)): Path<(String, String)>,
    Query(mut shown): Query<Shown>,
    headers: HeaderMap,
) -> Result<Markup, Refused> {
    // A link cannot say that a diff is on screen.
    shown.last_step.take_if(|_| !headers.contains_key(AGAIN_HEADER));
    let (mut frame, here) = Frame::of(&visitor, &workspace).await?;
    let (bus, id, key) = (&visitor.bus, &here.id, key.parse()?);
    let task = bus.request(id, &GetTask { key }).await?;
    let (inbox, _) = bus.request_all(id, ListInbox::default()).await?;
    let (log, _) = bus.request_all(id, GetLog { key, from: 0 }).await?;
    let change = task.change.as_ref().filter(|change| !change.is_empty());
    let tree = change.map(|change| change.tree.clone());
    let is_outdated = shown.tree.is_some() && shown.tree != tree && !task.is_finished();
    let last_step = match shown.last_step {
        None if change.is_some() && !task.is_finished() => last_step(&visitor, id, &task).await,
        known => known.unwrap_or(GitStep::Merge),
    };
    let pinned = shown.tree.as_ref().or(tree.as_ref());
    let files = match tree.clone().filter(|_| shown.last_step.is_none() && !is_outdated) {
        Some(tree) => Some(bus.request(id, &DiffChange { key, tree, from: shown.from }).await),
        None => None,
    };
    let is_drawn = shown.last_step.is_some() || matches!(&files, Some(Ok(page)) if !page.items.is_empty());
    let drawn = if is_drawn { format!("&last_step={}", last_step.id()) } else { String::new() };
    frame.again = pinned.map(|tree| format!("tree={tree}{drawn}"));
    let outdated = html! { p .note data-tone="caution" { "The change is no longer the one on screen. " a href=(links::task(id, key)) { "Show the new one" } } };
    let content = html! {
        section #about {
            h2 .headline { (task.title) }
            p .faint { (task.column.label()) @if let Some(branch) = &task.branch { " · " (branch) } @if let Some(machine) = &task.machine { " · on " (machine) } @if task.usage.tokens() > 0 { " · " (words::spent(&task.usage)) } }
        }
        @if is_outdated {
            (outdated)
        }
        @for item in inbox.iter().filter(|item| item.task == Some(key) && item.prompt.is_some()) { (waits::of_item(&visitor, item)) }
        @if !is_outdated {
            (waits::of_task(&visitor, id, &task))
            (evidence::draw(id, &task))
        }
        section #words {
            @if let Some(result) = task.results.iter().rfind(|result| ![Role::reviewer(), Role::git_coder()].contains(&result.role)) {
                details #report open { summary { "Report of " (words::name(&result.agent)) } (markdown(id, &result.report.summary)) }
            }
            @for (heading, text) in [("Description", &task.description), ("Details", &task.details)] {
                @if !text.is_empty() { details id=(heading) open[task.results.is_empty()] { summary { (heading) } (markdown(id, text)) } }
            }
        }
        @if let Some(tree) = pinned {
            section id={ "diff-" (tree) } .diff data-keep[is_drawn] { @if let Some(files) = files { (draw_files(id, &task, tree, files)) } }
        }
        @if let Some(change) = change.filter(|_| task.worktree.is_some() && !task.is_finished()) {
            section #decision {
                @if is_outdated { (outdated) } @else if is_drawn { (ok(&visitor, id, &task, change, last_step)) }
                @if task.column.git_step().is_some() { (send_back(&visitor, id, &task)) }
            }
        }
        @if task.has_workers() {
            (visitor.form(&format!("{key}-stop"), id, &[("key", &key.to_string())], html! { button name="do" value="stop" { "Stop, and keep the work" } }))
        }
        details #log {
            summary { "Log" }
            @for line in log.iter().rev().take(LOG_LINES) {
                p .wait { small { (words::moment(line.at)) " · " (words::who(&line.who)) } br; (sentence(&shorten(&line.text, 500))) }
            }
        }
    };
    Ok(frame.draw(Tab::Board, &key.to_string(), content))
}

/// If the forge is slow to say, the step itself will.
async fn last_step(visitor: &Visitor, workspace: &WorkspaceId, task: &Task) -> GitStep {
    let (request, patience) = (GetRoute { key: task.key }, std::time::Duration::from_secs(3));
    visitor.bus.request_within(workspace, &request, patience).await.map_or(GitStep::Merge, |route| route.last_step)
}

fn draw_files(workspace: &WorkspaceId, task: &Task, tree: &TreeId, files: Result<Page<FileDiff>, Refusal>) -> Markup {
    html! {
        h2 { (words::count(task.change.as_ref().map_or(0, |change| change.file_count), "file")) }
        @match files {
            Ok(files) => {
                @for file in &files.items { (diff::file(file, task.review.as_ref().map_or(&[], |review| &review.findings))) }
                @if let Some(next) = files.next {
                    a .button href={ (links::task(workspace, task.key)) "?tree=" (tree) "&from=" (next) "#diff-" (tree) } { "The next files" }
                }
            },
            Err(refusal) => { p .note data-tone="bad" { (words::refusal(&refusal)) } },
        }
    }
}

fn ok(visitor: &Visitor, workspace: &WorkspaceId, task: &Task, change: &Change, last_step: GitStep) -> Markup {
    let remedy = task.waiting.as_ref().and_then(|waiting| waiting.remedy);
    let goals = shipping::goals(task, last_step);
    let Some(usual) = shipping::choose(&goals, None)
        .filter(|_| matches!(remedy, Some(Remedy::Approve | Remedy::Override | Remedy::Land)))
    else {
        return html! {};
    };
    let size = change.size();
    let fields = html! {
        p {
            "Your OK is for tree " code { (words::short_hash(&change.tree)) } ": " (words::count(size.files, "file")) ", +" (size.added) " −" (size.removed)
            @if let Some(base) = &task.base { ", into " code { (base) } }
            @if let Some(place) = &task.destination { " of " (place) } "."
        }
        @if remedy == Some(Remedy::Override) {
            label .choice { input type="checkbox" name="override" required; span { "Ship it in spite of the alarms" } }
        }
        button .primary name="goal" value=(usual.id()) { (usual.label(task)) }
        @if goals.len() > 1 {
            details {
                summary { "Another way" }
                div .buttons { @for goal in goals.iter().filter(|goal| **goal != usual) { button name="goal" value=(goal.id()) { (goal.label(task)) } } }
            }
        }
    };
    let (key, seen) = (task.key.to_string(), waits::mark_of(task));
    let hidden = [("do", "approve"), ("key", &*key), ("tree", &*change.tree), ("seen", &*seen)];
    html! { div .card { (visitor.form(&format!("{key}-ok-{seen:.12}"), workspace, &hidden, fields)) } }
}

fn send_back(visitor: &Visitor, workspace: &WorkspaceId, task: &Task) -> Markup {
    let fields = html! {
        textarea name="text" aria-label="What should change" placeholder="What should change" rows="2" required {}
        button name="do" value="fix" { "Send back" }
    };
    html! { div #send-back .card { (visitor.form(&format!("{}-back", task.key), workspace, &[("key", &task.key.to_string())], fields)) } }
}
