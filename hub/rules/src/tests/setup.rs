//! The check of the base, and the scout.

use super::*;

const SETUP: Option<WaitingOn> = Some(WaitingOn::Setup);

/// T-1 is queued, and the check of the base has yet to end.
fn checking() -> Bench {
    let mut bench = Bench::new();
    bench.base = None;
    let key = bench.create();
    bench.move_to(key, Column::Queue);
    bench
}

fn setup(bench: &Bench) -> &Setup {
    &bench.team().info.setup.shown
}

fn propose(bench: &mut Bench) {
    let scout = setup(bench).scout.clone().expect("a scout");
    let (setup_command, test_command) = (Some("./install".into()), Some("./check".into()));
    let report = Report { setup_command, test_command, ..reporting(ReportStatus::Done) };
    bench.send(&Who::Agent(scout.clone()), report).unwrap();
    bench.end(&scout, Ending::Completed);
}

#[test]
fn no_model_is_paid_before_the_base_is_set_up_and_it_is_checked_once() {
    let mut bench = checking();
    bench.user(StartTeam::default());
    let unbriefed = bench.create_with(CreateTask { queue: true, ..CreateTask::default() });
    assert_eq!([bench.place(T1), bench.place(unbriefed)], [(Column::Queue, SETUP); 2]);
    assert!(bench.team().live_agents.is_empty());
    bench.finish_check(SetupState::Passed, false);
    assert!(matches!(bench.work(T1), Some(Work::Prepare { .. })));
    assert_says(&bench.messages(&bench.coordinator()), "T-2 was queued");
    assert_eq!(bench.team().info.setup.last_job, 1);
}

#[test]
fn a_failed_set_up_holds_tasks_until_a_retry_or_another_setting_mends_it() {
    let mends: [fn(&mut Bench); 2] = [
        |bench| drop(bench.user(RetryTask::new(T1))),
        |bench| {
            bench.settings.team.setup_command = Some("./install".into());
            bench.hub(Command::Tick);
        },
    ];
    for mend in mends {
        let mut bench = checking();
        bench.finish_check(SetupState::Failed, false);
        assert_eq!((bench.place(T1), &setup(&bench).scout), ((Column::Queue, USER), &None));
        assert_says(bench.why(T1), "The base's output: the set-up failed");
        mend(&mut bench);
        bench.finish_check(SetupState::Passed, false);
        assert_eq!(bench.place(T1), (Column::Working, None));
    }
}

#[test]
fn a_scouts_commands_are_tried_and_hold_only_once_the_user_accepts_them() {
    let mut bench = checking();
    bench.finish_check(SetupState::Failed, true);
    propose(&mut bench);
    assert!(bench.send(&Who::User, AnswerProposal { accept: true }).is_err(), "it has not been tried");
    bench.finish_check(SetupState::Passed, false);
    assert_eq!(bench.place(T1), (Column::Queue, SETUP));
    assert_eq!(views::inbox(&bench.workspace, bench.team())[0].remedy, Some(Remedy::AcceptSetup));

    bench.user(AnswerProposal { accept: true });
    let task = bench.task(T1);
    assert_eq!([&task.setup_command, &task.test_command].map(Option::as_deref), [Some("./install"), Some("./check")]);
    assert_eq!((setup(&bench).check.state, &setup(&bench).job), (SetupState::Passed, &None));
}

#[test]
fn only_the_user_brings_a_second_scout() {
    let mut bench = checking();
    bench.finish_check(SetupState::Failed, true);
    propose(&mut bench);
    bench.finish_check(SetupState::Failed, true);
    bench.user(RetryTask::new(T1));
    bench.finish_check(SetupState::Failed, true);
    assert_eq!((bench.place(T1).1, &setup(&bench).scout), (USER, &None));
    bench.user(CheckSetup { propose: true, ..CheckSetup::default() });
    bench.finish_check(SetupState::Failed, true);
    assert!(setup(&bench).scout.is_some());
}

#[test]
fn a_scout_that_finds_nothing_is_told_of_where_the_task_waits() {
    let mut bench = checking();
    bench.finish_check(SetupState::Failed, true);
    let scout = setup(&bench).scout.clone().unwrap();
    let report = Report { summary: "It needs Oracle.".into(), ..reporting(ReportStatus::Failed) };
    bench.send(&Who::Agent(scout.clone()), report).unwrap();
    bench.end(&scout, Ending::Completed);
    assert_says(&bench.task(T1).waiting.as_ref().unwrap().why, "found no other commands: It needs Oracle.");
}

#[test]
fn a_red_base_or_one_without_tests_holds_no_coder() {
    for (state, told) in [(SetupState::Red, "The base's output: the tests fail"), (SetupState::NoTests, "Do it.")] {
        let mut bench = checking();
        bench.finish_check(state, state == SetupState::NoTests);
        bench.run_jobs(T1, "base");
        assert_says(&bench.messages(&bench.worker(T1)), told);
    }
}

#[test]
fn untrusted_commands_are_not_run() {
    let mut bench = Bench::new();
    (bench.base, bench.settings.needs_trust) = (None, vec!["team.setup_command = \"./install\"".into()]);
    let key = bench.create();
    bench.move_to(key, Column::Queue);
    assert!(bench.send(&Who::User, CheckSetup::default()).is_err());
    assert_eq!((bench.place(key).1, &setup(&bench).job), (USER, &None));
}

#[test]
fn a_removed_workspace_stops_its_work_and_keeps_it() {
    let mut bench = Bench::with_team();
    let key = bench.task_in(Column::Working);
    let coder = bench.worker(key);
    bench.user(RemoveWorkspace {});
    assert!(views::orders(bench.agent(&coder)).stop);
    bench.end(&coder, Ending::Stopped);
    bench.run_jobs(key, "a");
    bench.user(Command::Open("/app".into()));
    assert_eq!(bench.place(key), (Column::Working, USER));
    assert!(bench.task(key).worktree.is_some() && !bench.team().info.removed);
}
