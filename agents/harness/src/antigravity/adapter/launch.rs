//! `agy`'s command line, and the two files through which it gets the gateway and the guard.

use std::io;
use std::process::Command;

use anyhow::anyhow;
use muster_protocol::messages::Launch;
use serde_json::{Value, json};

use crate::adapter::permissions::{self, Action, Verdict};
use crate::adapter::project_file::ProjectFile;
use crate::adapter::{base_command, mcp_servers, muster_variables};
use crate::guard;

/// Without a timeout, some versions retry a usage limit for ever.
const TURN_TIMEOUT: &str = "4h";

pub fn command(launch: &Launch, conversation: Option<&str>) -> Command {
    let mut command = base_command(launch);
    command.args(["--input-format", "stream-json", "--output-format", "stream-json", "--print-timeout", TURN_TIMEOUT]);
    // It then reads its login from a file, and not from the keyring that the sandbox hides.
    command.envs(launch.sandbox.is_some().then_some(("SSH_CLIENT", "1")));
    // Headless, its working folder is no workspace without this, and the guard and the gateway would not load.
    command.arg("--add-dir").arg(&launch.folder);
    // An id that ends in its effort takes no other, and a bare one needs it.
    let names_effort = ["-low", "-medium", "-high", "-xhigh", "-max"].iter().any(|end| launch.model.ends_with(end));
    let effort = if names_effort { "" } else { &launch.effort };
    for (flag, value) in
        [("--model", launch.model.as_str()), ("--effort", effort), ("--conversation", conversation.unwrap_or(""))]
    {
        if !value.is_empty() {
            command.args([flag, value]);
        }
    }
    if permissions::skips_permissions(launch) {
        command.arg("--dangerously-skip-permissions");
    } else if permissions::by_mode(launch, Action::Edit) == Verdict::Allow {
        command.args(["--mode", if launch.permission_mode == "auto" { "auto" } else { "accept-edits" }]);
    }
    command
}

/// Headless, each MCP call needs a grant. In the sandbox the agent has a copy of the user's settings to hold those.
fn grant_servers(launch: &Launch) -> io::Result<()> {
    const FILE: &str = "antigravity-cli/settings.json";
    let state = &crate::antigravity::DESCRIPTOR.state[0];
    let Some((users, own)) = state.path(&launch.env).zip(crate::state::own_folder(launch, state)) else {
        return Ok(());
    };
    let settings = std::fs::read(users.join(FILE)).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let mut settings = settings.filter(Value::is_object).unwrap_or(json!({}));
    let mut grants = settings["permissions"]["allow"].as_array().cloned().unwrap_or_default();
    grants.extend(mcp_servers::names(launch).map(|name| json!(format!("mcp({name}/*)"))));
    if !settings["permissions"].is_object() {
        settings["permissions"] = json!({});
    }
    settings["permissions"]["allow"] = grants.into();
    crate::state::write_below(&own, FILE, settings.to_string().as_bytes())
}

pub fn project_files(launch: &Launch) -> anyhow::Result<Vec<ProjectFile>> {
    grant_servers(launch)?;
    let server =
        json!({"command": launch.muster.to_string_lossy(), "args": ["gateway"], "env": muster_variables(launch)});
    let hook = json!({"type": "command", "command": guard::hook_line(&launch.muster, &[guard::ANTIGRAVITY_FLAG])});
    let mut servers = mcp_servers::as_json(launch, |url| json!({"serverUrl": url}));
    // It is not known to expand `${NAME}`, which would then replace the value that a server inherits.
    servers.values_mut().filter_map(|server| server.as_object_mut()).for_each(|server| drop(server.remove("env")));
    servers.insert("muster".into(), server);
    let files = [
        (".agents/mcp_config.json", json!({"mcpServers": servers})),
        (".agents/hooks.json", json!({"muster-guard": {"PreToolUse": [{"matcher": "run_command", "hooks": [hook]}]}})),
    ];
    let place = |(name, content): (&str, serde_json::Value)| {
        ProjectFile::place(launch, name, &content.to_string()).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => {
                anyhow!("Muster needs {name} and never replaces the project's own, so run this role on another harness")
            }
            io::ErrorKind::ResourceBusy => {
                anyhow!("another Antigravity agent works in this folder, so run this role on another harness")
            }
            _ => anyhow!("cannot write {name}: {error}"),
        })
    };
    files.into_iter().map(place).collect()
}
