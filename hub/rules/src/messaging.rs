//! The messages that the user and the Coordinator write to an agent, and the user's comments on tasks.

use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, TaskKey, Who};

use crate::refusals::{conflict, forbidden};
use crate::transaction::Transaction;
use crate::{Reply, answers, mailbox, pipeline, steering, team, text};

const MAX_IMAGES: usize = 10;

pub fn say(tx: &mut Transaction, Say { to, text, images }: Say) -> Result<Reply, Refusal> {
    let text = if images.is_empty() { text::required("message", &text)? } else { text::body("message", &text)? };
    if images.len() > MAX_IMAGES {
        return Err(Refusal::new(Code::TooLarge, format!("A message takes {MAX_IMAGES} images."), "Send several."));
    }
    let id = match to {
        Some(id) => id,
        None => team::coordinator(tx)?,
    };
    if tx.find_agent(&id)?.seat.is_some() && *tx.who == Who::User {
        pipeline::slots::hear_user(tx, &id);
    }
    let is_answer = |key: &TaskKey| *tx.who == Who::User && answers::asker(tx, *key).as_ref() == Some(&id);
    if let Some(key) = tx.agent(&id).task.filter(is_answer) {
        if !images.is_empty() {
            return Err(conflict(format!("{id} waits for an answer, which takes no image."), "Answer in words first."));
        }
        mailbox::show_in_chat(tx, &id, text.clone());
        return answers::give(tx, key, id.clone(), &text).map(|()| Reply::Agent(id));
    }
    let agent = tx.agent(&id);
    let runtime = tx.runtime(&id);
    if *tx.who != Who::User && (agent.role.is_coordinator() || !images.is_empty()) {
        return Err(forbidden("You can write only to workers, and only text.", "Name a worker."));
    }
    let flows_task = tx.agent_record(&id).task_in_hand();
    if *tx.who != Who::User && flows_task.is_some() && !runtime.edits {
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
    if runtime.verdict.is_some() && runtime.session.is_none() {
        return Err(conflict(format!("{id} ended before it had a conversation to resume."), "Start a new worker."));
    }
    if let Some(key) = flows_task {
        tx.log(key, tx.who, ActivityKind::Comment, format!("To {id}: {text}"));
        steering::keep(tx, &id, &text);
    }
    mailbox::from_sender(tx, &id, None, text, images)?;
    Ok(Reply::Agent(id))
}

pub fn comment(tx: &mut Transaction, CommentOnTask { key, text }: CommentOnTask) -> Result<Reply, Refusal> {
    tx.find_task(key)?;
    let text = text::required("comment", &text)?;
    if let Some(asker) = answers::asker(tx, key) {
        answers::give(tx, key, asker.clone(), &text)?;
        let note = format!("The user has answered {asker} on {key}:\n{}", text::quote(&text::shorten(&text, 1000)));
        mailbox::note_for_coordinator(tx, Some(key), note);
        return Ok(Reply::Task(key));
    }
    tx.log(key, tx.who, ActivityKind::Comment, &text);
    if let Some(coordinator) = tx.info.coordinator.clone() {
        mailbox::from_sender(tx, &coordinator, Some(key), text, Vec::new())?;
    }
    Ok(Reply::Task(key))
}
