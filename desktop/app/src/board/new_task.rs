//! Creates a task: from a title at the top of a column, or from a dialog anywhere.

use crate::prelude::*;
use crate::state::use_draft;

#[component]
pub fn QuickAdd(column: Column, on_close: Callback) -> Element {
    let app = use_app();
    let title = use_draft(&format!("new-{}", column.id()));
    let mut refused = use_signal(|| None);
    let add = use_one_at_a_time(move |()| async move {
        let text = title.text.cloned();
        if text.trim().is_empty() {
            return on_close(());
        }
        let result =
            app.ask(CreateTask { title: text.clone(), queue: column == Column::Queue, ..Default::default() }).await;
        if result.is_ok() {
            title.remover(text)();
        }
        refused.set(result.err());
    });
    rsx! {
        div { class: "quick-add",
            Field {
                value: title.text,
                label: "Title of the new task",
                placeholder: "Title, then Enter",
                multiline: true,
                autofocus: true,
                on_submit: add,
                on_escape: on_close,
                on_blur: move |()| if title.text.read().is_empty() { on_close(()) },
            }
            if let Some(refusal) = refused() {
                Problem { refusal }
            }
        }
    }
}

#[component]
pub fn NewTaskDialog(parent: Option<TaskKey>) -> Element {
    let mut app = use_app();
    let (title, description) = (use_draft("new-title"), use_draft("new-description"));
    let (details, after) = (use_draft("new-details"), use_signal(String::new));
    let mut refused = use_signal(|| None);
    let create = use_one_at_a_time(move |queue| async move {
        let after = match after.read().split([',', ' ']).filter(|key| !key.is_empty()).map(str::parse).collect() {
            Ok(after) => after,
            Err(refusal) => return refused.set(Some(refusal)),
        };
        let request = CreateTask {
            details: details.text.cloned(),
            after,
            parent,
            title: title.text.cloned(),
            description: description.text.cloned(),
            queue,
            ..Default::default()
        };
        let removers = [title, description, details].map(|draft| draft.remover(draft.text.cloned()));
        match app.ask(request).await {
            Ok(task) => {
                removers.into_iter().for_each(|remove| remove());
                app.tell(Tone::Good, format!("Added {} to {}.", task.key, task.column));
                app.dialog.set(None);
            }
            Err(refusal) => refused.set(Some(refusal)),
        }
    });
    rsx! {
        Modal { label: "New task", class: "small",
            h2 {
                match parent {
                    Some(parent) => rsx! { "New subtask of {parent}" },
                    None => rsx! { "New task" },
                }
                " in {app.workspace_name(&app.here())}"
            }
            Field { value: title.text, label: "Title", placeholder: "Title", autofocus: true, on_submit: move |()| create(false) }
            Field { value: description.text, label: "Description", placeholder: "Description, if it needs one", class: "tall", multiline: true }
            Field { value: details.text, label: "Details", placeholder: "Details for the coder, if you write them yourself", multiline: true }
            Field { value: after, label: "After", placeholder: "Tasks that must land first, such as T-2, T-5" }
            if let Some(refusal) = refused() {
                Problem { refusal }
            }
            div { class: "buttons end",
                button { class: "button", onclick: move |_| create(true), "Add and queue" }
                button { class: "button primary", "data-keys": "ctrl+enter", onclick: move |_| create(false), "Add to Backlog" }
            }
        }
    }
}
