//! The user's commands to a pipeline, and the Coordinator's proposal of one.

use muster_protocol::ids::slug;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, TaskKey, Who, cli};

use super::{SlotRef, briefs, run, run_mut, set_notice, slots, stages};
use crate::refusals::{conflict, forbidden, invalid};
use crate::state::{Rewind, SlotProgress, TaskRecord};
use crate::transaction::Transaction;
use crate::{Reply, agents, interrupt, life, mailbox, tasks, text};

pub fn start(tx: &mut Transaction, RunPipeline { text, key, pipeline, modes }: RunPipeline) -> Result<Reply, Refusal> {
    let by_user = *tx.who == Who::User;
    let (name, stages) = definition(tx, pipeline.as_deref())?;
    let runs = stages.iter().map(|stage| stage_run(tx, stage)).collect::<Result<Vec<_>, _>>()?;
    let key = match key {
        Some(key) => check_task(tx, key)?,
        None if by_user => {
            let description = text::required("task", &text)?;
            let title = text::first_line(&description);
            tasks::create(tx, CreateTask { title, description, ..CreateTask::default() })?
        }
        None => return Err(invalid("A proposal is for a task.", "Create it first, and give its key.")),
    };
    let state = if by_user { PipelineState::Running } else { PipelineState::Proposed };
    let run =
        PipelineRun { name: name.clone(), state, modes: Modes::default(), stage: 0, stages: runs, at_work: Vec::new() };
    let TaskRecord { task, progress } = tx.edit_task(key);
    (task.pipeline, progress.pipeline.plan, progress.pipeline.rewind) = (Some(Box::new(run)), stages, None);
    stages::enter(tx, key, 0);
    if by_user {
        tx.log(key, tx.who, ActivityKind::Note, format!("Started the pipeline `{name}`"));
        set_modes(tx, SetModes { key, modes })?;
        put_to_work(tx, key);
    } else {
        let reason = text::shorten(&text::body("reason", &text)?, 2000);
        set_notice(
            tx,
            key,
            Some(format!("The Coordinator proposes the pipeline `{name}`. {reason}").trim_end().into()),
        );
    }
    Ok(Reply::Task(key))
}

