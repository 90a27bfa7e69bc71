//! The agents of a stage's slots: starting one, keeping its clock, and what its end makes of the slot.

use jiff::SignedDuration;
use muster_protocol::messages::*;
use muster_protocol::secrets::scrub;
use muster_protocol::{AgentId, Refusal, Role, TaskKey, Who};

use super::{Place, briefs, paused, plan, run, run_mut, signals};
use crate::agents::Assignment;
use crate::draft::Draft;
use crate::results::End;
use crate::state::{AgentRecord, Awaiting, TaskRecord};
use crate::{agents, gates, messaging, text};
use muster_config::Engine;

const SPAN: SignedDuration = SignedDuration::from_mins(1);
const SUMMARY_CHARS: usize = 600;
/// Of what a slot was told, for its next agent. The newest is kept.
const MAX_NOTES_CHARS: usize = 12_000;

/// The slot's own harness if that is installed, else its role's, or the role's second choice at a usage limit.
pub(super) fn engine(draft: &Draft, slot: &Slot) -> Result<Engine, Refusal> {
    let own = (slot.model.as_deref(), slot.effort.as_deref());
    let roles_harness = draft.settings.roles.get(&slot.role).map(|role| &role.engine.harness);
    let Some(harness) = slot.harness.as_ref().filter(|harness| Some(*harness) != roles_harness) else {
        return agents::engine_for(draft, &slot.role, own);
    };
    match draft.settings.installed.get(harness) {
        Some(engine) => engine.with(own.0, own.1),
        // Its model was meant for the harness that is missing.
        None => agents::engine_for(draft, &slot.role, (None, own.1)),
    }
}

/// Gives what keeps it from starting, unless that is only the want of a place.
pub(super) fn start(draft: &mut Draft, place: Place) -> Option<Waiting> {
    let key = place.key;
    let slot = plan(draft, key).slots[place.slot].clone();
    if let Some(waiting) = place.get(draft).agent.as_ref().and_then(|earlier| crate::attach::wait(draft.agent(earlier)))
    {
        return Some(waiting);
    }
    let engine = match engine(draft, &slot) {
        Ok(engine) => engine,
        Err(refusal) => return Some(gates::waiting(WaitingOn::User, refusal.to_string())),
    };
    let gate = paused(draft.task(key)).or_else(|| gates::agent(draft, &engine.harness, Some(key)));
    if gate.is_some() || !draft.progress(key).has_place {
        return gate;
    }
    let run = run(draft, key);
    let seat = Seat { stage: run.current().name.clone(), slot: slot.name };
    let assignment = Assignment {
        title: format!("{}: {}", seat.stage, draft.task(key).title),
        brief: briefs::kickoff(draft, place),
        attachment: draft.progress(key).openings[run.stage].file.clone(),
        edits: slot.role != Role::reviewer(),
        seat: Some(seat),
        ..Assignment::default()
    };
    let Engine { harness, model, effort } = engine.clone();
    let id = agents::spawn(draft, slot.role, engine, Some(key), assignment);
    let parts = [harness.as_str(), &model, &effort].into_iter().filter(|part| !part.is_empty());
    place.log(draft, &Who::Hub, ActivityKind::Spawn, &format!("started {id} ({})", text::some_of(parts)));
    place.edit(draft).harness = harness;
    seat_agent(draft, place, id);
    None
}

fn seat_agent(draft: &mut Draft, place: Place, id: AgentId) {
    let slot = place.edit(draft);
    (slot.state, slot.agent) = (SlotState::Running, Some(id.clone()));
    run_mut(draft, place.key).at_work.push(id);
    let desk = place.desk_mut(draft);
    (desk.reminded, desk.awaiting, desk.ending_as) = (false, None, None);
    let progress = draft.progress_mut(place.key);
    (progress.released, progress.announced) = (false, None);
}

/// Gives a slot a message, in its running conversation, its finished one, or its next agent's brief.
pub(super) fn tell(draft: &mut Draft, place: Place, from: &Who, text: String) {
    // Another agent's message does not answer what it has asked the user.
    let still_asks = matches!(from, Who::Agent(_)) && place.desk(draft).awaiting == Some(Awaiting::User);
    if let Some(id) = if still_asks { place.running_agent(draft) } else { reopen(draft, place) } {
        let task = matches!(from, Who::Agent(_)).then_some(place.key);
        messaging::send(
            draft,
            &id,
            Letter { id: 0, from: from.clone(), task, text: text.clone(), images: Vec::new() },
            true,
        );
    }
    keep_note(draft, place, from, &text);
}

