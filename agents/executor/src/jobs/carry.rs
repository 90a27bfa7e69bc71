//! Moves a task's own change, and nothing below it, to another commit: a rewritten base, or that of a new stack.

use anyhow::{Context, Result};
use git2::Oid;
use muster_protocol::messages::{Carried, Layer, Outcome, Work};
use muster_protocol::{CommitId, TreeId};

use super::context::JobContext;
use super::{inspect, kept, starting_point};
use crate::git::base::{self, contains};
use crate::git::record::Carry;
use crate::git::worktree::Worktree;
use crate::git::{checkpoints, describe, floor, ignored};

/// Gives an outcome if the change had to be moved, which then takes the place of `work`.
pub fn before(context: &mut JobContext, work: &Work) -> Result<Option<Outcome>> {
    if let Some(carry) = context.record.carry.clone().filter(|carry| carry.job == context.job || !carry.is_done) {
        // The hub died during the move, or before the board heard of it.
        if takes_part(work) {
            return finish(context, &context.worktree()?, carry).map(Some);
        }
    }
    match work {
        Work::Test { .. } | Work::Commit { .. } => if_rewritten(context, false),
        Work::Push { .. } | Work::OpenPr { .. } => {
            fetch_if_reachable(context)?;
            if_rewritten(context, false)
        }
        // A merge and a landing first look whether the task has landed already.
        _ => Ok(None),
    }
}

fn takes_part(work: &Work) -> bool {
    use Work::{CatchUp, Commit, Land, Merge, OpenPr, Push, Restack, Test};
    matches!(
        work,
        Test { .. }
            | Commit { .. }
            | Push { .. }
            | OpenPr { .. }
            | Merge { .. }
            | Land { .. }
            | Restack { .. }
            | CatchUp { .. }
    )
}

/// A step that needs the remote says for itself that it cannot be reached.
pub fn fetch_if_reachable(context: &JobContext) -> Result<()> {
    if let Err(error) = context.fetch(&context.base()?) {
        tracing::debug!("{}: the base was not fetched: {}", context.task.key, describe(&error));
    }
    context.shell().unless_cancelled()
}

pub fn if_rewritten(context: &mut JobContext, lands_locally: bool) -> Result<Option<Outcome>> {
    // A stacked task follows the tasks below it.
    if !context.record.stacked_on.is_empty() {
        return Ok(None);
    }
    let (worktree, base) = (context.worktree()?, context.base()?);
    let (repo, built_on) = (&worktree.repo, inspect::base_commit(context, &worktree)?);
    let Some(onto) = context.record.footing.rewritten(repo, &base, built_on, lands_locally) else {
        let known = context.record.footing.clone();
        context.record.footing.note(repo, &base, built_on);
        return if context.record.footing == known { Ok(None) } else { context.save().map(|()| None) };
    };
    begin(context, onto, Vec::new(), true).map(Some)
}

pub fn restack(context: &mut JobContext, containing: &[CommitId], layers: &[Layer]) -> Result<Outcome> {
    fetch_if_reachable(context)?;
    context.follow_base()?;
    if let Some(carried) = if_rewritten(context, false)? {
        return Ok(carried);
    }
    let (repo, base) = (&context.main.repo, context.base()?);
    let tip = starting_point::start_commit(repo, &base, containing, &mut Vec::new())?;
    match floor::make(repo, tip, layers)? {
        Some(onto) => begin(context, onto, layers.to_vec(), false),
        None => Ok(Outcome::LayersConflict),
    }
}

fn begin(context: &mut JobContext, onto: Oid, stacked_on: Vec<Layer>, is_after_rewrite: bool) -> Result<Outcome> {
    let (worktree, base) = (context.worktree_on_branch()?, context.base()?);
    let repo = &worktree.repo;
    context.shell().unless_cancelled()?;
    let tree = inspect::snapshot(context, &worktree)?;
    checkpoints::save(&worktree, &context.record, tree, "before the move to a new base")?;
    // Muster never force-pushes.
    let is_published =
        context.record.pushed.iter().filter_map(|it| it.parse().ok()).any(|it| !contains(repo, onto, it));
    let branch = if is_published {
        starting_point::free_branch(&context.main, &base, &context.branch()?)?
    } else {
        context.branch()?
    };
    let from = context.record.footing.base_commits(repo, &base).iter().map(Oid::to_string).collect();
    let carry = Carry {
        job: context.job,
        tree: tree.to_string(),
        from,
        onto: onto.to_string(),
        branch,
        stacked_on,
        is_after_rewrite,
        is_done: false,
    };
    context.record.carry = Some(carry.clone());
    context.save()?;
    finish(context, &worktree, carry)
}

