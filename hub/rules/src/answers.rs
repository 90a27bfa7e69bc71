//! The user's answer to a worker's question. Wherever it is given, it reaches whoever carries on.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, TaskKey};

use crate::transaction::Transaction;
use crate::{guidance, interrupt, prompts, text};

/// The worker whose question the task waits on: one that has reported `blocked`, or one that asks in its turn.
pub fn asker(tx: &Transaction, key: TaskKey) -> Option<AgentId> {
    match tx.progress(key).stall.hold.as_deref() {
        Some(Wait::Blocked { agent, .. }) => Some(agent.clone()),
        _ => tx.task(key).worker.clone().filter(|worker| open_questions(tx, worker).is_some()),
    }
}

/// The prompt's id, and how many questions it has.
fn open_questions(tx: &Transaction, id: &AgentId) -> Option<(String, usize)> {
    tx.agent(id).prompts.iter().find_map(|prompt| match &prompt.ask {
        Asked::Questions { questions } => Some((prompt.id.clone(), questions.len())),
        Asked::Permission { .. } => None,
    })
}

/// `asker` is as the function of that name gave it.
pub fn give(tx: &mut Transaction, key: TaskKey, asker: AgentId, answer: &str) -> Result<(), Refusal> {
    if let Some((prompt, count)) = open_questions(tx, &asker) {
        let answer = Answer::Reply { answers: vec![answer.to_owned(); count] };
        return prompts::answer(tx, AnswerPrompt { agent: asker, prompt, answer }).map(drop);
    }
    let question = tx.agent(&asker).report.as_ref().map(|report| text::shorten(&report.summary, 2000));
    guidance::keep_for_task(tx, key, answer, question.as_deref());
    tx.log(key, tx.who, ActivityKind::Comment, format!("Answered {asker}: {answer}"));
    interrupt::start_afresh(tx, key);
    Ok(())
}
