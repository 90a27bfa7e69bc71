//! Gitea's API, called directly: `tea` can neither name the head of a merge nor report a refusal.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use muster_protocol::messages::ForgeKind;
use serde_json::Value;
use ureq::http::Request;

use crate::forge::api::{Api, Outage, Response, Unusable};
use crate::forge::logins::{self, Access};
use crate::https;
use crate::shell::Shell;

const API: &str = "/api/v1/";
/// A call cannot be cancelled, so it gets less time than git does.
const LONGEST_CALL: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: u64 = 100 << 20;

pub struct Http {
    agent: ureq::Agent,
    host: String,
    access: Access,
}

impl Http {
    pub fn new(shell: &Shell, host: &str) -> Result<Self> {
        let mut servers = logins::servers(&shell.machine).into_iter();
        let Some(access) =
            servers.find_map(|it| it.access.filter(|_| it.forge == ForgeKind::Gitea && it.address.host == host))
        else {
            bail!(Unusable(format!(
                "There is no token for {host}. Run `tea login add`, or `muster start` with GITEA_URL set to that server and GITEA_TOKEN."
            )));
        };
        let agent = https::client(
            &shell.machine,
            &access.url,
            access.is_insecure,
            shell.settings.timeouts.git.min(LONGEST_CALL),
        );
        Ok(Self { agent, host: host.into(), access })
    }

    /// A page outside the API, as anyone sees it.
    pub fn public_page(&self, path: &str) -> Result<Response> {
        self.run(Request::get(format!("{}/{path}", self.access.url)).body(String::new())?)
    }

    fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let request = Request::builder().method(method).uri(format!("{}{API}{path}", self.access.url));
        let request = request.header("authorization", format!("token {}", self.access.token));
        self.run(
            request.header("content-type", "application/json").body(body.map(Value::to_string).unwrap_or_default())?,
        )
    }

    fn run(&self, request: Request<String>) -> Result<Response> {
        let failed = |error: ureq::Error| match error.to_string().trim_start_matches("io: ") {
            cause if cause.contains("certificate") => {
                anyhow!(
                    "{} is not trusted: {cause}. Add its authority to your system's, or name it in SSL_CERT_FILE.",
                    self.host
                )
            }
            cause => Outage(format!("{} cannot be reached: {cause}.", self.host)).into(),
        };
        let (head, body) = self.agent.run(request).map_err(failed)?.into_parts();
        let body = body.into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(failed)?;
        let headers =
            head.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
        Ok(Response {
            status: head.status.as_u16(),
            headers: headers.collect(),
            body: String::from_utf8_lossy(&body).into(),
        })
    }
}

impl Api for Http {
    fn host(&self) -> &str {
        &self.host
    }

    fn login_advice(&self) -> String {
        "Give `tea login add` or GITEA_TOKEN a token that may write to repositories and read issues and users.".into()
    }

    fn exchange(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let response = self.call(method, path, body)?;
        // A repository that was renamed or transferred answers with its new path on the same server.
        let moved =
            response.header("location").filter(|to| to.starts_with('/') && matches!(response.status, 301 | 307));
        match moved.and_then(|to| to.split_once(API)) {
            Some((_, path)) => self.call(method, path, body),
            None => Ok(response),
        }
    }
}
