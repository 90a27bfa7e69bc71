use super::*;

#[test]
fn an_attached_reviewer_can_take_back_a_clean_report() {
    let mut bench = Bench::new();
    let key = bench.task_in(Column::Review);
    let reviewer = bench.worker(key);
    bench.attach(&reviewer);
    assert_says(bench.why(key), "is attached to a terminal");
    for report in [reporting(ReportStatus::Done), with_finding()] {
        bench.send(&Who::Agent(reviewer.clone()), report).unwrap();
    }
    bench.end(&reviewer, Ending::Completed);
    bench.run_jobs(key, "a");
    assert_eq!(bench.place(key), (Column::Review, USER));
    assert_eq!(bench.task(key).results.last().unwrap().report.findings.len(), 1);
}

#[test]
fn a_pause_ends_an_attached_worker_that_has_reported() {
    let mut bench = Bench::new();
    let key = bench.task_in(Column::Working);
    let coder = bench.worker(key);
    bench.attach(&coder);
    bench.send(&Who::Agent(coder.clone()), reporting(ReportStatus::Done)).unwrap();
    bench.user(PauseTeam { paused: true });
    assert!(views::orders(bench.agent(&coder)).stop);
}

#[test]
fn messages_for_an_attached_coordinator_are_delivered_when_the_user_has_left() {
    let mut bench = Bench::with_team();
    bench.say("Hello");
    let coordinator = bench.coordinator();
    bench.attach(&coordinator);
    bench.say("Are you there?");
    let launch = bench.agent(&coordinator).agent.launch;
    bench
        .send(
            &Who::Runner(coordinator.clone()),
            RunnerStatus { launch, revision: 1, ending: Some(Ending::Completed), ..Default::default() },
        )
        .unwrap();
    assert_eq!(bench.agent(&coordinator).agent.attachment, Attachment::Headless);
    assert_says(&bench.messages(&coordinator), "Are you there?");
}
