//! The user's time away: rounds of unasked fixing, ready tasks that are kept ready, the budget and the summary.

use super::*;

fn away() -> Bench {
    let mut bench = Bench::with_team();
    bench.user(GoAway::default());
    bench
}

fn review_finds(bench: &mut Bench, text: &str, tree: &str) {
    let mut report = with_finding();
    report.findings[0].text = text.into();
    bench.report(T1, report);
    bench.run_jobs(T1, tree);
}

fn coder_leaves(bench: &mut Bench, tree: &str) {
    bench.report(T1, reporting(ReportStatus::Done));
    bench.run_jobs(T1, tree);
}

fn watch_sees(bench: &mut Bench, failed: &[&str]) {
    let checks = Checks { failed: failed.iter().map(|&name| name.into()).collect(), ..Checks::default() };
    bench.hub(AwaitChecks { key: T1, job: bench.task(T1).job.as_ref().unwrap().id, checks, outage: None });
}

#[test]
fn findings_go_to_a_coder_while_away_or_by_the_setting_and_otherwise_wait() {
    for (is_away, rounds, expected) in [
        (false, None, Column::Review),
        (true, None, Column::Working),
        (false, Some(1), Column::Working),
        (true, Some(0), Column::Review),
    ] {
        let mut bench = if is_away { away() } else { Bench::with_team() };
        bench.settings.team.auto_fix_rounds = rounds;
        bench.task_in(Column::Review);
        review_finds(&mut bench, "It divides by zero.", "a");
        assert_eq!(bench.task(T1).column, expected, "{is_away} {rounds:?}");
        assert_eq!(bench.agent(&bench.coordinator()).has_waking_message(), expected == Column::Review);
    }
}

#[test]
fn the_rounds_end_at_their_number_at_a_repeated_finding_and_at_no_change() {
    for (findings, trees, reason) in [
        (&["One", "Two", "Three"][..], &["a", "b", "c"][..], "it has had 2 rounds"),
        (&["It divides by zero here.", "it divides by ZERO, here"], &["a", "b"], "the same finding again"),
        (&["One"], &["a", "a"], "its coder changed nothing"),
    ] {
        let mut bench = away();
        bench.task_in(Column::Review);
        for (round, finding) in findings.iter().enumerate() {
            review_finds(&mut bench, finding, trees[round]);
            if let Some(tree) = trees.get(round + 1) {
                assert_says(&bench.messages(&bench.worker(T1)), finding);
                coder_leaves(&mut bench, tree);
            }
        }
        assert!(matches!(bench.cause(T1), Some(Wait::Findings { .. })), "{}", bench.log(T1));
        assert_says(bench.summary().needs_you[0].note.as_ref().unwrap(), reason);
    }
}

#[test]
fn a_red_pull_request_never_asks_for_an_ok_and_is_fixed_without_its_comments() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToMerge);
    watch_sees(&mut bench, &["ci"]);
    assert_eq!(bench.cause(T1), Some(&Wait::ChecksFailed { checks: vec!["ci".into()] }));
    assert_eq!(bench.summary().ready, []);
    watch_sees(&mut bench, &[]);
    assert!(matches!(bench.cause(T1), Some(Wait::Approval { .. })));

    watch_sees(&mut bench, &["ci"]);
    bench.user(GoAway::default());
    bench.finish(T1, Outcome::Cancelled);
    assert_eq!(bench.work(T1), Some(&Work::ReadFailedChecks));
    bench.run_jobs(T1, "a");
    assert_says(&bench.messages(&bench.worker(T1)), "lint failed");
    coder_leaves(&mut bench, "a");
    assert_eq!(bench.place(T1), (Column::ToMerge, USER));
    assert_says(bench.why(T1), "Checks failed: ci");
}

#[test]
fn a_hooks_refusal_goes_to_a_coder_and_that_of_a_message_to_the_git_coder() {
    for (hook, role) in [("pre-commit", Role::coder()), ("commit-msg", Role::git_coder())] {
        let mut bench = away();
        bench.task_in(Column::ToCommit);
        bench.user(ApproveTask::next_step(T1));
        bench.finish(T1, Outcome::Cancelled);
        bench.finish(T1, Outcome::HookRefused { hook: hook.into(), output: "Line too long".into() });
        assert_eq!(bench.agent(&bench.worker(T1)).agent.role, role);
        assert_says(&bench.messages(&bench.worker(T1)), "> Line too long");
    }
}

