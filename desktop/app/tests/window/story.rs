//! The main job, and the ways in which the user steps into it.

use muster_kit::step::{bash, report, unauthorized, write};
use muster_kit::{Gate, PullRequestState, sample, story};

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
    window.see(".beside .chat-bar :checked", "Coder");
    window.see(".review .files [data-sign='+']", "check 4 average 2 4 6");
    window.see(".fold .clip", sample::TEST_FILE);
    assert!(!window.texts(".fold").concat().contains("worktrees"));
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
    window.press("o");
    window.see(".review [data-sign='+']", "check 4 average 2 4 6");
    window.see(".evidence", "The tests pass");
    window.click(".overview", "Commit and pull request texts");
    window.see("[aria-label='Commit message']", "Divide the average");
    window.fill("Commit message", "Count only the values");
    window.screenshot("review-texts");
    choose_how_far(&window, "Home");
    window.click(".ship", "Commit");
    window.see(".inbox-item", "Ready to push");

    window.click(".sidebar", "Board");
    window.click("[data-column=to_push] .card", "Approve…");
    window.find(".ship", "Push");
    choose_how_far(&window, "End Up");
    window.click(".ship", "Push, open PR and merge");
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
    window.see(".day-cap", "of a cap of $100");
    window.command("T-1 off-by-one");
    window.click(".panel", "Worker's chat");
    window.see(".reported", "I added a test for it.");
    window.see(".chat-foot", "read-only");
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
    window.fill("Note", "Start from 0");
    window.click(".panel", "Retry");
    world.model.wait_for(|request| request.role == "coder" && request.contains("> Start from 0"));

    window.click(".panel", "Review the alarms…");
    window.see(".files .diff-note", "secret");
    assert!(!window.texts("body")[0].contains("made-up"));
    window.see_all(".ship button:disabled", &["Commit, push and open PR"]);
    window.screenshot("review-alarm");
    window.click(".ship-bar", "Go on in spite of the alarms");
    window.click(".ship", "Commit, push and open PR");
    world.wait_column("T-1", "to_merge");

    let coder = world.task("T-1")["results"][1]["agent"].take();
    let chat = world.read(world.data_dir().join("agents").join(coder.as_str().unwrap()).join("chat.jsonl"));
    assert!(chat.contains("cat .env") && chat.contains("may hold secrets") && !chat.contains("made-up"), "{chat}");
    window.press("ctrl+1");
    window.say("Are you there?");
    window.find(".needs", "Start team");
    window.see_none(".timeline .note");
    window.screenshot("chat-failing");
}

fn choose_how_far(window: &Window, keys: &str) {
    window.find(".ship", "How far to ship");
    window.click(".ship-bar", "Comment on the whole change");
    window.press("Tab Tab");
    window.see_focused(".ship select");
    window.press(keys);
}
