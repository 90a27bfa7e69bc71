//! How a project is set up and tested, and what came of trying that on its base.

use serde::{Deserialize, Serialize};

use crate::CommitId;

/// A command that is `None` is worked out from the project's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commands {
    /// The folder of a monorepo in which they run. Empty for the project's root.
    pub package: String,
    pub setup_command: Option<String>,
    pub test_command: Option<String>,
}

/// What came of setting up and testing a fresh checkout of the base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BaseCheck {
    pub state: SetupState,
    /// As they were run.
    #[serde(flatten)]
    pub commands: Commands,
    pub commit: Option<CommitId>,
    /// What failed, and the end of its output.
    pub output: String,
    /// Other commands might help: the failure is not a missing program, nor a test that is simply red.
    pub may_need_other_commands: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetupState {
    /// Nothing has needed it yet, or there is no base to check.
    #[default]
    Unchecked,
    Checking,
    Passed,
    /// It was set up, and its tests fail.
    Red,
    /// It could not be set up, so no coder starts.
    Failed,
    NoTests,
}

impl SetupState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Unchecked => "not checked yet",
            Self::Checking => "being set up and tested",
            Self::Passed => "the tests pass",
            Self::Red => "the tests fail",
            Self::Failed => "the set-up failed",
            Self::NoTests => "no test command was found",
        }
    }
}

impl BaseCheck {
    pub fn has_run_tests(&self) -> bool {
        matches!(self.state, SetupState::Passed | SetupState::Red)
    }
}
