//! Disk space: what `gc` frees, and a data folder on a disk that is really full.

use muster_kit::run;

use super::kills::{WORKER_STOPS, stand_in_team};
use super::*;

#[test]
fn a_file_that_came_and_went_leaves_nothing_and_gc_frees_what_a_worker_built() {
    let world = stand_in_team();
    WORKER_STOPS.iter().for_each(|stop| world.pass_stop(stop));
    world.commit("Ignore", &[(".gitignore", "build/\n*.local\n")]);
    world.git(&["push"]);
    let coder = r#"seq 99999 >download.bin; stop_at downloaded; rm download.bin; mkdir build; cp /bin/sh build/app
        echo key >notes.local; echo Notes >NOTES.md; mcp report '{"status":"done","summary":"Written."}'"#;
    world.run_role_on_agy("coder", coder);
    queue_briefed(&world, "Write notes");
    world.wait_any_stop(&["downloaded".into()]);
    let worktree = std::path::PathBuf::from(text(&world.task("T-1")["worktree"]));
    let blob = world.git_in(&worktree, &["hash-object", "download.bin"]);
    let seen = world.repo().join(".git/muster/watched").join(&blob[..2]).join(&blob[2..]);
    wait_until("the watcher to see the download", || seen.exists().then_some(()));
    world.pass_stop("downloaded");
    wait_for_user(&world, "T-1", "to_commit");

    assert_says(&world.muster(&["gc", "--dry-run"]).ok().stdout, &[".git/muster/watched"]);
    world.muster(&["gc"]).ok();
    assert!(!seen.exists());
    assert_eq!(run(world.command("git").args(["cat-file", "-e", &blob])).code(), 1);

    world.write(worktree.join("build/mine"), "By hand.");
    world.muster(&["task", "approve", "T-1"]).ok();
    world.muster(&["task", "land", "T-1"]).ok();
    let kept = |file| world.stored("kept/t-1").join(file).exists();
    world.wait_task("T-1", |task| task["column"] == "done" && task["worktree"].is_null());
    assert_says(&world.muster(&["gc", "--dry-run"]).ok().stdout, &["what its workers built can go"]);
    assert!(kept("build/app"));
    world.muster(&["gc"]).ok();
    assert_eq!(["build/app", "build/mine", "notes.local"].map(kept), [false, true, true]);
}

#[test]
fn on_a_full_disk_the_hub_starts_reads_and_says_that_nothing_is_saved() {
    let world = builder().build();
    let script = r#"
        muster task create First --description "$(seq 999)" && muster hub stop || exit
        echo "an earlier boot" >"$MUSTER_DATA_DIR/broker/unmarked"
        cat /dev/zero >"$MUSTER_DATA_DIR/filler"
        echo Full; muster task list
        muster task create Second --description "$(seq 9999)" 2>&1
        muster inbox
        rm "$MUSTER_DATA_DIR/filler"
        muster task create Third; muster inbox; muster hub stop"#;
    let mut small_disk = world.command("bwrap");
    small_disk.args(["--dev-bind", "/", "/", "--size", "100000000", "--tmpfs"]).arg(world.data_dir());
    let said = run(small_disk.args(["sh", "-c", script])).ok().stdout;
    assert_says(&said, &["Full", "First", "was not saved", "Nothing is being saved", "T-2"]);
    assert_eq!(said.matches("Nothing is being saved").count(), 1, "{said}");
}