#[test]
fn auto_commit_goes_on_after_a_hook_has_only_reformatted_the_change() {
    for (rewritten, goes_on) in [("a.rs", true), ("elsewhere.rs", false)] {
        let mut bench = Bench::with_team();
        bench.task_in(Column::ToCommit);
        bench.settings.git.auto_commit = true;
        bench.hub(Command::Tick);
        let mut formatted = change("b");
        formatted.since_previous[0].path = rewritten.into();
        bench.finish(T1, Outcome::HookRewrote { change: formatted });
        assert_eq!(bench.task(T1).column, Column::Testing);
        bench.carry(T1, Column::ToCommit, "b");
        assert_eq!(bench.task(T1).column == Column::ToPush, goes_on, "{}", bench.log(T1));
    }
}

#[test]
fn a_ready_task_follows_its_base_is_tested_and_is_pushed_only_on_a_standing_ok() {
    for (column, then) in
        [(Column::ToCommit, Column::ToCommit), (Column::ToPush, Column::ToPush), (Column::ToMerge, Column::ToMerge)]
    {
        let mut bench = Bench::with_team();
        bench.task_in(column);
        bench.user(GoAway::default());
        assert_eq!((bench.work(T1), bench.place(T1)), (Some(&Work::WatchBase), (column, USER)));
        bench.finish(T1, Outcome::BaseMoved);
        let merged = Outcome::BaseMerged { change: change("b"), commit: "commit-b".into() };
        bench.finish(T1, if column == Column::ToCommit { carried("a", "b", &[]) } else { merged });
        assert!(matches!(bench.work(T1), Some(Work::Test { .. })), "{}", bench.log(T1));
        bench.run_jobs(T1, "b");
        assert_eq!(bench.place(T1), (then, USER), "{}", bench.log(T1));
        assert_eq!(bench.summary().ready[0].tree, "b".into());
        bench.user(ComeBack {});
        assert_ne!(bench.work(T1), Some(&Work::WatchBase));
    }
}

#[test]
fn the_budget_stops_the_agents_and_holds_past_the_time_until_the_user_is_back() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    bench.status(&coder, |status| status.usage.cost = 3.0);
    bench.user(GoAway { until: Some(bench.now.timestamp() + SignedDuration::from_hours(8)), budget: Some(2.0) });
    assert_eq!(views::orders(bench.agent(&coder)).budget.unwrap().cost, Some(5.0));
    assert!(bench.team().info.away.as_ref().unwrap().is_busy);
    bench.status(&coder, |status| status.usage.cost = 5.5);
    bench.end(&coder, Ending::Stopped);
    assert!(!bench.team().info.away.as_ref().unwrap().is_busy);
    bench.pass(SignedDuration::from_hours(9));
    assert_eq!((bench.cause(T1), bench.summary().usage.cost), (Some(&Wait::AwayBudget { dollars: 2.0 }), 2.5));
    bench.user(GoAway::default());
    assert_eq!(bench.cause(T1), Some(&Wait::AwayBudget { dollars: 2.0 }));
    bench.user(ComeBack {});
    assert_eq!(bench.cause(T1), None);
}

#[test]
fn only_the_user_goes_away_and_the_time_ends_by_itself() {
    let mut bench = Bench::with_team();
    assert_eq!(code(bench.as_coordinator(GoAway::default())), Code::Forbidden);
    let until = Some(bench.now.timestamp() + SignedDuration::from_hours(1));
    for budget in [0.0, -1.0, f64::NAN] {
        assert_eq!(code(bench.send(&Who::User, GoAway { until, budget: Some(budget) })), Code::Invalid);
    }
    bench.user(GoAway { until, budget: None });
    bench.pass(SignedDuration::from_hours(1));
    assert_eq!(bench.team().info.away, None);
    assert_eq!(code(bench.send(&Who::User, GoAway { until, budget: None })), Code::Invalid);
}

