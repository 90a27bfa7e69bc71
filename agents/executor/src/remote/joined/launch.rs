//! Sees one launch through on this machine: its files come, its runner runs, and its work goes home.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use muster_config::WorkSettings;
use muster_platform::atomic_file::replace_file;
use muster_platform::disk;
use muster_platform::process::{OsProcess, Signal};
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Paths, Refusal, TaskKey, WorkspaceId};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::chat::ChatRelay;
use super::mirror::{self, Mirrors};
use super::send_home::send_home;
use crate::git::record::{Record, Stage};
use crate::jobs::{self, JobContext};
use crate::launcher::runner;
use crate::remote::messages::{Assignment, ListCold};

const CHAT_EVERY: Duration = Duration::from_millis(150);
/// A worker's files go home this soon after it has done something, and this often in any case.
const FILES_AFTER: Duration = Duration::from_secs(2);
const FILES_EVERY: Duration = Duration::from_secs(60);
const HELD_FILE: &str = "launch.json";

pub type RunnerEvent = Arc<dyn Fn(Process, Option<AgentId>) + Send + Sync>;

/// A launch. It is on disk from before its runner starts until the hub has heard of its end.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pub intent: RunnerIntent,
    task: Task,
    settings: WorkSettings,
}

impl Held {
    pub fn new(intent: RunnerIntent) -> Self {
        Self { intent, task: Task::default(), settings: WorkSettings::default() }
    }

    fn place(&self) -> (WorkspaceId, TaskKey) {
        (self.intent.agent.workspace.clone(), self.task.key)
    }

    /// As at home, whatever a worker with a shell leaves in its task's worktree is part of the change.
    fn may_write(&self) -> bool {
        self.intent.process.is_some() && self.intent.agent.task.is_some() && self.intent.access != Access::Read
    }
}

#[derive(Clone)]
pub struct Launches {
    mirrors: Mirrors,
    on_runner: RunnerEvent,
    /// The task's worktree that each agent is at work in. While one is, that worktree is ahead of the hub's.
    at_work: Arc<Mutex<HashMap<AgentId, (WorkspaceId, TaskKey)>>>,
}

impl Launches {
    pub fn new(mirrors: Mirrors, on_runner: RunnerEvent) -> Self {
        Self { mirrors, on_runner, at_work: Arc::default() }
    }

    fn paths(&self) -> &Paths {
        &self.mirrors.executor.machine.paths
    }

    fn at_work(&self) -> MutexGuard<'_, HashMap<AgentId, (WorkspaceId, TaskKey)>> {
        self.at_work.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn held_file(&self, agent: &AgentId) -> PathBuf {
        self.paths().agent_dir(agent).join(HELD_FILE)
    }

    pub fn left_by_earlier_run(&self) -> Vec<Held> {
        let folders = disk::entries(&self.paths().data.join("agents")).into_iter();
        let left: Vec<Held> = folders
            .filter_map(|folder| serde_json::from_slice(&std::fs::read(folder.join(HELD_FILE)).ok()?).ok())
            .collect();
        for held in &left {
            let RunnerIntent { agent, process, mode, .. } = &held.intent;
            process.iter().for_each(|process| (self.on_runner)(*process, Some(agent.id.clone())));
            self.at_work().extend((*mode == Mode::Job).then(|| (agent.id.clone(), held.place())));
        }
        left
    }

