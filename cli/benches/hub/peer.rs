//! Vibe Kanban 0.0.71's server, through its HTTP API, in a world of its own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use muster_kit::{DEADLINE, Value, World, json};
use serde::Deserialize;

use crate::hub::{new_task, world};
use crate::measure::time;

/// `ops/bench` sets it only where there is no network, since the peer reports its use to its makers.
pub const PROGRAM_VARIABLE: &str = "MUSTER_BENCH_PEER";
const PORT: u16 = 17_771;

pub struct Peer {
    world: World,
    server: Child,
    project: String,
    first_task: String,
}

#[derive(Deserialize)]
struct Answer<T> {
    data: T,
}

/// Its text fields, so that a list is decoded as Muster's is.
#[derive(Deserialize)]
#[expect(dead_code)]
pub struct PeerTask {
    id: String,
    project_id: String,
    title: String,
    description: String,
    status: String,
    created_at: jiff::Timestamp,
    updated_at: jiff::Timestamp,
}

/// It keeps its connection.
pub fn client() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}

fn url(path: &str) -> String {
    format!("http://127.0.0.1:{PORT}/api/{path}")
}

fn send(request: ureq::RequestBuilder<ureq::typestate::WithBody>, body: Value) -> String {
    let text = request.content_type("application/json").send(body.to_string()).unwrap().body_mut().read_to_string();
    serde_json::from_str::<Value>(&text.unwrap()).unwrap()["data"]["id"].as_str().unwrap().into()
}

/// Returns once it has answered `path`.
fn serve(world: &World, path: &str) -> Child {
    let mut command = world.command(std::env::var_os(PROGRAM_VARIABLE).unwrap());
    let server = command.env("PORT", PORT.to_string()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (client, began) = (client(), Instant::now());
    while client.get(url(path)).call().is_err() {
        assert!(began.elapsed() < DEADLINE, "The peer did not start.");
        std::thread::sleep(Duration::from_millis(1));
    }
    server
}

impl Peer {
    pub fn start() -> Self {
        let world = world();
        let server = serve(&world, "health");
        let project = json!({"name": "stats", "git_repo_path": world.repo(), "use_existing_repo": true});
        let project = send(client().post(url("projects")), project);
        let mut peer = Self { world, server, project, first_task: String::new() };
        peer.first_task = peer.creator()(0);
        peer
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    /// One connected client's way to create a task.
    pub fn creator(&self) -> impl Fn(u64) -> String + Send + use<> {
        let (client, project) = (client(), self.project.clone());
        client.get(url("health")).call().unwrap().body_mut().read_to_string().unwrap();
        move |number| {
            let task = new_task(number);
            send(
                client.post(url("tasks")),
                json!({"project_id": project, "title": task.title, "description": task.description}),
            )
        }
    }

    /// The time from sending each new title until a subscriber hears of an update.
    pub fn changes(&self, titles: impl Iterator<Item = String>) -> Vec<Duration> {
        let events = client().get(url("events")).call().unwrap().into_body().into_reader();
        let ((hear, heard), client) = (mpsc::channel(), client());
        let updates =
            BufReader::new(events).lines().map_while(Result::ok).filter(|line| line.contains(r#""db_op":"update""#));
        std::thread::spawn(move || updates.map(|_| Instant::now()).try_for_each(|at| hear.send(at)));
        // A new subscriber first gets all that has happened.
        while heard.recv_timeout(Duration::from_millis(500)).is_ok() {}
        let change = |title: String| {
            let sent = Instant::now();
            send(client.put(url(&format!("tasks/{}", self.first_task))), json!({"title": title}));
            heard.recv_timeout(DEADLINE).unwrap() - sent
        };
        titles.map(change).collect()
    }

    pub fn list(&self, client: &ureq::Agent) -> Vec<PeerTask> {
        let mut answer = client.get(url(&format!("tasks?project_id={}", self.project))).call().unwrap();
        let bytes = answer.body_mut().with_config().limit(1 << 30).read_to_vec().unwrap();
        serde_json::from_slice::<Answer<_>>(&bytes).unwrap().data
    }

    /// The time from its start to its first answer about a task.
    pub fn restart(&mut self) -> Duration {
        self.stop();
        time(|| self.server = serve(&self.world, &format!("tasks/{}", self.first_task)))
    }

    fn stop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.stop();
    }
}
