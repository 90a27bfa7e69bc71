//! Working with the team: steering, side jobs, the Coordinator's reach, pauses and resets.

use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE};
use muster_kit::step::{bash, mcp, report, say, write};
use muster_kit::{Gate, Request, json};
use muster_platform::process::OsProcess;

use super::*;

/// The number in the heading of the user's latest message.
fn cited(request: &Request) -> u64 {
    request.new_text().rsplit_once("[Message ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn the_coordinator_passes_on_an_ok_but_not_for_the_merge() {
    let world = scripted(builder());
    world.model.on("coordinator", "Ship it", |request| {
        let approve = |cite| mcp("task_approve", json!({"key": "T-1", "through": "merge", "cite": cite}));
        vec![approve(1), approve(cited(request)), say("Passed on.")]
    });
    world.muster(&["say", "--wait", "Merge whatever comes."]).ok();
    queue_briefed(&world, "Fix the average");
    wait_for_user(&world, "T-1", "to_commit");
    world.muster(&["say", "--wait", "Ship it: commit, push, PR and merge."]).ok();
    wait_for_user(&world, "T-1", "to_merge");
    let conversation = &world.model.conversations_of("coordinator")[0];
    assert_says(&conversation.tool_results()[0].text, &["wrote message 1 before"]);
    assert_says(
        &conversation.conversation(),
        &["coder-2 on T-1 reported done", "Whole result: ", "T-1 waits in To commit", "Ship it"],
    );
    assert_says(
        &log(&world, "T-1"),
        &["coordinator-1: OK to commit, push, open PR", "> Ship it: commit, push, PR and merge."],
    );
}

#[test]
fn a_reset_hands_two_live_tasks_to_a_fresh_coordinator() {
    let world = scripted(builder().config("[team]\nwip_limit = 2"));
    let gate = Gate::new();
    world.model.respond("coder", {
        let gate = gate.clone();
        move |_| vec![write(SOURCE_FILE, FIXED_SOURCE).held_by(&gate), report("done", "Fixed.")]
    });
    world
        .model
        .on("coordinator", "start afresh", |_| vec![mcp("reset", json!({"summary": "# Averages\nThey like herons."}))]);
    world.muster(&["start"]).ok();
    let keys = [queue_briefed(&world, "First fix"), queue_briefed(&world, "Second fix")];
    wait_until("both coders", || (gate.arrivals() == 2).then_some(()));
    world.muster(&["say", "Yes, start afresh. This is old talk."]).ok();
    wait_agent(&world, "coordinator-1", |agent| agent["state"] == "stopped" && agent["archived"] == true);

    world.muster(&["say", "--wait", "Something new."]).ok();
    let fresh = world.model.wait_for(|request| request.contains("Something new."));
    assert_says(fresh.prompt(), &["They like herons.", "T-1 [Working] First fix", "T-2 [Working] Second fix"]);
    assert!(!fresh.contains("old talk"));
    assert_says(&world.muster(&["logs", "coordinator-1"]).ok().stdout, &["old talk"]);
    assert_says(&world.muster(&["say", "--to", "coordinator-1", "Hello?"]).stderr, &["read-only"]);
    let saved = format!(".team/tasks/task-{}-averages.md", jiff::Zoned::now().date());
    assert_eq!(world.read(saved), "# Averages\nThey like herons.\n");
    gate.release();
    for key in keys {
        wait_for_user(&world, &key, "to_commit");
    }
    assert_eq!(world.model.conversations_of("coder").len(), 2);
}

#[test]
fn a_worker_is_steered_interrupted_paused_and_asked_afterwards() {
    let world = scripted(builder());
    let (first, second) = (Gate::new(), Gate::new());
    world.model.respond("coder", {
        let first = first.clone();
        move |_| vec![bash("true").held_by(&first)]
    });
    world.model.on("coder", "Use the plain count", {
        let second = second.clone();
        move |_| vec![write(SOURCE_FILE, FIXED_SOURCE), bash("true").held_by(&second)]
    });
    world.model.on("coder", "go on from there", |_| vec![report("done", "Fixed.")]);
    world.model.on("coder", "Why so?", |_| vec![say("Because it counted one too many.")]);
    world.muster(&["start"]).ok();
    queue_briefed(&world, "Fix the average");
    first.wait_reached();
    world.muster(&["workers", "interrupt", "coder-2"]).ok();
    wait_agent(&world, "coder-2", |agent| agent["state"] == "idle");
    assert_says(text(&world.task("T-1")["waiting"]["why"]), &["interrupted"]);
    world.muster(&["say", "--to", "coder-2", "Use the plain count."]).ok();
    second.wait_reached();
    world.muster(&["pause"]).ok();
    world.wait_task("T-1", |task| task["waiting"]["on"] == "paused");
    world.muster(&["resume"]).ok();
    assert_eq!(wait_for_user(&world, "T-1", "to_commit")["attempts"], 0);

    assert_says(&world.muster(&["say", "--wait", "--to", "coder-2", "Why so?"]).ok().stdout, &["one too many"]);
    wait_agent(&world, "coder-2", |agent| agent["state"] == "finished");
    assert_says(&world.muster(&["logs", "coordinator-1"]).ok().stdout, &["coder-2 answered", "one too many"]);
    assert_eq!((world.model.conversations_of("coder").len(), world.model.requests_of("coordinator").len()), (1, 0));
}

#[test]
fn workers_started_by_hand_join_a_run_or_make_a_task() {
    let world = scripted(builder());
    world.model.on("coordinator", "second opinion", |_| {
        vec![mcp("worker_start", json!({"role": "reviewer", "text": "Read stats.sh"}))]
    });
    world.model.on("coordinator", "reported done", |_| vec![say("It is in.")]);
    world.muster(&["run", "start", "Look", "around"]).ok();
    world.muster(&["say", "Get a second opinion."]).ok();
    let woken =
        world.model.wait_for(|request| request.role == "coordinator" && request.contains("reviewer-2 reported done"));
    let whole = woken.conversation().split_once("Whole result: ").unwrap().1.lines().next().unwrap().to_owned();
    assert_says(&world.read(&whole), &["The divisor is right"]);
    assert!(whole.ends_with("/runs/run-1/worker-results/reviewer-2.md"));
    assert_eq!(world.muster_json(&["run", "finish"])["id"], "run-1");
    assert_eq!(items(world.muster_json(&["workers"])).len(), 1, "only the Coordinator is not archived");

    assert_says(
        &world.muster(&["worker", "coder", "--task", "Fix the average"]).stderr,
        &["own checkout", "--worktree"],
    );
    let worker =
        world.muster_json(&["worker", "coder", "--task", "Fix the average", "--worktree", "quick", "--effort", "high"]);
    let task = wait_for_user(&world, text(&worker["task"]), "to_commit");
    assert_eq!(task["worktree"], json!(world.stored("worktrees/quick")));
    assert_eq!(world.model.conversations_of("coder")[0].effort.as_deref(), Some("high"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_worker_taken_off_its_task_leaves_its_work_and_no_process() {
    let world = scripted(builder());
    let lingers = "(trap '' TERM; exec sleep 4245)";
    world.model.script("coder", [write("half.txt", "Half.\n"), bash(format!("sh -c \"{lingers}\""))]);
    queue_briefed(&world, "Fix the average");
    let lingering = wait_until("the command", || running(&world, "sleep 4245").pop());
    world.muster(&["task", "move", "T-1", "backlog"]).ok();
    world.wait_task("T-1", |task| task["worker"].is_null() && task["change"]["files"][0]["path"] == "half.txt");
    assert!(!lingering.is_alive());
    assert_eq!(items(world.muster_json(&["task", "checkpoints", "T-1"])).len(), 1);
}

#[test]
fn after_compacting_the_coordinator_is_told_the_board_again() {
    let world = scripted(builder());
    world.model.on("coordinator", "Talk at length", |_| vec![say("Very well.").tokens(115_000, 50)]);
    world.muster(&["say", "--wait", "Hello."]).ok();
    world.muster(&["say", "--wait", "Talk at length."]).ok();
    world.muster(&["task", "create", "Easily forgotten"]).ok();
    world.muster(&["say", "--wait", "Go on."]).ok();
    world.muster(&["say", "--wait", "And now?"]).ok();
    let request = world.model.conversations_of("coordinator").pop().unwrap();
    assert_says(&request.conversation(), &[muster_kit::model::COMPACTION_SUMMARY, "T-1 [Backlog] Easily forgotten"]);
}
