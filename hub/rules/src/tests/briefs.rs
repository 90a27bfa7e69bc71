//! Snapshots of all that each role is told. `UPDATE_EXPECT=1` rewrites them.

use expect_test::expect_file;

use super::*;

#[test]
fn a_task_that_meets_red_tests_a_finding_and_a_conflict() {
    let mut bench = Bench::with_team();
    let mut told = String::new();
    let mut note = |bench: &Bench, id: AgentId| told += &format!("======== {id}\n{}\n", bench.messages(&id));
    let description = "`average([])` divides by zero.".into();
    bench.create_with(CreateTask { description, queue: true, ..Default::default() });
    note(&bench, bench.coordinator());
    let edit = Edit { details: Some("Give 0 for an empty list.".into()), ..Edit::default() };
    bench.as_coordinator(EditTask { key: T1, edit }).unwrap();
    bench.end_coordinators_turn();
    bench.run_jobs(T1, "base");
    note(&bench, bench.worker(T1));

    bench.carry(T1, Column::Testing, "a");
    bench.finish(T1, tested("a", TestStatus::Failed));
    note(&bench, bench.worker(T1));
    bench.carry(T1, Column::Review, "b");
    note(&bench, bench.worker(T1));
    bench.report(T1, with_finding());
    bench.run_jobs(T1, "b");
    note(&bench, bench.coordinator());

    bench.user(FixTask::new(T1, "Add a test too.".into()));
    bench.run_jobs(T1, "b");
    note(&bench, bench.worker(T1));
    bench.carry(T1, Column::Review, "c");
    note(&bench, bench.worker(T1));
    bench.report(T1, reporting(ReportStatus::Done));
    bench.run_jobs(T1, "c");
    note(&bench, bench.worker(T1));

    bench.carry(T1, Column::ToPush, "c");
    bench.user(LandTask { key: T1, tree: None, override_alarms: false, commit_message: None });
    bench.finish(T1, Outcome::Conflicted { change: change("d"), files: vec!["d.rs".into()] });
    note(&bench, bench.worker(T1));
    expect_file!["snapshots/task.txt"].assert_eq(&told);
}

#[test]
fn the_first_stage_of_a_pipeline() {
    let mut bench = Bench::with_team();
    bench.know_pipelines();
    bench.user(RunPipeline { text: "Add a login page".into(), ..RunPipeline::default() });
    bench.run_jobs(T1, "base");
    let told: String = bench.task(T1).workers().map(|id| format!("======== {id}\n{}\n", bench.messages(id))).collect();
    expect_file!["snapshots/pipeline.txt"].assert_eq(&told);
}

#[test]
fn a_scout() {
    let mut bench = Bench::new();
    bench.base = None;
    bench.create_with(CreateTask { details: "Do it.".into(), queue: true, ..Default::default() });
    bench.finish_check(SetupState::Failed, true);
    let scout = bench.team().info.setup.shown.scout.clone().unwrap();
    expect_file!["snapshots/scout.txt"].assert_eq(&bench.messages(&scout));
}
