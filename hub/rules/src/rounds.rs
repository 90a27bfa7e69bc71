//! Bounds the loop in which a worker's report wakes the Coordinator, which sets another worker going.

use muster_protocol::messages::{Fact, Wait};
use muster_protocol::{Refusal, TaskKey, Who};

use crate::refusals::conflict;
use crate::state::TeamInfo;
use crate::transaction::Transaction;

pub const TITLE: &str = "The Coordinator needs your word to go on";
/// For each task, and for all work without one. That is thirty starts in answer to the user, or five of its own accord.
const ALLOWANCE: u32 = 30;
const COST_UNASKED: u32 = 6;

/// Counts one start of a worker or message to one, if the Coordinator is who asks.
pub fn count(tx: &mut Transaction, task: Option<TaskKey>) -> Result<(), Refusal> {
    let Who::Agent(id) = tx.who else { return Ok(()) };
    let cost = if tx.runtime(id).reply_to == Some(Who::User) { 1 } else { COST_UNASKED };
    let used = tx.info.rounds.entry(task.map(String::from).unwrap_or_default()).or_default();
    if *used >= ALLOWANCE {
        let hint = "Tell the user where the work stands, ask how to go on, and end your turn.";
        return Err(conflict("You have set workers going too often without a word from the user.", hint));
    }
    *used += cost;
    if *used >= ALLOWANCE {
        tx.announcements.push(Fact::Alert { task, title: TITLE.into(), text: Wait::CoordinatorLooping.to_string() });
    }
    Ok(())
}

pub fn are_used_up(info: &TeamInfo) -> bool {
    info.rounds.values().any(|used| *used >= ALLOWANCE)
}
