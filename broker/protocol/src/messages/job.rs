//! Recorded intents: what the hub is about to do to the world for a task, and how it turned out.
//!
//! A job may be run again after a crash, so each first looks at what is already there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Change, Checks, Destination, Layer, PullRequest, TestResult};
use crate::{CommitId, TreeId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Counts up within the task.
    pub id: u64,
    /// Tests, set-up and waiting end early; a git write under way finishes. The outcome is reported either way.
    pub cancelled: bool,
    /// The user has approved this very change themselves, so its hooks run as them.
    #[serde(default)]
    pub has_own_ok: bool,
    /// The other machine that runs its tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<crate::MachineId>,
    /// The task may never be worked on here, so its dependencies are installed only when they are needed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub defers_set_up: bool,
    #[serde(flatten)]
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    /// Makes the branch and worktree, from a base that holds the commits `containing`, with `layers` on top. Gives
    /// `Prepared` or `LayersConflict`.
    Prepare {
        name: String,
        containing: Vec<CommitId>,
        #[serde(default)]
        layers: Vec<Layer>,
    },
    /// Moves an uncommitted change to the base's tip with `layers` on top. Gives `Carried` or `LayersConflict`.
    Restack { containing: Vec<CommitId>, layers: Vec<Layer> },
    /// Merges the base into a committed change. Gives `BaseMerged`, `Conflicted`, `Changed` or `Inspected`.
    CatchUp { tree: TreeId, commit: CommitId },
    /// Saves a checkpoint labelled `label` if the content is new, and gives `Inspected`.
    Inspect { label: String },
    /// Gives `Tested`. When red and `base_if_red`, the base is tested too.
    Test { base_if_red: bool },
    /// Commits exactly `tree`, concluding a merge in progress. Gives `Committed`, `Changed`, `HookRewrote` or
    /// `HookRefused`.
    Commit { tree: TreeId, message: String },
    /// Gives `Pushed`, `Changed`, `HookRefused`, `Rerouted` or `LocalOnly`.
    Push { tree: TreeId, commit: CommitId },
    /// Gives `Opened`, `Changed`, `Rerouted` or `LocalOnly`.
    OpenPr { tree: TreeId, title: String, body: String },
    /// Runs until the pull request is merged or closed elsewhere, and tells of its checks. Gives `Merged` or `PrClosed`.
    WatchPr,
    /// Runs until the base moves, and gives `BaseMoved`. In To merge it does the work of `WatchPr` too.
    WatchBase,
    /// Does the work of `WatchPr`, and gives `Released` once a held merge is worth another try.
    WatchHolds,
    /// Takes the pull request out of the forge's merge queue, and cancels its auto-merge. Gives `Disarmed` or `Merged`.
    Disarm,
    /// Merges `commit` if the forge allows it. Gives `Merged`, `Held`, `BaseMerged`, `Conflicted`, `ChecksFailed`,
    /// `PrClosed` or `Changed`.
    Merge { tree: TreeId, commit: CommitId },
    /// Fast-forwards the local base to `commit`. Gives `Merged`, `BaseMerged`, `Conflicted` or `Changed`.
    Land { tree: TreeId, commit: CommitId },
    /// Reads the failed checks, and the unresolved comments of those with write access or in `comments_from`. Gives
    /// `Feedback`.
    ReadFeedback {
        #[serde(default)]
        comments_from: Vec<String>,
    },
    /// As `ReadFeedback`, without the comments.
    ReadFailedChecks,
    /// Saves a checkpoint and removes the worktree; after a merge, the branches too. Gives `CleanedUp`.
    CleanUp,
    /// Saves what is there, then puts a checkpoint's content in the worktree. Gives `Inspected`.
    Restore { checkpoint: Option<u32> },
    /// Writes what a pipeline's stage is handed: what changed after the tree `since`, and library docs. Gives `HandedOff`.
    HandOff { stage: usize, since: Option<TreeId> },
    /// Like `Restore`, to the checkpoint of this tree, or without one to the base. Gives `Inspected`.
    Rewind { tree: Option<TreeId> },
}

impl Work {
    /// Whether the git line does it, rather than the flow.
    pub fn is_git_line(&self) -> bool {
        use Work::*;
        !matches!(self, Prepare { .. } | Inspect { .. } | Test { .. } | Restore { .. } | HandOff { .. } | Rewind { .. })
    }

    /// Whether it only looks on, and gives way to any other job.
    pub fn is_watch(&self) -> bool {
        matches!(self, Self::WatchPr | Self::WatchBase | Self::WatchHolds)
    }

