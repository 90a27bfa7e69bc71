//! An MCP client of Context7's own server, which runs for one round of look-ups.

use std::path::Path;
use std::process::Stdio;

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use super::manifests::Library;
use crate::machine::Machine;

const API_KEY: &str = "CONTEXT7_API_KEY";
const ID_LABEL: &str = "- Context7-compatible library ID: ";
/// The server sends this as an ordinary result.
const NO_DOCS: &str = "Documentation not found";

pub struct Context7 {
    client: RunningService<RoleClient, ()>,
    _server: Server,
}

/// `npx` starts the server as a child of its own, so the whole process group is ended.
struct Server(tokio::process::Child);

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            // It fails only if they have all ended.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Context7 {
    /// It runs in `folder`, since in a worktree the project's `.npmrc` would choose what `npx` runs.
    pub async fn start(machine: &Machine, command_line: &str, folder: &Path) -> Result<Self, String> {
        let words = shell_words::split(command_line).unwrap_or_default();
        let (name, arguments) = words.split_first().ok_or("`library_docs.command` is not a command line.")?;
        let missing = || format!("{name} was not found. Install Node.js 20 or later, or set `library_docs.command`.");
        let mut command = machine.command(machine.locate(name).ok_or_else(missing)?);
        let (_, keys) = machine.harness_env(None, &[]);
        for key in keys.iter().filter(|key| *key != API_KEY) {
            command.env_remove(key);
        }
        // It runs outside the sandbox, and agents can write in npm's usual cache.
        command.env_remove("NPM_CONFIG_CACHE").env("npm_config_cache", folder.join("npm"));
        command.args(arguments).current_dir(folder).process_group(0);
        let log = folder.join("server.log");
        let unstarted = |error: &dyn std::error::Error| {
            format!("Context7's server ({name}) did not start: {error}. See {}.", log.display())
        };
        let stderr = std::fs::File::create(&log).map_err(|error| unstarted(&error))?;
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn();
        let mut server = Server(spawned.map_err(|error| unstarted(&error))?);
        let pipes = server.0.stdout.take().zip(server.0.stdin.take()).expect("both were piped");
        Ok(Self { client: ().serve(pipes).await.map_err(|error| unstarted(&error))?, _server: server })
    }

    /// `None` if Context7 has nothing on it.
    pub async fn docs(&self, Library { name, language }: &Library) -> Result<Option<String>, String> {
        let query = format!("{name} ({language}): setup, main API and common usage");
        let matches = self.call("resolve-library-id", json!({"libraryName": name, "query": query})).await?;
        // The best match comes first.
        let Some(id) = matches.lines().find_map(|line| line.strip_prefix(ID_LABEL)) else { return Ok(None) };
        let docs = self.call("query-docs", json!({"libraryId": id.trim(), "query": query})).await?;
        Ok((!docs.starts_with(NO_DOCS)).then(|| format!("Context7 library {}\n\n{docs}", id.trim())))
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> Result<String, String> {
        let call = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let result =
            self.client.call_tool(call).await.map_err(|error| format!("Context7's {tool} failed: {error}."))?;
        let texts: Vec<_> = result.content.iter().filter_map(|part| Some(part.as_text()?.text.as_str())).collect();
        match result.is_error {
            Some(true) => Err(format!("Context7 refused {tool}: {:.300}", texts.join(" "))),
            _ => Ok(texts.join("\n")),
        }
    }
}
