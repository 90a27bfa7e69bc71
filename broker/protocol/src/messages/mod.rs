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
mod job_requests;
mod night;
mod pipeline;
mod pipeline_requests;
mod preview;
mod process;
mod prompt;
mod repo;
mod run;
mod runner;
mod search;
mod settings;
mod setup;
mod setup_requests;
mod summary;
mod task;
mod task_encoding;
mod task_requests;
mod usage;
mod wait;
mod wait_wording;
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
pub use job_requests::*;
pub use night::*;
pub use pipeline::*;
pub use pipeline_requests::*;
pub use preview::*;
pub use process::*;
pub use prompt::*;
pub use repo::*;
pub use run::*;
pub use runner::*;
pub use search::*;
pub use settings::*;
pub use setup::*;
pub use setup_requests::*;
pub use summary::*;
pub use task::*;
pub use task_requests::*;
pub use usage::*;
pub use wait::*;
pub use workspace::*;

/// The answer to a command that has nothing to tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Ack {}
