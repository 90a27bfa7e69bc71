//! Starts the runners that the board calls for, and tells it when one is gone.

mod checkout_watch;
mod instructions;
mod launch;
mod leftovers;
mod nested;
pub mod runner;

use std::collections::HashMap;
use std::path::Path;

use muster_bus::listener::{Heard, Listener};
use muster_config::GetLaunchSettings;
use muster_platform::process::OsProcess;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, WorkspaceId};
use tokio_util::sync::CancellationToken;

use crate::executor::Executor;
use crate::jobs::{JobContext, set_up_if_owed};
use crate::shell::Shell;

#[derive(Clone)]
struct Launcher {
    executor: Executor,
}

pub async fn start(executor: Executor) -> Result<(), Refusal> {
    let mut listener = Listener::start(&executor.bus).await?;
    let launcher = Launcher { executor };
    tokio::spawn(async move {
        let mut attended: HashMap<AgentId, u32> = HashMap::new();
        let mut attending: HashMap<AgentId, tokio::task::JoinHandle<()>> = HashMap::new();
        while let Some(heard) = listener.next().await {
            let is_new = |agent: &Agent| {
                agent.state.has_runner() && agent.machine.is_none() && attended.get(&agent.id) != Some(&agent.launch)
            };
            if matches!(&heard, Heard::Event(event) if !matches!(&event.fact, Fact::Agent(agent) if is_new(agent))) {
                continue;
            }
            let intents =
                launcher.executor.bus.insist(&WorkspaceId::all(), &ListRunners::default()).await.unwrap_or_default();
            attended.retain(|id, _| intents.iter().any(|intent| intent.agent.id == *id));
            attending.retain(|_, attend| !attend.is_finished());
            for intent in intents {
                if attended.insert(intent.agent.id.clone(), intent.agent.launch) != Some(intent.agent.launch) {
                    // A launch is cleaned up by its agent's name, so the one before it must be over.
                    let (id, launcher) = (intent.agent.id.clone(), launcher.clone());
                    let earlier = attending.remove(&id);
                    let attend = async move {
                        if let Some(earlier) = earlier {
                            // Its panic has been logged.
                            let _ = earlier.await;
                        }
                        launcher.attend(intent).await;
                    };
                    attending.insert(id, tokio::spawn(attend));
                }
            }
        }
    });
    Ok(())
}

impl Launcher {
    /// Sees one launch through, from its start or from wherever an earlier hub left it.
    async fn attend(self, intent: RunnerIntent) {
        let Agent { id, workspace, .. } = intent.agent.clone();
        let ran = match intent.process {
            Some(process) => {
                process.exited().await;
                Ok(process)
            }
            None => self.run(&intent).await,
        };
        let process = ran.as_ref().ok().copied();
        let (status, notice) = runner::last_status(&self.executor.machine.paths, &intent.agent, ran.err()).await;
        if let Some(text) = notice {
            self.notice(&intent.agent, text, true).await;
        }
        let gone = RunnerGone { agent: id.clone(), process, status, missing_work: None };
        if let Err(refusal) = self.executor.bus.insist(&workspace, &gone).await {
            tracing::error!("The board did not take the end of {id}: {refusal}");
        }
        if checkout_watch::has_begun(&self.executor.machine.paths, &intent.agent)
            && let Err(error) = self.report_checkout(intent).await
        {
            tracing::error!("The checkout was not compared after {id}: {error:#}");
        }
    }

    async fn report_checkout(&self, intent: RunnerIntent) -> anyhow::Result<()> {
        let (agent, workspace, paths) =
            (intent.agent.id.clone(), intent.agent.workspace.clone(), self.executor.machine.paths.clone());
        let tasks = self.executor.bus.request_all(&workspace, ListTasks::default()).await?.0;
        let changed = tokio::task::spawn_blocking(move || checkout_watch::end(&paths, &intent, &tasks)).await??;
        if !changed.is_empty() {
            self.executor
                .bus
                .insist(&workspace, &CheckoutChanged { agent, what: crate::git::some_of(&changed) })
                .await?;
        }
        Ok(())
    }

    /// Installs the dependencies that were put off while the task could have gone to another machine.
    async fn set_up(&self, intent: &RunnerIntent, task: Task) -> Result<(), Refusal> {
        let (workspace, executor, has_change) = (&intent.agent.workspace, &self.executor, task.has_change());
        let (_turn, store) =
            (executor.turn(workspace, Some(task.key)).await, executor.machine.paths.workspace_dir(workspace));
        let set_up =
            move |root: &Path, shell: Shell| set_up_if_owed(&mut JobContext::between_jobs(root, store, task, &shell)?);
        let failure = executor.run(&intent.root, CancellationToken::new(), set_up).await;
        if let Some(note) = runner::weigh_set_up(failure, has_change)? {
            self.notice(&intent.agent, note, false).await;
        }
        Ok(())
    }

    /// Starts the runner, and returns when it has exited.
    async fn run(&self, intent: &RunnerIntent) -> Result<Process, Refusal> {
        let (agent, bus, paths) = (&intent.agent, &self.executor.bus, &self.executor.machine.paths);
        let task = match agent.task.filter(|_| intent.wants_copy || intent.may_lack_set_up) {
            Some(key) => bus.insist(&agent.workspace, &GetTask { key }).await.ok(),
            None => None,
        };
        if let Some(task) = task.clone().filter(|_| intent.may_lack_set_up && runner::needs_set_up(intent)) {
            self.set_up(intent, task).await?;
        }
        let wanted =
            GetLaunchSettings { root: intent.root.clone(), role: agent.role.clone(), is_slot: agent.seat.is_some() };
        let settings = bus.insist(&WorkspaceId::all(), &wanted).await?;
        let runner::Ready { launch, notes, copy_lock } =
            runner::get_ready(&self.executor, intent, settings, task).await?;
        for note in notes {
            self.notice(agent, note, false).await;
        }
        if launch.sandbox.is_none() && launch.mode == Mode::Job {
            let (paths, intent) = (paths.clone(), intent.clone());
            let begun = tokio::task::spawn_blocking(move || checkout_watch::begin(&paths, &intent)).await;
            if let Err(error) = begun.map_err(Into::into).flatten() {
                self.notice(agent, format!("Changes to your checkout will go unnoticed: {error:#}"), false).await;
            }
        }
        let (mut child, process) = runner::spawn(&launch, copy_lock)?;
        // It does nothing until it has read its launch, so no hub can meet a runner that the journal does not know.

        let spawned = RunnerSpawned { agent: agent.id.clone(), launch: agent.launch, process };
        let is_known = bus.insist(&agent.workspace, &spawned).await.is_ok();
        runner::run_to_end(&mut child, is_known.then_some(&launch)).await.map(|()| process)
    }

    async fn notice(&self, agent: &Agent, text: String, failure: bool) {
        let notice = ChatItem::Notice { text, failure };
        if let Err(error) =
            self.executor.bus.post_chat(&self.executor.machine.paths, &agent.workspace, &agent.id, notice).await
        {
            tracing::warn!("A notice is missing from the chat of {}: {error}", agent.id);
        }
    }
}
