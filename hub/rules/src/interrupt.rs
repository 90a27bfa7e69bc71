//! Ending what is under way for a task, because the user wants something else.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, TaskKey, Who, cli};

use crate::refusals::{conflict, forbidden};
use crate::state::{AgentKind, Consent, Phase, Progress, RequestedJob, Requests, Stop, TaskRecord};
use crate::transaction::Transaction;
use crate::{Reply, agents, jobs, life, setup};

/// Ends its workers and its job, withdraws every approval, and forgets why it stood still. Its work is kept.
pub fn end_work(tx: &mut Transaction, key: TaskKey) {
    for worker in tx.task(key).workers().cloned().collect::<Vec<_>>() {
        agents::stop(tx, &worker);
    }
    jobs::cancel(tx, key);
    start_afresh(tx, key);
    let TaskRecord { task, progress } = tx.edit_task(key);
    // The task's own reason to wait, if it has one, takes the place of the pipeline's pause.
    if let Some(run) = task.pipeline.as_mut().filter(|run| run.state == PipelineState::Paused) {
        run.state = PipelineState::Running;
    }
    if let Some(shipping) = progress.phase.shipping_mut() {
        shipping.consent = Consent::NONE;
    }
    // Whatever comes next builds on the work that the user has asked to have back.
    let restore = progress.requests.job.filter(|job| matches!(job, RequestedJob::Restore { .. }));
    progress.requests = Requests { job: restore, ..Requests::default() };
}

pub fn withdraw_restore(tx: &mut Transaction, key: TaskKey) {
    if tx.progress_mut(key).requests.job.take().is_some() {
        tx.log(key, tx.who, ActivityKind::Edited, "Withdrew the restore, which had not finished");
    }
}

pub fn start_afresh(tx: &mut Transaction, key: TaskKey) {
    setup::doubt(tx);
    life::expire_citations(tx, key);
    let TaskRecord { task, progress } = tx.edit_task(key);
    (task.attempts, progress.stall, progress.announced) = Default::default();
    let environment = &mut progress.environment;
    environment.wants_newer_base = environment.base_red == Some(true) || !environment.base_output.is_empty();
    progress.inspect.get_or_insert_with(|| "changes made outside a worker".into());
}

/// New work on a merged task starts from the new base.
pub fn reopen(tx: &mut Transaction, key: TaskKey) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    if task.merged.take().is_some() {
        (task.change, task.tests, task.review, task.texts) = Default::default();
        (task.commit, task.pull_request, task.checks, task.pipeline, task.assumptions) = Default::default();
        (task.destination, task.port, task.test_command, task.setup_command, task.package) = Default::default();
        let Progress { last_job, subtasks, allowed, citable_after, worktree_name, .. } = std::mem::take(progress);
        let phase = Phase::start_of(task.column);
        *progress =
            Progress { phase, last_job, subtasks, allowed, citable_after, worktree_name, ..Progress::default() };
    }
}

pub fn stop_task(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    let task = tx.find_task(key)?;
    let is_in_backlog = task.column == Column::Backlog;
    if task.is_finished() || (is_in_backlog && !task.has_workers() && tx.progress(key).requests.job.is_none()) {
        return Err(conflict(format!("Nothing is running for {key}."), format!("It is in {}.", task.column)));
    }
    end_work(tx, key);
    withdraw_restore(tx, key);
    tx.log(key, tx.who, ActivityKind::Worker, "Stopped it");
    if !is_in_backlog {
        life::hold(tx, key, Wait::Stopped);
    }
    Ok(Reply::Task(key))
}

pub fn stop_agent(tx: &mut Transaction, id: AgentId) -> Result<Reply, Refusal> {
    let is_coordinator = tx.find_agent(&id)?.role.is_coordinator();
    let record = tx.agent_record(&id);
    if *tx.who != Who::User && record.kind() != AgentKind::StartedByCoordinator {
        return Err(forbidden(format!("No Coordinator started {id}."), "Ask the user to stop it."));
    }
    if record.agent.state.is_over() && !record.has_waking_message() {
        return Err(conflict(format!("{id} is not running."), cli("See `muster workers`.")));
    }
    match record.task_in_hand() {
        Some(key) if tx.find_task(key).is_ok_and(|task| task.merged.is_none()) => {
            stop_task(tx, key)?;
        }
        _ if is_coordinator && !record.agent.archived => {
            tx.runtime_mut(&id).mailbox.iter_mut().for_each(|queued| queued.wakes = false);
            agents::order_stop(tx, &id, Stop::ForGood);
        }
        _ => agents::stop(tx, &id),
    }
    Ok(Reply::Agent(id))
}
