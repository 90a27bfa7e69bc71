//! Moving a task by hand: anywhere for the user, and along a few set paths for the Coordinator.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who};

use crate::refusals::{conflict, forbidden};
use crate::state::{Briefing, RequestedJob, TaskRecord};
use crate::transaction::Transaction;
use crate::{Reply, approvals, interrupt, life, plans, send_back, setup, text};

pub fn move_task(tx: &mut Transaction, command: MoveTask) -> Result<Reply, Refusal> {
    let MoveTask { key, column: to, before, cite, .. } = command;
    tx.find_task(key)?;
    let reason = text::body("reason", &command.reason)?;
    if *tx.who == Who::User {
        move_for_user(tx, key, to, &reason, before.is_some())?;
        if let Some(before) = before.filter(|before| *before != key && tx.task(key).column == to) {
            stand_above(tx, key, before)?;
        }
    } else {
        move_for_coordinator(tx, key, to, &reason, cite)?;
    }
    Ok(Reply::Task(key))
}

fn move_for_user(tx: &mut Transaction, key: TaskKey, to: Column, reason: &str, is_placed: bool) -> Result<(), Refusal> {
    let task = tx.task(key);
    let from = task.column;
    if to == Column::Working && plans::is_awaited(task) {
        return plans::accept(tx, key).map(drop);
    }
    let restarts = to == Column::Working && tx.progress(key).stall.hold.is_some() && !is_placed;
    if from == to && !task.archived && !restarts {
        tx.counters.rank += 1;
        tx.task_mut(key).rank = tx.counters.rank as f64;
        return Ok(());
    }
    if from.git_step().is_some()
        && let Some(through) = from.steps_until(to).last()
        && !has_no_change(tx, key)
    {
        return approvals::approve(tx, ApproveTask { through: Some(through), ..ApproveTask::next_step(key) }).map(drop);
    }
    interrupt::end_work(tx, key);
    if to == Column::Done {
        interrupt::withdraw_restore(tx, key);
    }
    if tx.task(key).is_finished() && to != Column::Done {
        interrupt::reopen(tx, key);
    }
    let skipped = skipped_gates(tx.task(key), to);
    let TaskRecord { task, progress } = tx.edit_task(key);
    progress.queued_by_user = to != Column::Backlog;
    progress.has_unseen_plan &= to <= Column::Queue;
    match to {
        Column::Backlog | Column::Queue => send_back::ready_feedback(tx, key, ""),
        Column::Working => send_back::ready_feedback(tx, key, reason),
        Column::Testing => task.tests = None,
        Column::Review => task.review = None,
        Column::Done if from == Column::Done || (task.worktree.is_none() && task.job.is_none()) => {}
        // Back along the git line: the switches would only carry it forward again.
        _ if to < from && from != Column::Done => progress.needs_own_approval = true,
        _ => {
            progress.requests.skip_to = Some(to);
            tx.log(key, tx.who, ActivityKind::Moved, format!("Sent it on{skipped}"));
            // Whether there is a change to ship is known only once the worktree has been read.
            if to != Column::Done {
                life::send_to(tx, key, Column::ToCommit, tx.who, reason);
            }
            return Ok(());
        }
    }
    let note = if to == Column::Done || from == Column::Done { String::new() } else { skipped };
    life::send_to(tx, key, to, tx.who, format!("{reason}{note}").trim_start_matches(", "));
    Ok(())
}

