//! A pipeline's part of the flow: opening a stage, starting its slots, and going on when they are over.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, TaskKey, Who};

use super::{SlotRef, briefs, clock, run, run_mut, set_notice, signals, slots, stage_mut};
use crate::gates::Step;
use crate::state::{Claim, Opening, SlotProgress, TaskRecord};
use crate::transaction::Transaction;
use crate::{gates, jobs, life, text};

/// The step of a task whose slots are at work, and so whose worktree no job may touch.
pub fn while_at_work(tx: &mut Transaction, key: TaskKey) -> Option<Step> {
    let run = tx.task(key).pipeline.as_ref().filter(|run| !run.at_work.is_empty())?;
    let agents = run.at_work.clone();
    let TaskRecord { task, progress } = tx.task_record(key);
    let is_wanted = run.is_open() && task.column == Column::Working && !task.deleted && task.merged.is_none();
    let may_start = is_wanted && progress.stall.hold.is_none() && progress.requests.job.is_none();
    if !may_start || progress.pipeline.openings.len() <= run.stage {
        // They have been told to stop.
        return Some(Step::Busy);
    }
    let mut waits = tend(tx, key);
    let is_being_answered =
        |id: &AgentId| SlotRef::of(tx, id).is_some_and(|slot_ref| slot_ref.get(tx).consult.is_some());
    let waiting = agents.iter().filter(|id| !is_being_answered(id)).filter_map(|id| tx.agent(id).waiting.clone());
    waits.extend(waiting.filter(|waiting| waiting.on != WaitingOn::Place).map(|waiting| waiting.cause));
    Some(step_for(tx, key, waits))
}

/// The step of a task in Working whose worktree is ready and read, and has no slot at work.
pub fn at_rest(tx: &mut Transaction, key: TaskKey) -> Step {
    if let Some(rewind) = tx.progress(key).pipeline.rewind.clone() {
        return jobs::rewind(tx, key, rewind);
    }
    let (stage, openings) = (run(tx, key).stage, &tx.progress(key).pipeline.openings);
    if openings.len() <= stage {
        let since = openings.last().map(|opening| opening.tree.clone());
        return match gates::team(tx) {
            Some(waiting) => Step::Waits(waiting),
            None => jobs::hand_off(tx, key, stage, since),
        };
    }
    let waits = tend(tx, key);
    if run(tx, key).current().slots.iter().any(|slot| !slot.state.is_over()) {
        return step_for(tx, key, waits);
    }
    match objection(tx, key).filter(|_| !tx.progress(key).pipeline.released) {
        Some(wait) => Step::Waits(wait),
        None => close(tx, key),
    }
}

pub fn proposal(task: &Task) -> Option<Wait> {
    let run = task.pipeline.as_ref().filter(|run| run.state == PipelineState::Proposed)?;
    Some(Wait::PipelineProposed {
        name: run.name.clone(),
        stages: run.stages.iter().map(|stage| stage.name.clone()).collect(),
    })
}

/// Starts and watches the slots. Gives what keeps any from starting.
fn tend(tx: &mut Transaction, key: TaskKey) -> Vec<Wait> {
    let mut waits = Vec::new();
    for slot_ref in SlotRef::all(tx, key) {
        match slot_ref.get(tx).state {
            SlotState::Pending => waits.extend(slots::start(tx, slot_ref)),
            SlotState::Running => clock::watch(tx, slot_ref),
            _ => {}
        }
    }
    signals::have_manager_wrap_up(tx, key);
    waits
}

/// A wait for the user always shows. Any other shows only when no slot is working.
fn step_for(tx: &Transaction, key: TaskKey, waits: Vec<Wait>) -> Step {
    let is_active = is_active(tx, key);
    let shown = waits.iter().find(|it| it.on() == WaitingOn::User).or(waits.first().filter(|_| !is_active));
    match shown {
        Some(waiting) if !is_active => Step::Waits(waiting.clone()),
        _ if !tx.progress(key).has_wip_slot => Step::WantsWipSlot,
        Some(waiting) => Step::Waits(waiting.clone()),
        None => Step::Busy,
    }
}

