//! The board and the task panel.

use muster_kit::step::{bash, mcp, report, say, write};
use muster_kit::{Gate, World, json, sample, story, wait_until};

use crate::driver::{self, Window};

fn create(world: &World, titles: &[&str]) {
    for title in titles {
        world.muster_json(&["task", "create", title]);
    }
}

fn see_column(window: &Window, column: &str, keys: &[&str]) {
    window.see_all(&format!("[data-column={column}] .card .task-key"), keys);
}

#[test]
fn cards_move_by_drag_and_by_key() {
    let world = driver::world();
    let window = Window::open(&world, &[".", "--board"]);
    window.see(".board", "add a task with +");
    window.screenshot("board-empty");
    window.resize(driver::BROAD);
    window.wait_for("(board => board.scrollWidth === board.clientWidth)(document.querySelector('.board'))");
    window.click(".board", "Add to Backlog");
    window.fill("Title of the new task", "Add a median");
    window.press("Return");
    see_column(&window, "backlog", &["T-1"]);
    window.press("Escape");
    create(&world, &["<b>Round</b> the average", "Write a manual"]);
    window.see(".card[data-key=T-2]", "<b>Round</b> the average");

    let let_go = || window.screen().xdotool(&["mouseup", "1"]);
    window.lift("T-1");
    window.point_at(".card[data-key=T-2]", "");
    let_go();
    see_column(&window, "backlog", &["T-2", "T-1", "T-3"]);

    window.lift("T-3");
    window.point_at("[data-column=queue] .cards", "");
    window.press("Escape");
    window.see_none(".ghost");
    let_go();

    window.lift("T-1");
    window.point_at("[data-column=queue] .cards", "");
    window.wait_for("document.querySelector('[data-column=queue] .landing')");
    let_go();
    see_column(&window, "queue", &["T-1"]);
    see_column(&window, "backlog", &["T-2", "T-3"]);
    window.find(".card[data-key=T-1]", "Start team");
    window.see_none(".panel");

    window.see_focused(".card[data-key=T-1]");
    window.press("Left");
    window.see_focused(".card[data-key=T-2]");
    window.wait_for("getComputedStyle(document.activeElement).outlineStyle === 'solid'");
    window.press("Right");
    window.see_focused(".card[data-key=T-1]");
    window.press("ctrl+Left");
    see_column(&window, "backlog", &["T-2", "T-3", "T-1"]);
    window.see_focused(".card[data-key=T-1]");
    window.press("alt+Up");
    see_column(&window, "backlog", &["T-2", "T-1", "T-3"]);
    window.see_focused(".card[data-key=T-1]");
    window.press("Up");
    window.see_focused(".card[data-key=T-2]");
    window.press("m");
    window.fill("Move T-2 to…", "done");
    window.press("Return");
    see_column(&window, "done", &["T-2"]);
    window.see(".toast", "Moved T-2 to Done");
    window.press("ctrl+z");
    see_column(&window, "backlog", &["T-2", "T-1", "T-3"]);
    window.right_click(".card[data-key=T-2] .title", "");
    window.screenshot("board-menu");
    window.click(".menu", "Move to…");
    window.click(".palette", "Done");
    world.wait_column("T-2", "done");
    window.press("ctrl+1");
    window.see_focused(".composer textarea");
    window.press("ctrl+2");
    window.find(".card", "");
    window.press("Down");
    window.see_focused(".card[data-key=T-1]");

    for (arrow, column) in [("Move right", "queue"), ("Move left", "backlog")] {
        window.point_at(".card[data-key=T-3] .title", "");
        window.click(".card[data-key=T-3]", arrow);
        window.find(&format!("[data-column={column}] [data-key=T-3]"), "");
    }

    // Held at the edge, a card scrolls the board.
    window.lift("T-3");
    window.point_at(".edge.right", "");
    window.wait_for("document.querySelector('[data-column=done]').getBoundingClientRect().right <= innerWidth");
    let_go();

    window.command("filter the board");
    window.see_focused("[aria-label='Filter tasks']");
    window.write("MANUAL");
    window.see_all(".card .task-key", &["T-3"]);
    window.click("main", "Export");
    window.see(".toast", "Exported 3 tasks");
    assert!(world.read("docs/board.md").contains("Write a manual"));
    window.press("ctrl+5");
    window.see(".empty", "Nothing spent yet");
    window.screenshot("usage-empty");
}

