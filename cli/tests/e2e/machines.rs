//! One board, with its workers and tests on machines in network namespaces of their own.

use muster_kit::step::{bash, mcp, report, say, tool};
use muster_kit::{Gate, Machine, json};

use super::shell_team::{ALL_SWITCHES, assert_green, publish, wait_stopped, worktree};
use super::*;

const DONE: &str = r#"mcp report '{"status":"done","summary":"Done."}'"#;
/// Writes a file, waits for the test's word, and writes another.
const CODER: &str = r#"
echo "$MUSTER_AGENT" >"first-$MUSTER_TASK"; say 'Half done.'
until [[ -e $state/go ]]; do sleep 0.05; done
echo "$MUSTER_AGENT" >"second-$MUSTER_TASK"; say 'All done.'; touch "$state/written""#;
/// Notes each run, and waits while the test holds it.
const TESTS: &str = "echo $MUSTER_TASK >>~/agy/tests; while [ -e ~/agy/hold ]; do sleep 0.05; done; make test";

/// A hub that has no harness, and runs nothing itself.
pub fn hub(config: &str) -> World {
    // Ports from here on are never handed out by the kernel, nor to a task.
    static NEXT_PORT: std::sync::atomic::AtomicU16 = std::sync::atomic::AtomicU16::new(17_000);
    let port = NEXT_PORT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    let machines = format!("[machines]\nlisten = '127.0.0.1:{port}'\nlocal_slots = 0\n[timeouts]\npr_poll_secs = 1");
    builder().without_claude().config(&machines).config(config).build()
}

pub fn shell_hub(config: &str) -> World {
    let hub = hub(&format!("[team]\nharness = 'antigravity'\nwip_limit = 3\ntest_command = '{TESTS}'"));
    for role in ["coder", "reviewer", "git-coder"] {
        hub.add_config(&format!("[team.skills.{role}]\nharness = 'antigravity'"));
    }
    hub.add_config(config);
    hub
}

pub fn shell_machine(hub: &World, name: &str, coder: &str) -> Machine {
    let world = builder().without_claude().without_git().build();
    world.run_role_on_agy("coder", &format!("{coder}\n{DONE}"));
    ["reviewer", "git-coder"].iter().for_each(|role| world.run_role_on_agy(role, DONE));
    Machine::join(hub, name, world)
}

fn touch(machine: &Machine, name: &str) {
    machine.world.write(machine.world.home().join("agy").join(name), "");
}

fn wait_for(machine: &Machine, name: &str) {
    machine.world.wait_for_text(machine.world.home().join("agy").join(name), "");
}

/// Queues a task, and gives it once its coder's first file has come home.
fn half_done(hub: &World) -> Value {
    let key = queue_briefed(hub, "Write two files");
    let task = hub.wait_task(&key, |task| task["worker"].is_string() && task["machine"].is_string());
    hub.wait_for_text(worktree(&task).join(format!("first-{key}")), text(&task["worker"]));
    task
}

fn said(hub: &World, agent: &Value) -> Vec<String> {
    let lines = items(hub.muster_json(&["logs", text(agent)]));
    lines.iter().filter(|line| line["kind"] == "text").map(|line| text(&line["text"]).into()).collect()
}

