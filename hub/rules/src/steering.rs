//! Keeps what an agent is told while it works, for its slot and for its task.

use muster_protocol::{AgentId, Who};

use crate::transaction::Transaction;
use crate::{guidance, pipeline};

pub fn keep(tx: &mut Transaction, to: &AgentId, said: &str) {
    if let Some(slot_ref) = pipeline::SlotRef::of(tx, to) {
        pipeline::slots::keep_note(tx, slot_ref, tx.who, said);
    }
    if let Some(key) = tx.agent(to).task.filter(|_| tx.runtime(to).edits && *tx.who != Who::Hub) {
        guidance::keep_for_task(tx, key, said, None);
    }
}
