//! The agents of a stage's slots: starting one, keeping its clock, and what its end makes of the slot.

use jiff::SignedDuration;
use muster_config::Engine;
use muster_protocol::messages::*;
use muster_protocol::secrets::scrub;
use muster_protocol::{AgentId, Refusal, Role, TaskKey, Who};

use super::{SlotRef, briefs, plan, run, run_mut};
use crate::agents::End;
use crate::briefs::Assignment;
use crate::state::{AgentRecord, Awaiting, TaskRecord};
use crate::transaction::Transaction;
use crate::{agents, gates, mailbox, text};

const SPAN: SignedDuration = SignedDuration::from_mins(1);
const SUMMARY_CHARS: usize = 600;
/// Of what a slot was told, for its next agent. The newest is kept.
const MAX_NOTES_CHARS: usize = 12_000;

/// The slot's own harness if that is installed, else its role's, or the role's second choice at a usage limit.
pub(super) fn engine(tx: &Transaction, slot: &Slot) -> Result<Engine, Refusal> {
    let own = (slot.model.as_deref(), slot.effort.as_deref());
    let roles_harness = tx.settings.roles.get(&slot.role).map(|role| &role.engine.harness);
    let Some(harness) = slot.harness.as_ref().filter(|harness| Some(*harness) != roles_harness) else {
        return agents::engine_for(tx, &slot.role, own);
    };
    match tx.settings.installed.get(harness) {
        Some(engine) => engine.with(own.0, own.1),
        // Its model was meant for the harness that is missing.
        None => agents::engine_for(tx, &slot.role, (None, own.1)),
    }
}

/// Gives what keeps it from starting, unless that is only `wip_limit`.
pub(super) fn start(tx: &mut Transaction, slot_ref: SlotRef) -> Option<Wait> {
    let key = slot_ref.key;
    let slot = plan(tx, key).slots[slot_ref.slot].clone();
    if let Some(waiting) = slot_ref.get(tx).agent.as_ref().and_then(|earlier| crate::attach::wait(tx.agent(earlier))) {
        return Some(waiting);
    }
    let engine = match engine(tx, &slot) {
        Ok(engine) => engine,
        Err(refusal) => return Some(Wait::Misconfigured { why: refusal.to_string() }),
    };
    let gate = gates::pipeline(tx.task(key))
        .or_else(|| gates::agent(tx, &slot.role, &engine.harness, &engine.model, Some(key)));
    if gate.is_some() || !tx.progress(key).has_wip_slot {
        return gate;
    }
    let run = run(tx, key);
    let seat = Seat { stage: run.current().name.clone(), slot: slot.name };
    let assignment = Assignment {
        title: format!("{}: {}", seat.stage, tx.task(key).title),
        brief: briefs::kickoff(tx, slot_ref),
        attachment: tx.progress(key).pipeline.openings[run.stage].file.clone(),
        edits: slot.role != Role::reviewer(),
        seat: Some(seat),
        ..Assignment::default()
    };
    let Engine { harness, model, effort } = engine.clone();
    let id = agents::spawn(tx, slot.role, engine, Some(key), assignment);
    let parts = [harness.as_str(), &model, &effort].into_iter().filter(|part| !part.is_empty());
    slot_ref.log(tx, &Who::Hub, ActivityKind::Spawn, &format!("started {id} ({})", text::some_of(parts)));
    slot_ref.edit(tx).harness = harness;
    seat_agent(tx, slot_ref, id);
    None
}

fn seat_agent(tx: &mut Transaction, slot_ref: SlotRef, id: AgentId) {
    let slot = slot_ref.edit(tx);
    (slot.state, slot.agent) = (SlotState::Running, Some(id.clone()));
    run_mut(tx, slot_ref.key).at_work.push(id);
    let slot_progress = slot_ref.progress_mut(tx);
    (slot_progress.reminded, slot_progress.awaiting, slot_progress.ending_as) = (false, None, None);
    let progress = tx.progress_mut(slot_ref.key);
    (progress.pipeline.released, progress.announced) = (false, None);
}

/// Gives a slot a message, in its running conversation, its finished one, or its next agent's brief.
pub(super) fn tell(tx: &mut Transaction, slot_ref: SlotRef, from: &Who, text: String) {
    // Another agent's message does not answer what it has asked the user.
    let still_asks = matches!(from, Who::Agent(_)) && slot_ref.progress(tx).awaiting == Some(Awaiting::User);
    if let Some(id) = if still_asks { slot_ref.running_agent(tx) } else { reopen(tx, slot_ref) } {
        let task = matches!(from, Who::Agent(_)).then_some(slot_ref.key);
        mailbox::send(
            tx,
            &id,
            Message { id: 0, from: from.clone(), task, text: text.clone(), images: Vec::new() },
            true,
        );
    }
    keep_note(tx, slot_ref, from, &text);
}

