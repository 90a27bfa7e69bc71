//! All that touches a worktree. It acts and never decides: its orders and settings come on the bus, and its outcomes
//! leave on it.

pub mod contained;
pub mod digest;
mod executor;
mod files;
pub mod forge;
pub mod git;
pub mod https;
mod jobs;
mod launcher;
mod library_docs;
pub mod machine;
pub mod project;
mod remote;
pub mod shell;

use std::sync::Arc;

use muster_bus::Bus;
use muster_protocol::Refusal;

pub use self::remote::joined::{Joined, OwnSettings};

/// Returns once its actors are listening.
pub async fn start(bus: Bus, machine: Arc<machine::Machine>) -> Result<(), Refusal> {
    let executor = executor::Executor::new(bus, machine);
    files::start(executor.clone()).await?;
    jobs::start(executor.clone()).await?;
    remote::home::start(executor.clone()).await?;
    launcher::start(executor).await
}
