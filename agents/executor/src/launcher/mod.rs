//! Starts the runners that the board calls for, and tells it when one is gone.

mod checkout_watch;
mod instructions;
mod launch;
mod leftovers;
mod nested;

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;

use muster_bus::listener::{Heard, Listener};
use muster_config::GetLaunchSettings;
use muster_platform::process::{self, OsProcess};
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, WorkspaceId};
use tokio::io::AsyncWriteExt;

use crate::executor::Executor;
use crate::project::checkout::Checkout;

#[derive(Clone)]
struct Launcher {
    executor: Executor,
    muster: PathBuf,
}

pub async fn start(executor: Executor, muster: PathBuf) -> Result<(), Refusal> {
    let mut listener = Listener::start(&executor.bus).await?;
    let launcher = Launcher { executor, muster };
    tokio::spawn(async move {
        let mut attended: HashMap<AgentId, u32> = HashMap::new();
        let mut attending: HashMap<AgentId, tokio::task::JoinHandle<()>> = HashMap::new();
        while let Some(heard) = listener.next().await {
            let is_new = |agent: &Agent| agent.state.has_runner() && attended.get(&agent.id) != Some(&agent.launch);
            if matches!(&heard, Heard::Event(event) if !matches!(&event.fact, Fact::Agent(agent) if is_new(agent))) {
                continue;
            }
            let intents = launcher.executor.bus.insist(&WorkspaceId::all(), &ListRunners {}).await.unwrap_or_default();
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
        let Agent { id, workspace, launch, .. } = intent.agent.clone();
        let ran = match intent.process {
            Some(process) => {
                process.exited().await;
                Ok(process)
            }
            None => self.run(&intent).await,
        };
        let unheard = RunnerStatus { launch, ..RunnerStatus::default() };
        let process = ran.as_ref().ok().copied();
        let status = match ran {
            Ok(_) => {
                let status = self.last_status(&id).filter(|status| status.launch == launch).unwrap_or(unheard);
                if status.ending.is_none() {
                    self.notice(&intent.agent, "Its process was ended in the middle of its work.".into(), true).await;
                    leftovers::end(&self.executor.machine.paths, &id).await;
                    muster_platform::placed_file::remove_all(&self.executor.machine.paths.agent_dir(&id));
                }

                status
            }
            Err(refusal) => {
                self.notice(&intent.agent, refusal.to_string(), true).await;
                RunnerStatus { ending: Some(Ending::Unusable { why: refusal.to_string() }), ..unheard }
            }
        };
        if let Err(refusal) =
            self.executor.bus.insist(&workspace, &RunnerGone { agent: id.clone(), process, status }).await
        {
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

    /// A checkout of the change, for a reviewer to run checks in.
    async fn copy_for(&self, intent: &RunnerIntent) -> Option<Checkout> {
        let agent = &intent.agent;
        let may_move =
            muster_harness::built_in(agent.harness.as_str()).is_some_and(|known| known.resumes_in_any_folder);
        let key = agent.task.filter(|_| intent.wants_copy && may_move)?;
        let task = self.executor.bus.request(&agent.workspace, &GetTask { key }).await.ok()?;
        let lent = crate::jobs::review_copy(&self.executor, &agent.workspace, &intent.root, task).await;
        if let Err(error) = &lent {
            self.notice(agent, format!("It has no copy to run checks in: {:.500}", format!("{error:#}")), false).await;
        }
        lent.ok()
    }

    /// Starts the runner, and returns when it has exited.
    async fn run(&self, intent: &RunnerIntent) -> Result<Process, Refusal> {
        let agent = &intent.agent;
        let (machine, described, muster) = (self.executor.machine.clone(), intent.clone(), self.muster.clone());
        let (copy_path, copy_lock) = self.copy_for(intent).await.map(|copy| (copy.path, copy.lock)).unzip();
        let wanted =
            GetLaunchSettings { root: intent.root.clone(), role: agent.role.clone(), is_slot: agent.seat.is_some() };
        let settings = self.executor.bus.insist(&WorkspaceId::all(), &wanted).await?;
        // Finding a program can mean waiting for the user's login shell.
        let describing = tokio::task::spawn_blocking(move || {
            launch::describe(&machine, &described, settings, copy_path.as_deref(), muster)
        });
        let (launch, notes) = describing.await.map_err(cannot_start)??;
        for note in notes {
            self.notice(agent, note, false).await;
        }
        let paths = &self.executor.machine.paths;
        std::fs::create_dir_all(paths.agent_dir(&agent.id)).map_err(cannot_start)?;
        if launch.sandbox.is_none() && launch.mode == Mode::Job {
            let (paths, intent) = (paths.clone(), intent.clone());
            let begun = tokio::task::spawn_blocking(move || checkout_watch::begin(&paths, &intent)).await;
            if let Err(error) = begun.map_err(Into::into).flatten() {
                self.notice(agent, format!("Changes to your checkout will go unnoticed: {error:#}"), false).await;
            }
        }
        let log = File::options().create(true).append(true).open(paths.agent_log(&agent.id)).map_err(cannot_start)?;
        let mut command = tokio::process::Command::new(&self.muster);
        command.arg("runner").env_clear().envs(paths.variables()).current_dir("/");
        // The runner prints nothing. By having the lock open it keeps its copy, also if the hub restarts.
        command.stdin(Stdio::piped()).stdout(copy_lock.map_or_else(Stdio::null, Stdio::from)).stderr(log);
        process::mark_as(command.as_std_mut(), leftovers::mark_of(paths, &agent.id));
        process::detach(command.as_std_mut());
        let mut child = command.spawn().map_err(cannot_start)?;
        let process = child.id().and_then(Process::of).ok_or_else(|| cannot_start("it vanished"))?;

        // It does nothing until it has read its launch, so no hub can meet a runner that the journal does not know.

        let spawned = RunnerSpawned { agent: agent.id.clone(), launch: agent.launch, process };
        if let (Some(mut stdin), Ok(_)) =
            (child.stdin.take(), self.executor.bus.insist(&agent.workspace, &spawned).await)
        {
            // A runner that cannot read it exits, and is then reported as lost.
            let _ = stdin.write_all(&serde_json::to_vec(&launch).map_err(cannot_start)?).await;
        }
        child.wait().await.map_err(cannot_start)?;
        Ok(process)
    }

    fn last_status(&self, agent: &AgentId) -> Option<RunnerStatus> {
        serde_json::from_slice(&std::fs::read(self.executor.machine.paths.status_file(agent)).ok()?).ok()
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

fn cannot_start(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Failed, format!("The agent's runner could not be started: {cause}."), "Try `muster hub stop`.")
}
