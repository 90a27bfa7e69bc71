//! The task panel: everything about one task.

use super::evidence::Evidence;
use super::history::{Checkpoints, Log};
use super::wording::{Part, Wording};
use super::{Action, ActionButton, Status, TaskRefusal};
use crate::prelude::*;
use crate::state::use_task;
use crate::text::{Markdown, WebLink};

#[component]
pub fn TaskPanel(task: TaskKey) -> Element {
    let mut app = use_app();
    let key = task;
    let task = use_task(key);
    let mut was_there = use_hook(|| CopyValue::new(false));
    use_effect(use_reactive(&task.is_some(), move |there| {
        if was_there.replace(there) && !there {
            app.close_panel();
        }
    }));
    rsx! {
        aside {
            class: "panel",
            aria_label: "Task {key}",
            tabindex: -1,
            "data-holds-focus": "",
            onmounted: |_| crate::page::focus(".panel"),
            header { class: "header",
                span { class: "task-key", "{key}" }
                if let Some(task) = task.clone() {
                    button { class: "button quiet", title: "Move to…", onclick: move |_| app.dialog.set(Some(Dialog::MoveTo(key))),
                        ColumnIcon { column: task.column }
                        "{task.column}"
                    }
                    span { class: "spacer" }
                    IconButton { glyph: Glyph::Trash, label: "Delete…", onclick: move |()| Action::Delete.run(app, &task) }
                } else {
                    span { class: "spacer" }
                }
                IconButton { glyph: Glyph::Close, label: "Close the panel", onclick: move |()| _ = app.close_panel() }
            }
            match task {
                Some(task) => rsx! { Body { task } },
                None => rsx! { Empty { glyph: Glyph::Archive, title: "{key} is not on the board", text: "It was archived or deleted." } },
            }
        }
    }
}

#[component]
fn Body(task: Rc<Task>) -> Element {
    let key = task.key;
    let next = Action::next_for(&task);
    let others =
        Action::others_for(&task).into_iter().filter(|action| !matches!(action, Action::MoveTo | Action::Delete));
    rsx! {
        div { class: "panel-body",
            div {
                Wording { task: key, part: Part::Title, saved: task.title.clone() }
                Wording { task: key, part: Part::Description, saved: task.description.clone() }
            }
            TaskRefusal { task: key }
            if !next.is_empty() || task.waiting.is_some() || task.has_workers() || task.job.is_some() {
                div { class: "next",
                    // Findings have their own place below.
                    Status { task: task.clone(), brief: next.contains(&Action::AcceptFindings) }
                    if task.column == Column::Backlog && task.waiting.is_none() {
                        p { class: "muted", "Nothing happens to it until you queue it." }
                    }
                    div { class: "buttons",
                        for (index, action) in next.into_iter().enumerate() {
                            ActionButton { task: task.clone(), action, class: if index == 0 { "primary" } else { "" } }
                        }
                    }
                }
            }
            Properties { task: task.clone() }
            div { class: "buttons",
                for action in others {
                    ActionButton { task: task.clone(), action, class: "small" }
                }
            }
            Evidence { task: task.clone() }
            if !task.details.is_empty() {
                section {
                    h2 { class: "section-title", "Details" }
                    Markdown { text: &task.details }
                }
            }
            Reports { task: task.clone() }
            if task.base.is_some() {
                Checkpoints { task: key }
            }
            Log { task: key }
        }
    }
}

#[component]
fn Properties(task: Rc<Task>) -> Element {
    let app = use_app();
    let key = task.key;
    let priorities =
        Priority::ALL.iter().rev().map(|priority| (priority.id().into(), words::title(priority))).collect();
    let engine: Vec<_> = task.model.iter().chain(&task.effort).map(String::as_str).collect();
    rsx! {
        dl { class: "properties",
            dt { "Priority" }
            dd {
                Select {
                    label: "Priority",
                    value: task.priority.id(),
                    options: priorities,
                    on_change: move |id: String| app.send_about(key, EditTask { key, edit: Edit { priority: id.parse().ok(), ..Default::default() } }),
                }
            }
            if task.pipeline.is_some() {
                dt { "Pipeline" }
                dd { crate::task::PipelineLink { task: task.clone() } }
            }
            if let (Some(branch), Some(base)) = (&task.branch, &task.base) {
                dt { "Branch" }
                dd { code { "{branch}" } span { class: "faint", "from" } code { "{base}" } }
            }
            if let Some(opened) = &task.pull_request {
                dt { "Pull request" }
                dd { WebLink { address: &opened.url, "#{opened.number}" } }
            }
            if let Some(merged) = &task.merged {
                dt { "Merged as" }
                dd { code { {words::short_hash(merged)} } }
            }
            if let Some(parent) = task.parent {
                dt { "Part of" }
                dd { TaskLink { task: parent } }
            }
            if !task.after.is_empty() {
                dt { "After" }
                dd { for &earlier in &task.after { TaskLink { task: earlier } } }
            }
            if !engine.is_empty() {
                dt { "Coder" }
                dd { {engine.join(" · ")} }
            }
            dt { "Cost" }
            dd {
                {words::spent(&task.usage)}
                if task.usage.unpriced == 0 {
                    span { class: "faint", "{words::tokens(task.usage.tokens())} tokens" }
                }
            }
        }
    }
}

#[component]
fn Reports(task: Rc<Task>) -> Element {
    let app = use_app();
    let reports = task.results.iter().rev().map(|result| {
        let agent = result.agent.clone();
        rsx! {
            div { class: "report",
                div { class: "line-of",
                    button { class: "link", title: "Open its chat", onclick: move |_| app.show_chat(agent.clone()), {words::title(&result.agent)} }
                    if result.report.status != ReportStatus::Done {
                        span { class: "badge", "data-tone": "bad", "{result.report.status}" }
                    }
                    span { class: "spacer" }
                    time { {words::moment(result.at)} }
                }
                Markdown { text: &result.report.summary }
            }
        }
    });
    rsx! {
        if !task.results.is_empty() {
            section {
                h2 { class: "section-title", "Reports" }
                {reports}
            }
        }
    }
}
