//! `approve_plans`: the user sees what an agent has written in a task's Details before a coder starts on it.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who};

use crate::refusals::forbidden;
use crate::state::TaskRecord;
use crate::transaction::Transaction;
use crate::{Reply, text};

const SHOWN_CHARS: usize = 4_000;

pub fn wait(tx: &Transaction, key: TaskKey) -> Option<Wait> {
    let TaskRecord { task, progress } = tx.task_record(key);
    let is_due = tx.settings.team.approve_plans && progress.has_unseen_plan && task.results.is_empty();
    is_due.then(|| Wait::PlanProposed { details: text::whole_lines(&task.details, SHOWN_CHARS) })
}

pub fn is_awaited(task: &Task) -> bool {
    task.waiting.as_ref().is_some_and(|waiting| waiting.remedy == Some(Remedy::AcceptPlan))
}

pub fn accept(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    if *tx.who != Who::User {
        return Err(forbidden(format!("Only the user accepts the Details of {key}."), "Tell them that it waits."));
    }
    tx.progress_mut(key).has_unseen_plan = false;
    tx.log(key, tx.who, ActivityKind::Approved, "Accepted the Details");
    Ok(Reply::Task(key))
}
