//! Serves the topic `preview`: runs a task's change, so that the user can try it.
//!
//! It runs in a fresh checkout, where nothing that it writes can enter the change or void its evidence.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{Stream, StreamExt};
use muster_bus::Incoming;
use muster_protocol::messages::{
    Change, Column, Event, Fact, FindWorkspace, GetPreview, GetTask, Preview, StartPreview, StopPreview, Task, Work,
};
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{Code, Refusal, TaskKey, TreeId, WorkspaceId};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::context::task_workshop;
use crate::executor::Executor;
use crate::git::describe;
use crate::git::worktree::Worktree;
use crate::project::decoy::Revision;
use crate::shell::{self, Cancelled, Shell};

/// One that the user has forgotten ends by itself.
const LONGEST_RUN: Duration = Duration::from_secs(4 * 3600);

struct Server {
    executor: Executor,
    runs: Mutex<HashMap<(WorkspaceId, TaskKey), Run>>,
}

#[derive(Clone)]
struct Run {
    command: String,
    tree: TreeId,
    port: u16,
    log: PathBuf,
    cancel: CancellationToken,
    /// What it printed, once it has ended.
    ending: Arc<OnceLock<String>>,
}

pub async fn serve(executor: Executor, mut requests: impl Stream<Item = Incoming> + Unpin) {
    let server = Server { executor, runs: Mutex::default() };
    while let Some(request) = requests.next().await {
        let workspace = &request.workspace;
        request
            .route()
            .only_user("run a change")
            .on_async(|StartPreview { key }| server.start(workspace, key))
            .on_async(|StopPreview { key }| server.stop(workspace, key))
            .on_async(|GetPreview { key }| server.get(workspace, key))
            .reply()
            .await;
    }
}

/// The change, unless a coder or the tests need the task's port.
fn runnable(task: &Task) -> Option<&Change> {
    let is_testing = task.job.as_ref().is_some_and(|job| matches!(job.work, Work::Test { .. }));
    let is_coding = task.has_workers() && task.column <= Column::Working;
    task.change.as_ref().filter(|_| task.worktree.is_some() && !task.deleted && !is_testing && !is_coding)
}

impl Server {
    async fn start(&self, workspace: &WorkspaceId, key: TaskKey) -> Result<Preview, Refusal> {
        let now = self.get(workspace, key).await?;
        if now.is_running {
            return Ok(now);
        }
        let (bus, cancel) = (&self.executor.bus, CancellationToken::new());
        let events = bus.events(Some(workspace)).await?;
        let task = bus.request(workspace, &GetTask { key }).await?;
        let root = bus.workspace_root(workspace).await?.unwrap_or_default();
        let shell = self.executor.shell(&root, cancel.clone()).await?;
        if !bus.request(&WorkspaceId::all(), &FindWorkspace { path: root.clone() }).await?.untrusted.is_empty() {
            let message = "This project has settings that you have not trusted.";
            return Err(Refusal::new(Code::Forbidden, message, "Start the team, which shows them."));
        }
        let command = shell.settings.team.run_command.clone().ok_or_else(|| {
            Refusal::new(Code::NotFound, "No command starts this project.", "Set `[team] run_command`.")
        })?;
        let (change, port) = runnable(&task).zip(task.port).ok_or_else(|| {
            Refusal::new(Code::Conflict, format!("{key} has no change at rest."), "Wait for its coder and its tests.")
        })?;
        let store = self.executor.machine.paths.workspace_dir(workspace);
        let log = store.run(key).join("preview.log");
        // Until the command starts, an earlier run's output would pass for its own.
        File::create(&log).map_err(|error| Refusal::of_file(&log, &error))?;
        let run = Run { command, tree: change.tree.clone(), port, log, cancel, ending: Arc::default() };
        self.runs.lock().await.insert((workspace.clone(), key), run.clone());
        tokio::spawn(run.clone().end_when_outdated(key, events));
        std::thread::spawn(move || {
            let _ends_the_watch = run.cancel.clone().drop_guard();
            let output = run.to_its_end(&root, shell, &store, &task).unwrap_or_else(|error| match error {
                _ if error.is::<Cancelled>() => format!("{}\n[Stopped.]", run.output()),
                _ => describe(&error),
            });
            run.ending.get_or_init(|| output.trim_start().into());
        });
        self.get(workspace, key).await
    }

    async fn stop(&self, workspace: &WorkspaceId, key: TaskKey) -> Result<Preview, Refusal> {
        self.runs.lock().await.get(&(workspace.clone(), key)).inspect(|run| run.cancel.cancel());
        self.get(workspace, key).await
    }

    async fn get(&self, workspace: &WorkspaceId, key: TaskKey) -> Result<Preview, Refusal> {
        let Some(run) = self.runs.lock().await.get(&(workspace.clone(), key)).cloned() else {
            return Ok(Preview::default());
        };
        if let Some(output) = run.ending.get() {
            return Ok(Preview { command: run.command, output: output.clone(), ..Preview::default() });
        }
        let connecting = tokio::net::TcpStream::connect(("localhost", run.port));
        let listens = tokio::time::timeout(Duration::from_secs(1), connecting).await.is_ok_and(|it| it.is_ok());
        let address = listens.then(|| format!("http://localhost:{}/", run.port));
        Ok(Preview { output: run.output(), command: run.command, is_running: true, address })
    }
}

impl Run {
    async fn end_when_outdated(self, key: TaskKey, events: impl Stream<Item = Event>) {
        let outdates = |event: Event| {
            let is_another = |task: &Task| runnable(task).is_none_or(|change| change.tree != self.tree);
            std::future::ready(matches!(event.fact, Fact::Task(task) if task.key == key && is_another(&task)))
        };
        self.cancel.run_until_cancelled(events.any(outdates)).await;
        self.cancel.cancel();
    }

    fn to_its_end(&self, root: &Path, shell: Shell, store: &WorkspaceDir, task: &Task) -> Result<String> {
        let main = Worktree::open(root, &shell).context("The repository is gone.")?;
        let commit = task.change.as_ref().context("It has no change.")?.base_commit.parse()?;
        let mut workshop = task_workshop(&main, store, task, &shell.settings);
        let set_up = workshop.set_up_fresh(Revision { tree: self.tree.parse()?, commit }, &self.log)?;
        if let Some(failure) = set_up.failure {
            return Ok(failure);
        }
        workshop.timeout = LONGEST_RUN;
        let ran = workshop.run(&self.command, &set_up.checkout.path, &self.log)?;
        Ok(match ran.was_stopped {
            true => format!("{}\n[Stopped: it ran for four hours, or printed too much.]", self.output()),
            false => ran.output,
        })
    }

    fn output(&self) -> String {
        let read = || shell::tail(&File::open(&self.log)?);
        read().unwrap_or_else(|error| describe(&error))
    }
}
