//! The next step of a task in one of the four git columns.

use muster_protocol::messages::*;
use muster_protocol::{Role, TaskKey, Who};

use crate::gates::Step;
use crate::permit::{Denial, Permit};
use crate::state::{Route, Shipping, TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{Folder, agents, briefs, forge, gates, jobs, life, permit, stack};

pub fn next_step(tx: &mut Transaction, key: TaskKey) -> Step {
    let record = tx.task_record(key);
    let (task, progress, column) = (&record.task, &record.progress, record.task.column);
    let has_remote = || (tx.context.folder)() == Folder::RepositoryWithRemote;
    let permit = permit::authorize(record, &tx.settings.git, &has_remote);
    match permit {
        Err(Denial::NotCleared) => life::advance(tx, key, Trigger::NeedsTests, "this tree has not been reviewed"),
        // The pull request was closed while the job that watched it was being cancelled.
        _ if column == Column::ToMerge && task.pull_request.is_none() => lose_pull_request(tx, key),
        _ if progress.environment.commands_changed && task.tests.is_some() && task.test_command.is_some() => {
            return retest(tx, key);
        }
        Err(Denial::NoTexts) if progress.notes.kept_texts.is_some() => {
            let TaskRecord { task, progress } = tx.edit_task(key);
            task.texts = progress.notes.kept_texts.take().map(|texts| *texts);
        }
        Err(Denial::NoTexts) => return agents::start_worker(tx, key, Role::git_coder(), briefs::describing),
        // The user is asked only about a change that is known to pass.
        Err(Denial::Waits(_)) if progress.phase.shipping().is_some_and(|it| it.needs_tests) => return retest(tx, key),
        Err(Denial::Waits(wait)) => return Step::Waits(truer_wait(tx, key, wait)),
        Err(Denial::Untested) => return take_turn(tx, key).map_or_else(|| jobs::test(tx, key), Step::Waits),
        Ok(permit) if permit.merges() && progress.stall.is_held_by_forge && gates::team(tx).is_none() => {
            let wait = forge::wait_while_held(record);
            give_up_turn(tx, key);
            return Step::Waits(wait);
        }
        Ok(permit) => return take_turn(tx, key).map_or_else(|| run(tx, key, permit), Step::Waits),
    }
    Step::Busy
}

/// Whether all that allowed a merge job still holds.
pub fn wants_merge(tx: &Transaction, key: TaskKey) -> bool {
    let record = tx.task_record(key);
    let TaskRecord { task, progress } = record;
    let is_stopped = task.deleted || progress.stall.hold.is_some() || progress.requests.job.is_some();
    let is_permitted = permit::authorize(record, &tx.settings.git, &|| true).is_ok_and(|permit| permit.merges());
    is_permitted && !is_stopped && task.pull_request.is_some() && gates::team(tx).is_none()
}

/// No OK is asked for a pull request that is red or objected to, or for a change that is about to be carried over.
fn truer_wait(tx: &Transaction, key: TaskKey, wait: Wait) -> Wait {
    let task = tx.task(key);
    match (&wait, task.checks.as_ref().and_then(forge::objection)) {
        (Wait::Approval { step: GitStep::Merge, .. }, Some(objection)) => objection,
        (Wait::Approval { .. }, _) if !task.stacked_on.is_empty() && stack::wanted(tx, key).is_none() => {
            permit::stacked(task)
        }
        _ => wait,
    }
}

/// No step runs until a test run has ended, even if this one is stopped.
fn retest(tx: &mut Transaction, key: TaskKey) -> Step {
    if let Some(wait) = gates::team(tx) {
        return Step::Waits(wait);
    }
    if tx.progress(key).phase.shipping().is_some_and(|shipping| !shipping.needs_tests) {
        tx.progress_mut(key).phase.shipping_mut().into_iter().for_each(|shipping| shipping.needs_tests = true);
    }
    jobs::test(tx, key)
}

/// Gives what the task must wait for first. Only one task at a time merges or lands.
fn take_turn(tx: &mut Transaction, key: TaskKey) -> Option<Wait> {
    let Shipping { step, consent, .. } = tx.progress(key).phase.shipping()?;
    let lands = (consent.route != Route::Forge && *step != GitStep::Commit) || *step == GitStep::Merge;
    let first = tx.live_tasks().into_iter().find(|other| lands && *other != key && has_turn(tx, *other));
    let wait = gates::team(tx).or(first.map(|first| Wait::TurnToLand { first }));
    if wait.is_none() && has_turn(tx, key) != lands {
        tx.progress_mut(key).phase.shipping_mut()?.consent.has_turn = lands;
    }
    wait
}

fn has_turn(tx: &Transaction, key: TaskKey) -> bool {
    tx.progress(key).phase.shipping().is_some_and(|shipping| shipping.consent.has_turn)
}

pub fn give_up_turn(tx: &mut Transaction, key: TaskKey) {
    if has_turn(tx, key) {
        tx.progress_mut(key).phase.shipping_mut().into_iter().for_each(|shipping| shipping.consent.has_turn = false);
    }
}

fn run(tx: &mut Transaction, key: TaskKey, permit: Permit) -> Step {
    let task = tx.task(key);
    if let Some(step) = task.column.git_step().filter(|_| permit.by_switch && task.job.is_none()) {
        tx.log(key, &Who::Hub, ActivityKind::Approved, format!("The switch to {step} is on: {}", permit.doing()));
    }
    jobs::git_step(tx, key, permit)
}

/// Completes the user's move past the tests or the review, now that its tree is known. A change stops in To commit.
pub fn admit_on_users_move(tx: &mut Transaction, key: TaskKey, to: Column) -> Step {
    let TaskRecord { task, progress } = tx.edit_task(key);
    progress.requests.skip_to = None;
    match task.change.as_ref().filter(|change| !change.is_empty() && task.worktree.is_some()) {
        None if task.column == to => {}
        None => life::send_to(tx, key, to, &Who::User, "it has no change"),
        Some(change) if !change.unresolved.is_empty() => life::send_to(tx, key, Column::Testing, &Who::Hub, ""),
        Some(change) => {
            // The switches are for what a clean review sends on.
            (progress.claim, progress.needs_own_approval) = (None, true);
            let cleared = Trigger::Cleared(change.tree.clone());
            life::apply(tx, key, cleared, &Who::User, "");
        }
    }
    Step::Busy
}

/// Someone has closed the pull request. Neither a switch nor an earlier message of the user's opens another.
pub fn lose_pull_request(tx: &mut Transaction, key: TaskKey) {
    life::expire_citations(tx, key);
    let progress = tx.progress_mut(key);
    (progress.stall.hold, progress.needs_own_approval) = (None, true);
    let cause = format!("its {} was closed", tx.task(key).forge().request_noun());
    life::advance(tx, key, Trigger::PullRequestClosed, &cause);
}
