//! The user's and the project's configuration, resolved into what the hub acts on.
//!
//! A file is read into a `Layer` of checked values, and `resolve` turns the layers into `Settings` without touching
//! the machine. The hub's `Host` decides when to do so.

pub mod definitions;
mod engine;
mod fleet;
mod for_executor;
mod harness;
mod key;
mod layer;
mod mcp_servers;
mod resolve;
mod roles;
mod rule;
mod save;
mod schema;
mod settings;
pub mod skills;
mod tables;
mod view;

pub use engine::Engine;
pub use fleet::{Fleet, Lender};
pub use for_executor::*;
pub use key::{MergeMethod, Names};
pub use layer::{Layer, parse_document, project_file};
pub use resolve::{Layers, trust_line};
pub use roles::BYPASS;
pub use save::{Edit, edited, migrated};
pub use settings::*;
pub use tables::*;