#[test]
fn three_machines_take_tasks_to_done_through_a_partition_a_killed_executor_and_a_killed_hub() {
    let hub = &shell_hub("");
    let [a, mut b, c] = ["a", "b", "c"].map(|name| shell_machine(hub, name, CODER));
    let tasks = [(); 3].map(|()| half_done(hub));
    assert_eq!(tasks.each_ref().map(|task| text(&task["machine"])), ["a", "b", "c"]);
    assert_says(
        &hub.muster(&["machine", "list"]).stdout,
        &["a", "online", "1 of 1", "Antigravity", "T-1", "\nb", "T-2"],
    );

    a.cut_off();
    b.kill();
    touch(&c, "hold");
    [&a, &b, &c].iter().for_each(|machine| touch(machine, "go"));
    [&a, &b].iter().for_each(|machine| wait_for(machine, "written"));
    c.world.wait_for_text(c.world.home().join("agy/tests"), "T-3");
    let pid = hub.muster_json(&["hub", "status"])["pid"].as_u64().unwrap() as u32;
    let process = muster_protocol::messages::Process::of(pid).unwrap();
    process.signal(muster_platform::process::Signal::KILL).unwrap();
    wait_until("the hub's end", || (!process.is_alive()).then_some(()));
    let waiting = hub.wait_task("T-1", |task| task["waiting"]["on"] == "machine");
    assert_says(text(&waiting["waiting"]["why"]), &["a is cut off"]);
    c.wait_online(hub, "c");
    std::fs::remove_file(c.world.home().join("agy/hold")).unwrap();
    a.reconnect();
    b.start(&[]);

    for (machine, began) in [&a, &b, &c].into_iter().zip(&tasks) {
        let key = text(&began["key"]);
        let task = wait_stopped(hub, key);
        assert_green(&task);
        assert_eq!([&task["tests"]["machine"], &task["review"]["machine"]], [&began["machine"]; 2]);
        assert_eq!(said(hub, &began["worker"]), ["Half done.", "All done."]);
        assert_eq!(machine.world.agy_inputs_of("coder").len(), 1);
        assert_eq!(machine.world.read(machine.world.home().join("agy/tests")).matches(key).count(), 1, "{key}");
        assert_says(&machine.world.agy_inputs_of("reviewer")[0], &[&format!("+++ b/second-{key}")]);
    }
    hub.add_config(ALL_SWITCHES);
    for began in &tasks {
        let key = text(&began["key"]);
        hub.wait_column(key, "done");
        assert_eq!(hub.origin_file("main", &format!("second-{key}")).trim(), began["worker"]);
    }
    assert_eq!(hub.git(&["for-each-ref", "refs/muster/travel/t-1"]), "");
    assert!(!hub.stored("checkouts/1").exists(), "tests ran at home");

    let worktrees = |machine: &Machine| machine.world.sh("ls $MUSTER_DATA_DIR/machine/workspaces/*/worktrees");
    b.interrupt();
    b.start(&[]);
    wait_until("the finished task's worktree to go", || worktrees(&b).is_empty().then_some(()));
}

#[test]
fn a_task_goes_on_from_its_last_files_when_its_machine_is_given_up_removed_or_stopped() {
    let hub = &shell_hub("[machines]\ngive_up_secs = 8");
    let [a, mut b, mut c] = ["a", "b", "c"].map(|name| shell_machine(hub, name, CODER));
    let began = half_done(hub);
    let first_file = worktree(&began).join("first-T-1");
    let taken_up_on = |name: &str| {
        let task = hub.wait_task("T-1", |task| task["machine"] == name && task["worker"].is_string());
        hub.wait_for_text(&first_file, text(&task["worker"]));
        task
    };
    a.cut_off();
    touch(&a, "go");
    wait_for(&a, "written");
    taken_up_on("b");
    assert_says(&b.world.agy_inputs_of("coder")[0], &["cut off"]);

    hub.muster_json(&["machine", "remove", "b"]);
    assert_eq!(b.wait_for_exit(), Some(1));
    assert_says(&b.log(), &["The hub has removed b"]);
    // A runner first tries to tell the hub of its end, which can outlast `join`.
    wait_until("its runner to end", || b.world.processes_with("runner").is_empty().then_some(()));
    taken_up_on("c");

    a.reconnect();
    wait_until("the late report", hub.on_change(|| log(hub, "T-1").contains("counts for nothing").then_some(())));
    let checkpoints = items(hub.muster_json(&["task", "checkpoints", "T-1"]));
    // A hand-in from before the cut may come first.
    let late = checkpoints.iter().filter(|it| text(&it["label"]).starts_with("late, from coder-1 on a"));
    let late = late.max_by_key(|it| it["number"].as_u64()).expect("it is kept");
    assert_eq!(hub.git(&["show", &format!("{}:second-T-1", text(&late["tree"]))]), "coder-1");
    assert!(!worktree(&began).join("second-T-1").exists());
    assert_eq!(said(hub, &began["worker"]), ["Half done.", "All done."]);

    assert_eq!(c.interrupt(), Some(0));
    let task = wait_stopped(hub, "T-1");
    assert_green(&task);
    assert_eq!((&task["machine"], &task["attempts"]), (&json!("a"), &json!(0)));
    super::shell_team::approve_and_merge(hub, "T-1");
    assert_eq!(hub.origin_file("main", "second-T-1"), hub.origin_file("main", "first-T-1"));
    assert_ne!(hub.origin_file("main", "second-T-1").trim(), "coder-1");
}

