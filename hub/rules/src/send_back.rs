//! What the next coder is told when a task goes back to Working.

use muster_protocol::TaskKey;
use muster_protocol::messages::{ActivityKind, Column, Finding};

use crate::state::TaskRecord;
use crate::transaction::Transaction;
use crate::{briefs, guidance, text};

/// Gathers whatever stopped the task, after the `reason` of whoever sends it back.
pub fn ready_feedback(tx: &mut Transaction, key: TaskKey, reason: &str) {
    ready_feedback_without(tx, key, reason, &[]);
}

/// The next coder and every later reviewer are told to leave the `dismissed` findings alone.
pub fn ready_feedback_without(tx: &mut Transaction, key: TaskKey, reason: &str, dismissed: &[Finding]) {
    let findings = tx.task(key).review.iter().flat_map(|review| &review.findings);
    let left_alone = text::bullets(findings.filter(|finding| dismissed.contains(finding)));
    if !left_alone.is_empty() {
        let word =
            format!("These findings are dismissed. Do not mend them, and do not report them again:\n{left_alone}");
        guidance::keep_for_task(tx, key, &word, None);
        tx.log(key, tx.who, ActivityKind::Review, format!("Dismissed:\n{left_alone}"));
    }
    let objections = briefs::objections(tx.task_record(key), dismissed);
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