pub fn keep_note(tx: &mut Transaction, slot_ref: SlotRef, from: &Who, text: &str) {
    let notes = &mut slot_ref.progress_mut(tx).notes;
    *notes = text::shorten(format!("From {from}:\n{}\n\n{notes}", text::quote(text)).trim_end(), MAX_NOTES_CHARS);
}

/// Sets a slot to work again. Gives its agent if that conversation can go on; otherwise a new one will start.
fn reopen(tx: &mut Transaction, slot_ref: SlotRef) -> Option<AgentId> {
    let slot = slot_ref.get(tx);
    let id = slot.agent.clone().filter(|_| slot.state != SlotState::Pending)?;
    // A manager's own part must still reach the next stage when its last words are only about the others.
    if let Some(summary) = tx.agent(&id).report.as_ref().map(|report| report.summary.clone()) {
        let earlier = &mut slot_ref.progress_mut(tx).earlier_report;
        *earlier = text::shorten(format!("{earlier}\n{summary}").trim_start(), MAX_NOTES_CHARS);
    }
    if slot_ref.get(tx).state == SlotState::Running {
        if agents::is_leaving(tx, &id) {
            return None;
        }
        tx.agent_mut(&id).report = None;
        slot_ref.progress_mut(tx).ending_as = None;
        stop_waiting(tx, slot_ref, &id);
        return Some(id);
    }
    if tx.runtime(&id).session.is_none()
        || tx.runtime(&id).runner.is_some()
        || !tx.progress(slot_ref.key).environment.prepared
    {
        slot_ref.edit(tx).state = SlotState::Pending;
        return None;
    }
    let AgentRecord { agent, runtime } = tx.edit_agent(&id);
    (agent.report, agent.failure, agent.ended_at, agent.state) = (None, None, None, AgentState::Asleep);
    (runtime.verdict, runtime.crash_count) = (None, 0);
    seat_agent(tx, slot_ref, id.clone());
    slot_ref.log(tx, &Who::Hub, ActivityKind::Spawn, &format!("{id} goes on"));
    Some(id)
}

/// Whatever it waited for has been overtaken.
pub(super) fn stop_waiting(tx: &mut Transaction, slot_ref: SlotRef, id: &AgentId) {
    if let Some(question) = tx.runtime_mut(id).question.take() {
        tx.agent_mut(id).prompts.retain(|prompt| prompt.id != question.id);
    }
    slot_ref.edit(tx).consult = None;
    slot_ref.progress_mut(tx).awaiting = None;
}

/// It has reported, or its launch has ended and it will be woken to go on. What it had asked lapses.
pub fn forget_wait(tx: &mut Transaction, id: &AgentId) {
    if let Some(slot_ref) = SlotRef::of(tx, id) {
        stop_waiting(tx, slot_ref, id);
        set_clock(tx, slot_ref, false);
    }
}

/// The user writes to an agent. A slot of the present stage takes that as more work, also once it is over.
pub fn hear_user(tx: &mut Transaction, id: &AgentId) {
    let Some(slot_ref) = SlotRef::of(tx, id) else { return };
    let TaskRecord { task, progress } = tx.task_record(slot_ref.key);
    let is_free = task.column == Column::Working && task.job.is_none() && task.worker.is_none() && !task.deleted;
    let state = slot_ref.get(tx).state;
    let can_go_on = state.is_over() && state != SlotState::Removed && tx.runtime(id).runner.is_none();
    if state == SlotState::Running
        || (can_go_on && is_free && progress.stall.hold.is_none() && progress.requests.job.is_none())
    {
        if state != SlotState::Running {
            slot_ref.progress_mut(tx).worked = SignedDuration::ZERO;
        }
        reopen(tx, slot_ref);
        slot_ref.progress_mut(tx).reminded = false;
    }
}

/// A manager between turns has nothing to do until the others need it.
pub(super) fn stands_by(tx: &Transaction, slot_ref: SlotRef) -> bool {
    slot_ref.get(tx).manager && slot_ref.others(tx).iter().any(|other| !other.get(tx).state.is_over())
}

