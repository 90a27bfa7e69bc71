//! Tasks, who may touch them, and who gets a place.

use super::*;

fn edit(key: TaskKey, edit: Edit) -> EditTask {
    EditTask { key, edit }
}

fn after(keys: &[TaskKey]) -> Edit {
    Edit { after: Some(keys.into()), ..Edit::default() }
}

#[test]
fn a_key_is_never_reused_and_a_refusal_takes_none() {
    let mut bench = Bench::new();
    bench.create();
    bench.user(DeleteTask { key: T1 });
    assert_eq!(code(bench.send(&Who::User, CreateTask::default())), Code::Invalid);
    assert_eq!(bench.create(), T2);
    bench.user(RestoreTask { key: T1, checkpoint: None });
    assert!(!bench.task(T1).deleted);
}

#[test]
fn texts_are_cleaned_and_bounded() {
    let mut bench = Bench::new();
    bench.user(CreateTask {
        title: " Fix\r\n it ".into(),
        description: "\u{feff}\r\na\r\nb\r\n\r\n".into(),
        ..Default::default()
    });
    assert_eq!((&*bench.task(T1).title, &*bench.task(T1).description), ("Fix it", "a\nb"));
    for too_large in [
        Edit { title: Some("x".repeat(501)), ..Edit::default() },
        Edit { details: Some("x".repeat(100_001)), ..Edit::default() },
    ] {
        assert_eq!(code(bench.send(&Who::User, edit(T1, too_large))), Code::TooLarge);
    }
}

#[test]
fn workers_runners_and_readers_change_nothing() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToCommit);
    bench.task_in(Column::Working);
    let worker = bench.worker(T2);
    let before = bench.state.clone();
    for who in [Who::Agent(worker.clone()), Who::Runner(worker), Who::Reader, Who::Agent("coder-99".parse().unwrap())] {
        let commands: [Command; 6] = [
            ApproveTask::next_step(T1).into(),
            MoveTask::to(T2, Column::Done).into(),
            CreateTask { title: "Mine".into(), ..Default::default() }.into(),
            FinishJob { key: T1, job: 1, outcome: Outcome::PrClosed }.into(),
            Say { text: "Commit it".into(), ..Say::default() }.into(),
            AllowSpending {}.into(),
        ];
        for command in commands {
            assert_eq!(code(bench.send(&who, command)), Code::Forbidden, "{who}");
        }
    }
    assert_eq!(bench.state, before);
}

#[test]
fn the_coordinator_edits_details_and_engine_but_not_the_users_words() {
    let mut bench = Bench::with_team();
    bench.create();
    bench.create_with(CreateTask { after: vec![T1], ..Default::default() });
    for users_own in [
        Edit { title: Some("Mine".into()), ..Edit::default() },
        Edit { description: Some("Mine".into()), ..Edit::default() },
        Edit { priority: Some(Priority::Urgent), ..Edit::default() },
        after(&[]),
    ] {
        assert_eq!(code(bench.as_coordinator(edit(T2, users_own))), Code::Forbidden);
    }
    let own = Edit {
        details: Some("Hard.".into()),
        model: Some("fable".into()),
        effort: Some("High".into()),
        ..Edit::default()
    };
    bench.as_coordinator(edit(T1, own)).unwrap();
    bench.move_to(T1, Column::Queue);
    bench.run_jobs(T1, "a");
    let coder = &bench.agent(&bench.worker(T1)).agent;
    assert_eq!((&*coder.model, &*coder.effort), ("fable", "high"));
    bench.carry(T1, Column::Review, "a");
    assert_eq!(bench.agent(&bench.worker(T1)).agent.model, "opus");
}

#[test]
fn without_the_users_word_the_coordinator_moves_no_task_past_a_gate() {
    for &from in Column::ALL {
        for &to in Column::ALL {
            let mut bench = Bench::with_team();
            match from {
                Column::Backlog => drop(bench.create()),
                Column::Queue => drop(bench.create_with(CreateTask { queue: true, ..Default::default() })),
                _ => drop(bench.task_in(from)),
            }
            let before = bench.task(T1).clone();
            let answer = bench.as_coordinator(MoveTask::to(T1, to));
            let is_harmless = from == to || (from.counts_toward_wip() && to == Column::Working);
            assert_eq!((answer.is_ok(), bench.task(T1)), (is_harmless, &before), "{from} to {to}");
        }
    }
}

