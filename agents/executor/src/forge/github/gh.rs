//! GitHub's API, through the user's own `gh`. Its `pr` commands choose a repository by themselves, merge over failed
//! checks and arm auto-merge, so none of them is used.

use anyhow::{Result, bail};
use muster_protocol::messages::ForgeKind;
use serde_json::{Value, json};

use crate::forge::api::{self, Api, Outage, Response, Unusable, items, text};
use crate::forge::logins;
use crate::shell::Shell;

/// `gh`'s exit status when nobody is logged in.
const NO_LOGIN: i32 = 4;
/// Without it newer versions refuse to print a log that has colours. Older ones do not know it.
const ALLOW_COLOURS: &str = "--allow-escape-sequences";
/// `gh` sends these to any host of their kind, in place of its saved login.
const TOKENS: [&str; 4] = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

pub struct Gh<'a> {
    shell: &'a Shell,
    host: String,
    is_logged_in: bool,
    owns_variables: bool,
}

impl<'a> Gh<'a> {
    pub fn new(shell: &'a Shell, host: &str) -> Result<Self> {
        shell.find("gh").map_err(|missing| Unusable(missing.to_string()))?;
        let servers = logins::servers(&shell.machine);
        let server = servers.iter().find(|it| it.forge == ForgeKind::GitHub && it.address.host == host);
        let is_usual =
            host == "github.com" && !shell.machine.variable("GH_HOST").is_some_and(|it| it.ends_with(".ghe.com"));
        let owns_variables = is_usual || server.is_some_and(|server| server.has_variables);
        Ok(Self { shell, host: host.into(), is_logged_in: server.is_some() || is_usual, owns_variables })
    }

    /// The whole answer. Its `errors` are left to the caller, but for those that pass by themselves.
    pub fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let answer = self.write("POST", "graphql", json!({"query": query, "variables": variables}))?;
        let passes = |error: &&Value| {
            text(&error["type"]).starts_with("RATE_LIMIT")
                || text(&error["message"]).starts_with("Something went wrong")
        };
        if let Some(error) = items(&answer["errors"]).find(passes) {
            bail!(Outage(format!("{} answered: {:.300}", self.host, text(&error["message"]))));
        }
        Ok(answer)
    }
}

impl Api for Gh<'_> {
    fn host(&self) -> &str {
        &self.host
    }

    fn login_advice(&self) -> String {
        format!("Run `gh auth login --hostname {}`.", self.host)
    }

    fn exchange(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let no_login = || Unusable(format!("`gh` is not logged in to {}. {}", self.host, self.login_advice()));
        if !self.is_logged_in {
            bail!(no_login());
        }
        let only_asks = method == "GET" || body.is_some_and(|body| text(&body["query"]).starts_with("query"));
        let run = |options: &[&str]| {
            let call = self.shell.call("gh", "/".as_ref(), ["api", "--hostname", &self.host]).args(options).arg(path);
            let call = TOKENS.into_iter().filter(|_| !self.owns_variables).fold(call, |call, name| call.env(name, ""));
            api::run(call.env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1"), method, body, !only_asks)
        };
        let mut output = run(&[])?;
        if method == "GET" && output.said.contains(ALLOW_COLOURS) {
            output = run(&[ALLOW_COLOURS])?;
        }
        if output.status.code() == Some(NO_LOGIN) {
            bail!(no_login());
        }
        api::read(&self.host, &output)
    }
}

/// GitHub's words for all that went wrong in a query.
pub fn errors(answer: &Value) -> Option<String> {
    let messages: Vec<_> = items(&answer["errors"]).map(|error| text(&error["message"])).collect();
    (!messages.is_empty()).then(|| format!("{:.600}", messages.join(" ")))
}
