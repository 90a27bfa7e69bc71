//! Draws every consequence of a command, until nothing more follows.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, TaskKey, Who};

use crate::agents::End;
use crate::gates::Step;
use crate::state::{Shared, TaskRecord, Team, Trigger};
use crate::transaction::Transaction;
use crate::{Context, agent_flow, away, flow, gates, life, mailbox, pipeline, queue, results, setup, stack};

const ROUNDS_PER_TASK: usize = 20;
const ARCHIVE_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn reconcile(tx: &mut Transaction) -> Result<(), Refusal> {
    archive_old_tasks(tx);
    away::end_if_due(tx);
    // Each round moves some task on, and a task has few moves to make. Two rules that undo each other would never end.
    let mut rounds_left = ROUNDS_PER_TASK * (tx.live_tasks().len() + tx.before.queue.parked.len() + 10);
    let steps = loop {
        rounds_left = rounds_left.checked_sub(1).ok_or_else(|| {
            let hint = "Nothing was changed. This is a fault of Muster's: please report it.";
            Refusal::new(Code::Failed, "The rules came to no rest after this command.", hint)
        })?;
        let edits = tx.edits;
        for id in std::mem::take(&mut tx.stopped) {
            results::conclude(tx, &id, End::Stopped);
        }
        setup::advance(tx);
        for key in tests_without_slot(tx) {
            flow::advance(tx, key);
        }
        for id in tx.live_agents() {
            agent_flow::advance(tx, &id);
        }
        let steps: Vec<_> = tasks_to_advance(tx).into_iter().map(|key| (key, flow::advance(tx, key))).collect();
        // WIP slots are given out only once all else is still, so that every claimant is known.
        if tx.edits == edits && !give_wip_slot(tx, &steps) && !withdraw_waits_that_are_over(tx, &steps) {
            break steps;
        }
    };
    for (key, step) in steps {
        let wait = match step {
            Step::Busy => None,
            Step::Waits(wait) => Some(wait),
            Step::WantsWipSlot => Some(gates::wip_limit(tx)),
        };
        show_wait(tx, key, wait.map(|wait| Waiting::new(wait, Some(key))));
    }
    tx.counters.queue_gates = queue::Gates::of(tx).checksum();
    alert_of_waiting_agents(tx);
    away::note_whether_busy(tx);
    Ok(())
}

/// They get a machine's slot ahead of any agent, so that new tasks cannot keep a finished one from landing.
fn tests_without_slot(tx: &Transaction) -> Vec<TaskKey> {
    let waits =
        |task: &Task| !task.has_workers() && task.waiting.as_ref().is_some_and(|it| it.cause == Wait::MachineSlot);
    tx.before.live_tasks.iter().copied().filter(|key| waits(tx.task(*key))).collect()
}

/// The live tasks, and those of the parked ones for which something has changed.
fn tasks_to_advance(tx: &Transaction) -> BTreeSet<TaskKey> {
    if tx.info != tx.before.info || queue::Gates::of(tx).checksum() != tx.counters.queue_gates {
        return tx.tasks_under_way();
    }
    let queue = &tx.before.queue;
    // Whether a task in a git column can be built on also changes while it stays there.
    let live = if stack::is_on(tx) { tx.live_tasks() } else { BTreeSet::new() };
    let layers = live.into_iter().map(|key| tx.task(key)).filter(|task| task.column.git_step().is_some());
    let relatives = tx.moved_tasks().chain(layers).flat_map(|task| queue.dependents_of(task.key).chain(task.parent));
    relatives.filter(|key| queue.parked.contains(key)).chain(tx.live_tasks()).collect()
}

/// When time alone will next change something.
pub fn next_deadline(shared: &Shared, team: &Team, context: &Context) -> Option<Timestamp> {
    let archiving = team.unarchived_done.keys().next().map(|(done_at, _)| *done_at + ARCHIVE_AFTER);
    let spent_today = shared.spending.day == context.now.date();
    let midnight = context.now.tomorrow().and_then(|day| day.start_of_day()).ok().filter(|_| spent_today);
    let caps = team.live_tasks.iter().filter_map(|key| pipeline::deadline(&team.tasks[key]));
    // A slot that is being stopped is no longer looked at.
    let caps = caps.filter(|cap| *cap > context.now.timestamp());
    let return_of_user = team.info.away.as_ref().filter(|away| !away.is_over).and_then(|away| away.until);
    caps.chain(return_of_user).chain(archiving).chain(midnight.map(|midnight| midnight.timestamp())).min()
}

