//! The client: one connection to the bus, which outlives restarts of the hub and of the broker.

pub mod connect;
mod incoming;
mod router;
mod shared;
mod start;
mod subscription;
mod throttle;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{HeaderMap, Message, RequestErrorKind};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use jiff::Timestamp;
use muster_protocol::cli;
use muster_protocol::messages::ListWorkspaces;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use self::connect::{Route, Task};

pub use self::incoming::Incoming;
pub use self::router::{Router, off_thread};
pub use self::subscription::Subscription;
use crate::VERSION;
use crate::login::Grants;
use crate::wire::{self, Encoding};
use muster_protocol::messages::{Event, StopHub};
use muster_protocol::{Code, Kind, Paged, Refusal, Request, Who, WorkspaceId, subject};

const DEFAULT_WAIT: Duration = Duration::from_secs(15);
const FLUSH_WAIT: Duration = Duration::from_secs(2);
const RESEND_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Bus(Arc<Connection>);

struct Connection {
    client: async_nats::Client,
    who: Who,
    route: Route,
    is_remote: bool,
    grants: Grants,
    hub_version: watch::Receiver<String>,
    connected: watch::Receiver<bool>,
    shared: tokio::sync::OnceCell<shared::SharedEvents>,
    _adapter: Task,
}

impl Bus {
    pub fn who(&self) -> &Who {
        &self.0.who
    }

    /// The version of the hub that gave the latest login.
    pub fn hub_version(&self) -> String {
        self.0.hub_version.borrow().clone()
    }

    /// Refuses a hub of another version, which would pass over the fields that it does not know.
    pub fn check_version(&self) -> Result<(), Refusal> {
        let hub = self.0.hub_version.borrow();
        if *hub == VERSION {
            return Ok(());
        }
        let message = format!("This program is Muster {VERSION}, but the running hub is {}.", *hub);
        let numbers = |version: &str| version.split('.').map_while(|part| part.parse().ok()).collect::<Vec<u64>>();
        let hint = match numbers(&hub) > numbers(VERSION) {
            true => "Close it and open the newer one. To go back to this version, run `muster hub stop` first.",
            false => "Run `muster hub stop`, then `muster hub start`. Running agents work on meanwhile.",
        };
        Err(Refusal::new(Code::OtherVersion, message, hint))
    }

    /// True while connected. Messages may have been missed whenever it signals a change.
    pub fn connection(&self) -> watch::Receiver<bool> {
        let mut connected = self.0.connected.clone();
        connected.mark_unchanged();
        connected
    }

    pub async fn request<R: Request>(&self, workspace: &WorkspaceId, request: &R) -> Result<R::Reply, Refusal> {
        self.request_within(workspace, request, DEFAULT_WAIT).await
    }

    /// Asks until there is a real answer: the broker may be restarting, or the disk full.
    pub async fn insist<R: Request>(&self, workspace: &WorkspaceId, request: &R) -> Result<R::Reply, Refusal> {
        loop {
            match self.request(workspace, request).await {
                Err(Refusal { code: Code::Unavailable | Code::Expired | Code::Failed, message, .. }) => {
                    tracing::debug!("A request is sent again: {message}");
                    tokio::time::sleep(Duration::from_secs(2)).await;
                }
                answer => return answer,
            }
        }
    }

    /// Sends again, under the same id, after each reconnect and while nobody serves the topic.
    pub async fn request_within<R: Request>(
        &self,
        workspace: &WorkspaceId,
        request: &R,
        wait: Duration,
    ) -> Result<R::Reply, Refusal> {
        wire::decode_answer(&self.exchange(workspace, request, wait).await?)
    }

    /// Kept thin, since it is compiled for each type of request.
    async fn exchange<R: Request>(
        &self,
        workspace: &WorkspaceId,
        request: &R,
        wait: Duration,
    ) -> Result<Message, Refusal> {
        let (subject, body) = (subject::request::<R>(self.who(), workspace), Encoding::MessagePack.encode(request)?);
        self.exchange_bytes((R::KIND, R::TOPIC, R::VERB), subject, body.into(), wait).await
    }

