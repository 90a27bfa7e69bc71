//! The least that a saved change can cost here: the hub's own broker and sockets, and one synced append.

use std::io::Write;
use std::process::Child;

use futures_util::StreamExt;
use muster_broker::{Broker, Runners};
use muster_bus::Bus;
use muster_kit::{World, wait_until};
use muster_protocol::messages::Ack;
use muster_protocol::{Kind, Paths, Request, WorkspaceId};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

/// With this argument the benchmark's program is the server.
pub const SERVE: &str = "--serve-floor";

#[derive(Serialize, Deserialize)]
struct Append {
    text: String,
}

impl Request for Append {
    const KIND: Kind = Kind::Cmd;
    const TOPIC: &'static str = "floor";
    const VERB: &'static str = "append";
    type Reply = Ack;
}

pub struct Floor {
    bus: Bus,
    server: Child,
    _world: World,
}

impl Floor {
    pub fn start(runtime: &Runtime) -> Self {
        let world = crate::hub::world();
        let server = world.command(std::env::current_exe().unwrap()).arg(SERVE).spawn().unwrap();
        let paths = crate::hub::paths(&world);
        let bus = wait_until("the floor's server", || runtime.block_on(Bus::connect(&paths)).ok());
        Self { bus, server, _world: world }
    }

    pub async fn append(&self) {
        self.bus.request(&WorkspaceId::all(), &Append { text: "x".repeat(200) }).await.unwrap();
    }
}

impl Drop for Floor {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

/// On one thread, which is the quickest way to serve one client.
pub fn serve() -> ! {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let paths = Paths::from_env();
        let broker = Broker::start(&paths, Runners::new()).await.unwrap();
        let mut requests = broker.bus().serve(&[Append::TOPIC]).await.unwrap();
        let mut file = std::fs::File::create(paths.data.join("floor")).unwrap();
        broker.open().await.unwrap();
        loop {
            let request = requests.next().await.unwrap();
            file.write_all(request.decode::<Append>().unwrap().text.as_bytes()).unwrap();
            file.sync_data().unwrap();
            request.reply(request.encoding().answer(Ok(Ack {}))).await;
        }
    })
}
