//! What the outcome of each job means for its task.

use muster_broker::messages::*;

use super::*;
use crate::state::TaskRecord;

pub fn await_checks(draft: &mut Draft, AwaitChecks { key, job, checks }: AwaitChecks) -> Result<Subject, Refusal> {
    if draft.find_even_deleted(key)?.job.as_ref().is_some_and(|current| current.id == job) {
        draft.progress_mut(key).awaited_checks = checks;
    }
    Ok(Subject::Nothing)
}

pub fn finish_job(draft: &mut Draft, FinishJob { key, job: id, outcome }: FinishJob) -> Result<Subject, Refusal> {
    let Some(job) = draft.find_even_deleted(key)?.job.clone().filter(|job| job.id == id) else {
        return Ok(Subject::Nothing);
    };
    let TaskRecord { task, progress } = draft.edit_task(key);
    task.job = None;
    progress.awaited_checks.clear();
    let has_failed = matches!(outcome, Outcome::Failed { .. } | Outcome::Cancelled);
    if !job.cancelled && !has_failed && progress.errand.as_ref() == Some(&job.work) {
        progress.errand = None;
    }
    // What happened in the world is recorded whatever the user has done meanwhile. Only what was wanted moves the task.
    record(draft, key, &outcome);
    if !job.cancelled {
        follow(draft, key, &job.work, outcome);
    }
    Ok(Subject::Nothing)
}

fn record(draft: &mut Draft, key: TaskKey, outcome: &Outcome) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    let done = match outcome.clone() {
        Outcome::Prepared(Prepared { base, branch, worktree, test_command, notices, setup_failure }) => {
            let tests = test_command.as_ref().map_or("no test command was found".into(), |it| format!("tests: `{it}`"));
            let done = format!("Prepared {branch} from {base} in {}; {tests}", worktree.display());
            (task.base, task.branch, task.worktree) = (Some(base), Some(branch), Some(worktree));
            (task.test_command, progress.prepared) = (test_command, setup_failure.is_none());
            notices.into_iter().for_each(|notice| draft.notice(key, notice));
            done
        }
        Outcome::Inspected { change }
        | Outcome::Tested { change, .. }
        | Outcome::Unstable { change }
        | Outcome::HandedOff { change, .. }
        | Outcome::Changed { change } => return evidence::take_change(draft, key, change),
        Outcome::HookRewrote { change } => {
            progress.needs_own_ok = true;
            draft.notice(key, "A commit hook rewrote files, so no commit was kept. The result needs your OK.".into());
            return evidence::take_change(draft, key, change);
        }
        Outcome::BaseMerged { change, commit } => return evidence::take_base_merge(draft, key, change, commit),
        Outcome::Conflicted { change, files } => {
            let done = format!("The base has moved, and conflicts in {}", text::some_of(&files));
            (task.change, task.tests, task.review, task.texts) = (Some(change), None, None, None);
            (progress.resolving, progress.claim, progress.base_red) = (files, None, None);
            moves::leave_git_line(draft, key);
            done
        }
        Outcome::Committed { commit } => format!("Committed {}", text::short_id(task.commit.insert(commit))),
        Outcome::Pushed { commit } => {
            // It is another commit of the same tree if the user has reworded the one that the hub made.
            (task.commit, progress.pushed) = (Some(commit.clone()), Some(commit));
            format!("Pushed {}", task.branch.as_deref().unwrap_or_default())
        }
        Outcome::Opened { pull_request } => format!("Opened {}", task.pull_request.insert(pull_request).url),
        Outcome::PrClosed => {
            let url = task.pull_request.take().map(|closed| closed.url).unwrap_or_default();
            return draft.notice(
                key,
                format!("The pull request {url} was closed, or merged without this change reaching the base."),
            );
        }
        Outcome::Merged { commit } => {
            let done =
                format!("Merged into {} as {}", task.base.as_deref().unwrap_or_default(), text::short_id(&commit));
            task.merged = Some(commit);
            task.notices.clear();
            (progress.hold, progress.skip_to, progress.errand) = (None, None, None);
            for worker in task.workers().cloned().collect::<Vec<_>>() {
                crew::dismiss(draft, &worker);
            }
            done
        }
        Outcome::CleanedUp { notices } => {
            task.worktree = None;
            (progress.prepared, progress.landing) = (false, false);
            if task.merged.is_none() {
                (task.change, task.tests, task.review) = (None, None, None);
            }
            notices.into_iter().for_each(|notice| draft.notice(key, notice));
            "Saved its work and cleaned up".to_owned()
        }
        Outcome::NoRepository
        | Outcome::LocalOnly { .. }
        | Outcome::ChecksFailed { .. }
        | Outcome::Feedback { .. }
        | Outcome::Failed { .. }
        | Outcome::Cancelled => return,
    };
    draft.log(key, &Who::Hub, ActivityKind::Git, done);
}

