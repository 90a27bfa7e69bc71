//! Who a process logs in as, and what the broker lets each login do.

use std::process::Stdio;

use muster_platform::process::{self, OsProcess, Process, Signal};
use muster_protocol::{AgentId, Code};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Command;

use super::*;
use crate::accounts::Holder;

fn coder() -> AgentId {
    "coder-1".parse().unwrap()
}

/// Not a test: the child process of the tests below. It does what a line on its stdin says, and prints the outcome.
#[tokio::test]
#[ignore = "the other tests run it as their child"]
async fn child() {
    let (paths, order) = (Paths::from_env(), std::io::stdin().lines().next().unwrap().unwrap());
    if order == "start" {
        let broker = Broker::start(&paths, Runners::new()).await;
        println!("\n> {:?}", broker.as_ref().map(Broker::pid).map_err(|refusal| refusal.code));
        std::io::stdin().lines().next();
        std::process::exit(0);
    }
    let bus = Bus::connect(&paths).await.unwrap();
    let asked = bus.request(&all(), &Count { from: 0 }).await.is_ok();
    let commanded = bus.request(&all(), &once("hi")).await.map(|answer| answer.by.to_string());
    let stock = bus.request(&all(), &BusEnv::default()).await.is_ok();
    println!("\n> {} ask={asked} cmd={:?} env={stock}", bus.who(), commanded.map_err(|refusal| refusal.code));
    // Nobody reads the test harness's summary.
    std::process::exit(0);
}

const DIRECT: &str = r#"exec "$@""#;
const BELOW: &str = r#""$@"; true"#;
const ORPHAN: &str = r#"exec 3<&0; "$@" <&3 &"#;

struct Child {
    process: Process,
    shell: tokio::process::Child,
    stdin: tokio::process::ChildStdin,
}

impl Child {
    async fn spawn(paths: &Paths, script: &str, marked: bool) -> Self {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script, "sh"]).arg(std::env::current_exe().unwrap());
        command.args(["--ignored", "--nocapture", "identity::child"]).env_clear().envs(paths.variables());
        if marked {
            process::mark(command.as_std_mut());
        }
        let mut shell = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let (process, stdin) = (Process::of(shell.id().unwrap()).unwrap(), shell.stdin.take().unwrap());
        if script == ORPHAN {
            shell.wait().await.unwrap();
        }
        Self { process, shell, stdin }
    }

    async fn run(&mut self, order: &str) -> String {
        self.stdin.write_all(format!("{order}\n").as_bytes()).await.unwrap();
        let mut lines = BufReader::new(self.shell.stdout.as_mut().unwrap()).lines();
        loop {
            if let Some(outcome) = soon(lines.next_line()).await.unwrap().unwrap().strip_prefix("> ") {
                return outcome.into();
            }
        }
    }
}

