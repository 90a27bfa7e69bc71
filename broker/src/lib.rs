//! Muster's bus: the subjects and messages that every actor shares, and the way to reach them.

mod bus;
pub mod chat_file;
pub mod ids;
mod login;
pub mod messages;
pub mod paths;
pub mod placed_file;
pub mod process;
pub mod refusal;
pub mod request;
pub mod sandbox;
pub mod secrets;
#[cfg(feature = "server")]
pub mod server;
pub mod subject;
pub mod test_output;
pub mod text;
pub mod wire;

pub use bus::{Bus, Incoming, Subscription};
pub use ids::{AgentId, Harness, Role, TaskKey, Who, WorkspaceId};
pub use paths::Paths;
pub use refusal::{Code, Refusal};
pub use request::{Kind, Page, Paged, Request};

/// The release that this program belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
