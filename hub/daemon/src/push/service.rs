//! Delivers a message to ntfy or a webhook. An address may hold a secret, so an error names only its host.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use muster_executor::https;
use muster_protocol::messages::Check;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use ureq::http::{Method, Request};
use url::Url;

use super::message::Message;
use crate::host::Host;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Ntfy,
    Webhook,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Ntfy, Self::Webhook];

    pub fn name(self) -> &'static str {
        if self == Self::Ntfy { "ntfy" } else { "webhook" }
    }
}

#[derive(Clone)]
pub struct Service {
    pub kind: Kind,
    /// As the user typed it.
    pub address: String,
    host: Arc<Host>,
}

impl Service {
    /// `None` unless it is set up.
    pub fn of(host: &Arc<Host>, kind: Kind) -> Option<Self> {
        let settings = host.user_layers().notify();
        let address = if kind == Kind::Ntfy { settings.ntfy_url } else { settings.webhook_url };
        Some(Self { kind, address: address?.trim().into(), host: host.clone() })
    }

    /// Tells `doctor` how it stands, and gives that check.
    pub fn report(&self, failure: Option<String>) -> Check {
        let url = self.url();
        let address = url.as_ref().ok().map(|url| url.origin().ascii_serialization());
        let (name, problem) = (self.kind.name(), failure.or(url.err()));
        let fix = problem.as_ref().map(|_| format!("Check `notify.{name}_url`. `muster notify test` sends a message."));
        let check =
            Check { name: name.into(), title: format!("Push by {name}"), address, problem, fix, ..Check::default() };
        self.host.report(name, Some(check.clone()));
        check
    }

    pub async fn send(&self, message: &Message) -> Result<(), String> {
        let mut url = self.url()?;
        let body = match self.kind {
            Kind::Webhook => json!(message),
            Kind::Ntfy => {
                let path = url.path().trim_end_matches('/').to_owned();
                let (server, topic) = path.rsplit_once('/').unwrap_or_default();
                url.set_path(&format!("{server}/"));
                json!({"topic": topic, "sequence_id": message.id, "title": message.title, "message": message.text, "click": message.url})
            }
        };
        match self.call(Method::POST, url, Some(body)).await? {
            200..300 => Ok(()),
            status => Err(format!("It answered {status}.")),
        }
    }

    /// A webhook cannot take a message back, and neither can an older ntfy.
    pub async fn withdraw(&self, id: &str) -> Result<(), String> {
        let mut url = self.url()?;
        url.set_path(&format!("{}/{id}", url.path().trim_end_matches('/')));
        match self.kind {
            Kind::Ntfy => match self.call(Method::DELETE, url, None).await? {
                status @ (429 | 500..) => Err(format!("It answered {status}.")),
                _ => Ok(()),
            },
            Kind::Webhook => Ok(()),
        }
    }

    fn url(&self) -> Result<Url, String> {
        let whole =
            if self.address.contains("://") { self.address.clone() } else { format!("https://{}", self.address) };
        let url = Url::parse(&whole).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        match url.ok_or("It is no web address.")? {
            url if self.kind == Kind::Ntfy && url.path() == "/" => {
                Err("It must name a server and a topic, as in https://ntfy.sh/TOPIC.".into())
            }
            url => Ok(url),
        }
    }

    async fn call(&self, method: Method, mut url: Url, body: Option<Value>) -> Result<u16, String> {
        let login = url
            .password()
            .map(|password| Vec::from_iter(percent_decode_str(&format!("{}:{password}", url.username()))));
        // Either fails only for an address that cannot hold a login.
        let _ = url.set_password(None).and(url.set_username(""));
        let machine = self.host.machine.clone();
        let call = move || {
            let request =
                Request::builder().method(method).uri(url.as_str()).header("content-type", "application/json");
            let request = login.iter().fold(request, |request, login| {
                request.header("authorization", format!("Basic {}", BASE64_STANDARD.encode(login)))
            });
            let request = request.body(body.map(|body| body.to_string()).unwrap_or_default())?;
            Ok::<_, ureq::Error>(https::client(&machine, url.as_str(), false, PATIENCE).run(request)?.status().as_u16())
        };
        muster_platform::on_thread(call).await.map_err(|_| "The call failed.")?.map_err(|error| match error {
            ureq::Error::BadUri(_) => "It is no web address.".into(),
            error => format!("It cannot be reached: {}.", error.to_string().trim_start_matches("io: ")),
        })
    }
}
