//! Text fields and selects.
//!
//! The page owns the text while the user types. Writing it back on each key would drop keys that are pressed before
//! the write arrives.

use dioxus::core::current_scope_id;

use super::Icon;
use crate::foreign::*;
use crate::glyph::Glyph;
use crate::page;

/// `on_submit` is called on Enter. With `multiline`, Shift+Enter, or Enter where there is no `on_submit`, makes a new line.
#[component]
pub fn Field(
    value: Signal<String>,
    #[props(into)] label: String,
    #[props(into, default)] placeholder: String,
    #[props(into, default)] class: String,
    #[props(default)] multiline: bool,
    #[props(default)] autofocus: bool,
    /// Only Ctrl+Enter submits. A field that a bare letter can reach must not act on a stray line.
    #[props(default)]
    needs_ctrl: bool,
    /// The shortcut that gives it the focus.
    keys: Option<&'static str>,
    on_input: Option<Callback<String>>,
    on_submit: Option<Callback>,
    on_escape: Option<Callback>,
    on_blur: Option<Callback>,
    on_paste: Option<Callback>,
) -> Element {
    let id = current_scope_id().0;
    let initial = use_hook(|| value.peek().clone());
    let mut typed = use_hook(|| CopyValue::new(initial.clone()));
    use_effect(move || {
        let value = value.read();
        if *value != *typed.read() {
            page::replace_text(&format!("#field-{id}"), &typed.read(), &value);
            typed.set(value.clone());
        }
    });
    let oninput = move |event: FormEvent| {
        typed.set(event.value());
        value.set(event.value());
        on_input.into_iter().for_each(|handler| handler(event.value()));
    };
    let onkeydown = move |event: KeyboardEvent| {
        let handler = match event.key() {
            _ if event.is_composing() => None,
            Key::Enter if needs_ctrl => on_submit.filter(|_| event.modifiers().ctrl()),
            Key::Enter if !event.modifiers().shift() => on_submit,
            Key::Escape => on_escape,
            _ => None,
        };
        if let Some(handler) = handler {
            event.prevent_default();
            handler(());
        }
    };
    let onblur = move |_| on_blur.into_iter().for_each(|handler| handler(()));
    let onmounted = move |_| {
        if autofocus {
            page::focus(&format!("#field-{id}"));
        }
    };
    let first = autofocus.then_some("");
    if multiline {
        return rsx! {
            // The box grows with a hidden copy of the text, up to more than it may ever show.
            div { class: "field growing {class}", "data-text": "{value:.4000} ",
                textarea {
                    id: "field-{id}",
                    rows: 1,
                    aria_label: label,
                    placeholder,
                    initial_value: initial,
                    "data-first": first,
                    "data-keys": keys,
                    oninput,
                    onkeydown,
                    onblur,
                    onmounted,
                    onpaste: move |_| on_paste.into_iter().for_each(|handler| handler(())),
                }
            }
        };
    }
    rsx! {
        input {
            id: "field-{id}",
            class: "field {class}",
            aria_label: label,
            placeholder,
            spellcheck: "false",
            initial_value: initial,
            "data-first": first,
            "data-keys": keys,
            oninput,
            onkeydown,
            onblur,
            onmounted,
        }
    }
}

/// A field for a value that the hub keeps. It saves when it is left, and follows changes made elsewhere
/// unless it is being edited.
#[component]
pub fn SavedField(
    saved: ReadSignal<String>,
    #[props(into)] label: String,
    #[props(into, default)] placeholder: String,
    #[props(into, default)] class: String,
    #[props(default)] multiline: bool,
    /// It wraps, but Enter saves.
    #[props(default)]
    wraps: bool,
    #[props(default)] autofocus: bool,
    /// What the field holds, for a caller that keeps it.
    text: Option<Signal<String>>,
    on_save: Callback<String>,
) -> Element {
    let mut text = use_hook(|| text.unwrap_or_else(|| Signal::new(saved.peek().clone())));
    let mut known = use_hook(|| CopyValue::new(saved.peek().clone()));
    use_effect(move || {
        if *text.peek() == *known.read() {
            text.set(saved());
        }
        known.set(saved());
    });
    let mut sent = use_hook(|| CopyValue::new(None));
    let save = use_callback(move |()| {
        if *text.peek() != *known.read() {
            sent.set(Some(text.cloned()));
            on_save(text.cloned());
        }
    });
    // Leaving the field does not repeat what Enter has sent, which may have been changed elsewhere since.
    let leave = move |()| {
        if sent.take() != Some(text.cloned()) {
            save(());
        }
    };
    rsx! {
        Field {
            value: text,
            label,
            placeholder,
            class,
            multiline: multiline || wraps,
            autofocus,
            on_input: move |_| sent.set(None),
            on_blur: leave,
            on_submit: (!multiline).then_some(save),
            // Escape leaves the field before it closes anything, so that what was typed is saved.
            on_escape: |()| page::focus("[data-holds-focus]:focus-within"),
        }
    }
}

/// `options` are pairs of value and name.
#[component]
pub fn Select(
    #[props(into)] label: String,
    #[props(into)] value: String,
    options: Vec<(String, String)>,
    on_change: Callback<String>,
) -> Element {
    rsx! {
        span { class: "select",
            select { aria_label: label, onchange: move |event| on_change(event.value()),
                for (id, name) in options {
                    option { key: "{id}", selected: id == value, value: id.clone(), "{name}" }
                }
            }
            Icon { glyph: Glyph::ChevronRight }
        }
    }
}
