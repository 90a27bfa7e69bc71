//! Tasks that are built on others, and ready tasks that follow their base.

use muster_kit::MergeMethod;
use muster_protocol::messages::Layer;

use super::*;

fn layer(task: &Task) -> Layer {
    let Change { tree, base_commit, .. } = task.change.clone().unwrap();
    Layer { key: task.key, tree, base_commit, revision: 1 }
}

fn prepare_on(layers: Vec<Layer>) -> impl Fn(&Task) -> Work {
    move |task| Work::Prepare { name: task.key.lower(), containing: Vec::new(), layers: layers.clone() }
}

#[track_caller]
fn restack(bench: &Bench, task: &mut Task, layers: &[Layer]) -> Carried {
    let work = |_: &Task| Work::Restack { containing: Vec::new(), layers: layers.to_vec() };
    let unheard = bench.run_unheard(task, work);
    let carried = unpack!(bench.run(task, work), Outcome::Carried(carried) => carried);
    assert_eq!(unheard, Outcome::Carried(carried.clone()));
    carried
}

fn on_top_of(bench: &Bench, lower: &Task) -> Task {
    let mut upper = task(2);
    bench.run(&mut upper, prepare_on(vec![layer(lower)]));
    assert_eq!(bench.world.read(worktree(&upper).join(sample::SOURCE_FILE)), sample::FIXED_SOURCE);
    assert_eq!(paths_of(&bench.edit(&mut upper, &[("upper.txt", "up\n")]).files), ["upper.txt"]);
    upper
}

#[test]
fn a_stacked_task_has_its_own_diff_and_lands_alone_after_a_squash_below_it() {
    let bench = Bench::new();
    let lower = bench.opened(1);
    let mut upper = on_top_of(&bench, &lower);
    unpack!(bench.run(&mut upper, test), Outcome::Tested { .. } => ());
    assert_fails(bench.run(&mut upper, commit), "has yet to land");

    bench.world.github.merge(1, MergeMethod::Squash);
    let before = tree(&upper);
    let carried = restack(&bench, &mut upper, &[]);
    assert_eq!((&carried.change.tree, carried.plainly_from.as_ref()), (&before, Some(&before)));
    bench.run(&mut upper, commit);
    assert_eq!(bench.git_in(&upper, &["log", "--format=", "--name-only", "origin/main..HEAD"]).trim(), "upper.txt");
    unpack!(bench.run(&mut upper, push), Outcome::Pushed { .. } => ());
}

#[test]
fn a_stacked_task_follows_a_change_below_it_and_keeps_nothing_of_a_dropped_one() {
    let bench = Bench::new();
    let mut lower = bench.fixed(1);
    let mut upper = on_top_of(&bench, &lower);
    bench.edit(&mut lower, &[("later.txt", "")]);
    assert_eq!(paths_of(&restack(&bench, &mut upper, &[layer(&lower)]).change.files), ["upper.txt"]);
    assert!(worktree(&upper).join("later.txt").exists());

    assert_eq!(paths_of(&restack(&bench, &mut upper, &[]).change.files), ["upper.txt"]);
    let restored = bench.run(&mut upper, |_| Work::Restore { checkpoint: Some(1) });
    assert_eq!(paths_of(&unpack!(restored, Outcome::Inspected { change } => change).files), ["upper.txt"]);
    assert_ne!(bench.world.read(worktree(&upper).join(sample::SOURCE_FILE)), sample::FIXED_SOURCE);
    assert!(!worktree(&upper).join("later.txt").exists());
}

#[test]
fn a_task_is_built_on_two_others_unless_they_conflict() {
    let bench = Bench::new();
    let (one, mut other, mut upper) = (bench.fixed(1), bench.prepared(2), task(3));
    bench.edit(&mut other, &[(sample::SOURCE_FILE, "echo other\n")]);
    assert_eq!(bench.run(&mut upper, prepare_on(vec![layer(&one), layer(&other)])), Outcome::LayersConflict);

    bench.git_in(&other, &["checkout", "."]);
    bench.edit(&mut other, &[("other.txt", "")]);
    bench.run(&mut upper, prepare_on(vec![layer(&one), layer(&other)]));
    assert!(bench.edit(&mut upper, &[]).is_empty() && worktree(&upper).join("other.txt").exists());
}

#[test]
fn a_watch_notices_the_base_move_and_catching_up_pushes_nothing() {
    let bench = Bench::new();
    let mut task = bench.opened(1);
    let pushed = task.commit.clone().unwrap();
    let catch_up = |task: &Task| Work::CatchUp { tree: tree(task), commit: task.commit.clone().unwrap() };
    unpack!(bench.run(&mut task, catch_up), Outcome::Inspected { .. } => ());
    bench.world.push_from_elsewhere("main", "Move on", &[("other.txt", "")]);
    assert_eq!(bench.run(&mut task, |_| Work::WatchBase), Outcome::BaseMoved);
    let change = unpack!(bench.run(&mut task, catch_up), Outcome::BaseMerged { change, .. } => change);
    assert_eq!(paths_of(&change.files), [sample::SOURCE_FILE]);
    assert_eq!(bench.world.github.pull_requests()[0].head_commit, *pushed);
}

#[test]
fn a_hooks_refusal_is_told_from_other_failures_of_a_commit() {
    let bench = Bench::new();
    bench.hook("pre-commit", "exit 0");
    bench.hook("commit-msg", "echo Say which issue.; exit 3");
    let mut task = bench.fixed(1);
    let (hook, output) = unpack!(bench.run(&mut task, commit), Outcome::HookRefused { hook, output } => (hook, output));
    assert!(hook == "commit-msg" && output.contains("Say which issue."), "{hook}: {output}");

    bench.hook("commit-msg", "exit 0");
    bench.world.sh("git config commit.gpgSign true; git config gpg.program false");
    assert!(unpack!(bench.run(&mut task, commit), Outcome::Failed { why } => why).contains("sign"));
}

#[test]
fn catching_up_notices_a_merge_of_the_task_itself_and_a_rewrite_keeps_no_evidence() {
    let bench = Bench::new();
    let (mut opened, mut uncommitted) = (bench.opened(1), bench.prepared(2));
    bench.edit(&mut uncommitted, &[("other.txt", "")]);
    bench.world.github.merge(1, MergeMethod::Merge);
    let catch_up = |task: &Task| Work::CatchUp { tree: tree(task), commit: task.commit.clone().unwrap() };
    unpack!(bench.run(&mut opened, catch_up), Outcome::Merged { .. } => ());
    assert!(restack(&bench, &mut uncommitted, &[]).plainly_from.is_some());

    bench.world.git(&["push", "--force", "origin", "main"]);
    assert_eq!(restack(&bench, &mut uncommitted, &[]).plainly_from, None);
}
