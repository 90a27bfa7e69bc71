//! A worker can be replaced at any moment, and what it was told must not go with it.

use muster_protocol::TaskKey;

use crate::text;
use crate::transaction::Transaction;

/// The newest is kept.
const MAX_GUIDANCE_CHARS: usize = 20_000;

pub fn keep_for_task(tx: &mut Transaction, key: TaskKey, said: &str, question: Option<&str>) {
    let question = question.map(|question| format!("\nThat is the answer to:\n{}", text::quote(question)));
    let entry = format!("From {}:\n{}{}", tx.who, text::quote(said), question.unwrap_or_default());
    let guidance = &mut tx.progress_mut(key).notes.guidance;
    let kept = MAX_GUIDANCE_CHARS.max(entry.len());
    *guidance = text::shorten(&format!("{entry}\n\n{guidance}"), kept);
}
