//! What nearly every view needs.

pub use std::rc::Rc;

pub use dioxus::core::spawn_forever;
pub use dioxus::prelude::*;
pub use muster_broker::messages::*;
pub use muster_broker::{AgentId, Refusal, TaskKey, WorkspaceId};

pub use crate::state::{App, Confirmation, Dialog, View, use_app};
pub use crate::ui::*;
