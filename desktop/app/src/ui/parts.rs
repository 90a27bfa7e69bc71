//! Buttons, notes, dialogs, and the empty, loading and refused states.

use super::Icon;
use crate::foreign::*;
use crate::glyph::Glyph;
use crate::state::use_app;

#[component]
pub fn IconButton(glyph: Glyph, #[props(into)] label: String, pressed: Option<bool>, onclick: Callback) -> Element {
    rsx! {
        button {
            class: "icon-button",
            title: "{label}",
            aria_label: "{label}",
            aria_pressed: pressed.map(|pressed| pressed.to_string()),
            onclick: move |event| {
                event.stop_propagation();
                onclick(());
            },
            Icon { glyph }
        }
    }
}

#[component]
pub fn Tab(#[props(into)] label: String, selected: bool, onclick: Callback) -> Element {
    rsx! {
        button { class: "tab", role: "tab", aria_selected: "{selected}", onclick: move |_| onclick(()), "{label}" }
    }
}

/// One of the hub's messages, in which backticks set off code.
#[component]
pub fn Words(#[props(into)] text: String) -> Element {
    let text = use_app().with_names(&text);
    if text.matches('`').count() % 2 == 1 {
        return rsx! { "{text}" };
    }
    rsx! {
        for (index, part) in text.split('`').enumerate() {
            if index % 2 == 1 { code { "{part}" } } else { "{part}" }
        }
    }
}

/// A sentence or two that stand out, with room for buttons.
#[component]
pub fn Note(tone: Tone, #[props(into)] text: String, children: Element) -> Element {
    let glyph = match tone {
        Tone::Plain | Tone::Busy => Glyph::Info,
        Tone::Good => Glyph::Check,
        Tone::Caution | Tone::Bad => Glyph::Alert,
    };
    rsx! {
        div { class: "note", "data-tone": tone.id(), role: if tone == Tone::Bad { "alert" } else { "status" },
            Icon { glyph }
            p { Words { text } }
            div { class: "note-actions", {children} }
        }
    }
}

#[component]
pub fn Problem(refusal: Refusal) -> Element {
    rsx! { Note { tone: Tone::Bad, text: words::refusal(&refusal) } }
}

#[component]
pub fn Empty(glyph: Glyph, #[props(into)] title: String, #[props(into)] text: String, children: Element) -> Element {
    rsx! {
        div { class: "empty",
            div { class: "empty-icon", Icon { glyph } }
            h2 { "{title}" }
            p { Words { text } }
            {children}
        }
    }
}

#[component]
pub fn Loading() -> Element {
    rsx! { div { class: "loading", role: "status", "Loading…" } }
}

#[component]
pub fn Modal(#[props(into)] label: String, class: &'static str, children: Element) -> Element {
    let mut app = use_app();
    rsx! {
        div { class: "scrim", onpointerdown: move |_| app.dialog.set(None),
            div {
                class: "modal {class}",
                role: "dialog",
                aria_modal: "true",
                aria_label: label,
                tabindex: -1,
                onpointerdown: |event| event.stop_propagation(),
                onmounted: |_| crate::page::focus(".modal [data-first], .modal:not(:has([data-first]))"),
                {children}
            }
        }
    }
}

#[component]
pub fn CopyButton(text: String) -> Element {
    let app = use_app();
    rsx! { button { class: "copy", aria_label: "Copy", title: "Copy", onclick: move |_| app.copy(&text), Icon { glyph: Glyph::Copy } } }
}

/// What a program printed, or a command, line for line. With `from_end` a long one shows its end first.
#[component]
pub fn Output(#[props(into)] text: String, #[props(default)] from_end: bool) -> Element {
    rsx! {
        div { class: "copyable",
            pre { class: "output", "data-from-end": from_end.then_some(""), span { "{text}" } }
            CopyButton { text: text.clone() }
        }
    }
}

/// The edge by which the pane around it is resized. Its width is `--pane-<pane>`.
#[component]
pub fn Grip(pane: &'static str, edge: &'static str) -> Element {
    rsx! {
        div { class: "grip", role: "separator", tabindex: 0, aria_label: "Resize the {pane}", "data-pane": pane, "data-edge": edge }
    }
}

/// Holds a place of about `height` pixels, and draws its children once it is scrolled to or `is_due`.
#[component]
pub fn Lazy(height: usize, is_due: bool, children: Element) -> Element {
    let mut was_near = use_signal(|| false);
    let mut was_due = use_hook(|| CopyValue::new(false));
    *was_due.write() |= is_due;
    if was_near() || was_due.cloned() {
        return children;
    }
    rsx! { div { class: "unseen", style: "height: {height}px", onclick: move |_| was_near.set(true) } }
}

/// A handler that ignores calls while it is still at work, so that a second Enter sends nothing twice.
pub fn use_one_at_a_time<T: 'static, F: Future<Output = ()> + 'static>(
    mut work: impl FnMut(T) -> F + 'static,
) -> Callback<T> {
    let mut busy = use_hook(|| CopyValue::new(false));
    use_callback(move |argument| {
        if !busy.replace(true) {
            let work = work(argument);
            spawn(async move {
                work.await;
                busy.set(false);
            });
        }
    })
}
