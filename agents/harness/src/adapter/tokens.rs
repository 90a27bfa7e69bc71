//! Token counts of harnesses that report no cost.

use muster_protocol::messages::Usage;

/// `input` is what was not read from a cache, and `output` includes thinking.
pub fn unpriced(input: u64, cached: u64, output: u64) -> Usage {
    Usage { input, cached, output, unpriced: input + output, ..Usage::default() }
}

/// One launch's share of counts that run over a whole conversation.
pub struct RunningTotal {
    before: Usage,
    latest: Usage,
}

impl RunningTotal {
    pub fn from_memo(memo: &str) -> Self {
        let before = serde_json::from_str(memo).map(|(input, cached, output)| unpriced(input, cached, output));
        let before = before.unwrap_or_default();
        Self { before, latest: before }
    }

    pub fn memo(&self) -> String {
        serde_json::json!([self.latest.input, self.latest.cached, self.latest.output]).to_string()
    }

    /// A lower total is an older one, or the zeroes of a failure.
    pub fn update(&mut self, total: Usage) {
        if total.tokens() > self.latest.tokens() {
            self.latest = total;
        }
    }

    pub fn usage(&self) -> Usage {
        self.latest.since(&self.before)
    }
}
