//! Moving a task by hand: anywhere for the user, and along a few set paths for the Coordinator.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who};

use crate::draft::{Draft, conflict, forbidden};
use crate::state::{Briefing, Progress, TaskRecord};
use crate::{Reply, agents, approvals, briefs, flow, messaging, pipeline, runs, setup, spending, text};

pub fn move_task(draft: &mut Draft, command: MoveTask) -> Result<Reply, Refusal> {
    let MoveTask { key, column: to, before, cite, .. } = command;
    draft.find_task(key)?;
    let reason = text::body("reason", &command.reason)?;
    if *draft.who == Who::User {
        move_for_user(draft, key, to, &reason, before.is_some())?;
        if let Some(before) = before.filter(|before| *before != key && draft.task(key).column == to) {
            stand_above(draft, key, before)?;
        }
    } else {
        move_for_coordinator(draft, key, to, &reason, cite)?;
    }
    Ok(Reply::Task(key))
}

fn move_for_user(draft: &mut Draft, key: TaskKey, to: Column, reason: &str, is_placed: bool) -> Result<(), Refusal> {
    let task = draft.task(key);
    let from = task.column;
    let restarts = to == Column::Working && draft.progress(key).hold.is_some() && !is_placed;
    if from == to && !task.archived && !restarts {
        draft.counters.rank += 1;
        draft.task_mut(key).rank = draft.counters.rank as f64;
        return Ok(());
    }
    if from.git_step().is_some()
        && let Some(through) = from.steps_until(to).last()
        && !has_no_change(draft, key)
    {
        return approvals::approve(draft, ApproveTask { through: Some(through), ..ApproveTask::next_step(key) })
            .map(drop);
    }
    interrupt_work(draft, key);
    if to == Column::Done {
        withdraw_restore(draft, key);
    }
    if task_is_finished(draft.task(key)) && to != Column::Done {
        reopen(draft, key);
    }
    let skipped = skipped_gates(draft.task(key), to);
    let TaskRecord { task, progress } = draft.edit_task(key);
    progress.queued_by_user = to != Column::Backlog;
    match to {
        Column::Backlog | Column::Queue => {
            progress.briefing = Briefing::NotAsked;
            send_back(draft, key, "");
        }
        Column::Working => send_back(draft, key, reason),
        Column::Testing => task.tests = None,
        Column::Review => task.review = None,
        Column::Done if from == Column::Done || (task.worktree.is_none() && task.job.is_none()) => {}
        // Back along the git line: the switches would only carry it forward again.
        _ if to < from && from != Column::Done => progress.needs_own_ok = true,
        _ => {
            progress.skip_to = Some(to);
            draft.log(key, draft.who, ActivityKind::Moved, format!("Sent it on{skipped}"));
            // Whether there is a change to ship is known only once the worktree has been read.
            if to != Column::Done {
                put(draft, key, Column::ToCommit, draft.who, reason);
            }
            return Ok(());
        }
    }
    let note = if to == Column::Done || from == Column::Done { String::new() } else { skipped };
    put(draft, key, to, draft.who, format!("{reason}{note}").trim_start_matches(", "));
    Ok(())
}

fn has_no_change(draft: &Draft, key: TaskKey) -> bool {
    draft.task(key).change.as_ref().is_none_or(Change::is_empty) && draft.progress(key).skip_to.is_none()
}

fn task_is_finished(task: &Task) -> bool {
    task.column == Column::Done || task.merged.is_some()
}

fn skipped_gates(task: &Task, to: Column) -> String {
    let passes = |gate: Column| (task.column..to).contains(&gate);
    let review = match &task.review {
        Some(review) if !review.findings.is_empty() => "the review's findings",
        _ => "the review",
    };
    let gates = [(Column::Testing, "the tests"), (Column::Review, review)];
    let skipped: Vec<_> = gates.iter().filter(|(gate, _)| passes(*gate)).map(|(_, name)| *name).collect();
    if skipped.is_empty() { String::new() } else { format!(", skipping {}", skipped.join(" and ")) }
}