#[test]
fn the_panel_edits_comments_and_deletes() {
    let world = driver::world();
    create(&world, &["Add a median"]);
    let window = Window::open(&world, &[".", "--task", "T-1"]);
    window.fill("Title", "Add a mode");
    window.press("Return");
    window.see(".card", "Add a mode");
    window.fill("Description", "The commonest value.");
    window.press("Escape");
    world.wait_task("T-1", |task| task["description"] == "The commonest value.");
    window.click(".panel", "Description");
    window.press("Tab");
    window.see_focused("[aria-label=Priority]");
    window.press("Up");
    world.wait_task("T-1", |task| task["priority"] == "high");

    window.click(".panel", "Title");
    window.press("ctrl+a BackSpace Return");
    window.see(".panel .refusal", "title");
    window.screenshot("panel-refused");
    window.point_at(".panel", "Title");
    window.screen().xdotool(&["click", "--repeat", "2", "--delay", "30", "1"]);
    window.write("Add a mode");
    window.see("[aria-label=Title]", "Add a mode");

    window.fill("Details", "Count **each** value.");
    window.press("Escape");
    window.click(".panel", "Done with the Details");
    window.see(".long-text strong", "each");
    window.click(".panel", "Add a subtask");
    window.see(".modal h2", "New subtask of T-1 in stats");
    window.see_focused(".modal [aria-label=Title]");
    window.write("Count the values");
    window.press("Return");
    window.see(".properties .task-link", "T-2");
    create(&world, &["Sort first"]);
    window.see(".card", "Sort first");
    window.click(".panel", "Add a dependency");
    window.click(".palette", "T-3 Sort first");
    world.wait_task("T-1", |task| task["after"] == json!(["T-3"]) && task["details"] == "Count **each** value.");
    window.screenshot("panel-edited");
    window.click(".panel", "Do not wait for T-3");
    world.wait_task("T-1", |task| task["after"] == json!([]));

    window.fill("Comment", "Ties go to the smaller value.");
    window.press("Return");
    window.see(".activity[data-comment]", "Ties go to the smaller value.");
    window.command("T-1 delete");
    window.click(".modal", "Delete");
    window.see_none(".card[data-key=T-1], .panel");
    window.click(".toast", "Undo");

    // Deleted elsewhere, it leaves what was being typed.
    window.click(".card[data-key=T-1] .title", "");
    window.fill("Comment", "Half a");
    world.muster_json(&["task", "delete", "T-1"]);
    window.see(".panel", "T-1 was deleted");
    window.see(".panel .output", "Half a");
    window.screenshot("panel-deleted");
}

#[test]
fn a_refused_move_is_explained_on_its_card_and_done_shows_the_newest() {
    let world = driver::world();
    for number in 1..=22 {
        create(&world, &[&format!("Chore {number}")]);
        world.muster_json(&["task", "move", &number.to_string(), "done"]);
    }
    create(&world, &["Add a median"]);
    let window = Window::open(&world, &[".", "--board"]);
    window.see(".card", "T-23");
    world.muster_json(&["hub", "stop"]);
    window.see(".banners", "The hub is away");
    window.lift("T-23");
    window.point_at("[data-column=queue] .cards", "");
    window.screen().xdotool(&["mouseup", "1"]);
    window.see("[data-column=backlog] [data-key=T-23] .refusal", "nothing was sent");
    window.screenshot("board-refused");

    let done = || window.texts("[data-column=done] .task-key");
    assert_eq!((done().len(), done()[0].as_str()), (20, "T-22"));
    window.click("[data-column=done]", "Show all");
    window.find("[data-column=done] .cards > :last-child", "");
    wait_until("every finished task", || (done().len() == 22).then_some(()));
    window.switch_to("Chat");
    window.switch_to("Board");
    window.find("[data-column=done]", "Show all");
    window.command("show all");
    window.find("[data-column=done] .cards > :last-child", "");
    wait_until("every finished task again", || (done().len() == 22).then_some(()));
}

