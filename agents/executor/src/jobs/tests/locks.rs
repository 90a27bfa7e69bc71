//! The lock files of a git that is running, and of one that was killed.

use muster_kit::wait_until;

use super::*;

#[test]
fn a_lock_stays_while_its_git_lives_and_goes_once_that_is_killed() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.fixed(1));
    let (lock, editing) = (world.repo().join(".git/worktrees/t-1/index.lock"), world.root().join("editing"));
    let mut git = world.command("git");
    git.args(["commit", "--all"]).current_dir(worktree(&task));
    let mut git = git.env("GIT_EDITOR", format!("touch {}; sleep 600; :", editing.display())).spawn().unwrap();
    wait_until("the editor", || editing.exists().then_some(()));
    assert_fails(bench.run(&mut task, commit), "index.lock");
    assert!(lock.exists());

    git.kill().and_then(|()| git.wait()).unwrap();
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
}

#[test]
fn locks_on_refs_go_but_not_the_users_own_or_one_that_a_program_holds_open() {
    let bench = Bench::new();
    let (world, task) = (&bench.world, bench.fixed(1));
    let stale = [
        "worktrees/t-1/HEAD.lock",
        "refs/heads/muster/t-1.lock",
        "refs/muster/checkpoints/t-1/2.lock",
        "refs/remotes/origin/muster/t-1.lock",
        "refs/remotes/origin/main.lock",
        "packed-refs.lock",
    ];
    let kept = ["index.lock", "HEAD.lock", "refs/heads/main.lock", "refs/heads/muster/t-2.lock", "config.lock"];
    stale.iter().chain(&kept).for_each(|lock| world.write(format!(".git/{lock}"), ""));
    let _held = std::fs::File::open(world.repo().join(".git/config.lock")).unwrap();
    bench.run_unheard(&task, inspect);
    let left = stale.into_iter().chain(kept).filter(|lock| world.repo().join(".git").join(lock).exists());
    assert_eq!(left.collect::<Vec<_>>(), kept);
}
