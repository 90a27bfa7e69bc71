//! The same sequences with a user who comes and goes, and with tasks that are stacked on each other.

use super::*;

#[test]
fn no_night_passes_a_gate_ships_a_stack_out_of_order_or_fixes_without_end() {
    let reached = play_seeds(50, |run| {
        run.has_nights = true;
        (run.bench.settings.team.stack, run.bench.settings.team.approve_plans) = (run.rng.bool(), run.rng.u8(..8) == 0);
        run.bench.user(GoAway::default());
    });
    assert!(reached.as_ref().is_none_or(|columns| columns.len() == Column::ALL.len()), "only {reached:?} were reached");
}

impl Run {
    pub(super) fn any_night_command(&mut self) -> Command {
        let until = self.rng.bool().then(|| self.bench.now.timestamp() + SignedDuration::from_hours(40));
        match self.rng.u8(..4) {
            0 => ComeBack {}.into(),
            1 => RetryTask { text: "Blue.".into(), ..RetryTask::new(self.any_key()) }.into(),
            _ => GoAway { until, budget: (self.rng.u8(..4) == 0).then_some(30.0) }.into(),
        }
    }

    pub(super) fn a_watch_sees_something(&mut self, key: TaskKey, job: &Job) {
        if job.work == Work::WatchBase && self.rng.bool() {
            return self.bench.hub(FinishJob { key, job: job.id, outcome: Outcome::BaseMoved });
        }
        let checks = Checks { failed: Vec::from_iter(self.rng.bool().then(|| "ci".into())), ..Checks::default() };
        let is_red = !checks.failed.is_empty();
        self.bench.hub(AwaitChecks { key, job: job.id, checks, outage: None });
        // A watch sends each report only after the answer to the last, so none comes late.
        let latest = self.bench.accepted.iter().rposition(|(_, command)| matches!(command, Command::AwaitChecks(_)));
        self.bench.accepted.remove(latest.unwrap());
        assert!(!(is_red && matches!(self.bench.cause(key), Some(Wait::Approval { step: GitStep::Merge, .. }))));
    }

    /// Tells whether all that lay below the task before the outcome is still there, or has landed.
    pub(super) fn note_what_lies_below(&mut self, key: TaskKey, outcome: &Outcome) -> bool {
        let (Outcome::Prepared(Prepared { stacked_on, .. }) | Outcome::Carried(Carried { stacked_on, .. })) = outcome
        else {
            return true;
        };
        let now: Vec<_> = stacked_on.iter().map(|layer| layer.key).collect();
        let former = self.truth.below.insert(key, now.clone()).unwrap_or_default();
        former.iter().all(|lower| now.contains(lower) || self.bench.task(*lower).merged.is_some())
    }

    /// A user who only sleeps is never charged for more rounds than are allowed.
    pub(super) fn check_rounds(&self) {
        let is_retry = |(_, command): &(Who, Command)| matches!(command, Command::RetryTask(_));
        if self.user_is_awake || self.bench.accepted.iter().any(is_retry) {
            return;
        }
        for key in self.bench.team().tasks.keys() {
            let log = self.bench.log(*key);
            assert!(log.matches("Sent back for").count() <= if self.has_nights { 2 } else { 0 }, "{log}");
        }
    }
}
