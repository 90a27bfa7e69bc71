//! What every actor of Muster shares: ids, messages, subjects and refusals. It knows no bus, process or repository.

pub mod ids;
pub mod messages;
pub mod paths;
pub mod refusal;
pub mod request;
pub mod sandbox;
pub mod secrets;
pub mod subject;
pub mod test_output;
pub mod text;
pub mod words;

pub use ids::{AgentId, CommitId, DeviceId, Harness, MachineId, Role, TaskKey, TreeId, Who, WorkspaceId};
pub use paths::Paths;
pub use refusal::{Code, Hint, Refusal, cli};
pub use request::{Kind, Page, Paged, Request};
