//! Claude Code's command line and settings.

use std::path::Path;
use std::process::Command;

use muster_protocol::messages::{Access, Launch};
use serde_json::{Value, json};

use crate::adapter::{base_command, launch_file, mcp_servers, muster_variables};
use crate::claude::{DESCRIPTOR, names_key, read_settings, user_settings};
use crate::guard;
use crate::terminal_log;

pub enum Start<'a> {
    New(&'a str),
    Resume(&'a str),
    /// Resumes in its own terminal UI.
    Terminal(&'a str),
}

pub fn command(launch: &Launch, start: Start) -> anyhow::Result<Command> {
    refuse_gateway_without_key(launch)?;
    let mut settings = claude_settings(&launch.muster, launch.rtk.as_deref());
    // `--add-dir` would let it write there too.
    let reads = launch.readable.iter().map(|folder| format!("Read(/{}/**)", folder.display()));
    settings["permissions"] = json!({"allow": reads.collect::<Vec<_>>()});
    let is_headless = !matches!(start, Start::Terminal(_));
    if !is_headless {
        settings["hooks"]["SessionStart"][0]["hooks"][0]["command"] = json!(terminal_log::hook_line(launch));
    }
    let mut servers = claude_mcp_config(&launch.muster);
    servers["mcpServers"]["muster"]["env"] = json!(muster_variables(launch));
    for (name, server) in mcp_servers::as_json(launch, |url| json!({"type": "http", "url": url})) {
        servers["mcpServers"][name] = server;
    }

    let mut command = base_command(launch);
    command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    if is_headless {
        command.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        command.args(["--include-partial-messages", "--permission-prompt-tool", "stdio"]);
    }
    command.args(["--permission-mode", &launch.permission_mode, "--tools", tools(launch.access)]);
    command.arg("--settings").arg(launch_file(launch, "settings.json", &settings.to_string())?);
    command.arg("--mcp-config").arg(launch_file(launch, "mcp.json", &servers.to_string())?);
    command.arg("--append-system-prompt-file").arg(launch_file(launch, "skill.md", &launch.skill)?);
    command.args(["--system-prompt-snapshot", "off"]);
    command.arg("--allowedTools").args(mcp_servers::names(launch).map(|name| format!("mcp__{name}")));
    command.args(&launch.allowed_tools);
    if !launch.disallowed_tools.is_empty() {
        command.arg("--disallowedTools").args(&launch.disallowed_tools);
    }
    // Headless, a project's `.mcp.json` servers start unasked. Other servers load only for a role that names one.
    if !launch.allowed_tools.iter().any(|tool| tool.starts_with("mcp__") && !tool.starts_with("mcp__muster")) {
        command.arg("--strict-mcp-config");
    }
    for (flag, value) in [("--model", &launch.model), ("--effort", &launch.effort)] {
        if !value.is_empty() {
            command.args([flag, value]);
        }
    }
    if launch.compact_window > 0 {
        command.args(["--autocompact", &launch.compact_window.to_string()]);
    }
    command.args(match start {
        Start::New(id) => ["--session-id", id],
        Start::Resume(id) | Start::Terminal(id) => ["--resume", id],
    });
    // Unlike the cost that it reports, this cap starts from zero after a resume.
    if let Some(budget) = launch.budget.cost.filter(|_| is_headless) {
        command.args(["--max-budget-usd", &budget.to_string()]);
    }
    Ok(command)
}

/// An address in Claude Code's own settings cannot be withheld with its key, and would be sent the saved login.
fn refuse_gateway_without_key(launch: &Launch) -> anyhow::Result<()> {
    let users = user_settings(&launch.env);
    let projects =
        ["settings.json", "settings.local.json"].map(|it| read_settings(&launch.folder.join(".claude").join(it)));
    let keys = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"];
    let has_key =
        keys.iter().any(|key| launch.env.contains_key(*key)) || projects.iter().chain([&users]).any(names_key);
    let has_subscription = launch.env.contains_key("CLAUDE_CODE_OAUTH_TOKEN")
        || DESCRIPTOR.state[0].path(&launch.env).is_some_and(|it| it.join(".credentials.json").exists());
    let names_gateway = |settings: &serde_json::Value| settings["env"]["ANTHROPIC_BASE_URL"].is_string();
    let withheld = keys.into_iter().find(|key| launch.withheld_keys.iter().any(|it| it == key));
    // A user whose own settings name a gateway, and who has no key for it, sends it their login by choice.
    let is_unwanted = (names_gateway(&users) && withheld.is_some()) || projects.iter().any(names_gateway);
    anyhow::ensure!(
        has_key || !has_subscription || !is_unwanted,
        "its settings name a gateway, which would be sent your subscription's login. Name {} in `[team] pass_env`",
        withheld.unwrap_or(keys[0])
    );
    Ok(())
}

/// No list has subagents, schedules or worktrees: those would outlive a turn or escape the accounts.
fn tools(access: Access) -> &'static str {
    match access {
        Access::Read => "Read,Grep,Glob,AskUserQuestion",
        Access::Inspect => "Bash,Read,Grep,Glob,WebFetch,WebSearch,Skill,AskUserQuestion",
        Access::Edit => "Bash,Read,Edit,Write,NotebookEdit,Grep,Glob,WebFetch,WebSearch,Skill,AskUserQuestion",
    }
}

/// The hooks that Muster gives Claude Code, for its `--settings`.
pub fn claude_settings(muster: &Path, rtk: Option<&Path>) -> Value {
    let quoted = |program: &Path| shell_words::quote(&program.to_string_lossy()).into_owned();
    let guard =
        json!({"type": "command", "command": guard::hook_line(muster, &[]), "timeout": 30, "onFailure": "block"});
    let rtk = rtk.map(|rtk| json!({"type": "command", "command": format!("{} hook claude", quoted(rtk))}));
    let canary = json!({"type": "command", "command": format!("{} hook {}", quoted(muster), guard::CANARY_FLAG)});
    json!({
        // Otherwise a project's own settings could turn these hooks off.
        "disableAllHooks": false,
        "hooks": {
            "SessionStart": [{"hooks": [canary]}],
            "PreToolUse": [{"matcher": "Bash", "hooks": std::iter::once(guard).chain(rtk).collect::<Vec<_>>()}],
        },
    })
}

/// Muster's gateway, for Claude Code's `--mcp-config`.
pub fn claude_mcp_config(muster: &Path) -> Value {
    json!({"mcpServers": {"muster": {"command": muster.to_string_lossy(), "args": ["gateway"], "alwaysLoad": true}}})
}
