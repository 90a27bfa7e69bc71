//! The user's commands to a pipeline, and the Coordinator's proposal of one.

use muster_protocol::ids::slug;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, TaskKey, Who};

use super::{Place, briefs, run, run_mut, slots, stages};
use crate::draft::{Draft, conflict, forbidden, invalid};
use crate::state::{Desk, TaskRecord};
use crate::{Reply, agents, messaging, moves, tasks, text};

pub fn start(draft: &mut Draft, RunPipeline { text, key, pipeline, modes }: RunPipeline) -> Result<Reply, Refusal> {
    let by_user = *draft.who == Who::User;
    let (name, stages) = definition(draft, pipeline.as_deref())?;
    let runs = stages.iter().map(|stage| stage_run(draft, stage)).collect::<Result<Vec<_>, _>>()?;
    let key = match key {
        Some(key) => check_task(draft, key)?,
        None if by_user => {
            let description = text::required("task", &text)?;
            let title = text::first_line(&description);
            tasks::create(draft, CreateTask { title, description, ..CreateTask::default() })?
        }
        None => return Err(invalid("A proposal is for a task.", "Create it first, and give its key.")),
    };
    let state = if by_user { PipelineState::Running } else { PipelineState::Proposed };
    let run =
        PipelineRun { name: name.clone(), state, modes: Modes::default(), stage: 0, stages: runs, at_work: Vec::new() };
    let TaskRecord { task, progress } = draft.edit_task(key);
    (task.pipeline, progress.plan, progress.rewind) = (Some(Box::new(run)), stages, None);
    stages::enter(draft, key, 0);
    if by_user {
        draft.log(key, draft.who, ActivityKind::Note, format!("Started the pipeline `{name}`"));
        set_modes(draft, SetModes { key, modes })?;
        put_to_work(draft, key);
    } else {
        let reason = text::shorten(&text::body("reason", &text)?, 2000);
        draft.notice(key, format!("The Coordinator proposes the pipeline `{name}`. {reason}").trim_end().into());
    }
    Ok(Reply::Task(key))
}

fn definition(draft: &Draft, typed: Option<&str>) -> Result<(String, Vec<Stage>), Refusal> {
    let name = typed.map_or(Pipeline::DEFAULT.into(), |typed| slug(typed.trim().trim_end_matches(".toml"), 64));
    let known = &draft.settings.definitions.pipelines;
    let Some(found) = known.iter().find(|file| file.name == name) else {
        let hint = format!("The pipelines are: {}.", text::some_of(known.iter().map(|file| &file.name)));
        return Err(Refusal::new(
            Code::NotFound,
            format!("There is no pipeline {:.80?}.", typed.unwrap_or(&name)),
            hint,
        ));
    };
    match &found.mistake {
        Some(mistake) => Err(invalid(mistake, "Mend it, and run this again. Nothing has started.")),
        None => Ok((name, found.pipeline.stages.clone())),
    }
}

fn stage_run(draft: &Draft, stage: &Stage) -> Result<StageRun, Refusal> {
    let slots = stage.slots.iter().map(|slot| slot_run(draft, slot, slot.name == stage.manager));
    Ok(StageRun {
        name: stage.name.clone(),
        slots: slots.collect::<Result<_, _>>()?,
        started_at: None,
        finished_at: None,
        overlaps: Vec::new(),
    })
}

/// Refuses now what would only fail when its stage came.
fn slot_run(draft: &Draft, slot: &Slot, manager: bool) -> Result<SlotRun, Refusal> {
    let Slot { name, role, .. } = slot.clone();
    let harness = slots::engine(draft, slot)?.harness;
    let problem = match draft.settings.definitions.roles.iter().find(|file| file.role == role) {
        _ if role.is_coordinator() => Some("The Coordinator cannot fill a slot.".into()),
        Some(file) => file.mistake.clone(),
        None => Some(format!("The role `{role}` has no prompt: there is no roles/{role}.md.")),
    };
    if let Some(problem) = problem {
        return Err(invalid(problem, "`muster pipeline list` shows the roles. Nothing has started."));
    }
    if !draft.settings.installed.contains_key(&harness) {
        let message = format!("The slot `{name}` would run on {harness}, which is not installed.");
        return Err(conflict(
            message,
            format!("See `muster doctor`, or choose another with `muster agents set {role}`."),
        ));
    }
    Ok(SlotRun {
        name,
        role,
        harness,
        manager,
        state: SlotState::Pending,
        agent: None,
        summary: String::new(),
        consult: None,
    })
}

