//! What moves a slot. Tool calls, markers, the analyzer's verdicts and timeouts all arrive as a `SlotSignal`.

use muster_protocol::messages::*;
use muster_protocol::secrets::scrub;
use muster_protocol::{AgentId, Refusal, TaskKey, Who};

use super::{SlotRef, briefs, run, slots, stage_mut};
use crate::refusals::{conflict, forbidden, invalid};
use crate::state::Awaiting;
use crate::transaction::Transaction;
use crate::{Reply, agents, mailbox, text};

const MAX_MESSAGE_CHARS: usize = 16_000;
const MAX_EDITED_FILES: usize = 300;
const MAX_OVERLAPS: usize = 30;
/// After this many, a slot's questions go to the user even in full auto.
const MAX_AUTO_ANSWERS: usize = 5;
/// Questions and instructions that one slot may send in a stage, so that no two keep each other going.
const MAX_EXCHANGES: u32 = 25;
const MAX_CONSULT_CHARS: usize = 2000;

/// A tool call.
pub fn from_agent(tx: &mut Transaction, signal: SlotSignal) -> Result<Reply, Refusal> {
    let Who::Agent(id) = tx.who else { unreachable!("only workers are authorized") };
    if !matches!(signal, SlotSignal::Ask { .. } | SlotSignal::Dispatch { .. } | SlotSignal::StageDone { .. }) {
        return Err(forbidden("An agent signals only `ask`, `dispatch` and `stage_done`.", "Finish with `report`."));
    }
    let slot_ref =
        at_work(tx, id).ok_or_else(|| conflict("You are at work in no pipeline's stage.", "End your turn."))?;
    check(tx, slot_ref, &signal)?;
    take(tx, slot_ref, id, signal);
    Ok(Reply::Nothing)
}

/// What the runner read from the agent's words and tool calls.
pub fn from_runner(tx: &mut Transaction, id: &AgentId, signal: SlotSignal) {
    let Some(slot_ref) = at_work(tx, id) else { return };
    match check(tx, slot_ref, &signal) {
        Ok(()) => take(tx, slot_ref, id, signal),
        Err(refusal) => {
            slot_ref.log(tx, &Who::Hub, ActivityKind::Error, &format!("a marker was refused. {}", refusal.message));
            // Once only, or an agent that repeats the marker would be woken for ever.
            if tx.agent(id).report.is_none() && !std::mem::replace(&mut slot_ref.progress_mut(tx).corrected, true) {
                mailbox::wake(tx, id, Some(slot_ref.key), format!("Your marker had no effect. {refusal}"));
            }
        }
    }
}

fn at_work(tx: &Transaction, id: &AgentId) -> Option<SlotRef> {
    let is_leaving = agents::is_leaving(tx, id);
    SlotRef::of(tx, id).filter(|slot_ref| slot_ref.get(tx).state == SlotState::Running && !is_leaving)
}

fn check(tx: &Transaction, slot_ref: SlotRef, signal: &SlotSignal) -> Result<(), Refusal> {
    match signal {
        SlotSignal::Dispatch { .. } | SlotSignal::StageDone { .. } if !slot_ref.get(tx).manager => {
            Err(forbidden("Only the stage's manager dispatches, or ends the stage.", "Finish your part with `report`."))
        }
        SlotSignal::Ask { .. } | SlotSignal::Dispatch { .. } if slot_ref.progress(tx).exchanges >= MAX_EXCHANGES => {
            Err(conflict(
                format!("You have sent {MAX_EXCHANGES} questions or instructions in this stage."),
                "Finish with `report`: `blocked` asks the user.",
            ))
        }
        SlotSignal::Ask { question } => text::required("question", question).map(drop),
        SlotSignal::Dispatch { to, text } => {
            text::required("instruction", text).and(addressees(tx, slot_ref, to).map(drop))
        }
        SlotSignal::StageDone { summary } => text::body("summary", summary).map(drop),
        _ => Ok(()),
    }
}

/// A slot that ran out of time or was removed stays so, whatever its manager wants.
fn can_be_told(slot: &SlotRun) -> bool {
    !matches!(slot.state, SlotState::Capped | SlotState::Removed | SlotState::Ended)
}

