//! Every key of the configuration: where it may stand, what it takes, and its default.

use muster_protocol::messages::{DesktopSettings, Scope, SettingKind, SettingValue};
use muster_protocol::{Harness, Role};

use super::harness::{EFFORTS, harness_id, model_name};

pub struct Key {
    pub name: &'static str,
    pub rule: Rule,
    /// As it would be typed. Empty is none.
    default: &'static str,
    pub about: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Switch,
    Whole(i64, i64),
    /// A spending cap, where 0 is none.
    Dollars,
    Tokens,
    Window,
    Text,
    List,
    Choice(&'static [&'static str]),
    Harness,
    Model,
}

pub const PERMISSION_MODES: &[&str] = &["auto", "acceptEdits", "manual", "dontAsk", "plan", "bypassPermissions"];
const YEAR: i64 = 365 * 24 * 3600;

const fn key(name: &'static str, rule: Rule, default: &'static str, about: &'static str) -> Key {
    Key { name, rule, default, about }
}

#[rustfmt::skip]
const TEAM: &[Key] = &[
    key("test_command", Rule::Text, "", "The command that tests a task. Unset, it is worked out from the project."),
    key("setup_command", Rule::Text, "", "Installs a checkout's dependencies. Unset, it is worked out from the project."),
    key("check_new_tests", Rule::Switch, "true", "Also run a change's tests without the rest of it."),
    key("worktree_dir", Rule::Text, "", "Where worktrees go, from `/` or `~`. Unset, in Muster's data folder."),
    key("wip_limit", Rule::Whole(1, 3), "1", "How many tasks may be in Working, Testing and Review at once."),
    key("max_attempts", Rule::Whole(1, 100), "3", "How many coders may fail before a task waits for you."),
    key("max_task_cost", Rule::Dollars, "20", "Dollars that one task may spend. 0 is no cap."),
    key("max_day_cost", Rule::Dollars, "100", "Dollars that all teams may spend in a day. 0 is no cap."),
    key("max_task_tokens", Rule::Tokens, "4000000", "One task's tokens on harnesses that report no cost. 0 is no cap."),
    key("max_day_tokens", Rule::Tokens, "20000000", "A day's tokens on harnesses that report no cost. 0 is no cap."),
    key("pass_env", Rule::List, "", "Names of the API keys in your environment that agents may use."),
];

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

#[rustfmt::skip]
const GIT: &[Key] = &[
    key("auto_commit", Rule::Switch, "false", "Commit after a clean review without asking."),
    key("auto_push", Rule::Switch, "false", "Push the task's branch without asking."),
    key("auto_open_pr", Rule::Switch, "false", "Open the pull request without asking."),
    key("auto_merge_pr", Rule::Switch, "false", "Merge the pull request without asking, once its checks pass."),
    key("branch_pattern", Rule::Text, "muster/{key}", "The name of a task's branch, from {key}, {slug} and {title}."),
    key("base_branch", Rule::Text, "", "The branch that tasks start from. Unset, it is the default branch."),
    key("merge_method", Rule::Choice(&["merge", "squash", "rebase"]), "merge", "How a pull request is merged."),
];

#[rustfmt::skip]
const TIMEOUTS: &[Key] = &[
    key("listen_secs", Rule::Whole(0, YEAR), "3000", "How long an idle Coordinator keeps its process."),
    key("limit_grace_secs", Rule::Whole(0, YEAR), "30", "How long after a usage limit's reset the work goes on."),
    key("silence_secs", Rule::Whole(1, YEAR), "600", "How long a worker may show no sign of life before you are told."),
    key("test_secs", Rule::Whole(1, YEAR), "3600", "The limit for one run of the test or set-up command."),
    key("git_secs", Rule::Whole(1, YEAR), "600", "The limit for one run of git or gh, hooks included."),
    key("checks_secs", Rule::Whole(1, YEAR), "7200", "How long a merge waits for the pull request's checks."),
    key("pr_poll_secs", Rule::Whole(1, YEAR), "30", "How often an open pull request is looked at."),
];

#[rustfmt::skip]
const SANDBOX: &[Key] = &[
    key("enabled", Rule::Switch, "true", "Run agents, tests and set-up commands in bubblewrap."),
    key("writable", Rule::List, "", "More files and folders that they may write, such as ~/.ivy2."),
    key("test_env", Rule::List, "", "Names of the API keys in your environment that tests and set-up commands may use."),
];