fn finish(context: &mut JobContext, worktree: &Worktree, carry: Carry) -> Result<Outcome> {
    let mut kept = None;
    if !carry.is_done {
        let moved = move_files(context, worktree, &carry)
            .and_then(|kept| move_branch(context, worktree, &carry).map(|()| kept));
        kept = moved.context("The task's change could not be moved to its new base")?;
    }
    let mut change = inspect::now(context, worktree, "moved to a new base")?;
    change.cautions.extend(kept);
    let conflicts = worktree.unmerged()?;
    let is_plain = conflicts.is_empty()
        && plain_result(worktree, &carry).ok().flatten().map(TreeId::new).as_ref() == Some(&change.tree);
    let plainly_from = (is_plain && !carry.is_after_rewrite).then(|| TreeId::new(&carry.tree));
    Ok(Outcome::Carried(Carried {
        change,
        branch: carry.branch,
        conflicts,
        stacked_on: carry.stacked_on,
        plainly_from,
    }))
}

/// What the move gives without any merge driver, and without anyone's edits meanwhile.
fn plain_result(worktree: &Worktree, carry: &Carry) -> Result<Option<Oid>> {
    let [from] = &carry.from[..] else { return Ok(None) };
    floor::carry(&worktree.repo, carry.tree.parse()?, from.parse()?, worktree.tree_of(carry.onto.parse()?)?)
}

/// Gives a notice if ignored files had to make way.
fn move_files(context: &JobContext, worktree: &Worktree, carry: &Carry) -> Result<Option<String>> {
    let git = |args: &[&str]| worktree.git(["-c", "rerere.enabled=false"]).args(args);
    let present = inspect::snapshot(context, worktree)?;
    checkpoints::save(worktree, &context.record, present, "during the move to a new base")?;
    let in_the_way = ignored::in_the_way(worktree, &context.record, worktree.tree_of(carry.onto.parse()?)?)?;
    let kept = kept::keep(&context.store, context.task.key, &worktree.path, &in_the_way)?;
    if base::merge_head(&worktree.repo).is_some() {
        git(&["merge", "--quit"]).run()?;
    }
    git(&["read-tree", "--reset", &present.to_string()]).run()?;
    git(&["read-tree", "--reset", "-u", &carry.tree]).run()?;
    git(&["update-index", "-q", "--refresh"]).run()?;
    let (name, value) = worktree.stay_out_of_foreign_repositories()?;
    let merge =
        git(&["merge-recursive"]).env(name, value).args(&carry.from).args(["--", &carry.tree, &carry.onto]).output()?;
    if !merge.status.success() && worktree.unmerged()?.is_empty() {
        return Err(merge.failure());
    }
    Ok(kept)
}

fn move_branch(context: &mut JobContext, worktree: &Worktree, carry: &Carry) -> Result<()> {
    let git = |args: &[&str]| worktree.git(args.iter().copied()).run();
    let (_lock, former) = (context.lock_repository()?, context.branch()?);
    let reference = format!("refs/heads/{}", carry.branch);
    git(&["update-ref", "-m", "muster: moved to a new base", &reference, &carry.onto])?;
    if former != carry.branch {
        git(&["symbolic-ref", "HEAD", &reference])?;
        git(&["update-ref", "-d", &format!("refs/heads/{former}")])?;
        context.record.pushed.clear();
    }
    worktree.update_submodules(carry.onto.parse()?)?;
    let base = context.base()?;
    context.record.footing.start_at(&worktree.repo, &base, carry.onto.parse()?);
    (context.record.branch, context.record.stacked_on) = (Some(carry.branch.clone()), carry.stacked_on.clone());
    context.record.carry = Some(Carry { is_done: true, ..carry.clone() });
    context.save()
}
