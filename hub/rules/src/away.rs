//! The user's time away: its start, its end, and whether the machine is needed meanwhile.

use muster_protocol::Refusal;
use muster_protocol::messages::*;

use crate::refusals::invalid;
use crate::state::Leaving;
use crate::transaction::Transaction;
use crate::{Reply, jobs, setup, spending};

pub fn is_on(tx: &Transaction) -> bool {
    tx.info.away.as_ref().is_some_and(|away| !away.is_over)
}

pub fn go(tx: &mut Transaction, GoAway { until, budget }: GoAway) -> Result<Reply, Refusal> {
    if until.is_some_and(|until| until <= tx.now) {
        return Err(invalid("That time has passed.", "Give a time that is still to come."));
    }
    if budget.is_some_and(|dollars| !(dollars.is_finite() && dollars > 0.0)) {
        return Err(invalid("A budget must be more than $0.", "Leave it out to keep only the usual caps."));
    }
    let (spent, earlier) = (tx.counters.spent, tx.info.away.take());
    let leaving =
        tx.info.last_leaving.filter(|_| earlier.is_some()).unwrap_or(Leaving { at: tx.now, spent, allowed: spent });
    let until = until.or(earlier.as_ref().and_then(|away| away.until).filter(|until| *until > tx.now));
    let budget = budget.or(earlier.as_ref().and_then(|away| away.budget));
    tx.info.last_leaving = Some(leaving);
    tx.info.away = Some(Away { since: leaving.at, until, budget, is_over: false, is_busy: false });
    if earlier.is_none() {
        setup::check_again(tx);
    }
    spending::renew_budgets(tx);
    Ok(Reply::Workspace)
}

pub fn come_back(tx: &mut Transaction, _: ComeBack) -> Result<Reply, Refusal> {
    tx.info.away = None;
    spending::renew_budgets(tx);
    Ok(Reply::Workspace)
}

/// A budget outlasts `until`, since the user may still be asleep.
pub fn end_if_due(tx: &mut Transaction) {
    if let Some(away) = tx.info.away.as_mut().filter(|away| away.until.is_some_and(|until| until <= tx.now)) {
        away.is_over = true;
    }
    tx.info.away.take_if(|away| away.is_over && away.budget.is_none());
}

pub fn note_whether_busy(tx: &mut Transaction) {
    let is_busy = is_on(tx) && has_work_ahead(tx);
    tx.info.away.iter_mut().for_each(|away| away.is_busy = is_busy);
}

fn has_work_ahead(tx: &Transaction) -> bool {
    let ends_by_itself = |waiting: &Waiting| waiting.until.is_some();
    let task_goes_on = |task: &Task| {
        let awaits_checks =
            task.column == Column::ToMerge && task.checks.as_ref().is_some_and(|checks| !checks.pending.is_empty());
        jobs::is_active(task) || awaits_checks || task.waiting.as_ref().is_some_and(ends_by_itself)
    };
    let mut agents = tx.live_agents().into_iter().map(|id| tx.agent_record(&id));
    tx.info.setup.shown.job.is_some()
        || agents.any(|record| record.agent.waiting.as_ref().map_or(record.is_in_turn(), ends_by_itself))
        || tx.live_tasks().into_iter().any(|key| task_goes_on(tx.task(key)))
}
