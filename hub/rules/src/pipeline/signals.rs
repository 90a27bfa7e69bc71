//! What moves a slot. Tool calls, markers, the analyzer's verdicts and timeouts all arrive as a `SlotSignal`.

use muster_protocol::messages::*;
use muster_protocol::secrets::scrub;
use muster_protocol::{AgentId, Refusal, TaskKey, Who};

use super::{Place, briefs, is_open, run, slots, stage_mut};
use crate::draft::{Draft, conflict, forbidden, invalid};
use crate::state::{Awaiting, Stop};
use crate::{Reply, messaging, prompts, text};

const MAX_MESSAGE_CHARS: usize = 16_000;
const MAX_EDITED_FILES: usize = 300;
const MAX_OVERLAPS: usize = 30;
/// After this many, a slot's questions go to the user even in full auto.
const MAX_AUTO_ANSWERS: usize = 5;
const MAX_CONSULT_CHARS: usize = 2000;

/// A tool call.
pub fn from_agent(draft: &mut Draft, signal: SlotSignal) -> Result<Reply, Refusal> {
    let Who::Agent(id) = draft.who else { unreachable!("only workers are authorized") };
    if !matches!(signal, SlotSignal::Ask { .. } | SlotSignal::Dispatch { .. } | SlotSignal::StageDone { .. }) {
        return Err(forbidden("An agent signals only `ask`, `dispatch` and `stage_done`.", "Finish with `report`."));
    }
    let place =
        at_work(draft, id).ok_or_else(|| conflict("You are at work in no pipeline's stage.", "End your turn."))?;
    check(draft, place, &signal)?;
    take(draft, place, id, signal);
    Ok(Reply::Nothing)
}

/// What the runner read from the agent's words and tool calls.
pub fn from_runner(draft: &mut Draft, id: &AgentId, signal: SlotSignal) {
    let Some(place) = at_work(draft, id) else { return };
    match check(draft, place, &signal) {
        Ok(()) => take(draft, place, id, signal),
        Err(refusal) => {
            place.log(draft, &Who::Hub, ActivityKind::Error, &format!("a marker was refused. {}", refusal.message));
            // Once only, or an agent that repeats the marker would be woken for ever.
            if draft.agent(id).report.is_none() && !std::mem::replace(&mut place.desk_mut(draft).corrected, true) {
                messaging::wake(draft, id, Some(place.key), format!("Your marker had no effect. {refusal}"));
            }
        }
    }
}

fn at_work(draft: &Draft, id: &AgentId) -> Option<Place> {
    let is_leaving = draft.duty(id).runner.as_ref().is_some_and(|runner| runner.stop == Some(Stop::ForGood));
    Place::of(draft, id).filter(|place| place.get(draft).state == SlotState::Running && !is_leaving)
}

fn check(draft: &Draft, place: Place, signal: &SlotSignal) -> Result<(), Refusal> {
    match signal {
        SlotSignal::Dispatch { .. } | SlotSignal::StageDone { .. } if !place.get(draft).manager => {
            Err(forbidden("Only the stage's manager dispatches, or ends the stage.", "Finish your part with `report`."))
        }
        SlotSignal::Ask { question } => text::required("question", question).map(drop),
        SlotSignal::Dispatch { to, text } => {
            text::required("instruction", text).and(addressees(draft, place, to).map(drop))
        }
        SlotSignal::StageDone { summary } => text::body("summary", summary).map(drop),
        _ => Ok(()),
    }
}

/// A slot that ran out of time or was removed stays so, whatever its manager wants.
fn can_be_told(slot: &SlotRun) -> bool {
    !matches!(slot.state, SlotState::Capped | SlotState::Removed | SlotState::Ended)
}

fn addressees(draft: &Draft, manager: Place, typed: &str) -> Result<Vec<Place>, Refusal> {
    let mut others = manager.others(draft);
    others.retain(|other| can_be_told(other.get(draft)));
    let names = text::some_of(others.iter().map(|other| &other.get(draft).name));
    let name = muster_protocol::ids::slug(typed, 80);
    let has_asked = |other: &Place| matches!(other.desk(draft).awaiting, Some(Awaiting::Manager(_)));
    let is_named = |slot: &SlotRun| slot.name == name || slot.agent.as_ref().is_some_and(|id| id.as_str() == name);
    match name.as_str() {
        "" if others.iter().any(has_asked) => others.retain(has_asked),
        "" | "all" => {}
        _ => others.retain(|other| is_named(other.get(draft))),
    }
    let hint =
        if names.is_empty() { "No other slot is left.".into() } else { format!("Name one of: {names}; or all.") };
    if others.is_empty() { Err(invalid(format!("No slot {typed:.80?} can be given work."), hint)) } else { Ok(others) }
}

