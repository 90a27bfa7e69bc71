//! What the outcome of each job means for its task.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who};

use crate::draft::Draft;
use crate::state::TaskRecord;
use crate::{Reply, agents, evidence, flow, git_line, moves, pipeline, terms, text};

const MERGE_SUBJECT: &str = "Merge branch";

pub fn await_checks(draft: &mut Draft, AwaitChecks { key, job, checks }: AwaitChecks) -> Result<Reply, Refusal> {
    if draft.find_even_deleted(key)?.job.as_ref().is_some_and(|current| current.id == job) {
        draft.progress_mut(key).awaited_checks = checks;
    }
    Ok(Reply::Nothing)
}

pub fn finish_job(draft: &mut Draft, FinishJob { key, job: id, outcome }: FinishJob) -> Result<Reply, Refusal> {
    let Some(job) = draft.find_even_deleted(key)?.job.clone().filter(|job| job.id == id) else {
        return Ok(Reply::Nothing);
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
    Ok(Reply::Nothing)
}

fn record(draft: &mut Draft, key: TaskKey, outcome: &Outcome) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    let done = match outcome.clone() {
        Outcome::Prepared(Prepared { base, branch, worktree, test_command, readiness, notices, setup_failure }) => {
            let tests = test_command.as_ref().map_or("no test command was found".into(), |it| format!("tests: `{it}`"));
            let done = format!("Prepared {branch} from {base} in {}; {tests}", worktree.display());
            (task.base, task.branch, task.worktree) = (Some(base), Some(branch), Some(worktree));
            progress.prepared = setup_failure.is_none();
            test_command.into_iter().for_each(|command| terms::adopt(draft, key, command));
            take_readiness(draft, key, readiness);
            notices.into_iter().for_each(|notice| draft.notice(key, notice));
            done
        }
        Outcome::Inspected { change }
        | Outcome::Tested { change, .. }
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
            let (base, branch) = (task.base.clone().unwrap_or_default(), task.branch.clone().unwrap_or_default());
            task.texts
                .iter_mut()
                .for_each(|texts| texts.commit_message = format!("{MERGE_SUBJECT} '{base}' into {branch}"));
            let cause = format!("A merge of {base} into the task's branch is in progress.");
            evidence::take_new_base(draft, key, change, files, &cause);
            done
        }
        Outcome::Carried { change, branch, conflicts } => return take_carried(draft, key, change, branch, conflicts),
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
                agents::dismiss(draft, &worker);
            }
            done
        }
        Outcome::CleanedUp { notices } => {
            task.worktree = None;
            (progress.prepared, progress.landing) = (false, false);
            (progress.readiness, progress.kept_texts, progress.base_output) = Default::default();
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

fn take_readiness(draft: &mut Draft, key: TaskKey, readiness: Readiness) {
    let base = &draft.info.setup.shown.check;
    let is_same = base.commit.as_ref() == Some(&readiness.base_commit)
        && base.commands.test_command == draft.task(key).test_command;
    if base.state == SetupState::Red && is_same {
        let output = base.output.clone();
        draft.progress_mut(key).base_output = output;
    }
    draft.progress_mut(key).readiness = Some(Box::new(readiness));
}

fn take_carried(draft: &mut Draft, key: TaskKey, change: Change, branch: String, conflicts: Vec<String>) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    let base = task.base.clone().unwrap_or_default();
    let mut notice = format!(
        "{base} was rewritten. The task's own change was moved to it, which voids the tests, the review and any OK."
    );
    if let Some(former) = task.branch.replace(branch.clone()).filter(|former| *former != branch) {
        let pull_request = task.pull_request.take().map(|it| format!(" and close {}", it.url)).unwrap_or_default();
        notice += &format!(
            " Its branch is now {branch}, since Muster never force-pushes. Delete {former} on the remote{pull_request}: \
             it holds what was dropped."
        );
    }
    (task.commit, progress.pushed, progress.prepared) = (None, None, false);
    let cause = format!("{base} was rewritten, and the task's change is being moved to it.");
    evidence::take_new_base(draft, key, change, conflicts, &cause);
    // The whole change is committed anew.
    draft.progress_mut(key).kept_texts.take_if(|texts| texts.commit_message.starts_with(MERGE_SUBJECT));
    draft.notice(key, notice);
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
        Outcome::Carried { conflicts, .. } => {
            let to = if conflicts.is_empty() { Column::Testing } else { Column::Working };
            if draft.task(key).column != to {
                moves::put(draft, key, to, &Who::Hub, "the base was rewritten");
            }
            evidence::set_back(draft, key, "Its base keeps being rewritten");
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
