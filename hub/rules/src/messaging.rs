//! Letters: everything that is said to an agent waits in its mailbox until its harness has taken it.

use std::path::PathBuf;

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, TaskKey, Who, secrets};

use crate::draft::{Draft, conflict, forbidden};
use crate::state::{AgentRecord, Event, Mail};
use crate::{Reply, briefs, pipeline, team, text};

const MAX_UNREAD_MESSAGES: usize = 100;
/// Older routine notes stay in the chat, and the model is not given them.
const MAX_NOTES: usize = 30;
/// The newest is kept.
const MAX_GUIDANCE_CHARS: usize = 20_000;
const MAX_IMAGES: usize = 10;

pub fn say(draft: &mut Draft, Say { to, text, images }: Say) -> Result<Reply, Refusal> {
    let text = if images.is_empty() { text::required("message", &text)? } else { text::body("message", &text)? };
    if images.len() > MAX_IMAGES {
        return Err(Refusal::new(Code::TooLarge, format!("A message takes {MAX_IMAGES} images."), "Send several."));
    }
    let id = match to {
        Some(id) => id,
        None => team::coordinator(draft)?,
    };
    if draft.find_agent(&id)?.seat.is_some() && *draft.who == Who::User {
        pipeline::slots::hear_user(draft, &id);
    }
    let agent = draft.agent(&id);
    let duty = draft.duty(&id);
    if *draft.who != Who::User && (agent.role.is_coordinator() || !images.is_empty()) {
        return Err(forbidden("You can write only to workers, and only text.", "Name a worker."));
    }
    let flows_task = agent.task.filter(|_| duty.started_by.is_none() && duty.verdict.is_none());
    if *draft.who != Who::User && flows_task.is_some() && !duty.edits {
        return Err(forbidden(
            format!("{id} is running, and takes no messages from agents."),
            "Ask it once it has reported.",
        ));
    }
    if agent.role.is_coordinator() && agent.archived {
        return Err(conflict(
            format!("{id} was reset, and its chat is read-only."),
            "Write to the present Coordinator.",
        ));
    }
    if duty.verdict.is_some() && duty.session.is_none() {
        return Err(conflict(format!("{id} ended before it had a conversation to resume."), "Start a new worker."));
    }
    if let Some(key) = flows_task {
        draft.log(key, draft.who, ActivityKind::Comment, format!("To {id}: {text}"));
        keep_guidance(draft, &id, &text);
    }
    from_sender(draft, &id, None, text, images)?;
    Ok(Reply::Agent(id))
}

/// A coder can be replaced at any moment, and what it was told must not go with it.
pub fn keep_guidance(draft: &mut Draft, to: &AgentId, said: &str) {
    if let Some(place) = pipeline::Place::of(draft, to) {
        pipeline::slots::keep_note(draft, place, draft.who, said);
    }
    if let Some(key) = draft.agent(to).task.filter(|_| draft.duty(to).edits && *draft.who != Who::Hub) {
        let entry = format!("From {}:\n{}", draft.who, text::quote(said));
        let guidance = &mut draft.progress_mut(key).guidance;
        *guidance = text::shorten(&format!("{entry}\n\n{guidance}"), MAX_GUIDANCE_CHARS);
    }
}

/// A message from whoever gave the command.
pub fn from_sender(
    draft: &mut Draft,
    to: &AgentId,
    task: Option<TaskKey>,
    text: String,
    images: Vec<PathBuf>,
) -> Result<(), Refusal> {
    let record = draft.agent_record(to);
    if record.duty.mailbox.iter().filter(|mail| mail.letter.from != Who::Hub).count() >= MAX_UNREAD_MESSAGES {
        let hint = record.agent.waiting.as_ref().map_or("Wait until it has read them.", |waiting| &waiting.why);
        return Err(Refusal::new(Code::TooLarge, format!("{to} has {MAX_UNREAD_MESSAGES} unread messages."), hint));
    }
    let from = draft.who.clone();
    let letter = send(draft, to, Letter { id: 0, from: from.clone(), task, text, images }, true).letter.clone();
    let AgentRecord { agent, duty } = draft.edit_agent(to);
    (duty.trouble, duty.mishaps, duty.reply_to) = (None, 0, Some(from));
    if agent.role.is_coordinator() {
        draft.events.push(Event::UserSaid(letter));
    }
    Ok(())
}