fn archive_old_tasks(tx: &mut Transaction) {
    let cutoff = tx.now - ARCHIVE_AFTER;
    for &(done_at, key) in tx.before.unarchived_done.keys().take_while(|(done_at, _)| *done_at <= cutoff) {
        if tx.task(key).moved_at == done_at {
            tx.task_mut(key).archived = true;
        }
    }
}

/// A returning task comes first, then priority, then the order on the board.
fn give_wip_slot(tx: &mut Transaction, steps: &[(TaskKey, Step)]) -> bool {
    if steps.iter().filter(|(key, _)| tx.progress(*key).has_wip_slot).count() >= tx.settings.team.wip_limit {
        return false;
    }
    // A task that took the slot without getting a worker could block, for good, the workers that wait for one.
    let worker_is_free = gates::worker_limit(tx).is_none();
    let has_runner = |record: &TaskRecord| record.task.worker.iter().any(|id| tx.runtime(id).runner.is_some());
    let standing = |TaskRecord { task, .. }: &TaskRecord| {
        (task.column == Column::Queue, task.worktree.is_none(), Reverse(task.priority))
    };
    let is_unvisited = |key: &TaskKey| steps.binary_search_by_key(key, |(key, _)| *key).is_err();
    let next = steps
        .iter()
        .filter(|(_, step)| *step == Step::WantsWipSlot)
        .map(|(key, _)| *key)
        .chain(tx.before.queue.ready().find(is_unvisited))
        .map(|key| tx.task_record(key))
        .filter(|record| worker_is_free || has_runner(record) || record.task.has_open_pipeline())
        .min_by(|a, b| standing(a).cmp(&standing(b)).then(a.task.rank.total_cmp(&b.task.rank)));
    let Some(key) = next.map(|record| record.task.key) else { return false };
    if tx.task(key).column == Column::Queue {
        let just_released = tx.before.tasks.get(&key).is_some_and(|it| it.progress != *tx.progress(key));
        let mover = if just_released && matches!(tx.who, Who::Agent(_)) { tx.who } else { &Who::Hub };
        life::apply(tx, key, Trigger::GotWipSlot, mover, "");
    }
    tx.progress_mut(key).has_wip_slot = true;
    true
}

/// Tells whether the Coordinator's mailbox has changed, which can end a wait of its own.
fn withdraw_waits_that_are_over(tx: &mut Transaction, steps: &[(TaskKey, Step)]) -> bool {
    let edits = tx.edits;
    for (key, step) in steps {
        let is_over =
            |was: &Waiting| was.on == WaitingOn::User && !matches!(step, Step::Waits(now) if *now == was.cause);
        if tx.task(*key).waiting.as_ref().is_some_and(is_over) {
            mailbox::withdraw_wait(tx, *key);
        }
    }
    tx.edits != edits
}

fn show_wait(tx: &mut Transaction, key: TaskKey, waiting: Option<Waiting>) {
    if let Some(Waiting { on: WaitingOn::User, why, cause, .. }) = &waiting
        && tx.progress(key).announced.as_ref() != Some(why)
        && !tx.info.removed
    {
        tx.progress_mut(key).announced = Some(why.clone());
        tx.progress_mut(key).announced_at = Some(tx.now);
        mailbox::announce(tx, key, &format!("waits in {}", tx.task(key).column), &cause.to_string());
        mailbox::let_last_note_expire(tx);
    }
    if tx.task(key).waiting != waiting {
        tx.task_mut(key).waiting = waiting;
    }
}

/// An agent that has a task waits through that task.
fn alert_of_waiting_agents(tx: &mut Transaction) {
    for id in tx.live_agents() {
        let agent = tx.agent(&id);
        let is_news = tx.before.agents.get(&id).is_none_or(|before| before.agent.waiting != agent.waiting);
        let speaks_for_itself = agent.task.is_none_or(|key| tx.task(key).workers().all(|worker| *worker != id));
        if let Some(Waiting { on: WaitingOn::User, cause, .. }) = &agent.waiting
            && is_news
            && speaks_for_itself
        {
            let alert = Fact::Alert { task: None, title: format!("{id} waits for you"), text: cause.to_string() };
            tx.announcements.push(alert);
        }
    }
}