#[test]
fn the_coordinator_queues_only_subtasks_of_what_the_user_queued() {
    let mut bench = Bench::with_team();
    bench.create_with(CreateTask::default());
    let subtask = CreateTask { title: "Part".into(), details: "Do it.".into(), parent: Some(T1), ..Default::default() };
    bench.as_coordinator(subtask.clone()).unwrap();
    assert_eq!(code(bench.as_coordinator(MoveTask::to(T2, Column::Queue))), Code::Forbidden);
    assert_eq!(code(bench.as_coordinator(CreateTask { queue: true, ..subtask })), Code::Forbidden);
    bench.move_to(T1, Column::Queue);
    bench.as_coordinator(MoveTask::to(T2, Column::Queue)).unwrap();
    bench.end_coordinators_turn();
    assert_eq!(bench.place(T1), (Column::Queue, Some(WaitingOn::Task)));
    bench.carry(T2, Column::Done, "a");
    assert_eq!(bench.place(T1), (Column::Done, None));
}

#[test]
fn a_dependent_task_starts_from_the_merge_and_cycles_are_refused() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToMerge);
    bench.create_with(CreateTask { details: "Next.".into(), after: vec![T1], queue: true, ..Default::default() });
    bench.create_with(CreateTask { parent: Some(T2), ..Default::default() });
    for (key, other) in [(T1, T1), (T1, T2), (T3, T2)] {
        assert_says(&bench.send(&Who::User, edit(key, after(&[other]))).unwrap_err().message, "cycle");
    }
    bench.user(DeleteTask { key: T3 });
    assert_eq!(bench.why(T2), "It waits for the merge of T-1.");
    bench.carry(T1, Column::Done, "a");
    assert_eq!(
        bench.work(T2),
        Some(&Work::Prepare { name: "t-2".into(), containing: vec!["merge-a".into()], layers: Vec::new() })
    );
}

#[test]
fn a_deleted_dependency_waits_for_the_user() {
    let mut bench = Bench::new();
    bench.create();
    bench.create_with(CreateTask { details: "Next.".into(), after: vec![T1], queue: true, ..Default::default() });
    bench.user(DeleteTask { key: T1 });
    assert_eq!(bench.place(T2), (Column::Queue, USER));
    bench.user(edit(T2, after(&[])));
    assert_eq!(bench.task(T2).column, Column::Working);
}

#[test]
fn a_freed_place_goes_to_a_returning_task_then_by_priority_then_by_order() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToCommit);
    bench.task_in(Column::Working);
    let queued = [Priority::Normal, Priority::Normal, Priority::Urgent].map(|priority| {
        bench.create_with(CreateTask { details: "Do it.".into(), priority, queue: true, ..Default::default() })
    });
    bench.user(MoveTask { before: Some(queued[0]), ..MoveTask::to(queued[1], Column::Queue) });
    bench.move_to(T1, Column::Working);
    bench.run_jobs(T1, "a");
    assert_eq!((bench.place(T1), bench.place(T3)), ((Column::Working, PLACE), (Column::Queue, PLACE)));
    let mut running = T2;
    for next in [T1, queued[2], queued[1], queued[0]] {
        bench.carry(running, Column::ToCommit, "a");
        assert_eq!(bench.place(next), (Column::Working, None));
        running = next;
    }
    assert_eq!(bench.agent(&bench.coordinator()).agent.launch, 0, "the Coordinator was woken");
}

#[test]
fn order_holds_however_often_a_task_is_put_between_two() {
    let mut bench = Bench::new();
    let (first, last) = (bench.create(), bench.create());
    let between: Vec<_> = (0..80).map(|_| bench.create()).collect();
    for key in &between {
        bench.user(MoveTask { before: Some(last), ..MoveTask::to(*key, Column::Backlog) });
    }
    let ranks: Vec<_> = [&[first][..], &between, &[last]].concat().iter().map(|key| bench.task(*key).rank).collect();
    assert!(ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
}

#[test]
fn queueing_without_a_team_says_how_to_start_one() {
    let mut bench = Bench::new();
    bench.create_with(CreateTask { queue: true, ..Default::default() });
    assert_says(bench.why(T1), "`muster start`");
    bench.user(StartTeam::default());
    assert_eq!(bench.place(T1), (Column::Queue, Some(WaitingOn::Coordinator)));
    assert_says(&bench.messages(&bench.coordinator()), "T-1 was queued");
}

#[test]
fn a_task_starts_on_the_coordinators_move_or_at_the_end_of_its_turn() {
    let mut bench = Bench::with_team();
    bench.settings.team.wip_limit = 3;
    let details = Edit { details: Some("Do it.".into()), ..Edit::default() };
    for _ in 0..3 {
        bench.create_with(CreateTask { queue: true, ..Default::default() });
    }
    assert_eq!(code(bench.as_coordinator(MoveTask::to(T1, Column::Working))), Code::Conflict);
    bench.as_coordinator(edit(T1, details.clone())).unwrap();
    bench.as_coordinator(edit(T2, details)).unwrap();
    bench.as_coordinator(MoveTask::to(T1, Column::Working)).unwrap();
    assert_says(&bench.log(T1), "coordinator-1: On Queue → Working");
    assert_eq!(bench.task(T2).column, Column::Queue);
    bench.end_coordinators_turn();
    assert_eq!((bench.place(T2), bench.place(T3)), ((Column::Working, None), (Column::Queue, USER)));
    assert_eq!(bench.messages(&bench.coordinator()), "", "it is not asked again by itself");
}

#[test]
fn moving_a_task_from_under_its_worker_stops_it_and_keeps_the_work() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    bench.move_to(T1, Column::Backlog);
    assert!(views::orders(bench.agent(&coder)).stop);
    assert_eq!(bench.work(T1), None, "the worktree is read only once nothing writes to it");
    bench.end(&coder, Ending::Stopped);
    assert_eq!(bench.work(T1), Some(&Work::Inspect { label: "after coder-1".into() }));
    bench.run_jobs(T1, "half");
    assert_eq!((bench.place(T1), bench.task(T1).attempts), ((Column::Backlog, None), 0));
    assert!(bench.task(T1).worktree.is_some());
}

