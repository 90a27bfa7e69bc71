//! The board's commands, its lists, its start and its rest.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use muster_kit::json;
use muster_platform::process::{OsProcess, Signal};
use muster_protocol::messages::*;
use muster_protocol::{TaskKey, WorkspaceId};

use crate::floor::Floor;
use crate::hub::{Hub, new_task, renaming, world};
use crate::measure::{Times, cpu_time, memory, run, show, time};

const TASKS: u64 = 10_000;
const EVENTS: u64 = 100_000;

/// The three take turns, so that each meets the same disk and the same load.
pub fn create() {
    let hub = Hub::start(world());
    let floor = Floor::start(&hub.runtime);
    let [mut appends, mut creates, mut heard] = [(); 3].map(|()| Times(Vec::new()));
    for turn in 0..20 {
        appends.0.extend(Times::of(100, |_| hub.runtime.block_on(floor.append())).0);
        creates.0.extend(Times::of(100, |number| hub.ask(new_task(number))).0);
        heard.0.extend(changes(&hub, turn * 100..(turn + 1) * 100));
    }
    show("The floor", &appends, "");
    show("Create a task", format!("{creates}; {:.2} x the floor", creates.median() / appends.median()), "");
    show("Change to subscriber", heard, "");
}

/// The time from sending each new title until a subscriber has it.
pub fn changes(hub: &Hub, numbers: Range<u64>) -> Vec<Duration> {
    let (listener, mut times) = (hub.connect(), Vec::new());
    hub.runtime.block_on(async {
        let mut events = listener.events(Some(&hub.workspace)).await.unwrap();
        for number in numbers {
            let (change, sent) = (renaming(TaskKey(1), number), Instant::now());
            let hearing = async {
                while !matches!(events.next().await.unwrap().fact, Fact::Task(_)) {}
                sent.elapsed()
            };
            let (answer, took) = tokio::join!(hub.bus.request(&hub.workspace, &change), hearing);
            answer.unwrap();
            times.push(took);
        }
        drop(events);
        listener.flush().await;
    });
    times
}

/// The time that eight writers take to create `each` tasks.
pub fn create_together(hub: &Hub, each: u64) -> Duration {
    let writers = [(); 8].map(|()| hub.connect());
    let write = async |bus: &muster_bus::Bus| {
        for number in 0..each {
            bus.request(&hub.workspace, &new_task(number)).await.unwrap();
        }
    };
    time(|| hub.runtime.block_on(join_all(writers.iter().map(write))))
}

pub fn writers() {
    const EACH: u64 = 2_500;
    let hub = Hub::start(world());
    let took = create_together(&hub, EACH);
    assert_eq!(hub.ask(new_task(0)).key, TaskKey(8 * EACH + 1));
    show("Creates a second, 8 writers", format!("{:.0}", (8 * EACH) as f64 / took.as_secs_f64()), "");
}

/// The creates publish 100 MB, well past the point at which nats-server would by default make the hub wait.
pub fn deaf() {
    let hub = Hub::start(world());
    let creates =
        || Times::of(2_000, |number| hub.ask(CreateTask { description: "x ".repeat(25_000), ..new_task(number) }));
    show("Create a task of 50 KB", creates(), "");

    let login = hub.runtime.block_on(hub.bus.request(&WorkspaceId::all(), &BusEnv { publish: false })).unwrap();
    let mut deaf = TcpStream::connect(login.url.trim_start_matches("nats://")).unwrap();
    let connect = json!({"user": login.user, "pass": login.password, "verbose": false});
    write!(deaf, "CONNECT {connect}\r\nSUB muster.> 1\r\nPING\r\n").unwrap();
    assert!(BufReader::new(&deaf).lines().any(|line| line.unwrap() == "PONG"));
    show("The same, beside a subscriber that never reads", creates(), "no slower");
}

pub fn list() {
    let hub = Hub::start(world());
    hub.fill(TASKS, 0);
    let lists = Times::of(30, |_| {
        let (tasks, _) = hub.runtime.block_on(hub.bus.request_all(&hub.workspace, ListTasks::default())).unwrap();
        assert_eq!(tasks.len() as u64, TASKS);
        tasks
    });
    show("List 10,000 tasks", lists, "");
    show("`muster task list` of them", Times::of(10, |_| hub.muster(&["task", "list"])), "");
}

pub fn idle() {
    /// Spare threads end after ten seconds.
    const SETTLE: Duration = Duration::from_secs(12);
    const WATCH: Duration = Duration::from_secs(15);
    let hub = Hub::start(world());
    hub.fill(100, 1_000);
    // From here on the hub has read a snapshot, and has had more to do since.
    hub.restarts(1);
    hub.fill(100, 2_000);
    let pids = hub.pids();
    sleep(SETTLE);
    let before = pids.map(cpu_time);
    sleep(WATCH);
    let [hub_cpu, broker_cpu] = [0, 1].map(|it| cpu_time(pids[it]).saturating_sub(before[it]));
    let [hub_pss, broker_pss] = pids.map(|pid| memory(pid, "Pss"));
    let sizes = format!("{:.1} MiB PSS (hub {hub_pss:.1}, broker {broker_pss:.1})", hub_pss + broker_pss);
    show("Hub and broker, 100 tasks", sizes, "");
    show(&format!("CPU in {WATCH:?}"), format!("hub {hub_cpu:.1?}, broker {broker_cpu:.1?}"), "none");
}

pub fn start() {
    let hub = Hub::start(world());
    hub.fill(1, 0);
    show("Start to first answer, one task", hub.restarts(9), "");
    hub.fill(TASKS, EVENTS);
    let kill = |_| {
        let process = Process::of(hub.pids()[0]).unwrap();
        process.signal(Signal::KILL).unwrap();
        hub.runtime.block_on(process.exited());
        hub.first_answer()
    };
    let after_kills = Times((0..5).map(kill).collect());
    show("The same, 10,000 tasks and 100,000 events", hub.restarts(9), "");
    show("The same, after kill -9", after_kills, "");
}

pub fn cli() {
    let hub = Hub::start(world());
    show(
        "A process that does nothing",
        Times::of(200, |_| run(&mut hub.world.command(hub.world.bin_dir().join("true")), "")),
        "",
    );
    show("`muster task create`", Times::of(200, |_| hub.muster(&["task", "create", "Mend the report"])), "15 ms");
}
