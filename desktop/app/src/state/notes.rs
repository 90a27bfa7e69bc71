//! What the user has noted in a task's review. It is kept from round to round, and from launch to launch.

use std::collections::BTreeSet;

use muster_protocol::{CommitId, TreeId};
use muster_views::diff::{self, LineId};
use serde::{Deserialize, Serialize};

use crate::foreign::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewNotes {
    /// The path and the `version` of each diff that was marked as viewed.
    viewed: BTreeSet<(String, String)>,
    pub unsent: Vec<Comment>,
    pub sent: Vec<Comment>,
    pub dismissed: Vec<Finding>,
    pub seen_at: jiff::Timestamp,
    last_seen: Option<Version>,
    pub seen_before: Option<Version>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub tree: TreeId,
    pub base_commit: CommitId,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// `None` for a comment on the whole change.
    pub place: Option<LinePlace>,
    pub text: String,
}

/// A line of a diff, as a comment names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinePlace {
    pub path: String,
    pub number: u32,
    /// The number is the old file's.
    pub removed: bool,
    pub text: String,
}

impl Version {
    pub fn of(task: &Task) -> Option<Self> {
        task.change.as_ref().map(|change| Self { tree: change.tree.clone(), base_commit: change.base_commit.clone() })
    }
}

impl ReviewNotes {
    pub fn new() -> Self {
        Self { seen_at: jiff::Timestamp::now(), ..Self::default() }
    }

    pub fn see(&mut self, version: Version) {
        if self.last_seen.as_ref().is_none_or(|last| last.tree != version.tree) {
            self.seen_at = jiff::Timestamp::now();
            self.seen_before = self.last_seen.replace(version);
        }
    }

    pub fn has_viewed(&self, file: &FileDiff) -> bool {
        self.viewed.contains(&(file.path.clone(), file.version.clone()))
    }

    pub fn set_viewed(&mut self, file: &FileDiff, is_viewed: bool) {
        let diff = (file.path.clone(), file.version.clone());
        if is_viewed {
            self.viewed.insert(diff)
        } else {
            self.viewed.remove(&diff)
        };
    }

    pub fn written(&self) -> impl Iterator<Item = &Comment> {
        self.unsent.iter().filter(|comment| !comment.text.trim().is_empty())
    }
}

impl Comment {
    /// As a coder reads it. The quoted line still finds the place after the file has changed.
    pub fn for_coder(&self) -> String {
        let Some(LinePlace { path, number, removed, text: line }) = &self.place else { return self.text.trim().into() };
        format!(
            "{path}:{number}{}\n> {line:.300}\n{}",
            if *removed { " (a removed line)" } else { "" },
            self.text.trim()
        )
    }
}

impl LinePlace {
    pub fn of(path: &str, line: &DiffLine) -> Self {
        let LineId { number, removed } = LineId::of(line);
        Self { path: path.into(), number, removed, text: line.text.clone() }
    }

    /// Where it was or, if the file has only one such line, where that has moved.
    pub fn find_in(&self, file: &FileDiff) -> Option<LineId> {
        let same = diff::lines(file).filter(|line| line.text == self.text).map(LineId::of);
        match same.filter(|line| line.removed == self.removed).collect::<Vec<_>>()[..] {
            [only] => Some(only),
            ref several => several.iter().copied().find(|line| line.number == self.number),
        }
    }
}
