//! A task's key within a sentence.

use super::ColumnIcon;
use crate::foreign::*;
use crate::state::{use_app, use_task};

#[component]
pub fn TaskLink(task: TaskKey) -> Element {
    let mut app = use_app();
    let Some(known) = use_task(task) else { return rsx! { "{task}" } };
    rsx! {
        button { class: "task-link", title: "{known.title} ({known.column})", onclick: move |_| app.panel.set(Some(task)),
            ColumnIcon { column: known.column }
            "{task}"
        }
    }
}
