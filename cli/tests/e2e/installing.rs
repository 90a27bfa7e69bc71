//! An installed `muster`: upgraded under a running team, and taken away again.

use std::path::Path;

use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE};
use muster_kit::step::{bash, report, write};
use muster_kit::{Gate, run};

use super::*;

#[test]
fn an_upgrade_replaces_the_hub_and_spares_a_running_coder() {
    let world = scripted(World::builder());
    let program = world.root().join("muster");
    // By another process, since a file that one of our threads has open for writing cannot be run.
    let install = |from: &Path| {
        run(world.command("cp").arg("--remove-destination").arg(from).arg(&program)).ok();
    };
    install(&program_under_test());
    world.link_program("muster", &program);
    let gate = Gate::new();
    let steps = [write(SOURCE_FILE, FIXED_SOURCE).held_by(&gate), bash("git commit -am x"), report("done", "Fixed.")];
    world.model.script("coder", steps);
    queue_briefed(&world, "Fix the average");
    gate.wait_reached();
    let hub = world.muster_json(&["hub", "status"])["pid"].clone();
    let running = || std::fs::read_link(format!("/proc/{hub}/exe")).ok();

    install(&world.write_script(world.root().join("broken"), "#!/bin/sh\nexit 127\n"));
    wait_until("the hub's warning", || world.hub_log().contains("no longer runs").then_some(()));
    assert!(running().is_some_and(|path| path.to_string_lossy().ends_with("(deleted)")));

    install(&program_under_test());
    wait_until("the new hub", || (world.hub_log().matches("The hub is up").count() == 2).then_some(()));
    assert_eq!(running(), Some(program.clone()));
    gate.release();
    wait_for_user(&world, "T-1", "to_commit");
    let [coder] = &world.model.conversations_of("coder")[..] else { panic!("{}", log(&world, "T-1")) };
    assert!(coder.contains("does not let agents run this `git commit`"));
    assert_eq!(wait_agent(&world, "coder-1", |agent| agent["state"] == "finished")["launch"], 1);
    assert_eq!(world.muster_json(&["hub", "status"])["pid"], hub);
    wait_until("the old hub's children to be collected", || {
        let states = run(world.command("ps").args(["-o", "state=", "--ppid", &hub.to_string()])).ok().stdout;
        (!states.contains('Z')).then_some(())
    });
}

#[test]
fn completions_and_man_pages_need_no_hub() {
    let world = builder().without_claude().build();
    world.write("completions", &world.muster(&["completions", "bash"]).ok().stdout);
    let complete = "source ./completions; COMP_WORDS=(muster task imp); COMP_CWORD=2; _muster muster imp task; \
        echo \"${COMPREPLY[@]}\"";
    assert_eq!(run(world.command("bash").args(["-c", complete])).ok().stdout, "import\n");
    world.muster(&["man", "pages"]).ok();
    assert_says(&world.read("pages/muster-task-import.1"), &[".SH SYNOPSIS", "issues"]);
    assert!(!world.data_dir().join("journal").exists());
}

/// No harness would look for Muster after it is gone: nothing in the home folder but their records of past
/// conversations names its program, and the project holds no file of its making.
#[track_caller]
pub fn assert_nothing_is_left(world: &World) {
    let program = program_under_test().canonicalize().unwrap();
    let mut search = world.command("grep");
    search.args(["-rlIF", "--exclude=*.jsonl", "--exclude=*.log", "-e", "muster hook", "-e", "muster gateway", "-e"]);
    let found = run(search.arg(program).arg(world.home()));
    assert_eq!((found.code(), &*found.stdout), (1, ""), "{found}");
    let mut untracked = world.command("git");
    untracked.args(["ls-files", "--others", "--directory", "--exclude=.team"]);
    assert_eq!(run(&mut untracked).ok().stdout, "");
}
