//! What each role is given and may do, on the real Claude Code.

use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE};
use muster_kit::step::{bash, mcp, report, say};
use muster_kit::{World, json, story};

use crate::shell_team::{
    ALL_SWITCHES, FIX_AVERAGE, assert_green, publish, remote_branches, set_coder, shell_team, wait_stopped, worktree,
};
use crate::{assert_says, builder, queue_briefed, text};

fn team_with_a_claude_coder() -> World {
    let world = shell_team(builder());
    world.add_config("[team.skills.coder]\nharness = 'claude-code'");
    world
}

#[test]
fn a_coder_gets_the_projects_skills_and_may_run_an_unquoted_sed_script() {
    let world = team_with_a_claude_coder();
    let skill = "---\nname: house-style\ndescription: How this project names its herons.\n---\nUse lower case.\n";
    publish(&world, &[(".claude/skills/house-style/SKILL.md", skill), ("a.txt", "1\n2\n3\n")]);
    world.model.script("coder", [bash("sed -i s/^2$/A/ a.txt"), report("done", "Replaced.")]);
    queue_briefed(&world, "Replace the second line");

    let task = wait_stopped(&world, "T-1");
    let coder = &world.model.conversations_of("coder")[0];
    assert_eq!(world.read(worktree(&task).join("a.txt")), "1\nA\n3\n", "{:?}", coder.tool_results());
    assert!(coder.body.to_string().contains("How this project names its herons."), "the skill is not on offer");
    assert!(coder.tools.iter().any(|tool| tool == "Skill"), "{:?}", coder.tools);
}

#[test]
fn no_change_needed_costs_no_attempt_and_waits_for_the_user_to_close_the_task() {
    let world = shell_team(builder().config(ALL_SWITCHES));
    let report = json!({"status": "no_change", "summary": "The sum is right already."});
    world.run_role_on_agy("coder", &format!("mcp report '{report}'"));
    queue_briefed(&world, "Fix the sum");

    let task = wait_stopped(&world, "T-1");
    assert_says(text(&task["waiting"]["why"]), &["The sum is right already."]);
    assert_eq!(task["attempts"], 0);
    world.muster(&["task", "move", "T-1", "done"]).ok();
    world.wait_column("T-1", "done");
    assert_eq!((world.agy_inputs_of("reviewer").len(), world.github.pull_requests().len()), (0, 0));
}

#[test]
fn a_description_of_500_kb_is_kept_whole_and_its_end_reaches_the_coder() {
    let world = team_with_a_claude_coder();
    let last_line = "The log ends with a heron.";
    let mut description = "One more line of a pasted log.\n".repeat(17_000);
    description.replace_range(500_000 - last_line.len().., last_line);
    let file = world.home().join("log.txt");
    world.write(&file, &description);
    let create = ["task", "create", "Fix the average", "--details", story::DETAILS, "--queue", "--description-file"];
    world.muster_json(&[&create[..], &[&file.to_string_lossy()]].concat());

    let task = wait_stopped(&world, "T-1");
    assert!(task["description"] == description, "the description was changed");
    assert_eq!(task["column"], "to_commit", "{}", task["waiting"]);
    let coder = &world.model.conversations_of("coder")[0];
    let words = coder.prompt().split([' ', '\n', '`']).map(|word| word.trim_end_matches(['.', ',', ':', ')']));
    let mut named_files = words.filter(|word| word.starts_with('/')).flat_map(std::fs::read_to_string);
    assert!(coder.contains(last_line) || named_files.any(|content| content.contains(last_line)));
}

#[test]
fn the_coordinator_queues_on_the_users_own_words_and_cannot_move_a_task_to_done() {
    let world = shell_team(builder());
    let move_to = |column: &str, cite: u64| {
        mcp("task_move", json!({"key": "T-1", "column": column, "reason": "The user asked.", "cite": cite}))
    };
    let refusals = || -> Vec<bool> {
        world.model.conversations_of("coordinator")[0].tool_results().iter().map(|result| result.is_error).collect()
    };
    let create = json!({"title": story::TITLE, "description": story::DESCRIPTION, "details": story::DETAILS});
    let steps = [mcp("task_create", create), move_to("queue", 99), move_to("queue", 1)];
    world.model.script("coordinator", steps.into_iter().chain([say("Queued.")]));
    set_coder(&world, FIX_AVERAGE);
    world.muster(&["say", "--wait", "Mend the divisor, go ahead."]).ok();
    assert_eq!(refusals(), [false, true, false]);
    let task = wait_stopped(&world, "T-1");
    assert_green(&task);
    assert_eq!(world.read(worktree(&task).join(SOURCE_FILE)), FIXED_SOURCE);

    world.model.on("coordinator", "land it", move |_| vec![move_to("done", 1), say("I tried.")]);
    world.muster(&["say", "--wait", "Commit it and land it."]).ok();
    assert_eq!(refusals(), [false, true, false, true]);
    let task = world.task("T-1");
    assert!(task["column"] == "to_commit" && task["approval"].is_null(), "{task:#}");
    assert_eq!(remote_branches(&world), "main");
}
