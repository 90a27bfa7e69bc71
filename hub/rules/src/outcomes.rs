//! What the outcome of each job means for its task.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who};

use crate::state::{TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{Reply, agents, briefs, evidence, forge, git_line, life, pipeline, stack, terms, text};

pub fn finish_job(tx: &mut Transaction, FinishJob { key, job: id, outcome }: FinishJob) -> Result<Reply, Refusal> {
    let Some(job) = tx.find_even_deleted(key)?.job.clone().filter(|job| job.id == id) else {
        return Ok(Reply::Nothing);
    };
    let TaskRecord { task, progress } = tx.edit_task(key);
    task.job = None;
    forge::note_end_of_job(progress, &job, &outcome);
    let has_failed = matches!(outcome, Outcome::Failed { .. } | Outcome::WorktreeLost { .. } | Outcome::Cancelled);
    if !job.cancelled && !has_failed && progress.requests.work().as_ref() == Some(&job.work) {
        (progress.requests.job, progress.requests.comments_from) = Default::default();
    }
    // What happened in the world is recorded whatever the user has done meanwhile. Only what was wanted moves the task.
    let head = |task: &Task| (task.commit.clone(), task.pull_request.clone());
    let checked = head(tx.task(key));
    record(tx, key, &job.work, &outcome);
    if head(tx.task(key)) != checked {
        tx.task_mut(key).checks = None;
    }
    if !job.cancelled {
        follow(tx, key, &job.work, outcome);
    }
    Ok(Reply::Nothing)
}

fn record(tx: &mut Transaction, key: TaskKey, work: &Work, outcome: &Outcome) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    let is_unasked = matches!(work, Work::CatchUp { .. });
    let done = match outcome.clone() {
        Outcome::Prepared(prepared) => {
            let Prepared {
                base,
                branch,
                worktree,
                test_command,
                readiness,
                destination,
                stacked_on,
                notices,
                setup_failure,
            } = prepared;
            if task.pull_request.is_none() && task.approval.is_none() {
                task.destination = destination;
            }
            let below: String = stacked_on.iter().map(|layer| format!(" and {}", layer.key)).collect();
            task.stacked_on = stacked_on;
            let tests = test_command.as_ref().map_or("no test command was found".into(), |it| format!("tests: `{it}`"));
            let done = format!("Prepared {branch} from {base}{below} in {}; {tests}", worktree.display());
            (task.base, task.branch, task.worktree) = (Some(base), Some(branch), Some(worktree));
            progress.environment.prepared = setup_failure.is_none();
            test_command.into_iter().for_each(|command| terms::adopt(tx, key, command));
            take_readiness(tx, key, readiness);
            notices.into_iter().for_each(|notice| tx.notice(key, notice));
            done
        }
        Outcome::Inspected { change }
        | Outcome::Tested { change, .. }
        | Outcome::HandedOff { change, .. }
        | Outcome::Changed { change } => return evidence::take_change(tx, key, change),
        Outcome::HookRewrote { change } => return take_rewrite_by_hook(tx, key, change),
        Outcome::BaseMerged { change, commit } => {
            task.commit = Some(commit);
            evidence::take_moved_base(tx, key, change);
            if is_unasked {
                life::advance(tx, key, Trigger::NeedsPush, "the base was merged in");
            }
            "The base had moved, and the branch took it in without conflict".to_owned()
        }
        Outcome::Conflicted { change, files } => {
            let done = format!("The base has moved, and conflicts in {}", text::some_of(&files));
            let (base, message) = (task.base.clone().unwrap_or_default(), briefs::merge_message(task));
            task.texts.iter_mut().for_each(|texts| texts.commit_message.clone_from(&message));
            let cause = format!("A merge of {base} into the task's branch is in progress.");
            let unasked = format!("Gave a git-coder its conflict with {base} in {}", text::some_of(&files));
            evidence::take_new_base(tx, key, change, files, &cause);
            if is_unasked {
                return tx.log(key, &Who::Hub, ActivityKind::Unasked, unasked);
            }
            done
        }
        Outcome::Carried(carried) if matches!(work, Work::Restack { .. }) => return stack::take(tx, key, carried),
        Outcome::Carried(carried) => return take_carried(tx, key, carried),
        Outcome::LayersConflict => {
            if let Work::Prepare { layers, .. } | Work::Restack { layers, .. } = work {
                progress.conflicting_layers.clone_from(layers);
            }
            "The tasks below it conflict with each other or with the base, so it waits for them".to_owned()
        }
        Outcome::Committed { commit } => {
            progress.notes.hook_refusal.clear();
            format!("Committed {}", text::short_id(task.commit.insert(commit)))
        }
        Outcome::Pushed { commit } => {
            // It is another commit of the same tree if the user has reworded the one that the hub made.
            (task.commit, progress.pushed) = (Some(commit.clone()), Some(commit));
            format!("Pushed {}", task.branch.as_deref().unwrap_or_default())
        }
        Outcome::Opened { pull_request } => format!("Opened {}", task.pull_request.insert(pull_request).url),
        Outcome::Rerouted { destination } => return forge::reroute(tx, key, destination),
        Outcome::Held { checks, .. } => return task.checks = Some(checks),
        Outcome::Disarmed { was_armed: true } => format!("Withdrew it from {}'s merge queue", task.forge().name()),
        Outcome::PrClosed => {
            let noun = task.forge().request_noun();
            let url = task.pull_request.take().map(|closed| closed.url).unwrap_or_default();
            return tx
                .notice(key, format!("The {noun} {url} was closed, or merged without this change reaching the base."));
        }
        Outcome::Merged { commit } => {
            let done =
                format!("Merged into {} as {}", task.base.as_deref().unwrap_or_default(), text::short_id(&commit));
            task.merged = Some(commit);
            task.notices.clear();
            (progress.stall.hold, progress.requests) = Default::default();
            for worker in task.workers().cloned().collect::<Vec<_>>() {
                agents::stop(tx, &worker);
            }
            done
        }
        Outcome::CleanedUp { notices } => {
            task.worktree = None;
            progress.environment.prepared = false;
            (progress.environment.readiness, progress.notes.kept_texts, progress.environment.base_output) =
                Default::default();
            if task.merged.is_none() {
                (task.change, task.tests, task.review) = (None, None, None);
            }
            notices.into_iter().for_each(|notice| tx.notice(key, notice));
            "Saved its work and cleaned up".to_owned()
        }
        Outcome::NoRepository
        | Outcome::LocalOnly { .. }
        | Outcome::ChecksFailed { .. }
        | Outcome::HookRefused { .. }
        | Outcome::BaseMoved
        | Outcome::Released
        | Outcome::Disarmed { was_armed: false }
        | Outcome::Feedback { .. }
        | Outcome::Failed { .. }
        | Outcome::WorktreeLost { .. }
        | Outcome::Cancelled => return,
    };
    tx.log(key, &Who::Hub, ActivityKind::Git, done);
}

