//! Keeps a slot's signals until the hub has confirmed them, so that each counts once.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use muster_protocol::messages::{ChatItem, Launch, SlotSignal};
use muster_protocol::text::clip;

use super::markers;

/// With these two, a status always fits a bus message.
const MAX_TEXT_BYTES: usize = 8000;
const MAX_SHOWN: usize = 40;
/// Only an agent that floods, while the hub is away, has more.
const MAX_KEPT: usize = 1000;
const MAX_FILES: usize = 300;

#[derive(Default)]
pub struct Signals {
    unconfirmed: VecDeque<(u64, SlotSignal)>,
    last: u64,
    edited: HashSet<String>,
}

impl Signals {
    /// What is said before a bare sentinel stands in for its summary.
    pub fn read(&mut self, launch: &Launch, item: &ChatItem, said_before: &str) {
        let (Some(slot), ChatItem::Text { text }) = (&launch.slot, item) else { return };
        for mut signal in
            markers::read(&muster_protocol::secrets::scrub(text), &slot.sentinel).into_iter().take(MAX_SHOWN)
        {
            match &mut signal {
                SlotSignal::Finished { words, .. } if words.is_empty() => *words = said_before.into(),
                SlotSignal::Dispatch { to, text } => (*to, *text) = (clip(to, 200), clip(text, MAX_TEXT_BYTES)),
                SlotSignal::Ask { question: text }
                | SlotSignal::StageDone { summary: text }
                | SlotSignal::Finished { words: text, .. } => {
                    *text = clip(text, MAX_TEXT_BYTES);
                }
                _ => {}
            }
            if self.unconfirmed.len() < MAX_KEPT {
                self.push(signal);
            }
        }
    }

    pub fn note_edit(&mut self, launch: &Launch, file: &Path) {
        let file = launch.folder.join(file);
        let Ok(inside) = file.strip_prefix(&launch.folder) else { return };
        let parts: Vec<_> =
            inside.components().map(|part| part.as_os_str().to_string_lossy()).filter(|it| it != ".").collect();
        let path = muster_protocol::text::one_line(&parts.join("/"), 500);
        if launch.slot.is_some() && self.edited.len() < MAX_FILES && self.edited.insert(path.clone()) {
            self.push(SlotSignal::Edited { path });
        }
    }

    pub fn push(&mut self, signal: SlotSignal) {
        self.last += 1;
        self.unconfirmed.push_back((self.last, signal));
    }

    pub fn confirm(&mut self, through: u64) {
        self.unconfirmed.retain(|(number, _)| *number > through);
    }

    pub fn shown(&self) -> Vec<(u64, SlotSignal)> {
        self.unconfirmed.iter().take(MAX_SHOWN).cloned().collect()
    }
}
