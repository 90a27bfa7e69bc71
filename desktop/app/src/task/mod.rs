//! A task wherever it is drawn: on a card, in a chat, in its panel, in the inbox and in its review.

mod action;
mod chip;
mod evidence;
mod gone;
mod history;
mod moves;
mod panel;
mod pipeline_control;
mod pipeline_links;
mod properties;
mod reply;
mod summary;
mod waiting;
mod wording;

pub use action::{Action, ActionButton, AgentRemedy, commands_for, usual_agent};
pub use chip::TaskChip;
pub use evidence::{Evidence, FindingCard};
pub use gone::Gone;
pub use moves::{move_task, move_warning};
pub use panel::TaskPanel;
pub use pipeline_control::{Control, Controls, confirm_rewind};
pub use pipeline_links::PipelineLink;
pub use reply::{NoteField, Reply, use_note};
pub use summary::{Badges, Status, TaskRefusal};
pub use waiting::WaitDetail;
