//! What comes next for a task: the step that it takes, or what it waits for.

use muster_protocol::messages::*;
use muster_protocol::{Role, TaskKey};

use crate::gates::Step;
use crate::state::{Phase, Requests, TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{
    agent_flow, agents, auto_fix, briefs, evidence, forge, gates, git_line, jobs, life, pipeline, placement, plans,
    queue, runs, side_workers, stack, terms, upkeep,
};

const SHOWN_FINDINGS: usize = 5;
const FIRST_PORT: u64 = 20_000;
/// Keeps the ranges below 32768, where Linux hands out ports of its own.
const PORT_RANGES: u64 = 1_200;

pub fn advance(tx: &mut Transaction, key: TaskKey) -> Step {
    terms::refresh(tx, key);
    let step = work_under_way(tx, key).unwrap_or_else(|| step_at_rest(tx, key));
    let task = tx.task(key);
    let stands_aside = match &step {
        _ if pipeline::stages::is_active(tx, key) => false,
        // Its tests are asked for only with a WIP slot, or the turn to land.
        Step::Waits(Wait::NoMachine { .. }) if task.worker.is_none() => false,
        Step::Waits(wait) => matches!(wait.on(), WaitingOn::User | WaitingOn::Task) || gates::pipeline(task).is_some(),
        _ => false,
    };
    if stands_aside || task.deleted {
        git_line::give_up_turn(tx, key);
        if tx.progress(key).has_wip_slot {
            tx.progress_mut(key).has_wip_slot = false;
        }
    }
    placement::free_idle_slot(tx, key, step != Step::Busy);
    if let Step::Waits(wait) = &step {
        upkeep::watch(tx, key, wait);
    }
    step
}

/// A wait for the user is skipped where the hub may settle it by itself.
fn step_at_rest(tx: &mut Transaction, key: TaskKey) -> Step {
    match detour(tx, key).unwrap_or_else(|| step_of_phase(tx, key)) {
        Step::Waits(wait) if auto_fix::try_round(tx, key, &wait) => Step::Busy,
        Step::Waits(wait) => upkeep::catch_up(tx, key, &wait).unwrap_or(Step::Waits(wait)),
        step => step,
    }
}

/// A job, a worker or a pipeline's slots have the worktree, and nothing else happens until they have ended.
fn work_under_way(tx: &mut Transaction, key: TaskKey) -> Option<Step> {
    let TaskRecord { task, progress } = tx.task_record(key);
    if jobs::is_active(task) {
        return Some(
            forge::wait_of_job(progress).or_else(|| jobs::follow_machine(tx, key)).map_or(Step::Busy, Step::Waits),
        );
    }
    let worker = task.worker.as_ref().map(|id| tx.agent_record(id));
    let Some(worker) = worker.filter(|worker| progress.environment.prepared || worker.runtime.runner.is_some()) else {
        return pipeline::stages::while_at_work(tx, key);
    };
    Some(match &worker.agent.waiting {
        Some(it) if it.on == WaitingOn::Place && agent_flow::wait_for_wip_slot(tx, worker).is_some() => {
            Step::WantsWipSlot
        }
        Some(waiting) => Step::Waits(waiting.cause.clone()),
        None => Step::Busy,
    })
}

/// What comes before the next step of any phase, the most urgent first.
fn detour(tx: &mut Transaction, key: TaskKey) -> Option<Step> {
    let TaskRecord { task, progress } = tx.task_record(key);
    let Requests { job, skip_to, drop_if_empty, .. } = progress.requests;
    Some(if progress.may_be_armed && !git_line::wants_merge(tx, key) {
        jobs::disarm(tx, key)
    } else if task.deleted || task.is_finished() {
        wind_up(tx, key)
    } else if progress.inspect.is_some() && task.worktree.is_none() {
        tx.progress_mut(key).inspect = None;
        Step::Busy
    } else if let Some(label) = progress.inspect.clone() {
        jobs::inspect(tx, key, label)
    } else if let Some(wait) = &progress.stall.hold {
        Step::Waits(Wait::clone(wait))
    } else if !progress.environment.prepared && (task.worker.is_some() || job.is_some()) {
        // Its layers may have changed since the worker was asked for.
        let blocker = task.branch.is_none().then(|| queue::blocker(tx, key)).flatten();
        blocker.map_or_else(|| prepare(tx, key), Step::Waits)
    } else if job.is_some() {
        jobs::requested(tx, key)
    } else if drop_if_empty {
        side_workers::keep_or_drop(tx, key)
    } else if let Some(column) = skip_to {
        git_line::admit_on_users_move(tx, key, column)
    } else {
        stack::follow(tx, key).or_else(|| stack::leave_red_base(tx, key))?
    })
}

fn step_of_phase(tx: &mut Transaction, key: TaskKey) -> Step {
    match tx.progress(key).phase {
        Phase::Backlog | Phase::Done => Step::Busy,
        Phase::Queued(briefing) => queue::next_step(tx, key, briefing),
        Phase::Working => working(tx, key),
        _ if !tx.task(key).has_change() => Step::Waits(Wait::NoChange),
        Phase::Testing => testing(tx, key),
        Phase::Review => review(tx, key),
        Phase::Shipping(_) => git_line::next_step(tx, key),
    }
}

/// Done is said only after the clean-up. What that could not do becomes a notice.
fn wind_up(tx: &mut Transaction, key: TaskKey) -> Step {
    let TaskRecord { task, progress } = tx.task_record(key);
    if task.worktree.is_some() && !progress.stall.cleanup_failed {
        return jobs::clean_up(tx, key);
    }
    if task.column != Column::Done && !task.deleted {
        life::advance(tx, key, Trigger::Finished, "");
    }
    Step::Busy
}

fn working(tx: &mut Transaction, key: TaskKey) -> Step {
    let progress = tx.progress(key);
    if progress.claim.is_some() {
        if !auto_fix::end_if_unchanged(tx, key) {
            evidence::weigh_claim(tx, key);
        }
        return Step::Busy;
    }
    let task = tx.task(key);
    if let Some(waiting) =
        pipeline::stages::proposal(task).or_else(|| gates::pipeline(task)).or_else(|| plans::wait(tx, key))
    {
        return Step::Waits(waiting);
    }
    if !progress.environment.prepared {
        let gate = queue::blocker(tx, key).or_else(|| gates::team(tx));
        return match gate.or_else(|| queue::unproven_base(tx, key)) {
            Some(waiting) => Step::Waits(waiting),
            None if !tx.progress(key).has_wip_slot => Step::WantsWipSlot,
            None => prepare(tx, key),
        };
    }
    match progress.notes.resolving.is_empty() {
        true if task.has_open_pipeline() => pipeline::stages::at_rest(tx, key),
        true => agents::start_worker(tx, key, Role::coder(), briefs::coding),
        false => agents::start_worker(tx, key, Role::git_coder(), briefs::resolving),
    }
}

fn prepare(tx: &mut Transaction, key: TaskKey) -> Step {
    if let Some(waiting) = gates::team(tx) {
        return Step::Waits(waiting);
    }
    // Workspaces start at different ranges, so that the T-1 of each does not ask for the same ports.
    let offset = u64::from(crc32fast::hash(tx.workspace.as_str().as_bytes()));
    tx.task_mut(key).port = u16::try_from(FIRST_PORT + (offset + key.0) % PORT_RANGES * u64::from(Task::PORTS)).ok();
    runs::open_for_task(tx, key);
    terms::refresh(tx, key);
    let name = tx.progress(key).worktree_name.clone().unwrap_or_else(|| key.lower());
    jobs::prepare(tx, key, name, stack::landed_below(tx, key), stack::to_start_on(tx, key))
}

fn testing(tx: &mut Transaction, key: TaskKey) -> Step {
    let TaskRecord { task, progress } = tx.task_record(key);
    if task.change.as_ref().is_some_and(|change| !change.unresolved.is_empty()) {
        tx.progress_mut(key).notes.resolving =
            tx.task(key).change.iter().flat_map(|it| it.unresolved.clone()).collect();
        life::advance(tx, key, Trigger::Conflict, "conflict markers remain");
    } else if task.tests.as_ref().is_some_and(|tests| tests.status != TestStatus::Failed) {
        life::advance(tx, key, Trigger::TestsPassed, "");
    } else if let Some(waiting) = gates::team(tx) {
        return Step::Waits(waiting);
    } else if !progress.has_wip_slot {
        return Step::WantsWipSlot;
    } else {
        return jobs::test(tx, key);
    }
    Step::Busy
}

fn review(tx: &mut Transaction, key: TaskKey) -> Step {
    let Some(review) = &tx.task(key).review else {
        return agents::start_worker(tx, key, Role::reviewer(), briefs::reviewing);
    };
    if !review.findings.is_empty() {
        return Step::Waits(Wait::Findings {
            findings: review.findings.iter().take(SHOWN_FINDINGS).cloned().collect(),
        });
    }
    let tree = review.tree.clone();
    tx.progress_mut(key).notes.asked.clear();
    life::advance(tx, key, Trigger::Cleared(tree), "");
    Step::Busy
}
