//! The one function that authorizes a git step. A job that commits, pushes or merges can be made only from its permit.

use muster_protocol::messages::{Change, GitStep, Task, TestStatus, Work};

use crate::state::TaskRecord;
use muster_config::Git;

#[derive(Debug)]
pub struct Permit {
    work: Work,
    /// No approval covers the step, and its switch stands in for one.
    pub by_switch: bool,
}

impl Permit {
    pub fn work(&self) -> &Work {
        &self.work
    }
}

#[derive(Debug, PartialEq)]
pub enum Denial {
    /// The worktree's tree is not the one that a review or the user let into the git columns.
    NotCleared,
    /// The branch holds a secret or a very large file.
    Alarms,
    NoRemote,
    NeedsApproval,
    /// The step is wanted, once the tests have run again.
    Untested,
}

/// Whether `work` changes a branch or a pull request.
pub fn is_needed_for(work: &Work) -> bool {
    matches!(
        work,
        Work::Commit { .. } | Work::Push { .. } | Work::OpenPr { .. } | Work::Merge { .. } | Work::Land { .. }
    )
}

/// `step` is that of the task's column. `has_remote` is asked only before a push.
pub fn authorize(
    record: &TaskRecord,
    step: GitStep,
    switches: &Git,
    has_remote: &dyn Fn() -> bool,
) -> Result<Permit, Denial> {
    let TaskRecord { task, progress } = record;
    let change = task.change.as_ref().filter(|change| progress.cleared.as_ref() == Some(&change.tree));
    let (change, texts) = change.zip(task.texts.as_ref()).ok_or(Denial::NotCleared)?;
    if !change.alarms.is_empty() && !progress.alarms_overridden {
        return Err(Denial::Alarms);
    }
    if step == GitStep::Push && !progress.land_locally && !has_remote() {
        return Err(Denial::NoRemote);
    }
    let approval = task.approval.as_ref().filter(|approval| approval.tree == change.tree);
    let is_approved = progress.land_locally || approval.is_some_and(|approval| approval.through >= step);
    let holds_switches = (progress.needs_own_ok || change.touches_hooks) && approval.is_none();
    let is_proven = progress.retest || gaps(task, change).next().is_none();
    if !(is_approved || (switches.is_automatic(step) && is_proven && !holds_switches)) {
        return Err(Denial::NeedsApproval);
    }
    if progress.retest {
        return Err(Denial::Untested);
    }
    let (tree, commit) = (change.tree.clone(), task.commit.clone().unwrap_or_default());
    let work = match step {
        _ if progress.land_locally => Work::Land { tree, commit },
        GitStep::Commit => Work::Commit { tree, message: texts.commit_message.clone() },
        GitStep::OpenPr => Work::OpenPr { tree, title: texts.pr_title.clone(), body: texts.pr_body.clone() },
        GitStep::Merge if progress.pushed == task.commit => Work::Merge { tree, commit },
        GitStep::Push | GitStep::Merge => Work::Push { tree, commit },
    };
    Ok(Permit { work, by_switch: !is_approved })
}

/// Each reason why nobody can say that exactly this change has passed its tests and its review.
pub fn gaps<'t>(task: &'t Task, change: &'t Change) -> impl Iterator<Item = &'t str> {
    let tests = match task.tests.as_ref().filter(|tests| tests.tree == change.tree).map(|tests| tests.status) {
        Some(TestStatus::Passed) => None,
        Some(TestStatus::Flaky) => Some("Its tests are flaky: they failed once, then passed."),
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