    /// What the hub is doing, for a card or a status line.
    pub fn doing(&self) -> &'static str {
        match self {
            Self::Prepare { .. } => "preparing the worktree",
            Self::Inspect { .. } => "reading the change",
            Self::Test { .. } => "running the tests",
            Self::Commit { .. } => "committing",
            Self::Push { .. } => "pushing",
            Self::OpenPr { .. } => "opening the pull request",
            Self::WatchPr | Self::WatchHolds => "watching the pull request",
            Self::Disarm => "withdrawing the merge",
            Self::WatchBase => "watching the base",
            Self::Restack { .. } => "moving the change to its new base",
            Self::CatchUp { .. } => "merging the base in",
            Self::Merge { .. } => "merging",
            Self::Land { .. } => "landing",
            Self::ReadFeedback { .. } | Self::ReadFailedChecks => "reading the pull request",
            Self::CleanUp => "cleaning up",
            Self::Restore { .. } | Self::Rewind { .. } => "restoring a checkpoint",
            Self::HandOff { .. } => "readying the next stage",
        }
    }
}

/// Any job may also give `Failed` or `Cancelled`, and the tests and each git step `Carried`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Outcome {
    Prepared(Prepared),
    /// The folder is no repository, or has no commit.
    NoRepository,
    Inspected {
        change: Change,
    },
    Tested {
        change: Change,
        result: TestResult,
    },
    Carried(Carried),
    /// The layers do not merge with the base or with each other, so nothing was done.
    LayersConflict,
    BaseMoved,
    /// The worktree no longer holds the job's tree, so nothing was done.
    Changed {
        change: Change,
    },
    /// A commit hook changed files. No commit was kept.
    HookRewrote {
        change: Change,
    },
    /// `output` is git's, with the hook's.
    HookRefused {
        hook: String,
        output: String,
    },
    Committed {
        commit: CommitId,
    },
    Pushed {
        commit: CommitId,
    },
    Opened {
        pull_request: PullRequest,
    },
    /// The task's remotes lead to another place than it names, so nothing was done.
    Rerouted {
        destination: Option<Box<Destination>>,
    },
    /// There is no remote, or no login to its forge.
    LocalOnly {
        why: String,
    },
    /// The base had moved, and the branch took it in without conflict, as `commit`.
    BaseMerged {
        change: Change,
        commit: CommitId,
    },
    /// The base had moved and conflicts. The merge is left in progress in the worktree.
    Conflicted {
        change: Change,
        files: Vec<String>,
    },
    ChecksFailed {
        checks: Vec<String>,
    },
    /// The forge does not allow the merge yet. With `is_armed`, it will merge by itself.
    Held {
        checks: Checks,
        is_armed: bool,
    },
    Released,
    Disarmed {
        was_armed: bool,
    },
    PrClosed,
    Merged {
        commit: CommitId,
    },
    /// `left_out` names those whose comments are not in `text`.
    Feedback {
        text: String,
        left_out: Vec<String>,
    },
    CleanedUp {
        notices: Vec<String>,
    },
    /// `file` is there if there is anything to hand over. `trouble` says why library docs are missing.
    HandedOff {
        change: Change,
        file: Option<PathBuf>,
        trouble: Option<String>,
    },
    /// The cause with the program's own output, and the next step.
    Failed {
        why: String,
    },
    /// The job failed because the worktree is gone.
    WorktreeLost {
        why: String,
    },
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prepared {
    pub base: String,
    pub branch: String,
    pub worktree: PathBuf,
    pub test_command: Option<String>,
    pub readiness: Readiness,
    pub destination: Option<Box<Destination>>,
    pub stacked_on: Vec<Layer>,
    pub notices: Vec<String>,
    /// The worktree exists, but `setup_command` or a submodule failed: the cause and the output.
    pub setup_failure: Option<String>,
}

/// The task's own change now lies uncommitted on another commit, after a `Restack` or a rewrite of the base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    pub change: Change,
    /// A branch that had been pushed has a new name.
    pub branch: String,
    pub conflicts: Vec<String>,
    pub stacked_on: Vec<Layer>,
    /// The tree before the move, if the new one is a plain merge of that and its new base.
    pub plainly_from: Option<TreeId>,
}

/// What a coder should know of its worktree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Readiness {
    pub base_commit: CommitId,
    /// The command that installed its dependencies.
    pub set_up_with: Option<String>,
    /// The project's formatters, linters and commit hooks.
    pub checks: Vec<String>,
}
