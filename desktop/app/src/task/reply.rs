//! The buttons that end a task's wait, and the note that goes with them.

use super::Action;
use super::action::accept_plan;
use crate::prelude::*;
use crate::state::{Draft, use_draft};

/// The one note for a task, wherever it is written.
pub fn use_note(key: TaskKey) -> Draft {
    use_draft(&format!("note-{key}"))
}

#[component]
pub fn NoteField(
    text: Signal<String>,
    #[props(into)] label: String,
    #[props(into)] placeholder: String,
    has_keys: bool,
    on_submit: Callback,
) -> Element {
    rsx! {
        div { class: "note-field",
            Field {
                value: text,
                label,
                placeholder,
                multiline: true,
                keys: has_keys.then_some("r"),
                needs_ctrl: has_keys,
                on_submit: move |()| if !text.read().trim().is_empty() { on_submit(()) },
                on_escape: |()| crate::page::leave_field(),
            }
            if has_keys {
                Kbd { keys: "R" }
            }
        }
    }
}

/// With `has_keys`, Ctrl+Enter presses the first button and Alt+Enter the second.
#[component]
pub fn Reply(task: ReadSignal<Rc<Task>>, #[props(default)] has_keys: bool) -> Element {
    let app = use_app();
    let key = task.peek().key;
    let note = use_note(key);
    let actions = Action::next_for(&task.read());
    let for_note = actions.iter().copied().find(|action| action.takes_a_note());
    let is_answer = for_note == Some(Action::Answer);
    let run = use_callback(move |action: Action| {
        match action {
            // The inbox shows the Details above the button.
            Action::Remedy(Remedy::AcceptPlan) if has_keys => accept_plan(app, key),
            _ if action.takes_a_note() => {
                action.run_with_note(app, key, &note.text.cloned(), note.remover(note.text.cloned()))
            }
            _ => action.run(app, &task()),
        }
    });
    let keys = [("ctrl+enter", "Ctrl ↵"), ("alt+enter", "Alt ↵")];
    rsx! {
        div { class: "reply", "data-subject": "{key}",
            if let Some(action) = for_note {
                NoteField {
                    text: note.text,
                    label: if is_answer { "Your answer" } else { "Note" },
                    placeholder: if is_answer { "Your answer" } else { "A note for whoever carries on" },
                    has_keys,
                    on_submit: move |()| run(action),
                }
            }
            div { class: "buttons",
                for (index, action) in actions.into_iter().enumerate() {
                    button {
                        class: if index == 0 { "button primary" } else { "button" },
                        disabled: action == Action::Answer && note.text.read().trim().is_empty(),
                        "data-keys": keys.get(index).filter(|_| has_keys).map(|(keys, _)| *keys),
                        onclick: move |_| run(action),
                        match action {
                            Action::Answer => "Answer",
                            Action::Remedy(Remedy::AcceptPlan) if has_keys => "Accept",
                            _ => action.label(),
                        }
                        if let Some((_, name)) = keys.get(index).filter(|_| has_keys) {
                            Kbd { keys: *name }
                        }
                    }
                }
            }
        }
    }
}
