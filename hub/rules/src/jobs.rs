//! The only place where a task gets a job. One that commits, publishes or lands its change takes a `Permit`.

use muster_protocol::messages::*;
use muster_protocol::{CommitId, TaskKey, TreeId, Who};

use crate::gates::Step;
use crate::permit::Permit;
use crate::placement;
use crate::state::{Rewind, TaskRecord};
use crate::transaction::Transaction;

pub fn git_step(tx: &mut Transaction, key: TaskKey, permit: Permit) -> Step {
    let (has_own_ok, is_free) = (permit.has_own_ok, tx.task(key).job.is_none());
    let step = start(tx, key, permit.into_work());
    if let Some(job) = tx.task_mut(key).job.as_mut().filter(|_| is_free) {
        job.has_own_ok = has_own_ok;
    }
    step
}

pub fn prepare(
    tx: &mut Transaction,
    key: TaskKey,
    name: String,
    containing: Vec<CommitId>,
    layers: Vec<Layer>,
) -> Step {
    start(tx, key, Work::Prepare { name, containing, layers })
}

pub fn restack(tx: &mut Transaction, key: TaskKey, containing: Vec<CommitId>, layers: Vec<Layer>) -> Step {
    start(tx, key, Work::Restack { containing, layers })
}

/// It adds only the base to a branch whose own commit had its permit.
pub fn catch_up(tx: &mut Transaction, key: TaskKey, tree: TreeId, commit: CommitId) -> Step {
    start(tx, key, Work::CatchUp { tree, commit })
}

pub fn inspect(tx: &mut Transaction, key: TaskKey, label: String) -> Step {
    start(tx, key, Work::Inspect { label })
}

pub fn test(tx: &mut Transaction, key: TaskKey) -> Step {
    let site = match placement::of_tests(tx, Some(key)) {
        Ok(site) => site,
        Err(wait) => return Step::Waits(wait),
    };
    let is_free = tx.task(key).job.is_none();
    let step = start(tx, key, Work::Test { base_if_red: tx.progress(key).environment.base_red.is_none() });
    if is_free {
        placement::take_slot(tx, key, &site);
        tx.task_mut(key).job.iter_mut().for_each(|job| job.machine.clone_from(&site));
    }
    step
}

/// The wait of a job on a machine that is cut off. Once that machine is given up, the job ends, and is started anew.
pub fn follow_machine(tx: &mut Transaction, key: TaskKey) -> Option<Wait> {
    let machine = tx.task(key).job.as_ref().filter(|job| !job.cancelled)?.machine.clone()?;
    if placement::is_given_up(tx, &machine) {
        tx.log(key, &Who::Hub, ActivityKind::Unasked, format!("{machine} is gone, so the tests run again elsewhere"));
        cancel(tx, key);
    }
    placement::cut_off(tx, &Some(machine))
}

pub fn replace_watch(tx: &mut Transaction, key: TaskKey, watch: Option<Work>) {
    (tx.task_mut(key).job, tx.progress_mut(key).forge_outage) = (None, None);
    if let Some(watch) = watch.filter(Work::is_watch) {
        start(tx, key, watch);
    }
}

pub fn clean_up(tx: &mut Transaction, key: TaskKey) -> Step {
    start(tx, key, Work::CleanUp)
}

pub fn requested(tx: &mut Transaction, key: TaskKey) -> Step {
    tx.progress(key).requests.work().map_or(Step::Busy, |work| start(tx, key, work))
}

pub fn disarm(tx: &mut Transaction, key: TaskKey) -> Step {
    start(tx, key, Work::Disarm)
}

pub fn hand_off(tx: &mut Transaction, key: TaskKey, stage: usize, since: Option<TreeId>) -> Step {
    start(tx, key, Work::HandOff { stage, since })
}

pub fn rewind(tx: &mut Transaction, key: TaskKey, Rewind { tree }: Rewind) -> Step {
    start(tx, key, Work::Rewind { tree })
}

/// A job that is still there is cancelled first, and this one is started once that has ended.
fn start(tx: &mut Transaction, key: TaskKey, work: Work) -> Step {
    if tx.task(key).job.is_some() {
        cancel(tx, key);
        return Step::Busy;
    }
    let defers_set_up = matches!(work, Work::Prepare { .. } | Work::Restore { .. }) && placement::may_travel(tx);
    let TaskRecord { task, progress } = tx.edit_task(key);
    progress.last_job += 1;
    progress.environment.may_lack_set_up |= defers_set_up;
    match work {
        // Cleared now, so that a reason to look again that comes while this job runs is not lost.
        Work::Inspect { .. } => progress.inspect = None,
        Work::Restack { .. } => progress.environment.wants_newer_base = false,
        Work::Merge { .. } => progress.may_be_armed = true,
        Work::Test { .. } => progress.environment.commands_changed = false,
        _ => {}
    }
    task.job =
        Some(Job { id: progress.last_job, cancelled: false, has_own_ok: false, machine: None, defers_set_up, work });
    Step::Busy
}

pub fn cancel(tx: &mut Transaction, key: TaskKey) {
    // These only make things safer: one saves the checkpoint, and the other keeps the forge from merging.
    let runs_on = |job: &Job| matches!(job.work, Work::Inspect { .. } | Work::Disarm);
    if let Some(job) = tx.task_mut(key).job.as_mut().filter(|job| !runs_on(job)) {
        job.cancelled = true;
    }
}

/// A watch does not count, since it gives way to anything else.
pub fn is_active(task: &Task) -> bool {
    task.job.as_ref().is_some_and(|job| job.cancelled || !job.work.is_watch())
}