#[test]
fn a_move_past_the_gates_stops_in_to_commit_where_the_ok_names_what_was_skipped() {
    for to in [Column::ToCommit, Column::ToPush, Column::Done] {
        let mut bench = Bench::new();
        bench.task_in(Column::Testing);
        bench.move_to(T1, to);
        bench.run_jobs(T1, "b");
        bench.carry(T1, Column::ToCommit, "b");
        let skipped = ["Its tests were skipped.", "Its review was skipped."];
        assert_eq!(bench.place(T1), (Column::ToCommit, USER));
        assert_says(bench.why(T1), &skipped.join(" "));
        bench.carry(T1, Column::ToPush, "b");
        assert_says(&bench.log(T1), "user: Sent it on, skipping the tests and the review");
        assert_says(&bench.log(T1), &format!("user: OK to commit for tree b\n{}", skipped.join("\n")));
    }
}

#[test]
fn a_restore_is_carried_out_though_the_task_is_queued_before_it_has_run() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToCommit);
    bench.user(DeleteTask { key: T1 });
    bench.run_jobs(T1, "a");
    bench.user(PauseTeam { paused: true });
    bench.user(RestoreTask { key: T1, checkpoint: None });
    bench.move_to(T1, Column::Queue);
    bench.user(PauseTeam { paused: false });
    bench.finish(T1, good_outcome(bench.work(T1).unwrap(), "base"));
    while !matches!(bench.work(T1).expect("a restore before any coder"), Work::Restore { .. }) {
        bench.finish(T1, good_outcome(bench.work(T1).unwrap(), "base"));
    }
    bench.user(StopTask { key: T1 });
    assert_says(&bench.log(T1), "Withdrew the restore");
}

#[test]
fn the_journal_grows_in_proportion_to_the_tasks_that_are_queued() {
    let journal_bytes = |tasks: usize| {
        let mut bench = Bench::with_team();
        bench.user(CheckSetup::default());
        bench.user(PauseTeam { paused: true });
        for _ in 0..tasks {
            bench.create_with(CreateTask { description: "x".repeat(2000), queue: true, ..CreateTask::default() });
        }
        assert_eq!(bench.team().queue.parked.len(), tasks);
        rmp_serde::to_vec_named(&bench.journal).unwrap().len()
    };
    assert!(journal_bytes(200) <= 11 * journal_bytes(20));
}

#[test]
fn done_without_a_change_is_only_a_move() {
    let mut bench = Bench::new();
    bench.create();
    bench.move_to(T1, Column::Done);
    bench.task_in(Column::Working);
    bench.move_to(T2, Column::Done);
    bench.end(&bench.worker(T2), Ending::Stopped);
    bench.run_jobs(T2, "base");
    for key in [T1, T2] {
        let task = bench.task(key);
        assert_eq!((task.column, &task.commit, &task.worktree), (Column::Done, &None, &None));
    }
}

#[test]
fn done_tasks_are_archived_after_seven_days_and_a_move_brings_one_back() {
    let mut bench = Bench::new();
    bench.task_in(Column::Done);
    bench.pass(SignedDuration::from_hours(7 * 24 - 1));
    assert!(!bench.task(T1).archived);
    bench.pass(SignedDuration::from_hours(1));
    assert!(bench.task(T1).archived);
    bench.move_to(T1, Column::Queue);
    let task = bench.task(T1);
    assert_eq!((task.archived, task.column, &task.merged, &task.pull_request), (false, Column::Working, &None, &None));
}

