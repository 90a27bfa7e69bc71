//! `muster task`.

mod arguments;
pub mod describe;
mod follow;
mod import;
mod ready;
mod steps;

use std::path::PathBuf;

use anyhow::Result;
use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, TaskKey};

use self::arguments::Fields;

pub use self::arguments::TaskCommand;
use self::follow::follow;
use crate::input::text_or_file;
use crate::output::{self, local_time, table};
use crate::session::Session;

pub async fn run(session: &Session, command: TaskCommand) -> Result<()> {
    let output = session.output;
    let task = match command {
        TaskCommand::List { all } => {
            let mut tasks = session.list(ListTasks { all, from: 0 }).await?;
            tasks.sort_by(|a, b| a.column.cmp(&b.column).then(a.rank.total_cmp(&b.rank)));
            return output.show(&tasks, |tasks| describe::board(tasks));
        }
        TaskCommand::Show { key } => return output.show(&session.request(&GetTask { key }).await?, describe::in_full),
        TaskCommand::Diff { key } => return show_diff(session, key).await,
        TaskCommand::Queue { keys } => return queue(session, keys).await,
        TaskCommand::Result { key } => {
            return output
                .show(&session.request(&GetTask { key }).await?.results, |results| describe::results(results));
        }
        TaskCommand::Log { key } => {
            return output.show(&session.list(GetLog { key, from: 0 }).await?, |log| describe::log(log));
        }
        TaskCommand::Checkpoints { key } => {
            return output.show(&session.request(&ListCheckpoints { key }).await?, |checkpoints| {
                match checkpoints.is_empty() {
                    true => format!("{key} has no checkpoints. They are saved after each worker."),
                    false => {
                        table(checkpoints.iter().map(|it| [it.number.to_string(), local_time(it.at), it.label.clone()]))
                    }
                }
            });
        }
        TaskCommand::Import(command) => return import::run(session, command).await,
        TaskCommand::Export { out, all } => return export(session, out, all).await,
        TaskCommand::Details { key, text, file } => match text_or_file(text, file)? {
            None => return output.show(&session.request(&GetTask { key }).await?, |task| task.details.clone()),
            details => session.request(&EditTask { key, edit: Edit { details, ..Edit::default() } }).await?,
        },
        TaskCommand::Create { title, fields, parent, queue } => {
            let Edit { description, details, priority, after, model, effort, .. } = edit(None, fields)?;
            let (description, details) = (description.unwrap_or_default(), details.unwrap_or_default());
            let (title, priority, after) = (title.join(" "), priority.unwrap_or_default(), after.unwrap_or_default());
            session
                .request(&CreateTask { title, description, details, priority, parent, after, model, effort, queue })
                .await?
        }
        TaskCommand::Edit { key, title, fields } => {
            session.request(&EditTask { key, edit: edit(title, fields)? }).await?
        }
        TaskCommand::Move { key, column, before, reason } => {
            let column = arguments::column(&column);
            let request = MoveTask { before, reason, ..MoveTask::to(key, column) };
            let from = session.request(&GetTask { key }).await?.column;
            match from.git_step().and(from.steps_until(column).last()) {
                Some(last) => return steps::send_all(session, vec![(request, Some(last))]).await,
                None if column >= Column::ToCommit => follow(session, &request).await?,
                None => session.request(&request).await?,
            }
        }
        TaskCommand::Approve(command) if command.ready => return ready::ship(session, command).await,
        TaskCommand::Approve(command) => return steps::approve(session, command).await,
        TaskCommand::Land(command) => return steps::land(session, command).await,
        TaskCommand::Restore { key, checkpoint } => restore(session, RestoreTask { key, checkpoint }).await?,
        TaskCommand::Comment { key, text } => session.request(&CommentOnTask { key, text: text.join(" ") }).await?,
        TaskCommand::Fix { key, text, comments_from } => return steps::fix(session, key, text, comments_from).await,
        TaskCommand::Retry { key, text } => return steps::retry(session, key, text).await,
        TaskCommand::Stop { key } => {
            let task = session.request(&StopTask { key }).await?;
            return output
                .show(&task, |_| format!("Stopping {key}. Its work is kept, and `muster task retry {key}` goes on."));
        }
        TaskCommand::Delete { key } => delete(session, key).await?,
    };
    output.show(&task, describe::in_brief)
}

