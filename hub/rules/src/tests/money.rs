//! Usage limits and caps.

use super::*;

const LIMITED: Option<WaitingOn> = Some(WaitingOn::UsageLimit);

fn spend(bench: &mut Bench, id: &AgentId, cost: f64) {
    bench.status(id, |status| status.usage += Usage { input: 100, cost, ..Usage::default() });
}

fn hit_limit(bench: &mut Bench, key: TaskKey, in_hours: Option<i64>) {
    let resets_at = in_hours.map(|hours| bench.now.timestamp() + SignedDuration::from_hours(hours));
    bench.status(&bench.worker(key), |status| {
        (status.last_words, status.ending) = ("Half is done.".into(), Some(Ending::UsageLimit { resets_at }));
    });
    bench.run_jobs(key, "half");
}

#[test]
fn after_a_limit_a_fresh_worker_goes_on_and_no_attempt_is_spent() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Working);
    hit_limit(&mut bench, T1, Some(5));
    let reset = bench.now.timestamp() + SignedDuration::from_hours(5);
    assert_eq!(
        (bench.place(T1), bench.task(T1).waiting.as_ref().unwrap().until),
        ((Column::Working, LIMITED), Some(reset))
    );
    bench.say("How is it going?");
    assert_eq!(bench.agent(&bench.coordinator()).agent.launch, 0, "a limited harness started");
    bench.hub(LiftLimit { harness: Harness::claude_code(), resets_at: reset - GRACE });
    assert_eq!(bench.place(T1).1, LIMITED, "a limit was lifted for an earlier one");
    bench.pass(SignedDuration::from_hours(5));
    assert_eq!(bench.place(T1).1, LIMITED);
    bench.pass(GRACE.try_into().unwrap());
    assert_eq!((bench.worker(T1).as_str(), bench.task(T1).attempts), ("coder-3", 0));
    assert_says(&bench.messages(&bench.worker(T1)), "> Half is done.");
    assert_says(&bench.messages(&bench.coordinator()), "How is it going?");
}

#[test]
fn an_unknown_or_stale_reset_time_backs_off() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    for (given, minutes) in [(None, 5), (None, 10), (Some(-1), 20)] {
        hit_limit(&mut bench, T1, given);
        let wait = SignedDuration::from_mins(minutes);
        assert_eq!(bench.task(T1).waiting.as_ref().unwrap().until, Some(bench.now.timestamp() + wait));
        bench.pass(wait + SignedDuration::from_mins(1));
    }
}

#[test]
fn other_harnesses_go_on_and_a_role_may_move_to_its_second() {
    let mut bench = Bench::new();
    bench.settings.team.wip_limit = 2;
    let codex = Engine { harness: "codex".parse().unwrap(), model: "gpt".into(), effort: "high".into() };
    bench.settings.roles.get_mut(&Role::reviewer()).unwrap().engine = codex.clone();
    bench.task_in(Column::Working);
    bench.task_in(Column::Testing);
    hit_limit(&mut bench, T1, Some(5));
    bench.run_jobs(T2, "a");
    assert_eq!((bench.place(T1).1, bench.place(T2)), (LIMITED, (Column::Review, None)));
    bench.settings.roles.get_mut(&Role::coder()).unwrap().on_limit = Some(codex);
    bench.hub(Command::Tick);
    assert_eq!(bench.agent(&bench.worker(T1)).agent.harness.as_str(), "codex");
}

#[test]
fn a_limited_coordinator_finishes_its_turn_after_the_reset() {
    let mut bench = Bench::with_team();
    bench.create_with(CreateTask { queue: true, ..Default::default() });
    let resets_at = Some(bench.now.timestamp() + SignedDuration::from_hours(1));
    bench.end(&bench.coordinator(), Ending::UsageLimit { resets_at });
    assert_eq!(bench.place(T1), (Column::Queue, LIMITED));
    bench.pass(SignedDuration::from_hours(2));
    assert_eq!(bench.place(T1), (Column::Queue, Some(WaitingOn::Coordinator)));
    assert_says(&bench.messages(&bench.coordinator()), "go on from there");
}

#[test]
fn a_task_cap_stops_the_worker_and_the_user_can_allow_as_much_again() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    let budget = |bench: &Bench| bench.agent(&coder).runtime.runner.as_ref().unwrap().budget.cost;
    assert_eq!(budget(&bench), Some(20.0));
    spend(&mut bench, &coder, 21.0);
    assert!(views::orders(bench.agent(&coder)).stop);
    bench.end(&coder, Ending::Stopped);
    assert_eq!(bench.place(T1), (Column::Working, USER));
    assert_says(bench.why(T1), "`max_task_cost` ($20)");
    bench.user(RetryTask::new(T1));
    assert_eq!((bench.worker(T1), bench.place(T1).1, budget(&bench)), (coder.clone(), None, Some(20.0)));
    spend(&mut bench, &coder, 1.0);
    assert_eq!((bench.task(T1).usage.cost, bench.task(T1).attempts), (22.0, 0));
}