#[test]
fn a_real_harness_elsewhere_is_steered_asks_and_shares_its_worktree_with_the_user() {
    let hub = &hub("[team.skills.coder]\npermission_mode = 'manual'");
    let machine = Machine::join(hub, "box", scripted(builder().without_git()));
    let (model, gate) = (&machine.world.model, Gate::new());
    let asks = tool("Bash", json!({"command": "touch asked && echo $MUSTER_TASK >>asked"}));
    model.script("coder", [asks, bash("ls").held_by(&gate), report("done", "Done."), say("Done.")]);
    let key = queue_briefed(hub, "Touch a file");

    let task = wait_for_user(hub, &key, "working");
    let coder = text(&task["worker"]);
    hub.muster_json(&["inbox", "allow", coder]);
    gate.wait_reached();
    hub.wait_for_text(worktree(&task).join("asked"), "T-1");
    hub.write(worktree(&task).join("mine"), "The user's own edit.\n");
    let image = hub.root().join("shot.png");
    hub.write(&image, "Not much of a picture.");
    let steer = muster_protocol::messages::Say {
        to: Some(coder.parse().unwrap()),
        text: "Mind the edges".into(),
        images: vec![image],
    };
    let workspace = text(&hub.muster_json(&["workspace", "list"])[0]["workspace"]).parse().unwrap();
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(async { connect(hub).await.request(&workspace, &steer).await.unwrap() });
    let copies = machine.world.data_dir().join("machine/agents").join(coder);
    let is_image = |file: &std::path::PathBuf| file.extension().is_some_and(|ending| ending == "png");
    wait_until("the image", || muster_platform::disk::entries(&copies).into_iter().find(is_image));
    gate.release();

    let task = hub.wait_task(&key, |task| task["tests"].is_object());
    assert_eq!(super::shell_team::changed_paths(&task), ["asked", "mine"]);
    assert_says(&model.transcript(), &["Mind the edges"]);
    assert!(task["usage"]["cost"].as_f64() > Some(0.0));
    assert_says(&hub.model.transcript(), &[" 0 requests"]);
}

#[test]
fn a_conflict_is_resolved_elsewhere_in_a_shallow_clone_whose_hook_needs_its_set_up() {
    let hub = &shell_hub("[team]\nsetup_command = 'mkdir -p node_modules && echo true >node_modules/lint'");
    publish(hub, &[("notes", "old\n"), (".gitignore", "node_modules\n")]);
    hub.sh("git tag --annotate --message One v1; git push --tags");
    hub.clone_again(&["--depth", "1"]);
    hub.write_script(".git/hooks/pre-commit", "#!/bin/sh\nsh node_modules/lint\n");
    let coder =
        "test -e node_modules/lint && git describe >version; echo mine >notes; head -c 700000 /dev/urandom >big";
    let machine = shell_machine(hub, "box", coder);
    let resolve = "if git rev-parse -q --verify MERGE_HEAD >&2 && grep -q '<<<' notes; then echo both >notes; fi";
    machine.world.run_role_on_agy("git-coder", &format!("{resolve}\n{DONE}"));

    let task = wait_stopped(hub, &queue_briefed(hub, "Change the notes"));
    assert_green(&task);
    assert!(!worktree(&task).join("node_modules").exists(), "it was set up at home");
    hub.push_from_elsewhere("main", "Change them too", &[("notes", "theirs\n")]);
    assert_says(&hub.muster(&["task", "approve", "T-1", "--through", "merge"]).stderr, &["conflicts in notes"]);
    hub.wait_task("T-1", |it| it["waiting"]["on"] == "user" && it["change"]["tree"] != task["change"]["tree"]);
    super::shell_team::approve_and_merge(hub, "T-1");
    assert_eq!([hub.origin_file("main", "notes"), hub.origin_file("main", "version")], ["both\n", "v1\n"]);
    assert_eq!(hub.git_in(hub.origin(), &["cat-file", "-s", "main:big"]), "700000");
}

