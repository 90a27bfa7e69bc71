//! Puts a checkpoint's content back in a task's worktree.

use anyhow::{Context, Result, bail};
use git2::{Commit, Oid};
use muster_protocol::messages::{Outcome, Prepared};

use super::context::JobContext;
use super::{inspect, kept, prepare};
use crate::git::worktree::Worktree;
use crate::git::{base, checkpoints, ignored};

pub fn restore(context: &mut JobContext, wanted: Option<u32>) -> Result<Outcome> {
    let key = context.task.key;
    let saved = checkpoints::list(&context.main.repo, &context.record)?;
    // After a crash or a failure, the latest may be what that try saved.
    let is_unfinished = saved.last().is_some_and(|latest| Some(latest.number) == context.record.saved_by_restore);
    let tried = context.record.restoring.filter(|&(job, _)| job == context.job || is_unfinished);
    let chosen_before = tried.map(|(_, number)| number);
    let latest = saved.iter().rfind(|checkpoint| !checkpoint.label.starts_with(checkpoints::LATE));
    let number = wanted.or(chosen_before).or(latest.map(|latest| latest.number));
    if let Some(number) = number.filter(|&number| !saved.iter().any(|checkpoint| checkpoint.number == number)) {
        bail!("{key} has no checkpoint {number}. Choose one from its list of checkpoints.");
    }
    context.record.restoring = number.map(|number| (context.job, number));
    context.save()?;

    let mut cautions = Vec::new();
    if context.worktree().is_err()
        && let Outcome::Prepared(Prepared { setup_failure, .. }) = prepare::prepare(context, &key.lower(), &[], &[])?
    {
        cautions.extend(setup_failure);
    }
    if let Some(cause) = context.record.lost.take().filter(|_| saved.is_empty()) {
        context.save()?;
        bail!(cause);
    }
    let worktree = context.worktree_on_branch()?;
    let mut label = "restored".to_owned();
    if let Some(number) = number {
        let checkpoint =
            worktree.repo.find_reference(&checkpoints::reference(&context.record, number))?.peel_to_commit()?;
        let present = inspect::snapshot(context, &worktree)?;
        let latest = |context: &JobContext| {
            checkpoints::list(&context.main.repo, &context.record).map(|all| all.last().map(|it| it.number))
        };
        let before = latest(context)?;
        inspect::checkpoint(context, &worktree, present, &format!("before restoring checkpoint {number}"))?;
        context.record.saved_by_restore =
            latest(context)?.filter(|now| Some(*now) != before).or(context.record.saved_by_restore);
        context.save()?;
        cautions.extend(put_back(context, &worktree, present, &checkpoint)?);
        label = format!("restored from checkpoint {number}");
    }
    let mut change = inspect::now(context, &worktree, &label)?;
    change.cautions.extend(cautions);
    Ok(Outcome::Inspected { change })
}

/// Goes back to the checkpoint that holds `tree`, or without one to the base.
pub fn rewind(context: &mut JobContext, tree: Option<&str>) -> Result<Outcome> {
    let key = context.task.key;
    if let Some(tree) = tree {
        let saved = checkpoints::list(&context.main.repo, &context.record)?
            .into_iter()
            .rfind(|checkpoint| *checkpoint.tree == *tree);
        let lost = || format!("The stage's checkpoint is gone.  Resume the pipeline of {key} from its first stage.");
        return restore(context, Some(saved.with_context(lost)?.number));
    }
    let worktree = context.worktree_on_branch()?;
    let present = inspect::snapshot(context, &worktree)?;
    inspect::checkpoint(context, &worktree, present, "before going back to the base")?;
    let base = worktree.repo.find_commit(inspect::base_commit(context, &worktree)?)?;
    let cautions = put_back(context, &worktree, present, &base)?;
    let mut change = inspect::now(context, &worktree, "back at the base")?;
    change.cautions.extend(cautions);
    Ok(Outcome::Inspected { change })
}

/// Gives cautions if ignored files had to make way, or if the checkpoint undoes work on the base.
fn put_back(context: &JobContext, worktree: &Worktree, present: Oid, checkpoint: &Commit) -> Result<Vec<String>> {
    // A merge is in progress afterwards only if that is what was saved.
    if base::merge_head(&worktree.repo).is_some() {
        worktree.git(["merge", "--quit"]).run()?;
    }
    if checkpoint.parent_count() == 2 && checkpoint.parent_id(0)? == worktree.head()? {
        worktree.resume_merge(checkpoint.parent_id(1)?)?;
    }
    let carried = on_newer_base(context, worktree, checkpoint, inspect::base_commit(context, worktree)?)?;
    let wanted = carried.unwrap_or(checkpoint.tree_id());
    let in_the_way = ignored::in_the_way(worktree, &context.record, wanted)?;
    let kept = kept::keep(&context.store, context.task.key, &worktree.path, &in_the_way)?;
    // With every present file in the index, git also removes those that the checkpoint lacks.
    worktree.git(["read-tree", "--reset", &present.to_string()]).run()?;
    worktree.git(["read-tree", "--reset", "-u", &wanted.to_string()]).run()?;
    context.lock_repository().and_then(|_lock| worktree.update_submodules(inspect::base_commit(context, worktree)?))?;
    let undoes =
        "The checkpoint conflicts with newer work on the base. It is restored as it was, which undoes that work.";
    Ok(kept.into_iter().chain(carried.is_none().then(|| undoes.into())).collect())
}

/// The checkpoint's tree with what the branch has gained from the base since, unless the two conflict.
fn on_newer_base(context: &JobContext, worktree: &Worktree, checkpoint: &Commit, base: Oid) -> Result<Option<Oid>> {
    let repo = &worktree.repo;
    let own_base = context.record.footing.below(repo, &context.base()?, checkpoint.id()).first().copied();
    let is_still_base = |commit| {
        context.base().is_ok_and(|it| it.newest_tip(repo).is_some_and(|tip| base::contains(repo, tip, commit)))
    };
    let Some(own_base) =
        own_base.filter(|&own| own != base && !(base::contains(repo, own, base) && is_still_base(own)))
    else {
        return Ok(Some(checkpoint.tree_id()));
    };
    let tree = |commit| repo.find_commit(commit)?.tree();
    let merged = repo.merge_trees(&tree(own_base)?, &checkpoint.tree()?, &tree(base)?, None);
    let mut merged = merged.context("Cannot carry the checkpoint over to the present base")?;
    if merged.has_conflicts() && !base::contains(repo, base, own_base) && !is_still_base(own_base) {
        bail!("The checkpoint builds on commits that the base has dropped, and conflicts with it. Choose a later one.");
    }
    Ok(if merged.has_conflicts() { None } else { Some(merged.write_tree_to(repo)?) })
}
