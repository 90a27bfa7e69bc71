//! Money and usage limits: what is booked, and what it stops.

use jiff::{SignedDuration, Timestamp};
use muster_config::Settings;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Harness, Refusal, TaskKey};

use crate::draft::{Draft, conflict};
use crate::state::Event;
use crate::{Reply, gates, terms};

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_mins(5);
const FIRST_OUTAGE_BACKOFF: SignedDuration = SignedDuration::from_secs(30);
/// The longest back-off is then 2 h 40 min at a limit, and 16 minutes in an outage.
const MAX_DOUBLINGS: u32 = 5;

pub fn book(draft: &mut Draft, id: &AgentId, usage: Usage) {
    if usage.tokens() == 0 && usage.cost == 0.0 {
        return;
    }
    let day = draft.context.now.date();
    draft.shared.spending = draft.shared.spending_on(day);
    draft.shared.spending.usage += usage;
    let agent = draft.agent_mut(id);
    agent.usage += usage;
    let row = UsageRow { day, task: agent.task, role: agent.role.clone(), harness: agent.harness.clone(), usage };
    if let Some(key) = row.task {
        draft.task_mut(key).usage += usage;
    }
    draft.events.push(Event::Spent(row));
}

/// One cap: how much is spent since the user last allowed more, and how much may be.
struct Cap {
    spent: Usage,
    cost: Option<f64>,
    tokens: Option<u64>,
}

impl Cap {
    fn of_day(draft: &Draft) -> Self {
        let today = draft.shared.spending_on(draft.context.now.date());
        let team = &draft.settings.team;
        Self { spent: today.usage.since(&today.allowed), cost: team.max_day_cost, tokens: team.max_day_tokens }
    }

    fn of_task(draft: &Draft, key: TaskKey) -> Self {
        let spent = draft.task(key).usage.since(&draft.progress(key).allowed);
        let (cost, tokens) = terms::caps(draft, key);
        Self { spent, cost, tokens }
    }

    /// Names the setting that is used up.
    fn reached(&self, scope: &str) -> Option<String> {
        let estimate = if self.spent.estimated { ", by estimate" } else { "" };
        let cost = self.cost.filter(|cap| self.spent.cost >= *cap);
        let tokens = self.tokens.filter(|cap| self.spent.unpriced >= *cap);
        cost.map(|cap| format!("`max_{scope}_cost` (${cap}{estimate})"))
            .or(tokens.map(|cap| format!("`max_{scope}_tokens` ({cap})")))
    }

    fn left(&self) -> Budget {
        Budget {
            cost: self.cost.map(|cap| cap - self.spent.cost),
            unpriced: self.tokens.map(|cap| cap.saturating_sub(self.spent.unpriced)),
        }
    }
}

pub fn cap_reached(draft: &Draft, task: Option<TaskKey>) -> Option<Waiting> {
    let day = Cap::of_day(draft).reached("day").map(|cap| {
        format!("Today's spending has reached {cap}. All work is kept. `muster usage allow` allows as much again.")
    });
    let task = task.and_then(|key| {
        let cap = Cap::of_task(draft, key).reached("task")?;
        Some(format!("{key} has reached {cap}. Its work is kept. `muster task retry {key}` allows as much again."))
    });
    task.or(day).map(|why| gates::for_user(why, Remedy::Spend))
}

/// What a launch may spend before it reaches a cap.
pub fn budget(draft: &Draft, task: Option<TaskKey>) -> Budget {
    let day = Cap::of_day(draft).left();
    let task = task.map(|key| Cap::of_task(draft, key).left()).unwrap_or_default();
    Budget {
        cost: day.cost.into_iter().chain(task.cost).reduce(f64::min),
        unpriced: day.unpriced.into_iter().chain(task.unpriced).min(),
    }
}

