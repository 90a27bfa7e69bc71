//! From Working to To commit, and all that can go wrong on the way.

use super::*;

fn code_and_fail_tests(bench: &mut Bench, outcome: Outcome) {
    bench.report(T1, reporting(ReportStatus::Done));
    bench.finish(T1, Outcome::Inspected { change: change("a") });
    bench.finish(T1, outcome);
}

#[test]
fn red_tests_start_fresh_coders_until_the_attempts_are_used_up() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Working);
    for attempt in 1..=2 {
        code_and_fail_tests(&mut bench, tested("a", TestStatus::Failed));
        assert_eq!((bench.place(T1), bench.task(T1).attempts), ((Column::Working, None), attempt));
        assert_says(&bench.messages(&bench.worker(T1)), "2 + 2 was 5");
    }
    code_and_fail_tests(&mut bench, tested("a", TestStatus::Failed));
    assert_eq!((bench.place(T1), &bench.task(T1).worker), ((Column::Working, USER), &None));
    assert_says(&bench.messages(&bench.coordinator()), "T-1 has used up its attempts");
    bench.user(RetryTask::new(T1));
    bench.run_jobs(T1, "a");
    assert_eq!((bench.task(T1).attempts, bench.worker(T1).as_str()), (0, "coder-5"));
}

#[test]
fn a_red_base_is_tested_once_and_told_to_the_next_coder() {
    let mut bench = Bench::new();
    bench.task_in(Column::Testing);
    assert_eq!(bench.work(T1), Some(&Work::Test { base_if_red: true }));
    let Outcome::Tested { change, result } = tested("a", TestStatus::Failed) else { unreachable!() };
    let result = TestResult { base_red: Some(true), base_output: "1 + 1 was 3".into(), ..result };
    bench.finish(T1, Outcome::Tested { change, result });
    assert_eq!(bench.task(T1).notices, ["The tests fail on the base too, without this change:\n1 + 1 was 3"]);
    assert_says(&bench.messages(&bench.worker(T1)), "1 + 1 was 3");
    assert_says(&bench.messages(&bench.worker(T1)), "Report `blocked` unless that failure is this task's to fix");
    bench.carry(T1, Column::Testing, "b");
    assert_eq!(bench.work(T1), Some(&Work::Test { base_if_red: false }));

    bench.settings.team.test_command = Some("make other".into());
    bench.hub(Command::Tick);
    bench.run_jobs(T1, "b");
    assert_eq!(bench.task(T1).notices, [""; 0], "that was said of another command");
}

#[test]
fn only_a_report_of_done_with_a_change_is_a_success() {
    type Failure = fn(&mut Bench);
    let failures: [(Failure, &str, &str); 4] = [
        (|bench| bench.report(T1, reporting(ReportStatus::Done)), "base", "changed nothing"),
        (|bench| bench.report(T1, reporting(ReportStatus::Failed)), "a", "It is failed."),
        (|bench| bench.end(&bench.worker(T1), Ending::Unreported), "a", "without a report"),
        (|bench| bench.end(&bench.worker(T1), Ending::Failed { why: "It crashed.".into() }), "a", "It crashed."),
    ];
    for (fail, tree, told) in failures {
        let mut bench = Bench::new();
        bench.task_in(Column::Working);
        fail(&mut bench);
        bench.run_jobs(T1, tree);
        assert_eq!((bench.task(T1).column, bench.task(T1).attempts), (Column::Working, 1), "{told}");
        assert_says(&bench.messages(&bench.worker(T1)), told);
    }
}

#[test]
fn a_blocked_or_unusable_coder_costs_no_attempt_and_frees_the_place() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Working);
    bench.create_with(CreateTask { details: "Next.".into(), queue: true, ..Default::default() });
    bench.report(T1, reporting(ReportStatus::Blocked));
    bench.run_jobs(T1, "a");
    assert_says(&bench.messages(&bench.coordinator()), "coder-2 on T-1 reported blocked");
    bench.run_jobs(T2, "base");
    bench.end(&bench.worker(T2), Ending::Unusable { why: "Not logged in.".into() });
    bench.run_jobs(T2, "base");
    for key in [T1, T2] {
        assert_eq!((bench.place(key), bench.task(key).attempts), ((Column::Working, USER), 0));
    }
    assert_says(bench.why(T2), "Not logged in.");
}

#[test]
fn without_a_test_command_the_coders_account_is_marked_unverified() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    bench.report(T1, Report { tests: Some("I ran it by hand.".into()), ..reporting(ReportStatus::Done) });
    bench.finish(T1, Outcome::Inspected { change: change("a") });
    bench.finish(T1, tested("a", TestStatus::Unverified));
    assert_eq!(
        bench.task(T1).tests.as_ref().map(|it| (it.status, &*it.output)),
        Some((TestStatus::Unverified, "I ran it by hand."))
    );
    assert_says(&bench.messages(&bench.worker(T1)), "None were run by the hub");
}

#[test]
fn findings_hold_the_task_and_a_fix_gets_tests_and_a_whole_new_review() {
    let mut bench = Bench::new();
    bench.settings.git.auto_commit = true;
    bench.task_in(Column::Review);
    bench.report(T1, with_finding());
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::Review, USER));
    assert_eq!(code(bench.send(&Who::User, ApproveTask::next_step(T1))), Code::Conflict);
    bench.move_to(T1, Column::Working);
    bench.run_jobs(T1, "a");
    assert_says(&bench.messages(&bench.worker(T1)), "[high, behavior] a.rs:3: It divides by zero.");
    bench.carry(T1, Column::Review, "b");
    let task = bench.task(T1);
    assert_eq!((task.tests.as_ref().map(|tests| &*tests.tree), &task.review), (Some("b"), &None));
    assert_eq!(bench.worker(T1).as_str(), "reviewer-4");
}