    async fn exchange_bytes(
        &self,
        (kind, topic, verb): (Kind, &str, &str),
        subject: String,
        body: Bytes,
        wait: Duration,
    ) -> Result<Message, Refusal> {
        // Agents work on through an upgrade, and any version can look at a hub and stop it.
        if *self.who() == Who::User && topic != StopHub::TOPIC {
            self.check_version()?;
        }
        self.check(&self.0.grants.publish, "send", &subject)?;
        let mut headers = Encoding::MessagePack.headers();
        if kind == Kind::Cmd {
            let now = match &self.0.route {
                Route::Ssh(tunnel) => Timestamp::now() + tunnel.clock_lead(),
                _ => Timestamp::now(),
            };
            let deadline = now.checked_add(wait).unwrap_or(Timestamp::MAX);
            headers.insert(wire::ID_HEADER, Uuid::new_v4().simple().to_string());
            // Another machine's clock may be far from the hub's, and nothing that it sends does harm late.
            if !self.0.is_remote {
                headers.insert(wire::DEADLINE_HEADER, deadline.as_millisecond().to_string());
            }
        }
        let exchange = || async {
            let request = async_nats::Request::new().headers(headers.clone()).payload(body.clone()).timeout(None);
            match self.0.client.send_request(subject.clone(), request).await {
                Ok(answer) => Some(Ok(answer)),
                Err(error) if error.kind() == RequestErrorKind::NoResponders => None,
                Err(error) => Some(Err(unavailable(error))),
            }
        };
        self.persist(wait, exchange).await.unwrap_or_else(|| {
            let message = format!("The hub did not answer {topic}.{verb} within {wait:.0?}.");
            let hint = match kind {
                Kind::Cmd => "It may still have been done, so look before you repeat it. See `muster hub status`.",
                Kind::Ask => "See `muster hub status`.",
            };
            Err(Refusal::new(Code::Unavailable, message, hint))
        })
    }

    /// The items of every page, and the `seq` of the first.
    pub async fn request_all<R: Paged>(
        &self,
        workspace: &WorkspaceId,
        mut request: R,
    ) -> Result<(Vec<R::Item>, u64), Refusal> {
        let mut body = self.exchange(workspace, &request, DEFAULT_WAIT).await?;
        let (mut items, mut seq) = (Vec::new(), None);
        loop {
            // The hub writes the next page while this one is read.
            let next = wire::next_page(&body);
            next.into_iter().for_each(|from| request.continue_from(from));
            let asking = OptionFuture::from(next.map(|_| self.exchange(workspace, &request, DEFAULT_WAIT)));
            let reading = async {
                tokio::task::yield_now().await;
                wire::decode_answer::<R::Reply>(&body)
            };
            let (following, page) = tokio::join!(asking, reading);
            let page = page?;
            items.extend(page.items);
            let seq = *seq.get_or_insert(page.seq);
            match following {
                Some(following) => body = following?,
                None => return Ok((items, seq)),
            }
        }
    }

    /// In force at the server when it returns, and again after each reconnect.
    pub async fn subscribe<T: DeserializeOwned>(&self, subject: String) -> Result<Subscription<T>, Refusal> {
        self.listen(subject, |message| Encoding::of(message).decode(&message.payload)).await
    }

    pub async fn events(&self, workspace: Option<&WorkspaceId>) -> Result<Subscription<Event>, Refusal> {
        self.subscribe(subject::events(workspace)).await
    }

    /// Each message's subject, and its payload as JSON or why that cannot be read.
    pub async fn tap(&self, subject: String) -> Result<Subscription<(String, Result<Value, String>)>, Refusal> {
        self.listen(subject, |message| {
            Ok((message.subject.to_string(), Encoding::of(message).decode(&message.payload)))
        })
        .await
    }

    /// The folder of a workspace, or `None` for `all`.
    pub async fn workspace_root(&self, id: &WorkspaceId) -> Result<Option<PathBuf>, Refusal> {
        if *id == WorkspaceId::all() {
            return Ok(None);
        }
        let workspaces = self.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
        match workspaces.into_iter().find(|workspace| workspace.id == *id) {
            Some(workspace) if workspace.missing => {
                let message = format!("The folder {} is gone.", workspace.path.display());
                Err(Refusal::new(Code::NotFound, message, "Put it back, or open its new place."))
            }
            Some(workspace) => Ok(Some(workspace.path)),
            None => Err(Refusal::new(
                Code::NotFound,
                format!("There is no workspace {id}."),
                cli("Run `muster start` in it."),
            )),
        }
    }

