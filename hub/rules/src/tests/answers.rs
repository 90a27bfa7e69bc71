//! Questions and their answers, plans that need an OK, and what the Coordinator may pass on.

use super::*;

fn question() -> Prompt {
    let questions = vec![Question { text: "Which colour?".into(), ..Question::default() }];
    Prompt { id: "q".into(), ask: Asked::Questions { questions } }
}

const WAYS_TO_ANSWER: [fn(&mut Bench, AgentId); 4] = [
    |bench, _| drop(bench.user(RetryTask { text: "Blue.".into(), ..RetryTask::new(T1) })),
    |bench, _| drop(bench.user(CommentOnTask { key: T1, text: "Blue.".into() })),
    |bench, asker| drop(bench.user(Say { to: Some(asker), text: "Blue.".into(), ..Say::default() })),
    |bench, _| {
        let cite = Some(bench.say("Blue."));
        bench.as_coordinator(RetryTask { cite, ..RetryTask::new(T1) }).unwrap();
    },
];

#[test]
fn an_answer_given_anywhere_reaches_whoever_carries_on() {
    for answer in WAYS_TO_ANSWER {
        for column in [Column::Working, Column::Review] {
            let mut bench = Bench::with_team();
            bench.task_in(column);
            let asker = bench.worker(T1);
            bench.report(T1, reporting(ReportStatus::Blocked));
            bench.run_jobs(T1, "a");
            answer(&mut bench, asker.clone());
            bench.run_jobs(T1, "a");
            assert_says(&bench.messages(&bench.worker(T1)), "> Blue.");
            assert!(!bench.agent(&asker).is_live());
        }

        let mut bench = Bench::with_team();
        bench.task_in(Column::Working);
        let asker = bench.worker(T1);
        bench.status(&asker, |status| status.prompts = vec![question()]);
        answer(&mut bench, asker.clone());
        assert_says(&format!("{:?}", views::orders(bench.agent(&asker)).answers), "Blue.");
    }
}

#[test]
fn workers_that_wait_for_an_answer_hold_no_place_and_get_one_back_first() {
    let mut bench = Bench::with_team();
    for _ in 0..3 {
        let key = bench.task_in(Column::Working);
        bench.status(&bench.worker(key), |status| status.prompts = vec![question()]);
    }
    let fourth = bench.task_in(Column::Working);
    let asker = bench.worker(T1);
    bench.user(CommentOnTask { key: T1, text: "Blue.".into() });
    assert_eq!((bench.place(T1).1, views::orders(bench.agent(&asker)).answers.len()), (PLACE, 0));
    bench.carry(fourth, Column::ToCommit, "a");
    assert_eq!((bench.place(T1).1, views::orders(bench.agent(&asker)).answers.len()), (None, 1));
}

#[test]
fn the_number_of_workers_follows_the_wip_limit() {
    let mut bench = Bench::with_team();
    bench.settings.team.wip_limit = 16;
    for _ in 0..17 {
        let key = bench.create();
        bench.move_to(key, Column::Queue);
        bench.run_jobs(key, "a");
    }
    assert_eq!(bench.team().tasks.values().filter(|it| it.task.worker.is_some()).count(), 16);
}

#[test]
fn an_agents_details_wait_for_the_user_and_their_own_do_not() {
    let details = |text: &str| EditTask { key: T1, edit: Edit { details: Some(text.into()), ..Edit::default() } };
    let ways: [Command; 3] =
        [ApproveTask::next_step(T1).into(), details("Mine.").into(), MoveTask::to(T1, Column::Working).into()];
    for accept in ways {
        let mut bench = Bench::with_team();
        bench.settings.team.approve_plans = true;
        bench.create_with(CreateTask { queue: true, ..Default::default() });
        bench.as_coordinator(details("The plan.")).unwrap();
        bench.as_coordinator(MoveTask::to(T1, Column::Working)).unwrap();
        assert_eq!(bench.cause(T1), Some(&Wait::PlanProposed { details: "The plan.".into() }));
        let cite = Some(bench.say("Fine."));
        assert!(bench.as_coordinator(ApproveTask { cite, ..ApproveTask::next_step(T1) }).is_err());
        assert!(bench.as_coordinator(ApproveTask::next_step(T1)).is_err());
        bench.user(accept);
        assert!(matches!(bench.work(T1), Some(Work::Prepare { .. })));
    }
}

