//! First answers, kept so that a repeated command gets the same one and changes nothing.

use std::collections::{HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use muster_bus::wire;
use serde::{Deserialize, Serialize};

/// Well past the longest time for which any of our clients repeats a command.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(1);
const MAX_BYTES: usize = 4_000_000;
const MAX_SCATTERED: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The sender and the id that they gave, so that nobody can answer in another's place.
    pub command: String,
    pub reply: wire::Answer,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Answered {
    replies: HashMap<String, wire::Answer>,
    oldest_first: VecDeque<(Timestamp, String)>,
    bytes: usize,
    /// Answers since the last `compact`.
    #[serde(skip)]
    scattered: usize,
}

impl Answered {
    pub fn get(&self, command: &str) -> Option<wire::Answer> {
        self.replies.get(command).cloned()
    }

    pub fn forget_old(&mut self, at: Timestamp) {
        while self.oldest_first.front().is_some_and(|(then, _)| *then < at - KEPT_FOR || self.bytes > MAX_BYTES) {
            if let Some((command, reply)) =
                self.oldest_first.pop_front().and_then(|(_, id)| self.replies.remove_entry(&id))
            {
                self.bytes -= command.len() + reply.size();
            }
        }
    }

    /// After a burst of commands the answers lie all over the heap, and each keeps a page of memory from being freed.
    pub fn compact(&mut self) {
        if self.scattered > MAX_SCATTERED {
            let packed = rmp_serde::to_vec(&std::mem::take(self)).expect("answers can be encoded");
            muster_platform::memory::give_back();
            *self = rmp_serde::from_slice(&packed).expect("they have just been encoded");
        }
    }

    pub fn remember(&mut self, at: Timestamp, Answer { command, reply }: Answer) {
        self.forget_old(at);
        if !self.replies.contains_key(&command) {
            self.bytes += command.len() + reply.size();
            self.oldest_first.push_back((at, command.clone()));
            self.replies.insert(command, reply);
            self.scattered += 1;
        }
    }
}
