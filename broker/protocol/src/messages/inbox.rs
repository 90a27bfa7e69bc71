//! What waits for the user, and the notices that tell them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Ack, ChangeSize, Prompt, Remedy, Wait};
use crate::request;
use crate::{AgentId, TaskKey, WorkspaceId};

request!(Ask "inbox" "list": ListInbox => [InboxItem]);
/// Sent to `all`, it covers every workspace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListInbox {
    pub from: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InboxItem {
    /// What `muster inbox` takes: an agent's id for its prompt or trouble, else `<workspace>/<key>`.
    pub id: String,
    pub workspace: WorkspaceId,
    pub task: Option<TaskKey>,
    pub agent: Option<AgentId>,
    pub title: String,
    pub why: String,
    pub cause: Wait,
    /// Why it has not gone on by itself, where that is not the usual way.
    #[serde(default)]
    pub note: Option<String>,
    pub remedy: Option<Remedy>,
    pub prompt: Option<Prompt>,
    /// When its task began to wait for this.
    #[serde(default)]
    pub since: Option<Timestamp>,
    #[serde(default)]
    pub size: Option<ChangeSize>,
    /// Its change conflicts with the base or with another task's.
    #[serde(default)]
    pub has_conflict: bool,
}

impl InboxItem {
    /// The id of the item for a task's own wait.
    pub fn id_of(workspace: &WorkspaceId, key: TaskKey) -> String {
        format!("{workspace}/{key}")
    }
}

request!(Cmd "view" "set": SetView => Ack);
/// The tasks that a focused window shows, which raise no desktop notification. It lapses when `pid` exits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetView {
    pub pid: u32,
    pub tasks: Vec<TaskKey>,
}

/// Published on `muster.live.<workspace>.open.<key>` when the user clicks a notification.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenTask {
    pub workspace: WorkspaceId,
    pub key: TaskKey,
}
