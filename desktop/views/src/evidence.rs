//! The verdicts on a change, in a tone and a line.

use muster_protocol::MachineId;
use muster_protocol::messages::{ReadyTask, TestResult, TestStatus, WithoutChange};

use crate::tone::Tone;
use crate::words;

pub fn of_tests(tests: &TestResult) -> (Tone, &'static str) {
    match tests.status {
        TestStatus::Passed => (Tone::Good, "The tests pass"),
        TestStatus::Flaky => (Tone::Caution, "The tests are flaky: they failed once, then passed"),
        TestStatus::Failed if tests.base_red == Some(true) => (Tone::Bad, "The tests fail, and on the base too"),
        TestStatus::Failed => (Tone::Bad, "The tests fail"),
        TestStatus::Unverified => (Tone::Caution, "Unverified: the project has no test command"),
    }
}

/// Follows a verdict that was reached on another machine.
pub fn place(machine: &Option<MachineId>) -> String {
    machine.as_ref().map(|machine| format!(" (on {machine})")).unwrap_or_default()
}

/// `is_whole` if the reviewer could read all of the change.
pub fn of_review(findings: usize, is_whole: bool) -> (Tone, String) {
    match findings {
        0 if is_whole => (Tone::Good, "The review is clean".into()),
        0 => (Tone::Caution, "No findings in the part that the reviewer could read".into()),
        _ => (Tone::Bad, format!("The review has {}", words::count(findings, "finding"))),
    }
}

/// What to weigh before shipping a task that is ready.
pub fn cautions(task: &ReadyTask) -> Vec<String> {
    let unproven = task.without_change.filter(|result| *result == WithoutChange::Passes);
    unproven.map(|result| format!("The suite {}.", result.label())).into_iter().chain(task.cautions.clone()).collect()
}
