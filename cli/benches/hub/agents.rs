//! What Muster adds to an agent's work. The harness is the kit's stand-in for `agy`, which costs next to nothing.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use jiff::Timestamp;
use muster_kit::{DEADLINE, World, json, wait_until};
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Role, WorkspaceId};

use crate::hub::{Hub, new_task, world};
use crate::measure::{Times, memory, run, show};

pub fn hook() {
    let world = world();
    let call = |command| {
        let event = json!({"tool_name": "Bash", "cwd": world.repo(), "tool_input": {"command": command}});
        run(world.muster_command().arg("hook"), &event.to_string())
    };
    let allowed = Times::of(200, |_| assert_eq!(call("cargo test --workspace && git status | head"), ""));
    show("Guard hook, allowing", allowed, "5 ms");
    show("Guard hook, denying", Times::of(200, |_| assert!(call("git push origin main").contains("deny"))), "5 ms");
}

pub fn world_on_agy() -> World {
    let world = world();
    for role in ["coder", "reviewer", "git-coder"] {
        world.add_config(&format!("[team.skills.{role}]\nharness = \"antigravity\"\n"));
    }
    world
}

pub fn add_files(world: &World) {
    for number in 0..5_000 {
        world
            .write(format!("src/part-{}/file-{number}.txt", number % 100), &format!("Line of {number}.\n").repeat(100));
    }
    world.git(&["add", "--all"]);
    world.git(&["commit", "--message", "Add 5,000 files"]);
}

fn start_coder() -> StartWorker {
    let (role, text) = (Role::coder(), "Work.".into());
    StartWorker { role, text, task: None, worktree: None, main_worktree: true, cite: None, model: None, effort: None }
}

