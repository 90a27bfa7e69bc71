//! Creating, editing, deleting and restoring tasks.

use std::collections::BTreeSet;

use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, Role, TaskKey, Who};

use crate::draft::{Draft, conflict, forbidden, invalid};
use crate::state::{Briefing, TaskRecord};
use crate::{Reply, messaging, moves, runs, text};

const MAX_SUBTASKS: usize = 100;
const MAX_DEPENDENCIES: usize = 100;
const MAX_NESTING: usize = 8;

pub fn create(draft: &mut Draft, command: CreateTask) -> Result<TaskKey, Refusal> {
    let CreateTask { title, description, details, priority, parent, mut after, model, effort, queue } = command;
    if let Some(parent) = parent {
        check_room_below(draft, parent)?;
        after.extend(&draft.task(parent).after);
    }
    draft.counters.key += 1;
    draft.counters.rank += 1;
    let key = TaskKey(draft.counters.key);
    draft.add_task(Task {
        key,
        title: text::title(&title)?,
        description: text::description(&description)?,
        details: text::body("Details text", &details)?,
        priority,
        origin: None,
        column: Column::Backlog,
        rank: draft.counters.rank as f64,
        parent,
        after: Vec::new(),
        model: None,
        effort: None,
        waiting: None,
        base: None,
        branch: None,
        worktree: None,
        port: None,
        test_command: None,
        setup_command: None,
        package: String::new(),
        worker: None,
        job: None,
        attempts: 0,
        change: None,
        tests: None,
        review: None,
        approval: None,
        texts: None,
        commit: None,
        pull_request: None,
        merged: None,
        results: Vec::new(),
        notices: Vec::new(),
        conflicts: Vec::new(),
        usage: Usage::default(),
        created_by: draft.who.clone(),
        created_at: draft.now,
        moved_at: draft.now,
        archived: false,
        deleted: false,
        pipeline: None,
    });
    if let Some(parent) = parent {
        draft.progress_mut(parent).subtasks.push(key);
    }
    set_dependencies(draft, key, after)?;
    set_engine(draft, key, model, effort)?;
    draft.log(key, draft.who, ActivityKind::Created, "Created in Backlog");
    if queue {
        moves::move_task(draft, MoveTask::to(key, Column::Queue))?;
    }
    Ok(key)
}

fn check_room_below(draft: &Draft, parent: TaskKey) -> Result<(), Refusal> {
    draft.find_task(parent)?;
    let depth = std::iter::successors(Some(parent), |key| draft.task(*key).parent).count();
    if depth >= MAX_NESTING || draft.progress(parent).subtasks.len() >= MAX_SUBTASKS {
        let message = format!("A task can have {MAX_SUBTASKS} subtasks, nested {MAX_NESTING} deep.");
        return Err(Refusal::new(Code::TooLarge, message, "Make it a task of its own."));
    }
    Ok(())
}

pub fn edit(draft: &mut Draft, EditTask { key, edit }: EditTask) -> Result<Reply, Refusal> {
    let before = draft.find_task(key)?.clone();
    let Edit { title, description, details, priority, after, model, effort } = edit;
    if *draft.who != Who::User {
        if title.is_some() || description.is_some() || priority.is_some() {
            let message = "The title, description and priority are the user's, and no agent edits them.";
            return Err(forbidden(message, "Write what you have learned in the Details."));
        }
        if after.as_ref().is_some_and(|after| before.after.iter().any(|kept| !after.contains(kept))) {
            return Err(forbidden("Only the user removes a dependency.", "Keep those that the task has in `after`."));
        }
    }
    let by_user = *draft.who == Who::User;
    let TaskRecord { task, progress } = draft.edit_task(key);
    if let Some(title) = title {
        task.title = text::title(&title)?;
    }
    if let Some(description) = description {
        task.description = text::description(&description)?;
    }
    if let Some(details) = details {
        task.details = text::body("Details text", &details)?;
        if by_user {
            progress.briefing = Briefing::NotAsked;
        }
    }
    task.priority = priority.unwrap_or(task.priority);
    if let Some(after) = after {
        set_dependencies(draft, key, after)?;
    }
    set_engine(draft, key, model, effort)?;

    let task = draft.task(key);
    let changes = [
        ("the title", task.title != before.title),
        ("the description", task.description != before.description),
        ("the Details", task.details != before.details),
        ("the priority", task.priority != before.priority),
        ("the dependencies", task.after != before.after),
        ("the coder's model", task.model != before.model),
        ("the coder's effort", task.effort != before.effort),
    ];
    let changed = text::some_of(changes.iter().filter(|(_, changed)| *changed).map(|(what, _)| what));
    if !changed.is_empty() {
        draft.log(key, draft.who, ActivityKind::Edited, format!("Set {changed}"));
    }
    Ok(Reply::Task(key))
}

