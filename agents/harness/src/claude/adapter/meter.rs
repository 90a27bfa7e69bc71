//! Counts Claude Code's tokens and cost, each once.
//!
//! Claude Code prices a turn only at its end, and a worker's whole job is one turn. Until then each model call is
//! estimated, so that a cap holds and a killed turn is not free.

use muster_protocol::messages::Usage;
use serde_json::Value;

use crate::adapter::Json;

#[derive(Default)]
pub struct Meter {
    /// The turns that have ended, at Claude Code's own price.
    settled: Usage,
    /// The turn's earlier model calls.
    earlier: Usage,
    call: Call,
    /// `total_cost_usd` as last seen. It is unknown after a resume, when it goes on from an earlier value or from zero.
    total: Option<f64>,
    /// The figures are list prices that nobody is billed, or include a turn that never ended.
    pub estimated: bool,
}

#[derive(Default)]
struct Call {
    dollars_per_input_token: f64,
    input: u64,
    cache_written: u64,
    cache_read: u64,
    output: u64,
}

impl Meter {
    pub fn from_zero() -> Self {
        Self { total: Some(0.0), ..Self::default() }
    }

    pub fn usage(&self) -> Usage {
        Usage { estimated: self.estimated, ..[self.settled, self.earlier, self.call.usage()].into_iter().sum() }
    }

    /// Keeps the estimate of a turn that will get no `result`, so that the next process's does not replace it.
    pub fn abandon(&mut self) {
        let turn = self.take_turn();
        self.estimated |= turn.tokens() > 0;
        self.settled += turn;
        self.total = None;
    }

    fn take_turn(&mut self) -> Usage {
        [std::mem::take(&mut self.earlier), std::mem::take(&mut self.call).usage()].into_iter().sum()
    }

    pub fn start_call(&mut self, message: &Value) {
        self.earlier += self.call.usage();
        let model = message["model"].text();
        let prices = [("haiku", 0.1), ("sonnet", 2.0), ("fable", 8.0)];
        let per_million = prices.iter().find(|(family, _)| model.contains(family)).map_or(4.0, |(_, price)| *price);
        self.call = Call { dollars_per_input_token: per_million / 1e6, ..Call::default() };
        self.call.update(&message["usage"]);
    }

    pub fn update_call(&mut self, usage: &Value) {
        self.call.update(usage);
    }

    /// Replaces the turn's estimate with the figures of its `result`.
    pub fn settle(&mut self, result: &Value) {
        let mut turn = self.take_turn();
        let total = result["total_cost_usd"].dollars();
        if let Some(models) = result["model_usage_since_last_result"].as_object().filter(|models| !models.is_empty()) {
            turn = models.values().map(model_usage).sum();
        } else if let Some((total, before)) = total.zip(self.total).filter(|(total, before)| total > before) {
            turn.cost = total - before;
        } else {
            self.estimated |= turn.cost > 0.0;
        }
        self.total = total;
        self.settled += turn;
    }
}

/// A model call in Claude Code's transcript, which has no prices.
pub fn logged_call(record: &Value) -> Option<(&str, Usage)> {
    let mut meter = Meter { estimated: true, ..Meter::default() };
    meter.start_call(&record["message"]);
    Some((record["message"]["id"].as_str().filter(|_| record["type"] == "assistant")?, meter.usage()))
}

fn model_usage(model: &Value) -> Usage {
    Usage {
        input: model["inputTokens"].count() + model["cacheCreationInputTokens"].count(),
        cached: model["cacheReadInputTokens"].count(),
        output: model["outputTokens"].count(),
        cost: model["costUSD"].dollars().unwrap_or_default(),
        ..Usage::default()
    }
}

impl Call {
    /// The counts of a stream are running totals.
    fn update(&mut self, usage: &Value) {
        self.input = self.input.max(usage["input_tokens"].count());
        self.cache_written = self.cache_written.max(usage["cache_creation_input_tokens"].count());
        self.cache_read = self.cache_read.max(usage["cache_read_input_tokens"].count());
        self.output = self.output.max(usage["output_tokens"].count());
    }

    fn usage(&self) -> Usage {
        let weighted = [(self.input, 1.0), (self.cache_written, 1.25), (self.cache_read, 0.05), (self.output, 5.0)];
        Usage {
            input: self.input + self.cache_written,
            cached: self.cache_read,
            output: self.output,
            cost: weighted.iter().map(|(tokens, weight)| *tokens as f64 * weight).sum::<f64>()
                * self.dollars_per_input_token,
            ..Usage::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_result_of_the_next_process_does_not_refund_a_killed_turn() {
        let call = |tokens: u64| json!({"model": "sonnet", "usage": {"input_tokens": tokens}});
        let mut meter = Meter::from_zero();
        meter.start_call(&call(1_000_000));
        meter.abandon();
        meter.start_call(&call(10));
        meter.settle(&json!({"model_usage_since_last_result": {"sonnet": {"inputTokens": 10, "costUSD": 0.5}}}));
        let usage = meter.usage();
        assert_eq!((usage.input, usage.dollars()), (1_000_010, "~$2.50".into()));
    }
}
