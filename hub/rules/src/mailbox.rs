//! All that is said to an agent waits in its mailbox until its harness has taken it.

use std::path::PathBuf;

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, TaskKey, Who, secrets};

use crate::rounds;
use crate::state::{AgentRecord, Event, QueuedMessage};
use crate::transaction::Transaction;
use crate::{briefs, text};

const MAX_UNREAD_MESSAGES: usize = 100;
/// Older routine notes stay in the chat, and the model is not given them.
const MAX_NOTES: usize = 30;

/// A message from whoever gave the command.
pub fn from_sender(
    tx: &mut Transaction,
    to: &AgentId,
    task: Option<TaskKey>,
    text: String,
    images: Vec<PathBuf>,
) -> Result<(), Refusal> {
    let record = tx.agent_record(to);
    if record.runtime.mailbox.iter().filter(|queued| queued.message.from != Who::Hub).count() >= MAX_UNREAD_MESSAGES {
        let hint = record
            .agent
            .waiting
            .as_ref()
            .map_or("Wait until it has read them.".into(), |waiting| waiting.cause.to_string());
        return Err(Refusal::new(Code::TooLarge, format!("{to} has {MAX_UNREAD_MESSAGES} unread messages."), hint));
    }
    rounds::count(tx, tx.agent(to).task)?;
    let from = tx.who.clone();
    let message = send(tx, to, Message { id: 0, from: from.clone(), task, text, images }, true).message.clone();
    let AgentRecord { agent, runtime } = tx.edit_agent(to);
    (runtime.blocked_reason, runtime.crash_count, runtime.reply_to) = (None, 0, Some(from));
    if agent.role.is_coordinator() {
        tx.events.push(Event::UserSaid(message));
        tx.info.rounds.clear();
    }
    Ok(())
}

/// For the sender's words that reach a model in another way.
pub fn show_in_chat(tx: &mut Transaction, to: &AgentId, text: String) {
    tx.shared.last_message += 1;
    let message = Message { id: tx.shared.last_message, from: tx.who.clone(), task: None, text, images: Vec::new() };
    tx.announcements.push(Fact::Message { to: to.clone(), message });
}

pub fn wake<'d>(tx: &'d mut Transaction, to: &AgentId, task: Option<TaskKey>, text: String) -> &'d mut QueuedMessage {
    send(tx, to, Message { id: 0, from: Who::Hub, task, text, images: Vec::new() }, true)
}

pub fn wake_coordinator(tx: &mut Transaction, task: Option<TaskKey>, text: String) {
    if let Some(coordinator) = tx.info.coordinator.clone() {
        wake(tx, &coordinator, task, text);
    }
}

/// It shows in the chat now, and the model reads it with its next turn.
pub fn note_for_coordinator(tx: &mut Transaction, task: Option<TaskKey>, text: String) {
    if let Some(coordinator) = tx.info.coordinator.clone() {
        send(tx, &coordinator, Message { id: 0, from: Who::Hub, task, text, images: Vec::new() }, false);
    }
}

/// Tells the user, in the Coordinator's chat and on the desktop.
pub fn announce(tx: &mut Transaction, key: TaskKey, news: &str, more: &str) {
    let title = format!("{key} {news}: {}", text::shorten(&tx.task(key).title, 80));
    let heading = format!("{key} {news}: {}", text::shorten(&tx.task(key).title_for_model(), 80));
    note_for_coordinator(tx, Some(key), format!("{heading}\n{}", text::quote(&text::shorten(more, 1500))));
    tx.announcements.push(Fact::Alert { task: Some(key), title, text: text::shorten(more, 300) });
}

pub fn let_last_note_expire(tx: &mut Transaction) {
    if let Some(coordinator) = tx.info.coordinator.clone() {
        tx.runtime_mut(&coordinator).mailbox.last_mut().into_iter().for_each(|note| note.expires = true);
    }
}

/// The Coordinator is not told of a wait that is over.
pub fn withdraw_wait(tx: &mut Transaction, key: TaskKey) {
    withdraw(tx, key, |queued| queued.expires);
}

