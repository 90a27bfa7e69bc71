//! What an agent asks the user, and their answers.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, Who, cli};

use crate::refusals::{conflict, invalid};
use crate::state::AgentRecord;
use crate::transaction::Transaction;
use crate::{Reply, pipeline, steering, text};

pub fn answer(
    tx: &mut Transaction,
    AnswerPrompt { agent: id, prompt, answer }: AnswerPrompt,
) -> Result<Reply, Refusal> {
    let agent = tx.find_agent(&id)?;
    let task = agent.task;
    let Some(asked) = agent.prompts.iter().find(|open| open.id == prompt).map(|open| open.ask.clone()) else {
        return Err(conflict(format!("{id} no longer asks that."), cli("See `muster inbox`.")));
    };
    let said = match (&asked, &answer) {
        (Asked::Permission { .. }, Answer::Allow) => "Allowed once".to_owned(),
        (Asked::Permission { tool, .. }, Answer::AllowForAgent) => {
            tx.runtime_mut(&id).allowed_tools.push(tool.clone());
            format!("Allowed {tool} for this agent")
        }
        (_, Answer::Deny { reason }) => format!("Denied {:?}", text::body("reason", reason)?),
        (Asked::Questions { questions }, Answer::Reply { answers }) if answers.len() == questions.len() => {
            format!("Answered {:?}", text::required("answer", &answers.join("; "))?)
        }
        (Asked::Questions { questions }, _) => {
            let message = format!("{id} asks {} question(s).", questions.len());
            return Err(invalid(message, cli(format!("Give one answer for each: `muster inbox answer {id} TEXT…`."))));
        }
        (Asked::Permission { .. }, Answer::Reply { .. }) => {
            return Err(invalid(format!("{id} asks for a permission."), "Allow or deny it."));
        }
    };
    if matches!(answer, Answer::Reply { .. }) {
        steering::keep(tx, &id, &format!("{asked}\n{said}"));
    }
    let answer = if answer == Answer::AllowForAgent { Answer::Allow } else { answer };
    if tx.runtime(&id).question.as_ref().is_some_and(|question| question.id == prompt) {
        let text = match answer {
            Answer::Reply { answers } => answers.join("\n"),
            _ => format!("Your question gets no answer, so decide for yourself. {said}"),
        };
        pipeline::signals::answered(tx, &id, tx.who, &text);
    } else if let Some(runner) = &mut tx.runtime_mut(&id).runner {
        runner.answers.insert(prompt, answer);
    }
    let open = tx.agent(&id).prompts.clone();
    take_prompts(tx, &id, open);
    if let Some(key) = task {
        tx.progress_mut(key).announced = None;
        let asked = text::shorten(&asked.to_string(), 500);
        tx.log(key, tx.who, ActivityKind::Approved, format!("{said}. {id} had asked: {asked}"));
    }
    Ok(Reply::Agent(id))
}

/// Keeps for the user the prompts that have no answer yet.
pub fn take_prompts(tx: &mut Transaction, id: &AgentId, mut prompts: Vec<Prompt>) {
    let AgentRecord { agent, runtime } = tx.edit_agent(id);
    let Some(runner) = &mut runtime.runner else { return };
    prompts.extend(runtime.question.clone().filter(|question| !prompts.contains(question)));
    for prompt in &prompts {
        if matches!(&prompt.ask, Asked::Permission { tool, .. } if runtime.allowed_tools.contains(tool)) {
            runner.answers.entry(prompt.id.clone()).or_insert(Answer::Allow);
        }
    }
    prompts.retain(|prompt| !runner.answers.contains_key(&prompt.id) && runner.stop.is_none());
    agent.prompts = prompts;
}

pub fn take_advice(tx: &mut Transaction, advice: Advise) -> Result<Reply, Refusal> {
    // The answer is refused if the user was quicker.
    if let Some((slot, reply, line)) = pipeline::signals::advise(tx, advice)
        && answer(tx, reply).is_ok()
    {
        slot.log(tx, &Who::Hub, ActivityKind::Verdict, &line);
    }
    Ok(Reply::Nothing)
}
