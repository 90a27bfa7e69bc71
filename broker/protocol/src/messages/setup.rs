//! How a project is set up and tested, and the requests of the topic `setup`.

use serde::{Deserialize, Serialize};

use crate::AgentId;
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

/// A workspace's set-up as users see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    #[serde(flatten)]
    pub check: BaseCheck,
    /// The worker that is reading the project in order to propose commands.
    pub scout: Option<AgentId>,
    /// What that worker proposed, and how the hub's trial of it went.
    pub proposal: Option<BaseCheck>,
    pub job: Option<SetupJob>,
}

impl Setup {
    pub fn is_under_way(&self) -> bool {
        self.job.is_some() || self.scout.is_some()
    }

    /// The proposal, if the hub could run it.
    pub fn acceptable(&self) -> Option<&BaseCheck> {
        self.proposal.as_ref().filter(|proposal| proposal.has_run_tests())
    }
}

impl BaseCheck {
    pub fn has_run_tests(&self) -> bool {
        matches!(self.state, SetupState::Passed | SetupState::Red)
    }
}

/// A check of the base that the hub is to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetupJob {
    /// Counts up within the workspace.
    pub id: u64,
    pub commands: Commands,
    /// The other machine that runs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<crate::MachineId>,
    /// Why no machine can run it yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Box<super::Wait>>,
}
