//! A role's permission settings, which are in Claude Code's words, for the harnesses that have other words.

use muster_protocol::messages::{Access, Launch};

use super::Port;
use crate::guard::shell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    /// Of a file in the agent's folder.
    Edit,
    Shell,
    Fetch,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// An entry of `allowed_tools` or `disallowed_tools` that means the same everywhere: a tool, or `Bash(npm test:*)`.
pub struct Rule {
    pub action: Action,
    /// The command, with `*` at the end for any that starts so.
    pub pattern: String,
}

impl Rule {
    pub fn parse(entry: &str) -> Option<Self> {
        let (action, pattern) = match entry.trim() {
            "Bash" => (Action::Shell, "*"),
            "Edit" | "Write" => (Action::Edit, "*"),
            "WebFetch" | "WebSearch" => (Action::Fetch, "*"),
            entry => (Action::Shell, entry.strip_prefix("Bash(")?.strip_suffix(')')?),
        };
        let pattern = pattern.strip_suffix(":*").map_or(pattern.into(), |start| format!("{start} *"));
        (!pattern.trim_end_matches('*').contains('*')).then_some(Self { action, pattern })
    }

    fn covers(&self, action: Action, command: &str) -> bool {
        let starts = |start: &str| command.starts_with(start) || command == start.trim_end();
        self.action == action && self.pattern.strip_suffix('*').map_or(command == self.pattern, starts)
    }
}

pub fn skips_permissions(launch: &Launch) -> bool {
    launch.permission_mode == "bypassPermissions"
}

/// What the role's access and mode say, before its lists of tools.
pub fn by_mode(launch: &Launch, action: Action) -> Verdict {
    match (action, launch.permission_mode.as_str()) {
        _ if !within_access(launch, action) => Verdict::Deny,
        (Action::Read, _) | (_, "bypassPermissions") => Verdict::Allow,
        (Action::Edit, "auto" | "acceptEdits") | (Action::Shell | Action::Fetch, "auto") => Verdict::Allow,
        (_, "dontAsk" | "plan") => Verdict::Deny,
        _ => Verdict::Ask,
    }
}

/// Whether a list of allowed tools can give the role this action at all.
pub fn within_access(launch: &Launch, action: Action) -> bool {
    !matches!((action, launch.access), (Action::Edit, Access::Read | Access::Inspect) | (Action::Shell, Access::Read))
}

/// `script` is the command line of a shell action.
pub fn judge(launch: &Launch, action: Action, script: &str) -> Verdict {
    let commands = shell::commands(script).filter(|commands| action == Action::Shell && !commands.is_empty());
    let commands = commands.map_or(vec![script.into()], |all| all.iter().map(|one| one.words.join(" ")).collect());
    let listed = |entries: &[String], command: &str| {
        entries.iter().filter_map(|entry| Rule::parse(entry)).any(|rule| rule.covers(action, command))
    };
    if commands.iter().any(|command| listed(&launch.disallowed_tools, command)) {
        Verdict::Deny
    } else if within_access(launch, action) && commands.iter().all(|command| listed(&launch.allowed_tools, command)) {
        Verdict::Allow
    } else {
        by_mode(launch, action)
    }
}

/// Says in the chat which entries of the role's lists this harness does not apply.
pub fn note_unapplied(launch: &Launch, port: &Port, name: &str, applies: fn(&str) -> bool) {
    let entries = launch.allowed_tools.iter().chain(&launch.disallowed_tools).map(String::as_str);
    let unapplied: Vec<_> = entries.filter(|entry| !applies(entry)).collect();
    if !unapplied.is_empty() && launch.resume.is_none() {
        port.notice(format!("{name} does not apply these allowed or disallowed tools: {}.", unapplied.join(", ")));
    }
}
