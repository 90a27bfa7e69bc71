//! From a chat message to a merged pull request, and the usual detours.

use muster_kit::sample::{BROKEN_SOURCE, BUGGY_SOURCE, FIXED_SOURCE, SOURCE_FILE, TEST_FILE, TESTS_WITH_AVERAGE};
use muster_kit::step::{mcp, report, say, write};
use muster_kit::{PullRequestState, json};

use super::*;

#[test]
fn a_message_becomes_a_merged_pull_request() {
    let world = scripted(builder().default_branch("trunk"));
    let model = &world.model;
    let checkout =
        || (world.git(&["rev-parse", "HEAD"]), world.git(&["status", "--porcelain"]), world.read(SOURCE_FILE));
    let untouched = checkout();
    assert!(world.muster_json(&["start"])["workspace"].is_string());
    assert_eq!(model.requests().len(), 0, "starting a team calls no model");

    assert_says(&world.muster(&["say", "--wait", story::USER_MESSAGE]).ok().stdout, &["I put T-1 in Backlog"]);
    assert_eq!(world.task("T-1")["column"], "backlog");
    world.muster(&["task", "move", "T-1", "queue"]).ok();
    let task = wait_for_user(&world, "T-1", "to_commit");
    let worktree = world.stored("worktrees/t-1");
    assert_eq!(
        [&task["base"], &task["branch"], &task["worktree"]],
        [&json!("trunk"), &json!("muster/t-1"), &json!(worktree)]
    );
    assert_eq!((&task["tests"]["status"], &task["tests"]["command"]), (&json!("passed"), &json!("make test")));
    assert_eq!(world.git(&["rev-parse", "muster/t-1"]), untouched.0, "it was committed without an OK");

    wait_agent(&world, "coordinator-1", |agent| agent["state"] == "idle");
    let calls = model.requests().len();
    for column in ["to_push", "to_open_pr", "to_merge", "done"] {
        assert_eq!(checkout(), untouched);
        assert_eq!(world.origin_file("trunk", SOURCE_FILE), BUGGY_SOURCE);
        world.muster(&["task", "approve", "T-1"]).ok();
        world.wait_column("T-1", column);
    }
    assert_eq!(world.origin_file("trunk", SOURCE_FILE), FIXED_SOURCE);
    assert_eq!(world.origin_file("trunk", TEST_FILE), TESTS_WITH_AVERAGE);
    assert_says(&world.git_in(world.origin(), &["log", "--format=%B", "trunk"]), &[story::COMMIT_MESSAGE]);
    let opened: Vec<_> = world.github.pull_requests().into_iter().map(|it| (it.title, it.state)).collect();
    assert_eq!(opened, [(story::PR_TITLE.into(), PullRequestState::Merged)]);
    let evidence = ["`make test` passed", "fails without the change", "Review by a model: no findings"];
    assert_says(&world.github.pull_requests()[0].body, &[&[story::PR_BODY][..], &evidence].concat());
    assert!(!worktree.exists());
    assert_eq!(world.git(&["branch", "--list", "muster/*"]), "");

    assert_says(
        &log(&world, "T-1"),
        &[
            "coordinator-1: Created",
            "user: Backlog → On Queue",
            "coordinator-1: Set the Details",
            "coordinator-1: On Queue → Working",
            "coder-2: Reported done",
            "hub: `make test` passed",
            "reviewer-3: Reported done",
            "user: OK to commit",
            "hub: Committed",
            "user: OK to push",
            "user: OK to open PR",
            "user: OK to merge",
            "hub: Merged into trunk",
            "hub: To merge → Done",
        ],
    );
    assert_what_each_role_was_sent(&world);
    let run = world.repo().join(".team/runs/T-1");
    wait_until("the final report", || run.join("final-report.md").exists().then_some(()));
    assert_says(&world.read(run.join("final-report.md")), &["Merged into trunk", "Tests: passed", "coder-2"]);
    assert_says(&world.read(run.join("request.md")), &[story::DESCRIPTION, story::DETAILS]);
    assert_says(&world.read(run.join("worker-results/reviewer-3.md")), &["The divisor is right"]);
    assert_eq!(
        world.read(run.join("events.jsonl")).lines().count(),
        items(world.muster_json(&["task", "log", "T-1"])).len()
    );

    // A restart makes the hub look at everything again, which would start any call that was due.
    world.muster(&["hub", "stop"]).ok();
    let states: Vec<_> = items(world.muster_json(&["workers", "--all"])).iter().map(|it| it["state"].clone()).collect();
    assert_eq!(states, ["idle", "finished", "finished", "finished"]);
    assert_eq!(model.requests().len(), calls, "the git steps or the idle team called a model");
    assert_eq!(model.turns_of("coordinator").len(), 2, "one turn for the message, and one after queueing");
    model.assert_all_scripted();
}