fn addressees(tx: &Transaction, manager: SlotRef, typed: &str) -> Result<Vec<SlotRef>, Refusal> {
    let mut others = manager.others(tx);
    others.retain(|other| can_be_told(other.get(tx)));
    let names = text::some_of(others.iter().map(|other| &other.get(tx).name));
    let name = muster_protocol::ids::slug(typed, 80);
    let has_asked = |other: &SlotRef| matches!(other.progress(tx).awaiting, Some(Awaiting::Manager(_)));
    let is_named = |slot: &SlotRun| slot.name == name || slot.agent.as_ref().is_some_and(|id| id.as_str() == name);
    match name.as_str() {
        "" if others.iter().any(has_asked) => others.retain(has_asked),
        "" | "all" => {}
        _ => others.retain(|other| is_named(other.get(tx))),
    }
    let hint =
        if names.is_empty() { "No other slot is left.".into() } else { format!("Name one of: {names}; or all.") };
    if others.is_empty() { Err(invalid(format!("No slot {typed:.80?} can be given work."), hint)) } else { Ok(others) }
}

fn passed_on(text: &str) -> String {
    text::shorten(&scrub(text.trim()), MAX_MESSAGE_CHARS)
}

pub(super) fn take(tx: &mut Transaction, slot_ref: SlotRef, id: &AgentId, signal: SlotSignal) {
    let who = Who::Agent(id.clone());
    if matches!(signal, SlotSignal::Ask { .. } | SlotSignal::Dispatch { .. }) {
        slot_ref.progress_mut(tx).exchanges += 1;
    }
    match signal {
        SlotSignal::Ask { question } => ask(tx, slot_ref, id, passed_on(&question)),
        SlotSignal::Dispatch { to, text } => {
            let text = text::shorten(&muster_protocol::secrets::mask(text.trim()), MAX_MESSAGE_CHARS);
            for other in addressees(tx, slot_ref, &to).unwrap_or_default() {
                let line = format!("to {}: {text}", other.get(tx).name);
                slot_ref.log(tx, &who, ActivityKind::Handoff, &line);
                slots::tell(
                    tx,
                    other,
                    &who,
                    format!("An instruction from your stage's manager:\n{}", text::quote(&text)),
                );
            }
        }
        SlotSignal::StageDone { summary } => {
            slot_ref.log(tx, &who, ActivityKind::Verdict, "ended the stage");
            for other in slot_ref.others(tx) {
                let has_reported = other.running_agent(tx).is_some_and(|id| tx.agent(&id).report.is_some());
                if !other.get(tx).state.is_over() && !has_reported {
                    slots::end_as(tx, other, SlotState::Ended);
                }
            }
            slot_ref.progress_mut(tx).ended_stage = true;
            let summary = if summary.trim().is_empty() { "It ended the stage.".into() } else { summary };
            take(tx, slot_ref, id, SlotSignal::Finished { state: SlotState::Done, words: summary });
        }
        SlotSignal::Finished { .. } if tx.agent(id).report.is_some() => {}
        SlotSignal::Finished { state: state @ (SlotState::Done | SlotState::LooksDone), words } => {
            slot_ref.progress_mut(tx).ending_as = (state != SlotState::Done).then_some(state);
            slots::stop_waiting(tx, slot_ref, id);
            tx.agent_mut(id).report = Some(Report::done(words));
        }
        SlotSignal::Finished { state, .. } => slots::end_as(tx, slot_ref, state),
        SlotSignal::Quiet { last_words } => quiet(tx, slot_ref, id, last_words),
        SlotSignal::Question { text } => {
            ask_user(tx, slot_ref, id, passed_on(&text));
            slot_ref.progress_mut(tx).awaiting = Some(Awaiting::Guess);
        }
        SlotSignal::InProgress => slot_ref.progress_mut(tx).awaiting = Some(Awaiting::Guess),
        SlotSignal::Edited { path } => note_edit(tx, slot_ref, path),
    }
}

fn ask(tx: &mut Transaction, slot_ref: SlotRef, id: &AgentId, question: String) {
    let who = Who::Agent(id.clone());
    let manager =
        SlotRef::manager(tx, slot_ref.key).filter(|manager| *manager != slot_ref && can_be_told(manager.get(tx)));
    // Waking one that is blocked or has failed would wipe out that report.
    let can_answer = |manager: &SlotRef| {
        let slot = manager.get(tx);
        let report = slot.agent.as_ref().and_then(|id| tx.agent(id).report.as_ref());
        let is_stuck = slot.state == SlotState::Failed || report.is_some_and(|it| !it.status.is_finished());
        !manager.progress(tx).ended_stage && (slot.state == SlotState::Pending || !is_stuck)
    };
    let Some(manager) = manager.filter(can_answer) else {
        return ask_user(tx, slot_ref, id, question);
    };
    slot_ref.log(tx, &who, ActivityKind::Question, &format!("asks the manager: {question}"));
    let message = briefs::question_for_manager(&slot_ref.get(tx).name, &question);
    slots::tell(tx, manager, &who, message);
    slot_ref.progress_mut(tx).awaiting = Some(Awaiting::Manager(question));
}

