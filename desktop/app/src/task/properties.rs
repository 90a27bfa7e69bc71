//! A task's facts in its panel, and its ties to other tasks.

use super::PipelineLink;
use crate::prelude::*;
use crate::text::WebLink;

#[component]
pub fn Properties(task: Rc<Task>) -> Element {
    let mut app = use_app();
    let key = task.key;
    let priorities =
        Priority::ALL.iter().rev().map(|priority| (priority.id().into(), words::title(priority))).collect();
    let engine: Vec<_> = task.model.iter().chain(&task.effort).map(String::as_str).collect();
    let subtasks: Vec<_> =
        app.tasks.read().values().filter(|other| other.parent == Some(key)).map(|it| it.key).collect();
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
                dd { PipelineLink { task: task.clone() } }
            }
            if let (Some(branch), Some(base)) = (&task.branch, &task.base) {
                dt { "Branch" }
                dd { code { "{branch}" } span { class: "faint", "from" } code { "{base}" } }
            }
            if let Some(machine) = &task.machine {
                dt { "Machine" }
                dd { "{machine}" }
            }
            if let Some(opened) = &task.pull_request {
                dt { {words::capital(task.forge().request_noun())} }
                dd { WebLink { address: &opened.url, {task.forge().reference(opened)} } }
            } else if let Some(place) = &task.destination {
                dt { "Goes to" }
                dd { "{place}" }
            }
            if let Some(merged) = &task.merged {
                dt { "Merged as" }
                dd { code { {words::short_hash(merged)} } }
            }
            if let Some(parent) = task.parent {
                dt { "Part of" }
                dd { TaskLink { task: parent } }
            }
            if !task.after.is_empty() || task.worktree.is_none() && !task.is_finished() {
                dt { "After" }
                dd {
                    for &earlier in &task.after {
                        span { key: "{earlier}", class: "tie",
                            TaskLink { task: earlier }
                            IconButton { glyph: Glyph::Close, label: "Do not wait for {earlier}", onclick: move |()| stop_waiting(app, key, earlier) }
                        }
                    }
                    if task.worktree.is_none() && !task.is_finished() {
                        IconButton { glyph: Glyph::Plus, label: "Add a dependency", onclick: move |()| app.dialog.set(Some(Dialog::AddDependency(key))) }
                    }
                }
            }
            if !subtasks.is_empty() || !task.is_finished() {
                dt { "Subtasks" }
                dd {
                    for subtask in subtasks {
                        TaskLink { key: "{subtask}", task: subtask }
                    }
                    IconButton { glyph: Glyph::Plus, label: "Add a subtask", onclick: move |()| app.dialog.set(Some(Dialog::NewTask { parent: Some(key) })) }
                }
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

fn stop_waiting(app: App, key: TaskKey, earlier: TaskKey) {
    let Some(task) = app.task(key) else { return };
    let edit = |after| EditTask { key, edit: Edit { after: Some(after), ..Edit::default() } };
    let undo =
        app.undo_by(edit(task.after.clone())).filter(|_| task.column == Column::Backlog && task.worktree.is_none());
    let request = edit(task.after.iter().copied().filter(|other| *other != earlier).collect());
    app.send_then(key, request, move || app.tell_done(format!("{key} no longer waits for {earlier}."), undo));
}