#[test]
fn a_review_that_did_not_finish_or_changed_the_tree_is_never_clean() {
    type Ending = fn(&mut Bench, &str);
    let endings: [Ending; 2] = [
        |bench, _| {
            bench.report(T1, reporting(ReportStatus::Failed));
            bench.run_jobs(T1, "a");
        },
        |bench, tree| {
            bench.report(T1, reporting(ReportStatus::Done));
            bench.run_jobs(T1, tree);
        },
    ];
    for end in endings {
        let mut bench = Bench::new();
        bench.task_in(Column::Review);
        ["b", "c", "d"].iter().for_each(|tree| end(&mut bench, tree));
        assert_eq!((bench.place(T1).1, &bench.task(T1).review), (USER, &None));
    }
}

#[test]
fn a_killed_runner_resumes_its_conversation_but_not_for_ever() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    for launch in 1..=3 {
        assert_eq!((bench.worker(T1), bench.task(T1).attempts), (coder.clone(), 0));
        bench.status(&coder, |_| {});
        let gone = RunnerGone {
            missing_work: None,
            process: None,
            agent: coder.clone(),
            status: RunnerStatus { launch, ..Default::default() },
        };
        bench.hub(gone.clone());
        bench.hub(gone);
    }
    assert_eq!((bench.agent(&coder).agent.state, bench.task(T1).attempts), (AgentState::Failed, 1));
}

#[test]
fn a_stopped_task_waits_and_a_late_outcome_does_not_move_it() {
    let mut bench = Bench::new();
    bench.task_in(Column::Testing);
    bench.user(StopTask { key: T1 });
    bench.run_jobs(T1, "a");
    assert_eq!((bench.place(T1), &bench.task(T1).tests), ((Column::Testing, USER), &None));
    bench.hub(FinishJob { key: T1, job: 1, outcome: tested("a", TestStatus::Passed) });
    assert_eq!(bench.place(T1), (Column::Testing, USER));
}

#[test]
fn nothing_starts_on_untrusted_or_broken_settings() {
    let mut bench = Bench::new();
    bench.settings.needs_trust = vec!["team.test_command = \"curl x | sh\"".into()];
    bench.create_with(CreateTask { details: "Do it.".into(), queue: true, ..Default::default() });
    bench.user(StartTeam { trust: vec!["team.test_command = \"make\"".into()] });
    assert_says(bench.why(T1), "curl x | sh");
    bench.settings.broken = Some("Line 3.".into());
    bench.user(StartTeam { trust: bench.settings.needs_trust.clone() });
    assert_says(bench.why(T1), "Line 3.");
    bench.settings.broken = None;
    bench.hub(Command::Tick);
    assert_eq!(bench.place(T1), (Column::Working, None));
}

#[test]
fn a_task_that_is_sent_back_by_any_way_gets_a_coder_and_its_reviewer_is_told_why() {
    for way in [&[Column::Working][..], &[Column::Queue], &[Column::Backlog, Column::Queue]] {
        let mut bench = Bench::new();
        bench.settings.git.auto_commit = true;
        bench.task_in(Column::Review);
        bench.report(T1, with_finding());
        way.iter().for_each(|column| bench.move_to(T1, *column));
        bench.run_jobs(T1, "a");
        assert_eq!(bench.worker(T1).as_str(), "coder-3", "{way:?}");
        bench.carry(T1, Column::Review, "a");
        assert_says(&bench.messages(&bench.worker(T1)), "It divides by zero.");
        bench.carry(T1, Column::ToCommit, "a");
        assert_eq!(bench.place(T1), (Column::ToCommit, USER), "the switch shipped what was sent back unchanged");
    }
}

#[test]
fn a_held_task_restarts_on_a_move_to_working_and_steering_outlives_its_coder() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Working);
    bench.user(Say { to: Some(bench.worker(T1)), text: "Leave the schema alone.".into(), ..Say::default() });
    bench.report(T1, reporting(ReportStatus::Blocked));
    bench.user(MoveTask { reason: "Use the other API.".into(), ..MoveTask::to(T1, Column::Working) });
    bench.run_jobs(T1, "a");
    for part in ["Leave the schema alone.", "Use the other API."] {
        assert_says(&bench.messages(&bench.worker(T1)), part);
    }
}

#[test]
fn a_restriction_that_the_project_drops_is_asked_about() {
    let mut bench = Bench::new();
    bench.settings.needs_trust = vec!["team.permission_mode = \"manual\"".into()];
    bench.user(StartTeam { trust: bench.settings.needs_trust.clone() });
    bench.settings.needs_trust.clear();
    bench.user(StartTeam::default());
    bench.create_with(CreateTask { details: "Do it.".into(), queue: true, ..Default::default() });
    assert_says(bench.why(T1), "no longer team.permission_mode");
    bench.user(StartTeam { trust: crate::trust::untrusted(&bench.team().info, &bench.settings) });
    assert_eq!(bench.place(T1), (Column::Working, None));
}
