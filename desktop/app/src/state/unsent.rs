//! What the user has added to a message or a review that is not sent yet.

use std::path::PathBuf;

use crate::foreign::*;

pub type PastedImages = Signal<Vec<Pasted>>;

#[derive(Clone)]
pub struct Pasted {
    pub path: PathBuf,
    pub data_url: String,
}

/// A line of a diff, as a comment names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinePlace {
    pub path: String,
    pub number: u32,
    /// The number is the old file's.
    pub removed: bool,
    pub text: String,
}

impl LinePlace {
    pub fn of(path: &str, line: &DiffLine) -> Self {
        let number = line.new.or(line.old).unwrap_or_default();
        Self { path: path.into(), number, removed: line.new.is_none(), text: line.text.clone() }
    }

    pub fn is_in(&self, diff: &FileDiff) -> bool {
        let mut lines = diff.hunks.iter().flat_map(|hunk| &hunk.lines);
        diff.path == self.path && lines.any(|line| line.text == self.text && Self::of(&diff.path, line) == *self)
    }
}