fn move_for_coordinator(
    draft: &mut Draft,
    key: TaskKey,
    to: Column,
    reason: &str,
    cite: Option<u64>,
) -> Result<(), Refusal> {
    let TaskRecord { task, progress } = draft.task_record(key);
    let from = task.column;
    let is_stuck = progress.hold.is_some() || task.review.as_ref().is_some_and(|review| !review.findings.is_empty());
    match (from, to) {
        (Column::Backlog, Column::Queue) => {
            let is_wanted = |parent| draft.progress(parent).queued_by_user && draft.find_task(parent).is_ok();
            if task.parent.is_some_and(|parent| {
                is_wanted(parent) && !matches!(draft.task(parent).column, Column::Backlog | Column::Done)
            }) {
                put(draft, key, to, draft.who, reason);
            } else {
                let hint = "If the message that you are answering asks you to start it, pass its number as `cite`. \
                    Otherwise tell them that it is ready in Backlog.";
                let word = approvals::present_word(draft, cite);
                let word = word.ok_or_else(|| forbidden(format!("{key} is the user's to queue."), hint))?;
                let word = text::shorten(&word, 1000);
                let progress = draft.progress_mut(key);
                (progress.queued_by_user, progress.briefing) = (true, Briefing::NotAsked);
                setup::doubt(draft);
                put(draft, key, to, draft.who, &format!("{reason}\nOn the user's word:\n{}", text::quote(&word)));
            }
        }
        (Column::Queue, Column::Working) => {
            if task.details.is_empty() && progress.subtasks.is_empty() {
                return Err(conflict(format!("{key} has no Details."), "Write them with task_update first."));
            }
            draft.progress_mut(key).briefing = Briefing::Done;
            draft.log(key, draft.who, ActivityKind::Note, format!("Ready for a coder. {reason}").trim_end());
        }
        (Column::Working | Column::Testing | Column::Review, Column::Working) if is_stuck => {
            let word = approvals::users_word(draft, key, cite)?;
            interrupt_work(draft, key);
            send_back(draft, key, &format!("{reason}\n\nThe user wrote:\n{}", text::quote(&word)));
            put(draft, key, to, draft.who, &format!("{reason}\nOn the user's word:\n{}", text::quote(&word)));
        }
        // The hub may have started it a moment earlier.
        (Column::Working | Column::Testing | Column::Review, Column::Working) if cite.is_none() => {}
        _ if from == to => {}
        _ if from >= Column::ToCommit && to < from => {
            let message = format!("{key} is in {from}, and only the user moves a task back from there.");
            return Err(forbidden(message, "Tell them why you would."));
        }
        (_, Column::Done) => {
            let hint = format!(
                "Pass on an OK to commit, push or open a pull request with task_approve. To merge or to land locally, \
                 the user presses the button on {key}, or runs `muster task approve {key}` or `muster task land {key}`."
            );
            return Err(forbidden(format!("Only the user takes {key} to Done."), hint));
        }
        _ if from.git_step().is_some() => {
            let through = from.steps_until(to).last();
            approvals::approve(draft, ApproveTask { through, cite, ..ApproveTask::next_step(key) })?;
        }
        _ => {
            let hint = "The user queues tasks, and the hub moves them through tests and review.";
            return Err(forbidden(format!("You cannot move {key} from {from} to {to}."), hint));
        }
    }
    Ok(())
}

/// Readies the next coder's feedback from whatever stopped the task.
fn send_back(draft: &mut Draft, key: TaskKey, reason: &str) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    progress.kept_texts = None;
    if task.column >= Column::Testing {
        progress.feedback = briefs::objections(task);
        progress.sent_back = task.change.as_ref().map(|change| change.tree.clone());
    }
    if task.column >= Column::Working || !reason.trim().is_empty() {
        progress.claim = None;
    }
    if !reason.trim().is_empty() {
        progress.feedback = format!("You are asked to:\n{}\n\n{}", reason.trim(), progress.feedback);
    }
    if !progress.feedback.is_empty() {
        progress.asked = text::shorten(&progress.feedback, 20_000);
    }
}

