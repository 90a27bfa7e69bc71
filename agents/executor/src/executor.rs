//! What each of the executor's actors starts from.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use muster_bus::Bus;
use muster_config::{GetWorkSettings, WorkSettings};
use muster_protocol::{MachineId, Refusal, TaskKey, WorkspaceId};
use tokio::runtime::Handle;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use crate::machine::Machine;
use crate::project::trials::{Elsewhere, Trials};
use crate::shell::Shell;

#[derive(Clone)]
pub struct Executor {
    pub bus: Bus,
    pub machine: Arc<Machine>,
    pub trials: Arc<Trials>,
    /// On a joined machine, the settings that came with the work in hand.
    settings: Option<WorkSettings>,
    turns: Arc<Mutex<Turns>>,
}

type Turns = HashMap<(WorkspaceId, Option<TaskKey>), Weak<tokio::sync::Mutex<()>>>;

impl Executor {
    pub fn new(bus: Bus, machine: Arc<Machine>) -> Self {
        Self { bus, machine, trials: Arc::default(), settings: None, turns: Arc::default() }
    }

    /// Where the job `job` has its tests run, unless that is here.
    pub fn elsewhere(&self, workspace: &WorkspaceId, job: u64, machine: Option<MachineId>) -> Option<Elsewhere> {
        Some(Elsewhere {
            bus: self.bus.clone(),
            trials: self.trials.clone(),
            machine: machine?,
            workspace: workspace.clone(),
            job,
        })
    }

    pub fn under(&self, settings: WorkSettings) -> Self {
        Self { settings: Some(settings), ..self.clone() }
    }

    /// Held while a task's files travel or are set up outside a job. Without a task, it is the workspace's own turn.
    pub async fn turn(&self, workspace: &WorkspaceId, task: Option<TaskKey>) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let known = turns.entry((workspace.clone(), task)).or_default();
            let turn = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&turn);
            turn
        };
        turn.lock_owned().await
    }

    /// A shell for the project at `root`, with the settings that are in force there now.
    pub async fn shell(&self, root: &Path, cancel: CancellationToken) -> Result<Shell, Refusal> {
        let settings = match self.settings.clone() {
            Some(given) => given,
            None => self.bus.insist(&WorkspaceId::all(), &GetWorkSettings { root: root.into() }).await?,
        };
        Ok(Shell::new(self.machine.clone(), root, settings, Handle::current(), cancel))
    }

    /// Runs `work` with such a shell, on a thread of its own.
    pub async fn run<T: Send + 'static>(
        &self,
        root: &Path,
        cancel: CancellationToken,
        work: impl FnOnce(&Path, Shell) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let (shell, root) = (self.shell(root, cancel).await?, root.to_owned());
        muster_platform::on_thread(move || work(&root, shell)).await?
    }
}
