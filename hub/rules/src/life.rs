//! Applies the state machine of `state::Phase` to a task, with all that a change of column brings.

use muster_protocol::messages::*;
use muster_protocol::{TaskKey, Who};

use crate::state::{TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{mailbox, runs};

/// For what the hub does by itself.
pub fn advance(tx: &mut Transaction, key: TaskKey, trigger: Trigger, note: &str) {
    apply(tx, key, trigger, &Who::Hub, note);
}

pub fn send_to(tx: &mut Transaction, key: TaskKey, column: Column, who: &Who, note: &str) {
    apply(tx, key, Trigger::SentTo(column), who, note);
}

/// The one place where a task changes phase.
pub fn apply(tx: &mut Transaction, key: TaskKey, trigger: Trigger, who: &Who, note: &str) {
    let is_sent = matches!(trigger, Trigger::SentTo(_));
    let TaskRecord { task, progress } = tx.edit_task(key);
    if matches!(trigger, Trigger::Cleared(_)) {
        progress.revision = progress.last_job;
    }
    progress.phase = std::mem::take(&mut progress.phase).after(trigger);
    let (from, to) = (task.column, progress.phase.column());
    if from == to && !is_sent {
        return;
    }

    tx.counters.rank += 1;
    let (now, rank) = (tx.now, tx.counters.rank as f64);
    let TaskRecord { task, progress } = tx.edit_task(key);
    (task.column, task.moved_at, task.rank, task.archived) = (to, now, rank, false);
    progress.announced = None;
    progress.has_wip_slot &= to.counts_toward_wip();
    // A task that has left Working goes to a coder if it comes back.
    if let Some(run) = task.pipeline.as_mut().filter(|run| to > Column::Working && run.is_open()) {
        run.state = PipelineState::Dropped;
        tx.log(key, &Who::Hub, ActivityKind::Note, "It goes on without its pipeline");
    }
    if to <= from || to == Column::Done {
        mailbox::withdraw_news(tx, key);
    } else if from == Column::Queue {
        mailbox::withdraw_request(tx, key);
    }
    let note = if note.is_empty() { String::new() } else { format!(": {note}") };
    let moved = if from == to { format!("{to} begins again") } else { format!("{from} → {to}") };
    tx.log(key, who, ActivityKind::Moved, format!("{moved}{note}"));
    if to == Column::Done && from != to {
        finish(tx, key);
    }
}

fn finish(tx: &mut Transaction, key: TaskKey) {
    let task = tx.task_mut(key);
    task.conflicts.clear();
    let how = match (&task.merged, &task.base) {
        (Some(_), Some(base)) => format!("It is merged into {base}."),
        _ => "Nothing was merged for it.".to_owned(),
    };
    mailbox::announce(tx, key, "is Done", &how);
    runs::close_for_task(tx, key);
}

/// Stops the task until the user acts.
pub fn hold(tx: &mut Transaction, key: TaskKey, wait: Wait) {
    tx.log(key, &Who::Hub, ActivityKind::Note, wait.to_string());
    tx.progress_mut(key).stall.hold = Some(Box::new(wait));
    expire_citations(tx, key);
}

pub fn hold_as_failed(tx: &mut Transaction, key: TaskKey, why: String) {
    hold(tx, key, Wait::Failed { why, can_give_up: false });
}

/// Nothing that the user has written so far can be cited about this task any more.
pub fn expire_citations(tx: &mut Transaction, key: TaskKey) {
    tx.progress_mut(key).citable_after = tx.shared.last_message;
}
