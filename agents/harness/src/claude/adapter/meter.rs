//! Counts Claude Code's tokens and cost, each once.
//!
//! Claude Code prices a turn only at its end, and a worker's whole job is one turn. Until then each model call is
//! estimated, and Claude Code is asked for its total, so that a cap holds and a killed turn is not free.

use muster_protocol::messages::Usage;
use serde_json::Value;

use crate::adapter::Json;

/// A part of a model's name, its dollars per million input tokens, and the share of that for a cached one.
const PRICES: [(&str, f64, f64); 7] = [
    ("haiku-4", 1.0, 0.1),
    ("haiku", 0.1, 0.05),
    ("sonnet-4", 3.0, 0.1),
    ("sonnet", 2.0, 0.05),
    ("fable", 8.0, 0.025),
    ("opus-4", 5.0, 0.1),
    ("", 4.0, 0.05),
];

#[derive(Default)]
pub struct Meter {
    /// The turns that have ended, at Claude Code's own price.
    settled: Usage,
    /// The turn's earlier model calls.
    earlier: Usage,
    call: Call,
    /// `total_cost_usd` as last seen. It is unknown after a resume, when it goes on from an earlier value or from zero.
    total: Option<f64>,
    /// What Claude Code has said that the turn has cost so far.
    heard: f64,
    /// The figures are list prices that nobody is billed, or include a turn that never ended.
    pub estimated: bool,
}

#[derive(Default)]
struct Call {
    dollars_per_input_token: f64,
    cached_share: f64,
    input: u64,
    cache_written: u64,
    /// The part of `cache_written` that is kept for an hour, which costs more.
    cache_written_long: u64,
    cache_read: u64,
    output: u64,
}

impl Meter {
    pub fn from_zero() -> Self {
        Self { total: Some(0.0), ..Self::default() }
    }

    pub fn usage(&self) -> Usage {
        Usage { estimated: self.estimated, ..[self.settled, self.turn()].into_iter().sum() }
    }

    /// Keeps the estimate of a turn that will get no `result`, so that the next process's does not replace it.
    pub fn abandon(&mut self) {
        let turn = self.take_turn();
        self.estimated |= turn.tokens() > 0;
        self.settled += turn;
        self.total = None;
    }

    fn turn(&self) -> Usage {
        let estimate: Usage = [self.earlier, self.call.usage()].into_iter().sum();
        Usage { cost: estimate.cost.max(self.heard), ..estimate }
    }

    fn take_turn(&mut self) -> Usage {
        let turn = self.turn();
        (self.earlier, self.call, self.heard) = Default::default();
        turn
    }

    pub fn lacks_total(&self) -> bool {
        self.total.is_none()
    }

    /// Takes the answer to `get_session_cost`, whose first line ends in the total.
    pub fn hear_total(&mut self, answer: &str) {
        let figure =
            answer.lines().next().and_then(|line| line.split_once('$')?.1.split(' ').next()?.parse::<f64>().ok());
        let Some(total) = figure.filter(|total| (0.0..1e9).contains(total)) else { return };
        match self.total {
            // It is rounded to cents, and between turns that would be all that is left of it.
            Some(before) if self.turn().tokens() > 0 => self.heard = self.heard.max(total - before - 0.005),
            Some(_) => {}
            None => self.total = Some(total).filter(|_| self.turn().tokens() == 0),
        }
    }

    pub fn start_call(&mut self, message: &Value) {
        self.earlier += self.call.usage();
        let model = message["model"].text();
        let (_, per_million, cached_share) =
            PRICES.into_iter().find(|(part, ..)| model.contains(part)).unwrap_or_default();
        self.call = Call { dollars_per_input_token: per_million / 1e6, cached_share, ..Call::default() };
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
        self.cache_written_long =
            self.cache_written_long.max(usage["cache_creation"]["ephemeral_1h_input_tokens"].count());
        self.cache_read = self.cache_read.max(usage["cache_read_input_tokens"].count());
        self.output = self.output.max(usage["output_tokens"].count());
    }

    fn usage(&self) -> Usage {
        let weighted = [
            (self.input, 1.0),
            (self.cache_written, 1.25),
            (self.cache_written_long, 0.75),
            (self.cache_read, self.cached_share),
            (self.output, 5.0),
        ];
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

    /// The figures are Claude Code's own.
    #[test]
    fn a_call_with_an_hours_cache_is_priced_as_claude_code_prices_it() {
        let usage = json!({"cache_creation_input_tokens": 20_000, "cache_creation": {"ephemeral_1h_input_tokens": 20_000}, "cache_read_input_tokens": 60_000, "output_tokens": 1000});
        let prices = [
            ("opus", 0.192),
            ("sonnet", 0.096),
            ("fable", 0.372),
            ("claude-sonnet-4-6", 0.153),
            ("claude-haiku-4-5", 0.051),
        ];
        for (model, dollars) in prices {
            let mut meter = Meter::from_zero();
            meter.start_call(&json!({"model": model, "usage": usage}));
            assert!((meter.usage().cost - dollars).abs() < 1e-9, "{model}: {}", meter.usage().cost);
        }
    }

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
