//! The main job, and the ways in which the user steps into it.

use muster_kit::step::{bash, mcp, report, say, unauthorized, write};
use muster_kit::{Gate, PullRequestState, json, sample, story};

use crate::driver::{self, Window};

#[test]
fn from_first_launch_to_a_merged_pull_request() {
    let world = driver::world();
    let coding = Gate::new();
    let mut coder = story::coder();
    coder[3] = coder[3].clone().held_by(&coding);
    world.model.script("coder", coder);

    let window = Window::open(&world, &[]);
    window.see(".check[aria-label='Claude Code']", "2.1.");
    window.screenshot("first-check");
    window.click("main", "Continue");
    window.fill("Folder", &world.repo().display().to_string());
    window.screenshot("welcome-empty");
    window.click("main", "New team");
    window.see(".team", "Coordinator");
    window.screenshot("chat-empty");

    window.say(story::USER_MESSAGE);
    window.see(".said", "I put");
    window.click(".chip", "Queue");
    coding.wait_reached();
    window.see(".chip", "Working");
    window.screenshot("chat");
    window.see(".team .member:last-child", "Coder");
    window.click(".team .member:last-child", "");
    // Until the coder's chat is drawn, the same selector finds a line of the Coordinator's.
    window.see(".header h1", "Coder");
    window.see(".fold", sample::TEST_FILE);
    window.click(".fold:has(+ .said + .fold) > button", "");
    window.see(".unfolded", "average() {");
    window.click(".fold + .said + .fold > button", "");
    window.see(".unfolded [data-sign='+']", "average() {");
    window.screenshot("worker-chat");
    coding.release();

    window.click(".sidebar", "Coordinator");
    window.see(".fold", "T-1 waits in To commit");
    window.find(".chip", "Approve…");
    window.click(".sidebar", "Inbox");
    window.see(".inbox-item", story::TITLE);
    window.screenshot("inbox");
    window.click(".inbox-item", "Approve…");
    window.see(".approval [data-sign='+']", "check 4 average 2 4 6");
    window.see(".evidence", "The tests pass");
    window.see("[aria-label='Commit message']", "Divide the average");
    window.screenshot("approval");
    window.fill("Commit message", "Count only the values");
    window.click(".approval", "Commit");

    window.click(".sidebar", "Board");
    window.click("[data-column=to_push] .card", "Approve…");
    window.click(".approval", "Push, open PR and merge");
    window.click("[data-column=done] .card .title", "");
    window.see(".panel", "Merged as");
    window.screenshot("panel-done");

    assert_eq!(world.origin_file("main", sample::SOURCE_FILE), sample::FIXED_SOURCE);
    assert_eq!(world.git_in(world.origin(), &["log", "-1", "--format=%s", "main^2"]), "Count only the values");
    let states: Vec<_> = world.github.pull_requests().into_iter().map(|opened| opened.state).collect();
    assert_eq!(states, [PullRequestState::Merged]);

    window.click(".sidebar", "Usage");
    window.see("[aria-label='By role']", "Reviewer");
    window.see("[aria-label='By task']", story::TITLE);
    window.screenshot("usage");
    window.command("usage tokens");
    window.see(".header [aria-selected=true]", "Tokens");
    window.click(".sidebar", "Archived chats");
    window.click(".sidebar", "Coder");
    window.see(".chat-foot", "read-only");
}

