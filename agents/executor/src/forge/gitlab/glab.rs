//! GitLab's API, through the user's own `glab`. `glab mr merge` arms auto-merge, so only `glab api` is used.

use anyhow::{Result, bail};
use muster_protocol::messages::ForgeKind;
use serde_json::Value;

use crate::forge::api::{self, Api, Response, Unusable};
use crate::forge::logins;
use crate::shell::Shell;

/// `glab` sends these to whichever host it is asked to call.
const TOKENS: [&str; 3] = ["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"];

pub struct Glab<'a> {
    shell: &'a Shell,
    host: String,
    /// The host, and the folder on it if the user's own variable names one.
    target: String,
    owns_variables: bool,
}

impl<'a> Glab<'a> {
    pub fn new(shell: &'a Shell, host: &str) -> Result<Self> {
        shell.find("glab").map_err(|missing| Unusable(missing.to_string()))?;
        let servers = logins::servers(&shell.machine);
        let server = servers.iter().find(|it| it.forge == ForgeKind::GitLab && it.address.host == host);
        if server.is_none() && host != "gitlab.com" {
            bail!(Unusable(format!("`glab` is not logged in to {host}. Run `glab auth login --hostname {host}`.")));
        }
        let of_variables = server.filter(|server| server.has_variables);
        let target = format!("{host}/{}", of_variables.map_or("", |server| &server.address.path));
        Ok(Self {
            shell,
            host: host.into(),
            target: target.trim_end_matches('/').into(),
            owns_variables: of_variables.is_some(),
        })
    }
}

impl Api for Glab<'_> {
    fn host(&self) -> &str {
        &self.host
    }

    fn login_advice(&self) -> String {
        format!("Run `glab auth login --hostname {}`.", self.host)
    }

    fn exchange(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        // `--hostname` refuses a port. Outside a repository, no remote can take the variable's place.
        let call = self.shell.call("glab", "/".as_ref(), ["api", path]).env("GITLAB_HOST", &self.target);
        let call = call.env("GLAB_CHECK_UPDATE", "false").env("GLAB_SEND_TELEMETRY", "false");
        let call = TOKENS.into_iter().filter(|_| !self.owns_variables).fold(call, |call, name| call.env(name, ""));
        api::read(&self.host, &api::run(call, method, body, method != "GET")?)
    }
}
