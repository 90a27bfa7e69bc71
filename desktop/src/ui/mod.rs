//! The parts that every screen is made of.

mod edit;
mod field;
mod icon;
mod parts;
mod theme;
pub mod words;

pub use edit::use_kept_edit;
pub use field::{Field, SavedField, Select};
pub use icon::{ColumnIcon, Glyph, Icon, Logo, PriorityIcon};
pub use parts::{Empty, IconButton, Loading, Modal, Note, Problem, Tab, Tone, Words, use_one_at_a_time};
pub use theme::Theme;
