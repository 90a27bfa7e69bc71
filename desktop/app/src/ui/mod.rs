//! The parts that every screen is made of.

mod edit;
mod field;
mod file_icon;
mod find;
mod header;
mod icon;
mod keys;
mod parts;
mod task_link;

pub use edit::use_kept_edit;
pub use field::{Field, SavedField, Select};
pub use file_icon::FileIcon;
pub use find::FindBar;
pub use header::{Header, StartTeamButton, TeamHeader};
pub use icon::{ColumnIcon, Icon, Logo, PriorityIcon};
pub use keys::{Kbd, Shortcut};
pub use parts::{
    CopyButton, Empty, Grip, IconButton, Lazy, Loading, Modal, Note, Output, Problem, Tab, Words, use_one_at_a_time,
};
pub use task_link::TaskLink;
