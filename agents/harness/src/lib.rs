//! The agent CLIs that Muster knows. Each has a folder with its descriptor and its adapter, and a place in `BUILT_IN`.

#[cfg(feature = "adapters")]
mod acp;
#[cfg(feature = "adapters")]
pub mod adapter;
pub mod descriptor;
#[cfg(feature = "adapters")]
pub mod guard;
pub mod login;
#[cfg(all(test, feature = "adapters"))]
mod properties;
#[cfg(feature = "adapters")]
pub mod state;

pub mod antigravity;
pub mod claude;
pub mod codex;
pub mod gemini;
pub mod opencode;

use muster_protocol::Harness;

use self::descriptor::Descriptor;

pub const BUILT_IN: &[Descriptor] =
    &[claude::DESCRIPTOR, codex::DESCRIPTOR, gemini::DESCRIPTOR, opencode::DESCRIPTOR, antigravity::DESCRIPTOR];

/// `None` for an ACP agent that the user named.
pub fn built_in(id: &str) -> Option<&'static Descriptor> {
    BUILT_IN.iter().find(|known| known.id == id)
}

pub fn title(harness: &Harness) -> &str {
    built_in(harness.as_str()).map_or(harness.as_str(), |known| known.title)
}

#[cfg(feature = "adapters")]
pub fn adapter(
    launch: std::sync::Arc<muster_protocol::messages::Launch>,
    resume: Option<muster_protocol::messages::Session>,
    port: adapter::Port,
) -> Option<Box<dyn adapter::Adapter>> {
    adapter::mcp_servers::note_missing_variables(&launch, &port);
    match built_in(launch.harness.as_str()) {
        Some(known) => Some((known.adapter)(launch, resume, port)),
        None => launch.acp_arguments.is_some().then(|| Box::new(acp::Acp::new(launch, resume, port)) as _),
    }
}
