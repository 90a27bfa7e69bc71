//! The same commands on a board of finished tasks that grows tenfold, twice.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::thread::sleep;
use std::time::Duration;

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Role, TaskKey};

use crate::hub::{Hub, new_task, paths, renaming, world};
use crate::measure::{Times, disk_use, memory, show};

pub fn growth() {
    let (hub, mut finished) = (Hub::start(world()), 0);
    for tasks in [1_000, 10_000, 100_000] {
        let (events, lines) = (10 * tasks, 5 * tasks);
        hub.fill(tasks, events);
        hub.finish(std::mem::replace(&mut finished, tasks) + 1..=tasks);
        let agent = write_chat(&hub, lines);
        let key = |round| TaskKey(1 + round * 7919 % tasks);
        let page =
            |_| assert_eq!(hub.ask(GetChat { agent: agent.clone(), before: None, limit: None }).lines.len(), 100);
        let times = [
            ("create", Times::of(100, |round| hub.ask(new_task(round)))),
            ("edit", Times::of(300, |round| hub.ask(renaming(key(round), round)))),
            ("get", Times::of(300, |round| hub.ask(GetTask { key: key(round) }))),
            ("chat page", Times::of(100, page)),
            ("`muster task show`", Times::of(50, |_| hub.muster(&["task", "show", "T-1"]))),
        ];
        let at_rest = || {
            // Time for the hub to give back what it has freed.
            sleep(Duration::from_secs(12));
            hub.pids().into_iter().map(|pid| memory(pid, "Pss")).sum::<f64>()
        };
        let (after_filling, start, pss) = (at_rest(), hub.restarts(9).median(), at_rest());
        let [journal, snapshot] = ["journal", "snapshot-pages"].map(|name| disk_use(&hub.world.data_dir().join(name)));
        let times = times.map(|(name, times)| format!("{name} {:.2}", times.median())).join(", ");
        show(&format!("{tasks} tasks, {events} events, {lines} chat lines"), format!("p50 in ms: {times}"), "flat");
        show(
            "  start",
            format!(
                "{start:.0} ms; in MiB: PSS {pss:.1} ({after_filling:.1} before the restart), journal {journal:.1}, snapshot {snapshot:.1}"
            ),
            "",
        );
    }
}

/// The same commands while 100 tasks wait in Queue, and then 1,000.
pub fn queue() {
    let hub = Hub::start(world());
    hub.ask(PauseTeam { paused: true });
    let mut queued = 0;
    for tasks in [100, 1_000] {
        let enqueue = |round| hub.ask(MoveTask::to(hub.ask(new_task(round)).key, Column::Queue));
        (queued..tasks - 50).for_each(|round| drop(enqueue(round)));
        let (enqueueing, editing) =
            (Times::of(50, enqueue), Times::of(300, |round| hub.ask(renaming(TaskKey(1), round))));
        queued = tasks;
        let (times, journal) =
            ([enqueueing, editing].map(|it| it.median()), disk_use(&hub.world.data_dir().join("journal")));
        let measured =
            format!("create and queue {:.2} ms, edit {:.2} ms; journal {journal:.1} MiB", times[0], times[1]);
        show(&format!("{tasks} queued"), measured, "flat");
    }
}

fn write_chat(hub: &Hub, lines: u64) -> AgentId {
    let agent = AgentId::new(&Role::coordinator(), lines);
    let path = paths(&hub.world).chat_file(&agent);
    hub.world.write(&path, "");
    let mut file = BufWriter::new(File::create(path).unwrap());
    for number in 0..lines {
        let item = ChatItem::Text { text: format!("Answer {number} is in `stats.sh`: divide by the count.") };
        writeln!(file, "{}", serde_json::to_string(&ChatEntry { at: jiff::Timestamp::now(), item }).unwrap()).unwrap();
    }
    file.into_inner().unwrap().sync_all().unwrap();
    agent
}
