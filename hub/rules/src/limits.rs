//! Usage limits and outages, which hold a harness until the scheduler lifts them.

use jiff::{SignedDuration, Timestamp};
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Harness, MachineId, Refusal};

use crate::Reply;
use crate::transaction::Transaction;

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_mins(5);
const FIRST_OUTAGE_BACKOFF: SignedDuration = SignedDuration::from_secs(30);
/// The longest back-off is then 2 h 40 min at a limit, and 16 minutes in an outage.
const MAX_DOUBLINGS: u32 = 5;

/// Notes the limit or the outage that a launch has ended on. Gives any kind of limit as `UsageLimit`.
pub fn take(tx: &mut Transaction, id: &AgentId, ending: Ending) -> Ending {
    let Agent { harness, model, machine, .. } = tx.agent(id).clone();
    let login = Login { harness, machine };
    match ending {
        Ending::UsageLimit { resets_at } => hit_limit(tx, &login, resets_at),
        Ending::Outage { ref why } => hit_outage(tx, &login, why),
        // A time already past would only make a loop.
        Ending::ModelLimit { resets_at, family } if resets_at > tx.now => {
            // An alias such as `default` does not name its family.
            let model = if model.contains(&family) { family } else { model };
            let limit = Limit { model: Some(model.clone()), ..login.limit(resets_at, false) };
            tx.shared.limits.insert(format!("{}/{model}", login.name()), limit);
            return Ending::UsageLimit { resets_at: Some(resets_at) };
        }
        Ending::ModelLimit { .. } => return take(tx, id, Ending::UsageLimit { resets_at: None }),
        Ending::Overage { resets_at } => {
            hit_limit(tx, &login, resets_at);
            tx.shared.limits.entry(login.name()).and_modify(|limit| limit.is_overage = true);
            return Ending::UsageLimit { resets_at };
        }
        _ => {}
    }
    ending
}

/// Each machine has its own login to a harness.
struct Login {
    harness: Harness,
    machine: Option<MachineId>,
}

impl Login {
    fn name(&self) -> String {
        self.machine.as_ref().map_or(self.harness.to_string(), |machine| format!("{}@{machine}", self.harness))
    }

    fn limit(&self, resets_at: Timestamp, guessed: bool) -> Limit {
        let (harness, machine) = (self.harness.clone(), self.machine.clone());
        Limit { harness, machine, resets_at, guessed, outage: None, model: None, is_overage: false }
    }
}

/// Lets the work go on at a price until the subscription resets. Tells whether anything waited for that.
pub fn allow_overage(tx: &mut Transaction) -> bool {
    let until = tx.shared.limits.values().filter(|limit| limit.is_overage).map(|limit| limit.resets_at).max();
    tx.shared.limits.retain(|_, limit| !limit.is_overage);
    tx.shared.overage_until = until.or(tx.shared.overage_until);
    until.is_some()
}

fn hit_limit(tx: &mut Transaction, login: &Login, resets_at: Option<Timestamp>) {
    let known = tx.shared.limits.get(&login.name()).filter(|limit| limit.outage.is_none()).cloned();
    let strikes = tx.shared.limit_strikes.entry(login.harness.clone()).or_default();
    // A time already past is believed once. After that it would only make a loop.
    let limit = match resets_at.filter(|at| *at > tx.now || *strikes == 0) {
        Some(resets_at) => login.limit(resets_at, false),
        None => known.clone().unwrap_or_else(|| {
            let resets_at = tx.now + FIRST_BACKOFF * (1 << (*strikes).min(MAX_DOUBLINGS));
            login.limit(resets_at, true)
        }),
    };
    *strikes += u32::from(known.is_none());
    tx.shared.limits.insert(login.name(), limit);
}

/// Holds the harness like a limit. The user hears of it once, when it has outlasted the shorter waits.
fn hit_outage(tx: &mut Transaction, login: &Login, why: &str) {
    // Agents that run side by side meet the same outage.
    if tx.shared.limits.contains_key(&login.name()) {
        return;
    }
    let strikes = tx.shared.limit_strikes.entry(login.harness.clone()).or_default();
    let resets_at = tx.now + FIRST_OUTAGE_BACKOFF * (1 << (*strikes).min(MAX_DOUBLINGS));
    *strikes += 1;
    if *strikes == MAX_DOUBLINGS {
        let title = format!("{} still gets no answer from its provider", login.name());
        tx.announcements.push(Fact::Alert { task: None, title, text: why.into() });
    }
    let limit = Limit { outage: Some(why.into()), ..login.limit(resets_at, true) };
    tx.shared.limits.insert(login.name(), limit);
}

/// A limit that has been hit anew since stays.
pub fn lift(tx: &mut Transaction, LiftLimit { harness, resets_at }: LiftLimit) -> Result<Reply, Refusal> {
    tx.shared.limits.retain(|_, limit| (&limit.harness, limit.resets_at) != (&harness, resets_at));
    Ok(Reply::Nothing)
}

/// The limit that holds this harness and model on `machine`, or at home.
pub fn holding<'a>(
    tx: &'a Transaction,
    machine: &Option<MachineId>,
    harness: &Harness,
    model: &str,
) -> Option<&'a Limit> {
    let holds = |limit: &&Limit| {
        (&limit.harness, &limit.machine) == (harness, machine)
            && limit.model.as_ref().is_none_or(|held| model.contains(held))
    };
    tx.shared.limits.values().filter(holds).max_by_key(|limit| limit.resets_at)
}

pub fn wait_at_home(tx: &Transaction, harness: &Harness, model: &str) -> Option<Wait> {
    holding(tx, &None, harness, model).map(|limit| wait(tx, limit))
}

pub fn wait(tx: &Transaction, limit: &Limit) -> Wait {
    let Limit { harness, resets_at: until, guessed, outage, is_overage, .. } = limit.clone();
    let local_time = until.to_zoned(tx.context.now.time_zone().clone()).strftime("%a %d %b %H:%M %Z").to_string();
    match outage {
        Some(why) => Wait::Outage { why, until, local_time },
        None if is_overage => Wait::Overage { harness, local_time },
        None => Wait::UsageLimit { harness, until, local_time, guessed },
    }
}
