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
#[cfg(feature = "adapters")]
pub mod terminal_log;

pub mod antigravity;
pub mod claude;
pub mod codex;
pub mod gemini;
pub mod opencode;

use muster_protocol::Harness;

use self::descriptor::Descriptor;

pub const BUILT_IN: &[Descriptor] =
    &[claude::DESCRIPTOR, codex::DESCRIPTOR, gemini::DESCRIPTOR, opencode::DESCRIPTOR, antigravity::DESCRIPTOR];

/// What an agent is told when it runs one of them itself.
pub const NO_NESTING: &str = "Muster does not let an agent start another agent, since nobody would count what it \
    spends. Do the work yourself, or report `blocked`.";

/// `None` for an ACP agent that the user named.
pub fn built_in(id: &str) -> Option<&'static Descriptor> {
    BUILT_IN.iter().find(|known| known.id == id)
}

/// An ACP agent is often a known harness, or an adapter that is named after one.
pub fn of_program(harness: &Harness, program: &std::path::Path, is_acp: bool) -> Option<&'static Descriptor> {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    if is_acp { BUILT_IN.iter().find(|known| name.starts_with(known.command)) } else { built_in(harness.as_str()) }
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

/// Whether some harness reads this file of a project without being asked to.
pub fn loads_unasked(path: &std::path::Path) -> bool {
    const LOADED: &str = "CLAUDE.md CLAUDE.local.md .claude .mcp.json AGENTS.md AGENTS.override.md .codex .agents \
        GEMINI.md .gemini .env CONTEXT.md .opencode opencode.json opencode.jsonc";
    LOADED.split_whitespace().any(|name| path.iter().any(|part| part == name))
}
