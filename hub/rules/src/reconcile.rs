//! Draws every consequence of a command, until nothing more follows.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use muster_protocol::messages::{Column, Fact, Waiting, WaitingOn};
use muster_protocol::{Code, Refusal, TaskKey, Who};

use crate::draft::Draft;
use crate::flow::Step;
use crate::state::{Shared, TaskRecord, Team};
use crate::{Context, agents, flow, gates, messaging, moves, pipeline, setup, spending};

const ROUNDS_PER_TASK: usize = 20;
const ARCHIVE_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn reconcile(draft: &mut Draft) -> Result<(), Refusal> {
    spending::lift_expired_limits(draft);
    archive_old_tasks(draft);
    // Each round moves some task on, and a task has few moves to make. Two rules that undo each other would never end.
    let mut rounds_left = ROUNDS_PER_TASK * (draft.live_tasks().len() + 10);
    let steps = loop {
        rounds_left = rounds_left.checked_sub(1).ok_or_else(|| {
            let hint = "Nothing was changed. This is a fault of Muster's: please report it.";
            Refusal::new(Code::Failed, "The rules came to no rest after this command.", hint)
        })?;
        let edits = draft.edits;
        setup::advance(draft);
        for id in draft.live_agents() {
            agents::advance(draft, &id);
        }
        let steps: Vec<_> = draft.live_tasks().into_iter().map(|key| (key, flow::advance(draft, key))).collect();
        // Places go out only once all else is still, so that every claimant is known.
        if draft.edits == edits && !give_a_place(draft, &steps) {
            break steps;
        }
    };
    for (key, step) in steps {
        let waiting = match step {
            Step::Busy => None,
            Step::Waits(waiting) => Some(waiting),
            Step::WantsPlace => Some(gates::no_place(draft)),
        };
        show_wait(draft, key, waiting);
    }
    alert_of_waiting_agents(draft);
    Ok(())
}

/// When time alone will next change something.
pub fn next_deadline(shared: &Shared, team: &Team, context: &Context) -> Option<Timestamp> {
    let limits = shared.limits.values().map(|limit| spending::limit_ends(limit, context.settings));
    let archiving = team.unarchived_done.first().map(|(done_at, _)| *done_at + ARCHIVE_AFTER);
    let spent_today = shared.spending.day == context.now.date();
    let midnight = context.now.tomorrow().and_then(|day| day.start_of_day()).ok().filter(|_| spent_today);
    let caps = team.live_tasks.iter().filter_map(|key| pipeline::deadline(&team.tasks[key]));
    // A slot that is being stopped is no longer looked at.
    let caps = caps.filter(|cap| *cap > context.now.timestamp());
    limits.chain(caps).chain(archiving).chain(midnight.map(|midnight| midnight.timestamp())).min()
}

fn archive_old_tasks(draft: &mut Draft) {
    let cutoff = draft.now - ARCHIVE_AFTER;
    for &(done_at, key) in draft.before.unarchived_done.iter().take_while(|(done_at, _)| *done_at <= cutoff) {
        if draft.task(key).moved_at == done_at {
            draft.task_mut(key).archived = true;
        }
    }
}

/// A returning task comes first, then priority, then the order on the board.
fn give_a_place(draft: &mut Draft, steps: &[(TaskKey, Step)]) -> bool {
    if steps.iter().filter(|(key, _)| draft.progress(*key).has_place).count() >= draft.settings.team.wip_limit {
        return false;
    }
    // Were all workers waiting for a place, a task that took one without getting a worker would block them for good.
    let worker_is_free = gates::worker_is_free(draft);
    let has_runner = |record: &TaskRecord| record.task.worker.iter().any(|id| draft.duty(id).runner.is_some());
    let standing = |TaskRecord { task, .. }: &TaskRecord| {
        (task.column == Column::Queue, task.worktree.is_none(), Reverse(task.priority))
    };
    let next = steps
        .iter()
        .filter(|(_, step)| *step == Step::WantsPlace)
        .map(|(key, _)| draft.task_record(*key))
        .filter(|record| worker_is_free || has_runner(record) || pipeline::is_open(&record.task))
        .min_by(|a, b| standing(a).cmp(&standing(b)).then(a.task.rank.total_cmp(&b.task.rank)));
    let Some(key) = next.map(|record| record.task.key) else { return false };
    if draft.task(key).column == Column::Queue {
        let just_released = draft.before.tasks.get(&key).is_some_and(|it| it.progress != *draft.progress(key));
        let mover = if just_released && matches!(draft.who, Who::Agent(_)) { draft.who } else { &Who::Hub };
        moves::put(draft, key, Column::Working, mover, "");
    }
    draft.progress_mut(key).has_place = true;
    true
}

fn show_wait(draft: &mut Draft, key: TaskKey, waiting: Option<Waiting>) {
    if draft.task(key).waiting.as_ref().is_some_and(|was| was.on == WaitingOn::User && Some(was) != waiting.as_ref()) {
        messaging::withdraw_wait(draft, key);
    }
    if let Some(Waiting { on: WaitingOn::User, why, .. }) = &waiting
        && draft.progress(key).announced.as_ref() != Some(why)
        && !draft.info.removed
    {
        draft.progress_mut(key).announced = Some(why.clone());
        messaging::announce(draft, key, &format!("waits in {}", draft.task(key).column), why);
        messaging::let_last_note_expire(draft);
    }
    if draft.task(key).waiting != waiting {
        draft.task_mut(key).waiting = waiting;
    }
}

/// An agent that has a task waits through that task.
fn alert_of_waiting_agents(draft: &mut Draft) {
    for id in draft.live_agents() {
        let agent = draft.agent(&id);
        let is_news = draft.before.agents.get(&id).is_none_or(|before| before.agent.waiting != agent.waiting);
        let speaks_for_itself = agent.task.is_none_or(|key| draft.task(key).workers().all(|worker| *worker != id));
        if let Some(Waiting { on: WaitingOn::User, why, .. }) = &agent.waiting
            && is_news
            && speaks_for_itself
        {
            let alert = Fact::Alert { task: None, title: format!("{id} waits for you"), text: why.clone() };
            draft.announcements.push(alert);
        }
    }
}