    pub async fn attend(&self, mut held: Held, may_start: CancellationToken, wanted: CancellationToken) {
        let (bus, agent) = (&self.mirrors.executor.bus, held.intent.agent.clone());
        let mut chat = ChatRelay::new(bus, self.paths(), &agent);
        let started = match held.intent.process {
            Some(_) => Ok(()),
            None => self.start(&mut held, &chat, &may_start).await,
        };
        if let Some(process) = held.intent.process {
            self.accompany(&held, process, &mut chat, &wanted).await;
            (self.on_runner)(process, None);
        }
        let (status, failure) = match started {
            Err(_) if may_start.is_cancelled() => {
                (RunnerStatus { launch: agent.launch, ending: Some(Ending::Stopped), ..RunnerStatus::default() }, None)
            }
            started => runner::last_status(self.paths(), &agent, started.err()).await,
        };
        failure.into_iter().for_each(|text| chat.notice(text, true));
        let missing_work = self.send_files(&held).await.err().map(|refusal| {
            let folder = held.intent.agent.folder.display();
            format!("The work of {} could not be brought home. It is in {folder} on its machine. {refusal}", agent.id)
        });
        self.at_work().remove(&agent.id);
        chat.send_new().await;
        let gone = RunnerGone { agent: agent.id.clone(), process: None, status, missing_work };
        match bus.insist(&agent.workspace, &gone).await {
            Ok(_) => tracing::info!("{}: {} has ended", agent.workspace, agent.id),
            Err(refusal) => tracing::error!("The hub did not take the end of {}: {refusal}", agent.id),
        }
        // If it stays, the next executor reports the same end again.
        let _ = std::fs::remove_file(self.held_file(&agent.id));
    }

    async fn start(&self, held: &mut Held, chat: &ChatRelay, may_start: &CancellationToken) -> Result<(), Refusal> {
        let Agent { id, workspace, task: key, .. } = held.intent.agent.clone();
        tracing::info!("{workspace} {}: starting {id}", key.map_or("base".into(), String::from));
        let stopped = || Refusal::new(Code::Conflict, "It was stopped.", "");
        // A fellow that handed in its files during the fetch would make the parcel stale.
        let turn = self.mirrors.executor.turn(&workspace, Some(key.unwrap_or_default()));
        let turn = may_start.run_until_cancelled(turn).await.ok_or_else(stopped)?;
        let fetching = self.mirrors.fetch(&workspace, Assignment::Launch(id.clone()));
        let parcel = *may_start.run_until_cancelled(fetching).await.ok_or_else(stopped)??;
        (held.task, held.settings) = (parcel.task, parcel.settings);
        let is_in_use = self.at_work().values().any(|place| *place == held.place());
        let (snapshot, needs_set_up) = (parcel.snapshot.filter(|_| !is_in_use), runner::needs_set_up(&held.intent));
        let get_ready = move |context: &mut JobContext| {
            let mut failure = None;
            if let Some(snapshot) = snapshot {
                let worktree = mirror::check_out(context, &snapshot)?;
                if needs_set_up && (context.record.stage != Stage::Ready || context.record.owes_set_up) {
                    failure = jobs::make_ready(context, &worktree, &mut Vec::new())?;
                }
            } else if needs_set_up {
                failure = jobs::set_up_if_owed(context)?;
            }
            Ok((context.store.worktrees().join(&context.record.name), failure))
        };
        let (folder, failure) = self
            .mirrors
            .in_task(&workspace, &held.task, &held.settings, may_start.clone(), get_ready)
            .await
            .map_err(mirror::failed)?;
        runner::weigh_set_up(Ok(failure), held.task.has_change())?
            .into_iter()
            .for_each(|note| chat.notice(note, false));
        self.at_work().extend((held.intent.mode == Mode::Job).then(|| (id.clone(), held.place())));
        drop(turn);
        let hub_folder = std::mem::replace(&mut held.intent.agent.folder, folder.clone());
        held.intent.root = self.mirrors.root(&workspace);
        let (executor, settings) =
            (self.mirrors.executor.under(held.settings.clone()), parcel.launch.ok_or_else(stopped)?);
        let runner::Ready { mut launch, notes, copy_lock } =
            runner::get_ready(&executor, &held.intent, settings, Some(held.task.clone())).await?;
        notes.into_iter().for_each(|note| chat.notice(note, false));
        launch.hub_folders = Some(vec![(hub_folder, folder), (parcel.hub_data, self.paths().data.clone())]);
        if may_start.is_cancelled() {
            return Err(stopped());
        }
        let (mut child, process) = runner::spawn(&launch, copy_lock)?;
        held.intent.process = Some(process);
        (self.on_runner)(process, Some(id.clone()));
        // The runner does nothing before it has its launch, so no executor can meet one that the disk does not know.
        let saved = replace_file(&self.held_file(&id), &serde_json::json!(held).to_string());
        let launch = saved.is_ok().then_some(launch);
        tokio::spawn(async move { runner::run_to_end(&mut child, launch.as_ref()).await });
        saved.map_err(runner::cannot_start)
    }

