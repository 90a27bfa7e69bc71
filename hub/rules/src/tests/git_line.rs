//! OKs, switches and evidence on the way from To commit to Done.

use super::*;

fn through(step: GitStep, cite: Option<u64>) -> ApproveTask {
    ApproveTask { through: Some(step), cite, ..ApproveTask::next_step(T1) }
}

fn all_switches_on(bench: &mut Bench) {
    let git = &mut bench.settings.git;
    (git.auto_commit, git.auto_push, git.auto_open_pr, git.auto_merge_pr) = (true, true, true, true);
}

#[test]
fn each_ok_runs_one_step_however_often_it_is_given() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToCommit);
    for column in [Column::ToPush, Column::ToOpenPr, Column::ToMerge] {
        bench.user(ApproveTask::next_step(T1));
        bench.user(ApproveTask::next_step(T1));
        bench.run_jobs(T1, "a");
        assert_eq!(bench.place(T1), (column, USER));
    }
    bench.carry(T1, Column::Done, "a");
    assert_eq!((&bench.task(T1).worktree, bench.task(T1).merged.as_deref()), (&None, Some("merge-a")));
    let news = ["waits in To commit", "waits in To push", "waits in To open PR", "waits in To merge", "is Done"];
    assert_eq!(bench.alerts(), news.map(|news| format!("T-1 {news}: A task")));
    assert_eq!(bench.agent(&bench.coordinator()).agent.launch, 0, "news woke the Coordinator");
}

#[test]
fn a_forward_move_is_an_ok_for_the_steps_that_it_passes() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToCommit);
    bench.move_to(T1, Column::ToOpenPr);
    assert_eq!(bench.task(T1).column, Column::ToCommit, "it leaves a column only when the step has succeeded");
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::ToOpenPr, USER));
    assert_says(&bench.log(T1), "user: OK to commit, push for tree a");
}

#[test]
fn switches_carry_a_task_to_the_first_that_is_off() {
    let mut bench = Bench::new();
    all_switches_on(&mut bench);
    bench.settings.git.auto_open_pr = false;
    bench.task_in(Column::ToCommit);
    assert_eq!(bench.place(T1), (Column::ToOpenPr, USER));
    bench.move_to(T1, Column::ToPush);
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::ToPush, USER), "the switch undid the user's move");
}

#[test]
fn the_coordinator_passes_on_only_a_word_written_after_the_review_and_never_the_merge() {
    let mut bench = Bench::with_team();
    let too_early = bench.say("Ship whatever comes.");
    bench.task_in(Column::ToCommit);
    let hubs_own = bench.state.shared.last_message;
    for cite in [None, Some(too_early), Some(hubs_own), Some(9999)] {
        assert_eq!(code(bench.as_coordinator(through(GitStep::Commit, cite))), Code::Forbidden);
    }
    let word = bench.say("Commit, push\nand merge T-1.");
    bench.as_coordinator(through(GitStep::Merge, Some(word))).unwrap();
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::ToMerge, USER));
    assert_says(&bench.log(T1), "on the user's word:\n> Commit, push\n> and merge T-1.");
    let again = bench.say("Merge it!");
    assert_eq!(code(bench.as_coordinator(through(GitStep::Merge, Some(again)))), Code::Forbidden);
    for column in [Column::Done, Column::Working] {
        assert_eq!(
            code(bench.as_coordinator(MoveTask { cite: Some(again), ..MoveTask::to(T1, column) })),
            Code::Forbidden
        );
    }
}

#[test]
fn the_coordinator_sends_findings_back_on_the_users_word() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Review);
    let too_early = bench.say("Fix whatever it finds.");
    bench.report(T1, with_finding());
    bench.run_jobs(T1, "a");
    let back = |cite| MoveTask { cite, ..MoveTask::to(T1, Column::Working) };
    for cite in [None, Some(too_early)] {
        assert_eq!(code(bench.as_coordinator(back(cite))), Code::Forbidden);
    }
    let word = bench.say("Yes, have it fixed.");
    bench.as_coordinator(back(Some(word))).unwrap();
    bench.run_jobs(T1, "a");
    assert_says(&bench.messages(&bench.worker(T1)), "> Yes, have it fixed.");
}

#[test]
fn a_change_voids_tests_review_and_ok_wherever_it_is_noticed() {
    for noticed_by_watcher in [true, false] {
        let mut bench = Bench::new();
        bench.task_in(Column::ToPush);
        match noticed_by_watcher {
            true => bench.hub(Observe { key: T1, tree: "b".into(), conflicts: Vec::new() }),
            false => drop(bench.user(through(GitStep::Merge, None))),
        }
        bench.finish(T1, good_outcome(bench.work(T1).unwrap(), "b"));
        let task = bench.task(T1);
        assert_eq!((task.column, &task.tests, &task.review, &task.approval), (Column::Testing, &None, &None, &None));
        assert_says(&task.notices[0], "M b.rs");
        bench.carry(T1, Column::ToCommit, "b");
        let stale = ApproveTask { tree: Some("aaaaaaa".into()), ..ApproveTask::next_step(T1) };
        assert_eq!((code(bench.send(&Who::User, stale)), bench.place(T1)), (Code::Conflict, (Column::ToCommit, USER)));
    }
}

