//! A task that a pipeline works: stages in order, each with slots that run side by side in the task's worktree.
//!
//! `stages` is its part of the flow, `slots` their agents' lives, `signals` what moves a slot, and `control` the
//! user's commands.

mod briefs;
mod clock;
pub mod control;
pub mod signals;
pub mod slots;
pub mod stages;

use jiff::Timestamp;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, TaskKey, Who};

use crate::state::{SlotProgress, TaskRecord};
use crate::transaction::Transaction;

/// A slot of the stage that is under way.
#[derive(Clone, Copy, PartialEq)]
pub struct SlotRef {
    key: TaskKey,
    slot: usize,
}

impl SlotRef {
    /// Where an agent sits, if it is the latest of a slot of the present stage.
    pub fn of(tx: &Transaction, id: &AgentId) -> Option<Self> {
        let key = tx.agent(id).task?;
        let run = tx.task(key).pipeline.as_ref().filter(|run| run.is_open())?;
        let slot = run.current().slots.iter().position(|slot| slot.agent.as_ref() == Some(id))?;
        Some(Self { key, slot })
    }

    fn all(tx: &Transaction, key: TaskKey) -> Vec<Self> {
        (0..run(tx, key).current().slots.len()).map(|slot| Self { key, slot }).collect()
    }

    fn manager(tx: &Transaction, key: TaskKey) -> Option<Self> {
        Self::all(tx, key).into_iter().find(|slot_ref| slot_ref.get(tx).manager)
    }

    fn others(self, tx: &Transaction) -> Vec<Self> {
        Self::all(tx, self.key).into_iter().filter(|other| *other != self).collect()
    }

    fn get<'d>(self, tx: &'d Transaction) -> &'d SlotRun {
        &run(tx, self.key).current().slots[self.slot]
    }

    fn edit<'d>(self, tx: &'d mut Transaction) -> &'d mut SlotRun {
        &mut stage_mut(tx, self.key).slots[self.slot]
    }

    fn progress<'d>(self, tx: &'d Transaction) -> &'d SlotProgress {
        &tx.progress(self.key).pipeline.slots[self.slot]
    }

    fn progress_mut<'d>(self, tx: &'d mut Transaction) -> &'d mut SlotProgress {
        &mut tx.progress_mut(self.key).pipeline.slots[self.slot]
    }

    fn running_agent(self, tx: &Transaction) -> Option<AgentId> {
        let slot = self.get(tx);
        slot.agent.clone().filter(|_| slot.state == SlotState::Running)
    }

    /// A line of the timeline.
    pub fn log(self, tx: &mut Transaction, who: &Who, kind: ActivityKind, text: &str) {
        let line = format!("{} / {}: {text}", run(tx, self.key).current().name, self.get(tx).name);
        tx.log(self.key, who, kind, line);
    }
}

fn run<'d>(tx: &'d Transaction, key: TaskKey) -> &'d PipelineRun {
    tx.task(key).pipeline.as_ref().expect("only asked of a task that has a pipeline")
}

fn run_mut<'d>(tx: &'d mut Transaction, key: TaskKey) -> &'d mut PipelineRun {
    tx.task_mut(key).pipeline.as_mut().expect("only asked of a task that has a pipeline")
}

fn stage_mut<'d>(tx: &'d mut Transaction, key: TaskKey) -> &'d mut StageRun {
    let run = run_mut(tx, key);
    &mut run.stages[run.stage]
}

/// The present stage as it was defined when the run began.
fn plan<'d>(tx: &'d Transaction, key: TaskKey) -> &'d Stage {
    &tx.progress(key).pipeline.plan[run(tx, key).stage]
}

/// When the first of a task's slots is due to have its clock read.
pub fn deadline(record: &TaskRecord) -> Option<Timestamp> {
    record.progress.pipeline.slots.iter().filter_map(|slot_progress| Some(slot_progress.span?.1)).min()
}

/// What the runner of a slot at work is to know.
pub fn terms(TaskRecord { task, progress }: &TaskRecord, id: &AgentId) -> Option<SlotTerms> {
    let run = task.pipeline.as_ref().filter(|run| run.at_work.contains(id))?;
    let stage = progress.pipeline.plan.get(run.stage)?;
    Some(SlotTerms {
        manager: run.current().slots.iter().any(|slot| slot.manager && slot.agent.as_ref() == Some(id)),
        sentinel: stage.sentinel.clone(),
        idle_secs: (stage.idle_minutes * 60.0).ceil() as u64,
        yolo: run.modes.yolo,
    })
}

/// Replaces the pipeline's notice on its task.
fn set_notice(tx: &mut Transaction, key: TaskKey, text: Option<String>) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    let former = std::mem::replace(&mut progress.pipeline.notice, text.clone());
    task.notices.retain(|notice| Some(notice) != former.as_ref());
    text.into_iter().for_each(|text| tx.notice(key, text));
}
