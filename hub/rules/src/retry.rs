//! `task.retry`, which does whatever would try the task's wait again.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, cli};

use crate::refusals::conflict;
use crate::state::Briefing;
use crate::transaction::Transaction;
use crate::{Reply, interrupt, moves, pipeline, spending};

pub fn retry(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    let task = tx.find_task(key)?;

    // A message to one of its finished workers can wait on a cap, whatever the task itself waits for.
    let is_capped = |agent: &Agent| agent.waiting.as_ref().is_some_and(|it| it.remedy == Some(Remedy::Spend));
    let mut agents = tx.live_agents().into_iter().map(|id| tx.agent(&id));
    if tx.progress(key).stall.hold.is_none() && agents.any(|agent| agent.task == Some(key) && is_capped(agent)) {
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
        Wait::DayCap { .. } | Wait::TaskCap { .. } | Wait::Overage { .. } => return spending::allow_for_task(tx, key),
        Wait::Findings { .. } => return moves::fix(tx, FixTask { key, text: String::new() }),
        Wait::UsageLimit { until, .. } | Wait::Outage { until, .. } => {
            tx.shared.limits.retain(|_, limit| limit.resets_at != *until)
        }
        Wait::Alarms { .. } => tx.progress_mut(key).inspect = Some("after a retry".into()),
        Wait::NoDetails => tx.progress_mut(key).phase.set_briefing(Briefing::NotAsked),
        // A remote or a login may have turned up.
        Wait::CannotPublish { .. } => {}
        _ => return Err(conflict(format!("A retry would not move {key}."), cli(waiting.why))),
    }
    tx.log(key, tx.who, ActivityKind::Note, "Asked to try again");
    Ok(Reply::Task(key))
}
