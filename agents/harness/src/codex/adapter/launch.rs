//! Codex's command line. Each setting is an override for this process, so its `config.toml` stays as it is.

use std::process::Command;

use muster_platform::sandbox::Sandbox;
use muster_protocol::messages::{Access, Launch};
use serde_json::json;

use crate::adapter::mcp_servers::{self, Server};
use crate::adapter::permissions::{self, Action, Verdict};
use crate::adapter::{CALL_TIMEOUT, Input, base_command, muster_variables};
use crate::guard;

/// Codex lists MCP tools only on demand.
const FINDING_TOOLS: &str =
    "`report` and `task_get` are tools of the MCP server `muster`. If you do not see them, search your tools.";

pub fn command(launch: &Launch, thread: Option<&str>, message: &Input) -> Command {
    let mut command = base_command(launch);
    command.args(["exec", "--json", "--skip-git-repo-check"]);
    configure(&mut command, launch);
    if let Some(thread) = thread {
        command.args(["resume", thread]);
    }
    command.args(message.images.iter().map(|image| format!("--image={}", image.display()))).arg("-");
    command
}

pub fn terminal_command(launch: &Launch, thread: &str) -> Command {
    let mut command = base_command(launch);
    // Its shared daemon would run the agent's commands outside the runner, and so as the user.
    command.args(["resume", "--no-daemon", "--cd"]).arg(&launch.folder);
    configure(&mut command, launch);
    command.arg(thread);
    command
}

fn configure(command: &mut Command, launch: &Launch) {
    // Without the flag, a hook that the user has not reviewed in Codex is skipped in silence.
    command.arg("--dangerously-bypass-hook-trust");
    let may_edit = permissions::by_mode(launch, Action::Edit) == Verdict::Allow;
    if permissions::skips_permissions(launch) {
        command.arg("--dangerously-bypass-approvals-and-sandbox");
    } else {
        let own_sandbox = match &launch.sandbox {
            // Its own could not start there, and every command would fail. Muster's stands in for it.
            Some(ours) if !ours.nests && (may_edit || launch.access != Access::Edit) => "danger-full-access",
            // A reviewer's folder is writable only if it is a throwaway copy.
            Some(ours) if launch.access == Access::Inspect && ours.writable().any(|it| it == launch.folder) => {
                "workspace-write"
            }
            _ if may_edit => "workspace-write",
            _ => "read-only",
        };
        command.args(["-s", own_sandbox, "-c", "approval_policy=\"never\""]);
        // Its own sandbox would keep a build from the caches that ours allows.
        let allowed = launch.sandbox.iter().flat_map(Sandbox::writable).filter(|_| own_sandbox == "workspace-write");
        for folder in allowed.filter(|path| path.is_dir() && !launch.folder.starts_with(path)) {
            command.arg("--add-dir").arg(folder);
        }
    }
    if !launch.model.is_empty() {
        command.args(["-m", &launch.model]);
    }

    // A JSON string is a TOML string too.
    let variables = muster_variables(launch).into_iter().map(|(name, value)| format!("{name}={}", json!(value)));
    let server = format!(
        "{{command={},args=[\"gateway\"],env={{{}}},required=true,startup_timeout_sec=60,tool_timeout_sec={},\
         default_tools_approval_mode=\"approve\"}}",
        json!(launch.muster.to_string_lossy()),
        variables.collect::<Vec<_>>().join(","),
        CALL_TIMEOUT.as_secs(),
    );
    let hook = json!(guard::hook_line(&launch.muster, &[]));
    let settings = [
        Some(format!("developer_instructions={}", json!(format!("{}\n\n{FINDING_TOOLS}", launch.skill)))),
        Some(format!("mcp_servers.muster={server}")),
        Some(format!("hooks.PreToolUse=[{{matcher=\"Bash\",hooks=[{{type=\"command\",command={hook}}}]}}]")),
        Some("features.hooks=true".into()),
        (!launch.effort.is_empty()).then(|| format!("model_reasoning_effort={}", json!(launch.effort))),
    ];
    for setting in settings.iter().flatten() {
        command.args(["-c", setting]);
    }
    for (name, server) in mcp_servers::of(launch) {
        let place = match server {
            Server::Local { program, arguments, variables } => {
                format!("command={},args={},env_vars={}", json!(program), json!(arguments), json!(variables))
            }
            Server::Remote { url, token_variable: Some(token) } => {
                format!("url={},bearer_token_env_var={}", json!(url), json!(token))
            }
            Server::Remote { url, token_variable: None } => format!("url={}", json!(url)),
        };
        let rest = "startup_timeout_sec=60,default_tools_approval_mode=\"approve\"";
        command.args(["-c", &format!("mcp_servers.{name}={{{place},{rest}}}")]);
    }
}
