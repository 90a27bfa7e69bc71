//! Comments on the lines of a diff. They gather here, and go to a fresh coder together.

use std::collections::BTreeMap;

use crate::prelude::*;
use crate::state::LinePlace;

#[derive(Clone, Copy, PartialEq)]
pub struct Comments {
    all: Signal<BTreeMap<(WorkspaceId, TaskKey), BTreeMap<LinePlace, String>>>,
    owner: CopyValue<(WorkspaceId, TaskKey)>,
    /// The lines that have a comment, or a field for one. Typing does not change it, so it draws no diff again.
    pub places: Memo<Vec<LinePlace>>,
    pub written: Memo<usize>,
}

pub fn use_comments(task: TaskKey) -> Comments {
    let app = use_app();
    let (all, owner) = (app.comments, use_hook(|| CopyValue::new((app.here(), task))));
    let own = move || all.read().get(&owner.read()).cloned().unwrap_or_default();
    let places = use_memo(move || own().into_keys().collect());
    let written = use_memo(move || own().values().filter(|text| !text.trim().is_empty()).count());
    Comments { all, owner, places, written }
}

impl Comments {
    fn change<T>(mut self, change: impl FnOnce(&mut BTreeMap<LinePlace, String>) -> T) -> T {
        change(self.all.write().entry(self.owner.cloned()).or_default())
    }

    pub fn open(self, place: LinePlace) {
        self.change(|comments| _ = comments.entry(place).or_default());
    }

    pub fn clear(self) {
        self.change(BTreeMap::clear);
    }

    fn own(self) -> BTreeMap<LinePlace, String> {
        self.all.peek().get(&self.owner.read()).cloned().unwrap_or_default()
    }

    /// All of them as one message. Each quotes its line, which still finds it after the file has changed.
    pub fn message(self) -> String {
        let written = self.own().into_iter().filter(|(_, text)| !text.trim().is_empty());
        let paragraphs = written.map(|(LinePlace { path, number, removed, text: line }, comment)| {
            format!(
                "{path}:{number}{}\n> {line:.300}\n{}",
                if removed { " (a removed line)" } else { "" },
                comment.trim()
            )
        });
        paragraphs.collect::<Vec<_>>().join("\n\n")
    }
}

#[component]
pub fn LineComment(comments: Comments, place: LinePlace) -> Element {
    let place = use_hook(|| CopyValue::new(place));
    let text = use_signal(|| comments.own().remove(&place.read()).unwrap_or_default());
    let is_new = use_hook(|| text.peek().is_empty());
    use_effect(move || {
        let text = text();
        comments.change(|all| all.get_mut(&place.read()).map(|kept| *kept = text));
    });
    let remove = move |()| comments.change(|all| _ = all.remove(&place.read()));
    rsx! {
        div { class: "line-comment",
            Field {
                value: text,
                label: "Your comment on line {place.read().number}",
                placeholder: "What should the coder change here?",
                multiline: true,
                autofocus: is_new,
                on_escape: move |()| {
                    if text.read().is_empty() {
                        remove(());
                    }
                    crate::page::focus(".modal");
                },
            }
            IconButton { glyph: Glyph::Trash, label: "Remove the comment", onclick: remove }
        }
    }
}
