//! A pipeline's part of the flow: opening a stage, starting its slots, and going on when they are over.

use super::{Place, briefs, run, run_mut, shortfalls, signals, slots, stage_mut};
use crate::draft::Draft;
use crate::flow::Step;
use crate::state::{Desk, Opening, TaskRecord};
use crate::{flow, gates, text};
use muster_protocol::messages::*;
use muster_protocol::{AgentId, TaskKey, Who};

/// The step of a task whose slots are at work, and so whose worktree no job may touch.
pub fn while_at_work(draft: &mut Draft, key: TaskKey) -> Option<Step> {
    let run = draft.task(key).pipeline.as_ref().filter(|run| !run.at_work.is_empty())?;
    let agents = run.at_work.clone();
    let TaskRecord { task, progress } = draft.task_record(key);
    let is_wanted = run.is_open() && task.column == Column::Working && !task.deleted && task.merged.is_none();
    let may_start = is_wanted && progress.hold.is_none() && progress.errand.is_none();
    if !may_start || progress.openings.len() <= run.stage {
        // They have been told to stop.
        return Some(Step::Busy);
    }
    let mut waits = tend(draft, key);
    let is_being_answered = |id: &AgentId| Place::of(draft, id).is_some_and(|place| place.get(draft).consult.is_some());
    let waiting = agents.iter().filter(|id| !is_being_answered(id)).filter_map(|id| draft.agent(id).waiting.clone());
    waits.extend(waiting.filter(|waiting| waiting.on != WaitingOn::Place));
    Some(step_for(draft, key, waits))
}

/// The step of a task in Working whose worktree is ready and read, and has no slot at work.
pub fn at_rest(draft: &mut Draft, key: TaskKey) -> Step {
    if let Some(rewind) = draft.progress(key).rewind.clone() {
        return flow::start_job(draft, key, rewind);
    }
    let (stage, openings) = (run(draft, key).stage, &draft.progress(key).openings);
    if openings.len() <= stage {
        let since = openings.last().map(|opening| opening.tree.clone());
        return match gates::team(draft) {
            Some(waiting) => Step::Waits(waiting),
            None => flow::start_job(draft, key, Work::HandOff { stage, since }),
        };
    }
    let waits = tend(draft, key);
    if run(draft, key).current().slots.iter().any(|slot| !slot.state.is_over()) {
        return step_for(draft, key, waits);
    }
    match objection(draft, key).filter(|_| !draft.progress(key).released) {
        Some(why) => Step::Waits(gates::for_user(why, Remedy::Next)),
        None => close(draft, key),
    }
}

pub fn proposal(task: &Task) -> Option<Waiting> {
    let (key, run) = (task.key, task.pipeline.as_ref().filter(|run| run.state == PipelineState::Proposed)?);
    let stages = text::some_of(run.stages.iter().map(|stage| &stage.name));
    let why = format!(
        "The Coordinator proposes the pipeline `{}` ({stages}). `muster pipeline next {key}` accepts it; \
         `muster pipeline stop {key}` gives the task to one coder.",
        run.name
    );
    Some(gates::for_user(why, Remedy::Next))
}

/// Starts and watches the slots. Gives what keeps any from starting.
fn tend(draft: &mut Draft, key: TaskKey) -> Vec<Waiting> {
    let mut waits = Vec::new();
    for place in Place::all(draft, key) {
        match place.get(draft).state {
            SlotState::Pending => waits.extend(slots::start(draft, place)),
            SlotState::Running => slots::watch(draft, place),
            _ => {}
        }
    }
    signals::have_manager_wrap_up(draft, key);
    waits
}

/// A wait for the user always shows. Any other shows only when no slot is working.
fn step_for(draft: &Draft, key: TaskKey, waits: Vec<Waiting>) -> Step {
    let is_active = is_active(draft, key);
    let shown = waits.iter().find(|it| it.on == WaitingOn::User).or(waits.first().filter(|_| !is_active));
    match shown {
        Some(waiting) if !is_active => Step::Waits(waiting.clone()),
        _ if !draft.progress(key).has_place => Step::WantsPlace,
        Some(waiting) => Step::Waits(waiting.clone()),
        None => Step::Busy,
    }
}