fn check_task(draft: &Draft, key: TaskKey) -> Result<TaskKey, Refusal> {
    let task = draft.find_task(key)?;
    if *draft.who != Who::User && (task.column > Column::Queue || task.worktree.is_some()) {
        return Err(forbidden(format!("Work on {key} has begun."), "Tell the user why you would use a pipeline."));
    }
    if task.pipeline.as_ref().is_some_and(|run| run.is_open() && run.state != PipelineState::Proposed) {
        return Err(conflict(format!("{key} has a pipeline already."), format!("See `muster pipeline status {key}`.")));
    }
    if task.has_workers() {
        return Err(conflict(format!("{key} is being worked on."), format!("Wait, or `muster task stop {key}`.")));
    }
    check_unmerged(task).map(|()| key)
}

fn check_unmerged(task: &Task) -> Result<(), Refusal> {
    match task.merged.is_some() || task.column == Column::Done {
        true => Err(conflict(format!("{} is finished.", task.key), "`muster pipeline run TEXT` makes a new task.")),
        false => Ok(()),
    }
}

fn put_to_work(draft: &mut Draft, key: TaskKey) {
    moves::interrupt_work(draft, key);
    let progress = draft.progress_mut(key);
    (progress.claim, progress.queued_by_user) = (None, true);
    if draft.task(key).column != Column::Working {
        moves::put(draft, key, Column::Working, draft.who, "");
    }
}

/// The run of a task named from outside.
fn find<'d>(draft: &'d Draft, key: TaskKey) -> Result<&'d PipelineRun, Refusal> {
    let task = draft.find_task(key)?;
    let none =
        || conflict(format!("{key} has no pipeline."), format!("`muster pipeline run --task {key}` gives it one."));
    task.pipeline.as_deref().ok_or_else(none)
}

fn find_open<'d>(draft: &'d Draft, key: TaskKey) -> Result<&'d PipelineRun, Refusal> {
    let hint = format!("`muster pipeline resume {key} --from STAGE` runs it again.");
    Some(find(draft, key)?)
        .filter(|run| run.is_open())
        .ok_or_else(|| conflict(format!("The pipeline of {key} is over."), hint))
}

fn stage_index(run: &PipelineRun, typed: &str) -> Result<usize, Refusal> {
    let by_name = run.stages.iter().position(|stage| stage.name.to_lowercase() == typed.trim().to_lowercase());
    let by_slug =
        || run.stages.iter().position(|stage| slug(&stage.name, 80) == slug(typed, 80) && !slug(typed, 80).is_empty());
    let by_number = || typed.trim().parse::<usize>().ok()?.checked_sub(1).filter(|index| *index < run.stages.len());
    by_name.or_else(by_slug).or_else(by_number).ok_or_else(|| {
        let names = run.stages.iter().map(|stage| stage.name.as_str()).collect::<Vec<_>>().join(", ");
        Refusal::new(Code::NotFound, format!("There is no stage {typed:.80?}."), format!("The stages are: {names}."))
    })
}

pub fn set_modes(draft: &mut Draft, SetModes { key, modes }: SetModes) -> Result<Reply, Refusal> {
    let before = find_open(draft, key)?.modes;
    if modes.full_auto && !before.full_auto && !draft.settings.analyzer.enabled {
        return Err(conflict(
            "Full auto needs the analyzer, which is off.",
            "`muster analyzer status` says how to turn it on.",
        ));
    }
    if modes.yolo && !before.yolo {
        draft.notice(key, Modes::YOLO_WARNING.into());
    }
    if modes != before {
        let Modes { continuous, strict, full_auto, yolo } = modes;
        let on = [("continuous", continuous), ("strict", strict), ("full auto", full_auto), ("yolo", yolo)];
        let on = text::some_of(on.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name));
        draft.log(key, draft.who, ActivityKind::Edited, format!("Set the pipeline's modes to [{on}]"));
        run_mut(draft, key).modes = modes;
    }
    // A launch keeps the permissions that it began with.
    if modes.yolo != before.yolo {
        for id in run(draft, key).at_work.clone() {
            agents::relaunch(draft, &id);
        }
    }
    Ok(Reply::Task(key))
}

pub fn pause(draft: &mut Draft, key: TaskKey) -> Result<Reply, Refusal> {
    if find_open(draft, key)?.state == PipelineState::Running {
        run_mut(draft, key).state = PipelineState::Paused;
        draft.log(key, draft.who, ActivityKind::Note, "Paused the pipeline");
    }
    Ok(Reply::Task(key))
}

