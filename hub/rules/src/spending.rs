//! Money: what is booked, and what it stops.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, TaskKey};

use crate::refusals::conflict;
use crate::state::Event;
use crate::transaction::Transaction;
use crate::{Reply, limits, terms};

pub fn book(tx: &mut Transaction, id: &AgentId, usage: Usage) {
    if usage.tokens() == 0 && usage.cost == 0.0 {
        return;
    }
    let day = tx.context.now.date();
    tx.shared.spending = tx.shared.spending_at(&tx.context.now);
    tx.shared.spending.usage += usage;
    tx.counters.spent += usage;
    tx.counters.spent_minute = tx.counters.spent_minute.max(tx.now.as_second() / 60);
    let agent = tx.agent_mut(id);
    agent.usage += usage;
    let row = UsageRow { day, task: agent.task, role: agent.role.clone(), harness: agent.harness.clone(), usage };
    if let Some(key) = row.task {
        tx.task_mut(key).usage += usage;
    }
    tx.events.push(Event::Spent(row));
}

/// One cap: how much is spent since the user last allowed more, and how much may be.
struct Cap {
    spent: Usage,
    cost: Option<f64>,
    tokens: Option<u64>,
}

impl Cap {
    fn of_day(tx: &Transaction) -> Self {
        let today = tx.shared.spending_at(&tx.context.now);
        let team = &tx.settings.team;
        Self { spent: today.usage.since(&today.allowed), cost: team.max_day_cost, tokens: team.max_day_tokens }
    }

    fn of_time_away(tx: &Transaction) -> Self {
        let allowed = tx.info.last_leaving.map(|leaving| leaving.allowed).unwrap_or_default();
        Self {
            spent: tx.counters.spent.since(&allowed),
            cost: tx.info.away.as_ref().and_then(|away| away.budget),
            tokens: None,
        }
    }

    fn of_task(tx: &Transaction, key: TaskKey) -> Self {
        let spent = tx.task(key).usage.since(&tx.progress(key).allowed);
        let (cost, tokens) = terms::caps(tx, key);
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
            ..Budget::default()
        }
    }
}

pub fn cap_reached(tx: &Transaction, task: Option<TaskKey>) -> Option<Wait> {
    let own = task.and_then(|task| Some(Wait::TaskCap { task, cap: Cap::of_task(tx, task).reached("task")? }));
    own.or_else(|| away_budget_reached(tx)).or_else(|| Some(Wait::DayCap { cap: Cap::of_day(tx).reached("day")? }))
}

fn away_budget_reached(tx: &Transaction) -> Option<Wait> {
    let Cap { spent, cost, .. } = Cap::of_time_away(tx);
    cost.filter(|budget| spent.cost >= *budget).map(|dollars| Wait::AwayBudget { dollars })
}

/// How much the agent's launch may have spent, with the `booked` so far, when it reaches a cap.
pub fn budget(tx: &Transaction, id: &AgentId, booked: Usage) -> Budget {
    let day = Cap::of_day(tx).left();
    let task = tx.agent(id).task.map(|key| Cap::of_task(tx, key).left()).unwrap_or_default();
    let of_scout = tx.settings.team.max_task_cost.filter(|_| tx.info.setup.shown.scout.as_ref() == Some(id));
    Budget {
        cost: day
            .cost
            .into_iter()
            .chain(task.cost)
            .chain(Cap::of_time_away(tx).left().cost)
            .map(|left| booked.cost + left)
            .chain(of_scout)
            .reduce(f64::min),
        unpriced: day.unpriced.into_iter().chain(task.unpriced).min().map(|left| booked.unpriced.saturating_add(left)),
        allows_overage: tx.settings.team.allow_overage || tx.shared.overage_until.is_some_and(|until| tx.now < until),
        remote_slots: tx.settings.fleet.machines.iter().map(|machine| machine.slots).sum(),
    }
}

/// Brings what a runner may spend in line with the caps and the books as they are now.
pub fn renew_budget(tx: &mut Transaction, id: &AgentId) {
    let Some(runner) = &tx.runtime(id).runner else { return };
    let renewed = budget(tx, id, runner.booked);
    if renewed != runner.budget {
        tx.runtime_mut(id).runner.iter_mut().for_each(|runner| runner.budget = renewed);
    }
}

pub fn renew_budgets(tx: &mut Transaction) {
    tx.live_agents().iter().for_each(|id| renew_budget(tx, id));
}

pub fn allow_today(tx: &mut Transaction, _: AllowSpending) -> Result<Reply, Refusal> {
    if away_budget_reached(tx).is_some() {
        tx.info.last_leaving.iter_mut().for_each(|leaving| leaving.allowed = tx.counters.spent);
        return Ok(Reply::Workspace);
    }
    if Cap::of_day(tx).reached("day").is_none() {
        if limits::allow_overage(tx) {
            return Ok(Reply::Workspace);
        }
        return Err(conflict("Today's cap has not been reached.", "To raise it, set `[team] max_day_cost`."));
    }
    tx.shared.spending.allowed = tx.shared.spending.usage;
    Ok(Reply::Workspace)
}

/// Lifts the one cap that the task was said to wait on.
pub fn allow_for_task(tx: &mut Transaction, key: TaskKey) -> Result<Reply, Refusal> {
    if Cap::of_task(tx, key).reached("task").is_some() {
        tx.progress_mut(key).allowed = tx.task(key).usage;
    } else {
        allow_today(tx, AllowSpending {})?;
    }
    tx.progress_mut(key).announced = None;
    tx.log(key, tx.who, ActivityKind::Approved, "Allowed as much spending again");
    Ok(Reply::Task(key))
}
