//! Sends a command, and stays with its task until the hub has done what the command set off.

use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use muster_broker::Request;
use muster_broker::messages::{ActivityKind, Column, Fact, GetTask, GitStep, Task, WaitingOn, Work};

use crate::output;
use crate::session::Session;

/// An event can be missed while the hub restarts.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// Prints each git step and test run. Gives the task once it rests or waits.
pub async fn follow(session: &Session, request: &impl Request<Reply = Task>) -> Result<Task> {
    let events = session.bus.events(Some(&session.workspace().await?.id)).await;
    // Whoever may not listen may not give the command either, and that is the refusal to show.
    let mut task = session.request(request).await?;
    let (mut events, key) = (events?, task.key);
    let print = |fact: &Fact| match fact {
        Fact::Log { key: of, activity }
            if *of == key && matches!(activity.kind, ActivityKind::Git | ActivityKind::Tests) =>
        {
            output::aside(&format!("{key}: {}", activity.text));
        }
        _ => {}
    };
    while is_under_way(&task) {
        match tokio::time::timeout(ASK_AGAIN_AFTER, events.next()).await.map(|event| event.map(|it| it.fact)) {
            Ok(None) => break,
            Ok(Some(fact)) if !matches!(&fact, Fact::Task(changed) if changed.key == key) => print(&fact),
            // The board does not answer for a deleted task.
            Ok(Some(Fact::Task(changed))) if changed.deleted => task = *changed,
            _ if task.deleted => {}
            // Asked again, since the event may be older than the answer.
            _ => task = session.request(&GetTask { key }).await?,
        }
    }
    // The hub published these before it answered.
    while let Ok(Some(event)) = tokio::time::timeout(Duration::ZERO, events.next()).await {
        print(&event.fact);
    }
    Ok(task)
}

fn is_under_way(task: &Task) -> bool {
    let is_shipping = task.column >= Column::ToCommit;
    let has_job = task.job.as_ref().is_some_and(|job| is_shipping || !matches!(job.work, Work::Test { .. }));
    task.waiting.is_none() && (has_job || (task.worker.is_some() && (is_shipping || task.deleted)))
}

/// Whether the task has stopped short of `last`, the last step that was asked for, and will not get there by itself.
pub fn fell_short(task: &Task, last: GitStep) -> bool {
    let goes_on = task.waiting.as_ref().is_some_and(|waiting| waiting.on != WaitingOn::User);
    task.column <= last.column() && task.merged.is_none() && !(goes_on && task.column >= Column::ToCommit)
}
