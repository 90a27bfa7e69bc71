//! The actors that touch git, `gh` and the project's own commands: the flow and the git line, which carry out the
//! board's jobs, the check of the base, the watcher of worktrees, and the server of the topic `repo`.

mod actor;
mod base_check;
mod carry;
mod catch_up;
mod clean_up;
mod commit;
mod context;
mod feed;
mod feedback;
mod first_commit;
mod garbage;
mod handoff;
mod inspect;
mod issues;
mod land;
mod merge;
mod prepare;
mod proof;
mod publish;
mod ready;
mod repo;
mod restock;
mod restore;
mod review_copy;
mod starting_point;
mod test;
#[cfg(test)]
mod tests;
mod watcher;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use muster_broker::messages::{ListJobs, ListWorktrees, Work};
use muster_broker::{Bus, Refusal};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub use self::clean_up::worktrees_dir;
pub use self::context::port_variables;
pub use self::issues::open_issues;
pub use self::review_copy::review_copy;
use crate::git::shell::{Place, Programs, Shell};
use crate::host::Host;
use crate::listener::Listener;

/// Returns once the actors are listening.
pub async fn start(bus: Bus, host: Arc<Host>) -> Result<(), Refusal> {
    let flow: fn(&Work) -> bool = |work| !work.is_git_line();
    for takes in [flow, Work::is_git_line] {
        tokio::spawn(actor::run(bus.clone(), host.clone(), feed::follow(&bus, ListJobs::default()).await?, takes));
    }
    watcher::start(bus.clone(), host.clone(), feed::follow(&bus, ListWorktrees::default()).await?)?;
    tokio::spawn(base_check::run(bus.clone(), host.clone(), Listener::start(&bus).await?));
    tokio::spawn(repo::serve(bus.clone(), host, bus.serve(&["repo"]).await?));
    Ok(())
}

impl Programs for Host {
    fn find(&self, name: &str) -> Result<PathBuf, Refusal> {
        self.program(name)
    }

    fn command(&self, program: &Path) -> tokio::process::Command {
        Host::command(self, program)
    }

    fn project_shell(&self, place: Place, line: &str) -> (tokio::process::Command, bool) {
        Host::project_shell(self, place, line)
    }

    fn project_has(&self, root: &Path, program: &str) -> bool {
        Host::project_has(self, root, program)
    }
}

fn shell(host: &Arc<Host>, root: &Path, runtime: &Handle, cancel: CancellationToken) -> Shell {
    Shell::new(host.clone(), runtime.clone(), host.settings(root).timeouts.git, cancel)
}

/// Runs `work` on a thread of its own. tokio's pool for blocking work would hold up the hub's exit until it ended.
async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> anyhow::Result<T> {
    let (done, result) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().name("job".into()).spawn(move || done.send(work()).is_ok())?;
    result.await.map_err(|_| anyhow::anyhow!("Muster met a fault of its own. `muster logs` has the details."))
}
