//! What can hold up the start of work.

use muster_protocol::messages::*;
use muster_protocol::{Harness, Role, TaskKey};

use crate::state::AgentRecord;
use crate::transaction::Transaction;
use crate::{placement, spending, trust};

/// Beyond `wip_limit`, for git-coders and for workers that are started by hand.
const SPARE_WORKERS: usize = 2;
/// Each worker that waits for the user keeps its process. Beyond this many, they hold places after all.
const MAX_STANDING_ASIDE: usize = 16;

/// What a task does next.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Someone is at it, or nothing is to be done.
    Busy,
    Waits(Wait),
    WantsWipSlot,
}

/// Holds agents, the project's commands and git steps alike.
pub fn team(tx: &Transaction) -> Option<Wait> {
    let paused = tx.info.paused.then_some(Wait::TeamPaused);
    trust::distrust(tx).or(paused).or(tx.info.removed.then_some(Wait::WorkspaceRemoved))
}

/// Holds the start of an agent on `harness`.
pub fn agent(tx: &Transaction, role: &Role, harness: &Harness, model: &str, task: Option<TaskKey>) -> Option<Wait> {
    team(tx).or_else(|| spending::cap_reached(tx, task)).or_else(|| placement::limit(tx, role, harness, model))
}

pub fn may_stand_aside(tx: &Transaction) -> bool {
    let runners = tx.live_agents().into_iter().filter_map(|id| tx.runtime(&id).runner.as_ref());
    runners.filter(|runner| runner.stands_aside).count() < MAX_STANDING_ASIDE
}

pub fn worker_limit(tx: &Transaction) -> Option<Wait> {
    let records = tx.live_agents().into_iter().map(|id| tx.agent_record(&id));
    let runners =
        records.filter(|record| record.kind().is_counted()).filter_map(|record| record.runtime.runner.as_ref());
    let limit = tx.settings.team.wip_limit + SPARE_WORKERS;
    (runners.filter(|runner| !runner.stands_aside).count() >= limit).then_some(Wait::WorkerLimit { limit })
}

pub fn wip_limit(tx: &Transaction) -> Wait {
    Wait::WipLimit { limit: tx.settings.team.wip_limit }
}

pub fn pipeline(task: &Task) -> Option<Wait> {
    task.pipeline.as_ref().is_some_and(|run| run.state == PipelineState::Paused).then_some(Wait::PipelinePaused)
}

/// The pause of the pipeline in which the agent is at work.
pub fn slot(tx: &Transaction, record: &AgentRecord) -> Option<Wait> {
    record.agent.task.filter(|_| record.is_slot_at_work()).and_then(|key| pipeline(tx.task(key)))
}
