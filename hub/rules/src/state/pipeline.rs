//! What only the rules need to know of a pipeline's run.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use muster_protocol::messages::SlotState;
use serde::{Deserialize, Serialize};

/// The worktree as a stage found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub tree: String,
    /// It held no change, and so has no checkpoint.
    pub is_base: bool,
    /// What is appended to each slot's brief.
    pub file: Option<PathBuf>,
}

/// A slot of the present stage, across its agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Desk {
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