fn follow(draft: &mut Draft, key: TaskKey, work: &Work, outcome: Outcome) {
    let retry = format!("`muster task retry {key}` tries again.");
    let go_on = |draft: &mut Draft, to| moves::put(draft, key, to, &Who::Hub, "");
    match outcome {
        Outcome::Prepared(Prepared { setup_failure: Some(why), .. }) => {
            flow::hold(draft, key, format!("{why}\n{retry}"), Remedy::Retry);
        }
        Outcome::NoRepository => {
            let why = "A task needs a git repository with a commit, and this folder has none. `muster init` runs \
                       `git init` and makes a first commit.";
            flow::hold(draft, key, why.into(), Remedy::InitRepository);
        }
        Outcome::Inspected { .. } if matches!(work, Work::Restore { .. }) => {
            draft.log(key, &Who::Hub, ActivityKind::Git, "Restored the checkpoint");
        }
        Outcome::Inspected { .. } if matches!(work, Work::Rewind { .. }) => {
            draft.progress_mut(key).rewind = None;
            draft.log(key, &Who::Hub, ActivityKind::Git, "Put the worktree back as the stage had found it");
        }
        Outcome::HandedOff { file, trouble, .. } => pipeline::stages::open(draft, key, file, trouble),
        Outcome::Tested { result, .. } => evidence::take_tests(draft, key, result),
        Outcome::Unstable { change } => {
            let files = text::some_of(&change.since_previous);
            let why = format!(
                "The tests change files each time they run. Changed since the coder finished: {files}. \
                 Have git ignore what the tests write; then {retry}"
            );
            flow::hold(draft, key, why, Remedy::Retry);
        }
        // The tree is the same after all: something wrote to the worktree and took it back.
        Outcome::Changed { .. } | Outcome::HookRewrote { .. } if draft.task(key).column.git_step().is_some() => {
            evidence::set_back(draft, key, "Its files keep changing while git works on them");
        }
        Outcome::Committed { .. } => go_on(draft, Column::ToPush),
        Outcome::Pushed { .. } if draft.task(key).column == Column::ToPush => {
            go_on(draft, if draft.task(key).pull_request.is_some() { Column::ToMerge } else { Column::ToOpenPr });
        }
        Outcome::Opened { .. } => go_on(draft, Column::ToMerge),
        Outcome::LocalOnly { why } => flow::hold(draft, key, git_line::local_only(key, &why), Remedy::Land),
        Outcome::Conflicted { .. } => moves::put(draft, key, Column::Working, &Who::Hub, "to resolve the conflict"),
        Outcome::ChecksFailed { checks } => {
            let checks = text::some_of(checks);
            let why = format!("Checks failed: {checks}. `muster task fix {key}` gives them to a fresh coder; {retry}");
            flow::hold(draft, key, why, Remedy::Fix);
        }
        Outcome::PrClosed => git_line::lose_pull_request(draft, key),
        Outcome::Feedback { text } => {
            let feedback = &mut draft.progress_mut(key).feedback;
            *feedback = format!("{feedback}\n\nFrom the pull request:\n{}", text::quote(&text::shorten(&text, 40_000)));
        }
        Outcome::Failed { why } => fail(draft, key, work, &why),
        Outcome::Cancelled => fail(draft, key, work, "It was cut short."),
        _ => {}
    }
}

fn fail(draft: &mut Draft, key: TaskKey, work: &Work, why: &str) {
    let failure = format!("The hub failed at {}. {}", work.doing(), text::shorten(why.trim_end(), 20_000));
    let progress = draft.progress_mut(key);
    match work {
        Work::WatchPr => progress.watch_failed = true,
        Work::CleanUp => (progress.cleanup_failed, progress.landing) = (true, false),
        _ => {
            let way_out = if progress.errand.is_some() {
                format!("; `muster task stop {key}` gives it up")
            } else {
                String::new()
            };
            let why = format!("{failure}\n`muster task retry {key}` tries again{way_out}.");
            return flow::hold(draft, key, why, Remedy::Retry);
        }
    }
    draft.notice(key, failure);
}
