//! `task.retry`, which does whatever would try the task's wait again.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who, cli};

use crate::refusals::{conflict, forbidden};
use crate::state::Briefing;
use crate::transaction::Transaction;
use crate::{Reply, answers, approvals, guidance, interrupt, jobs, moves, pipeline, spending, text};

pub fn retry(tx: &mut Transaction, RetryTask { key, text, cite }: RetryTask) -> Result<Reply, Refusal> {
    tx.find_task(key)?;
    let mut said = text::body("text", &text)?;
    if *tx.who != Who::User {
        said = format!("{said}\nThe user wrote:\n{}", text::quote(&word_to_pass_on(tx, key, cite)?)).trim().into();
    }
    if said.is_empty() {
        return try_again(tx, key);
    }
    if let Some(asker) = answers::asker(tx, key) {
        return answers::give(tx, key, asker, &said).map(|()| Reply::Task(key));
    }
    guidance::keep_for_task(tx, key, &said, None);
    tx.log(key, tx.who, ActivityKind::Comment, said);
    try_again(tx, key)
}

/// Money, git steps and a stop of the user's own are never the Coordinator's to undo.
fn word_to_pass_on(tx: &Transaction, key: TaskKey, cite: Option<u64>) -> Result<String, Refusal> {
    let task = tx.task(key);
    let is_stuck = task.waiting.as_ref().is_some_and(|waiting| match waiting.cause {
        Wait::Findings { .. } => true,
        Wait::Stopped | Wait::Migrated { .. } => false,
        _ => waiting.cause.is_question() || tx.progress(key).stall.hold.is_some(),
    });
    if !is_stuck || task.column >= Column::ToCommit {
        return Err(forbidden(
            format!("What {key} waits for is not yours to retry."),
            "Tell the user what it waits for.",
        ));
    }
    approvals::users_word(tx, key, cite)
}

fn try_again(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    let task = tx.task(key);
    // A message to one of its finished workers can wait on a cap, whatever the task itself waits for.
    let is_capped = |agent: &Agent| agent.waiting.as_ref().is_some_and(|it| it.remedy == Some(Remedy::Spend));
    let mut agents = tx.live_agents().into_iter().map(|id| tx.agent(&id));
    if *tx.who == Who::User
        && tx.progress(key).stall.hold.is_none()
        && agents.any(|agent| agent.task == Some(key) && is_capped(agent))
    {
        return spending::allow_for_task(tx, key);
    }
    let Some(waiting) = task.waiting.clone() else {
        return Err(conflict(
            format!("{key} is not waiting for anything."),
            cli(format!("See `muster task show {key}`.")),
        ));
    };
    match &waiting.cause {
        _ if tx.progress(key).stall.hold.is_some() => interrupt::start_afresh(tx, key),
        Wait::BaseNotSetUp { .. } => interrupt::start_afresh(tx, key),
        Wait::PipelineProposed { .. } | Wait::StageUnfinished { .. } | Wait::StageOver { .. } => {
            return pipeline::control::resume(tx, ResumePipeline { key, from: None });
        }
        Wait::DayCap { .. } | Wait::AwayBudget { .. } | Wait::TaskCap { .. } | Wait::Overage { .. } => {
            return spending::allow_for_task(tx, key);
        }
        Wait::Findings { .. } => return moves::fix(tx, FixTask::new(key, String::new())),
        Wait::UsageLimit { until, .. } | Wait::Outage { until, .. } => {
            tx.shared.limits.retain(|_, limit| limit.resets_at != *until)
        }
        Wait::Alarms { .. } => tx.progress_mut(key).inspect = Some("after a retry".into()),
        // The next watch reads them again.
        Wait::ChecksFailed { .. } => {
            tx.task_mut(key).checks = None;
            jobs::cancel(tx, key);
        }
        Wait::Checks { .. } | Wait::ChangesAsked { .. } | Wait::ForgeDown { .. } => jobs::cancel(tx, key),
        Wait::NoDetails => tx.progress_mut(key).phase.set_briefing(Briefing::NotAsked),
        // A remote or a login may have turned up.
        Wait::CannotPublish { .. } => {}
        _ => return Err(conflict(format!("A retry would not move {key}."), cli(waiting.why))),
    }
    tx.log(key, tx.who, ActivityKind::Note, "Asked to try again");
    Ok(Reply::Task(key))
}
