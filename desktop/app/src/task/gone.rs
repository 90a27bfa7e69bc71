//! Stands in for a task that has left the board while it was open.

use crate::prelude::*;

#[component]
pub fn Gone(task: TaskKey) -> Element {
    let app = use_app();
    let is_deleted = app.deleted.read().contains(&task);
    // The fields hand in their drafts as they go, which is after this is first drawn.
    let mut drafts = use_signal(Vec::new);
    use_effect(move || drafts.set(app.drafts_about(&app.here(), task)));
    rsx! {
        Empty {
            glyph: if is_deleted { Glyph::Trash } else { Glyph::Archive },
            title: if is_deleted { "{task} was deleted" } else { "{task} is not on the board" },
            text: if is_deleted { "Its work is kept as a checkpoint." } else { "It was archived or deleted." },
            if is_deleted {
                button { class: "button", onclick: move |_| app.send(RestoreTask { key: task, checkpoint: None }), "Restore it" }
            }
            if !drafts.is_empty() {
                p { "What you had typed is kept:" }
                Output { text: drafts.read().join("\n\n") }
            }
        }
    }
}