/// Muster's own time around a coder's work, in a project of 5,000 files whose base has been checked.
pub fn handover() {
    const ROUNDS: u64 = 5;
    let note_time = |what: &str| format!(r#"date +%s.%N >"$TMPDIR/{what}-$MUSTER_TASK""#);
    let world = world_on_agy();
    world.add_config(&format!("[team]\ntest_command = '{}'\n", note_time("tests")));
    add_files(&world);
    // It takes a moment to think and another to report, as a model does.
    let work =
        r#"sleep 1; echo Mended >>src/part-0/file-0.txt; sleep 1; mcp report '{"status":"done","summary":"Mended."}'"#;
    let (coder, reviewer) = (format!("{}; {work}", note_time("coder")), note_time("reviewer") + "; sleep 600");
    world.install_agy(&[coder.as_str(), &reviewer].repeat(ROUNDS as usize));
    let hub = Hub::start(world);
    hub.muster(&["setup"]);
    let round = |number| {
        let mut reports = hub.runtime.block_on(hub.bus.tap("muster.cmd.*.*.agent.report".into())).unwrap();
        // The user writes the next task.
        sleep(Duration::from_secs(3));
        let queued = Timestamp::now();
        let key = hub.ask(CreateTask { details: "Mend it.".into(), queue: true, ..new_task(number) }).key;
        let heard = hub.runtime.block_on(async { tokio::time::timeout(DEADLINE, reports.next()).await });
        let reported = Timestamp::now();
        assert!(heard.is_ok(), "{}", hub.muster(&["task", "show", &key.to_string()]));
        let time_to = |what: &str, from: Timestamp| {
            let noted = wait_until(what, || {
                let seconds = std::fs::read_to_string(hub.world.root().join(format!("tmp/{what}-{key}"))).ok()?;
                Some(Duration::from_secs_f64(seconds.trim().parse().ok()?))
            });
            noted - from.as_duration().unsigned_abs()
        };
        let times = [time_to("coder", queued), time_to("tests", reported), time_to("reviewer", reported)];
        hub.runtime.block_on(async { drop(reports) });
        assert_eq!(hub.ask(GetTask { key }).tests.unwrap().status, TestStatus::Passed);
        hub.ask(DeleteTask { key });
        wait_until("the clean-up", || hub.ask(ListWorktrees::default()).items.is_empty().then_some(()));
        times
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let times = |index: usize| Times(rounds.iter().map(|round| round[index]).collect());
    show("Queueing to the coder's launch", times(0), "300 ms");
    show("Report to the tests' start", times(1), "300 ms");
    show("Report to next worker's launch", times(2), "150 ms");
}

pub fn runner() {
    let world = world_on_agy();
    world.install_agy(&["for _ in {1..200}; do say 'A line.'; done; say 'That is all.'; sleep 600"]);
    let hub = Hub::start(world);
    let agent = hub.ask(start_coder()).id;
    wait_until("its words", || texts(&hub, &agent).last().filter(|text| *text == "That is all.").map(drop));
    sleep(Duration::from_secs(1));
    let is_runner =
        |pid: &i32| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.ends_with(b"\0runner\0"));
    let pid = hub.world.processes().into_iter().find(is_runner).unwrap() as u32;
    show("A runner", format!("{:.1} MiB PSS, {:.1} MiB RSS", memory(pid, "Pss"), memory(pid, "Rss")), "8 MiB PSS");
}

const AGENTS: usize = 50;
const LINES: usize = 200;
/// Twenty lines a second, once all have started. It starts no program while it streams.
const STREAMER: &str = r#"#!/usr/bin/env bash
cat >/dev/null
exec 3<> <(:)
echo '{"event":"init","conversation_id":"stream"}'
touch "$TMPDIR/ready/$MUSTER_AGENT"
until [[ -e $TMPDIR/go ]]; do read -rt 0.1 -u 3; done
for ((line = 0; line < LINES; line++)); do
  echo '{"event":"step_update","step_update":{"state":"DONE","step_type":"agent_response","text_delta":"'$line'"}}'
  read -rt 0.05 -u 3
done
read -rt 600 -u 3
"#;

/// A workspace runs at most three workers, so each of these has its own.
pub fn streams() {
    let world = world_on_agy();
    let streamer = world.write_script(world.home().join("streamer"), &STREAMER.replace("LINES", &LINES.to_string()));
    world.set_command("antigravity", streamer);
    let ready = world.root().join("tmp/ready");
    std::fs::create_dir(&ready).unwrap();
    let hub = Hub::start(world);
    let start = |number| {
        let open = OpenWorkspace { path: hub.world.root().join(format!("project-{number}")), create: true };
        let workspace = hub.runtime.block_on(hub.bus.request(&WorkspaceId::all(), &open)).unwrap().id;
        hub.runtime.block_on(hub.bus.request(&workspace, &start_coder())).unwrap().id
    };
    let agents: Vec<_> = (0..AGENTS).map(start).collect();
    wait_until("all agents", || (ready.read_dir().unwrap().count() == AGENTS).then_some(()));

    let (mut heard, mut delays) = (HashMap::<String, Vec<String>>::new(), Times(Vec::new()));
    let began = Instant::now();
    hub.runtime.block_on(async {
        let mut live = hub.bus.tap("muster.live.*.chat.*".into()).await.unwrap();
        hub.world.write(hub.world.root().join("tmp/go"), "");
        while delays.0.len() < AGENTS * LINES {
            let next = tokio::time::timeout(Duration::from_secs(10), live.next()).await;
            let (subject, payload) = next.unwrap_or_else(|_| panic!("Only {} lines came.", delays.0.len())).unwrap();
            if let LiveChat::Line(ChatLine { entry: ChatEntry { at, item: ChatItem::Text { text } }, .. }) =
                serde_json::from_value(payload.unwrap()).unwrap()
            {
                delays.0.push(Timestamp::now().duration_since(at).unsigned_abs());
                heard.entry(subject.rsplit('.').next().unwrap().into()).or_default().push(text);
            }
        }
    });
    let took = began.elapsed();
    let said: Vec<_> = (0..LINES).map(|line| line.to_string()).collect();
    for agent in &agents {
        assert_eq!(heard[agent.as_str()], said, "the stream of {agent}");
        assert_eq!(texts(&hub, agent), said, "the saved chat of {agent}");
    }
    show("Fifty agents", format!("all {} lines heard and saved, in order, in {took:.1?}", delays.0.len()), "none lost");
    show("From a runner to a subscriber", delays, "");
}

pub fn texts(hub: &Hub, agent: &AgentId) -> Vec<String> {
    let lines = hub.ask(GetChat { agent: agent.clone(), before: None, limit: Some(1_000) }).lines;
    let text = |line: ChatLine| if let ChatItem::Text { text } = line.entry.item { Some(text) } else { None };
    lines.into_iter().filter_map(text).collect()
}
