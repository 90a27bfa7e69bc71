//! The task panel: everything about one task.

use super::history::{Checkpoints, Log};
use super::properties::Properties;
use super::wording::{LongText, Part, Wording};
use super::{Action, ActionButton, Evidence, Gone, Reply, Status, TaskRefusal, WaitDetail};
use crate::prelude::*;
use crate::state::{AboutTask, use_task};
use crate::text::Markdown;

#[component]
pub fn TaskPanel(task: TaskKey) -> Element {
    let mut app = use_app();
    let key = task;
    let task = use_task(key);
    use_context_provider(|| AboutTask(Some(key)));
    rsx! {
        aside {
            class: "panel",
            aria_label: "Task {key}",
            tabindex: -1,
            "data-holds-focus": "",
            "data-subject": "{key}",
            onmounted: |_| crate::page::focus(".panel:not(:has(.reply textarea)), .panel .reply textarea"),
            Grip { pane: "panel", edge: "left" }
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
                None => rsx! { Gone { task: key } },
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
            Wording { task: key, part: Part::Title, saved: task.title.clone() }
            TaskRefusal { task: key }
            if !next.is_empty() || task.waiting.is_some() || task.has_workers() || task.job.is_some() {
                div { class: "next",
                    match task.waiting.as_ref().filter(|it| it.on == WaitingOn::User && it.remedy != Some(Remedy::AcceptPlan)) {
                        Some(waiting) => rsx! { WaitDetail { wait: waiting.cause.clone(), task: task.clone() } },
                        None => rsx! { Status { task: task.clone() } },
                    }
                    if task.column == Column::Backlog && task.waiting.is_none() {
                        p { class: "muted", "Nothing happens to it until you queue it." }
                    }
                    Reply { task: task.clone() }
                }
            }
            LongText { task: key, part: Part::Description, saved: task.description.clone() }
            Properties { task: task.clone() }
            div { class: "buttons",
                for action in others {
                    ActionButton { key: "{action.label()}", task: task.clone(), action, class: "small" }
                }
            }
            Evidence { task: task.clone() }
            LongText { task: key, part: Part::Details, saved: task.details.clone() }
            Reports { task: task.clone() }
            if task.base.is_some() {
                Checkpoints { task: key }
            }
            Log { task: key, is_asked: task.waiting.as_ref().is_some_and(|waiting| waiting.cause.is_question()) }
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
                    button { class: "link", title: "Open its chat", onclick: move |_| app.show_chat(agent.clone()), {words::name(&result.agent)} }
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
