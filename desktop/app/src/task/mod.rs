//! A task wherever it is drawn: on a card, in a chat, in its panel, and for approval.

mod action;
mod approval;
mod chip;
mod comments;
mod evidence;
mod history;
mod moves;
mod panel;
mod pipeline_control;
mod pipeline_links;
mod summary;
mod wording;

pub use action::{Action, ActionButton, AgentRemedy};
pub use approval::ApprovalDialog;
pub use chip::TaskChip;
pub use moves::{move_task, move_warning};
pub use panel::TaskPanel;
pub use pipeline_control::{Control, Controls, confirm_rewind};
pub use pipeline_links::{PipelineLink, PipelineRows};
pub use summary::{Badges, Status, TaskRefusal};
