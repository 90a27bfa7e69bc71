//! What nearly every view needs.

pub use crate::foreign::*;
pub use crate::glyph::Glyph;
pub use crate::state::{App, Command, Confirmation, Dialog, Side, View, use_app, use_commands};
pub use crate::ui::*;
