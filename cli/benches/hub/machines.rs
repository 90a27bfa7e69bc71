//! One hub with 20 joined machines and 200 agents at work, all on this machine.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use muster_kit::World;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, TaskKey};

use crate::agents::{texts, world_on_agy};
use crate::hub::{Hub, new_task, renaming, world};
use crate::measure::{Times, cpu_time, memory, show};

const MACHINES: usize = 20;
const SLOTS: usize = 10;
const LINES: usize = 30;
const SECONDS_A_LINE: u64 = 2;
/// A working agent's pace. It starts no program while it streams.
const STREAMER: &str = r#"#!/usr/bin/env bash
cat >/dev/null
exec 3<> <(:)
echo '{"event":"init","conversation_id":"stream"}'
until [[ -e $TMPDIR/go ]]; do read -rt 1 -u 3; done
read -rt $((RANDOM % PAUSE)).$((RANDOM % 10)) -u 3
for ((line = 0; line < LINES; line++)); do
  echo '{"event":"step_update","step_update":{"state":"DONE","step_type":"agent_response","text_delta":"'$line'"}}'
  read -rt PAUSE -u 3
done
read -rt 600 -u 3
"#;

fn join(hub: &Hub, number: usize) -> World {
    let machine = world();
    let streamer = STREAMER.replace("LINES", &LINES.to_string()).replace("PAUSE", &SECONDS_A_LINE.to_string());
    machine.set_command("antigravity", machine.write_script(machine.home().join("streamer"), &streamer));
    let name = format!("machine-{number}").parse().unwrap();
    let token = hub.ask(InviteMachine { name, included_files: false }).token;
    let mut command = machine.muster_command();
    command.args(["machine", "join", &token, "--slots", &SLOTS.to_string()]).stderr(Stdio::null());
    let mut executor = command.spawn().unwrap();
    // It ends with its world.
    std::thread::spawn(move || executor.wait());
    machine
}

/// The kit's own wait is too short for this many.
fn wait_long(what: &str, is_so: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(900), "Waited in vain for {what}.");
        sleep(Duration::from_secs(1));
    }
}

/// With the pauses of a script or a person, during which the hub has its other work.
fn commands(hub: &Hub, key: TaskKey) -> [Times; 2] {
    let [mut edits, mut shows] = [(); 2].map(|()| Times(Vec::new()));
    for round in 0..200 {
        edits.0.extend(Times::of(1, |_| hub.ask(renaming(key, round))).0);
        sleep(Duration::from_millis(100));
        shows.0.extend(Times::of(1, |_| hub.muster(&["task", "show", "T-1"])).0);
        sleep(Duration::from_millis(100));
    }
    [edits, shows]
}

pub fn fleet() {
    const AGENTS: usize = MACHINES * SLOTS;
    let home = world_on_agy();
    home.add_config(&format!("[machines]\nlisten = '127.0.0.1:0'\nlocal_slots = 0\n[team]\nwip_limit = {AGENTS}"));
    let hub = Hub::start(home);
    let key = hub.ask(new_task(0)).key;
    let idle = commands(&hub, key);

    let machines: Vec<_> = (0..MACHINES).map(|number| join(&hub, number)).collect();
    wait_long("the machines", || hub.ask(ListMachines {}).iter().all(|it| it.state == MachineState::Online));
    let began = Instant::now();
    (0..AGENTS)
        .for_each(|number| _ = hub.ask(CreateTask { details: "Work.".into(), queue: true, ..new_task(number as u64) }));
    let working = || -> Vec<AgentId> {
        let (agents, _) = hub.runtime.block_on(hub.bus.request_all(&hub.workspace, ListAgents::default())).unwrap();
        agents.into_iter().filter(|agent| agent.state == AgentState::Working).map(|agent| agent.id).collect()
    };
    wait_long("all agents", || working().len() == AGENTS);
    show(&format!("{AGENTS} agents at work on {MACHINES} machines"), format!("after {:.0?}", began.elapsed()), "");

    let (agents, pids) = (working(), hub.pids());
    sleep(Duration::from_secs(10));
    machines.iter().for_each(|machine| machine.write(machine.root().join("tmp/go"), ""));
    sleep(Duration::from_secs(3));
    let (before, began) = (pids.map(cpu_time), Instant::now());
    let busy = commands(&hub, key);
    let share =
        |it: usize| 100.0 * cpu_time(pids[it]).saturating_sub(before[it]).as_secs_f64() / began.elapsed().as_secs_f64();
    let (cpu, pss) = ([0, 1].map(share), pids.map(|pid| memory(pid, "Pss")));
    let load = std::fs::read_to_string("/proc/loadavg").unwrap();

    let said: Vec<_> = (0..LINES).map(|line| line.to_string()).collect();
    wait_long("the last lines", || agents.iter().all(|agent| texts(&hub, agent).last() == said.last()));
    agents.iter().for_each(|agent| assert_eq!(texts(&hub, agent), said, "the chat of {agent}"));
    show("Chat lines", format!("all {} saved once, in order", AGENTS * LINES), "none lost");
    for ((name, idle), busy) in ["Edit a task", "`muster task show`"].iter().zip(idle).zip(busy) {
        show(name, format!("idle {idle}; busy {busy}; {:.2} x", busy.median() / idle.median()), "2 x");
    }
    let used =
        format!("hub {:.1} % of a core and {:.0} MiB, broker {:.1} % and {:.0} MiB", cpu[0], pss[0], cpu[1], pss[1]);
    show("Meanwhile", format!("{used}; load average {}", load.split(' ').next().unwrap()), "");
}