/// Puts the question in the inbox, as the harness's own questions are.
fn ask_user(tx: &mut Transaction, slot_ref: SlotRef, id: &AgentId, mut question: String) {
    slot_ref.log(tx, &Who::Agent(id.clone()), ActivityKind::Question, &format!("asks: {question}"));
    if let Some(earlier) = &tx.runtime(id).question {
        question = text::shorten(&format!("{}\n\n{question}", earlier.ask), MAX_MESSAGE_CHARS);
    }
    slots::stop_waiting(tx, slot_ref, id);
    let number = next_number(tx, slot_ref.key);
    let ask = Asked::Questions { questions: vec![Question { text: question, ..Question::default() }] };
    let prompt = Prompt { id: format!("ask-{number}"), ask };
    tx.agent_mut(id).prompts.push(prompt.clone());
    tx.runtime_mut(id).question = Some(prompt);
    slot_ref.progress_mut(tx).awaiting = Some(Awaiting::User);
}

fn next_number(tx: &mut Transaction, key: TaskKey) -> u64 {
    let last = &mut tx.progress_mut(key).pipeline.last_consult;
    *last += 1;
    *last
}

/// The answer to a question that the hub put in the inbox goes back as a message.
pub fn answered(tx: &mut Transaction, id: &AgentId, from: &Who, answer: &str) {
    if let Some(slot_ref) = at_work(tx, id) {
        slots::tell(tx, slot_ref, from, answer.to_owned());
        slot_ref.progress_mut(tx).reminded = false;
    }
}

/// A question that the manager left unanswered goes to the user, and in full auto one for the user to the analyzer.
pub(super) fn route_questions(tx: &mut Transaction, slot_ref: SlotRef, id: &AgentId) {
    let manager_is_at_it = |manager: SlotRef| match manager.running_agent(tx) {
        Some(id) => tx.agent_record(&id).is_in_turn() || manager.progress(tx).awaiting == Some(Awaiting::User),
        None => manager.get(tx).state == SlotState::Pending,
    };
    if let Some(Awaiting::Manager(question)) = slot_ref.progress(tx).awaiting.clone()
        && !SlotRef::manager(tx, slot_ref.key).is_some_and(manager_is_at_it)
        && !tx.agent_record(id).is_in_turn()
        && tx.agent(id).report.is_none()
    {
        ask_user(tx, slot_ref, id, question);
    }
    let tried = &slot_ref.progress(tx).auto_answered;
    let may_answer = run(tx, slot_ref.key).modes.full_auto && tx.settings.analyzer.enabled;
    if !may_answer || tried.len() >= MAX_AUTO_ANSWERS || slot_ref.get(tx).consult.is_some() {
        return;
    }
    let untried = tx.agent(id).prompts.iter().find_map(|prompt| match &prompt.ask {
        Asked::Questions { questions } if !tried.contains(&prompt.id) => Some((prompt.id.clone(), questions)),
        _ => None,
    });
    let Some((prompt, questions)) = untried else { return };
    let worded = |asked: &Question| format!("{}\n{}", asked.text, text::bullets(&asked.options));
    let texts = questions.iter().map(|asked| text::shorten(worded(asked).trim_end(), MAX_CONSULT_CHARS)).collect();
    slot_ref.progress_mut(tx).auto_answered.push(prompt.clone());
    consult(tx, slot_ref, ConsultAbout::Questions { prompt, texts });
}

fn consult(tx: &mut Transaction, slot_ref: SlotRef, about: ConsultAbout) {
    let id = next_number(tx, slot_ref.key);
    slot_ref.edit(tx).consult = Some(Consult { id, about });
}

/// Gives the analyzer's answer to a slot's question, for the caller to pass on as any answer is.
pub fn advise(
    tx: &mut Transaction,
    Advise { key, consult, advice }: Advise,
) -> Option<(SlotRef, AnswerPrompt, String)> {
    tx.find_task(key).ok().filter(|task| task.has_open_pipeline())?;
    let asked = |slot_ref: &SlotRef| slot_ref.get(tx).consult.as_ref().is_some_and(|asked| asked.id == consult);
    let slot_ref = SlotRef::all(tx, key).into_iter().find(asked)?;
    let about = slot_ref.edit(tx).consult.take().map(|asked| asked.about);
    let id = slot_ref.running_agent(tx).filter(|id| at_work(tx, id).is_some())?;
    match (about, advice) {
        (Some(ConsultAbout::Questions { prompt, .. }), Advice::Answers(answers)) => {
            let said = format!("the analyzer's model answered: {}", answers.join("; "));
            let answers = answers.iter().map(|it| format!("(From a small local model, not the user.) {it}")).collect();
            return Some((slot_ref, AnswerPrompt { agent: id, prompt, answer: Answer::Reply { answers } }, said));
        }
        (Some(ConsultAbout::LastWords { .. }), Advice::Signal(signal)) => {
            let verdict = match signal {
                SlotSignal::Question { .. } => "question",
                SlotSignal::InProgress => "in_progress",
                _ => "completion",
            };
            slot_ref.log(
                tx,
                &Who::Hub,
                ActivityKind::Verdict,
                &format!("the analyzer reads its last words as {verdict}"),
            );
            take(tx, slot_ref, &id, signal);
        }
        (about, advice) => {
            let why = if let Advice::Failed(why) = advice { why } else { String::new() };
            slot_ref.log(tx, &Who::Hub, ActivityKind::Error, &format!("the analyzer gave no answer. {why}"));
            if matches!(about, Some(ConsultAbout::LastWords { .. })) {
                remind(tx, slot_ref, &id);
            }
        }
    }
    None
}

