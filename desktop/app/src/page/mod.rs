//! The few things that only the page can do. Every value reaches it as JSON, never as code.

use std::collections::BTreeMap;

use dioxus::document::{Eval, eval};
use serde::Deserialize;
use serde_json::{Value, json};

/// The page may load nothing but images that it was handed, and talk only to this process.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; \
    img-src data:; connect-src dioxus: ws://127.0.0.1:*; form-action 'none'; base-uri 'none'";

const SCRIPTS: &[&str] =
    &[include_str!("guard.js"), include_str!("calls.js"), include_str!("scrolling.js"), include_str!("panes.js")];
const STYLES: &[&str] = &[
    muster_views::theme::COLOURS,
    include_str!("../ui/ui.css"),
    include_str!("../text/text.css"),
    include_str!("../shell/shell.css"),
    include_str!("../chat/chat.css"),
    include_str!("../board/board.css"),
    include_str!("../task/task.css"),
    include_str!("../review/review.css"),
    include_str!("../inbox/inbox.css"),
    include_str!("../ide/ide.css"),
    include_str!("../settings/settings.css"),
    include_str!("../settings/definitions.css"),
    include_str!("../pipeline/pipeline.css"),
    include_str!("../usage.css"),
];

pub fn index() -> String {
    format!(
        r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>Muster</title>
        <meta http-equiv="Content-Security-Policy" content="{POLICY}"><meta http-equiv="x-dns-prefetch-control" content="off">
        <style>{}</style><script>{}</script></head><body><div id="main"></div></body></html>"#,
        STYLES.concat(),
        SCRIPTS.concat()
    )
}

/// Calls a function of `calls.js`. Its `this` is the channel back to the result.
fn call(function: &str, arguments: Value) -> Eval {
    eval(&format!("await musterPage.{function}.apply(dioxus, {arguments})"))
}

pub fn focus(selector: &str) {
    call("focus", json!([selector]));
}

/// Nothing behind a dialog can take the focus until it has closed.
pub fn focus_after_dialog(selector: &str) {
    call("focusAfterDialog", json!([selector]));
}

/// Gives the focus back to what had it before a dialog opened, unless something else has taken it.
pub fn restore_focus() {
    call("restoreFocus", json!([]));
}

pub fn click(selector: &str) {
    call("click", json!([selector]));
}

/// Takes the focus from a field, so that letters are shortcuts again.
pub fn leave_field() {
    call("leaveField", json!([]));
}

pub fn set_pane_widths(widths: &BTreeMap<String, u32>) {
    call("setPaneWidths", json!([widths]));
}

pub fn reveal(selector: &str) {
    call("reveal", json!([selector]));
}

pub fn scroll_to_end(selector: &str) {
    call("scrollToEnd", json!([selector]));
}

pub fn scroll_by(selector: &str, x: f64, y: f64) {
    call("scrollBy", json!([selector, x, y]));
}

/// Replaces `old` in a field with `new`. Keys pressed while this was on its way stay, after it.
pub fn replace_text(selector: &str, old: &str, new: &str) {
    call("replaceText", json!([selector, old, new]));
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Heard {
    /// Such as `ctrl+alt+b` or `escape`.
    Shortcut(String),
    PrefersDark(bool),
    /// A pane and its new width.
    Resized(String, u32),
}

/// A stream of `Heard`.
pub fn listen(shortcuts: &[String]) -> Eval {
    call("listen", json!([shortcuts]))
}
