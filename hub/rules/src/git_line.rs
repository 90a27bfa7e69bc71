//! The four git columns: no step runs without its OK or its switch, or on any tree but the cleared one.

use muster_protocol::messages::*;
use muster_protocol::{Role, TaskKey, Who};

use crate::draft::Draft;
use crate::flow::Step;
use crate::permit::Denial;
use crate::state::TaskRecord;
use crate::{Folder, briefs, flow, gates, moves, permit, text};

pub fn next_step(draft: &mut Draft, key: TaskKey) -> Step {
    let TaskRecord { task, progress } = draft.task_record(key);
    let (Some(step), Some(change)) = (task.column.git_step(), &task.change) else { return Step::Busy };
    if progress.cleared.as_ref() != Some(&change.tree) {
        moves::put(draft, key, Column::Testing, &Who::Hub, "this tree has not been reviewed");
        return Step::Busy;
    }
    // The pull request was closed while the job that watched it was being cancelled.
    if step == GitStep::Merge && task.pull_request.is_none() {
        lose_pull_request(draft, key);
        return Step::Busy;
    }
    if progress.commands_changed && task.tests.is_some() && task.test_command.is_some() {
        if let Some(waiting) = gates::team(draft) {
            return Step::Waits(waiting);
        }
        // It holds every step back until a run has ended, should this one be stopped.
        draft.progress_mut(key).retest = true;
        return flow::run_tests(draft, key);
    }
    if task.texts.is_none() && progress.kept_texts.is_some() {
        let TaskRecord { task, progress } = draft.edit_task(key);
        task.texts = progress.kept_texts.take().map(|texts| *texts);
        return Step::Busy;
    }
    if task.texts.is_none() {
        return flow::start_worker(draft, key, Role::git_coder(), briefs::describing);
    }
    let has_remote = || (draft.context.folder)() == Folder::RepositoryWithRemote;
    let permit = match permit::authorize(draft.task_record(key), step, &draft.settings.git, &has_remote) {
        Ok(permit) => Some(permit),
        Err(Denial::Untested) => None,
        Err(denial) => return Step::Waits(explain(draft, key, step, change, &denial)),
    };
    if let Some(waiting) = gates::team(draft) {
        return Step::Waits(waiting);
    }
    let lands = progress.land_locally || step == GitStep::Merge;
    if lands && let Some(other) = draft.live_tasks().into_iter().find(|it| *it != key && draft.progress(*it).landing) {
        return Step::Waits(gates::waiting(
            WaitingOn::Place,
            format!("Tasks land one at a time, and {other} is first."),
        ));
    }
    draft.progress_mut(key).landing = lands;
    let Some(permit) = permit else { return flow::run_tests(draft, key) };
    if permit.by_switch && draft.task(key).job.is_none() {
        let text = format!("The switch to {step} is on: {}", permit.work().doing());
        draft.log(key, &Who::Hub, ActivityKind::Approved, text);
    }
    flow::start_git_step(draft, key, &permit)
}

fn explain(draft: &Draft, key: TaskKey, step: GitStep, change: &Change, denial: &Denial) -> Waiting {
    let TaskRecord { task, progress } = draft.task_record(key);
    match denial {
        Denial::Alarms => {
            let (what, does) = if step == GitStep::Commit { ("commit", "commits") } else { ("branch", "sends") };
            let how = match progress.land_locally {
                true => format!("`muster task land {key} --override` lands"),
                false => format!("`muster task approve {key} --override` {does}"),
            };
            let alarms = text::bullets(change.alarms.iter().take(10));
            let why = format!(
                "The {what} is blocked by:\n{alarms}\n`muster task fix {key}` has a coder remove them; {how} them all the same."
            );
            gates::for_user(why, Remedy::Override)
        }
        Denial::NoRemote => gates::for_user(local_only(key, "The repository has no remote to push to."), Remedy::Land),
        Denial::NeedsApproval | Denial::NotCleared | Denial::Untested => {
            let mut why = format!("It needs your OK to {step}: `muster task approve {key}`.");
            if change.touches_hooks && task.approval.is_none() {
                why += " It changes a git hook, which will run as you.";
            }
            let gaps: Vec<_> = permit::gaps(task, change).filter(|_| !progress.retest).collect();
            if !gaps.is_empty() && draft.settings.git.is_automatic(step) {
                why += " No switch acts on it.";
            }
            gates::for_user([why.as_str()].into_iter().chain(gaps).collect::<Vec<_>>().join(" "), Remedy::Approve)
        }
    }
}

pub fn local_only(key: TaskKey, why: &str) -> String {
    format!(
        "{why}\n`muster task land {key}` merges it into your local base instead; `muster task retry {key}` tries again."
    )
}

/// Completes the user's move past the tests or the review, now that its tree is known. A change stops in To commit.
pub fn admit_on_users_move(draft: &mut Draft, key: TaskKey, to: Column) -> Step {
    let TaskRecord { task, progress } = draft.edit_task(key);
    progress.skip_to = None;
    let Some(change) = task.change.as_ref().filter(|change| !change.is_empty() && task.worktree.is_some()) else {
        if task.column != to {
            moves::put(draft, key, to, &Who::User, "it has no change");
        }
        return Step::Busy;
    };
    if !change.unresolved.is_empty() {
        moves::put(draft, key, Column::Testing, &Who::Hub, "");
        return Step::Busy;
    }
    (progress.cleared, progress.claim) = (Some(change.tree.clone()), None);
    // The switches are for what a clean review sends on.
    progress.needs_own_ok = true;
    if task.column != Column::ToCommit {
        moves::put(draft, key, Column::ToCommit, &Who::User, "");
    }
    Step::Busy
}

/// While a task waits in To merge, its pull request may be merged or closed by someone else.
pub fn watch_pull_request(draft: &mut Draft, key: TaskKey) {
    let TaskRecord { task, progress } = draft.task_record(key);
    let is_due = task.job.is_none() && !progress.watch_failed && !draft.info.removed;
    if task.column == Column::ToMerge && task.pull_request.is_some() && is_due {
        flow::start_job(draft, key, Work::WatchPr);
    }
}

/// Someone has closed the pull request. Neither a switch nor an earlier message of the user's opens another.
pub fn lose_pull_request(draft: &mut Draft, key: TaskKey) {
    draft.progress_mut(key).citable_after = draft.shared.last_letter;
    let TaskRecord { task, progress } = draft.edit_task(key);
    task.approval = None;
    progress.withdraw_landing();
    (progress.hold, progress.needs_own_ok) = (None, true);
    moves::put(draft, key, Column::ToOpenPr, &Who::Hub, "its pull request was closed");
}
