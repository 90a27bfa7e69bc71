//! A team that is left alone: prompts, limits and caps.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use muster_kit::json;
use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE};
use muster_kit::step::{bash, computed, report, tool, usage_limit, write};

use super::*;

#[test]
fn a_prompt_and_a_question_are_answered_late_and_after_a_restart() {
    let world = scripted(builder().config("[team.skills.coder]\npermission_mode = 'manual'"));
    let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}]);
    let question = json!({"questions": [{"question": "Which colour?", "header": "Colour", "options": options, "multiSelect": false}]});
    let steps = [bash("touch denied"), tool("AskUserQuestion", question), bash("touch first"), bash("touch second")];
    world.model.script("coder", steps.into_iter().chain([report("done", "Touched.")]));
    queue_briefed(&world, "Touch files");
    let wait_for_prompt = |asked: &str| {
        world.wait_task("T-1", |task| task["waiting"]["why"].as_str().is_some_and(|why| why.contains(asked)));
        assert_says(&world.muster(&["inbox"]).ok().stdout, &["coder-1", asked]);
    };
    wait_for_prompt("touch denied");
    world.muster(&["hub", "stop"]).ok();
    wait_for_prompt("touch denied");
    world.muster(&["inbox", "deny", "coder-1", "Not", "that", "one."]).ok();
    wait_for_prompt("Which colour?");
    world.muster(&["inbox", "answer", "t-1", "Blue"]).ok();
    wait_for_prompt("touch first");
    world.muster(&["inbox", "allow", "coder-1", "--for-agent"]).ok();

    let task = wait_for_user(&world, "T-1", "to_commit");
    assert_eq!(
        items(task["change"]["files"].clone()).iter().map(|file| text(&file["path"])).collect::<Vec<_>>(),
        ["first", "second"]
    );
    let coder = &world.model.conversations_of("coder")[0];
    assert_says(&coder.tool_results()[0].text, &["Not that one."]);
    assert_says(&coder.tool_results()[1].text, &["Blue"]);
}

#[test]
fn a_usage_limit_outlasts_a_restart_and_costs_no_attempt() {
    // The grace period stands in for the clock: while it is long the reset lies ahead, and at 0 it is due.
    let world = scripted(builder().config("[timeouts]\nlimit_grace_secs = 36000"));
    let reset = Arc::new(OnceLock::new());
    // Claude Code passes on no reset time that is already past.
    let limit = computed({
        let reset = reset.clone();
        move |_| usage_limit(*reset.get_or_init(|| Timestamp::now().as_second() + 8))
    });
    let talk = "You've hit your 5-hour limit · resets 7pm. That is the text to look for.";
    world.model.script("coder", [write(SOURCE_FILE, FIXED_SOURCE).saying(talk), bash("true"), limit]);
    world.model.script("coder", [report("done", "It was all there.")]);
    queue_briefed(&world, "Fix the average");
    let waiting = world.wait_task("T-1", |task| task["waiting"]["on"] == "usage_limit")["waiting"].clone();
    assert_eq!(waiting["until"], json!(Timestamp::from_second(*reset.get().unwrap()).unwrap()));
    let calls = world.model.requests().len();
    assert_eq!(calls, 3, "talk of a limit is no limit");

    world.muster(&["hub", "stop"]).ok();
    assert_eq!(world.muster_json(&["say", "Anyone there?"])["waiting"]["on"], "usage_limit");
    assert_eq!((&world.task("T-1")["waiting"], world.model.requests().len()), (&waiting, calls));
    let schedule = ask(&world, &muster_protocol::messages::ListSchedule {});
    assert_eq!(schedule.iter().map(|it| it.at.as_second()).collect::<Vec<_>>(), [reset.get().unwrap() + 36_000]);
    world.add_config("[timeouts]\nlimit_grace_secs = 0");
    let task = wait_for_user(&world, "T-1", "to_commit");
    assert_eq!((&task["attempts"], &task["change"]["files"][0]["path"]), (&json!(0), &json!(SOURCE_FILE)));
    assert_says(world.model.conversations_of("coder")[1].prompt(), &["An earlier worker was cut off", talk]);
    world.model.wait_for(|request| request.contains("Anyone there?"));
}

#[test]
fn a_cap_stops_a_worker_in_the_middle_of_its_turn_and_keeps_its_work() {
    let world = scripted(builder().config("[team]\nmax_task_cost = 1"));
    let costly = bash("true").tokens(1000, 100_000);
    world.model.script("coder", [write(SOURCE_FILE, FIXED_SOURCE), costly, report("done", "Fixed.")]);
    queue_briefed(&world, "Fix the average");
    let task = wait_for_user(&world, "T-1", "working");
    assert_says(text(&task["waiting"]["why"]), &["`max_task_cost` ($1, by estimate)", "muster task retry T-1"]);
    assert_eq!(world.read(world.stored("worktrees/t-1").join(SOURCE_FILE)), FIXED_SOURCE);
    let spent = task["usage"]["cost"].as_f64().unwrap();

    assert_eq!(world.model.requests().len(), 2, "it made a call beyond the cap");
    world.muster(&["inbox", "allow", "T-1"]).ok();
    let task = world.wait_task("T-1", |task| task["column"] == "to_commit");
    let later = task["usage"]["cost"].as_f64().unwrap() - spent;
    assert!((0.0..0.5).contains(&later), "what was spent before the resume was counted again: {spent} + {later}");
    assert_eq!(world.model.conversations_of("coder").len(), 1);
}

#[test]
fn a_logout_that_empties_the_runtime_folder_disturbs_neither_a_worker_nor_a_command() {
    let world = kills::stand_in_team();
    queue_briefed(&world, "Fix the average");
    world.wait_any_stop(&["coder-working".into()]);
    let hub = world.muster_json(&["hub", "status"]);
    std::fs::remove_dir_all(world.runtime_dir()).unwrap();
    kills::WORKER_STOPS.iter().for_each(|stop| world.pass_stop(stop));
    assert_eq!(wait_for_user(&world, "T-1", "to_commit")["attempts"], 0);
    assert_eq!(world.muster_json(&["hub", "status"]), hub);
    assert!(world.runtime_dir().join("login.sock").exists());
    world.muster(&["hub", "stop"]).ok();
}
