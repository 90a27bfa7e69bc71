//! Where in a file each key may stand, and the keys of the tables whose names the user chooses.

use std::sync::LazyLock;

use muster_harness::BUILT_IN;
use muster_harness::descriptor::EFFORTS;
use muster_protocol::messages::{DesktopSettings, Scope};
use muster_protocol::{Harness, Role};

use crate::key::{Key, key};
use crate::rule::{PERMISSION_MODES, Rule};
use crate::tables::*;

const ENGINE: &[Key] = &[
    key("harness", Rule::Harness, "", "The agent CLI."),
    key("model", Rule::Model, "", "The model, in the harness's own words."),
    key("effort", Rule::Choice(EFFORTS), "", "How hard the model thinks."),
];

const CONDUCT: &[Key] = &[
    key("permission_mode", Rule::Choice(PERMISSION_MODES), "auto", "What an agent may do without asking."),
    key("allowed_tools", Rule::List, "", "Tools that need no permission."),
    key("disallowed_tools", Rule::List, "", "Tools that are refused."),
    key("compact_window", Rule::Window, "120000", "The tokens at which Claude Code compacts. 0 leaves it to it."),
];

static COMMANDS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let others =
        [("git", "git"), ("gh", "the GitHub CLI"), ("glab", "the GitLab CLI"), ("rtk", "rtk"), ("bwrap", "bubblewrap")];
    let programs = BUILT_IN.iter().map(|known| (known.command, known.title)).chain(others);
    programs.map(|(name, title)| key(name, Rule::Text, "", format!("The path of {title}.").leak())).collect()
});

/// The tables that a form lists, in the manual's order.
fn listed_tables() -> [(&'static str, &'static [Key]); 10] {
    let (sandbox, commands) = (SandboxSettings::TABLE, ("commands", COMMANDS.as_slice()));
    [
        Team::TABLE,
        Git::TABLE,
        Timeouts::TABLE,
        sandbox,
        commands,
        AnalyzerSettings::TABLE,
        LibraryDocsSettings::TABLE,
        WebSettings::TABLE,
        NotifySettings::TABLE,
        MachineSettings::TABLE,
    ]
}

const DESKTOP: &[Key] = &[
    key("theme", Rule::Choice(DesktopSettings::THEMES), "system", "The app's colours."),
    key("left_bar_collapsed", Rule::Switch, "false", "The sidebar is a strip."),
    key("right_bar_collapsed", Rule::Switch, "false", "The file picker is a strip."),
    key("editor", Rule::Text, "", "The command that opens a folder in your editor."),
    key("terminal", Rule::Text, "", "The command that opens your terminal."),
];

const MCP_SERVER: &[Key] = &[
    key("command", Rule::Text, "", "The command line that starts the server."),
    key("url", Rule::Text, "", "The address of a server on HTTP."),
    key("env", Rule::List, "", "The names of the variables that the command needs."),
    key("token_env", Rule::Text, "", "The name of the variable that holds the URL's bearer token."),
];

const ACP_AGENT: &[Key] = &[key("command", Rule::Text, "", "The command line that starts the agent in ACP mode.")];

/// What a table may hold.
pub struct Table {
    groups: Vec<&'static [Key]>,
    /// `None` where the user chooses the names: of roles, or of ACP agents.
    pub tables: Option<Vec<&'static str>>,
}

impl Table {
    /// The table at a dotted path. The empty path is the file itself.
    pub fn at(path: &str) -> Option<Self> {
        let top = || listed_tables().map(|(name, _)| name).into_iter().chain(["desktop", "harnesses"]).collect();
        let (groups, tables) = match path.split('.').collect::<Vec<_>>()[..] {
            [""] => (vec![], Some(top())),
            ["team"] => (vec![Team::TABLE.1, ENGINE, CONDUCT], Some(vec!["skills"])),
            ["team", "skills"] | ["harnesses"] | ["team", "skills", _, "mcp_servers"] => (vec![], None),
            ["team", "skills", _] => (vec![ENGINE, CONDUCT], Some(vec!["fallback", "on_limit", "mcp_servers"])),
            ["team", "skills", _, "mcp_servers", _] => (vec![MCP_SERVER], Some(vec![])),
            ["team", "skills", _, "fallback" | "on_limit"] => (vec![ENGINE], Some(vec![])),
            ["desktop"] => (vec![DESKTOP], Some(vec![])),
            ["harnesses", _] => (vec![ACP_AGENT], Some(vec![])),
            _ => (vec![listed_tables().into_iter().find(|(name, _)| *name == path)?.1], Some(vec![])),
        };
        Some(Self { groups, tables })
    }