const COMMANDS: &[Key] = &[
    key("claude", Rule::Text, "", "The path of Claude Code."),
    key("codex", Rule::Text, "", "The path of Codex."),
    key("gemini", Rule::Text, "", "The path of Gemini CLI."),
    key("opencode", Rule::Text, "", "The path of OpenCode."),
    key("antigravity", Rule::Text, "", "The path of agy."),
    key("git", Rule::Text, "", "The path of git."),
    key("gh", Rule::Text, "", "The path of the GitHub CLI."),
    key("rtk", Rule::Text, "", "The path of rtk."),
    key("bwrap", Rule::Text, "", "The path of bubblewrap."),
];

const DESKTOP: &[Key] = &[
    key("theme", Rule::Choice(DesktopSettings::THEMES), "system", "The app's colours."),
    key("left_bar_collapsed", Rule::Switch, "false", "The sidebar is a strip."),
    key("right_bar_collapsed", Rule::Switch, "false", "The file picker is a strip."),
    key("editor", Rule::Text, "", "The command that opens a folder in your editor."),
    key("terminal", Rule::Text, "", "The command that opens your terminal."),
];

#[rustfmt::skip]
const ANALYZER: &[Key] = &[
    key("enabled", Rule::Switch, "false", "A local model classes the last words of a slot that did not report."),
    key("backend", Rule::Choice(&["llama.cpp", "ollama"]), "llama.cpp", "What runs the model."),
    key("model", Rule::Text, "qwen2.5:1.5b", "One of Ollama's models, or for llama.cpp the path of a GGUF file."),
    key("command", Rule::Text, "llama-completion", "The name or path of llama.cpp's llama-completion."),
    key("models_dir", Rule::Text, "", "Where llama.cpp finds Ollama's models. Unset, it is where Ollama keeps them."),
    key("url", Rule::Text, "http://127.0.0.1:11434", "Where Ollama listens."),
    key("threads", Rule::Whole(0, 1024), "0", "How many threads the model takes. 0 leaves it to the back end."),
    key("timeout_secs", Rule::Whole(1, 600), "60", "The limit for one verdict or answer."),
];

#[rustfmt::skip]
const LIBRARY_DOCS: &[Key] = &[
    key("enabled", Rule::Switch, "false", "Give each stage current docs. This sends library names to Context7."),
    key("command", Rule::Text, "npx -y @upstash/context7-mcp@4.7.1", "The command line of Context7's MCP server."),
    key("max_libraries", Rule::Whole(1, 10), "3", "How many libraries are looked up for a task."),
    key("max_bytes", Rule::Whole(2000, 60_000), "12000", "The size of the whole excerpt."),
    key("timeout_secs", Rule::Whole(1, 600), "45", "How long a stage waits for the docs."),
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
    groups: &'static [&'static [Key]],
    /// `None` where the user chooses the names: of roles, or of ACP agents.
    pub tables: Option<&'static [&'static str]>,
}

impl Table {
    /// The table at a dotted path. The empty path is the file itself.
    pub fn at(path: &str) -> Option<Self> {
        let (groups, tables): (&'static [&'static [Key]], Option<&'static [&'static str]>) =
            match path.split('.').collect::<Vec<_>>()[..] {
                [""] => (
                    &[],
                    Some(&[
                        "team",
                        "git",
                        "timeouts",
                        "sandbox",
                        "commands",
                        "desktop",
                        "harnesses",
                        "analyzer",
                        "library_docs",
                    ]),
                ),
                ["team"] => (&[TEAM, ENGINE, CONDUCT], Some(&["skills"])),
                ["team", "skills"] | ["harnesses"] | ["team", "skills", _, "mcp_servers"] => (&[], None),
                ["team", "skills", _] => (&[ENGINE, CONDUCT], Some(&["fallback", "on_limit", "mcp_servers"])),
                ["team", "skills", _, "mcp_servers", _] => (&[MCP_SERVER], Some(&[])),
                ["team", "skills", _, "fallback" | "on_limit"] => (&[ENGINE], Some(&[])),
                ["git"] => (&[GIT], Some(&[])),
                ["timeouts"] => (&[TIMEOUTS], Some(&[])),
                ["sandbox"] => (&[SANDBOX], Some(&[])),
                ["commands"] => (&[COMMANDS], Some(&[])),
                ["analyzer"] => (&[ANALYZER], Some(&[])),
                ["library_docs"] => (&[LIBRARY_DOCS], Some(&[])),
                ["desktop"] => (&[DESKTOP], Some(&[])),
                ["harnesses", _] => (&[ACP_AGENT], Some(&[])),
                _ => return None,
            };
        Some(Self { groups, tables })
    }

    fn keys(&self) -> impl Iterator<Item = &'static Key> + use<> {
        self.groups.iter().copied().flatten()
    }
}

