//! Commits exactly the approved tree.

use std::io::Write;

use anyhow::{Context, Result, bail};
use git2::Oid;
use muster_protocol::CommitId;
use muster_protocol::messages::Outcome;

use super::context::JobContext;
use super::inspect;
use crate::git::worktree::Worktree;
use crate::git::{base, secrets, some_of};

pub fn commit(context: &mut JobContext, tree: Oid, message: &str) -> Result<Outcome> {
    let worktree = context.worktree_on_branch()?;
    if let Some((_, parents)) = context.record.committing.as_ref().filter(|(job, _)| *job == context.job)
        && let Some(outcome) =
            judge(context, &worktree, tree, &parents.iter().map(|id| id.parse()).collect::<Result<Vec<_>, _>>()?)?
    {
        // The hub died while `git commit` ran.
        return Ok(outcome);
    }
    if let Some(change) = inspect::unless_approved(context, &worktree, tree)? {
        return Ok(Outcome::Changed { change });
    }
    let (parent, merging) = (worktree.head()?, base::merge_head(&worktree.repo));
    if merging.is_none() && worktree.tree_of(parent)? == tree {
        return Ok(Outcome::Committed { commit: CommitId::new(parent) });
    }
    if inspect::may_hold_markers(context, &worktree) {
        let unresolved = inspect::of_tree(context, &worktree, tree, "before the commit")?.unresolved;
        if !unresolved.is_empty() {
            bail!("Conflict markers remain in {}. Resolve them, then retry.", some_of(&unresolved));
        }
    }
    let mut message_file = tempfile::NamedTempFile::new()?;
    message_file.write_all(secrets::mask(message).as_bytes())?;
    context.shell().unless_cancelled()?;
    let parents = worktree.parents()?;
    context.record.committing = Some((context.job, parents.iter().map(Oid::to_string).collect()));
    context.save()?;

    // Staging the tree, not the files, leaves no moment in which a later edit could slip in.
    worktree.git(["read-tree", "--reset", &tree.to_string()]).run()?;
    let message_path = message_file.path().to_string_lossy();
    let ran = context.run_with_hooks(&worktree, ["commit", "--quiet", "--file", &message_path]);
    if let Some(outcome) = judge(context, &worktree, tree, &parents)? {
        return Ok(outcome);
    }
    ran?;
    bail!("A commit hook staged something other than the approved files, so no commit was kept. Mend it, then retry.")
}

/// Looks at what `git commit` left, and takes back a commit of anything but `tree`. `None` if all is as before.
fn judge(context: &JobContext, worktree: &Worktree, tree: Oid, parents: &[Oid]) -> Result<Option<Outcome>> {
    let (parent, merging) = (*parents.first().context("The commit has no parent.")?, parents.get(1).copied());
    let (head, after) = (worktree.head()?, inspect::snapshot(context, worktree)?);
    if head != parent {
        if worktree.tree_of(head)? == tree && after == tree {
            return Ok(Some(Outcome::Committed { commit: CommitId::new(head) }));
        }
        let branch = format!("refs/heads/{}", context.branch()?);
        let undo = worktree.git(["update-ref", "-m", "muster: a hook changed the approved files", &branch]);
        undo.args([parent.to_string(), head.to_string()]).run()?;
        merging.map(|merging| worktree.resume_merge(merging)).transpose()?;
    }
    if after == tree {
        return Ok(None);
    }
    Ok(Some(Outcome::HookRewrote { change: inspect::of_tree(context, worktree, after, "rewritten by a commit hook")? }))
}
