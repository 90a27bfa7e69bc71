//! What a task keeps, and what a switch may rely on.

use super::*;
use muster_config::Terms;

fn with_switches() -> Bench {
    let mut bench = Bench::new();
    let git = &mut bench.settings.git;
    (git.auto_commit, git.auto_push, git.auto_open_pr, git.auto_merge_pr) = (true, true, true, true);
    bench
}

#[test]
fn no_switch_takes_any_step_on_evidence_with_a_gap() {
    let unread = Change { unread: vec!["The reviewer cannot read a.bin.".into()], ..change("a") };
    let untested = Change { untested: vec!["lib is no part of it.".into()], ..change("a") };
    for (change, status, why) in [
        (change("a"), TestStatus::Flaky, "flaky"),
        (change("a"), TestStatus::Unverified, "unverified"),
        (unread, TestStatus::Passed, "cannot read a.bin"),
        (untested, TestStatus::Passed, "lib is no part"),
    ] {
        let mut bench = with_switches();
        bench.task_in(Column::Testing);
        let result = TestResult { tree: "a".into(), status, ..TestResult::default() };
        bench.finish(T1, Outcome::Tested { change: change.clone(), result });
        for _reviewer_then_git_coder in 0..2 {
            bench.report(T1, reporting(ReportStatus::Done));
            bench.finish(T1, Outcome::Inspected { change: change.clone() });
        }
        for column in [Column::ToCommit, Column::ToPush, Column::ToOpenPr, Column::ToMerge] {
            assert_eq!(bench.place(T1), (column, USER), "{why}");
            assert_says(bench.why(T1), why);
            bench.user(ApproveTask::next_step(T1));
            bench.run_jobs(T1, "a");
        }
    }
}

#[test]
fn a_task_keeps_the_projects_command_while_its_file_is_gone_and_follows_the_users_change() {
    let mut bench = Bench::new();
    let set = |bench: &mut Bench, command: Option<&str>, has_file: bool| {
        bench.settings.team.test_command = command.map(Into::into);
        let terms = Terms { test_command: command.map(Into::into), ..Terms::default() };
        bench.settings.project_terms = has_file.then_some(terms);
        bench.hub(Command::Tick);
    };
    set(&mut bench, Some("./check"), true);
    bench.task_in(Column::ToCommit);
    set(&mut bench, None, false);
    assert_eq!((bench.task(T1).test_command.as_deref(), bench.work(T1)), (Some("./check"), None));
    set(&mut bench, Some("./check --all"), true);
    assert_eq!(bench.task(T1).test_command.as_deref(), Some("./check --all"));
    assert!(matches!(bench.work(T1), Some(Work::Test { .. })), "the old result says nothing of the new command");
}

#[test]
fn a_rewritten_base_voids_the_review_and_the_ok_and_keeps_the_texts() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToMerge);
    bench.user(ApproveTask::next_step(T1));
    bench.finish(T1, Outcome::Cancelled);
    bench.finish(
        T1,
        Outcome::Carried(Carried { change: change("a"), branch: "muster/t-1-2".into(), ..Carried::default() }),
    );
    let task = bench.task(T1);
    assert_eq!((task.column, &task.review, &task.approval), (Column::Testing, &None, &None));
    assert_eq!((&task.commit, &task.pull_request), (&None, &None));
    assert_says(&task.notices.concat(), "Delete muster/t-1 on the remote and close pull/1");

    bench.run_jobs(T1, "a");
    bench.report(T1, reporting(ReportStatus::Done));
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::ToCommit, USER));
    assert_eq!(bench.task(T1).texts.as_ref().unwrap().commit_message, "The message");
}

#[test]
fn the_coordinator_queues_only_on_the_message_that_it_is_answering() {
    let mut bench = Bench::with_team();
    let (first, second) = (bench.create(), bench.create());
    let queue = |key, cite| MoveTask { cite: Some(cite), ..MoveTask::to(key, Column::Queue) };
    let (earlier, latest) = (bench.say("Hello."), bench.say("Go ahead."));
    assert!(bench.as_coordinator(queue(first, earlier)).is_err());
    bench.as_coordinator(queue(first, latest)).unwrap();
    bench.end_coordinators_turn();
    assert!(bench.as_coordinator(queue(second, latest)).is_err());
}

#[test]
fn the_coordinator_is_not_told_of_a_wait_that_is_over() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToPush);
    bench.say("How is it going?");
    let messages = bench.messages(&bench.coordinator());
    assert!(messages.contains("T-1 waits in To push") && !messages.contains("T-1 waits in To commit"), "{messages}");
}

#[test]
fn no_step_is_taken_on_the_old_result_after_a_run_of_the_new_command_has_broken_off() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToCommit);
    bench.settings.team.test_command = Some("./check --all".into());
    bench.settings.git.auto_commit = true;
    bench.hub(Command::Tick);
    bench.finish(T1, Outcome::Failed { why: "The project cannot be set up.".into() });
    bench.user(RetryTask::new(T1));
    bench.finish(T1, Outcome::Inspected { change: change("a") });
    assert!(matches!(bench.work(T1), Some(Work::Test { .. })), "{:?}", bench.work(T1));
}
