//! A long queue, of which a command looks only at the tasks that it can move.

use super::*;

fn queue(bench: &mut Bench, task: CreateTask) -> TaskKey {
    bench.create_with(CreateTask { queue: true, ..task })
}

fn briefed() -> CreateTask {
    CreateTask { details: "Do it.".into(), ..Default::default() }
}

#[test]
fn queued_tasks_are_parked_and_start_by_priority_then_by_rank() {
    let mut bench = Bench::with_team();
    let keys: Vec<_> = (0..50).map(|_| queue(&mut bench, briefed())).collect();
    assert_eq!((bench.team().live_tasks.len(), bench.team().queue.parked.len()), (1, 49));
    bench.user(EditTask { key: keys[40], edit: Edit { priority: Some(Priority::High), ..Edit::default() } });
    bench.user(MoveTask { before: Some(keys[1]), ..MoveTask::to(keys[30], Column::Queue) });
    for pair in [keys[0], keys[40], keys[30], keys[1], keys[2]].windows(2) {
        assert_eq!(bench.place(pair[1]), (Column::Queue, PLACE));
        bench.user(StopTask { key: pair[0] });
        bench.run_jobs(pair[0], "base");
        assert_eq!(bench.task(pair[1]).column, Column::Working);
    }
}

#[test]
fn a_parked_task_follows_its_dependency_and_a_pause() {
    let mut bench = Bench::with_team();
    let first = bench.create();
    let second = queue(&mut bench, CreateTask { after: vec![first], ..briefed() });
    assert_says(bench.why(second), "T-1 (still in Backlog)");
    bench.user(PauseTeam { paused: true });
    bench.move_to(first, Column::Done);
    assert_eq!(bench.place(second), (Column::Queue, Some(WaitingOn::Paused)));
    bench.user(PauseTeam { paused: false });
    assert_eq!(bench.task(second).column, Column::Working);
}

#[test]
fn the_coordinator_is_asked_for_twenty_briefs_at_a_time() {
    let mut bench = Bench::with_team();
    let last = (0..50).map(|_| queue(&mut bench, CreateTask::default())).last().unwrap();
    let asked: Vec<_> = (0..4)
        .map(|_| {
            assert_eq!(bench.place(last), (Column::Queue, Some(WaitingOn::Coordinator)));
            let unread = bench.agent(&bench.coordinator()).runtime.mailbox.len();
            bench.status(&bench.coordinator(), |_| {});
            unread
        })
        .collect();
    assert_eq!(asked, [20, 20, 10, 0]);
}
