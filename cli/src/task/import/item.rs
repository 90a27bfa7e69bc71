//! What every source is read into.

use std::sync::LazyLock;

use muster_protocol::messages::{Priority, TaskOrigin};
use regex::Regex;

/// Finished items of a tracker do not count.
pub const MAX_ITEMS: usize = 2000;
/// Within what the board takes.
pub const MAX_TITLE_CHARS: usize = 300;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    pub line: usize,
    pub title: String,
    pub description: String,
    /// The headings that it stands under in a list, outermost first.
    pub heading: String,
    pub done: bool,
    pub priority: Priority,
    /// These are places in the list.
    pub parent: Option<usize>,
    pub after: Vec<usize>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Found {
    pub items: Vec<(Item, TaskOrigin)>,
    /// What the user should know about the reading, as sentences.
    pub notes: Vec<String>,
}

/// The same text however it was saved: no byte-order mark or colour codes, and one kind of line end.
pub fn plain(text: &str) -> String {
    static COLOUR_CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("a valid pattern"));
    COLOUR_CODE.replace_all(text.trim_start_matches('\u{feff}'), "").replace("\r\n", "\n").replace('\r', "\n")
}

/// The same words, whatever their letter case and spacing.
pub fn folded(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}
