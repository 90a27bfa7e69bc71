//! OpenCode's command line, and the configuration that it merges over the user's for this process.

use std::process::Command;

use anyhow::Context;
use muster_protocol::messages::Launch;
use serde_json::{Value, json};

use crate::adapter::mcp_servers::{self, Server};
use crate::adapter::permissions::{self, Action, Rule, Verdict};
use crate::adapter::{CALL_TIMEOUT, Input, base_command, launch_file, muster_variables};
use crate::terminal_log;

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const PLUGIN: &str = include_str!("plugin.js");

pub fn command(launch: &Launch, session: Option<&str>, message: &Input) -> anyhow::Result<Command> {
    let mut command = configured(launch)?;
    // A title saves a model call.
    command.args(["run", "--format", "json", "--title", &format!("Muster {}", launch.agent)]);
    command.arg("--dir").arg(&launch.folder);
    for (flag, value) in [("-m", launch.model.as_str()), ("--variant", &launch.effort), ("-s", session.unwrap_or(""))] {
        if !value.is_empty() {
            command.args([flag, value]);
        }
    }
    command.args(permissions::skips_permissions(launch).then_some("--auto"));
    command.args(message.images.iter().map(|image| format!("--file={}", image.display())));
    Ok(command)
}

pub fn terminal_command(launch: &Launch, session: &str) -> anyhow::Result<Command> {
    let mut command = configured(launch)?;
    command.env("MUSTER_TERMINAL_LOG", terminal_log::file(launch)).arg(&launch.folder).args(["-s", session]);
    if !launch.model.is_empty() {
        command.args(["-m", &launch.model]);
    }
    command.args(permissions::skips_permissions(launch).then_some("--auto"));
    Ok(command)
}

fn configured(launch: &Launch) -> anyhow::Result<Command> {
    let muster = json!(launch.muster.to_string_lossy());
    let plugin = launch_file(launch, "plugin.js", &PLUGIN.replace(r#""MUSTER_PROGRAM""#, &muster.to_string()))?;
    let inherited = launch.env.get(CONFIG_VARIABLE).map_or(Ok(json!({})), |config| serde_json::from_str(config));
    let mut config = inherited.with_context(|| format!("{CONFIG_VARIABLE} is not JSON"))?;
    let ours = json!({
        "mcp": {"muster": {
            "type": "local",
            "command": [muster, "gateway"],
            "environment": muster_variables(launch),
            "timeout": CALL_TIMEOUT.as_millis(),
        }},
        "instructions": [launch_file(launch, "skill.md", &launch.skill)?.to_string_lossy()],
        "plugin": [plugin.to_string_lossy()],
        "permission": permission(launch),
        // Otherwise one refusal ends the run, with exit 0.
        "experimental": {"continue_loop_on_deny": true},
    });
    merge(&mut config, ours);
    for (name, server) in mcp_servers::of(launch) {
        merge(&mut config, json!({"mcp": {name: mcp_entry(server)}}));
    }

    let mut command = base_command(launch);
    command.env(CONFIG_VARIABLE, config.to_string());
    Ok(command)
}

/// A local server inherits the whole environment.
fn mcp_entry(server: Server) -> Value {
    match server {
        Server::Local { program, arguments, .. } => {
            let words = [vec![program], arguments].concat();
            json!({"type": "local", "command": words})
        }
        Server::Remote { url, token_variable } => {
            let token = token_variable.map(|variable| ("Authorization", format!("Bearer {{env:{variable}}}")));
            json!({"type": "remote", "url": url, "headers": Value::from_iter(token)})
        }
    }
}

/// What the mode allows is left to the user's own rules, which by default allow it. Headless, `ask` means no.
fn permission(launch: &Launch) -> Value {
    // A subagent's tokens are missing from the output.
    let mut permission = json!({"task": "deny"});
    for folder in &launch.readable {
        permission["external_directory"][format!("{}/*", folder.display())] = json!("allow");
    }
    for (action, name) in [(Action::Shell, "bash"), (Action::Edit, "edit"), (Action::Fetch, "webfetch")] {
        let mut set = |pattern: &str, decision: &str| match action {
            Action::Shell => permission[name][pattern] = json!(decision),
            _ => permission[name] = json!(decision),
        };
        if !permissions::within_access(launch, action) {
            set("*", "deny");
            continue;
        }
        if permissions::by_mode(launch, action) != Verdict::Allow {
            set("*", "ask");
        }
        for (entries, decision) in [(&launch.allowed_tools, "allow"), (&launch.disallowed_tools, "deny")] {
            let rules = entries.iter().filter_map(|entry| Rule::parse(entry)).filter(|rule| rule.action == action);
            rules.for_each(|rule| set(&rule.pattern, decision));
        }
    }
    permission
}

fn merge(into: &mut Value, addition: Value) {
    match (into, addition) {
        (Value::Object(into), Value::Object(addition)) => {
            addition.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(into), Value::Array(addition)) => into.extend(addition),
        (into, addition) => *into = addition,
    }
}
