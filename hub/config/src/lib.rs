//! The user's and the project's configuration, resolved into what the hub acts on.
//!
//! A file is read into a `Layer` of checked values, and `resolve` turns the layers into `Settings` without touching
//! the machine. The hub's `Host` decides when to do so.

mod aids;
pub mod definitions;
mod harness;
mod layer;
mod mcp_servers;
mod resolve;
mod roles;
mod save;
mod schema;
mod settings;
pub mod skills;
mod view;

pub use aids::{AnalyzerSettings, LibraryDocsSettings};
pub use harness::{EFFORTS, KNOWN_HARNESSES, checked, harness_id, known_harness};
pub use layer::{Layer, parse_document, project_file};
pub use resolve::{Layers, trust_line};
pub use roles::BYPASS;
pub use save::{Edit, edited, migrated};
pub use schema::{Rule, closest};
pub use settings::*;