    /// Never waits for a reconnect: listeners catch up by asking.
    pub async fn publish<T: Serialize>(&self, subject: String, value: &T) -> Result<(), Refusal> {
        self.check(&self.0.grants.publish, "send", &subject)?;
        self.send(subject.into(), Encoding::MessagePack.headers(), Encoding::MessagePack.encode(value)?).await
    }

    /// Waits briefly until the server has all that was published, as before an exit.
    pub async fn flush(&self) {
        if *self.0.connected.borrow() {
            // Publishing promises no delivery, so there is nothing to report.
            let _ = self.round_trip(FLUSH_WAIT).await;
        }
    }

    async fn listen<T>(&self, subject: String, read: subscription::Reader<T>) -> Result<Subscription<T>, Refusal> {
        let subscriber = self.subscriber(subject).await?;
        self.round_trip(DEFAULT_WAIT).await?;
        Ok(Subscription::new(self.clone(), subscriber, read))
    }

    async fn subscriber(&self, subject: String) -> Result<async_nats::Subscriber, Refusal> {
        let is_token = |token: &str| !token.is_empty() && !token.contains(char::is_whitespace);
        if !subject.split('.').all(is_token) || subject.contains(">.") || subject.len() > 1024 {
            let hint = "Join words with dots; `*` stands for one word and a final `>` for the rest.";
            return Err(Refusal::new(Code::Invalid, format!("{subject:.80?} is not a subject."), hint));
        }
        self.check(&self.0.grants.subscribe, "listen to", &subject)?;
        self.0.client.subscribe(subject).await.map_err(unavailable)
    }

    async fn send(&self, subject: async_nats::Subject, headers: HeaderMap, body: Vec<u8>) -> Result<(), Refusal> {
        let mut connected = self.connection();
        tokio::select! {
            biased;
            _ = connected.wait_for(|connected| !connected) => Err(unavailable("the connection is down")),
            sent = self.0.client.publish_with_headers(subject, headers, body.into()) => sent.map_err(unavailable),
        }
    }

    /// async-nats's own `flush` only empties its buffer. Hearing our own message proves that the server is up to date.
    pub async fn round_trip(&self, wait: Duration) -> Result<(), Refusal> {
        let echo = || async {
            let subject = subject::echo(self.who(), &Uuid::new_v4().simple().to_string());
            let mut heard = self.0.client.subscribe(subject.clone()).await.ok()?;
            self.0.client.publish(subject, Bytes::new()).await.ok()?;
            heard.next().await
        };
        self.persist(wait, echo).await.map(drop).ok_or_else(|| unavailable("the broker does not answer"))
    }

    /// Repeats `attempt` until it gives something, starting it afresh on each new connection.
    async fn persist<T, F: Future<Output = Option<T>>>(&self, wait: Duration, attempt: impl Fn() -> F) -> Option<T> {
        let mut connected = self.connection();
        let attempts = async {
            loop {
                connected.wait_for(|connected| *connected).await.ok()?;
                let outcome = tokio::select! {
                    biased;
                    outcome = attempt() => outcome,
                    _ = connected.changed() => continue,
                };
                if outcome.is_some() {
                    return outcome;
                }
                sleep(RESEND_PAUSE).await;
            }
        };
        timeout(wait, attempts).await.ok()?
    }

    fn check(&self, granted: &[String], action: &str, subject: &str) -> Result<(), Refusal> {
        if granted.iter().any(|pattern| subject::covers(pattern, subject)) {
            return Ok(());
        }
        let message = match self.who() {
            Who::Reader => "This process was started by Muster, so it may only read the board.".into(),
            who => format!("{who} may not {action} {subject}."),
        };
        Err(Refusal::new(Code::Forbidden, message, "The user can do it from their own terminal or the app."))
    }
}

impl std::fmt::Debug for Bus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Bus").field(self.who()).finish()
    }
}

fn unavailable(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Unavailable, format!("The hub cannot be reached: {why}."), "See `muster hub status`.")
}
