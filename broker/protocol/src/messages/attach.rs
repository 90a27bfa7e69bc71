//! Handing an agent's conversation to its harness's own terminal UI.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Process;

/// A pseudo-terminal that the sender made for this purpose. Keys and screen never cross the bus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    /// Such as `/dev/pts/4`.
    pub device: PathBuf,
    /// Holds the other end. Once it has ended, the device's name may be another terminal's.
    pub owner: Process,
    /// The values of `Terminal::VARIABLES`.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
}

impl Terminal {
    pub const VARIABLES: [&str; 5] = ["TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR"];
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Attachment {
    #[default]
    Headless,
    /// From the request until the user has left. Messages wait meanwhile.
    Attached,
    /// Headless again, after a terminal session that the user did not end.
    Cut { why: String },
}