pub fn wake<'d>(draft: &'d mut Draft, to: &AgentId, task: Option<TaskKey>, text: String) -> &'d mut Mail {
    send(draft, to, Letter { id: 0, from: Who::Hub, task, text, images: Vec::new() }, true)
}

pub fn wake_coordinator(draft: &mut Draft, task: Option<TaskKey>, text: String) {
    if let Some(coordinator) = draft.info.coordinator.clone() {
        wake(draft, &coordinator, task, text);
    }
}

/// It shows in the chat now, and the model reads it with its next turn.
pub fn note_for_coordinator(draft: &mut Draft, task: Option<TaskKey>, text: String) {
    if let Some(coordinator) = draft.info.coordinator.clone() {
        send(draft, &coordinator, Letter { id: 0, from: Who::Hub, task, text, images: Vec::new() }, false);
    }
}

/// Tells the user, in the Coordinator's chat and on the desktop.
pub fn announce(draft: &mut Draft, key: TaskKey, news: &str, more: &str) {
    let title = format!("{key} {news}: {}", text::shorten(&draft.task(key).title, 80));
    let heading = format!("{key} {news}: {}", text::shorten(&draft.task(key).title_for_model(), 80));
    note_for_coordinator(draft, Some(key), format!("{heading}\n{}", text::quote(&text::shorten(more, 1500))));
    draft.announcements.push(Fact::Alert { task: Some(key), title, text: text::shorten(more, 300) });
}

pub fn let_last_note_expire(draft: &mut Draft) {
    if let Some(coordinator) = draft.info.coordinator.clone() {
        draft.duty_mut(&coordinator).mailbox.last_mut().into_iter().for_each(|note| note.expires = true);
    }
}

/// The Coordinator is not told of a wait that is over.
pub fn withdraw_wait(draft: &mut Draft, key: TaskKey) {
    let is_stale = |mail: &Mail| mail.expires && mail.letter.task == Some(key);
    let holds_one = |id: &AgentId| draft.duty(id).mailbox.iter().any(is_stale);
    if let Some(coordinator) = draft.info.coordinator.clone().filter(holds_one) {
        draft.duty_mut(&coordinator).mailbox.retain(|mail| !is_stale(mail));
    }
}

/// Numbers the letter and puts it in the mailbox.
pub fn send<'d>(draft: &'d mut Draft, to: &AgentId, mut letter: Letter, wakes: bool) -> &'d mut Mail {
    draft.shared.last_letter += 1;
    letter.id = draft.shared.last_letter;
    match letter.from {
        Who::User => {}
        // It quotes the user, whose `CACHE_KEY=users` is an order. What it quotes of others was scrubbed on its way in.
        Who::Hub => letter.text = secrets::mask(&letter.text),
        _ => letter.text = secrets::scrub(&letter.text),
    }
    draft.announcements.push(Fact::Letter { to: to.clone(), letter: letter.clone() });
    let tells_board = wakes && draft.duty(to).needs_board;
    let preface = if tells_board { briefs::board(draft) } else { String::new() };
    let duty = draft.duty_mut(to);
    duty.needs_board &= !tells_board;
    if let Some(runner) = duty.runner.as_mut().filter(|_| wakes) {
        runner.interrupted = false;
    }
    let is_note = |mail: &Mail| !mail.wakes && mail.letter.task.is_some() && mail.letter.from == Who::Hub;
    if duty.mailbox.iter().filter(|mail| is_note(mail)).count() >= MAX_NOTES
        && let Some(oldest) = duty.mailbox.iter().position(is_note)
    {
        duty.mailbox.remove(oldest);
    }
    duty.mailbox.push(Mail { letter, wakes, preface, attachment: None, expires: false });
    duty.mailbox.last_mut().expect("just pushed")
}

/// The letter as the model reads it, under a heading that says who wrote it.
pub fn delivery(Mail { letter, preface, attachment, .. }: &Mail) -> Delivery {
    let heading = match (&letter.from, letter.task) {
        (Who::User, None) => format!("[Message {} from the user]", letter.id),
        (Who::User, Some(key)) => format!("[Message {} from the user, as a comment on {key}]", letter.id),
        (Who::Agent(id), Some(_)) => format!("[From {id}, in your stage]"),
        (Who::Agent(_), _) => "[From the Coordinator]".to_owned(),
        _ => "[From Muster]".to_owned(),
    };
    let text = format!("{preface}{heading}\n{}", letter.text);
    Delivery { id: letter.id, text, attachment: attachment.clone(), images: letter.images.clone() }
}
