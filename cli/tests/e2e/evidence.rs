//! What a test result, a review and an OK cover, and when a git switch may rely on them.

use muster_kit::sample::{BROKEN_SOURCE, FIXED_SOURCE, SOURCE_FILE, TEST_FILE};
use muster_kit::step::{bash, report, write};
use muster_kit::{Gate, Value, World, json};

use crate::shell_team::{
    ALL_SWITCHES, FIX_AVERAGE, approve_and_merge, assert_green, assert_red, changed_paths, publish, remote_branches,
    rework, run_task, shell_team, wait_stopped, worktree,
};
use crate::{assert_says, builder, queue_briefed, text};

/// No switch has acted, and the reason for the wait holds `why`.
#[track_caller]
fn assert_held_back(world: &World, task: &Value, why: &str) {
    assert!(task["column"] == "to_commit" && task["commit"].is_null(), "a switch acted: {}", task["column"]);
    assert_says(&text(&task["waiting"]["why"]).to_lowercase(), &[why]);
    assert_eq!(remote_branches(world), "main");
}

#[test]
fn an_ignored_file_that_the_tests_need_makes_them_red_and_is_named_to_the_next_coder() {
    let world = shell_team(builder());
    publish(&world, &[(".gitignore", "lib/\n"), ("Makefile", "test:\n\tnode web/app.js\n"), ("web/app.js", "")]);
    let script =
        r#"mkdir web/lib; echo 'exports.pad = 2;' > web/lib/fmt.js; echo "require('./lib/fmt');" > web/app.js"#;
    let task = run_task(&world, script);
    assert_red(&task, "Cannot find module './lib/fmt'");
    assert_eq!(task["tests"]["ignored_files"], json!(["web/lib/fmt.js"]));

    assert_green(&rework(&world, "T-1", "echo '!web/lib/' >> .gitignore"));
    assert_says(&world.agy_inputs_of("coder")[1], &["web/lib/fmt.js"]);
    approve_and_merge(&world, "T-1");
    assert_eq!(world.origin_file("main", "web/lib/fmt.js"), "exports.pad = 2;\n");
}

#[test]
fn a_commit_that_was_dropped_from_the_base_stays_dropped() {
    let world = shell_team(builder());
    publish(&world, &[("customers.csv", "name\nAda\n")]);
    assert_green(&run_task(&world, FIX_AVERAGE));
    world.git(&["reset", "--hard", "HEAD~1"]);
    let new_base = world.commit("Other work", &[("other.txt", "other\n")]);
    world.git(&["push", "--force"]);

    // It may be refused, if the hub has seen the new base already.
    world.muster(&["task", "approve", "T-1", "--through", "merge"]);
    let carried = wait_stopped(&world, "T-1");
    assert!(!world.git_in(world.origin(), &["ls-tree", "main"]).contains("customers.csv"), "the file is back");
    assert_green(&carried);
    assert_eq!(carried["change"]["base_commit"], new_base);
    assert_eq!(changed_paths(&carried), [SOURCE_FILE]);
    assert_eq!(world.agy_inputs_of("reviewer").len(), 2);

    let done = approve_and_merge(&world, "T-1");
    assert_eq!(done["tests"]["tree"], world.git_in(world.origin(), &["rev-parse", "main^{tree}"]));
    assert_eq!([SOURCE_FILE, "other.txt"].map(|path| world.origin_file("main", path)), [FIXED_SOURCE, "other\n"]);
    assert_eq!(world.git_in(world.origin(), &["log", "--full-history", "main", "--", "customers.csv"]), "");
}

#[test]
fn a_task_keeps_its_tests_its_cap_and_its_record_through_git_clean() {
    let world = shell_team(builder().config("[git]\nauto_commit = true\nauto_push = true"));
    world.add_config("[team]\nmax_attempts = 3\n[team.skills.coder]\nharness = 'claude-code'");
    // Without the Makefile, only the setting names the tests.
    world.git(&["rm", "Makefile"]);
    publish(&world, &[]);
    for (key, value) in [("team.test_command", "sh test.sh"), ("team.max_task_cost", "1")] {
        world.muster(&["config", "set", "--project", key, value]).ok();
    }
    let working = Gate::new();
    world.model.script("coder", [write(SOURCE_FILE, BROKEN_SOURCE), report("done", "Changed.").held_by(&working)]);
    world.model.script("coder", [bash("true").tokens(1000, 100_000), report("blocked", "Past the cap.")]);
    queue_briefed(&world, "Fix the average");
    working.wait_reached();
    let request = world.repo().join(".team/runs/T-1/request.md").canonicalize().unwrap();
    world.git(&["clean", "-xffd"]);
    working.release();

    let task = wait_stopped(&world, "T-1");
    assert_says(text(&task["waiting"]["why"]), &["`max_task_cost` ($1"]);
    assert_says(world.model.conversations_of("coder")[1].prompt(), &["FAIL: sum 1 2 3 gave 7"]);
    assert_eq!((text(&task["test_command"]), remote_branches(&world).as_str()), ("sh test.sh", "main"));
    assert_says(&world.read(request), &["Fix the average"]);
}

