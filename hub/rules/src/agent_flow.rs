//! What comes next for an agent: its runner starts or stops, or it waits.

use muster_protocol::AgentId;
use muster_protocol::messages::*;

use crate::state::{AgentKind, AgentRecord, Stop};
use crate::transaction::Transaction;
use crate::{agents, attach, gates, placement, runners, spending};

pub fn advance(tx: &mut Transaction, id: &AgentId) {
    attach::advance(tx, id);
    runners::give_up_if_lost(tx, id);
    let record = tx.agent_record(id);
    let wait = match &record.runtime.runner {
        Some(runner) if runner.stop.is_some() => placement::cut_off(tx, &record.agent.machine),
        Some(_) if must_suspend(tx, record) => {
            agents::order_stop(tx, id, Stop::ForNow);
            None
        }
        Some(_) => {
            let wait = wait_while_running(tx, record);
            follow_place(tx, id, wait.as_ref()).or(wait)
        }
        None if record.has_waking_message() => site_to_start(tx, record).map(|site| agents::launch(tx, id, site)).err(),
        None => None,
    };
    let waiting = wait.map(|wait| Waiting::new(wait, tx.agent(id).task));
    if tx.agent(id).waiting != waiting {
        tx.agent_mut(id).waiting = waiting;
    }
}

/// A worker that has reported is about to end, and stopping it could cut short its work on a late message.
fn must_suspend(tx: &Transaction, record: &AgentRecord) -> bool {
    let AgentRecord { agent, runtime } = record;
    let is_ending = agent.report.is_some() && runtime.verdict.is_none() && agent.attachment != Attachment::Attached;
    let is_paused = tx.info.paused || gates::slot(tx, record).is_some();
    !is_ending && (is_paused || spending::cap_reached(tx, agent.task).is_some())
}

fn wait_while_running(tx: &Transaction, record: &AgentRecord) -> Option<Wait> {
    let (Agent { id, prompts, silent, .. }, runner) = (&record.agent, record.runtime.runner.as_ref()?);
    if let Some(wait) = attach::wait(&record.agent).or_else(|| placement::cut_off(tx, &record.agent.machine)) {
        Some(wait)
    } else if let Some(prompt) = prompts.first() {
        Some(Wait::Prompt { agent: id.clone(), ask: prompt.ask.clone() })
    } else if runner.interrupted && record.kind() != AgentKind::Coordinator && !record.has_waking_message() {
        Some(Wait::Interrupted { agent: id.clone() })
    } else if *silent && !record.is_slot_at_work() {
        Some(Wait::Silent { agent: id.clone() })
    } else {
        wait_for_wip_slot(tx, record)
    }
}

/// A worker gives up its place while it waits for an answer. Gives its wait for another, once it has the answer.
fn follow_place(tx: &mut Transaction, id: &AgentId, wait: Option<&Wait>) -> Option<Wait> {
    let record = tx.agent_record(id);
    let stood_aside = record.runtime.runner.as_ref()?.stands_aside;
    let stands_aside = match wait {
        Some(Wait::Prompt { .. } | Wait::Interrupted { .. }) => {
            stood_aside || (record.kind().is_counted() && gates::may_stand_aside(tx))
        }
        Some(_) => stood_aside,
        None if stood_aside && gates::worker_limit(tx).is_some() => return gates::worker_limit(tx),
        None => false,
    };
    if stands_aside != stood_aside {
        tx.runtime_mut(id).runner.as_mut()?.stands_aside = stands_aside;
    }
    None
}

fn site_to_start(tx: &Transaction, record: &AgentRecord) -> Result<placement::Site, Wait> {
    let AgentRecord { agent, runtime } = record;
    if let Some(why) = runtime.blocked_reason.clone() {
        return Err(Wait::CoordinatorFailing { why });
    }
    let is_unprepared =
        runtime.verdict.is_none() && agent.task.is_some_and(|key| !tx.progress(key).environment.prepared);
    let gate = gates::agent(tx, &agent.role, &agent.harness, &agent.model, agent.task)
        .or_else(|| gates::slot(tx, record))
        .or(is_unprepared.then_some(Wait::Worktree));
    // The WIP slot is asked for last: a wait that showed only with it could make the task give it up again.
    let site = gate.map_or_else(|| placement::of_agent(tx, record), Err)?;
    wait_for_wip_slot(tx, record)
        .or_else(|| gates::worker_limit(tx).filter(|_| record.kind().is_counted()))
        .map_or(Ok(site), Err)
}

/// Its task gave up its slot under `wip_limit` while it waited for the user.
pub fn wait_for_wip_slot(tx: &Transaction, record: &AgentRecord) -> Option<Wait> {
    let lacks_one = |key| tx.task(key).column.counts_toward_wip() && !tx.progress(key).has_wip_slot;
    record.task_in_hand().is_some_and(lacks_one).then(|| gates::wip_limit(tx))
}