pub fn allow_today(draft: &mut Draft, _: AllowSpending) -> Result<Reply, Refusal> {
    if Cap::of_day(draft).reached("day").is_none() {
        return Err(conflict("Today's cap has not been reached.", "To raise it, set `[team] max_day_cost`."));
    }
    draft.shared.spending.allowed = draft.shared.spending.usage;
    Ok(Reply::Workspace)
}

/// Lifts the one cap that the task was said to wait on.
pub fn allow_for_task(draft: &mut Draft, key: TaskKey) -> Result<Reply, Refusal> {
    if Cap::of_task(draft, key).reached("task").is_some() {
        draft.progress_mut(key).allowed = draft.task(key).usage;
    } else {
        allow_today(draft, AllowSpending {})?;
    }
    draft.progress_mut(key).announced = None;
    draft.log(key, draft.who, ActivityKind::Approved, "Allowed as much spending again");
    Ok(Reply::Task(key))
}

pub fn hit_limit(draft: &mut Draft, harness: &Harness, resets_at: Option<Timestamp>) {
    let known = draft.shared.limits.get(harness).filter(|limit| limit.outage.is_none()).cloned();
    let strikes = draft.shared.limit_strikes.entry(harness.clone()).or_default();
    // A time already past is believed once. After that it would only make a loop.
    let limit = match resets_at.filter(|at| *at > draft.now || *strikes == 0) {
        Some(resets_at) => Limit { harness: harness.clone(), resets_at, guessed: false, outage: None },
        None => known.clone().unwrap_or_else(|| {
            let resets_at = draft.now + FIRST_BACKOFF * (1 << (*strikes).min(MAX_DOUBLINGS));
            Limit { harness: harness.clone(), resets_at, guessed: true, outage: None }
        }),
    };
    *strikes += u32::from(known.is_none());
    draft.shared.limits.insert(harness.clone(), limit);
}

/// Holds the harness like a limit. The user hears of it once, when it has outlasted the shorter waits.
pub fn hit_outage(draft: &mut Draft, harness: &Harness, why: &str) {
    // Agents that run side by side meet the same outage.
    if draft.shared.limits.contains_key(harness) {
        return;
    }
    let strikes = draft.shared.limit_strikes.entry(harness.clone()).or_default();
    let resets_at = draft.now + FIRST_OUTAGE_BACKOFF * (1 << (*strikes).min(MAX_DOUBLINGS));
    *strikes += 1;
    if *strikes == MAX_DOUBLINGS {
        let title = format!("{harness} still gets no answer from its provider");
        draft.announcements.push(Fact::Alert { task: None, title, text: why.into() });
    }
    let limit = Limit { harness: harness.clone(), resets_at, guessed: true, outage: Some(why.into()) };
    draft.shared.limits.insert(harness.clone(), limit);
}

pub fn limit_ends(limit: &Limit, settings: &Settings) -> Timestamp {
    limit.resets_at.checked_add(settings.timeouts.limit_grace).unwrap_or(Timestamp::MAX)
}

pub fn lift_expired_limits(draft: &mut Draft) {
    draft.shared.limits.retain(|_, limit| limit_ends(limit, draft.settings) > draft.now);
}

pub fn limit_on(draft: &Draft, harness: &Harness) -> Option<Waiting> {
    let limit = draft.shared.limits.get(harness)?;
    let time = limit.resets_at.to_zoned(draft.context.now.time_zone().clone()).strftime("%a %d %b %H:%M %Z");
    if let Some(outage) = &limit.outage {
        let why = format!("{outage} Muster tries again at {time}, and it costs no attempt.");
        return Some(Waiting { until: Some(limit.resets_at), ..gates::waiting(WaitingOn::Provider, why) });
    }
    let why = match limit.guessed {
        true => format!("{harness} is at its usage limit and gave no reset time. Muster tries again at {time}."),
        false => format!("{harness} is at its usage limit, which resets at {time}. The work then goes on by itself."),
    };
    Some(Waiting { until: Some(limit.resets_at), ..gates::waiting(WaitingOn::UsageLimit, why) })
}
