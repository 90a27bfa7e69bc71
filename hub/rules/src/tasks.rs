//! Creating, editing, deleting and restoring tasks.

use std::collections::BTreeSet;

use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, Role, TaskKey, Who};

use crate::refusals::{conflict, forbidden, invalid};
use crate::state::{Briefing, Phase, RequestedJob, TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{Reply, interrupt, life, mailbox, moves, runs, text};

const MAX_SUBTASKS: usize = 100;
const MAX_DEPENDENCIES: usize = 100;
const MAX_NESTING: usize = 8;

pub fn create(tx: &mut Transaction, command: CreateTask) -> Result<TaskKey, Refusal> {
    let CreateTask { title, description, details, priority, parent, mut after, model, effort, queue } = command;
    if let Some(parent) = parent {
        check_room_below(tx, parent)?;
        after.extend(&tx.task(parent).after);
    }
    tx.counters.key += 1;
    tx.counters.rank += 1;
    let key = TaskKey(tx.counters.key);
    tx.add_task(Task {
        key,
        title: text::title(&title)?,
        description: text::description(&description)?,
        details: text::body("Details text", &details)?,
        priority,
        rank: tx.counters.rank as f64,
        parent,
        created_by: tx.who.clone(),
        created_at: tx.now,
        moved_at: tx.now,
        ..Task::default()
    });
    if let Some(parent) = parent {
        tx.progress_mut(parent).subtasks.push(key);
    }
    tx.progress_mut(key).has_unseen_plan = *tx.who != Who::User && !tx.task(key).details.is_empty();
    set_dependencies(tx, key, after)?;
    set_engine(tx, key, model, effort)?;
    tx.log(key, tx.who, ActivityKind::Created, "Created in Backlog");
    if queue {
        moves::move_task(tx, MoveTask::to(key, Column::Queue))?;
    }
    Ok(key)
}

fn check_room_below(tx: &Transaction, parent: TaskKey) -> Result<(), Refusal> {
    tx.find_task(parent)?;
    let depth = std::iter::successors(Some(parent), |key| tx.task(*key).parent).count();
    if depth >= MAX_NESTING || tx.progress(parent).subtasks.len() >= MAX_SUBTASKS {
        let message = format!("A task can have {MAX_SUBTASKS} subtasks, nested {MAX_NESTING} deep.");
        return Err(Refusal::new(Code::TooLarge, message, "Make it a task of its own."));
    }
    Ok(())
}

pub fn edit(tx: &mut Transaction, EditTask { key, edit }: EditTask) -> Result<Reply, Refusal> {
    let before = tx.find_task(key)?.clone();
    let Edit { title, description, details, priority, after, model, effort } = edit;
    if *tx.who != Who::User {
        if title.is_some() || description.is_some() || priority.is_some() {
            let message = "The title, description and priority are the user's, and no agent edits them.";
            return Err(forbidden(message, "Write what you have learned in the Details."));
        }
        if after.as_ref().is_some_and(|after| before.after.iter().any(|kept| !after.contains(kept))) {
            return Err(forbidden("Only the user removes a dependency.", "Keep those that the task has in `after`."));
        }
    }
    let by_user = *tx.who == Who::User;
    let TaskRecord { task, progress } = tx.edit_task(key);
    if let Some(title) = title {
        task.title = text::title(&title)?;
    }
    if let Some(description) = description {
        task.description = text::description(&description)?;
    }
    if let Some(details) = details {
        task.details = text::body("Details text", &details)?;
        let is_new = progress.has_unseen_plan || task.details != before.details;
        progress.has_unseen_plan = !by_user && is_new && !task.details.is_empty();
        if by_user {
            progress.phase.set_briefing(Briefing::NotAsked);
        }
    }
    task.priority = priority.unwrap_or(task.priority);
    if let Some(after) = after {
        set_dependencies(tx, key, after)?;
    }
    set_engine(tx, key, model, effort)?;

    if by_user && tx.progress(key).phase == Phase::Queued(Briefing::NotAsked) {
        mailbox::withdraw_request(tx, key);
    }

    let task = tx.task(key);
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
        tx.log(key, tx.who, ActivityKind::Edited, format!("Set {changed}"));
    }
    Ok(Reply::Task(key))
}