fn set_dependencies(draft: &mut Draft, key: TaskKey, after: Vec<TaskKey>) -> Result<(), Refusal> {
    let after: BTreeSet<_> = after.into_iter().collect();
    if after.len() > MAX_DEPENDENCIES {
        let message = format!("A task can wait for {MAX_DEPENDENCIES} others at most.");
        return Err(Refusal::new(Code::TooLarge, message, "Name only the last of a chain."));
    }
    for &other in &after {
        draft.find_task(other)?;
        if waits_for(draft, other, key) {
            let message = format!("{key} cannot come after {other}: that would be a cycle, and neither could start.");
            return Err(conflict(message, "Remove one of the dependencies. A task also waits for its own subtasks."));
        }
        let task = draft.task(key);
        if task.worktree.is_some() && !task.after.contains(&other) {
            let message = format!("{key} has started, so it cannot start from a base that holds {other}.");
            return Err(conflict(message, format!("Create a new task with `--after {other}`, and delete this one.")));
        }
    }
    draft.task_mut(key).after = after.into_iter().collect();
    Ok(())
}

fn waits_for(draft: &Draft, start: TaskKey, goal: TaskKey) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(key) = open.pop() {
        if key == goal {
            return true;
        }
        if seen.insert(key) {
            open.extend(draft.task(key).after.iter().chain(&draft.progress(key).subtasks));
        }
    }
    false
}

fn set_engine(draft: &mut Draft, key: TaskKey, model: Option<String>, effort: Option<String>) -> Result<(), Refusal> {
    if model.is_none() && effort.is_none() {
        return Ok(());
    }
    let coder = &draft.settings.roles[&Role::coder()].engine;
    let unless_empty = |typed: String| Some(typed.trim().to_owned()).filter(|value| !value.is_empty());
    let task = draft.task_mut(key);
    task.model = model.map_or(task.model.take(), unless_empty);
    task.effort = effort.map_or(task.effort.take(), unless_empty).map(|effort| effort.to_lowercase());
    if task.model.as_ref().is_some_and(|model| model.len() > 200 || model.starts_with('-')) {
        return Err(invalid("That is not a model's name.", "Use a name such as `opus` or `sonnet`."));
    }
    coder.with(task.model.as_deref(), task.effort.as_deref()).map(drop)
}

pub fn comment(draft: &mut Draft, CommentOnTask { key, text }: CommentOnTask) -> Result<Reply, Refusal> {
    draft.find_task(key)?;
    let text = text::required("comment", &text)?;
    draft.log(key, draft.who, ActivityKind::Comment, &text);
    if let Some(coordinator) = draft.info.coordinator.clone() {
        messaging::from_sender(draft, &coordinator, Some(key), text, Vec::new())?;
    }
    Ok(Reply::Task(key))
}

pub fn delete(draft: &mut Draft, key: TaskKey) -> Result<Reply, Refusal> {
    draft.find_task(key)?;
    discard(draft, key, draft.who);
    Ok(Reply::Task(key))
}

/// The flow then saves the worktree's content and removes it.
pub fn discard(draft: &mut Draft, key: TaskKey, who: &Who) {
    moves::interrupt_work(draft, key);
    moves::withdraw_restore(draft, key);
    moves::leave_git_line(draft, key);
    draft.task_mut(key).deleted = true;
    draft.log(key, who, ActivityKind::Edited, "Deleted");
    runs::close_for_task(draft, key);
}

pub fn restore(draft: &mut Draft, RestoreTask { key, checkpoint }: RestoreTask) -> Result<Reply, Refusal> {
    let task = draft.find_even_deleted(key)?;
    let (was_worked_on, was_gone) = (task.branch.is_some(), task.deleted || task.column == Column::Done);
    if !was_worked_on && !task.deleted {
        return Err(conflict(format!("{key} has no checkpoints."), "They are saved after each worker."));
    }
    draft.log(key, draft.who, ActivityKind::Edited, "Asked to restore it");
    moves::interrupt_work(draft, key);
    draft.task_mut(key).deleted = false;
    if was_gone {
        moves::reopen(draft, key);
        moves::put(draft, key, Column::Backlog, draft.who, "");
    }
    if was_worked_on {
        let progress = draft.progress_mut(key);
        // The worktree may be the very thing that was lost.
        (progress.prepared, progress.inspect) = (false, None);
        (progress.claim, progress.errand) = (None, Some(Work::Restore { checkpoint }));
    }
    Ok(Reply::Task(key))
}
