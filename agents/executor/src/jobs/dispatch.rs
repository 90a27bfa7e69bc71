//! Opens the repository for a job, and hands the job to the code that carries it out.

use std::path::PathBuf;

use anyhow::{Result, bail};
use jiff::Timestamp;
use muster_protocol::messages::{Job, Outcome, Task, Work};
use muster_protocol::paths::WorkspaceDir;

use super::context::{ForgeNews, JobContext, WorktreeLost, open_repository};
use super::{
    carry, catch_up, clean_up, commit, feedback, handoff, inspect, land, merge, outage, prepare, publish, queue, ready,
    restore, test, watch,
};
use crate::forge::Unusable;
use crate::git::hook_shims::HookRefusal;
use crate::git::record::{Record, Stage};
use crate::git::worktree::Worktree;
use crate::git::{describe, stale_locks};
use crate::project::trials::Elsewhere;
use crate::shell::{Cancelled, Shell};

/// A job, and all that it needs from the hub.
pub struct JobRequest {
    pub root: PathBuf,
    pub store: WorkspaceDir,
    pub task: Task,
    pub job: Job,
    pub shell: Shell,
    /// From when to when each of the task's workers ran.
    pub worker_times: Vec<[Timestamp; 2]>,
    pub tell: Box<dyn Fn(ForgeNews) + Send>,
    pub elsewhere: Option<Elsewhere>,
}

/// Blocks until the job is over.
pub fn carry_out(request: JobRequest) -> Outcome {
    let work = request.job.work.clone();
    let done = open(request).and_then(|context| match (context, &work) {
        (Some(mut context), _) => run_minding_hooks(&mut context, &work),
        (None, Work::Prepare { .. }) => Ok(Outcome::NoRepository),
        (None, Work::CleanUp) => Ok(Outcome::CleanedUp { notices: Vec::new() }),
        (None, _) => {
            bail!("The project's folder is gone, or is no longer a git repository. Bring it back, then retry.")
        }
    });
    match done {
        Ok(outcome) => outcome,
        Err(error) if error.is::<Cancelled>() => Outcome::Cancelled,
        Err(error) if error.is::<Unusable>() && matches!(work, Work::OpenPr { .. }) => {
            Outcome::LocalOnly { why: error.to_string() }
        }
        Err(error) if error.is::<WorktreeLost>() => Outcome::WorktreeLost { why: describe(&error) },
        Err(error) => match error.downcast_ref::<HookRefusal>() {
            Some(HookRefusal { hook, .. }) if matches!(work, Work::Commit { .. } | Work::Push { .. }) => {
                Outcome::HookRefused { hook: hook.clone(), output: describe(&error) }
            }
            _ => Outcome::Failed { why: describe(&error) },
        },
    }
}

/// `None` if the folder is no repository.
fn open(request: JobRequest) -> Result<Option<JobContext>> {
    let JobRequest { root, store, task, job, shell, worker_times, tell, elsewhere } = request;
    let Some(repo) = open_repository(&root)? else { return Ok(None) };
    let shell = shell.take_turn(&Record::claim(&repo, &task)?.turn_path(&repo))?;
    // The job before may have written it meanwhile.
    let mut record = Record::claim(&repo, &task)?;
    if record.worktree.as_ref().is_some_and(|path| !path.exists()) && task.worktree.iter().any(|it| it.exists()) {
        // It lies inside a project that has moved.
        record.worktree.clone_from(&task.worktree);
        record.save(&repo)?;
    }
    if record.footing.commits.is_empty() && !record.merged {
        record.footing.commits.extend(task.change.iter().map(|change| change.base_commit.to_string()));
    }
    record.tool_times.iter_mut().for_each(|times| times.extend(&worker_times));
    let main = Worktree::of(&root, repo, &shell);
    let mut context = JobContext {
        main,
        store,
        task,
        job: job.id,
        has_own_ok: job.has_own_ok,
        defers_set_up: job.defers_set_up,
        elsewhere,
        settings: shell.settings.clone(),
        record,
        tell,
    };
    ready::remove_decoy(&mut context)?;
    stale_locks::remove(&context.main, context.task.key, &context.record);
    Ok(Some(context))
}

/// A user who mends a hook after a failed step, and retries, is not asked about their own change.
fn run_minding_hooks(context: &mut JobContext, work: &Work) -> Result<Outcome> {
    let hooks = |context: &JobContext| context.worktree().and_then(|worktree| worktree.hooks_digest()).ok();
    if context.record.hooks.is_none() && context.record.stage == Stage::Ready && !work.is_watch() {
        context.record.hooks = hooks(context);
        context.save()?;
    }
    let started = Timestamp::now();
    if matches!(work, Work::Commit { .. } | Work::Push { .. }) {
        ready::set_up_for_hooks(context)?;
    }
    let done = match work {
        Work::Push { .. }
        | Work::OpenPr { .. }
        | Work::Merge { .. }
        | Work::Disarm
        | Work::ReadFeedback { .. }
        | Work::ReadFailedChecks => outage::outlast(context, |context| run(context, work)),
        _ => run(context, work),
    };
    if matches!(work, Work::Prepare { .. } | Work::Restore { .. } | Work::Commit { .. } | Work::Push { .. })
        && let Some(times) = &mut context.record.tool_times
    {
        times.insert([started, Timestamp::now()]);
        context.save()?;
    }
    let failed = done.as_ref().is_err_and(|error| !error.is::<Cancelled>());
    if failed && work.is_git_line() && context.record.hooks == hooks(context) {
        context.record.hooks = None;
        context.save()?;
    }
    done
}

fn run(context: &mut JobContext, work: &Work) -> Result<Outcome> {
    if let Some(carried) = carry::before(context, work)? {
        return Ok(carried);
    }
    match work {
        Work::Commit { .. } | Work::Push { .. } | Work::Land { .. } if !context.record.stacked_on.is_empty() => {
            bail!("The branch holds the work of other tasks, which has yet to land.")
        }
        Work::Prepare { name, containing, layers } => prepare::prepare(context, name, containing, layers),
        Work::Restack { containing, layers } => carry::restack(context, containing, layers),
        Work::CatchUp { tree, commit } => catch_up::unasked(context, tree.parse()?, commit.parse()?),
        Work::Inspect { label } => {
            Ok(Outcome::Inspected { change: inspect::now(context, &context.worktree()?, label)? })
        }
        Work::Test { base_if_red } => test::test(context, *base_if_red),
        Work::Commit { tree, message } => commit::commit(context, tree.parse()?, message),
        Work::Push { tree, commit } => publish::push(context, tree.parse()?, commit.parse()?),
        Work::OpenPr { tree, title, body } => publish::open_pull_request(context, tree.parse()?, title, body),
        Work::WatchPr | Work::WatchBase => watch::watch(context, *work == Work::WatchBase),
        Work::WatchHolds => watch::until_released(context),
        Work::Disarm => queue::withdraw(context),
        Work::Merge { tree, commit } => merge::merge(context, tree.parse()?, commit.parse()?),
        Work::Land { tree, commit } => land::land(context, tree.parse()?, commit.parse()?),
        Work::ReadFeedback { comments_from } => feedback::read(context, Some(comments_from)),
        Work::ReadFailedChecks => feedback::read(context, None),
        Work::CleanUp => clean_up::clean_up(context),
        Work::Restore { checkpoint } => restore::restore(context, *checkpoint),
        Work::Rewind { tree } => restore::rewind(context, tree.as_deref()),
        Work::HandOff { stage, since } => handoff::hand_off(context, *stage, since.as_deref()),
    }
}
