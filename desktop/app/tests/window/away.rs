//! Going away and coming back, and Details that need an OK.

use muster_kit::{json, story};

use crate::driver::{self, Window};

#[test]
fn one_button_says_what_the_night_brings_and_a_plan_is_accepted_after_it() {
    let world = driver::world();
    world.add_config("[team]\napprove_plans = true");
    world.muster_json(&["task", "create", story::TITLE, "--queue"]);
    let window = Window::open(&world, &[".", "--board"]);
    window.click(".header", "Away");
    window.see(".modal", "nobody writes the Details of T-1");
    window.see(".modal", "without your OK: commit, push, open PR, merge");
    window.fill("Budget in dollars", "$12");
    window.screenshot("away");
    window.click(".modal", "Go away");
    window.see(".banners", "on a budget of $12");
    assert_eq!(world.muster_json(&["start"])["away"]["budget"], json!(12.0));

    window.see(".card[data-key=T-1]", "Its Details need your OK");
    window.screenshot("away-board");
    window.click(".banners", "I am back");
    window.click(".summary", story::TITLE);
    window.see(".wait h3", "Acceptance criteria");
    window.screenshot("plan");
    window.click(".reply", "Accept");
    world.wait_column("T-1", "to_commit");
}