#[test]
fn each_card_says_how_its_task_stands_and_the_panel_opens_its_worktree() {
    let world = driver::builder().config("[team]\nwip_limit = 3").build();
    story::brief_queued_tasks(&world.model);
    world.model.respond("coordinator", |_| vec![say("Noted.")]);
    world.model.respond("git-coder", |_| story::git_coder());
    let guarded = sample::BUGGY_SOURCE.replace("($# + 1)", "($# > 0 ? $# : 1)");
    let finding = json!({"severity": "high", "category": "behavior", "file": "stats.sh", "line": 12, "text": "An empty list now gives 0, which hides the mistake."});
    world.model.script_when("coder", "T-1", story::coder());
    world.model.script_when("reviewer", "T-1", story::reviewer());
    world.model.script_when("coder", "T-2", [write(sample::SOURCE_FILE, guarded), report("done", "Guarded.")]);
    world.model.script_when(
        "reviewer",
        "T-2",
        [mcp("report", json!({"status": "done", "summary": "One fault.", "findings": [finding]}))],
    );
    world.model.script_when("coder", "T-3", [bash("cat stats.sh").held_by(&Gate::new())]);
    for program in ["zed", "xterm", "xdg-open"] {
        let script = format!("#!/bin/sh\necho \"{program} $PWD $*\" >> {}/opened\n", world.root().display());
        world.write_script(world.bin_dir().join(program), &script);
    }
    world.muster_json(&["start"]);
    create(&world, &[story::TITLE, "Do not divide by zero on an empty list", "Add a median"]);
    world.muster_json(&["task", "create", "Describe the median in the README", "--after", "T-3"]);
    for (title, priority) in
        [("Accept decimal numbers", "high"), ("Read values from standard input", "normal"), ("Add a man page", "low")]
    {
        world.muster_json(&["task", "create", title, "--priority", priority]);
    }
    world.muster_json(&["task", "edit", "T-2", "--priority", "urgent"]);
    for key in ["T-1", "T-2", "T-3", "T-4"] {
        world.muster_json(&["task", "move", key, "queue"]);
    }

    let window = Window::open(&world, &[".", "--board"]);
    window.see_all("[data-column=to_commit] .badge", &["Tests pass", "Reviewed", "Conflicts with T-2"]);
    window.see_all("[data-column=review] .badge", &["Tests pass", "1 finding", "Conflicts with T-1"]);
    window.see("[data-column=working] .status", "Coder");
    window.see("[data-column=queue] .status", "T-3");
    window.see("[data-column=to_commit] .card", "Approve");
    window.screenshot("board");

    window.click(".card[data-key=T-2] .title", "");
    let (worktree, run) = (world.stored("worktrees/t-2"), world.stored("runs/T-2"));
    let (worktree, run) = (worktree.display(), run.display());
    let openings = [
        ("Editor", format!("zed {worktree} {worktree}")),
        ("Terminal", format!("xterm {worktree}")),
        ("Run folder", format!("xdg-open {run} {run}")),
    ];
    for (button, line) in openings {
        window.click(".panel", button);
        world.wait_for_text(world.root().join("opened"), &line);
    }
    window.screenshot("board-panel");
    world.write(world.stored("worktrees/t-2/stats.sh"), "# Lost by hand.\n");
    window.click(".checkpoint:last-child", "Restore…");
    window.click(".modal", "Cancel");
    window.command("T-2 restore checkpoint 1");
    window.click(".modal", "Restore");
    world.wait_for_text(world.stored("worktrees/t-2/stats.sh"), "$# > 0");
}
