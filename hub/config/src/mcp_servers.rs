//! A role's other MCP servers: `[team.skills.<role>.mcp_servers.<name>]`.

use std::collections::{BTreeMap, BTreeSet};

use muster_protocol::messages::{McpServer, Origin, SetMcpServer, SetSetting, SettingValue};
use muster_protocol::{Code, Refusal, Role};

use super::layer::Layer;
use super::resolve::Layers;
use super::save::Edit;

impl Layers {
    /// A project's server replaces the user's of that name whole, so it cannot borrow that one's token for its own URL.
    pub(super) fn mcp_servers(&self, role: &Role) -> BTreeMap<String, (McpServer, Origin)> {
        let layers = [(&self.user, Origin::UserRole), (&self.project, Origin::ProjectRole)];
        let servers = layers.into_iter().flat_map(|(layer, origin)| {
            let usable = servers_of(layer, role).filter(|(name, server)| fault(name, server).is_none());
            usable.map(move |(name, server)| (name.to_owned(), (server, origin)))
        });
        servers.collect()
    }

    pub(super) fn mcp_server_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for layer in [&self.user, &self.project] {
            for role in &layer.roles {
                warnings.extend(servers_of(layer, role).filter_map(|(name, server)| {
                    Some(layer.warning(&table(role, name), &format!("is ignored. {}", fault(name, &server)?)))
                }));
            }
        }
        warnings
    }

    pub fn mcp_server_edits(&self, request: &SetMcpServer) -> Result<Vec<Edit>, Refusal> {
        let SetMcpServer { role, name, server, scope } = request;
        let refused = |hint: &str| Refusal::new(Code::Invalid, format!("The server {name:.80?} was not saved."), hint);
        let name: Role = name.parse().map_err(|_| refused("A name has up to 64 letters, digits and dashes."))?;
        if let Some(fault) = server.as_ref().and_then(|server| fault(name.as_str(), server)) {
            return Err(refused(fault));
        }
        let McpServer { command, url, env, token_env } = server.clone().unwrap_or_default();
        let values = [("command", command), ("url", url), ("env", env.join("\n")), ("token_env", token_env)];
        let edits = values.map(|(key, value)| {
            let key = format!("{}.{key}", table(role, name.as_str()));
            self.setting_edits(&SetSetting { scope: *scope, key, value: Some(SettingValue::Text(value)) })
        });
        Ok(edits.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

fn table(role: &Role, name: &str) -> String {
    format!("team.skills.{role}.mcp_servers.{name}")
}

fn servers_of<'a>(layer: &'a Layer, role: &Role) -> impl Iterator<Item = (&'a str, McpServer)> + use<'a> {
    let start = table(role, "");
    let names: BTreeSet<_> =
        layer.values.keys().filter_map(|path| path.strip_prefix(&start)?.split('.').next()).collect();
    names.into_iter().map(move |name| {
        let text = |key| layer.values.get(&format!("{start}{name}.{key}")).map(ToString::to_string).unwrap_or_default();
        let env = text("env").split([',', ' ', '\n']).filter(|name| !name.is_empty()).map(Into::into).collect();
        (name, McpServer { command: text("command"), url: text("url"), env, token_env: text("token_env") })
    })
}

fn fault(name: &str, McpServer { command, url, env, token_env }: &McpServer) -> Option<&'static str> {
    let is_variable = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (command, url) = (command.trim(), url.trim());
    Some(if name == "muster" {
        "That name is Muster's own. Choose another."
    } else if command.is_empty() == url.is_empty() {
        "Give it either a `command` or a `url`."
    } else if !command.is_empty() && !shell_words::split(command).is_ok_and(|words| !words.is_empty()) {
        "Its `command` is not a command line. Check the quotes."
    } else if !url.is_empty() && !["http://", "https://"].iter().any(|scheme| url.starts_with(scheme)) {
        "Its `url` must start with https:// or http://."
    } else if !env.iter().chain([token_env]).all(is_variable) {
        "`env` and `token_env` take the names of variables, without their values."
    } else {
        return None;
    })
}
