//! A pipeline in the window: writing one, running it and stepping in.

use muster_kit::step::{bash, mcp, report, say, write};
use muster_kit::{Gate, Value, World, json, sample, story, wait_until};

use crate::driver::{self, Window};

const TWO_STAGES: &str = r#"
[[stages]]
name = "Plan"
slots = ["pm"]

[[stages]]
name = "Build"
slots = ["backend", "frontend"]
"#;

fn modes(world: &World) -> Value {
    world.task("T-1")["pipeline"]["modes"].take()
}

#[test]
fn a_run_is_started_steered_and_summed_up() {
    let world = driver::world();
    world.write(world.config_dir().join("pipelines/small.toml"), TWO_STAGES);
    let opened = world.root().join("opened");
    world.write_script(world.bin_dir().join("xterm"), &format!("#!/bin/sh\necho \"$*\" > {}\n", opened.display()));
    let model = &world.model;
    model
        .script("pm", [mcp("ask", json!({"question": "Should the average round?"})).saying("I have read `stats.sh`.")]);
    model.on("pm", "Round down", |_| vec![report("done", "One requirement: divide by the **count**, and round down.")]);
    let fix = write(sample::SOURCE_FILE, sample::FIXED_SOURCE).saying("The divisor is one too small.");
    let in_view = Gate::new();
    let fix = fix.held_by(&in_view);
    model.script("backend", [fix, write("NOTES.md", "By backend\n"), say("Still thinking").paused_by(&Gate::new())]);
    model.on("backend", "That is enough", |_| vec![report("done", "The divisor is mended.")]);
    let notes_written = Gate::new();
    let overwrite = bash("rm NOTES.md").held_by(&notes_written);
    model
        .script("frontend", [overwrite, write("NOTES.md", "By frontend\n"), say("Wording it").paused_by(&Gate::new())]);
    model.on("frontend", "your brief again", |_| vec![say("Noted again").paused_by(&Gate::new())]);

    let window = Window::open(&world, &["."]);
    window.click(".sidebar", "Run pipeline");
    window.see(".run-dialog", "Requirements → Design");
    window.fill("What to build", story::TITLE);
    window.press("Tab Down");
    window.see(".run-dialog", "Plan → Build");
    window.click(".run-dialog", "Continuous");
    window.click(".run-dialog", "Yolo");
    window.see(".yolo-warning", "without asking you");
    window.screenshot("pipeline-dialog");
    window.click(".run-dialog", "Leave it off");
    window.click(".run-dialog", "Run");

    window.see("[aria-label=PM] .prompt", "Should the average round?");
    assert_eq!(modes(&world), json!({"continuous": false, "strict": true, "full_auto": false, "yolo": false}));
    window.screenshot("pipeline-question");
    window.fill("Your answer", "Round down");
    window.click(".prompt", "Answer");
    window.see(".run-notes", "Plan is over.");
    window.click(".modes", "Yolo");
    window.see(".modal", "without asking you");
    window.click(".modal", "Cancel");
    // The view stays with a stage for as long as the user is writing to one of its agents.
    window.fill("Message PM", "One more");
    world.muster_json(&["pipeline", "next", "T-1"]);
    window.see_none(".run-notes .note");
    window.write(" thing");
    window.see("[aria-label='Message PM']", "One more thing");
    window.click(".stages", "Build");
    window.see("[aria-label=Backend] .fold", "Do your part");
    in_view.release();

    window.see("[aria-label=Backend] .said", "Still");
    notes_written.release();
    window.see(".run-notes", "More than one slot edited NOTES.md");
    window.see("[aria-label=Frontend] .said", "Wording");
    assert_eq!(modes(&world)["yolo"], false);
    window.screenshot("pipeline");
    window.click("[aria-label=Backend]", "Attach in a terminal");
    assert!(world.wait_for_text(&opened, "muster attach backend-").starts_with("-e sh -c "));

    // The board leads back to the run, and so does opening the workspace.
    window.press("ctrl+2");
    window.see(".card .pipeline-link", "Build · 2/2");
    window.click(".card .title", "");
    window.screenshot("pipeline-card");
    window.click(".panel", "Open the pipeline");
    window.see(".stages [aria-selected=true]", "Build");
    window.press("ctrl+1");
    window.click(".sidebar .workspace", "");
    window.click(".run-side", "Tokens");
    window.see("[aria-label='By stage']", "Plan");
    window.see("[aria-label='By run']", "Frontend");
    window.screenshot("pipeline-tokens");

    window.click("[aria-label=Frontend]", "Interrupt");
    window.see_all(".needs .note", &["Frontend 3 was interrupted."]);
    window.click("[aria-label=Frontend]", "Resend role");
    window.see("[aria-label=Frontend] .said", "Noted");
    window.click("[aria-label=Frontend]", "Remove…");
    window.click(".modal", "Remove");
    window.click("[aria-label=Backend]", "Interrupt");
    window.fill("Message Backend", "That is enough");
    window.press("Return");
    window.click(".header", "Next");

    window.see(".run-summary .figures", "2 of 3");
    window.see_all(".run-summary .report .badge", &["Done", "Done", "Removed"]);
    window.find(".run-summary", "Approve…");
    window.click(".run-side", "Timeline");
    window.click(".filters", "Question");
    window.click(".filters", "Handoff");
    window.fill("Search the timeline", "ROUND pm");
    window.see_all(".event .badge", &["Question", "Handoff"]);
    window.click(".event:last-child > button", "");
    window.see(".event .output", "divide by the **count**");
    window.screenshot("pipeline-summary");
    window.click_once(".run-side", "Export as .jsonl");
    window.screen().focus("Export");
    window.press("Return");
    let kind = |line| serde_json::from_str::<Value>(line).unwrap()["kind"].take();
    let exported = world.wait_for_text(world.home().join("t-1-timeline.jsonl"), "handoff");
    assert_eq!(exported.lines().map(kind).collect::<Vec<_>>(), ["question", "handoff"]);
}

