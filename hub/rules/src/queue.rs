//! On Queue: getting a task its Details, and waiting for the tasks that come before it.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, TaskKey};

use crate::gates::Step;
use crate::state::{Briefing, TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{briefs, gates, life, mailbox, pipeline, plans, runs, setup, spending, stack};

/// The Coordinator is asked for more Details only while fewer messages than this wait for it.
const MAX_UNREAD_REQUESTS: usize = 20;

/// All that the step of a parked task depends on, besides its workspace's record, its dependencies and its subtasks.
#[derive(Debug)]
pub struct Gates {
    team: Option<Wait>,
    day_cap: Option<Wait>,
    wip_limit: Wait,
    /// `stack` and `approve_plans`.
    switches: [bool; 2],
    coordinator: Option<CoordinatorState>,
}

#[derive(Debug)]
struct CoordinatorState {
    id: AgentId,
    is_in_turn: bool,
    asks_user: bool,
    has_room: bool,
    wait: Wait,
}

impl Gates {
    pub fn of(tx: &Transaction) -> Self {
        let coordinator = tx.info.coordinator.as_ref().map(|id| {
            let record = tx.agent_record(id);
            CoordinatorState {
                id: id.clone(),
                is_in_turn: record.is_in_turn(),
                asks_user: !record.agent.prompts.is_empty(),
                has_room: record.runtime.mailbox.iter().filter(|queued| queued.wakes).count() < MAX_UNREAD_REQUESTS,
                wait: record.agent.waiting.as_ref().map_or(Wait::Details, |waiting| waiting.cause.clone()),
            }
        });
        let (team, day_cap) = (gates::team(tx), spending::cap_reached(tx, None));
        let switches = [tx.settings.team.stack, tx.settings.team.approve_plans];
        Self { team, day_cap, wip_limit: gates::wip_limit(tx), switches, coordinator }
    }

    pub fn checksum(&self) -> u32 {
        let Self { team, day_cap, wip_limit, switches, coordinator } = self;
        crc32fast::hash(format!("{team:?} {day_cap:?} {wip_limit:?} {switches:?} {coordinator:?}").as_bytes())
    }
}

pub fn next_step(tx: &mut Transaction, key: TaskKey, briefing: Briefing) -> Step {
    if let Some(step) = get_details(tx, key, briefing) {
        return step;
    }
    if let Some(waiting) = plans::wait(tx, key).or_else(|| blocker(tx, key)) {
        return Step::Waits(waiting);
    }
    if tx.task(key).details.is_empty() {
        life::advance(tx, key, Trigger::SubtasksDone, "all its subtasks are Done");
        return Step::Busy;
    }
    if let Some(waiting) = pipeline::stages::proposal(tx.task(key)) {
        return Step::Waits(waiting);
    }
    // Otherwise each task would take the WIP slot in turn, only to stop at the same gate.
    let gate = gates::team(tx).or_else(|| spending::cap_reached(tx, Some(key)));
    match gate.or_else(|| unproven_base(tx, key)) {
        Some(waiting) => Step::Waits(waiting),
        None => Step::WantsWipSlot,
    }
}

/// `None` once the task is briefed.
fn get_details(tx: &mut Transaction, key: TaskKey, briefing: Briefing) -> Option<Step> {
    let TaskRecord { task, progress } = tx.task_record(key);
    let mut subtasks = progress.subtasks.iter().filter_map(|subtask| tx.find_task(*subtask).ok());
    // Subtasks from before it was queued may cover only part of it.
    let is_split = match briefing {
        Briefing::NotAsked => false,
        Briefing::Asked => {
            subtasks.any(|subtask| subtask.column != Column::Backlog && subtask.moved_at >= task.moved_at)
        }
        Briefing::Done => subtasks.next().is_some(),
    };
    let has_brief = !task.details.is_empty() || is_split;
    if has_brief && briefing != Briefing::Asked {
        return None;
    }
    let Some(coordinator) = Gates::of(tx).coordinator else { return Some(Step::Waits(Wait::NoTeam)) };
    if briefing != Briefing::Asked {
        if let Some(wait) = unproven_base(tx, key).or((!coordinator.has_room).then_some(coordinator.wait)) {
            return Some(Step::Waits(wait));
        }
        let request = briefs::queued(tx.task(key)) + &runs::long_description_note(tx, key);
        tx.progress_mut(key).phase.set_briefing(Briefing::Asked);
        mailbox::wake(tx, &coordinator.id, Some(key), request).is_personal = true;
        return Some(Step::Busy);
    }
    // The Coordinator may yet set a model or split the task, so it starts on their word or at the end of their turn.
    // A question to the user can hold that turn open all night. Only a split, which may be half made, waits for it.
    if coordinator.is_in_turn && (task.details.is_empty() || !coordinator.asks_user) {
        return Some(Step::Waits(coordinator.wait));
    }
    if !has_brief {
        return Some(Step::Waits(Wait::NoDetails));
    }
    tx.progress_mut(key).phase.set_briefing(Briefing::Done);
    Some(Step::Busy)
}

/// No model is paid for a task before the project is known to set up.
pub fn unproven_base(tx: &mut Transaction, key: TaskKey) -> Option<Wait> {
    tx.task(key).worktree.is_none().then(|| setup::blocker(tx)).flatten()
}

/// The dependencies and subtasks that are not Done, unless the task can be worked on top of them.
pub fn blocker(tx: &Transaction, key: TaskKey) -> Option<Wait> {
    let TaskRecord { task, progress } = tx.task_record(key);
    if !task.stacked_on.is_empty() || !stack::to_start_on(tx, key).is_empty() {
        return None;
    }
    let open = |keys: &[TaskKey]| -> Vec<&Task> {
        keys.iter().map(|other| tx.task(*other)).filter(|other| other.column != Column::Done).collect()
    };
    let (dependencies, mut subtasks) = (open(&task.after), open(&progress.subtasks));
    subtasks.retain(|subtask| !subtask.deleted);
    if let Some(gone) = dependencies.iter().find(|other| other.deleted) {
        return Some(Wait::DeletedDependency { task: gone.key });
    }
    let are_subtasks = dependencies.is_empty();
    let others = if are_subtasks { subtasks } else { dependencies };
    let in_backlog = others.iter().filter(|other| other.column == Column::Backlog).map(|other| other.key).collect();
    let tasks = others.iter().map(|other| other.key).collect();
    let will_stack = stack::may_stack(tx, task) && others.iter().any(|it| it.column < Column::ToCommit);
    (!others.is_empty()).then_some(Wait::Dependencies { tasks, in_backlog, are_subtasks, will_stack })
}