pub fn keep_note(draft: &mut Draft, place: Place, from: &Who, text: &str) {
    let notes = &mut place.desk_mut(draft).notes;
    *notes = text::shorten(format!("From {from}:\n{}\n\n{notes}", text::quote(text)).trim_end(), MAX_NOTES_CHARS);
}

/// Sets a slot to work again. Gives its agent if that conversation can go on; otherwise a new one will start.
fn reopen(draft: &mut Draft, place: Place) -> Option<AgentId> {
    let slot = place.get(draft);
    let id = slot.agent.clone().filter(|_| slot.state != SlotState::Pending)?;
    // A manager's own part must still reach the next stage when its last words are only about the others.
    if let Some(summary) = draft.agent(&id).report.as_ref().map(|report| report.summary.clone()) {
        let earlier = &mut place.desk_mut(draft).earlier_report;
        *earlier = text::shorten(format!("{earlier}\n{summary}").trim_start(), MAX_NOTES_CHARS);
    }
    if place.get(draft).state == SlotState::Running {
        let is_leaving =
            draft.duty(&id).runner.as_ref().is_some_and(|runner| runner.stop == Some(crate::state::Stop::ForGood));
        if is_leaving {
            return None;
        }
        draft.agent_mut(&id).report = None;
        place.desk_mut(draft).ending_as = None;
        stop_waiting(draft, place, &id);
        return Some(id);
    }
    if draft.duty(&id).session.is_none() || draft.duty(&id).runner.is_some() || !draft.progress(place.key).prepared {
        place.edit(draft).state = SlotState::Pending;
        return None;
    }
    let AgentRecord { agent, duty } = draft.edit_agent(&id);
    (agent.report, agent.failure, agent.ended_at, agent.state) = (None, None, None, AgentState::Asleep);
    (duty.verdict, duty.mishaps) = (None, 0);
    seat_agent(draft, place, id.clone());
    place.log(draft, &Who::Hub, ActivityKind::Spawn, &format!("{id} goes on"));
    Some(id)
}

/// Whatever it waited for has been overtaken.
pub(super) fn stop_waiting(draft: &mut Draft, place: Place, id: &AgentId) {
    if let Some(question) = draft.duty_mut(id).question.take() {
        draft.agent_mut(id).prompts.retain(|prompt| prompt.id != question.id);
    }
    place.edit(draft).consult = None;
    place.desk_mut(draft).awaiting = None;
}

/// It has reported, or its launch has ended and it will be woken to go on. What it had asked lapses.
pub fn forget_wait(draft: &mut Draft, id: &AgentId) {
    if let Some(place) = Place::of(draft, id) {
        stop_waiting(draft, place, id);
        set_clock(draft, place, false);
    }
}

/// The user writes to an agent. A slot of the present stage takes that as more work, also once it is over.
pub fn hear_user(draft: &mut Draft, id: &AgentId) {
    let Some(place) = Place::of(draft, id) else { return };
    let TaskRecord { task, progress } = draft.task_record(place.key);
    let is_free = task.column == Column::Working && task.job.is_none() && task.worker.is_none() && !task.deleted;
    let state = place.get(draft).state;
    let can_go_on = state.is_over() && state != SlotState::Removed && draft.duty(id).runner.is_none();
    if state == SlotState::Running || (can_go_on && is_free && progress.hold.is_none() && progress.errand.is_none()) {
        if state != SlotState::Running {
            place.desk_mut(draft).worked = SignedDuration::ZERO;
        }
        reopen(draft, place);
        place.desk_mut(draft).reminded = false;
    }
}

/// A manager between turns has nothing to do until the others need it.
pub(super) fn stands_by(draft: &Draft, place: Place) -> bool {
    place.get(draft).manager && place.others(draft).iter().any(|other| !other.get(draft).state.is_over())
}

