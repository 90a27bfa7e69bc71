//! The machine's programs and environment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Ack;
use crate::request;

request!(Cmd "host" "refresh": RefreshEnvironment => Ack);
/// The hub takes over the environment of one of the user's processes, for the programs that it starts from now on.
/// It reads the values itself, since a listener on the bus would see any that were sent. Sent to `all`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefreshEnvironment {
    pub pid: u32,
    /// Keys and tokens that it lacks stay. A desktop launcher has none of what a terminal exported.
    #[serde(default)]
    pub keep_logins: bool,
}

impl RefreshEnvironment {
    pub fn from_this_process() -> Self {
        Self { pid: std::process::id(), keep_logins: false }
    }

    pub fn from_this_window() -> Self {
        Self { keep_logins: true, ..Self::from_this_process() }
    }
}

request!(Ask "host" "folders": ListFolders => Folders);
/// The folders in one folder of the hub's machine. A relative path starts at the home folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListFolders {
    pub path: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Folders {
    pub path: PathBuf,
    /// Sorted, without hidden ones, and at most 5,000.
    pub names: Vec<String>,
}

request!(Ask "host" "doctor": RunDoctor => Vec<Check>);
/// Runs each program to ask for its version and login, so allow `RunDoctor::WAIT`. It calls no model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunDoctor {
    /// Checks the environment of this process of the user's. The hub keeps its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_process: Option<u32>,
}

impl RunDoctor {
    pub const WAIT: std::time::Duration = std::time::Duration::from_secs(60);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// `git`, `gh`, `glab`, `forge`, `rtk`, `sandbox`, `web`, `ntfy`, `webhook`, or a harness's id.
    pub name: String,
    /// Such as "Claude Code".
    pub title: String,
    /// No task can be done without it, as things are configured.
    pub required: bool,
    pub path: Option<PathBuf>,
    pub version: Option<String>,
    pub login: Option<String>,
    /// Which account would pay.
    pub pays: Option<String>,
    /// Where the requests of an agent on this harness go.
    pub address: Option<String>,
    /// `None` when all is well.
    pub problem: Option<String>,
    pub fix: Option<String>,
    /// The shell command that `host.install` would run.
    pub install: Option<String>,
}

request!(Ask "host" "check": CheckProgram => Check);
/// One of `host.doctor`'s checks, by its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckProgram {
    pub name: String,
}

request!(Cmd "host" "install": RunInstall => Installed);
/// Runs the `install` command of the check with this name, so allow `RunInstall::WAIT`. Only the user may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInstall {
    pub check: String,
}

impl RunInstall {
    pub const WAIT: std::time::Duration = std::time::Duration::from_secs(660);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    pub command: String,
    pub succeeded: bool,
    /// The end of what it printed.
    pub output: String,
}