fn has_no_change(tx: &Transaction, key: TaskKey) -> bool {
    !tx.task(key).has_change() && tx.progress(key).requests.skip_to.is_none()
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
    tx: &mut Transaction,
    key: TaskKey,
    to: Column,
    reason: &str,
    cite: Option<u64>,
) -> Result<(), Refusal> {
    let TaskRecord { task, progress } = tx.task_record(key);
    let from = task.column;
    let is_stuck =
        progress.stall.hold.is_some() || task.review.as_ref().is_some_and(|review| !review.findings.is_empty());
    match (from, to) {
        (Column::Backlog, Column::Queue) => {
            let is_wanted = |parent| tx.progress(parent).queued_by_user && tx.find_task(parent).is_ok();
            if task.parent.is_some_and(|parent| {
                is_wanted(parent) && !matches!(tx.task(parent).column, Column::Backlog | Column::Done)
            }) {
                life::send_to(tx, key, to, tx.who, reason);
            } else {
                let hint = "If the message that you are answering asks you to start it, pass its number as `cite`. \
                    Otherwise tell them that it is ready in Backlog.";
                let word = approvals::present_word(tx, cite);
                let word = word.ok_or_else(|| forbidden(format!("{key} is the user's to queue."), hint))?;
                let word = text::shorten(&word, 1000);
                tx.progress_mut(key).queued_by_user = true;
                setup::doubt(tx);
                life::send_to(tx, key, to, tx.who, &format!("{reason}\nOn the user's word:\n{}", text::quote(&word)));
            }
        }
        (Column::Queue, Column::Working) => {
            if task.details.is_empty() && progress.subtasks.is_empty() {
                return Err(conflict(format!("{key} has no Details."), "Write them with task_update first."));
            }
            tx.progress_mut(key).phase.set_briefing(Briefing::Done);
            tx.log(key, tx.who, ActivityKind::Note, format!("Ready for a coder. {reason}").trim_end());
        }
        (Column::Working | Column::Testing | Column::Review, Column::Working) if is_stuck => {
            let word = approvals::users_word(tx, key, cite)?;
            interrupt::end_work(tx, key);
            send_back::ready_feedback(tx, key, &format!("{reason}\n\nThe user wrote:\n{}", text::quote(&word)));
            life::send_to(tx, key, to, tx.who, &format!("{reason}\nOn the user's word:\n{}", text::quote(&word)));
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
            let hint = "If the user has named the git steps, pass their OK on with task_approve.";
            return Err(forbidden(format!("A move is no OK for a git step of {key}."), hint));
        }
        _ => {
            let hint = "The user queues tasks, and the hub moves them through tests and review.";
            return Err(forbidden(format!("You cannot move {key} from {from} to {to}."), hint));
        }
    }
    Ok(())
}

fn stand_above(tx: &mut Transaction, key: TaskKey, other: TaskKey) -> Result<(), Refusal> {
    let column = tx.task(key).column;
    let upper = tx.find_task(other)?.rank;
    if tx.task(other).column != column {
        return Err(conflict(format!("{other} is not in {column}."), "Name a task of the column that you move to."));
    }
    let neighbours = |tx: &Transaction| -> Vec<(TaskKey, f64)> {
        tx.board().filter(|task| task.column == column && task.key != key).map(|task| (task.key, task.rank)).collect()
    };
    let above = neighbours(tx).into_iter().filter(|(_, rank)| *rank < upper);
    let lower = above.clone().map(|(_, rank)| rank).reduce(f64::max).unwrap_or(upper - 2.0);
    let mut rank = lower.midpoint(upper);
    if rank <= lower || rank >= upper {
        // No number is left between the two, so those above make room.
        above.for_each(|(key, _)| tx.task_mut(key).rank -= 1.0);
        rank = upper - 0.5;
    }
    tx.task_mut(key).rank = rank;
    Ok(())
}

pub fn fix(tx: &mut Transaction, FixTask { key, text, dismissed, comments_from }: FixTask) -> Result<Reply, Refusal> {
    let task = tx.find_task(key)?;
    if task.worktree.is_none() || task.is_finished() {
        return Err(conflict(format!("{key} has no open change to fix."), "Queue it, or create a new task."));
    }
    // Others have written what is there, so only the user passes it on.
    let reads_pull_request = task.pull_request.is_some() && *tx.who == Who::User;
    if !comments_from.is_empty() && !reads_pull_request {
        return Err(conflict(format!("{key} has no pull request whose comments you could pass on."), "Name nobody."));
    }
    let text = text::body("text", &text)?;
    text::body("list of names", &comments_from.concat())?;
    interrupt::end_work(tx, key);
    send_back::ready_feedback_without(tx, key, &text, &dismissed);
    life::send_to(tx, key, Column::Working, tx.who, &text);
    let progress = tx.progress_mut(key);
    (progress.claim, progress.requests.comments_from) = (None, comments_from);
    progress.requests.job = progress.requests.job.take().or(reads_pull_request.then_some(RequestedJob::ReadFeedback));
    Ok(Reply::Task(key))
}
