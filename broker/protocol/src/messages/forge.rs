//! Where a task's pull request goes, and how it stands there.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::GitStep;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    GitLab,
    /// Forgejo too.
    Gitea,
}

impl ForgeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::GitHub => "GitHub",
            Self::GitLab => "GitLab",
            Self::Gitea => "Gitea",
        }
    }

    pub fn request_noun(self) -> &'static str {
        if self == Self::GitLab { "merge request" } else { "pull request" }
    }

    pub fn step_label(self, step: GitStep) -> &'static str {
        if self == Self::GitLab && step == GitStep::OpenPr { "open MR" } else { step.label() }
    }

    /// `#7`, or on GitLab `!7`.
    pub fn reference(self, request: &PullRequest) -> String {
        format!("{}{}", if self == Self::GitLab { '!' } else { '#' }, request.number)
    }
}

/// The repository that a task's base is fetched from, which is where its pull request opens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub forge: ForgeKind,
    /// With its port, if that is not the usual one.
    pub host: String,
    /// `owner/name`, or on GitLab `group/subgroup/name`.
    pub path: String,
    /// The repository that the branch is pushed to, with its host, if that is another.
    pub fork: Option<String>,
}

impl Destination {
    /// The forge whose words a task uses.
    pub fn forge_of(destination: Option<&Self>) -> ForgeKind {
        destination.map_or(ForgeKind::GitHub, |it| it.forge)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)?;
        self.fork.iter().try_for_each(|fork| write!(f, " (from {fork})"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
}

/// The names of a pull request's checks, and what else keeps it from being merged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    pub passed: Vec<String>,
    pub pending: Vec<String>,
    pub failed: Vec<String>,
    /// What the forge waits for besides its running checks, such as "an approving review".
    pub holds: Vec<String>,
    /// The reviewers who have asked for changes to this very commit.
    pub changes_asked_by: Vec<String>,
}

impl Checks {
    pub fn awaited(&self) -> Vec<String> {
        [&self.holds[..], &self.pending].concat()
    }
}
