//! A task in a chat, as it is now.

use muster_views::inbox::of_wait;

use super::{Action, ActionButton, TaskRefusal, commands_for};
use crate::prelude::*;
use crate::state::use_task;

#[component]
pub fn TaskChip(task: TaskKey) -> Element {
    let mut app = use_app();
    let Some(known) = use_task(task) else { return rsx! {} };
    rsx! {
        div { class: "chip", "data-key": "{task}", oncontextmenu: { let known = known.clone(); move |event| app.show_menu(&event, commands_for(app, &known, "")) },
            button { class: "open", onclick: move |_| app.panel.set(Some(task)),
                ColumnIcon { column: known.column }
                span { class: "task-key", "{task}" }
                span { class: "clip", "{known.title}" }
                match known.waiting.as_ref().filter(|waiting| waiting.on == WaitingOn::User).map(|waiting| of_wait(&waiting.cause)) {
                    Some((tone, why)) => rsx! { span { class: "stage-name clip", "data-tone": tone.id(), title: "{known.column}", {app.with_names(&why)} } },
                    None => rsx! { span { class: "faint stage-name", "{known.column}" } },
                }
            }
            for action in Action::next_for(&known).into_iter().take(1) {
                ActionButton { task: known.clone(), action, class: "small primary", has_no_note_field: true }
            }
        }
        if *app.panel.read() != Some(task) {
            TaskRefusal { task }
        }
    }
}
