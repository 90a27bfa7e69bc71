//! Muster's books against the ledger of the model server, and the caps against both.

use jiff::Timestamp;
use muster_kit::model::Purpose;
use muster_kit::step::{bash, mcp, opus_limit, report, say, write};
use muster_kit::{Gate, Harness, json};

use super::*;

/// At Sonnet's prices.
fn dollars_billed(world: &World) -> f64 {
    let billed = world.model.requests().into_iter().filter_map(|request| request.billed);
    billed.map(|usage| (usage.input as f64 * 2.0 + usage.output as f64 * 10.0) / 1e6).sum()
}

fn booked_today(world: &World) -> Value {
    items(world.muster_json(&["workspace", "list"])).remove(0)["today"].clone()
}

fn wait_for_rest(world: &World) {
    wait_until("the agents to stop", || world.processes_with("runner").is_empty().then_some(()));
}

#[test]
fn three_coders_that_are_often_compacted_stop_within_a_call_each_of_the_cap() {
    let world = builder()
        .config(
            "[team]\nwip_limit = 3\nmax_day_cost = 12\nmax_task_cost = 0\n[team.skills.coder]\ncompact_window = 120000",
        )
        .build();
    for title in ["One", "Two", "Three"] {
        let calls =
            (0..60).map(|call| bash(format!("echo {call}")).tokens(if call % 4 == 3 { 110_000 } else { 50_000 }, 500));
        world.model.script("coder", calls);
        queue_briefed(&world, title);
    }
    world.wait_task("T-1", |task| task["waiting"]["cause"]["kind"] == "day_cap");
    wait_for_rest(&world);
    assert!(world.model.requests().iter().any(|request| request.purpose == Purpose::Compaction));
    let (billed, booked) = (dollars_billed(&world), booked_today(&world)["cost"].as_f64().unwrap());
    assert!(
        billed <= 12.0 + 3.0 * 0.225 && (billed - booked).abs() <= billed * 0.05,
        "billed {billed}, booked {booked}"
    );
}

#[test]
fn a_compaction_is_booked_though_its_turn_is_killed() {
    let world = builder().config("[team.skills.coder]\ncompact_window = 120000").build();
    let (gate, full) = (Gate::new(), || bash("true").tokens(110_000, 10));
    world.model.script("coder", [full(), full(), full(), say("Never heard.").tokens(0, 0).held_by(&gate)]);
    queue_briefed(&world, "Think long");
    gate.wait_reached();
    wait_until("the books to agree", || {
        let booked = booked_today(&world)["cost"].as_f64().unwrap();
        (booked >= dollars_billed(&world) * 0.95).then_some(())
    });
    world.muster(&["task", "stop", "T-1"]).ok();
    wait_for_rest(&world);
    assert!(dollars_billed(&world) > 0.85, "the compactions are too small to matter");
    assert!((booked_today(&world)["cost"].as_f64().unwrap() / dollars_billed(&world) - 1.0).abs() < 0.05);
}

#[test]
fn each_harness_books_the_tokens_that_the_server_has_counted() {
    for harness in Harness::ALL {
        let world = builder().build();
        world.run_role_on("coder", harness);
        let steps =
            [bash("true").tokens(9000, 300), write("new.txt", "new").tokens(20_000, 700), report("blocked", "Stuck.")];
        world.model.script("coder", steps);
        queue_briefed(&world, "Count");
        let booked = wait_for_user(&world, "T-1", "working")["usage"].clone();
        let booked: u64 = ["input", "cached", "output"].iter().filter_map(|kind| booked[kind].as_u64()).sum();
        let billed = world.model.requests_of("coder").into_iter().filter_map(|request| request.billed);
        let billed: u64 = billed.map(|usage| usage.input + usage.cached + usage.output).sum();
        assert!(billed.abs_diff(booked) * 20 <= billed, "{harness:?}: billed {billed}, booked {booked}");
    }
}

#[test]
fn a_lowered_cap_holds_without_the_hub_and_a_days_spending_outlasts_a_change_of_time_zone() {
    let world = builder().config("[team]\nmax_task_cost = 0").build();
    world.set_env("TZ", "AAA+12");
    let (gate, call) = (Gate::new(), || bash("true").tokens(50_000, 0));
    world.model.script("coder", [call(), call().held_by(&gate)].into_iter().chain((0..30).map(|_| call())));
    queue_briefed(&world, "Spend");
    gate.wait_reached();
    world.add_config("[team]\nmax_day_cost = 0.5");
    world.muster(&["hub", "stop"]).ok();
    gate.release();
    wait_for_rest(&world);
    assert!(dollars_billed(&world) <= 0.61, "{}", dollars_billed(&world));

    world.muster(&["pause"]).ok();
    wait_for_rest(&world);
    let before = booked_today(&world);
    world.muster(&["hub", "stop"]).ok();
    world.set_env("TZ", "BBB-13");
    assert!(before["cost"].as_f64() > Some(0.1) && booked_today(&world) == before, "{before}");
}

#[test]
fn a_coordinator_that_starts_a_worker_at_each_wake_is_stopped_and_the_user_asked() {
    let world = builder().build();
    world.run_role_on_agy("reviewer", r#"mcp report '{"status":"done","summary":"Looked."}'"#);
    let again = json!({"role": "reviewer", "text": "Look again."});
    world.model.respond("coordinator", move |_| vec![mcp("worker_start", again.clone()), say("Started.")]);
    world.muster(&["say", "Have a look."]).ok();
    world.model.wait_for(|request| request.contains("too often without a word"));
    assert_says(&world.muster(&["inbox"]).ok().stdout, &["needs your word"]);
    assert!((5..=8).contains(&world.agy_inputs_of("reviewer").len()));
    world.muster(&["pause"]).ok();
    world.muster(&["say", "Thanks."]).ok();
    assert_eq!(world.muster_json(&["inbox"]), json!([]));
}

#[test]
fn paid_overage_stops_the_team_until_the_user_allows_it() {
    let world = scripted(builder());
    let reset = Timestamp::now().as_second() + 3600;
    world.model.script("coder", [bash("sleep 600").as_overage(reset)]);
    world.model.script("coder", [write("new.txt", "new").as_overage(reset), report("done", "Done.").as_overage(reset)]);
    queue_briefed(&world, "Go over");
    assert_says(text(&wait_for_user(&world, "T-1", "working")["waiting"]["why"]), &["extra usage", "usage allow"]);
    assert_eq!(world.model.conversations_of("coder").len(), 1);
    world.muster(&["usage", "allow"]).ok();
    wait_for_user(&world, "T-1", "to_commit");
}

#[test]
fn a_limit_on_one_model_holds_only_that_one_and_on_limit_may_name_another() {
    let world = scripted(builder().config("[team.skills.reviewer]\non_limit = { model = 'sonnet' }"));
    world.model.script("reviewer", [opus_limit(Timestamp::now().as_second() + 400_000)]);
    queue_briefed(&world, "Fix the average");
    wait_for_user(&world, "T-1", "to_commit");
    let models: Vec<_> = world.model.conversations_of("reviewer").into_iter().map(|request| request.model).collect();
    assert!(models[0].contains("opus") && models[1].contains("sonnet"), "{models:?}");
    assert_eq!(items(world.muster_json(&["workspace", "list"]))[0]["limits"][0]["model"], "opus");
}
