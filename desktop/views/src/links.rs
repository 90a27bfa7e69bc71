//! The paths of the web pages. No id needs escaping in one.

use muster_protocol::messages::InboxItem;
use muster_protocol::{TaskKey, WorkspaceId};

pub fn board(workspace: &WorkspaceId) -> String {
    format!("/w/{workspace}")
}

pub fn summary(workspace: &WorkspaceId) -> String {
    format!("/w/{workspace}/summary")
}

pub fn task(workspace: &WorkspaceId, key: TaskKey) -> String {
    format!("/w/{workspace}/task/{key}")
}

/// Where it is answered.
pub fn item(item: &InboxItem) -> String {
    item.task.map_or_else(|| format!("/w/{}/team", item.workspace), |key| task(&item.workspace, key))
}
