//! The requests of the topics `hub` and `export`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::request;

request!(Ask "hub" "status": GetHub => HubStatus);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetHub {}

request!(Cmd "hub" "stop": StopHub => HubStatus);
/// Running agents work on, and are heard by the next hub.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StopHub {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HubStatus {
    pub pid: u32,
    pub broker_pid: u32,
    pub version: String,
    pub data_dir: PathBuf,
}

request!(Cmd "export" "board": ExportBoard => Exported);
/// Writes the board as Markdown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExportBoard {
    /// From the workspace's folder. Without it, `docs/board.md`.
    pub out: Option<PathBuf>,
    /// Archived tasks too.
    pub all: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exported {
    pub path: PathBuf,
    pub tasks: usize,
}
