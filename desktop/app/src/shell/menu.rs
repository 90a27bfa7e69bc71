//! A context menu.

use crate::page;
use crate::prelude::*;

const WIDTH: usize = 230;
const ROW_PIXELS: usize = 28;

#[component]
pub fn Menu(at: (f64, f64), commands: Vec<Command>) -> Element {
    let mut app = use_app();
    let height = commands.len() * ROW_PIXELS + 16;
    rsx! {
        div { class: "scrim clear", onpointerdown: move |_| app.dialog.set(None),
            Shortcut { keys: "↓ j", repeats: true, on_press: |()| page::focus(".menu :focus + button, .menu:focus button") }
            Shortcut { keys: "↑ k", repeats: true, on_press: |()| page::focus(".menu button:has(+ :focus)") }
            div {
                class: "menu",
                role: "menu",
                tabindex: -1,
                style: "width: {WIDTH}px; left: min({at.0}px, 100vw - {WIDTH + 8}px); top: max(0px, min({at.1}px, 100vh - {height}px))",
                onpointerdown: |event| event.stop_propagation(),
                onmounted: |_| page::focus(".menu"),
                for command in commands {
                    button {
                        class: "row",
                        role: "menuitem",
                        onclick: move |_| {
                            app.dialog.set(None);
                            (command.run)();
                        },
                        Icon { glyph: command.glyph }
                        span { class: "name", "{command.label}" }
                        span { class: "hint", "{command.hint}" }
                    }
                }
            }
        }
    }
}