#[tokio::test]
async fn a_process_is_known_by_its_ancestry_and_its_mark() {
    let hub = Hub::start().await;
    serve(&hub.broker).await;
    let reader = "reader ask=true cmd=Err(Forbidden) env=false";
    for (script, marked, is_runner, expected) in [
        (ORPHAN, false, false, r#"user ask=true cmd=Ok("user") env=true"#),
        (ORPHAN, true, false, reader),
        (BELOW, false, false, reader),
        (DIRECT, true, true, r#"runner_coder-1 ask=true cmd=Ok("runner_coder-1") env=false"#),
        (BELOW, true, true, r#"coder-1 ask=true cmd=Ok("coder-1") env=false"#),
        // What is left of an agent whose runner has died.
        (ORPHAN, true, true, reader),
    ] {
        let mut child = Child::spawn(&hub.paths, script, marked).await;
        if is_runner {
            hub.runners.insert(child.process, coder());
        }
        assert_eq!(child.run("log in").await, expected, "{script}, marked: {marked}");
    }
}

#[tokio::test]
async fn the_broker_dies_with_its_hub_and_a_marked_process_cannot_start_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let paths = paths_in(folder.path());
    let mut hub = Child::spawn(&paths, DIRECT, false).await;
    let pid = hub.run("start").await.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
    let server = Process::of(pid).unwrap();
    assert_eq!(process::descendants(hub.process.pid), [server]);
    hub.process.signal(Signal::KILL).unwrap();
    soon(hub.process.exited()).await;
    assert!(Process::of(hub.process.pid).is_some() && !hub.process.is_alive(), "a zombie is not alive");
    soon(server.exited()).await;

    assert_eq!(Bus::connect(&paths).await.unwrap_err().code, Code::Unavailable);
    assert_eq!(Child::spawn(&paths, DIRECT, true).await.run("start").await, "Err(Forbidden)");
    assert!(Child::spawn(&paths, DIRECT, false).await.run("start").await.starts_with("Ok("));
}

/// The plain protocol, since a client library hides the broker's refusals.
struct Session(BufReader<TcpStream>);

impl Session {
    async fn open(hub: &Hub, holder: &Holder) -> Self {
        let supervisor = &hub.broker.acceptor.supervisor;
        let password = match holder {
            Holder::Muster(who) | Holder::Remote { who, .. } => supervisor.login(who.clone()).await.unwrap().password,
            Holder::Stock { publish } => supervisor.stock_login(*publish).await.unwrap().password,
        };
        let (session, accepted) =
            Self::connect(hub, serde_json::json!({"user": holder.name(), "pass": password})).await;
        assert!(accepted);
        session
    }

    async fn connect(hub: &Hub, options: serde_json::Value) -> (Self, bool) {
        let address = hub.broker.acceptor.supervisor.address().borrow().unwrap();
        let mut session = Self(BufReader::new(TcpStream::connect(address).await.unwrap()));
        let accepted = session.accepts(&format!("CONNECT {options}")).await;
        (session, accepted)
    }

    async fn accepts(&mut self, operation: &str) -> bool {
        self.0.write_all(format!("{operation}\r\nPING\r\n").as_bytes()).await.unwrap();
        let (mut lines, mut accepted) = ((&mut self.0).lines(), true);
        while let Ok(Some(line)) = soon(lines.next_line()).await {
            if line == "PONG" {
                return accepted;
            }
            accepted &= !line.starts_with("-ERR");
        }
        false
    }
}

#[tokio::test]
async fn each_login_has_its_own_subjects_and_no_others() {
    let hub = Hub::start().await;
    hub.runners.insert(Process { pid: 0, started: 0 }, coder());
    let holders = [
        ("user", Holder::Muster(Who::User)),
        ("agent", Holder::Muster(Who::Agent(coder()))),
        ("runner", Holder::Muster(Who::Runner(coder()))),
        ("reader", Holder::Muster(Who::Reader)),
        ("listener", Holder::Stock { publish: false }),
        ("publisher", Holder::Stock { publish: true }),
    ];
    let watchers = "user listener publisher";
    // The subject, who may publish on it, and who may listen.
    let rules = [
        ("muster.cmd.user.w.task.approve", "user publisher", watchers),
        ("muster.ask.user.w.task.list", "user publisher", watchers),
        ("muster.cmd.coder-1.w.agent.report", "agent", watchers),
        ("muster.cmd.coder-2.w.agent.report", "", watchers),
        ("muster.cmd.runner_coder-1.w.runner.status", "runner", watchers),
        ("muster.cmd.hub.w.job.finish", "", watchers),
        ("muster.cmd.reader.w.task.approve", "", watchers),
        ("muster.ask.reader.w.task.list", "reader", watchers),
        ("muster.event.w.task.T-1", "", "user reader listener publisher"),
        ("muster.live.w.chat.coder-1", "runner", watchers),
        ("muster.live.w.chat.coder-2", "", watchers),
        ("muster.agent.coder-1.stop", "", "user runner listener publisher"),
        ("muster.agent.coder-2.stop", "", watchers),
        ("_IN.user.x", "", "user"),
        ("_IN.coder-1.x", "", "user agent"),
        ("_IN.*.x", "", "user"),
        ("_INBOX.x", "", "user publisher"),
    ];
    for (name, holder) in holders {
        let mut session = Session::open(&hub, &holder).await;
        for (sid, (subject, publishers, listeners)) in rules.into_iter().enumerate() {
            let published = session.accepts(&format!("PUB {subject} 0\r\n")).await;
            let subscribed = session.accepts(&format!("SUB {subject} {sid}")).await;
            assert_eq!(
                (published, subscribed),
                (publishers.contains(name), listeners.contains(name)),
                "{name}: {subject}"
            );
        }
    }
    assert!(!Session::connect(&hub, serde_json::json!({})).await.1);
    assert!(!Session::connect(&hub, serde_json::json!({"user": "user", "pass": "wrong"})).await.1);
}

#[tokio::test]
async fn an_agent_is_disconnected_when_its_runner_is_gone() {
    let hub = Hub::start().await;
    let runner = Process { pid: 0, started: 0 };
    hub.runners.insert(runner, coder());
    let mut session = Session::open(&hub, &Holder::Muster(Who::Agent(coder()))).await;
    hub.runners.remove(&runner);
    let login = hub.broker.acceptor.supervisor.login(Who::Agent(coder())).await;
    assert_eq!(login.err().unwrap().code, Code::Forbidden);
    assert!(!session.accepts("PUB muster.cmd.coder-1.w.agent.report 0\r\n").await);
}
