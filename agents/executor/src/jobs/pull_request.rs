//! How a task's pull request stands, and what its end means for the task.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use git2::{Oid, TreeWalkMode, TreeWalkResult};
use jiff::Timestamp;
use muster_protocol::CommitId;
use muster_protocol::messages::{Checks, Outcome, PullRequest};
use muster_protocol::text::{one_line, visible};

use super::context::JobContext;
use crate::forge::{self, Pull, State, Verdict, destination};
use crate::git::record::state_dir;
use crate::git::{base, cautions, some_of};

/// How long after a push "no checks" may only mean "none yet", in a project that is known to have some.
const CHECKS_APPEAR_WITHIN: Duration = Duration::from_secs(120);
/// In any project, the first look after a push is not trusted: one check can pass before the next has appeared.
const SETTLE: Duration = Duration::from_secs(10);
/// With these two, what is told of the checks fits a message.
const MAX_NAMES: usize = 200;
const MAX_NAME_BYTES: usize = 300;

pub fn checks(pull: &Pull) -> Checks {
    fn plain<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        names.into_iter().take(MAX_NAMES).map(|name| one_line(&visible(name), MAX_NAME_BYTES)).collect()
    }
    let [passed, pending, failed] = [Verdict::Passed, Verdict::Pending, Verdict::Failed]
        .map(|verdict| plain(pull.checks_with(verdict).map(|check| &check.name)));
    let is_queued = pull.is_armed && pull.has_queue;
    let holds = if is_queued { vec!["its turn in the merge queue".into()] } else { plain(&pull.holds) };
    Checks { passed, pending, failed, holds, changes_asked_by: plain(&pull.changes_asked_by) }
}

/// As `checks`, and soon after a push also those that may be about to start.
pub fn checks_before_merge(context: &JobContext, pull: &Pull) -> Result<Checks> {
    let mut checks = checks(pull);
    let is_expected = pull.checks.is_empty() && (had_checks(context).exists() || configures_ci(context)?);
    if checks.pending.is_empty()
        && (is_just_published(context) || (is_expected && published_within(context, CHECKS_APPEAR_WITHIN)))
    {
        checks.pending.push("any checks that have yet to start".into());
    }
    if checks.pending.is_empty() && pull.is_undecided {
        checks.pending.push(format!("{} to look at it", context.task.forge().name()));
    }
    Ok(checks)
}

/// A CI service may need no file in the repository. Once it has been seen, every later merge waits for it.
pub fn note_checks(context: &JobContext, pull: &Pull) -> Result<()> {
    if !pull.checks.is_empty() {
        std::fs::write(had_checks(context), "").context("Cannot note that the project has checks")?;
    }
    Ok(())
}

fn had_checks(context: &JobContext) -> PathBuf {
    state_dir(&context.main.repo).join("had-checks")
}

pub fn is_just_published(context: &JobContext) -> bool {
    published_within(context, SETTLE.min(context.settings.timeouts.pr_poll))
}

pub fn published_within(context: &JobContext, time: Duration) -> bool {
    context.record.published_at.is_some_and(|at| Timestamp::now().duration_since(at).unsigned_abs() < time)
}

/// Waits for the next look, which comes sooner after a push.
pub fn pause(context: &JobContext) -> Result<()> {
    let usual = context.settings.timeouts.pr_poll;
    context.shell().pause(if published_within(context, SETTLE) { usual.min(SETTLE / 2) } else { usual })
}

pub fn unless_overdue(context: &JobContext, waited: Duration, awaited: &[String]) -> Result<()> {
    let (limit, names) = (context.settings.timeouts.checks, some_of(awaited));
    ensure!(
        waited <= limit,
        "Gave up after {} seconds (`[timeouts] checks_secs`) of waiting for {names}. Retry to wait on.",
        limit.as_secs()
    );
    Ok(())
}

fn configures_ci(context: &JobContext) -> Result<bool> {
    let (commit, mut found) = (context.task.commit.as_ref().context("The task has no commit.")?.parse()?, false);
    context.main.repo.find_commit(commit)?.tree()?.walk(TreeWalkMode::PreOrder, |folder, entry| {
        let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
        found |= cautions::is_ci_file(&path);
        // CI is configured at the top, or in a hidden folder there.
        if path.starts_with('.') { TreeWalkResult::Ok } else { TreeWalkResult::Skip }
    })?;
    Ok(found)
}