impl Key {
    pub fn at(path: &str) -> Option<&'static Self> {
        let (table, name) = path.rsplit_once('.')?;
        Table::at(table)?.keys().find(|key| key.name == name)
    }

    pub fn default(&self) -> Option<SettingValue> {
        let typed = Some(self.default).filter(|typed| !typed.is_empty())?;
        self.rule.read(SettingValue::Text(typed.into())).ok()
    }
}

/// The keys that a form lists, by their dotted paths.
pub fn listed_keys() -> impl Iterator<Item = (String, &'static Key)> {
    [("team", TEAM), ("git", GIT), ("timeouts", TIMEOUTS), ("sandbox", SANDBOX), ("commands", COMMANDS)]
        .into_iter()
        .chain([("analyzer", ANALYZER), ("library_docs", LIBRARY_DOCS)])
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
        || matches!(path, "git.base_branch" | "git.branch_pattern" | "git.merge_method")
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
        .flat_map(|table| table.keys().map(|key| key.name).chain(table.tables.unwrap_or_default().iter().copied()));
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

impl Rule {
    /// The value in its one clean form, or what it should have been.
    pub fn read(self, value: SettingValue) -> Result<SettingValue, String> {
        self.clean(value).ok_or_else(|| self.expectation())
    }

    fn clean(self, value: SettingValue) -> Option<SettingValue> {
        use SettingValue::{List, Number, Switch, Text, Whole};
        let typed = value.to_string();
        let typed = typed.trim();
        let whole = || typed.replace('_', "").parse::<i64>().ok();
        match (self, &value) {
            (Self::List, List(_) | Text(_)) => {
                let items: Vec<_> = typed.lines().map(str::trim).filter(|item| !item.is_empty()).collect();
                // On a harness's command line, such an item would read as an option.
                let is_safe = items.iter().all(|item| !item.starts_with('-') && !item.contains('\0'));
                is_safe.then(|| List(items.into_iter().map(Into::into).collect()))
            }
            (Self::List, _) | (_, List(_)) => None,
            (Self::Switch, _) => match typed.to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Some(Switch(true)),
                "false" | "no" | "off" | "0" => Some(Switch(false)),
                _ => None,
            },
            (Self::Whole(least, most), _) => whole().filter(|number| (least..=most).contains(number)).map(Whole),
            (Self::Tokens, _) => whole().filter(|number| *number >= 0).map(Whole),
            (Self::Window, _) => whole().filter(|number| matches!(number, 0 | 100_000..=1_000_000)).map(Whole),
            (Self::Dollars, _) => {
                typed.trim_start_matches('$').parse().ok().filter(|sum| (0.0..1e12).contains(sum)).map(Number)
            }
            (Self::Choice(choices), Text(_)) => {
                let letters = |word: &str| word.to_lowercase().replace(['-', '_', ' ', '.'], "");
                // Claude Code's own settings call manual mode "default".
                let typed = if choices == PERMISSION_MODES && letters(typed) == "default" { "manual" } else { typed };
                choices.iter().find(|choice| letters(choice) == letters(typed)).map(|choice| Text((*choice).into()))
            }
            (Self::Harness, Text(_)) => Some(Text(harness_id(typed))),
            (Self::Model, Text(_)) => model_name(typed).map(Text),
            (Self::Text, Text(_)) => Some(Text(typed.replace("\r\n", "\n"))).filter(|_| !typed.contains('\0')),
            (Self::Choice(_) | Self::Harness | Self::Model | Self::Text, _) => None,
        }
    }

    pub fn expectation(self) -> String {
        match self {
            Self::Switch => "Use true or false.".into(),
            Self::Whole(least, most) => format!("Use a whole number from {least} to {most}."),
            Self::Dollars => "Use a number of dollars such as 12.5, or 0 for no cap.".into(),
            Self::Tokens => "Use a whole number of tokens such as 4000000, or 0 for no cap.".into(),
            Self::Window => "Use 0, or a whole number from 100000 to 1000000.".into(),
            Self::Text | Self::Harness => "Use text in quotes.".into(),
            Self::List => "Use a list such as [\"one\", \"two\"], with no item that starts with a dash.".into(),
            Self::Choice(choices) => format!("Use one of {}.", choices.join(", ")),
            Self::Model => "Use a model's name without spaces, such as \"sonnet\".".into(),
        }
    }

    pub fn kind(self) -> SettingKind {
        match self {
            Self::Switch => SettingKind::Switch,
            Self::Whole(..) | Self::Tokens | Self::Window => SettingKind::Whole,
            Self::Dollars => SettingKind::Number,
            Self::Text | Self::Harness | Self::Model => SettingKind::Text,
            Self::List => SettingKind::List,
            Self::Choice(choices) => SettingKind::Choice(choices.iter().map(|&choice| choice.into()).collect()),
        }
    }
}
