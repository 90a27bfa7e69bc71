//! A process of the machine, as a message names it.

use serde::{Deserialize, Serialize};

/// A pid with its start time, which together are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// In clock ticks since boot.
    pub started: u64,
}
