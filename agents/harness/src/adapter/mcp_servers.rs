//! The role's other MCP servers, in a form from which each adapter words its own.
//!
//! A secret is passed by its variable's name wherever the words end up in a file or on a command line.

use muster_protocol::messages::Launch;
use muster_protocol::paths::expand_home;
use serde_json::{Map, Value, json};

use super::Port;

pub enum Server<'a> {
    Local { program: String, arguments: Vec<String>, variables: Vec<&'a str> },
    Remote { url: &'a str, token_variable: Option<&'a str> },
}

/// Only the variables that the harness has are named, since some harnesses refuse to start over a missing one.
pub fn of(launch: &Launch) -> impl Iterator<Item = (&str, Server<'_>)> {
    launch.mcp_servers.iter().filter_map(|(name, server)| {
        let is_set = |variable: &&str| launch.env.contains_key(*variable);
        if !server.url.is_empty() {
            let token_variable = Some(server.token_env.as_str()).filter(is_set);
            return Some((name.as_str(), Server::Remote { url: &server.url, token_variable }));
        }
        let mut words =
            shell_words::split(&server.command).ok()?.into_iter().map(|word| match word.starts_with("~/") {
                true => expand_home(word, launch.env.get("HOME")).display().to_string(),
                false => word,
            });
        let variables = server.env.iter().map(String::as_str).filter(is_set).collect();
        Some((name.as_str(), Server::Local { program: words.next()?, arguments: words.collect(), variables }))
    })
}

/// Entries for `mcpServers`, where `${NAME}` stands for a variable. Harnesses differ in how they give a URL.
pub fn as_json(launch: &Launch, remote: impl Fn(&str) -> Value) -> Map<String, Value> {
    let entry = |server| match server {
        Server::Local { program, arguments, variables } => {
            let env = Value::from_iter(variables.into_iter().map(|name| (name, format!("${{{name}}}"))));
            json!({"command": program, "args": arguments, "env": env})
        }
        Server::Remote { url, token_variable } => {
            let mut entry = remote(url);
            if let Some(variable) = token_variable {
                entry["headers"] = json!({"Authorization": format!("Bearer ${{{variable}}}")});
            }
            entry
        }
    };
    of(launch).map(|(name, server)| (name.into(), entry(server))).collect()
}

/// Muster's own server, then the others.
pub fn names(launch: &Launch) -> impl Iterator<Item = &str> {
    std::iter::once("muster").chain(launch.mcp_servers.keys().map(String::as_str))
}

pub fn note_missing_variables(launch: &Launch, port: &Port) {
    for (name, server) in launch.mcp_servers.iter().filter(|_| launch.resume.is_none()) {
        let wanted = server.env.iter().chain([&server.token_env]).filter(|variable| !variable.is_empty());
        for variable in wanted.filter(|variable| !launch.env.contains_key(*variable)) {
            let fix = match launch.withheld_keys.contains(variable) {
                true => "Name it in `pass_env` under [team].",
                false => "Export it, then start the team from that shell.",
            };
            port.notice(format!("The MCP server {name} does not get {variable}. {fix}"));
        }
    }
}
