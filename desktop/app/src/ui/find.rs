//! Ctrl+F: the bar that finds a text in the `data-area` around it.

use super::{Field, Icon, IconButton, Shortcut};
use crate::foreign::*;
use crate::glyph::Glyph;
use crate::page;

/// The caller searches for `query`, and has found `count` places for the text `searched`.
#[component]
pub fn FindBar(query: Signal<String>, searched: String, count: usize, on_go: Callback<usize>) -> Element {
    let id = dioxus::core::current_scope_id().0;
    let (mut is_open, mut position) = (use_signal(|| false), use_signal(|| 0));
    use_effect(use_reactive!(|searched| {
        position.set(0);
        if !searched.is_empty() {
            on_go(0);
        }
    }));
    let mut step = move |by: usize| {
        position.set((position() + by) % count.max(1));
        on_go(position());
    };
    let mut close = move || {
        is_open.set(false);
        query.take();
    };
    let open = move |()| {
        is_open.set(true);
        page::focus(&format!("#find-{id} input"));
    };
    let back = count.saturating_sub(1);
    rsx! {
        Shortcut { keys: "ctrl+f", on_press: open }
        if is_open() {
            div {
                id: "find-{id}",
                class: "find",
                role: "search",
                "data-find": "{searched}",
                onkeydown: move |event| if event.key() == Key::Enter && event.modifiers().shift() { step(back) },
                Field { value: query, label: "Find", placeholder: "Find", autofocus: true, on_submit: move |()| step(1), on_escape: move |()| close() }
                span { class: "faint figure", role: "status",
                    if count > 0 { "{position() + 1} of {count}" } else if !searched.is_empty() { "No match" }
                }
                for (label, glyph, by) in [("Previous match", Glyph::ArrowUp, back), ("Next match", Glyph::ArrowDown, 1)] {
                    button { class: "icon-button", aria_label: label, title: label, "data-repeats": "", onclick: move |_| step(by), Icon { glyph } }
                }
                IconButton { glyph: Glyph::Close, label: "Stop finding", onclick: move |()| close() }
            }
        }
    }
}
