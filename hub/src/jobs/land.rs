//! Lands a task on the local base, with no pull request.

use anyhow::{Context, Result};
use git2::Oid;
use muster_broker::messages::Outcome;

use super::catch_up::catch_up;
use super::site::Site;
use super::{carry, inspect, publish};
use crate::git::base::{self, contains};
use crate::git::worktree::Worktree;

pub fn land(site: &mut Site, tree: Oid, commit: Oid) -> Result<Outcome> {
    let (worktree, base) = (site.worktree_on_branch()?, site.base()?);
    let tip = base.local_tip(&worktree.repo).or(base.remote_tip(&worktree.repo));
    let tip = tip.with_context(|| format!("The base {} is gone. Bring it back, then retry.", base.name))?;
    if contains(&worktree.repo, tip, commit) {
        return landed(site, commit);
    }
    if !contains(&worktree.repo, tip, inspect::base_commit(site, &worktree)?) {
        // Landing would bring the remote's commits along, and it may have dropped them since.
        carry::fetch_if_reachable(site)?;
    }
    if let Some(carried) = carry::if_rewritten(site, true)? {
        return Ok(carried);
    }
    if let Some(outcome) = catch_up(site, &worktree, tree, commit, tip)? {
        return Ok(outcome);
    }
    let commit = publish::approved_commit(&worktree, tree, commit)?;
    site.shell().unless_cancelled()?;
    let _lock = site.lock_repository()?;
    if base::current_branch(&site.main.repo).as_ref() == Some(&base.name) {
        fast_forward(&site.main, commit)?;
    } else {
        // A fetch moves a branch only forwards, and not if another worktree has it checked out.
        let refspec = format!("{commit}:refs/heads/{}", base.name);
        site.main.git(["fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", ".", &refspec]).run()?;
    }
    landed(site, commit)
}

fn landed(site: &mut Site, commit: Oid) -> Result<Outcome> {
    site.record.landed = Some(commit.to_string());
    site.save()?;
    Ok(Outcome::Merged { commit: commit.to_string() })
}

/// git refuses if that would overwrite any file of the user's, an ignored one too.
pub fn fast_forward(checkout: &Worktree, to: Oid) -> Result<()> {
    let safely = ["--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--quiet"];
    let to = to.to_string();
    checkout.run_with_hooks(&checkout.hooks_dir(), ["merge"].into_iter().chain(safely).chain([to.as_str()])).map(drop)
}
