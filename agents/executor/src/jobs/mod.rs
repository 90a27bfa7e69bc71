//! The actors that touch git, the forge and the project's own commands: the one that carries out the board's jobs, the
//! check of the base, the watcher of worktrees, and the servers of the topics `repo` and `preview`.

mod actor;
mod base_check;
mod carry;
mod catch_up;
mod clean_up;
mod commit;
mod context;
mod dispatch;
mod feed;
mod feedback;
mod first_commit;
mod garbage;
mod handoff;
mod inspect;
mod kept;
mod land;
mod merge;
mod outage;
mod prepare;
mod preview;
mod proof;
mod publish;
mod pull_request;
mod pull_request_text;
mod queue;
mod ready;
mod repo;
mod restock;
mod restore;
mod review_copy;
mod starting_point;
mod test;
#[cfg(test)]
mod tests;
mod watch;
mod watcher;

use muster_bus::listener::Listener;
use muster_protocol::Refusal;
use muster_protocol::messages::{ListJobs, ListWorktrees};

pub use self::clean_up::{remove_folder, remove_worktree, worktrees_dir};
pub use self::context::JobContext;
pub use self::inspect::{base_commit, snapshot};
pub use self::ready::{make_ready, remove_decoy, set_up_if_owed};
pub use self::review_copy::review_copy;
use crate::executor::Executor;

/// Returns once the actors are listening.
pub async fn start(executor: Executor) -> Result<(), Refusal> {
    let bus = &executor.bus;
    tokio::spawn(actor::run(executor.clone(), feed::follow(bus, ListJobs::default()).await?));
    watcher::start(executor.clone(), feed::follow(bus, ListWorktrees::default()).await?)?;
    tokio::spawn(base_check::run(executor.clone(), Listener::start(bus).await?));
    tokio::spawn(repo::serve(executor.clone(), bus.serve(&["repo"]).await?));
    tokio::spawn(preview::serve(executor.clone(), bus.serve(&["preview"]).await?));
    Ok(())
}
