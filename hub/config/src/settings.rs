//! The settings in force for one workspace, with their defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use muster_protocol::messages::{Definitions, GitStep};
use muster_protocol::{Harness, Role};
use serde::{Deserialize, Serialize};

use super::Layers;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub team: Team,
    /// `None` while the project has no file of settings.
    pub project_terms: Option<Terms>,
    pub git: Git,
    pub timeouts: Timeouts,
    pub analyzer: super::AnalyzerSettings,
    pub library_docs: super::LibraryDocsSettings,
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
}

#[derive(Clone, Debug, PartialEq)]
pub struct Team {
    pub test_command: Option<String>,
    pub setup_command: Option<String>,
    pub check_new_tests: bool,
    pub worktree_dir: Option<PathBuf>,
    /// 1 to 3.
    pub wip_limit: usize,
    pub max_attempts: u32,
    /// Dollars, and tokens of harnesses that report no cost. `None` (0 in the file) is no cap.
    pub max_task_cost: Option<f64>,
    pub max_day_cost: Option<f64>,
    pub max_task_tokens: Option<u64>,
    pub max_day_tokens: Option<u64>,
    pub pass_env: Vec<String>,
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

impl Default for Team {
    fn default() -> Self {
        Layers::default().team()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Git {
    pub auto_commit: bool,
    pub auto_push: bool,
    pub auto_open_pr: bool,
    pub auto_merge_pr: bool,
    /// Empty means `muster/{key}`.
    pub branch_pattern: String,
    pub base_branch: Option<String>,
    pub merge_method: MergeMethod,
}

impl Git {
    pub fn is_automatic(&self, step: GitStep) -> bool {
        match step {
            GitStep::Commit => self.auto_commit,
            GitStep::Push => self.auto_push,
            GitStep::OpenPr => self.auto_open_pr,
            GitStep::Merge => self.auto_merge_pr,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MergeMethod {
    #[default]
    Merge,
    Squash,
    Rebase,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SandboxSettings {
    pub off: bool,
    /// As typed: absolute, from `~`, or from the project's folder.
    pub writable: Vec<String>,
    /// Names of the API keys that the test and set-up commands get.
    pub test_env: Vec<String>,
}

/// Each is `<name>_secs` in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeouts {
    /// How long an idle Coordinator keeps its process.
    pub listen: Duration,
    pub limit_grace: Duration,
    /// How long a worker may show no sign of life before the user is told.
    pub silence: Duration,
    /// For one run of the test or set-up command.
    pub test: Duration,
    /// For one run of `git` or `gh`, hooks included.
    pub git: Duration,
    /// How long a merge waits for the pull request's checks.
    pub checks: Duration,
    /// How often an open pull request is looked at.
    pub pr_poll: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Layers::default().timeouts()
    }
}

#[derive(Clone, Debug, PartialEq)]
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

/// Harness, model and effort, which are always chosen together.
#[derive(Clone, Debug, PartialEq)]
pub struct Engine {
    pub harness: Harness,
    /// Empty leaves the choice to the harness, for model and effort alike.
    pub model: String,
    pub effort: String,
}
