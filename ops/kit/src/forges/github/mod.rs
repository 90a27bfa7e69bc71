//! A fake GitHub for the real `gh`, served on a unix socket.

mod graphql;
mod rest;

use std::io::{self, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::bare::Bare;
use super::fake::Fake;
use super::hosted::USER;
use super::obstacles::Effect;
use crate::http::{HttpRequest, Response, Server};

/// `gh` speaks plain HTTP to this host name, and to no other.
pub const HOST: &str = "github.localhost";
const TOKEN: &str = "made-up-github-token";

pub struct GitHub {
    fake: Fake,
    hosts_file: PathBuf,
}

impl Deref for GitHub {
    type Target = Fake;

    fn deref(&self) -> &Fake {
        &self.fake
    }
}

impl GitHub {
    /// Writes a configuration into `gh_config` that sends all of `gh`'s requests to `socket`, logged in.
    pub(crate) fn start(bare: Bare, socket: &Path, gh_config: &Path) -> io::Result<Self> {
        let fake = Fake::new(bare);
        let served = fake.clone();
        let server = Server::on_socket(socket, move |request, out: &mut dyn Write| serve(&served, &request).send(out))?;
        std::fs::create_dir_all(gh_config)?;
        std::fs::write(
            gh_config.join("config.yml"),
            format!("version: \"1\"\nhttp_unix_socket: {}\n", socket.display()),
        )?;
        let github =
            Self { fake: fake.served_by(server, format!("http://{HOST}")), hosts_file: gh_config.join("hosts.yml") };
        github.log_in();
        Ok(github)
    }

    pub fn log_in(&self) {
        let hosts = format!("{HOST}:\n  user: {USER}\n  oauth_token: {TOKEN}\n  git_protocol: https\n");
        std::fs::write(&self.hosts_file, hosts).expect("a writable scratch home");
    }

    /// `gh` has no login at all.
    pub fn log_out(&self) {
        std::fs::write(&self.hosts_file, "").expect("a writable scratch home");
    }
}

fn serve(fake: &Fake, request: &HttpRequest) -> Response {
    let operation = request.body["query"].as_str().filter(|_| request.path == "/graphql").map(graphql::operation_name);
    let effect = match (request.method.as_str(), request.path.rsplit('/').next(), operation.as_deref()) {
        ("POST", Some("pulls"), _) => Some(Effect::Open),
        ("PUT", Some("merge"), _) | (_, _, Some("EnqueuePullRequest")) => Some(Effect::Merge),
        _ => None,
    };
    let has_token = request.header("authorization").is_some_and(|value| value.ends_with(TOKEN));
    let answer = fake.serve(effect, |forge| match operation {
        _ if request.path == rest::LOG_PATH => rest::log(),
        _ if !has_token => Response::json(401, json!({"message": "Bad credentials"})),
        Some(operation) => graphql::answer(forge, &operation, &request.body["variables"]),
        None => rest::answer(forge, request),
    });
    answer.header("x-oauth-scopes", "repo, read:org")
}
