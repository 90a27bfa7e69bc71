//! The check of the base before the first coder, and the scout that proposes commands when it fails.

use muster_kit::sample::{BROKEN_SOURCE, SOURCE_FILE};
use muster_kit::step::mcp;
use muster_kit::{Value, World, json, wait_until};

use crate::shell_team::{FIX_AVERAGE, assert_green, coder_output, publish, run_task, set_coder, shell_team};
use crate::{assert_says, builder, queue_briefed, text};

fn script_scout(world: &World, setup_command: Option<&str>, test_command: &str) {
    let proposal = json!({
        "status": "done", "summary": "From the README.", "setup_command": setup_command, "test_command": test_command,
    });
    world.model.script("scout", [mcp("report", proposal)]);
}

/// Waits until the hub has tried the scout's commands. Gives the workspace's `setup`.
#[track_caller]
fn wait_for_proposal(world: &World) -> Value {
    let is_tried = |setup: &Value| setup["proposal"]["state"].as_str().is_some_and(|state| state != "checking");
    let look = || Some(world.muster_json(&["workspace", "list"])[0]["setup"].clone()).filter(is_tried);
    wait_until("a proposal that has been tried", world.on_change(look))
}

#[test]
fn a_failing_setup_command_is_named_and_no_model_is_paid_until_it_is_mended() {
    let world = shell_team(builder().config("[team]\nsetup_command = 'cat missing.conf'"));
    let checked = world.muster(&["setup"]);
    assert_eq!(checked.code(), 1, "{checked}");
    assert_says(&format!("{}{}", checked.stdout, checked.stderr), &["cat missing.conf", "No such file"]);

    let task = run_task(&world, FIX_AVERAGE);
    assert_says(text(&task["waiting"]["why"]), &["cat missing.conf"]);
    assert_eq!((world.agy_inputs_of("coder").len(), world.model.requests().len()), (0, 0));

    world.muster(&["config", "set", "team.setup_command", "cat README.md"]).ok();
    assert_eq!(world.muster_json(&["setup"])["state"], "passed");
    assert_green(&world.wait_column("T-1", "to_commit"));
}

#[test]
fn a_scout_proposes_commands_where_the_detected_ones_fail_and_the_user_accepts_them() {
    let world = shell_team(builder());
    world.link_system_tool("npm");
    let manifest = json!({"name": "app", "scripts": {"prepare": "cat local.conf", "test": "sh test.sh"}});
    world.write("package.json", &manifest.to_string());
    world.sh("git rm Makefile; npm install --ignore-scripts");
    publish(&world, &[("local.conf.example", "port = 1\n"), (".gitignore", "local.conf\nnode_modules\n")]);
    let checked = world.muster(&["setup", "--json"]);
    assert_eq!((checked.code(), text(&checked.json()["state"])), (1, "failed"), "{checked}");
    assert_says(text(&checked.json()["setup_command"]), &["npm"]);
    assert_says(text(&checked.json()["output"]), &["local.conf: No such file"]);
    assert_eq!(world.model.requests().len(), 0, "a scout started though no task waits");

    let setup_command = "cp local.conf.example local.conf && npm ci";
    script_scout(&world, Some(setup_command), "npm test");
    set_coder(&world, &format!("cat local.conf; {FIX_AVERAGE}"));
    queue_briefed(&world, "Fix the average");
    let setup = wait_for_proposal(&world);
    assert_eq!([&setup["state"], &setup["proposal"]["state"]], ["failed", "passed"], "{setup:#}");
    assert_eq!(setup["proposal"]["setup_command"], setup_command);
    assert_eq!(world.agy_inputs_of("coder").len(), 0, "a coder started before the user accepted");

    world.muster(&["setup", "--accept"]).ok();
    assert_green(&world.wait_column("T-1", "to_commit"));
    assert_eq!(coder_output(&world), "port = 1\n");
    assert_eq!(world.model.conversations_of("scout").len(), 1);
}

#[test]
fn a_project_with_no_usual_tests_gets_a_proposal_on_request() {
    let world = shell_team(builder());
    world.git(&["rm", "Makefile"]);
    publish(&world, &[("README.md", "`sh test.sh` runs the tests.\n")]);
    assert_eq!(world.muster_json(&["setup"])["state"], "no_tests");

    script_scout(&world, None, "sh test.sh");
    world.muster(&["setup", "--propose"]).ok();
    assert_says(text(&wait_for_proposal(&world)["proposal"]["output"]), &["ok: sum 1 2 3"]);
    world.muster(&["setup", "--accept"]).ok();
    let setup = world.muster_json(&["setup"]);
    assert_eq!([&setup["state"], &setup["test_command"]], ["passed", "sh test.sh"]);
}

#[test]
fn a_red_base_is_shown_with_its_output_and_holds_no_coder_back() {
    let world = shell_team(builder().config("[team]\ntest_command = 'make test'"));
    publish(&world, &[(SOURCE_FILE, BROKEN_SOURCE)]);
    let setup = world.muster_json(&["setup"]);
    assert_eq!(setup["state"], "red");
    assert_says(text(&setup["output"]), &["FAIL: sum 1 2 3 gave 7"]);

    assert_green(&run_task(&world, "sed -i s/total=1/total=0/ stats.sh"));
    assert_says(&world.agy_inputs_of("coder")[0], &["FAIL: sum 1 2 3 gave 7"]);
}