/// Nor of how a task stood before it was sent back, finished or deleted.
pub fn withdraw_news(tx: &mut Transaction, key: TaskKey) {
    withdraw(tx, key, |queued| queued.expires || queued.is_personal || !queued.wakes);
}

/// Nor is it asked for Details that are no longer wanted.
pub fn withdraw_request(tx: &mut Transaction, key: TaskKey) {
    withdraw(tx, key, |queued| queued.is_personal);
}

fn withdraw(tx: &mut Transaction, key: TaskKey, is_stale: fn(&QueuedMessage) -> bool) {
    let Some(coordinator) = tx.info.coordinator.clone() else { return };
    // A runner has what wakes it already, and would wait for good if that never came.
    let has_runner = tx.runtime(&coordinator).runner.is_some();
    let goes = |queued: &QueuedMessage| {
        let is_about_it = queued.message.task == Some(key) && queued.message.from == Who::Hub;
        is_about_it && is_stale(queued) && !(queued.wakes && has_runner)
    };
    if tx.runtime(&coordinator).mailbox.iter().any(goes) {
        tx.runtime_mut(&coordinator).mailbox.retain(|queued| !goes(queued));
    }
}

/// Gives the present Coordinator what one that was reset has not read.
pub fn hand_over_unread(tx: &mut Transaction, old: &AgentId) {
    let Some(new) = tx.info.coordinator.clone() else { return };
    for queued in std::mem::take(&mut tx.runtime_mut(old).mailbox) {
        if queued.message.from == Who::User || (queued.wakes && !queued.is_personal) {
            // A message keeps its age for citing, so the copy under its new number cannot be cited.
            send(tx, &new, queued.message, true);
        }
    }
}

/// Numbers the message and puts it in the mailbox.
pub fn send<'d>(tx: &'d mut Transaction, to: &AgentId, mut message: Message, wakes: bool) -> &'d mut QueuedMessage {
    tx.shared.last_message += 1;
    message.id = tx.shared.last_message;
    match message.from {
        Who::User => {}
        // An order is meant as written. What it quotes of a worker was scrubbed on its way in.
        Who::Hub | Who::Agent(_) => message.text = secrets::mask(&message.text),
        _ => message.text = secrets::scrub(&message.text),
    }
    tx.announcements.push(Fact::Message { to: to.clone(), message: message.clone() });
    let tells_board = wakes && tx.runtime(to).needs_board;
    let preface = if tells_board { briefs::board(tx) } else { String::new() };
    let runtime = tx.runtime_mut(to);
    runtime.needs_board &= !tells_board;
    if let Some(runner) = runtime.runner.as_mut().filter(|_| wakes) {
        runner.interrupted = false;
    }
    let is_note =
        |queued: &QueuedMessage| !queued.wakes && queued.message.task.is_some() && queued.message.from == Who::Hub;
    if runtime.mailbox.iter().filter(|queued| is_note(queued)).count() >= MAX_NOTES
        && let Some(oldest) = runtime.mailbox.iter().position(is_note)
    {
        runtime.mailbox.remove(oldest);
    }
    runtime.mailbox.push(QueuedMessage {
        message,
        wakes,
        preface,
        attachment: None,
        expires: false,
        is_personal: false,
    });
    runtime.mailbox.last_mut().expect("just pushed")
}

/// The message as the model reads it, under a heading that says who wrote it.
pub fn for_model(QueuedMessage { message, preface, attachment, .. }: &QueuedMessage) -> ModelMessage {
    let heading = match (&message.from, message.task) {
        (Who::User, None) => format!("[Message {} from the user]", message.id),
        (Who::User, Some(key)) => format!("[Message {} from the user, as a comment on {key}]", message.id),
        (Who::Agent(id), Some(_)) => format!("[From {id}, in your stage]"),
        (Who::Agent(_), _) => "[From the Coordinator]".to_owned(),
        _ => "[From Muster]".to_owned(),
    };
    let text = format!("{preface}{heading}\n{}", message.text);
    ModelMessage { id: message.id, text, attachment: attachment.clone(), images: message.images.clone() }
}
