//! The pages. All text goes through the templates' escaping.

pub mod board;
pub mod chat;
mod diff;
mod evidence;
mod frame;
pub mod inbox;
pub mod summary;
pub mod task;
pub mod team;
pub mod text;
pub mod waits;

use muster_protocol::{Code, Refusal};

use crate::visitor::Refused;

pub async fn missing() -> Refused {
    Refused(Refusal::new(Code::NotFound, "There is no such page.", ""))
}