/// A turn has ended with no signal.
fn quiet(tx: &mut Transaction, slot_ref: SlotRef, id: &AgentId, last_words: String) {
    let record = tx.agent_record(id);
    if record.agent.report.is_some() || record.has_waking_message() {
        return;
    }
    slots::set_summary(tx, slot_ref, &last_words);
    let slot_progress = slot_ref.progress(tx);
    if slot_progress.awaiting.is_some()
        || slots::stands_by(tx, slot_ref)
        || (slot_ref.get(tx).manager && slot_progress.has_news)
    {
        return;
    }
    if tx.settings.analyzer.enabled && !slot_progress.reminded && !last_words.trim().is_empty() {
        return consult(tx, slot_ref, ConsultAbout::LastWords { text: last_words });
    }
    remind(tx, slot_ref, id);
}

/// Once. After that the slot is unreported.
pub(super) fn remind(tx: &mut Transaction, slot_ref: SlotRef, id: &AgentId) {
    slots::stop_waiting(tx, slot_ref, id);
    if std::mem::replace(&mut slot_ref.progress_mut(tx).reminded, true) {
        return take(tx, slot_ref, id, SlotSignal::Finished { state: SlotState::Unreported, words: String::new() });
    }
    slot_ref.log(tx, &Who::Hub, ActivityKind::Note, "its turn ended without a report, so it is reminded");
    let reminder = briefs::reminder(tx, slot_ref);
    mailbox::wake(tx, id, Some(slot_ref.key), reminder);
}

/// Once the others are over, the manager hears how they ended, and has the last word.
pub(super) fn have_manager_wrap_up(tx: &mut Transaction, key: TaskKey) {
    let Some(manager) = SlotRef::manager(tx, key) else { return };
    let (slot, slot_progress) = (manager.get(tx), manager.progress(tx));
    let is_fit = matches!(slot.state, SlotState::Running | SlotState::Done | SlotState::LooksDone);
    // A manager in its turn may be about to end the stage, and need not be paid for another.
    let is_busy = manager.running_agent(tx).is_some_and(|id| {
        let record = tx.agent_record(&id);
        record.is_in_turn()
            || record.agent.report.is_some()
            || slot_progress.ending_as.is_some()
            || slot_progress.awaiting.as_ref().is_some_and(|awaiting| *awaiting != Awaiting::Guess)
    });
    if !slot_progress.has_news || slot_progress.ended_stage || !is_fit || is_busy || slots::stands_by(tx, manager) {
        return;
    }
    let message = briefs::wrap_up(tx, manager);
    slots::tell(tx, manager, &Who::Hub, message);
    let slot_progress = manager.progress_mut(tx);
    (slot_progress.has_news, slot_progress.reminded) = (false, false);
}

fn note_edit(tx: &mut Transaction, slot_ref: SlotRef, path: String) {
    let edited = &slot_ref.progress(tx).edited;
    if edited.contains(&path) || edited.len() >= MAX_EDITED_FILES {
        return;
    }
    slot_ref.progress_mut(tx).edited.push(path.clone());
    let rival = slot_ref.others(tx).into_iter().find(|other| other.progress(tx).edited.contains(&path));
    let stage = run(tx, slot_ref.key).current();
    if let Some(rival) = rival.filter(|_| !stage.overlaps.contains(&path) && stage.overlaps.len() < MAX_OVERLAPS) {
        let (first, second) = (&rival.get(tx).name, &slot_ref.get(tx).name);
        let flag =
            format!("In {}, {first} and {second} both edited {path}. One may have undone the other.", stage.name);
        stage_mut(tx, slot_ref.key).overlaps.push(path);
        tx.notice(slot_ref.key, flag);
    }
}
