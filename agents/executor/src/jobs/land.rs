//! Lands a task on the local base, with no pull request.

use anyhow::{Context, Result};
use git2::Oid;
use muster_protocol::CommitId;
use muster_protocol::messages::Outcome;

use super::catch_up::catch_up;
use super::context::JobContext;
use super::{carry, inspect, publish};
use crate::git::base::{self, contains};
use crate::git::fast_forward::fast_forward;

pub fn land(context: &mut JobContext, tree: Oid, commit: Oid) -> Result<Outcome> {
    let (worktree, base) = (context.worktree_on_branch()?, context.base()?);
    let tip = base.local_tip(&worktree.repo).or(base.remote_tip(&worktree.repo));
    let tip = tip.with_context(|| format!("The base {} is gone. Bring it back, then retry.", base.name))?;
    if contains(&worktree.repo, tip, commit) {
        return landed(context, commit);
    }
    if !contains(&worktree.repo, tip, inspect::base_commit(context, &worktree)?) {
        // Landing would bring the remote's commits along, and it may have dropped them since.
        carry::fetch_if_reachable(context)?;
    }
    if let Some(carried) = carry::if_rewritten(context, true)? {
        return Ok(carried);
    }
    if let Some(outcome) = catch_up(context, &worktree, tree, commit, tip)? {
        return Ok(outcome);
    }
    let commit = publish::approved_commit(&worktree, tree, commit)?;
    context.shell().unless_cancelled()?;
    let _lock = context.lock_repository()?;
    if base::current_branch(&context.main.repo).as_ref() == Some(&base.name) {
        fast_forward(&context.main, commit, context.has_own_ok)?;
    } else {
        // A fetch moves a branch only forwards, and not if another worktree has it checked out.
        let refspec = format!("{commit}:refs/heads/{}", base.name);
        context
            .main
            .git(["fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", ".", &refspec])
            .run()?;
    }
    landed(context, commit)
}

fn landed(context: &mut JobContext, commit: Oid) -> Result<Outcome> {
    context.record.landed = Some(commit.to_string());
    context.save()?;
    Ok(Outcome::Merged { commit: CommitId::new(commit) })
}
