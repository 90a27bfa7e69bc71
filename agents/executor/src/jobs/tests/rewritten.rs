//! A base that has dropped commits on which a task builds.

use super::*;

/// The base's last commit adds a file that must not stay. T-1 is committed on top of it.
fn on_a_doomed_commit(bench: &Bench) -> Task {
    bench.world.commit("Add customers", &[("customers.csv", "Ada\n")]);
    bench.world.git(&["push"]);
    bench.committed(1)
}

fn rewrite(bench: &Bench, files: &[(&str, &str)]) -> String {
    bench.world.git(&["reset", "--hard", "HEAD~1"]);
    bench.world.commit("Other work", files)
}

#[test]
fn every_step_that_sends_work_on_first_moves_the_tasks_own_change() {
    for step in [test, commit, push, land] {
        let bench = Bench::new();
        let mut task = on_a_doomed_commit(&bench);
        let tip = rewrite(&bench, &[("other.txt", "")]);
        bench.world.git(&["push", "--force"]);
        assert_eq!(paths_of(&bench.edit(&mut task, &[]).files), [sample::SOURCE_FILE]);

        let unheard = bench.run_unheard(&task, step);
        assert_eq!(unheard, bench.run(&mut task, step));
        let change = unpack!(unheard, Outcome::Carried(Carried { change, .. }) => change);
        assert_eq!((paths_of(&change.files), &*change.base_commit), (vec![sample::SOURCE_FILE], &*tip));
        bench.run(&mut task, commit);
        unpack!(bench.run(&mut task, land), Outcome::Merged { .. } => ());
        assert_eq!(bench.world.git(&["log", "--full-history", "--", "customers.csv"]), "");
    }
}

#[test]
fn a_rewrite_of_the_local_base_alone_counts_only_for_landing_there() {
    let bench = Bench::new();
    let mut task = on_a_doomed_commit(&bench);
    rewrite(&bench, &[("other.txt", "")]);
    unpack!(bench.run(&mut task, test), Outcome::Tested { .. } => ());
    unpack!(bench.run(&mut task, land), Outcome::Carried(_) => ());
    assert!(!worktree(&task).join("customers.csv").exists());
}

#[test]
fn a_pushed_branch_gets_a_new_name_and_an_old_checkpoint_brings_nothing_dropped_back() {
    let bench = Bench::new();
    let mut task = on_a_doomed_commit(&bench);
    bench.run(&mut task, push);
    bench.run(&mut task, open);
    rewrite(&bench, &[("other.txt", "")]);
    bench.world.git(&["push", "--force"]);
    assert_eq!(
        unpack!(bench.run(&mut task, merge), Outcome::Carried(Carried { branch, .. }) => branch),
        "muster/t-1-2"
    );

    let restored = bench.run(&mut task, |_| Work::Restore { checkpoint: Some(1) });
    assert_eq!(paths_of(&unpack!(restored, Outcome::Inspected { change } => change).files), [sample::SOURCE_FILE]);
    bench.run(&mut task, commit);
    unpack!(bench.run(&mut task, push), Outcome::Pushed { .. } => ());
}

#[test]
fn a_conflict_with_the_new_base_is_left_marked_and_cannot_be_committed() {
    let bench = Bench::new();
    let mut task = on_a_doomed_commit(&bench);
    rewrite(&bench, &[(sample::SOURCE_FILE, "echo other\n")]);
    bench.world.git(&["push", "--force"]);
    let (change, files) =
        unpack!(bench.run(&mut task, push), Outcome::Carried(Carried { change, conflicts, .. }) => (change, conflicts));
    assert_eq!([change.unresolved, files], [[sample::SOURCE_FILE]; 2]);
    assert_fails(bench.run(&mut task, commit), "Conflict markers remain");
    bench.edit(&mut task, &[(sample::SOURCE_FILE, sample::FIXED_SOURCE)]);
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
}