#[test]
fn a_scout_and_a_pipeline_run_elsewhere_and_home_takes_what_finds_no_slot() {
    let hub = &hub("[team]\nwip_limit = 2");
    let machine = Machine::join(hub, "box", scripted(builder().without_git()));
    let model = &machine.world.model;
    hub.sh("git mv Makefile rules.mk");
    publish(hub, &[]);
    let proposal = json!({"status": "done", "summary": "From the README.", "test_command": "make -f rules.mk test"});
    model.script("scout", [mcp("report", proposal)]);
    let stages =
        "[[stages]]\nname = 'Plan'\nslots = ['pm']\n[[stages]]\nname = 'Build'\nslots = ['backend', 'frontend']";
    hub.write(hub.config_dir().join("pipelines/two.toml"), stages);
    let gate = Gate::new();
    model.script("pm", [bash("echo plan >plan"), report("done", "Planned.")]);
    model.script("backend", [bash("cp plan back").held_by(&gate), report("done", "Built.")]);
    model.on("backend", "other slots are over", |_| vec![mcp("stage_done", json!({"summary": "Both fit."}))]);
    model.script("frontend", [bash("cp plan front"), report("done", "Drawn.")]);

    hub.muster_json(&["pipeline", "run", "Build it", "--pipeline", "two"]);
    let is_proposed =
        || (hub.muster_json(&["workspace", "list"])[0]["setup"]["proposal"]["state"] == "passed").then_some(());
    wait_until("the scout's proposal", hub.on_change(is_proposed));
    hub.muster(&["setup", "--accept"]).ok();
    gate.wait_reached();

    hub.run_role_on_agy("coder", &format!("touch at-home\n{DONE}"));
    ["reviewer", "git-coder"].iter().for_each(|role| hub.run_role_on_agy(role, DONE));
    hub.add_config("[machines]\nlocal_slots = 1");
    let at_home = wait_stopped(hub, &queue_briefed(hub, "Touch a file"));
    assert_green(&at_home);
    assert_eq!([&at_home["machine"], &at_home["tests"]["machine"]], [&Value::Null; 2]);

    gate.release();
    let task = hub.wait_task("T-1", |task| task["tests"].is_object());
    assert_eq!(super::shell_team::changed_paths(&task), ["back", "front", "plan"]);
    assert_eq!(task["tests"]["machine"], "box");
}

#[test]
fn the_users_edits_and_ignored_files_at_home_outlast_a_worker_that_removes_one_of_them() {
    let hub = &shell_hub("");
    publish(hub, &[("kept", "old\n"), ("doomed", "old\n")]);
    hub.sh("echo local.conf >>.git/info/exclude");
    let machine = shell_machine(hub, "box", &format!("{CODER}; rm doomed; echo theirs >local.conf"));
    let folder = worktree(&half_done(hub));
    ["kept", "doomed", "local.conf"].iter().for_each(|name| hub.write(folder.join(name), "mine\n"));
    touch(&machine, "go");
    let task = wait_stopped(hub, "T-1");
    assert_eq!(super::shell_team::changed_paths(&task), ["doomed", "first-T-1", "kept", "second-T-1"]);
    assert_eq!(["kept", "local.conf"].map(|name| hub.read(folder.join(name))), ["mine\n"; 2]);
    assert!(!folder.join("doomed").exists());
}

#[test]
fn withdrawn_files_leave_a_machine_and_a_program_that_it_lacks_costs_no_attempt() {
    let hub = &shell_hub("");
    publish(hub, &[(".gitignore", ".env\n"), (".worktreeinclude", ".env\n")]);
    hub.write(".env", "KEY=made-up\n");
    let machine = shell_machine(hub, "box", "cat .env >seen");
    hub.muster_json(&["machine", "allow", "box", "--included-files"]);
    let task = wait_stopped(hub, &queue_briefed(hub, "Read the settings"));
    assert_eq!(hub.read(worktree(&task).join("seen")), "KEY=made-up\n");
    assert_says(&hub.muster(&["task", "show", "T-1"]).stdout, &["make test`) (on box)"]);

    hub.muster_json(&["machine", "allow", "box"]);
    hub.muster_json(&["config", "set", "team.test_command", "only-at-home"]);
    let lacks_it = |task: &Value| task["waiting"]["why"].as_str().is_some_and(|why| why.contains("not found on box"));
    assert_eq!(hub.wait_task("T-1", lacks_it)["attempts"], 0);
    assert_eq!(machine.world.agy_inputs_of("coder").len(), 1);
    assert_eq!(machine.world.sh("find $MUSTER_DATA_DIR -name .env"), "");
}
