//! Tokens and money.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Ack;
use crate::request;
use crate::{Harness, Role, TaskKey};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Input that was not read from a cache.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// In dollars.
    pub cost: f64,
    /// Uncached input and output of harnesses that report no cost. Token caps count these.
    pub unpriced: u64,
    /// The cost is what the tokens would have cost (a subscription), or was worked out by Muster.
    pub estimated: bool,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input + self.cached + self.output
    }

    /// What was added after `earlier`. Cost can fall, when the harness's figure replaces an estimate.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            cached: self.cached.saturating_sub(earlier.cached),
            output: self.output.saturating_sub(earlier.output),
            cost: self.cost - earlier.cost,
            unpriced: self.unpriced.saturating_sub(earlier.unpriced),
            estimated: self.estimated,
        }
    }

    /// `$1.25`, or `~$1.25` for an estimate.
    pub fn dollars(&self) -> String {
        format!("{}${:.2}", if self.estimated { "~" } else { "" }, self.cost.max(0.0))
    }

    /// `1200 tokens, $1.25`. A harness that reports no cost is not shown as free.
    pub fn summary(&self) -> String {
        match self.unpriced {
            0 => format!("{} tokens, {}", self.tokens(), self.dollars()),
            _ if self.cost > 0.0 => format!("{} tokens, {} for those with a price", self.tokens(), self.dollars()),
            _ => format!("{} tokens", self.tokens()),
        }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.cached += more.cached;
        self.output += more.output;
        self.cost += more.cost;
        self.unpriced += more.unpriced;
        self.estimated |= more.estimated;
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |mut total, part| {
            total += part;
            total
        })
    }
}

request!(Ask "usage" "list": ListUsage => [UsageRow]);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListUsage {
    pub from: u64,
}

/// What one role spent on one harness, for one task, on one local day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageRow {
    pub day: Date,
    pub task: Option<TaskKey>,
    pub role: Role,
    pub harness: Harness,
    pub usage: Usage,
}

pub fn usage_totals<K: Ord>(rows: &[UsageRow], key: impl Fn(&UsageRow) -> K) -> BTreeMap<K, Usage> {
    let mut totals = BTreeMap::<K, Usage>::new();
    for row in rows {
        *totals.entry(key(row)).or_default() += row.usage;
    }
    totals
}

/// A harness that has hit its usage limit, or lost its provider, and starts nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub harness: Harness,
    /// The reset time that it gave, or the end of a back-off when it gave none.
    pub resets_at: Timestamp,
    pub guessed: bool,
    /// What the harness said, if the cause is an outage and no limit.
    #[serde(default)]
    pub outage: Option<String>,
    /// It holds only the models that have this in their names.
    #[serde(default)]
    pub model: Option<String>,
    /// The harness would go on at a price, if the user allowed it.
    #[serde(default)]
    pub is_overage: bool,
    /// The other machine whose login has met it. It holds no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<crate::MachineId>,
}

request!(Cmd "limit" "lift": LiftLimit => Ack);
/// The scheduler's word that this limit is over, or the user's wish to try now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiftLimit {
    pub harness: Harness,
    pub resets_at: Timestamp,
}

request!(Ask "schedule" "list": ListSchedule => Vec<Resumption>);
/// Soonest first. Sent to `all`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListSchedule {}

/// When the scheduler lets a harness work again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resumption {
    /// The limit's reset, and `[timeouts] limit_grace_secs` more.
    pub at: Timestamp,
    pub limit: Limit,
}
