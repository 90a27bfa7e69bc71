//! `muster attach`, with each real harness's own terminal UI on a pseudo-terminal.

use muster_kit::step::{Usage, bash, mcp, report, say};
use muster_kit::{Harness, Terminal, Value, World, json, wait_until};

use crate::{assert_says, builder, text, wait_agent};

const EACH_CALL: Usage = Usage { input: 700, cached: 300, output: 50 };

fn attach(world: &World, agent: &str) -> Terminal {
    let mut command = world.muster_command();
    command.args(["attach", agent]);
    Terminal::run(command)
}

fn output_tokens(agent: &Value) -> u64 {
    agent["usage"]["output"].as_u64().unwrap()
}

/// A coder in the middle of a long command.
fn busy_coder(harness: Harness) -> (World, String) {
    let world = builder().build();
    world.run_role_on("coder", harness);
    world.skip_first_run_screens();
    world.muster_json(&["task", "create", "A task to look up"]);
    let steps = [mcp("task_get", json!({"key": "T-9"})), bash("touch started; sleep 600").saying("On my way.")];
    world.model.script("coder", steps.map(|step| step.usage(EACH_CALL)));
    let id = text(&world.muster_json(&["worker", "coder", "--task", "Fix the average.", "--main-worktree"])["id"])
        .to_owned();
    wait_until("the command", || world.repo().join("started").exists().then_some(()));
    (world, id)
}

fn is_handed_over_and_back(harness: Harness, quit: &str) {
    let (world, id) = busy_coder(harness);
    world.model.on("coder", "Look and commit", |_| {
        let steps = [mcp("task_get", json!({"key": "T-1"})), bash("git commit -am sneaked"), say("Over to you.")];
        steps.map(|step| step.usage(EACH_CALL)).into()
    });
    world.model.on("coder", "go on from there", |_| {
        [report("done", "Carried on."), say("Done.")].map(|step| step.usage(EACH_CALL)).into()
    });

    let mut terminal = attach(&world, &id);
    if harness == Harness::Codex {
        // It offers a newer model, and the sandbox does not let it save the answer.
        terminal.choose("Use existing model", "2");
    }
    terminal.wait_for("On my way.");
    let before = output_tokens(&wait_agent(&world, &id, |coder| coder["attachment"]["kind"] == "attached"));
    terminal.enter("Look and commit");
    terminal.wait_for("Over to you.");
    wait_agent(&world, &id, |coder| output_tokens(coder) == before + 3 * 50);
    terminal.enter(quit);
    assert!(terminal.wait_exit().success(), "{}", terminal.screen());
    assert!(terminal.is_cooked());

    let coder = wait_agent(&world, &id, |coder| coder["state"] == "finished");
    assert_eq!((text(&coder["report"]["summary"]), output_tokens(&coder)), ("Carried on.", before + 5 * 50));
    let conversation = world.model.turns_of("coder").pop().unwrap().conversation();
    let guarded = "does not let agents run this `git commit`";
    assert_says(
        &conversation,
        &["Fix the average.", "Look and commit", "A task to look up", guarded, "go on from there"],
    );
    assert!(!world.repo().join(".gemini").exists());
}

#[test]
fn claude_code_is_handed_over_and_back() {
    is_handed_over_and_back(Harness::ClaudeCode, "/exit");
}

#[test]
fn codex_is_handed_over_and_back() {
    is_handed_over_and_back(Harness::Codex, "/quit");
}

#[test]
fn a_new_thread_in_codex_is_counted_too() {
    let (world, id) = busy_coder(Harness::Codex);
    world.model.on("coder", "Start afresh", |_| vec![say("A clean slate.").usage(EACH_CALL)]);
    let mut terminal = attach(&world, &id);
    terminal.choose("Use existing model", "2");
    terminal.wait_for("On my way.");
    let before = output_tokens(&wait_agent(&world, &id, |coder| coder["attachment"]["kind"] == "attached"));
    terminal.enter("/new");
    terminal.choose("Use current Git worktree", "1");
    wait_until("the new thread", || (!terminal.screen().contains("On my way.")).then_some(()));
    terminal.enter("Start afresh");
    terminal.wait_for("A clean slate.");
    wait_agent(&world, &id, |coder| output_tokens(coder) >= before + 50);
}

