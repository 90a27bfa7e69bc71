//! What nearly every module needs from other crates.

pub use std::rc::Rc;

pub use dioxus::core::spawn_forever;
pub use dioxus::prelude::*;
pub use muster_protocol::messages::*;
pub use muster_protocol::{AgentId, Refusal, TaskKey, WorkspaceId};
pub use muster_views::theme::Theme;
pub use muster_views::tone::Tone;
pub use muster_views::{standing, words};