pub fn stop(draft: &mut Draft, key: TaskKey) -> Result<Reply, Refusal> {
    if find_open(draft, key)?.state != PipelineState::Proposed {
        return moves::stop(draft, key);
    }
    draft.task_mut(key).pipeline = None;
    draft.progress_mut(key).plan.clear();
    settle_proposal(draft, key, "Declined the pipeline");
    Ok(Reply::Task(key))
}

fn settle_proposal(draft: &mut Draft, key: TaskKey, how: &str) {
    draft.task_mut(key).notices.retain(|notice| !notice.starts_with("The Coordinator proposes the pipeline"));
    draft.log(key, draft.who, ActivityKind::Approved, how);
}

pub fn next(draft: &mut Draft, key: TaskKey) -> Result<Reply, Refusal> {
    let run = find_open(draft, key)?;
    if run.state == PipelineState::Proposed {
        run_mut(draft, key).state = PipelineState::Running;
        settle_proposal(draft, key, "Accepted the pipeline");
        return Ok(Reply::Task(key));
    }
    let stage = run.current();
    let open = text::some_of(stage.slots.iter().filter(|slot| !slot.state.is_over()).map(|slot| &slot.name));
    if !open.is_empty() {
        let hint = format!("Wait, `muster pipeline resume {key}`, or `muster pipeline remove SLOT --task {key}`.");
        return Err(conflict(format!("{} is not over: it waits for {open}.", stage.name), hint));
    }
    draft.log(key, draft.who, ActivityKind::Approved, format!("Let the pipeline go on from {}", stage.name));
    carry_on(draft, key);
    draft.progress_mut(key).released = true;
    if let Some(manager) = Place::manager(draft, key) {
        manager.desk_mut(draft).has_news = false;
    }
    Ok(Reply::Task(key))
}

/// Lifts a pause or a stop.
fn carry_on(draft: &mut Draft, key: TaskKey) {
    run_mut(draft, key).state = PipelineState::Running;
    if draft.progress(key).hold.is_some() || draft.task(key).column != Column::Working {
        put_to_work(draft, key);
    }
}

pub fn resume(draft: &mut Draft, ResumePipeline { key, from }: ResumePipeline) -> Result<Reply, Refusal> {
    if let Some(from) = from {
        return go_back(draft, key, &from);
    }
    let run = find_open(draft, key)?;
    if run.state == PipelineState::Proposed {
        return next(draft, key);
    }
    let mut unfinished = Place::all(draft, key);
    unfinished.retain(|place| place.get(draft).state.fell_short());
    let TaskRecord { task, progress } = draft.task_record(key);
    let is_held = run.state == PipelineState::Paused || progress.hold.is_some() || task.column != Column::Working;
    if unfinished.is_empty() && !is_held {
        let hint = task.waiting.as_ref().map_or("It is running.".into(), |waiting| waiting.why.clone());
        return Err(conflict(format!("The pipeline of {key} has nothing to resume."), hint));
    }
    carry_on(draft, key);
    for place in unfinished {
        place.edit(draft).state = SlotState::Pending;
        let desk = place.desk_mut(draft);
        (desk.worked, desk.corrected) = Default::default();
    }
    draft.progress_mut(key).announced = None;
    draft.log(key, draft.who, ActivityKind::Note, "Resumed the pipeline");
    Ok(Reply::Task(key))
}

fn go_back(draft: &mut Draft, key: TaskKey, typed: &str) -> Result<Reply, Refusal> {
    let index = stage_index(find(draft, key)?, typed)?;
    check_unmerged(draft.task(key))?;
    let name = run(draft, key).stages[index].name.clone();
    let Some(opening) = draft.progress(key).openings.get(index).cloned() else {
        let hint = format!("`muster pipeline resume {key}` goes on from where it is.");
        return Err(conflict(format!("The pipeline has not begun {name}, so it has no checkpoint."), hint));
    };
    put_to_work(draft, key);
    let run = run_mut(draft, key);
    run.state = PipelineState::Running;
    for stage in &mut run.stages[index..] {
        (stage.started_at, stage.finished_at) = (None, None);
        stage.overlaps.clear();
        for slot in &mut stage.slots {
            (slot.state, slot.agent, slot.summary, slot.consult) = (SlotState::Pending, None, String::new(), None);
        }
    }
    stages::enter(draft, key, index);
    let TaskRecord { task, progress } = draft.edit_task(key);
    task.notices.retain(|notice| !notice.starts_with("Not every slot"));
    progress.resolving.clear();
    progress.rewind = Some(Work::Rewind { tree: (!opening.is_base).then_some(opening.tree) });
    draft.log(
        key,
        draft.who,
        ActivityKind::Note,
        format!("Went back to the start of {name}. Later work stays in the checkpoints"),
    );
    Ok(Reply::Task(key))
}

