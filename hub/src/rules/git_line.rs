//! The four git columns: no step runs without its OK or its switch, or on any tree but the cleared one.

use muster_broker::Role;
use muster_broker::messages::*;

use super::flow::Step;
use super::*;
use crate::state::TaskRecord;

pub fn next_step(draft: &mut Draft, key: TaskKey) -> Step {
    let TaskRecord { task, progress } = draft.task_record(key);
    let (Some(step), Some(change)) = (task.column.git_step(), &task.change) else { return Step::Busy };
    if progress.cleared.as_ref() != Some(&change.tree) {
        moves::put(draft, key, Column::Testing, &Who::Hub, "this tree has not been reviewed");
        return Step::Busy;
    }
    // The job that saw it closed was cancelled at that moment.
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
    let Some(texts) = &task.texts else {
        return flow::start_worker(draft, key, Role::git_coder(), briefs::describing);
    };
    if let Some(waiting) = missing_ok(draft, key, step, change).or_else(|| gates::team(draft)) {
        return Step::Waits(waiting);
    }
    let tree = change.tree.clone();
    let commit = task.commit.clone().unwrap_or_default();
    let lands = progress.land_locally || step == GitStep::Merge;
    if lands && let Some(other) = draft.live_tasks().into_iter().find(|it| *it != key && draft.progress(*it).landing) {
        return Step::Waits(gates::waiting(
            WaitingOn::Place,
            format!("Tasks land one at a time, and {other} is first."),
        ));
    }
    let work = match step {
        _ if progress.retest => None,
        _ if progress.land_locally => Some(Work::Land { tree, commit }),
        GitStep::Commit => Some(Work::Commit { tree, message: texts.commit_message.clone() }),
        GitStep::OpenPr => Some(Work::OpenPr { tree, title: texts.pr_title.clone(), body: texts.pr_body.clone() }),
        GitStep::Merge if progress.pushed == task.commit => Some(Work::Merge { tree, commit }),
        GitStep::Push | GitStep::Merge => Some(Work::Push { tree, commit }),
    };
    draft.progress_mut(key).landing = lands;
    match work {
        Some(work) => {
            log_switch(draft, key, step, &work);
            flow::start_job(draft, key, work)
        }
        None => flow::run_tests(draft, key),
    }
}

fn missing_ok(draft: &Draft, key: TaskKey, step: GitStep, change: &Change) -> Option<Waiting> {
    let TaskRecord { task, progress } = draft.task_record(key);
    if progress.land_locally {
        return None;
    }
    if !change.alarms.is_empty() && !progress.alarms_overridden {
        let (what, does) = if step == GitStep::Commit { ("commit", "commits") } else { ("branch", "sends") };
        let why = format!(
            "The {what} is blocked by:\n{}\n`muster task fix {key}` has a coder remove them; \
             `muster task approve {key} --override` {does} them all the same.",
            text::bullets(change.alarms.iter().take(10)),
        );
        return Some(gates::for_user(why, Remedy::Override));
    }
    if step == GitStep::Push && (draft.context.folder)() != Folder::RepositoryWithRemote {
        return Some(gates::for_user(local_only(key, "The repository has no remote to push to."), Remedy::Land));
    }
    let wants_own_ok = (progress.needs_own_ok || change.touches_hooks) && task.approval.is_none();
    let has_switch = draft.settings.git.is_automatic(step);
    let gap = if has_switch && !progress.retest { gap_in_evidence(task, change) } else { None };
    if is_approved(task, step) || (has_switch && !wants_own_ok && gap.is_none()) {
        return None;
    }
    let caution =
        if change.touches_hooks && wants_own_ok { " It changes a git hook, which will run as you." } else { "" };
    let gap = gap.map(|gap| format!(" No switch acts on it. {gap}")).unwrap_or_default();
    let why = format!("It needs your OK to {step}: `muster task approve {key}`.{caution}{gap}");
    Some(gates::for_user(why, Remedy::Approve))
}

/// Why nobody can say that exactly this change has passed its tests and been read.
fn gap_in_evidence(task: &Task, change: &Change) -> Option<String> {
    let tests = match task.tests.as_ref().filter(|tests| tests.tree == change.tree).map(|tests| tests.status) {
        Some(TestStatus::Passed) => None,
        Some(TestStatus::Flaky) => Some("Its tests are flaky: they failed once, then passed."),
        Some(TestStatus::Failed) => Some("Its tests failed."),
        Some(TestStatus::Unverified) => Some("It is unverified: the project has no test command."),
        None => Some("Its tests were not run."),
    };
    tests.map(String::from).or_else(|| change.unread.iter().chain(&change.untested).next().cloned())
}

pub fn local_only(key: TaskKey, why: &str) -> String {
    format!(
        "{why}\n`muster task land {key}` merges it into your local base instead; `muster task retry {key}` tries again."
    )
}

fn is_approved(task: &Task, step: GitStep) -> bool {
    task.approval.as_ref().is_some_and(|approval| approval.through >= step)
}

/// Where no OK is in the log, the switch that stood in for it is.
fn log_switch(draft: &mut Draft, key: TaskKey, step: GitStep, work: &Work) {
    let task = draft.task(key);
    if !is_approved(task, step) && task.job.is_none() && !matches!(work, Work::Land { .. }) {
        draft.log(key, &Who::Hub, ActivityKind::Approved, format!("The switch to {step} is on: {}", work.doing()));
    }
}

/// The user's move past the gates, now that its tree is known.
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
    let tree = change.tree.clone();
    (progress.cleared, progress.claim) = (Some(tree.clone()), None);
    // The switches are for what a clean review sends on.
    progress.needs_own_ok = true;
    if task.column != Column::ToCommit {
        moves::put(draft, key, Column::ToCommit, &Who::User, "");
    }
    if let Some(through) = Column::ToCommit.steps_until(to).last() {
        approvals::grant(draft, key, Approval { tree, through, by: Who::User }, "");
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

/// Someone has closed it, so no switch opens another.
pub fn lose_pull_request(draft: &mut Draft, key: TaskKey) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    (task.approval, progress.hold, progress.needs_own_ok) = (None, None, true);
    moves::put(draft, key, Column::ToOpenPr, &Who::Hub, "its pull request was closed");
}
