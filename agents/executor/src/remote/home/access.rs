//! What the machine behind a request may ask about.

use std::path::{Path, PathBuf};

use muster_protocol::messages::{Agent, GetAgent, Task};
use muster_protocol::{AgentId, Code, MachineId, Refusal, WorkspaceId};
use tokio_util::sync::CancellationToken;

use crate::executor::Executor;
use crate::git::describe;
use crate::jobs::JobContext;
use crate::shell::Shell;

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub executor: &'a Executor,
    pub workspace: &'a WorkspaceId,
    pub machine: &'a MachineId,
}

impl Access<'_> {
    pub fn not_its_work(&self) -> Refusal {
        Refusal::new(Code::Forbidden, format!("That is not the work of {}.", self.machine), "")
    }

    /// An agent that runs on the machine, or last ran there.
    pub async fn own_agent(&self, agent: &AgentId) -> Result<Agent, Refusal> {
        match self.executor.bus.request(self.workspace, &GetAgent { agent: agent.clone() }).await {
            Ok(agent) if agent.machine.as_ref() == Some(self.machine) => Ok(agent),
            Err(refusal) if refusal.code != Code::NotFound => Err(refusal),
            _ => Err(self.not_its_work()),
        }
    }

    pub async fn root(&self) -> Result<PathBuf, Refusal> {
        self.executor.bus.workspace_root(self.workspace).await?.ok_or_else(|| self.not_its_work())
    }

    /// The caller holds the task's turn. A failure is one that asking again would not mend.
    pub async fn in_repository<T: Send + 'static>(
        &self,
        task: Task,
        work: impl FnOnce(&mut JobContext) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let store = self.executor.machine.paths.workspace_dir(self.workspace);
        let work = move |root: &Path, shell: Shell| work(&mut JobContext::between_jobs(root, store, task, &shell)?);
        let done = self.executor.run(&self.root().await?, CancellationToken::new(), work).await;
        done.map_err(|error| Refusal::new(Code::Conflict, describe(&error), ""))
    }
}
