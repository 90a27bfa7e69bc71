//! Sends findings, failed checks and a hook's refusal to a fresh worker unasked, for a bounded number of rounds.

use std::collections::BTreeSet;

use muster_protocol::messages::*;
use muster_protocol::{TaskKey, Who};

use crate::state::{Consent, RequestedJob, TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{away, gates, life, send_back, text};

pub const ROUNDS_WHILE_AWAY: u32 = 2;
/// Two texts say the same if they share this part of their words.
const SAME_WORDS: f64 = 0.8;
const MESSAGE_HOOK: &str = "commit-msg";

fn allowed_rounds(tx: &Transaction) -> u32 {
    tx.settings.team.auto_fix_rounds.unwrap_or(if away::is_on(tx) { ROUNDS_WHILE_AWAY } else { 0 })
}

/// Whether these findings will go to a coder without anyone's judgement.
pub fn will_take(tx: &Transaction, key: TaskKey, findings: &[Finding]) -> bool {
    is_open(tx, key) && reason_to_stop(tx, key, findings, None).is_none()
}

fn is_open(tx: &Transaction, key: TaskKey) -> bool {
    allowed_rounds(tx) > 0 && !tx.progress(key).stall.auto_fix.has_stopped && gates::team(tx).is_none()
}

/// Tells whether the task is on its way again, instead of waiting with `wait`.
pub fn try_round(tx: &mut Transaction, key: TaskKey, wait: &Wait) -> bool {
    let (findings, hook_output) = match wait {
        _ if !is_open(tx, key) => return false,
        Wait::Findings { .. } => (tx.task(key).review.iter().flat_map(|it| it.findings.clone()).collect(), None),
        Wait::HookRefused { output, .. } => (Vec::new(), Some(text::last_lines(output, 40))),
        Wait::ChecksFailed { .. } => (Vec::new(), None),
        _ => return false,
    };
    if let Some(reason) = reason_to_stop(tx, key, &findings, hook_output.as_deref()) {
        stop(tx, key, &reason);
        return false;
    }
    let what = match wait {
        Wait::HookRefused { hook, .. } => format!("the {hook} hook's refusal"),
        Wait::ChecksFailed { checks } => format!("failed checks ({})", text::some_of(checks)),
        _ => format!("findings ({})", text::some_of(findings.iter().map(|it| text::first_line(&it.text)))),
    };
    let TaskRecord { task, progress } = tx.edit_task(key);
    let auto_fix = &mut progress.stall.auto_fix;
    auto_fix.rounds += 1;
    auto_fix.findings.extend(findings);
    auto_fix.hook_outputs.extend(hook_output);
    let round = format!("Sent back for {what}");
    match wait {
        Wait::HookRefused { hook, .. } if hook == MESSAGE_HOOK => {
            (progress.notes.refused_texts, progress.stall.hold) = (task.texts.take().map(Box::new), None);
        }
        _ => send_to_coder(tx, key, wait),
    }
    tx.log(key, &Who::Hub, ActivityKind::Unasked, round);
    true
}

fn send_to_coder(tx: &mut Transaction, key: TaskKey, wait: &Wait) {
    send_back::ready_feedback(tx, key, "");
    life::expire_citations(tx, key);
    let TaskRecord { task, progress } = tx.edit_task(key);
    let mut phase = progress.phase.clone();
    if let Some(shipping) = phase.shipping_mut() {
        (shipping.consent, shipping.alarms_overridden) = (Consent::NONE, false);
    }
    let stall = &mut progress.stall;
    stall.auto_fix.stood = Some(Box::new((phase, stall.hold.take().map(|hold| *hold))));
    stall.auto_fix.trees.extend(task.change.iter().map(|change| change.tree.clone()));
    (task.attempts, stall.retry_count) = (0, 0);
    if matches!(wait, Wait::ChecksFailed { .. }) {
        progress.requests.job = Some(RequestedJob::ReadFailedChecks);
    }
    life::send_to(tx, key, Column::Working, &Who::Hub, "");
}

fn reason_to_stop(tx: &Transaction, key: TaskKey, findings: &[Finding], hook_output: Option<&str>) -> Option<String> {
    let earlier = &tx.progress(key).stall.auto_fix;
    let is_known =
        |new: &Finding| earlier.findings.iter().any(|old| old.file == new.file && is_same(&old.text, &new.text));
    if findings.iter().any(is_known) {
        Some("the review has the same finding again".into())
    } else if hook_output.is_some_and(|new| earlier.hook_outputs.iter().any(|old| is_same(old, new))) {
        Some("the hook refuses it with the same words again".into())
    } else {
        (earlier.rounds >= allowed_rounds(tx))
            .then(|| format!("it has had {}", text::count(earlier.rounds as usize, "round")))
    }
}

fn is_same(one: &str, other: &str) -> bool {
    let words = |text: &str| -> BTreeSet<String> {
        text.split(|letter: char| !letter.is_alphanumeric())
            .filter(|it| !it.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let (one, other) = (words(one), words(other));
    one.intersection(&other).count() as f64 >= SAME_WORDS * one.union(&other).count() as f64
}

fn stop(tx: &mut Transaction, key: TaskKey, reason: &str) {
    tx.progress_mut(key).stall.auto_fix.has_stopped = true;
    tx.caveat(key, format!("Muster has stopped sending it back by itself: {reason}."));
}

/// For a coder's "done". If the round has changed nothing, the task waits where it stood, and this gives `true`.
pub fn end_if_unchanged(tx: &mut Transaction, key: TaskKey) -> bool {
    let progress = tx.progress_mut(key);
    let Some((phase, hold)) = progress.stall.auto_fix.stood.take().map(|stood| *stood) else { return false };
    (progress.claim, progress.notes.sent_back, progress.stall.hold) = (None, None, hold.map(Box::new));
    progress.notes.feedback.clear();
    // A finding that its coder has let stand must not ship on a second reviewer's word alone.
    progress.needs_own_approval |= phase.shipping().is_none();
    life::advance(tx, key, Trigger::ReturnedTo(phase), "its coder changed nothing");
    life::expire_citations(tx, key);
    stop(tx, key, "its coder changed nothing");
    true
}
