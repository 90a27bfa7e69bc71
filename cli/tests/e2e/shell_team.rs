//! A team for tests about projects rather than agents. Its workers are shell scripts, which start in no time.

use std::path::PathBuf;

use muster_kit::sample::SOURCE_FILE;
use muster_kit::{Value, World, WorldBuilder};

use crate::{scripted, text};

pub const ALL_SWITCHES: &str = "[git]\nauto_commit = true\nauto_push = true\nauto_open_pr = true\nauto_merge_pr = true";
/// Turns the sample's source into `FIXED_SOURCE`.
pub const FIX_AVERAGE: &str = "sed -i 's/(\\$# + 1)/$#/' stats.sh";
const REPORT_DONE: &str = r#"mcp report '{"status":"done","summary":"Done."}'"#;

/// The reviewer finds nothing, and a task waits for the user after one red run.
pub fn shell_team(builder: WorldBuilder) -> World {
    let world = scripted(builder.config("[team]\nmax_attempts = 1\n[timeouts]\npr_poll_secs = 1"));
    for role in ["coder", "reviewer", "git-coder"] {
        world.run_role_on_agy(role, REPORT_DONE);
    }
    world
}

/// Commits the files and pushes them.
#[track_caller]
pub fn publish(world: &World, files: &[(&str, &str)]) {
    for (path, content) in files {
        world.write(path, content);
    }
    world.sh("git add --all; git commit --message 'Add the project'; git push");
}

/// Replaces the sample project with these files, uncommitted.
#[track_caller]
pub fn replace_sample(world: &World, files: &[(&str, &str)]) {
    world.git(&["rm", "Makefile", SOURCE_FILE, muster_kit::sample::TEST_FILE]);
    for (path, content) in files {
        world.write(path, content);
    }
}

/// From now on each coder runs `script` in its worktree, up to the first command that fails, and reports done.
pub fn set_coder(world: &World, script: &str) {
    let run = format!("(\nset -e\n{script}\n) >\"$state/coder-output\" 2>&1\necho $? >\"$state/coder-status\"");
    world.write(world.home().join("agy/coder.sh"), &format!("{run}\n{REPORT_DONE}\n"));
}

/// What the latest coder's script printed. The script must have succeeded.
#[track_caller]
pub fn coder_output(world: &World) -> String {
    let [status, output] = ["status", "output"].map(|kind| world.read(world.home().join(format!("agy/coder-{kind}"))));
    assert_eq!(status.trim(), "0", "the coder's script failed:\n{output}");
    output
}

/// Queues a task whose coder runs `script`. Gives the task once it has stopped.
#[track_caller]
pub fn run_task(world: &World, script: &str) -> Value {
    set_coder(world, script);
    let task = world.muster_json(&["task", "create", "Change it", "--details", "As the title says.", "--queue"]);
    wait_stopped(world, text(&task["key"]))
}

/// Gives a stopped task to a fresh coder that runs `script`. Gives the task once it has stopped again.
#[track_caller]
pub fn rework(world: &World, key: &str, script: &str) -> Value {
    set_coder(world, script);
    match world.task(key)["column"] == "working" {
        true => world.muster_json(&["task", "retry", key]),
        false => world.muster_json(&["task", "fix", key, "One more change."]),
    };
    wait_stopped(world, key)
}

/// Waits until the task is done or waits for the user, so that a wrong outcome fails a test without a long wait.
#[track_caller]
pub fn wait_stopped(world: &World, key: &str) -> Value {
    world.wait_task(key, |task| task["waiting"]["on"] == "user" || task["column"] == "done")
}

/// Approves every git step. The task must then reach Done without another stop.
#[track_caller]
pub fn approve_and_merge(world: &World, key: &str) -> Value {
    world.muster_json(&["task", "approve", key, "--through", "merge"]);
    let task = wait_stopped(world, key);
    assert_eq!(task["column"], "done", "{task:#}");
    task
}

/// The tests passed on the task's present tree, and the task waits for an OK to commit.
#[track_caller]
pub fn assert_green(task: &Value) {
    assert!(task["column"] == "to_commit" && task["tests"]["status"] == "passed", "not green: {task:#}");
    assert_eq!(task["tests"]["tree"], task["change"]["tree"]);
}

/// The tests failed, with `cause` in their output, and the base is not blamed.
#[track_caller]
pub fn assert_red(task: &Value, cause: &str) {
    assert!(task["column"] == "working" && task["tests"]["status"] == "failed", "not red: {task:#}");
    assert!(text(&task["tests"]["output"]).contains(cause), "{cause:?} is not the cause: {task:#}");
    assert_eq!(task["tests"]["base_red"], false, "{task:#}");
}

#[track_caller]
pub fn changed_paths(task: &Value) -> Vec<&str> {
    task["change"]["files"].as_array().into_iter().flatten().map(|file| text(&file["path"])).collect()
}

#[track_caller]
pub fn worktree(task: &Value) -> PathBuf {
    text(&task["worktree"]).into()
}

#[track_caller]
pub fn remote_branches(world: &World) -> String {
    world.git_in(world.origin(), &["branch", "--format=%(refname:short)"])
}
