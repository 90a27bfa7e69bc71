//! Muster's bus: the way to reach it, the embedded server, and the protocol under the same names.

mod bus;
pub mod chat_file;
mod login;
pub mod placed_file;
pub mod process;
pub mod sandbox;
#[cfg(feature = "server")]
pub mod server;
pub mod wire;

pub use bus::{Bus, Incoming, Subscription};
pub use muster_protocol::{
    AgentId, Code, Harness, Kind, Page, Paged, Paths, Refusal, Request, Role, TaskKey, Who, WorkspaceId, ids, messages,
    paths, refusal, request, secrets, subject, test_output, text, words,
};

/// The release that this program belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