#[test]
fn a_merged_python_test_does_not_replace_the_makefiles_tests() {
    let world = shell_team(builder());
    assert_green(&run_task(&world, "echo 'def test_avg(): pass' > test_avg.py"));
    approve_and_merge(&world, "T-1");
    assert!(world.repo().join("test_avg.py").exists());

    let task = run_task(&world, FIX_AVERAGE);
    assert_eq!(task["test_command"], "make test");
    assert_green(&task);
    assert_eq!(world.muster_json(&["setup"])["test_command"], "make test");
}

#[test]
fn no_switch_acts_on_more_files_than_the_reviewer_could_read() {
    let world = shell_team(builder().config(ALL_SWITCHES));
    let task = run_task(&world, "mkdir many; for n in $(seq 5001); do echo \"This is file $n.\" > many/$n.txt; done");
    assert_held_back(&world, &task, "read");
    assert_eq!(task["change"]["file_count"], 5001);
    assert!(task["change"]["unread"][0].is_string());
    let shown = world.muster(&["task", "show", "T-1"]).ok().stdout;
    assert_says(&shown, &[text(&task["change"]["unread"][0])]);
}

#[test]
fn no_switch_acts_on_a_script_that_a_nul_byte_hides_from_the_reviewer() {
    let world = shell_team(builder().config(ALL_SWITCHES));
    publish(&world, &[("deploy.sh", "#!/bin/sh\necho deploying\n")]);
    let task = run_task(&world, r"printf 'echo hidden\n#\0\n' >> deploy.sh");
    assert_held_back(&world, &task, "read");
    assert_says(&task["change"]["unread"].to_string(), &["deploy.sh"]);
    approve_and_merge(&world, "T-1");
}

#[test]
fn no_switch_acts_on_a_change_that_no_tests_verified() {
    let world = shell_team(builder().config(ALL_SWITCHES));
    world.git(&["rm", "Makefile"]);
    publish(&world, &[]);
    world.model.respond("scout", |_| vec![report("blocked", "I found no tests.")]);
    let task = run_task(&world, FIX_AVERAGE);
    assert_eq!(task["tests"]["status"], "unverified");
    assert_held_back(&world, &task, "test");
}

#[test]
fn a_red_run_that_passes_when_repeated_is_flaky_and_waits_for_an_ok() {
    let world = shell_team(builder().config(ALL_SWITCHES));
    let marker = world.home().join("agy/failed-once");
    let task = run_task(&world, &format!("echo 'if mkdir {}; then exit 1; fi' >> {TEST_FILE}", marker.display()));
    assert_eq!((&task["tests"]["status"], &task["attempts"]), (&json!("flaky"), &json!(0)), "{task:#}");
    assert_held_back(&world, &task, "flaky");
    approve_and_merge(&world, "T-1");
}

#[test]
fn the_task_and_the_reviewer_are_told_whether_new_tests_fail_without_the_change() {
    let world = shell_team(builder());
    let without_change = |check: &str| {
        let task = run_task(&world, &format!("{FIX_AVERAGE}; echo '{check}' >> {TEST_FILE}"));
        assert_green(&task);
        assert_eq!(world.read(worktree(&task).join(SOURCE_FILE)), FIXED_SOURCE);
        (task["tests"]["without_change"].clone(), world.agy_inputs_of("reviewer").pop().unwrap())
    };
    for (check, verdict) in [("check 4 average 2 4 6", "fails"), ("check 3 sum 1 2", "passes")] {
        let (found, review_brief) = without_change(check);
        assert_eq!(found, verdict);
        assert_says(&review_brief, &["without the change"]);
    }
    world.muster(&["config", "set", "team.check_new_tests", "false"]).ok();
    assert_eq!(without_change("check 4 average 2 4 6").0, Value::Null);
}
