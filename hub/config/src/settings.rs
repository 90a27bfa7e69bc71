//! The settings in force for one workspace.

use std::collections::BTreeMap;
use std::sync::Arc;

use muster_protocol::messages::Definitions;
use muster_protocol::{Harness, Role};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::fleet::Fleet;
use crate::tables::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub team: Team,
    /// `None` while the project has no file of settings.
    pub project_terms: Option<Terms>,
    pub git: Git,
    pub timeouts: Timeouts,
    pub analyzer: AnalyzerSettings,
    pub library_docs: LibraryDocsSettings,
    pub sandbox: SandboxSettings,
    /// Every known role, with layering and fallbacks already applied.
    pub roles: BTreeMap<Role, RoleSettings>,
    /// The harnesses that can be found, each with its own default model and effort.
    pub installed: BTreeMap<Harness, Engine>,
    pub definitions: Arc<Definitions>,
    /// Each names the file, the key and the fix.
    pub warnings: Vec<String>,
    /// What the project's own file brings that runs commands or widens permissions or spending, as `key = value`.
    /// Nothing starts until the user has trusted exactly these lines.
    pub needs_trust: Vec<String>,
    /// Set while a file cannot be read and no earlier reading of it is known. The values here may then be wider than
    /// the user's own, so nothing starts.
    pub broken: Option<String>,
    pub fleet: Fleet,
}

/// What the project's own file says of a task's commands and caps. A cap of 0 is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    pub test_command: Option<String>,
    pub setup_command: Option<String>,
    pub max_task_cost: Option<f64>,
    pub max_task_tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoleSettings {
    pub engine: Engine,
    /// Says why the role runs on its fallback. It goes into the agent's chat.
    pub fallback_note: Option<String>,
    /// What to carry on with while `engine` is at its usage limit.
    pub on_limit: Option<Engine>,
    pub permission_mode: String,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub compact_window: u32,
    pub mcp_servers: BTreeMap<String, muster_protocol::messages::McpServer>,
}
