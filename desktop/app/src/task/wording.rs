//! A task's title, description and Details, each edited in place.

use crate::prelude::*;
use crate::text::Markdown;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Title,
    Description,
    Details,
}

/// Drawn as Markdown until the user asks to edit it.
#[component]
pub fn LongText(task: TaskKey, part: Part, saved: ReadSignal<String>) -> Element {
    let app = use_app();
    let mut is_editing = use_signal(|| app.draft(&format!("{part:?}-{task}")).is_some());
    let mut was_asked = use_signal(|| false);
    let is_field = is_editing() || saved.read().is_empty();
    rsx! {
        section { class: "long-text", aria_label: "The {part:?}",
            div { class: "line-of",
                h2 { class: "section-title", "{part:?}" }
                span { class: "spacer" }
                if !saved.read().is_empty() {
                    button {
                        class: "button small quiet",
                        aria_label: if is_field { "Done with the {part:?}" } else { "Edit the {part:?}" },
                        onclick: move |_| {
                            was_asked.set(true);
                            is_editing.toggle();
                        },
                        if is_field { "Done" } else { "Edit" }
                    }
                }
            }
            if is_field {
                // What an agent writes meanwhile must not take the field away.
                div { onfocusin: move |_| is_editing.set(true), Wording { task, part, saved, autofocus: was_asked() } }
            } else {
                Markdown { text: saved() }
            }
        }
    }
}

#[component]
pub fn Wording(task: TaskKey, part: Part, saved: ReadSignal<String>, #[props(default)] autofocus: bool) -> Element {
    let mut app = use_app();
    let kept = use_kept_edit(&format!("{part:?}-{task}"), saved);
    let workspace = use_hook(|| app.here());
    let save = use_callback(move |sent: String| {
        let (text, workspace) = (Some(sent.clone()), workspace.clone());
        let edit = match part {
            Part::Title => Edit { title: text, ..Default::default() },
            Part::Description => Edit { description: text, ..Default::default() },
            Part::Details => Edit { details: text, ..Default::default() },
        };
        app.refused.set(None);
        kept.save(sent, async move {
            let result = app.ask_in(&workspace, EditTask { key: task, edit }).await;
            result.map_err(|refusal| app.refused.set(Some((task, refusal)))).is_ok()
        });
    });
    let is_title = part == Part::Title;
    rsx! {
        SavedField {
            saved,
            text: kept.text,
            label: "{part:?}",
            placeholder: match part {
                Part::Title => "",
                Part::Description => "Add a description",
                Part::Details => "The coder's brief. The Coordinator writes it if you do not.",
            },
            class: if is_title { "inline task-title" } else { "inline" },
            wraps: is_title,
            multiline: !is_title,
            autofocus,
            on_save: save,
        }
        {kept.if_unsaved(save)}
    }
}