    fn keys(&self) -> impl Iterator<Item = &'static Key> + use<> {
        self.groups.clone().into_iter().flatten()
    }
}

impl Key {
    pub fn at(path: &str) -> Option<&'static Self> {
        let (table, name) = path.rsplit_once('.')?;
        Table::at(table)?.keys().find(|key| key.name == name)
    }
}

/// The keys that a form lists, by their dotted paths.
pub fn listed_keys() -> impl Iterator<Item = (String, &'static Key)> {
    listed_tables()
        .into_iter()
        .flat_map(|(table, keys)| keys.iter().map(move |key| (format!("{table}.{}", key.name), key)))
}

/// The dotted path of `name`, however it is capitalised, in the table at `parent`.
pub fn child_path(parent: &str, name: &str) -> String {
    let chosen_name = match parent {
        "team.skills" => name.parse::<Role>().ok().map(|role| role.to_string()),
        _ if parent.ends_with(".mcp_servers") => name.parse::<Role>().ok().map(|name| name.to_string()),
        "harnesses" => name.parse::<Harness>().ok().map(|harness| harness.to_string()),
        _ => None,
    };
    // A dot inside a quoted key does not make a path.
    let name = chosen_name.unwrap_or_else(|| name.trim().to_lowercase().replace(['-', ' ', '.'], "_"));
    if parent.is_empty() { name } else { format!("{parent}.{name}") }
}

/// A project's file comes with a clone, so it says nothing about this machine and turns no git step on.
pub fn may_set(scope: Scope, path: &str) -> bool {
    scope == Scope::User
        || path.starts_with("team.")
        || matches!(path, "git.base_branch" | "git.branch_pattern" | "git.merge_method" | "git.forge")
}

/// A project's commands, base branch and forge would be wrong in any other.
pub fn usual_scope(path: &str) -> Scope {
    let is_projects =
        ["team.test_command", "team.setup_command", "team.run_command", "git.base_branch", "git.forge"].contains(&path);
    if is_projects { Scope::Project } else { Scope::User }
}

/// The fix for a path that is no key and no table.
pub fn unknown_key_hint(path: &str) -> String {
    let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
    let holds = |table: &&str| {
        Table::at(table).is_some_and(|table| {
            table.keys().any(|key| key.name == name) || table.tables.unwrap_or_default().contains(&name)
        })
    };
    let neighbours = Table::at(parent)
        .into_iter()
        .flat_map(|table| table.keys().map(|key| key.name).chain(table.tables.unwrap_or_default()));
    if let Some(table) =
        ["team", "git", "timeouts", "sandbox", "commands", "desktop", "team.skills.ROLE"].into_iter().find(holds)
    {
        format!("It belongs under [{table}]. Its whole name is `{table}.{name}`.")
    } else if name == "args" && parent.contains(".mcp_servers.") {
        "Put the arguments in `command`, as you would type them.".into()
    } else if Role::built_in().iter().any(|role| name.parse().as_ref() == Ok(role)) {
        format!("Did you mean [team.skills.{}]?", name.replace('_', "-"))
    } else if let Some(meant) = closest(name, neighbours) {
        format!("Did you mean `{meant}`?")
    } else {
        "The keys are listed in docs/configuration.md.".into()
    }
}

pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.chars().take(64).collect();
    let scored = names.into_iter().map(|name| (strsim::jaro_winkler(&typed, name), name));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