fn passed_on(text: &str) -> String {
    text::shorten(&scrub(text.trim()), MAX_MESSAGE_CHARS)
}

pub(super) fn take(draft: &mut Draft, place: Place, id: &AgentId, signal: SlotSignal) {
    let who = Who::Agent(id.clone());
    match signal {
        SlotSignal::Ask { question } => ask(draft, place, id, passed_on(&question)),
        SlotSignal::Dispatch { to, text } => {
            let text = passed_on(&text);
            for other in addressees(draft, place, &to).unwrap_or_default() {
                let line = format!("to {}: {text}", other.get(draft).name);
                place.log(draft, &who, ActivityKind::Handoff, &line);
                slots::tell(
                    draft,
                    other,
                    &who,
                    format!("An instruction from your stage's manager:\n{}", text::quote(&text)),
                );
            }
        }
        SlotSignal::StageDone { summary } => {
            place.log(draft, &who, ActivityKind::Verdict, "ended the stage");
            for other in place.others(draft) {
                let has_reported = other.running_agent(draft).is_some_and(|id| draft.agent(&id).report.is_some());
                if !other.get(draft).state.is_over() && !has_reported {
                    slots::end_as(draft, other, SlotState::Ended);
                }
            }
            place.desk_mut(draft).ended_stage = true;
            let summary = if summary.trim().is_empty() { "It ended the stage.".into() } else { summary };
            take(draft, place, id, SlotSignal::Finished { state: SlotState::Done, words: summary });
        }
        SlotSignal::Finished { .. } if draft.agent(id).report.is_some() => {}
        SlotSignal::Finished { state: state @ (SlotState::Done | SlotState::LooksDone), words } => {
            place.desk_mut(draft).ending_as = (state != SlotState::Done).then_some(state);
            slots::stop_waiting(draft, place, id);
            draft.agent_mut(id).report = Some(Report::done(words));
        }
        SlotSignal::Finished { state, .. } => slots::end_as(draft, place, state),
        SlotSignal::Quiet { last_words } => quiet(draft, place, id, last_words),
        SlotSignal::Question { text } => {
            ask_user(draft, place, id, passed_on(&text));
            place.desk_mut(draft).awaiting = Some(Awaiting::Guess);
        }
        SlotSignal::InProgress => place.desk_mut(draft).awaiting = Some(Awaiting::Guess),
        SlotSignal::Edited { path } => note_edit(draft, place, path),
    }
}

fn ask(draft: &mut Draft, place: Place, id: &AgentId, question: String) {
    let who = Who::Agent(id.clone());
    let manager =
        Place::manager(draft, place.key).filter(|manager| *manager != place && can_be_told(manager.get(draft)));
    // Waking one that is blocked or has failed would wipe out that report.
    let can_answer = |manager: &Place| {
        let slot = manager.get(draft);
        let report = slot.agent.as_ref().and_then(|id| draft.agent(id).report.as_ref());
        let is_stuck = slot.state == SlotState::Failed || report.is_some_and(|it| !it.status.is_finished());
        !manager.desk(draft).ended_stage && (slot.state == SlotState::Pending || !is_stuck)
    };
    let Some(manager) = manager.filter(can_answer) else {
        return ask_user(draft, place, id, question);
    };
    place.log(draft, &who, ActivityKind::Question, &format!("asks the manager: {question}"));
    let letter = briefs::question_for_manager(&place.get(draft).name, &question);
    slots::tell(draft, manager, &who, letter);
    place.desk_mut(draft).awaiting = Some(Awaiting::Manager(question));
}