fn assert_what_each_role_was_sent(world: &World) {
    let only = |role| match &world.model.conversations_of(role)[..] {
        [conversation] => conversation.clone(),
        several => panic!("{role} had {} conversations", several.len()),
    };
    let [coordinator, coder, reviewer, git_coder] = ["coordinator", "coder", "reviewer", "git-coder"].map(only);
    let has = |request: &muster_kit::Request, tool: &str| request.tools.iter().any(|offered| offered == tool);
    assert!(has(&coordinator, "Read") && has(&coordinator, "mcp__muster__task_move"));
    assert!(["Edit", "Write", "Bash", "mcp__muster__report"].iter().all(|tool| !has(&coordinator, tool)));
    assert!(has(&coder, "Edit") && !has(&reviewer, "Edit") && !has(&reviewer, "Write"));
    for worker in [&coder, &reviewer, &git_coder] {
        assert!(has(worker, "mcp__muster__report") && !has(worker, "mcp__muster__task_move"));
        assert!(!worker.contains(story::USER_MESSAGE), "{} saw the chat", worker.role);
        assert_eq!(worker.system.matches("Muster role: ").count(), 1);
        assert_says(worker.prompt(), &["T-1", story::TITLE, story::DESCRIPTION, story::DETAILS]);
    }
    assert_says(
        reviewer.prompt(),
        &["`make test`", "passed", "-  echo $(($(sum \"$@\") / ($# + 1)))", "+check 4 average"],
    );
    let engines =
        [&coordinator, &coder, &reviewer, &git_coder].map(|it| (it.model.contains("opus"), it.effort.clone().unwrap()));
    assert_eq!(
        engines,
        [(true, "medium"), (false, "medium"), (true, "medium"), (false, "low")].map(|(a, b)| (a, b.into()))
    );
}

#[test]
fn red_tests_go_to_a_fresh_coder_and_the_reviewer_sees_new_files() {
    let world = scripted(builder());
    world.model.script("coder", [write(SOURCE_FILE, BROKEN_SOURCE), report("done", "All tests pass.")]);
    world.model.script(
        "coder",
        [write(SOURCE_FILE, FIXED_SOURCE), write("NOTES.md", "Brand new.\n"), report("done", "Mended.")],
    );
    queue_briefed(&world, "Fix the average");
    wait_for_user(&world, "T-1", "to_commit");
    let coders = world.model.conversations_of("coder");
    assert_says(coders[1].prompt(), &["`make test`", "FAIL: sum 1 2 3 gave 7"]);
    assert!(!coders[1].contains("All tests pass.") && !coders[1].contains("fail on the base"));
    let reviewers = world.model.conversations_of("reviewer");
    assert_eq!((coders.len(), reviewers.len()), (2, 1));
    assert_says(reviewers[0].prompt(), &["+Brand new."]);
    world.muster(&["task", "approve", "t-1", "--through", "merge"]).ok();
    world.wait_column("T-1", "done");
    assert_eq!(world.origin_file("main", "NOTES.md"), "Brand new.\n");
}

