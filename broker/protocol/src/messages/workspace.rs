//! A workspace, and the requests of the topics `workspace` and `team`.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Away, Limit, Setup, Usage};
use crate::request;
use crate::{AgentId, TaskKey, WorkspaceId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    #[serde(rename = "workspace")]
    pub id: WorkspaceId,
    pub name: String,
    pub path: PathBuf,
    /// `None` until a team is started.
    pub coordinator: Option<AgentId>,
    pub paused: bool,
    #[serde(default)]
    pub away: Option<Away>,
    pub pinned: bool,
    pub opened_at: Timestamp,
    /// The folder is gone. Like the fields below, it is current in answers and events, and raises no event itself.
    pub missing: bool,
    pub last_task: Option<TaskLine>,
    /// Spent today in all workspaces, which is what `max_day_cost` bounds.
    pub today: Usage,
    pub limits: Vec<Limit>,
    /// What is wrong in the configuration, and how to mend it.
    pub warnings: Vec<String>,
    /// Commands and permissions that the project's own configuration brings and the user has yet to trust.
    pub untrusted: Vec<String>,
    #[serde(default)]
    pub setup: Setup,
    /// The user has removed it. Only the hub's own actors still find it listed.
    #[serde(default)]
    pub removed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskLine {
    pub key: TaskKey,
    pub title: String,
    pub column: super::Column,
}

request!(Cmd "workspace" "open": OpenWorkspace => Workspace);
/// Finds or adds the workspace of an absolute path: its repository's main checkout, else the folder. Sent to `all`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenWorkspace {
    pub path: PathBuf,
    /// Make the folder if it does not exist.
    #[serde(default)]
    pub create: bool,
}

request!(Ask "workspace" "find": FindWorkspace => Workspace);
/// As `workspace.open`, but adds none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FindWorkspace {
    pub path: PathBuf,
}

request!(Ask "workspace" "list": ListWorkspaces => Vec<Workspace>);
/// Pinned ones first, then the most recently opened. Sent to `all`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListWorkspaces {}

request!(Cmd "workspace" "pin": PinWorkspace => Workspace);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinWorkspace {
    pub pinned: bool,
}

request!(Cmd "workspace" "remove": RemoveWorkspace => Workspace);
/// Stops all its work and takes it off the lists. Opening its folder again brings it back with its board.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoveWorkspace {}

request!(Cmd "team" "start": StartTeam => Workspace);
/// Gives the workspace a Coordinator, or lets a failed one try again. It calls no model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StartTeam {
    /// The lines of `Workspace::untrusted` that the user was shown. They are trusted if they are still the same.
    pub trust: Vec<String>,
}

request!(Cmd "team" "pause": PauseTeam => Vec<Workspace>);
/// Stops every agent where it is and starts nothing, or lets them go on. Sent to `all`, it holds every team.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PauseTeam {
    pub paused: bool,
}

request!(Cmd "team" "reset": ResetTeam => Workspace);
/// A fresh Coordinator takes over with this summary and the live board.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResetTeam {
    pub summary: String,
}

request!(Cmd "team" "spend": AllowSpending => Workspace);
/// Allows one more `max_day_cost` today, once it has been reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AllowSpending {}

request!(Cmd "team" "away": GoAway => Workspace);
/// It grants no git step. Sent again, it changes only what it names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GoAway {
    pub until: Option<Timestamp>,
    pub budget: Option<f64>,
}

request!(Cmd "team" "back": ComeBack => Workspace);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ComeBack {}