#[test]
fn a_role_and_a_pipeline_are_written_in_settings_and_a_run_is_held_and_taken_back() {
    let world = driver::world();
    world.write(world.config_dir().join("pipelines/broken.toml"), &TWO_STAGES.replace("backend", "bakend"));
    for _ in 0..2 {
        world.model.script("auditor", [write("AUDIT.md", "Begun\n"), say("Reading on").paused_by(&Gate::new())]);
    }
    let _ollama = world.ollama(&["tiny"], |_| String::new());
    world.add_config("[analyzer]\nbackend = 'ollama'");
    world.model.on("coordinator", "A team?", |_| {
        vec![mcp("pipeline_propose", json!({"key": "T-1", "reason": "It is large."})), say("I propose one for T-1.")]
    });
    world.muster_json(&["task", "create", "Audit the script"]);
    let window = Window::open(&world, &["."]);
    window.press("ctrl+comma");
    window.fill("Name of the new role", "Auditor");
    window.fill("Prompt of the new role", "You audit.");
    window.click("main", "Add the role");
    window.click("[aria-label=Auditor] details:has(.source-text) summary", "");
    world.write(world.config_dir().join("roles/auditor.md"), "From an editor.");
    window.fill("Auditor prompt", "You audit shell scripts.");
    window.press("Escape");
    window.see("[aria-label=Auditor] .note", "Its file has changed");
    assert_eq!(world.read(world.config_dir().join("roles/auditor.md")), "From an editor.");
    window.click(".header", "Appearance");
    window.click(".header", "Roles");
    window.click("[aria-label=Auditor] details:has(.source-text) summary", "");
    window.click("[aria-label=Auditor] .unsaved", "Save");
    world.wait_for_text(world.config_dir().join("roles/auditor.md"), "You audit shell scripts.");
    window.click("[aria-label=Auditor] .servers summary", "");
    window.fill("Auditor server name", "Tracker");
    window.fill("Auditor server command or URL", "http://127.0.0.1:1/mcp");
    window.fill("Auditor server variables", "TRACKER_TOKEN");
    window.press("Return");
    window.see(".server", "TRACKER_TOKEN");
    world.wait_for_text(world.config_dir().join("config.toml"), "[team.skills.auditor.mcp_servers.tracker]");
    window.screenshot("settings-prompt");
    window.click(".server", "Remove tracker");
    window.see_none(".server");

    window.click(".header", "Pipelines");
    window.see(".stage-card", "Kickoff");
    window.screenshot("settings-pipelines");
    window.click(".pipelines", "broken");
    window.see(".sheet .note", "broken.toml, line 8: There is no role bakend");
    window.click("main", "Apply to this team");
    window.fill("Name of the new pipeline", "Audit It");
    window.press("Return");
    window.see_all(".stage-title", &["Build"]);
    window.click("main", "Add a stage");
    window.click("[aria-label='Stage 2']", "Move up");
    window.see_all(".stage-title", &["Stage 2", "Build"]);
    window.fill("Stage 1 name", "Build");
    window.fill("Stage 1 idle limit", "30");
    window.press("Tab Up Up");
    window.see_all("[aria-label='Stage 1 slot 1 role'] :checked", &["Auditor"]);
    window.click(".save-bar", "Save");
    window.see(".save-bar .note", "Two stages are called Build");
    window.screenshot("settings-stages");
    // What is not saved yet outlasts a look at another screen.
    window.click(".header", "Git");
    window.click(".header", "Pipelines");
    window.click(".pipelines", "audit-it");
    window.fill("Stage 1 name", "Audit");
    world.write(".team/pipelines/audit-it.toml", TWO_STAGES);
    window.click(".save-bar", "Save");
    window.see(".save-bar .note", "Its file has changed");
    window.click(".save-bar", "Save");
    let written = world.wait_for_text(world.repo().join(".team/pipelines/audit-it.toml"), "name = \"Audit\"");
    assert!(written.contains("idle_minutes = 30") && written.contains("role = \"auditor\""), "{written}");
    window.see_none(".save-bar button");

    window.click(".header", "Analyzer and docs");
    window.see("main", "sends library names to Context7");
    window.fill("Model to pull", "small:1b");
    window.press("Return");
    window.click(".model", "Use small:1b");
    window.click("main", "Use the analyzer");
    window.see("[aria-label=Models] .note", "The analyzer is on, with small:1b");
    window.screenshot("settings-analyzer");
    window.click(".model", "Delete tiny:latest…");
    window.click(".modal", "Delete");
    window.see_all(".model strong", &["small:1b"]);

    window.see_none(".modal");
    window.press("ctrl+1");
    window.say("A team?");
    window.find(".chip", "Accept the pipeline");
    window.click(".task-row", "Audit the script");
    window.see(".run-notes", "It is large.");
    window.screenshot("pipeline-proposed");
    window.click(".header", "Decline");
    window.click("main", "Run pipeline…");
    window.see(".run-dialog", "Requirements");
    window.see_focused(".run-dialog");
    window.press("Tab Home");
    window.see(".run-dialog", "Audit → Build");
    window.click(".run-dialog", "Run");
    window.see(".pane .said", "Reading");
    window.click(".stages", "Build");
    window.click(".stage-bar", "Add agent…");
    window.see_all(".modal :checked", &["The role's own", "Coder", "Build"]);
    window.screenshot("pipeline-add");
    window.click(".modal", "Add");
    window.see_all(".pane header strong", &["Coder", "Coder b"]);
    window.click(".header", "Pause");
    window.see(".run-state", "Paused");
    window.screenshot("pipeline-paused");
    window.click(".header", "Stop");
    world.wait_task("T-1", |task| task["pipeline"]["at_work"] == json!([]));
    world.write(world.stored("worktrees/t-1/later.txt"), "From after the stage began.\n");
    window.click(".stages", "Audit");
    window.click(".stage-bar", "Resume from this stage…");
    window.click(".modal", "Go back and resume");
    wait_until("a second auditor", || (world.model.conversations_of("auditor").len() == 2).then_some(()));
    assert!(!world.stored("worktrees/t-1/later.txt").exists());
    window.see(".run-state", "Running");
}
