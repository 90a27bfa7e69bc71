//! Usage limits and outages, which hold a harness until the scheduler lifts them.

use jiff::{SignedDuration, Timestamp};
use muster_protocol::messages::*;
use muster_protocol::{Harness, Refusal};

use crate::Reply;
use crate::transaction::Transaction;

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_mins(5);
const FIRST_OUTAGE_BACKOFF: SignedDuration = SignedDuration::from_secs(30);
/// The longest back-off is then 2 h 40 min at a limit, and 16 minutes in an outage.
const MAX_DOUBLINGS: u32 = 5;

pub fn hit_limit(tx: &mut Transaction, harness: &Harness, resets_at: Option<Timestamp>) {
    let known = tx.shared.limits.get(harness).filter(|limit| limit.outage.is_none()).cloned();
    let strikes = tx.shared.limit_strikes.entry(harness.clone()).or_default();
    // A time already past is believed once. After that it would only make a loop.
    let limit = match resets_at.filter(|at| *at > tx.now || *strikes == 0) {
        Some(resets_at) => Limit { harness: harness.clone(), resets_at, guessed: false, outage: None },
        None => known.clone().unwrap_or_else(|| {
            let resets_at = tx.now + FIRST_BACKOFF * (1 << (*strikes).min(MAX_DOUBLINGS));
            Limit { harness: harness.clone(), resets_at, guessed: true, outage: None }
        }),
    };
    *strikes += u32::from(known.is_none());
    tx.shared.limits.insert(harness.clone(), limit);
}

/// Holds the harness like a limit. The user hears of it once, when it has outlasted the shorter waits.
pub fn hit_outage(tx: &mut Transaction, harness: &Harness, why: &str) {
    // Agents that run side by side meet the same outage.
    if tx.shared.limits.contains_key(harness) {
        return;
    }
    let strikes = tx.shared.limit_strikes.entry(harness.clone()).or_default();
    let resets_at = tx.now + FIRST_OUTAGE_BACKOFF * (1 << (*strikes).min(MAX_DOUBLINGS));
    *strikes += 1;
    if *strikes == MAX_DOUBLINGS {
        let title = format!("{harness} still gets no answer from its provider");
        tx.announcements.push(Fact::Alert { task: None, title, text: why.into() });
    }
    let limit = Limit { harness: harness.clone(), resets_at, guessed: true, outage: Some(why.into()) };
    tx.shared.limits.insert(harness.clone(), limit);
}

/// A limit that has been hit anew since stays.
pub fn lift(tx: &mut Transaction, LiftLimit { harness, resets_at }: LiftLimit) -> Result<Reply, Refusal> {
    tx.shared.limits.retain(|held, limit| (held, limit.resets_at) != (&harness, resets_at));
    Ok(Reply::Nothing)
}

pub fn wait_for(tx: &Transaction, harness: &Harness) -> Option<Wait> {
    let Limit { harness, resets_at: until, guessed, outage } = tx.shared.limits.get(harness)?.clone();
    let local_time = until.to_zoned(tx.context.now.time_zone().clone()).strftime("%a %d %b %H:%M %Z").to_string();
    Some(match outage {
        Some(why) => Wait::Outage { why, until, local_time },
        None => Wait::UsageLimit { harness, until, local_time, guessed },
    })
}
