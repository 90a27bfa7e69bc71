//! How an agent, a run, a stage and a slot stand, in a tone and a few words. Only a slot's own report is ever drawn as good.

use muster_protocol::messages::*;

use crate::tone::Tone;

pub fn of_agent(agent: &Agent) -> (Tone, &'static str) {
    match agent.state {
        _ if !agent.prompts.is_empty() => (Tone::Caution, "needs you"),
        AgentState::Failed => (Tone::Bad, "failed"),
        _ if agent.waiting.is_some() => (Tone::Caution, "waiting"),
        _ if agent.silent => (Tone::Caution, "silent"),
        AgentState::Starting | AgentState::Working => (Tone::Busy, agent.state.label()),
        AgentState::Idle | AgentState::Asleep => (Tone::Good, "ready"),
        AgentState::Finished | AgentState::Stopped => (Tone::Plain, agent.state.label()),
    }
}

/// Nothing happens until the user resumes it.
pub fn is_stopped(task: &Task) -> bool {
    task.column != Column::Working || task.waiting.as_ref().is_some_and(|waiting| waiting.remedy == Some(Remedy::Retry))
}

pub fn is_under_way(task: &Task) -> bool {
    task.pipeline.as_ref().is_some_and(|run| run.state == PipelineState::Running) && !is_stopped(task)
}

/// Only a stage that has begun has a checkpoint.
pub fn can_rewind(task: &Task, stage: usize) -> bool {
    let has_begun = task.pipeline.as_ref().and_then(|run| run.stages.get(stage)?.started_at).is_some();
    has_begun && task.merged.is_none() && task.column != Column::Done
}

pub fn of_run(task: &Task, run: &PipelineRun) -> (Tone, &'static str) {
    match (run.state, task.waiting.as_ref().map(|waiting| waiting.on)) {
        (PipelineState::Proposed, _) => (Tone::Caution, "Proposed"),
        (PipelineState::Paused, _) => (Tone::Plain, "Paused"),
        (PipelineState::Dropped, _) => (Tone::Plain, "Dropped"),
        (PipelineState::Finished, _) if run.stages.iter().all(is_all_done) => (Tone::Good, "Finished"),
        (PipelineState::Finished, _) => (Tone::Caution, "Finished in part"),
        (PipelineState::Running, None) if task.column == Column::Working => (Tone::Busy, "Running"),
        (PipelineState::Running, _) if task.column == Column::Queue => (Tone::Plain, "Queued"),
        (PipelineState::Running, _) if is_stopped(task) => (Tone::Plain, "Stopped"),
        (PipelineState::Running, Some(WaitingOn::User)) => (Tone::Caution, "Needs you"),
        (PipelineState::Running, _) => (Tone::Plain, "Waiting"),
    }
}

pub fn done_in(stage: &StageRun) -> usize {
    stage.slots.iter().filter(|slot| slot.state == SlotState::Done).count()
}

fn is_all_done(stage: &StageRun) -> bool {
    done_in(stage) == stage.slots.len()
}

pub fn of_stage(task: &Task, run: &PipelineRun, index: usize) -> Tone {
    match &run.stages[index] {
        stage if is_all_done(stage) => Tone::Good,
        stage if stage.finished_at.is_some() => Tone::Caution,
        _ if index == run.stage && run.state != PipelineState::Proposed => of_run(task, run).0,
        _ => Tone::Plain,
    }
}

pub fn of_slot(slot: &SlotRun, agent: Option<&Agent>) -> (Tone, &'static str) {
    use SlotState::*;
    let tone = match (slot.state, agent.map(of_agent)) {
        (Running, _) if slot.consult.is_some() => return (Tone::Busy, "with the analyzer"),
        // An agent that is ready for more has not finished its slot.
        (Running, Some((Tone::Good, _))) => return (Tone::Plain, "between turns"),
        (Running, Some(state)) => return state,
        (Running, None) => Tone::Busy,
        (Done, _) => Tone::Good,
        (Pending | Removed, _) => Tone::Plain,
        (LooksDone, _) => return (Tone::Caution, "no report; the analyzer reads it as finished"),
        (Unreported | Idle | Capped | Ended, _) => Tone::Caution,
        (Blocked | Failed, _) => Tone::Bad,
    };
    (tone, slot.state.label())
}

#[cfg(test)]
mod tests {
    use muster_protocol::{Harness, Role};

    use super::*;

    #[test]
    fn only_a_reported_slot_reads_as_done() {
        use SlotState::*;
        for state in [Pending, Running, Done, LooksDone, Unreported, Idle, Capped, Blocked, Failed, Ended, Removed] {
            let slot = SlotRun {
                name: "coder".into(),
                role: Role::coder(),
                harness: Harness::claude_code(),
                manager: false,
                state,
                agent: None,
                summary: String::new(),
                consult: None,
            };
            let (tone, words) = of_slot(&slot, None);
            assert_eq!([tone == Tone::Good, words.contains("done")], [state == Done; 2], "{state:?}");
        }
    }
}