#[test]
fn the_summary_has_assumptions_and_calls_nothing_ready_that_has_a_gap() {
    let mut bench = away();
    bench.task_in(Column::Working);
    bench.report(T1, Report { assumptions: vec!["Halves round up.".into()], ..reporting(ReportStatus::Done) });
    bench.carry(T1, Column::ToCommit, "a");
    bench.task_in(Column::Testing);
    bench.finish(T2, tested("a", TestStatus::Flaky));
    bench.carry(T2, Column::ToCommit, "a");
    bench.task_in(Column::Working);

    let Summary { ready, needs_you, unfinished, .. } = bench.summary();
    assert_eq!(
        ready.iter().map(|it| (it.key, it.assumptions.concat())).collect::<Vec<_>>(),
        [(T1, "Halves round up.".into())]
    );
    assert_eq!((needs_you.len(), needs_you[0].task, unfinished[0].key), (1, Some(T2), T3));
}

#[test]
fn a_task_counts_as_landed_while_its_worktree_is_still_being_removed() {
    let mut bench = away();
    bench.task_in(Column::ToMerge);
    bench.user(ApproveTask::next_step(T1));
    bench.finish(T1, Outcome::Merged { commit: "merged".into() });
    assert_eq!(bench.work(T1), Some(&Work::CleanUp));
    let Summary { landed, unfinished, .. } = bench.summary();
    assert_eq!((landed[0].key, unfinished.len()), (T1, 0));
}

#[test]
fn a_base_that_turns_red_or_cannot_be_merged_in_starts_no_coder() {
    let behind = || {
        let mut bench = Bench::with_team();
        bench.task_in(Column::ToOpenPr);
        bench.user(GoAway::default());
        bench.finish(T1, Outcome::BaseMoved);
        bench
    };
    let mut bench = behind();
    bench.finish(T1, Outcome::Failed { why: "The key is locked.".into() });
    assert_eq!((bench.summary().ready.len(), bench.work(T1)), (1, None));

    let mut bench = behind();
    bench.finish(T1, Outcome::BaseMerged { change: change("b"), commit: "commit-b".into() });
    let Outcome::Tested { change, result } = tested("b", TestStatus::Failed) else { unreachable!() };
    bench.finish(T1, Outcome::Tested { change, result: TestResult { base_red: Some(true), ..result } });
    assert_eq!((bench.place(T1), bench.work(T1)), ((Column::ToPush, USER), Some(&Work::WatchBase)));
    assert_says(bench.why(T1), "so do those of its base");
    assert_eq!(bench.summary().ready, []);
}

#[test]
fn a_refused_commit_message_leaves_the_users_pull_request_text() {
    let mut bench = away();
    bench.task_in(Column::ToCommit);
    bench.user(ApproveTask {
        pr_title: Some("Mine".into()),
        commit_message: Some("bad".into()),
        ..ApproveTask::next_step(T1)
    });
    bench.finish(T1, Outcome::Cancelled);
    bench.finish(T1, Outcome::HookRefused { hook: "commit-msg".into(), output: "Too short".into() });
    bench.report(T1, reporting(ReportStatus::Done));
    let texts = bench.task(T1).texts.as_ref().unwrap();
    assert_eq!([&texts.commit_message, &texts.pr_title], ["The message", "Mine"]);
}

#[test]
fn a_retry_takes_a_task_off_a_red_base() {
    let mut bench = Bench::with_team();
    bench.settings.team.max_attempts = 1;
    bench.task_in(Column::Testing);
    let Outcome::Tested { change, result } = tested("a", TestStatus::Failed) else { unreachable!() };
    bench.finish(T1, Outcome::Tested { change, result: TestResult { base_red: Some(true), ..result } });
    bench.user(RetryTask::new(T1));
    bench.finish(T1, good_outcome(bench.work(T1).unwrap(), "a"));
    assert!(matches!(bench.work(T1), Some(Work::Restack { .. })));
    bench.finish(T1, carried("a", "b", &[]));
    bench.run_jobs(T1, "b");
    assert_eq!(bench.agent(&bench.worker(T1)).agent.role, Role::coder());
}