pub fn of(context: &JobContext) -> Result<&PullRequest> {
    context.task.pull_request.as_ref().with_context(|| format!("{} has no pull request.", context.task.key))
}

/// Fails if the remotes now lead away from the task's pull request. A repository's new name is no other place.
pub fn follow_remotes(context: &mut JobContext) -> Result<()> {
    let Some((request, named)) = context.task.pull_request.as_ref().zip(context.task.destination.as_deref()) else {
        return Ok(());
    };
    let now = destination::of_remotes(context.shell(), &context.main.repo, &context.base()?, context.push_remote()?)?;
    if now == *named {
        return Ok(());
    }
    let there = (now.host == named.host)
        .then(|| forge::at(context.shell(), now.clone())?.find(&context.branch()?))
        .transpose()?;
    let (url, noun) = (context.forge()?.state(request)?.request.url, named.forge.request_noun());
    ensure!(
        there.flatten().is_some_and(|pull| pull.request.url == url),
        "Your remotes now lead to {now}, but its {noun} is in {named}. Change them back, or close {url}, and retry."
    );
    context.task.destination = Some(Box::new(now));
    Ok(())
}

pub fn ended(context: &JobContext, pull: &Pull) -> Result<Option<Outcome>> {
    Ok(match (pull.state, pull.merge_commit.as_deref()) {
        (State::Open, _) => None,
        (State::Closed, _) => Some(Outcome::PrClosed),
        (State::Merged, _) if went_elsewhere(context, pull)? || lacks_later_work(context, pull)? => {
            Some(Outcome::PrClosed)
        }
        (State::Merged, Some(commit)) => Some(Outcome::Merged { commit: commit.into() }),
        // A forge names none after a fast-forward.
        (State::Merged, None) => Some(Outcome::Merged { commit: CommitId::new(fetch_tip(context)?) }),
    })
}

/// Whether it was merged into another branch. A forge also changes the target of a base that is renamed or deleted.
fn went_elsewhere(context: &JobContext, pull: &Pull) -> Result<bool> {
    let base = context.base()?;
    match base.remote.as_ref().filter(|_| pull.base_branch != base.name) {
        Some(remote) => Ok(context.remote_tip(remote, &base.name)?.is_some()),
        None => Ok(false),
    }
}

/// Whether it was merged while a coder was still fixing something. That work needs a pull request of its own.
fn lacks_later_work(context: &JobContext, pull: &Pull) -> Result<bool> {
    let (repo, base) = (&context.main.repo, context.base()?);
    let Some(ours) = context.task.commit.as_deref().filter(|ours| *ours != pull.head_commit) else { return Ok(false) };
    let (ours, merged): (Oid, Oid) = (ours.parse()?, pull.head_commit.parse()?);
    if repo.find_commit(merged).is_err() {
        // Someone else has pushed to the branch, which may be gone by now.
        let remote = base.remote.as_ref().context("The repository no longer has a remote.")?;
        let _lock = context.lock_repository()?;
        base::fetch(context.shell(), &context.main.path, remote, &pull.head_commit)?;
    }
    let mut later = repo.revwalk()?;
    later.push(ours)?;
    base.remote_tip(repo).into_iter().chain([merged]).try_for_each(|landed| later.hide(landed))?;
    let later: Vec<_> = later.map(|commit| repo.find_commit(commit?)).collect::<Result<_, _>>()?;
    let merged = repo.find_commit(merged)?;
    // A merge of the base adds no work, and neither does a commit that was rebased into what was merged.
    for commit in later.iter().filter(|commit| commit.parent_count() == 1) {
        let mut picked = repo.cherrypick_commit(commit, &merged, 0, None)?;
        if picked.has_conflicts() || picked.write_tree_to(repo)? != merged.tree_id() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn fetch_tip(context: &JobContext) -> Result<Oid> {
    let base = context.base()?;
    context.fetch(&base)?;
    base.remote_tip(&context.main.repo).with_context(|| format!("No remote has the base {}.", base.name))
}