/// The one place where a task changes column.
pub fn put(draft: &mut Draft, key: TaskKey, to: Column, who: &Who, note: &str) {
    draft.counters.rank += 1;
    let (now, rank) = (draft.now, draft.counters.rank as f64);
    let TaskRecord { task, progress } = draft.edit_task(key);
    let from = std::mem::replace(&mut task.column, to);
    (task.moved_at, task.rank, task.archived) = (now, rank, false);
    progress.announced = None;
    progress.has_place &= to.counts_toward_wip();
    if to < Column::ToCommit {
        leave_git_line(draft, key);
    }
    if to > Column::Working {
        pipeline::drop_if_open(draft, key);
    }
    let note = if note.is_empty() { String::new() } else { format!(": {note}") };
    draft.log(key, who, ActivityKind::Moved, format!("{from} → {to}{note}"));
    if to == Column::Done && from != to {
        let task = draft.task_mut(key);
        task.conflicts.clear();
        let how = match (&task.merged, &task.base) {
            (Some(_), Some(base)) => format!("It is merged into {base}."),
            _ => "Nothing was merged for it.".to_owned(),
        };
        messaging::announce(draft, key, "is Done", &how);
        runs::close_for_task(draft, key);
    }
}

/// Withdraws all that let the task onto the git line.
pub fn leave_git_line(draft: &mut Draft, key: TaskKey) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    task.approval = None;
    progress.cleared = None;
    (progress.landing, progress.land_locally, progress.retest, progress.alarms_overridden) = Default::default();
}

/// Ends what is under way and forgets why the task stood still. The work in its worktree is kept.
pub fn interrupt_work(draft: &mut Draft, key: TaskKey) {
    for worker in draft.task(key).workers().cloned().collect::<Vec<_>>() {
        agents::dismiss(draft, &worker);
    }
    // Its own reason to wait, if any, takes the place of the pause.
    if pipeline::paused(draft.task(key)).is_some() {
        draft.task_mut(key).pipeline.iter_mut().for_each(|run| run.state = PipelineState::Running);
    }
    flow::cancel_job(draft, key);
    start_afresh(draft, key);
    let TaskRecord { task, progress } = draft.edit_task(key);
    task.approval = None;
    progress.skip_to = None;
    // Whatever comes next builds on the work that the user has asked to have back.
    progress.errand.take_if(|errand| !matches!(errand, Work::Restore { .. }));
    progress.withdraw_landing();
    (progress.landing, progress.drop_if_empty) = Default::default();
}

pub fn withdraw_restore(draft: &mut Draft, key: TaskKey) {
    if draft.progress_mut(key).errand.take().is_some() {
        draft.log(key, draft.who, ActivityKind::Edited, "Withdrew the restore, which had not finished");
    }
}

fn start_afresh(draft: &mut Draft, key: TaskKey) {
    setup::doubt(draft);
    let last_letter = draft.shared.last_letter;
    let TaskRecord { task, progress } = draft.edit_task(key);
    (task.attempts, progress.setbacks) = (0, 0);
    (progress.hold, progress.announced) = (None, None);
    (progress.watch_failed, progress.cleanup_failed) = (false, false);
    progress.citable_after = last_letter;
    progress.inspect.get_or_insert_with(|| "changes made outside a worker".into());
}

/// New work on a finished task starts from the new base.
pub fn reopen(draft: &mut Draft, key: TaskKey) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    if task.merged.take().is_some() {
        (task.change, task.tests, task.review, task.texts) = Default::default();
        (task.commit, task.pull_request, task.pipeline) = (None, None, None);
        (task.port, task.test_command, task.setup_command, task.package) = Default::default();
        let Progress { last_job, subtasks, allowed, citable_after, worktree_name, .. } = std::mem::take(progress);
        *progress = Progress { last_job, subtasks, allowed, citable_after, worktree_name, ..Progress::default() };
    }
}

fn stand_above(draft: &mut Draft, key: TaskKey, other: TaskKey) -> Result<(), Refusal> {
    let column = draft.task(key).column;
    let upper = draft.find_task(other)?.rank;
    if draft.task(other).column != column {
        return Err(conflict(format!("{other} is not in {column}."), "Name a task of the column that you move to."));
    }
    let neighbours = |draft: &Draft| -> Vec<(TaskKey, f64)> {
        draft
            .board()
            .filter(|task| task.column == column && task.key != key)
            .map(|task| (task.key, task.rank))
            .collect()
    };
    let above = neighbours(draft).into_iter().filter(|(_, rank)| *rank < upper);
    let lower = above.clone().map(|(_, rank)| rank).reduce(f64::max).unwrap_or(upper - 2.0);
    let mut rank = lower.midpoint(upper);
    if rank <= lower || rank >= upper {
        // No number is left between the two, so those above make room.
        above.for_each(|(key, _)| draft.task_mut(key).rank -= 1.0);
        rank = upper - 0.5;
    }
    draft.task_mut(key).rank = rank;
    Ok(())
}