#[test]
fn findings_and_line_comments_go_to_a_fresh_coder_and_only_the_shown_tree_is_approved() {
    let world = driver::world();
    let finding = |severity, text| json!({"severity": severity, "category": "behavior", "file": "stats.sh", "line": 12, "text": text});
    let findings =
        [finding("high", "The result is rounded down."), finding("blocking", "With no values it divides by zero.")];
    world
        .model
        .script("reviewer", [mcp("report", json!({"status": "done", "summary": "Two faults.", "findings": findings}))]);
    let mended = format!("{}# Rounds down.\n", sample::FIXED_SOURCE);
    world.model.script_when(
        "coder",
        "Say so here",
        [write(sample::SOURCE_FILE, mended.clone()), report("done", "Mended."), say("Done.")],
    );
    world.muster_json(&["start"]);
    world.muster_json(&["task", "create", "Mend the divisor"]);
    let window = Window::open(&world, &[".", "--task", "T-1"]);
    window.click(".panel", "Queue");
    window.see(".card", "2 findings");
    window.see(".finding:first-of-type", "divides by zero");
    window.screenshot("panel-findings");

    window.click(".panel", "See the change");
    for (line, comment) in [(12, "Say so here"), (15, "Test a fraction too")] {
        window.click(".approval [data-sign='+']", &format!("Comment on line {line}"));
        window.fill(&format!("Your comment on line {line}"), comment);
    }
    window.screenshot("approval-comments");
    window.click(".approval", "Send 2 comments to a coder");
    let second = world.model.wait_for(|request| request.role == "coder" && request.contains("Say so here"));
    for sent in ["stats.sh:12", "test.sh:15", "Test a fraction too", "divides by zero"] {
        assert!(second.prompt().contains(sent), "{sent} is not in {}", second.prompt());
    }

    window.click(".panel", "Approve…");
    window.see(".approval .files", "# Rounds down.");
    window.click(".approval [data-sign='+']", "Comment on line 12");
    window.fill("Your comment on line 12", "This line will move");
    world.write(world.stored("worktrees/t-1/stats.sh"), &format!("# Written after the user looked.\n{mended}"));
    window.see(".approval .banners", "no longer the one on screen");
    window.see_all(".approval footer button:disabled", &["Commit, push, open PR and merge", "Commit"]);
    window.click(".approval", "Show the new one");
    window.see(".approval .files", "Written after the user looked.");
    window.see(".displaced", "stats.sh:12 has changed since your comment");
    window.screenshot("approval-displaced");
    window.click(".displaced", "Remove the comment");
    window.see_none(".displaced");
    window.press("Escape");

    // A drag along the git line names its steps, and runs none before the diff has been seen.
    window.click(".panel", "Close the panel");
    window.find("[data-column=to_commit] .card", "Approve…");
    window.lift("T-1");
    window.point_at("[data-column=to_open_pr] .cards", "");
    window.see(".ghost", "Will commit and push");
    window.screen().xdotool(&["mouseup", "1"]);
    window.find(".approval", "Commit and push");
    assert_eq!(world.task("T-1")["commit"], json!(null));
    window.click(".approval", "Commit and push");
    world.wait_column("T-1", "to_open_pr");
}

#[test]
fn red_tests_a_secret_and_a_failed_login_each_show_their_way_out() {
    let world = driver::world();
    world.add_config("[team]\nmax_attempts = 1");
    world.model.script("coder", [write(sample::SOURCE_FILE, sample::BROKEN_SOURCE), report("done", "All is well.")]);
    let mended = write(sample::SOURCE_FILE, sample::FIXED_SOURCE);
    world.model.script("coder", [mended, write(".env", "KEY=made-up"), bash("cat .env"), report("done", "Mended.")]);
    world.model.on("coordinator", "Are you there?", |_| vec![unauthorized()]);
    world.muster_json(&["start"]);
    world.muster_json(&["task", "create", "Mend the divisor"]);
    let window = Window::open(&world, &[".", "--task", "T-1"]);
    window.click(".panel", "Queue");
    window.see(".card", "Tests fail");
    window.see(".evidence .output", "gave 7, expected 6");
    window.find(".panel", "Retry");
    window.screenshot("panel-red");
    window.click(".panel", "Retry");

    window.click(".panel", "Review the alarms…");
    window.see(".approval .diff-note", "secret");
    assert!(!window.texts("body")[0].contains("made-up"));
    window.see_all(".approval footer button:disabled", &["Commit, push, open PR and merge", "Commit"]);
    window.screenshot("approval-alarm");
    window.click(".approval", "Go on in spite of the alarms");
    window.click(".approval", "Commit");
    world.wait_column("T-1", "to_push");

    window.see_none(".approval");
    let coder = world.task("T-1")["results"][1]["agent"].take();
    let chat = world.read(world.data_dir().join("agents").join(coder.as_str().unwrap()).join("chat.jsonl"));
    assert!(chat.contains("cat .env") && chat.contains("may hold secrets") && !chat.contains("made-up"), "{chat}");
    window.press("ctrl+1");
    window.say("Are you there?");
    window.find(".needs", "Start team");
    window.see_none(".timeline .note");
    window.screenshot("chat-failing");
}