/// Puts the question in the inbox, as the harness's own questions are.
fn ask_user(draft: &mut Draft, place: Place, id: &AgentId, mut question: String) {
    place.log(draft, &Who::Agent(id.clone()), ActivityKind::Question, &format!("asks: {question}"));
    if let Some(earlier) = &draft.duty(id).question {
        question = text::shorten(&format!("{}\n\n{question}", earlier.ask), MAX_MESSAGE_CHARS);
    }
    slots::stop_waiting(draft, place, id);
    let number = next_number(draft, place.key);
    let ask = Asked::Questions { questions: vec![Question { text: question, options: Vec::new() }] };
    let prompt = Prompt { id: format!("ask-{number}"), ask };
    draft.agent_mut(id).prompts.push(prompt.clone());
    draft.duty_mut(id).question = Some(prompt);
    place.desk_mut(draft).awaiting = Some(Awaiting::User);
}

fn next_number(draft: &mut Draft, key: TaskKey) -> u64 {
    let last = &mut draft.progress_mut(key).last_consult;
    *last += 1;
    *last
}

/// The answer to a question that the hub put in the inbox goes back as a letter.
pub fn answered(draft: &mut Draft, id: &AgentId, from: &Who, answer: &str) {
    if let Some(place) = at_work(draft, id) {
        slots::tell(draft, place, from, answer.to_owned());
        place.desk_mut(draft).reminded = false;
    }
}

/// A question that the manager left unanswered goes to the user, and in full auto one for the user to the analyzer.
pub(super) fn route_questions(draft: &mut Draft, place: Place, id: &AgentId) {
    let manager_is_at_it = |manager: Place| match manager.running_agent(draft) {
        Some(id) => draft.agent_record(&id).is_in_turn() || manager.desk(draft).awaiting == Some(Awaiting::User),
        None => manager.get(draft).state == SlotState::Pending,
    };
    if let Some(Awaiting::Manager(question)) = place.desk(draft).awaiting.clone()
        && !Place::manager(draft, place.key).is_some_and(manager_is_at_it)
        && !draft.agent_record(id).is_in_turn()
        && draft.agent(id).report.is_none()
    {
        ask_user(draft, place, id, question);
    }
    let tried = &place.desk(draft).auto_answered;
    let may_answer = run(draft, place.key).modes.full_auto && draft.settings.analyzer.enabled;
    if !may_answer || tried.len() >= MAX_AUTO_ANSWERS || place.get(draft).consult.is_some() {
        return;
    }
    let untried = draft.agent(id).prompts.iter().find_map(|prompt| match &prompt.ask {
        Asked::Questions { questions } if !tried.contains(&prompt.id) => Some((prompt.id.clone(), questions)),
        _ => None,
    });
    let Some((prompt, questions)) = untried else { return };
    let worded = |asked: &Question| format!("{}\n{}", asked.text, text::bullets(&asked.options));
    let texts = questions.iter().map(|asked| text::shorten(worded(asked).trim_end(), MAX_CONSULT_CHARS)).collect();
    place.desk_mut(draft).auto_answered.push(prompt.clone());
    consult(draft, place, ConsultAbout::Questions { prompt, texts });
}

fn consult(draft: &mut Draft, place: Place, about: ConsultAbout) {
    let id = next_number(draft, place.key);
    place.edit(draft).consult = Some(Consult { id, about });
}

pub fn advise(draft: &mut Draft, Advise { key, consult, advice }: Advise) -> Result<Reply, Refusal> {
    if !is_open(draft.find_task(key)?) {
        return Ok(Reply::Nothing);
    }
    let asked = |place: &Place| place.get(draft).consult.as_ref().is_some_and(|asked| asked.id == consult);
    let Some(place) = Place::all(draft, key).into_iter().find(asked) else { return Ok(Reply::Nothing) };
    let about = place.edit(draft).consult.take().map(|asked| asked.about);
    let Some(id) = place.running_agent(draft).filter(|id| at_work(draft, id).is_some()) else {
        return Ok(Reply::Nothing);
    };
    match (about, advice) {
        (Some(ConsultAbout::Questions { prompt, .. }), Advice::Answers(answers)) => {
            let said = format!("the analyzer's model answered: {}", answers.join("; "));
            let answers = answers.iter().map(|it| format!("(From a small local model, not the user.) {it}")).collect();
            let answer = AnswerPrompt { agent: id, prompt, answer: Answer::Reply { answers } };
            // The user may have been quicker.
            if prompts::answer(draft, answer).is_ok() {
                place.log(draft, &Who::Hub, ActivityKind::Verdict, &said);
            }
        }
        (Some(ConsultAbout::LastWords { .. }), Advice::Signal(signal)) => {
            let verdict = match signal {
                SlotSignal::Question { .. } => "question",
                SlotSignal::InProgress => "in_progress",
                _ => "completion",
            };
            place.log(
                draft,
                &Who::Hub,
                ActivityKind::Verdict,
                &format!("the analyzer reads its last words as {verdict}"),
            );
            take(draft, place, &id, signal);
        }
        (about, advice) => {
            let why = if let Advice::Failed(why) = advice { why } else { String::new() };
            place.log(draft, &Who::Hub, ActivityKind::Error, &format!("the analyzer gave no answer. {why}"));
            if matches!(about, Some(ConsultAbout::LastWords { .. })) {
                remind(draft, place, &id);
            }
        }
    }
    Ok(Reply::Nothing)
}