pub fn fix(draft: &mut Draft, FixTask { key, text }: FixTask) -> Result<Reply, Refusal> {
    let task = draft.find_task(key)?;
    if task.worktree.is_none() || task_is_finished(task) {
        return Err(conflict(format!("{key} has no open change to fix."), "Queue it, or create a new task."));
    }
    let has_pull_request = task.pull_request.is_some();
    let text = text::body("text", &text)?;
    interrupt_work(draft, key);
    send_back(draft, key, &text);
    put(draft, key, Column::Working, draft.who, &text);
    let progress = draft.progress_mut(key);
    progress.claim = None;
    progress.errand = progress.errand.take().or(has_pull_request.then_some(Work::ReadFeedback));
    Ok(Reply::Task(key))
}

pub fn retry(draft: &mut Draft, key: TaskKey) -> Result<Reply, Refusal> {
    let task = draft.find_task(key)?;
    let column = task.column;
    // A message to one of its finished workers can wait on a cap, whatever the task itself waits for.
    let is_capped = |agent: &Agent| agent.waiting.as_ref().is_some_and(|it| it.remedy == Some(Remedy::Spend));
    let mut agents = draft.live_agents().into_iter().map(|id| draft.agent(&id));
    if draft.progress(key).hold.is_none() && agents.any(|agent| agent.task == Some(key) && is_capped(agent)) {
        return spending::allow_for_task(draft, key);
    }
    let Some(waiting) = task.waiting.clone() else {
        return Err(conflict(format!("{key} is not waiting for anything."), format!("See `muster task show {key}`.")));
    };
    let is_not_set_up = draft.info.setup.shown.check.state == SetupState::Failed;
    match (waiting.on, waiting.remedy) {
        _ if draft.progress(key).hold.is_some() => start_afresh(draft, key),
        (_, Some(Remedy::Retry)) if task.worktree.is_none() && is_not_set_up => start_afresh(draft, key),
        (_, Some(Remedy::Next)) => return pipeline::control::resume(draft, ResumePipeline { key, from: None }),
        (_, Some(Remedy::Spend)) => return spending::allow_for_task(draft, key),
        (_, Some(Remedy::Fix)) => return fix(draft, FixTask { key, text: String::new() }),
        (WaitingOn::UsageLimit | WaitingOn::Provider, _) => {
            draft.shared.limits.retain(|_, limit| Some(limit.resets_at) != waiting.until)
        }
        (_, Some(Remedy::Retry)) if column == Column::Queue => draft.progress_mut(key).briefing = Briefing::NotAsked,
        // A remote or a login may have turned up.
        (_, Some(Remedy::Land)) => {}
        _ => return Err(conflict(format!("A retry would not move {key}."), waiting.why)),
    }
    draft.log(key, draft.who, ActivityKind::Note, "Asked to try again");
    Ok(Reply::Task(key))
}

pub fn stop(draft: &mut Draft, key: TaskKey) -> Result<Reply, Refusal> {
    let task = draft.find_task(key)?;
    let is_idle = task.column == Column::Backlog && !task.has_workers() && draft.progress(key).errand.is_none();
    if task_is_finished(task) || is_idle {
        return Err(conflict(format!("Nothing is running for {key}."), format!("It is in {}.", task.column)));
    }
    let stays_put = task.column == Column::Backlog;
    interrupt_work(draft, key);
    withdraw_restore(draft, key);
    draft.log(key, draft.who, ActivityKind::Worker, "Stopped it");
    if !stays_put {
        let why = format!("It was stopped, and its work is kept. `muster task retry {key}` goes on.");
        flow::hold(draft, key, why, Remedy::Retry);
    }
    Ok(Reply::Task(key))
}
