//! On Queue: getting a task its Details, and waiting for the tasks that come before it.

use muster_protocol::messages::*;
use muster_protocol::{TaskKey, Who};

use crate::draft::Draft;
use crate::flow::Step;
use crate::state::{Briefing, TaskRecord};
use crate::{briefs, gates, messaging, moves, pipeline, runs, setup, spending, text};

pub fn next_step(draft: &mut Draft, key: TaskKey) -> Step {
    if let Some(step) = briefing(draft, key) {
        return step;
    }
    if let Some(waiting) = blocker(draft, key) {
        return Step::Waits(waiting);
    }
    if draft.task(key).details.is_empty() {
        moves::put(draft, key, Column::Done, &Who::Hub, "all its subtasks are Done");
        return Step::Busy;
    }
    if let Some(waiting) = pipeline::stages::proposal(draft.task(key)) {
        return Step::Waits(waiting);
    }
    // Otherwise each would take the place in turn, only to stop at the same gate.
    let gate = gates::team(draft).or_else(|| spending::cap_reached(draft, Some(key)));
    match gate.or_else(|| unproven_base(draft, key)) {
        Some(waiting) => Step::Waits(waiting),
        None => Step::WantsPlace,
    }
}

/// `None` once the task is briefed.
fn briefing(draft: &mut Draft, key: TaskKey) -> Option<Step> {
    let TaskRecord { task, progress } = draft.task_record(key);
    let mut subtasks = progress.subtasks.iter().filter_map(|subtask| draft.find_task(*subtask).ok());
    // Subtasks from before it was queued may cover only part of it.
    let is_split = match progress.briefing {
        Briefing::NotAsked => false,
        Briefing::Asked => {
            subtasks.any(|subtask| subtask.column != Column::Backlog && subtask.moved_at >= task.moved_at)
        }
        Briefing::Done => subtasks.next().is_some(),
    };
    let has_brief = !task.details.is_empty() || is_split;
    if has_brief && progress.briefing != Briefing::Asked {
        return None;
    }
    let Some(coordinator) = draft.info.coordinator.clone() else {
        let why = format!(
            "No team is started, so nobody writes its Details. Run `muster start`, or write them yourself with \
             `muster task details {key} TEXT`."
        );
        return Some(Step::Waits(gates::for_user(why, Remedy::StartTeam)));
    };
    if progress.briefing != Briefing::Asked {
        if let Some(waiting) = unproven_base(draft, key) {
            return Some(Step::Waits(waiting));
        }
        let request = briefs::queued(draft.task(key)) + &runs::long_description_note(draft, key);
        draft.progress_mut(key).briefing = Briefing::Asked;
        messaging::wake(draft, &coordinator, Some(key), request);
        return Some(Step::Busy);
    }
    let record = draft.agent_record(&coordinator);
    // The Coordinator may yet set a model or split the task, so it starts on their word or at the end of their turn.
    // A question to the user can hold that turn open all night. Only a split, which may be half made, waits for it.
    if record.is_in_turn() && (task.details.is_empty() || record.agent.prompts.is_empty()) {
        let writing = gates::waiting(WaitingOn::Coordinator, "The Coordinator is writing its Details.");
        return Some(Step::Waits(record.agent.waiting.clone().unwrap_or(writing)));
    }
    if has_brief {
        draft.progress_mut(key).briefing = Briefing::Done;
        return Some(Step::Busy);
    }
    let why = format!(
        "The Coordinator has written no Details, and may have asked you something in the chat. Answer there, write \
         them with `muster task details {key} TEXT`, or ask again with `muster task retry {key}`."
    );
    Some(Step::Waits(gates::for_user(why, Remedy::Retry)))
}

/// No model is paid for a task before the project is known to set up.
pub fn unproven_base(draft: &mut Draft, key: TaskKey) -> Option<Waiting> {
    draft.task(key).worktree.is_none().then(|| setup::blocker(draft)).flatten()
}

/// The dependencies and subtasks that are not Done.
pub fn blocker(draft: &Draft, key: TaskKey) -> Option<Waiting> {
    let TaskRecord { task, progress } = draft.task_record(key);
    let open = |keys: &[TaskKey]| -> Vec<&Task> {
        keys.iter().map(|other| draft.task(*other)).filter(|other| other.column != Column::Done).collect()
    };
    let (dependencies, mut subtasks) = (open(&task.after), open(&progress.subtasks));
    subtasks.retain(|subtask| !subtask.deleted);
    if let Some(gone) = dependencies.iter().find(|other| other.deleted) {
        let why = format!(
            "It comes after {}, which was deleted. `muster task edit {key} --after none` drops its dependencies.",
            gone.key
        );
        return Some(gates::waiting(WaitingOn::User, why));
    }
    let (what, others) = if dependencies.is_empty() { ("its subtasks: ", subtasks) } else { ("", dependencies) };
    let names = text::some_of(others.iter().map(|other| match other.column {
        Column::Backlog => format!("{} (still in Backlog)", other.key),
        _ => other.key.to_string(),
    }));
    (!others.is_empty()).then(|| gates::waiting(WaitingOn::Task, format!("It waits for the merge of {what}{names}.")))
}
