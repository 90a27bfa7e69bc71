//! How a task's pull request stands, and what its end means for the task.

use anyhow::{Context, Result};
use git2::Oid;
use muster_protocol::CommitId;
use muster_protocol::messages::{Outcome, PullRequest};

use super::context::JobContext;
use super::publish;
use crate::forge::{Pull, State, Verdict};
use crate::git::base;

pub fn names(pull: &Pull, verdict: Verdict) -> Vec<String> {
    pull.checks_with(verdict).map(|check| check.name.clone()).collect()
}

pub fn of(context: &JobContext) -> Result<&PullRequest> {
    context.task.pull_request.as_ref().with_context(|| format!("{} has no pull request.", context.task.key))
}

pub fn ended(context: &JobContext, pull: &Pull) -> Result<Option<Outcome>> {
    Ok(match (pull.state, pull.merge_commit.as_deref()) {
        (State::Open, _) => None,
        (State::Closed, _) => Some(Outcome::PrClosed),
        (State::Merged, _) if went_elsewhere(context, pull)? || lacks_later_work(context, pull)? => {
            Some(Outcome::PrClosed)
        }
        (State::Merged, Some(commit)) => Some(Outcome::Merged { commit: commit.into() }),
        // GitHub names none when the commits reached the base by a plain push.
        (State::Merged, None) => Some(Outcome::Merged { commit: CommitId::new(fetch_tip(context)?) }),
    })
}

/// Whether it was merged into another branch. GitHub also changes the target of a base that is renamed or deleted.
fn went_elsewhere(context: &JobContext, pull: &Pull) -> Result<bool> {
    let base = context.base()?;
    match base.remote.as_ref().filter(|_| pull.base_branch != base.name) {
        Some(remote) => Ok(publish::remote_tip(context, remote, &base.name)?.is_some()),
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
