//! Moves a task for the user, first showing the git steps that the move would run.

use crate::prelude::*;

fn git_steps(task: &Task, to: Column) -> Vec<GitStep> {
    // Before Testing, the last reading of the worktree may be older than a coder's edits.
    let known = task.change.as_ref().filter(|_| task.column >= Column::Testing);
    let has_work = known.map_or(task.worktree.is_some(), |change| !change.is_empty());
    task.column.steps_until(to).filter(|_| has_work && task.merged.is_none()).collect()
}

/// Only a task that was not under way can be put back as it was.
fn way_back(app: App, task: &Task, to: Column) -> Option<MoveTask> {
    let tasks = app.tasks.read();
    let below = tasks.values().filter(|other| other.column == task.column && other.rank > task.rank);
    let before = below.min_by(|a, b| a.rank.total_cmp(&b.rank)).map(|other| other.key);
    let is_possible = task.column <= Column::Queue && (to <= Column::Working || task.worktree.is_none());
    is_possible.then(|| MoveTask { before, ..MoveTask::to(task.key, task.column) })
}

/// Such as "Will commit and push".
pub fn move_warning(task: &Task, to: Column) -> Option<String> {
    let steps = git_steps(task, to);
    (!steps.is_empty()).then(|| format!("Will {}", words::steps(task.forge(), &steps)))
}

pub fn move_task(mut app: App, task: &Task, column: Column, before: Option<TaskKey>) {
    let key = task.key;
    let Some(&last) = git_steps(task, column).last() else {
        app.carried.set(Some(key));
        let stopped = if task.has_workers() && column != task.column { ", and stopped its worker" } else { "" };
        let within = if column == task.column { "within" } else { "to" };
        let done = format!("Moved {key} {within} {column}{stopped}.");
        let undo = way_back(app, task, column).and_then(|back| app.undo_by(back));
        return app.send_then(key, MoveTask { before, ..MoveTask::to(key, column) }, move || app.tell_done(done, undo));
    };
    let approval = View::Review { key, through: Some(last) };
    if task.column.git_step().is_some() {
        return app.show(approval);
    }
    // An OK names a tree, and the hub settles which one that is in To commit.
    app.refused.set(None);
    let workspace = app.here();
    spawn_forever(async move {
        match app.ask(MoveTask::to(key, Column::ToCommit)).await {
            _ if app.here() != workspace => {}
            Ok(_) => app.show(approval),
            Err(refusal) => app.refused.set(Some((key, refusal))),
        }
    });
}
