//! A screen's own keys. The page clicks the control that names a key in `data-keys`, so a key is guarded as a click is.
//!
//! A bare letter only ever moves, selects or opens. Whatever acts takes Ctrl or Alt.

use crate::foreign::*;

/// For keys that have no button. `keys` are such as `j ↓` or `ctrl+f`.
#[component]
pub fn Shortcut(keys: &'static str, #[props(default)] repeats: bool, on_press: Callback) -> Element {
    rsx! {
        button { hidden: true, "data-keys": keys, "data-repeats": repeats.then_some(""), onclick: move |_| on_press(()) }
    }
}

/// A key's name, drawn by the style sheet so that it is no part of a button's text.
#[component]
pub fn Kbd(#[props(into)] keys: String) -> Element {
    rsx! { kbd { "data-name": keys } }
}