pub(super) fn cap(tx: &Transaction, slot_ref: SlotRef) -> SignedDuration {
    SignedDuration::from_secs_f64(plan(tx, slot_ref.key).cap_minutes * 60.0)
}

/// Time is booked in short spans, so that a night with the machine off or asleep counts as one of them.
pub(super) fn set_clock(tx: &mut Transaction, slot_ref: SlotRef, runs: bool) {
    let (now, span) = (tx.now, slot_ref.progress(tx).span);
    if span.map_or(!runs, |(_, end)| runs && now < end) {
        return;
    }
    let cap = cap(tx, slot_ref);
    let slot_progress = slot_ref.progress_mut(tx);
    slot_progress.worked += span.map(|(start, end)| now.clamp(start, end).duration_since(start)).unwrap_or_default();
    let left = Some(cap - slot_progress.worked).filter(SignedDuration::is_positive);
    slot_progress.span = runs.then(|| (now, now + left.unwrap_or(SPAN).min(SPAN)));
}

/// Ends a slot as `state`, with no word of its own.
pub(super) fn end_as(tx: &mut Transaction, slot_ref: SlotRef, state: SlotState) {
    match slot_ref.running_agent(tx) {
        Some(id) => {
            slot_ref.progress_mut(tx).ending_as = Some(state);
            stop_waiting(tx, slot_ref, &id);
            set_clock(tx, slot_ref, false);
            agents::stop(tx, &id);
        }
        None => {
            slot_ref.edit(tx).state = state;
            slot_ref.log(tx, &Who::Hub, ActivityKind::Verdict, state.label());
            tell_manager_later(tx, slot_ref);
        }
    }
}

pub(super) fn set_summary(tx: &mut Transaction, slot_ref: SlotRef, words: &str) {
    slot_ref.edit(tx).summary = text::shorten(&scrub(words.trim()), SUMMARY_CHARS);
}

/// A slot's agent has ended, and its processes are gone.
pub fn ended(tx: &mut Transaction, key: TaskKey, agent: &Agent, end: &End) {
    let id = &agent.id;
    let Some(run) = &mut tx.task_mut(key).pipeline else { return };
    run.at_work.retain(|other| other != id);
    let stage = agent.seat.as_ref().map(|seat| seat.stage.as_str()).unwrap_or_default();
    tx.progress_mut(key).inspect = Some(format!("after the stage {stage}"));
    // Not `SlotRef::of`, since the run may have been dropped meanwhile.
    let is_own = |slot_ref: &SlotRef| slot_ref.running_agent(tx).as_ref() == Some(id);
    let Some(slot_ref) = SlotRef::all(tx, key).into_iter().find(is_own) else { return };
    stop_waiting(tx, slot_ref, id);
    set_clock(tx, slot_ref, false);
    let intended = slot_ref.progress_mut(tx).ending_as.take();
    let (state, words) = match (end, &agent.report) {
        (End::Failed(why) | End::Unusable(why), _) if intended.is_none() => (SlotState::Failed, why.clone()),
        // A stop that comes between a report and the end of its turn takes nothing from the report.
        (_, Some(report)) => {
            let state = match report.status {
                ReportStatus::Done | ReportStatus::NoChange => SlotState::Done,
                ReportStatus::Blocked => SlotState::Blocked,
                ReportStatus::Failed => SlotState::Failed,
            };
            (intended.unwrap_or(state), report.summary.clone())
        }
        _ => (intended.unwrap_or(SlotState::Pending), String::new()),
    };
    slot_ref.edit(tx).state = state;
    if !words.is_empty() {
        set_summary(tx, slot_ref, &words);
    }
    let (who, kind, how) = match state {
        SlotState::Pending => (Who::Hub, ActivityKind::Note, "was cut off, and its work is kept"),
        SlotState::Done => (Who::Agent(id.clone()), ActivityKind::Verdict, state.label()),
        SlotState::LooksDone | SlotState::Ended | SlotState::Removed => {
            (Who::Hub, ActivityKind::Verdict, state.label())
        }
        _ => (Who::Hub, ActivityKind::Error, state.label()),
    };
    slot_ref.log(tx, &who, kind, format!("{id} {how}\n{words}").trim_end());
    if state.is_over() {
        tell_manager_later(tx, slot_ref);
    }
}

fn tell_manager_later(tx: &mut Transaction, over: SlotRef) {
    if let Some(manager) = SlotRef::manager(tx, over.key).filter(|manager| *manager != over) {
        manager.progress_mut(tx).has_news = true;
    }
}
