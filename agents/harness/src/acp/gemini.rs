//! What Gemini CLI needs beyond the protocol.

use std::io;
use std::process::Command;

use anyhow::anyhow;
use muster_protocol::messages::{Launch, Usage};
use serde_json::{Value, json};

use crate::adapter::permissions::{self, Action, Rule, Verdict};
use crate::adapter::project_file::ProjectFile;
use crate::adapter::{Json, Port, launch_file, mcp_servers, muster_variables, tokens};
use crate::guard;
use crate::terminal_log;

const SETTINGS_FILE: &str = ".gemini/settings.json";

/// The guard sees only what Gemini asks about, so it must ask about every command, whatever else allows them.
const ALWAYS_ASK: &str = "[[rule]]\ntoolName = \"run_shell_command\"\ndecision = \"ask_user\"\npriority = 990\n";

pub fn configure(command: &mut Command, launch: &Launch) -> anyhow::Result<()> {
    command.args(["--acp", "--approval-mode", "default"]);
    command.arg("--admin-policy").arg(launch_file(launch, "policy.toml", ALWAYS_ASK)?);
    place(command, launch);
    Ok(())
}

/// Outside the protocol, only the folder's settings file can give it the gateway and the guard.
pub fn configure_terminal(command: &mut Command, launch: &Launch, session: &str) -> anyhow::Result<ProjectFile> {
    let mode = match permissions::by_mode(launch, Action::Edit) {
        _ if permissions::skips_permissions(launch) => "yolo",
        Verdict::Allow => "auto_edit",
        Verdict::Ask | Verdict::Deny => "default",
    };
    command.args(["--resume", session, "--approval-mode", mode]);
    command.arg("--admin-policy").arg(launch_file(launch, "policy.toml", &denials(launch))?);
    place(command, launch);

    let mut servers = mcp_servers::as_json(launch, |url| json!({"httpUrl": url}));
    let gateway =
        json!({"command": launch.muster.to_string_lossy(), "args": ["gateway"], "env": muster_variables(launch)});
    servers.insert("muster".into(), gateway);
    servers.values_mut().for_each(|server| server["trust"] = json!(true));
    let hook = |line: String| json!([{"type": "command", "command": line}]);
    let mut settings = effort_settings(launch).unwrap_or(json!({}));
    settings["mcpServers"] = servers.into();
    settings["hooksConfig"] = json!({"enabled": true});
    settings["hooks"] = json!({
        "BeforeAgent": [{"hooks": hook(terminal_log::hook_line(launch))}],
        "BeforeTool": [{"matcher": "run_shell_command", "hooks": hook(guard::hook_line(&launch.muster, &[guard::ANTIGRAVITY_FLAG]))}],
    });
    ProjectFile::place(launch, SETTINGS_FILE, &settings.to_string()).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            anyhow!("Muster needs {SETTINGS_FILE} for it, and never replaces the project's own")
        }
        _ => anyhow!("cannot write {SETTINGS_FILE}: {error}"),
    })
}

/// What the role may not do, as a policy. Headless, Muster refuses these when it is asked.
fn denials(launch: &Launch) -> String {
    let beyond_access =
        [Action::Edit, Action::Shell].into_iter().filter(|action| !permissions::within_access(launch, *action));
    let listed = launch.disallowed_tools.iter().filter_map(|entry| Rule::parse(entry));
    let rules = beyond_access.map(|action| Rule { action, pattern: "*".into() }).chain(listed);
    let denial = |Rule { action, pattern }| {
        let tools = match action {
            Action::Edit => json!(["write_file", "replace"]),
            Action::Fetch => json!(["web_fetch", "google_web_search"]),
            Action::Shell | Action::Read | Action::Other => json!("run_shell_command"),
        };
        let start = Some(pattern.trim_end_matches(['*', ' '])).filter(|start| !start.is_empty());
        let start = start.map(|start| format!("commandPrefix = {}\n", json!(start))).unwrap_or_default();
        format!("[[rule]]\ntoolName = {tools}\n{start}decision = \"deny\"\npriority = 990\n")
    };
    rules.map(denial).collect()
}

/// A model call in Gemini CLI's transcript.
pub fn logged_call(record: &Value) -> Option<(&str, Usage)> {
    let [input, cached, output, thoughts] =
        ["input", "cached", "output", "thoughts"].map(|kind| record["tokens"][kind].count());
    let usage = tokens::unpriced(input.saturating_sub(cached), cached, output + thoughts);
    Some((record["id"].as_str().filter(|_| record["type"] == "gemini")?, usage))
}

/// Its model, and the folders and servers that it may use.
fn place(command: &mut Command, launch: &Launch) {
    // In an untrusted folder it starts no MCP server. `muster start` is the user's word of trust.
    command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    command.args(mcp_servers::names(launch).flat_map(|name| ["--allowed-mcp-server-names", name]));
    if !launch.model.is_empty() {
        command.args(["-m", &launch.model]);
    }
    for folder in launch.readable.iter().filter(|folder| folder.is_dir()) {
        command.arg("--include-directories").arg(folder);
    }
}

/// Effort has no flag, and only the models from Gemini 3 on have thinking levels.
fn effort_settings(launch: &Launch) -> Option<Value> {
    if launch.effort.is_empty() || !launch.model.starts_with("gemini-") || launch.model.starts_with("gemini-2") {
        return None;
    }
    let config = json!({"generateContentConfig": {"thinkingConfig": {"thinkingLevel": launch.effort.to_uppercase()}}});
    Some(json!({"modelConfigs": {"customOverrides": [{"match": {"model": launch.model}, "modelConfig": config}]}}))
}

pub fn effort_file(launch: &Launch, port: &Port) -> Option<ProjectFile> {
    let settings = effort_settings(launch)?;
    let unset =
        |error| port.notice(format!("The effort was not set, since that takes .gemini/settings.json: {error}."));
    ProjectFile::place(launch, SETTINGS_FILE, &settings.to_string()).map_err(unset).ok()
}
