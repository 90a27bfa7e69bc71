//! What the next coder is told when a task goes back to Working.

use muster_protocol::TaskKey;
use muster_protocol::messages::Column;

use crate::state::TaskRecord;
use crate::transaction::Transaction;
use crate::{briefs, text};

/// Gathers whatever stopped the task, after the `reason` of whoever sends it back.
pub fn ready_feedback(tx: &mut Transaction, key: TaskKey, reason: &str) {
    let objections = briefs::objections(tx.task_record(key));
    let TaskRecord { task, progress } = tx.edit_task(key);
    progress.notes.kept_texts = None;
    if task.column >= Column::Testing {
        progress.notes.feedback = objections;
        progress.notes.sent_back = task.change.as_ref().map(|change| change.tree.clone());
    }
    if task.column >= Column::Working || !reason.trim().is_empty() {
        progress.claim = None;
    }
    if !reason.trim().is_empty() {
        progress.notes.feedback = format!("You are asked to:\n{}\n\n{}", reason.trim(), progress.notes.feedback);
    }
    if !progress.notes.feedback.is_empty() {
        progress.notes.asked = text::shorten(&progress.notes.feedback, 20_000);
    }
}