/// A turn has ended with no signal.
fn quiet(draft: &mut Draft, place: Place, id: &AgentId, last_words: String) {
    let record = draft.agent_record(id);
    if record.agent.report.is_some() || record.has_waking_mail() {
        return;
    }
    slots::set_summary(draft, place, &last_words);
    let desk = place.desk(draft);
    if desk.awaiting.is_some() || slots::stands_by(draft, place) || (place.get(draft).manager && desk.has_news) {
        return;
    }
    if draft.settings.analyzer.enabled && !desk.reminded && !last_words.trim().is_empty() {
        return consult(draft, place, ConsultAbout::LastWords { text: last_words });
    }
    remind(draft, place, id);
}

/// Once. After that the slot is unreported.
pub(super) fn remind(draft: &mut Draft, place: Place, id: &AgentId) {
    slots::stop_waiting(draft, place, id);
    if std::mem::replace(&mut place.desk_mut(draft).reminded, true) {
        return take(draft, place, id, SlotSignal::Finished { state: SlotState::Unreported, words: String::new() });
    }
    place.log(draft, &Who::Hub, ActivityKind::Note, "its turn ended without a report, so it is reminded");
    let reminder = briefs::reminder(draft, place);
    messaging::wake(draft, id, Some(place.key), reminder);
}

/// Once the others are over, the manager hears how they ended, and has the last word.
pub(super) fn have_manager_wrap_up(draft: &mut Draft, key: TaskKey) {
    let Some(manager) = Place::manager(draft, key) else { return };
    let (slot, desk) = (manager.get(draft), manager.desk(draft));
    let is_fit = matches!(slot.state, SlotState::Running | SlotState::Done | SlotState::LooksDone);
    // A manager in its turn may be about to end the stage, and need not be paid for another.
    let is_busy = manager.running_agent(draft).is_some_and(|id| {
        let record = draft.agent_record(&id);
        record.is_in_turn()
            || record.agent.report.is_some()
            || desk.ending_as.is_some()
            || desk.awaiting.as_ref().is_some_and(|awaiting| *awaiting != Awaiting::Guess)
    });
    if !desk.has_news || desk.ended_stage || !is_fit || is_busy || slots::stands_by(draft, manager) {
        return;
    }
    let letter = briefs::wrap_up(draft, manager);
    slots::tell(draft, manager, &Who::Hub, letter);
    let desk = manager.desk_mut(draft);
    (desk.has_news, desk.reminded) = (false, false);
}

fn note_edit(draft: &mut Draft, place: Place, path: String) {
    let edited = &place.desk(draft).edited;
    if edited.contains(&path) || edited.len() >= MAX_EDITED_FILES {
        return;
    }
    place.desk_mut(draft).edited.push(path.clone());
    let rival = place.others(draft).into_iter().find(|other| other.desk(draft).edited.contains(&path));
    let stage = run(draft, place.key).current();
    if let Some(rival) = rival.filter(|_| !stage.overlaps.contains(&path) && stage.overlaps.len() < MAX_OVERLAPS) {
        let (first, second) = (&rival.get(draft).name, &place.get(draft).name);
        let flag =
            format!("In {}, {first} and {second} both edited {path}. One may have undone the other.", stage.name);
        stage_mut(draft, place.key).overlaps.push(path);
        draft.notice(place.key, flag);
    }
}
