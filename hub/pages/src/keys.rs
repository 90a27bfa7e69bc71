//! Which page a key lies on. What was made at about the same time shares a page.

use jiff::Timestamp;
use jiff::civil::Date;
use muster_protocol::{AgentId, TaskKey};

const PER_PAGE: u64 = 64;

pub trait PageKey: Ord {
    fn page(&self) -> u64;
}

impl PageKey for TaskKey {
    fn page(&self) -> u64 {
        self.0 / PER_PAGE
    }
}

/// By the number that it ends in.
impl PageKey for str {
    fn page(&self) -> u64 {
        self.rsplit('-').next().and_then(|number| number.parse::<u64>().ok()).unwrap_or_default() / PER_PAGE
    }
}

impl PageKey for String {
    fn page(&self) -> u64 {
        self.as_str().page()
    }
}

impl PageKey for AgentId {
    fn page(&self) -> u64 {
        self.as_str().page()
    }
}

/// A minute since the epoch.
impl PageKey for i64 {
    fn page(&self) -> u64 {
        (*self).max(0) as u64 / (24 * 60)
    }
}

impl<T: Ord> PageKey for (Timestamp, T) {
    fn page(&self) -> u64 {
        self.0.as_second().max(0) as u64
    }
}

impl<A: Ord, B: Ord, C: Ord> PageKey for (Date, A, B, C) {
    fn page(&self) -> u64 {
        self.0.year().max(0) as u64 * 400 + self.0.day_of_year() as u64
    }
}
