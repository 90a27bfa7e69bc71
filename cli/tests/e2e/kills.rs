//! `kill -9` at each stage of the main job, and just before and after each effect of git and `gh`.
//!
//! One job takes all the kills of one victim. The workers are the stand-in for `agy`, which starts in no time.

use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE};
use muster_kit::step::{bash, mcp, overloaded, report, say, write};
use muster_kit::{Gate, PullRequestState, json, pinned};
use muster_platform::process::{OsProcess, Process, Signal};

use super::*;

pub const WORKER_STOPS: [&str; 6] = [
    "coder-working",
    "coder-reported",
    "reviewer-working",
    "reviewer-reported",
    "git-coder-working",
    "git-coder-reported",
];
/// Each with the arguments that it is known by.
const GIT_EFFECTS: [(&str, &str); 8] = [
    ("add-worktree", "worktree add"),
    ("checkpoint", "update-ref refs/muster"),
    ("commit", "commit --quiet"),
    ("push", "push --no-follow-tags"),
    ("remove-worktree", "worktree remove"),
    ("delete-remote-branch", "push --quiet --delete"),
    ("update-base", "merge --ff-only"),
    ("delete-branch", "branch --quiet -D"),
];
const GH_EFFECTS: [(&str, &str); 2] = [("open", "pulls --method POST"), ("merge", "merge --method PUT")];
/// In the tests, and in `git commit` while it holds its locks.
const INNER_STOPS: [&str; 2] = ["testing", "committing"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Hub,
    Broker,
    Runner,
    Harness,
    /// git and the agents too, as in a power cut.
    Everything,
}

#[test]
fn a_killed_hub_disturbs_no_agent_and_repeats_no_effect() {
    assert_undisturbed(&finish_job_in_spite_of(Victim::Hub));
}

#[test]
fn a_killed_broker_disturbs_no_agent_and_repeats_no_effect() {
    assert_undisturbed(&finish_job_in_spite_of(Victim::Broker));
}

#[test]
fn a_killed_runner_costs_no_attempt() {
    assert_eq!(finish_job_in_spite_of(Victim::Runner).task("T-1")["attempts"], 0);
}

#[test]
fn a_killed_harness_is_replaced() {
    finish_job_in_spite_of(Victim::Harness);
}

#[test]
fn the_job_goes_on_after_every_process_was_killed_at_once() {
    let world = finish_job_in_spite_of(Victim::Everything);
    assert_eq!(world.task("T-1")["attempts"], 0);
    assert_says(&world.hub_log(), &["t-1.lock, which a killed git had left"]);
}

#[test]
fn claude_code_resumes_its_conversation_after_an_outage_and_after_a_killed_runner() {
    let world = stand_in_team();
    world.add_config("[team.skills.coder]\nharness = 'claude-code'");
    WORKER_STOPS.iter().for_each(|stop| world.pass_stop(stop));
    let gate = Gate::new();
    let steps = [write(SOURCE_FILE, FIXED_SOURCE), overloaded(), bash("true").held_by(&gate), report("done", "Fixed.")];
    world.model.script("coder", steps);
    queue_briefed(&world, "Fix the average");
    let waiting = world.wait_task("T-1", |task| task["waiting"]["on"] == "provider")["waiting"].clone();
    assert_says(text(&waiting["why"]), &["no answer from its provider", "529", "tries again at"]);
    world.muster(&["task", "retry", "T-1"]).ok();
    gate.wait_reached();
    kill(world.processes_with("runner"));
    gate.release();
    let task = wait_for_user(&world, "T-1", "to_commit");
    assert_eq!((&task["attempts"], world.model.conversations_of("coder").len()), (&json!(0), 1));
}

