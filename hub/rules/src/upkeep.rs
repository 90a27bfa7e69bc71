//! Looks after a task that waits in a git column: its pull request always, and its base while the user is away.

use muster_protocol::TaskKey;
use muster_protocol::messages::*;

use crate::gates::Step;
use crate::state::TaskRecord;
use crate::transaction::Transaction;
use crate::{away, gates, git_line, jobs, stack};

/// Whether the task follows its base by itself. A change that is only partly committed cannot, without an OK.
fn follows_base(tx: &Transaction, key: TaskKey, wait: &Wait) -> bool {
    let TaskRecord { task, progress } = tx.task_record(key);
    let is_ready = matches!(wait, Wait::Approval { .. } | Wait::CannotPublish { .. });
    let is_whole = task.column != Column::ToCommit || (task.commit.is_none() && progress.pushed.is_none());
    // A new tree would lose the word of a user who has moved this one past its tests.
    let is_tested = task.tests.as_ref().is_some_and(|it| it.status != TestStatus::Failed || it.fails_with_base());
    let can_follow = is_whole && is_tested && task.stacked_on.is_empty() && !progress.stall.catch_up_failed;
    is_ready && can_follow && away::is_on(tx) && gates::team(tx).is_none()
}

/// Brings in a base that has moved, for as many tasks at once as `wip_limit` lets be tested.
pub fn catch_up(tx: &mut Transaction, key: TaskKey, wait: &Wait) -> Option<Step> {
    let tree =
        tx.progress(key).phase.shipping().filter(|it| it.is_behind && follows_base(tx, key, wait))?.cleared.clone()?;
    let is_catching_up = |other: &TaskKey| {
        let task = tx.task(*other);
        let is_at_it = |job: &Job| matches!(job.work, Work::CatchUp { .. } | Work::Restack { .. } | Work::Test { .. });
        task.column.git_step().is_some() && task.job.as_ref().is_some_and(is_at_it)
    };
    if tx.live_tasks().into_iter().filter(is_catching_up).count() >= tx.settings.team.wip_limit {
        return None;
    }
    Some(match tx.task(key).commit.clone() {
        Some(commit) => jobs::catch_up(tx, key, tree, commit),
        None => stack::restack(tx, key, Vec::new()),
    })
}

/// Has the right watch run, or none. A watch has no effects, so it is dropped without waiting for its end.
pub fn watch(tx: &mut Transaction, key: TaskKey, wait: &Wait) {
    let TaskRecord { task, progress } = tx.task_record(key);
    let wanted = match progress.phase.shipping() {
        _ if tx.info.removed => None,
        _ if progress.stall.is_held_by_forge && git_line::wants_merge(tx, key) => Some(Work::WatchHolds),
        _ if progress.stall.watch_failed => None,
        Some(shipping) if !shipping.is_behind && follows_base(tx, key, wait) => Some(Work::WatchBase),
        _ => (task.column == Column::ToMerge && task.pull_request.is_some()).then_some(Work::WatchPr),
    };
    let running = task.job.as_ref().map(|job| &job.work);
    let runs_on = wanted.is_none() && running == Some(&Work::WatchPr);
    if !jobs::is_active(task) && running != wanted.as_ref() && !runs_on {
        jobs::replace_watch(tx, key, wanted);
    }
}
