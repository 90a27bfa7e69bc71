//! The servers that the user has set `gh`, `glab` and `tea` up for, read from their files and variables.

use std::path::PathBuf;

use muster_protocol::messages::ForgeKind;
use yaml_rust2::{Yaml, YamlLoader};

use super::address::{Address, without_port};
use crate::machine::Machine;

#[derive(Clone)]
pub struct Server {
    pub forge: ForgeKind,
    /// Its `path` is the folder that the server is installed in.
    pub address: Address,
    ssh_host: String,
    /// The tokens in the environment are meant for this one.
    pub has_variables: bool,
    /// Muster calls only Gitea itself, and so reads no other token.
    pub access: Option<Access>,
}

#[derive(Clone)]
pub struct Access {
    pub url: String,
    pub token: String,
    /// The user has told `tea` not to check this server's certificate.
    pub is_insecure: bool,
}

impl Server {
    fn new(forge: ForgeKind, url: &str) -> Option<Self> {
        Some(Self {
            forge,
            address: Address::of_server(url)?,
            ssh_host: String::new(),
            has_variables: false,
            access: None,
        })
    }

    pub fn serves(&self, remote: &Address) -> bool {
        match remote.is_ssh {
            true => [&self.address.host, &self.ssh_host]
                .iter()
                .any(|it| without_port(it).eq_ignore_ascii_case(&remote.host)),
            false => self.address.host == remote.host,
        }
    }
}

/// Those that the environment names come first.
pub fn servers(machine: &Machine) -> Vec<Server> {
    let (gh, glab, tea) = (
        read(machine, "GH_CONFIG_DIR", "gh", "hosts.yml"),
        read(machine, "GLAB_CONFIG_DIR", "glab-cli", "config.yml"),
        read(machine, "", "tea", "config.yml"),
    );
    let text = |value: &Yaml| value.as_str().unwrap_or_default().to_owned();
    let entries = |map: &Yaml| map.as_hash().cloned().unwrap_or_default();
    let gitea = |url: String, token: String, is_insecure| {
        let url = if url.contains("://") { url.trim().into() } else { format!("https://{}", url.trim()) };
        let url = url.trim_end_matches('/').trim_end_matches("/api/v1");
        let server = Server::new(ForgeKind::Gitea, url)?;
        let access = Access { url: url.into(), token: token.trim().into(), is_insecure };
        Some(Server { access: Some(access).filter(|it| !it.token.is_empty()), ..server })
    };
    let gitlab_host = ["GITLAB_HOST", "GITLAB_URI", "GL_HOST"].iter().find_map(|name| machine.variable(name));
    let gitlab_host = gitlab_host.or(glab["host"].as_str().map(Into::into)).unwrap_or("gitlab.com".into());
    let of_variables = [
        machine.variable("GH_HOST").and_then(|host| Server::new(ForgeKind::GitHub, &host)),
        Server::new(ForgeKind::GitLab, &gitlab_host),
        machine
            .variable("GITEA_URL")
            .and_then(|url| gitea(url, machine.variable("GITEA_TOKEN").unwrap_or_default(), false)),
    ];
    let of_gh = entries(&gh).into_iter().filter_map(|(host, _)| Server::new(ForgeKind::GitHub, &text(&host)));
    let of_glab = entries(&glab["hosts"]).into_iter().filter_map(|(host, login)| {
        let server = Server::new(ForgeKind::GitLab, &format!("{}/{}", text(&host), text(&login["subfolder"])))?;
        Some(Server { ssh_host: text(&login["ssh_host"]), ..server })
    });
    let mut logins = tea["logins"].as_vec().cloned().unwrap_or_default();
    logins.sort_by_key(|login| login["default"].as_bool() != Some(true));
    let of_tea = logins.iter().filter_map(|login| {
        let server = gitea(text(&login["url"]), text(&login["token"]), login["insecure"].as_bool() == Some(true))?;
        Some(Server { ssh_host: text(&login["ssh_host"]), ..server })
    });
    let of_variables = of_variables.into_iter().flatten().map(|server| Server { has_variables: true, ..server });
    of_variables.chain(of_gh).chain(of_glab).chain(of_tea).collect()
}

/// A file that is missing or broken names no login. Its program says what is wrong with it.
fn read(machine: &Machine, variable: &str, folder: &str, file: &str) -> Yaml {
    let configs = machine.variable("XDG_CONFIG_HOME").map(PathBuf::from);
    let in_home = machine.variable("HOME").map(|home| PathBuf::from(home).join(".config"));
    let folders: Vec<_> = match machine.variable(variable) {
        Some(own) => vec![own.into()],
        None => configs.into_iter().chain(in_home).map(|configs| configs.join(folder)).collect(),
    };
    let text = folders.iter().find_map(|folder| std::fs::read_to_string(folder.join(file)).ok()).unwrap_or_default();
    YamlLoader::load_from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default().pop().unwrap_or(Yaml::Null)
}