#[test]
fn secrets_and_hook_files_stop_the_switches() {
    let alarm = Alarm { commit: None, file: ".env".into(), line: None, what: "a secret file".into() };
    for (risky, remedy) in [
        (Change { alarms: vec![alarm], ..change("a") }, Remedy::Override),
        (Change { touches_hooks: true, ..change("a") }, Remedy::Approve),
    ] {
        let mut bench = Bench::new();
        all_switches_on(&mut bench);
        bench.task_in(Column::Review);
        for _ in 0..2 {
            bench.report(T1, reporting(ReportStatus::Done));
            bench.finish(T1, Outcome::Inspected { change: risky.clone() });
        }
        assert_eq!(bench.task(T1).waiting.as_ref().and_then(|waiting| waiting.remedy), Some(remedy));
        bench.user(ApproveTask::next_step(T1));
        assert_eq!(bench.work(T1).is_some(), remedy == Remedy::Approve);
        bench.user(ApproveTask { override_alarms: true, ..ApproveTask::next_step(T1) });
        assert_eq!(bench.work(T1), Some(&Work::Commit { tree: "a".into(), message: "The message".into() }));
    }
}

#[test]
fn what_a_commit_hook_rewrote_is_shown_before_it_goes_further() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToCommit);
    all_switches_on(&mut bench);
    bench.hub(Command::Tick);
    bench.finish(T1, Outcome::HookRewrote { change: change("formatted") });
    bench.carry(T1, Column::ToCommit, "formatted");
    assert_eq!(bench.place(T1), (Column::ToCommit, USER));
}

#[test]
fn a_failed_step_stays_in_its_column_and_a_retry_needs_no_second_ok() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToPush);
    bench.user(ApproveTask::next_step(T1));
    bench.finish(T1, Outcome::Failed { why: "remote: protected".into() });
    assert_eq!(bench.place(T1), (Column::ToPush, USER));
    assert_says(bench.why(T1), "remote: protected");
    bench.user(RetryTask::new(T1));
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::ToOpenPr, USER));
}

#[test]
fn without_a_remote_only_the_user_lands_it() {
    let mut bench = Bench::with_team();
    bench.folder = Folder::LocalRepository;
    all_switches_on(&mut bench);
    bench.task_in(Column::ToCommit);
    assert_eq!(bench.place(T1), (Column::ToPush, USER));
    assert_says(bench.why(T1), "no remote");
    assert_eq!(
        code(bench.as_coordinator(LandTask { key: T1, tree: None, override_alarms: false, commit_message: None })),
        Code::Forbidden
    );
    let unseen = LandTask { key: T1, tree: Some("0123456789".into()), override_alarms: false, commit_message: None };
    assert_eq!(code(bench.send(&Who::User, unseen)), Code::Conflict);
    bench.user(LandTask { key: T1, tree: None, override_alarms: false, commit_message: None });
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::Done, None));
}

#[test]
fn tasks_land_one_at_a_time_and_a_clean_base_merge_voids_only_the_tests() {
    let mut bench = Bench::new();
    for key in [bench.task_in(Column::ToMerge), bench.task_in(Column::ToMerge)] {
        bench.user(ApproveTask::next_step(key));
    }
    bench.finish(T1, Outcome::Cancelled);
    assert_eq!(bench.place(T2), (Column::ToMerge, PLACE));
    bench.run_jobs(T1, "a");
    bench.finish(T2, Outcome::Cancelled);
    bench.finish(T2, Outcome::BaseMerged { change: change("both"), commit: "with-base".into() });
    let (tree, commit) = (muster_protocol::TreeId::new("both"), CommitId::new("with-base"));
    for work in [
        Work::Test { base_if_red: true },
        Work::Push { tree: tree.clone(), commit: commit.clone() },
        Work::Merge { tree, commit },
    ] {
        assert_eq!(bench.work(T2), Some(&work));
        bench.finish(T2, good_outcome(&work, "both"));
    }
    assert_eq!(bench.task(T2).merged.as_deref(), Some("merge-both"));
}

#[test]
fn a_conflict_goes_to_the_git_coder_and_then_through_every_gate_again() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToMerge);
    bench.user(ApproveTask::next_step(T1));
    bench.finish(T1, Outcome::Cancelled);
    let marked = Change { unresolved: vec!["a.rs".into()], ..change("marked") };
    bench.finish(T1, Outcome::Conflicted { change: marked.clone(), files: vec!["a.rs".into()] });
    bench.report(T1, reporting(ReportStatus::Done));
    bench.finish(T1, Outcome::Inspected { change: marked });
    assert_eq!(bench.agent(&bench.worker(T1)).agent.role, Role::git_coder());
    assert_says(&bench.messages(&bench.worker(T1)), "Conflict markers remain in a.rs");
    bench.carry(T1, Column::ToCommit, "resolved");
    assert_eq!((bench.place(T1), &bench.task(T1).approval), ((Column::ToCommit, USER), &None));
}

