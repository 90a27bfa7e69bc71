//! Checking a project's set-up, and answering a proposal for it.

use crate::request;
use serde::{Deserialize, Serialize};

use super::{Ack, BaseCheck, Workspace};

request!(Cmd "setup" "check": CheckSetup => Workspace);
/// Has the base set up and tested. The answer comes at once, and the result as a workspace event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckSetup {
    /// The package that the team works on from now on. Without it, the same as before.
    pub package: Option<String>,
    /// Keep an earlier result, unless it was a failure or was for another package.
    pub only_if_needed: bool,
    /// Have a worker propose commands, whatever the result.
    pub propose: bool,
}

request!(Cmd "setup" "answer": AnswerProposal => Workspace);
/// Accepts or declines the commands that a worker proposed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnswerProposal {
    pub accept: bool,
}

request!(Cmd "setup" "finish": FinishSetup => Ack);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinishSetup {
    pub job: u64,
    pub check: BaseCheck,
}
