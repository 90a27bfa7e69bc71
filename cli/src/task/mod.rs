//! `muster task`.

mod arguments;
pub mod describe;
mod import;

use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use muster_broker::messages::*;
use muster_broker::{Code, Refusal, Request, TaskKey};

pub use self::arguments::TaskCommand;
use self::arguments::{Approve, Fields};
use crate::input::text_or_file;
use crate::output::{self, local_time, table};
use crate::session::Session;

/// How long a command stays to see the git steps that it has set off.
const STAY: Duration = Duration::from_secs(30);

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
        TaskCommand::Export { out, all } => {
            let exported =
                session.request(&ExportBoard { out: out.map(std::path::absolute).transpose()?, all }).await?;
            return output.show(&exported, |it| format!("Wrote {} task(s) to {}.", it.tasks, it.path.display()));
        }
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
            if column > Column::ToCommit {
                see_through(session, &request).await?
            } else {
                session.request(&request).await?
            }
        }
        TaskCommand::Approve(Approve { key, through, tree, commit_message, pr_title, pr_body, override_alarms }) => {
            let request =
                ApproveTask { key, through, tree, commit_message, pr_title, pr_body, override_alarms, cite: None };
            see_through(session, &request).await?
        }
        TaskCommand::Land { key, tree } => see_through(session, &LandTask { key, tree }).await?,
        TaskCommand::Restore { key, checkpoint } => restore(session, RestoreTask { key, checkpoint }).await?,
        TaskCommand::Comment { key, text } => session.request(&CommentOnTask { key, text: text.join(" ") }).await?,
        TaskCommand::Fix { key, text } => session.request(&FixTask { key, text: text.join(" ") }).await?,
        TaskCommand::Retry { key } => session.request(&RetryTask { key }).await?,
        TaskCommand::Stop { key } => {
            let task = session.request(&StopTask { key }).await?;
            return output
                .show(&task, |_| format!("Stopping {key}. Its work is kept, and `muster task retry {key}` goes on."));
        }
        TaskCommand::Delete { key } => session.request(&DeleteTask { key }).await?,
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
    let task = see_through(session, &request).await?;
    let has_failed = |waiting: &&Waiting| waiting.remedy == Some(Remedy::Retry);
    match task.waiting.as_ref().filter(has_failed) {
        Some(Waiting { why, .. }) => {
            let (cause, next) = why.rsplit_once('\n').unwrap_or((why, ""));
            Err(Refusal::new(Code::Failed, cause, next).into())
        }
        None => Ok(task),
    }
}

/// Gives the task once the hub has done what the command set off, so that the next command finds it done.
async fn see_through(session: &Session, request: &impl Request<Reply = Task>) -> Result<Task> {
    let events = session.bus.events(Some(&session.workspace().await?.id)).await;
    // Whoever may not listen may not give the command either, and that is the refusal to show.
    let mut task = session.request(request).await?;
    let mut events = events?;
    let key = task.key;
    let settling = async {
        while is_under_way(&task) {
            match events.next().await.map(|event| event.fact) {
                // Asked again, since this event may be older than the answer.
                Some(Fact::Task(changed)) if changed.key == key => task = session.request(&GetTask { key }).await?,
                Some(_) => {}
                None => break,
            }
        }
        anyhow::Ok(())
    };
    // After that long, the task is shown with what the hub is still doing.
    tokio::time::timeout(STAY, settling).await.unwrap_or(Ok(()))?;
    Ok(task)
}

fn is_under_way(task: &Task) -> bool {
    let is_writing_texts = task.worker.is_some() && task.column >= Column::ToCommit;
    let has_job =
        task.job.as_ref().is_some_and(|job| !matches!(job.work, Work::Test { .. }) || task.column > Column::Review);
    task.waiting.is_none() && (has_job || is_writing_texts)
}
