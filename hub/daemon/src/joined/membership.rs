//! This machine's login at its hub, and how it gets one for a token.

use std::path::Path;
use std::time::Duration;

use muster_broker::Secret;
use muster_bus::Bus;
use muster_bus::connect::Route;
use muster_bus::login::Login;
use muster_platform::atomic_file::replace_file;
use muster_protocol::messages::{JoinHub, Offer};
use muster_protocol::{Code, Refusal, Who, WorkspaceId};
use serde::{Deserialize, Serialize};

use crate::machines::token::Token;

/// The broker turns away whoever is halfway in while it reloads its logins, so one refusal proves nothing.
const TRIES: u32 = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(400);

#[derive(Serialize, Deserialize)]
pub struct Membership {
    /// With the password that this machine has chosen.
    pub login: Token,
    /// That of the token, by which the same command line is known when it is run again.
    pub invitation: String,
    password_hash: String,
    /// The hub has taken the password.
    pub has_joined: bool,
    pub slots: Option<u32>,
}

impl Membership {
    pub fn new(token: &Token) -> Self {
        let Secret { password, hash } = Secret::new();
        let login = Token { password, ..token.clone() };
        Self { login, invitation: token.password.clone(), password_hash: hash, has_joined: false, slots: None }
    }

    pub fn load(file: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()
    }

    pub fn save(&self, file: &Path) -> Result<(), Refusal> {
        replace_file(file, &serde_json::json!(self).to_string()).map_err(|error| Refusal::of_file(file, &error))
    }

    /// Trades the token for this machine's own password.
    pub async fn join(&self, offer: Offer) -> Result<(), Refusal> {
        let invited = Token { password: self.invitation.clone(), ..self.login.clone() };
        let join = JoinHub { password_hash: self.password_hash.clone(), offer };
        let asked = async { connect(&invited).await?.request(&WorkspaceId::all(), &join).await };
        match asked.await {
            // The answer may have been lost, now or in an earlier run.
            Err(Refusal { code: Code::Forbidden | Code::Unavailable, .. }) if connect(&self.login).await.is_ok() => {
                Ok(())
            }
            Err(Refusal { code: Code::Forbidden, hint, .. }) if hint.is_empty() => {
                let hint = "Each machine needs its own. At the hub, run `muster machine invite NAME` with a new name.";
                Err(Refusal::new(Code::Forbidden, "The token has been used, or a newer one has replaced it.", hint))
            }
            outcome => outcome.map(drop),
        }
    }
}

/// `Code::Forbidden` if the hub answers and does not know the login.
pub async fn connect(Token { name, password, hub }: &Token) -> Result<Bus, Refusal> {
    hub.dial().await.map_err(|error| {
        let message = format!("The hub does not answer at {}: {error}.", hub.hosts.join(" or "));
        Refusal::new(
            Code::Unavailable,
            message,
            "Check that it runs, its `machines.listen`, and any firewall on the way.",
        )
    })?;
    let mut retries = 1..TRIES;
    loop {
        match Bus::connect_as(Login::remote(Who::Machine(name.clone()), password.clone()), Route::Tls(hub.clone()))
            .await
        {
            Err(_) if retries.next().is_some() => tokio::time::sleep(RETRY_PAUSE).await,
            outcome => return outcome,
        }
    }
}
