//! The client and the server together, with the real nats-server.

mod identity;
mod lifecycle;
mod limits;
mod requests;

use std::time::Duration;

use async_nats::{Client, ConnectOptions};
use futures_util::{Stream, StreamExt};
use muster_bus::Bus;
use muster_protocol::messages::BusEnv;
use muster_protocol::{Paths, Who, WorkspaceId, request};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Broker, Runners};

request!(Cmd "test" "repeat": Repeat => Repeated);
#[derive(Serialize, Deserialize)]
struct Repeat {
    text: String,
    times: usize,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Repeated {
    text: String,
    by: Who,
}

request!(Ask "test" "count": Count => [u64]);
#[derive(Serialize, Deserialize)]
struct Count {
    #[serde(default)]
    from: u64,
}

struct Hub {
    broker: Broker,
    paths: Paths,
    runners: Runners,
    _folder: TempDir,
}

impl Hub {
    async fn start() -> Self {
        let (folder, runners) = (tempfile::tempdir().unwrap(), Runners::new());
        let paths = paths_in(folder.path());
        let broker = Broker::start(&paths, runners.clone()).await.unwrap();
        broker.open().await.unwrap();
        Self { broker, paths, runners, _folder: folder }
    }

    async fn user(&self) -> Bus {
        Bus::connect(&self.paths).await.unwrap()
    }

    /// A stock client with the login that `muster bus env` gives.
    async fn stock(&self, publish: bool) -> Client {
        let login = self.user().await.request(&all(), &BusEnv { publish }).await.unwrap();
        ConnectOptions::with_user_and_password(login.user, login.password).connect(login.url).await.unwrap()
    }
}

fn paths_in(folder: &std::path::Path) -> Paths {
    Paths { runtime: folder.join("run"), data: folder.join("data"), config: folder.join("config") }
}

/// Answers the topic `test` in the background.
async fn serve(broker: &Broker) {
    let mut requests = broker.bus().serve(&["test"]).await.unwrap();
    tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            let by = request.who.clone();
            let page =
                |from| muster_protocol::Page { items: vec![from], next: (from < 2).then_some(from + 1), seq: from + 7 };
            let router = request.route().on(|Repeat { text, times }| Ok(Repeated { text: text.repeat(times), by }));
            router.on_page(|Count { from }| Ok(page(from))).reply().await;
        }
    });
}

fn all() -> WorkspaceId {
    WorkspaceId::all()
}

fn once(text: &str) -> Repeat {
    Repeat { text: text.into(), times: 1 }
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("it should have happened by now")
}

async fn next<T>(stream: &mut (impl Stream<Item = T> + Unpin)) -> T {
    soon(stream.next()).await.unwrap()
}
