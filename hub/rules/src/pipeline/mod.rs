//! A task that a pipeline works: stages in order, each with slots that run side by side in the task's worktree.
//!
//! `stages` is its part of the flow, `slots` their agents' lives, `signals` what moves a slot, and `control` the
//! user's commands.

mod briefs;
pub mod control;
pub mod signals;
pub mod slots;
pub mod stages;

use jiff::Timestamp;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, TaskKey, Who};

use crate::draft::Draft;
use crate::gates;
use crate::state::{Desk, TaskRecord};

/// A slot of the stage that is under way.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    key: TaskKey,
    slot: usize,
}

impl Place {
    /// Where an agent sits, if it is the latest of a slot of the present stage.
    pub fn of(draft: &Draft, id: &AgentId) -> Option<Self> {
        let key = draft.agent(id).task?;
        let run = draft.task(key).pipeline.as_ref().filter(|run| run.is_open())?;
        let slot = run.current().slots.iter().position(|slot| slot.agent.as_ref() == Some(id))?;
        Some(Self { key, slot })
    }

    fn all(draft: &Draft, key: TaskKey) -> Vec<Self> {
        (0..run(draft, key).current().slots.len()).map(|slot| Self { key, slot }).collect()
    }

    fn manager(draft: &Draft, key: TaskKey) -> Option<Self> {
        Self::all(draft, key).into_iter().find(|place| place.get(draft).manager)
    }

    fn others(self, draft: &Draft) -> Vec<Self> {
        Self::all(draft, self.key).into_iter().filter(|other| *other != self).collect()
    }

    fn get<'d>(self, draft: &'d Draft) -> &'d SlotRun {
        &run(draft, self.key).current().slots[self.slot]
    }

    fn edit<'d>(self, draft: &'d mut Draft) -> &'d mut SlotRun {
        &mut stage_mut(draft, self.key).slots[self.slot]
    }

    fn desk<'d>(self, draft: &'d Draft) -> &'d Desk {
        &draft.progress(self.key).desks[self.slot]
    }

    fn desk_mut<'d>(self, draft: &'d mut Draft) -> &'d mut Desk {
        &mut draft.progress_mut(self.key).desks[self.slot]
    }

    fn running_agent(self, draft: &Draft) -> Option<AgentId> {
        let slot = self.get(draft);
        slot.agent.clone().filter(|_| slot.state == SlotState::Running)
    }

    /// A line of the timeline.
    fn log(self, draft: &mut Draft, who: &Who, kind: ActivityKind, text: &str) {
        let line = format!("{} / {}: {text}", run(draft, self.key).current().name, self.get(draft).name);
        draft.log(self.key, who, kind, line);
    }
}

fn run<'d>(draft: &'d Draft, key: TaskKey) -> &'d PipelineRun {
    draft.task(key).pipeline.as_ref().expect("only asked of a task that has a pipeline")
}

fn run_mut<'d>(draft: &'d mut Draft, key: TaskKey) -> &'d mut PipelineRun {
    draft.task_mut(key).pipeline.as_mut().expect("only asked of a task that has a pipeline")
}

fn stage_mut<'d>(draft: &'d mut Draft, key: TaskKey) -> &'d mut StageRun {
    let run = run_mut(draft, key);
    &mut run.stages[run.stage]
}

/// The present stage as it was defined when the run began.
fn plan<'d>(draft: &'d Draft, key: TaskKey) -> &'d Stage {
    &draft.progress(key).plan[run(draft, key).stage]
}

pub fn is_open(task: &Task) -> bool {
    task.pipeline.as_ref().is_some_and(|run| run.is_open())
}

pub fn paused(task: &Task) -> Option<Waiting> {
    let why = || format!("Its pipeline is paused. `muster pipeline resume {}` lets it go on.", task.key);
    let is_paused = task.pipeline.as_ref().is_some_and(|run| run.state == PipelineState::Paused);
    is_paused.then(|| gates::waiting(WaitingOn::Paused, why()))
}

/// A task that has left Working for good goes to a coder if it comes back.
pub fn drop_if_open(draft: &mut Draft, key: TaskKey) {
    if is_open(draft.task(key)) {
        run_mut(draft, key).state = PipelineState::Dropped;
        draft.log(key, &Who::Hub, ActivityKind::Note, "It goes on without its pipeline");
    }
}

/// When the first of a task's slots is due to have its clock read.
pub fn deadline(record: &TaskRecord) -> Option<Timestamp> {
    record.progress.desks.iter().filter_map(|desk| Some(desk.span?.1)).min()
}

/// What the runner of a slot at work is to know.
pub fn terms(TaskRecord { task, progress }: &TaskRecord, id: &AgentId) -> Option<SlotTerms> {
    let run = task.pipeline.as_ref().filter(|run| run.at_work.contains(id))?;
    let stage = progress.plan.get(run.stage)?;
    Some(SlotTerms {
        manager: run.current().slots.iter().any(|slot| slot.manager && slot.agent.as_ref() == Some(id)),
        sentinel: stage.sentinel.clone(),
        idle_secs: (stage.idle_minutes * 60.0).ceil() as u64,
        yolo: run.modes.yolo,
    })
}

/// The slots that ended in any other way than by their own word, a line each.
pub fn shortfalls(task: &Task) -> Vec<String> {
    let stages = task.pipeline.iter().flat_map(|run| &run.stages);
    let slots = stages.flat_map(|stage| stage.slots.iter().map(move |slot| (stage, slot)));
    let short = slots.filter(|(_, slot)| slot.state != SlotState::Done);
    short.map(|(stage, slot)| format!("{} / {}: {}", stage.name, slot.name, slot.state.label())).collect()
}