#[test]
fn gemini_is_handed_over_and_back() {
    is_handed_over_and_back(Harness::Gemini, "/quit");
}

#[test]
fn opencode_is_handed_over_and_back() {
    is_handed_over_and_back(Harness::OpenCode, "/exit");
}

#[test]
fn an_attached_agent_keeps_its_identity_and_cap_and_outlives_the_hub_and_the_terminal() {
    let (world, id) = busy_coder(Harness::ClaudeCode);
    world.model.on("coder", "Act as the user", |_| vec![bash("muster task move T-1 queue"), say("It was refused.")]);
    world.model.on("coder", "go on from there", |_| vec![bash("touch again; sleep 600").saying("Headless again.")]);
    world.model.on("coder", "Spend it all", |_| vec![bash("sleep 600").tokens(1000, 20_000_000)]);
    assert_says(&world.muster(&["attach", &id]).stderr, &["needs a terminal"]);

    let mut terminal = attach(&world, &id);
    terminal.wait_for("On my way.");
    let mut second = attach(&world, &id);
    second.wait_for("attached to another terminal");
    assert_eq!(second.wait_exit().code(), Some(1));
    world.muster(&["hub", "stop"]).ok();
    world.muster(&["hub", "start"]).ok();
    terminal.enter("Act as the user");
    terminal.wait_for("It was refused.");
    assert_says(&world.model.conversations_of("coder")[0].conversation(), &["Only the user", &id]);
    assert_eq!(world.task("T-1")["column"], "backlog");

    terminal.kill();
    wait_until("the headless agent", || world.repo().join("again").exists().then_some(()));

    let mut terminal = attach(&world, &id);
    terminal.wait_for("Headless again.");
    terminal.enter("Spend it all");
    assert_eq!(terminal.wait_exit().code(), Some(1), "{}", terminal.screen());
    terminal.wait_for("has reached `max_day_cost`");
    assert!(terminal.is_cooked());
}

#[test]
fn with_no_name_it_is_the_coordinator_who_still_cannot_write() {
    let world = builder().build();
    world.skip_first_run_screens();
    world.model.on("coordinator", "Hello", |_| vec![say("At your service.")]);
    world.model.on("coordinator", "Note it down", |_| {
        vec![
            bash("touch note"),
            mcp("task_create", json!({"title": "From the terminal", "description": ""})),
            say("It is on the board."),
        ]
    });
    world.muster(&["start"]).ok();
    world.muster(&["say", "--wait", "Hello"]).ok();
    let mut command = world.muster_command();
    command.arg("attach");
    let mut terminal = Terminal::run(command);
    terminal.wait_for("At your service.");
    terminal.enter("Note it down");
    terminal.wait_for("It is on the board.");
    terminal.enter("/exit");
    assert!(terminal.wait_exit().success(), "{}", terminal.screen());
    assert_says(&world.model.conversations_of("coordinator")[0].conversation(), &["Note it down", "T-1"]);
    assert_eq!(world.task("T-1")["title"], "From the terminal");
    assert!(!world.repo().join("note").exists());
}

#[test]
fn a_harness_whose_tokens_cannot_be_counted_is_refused() {
    let world = builder().build();
    world.install_agy(&["sleep 600"]);
    world.add_config("[team.skills.coder]\nharness = \"antigravity\"\n");
    let coder = world.muster_json(&["worker", "coder", "--task", "Fix the average.", "--main-worktree"]);
    let mut terminal = attach(&world, text(&coder["id"]));
    terminal.wait_for("cannot be attached: antigravity has no log");
    assert_eq!(terminal.wait_exit().code(), Some(1));
}