#[test]
fn a_deleted_task_is_saved_removed_and_can_come_back() {
    let mut bench = Bench::new();
    bench.task_in(Column::ToCommit);
    bench.user(DeleteTask { key: T1 });
    assert_eq!(bench.work(T1), Some(&Work::CleanUp));
    bench.run_jobs(T1, "a");
    bench.user(RestoreTask { key: T1, checkpoint: Some(1) });
    bench.finish(T1, good_outcome(bench.work(T1).unwrap(), "base"));
    assert_eq!(bench.work(T1), Some(&Work::Restore { checkpoint: Some(1) }));
    bench.run_jobs(T1, "a");
    assert_eq!((bench.place(T1), &bench.task(T1).change), ((Column::Backlog, None), &Some(change("a"))));
}

#[test]
fn old_subtasks_are_no_brief_and_a_question_holds_up_no_briefed_task() {
    let mut bench = Bench::with_team();
    bench.create_with(CreateTask::default());
    bench.create_with(CreateTask { parent: Some(T1), ..Default::default() });
    bench.move_to(T2, Column::Done);
    bench.pass(SignedDuration::from_mins(1));
    bench.move_to(T1, Column::Queue);
    bench.create_with(CreateTask { queue: true, ..Default::default() });
    bench.as_coordinator(edit(T3, Edit { details: Some("Do it.".into()), ..Edit::default() })).unwrap();
    bench.status(&bench.coordinator(), |status| status.prompts = vec![permission("p")]);
    assert_eq!(bench.place(T3), (Column::Working, None));
    bench.end_coordinators_turn();
    assert_eq!(bench.place(T1), (Column::Queue, USER));
}

#[test]
fn no_worktree_is_made_before_its_dependencies_are_merged() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    bench.create_with(CreateTask { after: vec![T1], ..Default::default() });
    bench.create();
    assert_eq!(
        code(bench.send(&Who::User, StartWorker { task: Some(T2), ..by_hand(Role::reviewer()) })),
        Code::Conflict
    );
    assert_eq!(code(bench.send(&Who::User, edit(T1, after(&[T3])))), Code::Conflict);
}

#[test]
fn a_restore_that_failed_is_tried_again_until_the_user_gives_it_up() {
    let mut bench = Bench::new();
    bench.task_in(Column::Review);
    bench.user(DeleteTask { key: T1 });
    bench.end(&bench.worker(T1), Ending::Stopped);
    bench.run_jobs(T1, "a");
    let restore = Work::Restore { checkpoint: Some(1) };
    let fail_at_it = |bench: &mut Bench| {
        while bench.work(T1) != Some(&restore) {
            bench.finish(T1, good_outcome(bench.work(T1).expect("the restore is forgotten"), "a"));
        }
        bench.finish(T1, Outcome::Failed { why: "It is on another branch.".into() });
    };
    bench.user(RestoreTask { key: T1, checkpoint: Some(1) });
    fail_at_it(&mut bench);
    bench.user(RetryTask::new(T1));
    fail_at_it(&mut bench);
    assert_says(bench.why(T1), "`muster task stop T-1` gives it up");
    bench.user(StopTask { key: T1 });
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::Backlog, None));

    // What a coder said of the tree before the restore does not stand for this one.
    bench.move_to(T1, Column::Queue);
    bench.run_jobs(T1, "a");
    assert_eq!(bench.agent(&bench.worker(T1)).agent.role, Role::coder());
}

#[test]
fn a_split_task_is_done_only_once_the_split_is_whole_and_later_work_builds_on_its_subtasks() {
    let mut bench = Bench::with_team();
    bench.create_with(CreateTask { queue: true, ..Default::default() });
    let subtask = CreateTask {
        title: "Part".into(),
        details: "Do it.".into(),
        parent: Some(T1),
        queue: true,
        ..Default::default()
    };
    bench.as_coordinator(subtask).unwrap();
    bench.status(&bench.coordinator(), |status| status.prompts = vec![permission("p")]);
    bench.carry(T2, Column::Done, "a");
    assert_eq!(bench.place(T1), (Column::Queue, USER));

    bench.end_coordinators_turn();
    assert_eq!(bench.place(T1), (Column::Done, None));
    bench.create_with(CreateTask { details: "Next.".into(), after: vec![T1], queue: true, ..Default::default() });
    assert_eq!(
        bench.work(T3),
        Some(&Work::Prepare { name: "t-3".into(), containing: vec!["merge-a".into()], layers: Vec::new() })
    );
}

#[test]
fn the_coordinator_queues_no_subtask_of_a_task_that_was_restored_to_backlog() {
    let mut bench = Bench::with_team();
    bench.user(PauseTeam { paused: true });
    let parent = bench.create();
    bench.move_to(parent, Column::Queue);
    bench.user(DeleteTask { key: parent });
    bench.user(RestoreTask { key: parent, checkpoint: None });
    let subtask = CreateTask { title: "A part".into(), parent: Some(parent), queue: true, ..CreateTask::default() };
    assert_eq!(code(bench.as_coordinator(subtask)), Code::Forbidden);
}
