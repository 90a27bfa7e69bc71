//! Trying a task's change by hand: the requests of the topic `preview`. Only the user may send them.

use serde::{Deserialize, Serialize};

use crate::{TaskKey, request};

request!(Cmd "preview" "start": StartPreview => Preview);
/// Runs `[team] run_command` on a fresh checkout of the task's change, unless it runs already.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartPreview {
    pub key: TaskKey,
}

request!(Cmd "preview" "stop": StopPreview => Preview);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopPreview {
    pub key: TaskKey,
}

request!(Ask "preview" "get": GetPreview => Preview);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetPreview {
    pub key: TaskKey,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    /// Empty if none was started since the hub was.
    pub command: String,
    pub is_running: bool,
    /// Set once something listens on the task's port.
    pub address: Option<String>,
    /// The end of what it printed, with secrets masked.
    pub output: String,
}