/// Keeps a running slot's clock, and acts on what time has done to it.
pub(super) fn watch(draft: &mut Draft, place: Place) {
    let Some(id) = place.running_agent(draft) else { return };
    signals::route_questions(draft, place, &id);
    let record = draft.agent_record(&id);
    let (AgentRecord { agent, duty }, desk) = (record, place.desk(draft));
    let (is_guess, has_reported) = (desk.awaiting == Some(Awaiting::Guess), agent.report.is_some());
    let awaits_wrap_up = desk.has_news && !desk.ended_stage && !has_reported;
    let may_rest = stands_by(draft, place) || awaits_wrap_up || (desk.awaiting.is_some() && !is_guess);
    let is_live = duty.runner.as_ref().is_some_and(|runner| runner.stop.is_none());
    // The analyzer's guess stops no clock, even if it has put a question in the inbox.
    let is_held = (agent.waiting.is_some() || !agent.prompts.is_empty()) && !is_guess;
    let is_working = is_live && !is_held && (record.is_in_turn() || !may_rest);
    // Between turns, a letter is about to end the silence. In a turn, it may be the one that the model never answers.
    let is_silent = agent.silent && (agent.state == AgentState::Working || !record.has_waking_mail());

    set_clock(draft, place, is_working);
    let is_capped = place.desk(draft).worked >= cap(draft, place);
    if !is_working || !(is_silent || is_capped) {
        return;
    }
    if has_reported {
        // It is leaving, and its report stands.
        agents::dismiss(draft, &id);
    } else if is_guess && !is_capped {
        // The analyzer was wrong, or nobody is there to answer. The slot is treated as it would be without one.
        signals::remind(draft, place, &id);
    } else {
        let state = if is_capped { SlotState::Capped } else { SlotState::Idle };
        signals::take(draft, place, &id, SlotSignal::Finished { state, words: String::new() });
    }
}

fn cap(draft: &Draft, place: Place) -> SignedDuration {
    SignedDuration::from_secs_f64(plan(draft, place.key).cap_minutes * 60.0)
}

/// Time is booked in short spans, so that a night with the machine off or asleep counts as one of them.
fn set_clock(draft: &mut Draft, place: Place, runs: bool) {
    let (now, span) = (draft.now, place.desk(draft).span);
    if span.map_or(!runs, |(_, end)| runs && now < end) {
        return;
    }
    let cap = cap(draft, place);
    let desk = place.desk_mut(draft);
    desk.worked += span.map(|(start, end)| now.clamp(start, end).duration_since(start)).unwrap_or_default();
    let left = Some(cap - desk.worked).filter(SignedDuration::is_positive);
    desk.span = runs.then(|| (now, now + left.unwrap_or(SPAN).min(SPAN)));
}

/// Ends a slot as `state`, with no word of its own.
pub(super) fn end_as(draft: &mut Draft, place: Place, state: SlotState) {
    match place.running_agent(draft) {
        Some(id) => {
            place.desk_mut(draft).ending_as = Some(state);
            stop_waiting(draft, place, &id);
            set_clock(draft, place, false);
            agents::dismiss(draft, &id);
        }
        None => {
            place.edit(draft).state = state;
            place.log(draft, &Who::Hub, ActivityKind::Verdict, state.label());
            tell_manager_later(draft, place);
        }
    }
}

pub(super) fn set_summary(draft: &mut Draft, place: Place, words: &str) {
    place.edit(draft).summary = text::shorten(&scrub(words.trim()), SUMMARY_CHARS);
}

/// A slot's agent has ended, and its processes are gone.
pub fn ended(draft: &mut Draft, key: TaskKey, agent: &Agent, end: &End) {
    let id = &agent.id;
    let Some(run) = &mut draft.task_mut(key).pipeline else { return };
    run.at_work.retain(|other| other != id);
    let stage = agent.seat.as_ref().map(|seat| seat.stage.as_str()).unwrap_or_default();
    draft.progress_mut(key).inspect = Some(format!("after the stage {stage}"));
    // Not `Place::of`, since the run may have been dropped meanwhile.
    let is_own = |place: &Place| place.running_agent(draft).as_ref() == Some(id);
    let Some(place) = Place::all(draft, key).into_iter().find(is_own) else { return };
    stop_waiting(draft, place, id);
    set_clock(draft, place, false);
    let intended = place.desk_mut(draft).ending_as.take();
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
    place.edit(draft).state = state;
    if !words.is_empty() {
        set_summary(draft, place, &words);
    }
    let (who, kind, how) = match state {
        SlotState::Pending => (Who::Hub, ActivityKind::Note, "was cut off, and its work is kept"),
        SlotState::Done => (Who::Agent(id.clone()), ActivityKind::Verdict, state.label()),
        SlotState::LooksDone | SlotState::Ended | SlotState::Removed => {
            (Who::Hub, ActivityKind::Verdict, state.label())
        }
        _ => (Who::Hub, ActivityKind::Error, state.label()),
    };
    place.log(draft, &who, kind, format!("{id} {how}\n{words}").trim_end());
    if state.is_over() {
        tell_manager_later(draft, place);
    }
}

fn tell_manager_later(draft: &mut Draft, over: Place) {
    if let Some(manager) = Place::manager(draft, over.key).filter(|manager| *manager != over) {
        manager.desk_mut(draft).has_news = true;
    }
}