#[test]
fn with_the_hub_away_an_agent_stops_at_a_tenth_of_its_budget_and_goes_on_later() {
    let world = stand_in_team();
    world.add_config("[team.skills.coder]\nharness = 'claude-code'");
    WORKER_STOPS.iter().for_each(|stop| world.pass_stop(stop));
    let gate = Gate::new();
    let costly = bash("sleep 600").tokens(1000, 250_000).held_by(&gate);
    world.model.script("coder", [write(SOURCE_FILE, FIXED_SOURCE), costly, report("done", "Fixed.")]);
    queue_briefed(&world, "Fix the average");
    gate.wait_reached();
    world.muster(&["hub", "stop"]).ok();
    gate.release();
    wait_until("the runner to end", || world.processes_with("runner").is_empty().then_some(()));
    let task = wait_for_user(&world, "T-1", "to_commit");
    assert_eq!(task["attempts"], 0);
    assert!((2.0..20.0).contains(&task["usage"]["cost"].as_f64().unwrap()), "{}", task["usage"]);
}

/// Every role plays the main job, the workers through `WORKER_STOPS`.
pub fn stand_in_team() -> World {
    let world = scripted(builder().config("[timeouts]\npr_poll_secs = 1"));
    world.install_stops();
    world.write(world.home().join("agy/fixed"), FIXED_SOURCE);
    let fix = format!("cp \"$state/fixed\" {SOURCE_FILE}");
    for (role, work) in [("coder", fix.as_str()), ("reviewer", ":"), ("git-coder", ":")] {
        let report = json!({"status": "done", "summary": "Done.", "commit_message": "Fix the average"});
        let script = format!(
            "say 'I begin.'; {work}; stop_at {role}-working; say 'I report.'; mcp report '{report}'; \
             stop_at {role}-reported; say 'I end.'"
        );
        world.run_role_on_agy(role, &script);
    }
    world
}

fn finish_job_in_spite_of(victim: Victim) -> World {
    let world = stand_in_team();
    world.add_config("[git]\nauto_commit = true\nauto_push = true\nauto_open_pr = true\nauto_merge_pr = true");
    let mut due: Vec<String> = WORKER_STOPS.map(String::from).into();
    match victim {
        Victim::Hub | Victim::Broker | Victim::Everything => due.extend(stop_around_effects(&world)),
        Victim::Runner => {}
        // No second git-coder is started: the task's title stands in for the texts.
        Victim::Harness => due.retain(|stop| stop != "git-coder-reported"),
    }
    let (briefing, [details, start]) = (Gate::new(), story::brief("T-1"));
    world
        .model
        .script("coordinator", [details, mcp("task_list", json!({})).held_by(&briefing), start, say("Briefed.")]);
    world.muster(&["start"]).ok();
    world.muster(&["task", "create", "Fix the average", "--queue"]).ok();
    briefing.wait_reached();
    strike(&world, victim);
    briefing.release();
    world.muster(&["hub", "start"]).ok();
    wait_agent(&world, "coordinator-1", |agent| agent["state"] == "idle");
    while !due.is_empty() {
        let stop = world.wait_any_stop(&due);
        due.retain(|name| *name != stop);
        strike(&world, victim);
        world.pass_stop(&stop);
        world.muster(&["hub", "start"]).ok();
    }

    let task = world.wait_column("T-1", "done");
    let log = log(&world, "T-1");
    let pull_requests: Vec<_> = world.github.pull_requests().into_iter().map(|it| it.state).collect();
    assert_eq!(pull_requests, [PullRequestState::Merged], "{log}");
    let commits = world.git_in(world.origin(), &["log", "--no-merges", "--format=%s", "main"]);
    assert_eq!(commits, "Fix the average\nAdd sum and average", "{log}");
    assert_eq!(world.origin_file("main", SOURCE_FILE), FIXED_SOURCE);
    assert_eq!(items(world.muster_json(&["task", "list"])).len(), 1);
    for once in ["Committed ", "Pushed ", "Opened ", "Merged into"] {
        assert_eq!(log.matches(once).count(), 1, "{once} in {log}");
    }
    assert_eq!((&task["notices"], world.read(SOURCE_FILE).as_str()), (&json!([]), FIXED_SOURCE), "{log}");
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(world.git(&["branch", "--all", "--list", "*muster/*"]), "");
    assert_eq!(world.git_in(world.origin(), &["branch", "--list", "muster/*"]), "");
    assert!(!world.read(".git/info/exclude").contains(".agents"), "a killed runner's files are still hidden");
    world.muster(&["hub", "check"]).ok();
    world
}