#[test]
fn failed_checks_go_to_a_fresh_coder_in_one_step() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToMerge);
    bench.user(ApproveTask::next_step(T1));
    bench.finish(T1, Outcome::Cancelled);
    bench.hub(AwaitChecks {
        key: T1,
        job: bench.task(T1).job.as_ref().unwrap().id,
        checks: Checks { pending: vec!["lint".into()], ..Checks::default() },
        outage: None,
    });
    assert_eq!(bench.place(T1), (Column::ToMerge, Some(WaitingOn::Checks)));
    bench.finish(T1, Outcome::ChecksFailed { checks: vec!["lint".into()] });
    bench.user(FixTask::new(T1, String::new()));
    bench.run_jobs(T1, "a");
    assert_says(&bench.messages(&bench.worker(T1)), "> lint failed");
}

#[test]
fn a_pull_request_merged_or_closed_elsewhere_is_noticed() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToMerge);
    bench.task_in(Column::ToMerge);
    bench.settings.git.auto_open_pr = true;
    bench.finish(T1, Outcome::Merged { commit: "squashed".into() });
    bench.run_jobs(T1, "a");
    bench.finish(T2, Outcome::PrClosed);
    assert_eq!((bench.place(T1), bench.place(T2)), ((Column::Done, None), (Column::ToOpenPr, USER)));
}

#[test]
fn no_switch_carries_a_task_that_the_user_moved_past_its_review() {
    let mut bench = Bench::new();
    all_switches_on(&mut bench);
    bench.task_in(Column::Testing);
    bench.move_to(T1, Column::ToCommit);
    bench.carry(T1, Column::ToCommit, "a");
    assert_eq!(bench.place(T1), (Column::ToCommit, USER));
}

#[test]
fn an_ok_does_not_cover_a_hook_that_turns_up_after_it() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToPush);
    bench.user(through(GitStep::Merge, None));
    bench.finish(T1, Outcome::Changed { change: Change { touches_hooks: true, ..change("a") } });
    assert_says(bench.why(T1), "A git hook has changed");
}

#[test]
fn a_pull_request_that_is_closed_just_as_its_merge_is_approved_strands_no_task() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToMerge);
    bench.settings.git.auto_open_pr = true;
    bench.user(ApproveTask::next_step(T1));
    assert!(bench.task(T1).job.as_ref().is_some_and(|watch| watch.cancelled));
    bench.finish(T1, Outcome::PrClosed);
    assert_eq!(bench.place(T1), (Column::ToOpenPr, USER));
}

#[test]
fn an_ok_to_push_after_a_failed_landing_pushes() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToPush);
    bench.user(LandTask { key: T1, tree: None, override_alarms: false, commit_message: None });
    bench.finish(T1, Outcome::Failed { why: "A file is in the way.".into() });
    bench.user(ApproveTask::next_step(T1));
    assert!(matches!(bench.work(T1), Some(Work::Push { .. })), "{:?}", bench.work(T1));
}

#[test]
fn a_secret_in_the_branch_blocks_a_landing_until_it_is_overridden() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToPush);
    bench.user(LandTask { key: T1, tree: None, override_alarms: false, commit_message: None });
    let alarms = vec![Alarm { commit: None, file: ".env".into(), line: None, what: "a secret file".into() }];
    bench.finish(T1, Outcome::Changed { change: Change { alarms, ..change("a") } });
    assert_says(bench.why(T1), "`muster task land T-1 --override`");
    bench.user(LandTask { key: T1, tree: None, override_alarms: true, commit_message: None });
    assert!(matches!(bench.work(T1), Some(Work::Land { .. })), "{:?}", bench.work(T1));
}

#[test]
fn an_old_message_does_not_reopen_a_pull_request_that_was_closed() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToCommit);
    let word = bench.say("Ship it.");
    bench.as_coordinator(through(GitStep::OpenPr, Some(word))).unwrap();
    bench.run_jobs(T1, "a");
    bench.finish(T1, Outcome::PrClosed);
    assert_eq!(code(bench.as_coordinator(through(GitStep::OpenPr, Some(word)))), Code::Forbidden);
}

#[test]
fn no_switch_takes_a_red_task_that_the_user_moved_to_review() {
    let mut bench = Bench::new();
    all_switches_on(&mut bench);
    bench.settings.team.max_attempts = 1;
    bench.task_in(Column::Testing);
    bench.finish(T1, tested("a", TestStatus::Failed));
    bench.move_to(T1, Column::Review);
    bench.carry(T1, Column::ToCommit, "a");
    assert_eq!(bench.place(T1), (Column::ToCommit, USER));
    assert_says(bench.why(T1), "No switch acts on it. Its tests failed.");
}
