//! The one function that authorizes a git step. A job that commits, pushes or merges can be made only from its permit.

use muster_config::Git;
use muster_protocol::Who;
use muster_protocol::messages::*;

use crate::state::{Route, Shipping, TaskRecord};

const SHOWN_ALARMS: usize = 10;

#[derive(Debug)]
pub struct Permit {
    work: Work,
    /// No approval covers the step, and its switch stands in for one.
    pub by_switch: bool,
    /// The user themselves has approved this very change.
    pub has_own_ok: bool,
}

impl Permit {
    pub fn doing(&self) -> &'static str {
        self.work.doing()
    }

    pub fn merges(&self) -> bool {
        matches!(self.work, Work::Merge { .. })
    }

    pub fn into_work(self) -> Work {
        self.work
    }
}

#[derive(Debug, PartialEq)]
pub enum Denial {
    /// The worktree's tree is not the one that a review or the user let into the git columns.
    NotCleared,
    /// A git-coder has yet to write the commit message.
    NoTexts,
    /// The step is wanted, once the tests have run again.
    Untested,
    Waits(Wait),
}

/// `has_remote` is asked only before a push.
pub fn authorize(record: &TaskRecord, switches: &Git, has_remote: &dyn Fn() -> bool) -> Result<Permit, Denial> {
    let TaskRecord { task, progress } = record;
    let Shipping { step, cleared, needs_tests, alarms_overridden, consent, .. } =
        progress.phase.shipping().ok_or(Denial::NotCleared)?.clone();
    let change =
        task.change.as_ref().filter(|change| cleared.as_ref() == Some(&change.tree)).ok_or(Denial::NotCleared)?;
    let texts = task.texts.as_ref().ok_or(Denial::NoTexts)?;

    let lands_locally = consent.route != Route::Forge;
    if !(change.alarms.is_empty() || alarms_overridden || consent.route == Route::Local { alarms_overridden: true }) {
        let alarms = change.alarms.iter().take(SHOWN_ALARMS).cloned().collect();
        return Err(Denial::Waits(Wait::Alarms { step, lands_locally, alarms }));
    }
    if step == GitStep::Push && !lands_locally && !has_remote() {
        return Err(Denial::Waits(Wait::CannotPublish { why: "The repository has no remote to push to.".into() }));
    }

    let approval = consent.approval.filter(|approval| approval.tree == change.tree);
    let is_approved = lands_locally || approval.as_ref().is_some_and(|approval| approval.through >= step);
    let mut gaps: Vec<_> = gaps(task, change).filter(|_| !needs_tests).map(String::from).collect();
    let touches_hooks = change.touches_hooks && approval.is_none();
    let holds_switches = touches_hooks || (progress.needs_own_approval && approval.is_none());
    if !(is_approved || (switches.is_automatic(step) && gaps.is_empty() && !holds_switches)) {
        if switches.is_automatic(step) && gaps.is_empty() && !touches_hooks {
            gaps.push("Switches are off for this task until your next OK. Its log says what went before.".into());
        }
        let overrules_switch = switches.is_automatic(step) && !gaps.is_empty();
        let destination = task.destination.clone().filter(|_| task.pull_request.is_none());
        return Err(Denial::Waits(Wait::Approval { step, touches_hooks, gaps, overrules_switch, destination }));
    }
    if !task.stacked_on.is_empty() {
        return Err(Denial::Waits(stacked(task)));
    }
    if needs_tests {
        return Err(Denial::Untested);
    }

    let (tree, commit) = (change.tree.clone(), task.commit.clone().unwrap_or_default());
    let work = match step {
        GitStep::Commit => Work::Commit { tree, message: texts.commit_message.clone() },
        _ if lands_locally => Work::Land { tree, commit },
        GitStep::OpenPr => Work::OpenPr { tree, title: texts.pr_title.clone(), body: texts.pr_body.clone() },
        GitStep::Merge if progress.pushed == task.commit => Work::Merge { tree, commit },
        GitStep::Push | GitStep::Merge => Work::Push { tree, commit },
    };
    let has_own_ok = lands_locally || approval.is_some_and(|approval| approval.by == Who::User);
    Ok(Permit { work, by_switch: !is_approved, has_own_ok })
}

pub fn stacked(task: &Task) -> Wait {
    Wait::Stacked { tasks: task.stacked_on.iter().map(|layer| layer.key).collect() }
}

/// Each reason why nobody can say that exactly this change has passed its tests and its review.
pub fn gaps<'t>(task: &'t Task, change: &'t Change) -> impl Iterator<Item = &'t str> {
    let tests = match task.tests.as_ref().filter(|tests| tests.tree == change.tree).map(|tests| tests.status) {
        Some(TestStatus::Passed) => None,
        Some(TestStatus::Flaky) => Some("Its tests are flaky: they failed once, then passed."),
        Some(TestStatus::Failed) if task.tests.as_ref().is_some_and(TestResult::fails_with_base) => {
            Some("Its tests fail, and so do those of its base.")
        }
        Some(TestStatus::Failed) => Some("Its tests failed."),
        Some(TestStatus::Unverified) => Some("It is unverified: the project has no test command."),
        None => Some("Its tests were skipped."),
    };
    let review = match task.review.as_ref().filter(|review| review.tree == change.tree) {
        Some(review) => (!review.findings.is_empty()).then_some("Its review has findings."),
        None => Some("Its review was skipped."),
    };
    let unseen = change.unread.iter().chain(&change.untested).take(1).map(String::as_str);
    tests.into_iter().chain(review).chain(unseen)
}
