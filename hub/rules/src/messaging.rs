//! The messages that the user and the Coordinator write to an agent.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, Who};

use crate::refusals::{conflict, forbidden};
use crate::transaction::Transaction;
use crate::{Reply, mailbox, pipeline, team, text};

/// The newest is kept.
const MAX_GUIDANCE_CHARS: usize = 20_000;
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
        keep_guidance(tx, &id, &text);
    }
    mailbox::from_sender(tx, &id, None, text, images)?;
    Ok(Reply::Agent(id))
}

/// A coder can be replaced at any moment, and what it was told must not go with it.
pub fn keep_guidance(tx: &mut Transaction, to: &AgentId, said: &str) {
    if let Some(slot_ref) = pipeline::SlotRef::of(tx, to) {
        pipeline::slots::keep_note(tx, slot_ref, tx.who, said);
    }
    if let Some(key) = tx.agent(to).task.filter(|_| tx.runtime(to).edits && *tx.who != Who::Hub) {
        let entry = format!("From {}:\n{}", tx.who, text::quote(said));
        let guidance = &mut tx.progress_mut(key).notes.guidance;
        *guidance = text::shorten(&format!("{entry}\n\n{guidance}"), MAX_GUIDANCE_CHARS);
    }
}
