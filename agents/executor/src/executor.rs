//! What each of the executor's actors starts from.

use std::path::Path;
use std::sync::Arc;

use muster_bus::Bus;
use muster_config::GetWorkSettings;
use muster_protocol::{Refusal, WorkspaceId};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::machine::Machine;
use crate::shell::Shell;

#[derive(Clone)]
pub struct Executor {
    pub bus: Bus,
    pub machine: Arc<Machine>,
}

impl Executor {
    /// A shell for the project at `root`, with the settings that are in force there now.
    pub async fn shell(&self, root: &Path, cancel: CancellationToken) -> Result<Shell, Refusal> {
        let settings = self.bus.insist(&WorkspaceId::all(), &GetWorkSettings { root: root.into() }).await?;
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
