//! Tasks that are worked on top of a dependency that has not landed.

use super::*;

/// T-1 holds the tree `a` and T-2, on top of it, `b`. Both wait in To commit.
fn stacked() -> Bench {
    let mut bench = Bench::with_team();
    bench.settings.team.stack = true;
    bench.task_in(Column::Review);
    queue_after(&mut bench, T1);
    assert_eq!(bench.place(T2), (Column::Queue, Some(WaitingOn::Task)));
    assert_eq!(bench.task(T2).waiting.as_ref().unwrap().why, "It waits for the review of T-1.");
    bench.carry(T1, Column::ToCommit, "a");
    bench.carry(T2, Column::ToCommit, "b");
    assert_eq!(bench.task(T2).stacked_on.iter().map(|it| (it.key, &*it.tree)).collect::<Vec<_>>(), [(T1, "a")]);
    bench
}

fn queue_after(bench: &mut Bench, earlier: TaskKey) -> TaskKey {
    bench.create_with(CreateTask { details: "Do it.".into(), after: vec![earlier], queue: true, ..Default::default() })
}

fn approve_all(bench: &mut Bench, key: TaskKey) {
    bench.user(ApproveTask { through: Some(GitStep::Merge), ..ApproveTask::next_step(key) });
}

#[test]
fn by_day_a_dependency_must_land_first_and_going_away_starts_the_next_task() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToCommit);
    queue_after(&mut bench, T1);
    assert_eq!(bench.place(T2), (Column::Queue, Some(WaitingOn::Task)));
    bench.user(GoAway::default());
    assert!(matches!(bench.work(T2), Some(Work::Prepare { layers, .. }) if layers.len() == 1));
    bench.finish(T2, Outcome::LayersConflict);
    assert_eq!((bench.place(T2).1, bench.work(T2)), (Some(WaitingOn::Task), None));
}

#[test]
fn a_stack_lands_in_order_and_an_early_ok_stands() {
    let mut bench = stacked();
    queue_after(&mut bench, T2);
    bench.carry(T3, Column::ToCommit, "c");
    assert_eq!(bench.summary().ready.iter().map(|task| task.key).collect::<Vec<_>>(), [T1, T2, T3]);
    approve_all(&mut bench, T3);
    approve_all(&mut bench, T2);
    assert_eq!((bench.cause(T2), bench.work(T2)), (Some(&Wait::Stacked { tasks: vec![T1] }), None));

    approve_all(&mut bench, T1);
    bench.run_jobs(T1, "a");
    assert_eq!(bench.work(T2), Some(&Work::Restack { containing: vec!["merge-a".into()], layers: Vec::new() }));
    bench.finish(T2, carried("b", "b2", &[]));
    assert!(matches!(bench.work(T2), Some(Work::Test { .. })));
    bench.run_jobs(T2, "b2");
    bench.run_jobs(T3, "c");
    assert_eq!([T1, T2, T3].map(|key| bench.task(key).column), [Column::Done; 3]);
}

#[test]
fn no_switch_takes_a_stacked_task_on() {
    let mut bench = stacked();
    bench.settings.git.auto_commit = true;
    bench.hub(Command::Tick);
    bench.run_jobs(T1, "a");
    assert_eq!((bench.task(T1).column, bench.place(T2)), (Column::ToPush, (Column::ToCommit, Some(WaitingOn::Task))));
}

#[test]
fn new_work_below_voids_the_evidence_and_the_ok_above() {
    let mut bench = stacked();
    approve_all(&mut bench, T2);
    bench.user(FixTask::new(T1, "More.".into()));
    assert_eq!((bench.summary().ready, bench.work(T2)), (Vec::new(), None));
    bench.carry(T1, Column::ToCommit, "a2");
    let Some(Work::Restack { layers, .. }) = bench.work(T2).cloned() else { panic!("{}", bench.log(T2)) };
    bench.finish(T2, carried("b", "b2", &layers));
    let upper = bench.task(T2);
    assert_eq!((upper.column, &upper.review, &upper.approval), (Column::Testing, &None, &None));
}

#[test]
fn a_task_whose_dependency_is_deleted_is_carried_off_it_and_needs_its_own_ok() {
    let mut bench = stacked();
    bench.settings.git.auto_commit = true;
    bench.user(DeleteTask { key: T1 });
    bench.finish(T2, carried("b", "b2", &[]));
    bench.carry(T2, Column::ToCommit, "b2");
    assert_eq!((bench.place(T2), &bench.task(T2).after), ((Column::ToCommit, USER), &Vec::new()));
    assert_says(&bench.task(T2).notices.concat(), "no longer built on T-1");
}

#[test]
fn a_subtask_that_is_added_later_keeps_no_task_on_its_stack() {
    let mut bench = stacked();
    bench.create_with(CreateTask { parent: Some(T2), ..Default::default() });
    bench.carry(T1, Column::Done, "a");
    assert!(matches!(bench.work(T2), Some(Work::Restack { layers, .. }) if layers.is_empty()));
}
