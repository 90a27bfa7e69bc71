//! Merges a base that has moved into a task's branch, so that a task lands only on the base that it was tested with.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use git2::{Oid, Repository};
use muster_protocol::messages::Outcome;
use muster_protocol::{CommitId, TreeId};

use super::context::JobContext;
use super::{carry, inspect, publish, pull_request};
use crate::git::base::{self, contains};
use crate::git::worktree::Worktree;

/// For a task that waits for its OK.
pub fn unasked(context: &mut JobContext, tree: Oid, commit: Oid) -> Result<Outcome> {
    // The base may have moved because someone has merged this very pull request.
    if let Some(pull_request) = &context.task.pull_request
        && let Some(merged @ Outcome::Merged { .. }) =
            pull_request::ended(context, &context.forge()?.state(pull_request)?)?
    {
        return Ok(merged);
    }
    let (worktree, tip) = (context.worktree_on_branch()?, context.follow_base()?);
    if let Some(carried) = carry::if_rewritten(context, false)? {
        return Ok(carried);
    }
    match catch_up(context, &worktree, tree, commit, tip)? {
        Some(outcome) => Ok(outcome),
        None => Ok(Outcome::Inspected { change: inspect::now(context, &worktree, "up to date with the base")? }),
    }
}

/// Gives an outcome unless the worktree holds the approved tree and its branch holds the base's `tip`.
pub fn catch_up(
    context: &mut JobContext,
    worktree: &Worktree,
    tree: Oid,
    commit: Oid,
    tip: Oid,
) -> Result<Option<Outcome>> {
    let repo = &worktree.repo;
    if context.record.merging == Some(context.job) {
        // This job began the merge before a crash.
        let head = repo.find_commit(worktree.head()?)?;
        let is_done = match head.parent_ids().collect::<Vec<_>>()[..] {
            [ours, _] => ours == commit,
            [theirs] => contains(repo, tip, theirs) && !contains(repo, commit, theirs),
            _ => false,
        };
        if is_done || !worktree.unmerged()?.is_empty() {
            return base_merged(context, worktree, tree, commit, tip).map(Some);
        }
        abort_merge(context, worktree)?;
    }
    if let Some(change) = inspect::unless_approved(context, worktree, tree)? {
        return Ok(Some(Outcome::Changed { change }));
    }
    let head = publish::approved_commit(worktree, tree, commit)?;
    if contains(repo, head, tip) {
        return Ok(None);
    }
    context.shell().unless_cancelled()?;
    context.record.merging = Some(context.job);
    context.record.footing.commits.push(tip.to_string());
    context.save()?;

    let branch = context.branch()?;
    let message = format!("Merge branch '{}' into {branch}", context.base()?.name);
    // The user's settings could otherwise replay an old resolution, favour a side, or skip the commit.
    let plainly = ["rerere.enabled=false", &format!("branch.{branch}.mergeOptions=")];
    let merge = ["merge", "--no-ff", "--no-edit", "--no-autostash", "--no-overwrite-ignore", "-m", &message];
    let args = plainly.iter().flat_map(|setting| ["-c", setting]).chain(merge);
    if let Err(error) = context.run_with_hooks(worktree, args.chain([tip.to_string().as_str()]))
        && worktree.unmerged()?.is_empty()
    {
        abort_merge(context, worktree)?;
        return Err(error.context("The base has moved, and could not be merged into the task's branch"));
    }
    base_merged(context, worktree, tree, head, tip).map(Some)
}

/// For a merge that has no conflicts and yet no commit, as when a hook or the signer refuses.
fn abort_merge(context: &JobContext, worktree: &Worktree) -> Result<()> {
    if base::merge_head(&worktree.repo).is_some() {
        inspect::checkpoint(
            context,
            worktree,
            inspect::snapshot(context, worktree)?,
            "a merge of the base that failed",
        )?;
        worktree.git(["merge", "--abort"]).run()?;
    }
    Ok(())
}

fn base_merged(context: &mut JobContext, worktree: &Worktree, approved: Oid, ours: Oid, tip: Oid) -> Result<Outcome> {
    context.lock_repository().and_then(|_lock| worktree.update_submodules(inspect::base_commit(context, worktree)?))?;
    let (base, built_on) = (context.base()?, inspect::base_commit(context, worktree)?);
    context.record.footing.note(&worktree.repo, &base, built_on);
    context.save()?;
    let (files, head) = (worktree.unmerged()?, worktree.head()?);
    let change = inspect::now(context, worktree, "after merging the base")?;
    Ok(if !files.is_empty() {
        Outcome::Conflicted { change, files }
    } else if change.tree == TreeId::new(worktree.tree_of(head)?)
        && is_plain_merge(&worktree.repo, head, approved, ours, tip).unwrap_or(false)
    {
        Outcome::BaseMerged { change, commit: CommitId::new(straighten(context, worktree, head)?) }
    } else {
        Outcome::Changed { change }
    })
}

/// Whether `head` is the approved tree, the base, and nothing else. Only then may the review and the OKs stand: a
/// hook, a merge driver, or someone who concluded the merge while the hub was down can have put anything in it.
fn is_plain_merge(repo: &Repository, head: Oid, approved: Oid, ours: Oid, tip: Oid) -> Result<bool> {
    let head = repo.find_commit(head)?;
    let (ours, theirs) = match head.parent_ids().collect::<Vec<_>>()[..] {
        [ours, theirs] => (ours, theirs),
        // It has been straightened.
        [theirs] => (ours, theirs),
        _ => return Ok(false),
    };
    let (ours, theirs) = (&repo.find_commit(ours)?, &repo.find_commit(theirs)?);
    if ours.tree_id() != approved || !contains(repo, tip, theirs.id()) {
        return Ok(false);
    }
    let mut plain = repo.merge_commits(ours, theirs, None)?;
    Ok(!plain.has_conflicts() && plain.write_tree_to(repo)? == head.tree_id())
}

/// Replaces a merge with one commit on the base, if the branch is a single commit that was never pushed. Landing the
/// merge would turn the base's own history into a side line.
fn straighten(context: &JobContext, worktree: &Worktree, head: Oid) -> Result<Oid> {
    let (repo, branch, merge) = (&worktree.repo, context.branch()?, worktree.repo.find_commit(head)?);
    let [ours, theirs] = &merge.parents().collect::<Vec<_>>()[..] else { return Ok(head) };
    let is_single = ours.parent_count() == 1 && contains(repo, theirs.id(), ours.parent_id(0)?);
    let is_pushed = !context.record.pushed.is_empty()
        || repo.references_glob(&format!("refs/remotes/*/{branch}"))?.next().is_some();
    if !is_single || is_pushed || merge.tree_id() == theirs.tree_id() {
        return Ok(head);
    }
    let mut message = tempfile::NamedTempFile::new()?;
    message.write_all(ours.message_raw_bytes())?;
    let (author, sign) = (ours.author(), repo.extract_signature(&head, None).is_ok().then_some("--gpg-sign"));
    let commit = worktree
        .git(["commit-tree", "-p", &theirs.id().to_string(), "-F"])
        .arg(message.path())
        .args(sign)
        .arg(merge.tree_id().to_string())
        .env("GIT_AUTHOR_NAME", OsStr::from_bytes(author.name_bytes()))
        .env("GIT_AUTHOR_EMAIL", OsStr::from_bytes(author.email_bytes()))
        .run()?;
    let reference = format!("refs/heads/{branch}");
    worktree.git(["update-ref", "-m", "muster: moved onto the base", &reference, &commit, &head.to_string()]).run()?;
    Ok(commit.parse()?)
}
