//! An edit of a text that the hub keeps. It stays a draft until the hub has taken it.

use crate::foreign::*;
use crate::state::{Draft, use_draft, use_keeping};

#[derive(Clone, Copy)]
pub struct KeptEdit {
    /// What the field holds.
    pub text: Signal<String>,
    saved: ReadSignal<String>,
    draft: Draft,
    /// The draft is from an earlier visit, or saving it has failed.
    stranded: Signal<bool>,
}

pub fn use_kept_edit(name: &str, saved: ReadSignal<String>) -> KeptEdit {
    let mut draft = use_draft(name);
    let stranded = use_signal(|| !draft.text.peek().is_empty());
    let text = use_signal(|| if *stranded.peek() { draft.text.peek().clone() } else { saved.peek().clone() });
    use_keeping(text, move |text| draft.text.set(Some(text).filter(|text| *text != *saved.peek()).unwrap_or_default()));
    KeptEdit { text, saved, draft, stranded }
}

impl KeptEdit {
    /// `saving` tells whether the hub took `sent`. It goes on if the field is closed meanwhile.
    pub fn save(mut self, sent: String, saving: impl Future<Output = bool> + 'static) {
        let forget = self.draft.editor(move |draft| {
            if *draft == sent {
                draft.clear();
            }
        });
        spawn_forever(async move {
            let is_saved = saving.await;
            _ = self.stranded.try_write().map(|mut stranded| *stranded = !is_saved);
            if is_saved {
                forget();
            }
        });
    }

    pub fn is_stranded(self) -> bool {
        *self.stranded.peek()
    }

    /// Offers to save or discard an edit that the hub does not have.
    pub fn if_unsaved(self, save: Callback<String>) -> Element {
        let Self { mut text, saved, mut stranded, .. } = self;
        rsx! {
            if stranded() && *text.read() != *saved.read() {
                // Pressing a button would leave the field first, which saves.
                div { class: "line-of unsaved", "data-tone": "caution", onmousedown: |event| event.prevent_default(),
                    "This edit is not saved."
                    span { class: "spacer" }
                    button { class: "button small", onclick: move |_| save(text()), "Save" }
                    button {
                        class: "button small quiet",
                        onclick: move |_| {
                            stranded.set(false);
                            text.set(saved());
                        },
                        "Discard"
                    }
                }
            }
        }
    }
}
