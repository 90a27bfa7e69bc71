//! The configuration.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::request;
use crate::{Harness, Role};

request!(Ask "settings" "get": GetSettings => SettingsView);
/// Sent to `all`, it gives the user's settings with no project's on top.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetSettings {}

request!(Cmd "settings" "set": SetSetting => SettingsView);
/// Changes one key and keeps the rest of the file, comments included. Only the user may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetSetting {
    #[serde(default)]
    pub scope: Scope,
    /// Dotted, such as `git.auto_push` or `team.skills.coder.permission_mode`.
    pub key: String,
    /// Text is read as the key's own type, so a form can send what was typed. `None` removes the key.
    #[serde(default)]
    pub value: Option<SettingValue>,
}

request!(Cmd "settings" "role": SetRole => SettingsView);
/// Changes what is given and keeps the rest. Another harness starts from its own model and effort. Only the user may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetRole {
    pub role: Role,
    #[serde(default)]
    pub harness: Option<String>,
    #[serde(default)]
    pub model: Option<String>,
    #[serde(default)]
    pub effort: Option<String>,
    #[serde(default)]
    pub scope: Scope,
}

request!(Cmd "settings" "mcp_server": SetMcpServer => SettingsView);
/// Adds, replaces or removes one of a role's other MCP servers. Only the user may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetMcpServer {
    pub role: Role,
    pub name: String,
    /// `None` removes it.
    #[serde(default)]
    pub server: Option<McpServer>,
    #[serde(default)]
    pub scope: Scope,
}

/// It has a `command` or a `url`, and the other is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct McpServer {
    /// The command line of a server on stdio.
    pub command: String,
    /// The address of a server on streamable HTTP.
    pub url: String,
    /// The names of the variables that the command needs.
    pub env: Vec<String>,
    /// The name of the variable that holds the URL's bearer token.
    pub token_env: String,
}

/// Which file a change goes into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    User,
    /// The workspace's `.team/config.toml`, which holds only `[team]`, its tables and a few keys of `[git]`.
    Project,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "true, false, a number, text or a list of texts")]
pub enum SettingValue {
    Switch(bool),
    Whole(i64),
    Number(f64),
    Text(String),
    List(Vec<String>),
}

/// As a form shows it, and as `SetSetting` reads it back from text: a list has one item a line.
impl fmt::Display for SettingValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(on) => on.fmt(f),
            Self::Whole(number) => number.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::List(items) => items.join("\n").fmt(f),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SettingsView {
    pub user_file: PathBuf,
    pub project_file: Option<PathBuf>,
    /// The built-in roles, then the user's own.
    pub roles: Vec<RoleView>,
    /// Every key that is not a role's own, in the manual's order.
    pub settings: Vec<Setting>,
    pub desktop: DesktopSettings,
    /// What is wrong in the files. Each names the file, the key and the fix.
    pub warnings: Vec<String>,
    pub harnesses: Vec<HarnessChoice>,
    pub permission_modes: Vec<String>,
}

impl SettingsView {
    pub fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.key == key)
    }
}

/// One key, with enough about it to draw its field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// Dotted, such as `team.max_day_cost`.
    pub key: String,
    pub kind: SettingKind,
    /// What is in force. `None` is unset with no default.
    pub value: Option<SettingValue>,
    pub source: Origin,
    /// Where a change belongs while no file has a value.
    #[serde(default)]
    pub usual_scope: Scope,
    #[serde(default)]
    pub may_be_projects: bool,
    /// A sentence on what it does.
    pub about: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SettingKind {
    Switch,
    Whole,
    Number,
    Text,
    List,
    Choice(Vec<String>),
}

/// The layer that a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    ProjectRole,
    UserRole,
    /// The role's own defaults.
    BuiltIn,
    /// The project's `[team]`.
    Project,
    /// The user's `[team]`, or any other table of theirs.
    User,
    Default,
    /// The role's `fallback`, because its first choice cannot run.
    Fallback,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ProjectRole => "project, this role",
            Self::UserRole => "user, this role",
            Self::BuiltIn => "built in",
            Self::Project => "project",
            Self::User => "user",
            Self::Default => "default",
            Self::Fallback => "fallback",
        })
    }
}

/// What the role's next agent would run on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoleView {
    pub role: Role,
    pub harness: Harness,
    /// Empty leaves the choice to the harness, for model and effort alike.
    pub model: String,
    pub effort: String,
    pub permission_mode: String,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub compact_window: u32,
    /// Its MCP servers besides Muster's own, by name.
    #[serde(default)]
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// Where each field above comes from, by its name, and each server under `mcp_servers.<name>`.
    pub sources: BTreeMap<String, Origin>,
    /// The first choice, while the role runs on its fallback.
    pub instead_of: Option<EngineView>,
    /// Where the harness of the first choice comes from, whether or not it runs.
    #[serde(default)]
    pub chosen_by: Option<Origin>,
    /// What it carries on with at a usage limit.
    pub on_limit: Option<EngineView>,
    /// A fallback in use, skipped permissions, and what this harness cannot do.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineView {
    pub harness: Harness,
    pub model: String,
    pub effort: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HarnessChoice {
    pub harness: Harness,
    pub name: String,
    pub installed: bool,
    /// Suggestions only: any model name is passed on.
    pub models: Vec<String>,
    /// Lowest first. Empty if the harness has none.
    pub efforts: Vec<String>,
}

/// `[desktop]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DesktopSettings {
    /// One of `DesktopSettings::THEMES`.
    pub theme: String,
    pub left_bar_collapsed: bool,
    pub right_bar_collapsed: bool,
    /// The commands that open a worktree. Empty leaves the choice to the app.
    pub editor: String,
    pub terminal: String,
}

impl DesktopSettings {
    pub const THEMES: &[&str] = &["system", "light", "dark", "dracula", "tokyo-night"];
}

impl Default for DesktopSettings {
    fn default() -> Self {
        Self {
            theme: "system".into(),
            left_bar_collapsed: false,
            right_bar_collapsed: false,
            editor: String::new(),
            terminal: String::new(),
        }
    }
}