fn set_dependencies(tx: &mut Transaction, key: TaskKey, after: Vec<TaskKey>) -> Result<(), Refusal> {
    let after: BTreeSet<_> = after.into_iter().collect();
    if after.len() > MAX_DEPENDENCIES {
        let message = format!("A task can wait for {MAX_DEPENDENCIES} others at most.");
        return Err(Refusal::new(Code::TooLarge, message, "Name only the last of a chain."));
    }
    for &other in &after {
        tx.find_task(other)?;
        if waits_for(tx, other, key) {
            let message = format!("{key} cannot come after {other}: that would be a cycle, and neither could start.");
            return Err(conflict(message, "Remove one of the dependencies. A task also waits for its own subtasks."));
        }
        let task = tx.task(key);
        if task.worktree.is_some() && !task.after.contains(&other) {
            let message = format!("{key} has started, so it cannot start from a base that holds {other}.");
            return Err(conflict(message, format!("Create a new task with `--after {other}`, and delete this one.")));
        }
    }
    tx.task_mut(key).after = after.into_iter().collect();
    Ok(())
}

fn waits_for(tx: &Transaction, start: TaskKey, goal: TaskKey) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(key) = open.pop() {
        if key == goal {
            return true;
        }
        if seen.insert(key) {
            open.extend(tx.task(key).after.iter().chain(&tx.progress(key).subtasks));
        }
    }
    false
}

fn set_engine(
    tx: &mut Transaction,
    key: TaskKey,
    model: Option<String>,
    effort: Option<String>,
) -> Result<(), Refusal> {
    if model.is_none() && effort.is_none() {
        return Ok(());
    }
    let coder = &tx.settings.roles[&Role::coder()].engine;
    let unless_empty = |typed: String| Some(typed.trim().to_owned()).filter(|value| !value.is_empty());
    let task = tx.task_mut(key);
    task.model = model.map_or(task.model.take(), unless_empty);
    task.effort = effort.map_or(task.effort.take(), unless_empty).map(|effort| effort.to_lowercase());
    if task.model.as_ref().is_some_and(|model| model.len() > 200 || model.starts_with('-')) {
        return Err(invalid("That is not a model's name.", "Use a name such as `opus` or `sonnet`."));
    }
    coder.with(task.model.as_deref(), task.effort.as_deref()).map(drop)
}

pub fn delete(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    tx.find_task(key)?;
    discard(tx, key, tx.who);
    Ok(Reply::Task(key))
}

/// The flow then saves the worktree's content and removes it.
pub fn discard(tx: &mut Transaction, key: TaskKey, who: &Who) {
    interrupt::end_work(tx, key);
    interrupt::withdraw_restore(tx, key);
    life::advance(tx, key, Trigger::ChangeReplaced, "");
    tx.task_mut(key).deleted = true;
    mailbox::withdraw_news(tx, key);
    tx.log(key, who, ActivityKind::Edited, "Deleted");
    runs::close_for_task(tx, key);
}

pub fn restore(tx: &mut Transaction, RestoreTask { key, checkpoint }: RestoreTask) -> Result<Reply, Refusal> {
    let task = tx.find_even_deleted(key)?;
    let (was_worked_on, was_gone) = (task.branch.is_some(), task.deleted || task.column == Column::Done);
    if !was_worked_on && !task.deleted {
        return Err(conflict(format!("{key} has no checkpoints."), "They are saved after each worker."));
    }
    tx.log(key, tx.who, ActivityKind::Edited, "Asked to restore it");
    interrupt::end_work(tx, key);
    tx.task_mut(key).deleted = false;
    if was_gone {
        interrupt::reopen(tx, key);
        life::send_to(tx, key, Column::Backlog, tx.who, "");
    }
    if was_worked_on {
        let progress = tx.progress_mut(key);
        // The worktree may be the very thing that was lost.
        (progress.environment.prepared, progress.inspect) = (false, None);
        (progress.claim, progress.requests.job) = (None, Some(RequestedJob::Restore { checkpoint }));
    }
    Ok(Reply::Task(key))
}
