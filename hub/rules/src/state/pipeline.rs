//! What only the rules need to know of a pipeline's run.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use muster_protocol::TreeId;
use muster_protocol::messages::{SlotState, Stage};
use serde::{Deserialize, Serialize};

use super::fields::{Fields, fields};

fields!(PipelineField;
    pub struct PipelineProgress {
        /// The stages, as they were defined when the run began.
        pub plan: Vec<Stage>,
        /// One for each stage that has begun.
        pub openings: Vec<Opening>,
        /// How each finished stage went.
        pub accounts: Vec<String>,
        /// One for each slot of the present stage.
        pub slots: Vec<SlotProgress>,
        /// The user has said to go on from the present stage.
        pub released: bool,
        /// Comes before the present stage begins again, however often it is stopped or fails.
        pub rewind: Option<Rewind>,
        pub last_consult: u64,
        /// The task's notice of a proposal or of unfinished slots, which goes once that is no longer so.
        pub notice: Option<String>,
    }
);

/// Back to the checkpoint of this tree, or without one to the base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub tree: Option<TreeId>,
}

/// The worktree as a stage found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub tree: TreeId,
    /// It held no change, and so has no checkpoint.
    pub is_base: bool,
    /// What is appended to each slot's brief.
    pub file: Option<PathBuf>,
}

/// A slot of the present stage, across its agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SlotProgress {
    /// What it was told, for an agent that takes over.
    pub notes: String,
    /// What it reported before it was given more work.
    pub earlier_report: String,
    pub edited: Vec<String>,
    /// Before `span`.
    pub worked: SignedDuration,
    /// While its clock runs: from when, and when it is next read.
    pub span: Option<(Timestamp, Timestamp)>,
    pub awaiting: Option<Awaiting>,
    pub reminded: bool,
    /// It has been told of a marker that was refused.
    pub corrected: bool,
    /// The prompts that were put to the analyzer.
    pub auto_answered: Vec<String>,
    /// What it will be once its agent's processes are gone.
    pub ending_as: Option<SlotState>,
    /// For the manager: another slot has ended since it last heard of them.
    pub has_news: bool,
    pub ended_stage: bool,
    /// How many questions and instructions it has sent.
    #[serde(default)]
    pub exchanges: u32,
}

/// Why a slot may rest without a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaiting {
    /// An answer to this question.
    Manager(String),
    User,
    /// The analyzer thinks so. That holds only until the slot has been idle for too long.
    Guess,
}