/// Whether a slot is working, or would be if the task had a WIP slot. Such a task keeps that while another slot waits.
pub fn is_active(tx: &Transaction, key: TaskKey) -> bool {
    let at_work = tx.task(key).pipeline.iter().flat_map(|run| &run.at_work);
    at_work.map(|id| tx.agent_record(id)).any(|record| {
        let is_held = record.agent.waiting.as_ref().is_some_and(|waiting| waiting.on != WaitingOn::Place);
        !is_held && record.is_in_turn()
    })
}

/// The stage's handoff is written, so its slots can start.
pub fn open(tx: &mut Transaction, key: TaskKey, file: Option<std::path::PathBuf>, trouble: Option<String>) {
    let now = tx.now;
    let Some(change) = &tx.task(key).change else { return };
    let opening = Opening { tree: change.tree.clone(), is_base: change.is_empty(), file };
    tx.progress_mut(key).pipeline.openings.push(opening);
    stage_mut(tx, key).started_at = Some(now);
    if let Some(trouble) = trouble {
        tx.log(key, &Who::Hub, ActivityKind::Error, format!("The stage starts without library docs. {trouble}"));
    }
}

/// Why a stage whose slots are all over does not lead on by itself.
fn objection(tx: &Transaction, key: TaskKey) -> Option<Wait> {
    let run = run(tx, key);
    let needs_user = |slot: &&SlotRun| match slot.state {
        SlotState::Blocked | SlotState::Failed => true,
        SlotState::Unreported | SlotState::Idle | SlotState::Capped => run.modes.strict,
        _ => false,
    };
    let stage = run.current();
    let line = |slot: &SlotRun| format!("{} is {}. {}", slot.name, slot.state.label(), text::first_line(&slot.summary));
    let (slots, stage): (Vec<_>, _) = (stage.slots.iter().filter(needs_user).map(line).collect(), stage.name.clone());
    match slots.is_empty() {
        true => (!run.modes.continuous).then_some(Wait::StageOver { stage }),
        false => Some(Wait::StageUnfinished { stage, slots }),
    }
}

fn close(tx: &mut Transaction, key: TaskKey) -> Step {
    let (now, account) = (tx.now, briefs::account(tx, key));
    stage_mut(tx, key).finished_at = Some(now);
    let run = run(tx, key);
    let next = run.stages.get(run.stage + 1).map(|next| next.name.clone());
    let handed = format!("{} hands over to {}:\n{account}", run.current().name, next.as_deref().unwrap_or("the tests"));
    let index = run.stage;
    tx.log(key, &Who::Hub, ActivityKind::Handoff, handed);
    let accounts = &mut tx.progress_mut(key).pipeline.accounts;
    accounts.truncate(index);
    accounts.push(account);
    match next {
        Some(_) => enter(tx, key, index + 1),
        None => finish(tx, key),
    }
    Step::Busy
}

/// Makes `index` the present stage, with clean slots.
pub fn enter(tx: &mut Transaction, key: TaskKey, index: usize) {
    run_mut(tx, key).stage = index;
    let slots = vec![SlotProgress::default(); run(tx, key).current().slots.len()];
    let progress = tx.progress_mut(key);
    (progress.pipeline.slots, progress.pipeline.released, progress.announced) = (slots, false, None);
    progress.pipeline.openings.truncate(index);
    progress.pipeline.accounts.truncate(index);
}

/// From here it is a change like a coder's.
fn finish(tx: &mut Transaction, key: TaskKey) {
    run_mut(tx, key).state = PipelineState::Finished;
    let shortfalls = crate::briefs::shortfalls(tx.task(key));
    if !shortfalls.is_empty() {
        set_notice(
            tx,
            key,
            Some(format!("Not every slot of its pipeline reported done: {}.", text::some_of(shortfalls))),
        );
    }
    if !tx.task(key).has_change() {
        return life::hold(tx, key, Wait::PipelineChangedNothing);
    }
    let reports = run(tx, key).current().slots.iter().filter_map(|slot| tx.agent(slot.agent.as_ref()?).report.as_ref());
    let claim = reports.map(|report| report.tests.as_deref().unwrap_or(&report.summary)).collect::<Vec<_>>().join("\n");
    tx.progress_mut(key).claim = Some(Box::new(Claim { tests: text::shorten(&claim, 20_000), no_change: None }));
}