    /// Keeps the hub up to date until the runner has exited.
    async fn accompany(&self, held: &Held, process: Process, chat: &mut ChatRelay, wanted: &CancellationToken) {
        let (has_acted, has_exited) = (Notify::new(), CancellationToken::new());
        let wait = async {
            if wanted.run_until_cancelled(process.exited()).await.is_none() && process.signal(Signal::TERM).is_ok() {
                process.exited().await;
            }
            has_exited.cancel();
        };
        let relay_chat = async {
            loop {
                if chat.send_new().await {
                    has_acted.notify_one();
                }
                sleep(CHAT_EVERY).await;
            }
        };
        let relay_files = async {
            let due = async || timeout(FILES_EVERY, has_acted.notified()).then(|_| sleep(FILES_AFTER)).await;
            while held.intent.access == Access::Edit && has_exited.run_until_cancelled(due()).await.is_some() {
                if let Err(refusal) = self.send_files(held).await {
                    tracing::warn!("The files of {} did not go home: {refusal}", held.intent.agent.id);
                }
            }
        };
        tokio::join!(wait, has_exited.run_until_cancelled(relay_chat), relay_files);
    }

    async fn send_files(&self, held: &Held) -> Result<(), Refusal> {
        if !held.may_write() {
            return Ok(());
        }
        let _turn = self.mirrors.executor.turn(&held.intent.agent.workspace, Some(held.task.key)).await;
        send_home(&self.mirrors, &held.intent.agent, &held.task, &held.settings).await
    }

    /// Removes the worktrees of tasks that are over or have gone elsewhere, as they are removed at home.
    pub async fn remove_cold_worktrees(self) {
        for root in disk::entries(&self.mirrors.folder()) {
            let Some(workspace) = root.file_name().and_then(|name| name.to_str()?.parse().ok()) else { continue };
            let records =
                git2::Repository::open(&root).ok().and_then(|repo| Record::all(&repo).ok()).unwrap_or_default();
            for record in records.into_iter().filter(|record| record.worktree.is_some()) {
                if let Err(error) = self.remove_if_cold(&workspace, record).await {
                    tracing::debug!("A worktree of {workspace} stays: {error:#}");
                }
            }
        }
    }

    async fn remove_if_cold(&self, workspace: &WorkspaceId, record: Record) -> anyhow::Result<()> {
        let (executor, key) =
            (&self.mirrors.executor, TaskKey(record.name.split('-').nth(1).unwrap_or_default().parse()?));
        let is_cold =
            async || executor.bus.request(workspace, &ListCold { tasks: vec![key] }).await.map(|cold| !cold.is_empty());
        if !is_cold().await? {
            return Ok(());
        }
        // A fetch must not lose the commits that it has said it knows.
        let _turns = (executor.turn(workspace, Some(key)).await, executor.turn(workspace, None).await);
        if self.at_work().values().any(|place| *place == (workspace.clone(), key)) || !is_cold().await? {
            return Ok(());
        }
        let task = Task { key, created_at: record.task.unwrap_or_default(), ..Task::default() };
        let remove = move |JobContext { main, store, record, .. }: &mut JobContext| {
            let mut notices = Vec::new();
            if record.stage != Stage::Planned && record.stage != Stage::Removing {
                record.stage = Stage::Retired;
            }
            jobs::remove_worktree(main, store, key, record, &mut notices)?;
            notices.iter().for_each(|notice| tracing::info!("{key}: {notice}"));
            Ok(())
        };
        self.mirrors.in_task(workspace, &task, &WorkSettings::default(), CancellationToken::new(), remove).await
    }
}