/// The index of a stage that is not over.
fn open_stage(draft: &Draft, key: TaskKey, typed: Option<&str>) -> Result<usize, Refusal> {
    let run = find_open(draft, key)?;
    let index = typed.map_or(Ok(run.stage), |typed| stage_index(run, typed))?;
    if index < run.stage {
        return Err(conflict(format!("{} is over.", run.stages[index].name), "Name the present stage or a later one."));
    }
    Ok(index)
}

pub fn add(draft: &mut Draft, AddSlot { key, stage, role, harness, text }: AddSlot) -> Result<Reply, Refusal> {
    let index = open_stage(draft, key, stage.as_deref())?;
    let stage = &run(draft, key).stages[index];
    if stage.slots.len() >= Stage::MAX_SLOTS {
        let message = format!("A stage has at most {} slots.", Stage::MAX_SLOTS);
        return Err(Refusal::new(Code::TooLarge, message, "Add it to another stage."));
    }
    if let Some(harness) = harness.as_ref().filter(|harness| !draft.settings.installed.contains_key(*harness)) {
        let hint = format!("Use one of: {}.", text::some_of(draft.settings.installed.keys()));
        return Err(invalid(format!("{harness} is not an installed harness."), hint));
    }
    // With a number it would look like an agent's id.
    let names = std::iter::once(role.to_string()).chain(('b'..).map(|letter| format!("{role}-{letter}")));
    let name =
        names.into_iter().find(|name| stage.slots.iter().all(|slot| slot.name != *name)).expect("names never run out");
    let line = format!("Added the slot {name} to {}", stage.name);
    let slot = Slot { name, harness, kickoff: text::body("text", &text)?, ..Slot::of(role) };
    let seated = slot_run(draft, &slot, false)?;
    run_mut(draft, key).stages[index].slots.push(seated);
    let is_present = index == run(draft, key).stage;
    let progress = draft.progress_mut(key);
    progress.plan[index].slots.push(slot);
    if is_present {
        progress.desks.push(Desk::default());
        progress.released = false;
    }
    draft.log(key, draft.who, ActivityKind::Edited, line);
    Ok(Reply::Task(key))
}

pub fn remove(draft: &mut Draft, RemoveSlot { key, stage, slot: typed }: RemoveSlot) -> Result<Reply, Refusal> {
    let index = open_stage(draft, key, stage.as_deref())?;
    let (stage, name) = (&run(draft, key).stages[index], slug(&typed, 80));
    let is_named = |slot: &SlotRun| slot.name == name || slot.agent.as_ref().is_some_and(|id| id.as_str() == name);
    let Some(slot) = stage.slots.iter().position(is_named) else {
        let hint = format!("Its slots are: {}.", text::some_of(stage.slots.iter().map(|slot| &slot.name)));
        return Err(Refusal::new(Code::NotFound, format!("{} has no slot {typed:.80?}.", stage.name), hint));
    };
    draft.log(
        key,
        draft.who,
        ActivityKind::Edited,
        format!("Removed the slot {} from {}", stage.slots[slot].name, stage.name),
    );
    if index == run(draft, key).stage {
        slots::end_as(draft, Place { key, slot }, SlotState::Removed);
    } else {
        run_mut(draft, key).stages[index].slots[slot].state = SlotState::Removed;
    }
    Ok(Reply::Task(key))
}

pub fn resend_role(draft: &mut Draft, id: AgentId) -> Result<Reply, Refusal> {
    draft.find_agent(&id)?;
    let Some(place) = Place::of(draft, &id).filter(|place| place.running_agent(draft).is_some()) else {
        return Err(conflict(format!("{id} is not at work in a pipeline."), "See `muster pipeline status`."));
    };
    slots::hear_user(draft, &id);
    let letter = briefs::resent_role(draft, place);
    messaging::wake(draft, &id, Some(place.key), letter);
    place.log(draft, draft.who, ActivityKind::Note, "was sent its role again");
    Ok(Reply::Agent(id))
}