#[test]
fn the_day_cap_holds_everything_until_the_user_allows_more_or_the_day_ends() {
    for user_allows in [true, false] {
        let mut bench = Bench::with_team();
        bench.task_in(Column::Working);
        bench.create_with(CreateTask { details: "Next.".into(), queue: true, ..Default::default() });
        bench.say("Think hard.");
        let (coordinator, coder) = (bench.coordinator(), bench.worker(T1));
        spend(&mut bench, &coordinator, 100.0);
        for id in [&coordinator, &coder] {
            assert!(views::orders(bench.agent(id)).stop);
            bench.end(id, Ending::Stopped);
        }
        assert_eq!((bench.place(T1), bench.place(T2)), ((Column::Working, USER), (Column::Queue, USER)));
        match user_allows {
            true => drop(bench.user(AllowSpending {})),
            false => bench.pass(SignedDuration::from_hours(12)),
        }
        assert_eq!((bench.place(T1), bench.place(T2)), ((Column::Working, None), (Column::Queue, PLACE)));
    }
}

#[test]
fn tokens_are_capped_where_no_cost_is_reported() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    let usage = Usage { input: 4_000_000, unpriced: 4_000_000, ..Usage::default() };
    bench.status(&coder, |status| (status.usage, status.ending) = (usage, Some(Ending::OverBudget)));
    assert_says(bench.why(T1), "`max_task_tokens`");
}

#[test]
fn spending_is_counted_once_however_often_it_is_reported() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    let status = |revision, cost| RunnerStatus {
        launch: 1,
        revision,
        usage: Usage { cost, ..Usage::default() },
        ..Default::default()
    };
    for (revision, cost) in [(1, 1.0), (2, 3.0), (2, 3.0), (1, 1.0)] {
        bench.send(&Who::Runner(coder.clone()), status(revision, cost)).unwrap();
    }
    bench.hub(RunnerGone { missing_work: None, process: None, agent: coder, status: status(3, 4.0) });
    let ledger: f64 = bench.team().usage.values().map(|usage| usage.cost).sum();
    assert_eq!([ledger, bench.task(T1).usage.cost, bench.state.shared.spending.usage.cost], [4.0; 3]);
}

#[test]
fn an_outage_backs_off_costs_no_attempt_and_keeps_the_conversation() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    let (coder, outage) = (bench.worker(T1), || Ending::Outage { why: "It gets no answer (529).".into() });
    for seconds in [30, 60, 120, 240, 480, 960, 960] {
        bench.end(&coder, outage());
        let wait = SignedDuration::from_secs(seconds);
        assert_eq!(bench.place(T1), (Column::Working, Some(WaitingOn::Provider)));
        assert_eq!(bench.task(T1).waiting.as_ref().unwrap().until, Some(bench.now.timestamp() + wait));
        assert_says(bench.why(T1), "(529). Muster tries again at");
        bench.pass(wait + SignedDuration::try_from(GRACE).unwrap());
        assert_eq!((bench.worker(T1), bench.place(T1).1, bench.task(T1).attempts), (coder.clone(), None, 0));
    }
    assert_eq!(bench.alerts(), ["claude-code still gets no answer from its provider"]);

    let codex = Engine { harness: "codex".parse().unwrap(), model: "gpt".into(), effort: "high".into() };
    bench.settings.roles.get_mut(&Role::coder()).unwrap().on_limit = Some(codex);
    bench.end(&coder, outage());
    bench.run_jobs(T1, "half");
    assert_eq!((bench.agent(&bench.worker(T1)).agent.harness.as_str(), bench.task(T1).attempts), ("codex", 0));
}

#[test]
fn a_tasks_cap_can_be_lifted_for_a_message_to_its_finished_worker() {
    for column in [Column::ToCommit, Column::Done] {
        let mut bench = Bench::new();
        bench.task_in(Column::Working);
        let coder = bench.worker(T1);
        spend(&mut bench, &coder, 5.0);
        bench.carry(T1, column, "a");
        bench.settings.team.max_task_cost = Some(4.0);
        bench.user(Say { to: Some(coder.clone()), text: "Why so?".into(), ..Say::default() });
        assert_says(&bench.agent(&coder).agent.waiting.as_ref().unwrap().why, "`muster task retry T-1`");
        bench.user(RetryTask::new(T1));
        assert!(bench.agent(&coder).runtime.runner.is_some());
    }
}