#[test]
fn findings_hold_the_task_until_the_user_has_them_fixed() {
    let world = scripted(builder());
    let finding = json!({"severity": "high", "category": "behavior", "file": SOURCE_FILE, "line": 12, "text": "No values divide by zero."});
    world
        .model
        .script("reviewer", [mcp("report", json!({"status": "done", "summary": "One fault.", "findings": [finding]}))]);
    world.model.script_when(
        "coder",
        "divide by zero",
        [write("guard.sh", "[ $# -gt 0 ]\n"), report("done", "Guarded.")],
    );
    world.model.on("coordinator", "1 finding", |_| vec![say("I would have it fixed.")]);
    world.muster(&["start"]).ok();
    queue_briefed(&world, "Fix the average");
    assert_says(
        text(&wait_for_user(&world, "T-1", "review")["waiting"]["why"]),
        &["stats.sh:12: No values divide by zero."],
    );
    world.model.wait_for(|request| request.role == "coordinator" && request.contains("No values divide by zero."));
    assert_eq!(world.muster(&["task", "approve", "T-1"]).code(), 1);

    world.muster(&["task", "move", "T-1", "working"]).ok();
    wait_for_user(&world, "T-1", "to_commit");
    assert_says(&log(&world, "T-1"), &["user: Review → Working", "Guarded.", "`make test` passed", "Started reviewer"]);
    assert_says(world.model.conversations_of("reviewer")[1].prompt(), &["+[ $# -gt 0 ]", "+check 4 average"]);
}

#[test]
fn a_claim_without_a_change_or_a_silence_is_never_a_success() {
    let world = scripted(builder().config("[team]\nmax_attempts = 2"));
    world.model.script("coder", [report("done", "Fixed, and all is well.")]);
    world.model.script("coder", [say("I think that is it."), say("Yes, really.")]);
    queue_briefed(&world, "Fix the average");
    let task = wait_for_user(&world, "T-1", "working");
    assert_says(text(&task["waiting"]["why"]), &["Attempt 2 of 2 failed", "without a report", "muster task retry T-1"]);
    let second = &world.model.conversations_of("coder")[1];
    assert_says(second.prompt(), &["reported done, but changed nothing"]);
    assert_eq!(
        (second.user_texts().len(), world.model.requests_of("reviewer").len()),
        (2, 0),
        "one reminder, and no review"
    );
    world.muster(&["task", "retry", "T-1"]).ok();
    wait_for_user(&world, "T-1", "to_commit");
}

#[test]
fn a_red_base_is_named_and_a_blocked_coder_reaches_the_coordinator() {
    let world = scripted(builder());
    world.push_from_elsewhere("main", "Break it", &[(SOURCE_FILE, BROKEN_SOURCE)]);
    world.model.script("coder", [write("NOTES.md", "Notes.\n"), report("done", "Wrote notes.")]);
    world.model.script("coder", [report("blocked", "sum was already broken.")]);
    world.muster(&["start"]).ok();
    queue_briefed(&world, "Write notes");
    let task = wait_for_user(&world, "T-1", "working");
    assert_says(&task["notices"].to_string(), &["fail on the base too"]);
    assert_says(world.model.conversations_of("coder")[1].prompt(), &["Report `blocked` unless"]);
    world.model.wait_for(|request| request.role == "coordinator" && request.contains("sum was already broken."));
}

#[test]
fn the_coordinator_sleeps_when_idle_and_wakes_with_its_context() {
    let world = scripted(builder().config("[timeouts]\nlisten_secs = 1"));
    world.muster(&["say", "--wait", "Remember the word heron."]).ok();
    wait_agent(&world, "coordinator-1", |agent| agent["state"] == "asleep");
    world.muster(&["task", "create", "Fix the average", "--queue"]).ok();
    let woken = world.model.wait_for(|request| request.contains("T-1 was queued"));
    assert_says(&woken.conversation(), &["heron", "T-1 was queued"]);
    world.wait_task("T-1", |task| task["details"] == story::DETAILS);
}