/// Each worker ran once, and all that it said and reported arrived once.
fn assert_undisturbed(world: &World) {
    let (log, agents) = (log(world, "T-1"), items(world.muster_json(&["workers", "--all"])));
    assert_eq!(agents.iter().map(|agent| &agent["launch"]).collect::<Vec<_>>(), [1; 4], "{log}");
    for worker in ["coder-2", "reviewer-3", "git-coder-4"] {
        assert_eq!(log.matches(&format!("{worker}: Reported done")).count(), 1, "{log}");
        let chat = world.muster(&["logs", worker]).ok().stdout;
        assert_eq!(["I begin.", "I report.", "I end."].map(|said| chat.matches(said).count()), [1; 3], "{chat}");
    }
}

/// Makes a program that runs `real`, with the stops `before-EFFECT` and `after-EFFECT` around each of the `effects`.
fn wrap(world: &World, name: &str, real: std::path::PathBuf, effects: &[(&str, &str)]) -> std::path::PathBuf {
    let real = real.display();
    let cases = effects.iter().map(|(effect, arguments)| format!("*'{arguments}'*) effect={effect};;\n"));
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in\n{}*) exec {real} \"$@\";;\nesac\n\
         stop_at before-$effect; {real} \"$@\"; status=$?; stop_at after-$effect; exit $status\n",
        cases.collect::<String>()
    );
    world.write_script(world.root().join("wrapped").join(name), &script)
}

pub fn stop_around_git(world: &World, effects: &[(&str, &str)]) {
    let git = world.bin_dir().join("git");
    std::fs::rename(wrap(world, "git", git.read_link().unwrap(), effects), git).unwrap();
}

pub fn kill_hub(world: &World) {
    strike(world, Victim::Hub);
}

/// Gives the names of the stops.
fn stop_around_effects(world: &World) -> Vec<String> {
    stop_around_git(world, &GIT_EFFECTS);
    world.set_command("gh", wrap(world, "gh", pinned("gh"), &GH_EFFECTS));
    world.add_config("[team]\ntest_command = 'test $MUSTER_TASK = base || stop_at testing; make test'");
    let hook = "#!/bin/sh\nif [ $1 = prepared ] && [ -n \"$GIT_AUTHOR_DATE\" ]; then stop_at committing; fi\n";
    world.write_script(".git/hooks/reference-transaction", hook);

    let effects = GIT_EFFECTS.iter().chain(&GH_EFFECTS);
    let around = effects.flat_map(|(effect, _)| [format!("before-{effect}"), format!("after-{effect}")]);
    around.chain(INNER_STOPS.map(String::from)).collect()
}

fn strike(world: &World, victim: Victim) {
    let pid = |of: &str| vec![world.muster_json(&["hub", "status"])[of].as_i64().unwrap() as i32];
    match victim {
        Victim::Hub => kill(pid("pid")),
        Victim::Broker => kill(pid("broker_pid")),
        Victim::Runner => kill(world.processes_with("runner")),
        Victim::Harness => kill(world.processes_with("--input-format")),
        Victim::Everything => {
            // Each before those that it watches, so that none lives to see another die.
            kill([pid("pid"), world.processes_with("runner")].concat());
            world.kill_processes();
        }
    }
}

#[track_caller]
fn kill(pids: Vec<i32>) {
    assert!(!pids.is_empty(), "there is nobody to kill");
    for process in pids.into_iter().filter_map(|pid| Process::of(pid as u32)) {
        process.signal(Signal::KILL).unwrap();
        wait_until("a killed process to end", || (!process.is_alive()).then_some(()));
    }
}

#[test]
fn a_pause_reaches_a_coder_that_outlived_the_hub_before_the_hub_is_stopped_again() {
    let world = stand_in_team();
    queue_briefed(&world, "Fix the average");
    world.wait_any_stop(&["coder-working".into()]);
    strike(&world, Victim::Hub);
    world.muster(&["pause", "--all"]).ok();
    world.muster(&["hub", "stop"]).ok();
    assert_eq!(world.processes_with("--input-format"), [0; 0]);
}