/// A hook that edits only files of the change is taken for a formatter. Tests and a review follow either way.
fn take_rewrite_by_hook(tx: &mut Transaction, key: TaskKey, change: Change) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    let is_in_change = |path: &str| task.change.iter().flat_map(|known| &known.files).any(|file| file.path == path);
    let is_reformatted = |file: &ChangedFile| file.mark == Mark::Modified && is_in_change(&file.path);
    if change.since_previous.len() < Change::MAX_FILES && change.since_previous.iter().all(is_reformatted) {
        progress.notes.kept_texts = task.texts.clone().map(Box::new);
        let files = text::some_of(change.since_previous.iter().map(|file| &file.path));
        tx.log(key, &Who::Hub, ActivityKind::Unasked, format!("A commit hook reformatted {files}"));
    } else {
        progress.needs_own_approval = true;
        tx.caveat(
            key,
            "A commit hook rewrote files beyond the change, so no commit was kept. The result needs your OK.".into(),
        );
    }
    evidence::take_change(tx, key, change);
}

fn take_readiness(tx: &mut Transaction, key: TaskKey, readiness: Readiness) {
    let base = &tx.info.setup.shown.check;
    let is_same =
        base.commit.as_ref() == Some(&readiness.base_commit) && base.commands.test_command == tx.task(key).test_command;
    if base.state == SetupState::Red && is_same {
        let output = base.output.clone();
        tx.progress_mut(key).environment.base_output = output;
    }
    tx.progress_mut(key).environment.readiness = Some(Box::new(readiness));
}

fn take_carried(tx: &mut Transaction, key: TaskKey, Carried { change, branch, conflicts, stacked_on, .. }: Carried) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    task.stacked_on = stacked_on;
    let (base, merge_message) = (task.base.clone().unwrap_or_default(), briefs::merge_message(task));
    let mut notice = format!(
        "{base} was rewritten. The task's own change was moved to it, and the earlier tests, review and OK were set aside."
    );
    if let Some(former) = task.branch.replace(branch.clone()).filter(|former| *former != branch) {
        let pull_request = task.pull_request.take().map(|it| format!(" and close {}", it.url)).unwrap_or_default();
        notice += &format!(
            " Its branch is now {branch}, since Muster never force-pushes. Delete {former} on the remote{pull_request}: \
             it holds what was dropped."
        );
    }
    (task.commit, progress.pushed, progress.environment.prepared) = (None, None, false);
    let cause = format!("{base} was rewritten, and the task's change is being moved to it.");
    evidence::take_new_base(tx, key, change, conflicts, &cause);
    // The whole change is committed anew.
    tx.progress_mut(key).notes.kept_texts.take_if(|texts| texts.commit_message == merge_message);
    tx.notice(key, notice);
}

