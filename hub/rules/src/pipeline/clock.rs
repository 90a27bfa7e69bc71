//! What time does to a running slot.

use muster_protocol::messages::*;

use super::{SlotRef, signals, slots};
use crate::agents;
use crate::state::{AgentRecord, Awaiting};
use crate::transaction::Transaction;

/// Keeps a running slot's clock, and acts on what time has done to it.
pub(super) fn watch(tx: &mut Transaction, slot_ref: SlotRef) {
    let Some(id) = slot_ref.running_agent(tx) else { return };
    signals::route_questions(tx, slot_ref, &id);
    let record = tx.agent_record(&id);
    let (AgentRecord { agent, runtime }, slot_progress) = (record, slot_ref.progress(tx));
    let (is_guess, has_reported) = (slot_progress.awaiting == Some(Awaiting::Guess), agent.report.is_some());
    let awaits_wrap_up = slot_progress.has_news && !slot_progress.ended_stage && !has_reported;
    let may_rest = slots::stands_by(tx, slot_ref) || awaits_wrap_up || (slot_progress.awaiting.is_some() && !is_guess);
    let is_live = runtime.runner.as_ref().is_some_and(|runner| runner.stop.is_none());
    // The analyzer's guess stops no clock, even if it has put a question in the inbox.
    let is_held = (agent.waiting.is_some() || !agent.prompts.is_empty()) && !is_guess;
    let is_working = is_live && !is_held && (record.is_in_turn() || !may_rest);
    // Between turns, a message is about to end the silence. In a turn, it may be the one that the model never answers.
    let is_silent = agent.silent && (agent.state == AgentState::Working || !record.has_waking_message());

    slots::set_clock(tx, slot_ref, is_working);
    let is_capped = slot_ref.progress(tx).worked >= slots::cap(tx, slot_ref);
    if !is_working || !(is_silent || is_capped) {
        return;
    }
    if has_reported {
        // It is leaving, and its report stands.
        agents::stop(tx, &id);
    } else if is_guess && !is_capped {
        // The analyzer was wrong, or nobody is there to answer. The slot is treated as it would be without one.
        signals::remind(tx, slot_ref, &id);
    } else {
        let state = if is_capped { SlotState::Capped } else { SlotState::Idle };
        signals::take(tx, slot_ref, &id, SlotSignal::Finished { state, words: String::new() });
    }
}