fn definition(tx: &Transaction, typed: Option<&str>) -> Result<(String, Vec<Stage>), Refusal> {
    let name = typed.map_or(Pipeline::DEFAULT.into(), |typed| slug(typed.trim().trim_end_matches(".toml"), 64));
    let known = &tx.settings.definitions.pipelines;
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

fn stage_run(tx: &Transaction, stage: &Stage) -> Result<StageRun, Refusal> {
    let slots = stage.slots.iter().map(|slot| slot_run(tx, slot, slot.name == stage.manager));
    Ok(StageRun {
        name: stage.name.clone(),
        slots: slots.collect::<Result<_, _>>()?,
        started_at: None,
        finished_at: None,
        overlaps: Vec::new(),
    })
}

/// Refuses now what would only fail when its stage came.
fn slot_run(tx: &Transaction, slot: &Slot, manager: bool) -> Result<SlotRun, Refusal> {
    let Slot { name, role, .. } = slot.clone();
    let harness = slots::engine(tx, slot)?.harness;
    let problem = match tx.settings.definitions.roles.iter().find(|file| file.role == role) {
        _ if role.is_coordinator() => Some("The Coordinator cannot fill a slot.".into()),
        Some(file) => file.mistake.clone(),
        None => Some(format!("The role `{role}` has no prompt: there is no roles/{role}.md.")),
    };
    if let Some(problem) = problem {
        return Err(invalid(problem, cli("`muster pipeline list` shows the roles. Nothing has started.")));
    }
    if !tx.settings.installed.contains_key(&harness) {
        let message = format!("The slot `{name}` would run on {harness}, which is not installed.");
        return Err(conflict(
            message,
            cli(format!("See `muster doctor`, or choose another with `muster agents set {role}`.")),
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

fn check_task(tx: &Transaction, key: TaskKey) -> Result<TaskKey, Refusal> {
    let task = tx.find_task(key)?;
    if *tx.who != Who::User && (task.column > Column::Queue || task.worktree.is_some()) {
        return Err(forbidden(format!("Work on {key} has begun."), "Tell the user why you would use a pipeline."));
    }
    if task.pipeline.as_ref().is_some_and(|run| run.is_open() && run.state != PipelineState::Proposed) {
        return Err(conflict(
            format!("{key} has a pipeline already."),
            cli(format!("See `muster pipeline status {key}`.")),
        ));
    }
    if task.has_workers() {
        return Err(conflict(format!("{key} is being worked on."), cli(format!("Wait, or `muster task stop {key}`."))));
    }
    check_unmerged(task).map(|()| key)
}

fn check_unmerged(task: &Task) -> Result<(), Refusal> {
    match task.is_finished() {
        true => {
            Err(conflict(format!("{} is finished.", task.key), cli("`muster pipeline run TEXT` makes a new task.")))
        }
        false => Ok(()),
    }
}

fn put_to_work(tx: &mut Transaction, key: TaskKey) {
    interrupt::end_work(tx, key);
    let progress = tx.progress_mut(key);
    (progress.claim, progress.queued_by_user) = (None, true);
    if tx.task(key).column != Column::Working {
        life::send_to(tx, key, Column::Working, tx.who, "");
    }
}

/// The run of a task named from outside.
fn find<'d>(tx: &'d Transaction, key: TaskKey) -> Result<&'d PipelineRun, Refusal> {
    let task = tx.find_task(key)?;
    let none = || {
        conflict(format!("{key} has no pipeline."), cli(format!("`muster pipeline run --task {key}` gives it one.")))
    };
    task.pipeline.as_deref().ok_or_else(none)
}

fn find_open<'d>(tx: &'d Transaction, key: TaskKey) -> Result<&'d PipelineRun, Refusal> {
    let hint = cli(format!("`muster pipeline resume {key} --from STAGE` runs it again."));
    Some(find(tx, key)?)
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

pub fn set_modes(tx: &mut Transaction, SetModes { key, modes }: SetModes) -> Result<Reply, Refusal> {
    let before = find_open(tx, key)?.modes;
    if modes.full_auto && !before.full_auto && !tx.settings.analyzer.enabled {
        return Err(conflict(
            "Full auto needs the analyzer, which is off.",
            cli("`muster analyzer status` says how to turn it on."),
        ));
    }
    if modes.yolo && !before.yolo {
        tx.notice(key, Modes::YOLO_WARNING.into());
    }
    if modes != before {
        let Modes { continuous, strict, full_auto, yolo } = modes;
        let on = [("continuous", continuous), ("strict", strict), ("full auto", full_auto), ("yolo", yolo)];
        let on = text::some_of(on.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name));
        tx.log(key, tx.who, ActivityKind::Edited, format!("Set the pipeline's modes to [{on}]"));
        run_mut(tx, key).modes = modes;
    }
    // A launch keeps the permissions that it began with.
    if modes.yolo != before.yolo {
        for id in run(tx, key).at_work.clone() {
            agents::relaunch(tx, &id);
        }
    }
    Ok(Reply::Task(key))
}

pub fn pause(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    if find_open(tx, key)?.state == PipelineState::Running {
        run_mut(tx, key).state = PipelineState::Paused;
        tx.log(key, tx.who, ActivityKind::Note, "Paused the pipeline");
    }
    Ok(Reply::Task(key))
}

pub fn stop(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    if find_open(tx, key)?.state != PipelineState::Proposed {
        return interrupt::stop_task(tx, key);
    }
    tx.task_mut(key).pipeline = None;
    tx.progress_mut(key).pipeline.plan.clear();
    close_proposal(tx, key, "Declined the pipeline");
    Ok(Reply::Task(key))
}

fn close_proposal(tx: &mut Transaction, key: TaskKey, how: &str) {
    set_notice(tx, key, None);
    tx.log(key, tx.who, ActivityKind::Approved, how);
}

pub fn next(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    let run = find_open(tx, key)?;
    if run.state == PipelineState::Proposed {
        run_mut(tx, key).state = PipelineState::Running;
        close_proposal(tx, key, "Accepted the pipeline");
        return Ok(Reply::Task(key));
    }
    let stage = run.current();
    let open = text::some_of(stage.slots.iter().filter(|slot| !slot.state.is_over()).map(|slot| &slot.name));
    if !open.is_empty() {
        let hint = cli(format!("Wait, `muster pipeline resume {key}`, or `muster pipeline remove SLOT --task {key}`."));
        return Err(conflict(format!("{} is not over: it waits for {open}.", stage.name), hint));
    }
    tx.log(key, tx.who, ActivityKind::Approved, format!("Let the pipeline go on from {}", stage.name));
    carry_on(tx, key);
    tx.progress_mut(key).pipeline.released = true;
    if let Some(manager) = SlotRef::manager(tx, key) {
        manager.progress_mut(tx).has_news = false;
    }
    Ok(Reply::Task(key))
}

/// Lifts a pause or a stop.
fn carry_on(tx: &mut Transaction, key: TaskKey) {
    run_mut(tx, key).state = PipelineState::Running;
    if tx.progress(key).stall.hold.is_some() || tx.task(key).column != Column::Working {
        put_to_work(tx, key);
    }
}

pub fn resume(tx: &mut Transaction, ResumePipeline { key, from }: ResumePipeline) -> Result<Reply, Refusal> {
    if let Some(from) = from {
        return go_back(tx, key, &from);
    }
    let run = find_open(tx, key)?;
    if run.state == PipelineState::Proposed {
        return next(tx, key);
    }
    let mut unfinished = SlotRef::all(tx, key);
    unfinished.retain(|slot_ref| slot_ref.get(tx).state.fell_short());
    let TaskRecord { task, progress } = tx.task_record(key);
    let is_held = run.state == PipelineState::Paused || progress.stall.hold.is_some() || task.column != Column::Working;
    if unfinished.is_empty() && !is_held {
        let hint = task.waiting.as_ref().map_or("It is running.".into(), |waiting| cli(&waiting.why));
        return Err(conflict(format!("The pipeline of {key} has nothing to resume."), hint));
    }
    carry_on(tx, key);
    for slot_ref in unfinished {
        slot_ref.edit(tx).state = SlotState::Pending;
        let slot_progress = slot_ref.progress_mut(tx);
        (slot_progress.worked, slot_progress.corrected) = Default::default();
    }
    tx.progress_mut(key).announced = None;
    tx.log(key, tx.who, ActivityKind::Note, "Resumed the pipeline");
    Ok(Reply::Task(key))
}

fn go_back(tx: &mut Transaction, key: TaskKey, typed: &str) -> Result<Reply, Refusal> {
    let index = stage_index(find(tx, key)?, typed)?;
    check_unmerged(tx.task(key))?;
    let name = run(tx, key).stages[index].name.clone();
    let Some(opening) = tx.progress(key).pipeline.openings.get(index).cloned() else {
        let hint = cli(format!("`muster pipeline resume {key}` goes on from where it is."));
        return Err(conflict(format!("The pipeline has not begun {name}, so it has no checkpoint."), hint));
    };
    put_to_work(tx, key);
    let run = run_mut(tx, key);
    run.state = PipelineState::Running;
    for stage in &mut run.stages[index..] {
        (stage.started_at, stage.finished_at) = (None, None);
        stage.overlaps.clear();
        for slot in &mut stage.slots {
            (slot.state, slot.agent, slot.summary, slot.consult) = (SlotState::Pending, None, String::new(), None);
        }
    }
    stages::enter(tx, key, index);
    set_notice(tx, key, None);
    let progress = tx.progress_mut(key);
    progress.notes.resolving.clear();
    progress.pipeline.rewind = Some(Rewind { tree: (!opening.is_base).then_some(opening.tree) });
    tx.log(
        key,
        tx.who,
        ActivityKind::Note,
        format!("Went back to the start of {name}. Later work stays in the checkpoints"),
    );
    Ok(Reply::Task(key))
}

/// The index of a stage that is not over.
fn open_stage(tx: &Transaction, key: TaskKey, typed: Option<&str>) -> Result<usize, Refusal> {
    let run = find_open(tx, key)?;
    let index = typed.map_or(Ok(run.stage), |typed| stage_index(run, typed))?;
    if index < run.stage {
        return Err(conflict(format!("{} is over.", run.stages[index].name), "Name the present stage or a later one."));
    }
    Ok(index)
}

pub fn add(tx: &mut Transaction, AddSlot { key, stage, role, harness, text }: AddSlot) -> Result<Reply, Refusal> {
    let index = open_stage(tx, key, stage.as_deref())?;
    let stage = &run(tx, key).stages[index];
    if stage.slots.len() >= Stage::MAX_SLOTS {
        let message = format!("A stage has at most {} slots.", Stage::MAX_SLOTS);
        return Err(Refusal::new(Code::TooLarge, message, "Add it to another stage."));
    }
    if let Some(harness) = harness.as_ref().filter(|harness| !tx.settings.installed.contains_key(*harness)) {
        let hint = format!("Use one of: {}.", text::some_of(tx.settings.installed.keys()));
        return Err(invalid(format!("{harness} is not an installed harness."), hint));
    }
    // With a number it would look like an agent's id.
    let names = std::iter::once(role.to_string()).chain(('b'..).map(|suffix| format!("{role}-{suffix}")));
    let name =
        names.into_iter().find(|name| stage.slots.iter().all(|slot| slot.name != *name)).expect("names never run out");
    let line = format!("Added the slot {name} to {}", stage.name);
    let slot = Slot { name, harness, kickoff: text::body("text", &text)?, ..Slot::of(role) };
    let seated = slot_run(tx, &slot, false)?;
    run_mut(tx, key).stages[index].slots.push(seated);
    let is_present = index == run(tx, key).stage;
    let progress = tx.progress_mut(key);
    progress.pipeline.plan[index].slots.push(slot);
    if is_present {
        progress.pipeline.slots.push(SlotProgress::default());
        progress.pipeline.released = false;
    }
    tx.log(key, tx.who, ActivityKind::Edited, line);
    Ok(Reply::Task(key))
}

pub fn remove(tx: &mut Transaction, RemoveSlot { key, stage, slot: typed }: RemoveSlot) -> Result<Reply, Refusal> {
    let index = open_stage(tx, key, stage.as_deref())?;
    let (stage, name) = (&run(tx, key).stages[index], slug(&typed, 80));
    let is_named = |slot: &SlotRun| slot.name == name || slot.agent.as_ref().is_some_and(|id| id.as_str() == name);
    let Some(slot) = stage.slots.iter().position(is_named) else {
        let hint = format!("Its slots are: {}.", text::some_of(stage.slots.iter().map(|slot| &slot.name)));
        return Err(Refusal::new(Code::NotFound, format!("{} has no slot {typed:.80?}.", stage.name), hint));
    };
    tx.log(
        key,
        tx.who,
        ActivityKind::Edited,
        format!("Removed the slot {} from {}", stage.slots[slot].name, stage.name),
    );
    if index == run(tx, key).stage {
        slots::end_as(tx, SlotRef { key, slot }, SlotState::Removed);
    } else {
        run_mut(tx, key).stages[index].slots[slot].state = SlotState::Removed;
    }
    Ok(Reply::Task(key))
}

pub fn resend_role(tx: &mut Transaction, id: AgentId) -> Result<Reply, Refusal> {
    tx.find_agent(&id)?;
    let Some(slot_ref) = SlotRef::of(tx, &id).filter(|slot_ref| slot_ref.running_agent(tx).is_some()) else {
        return Err(conflict(format!("{id} is not at work in a pipeline."), cli("See `muster pipeline status`.")));
    };
    slots::hear_user(tx, &id);
    let message = briefs::resent_role(tx, slot_ref);
    mailbox::wake(tx, &id, Some(slot_ref.key), message);
    slot_ref.log(tx, tx.who, ActivityKind::Note, "was sent its role again");
    Ok(Reply::Agent(id))
}
