//! Waits on the forge, its merge queue, a busy base, and the place that an OK is for.

use super::*;

const CHECKS: Option<WaitingOn> = Some(WaitingOn::Checks);

/// Gives the OK to merge, and lets the watch give way.
fn start_merge(bench: &mut Bench, key: TaskKey) {
    bench.user(ApproveTask::next_step(key));
    bench.finish(key, Outcome::Cancelled);
}

fn held(by: &str, is_armed: bool) -> Outcome {
    Outcome::Held { checks: Checks { holds: vec![by.into()], ..Checks::default() }, is_armed }
}

fn tell(bench: &mut Bench, checks: Checks, outage: Option<&str>) {
    let job = bench.task(T1).job.as_ref().unwrap().id;
    bench.hub(AwaitChecks { key: T1, job, checks, outage: outage.map(Into::into) });
}

fn in_queue() -> Bench {
    let mut bench = Bench::new();
    bench.task_in(Column::ToMerge);
    start_merge(&mut bench, T1);
    bench.finish(T1, held("the merge queue", true));
    bench
}

#[test]
fn a_held_merge_lets_others_land_and_goes_on_by_itself() {
    let mut bench = Bench::new();
    for key in [bench.task_in(Column::ToMerge), bench.task_in(Column::ToMerge)] {
        start_merge(&mut bench, key);
    }
    bench.finish(T1, held("an approving review", false));
    assert_eq!((bench.place(T1), bench.work(T1)), ((Column::ToMerge, CHECKS), Some(&Work::WatchHolds)));
    bench.run_jobs(T2, "a");
    assert_eq!(bench.place(T2), (Column::Done, None));

    tell(&mut bench, Checks::default(), Some("GitHub answered 502."));
    assert_eq!(bench.place(T1).1, Some(WaitingOn::Forge));
    tell(&mut bench, Checks { changes_asked_by: vec!["mate".into()], ..Checks::default() }, None);
    assert_says(bench.why(T1), "Changes were asked for by mate");
    bench.finish(T1, Outcome::Released);
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::Done, None));
}

#[test]
fn whatever_ends_the_ok_takes_it_out_of_the_queue_first() {
    let acts: [fn(&mut Bench); 6] = [
        |bench| drop(bench.user(StopTask { key: T1 })),
        |bench| drop(bench.user(FixTask::new(T1, String::new()))),
        |bench| drop(bench.user(DeleteTask { key: T1 })),
        |bench| drop(bench.user(MoveTask::to(T1, Column::Backlog))),
        |bench| drop(bench.user(PauseTeam { paused: true })),
        |bench| {
            bench.hub(Observe { key: T1, tree: "b".into(), conflicts: Vec::new() });
            bench.finish(T1, Outcome::Cancelled);
            bench.finish(T1, Outcome::Inspected { change: change("b") });
        },
    ];
    for act in acts {
        let mut bench = in_queue();
        act(&mut bench);
        if bench.work(T1) == Some(&Work::WatchHolds) {
            bench.finish(T1, Outcome::Cancelled);
        }
        assert_eq!(bench.work(T1), Some(&Work::Disarm));
        bench.finish(T1, Outcome::Disarmed { was_armed: true });
        assert_says(&bench.log(T1), "Withdrew it from GitHub's merge queue");
    }
}

#[test]
fn a_merge_that_cannot_be_withdrawn_is_announced() {
    let mut bench = in_queue();
    bench.user(DeleteTask { key: T1 });
    bench.finish(T1, Outcome::Cancelled);
    let warnings = |bench: &Bench| bench.alerts().join("\n").matches("T-1 may still be merged").count();
    (0..2).for_each(|_| tell(&mut bench, Checks::default(), Some("GitHub answered 502.")));
    assert_eq!(warnings(&bench), 1);
    bench.finish(T1, Outcome::Failed { why: "GitHub refuses the token.".into() });
    assert_eq!(warnings(&bench), 2);
}

#[test]
fn a_busy_base_costs_three_more_runs_of_the_checks_and_then_the_user_is_asked() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToMerge);
    start_merge(&mut bench, T1);
    for tree in ["b", "c", "d", "e"] {
        assert!(matches!(bench.work(T1), Some(Work::Merge { .. })), "{:?}", bench.work(T1));
        bench.finish(T1, Outcome::BaseMerged { change: change(tree), commit: CommitId::new(tree) });
        while let Some(work @ (Work::Test { .. } | Work::Push { .. })) = bench.work(T1) {
            bench.finish(T1, good_outcome(work, tree));
        }
    }
    assert_eq!(bench.place(T1), (Column::ToMerge, USER));
    assert_says(bench.why(T1), "keeps moving before the merge");
}

#[test]
fn an_ok_holds_only_for_the_place_that_was_shown() {
    let to = |path: &str| Outcome::Rerouted {
        destination: Some(Box::new(Destination {
            forge: ForgeKind::GitLab,
            host: "example.com".into(),
            path: path.into(),
            fork: None,
        })),
    };
    let mut bench = Bench::new();
    bench.task_in(Column::ToOpenPr);
    bench.settings.git.auto_open_pr = true;
    bench.user(ApproveTask::next_step(T1));
    bench.finish(T1, to("me/app"));
    assert_says(bench.why(T1), "Its merge request goes to example.com/me/app.");
    bench.user(ApproveTask::next_step(T1));
    bench.settings.git.auto_push = true;
    bench.finish(T1, to("them/app"));
    assert_eq!(bench.place(T1), (Column::ToPush, USER));
    assert_says(bench.why(T1), "Its merge request goes to example.com/them/app.");
}
