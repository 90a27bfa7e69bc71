//! What the rules keep of a workspace's set-up.

use muster_protocol::messages::{Commands, Setup};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SetupRecord {
    pub shown: Setup,
    pub package: String,
    /// It stays until the user has the project looked at again, so that no merged file changes it unseen.
    pub detected_test: Option<String>,
    /// A scout's commands: those on trial or awaiting an answer, and those that the user has accepted.
    pub proposed: Option<Commands>,
    pub accepted: Option<Commands>,
    /// The choices under which the base was last checked. `None` if a check is due.
    pub checked_under: Option<String>,
    pub last_job: u64,
    pub wants_scout: bool,
    /// Only the user's request brings a second one.
    pub has_had_scout: bool,
}