fn edit(title: Option<String>, fields: Fields) -> Result<Edit> {
    let Fields { description, description_file, details, details_file, priority, after, model, effort } = fields;
    Ok(Edit {
        title,
        description: text_or_file(description, description_file)?,
        details: text_or_file(details, details_file)?,
        priority,
        after: after.map(|lists| lists.into_iter().flat_map(|keys| keys.0).collect()),
        model,
        effort,
    })
}

async fn show_diff(session: &Session, key: TaskKey) -> Result<()> {
    let Some(change) = session.request(&GetTask { key }).await?.change.filter(|change| !change.is_empty()) else {
        return Err(
            Refusal::new(Code::NotFound, format!("{key} has no change."), "It is read when a coder ends.").into()
        );
    };
    let diff = std::fs::read(&change.diff_file).map_err(|error| Refusal::of_file(&change.diff_file, &error))?;
    let diff = String::from_utf8_lossy(&diff);
    match session.output.json {
        true => session.output.show(&serde_json::json!({ "tree": change.tree, "diff": diff }), |_| String::new()),
        false => output::print(&diff),
    }
}

async fn queue(session: &Session, keys: Vec<TaskKey>) -> Result<()> {
    // A mistyped key starts nothing, and work that is under way is not sent back.
    for &key in &keys {
        let column = session.request(&GetTask { key }).await?.column;
        if column > Column::Queue {
            let hint = format!("To have it done again, run `muster task move {key} queue`.");
            return Err(Refusal::new(Code::Conflict, format!("{key} is in {column} already."), hint).into());
        }
    }
    let mut queued: Vec<Task> = Vec::new();
    for key in keys {
        if queued.iter().all(|task| task.key != key) {
            let task = session.request(&GetTask { key }).await?;
            let is_in_backlog = task.column == Column::Backlog;
            queued.push(if is_in_backlog { session.request(&MoveTask::to(key, Column::Queue)).await? } else { task });
        }
    }
    session.output.show(&queued, |tasks| tasks.iter().map(describe::in_brief).collect())
}

async fn restore(session: &Session, request: RestoreTask) -> Result<Task> {
    let key = request.key;
    if let Some(number) = request.checkpoint
        && !session.request(&ListCheckpoints { key }).await?.iter().any(|checkpoint| checkpoint.number == number)
    {
        let hint = format!("See `muster task checkpoints {key}`.");
        return Err(Refusal::new(Code::NotFound, format!("{key} has no checkpoint {number}."), hint).into());
    }
    let task = follow(session, &request).await?;
    let has_failed = |waiting: &&Waiting| waiting.remedy == Some(Remedy::Retry);
    match task.waiting.as_ref().filter(has_failed) {
        Some(Waiting { cause, .. }) => {
            let next = cause.commands(Some(key), "muster").unwrap_or_default();
            Err(Refusal::new(Code::Failed, cause.to_string(), next).into())
        }
        None => Ok(task),
    }
}

async fn delete(session: &Session, key: TaskKey) -> Result<Task> {
    let task = follow(session, &DeleteTask { key }).await?;
    if task.worktree.is_some() && task.job.is_none() && task.waiting.is_none() && !task.has_workers() {
        let message = format!("{key} is deleted, and its worktree stays. {}", task.notices.last().map_or("", |it| it));
        return Err(Refusal::new(Code::Failed, message, "Mend the cause, then run `muster gc`.").into());
    }
    Ok(task)
}

async fn export(session: &Session, out: Option<PathBuf>, all: bool) -> Result<()> {
    if out.as_deref() == Some("-".as_ref()) {
        let scratch = tempfile::tempdir()?;
        let Exported { path, tasks } =
            session.request(&ExportBoard { out: Some(scratch.path().join("board.md")), all }).await?;
        let markdown = std::fs::read_to_string(path)?;
        return session.output.show(&serde_json::json!({ "tasks": tasks, "markdown": markdown }), |_| markdown.clone());
    }
    let exported = session.request(&ExportBoard { out: out.map(std::path::absolute).transpose()?, all }).await?;
    session.output.show(&exported, |it| format!("Wrote {} task(s) to {}.", it.tasks, it.path.display()))
}
