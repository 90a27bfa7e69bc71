//! Agents that will not end, and agents that will not stop printing.

use std::time::Instant;

use muster_platform::process::{OsProcess, Signal};
use muster_protocol::messages::Process;

use super::containment::ON_AGY;
use super::*;

/// Besides its own, it leaves two processes that have no parent, session or ear for SIGTERM. One has no variables either.
fn stubborn(number: u32) -> String {
    format!(
        "(trap '' TERM; setsid sleep {number}1 & setsid env -i \"$(command -v sleep)\" {number}2 &) \
         >/dev/null 2>&1; trap 'sleep 0.2; touch $TMPDIR/saved-{number}; exit' TERM; sleep {number}3 & wait"
    )
}

/// Starts a coder in a worktree of its own, and gives its id.
fn start_coder(world: &World, name: &str) -> String {
    text(&world.muster_json(&["worker", "coder", "--task", "Work.", "--worktree", name])["id"]).to_owned()
}

fn runner_above(process: Process) -> Process {
    let is_runner = |it: &Process| std::fs::read(format!("/proc/{}/cmdline", it.pid)).unwrap().ends_with(b"\0runner\0");
    std::iter::successors(process.parent(), Process::parent).find(is_runner).unwrap()
}

/// The three sleeps of `stubborn(number)`.
fn sleeps(world: &World, number: u32) -> Vec<Process> {
    let runner = runner_above(wait_until("the last sleep", || running(world, &format!("sleep {number}3")).pop()));
    let is_sleep = |it: &Process| std::fs::read(format!("/proc/{}/comm", it.pid)).is_ok_and(|name| name == b"sleep\n");
    wait_until("three sleeps", || {
        let found: Vec<_> = muster_platform::process::descendants(runner.pid).into_iter().filter(is_sleep).collect();
        (found.len() == 3).then_some(found)
    })
}

fn leaves_nothing_and_touches_no_other(config: &str) {
    let world = builder().config(ON_AGY).config("[team]\nwip_limit = 3").config(config).build();
    world.install_agy(&[&stubborn(71), &stubborn(72), &stubborn(73), "sleep 600"]);
    let [(stopped, of_stopped), (killed, of_killed), (_, of_other)] =
        [71, 72, 73].map(|number| (start_coder(&world, &format!("w{number}")), sleeps(&world, number)));
    // The user's own shell, with the very variables of an agent.
    let mut own = world.command("sleep").arg("600").env("MUSTER_AGENT", &killed).spawn().unwrap();

    world.muster_json(&["workers", "stop", &stopped]);
    wait_agent(&world, &stopped, |agent| agent["state"] == "stopped");
    assert!(!of_stopped.iter().any(Process::is_alive));
    assert!(world.root().join("tmp/saved-71").exists(), "the harness had time to save");

    runner_above(of_killed[0]).signal(Signal::KILL).unwrap();
    wait_agent(&world, &killed, |agent| agent["launch"] == 2 || agent["state"] == "failed");
    assert!(!of_killed.iter().any(Process::is_alive), "they are gone before the next launch");

    assert!(of_other.iter().all(Process::is_alive) && own.try_wait().unwrap().is_none());
    // The world cannot find the one that has no variables.
    of_other.iter().for_each(|process| process.signal(Signal::KILL).unwrap());
    own.kill().and_then(|()| own.wait()).unwrap();
}

#[test]
fn an_agent_that_is_stopped_or_loses_its_runner_leaves_nothing_in_the_sandbox() {
    leaves_nothing_and_touches_no_other("");
}

#[test]
fn an_agent_that_is_stopped_or_loses_its_runner_leaves_nothing_without_a_sandbox() {
    leaves_nothing_and_touches_no_other("[sandbox]\nenabled = false");
}

/// Prints a line of 10 MB and one of 7 MB, and then rounds of 1 MB: a tool's result, streamed words, lines that are no
/// JSON, and stderr. Each kind holds invalid UTF-8. After `$megabytes` it says so, and goes on until it is stopped.
const FLOOD: &str = r#"
trap '' TERM
bytes() { head -c "$1" /dev/zero | tr '\0' "$2"; }
result() { echo -n '{"event":"step_update","step_update":{"state":"DONE","step_type":"tool","tool_info":{"output":"'; bytes "$1" "$2"; echo $'\xff"}}}'; }
words=$(bytes 1000 w)$'\xfe'
{
  result 800000 x
  for _ in {1..20}; do step "\"state\":\"ACTIVE\",\"step_type\":\"agent_response\",\"text_delta\":\"$words\""; done
  for _ in {1..160}; do echo "{$words"; done
} >round
round() { cat round; for _ in {1..20}; do echo "$words"; done >&2; }
bytes 10000000 '\377'; echo
result 7000000 y
for ((printed = 17; printed < megabytes; printed++)); do round; done
touch "$TMPDIR/flooded-$number"
while :; do round; done
"#;

/// Far above what is measured, and far below what keeping a full flood would take.
const MAX_PEAK_MIB: u64 = 150;

fn peak_mib(pid: u64) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    kib.unwrap() / 1024
}

/// `ops/bench-flood` runs it at full size, and shows its figures.
#[test]
fn three_flooding_agents_leave_memory_bounded_and_can_be_stopped() {
    let megabytes: u64 = std::env::var("MUSTER_FLOOD_MB").map_or(20, |typed| typed.parse().unwrap());
    let world = builder().config(ON_AGY).config("[team]\nwip_limit = 3").build();
    let script = format!("megabytes={megabytes}{FLOOD}");
    world.install_agy(&[&script, &script, &script]);
    let began = Instant::now();
    let coders = [1, 2, 3].map(|number| {
        let id = start_coder(&world, &format!("w{number}"));
        wait_until("its start", || world.home().join(format!("agy/{number}.args")).exists().then_some(()));
        id
    });
    for (number, id) in (1..).zip(&coders) {
        let chat = world.data_dir().join("agents").join(id).join("chat.jsonl");
        let size = || chat.metadata().map_or(0, |about| about.len());
        while !world.root().join(format!("tmp/flooded-{number}")).exists() {
            let before = size();
            wait_until("the flood to go on", || (size() > before).then_some(()));
        }
    }
    println!("3 × {megabytes} MB were read in {:.1?}", began.elapsed());

    let hub = world.muster_json(&["hub", "status"]);
    let runners = running(&world, &format!("{} runner", program_under_test().display()));
    assert_eq!(runners.len(), 3);
    let ours = ["pid", "broker_pid"].map(|name| hub[name].as_u64().unwrap());
    let peaks: Vec<_> = ours.into_iter().chain(runners.iter().map(|it| it.pid.into())).map(peak_mib).collect();
    println!("Peak RSS in MiB of hub, broker and runners: {peaks:?}");
    assert!(peaks.iter().all(|peak| *peak < MAX_PEAK_MIB), "{peaks:?}");

    for id in &coders {
        let asked = Instant::now();
        world.muster_json(&["workers", "stop", id]);
        let answered = asked.elapsed();
        wait_agent(&world, id, |agent| agent["state"] == "stopped");
        println!("Stop was answered in {answered:.0?}, and {id} was gone after {:.1?}", asked.elapsed());
        let chat = world.read(world.data_dir().join("agents").join(id).join("chat.jsonl"));
        assert_says(&chat, &["Skipped a line of output over 8 MiB", "bytes left out", "y\u{fffd}"]);
        assert!(world.data_dir().join("agents").join(id).join("runner.log").metadata().unwrap().len() < 5 << 20);
    }
}
