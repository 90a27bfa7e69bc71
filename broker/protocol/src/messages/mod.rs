//! Everything that crosses the bus, in a module per topic.

mod agent;
mod analyzer;
mod attach;
mod bus;
mod chat;
mod column;
mod definitions;
mod event;
mod evidence;
mod files;
mod host;
mod hub;
mod import;
mod inbox;
mod job;
mod pipeline;
mod repo;
mod run;
mod runner;
mod settings;
mod setup;
mod task;
mod task_encoding;
mod task_requests;
mod usage;
mod workspace;

pub use agent::*;
pub use analyzer::*;
pub use attach::*;
pub use bus::*;
pub use chat::*;
pub use column::*;
pub use definitions::*;
pub use event::*;
pub use evidence::*;
pub use files::*;
pub use host::*;
pub use hub::*;
pub use import::*;
pub use inbox::*;
pub use job::*;
pub use pipeline::*;
pub use repo::*;
pub use run::*;
pub use runner::*;
pub use settings::*;
pub use setup::*;
pub use task::*;
pub use task_requests::*;
pub use usage::*;
pub use workspace::*;

/// The answer to a command that has nothing to tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Ack {}
