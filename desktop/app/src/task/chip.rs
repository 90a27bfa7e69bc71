//! A task in a chat, as it is now.

use super::{Action, ActionButton, TaskRefusal};
use crate::prelude::*;
use crate::state::use_task;

#[component]
pub fn TaskChip(task: TaskKey) -> Element {
    let mut app = use_app();
    let Some(known) = use_task(task) else { return rsx! {} };
    rsx! {
        div { class: "chip", "data-key": "{task}",
            button { class: "open", onclick: move |_| app.panel.set(Some(task)),
                ColumnIcon { column: known.column }
                span { class: "task-key", "{task}" }
                span { class: "clip", "{known.title}" }
                span { class: "faint stage-name", "{known.column}" }
            }
            for action in Action::next_for(&known).into_iter().take(1) {
                ActionButton { task: known.clone(), action, class: "small primary" }
            }
        }
        if *app.panel.read() != Some(task) {
            TaskRefusal { task }
        }
    }
}
