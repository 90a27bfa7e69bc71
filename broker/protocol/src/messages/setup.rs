//! A workspace's set-up, and the check of its base that is under way.

use serde::{Deserialize, Serialize};

use super::{BaseCheck, Commands, Wait};
use crate::AgentId;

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
    pub wait: Option<Box<Wait>>,
}
