//! Moves a task's own change to a base that was rewritten, so that what the base dropped does not come back with it.

use anyhow::{Context, Result};
use git2::Oid;
use muster_broker::messages::{Outcome, Work};

use super::site::Site;
use super::{clean_up, inspect, starting_point};
use crate::git::base::{self, contains};
use crate::git::record::Carry;
use crate::git::worktree::{NO_HOOKS, Worktree};
use crate::git::{checkpoints, describe, ignored};

/// Gives an outcome if the change had to be moved, which then takes the place of `work`.
pub fn before(site: &mut Site, work: &Work) -> Result<Option<Outcome>> {
    if let Some(carry) = site.record.carry.clone().filter(|carry| carry.job == site.job || !carry.is_done) {
        // The hub died during the move, or before the board heard of it.
        if takes_part(work) {
            return finish(site, &site.worktree()?, carry).map(Some);
        }
    }
    match work {
        Work::Test { .. } | Work::Commit { .. } => if_rewritten(site, false),
        Work::Push { .. } | Work::OpenPr { .. } => {
            fetch_if_reachable(site)?;
            if_rewritten(site, false)
        }
        // A merge and a landing first look whether the task has landed already.
        _ => Ok(None),
    }
}

fn takes_part(work: &Work) -> bool {
    use Work::{Commit, Land, Merge, OpenPr, Push, Test};
    matches!(work, Test { .. } | Commit { .. } | Push { .. } | OpenPr { .. } | Merge { .. } | Land { .. })
}

/// A step that needs the remote says for itself that it cannot be reached.
pub fn fetch_if_reachable(site: &Site) -> Result<()> {
    if let Err(error) = site.fetch(&site.base()?) {
        tracing::debug!("{}: the base was not fetched: {}", site.task.key, describe(&error));
    }
    site.shell().unless_cancelled()
}

pub fn if_rewritten(site: &mut Site, lands_locally: bool) -> Result<Option<Outcome>> {
    let (worktree, base) = (site.worktree()?, site.base()?);
    let (repo, built_on) = (&worktree.repo, inspect::base_commit(site, &worktree)?);
    let Some(onto) = site.record.footing.rewritten(repo, &base, built_on, lands_locally) else {
        let known = site.record.footing.clone();
        site.record.footing.note(repo, &base, built_on);
        return if site.record.footing == known { Ok(None) } else { site.save().map(|()| None) };
    };
    let worktree = site.worktree_on_branch()?;
    site.shell().unless_cancelled()?;
    let tree = inspect::snapshot(site, &worktree)?;
    checkpoints::save(&worktree, &site.record, tree, "before the move to a rewritten base")?;
    // Muster never force-pushes.
    let is_published = site.record.pushed.iter().filter_map(|it| it.parse().ok()).any(|it| !contains(repo, onto, it));
    let branch =
        if is_published { starting_point::free_branch(&site.main, &base, &site.branch()?)? } else { site.branch()? };
    let from = site.record.footing.base_commits(repo, &base).iter().map(Oid::to_string).collect();
    let carry = Carry { job: site.job, tree: tree.to_string(), from, onto: onto.to_string(), branch, is_done: false };
    site.record.carry = Some(carry.clone());
    site.save()?;
    finish(site, &worktree, carry).map(Some)
}

fn finish(site: &mut Site, worktree: &Worktree, carry: Carry) -> Result<Outcome> {
    let mut kept = None;
    if !carry.is_done {
        let moved =
            move_files(site, worktree, &carry).and_then(|kept| move_branch(site, worktree, &carry).map(|()| kept));
        kept = moved.context("The base was rewritten, and the task's change could not be moved to it")?;
    }
    let mut change = inspect::now(site, worktree, "moved to a rewritten base")?;
    change.cautions.extend(kept);
    Ok(Outcome::Carried { change, branch: carry.branch, conflicts: worktree.unmerged()? })
}

/// Gives a notice if ignored files had to make way.
fn move_files(site: &Site, worktree: &Worktree, carry: &Carry) -> Result<Option<String>> {
    let git = |args: &[&str]| worktree.git(["-c", NO_HOOKS, "-c", "rerere.enabled=false"]).args(args);
    let present = inspect::snapshot(site, worktree)?;
    checkpoints::save(worktree, &site.record, present, "during the move to a rewritten base")?;
    let in_the_way = ignored::in_the_way(worktree, &site.record, worktree.tree_of(carry.onto.parse()?)?)?;
    let kept = clean_up::keep(&site.store, site.task.key, &worktree.path, &in_the_way)?;
    if base::merge_head(&worktree.repo).is_some() {
        git(&["merge", "--quit"]).run()?;
    }
    git(&["read-tree", "--reset", &present.to_string()]).run()?;
    git(&["read-tree", "--reset", "-u", &carry.tree]).run()?;
    git(&["update-index", "-q", "--refresh"]).run()?;
    let merge = git(&["merge-recursive"]).args(&carry.from).args(["--", &carry.tree, &carry.onto]).output()?;
    if !merge.status.success() && worktree.unmerged()?.is_empty() {
        return Err(merge.failure());
    }
    Ok(kept)
}

fn move_branch(site: &mut Site, worktree: &Worktree, carry: &Carry) -> Result<()> {
    let git = |args: &[&str]| worktree.git(["-c", NO_HOOKS]).args(args).run();
    let (_lock, former) = (site.lock_repository()?, site.branch()?);
    let reference = format!("refs/heads/{}", carry.branch);
    git(&["update-ref", "-m", "muster: the base was rewritten", &reference, &carry.onto])?;
    if former != carry.branch {
        git(&["symbolic-ref", "HEAD", &reference])?;
        git(&["update-ref", "-d", &format!("refs/heads/{former}")])?;
        site.record.pushed.clear();
    }
    worktree.update_submodules()?;
    let base = site.base()?;
    site.record.footing.start_at(&worktree.repo, &base, carry.onto.parse()?);
    site.record.branch = Some(carry.branch.clone());
    site.record.carry = Some(Carry { is_done: true, ..carry.clone() });
    site.save()
}