/// Whether a slot is working, or would be if the task had a place. Such a task keeps its place while another slot waits.
pub fn is_active(draft: &Draft, key: TaskKey) -> bool {
    let at_work = draft.task(key).pipeline.iter().flat_map(|run| &run.at_work);
    at_work.map(|id| draft.agent_record(id)).any(|record| {
        let is_held = record.agent.waiting.as_ref().is_some_and(|waiting| waiting.on != WaitingOn::Place);
        !is_held && record.is_in_turn()
    })
}

/// The stage's handoff is written, so its slots can start.
pub fn open(draft: &mut Draft, key: TaskKey, file: Option<std::path::PathBuf>, trouble: Option<String>) {
    let now = draft.now;
    let Some(change) = &draft.task(key).change else { return };
    let opening = Opening { tree: change.tree.clone(), is_base: change.is_empty(), file };
    draft.progress_mut(key).openings.push(opening);
    stage_mut(draft, key).started_at = Some(now);
    if let Some(trouble) = trouble {
        draft.log(key, &Who::Hub, ActivityKind::Error, format!("The stage starts without library docs. {trouble}"));
    }
}

/// Why a stage whose slots are all over does not lead on by itself.
fn objection(draft: &Draft, key: TaskKey) -> Option<String> {
    let run = run(draft, key);
    let needs_user = |slot: &&SlotRun| match slot.state {
        SlotState::Blocked | SlotState::Failed => true,
        SlotState::Unreported | SlotState::Idle | SlotState::Capped => run.modes.strict,
        _ => false,
    };
    let stage = run.current();
    let line = |slot: &SlotRun| format!("{} is {}. {}", slot.name, slot.state.label(), text::first_line(&slot.summary));
    let unfinished = text::bullets(stage.slots.iter().filter(needs_user).map(line));
    if !unfinished.is_empty() {
        return Some(format!(
            "Not every slot of {} has finished:\n{unfinished}\n`muster pipeline resume {key}` runs those again; \
             `muster pipeline next {key}` goes on without them.",
            stage.name
        ));
    }
    (!run.modes.continuous).then(|| format!("{} is over. `muster pipeline next {key}` goes on.", stage.name))
}

fn close(draft: &mut Draft, key: TaskKey) -> Step {
    let (now, account) = (draft.now, briefs::account(draft, key));
    stage_mut(draft, key).finished_at = Some(now);
    let run = run(draft, key);
    let next = run.stages.get(run.stage + 1).map(|next| next.name.clone());
    let handed = format!("{} hands over to {}:\n{account}", run.current().name, next.as_deref().unwrap_or("the tests"));
    let index = run.stage;
    draft.log(key, &Who::Hub, ActivityKind::Handoff, handed);
    let accounts = &mut draft.progress_mut(key).accounts;
    accounts.truncate(index);
    accounts.push(account);
    match next {
        Some(_) => enter(draft, key, index + 1),
        None => finish(draft, key),
    }
    Step::Busy
}

/// Makes `index` the present stage, with clean desks.
pub fn enter(draft: &mut Draft, key: TaskKey, index: usize) {
    run_mut(draft, key).stage = index;
    let desks = vec![Desk::default(); run(draft, key).current().slots.len()];
    let progress = draft.progress_mut(key);
    (progress.desks, progress.released, progress.announced) = (desks, false, None);
    progress.openings.truncate(index);
    progress.accounts.truncate(index);
}

/// From here it is a change like a coder's.
fn finish(draft: &mut Draft, key: TaskKey) {
    run_mut(draft, key).state = PipelineState::Finished;
    let shortfalls = shortfalls(draft.task(key));
    if !shortfalls.is_empty() {
        draft.notice(key, format!("Not every slot of its pipeline reported done: {}.", text::some_of(shortfalls)));
    }
    if draft.task(key).change.as_ref().is_none_or(Change::is_empty) {
        let why = format!(
            "Its pipeline is over and changed nothing. `muster pipeline resume {key} --from STAGE` runs it again; \
             `muster task retry {key}` gives it to a coder."
        );
        return flow::hold(draft, key, why, Remedy::Retry);
    }
    let reports =
        run(draft, key).current().slots.iter().filter_map(|slot| draft.agent(slot.agent.as_ref()?).report.as_ref());
    let claim = reports.map(|report| report.tests.as_deref().unwrap_or(&report.summary)).collect::<Vec<_>>().join("\n");
    draft.progress_mut(key).claim = Some(text::shorten(&claim, 20_000));
}