fn follow(tx: &mut Transaction, key: TaskKey, work: &Work, outcome: Outcome) {
    match outcome {
        Outcome::Prepared(Prepared { setup_failure: Some(why), .. }) => life::hold_as_failed(tx, key, why),
        Outcome::NoRepository => life::hold(tx, key, Wait::NoRepository),
        Outcome::Inspected { .. } if matches!(work, Work::Restore { .. }) => {
            tx.log(key, &Who::Hub, ActivityKind::Git, "Restored the checkpoint");
        }
        Outcome::Inspected { .. } if matches!(work, Work::Rewind { .. }) => {
            tx.progress_mut(key).pipeline.rewind = None;
            tx.log(key, &Who::Hub, ActivityKind::Git, "Put the worktree back as the stage had found it");
        }
        Outcome::HandedOff { file, trouble, .. } => pipeline::stages::open(tx, key, file, trouble),
        Outcome::Tested { result, .. } => evidence::take_tests(tx, key, result),
        Outcome::Inspected { .. } | Outcome::BaseMoved if matches!(work, Work::CatchUp { .. } | Work::WatchBase) => {
            let has_moved = outcome == Outcome::BaseMoved;
            tx.progress_mut(key).phase.shipping_mut().into_iter().for_each(|shipping| shipping.is_behind = has_moved);
        }
        Outcome::HookRefused { hook, output } => {
            let output = text::shorten(output.trim_end(), 20_000);
            tx.progress_mut(key).notes.hook_refusal.clone_from(&output);
            life::hold(tx, key, Wait::HookRefused { hook, output });
        }
        Outcome::Carried(_) if matches!(work, Work::Restack { .. }) => {}
        Outcome::Carried(Carried { conflicts, .. }) => {
            let trigger = if conflicts.is_empty() { Trigger::NeedsTests } else { Trigger::Conflict };
            life::advance(tx, key, trigger, "the base was rewritten");
            evidence::set_back(tx, key, "Its base keeps being rewritten");
        }
        // The tree is the same after all: something wrote to the worktree and took it back.
        Outcome::Changed { .. } | Outcome::HookRewrote { .. } if tx.task(key).column.git_step().is_some() => {
            evidence::set_back(tx, key, "Its files keep changing while git works on them");
        }
        Outcome::Committed { .. } => life::advance(tx, key, Trigger::Committed, ""),
        Outcome::Pushed { .. } => {
            let has_pull_request = tx.task(key).pull_request.is_some();
            life::advance(tx, key, Trigger::Pushed { has_pull_request }, "");
        }
        Outcome::Opened { .. } => life::advance(tx, key, Trigger::PullRequestOpened, ""),
        Outcome::LocalOnly { why } => life::hold(tx, key, Wait::CannotPublish { why }),
        Outcome::Conflicted { .. } => life::advance(tx, key, Trigger::Conflict, "to resolve the conflict"),
        Outcome::ChecksFailed { checks } => life::hold(tx, key, Wait::ChecksFailed { checks }),
        Outcome::PrClosed => git_line::lose_pull_request(tx, key),
        Outcome::BaseMerged { .. } if matches!(work, Work::Merge { .. }) => forge::count_rerun(tx, key),
        Outcome::Feedback { text, left_out } => forge::take_feedback(tx, key, &text, &left_out),
        Outcome::Failed { why } => fail(tx, key, work, &why, false),
        Outcome::WorktreeLost { why } => fail(tx, key, work, &why, true),
        Outcome::Cancelled => fail(tx, key, work, "It was cut short.", false),
        _ => {}
    }
}

fn fail(tx: &mut Transaction, key: TaskKey, work: &Work, why: &str, is_worktree_lost: bool) {
    let failure = format!("The hub failed at {}. {}", work.doing(), text::shorten(why.trim_end(), 20_000));
    let progress = tx.progress_mut(key);
    match work {
        Work::WatchPr | Work::WatchBase => progress.stall.watch_failed = true,
        // The task is as ready as it was, and its landing takes the base in.
        Work::CatchUp { .. } if !is_worktree_lost => progress.stall.catch_up_failed = true,
        Work::Disarm => return forge::warn_that_it_stays_armed(tx, key, &failure),
        Work::CleanUp => progress.stall.cleanup_failed = true,
        _ if is_worktree_lost => return life::hold(tx, key, Wait::WorktreeLost { why: failure }),
        _ => {
            let can_give_up = progress.requests.job.is_some();
            return life::hold(tx, key, Wait::Failed { why: failure, can_give_up });
        }
    }
    tx.notice(key, failure);
}
