//! Starts each job once, passes on its cancellation, and reports its outcome.

use std::collections::HashMap;

use jiff::Timestamp;
use muster_bus::Bus;
use muster_protocol::messages::{AwaitChecks, Checks, FinishJob, Job, ListRunWorkers, Outcome, Task, Work};
use muster_protocol::{TaskKey, WorkspaceId};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::context::ForgeNews;
use super::dispatch::{self, JobRequest};
use super::feed::Update;
use super::restock::restock;
use crate::executor::Executor;

pub async fn run(executor: Executor, mut updates: mpsc::Receiver<Update>) {
    // The latest job that was started for each task.
    let mut started: HashMap<(WorkspaceId, TaskKey), (u64, CancellationToken)> = HashMap::new();
    while let Some(Update { workspace, root, tasks, whole }) = updates.recv().await {
        if whole {
            let dropped =
                |(of, key): &(WorkspaceId, TaskKey)| *of == workspace && tasks.iter().all(|it| it.key != *key);
            started.iter().filter(|(task, _)| dropped(task)).for_each(|(_, (_, cancel))| cancel.cancel());
        }
        for task in tasks {
            let id = (workspace.clone(), task.key);
            let latest = started.get(&id);
            // The board may also drop or replace a job that it no longer wants.
            if let Some((latest, cancel)) = latest
                && task.job.as_ref().is_none_or(|job| job.id > *latest || (job.id == *latest && job.cancelled))
            {
                cancel.cancel();
            }
            let is_new = |job: &Job| latest.is_none_or(|(latest, _)| job.id > *latest);
            let Some(job) = task.job.clone().filter(is_new) else { continue };
            let cancel = CancellationToken::new();
            if job.cancelled {
                cancel.cancel();
            }
            started.insert(id, (job.id, cancel.clone()));
            let (executor, workspace, root) = (executor.clone(), workspace.clone(), root.clone());
            tokio::spawn(async move {
                let may_take_spare = matches!(job.work, Work::Prepare { .. });
                perform(&executor, &workspace, &root, task, job, cancel).await;
                if may_take_spare {
                    restock(&executor, &workspace, &root).await;
                }
            });
        }
    }
}

async fn perform(
    executor: &Executor,
    workspace: &WorkspaceId,
    root: &std::path::Path,
    task: Task,
    job: Job,
    cancel: CancellationToken,
) {
    let (bus, key, id, runtime) = (&executor.bus, task.key, job.id, Handle::current());
    tracing::info!("{workspace} {key}: {}", job.work.doing());
    let tell = Box::new({
        let (bus, workspace) = (bus.clone(), workspace.clone());
        move |news| {
            let (checks, outage) = match news {
                ForgeNews::Checks(checks) => (checks, None),
                ForgeNews::Outage(why) => (Checks::default(), Some(why)),
            };
            if let Err(refusal) =
                runtime.block_on(bus.request(&workspace, &AwaitChecks { key, job: id, checks, outage }))
            {
                tracing::warn!("{workspace} {key}: cannot say which checks it waits for: {refusal}");
            }
        }
    });
    let store = executor.machine.paths.workspace_dir(workspace);
    let worker_times = match job.work {
        Work::Prepare { .. } if task.worktree.is_some() => worker_times(bus, workspace, key).await,
        Work::CleanUp | Work::Restore { .. } | Work::Rewind { .. } => worker_times(bus, workspace, key).await,
        _ if job.has_own_ok => worker_times(bus, workspace, key).await,
        _ => Vec::new(),
    };
    // What a machine is handing in at this moment must be whole before the job reads it.
    drop(executor.turn(workspace, Some(key)).await);
    let elsewhere = executor.elsewhere(workspace, id, job.machine.clone());
    let outcome = executor.run(root, cancel, move |root, shell| {
        Ok(dispatch::carry_out(JobRequest {
            root: root.into(),
            store,
            task,
            job,
            shell,
            worker_times,
            tell,
            elsewhere,
        }))
    });
    let outcome = outcome.await.unwrap_or_else(|fault| Outcome::Failed { why: fault.to_string() });

    let mut finish = FinishJob { key, job: id, outcome };
    while let Err(refusal) = bus.insist(workspace, &finish).await {
        tracing::warn!("{workspace} {key}: the outcome of job {id} was not taken: {refusal}");
        if matches!(finish.outcome, Outcome::Failed { .. }) {
            return;
        }
        // Otherwise the task would wait for this job for ever.
        finish.outcome = Outcome::Failed { why: format!("The result could not be recorded. {refusal}") };
    }
}

/// Without an answer there are none, and more of a worktree's files are kept.
async fn worker_times(bus: &Bus, workspace: &WorkspaceId, key: TaskKey) -> Vec<[Timestamp; 2]> {
    let listed = bus.request_all(workspace, ListRunWorkers { run: key.to_string(), from: 0 }).await;
    let workers = listed.map(|(workers, _)| workers).unwrap_or_default();
    workers.iter().map(|worker| [worker.started_at, worker.ended_at.unwrap_or_else(Timestamp::now)]).collect()
}
