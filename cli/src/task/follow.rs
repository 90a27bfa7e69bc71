//! Sends a command, and stays with its task until the hub has done what the command set off.

use muster_bus::Subscription;
use muster_protocol::messages::Event;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::StreamExt;
use muster_protocol::messages::{ActivityKind, Column, Fact, GetTask, GitStep, Job, Task, WaitingOn, Work};
use muster_protocol::{AgentId, Request};

use crate::output;
use crate::session::Session;

/// An event can be missed while the hub restarts.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);
/// The hub finishes the clean-up of a deleted task whether or not anyone waits for it.
const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(60);

/// Prints each git step and test run. Gives the task once it rests or waits.
pub async fn follow(session: &Session, request: &impl Request<Reply = Task>) -> Result<Task> {
    let (task, events) = send(session, request).await?;
    watch(session, task, events).await
}

/// Gives the answer, and all events from before the request on.
pub async fn send(session: &Session, request: &impl Request<Reply = Task>) -> Result<(Task, Subscription<Event>)> {
    let events = session.bus.events(Some(&session.workspace().await?.id)).await;
    // Whoever may not listen may not give the command either, and that is the refusal to show.
    Ok((session.request(request).await?, events?))
}

pub async fn watch(session: &Session, mut task: Task, mut events: Subscription<Event>) -> Result<Task> {
    let key = task.key;
    let print = |fact: &Fact| match fact {
        Fact::Log { key: of, activity }
            if *of == key
                && matches!(activity.kind, ActivityKind::Git | ActivityKind::Tests | ActivityKind::Unasked) =>
        {
            output::aside(&format!("{key}: {}", activity.text));
        }
        _ => {}
    };
    // A task below it may have landed since the answer.
    if !task.stacked_on.is_empty() && !task.deleted {
        task = session.request(&GetTask { key }).await?;
    }
    let (started, mut has_caught_up) = (Instant::now(), false);
    let ending: Vec<_> = task.workers().cloned().collect();
    let mut told = None;
    while is_under_way(&task, &ending) {
        if let Some(waiting) = task.waiting.as_ref().filter(|waiting| told.as_ref() != Some(&waiting.why)) {
            output::aside(&format!("{key}: {}", told.insert(waiting.why.clone())));
        }
        match tokio::time::timeout(ASK_AGAIN_AFTER, events.next()).await.map(|event| event.map(|it| it.fact)) {
            Ok(None) => break,
            Ok(Some(fact)) if !matches!(&fact, Fact::Task(changed) if changed.key == key) => print(&fact),
            // The board does not answer for a deleted task.
            Ok(Some(Fact::Task(changed))) if task.deleted && has_caught_up => task = *changed,
            Ok(Some(Fact::Task(changed))) if task.deleted => {
                has_caught_up = changed.deleted;
                task = if has_caught_up { *changed } else { task };
            }
            Err(_) if task.deleted && started.elapsed() > CLEAN_UP_PATIENCE => break,
            Err(_) if task.deleted => {}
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

/// `ending` are the workers that the task had when the command came, which it has stopped.
fn is_under_way(task: &Task, ending: &[AgentId]) -> bool {
    let is_shipping = task.column >= Column::ToCommit;
    let is_brief = |job: &Job| is_shipping || job.cancelled || !matches!(job.work, Work::Test { .. });
    match task.waiting.as_ref().map(|waiting| waiting.on) {
        Some(on) => is_shipping && on == WaitingOn::Place,
        None => {
            task.job.as_ref().is_some_and(is_brief)
                || task.workers().any(|worker| is_shipping || ending.contains(worker))
        }
    }
}

/// Whether the task has stopped short of `last`, the last step that was asked for, for another cause than its checks
/// or the tasks below it.
pub fn fell_short(task: &Task, last: GitStep) -> bool {
    let goes_on = task.waiting.as_ref().is_some_and(|it| matches!(it.on, WaitingOn::Checks | WaitingOn::Task));
    task.column <= last.column() && task.merged.is_none() && !goes_on
}
