//! The parts that every screen is made of.

mod edit;
mod field;
mod header;
mod icon;
mod parts;
mod task_link;

pub use edit::use_kept_edit;
pub use field::{Field, SavedField, Select};
pub use header::{Header, StartTeamButton, TeamHeader};
pub use icon::{ColumnIcon, Icon, Logo, PriorityIcon};
pub use parts::{Empty, IconButton, Loading, Modal, Note, Problem, Tab, Words, use_one_at_a_time};
pub use task_link::TaskLink;