#[test]
fn the_coordinator_retries_only_on_a_later_word_and_lifts_no_cap() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Working);
    let early = Some(bench.say("Go on."));
    bench.report(T1, reporting(ReportStatus::Blocked));
    bench.run_jobs(T1, "a");
    for cite in [None, early] {
        assert_eq!(code(bench.as_coordinator(RetryTask { cite, ..RetryTask::new(T1) })), Code::Forbidden);
    }
    bench.user(RetryTask::new(T1));
    bench.run_jobs(T1, "a");
    bench.status(&bench.worker(T1), |status| status.usage.cost = 21.0);
    bench.end(&bench.worker(T1), Ending::Stopped);
    let cite = Some(bench.say("Try again."));
    assert_eq!(code(bench.as_coordinator(RetryTask { cite, ..RetryTask::new(T1) })), Code::Forbidden);
}

#[test]
fn neither_a_move_nor_the_word_land_lets_the_coordinator_push() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToCommit);
    let cite = Some(bench.say("Commit it and land it. No push, no PR."));
    for &column in &Column::ALL[6..] {
        assert_eq!(code(bench.as_coordinator(MoveTask { cite, ..MoveTask::to(T1, column) })), Code::Forbidden);
    }
    let all_the_way = ApproveTask { cite, through: Some(GitStep::Merge), ..ApproveTask::next_step(T1) };
    bench.as_coordinator(all_the_way.clone()).unwrap();
    bench.run_jobs(T1, "a");
    assert_eq!(bench.place(T1), (Column::ToPush, USER));
    assert_says(&bench.as_coordinator(all_the_way).unwrap_err().hint, "task land T-1");
}

#[test]
fn a_coordinator_that_wakes_late_hears_nothing_that_is_over() {
    let mut bench = Bench::with_team();
    let limit = Limit {
        harness: "codex".parse().unwrap(),
        resets_at: jiff::Timestamp::MAX - GRACE * 2,
        guessed: false,
        outage: None,
        model: None,
        is_overage: false,
        machine: None,
    };
    let coordinator = bench.coordinator();
    let mut state = bench.state.clone();
    state.teams.get_mut(&bench.workspace).unwrap().agents.get_mut(&coordinator).unwrap().agent.harness =
        limit.harness.clone();
    state.shared.limits.insert("codex".into(), limit);
    bench.state = state;

    bench.task_in(Column::Review);
    bench.report(T1, with_finding());
    bench.run_jobs(T1, "a");
    bench.create_with(CreateTask { queue: true, ..Default::default() });
    let unread = |bench: &Bench| -> String {
        bench.agent(&coordinator).runtime.mailbox.iter().map(|it| it.message.text.clone()).collect()
    };
    assert!(unread(&bench).contains("divides by zero") && unread(&bench).contains("T-2 was queued"));
    bench.user(FixTask::new(T1, String::new()));
    bench.user(DeleteTask { key: T2 });
    assert_eq!(unread(&bench), "");
}

#[test]
fn a_dismissed_finding_is_not_to_be_mended_or_reported_again() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Review);
    let mut report = with_finding();
    let dismissed = Finding { text: "The name is odd.".into(), ..report.findings[0].clone() };
    report.findings.push(dismissed.clone());
    bench.report(T1, report.clone());
    bench.run_jobs(T1, "a");
    bench.user(FixTask { dismissed: vec![dismissed], ..FixTask::new(T1, String::new()) });
    bench.run_jobs(T1, "a");
    let brief = bench.messages(&bench.worker(T1));
    let (in_force, to_mend) = brief.split_once("## What to put right").unwrap();
    assert_says(in_force, "are dismissed");
    assert_says(to_mend, &report.findings[0].text);
    assert!(!to_mend.contains("The name is odd."), "{brief}");
    bench.carry(T1, Column::Review, "b");
    assert_says(&bench.messages(&bench.worker(T1)), "do not report them again");
}

#[test]
fn the_inbox_tells_how_long_a_task_has_waited_and_a_notice_tells_old_evidence_from_new() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToCommit);
    let item =
        |bench: &Bench| crate::views::inbox(&bench.agent(&bench.coordinator()).agent.workspace, bench.team()).remove(0);
    let first = item(&bench);
    bench.pass(SignedDuration::from_hours(1));
    assert_eq!((item(&bench).since, first.size.map(|size| size.files)), (first.since, Some(1)));

    bench.hub(Observe { key: T1, tree: "b".into(), conflicts: Vec::new() });
    bench.finish(T1, Outcome::Inspected { change: change("b") });
    bench.carry(T1, Column::ToCommit, "b");
    assert_says(&bench.task(T1).notices.concat(), "An earlier version's tests");
    assert!(item(&bench).since > first.since);
}
