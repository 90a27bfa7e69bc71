//! Describes a worktree's content against its base.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::Oid;
use muster_protocol::messages::{Alarm, Change, ChangedFile};
use muster_protocol::text::size;
use muster_protocol::{CommitId, TreeId};

use super::context::JobContext;
use crate::git::diff::{self, FileDiff};
use crate::git::worktree::Worktree;
use crate::git::{base, build_folders, cautions, checkpoints, short};
use crate::project::recipe::package_left_out;

/// Of alarms, of cautions and of unresolved files. The task must fit in one message.
const MAX_REMARKS: usize = 100;

pub fn snapshot(context: &JobContext, worktree: &Worktree) -> Result<Oid> {
    let left_out = context.record.left_out(&worktree.path);
    let tree = worktree.snapshot(&left_out)?;
    if build_folders::hide_new(worktree, tree)? { worktree.snapshot(&left_out) } else { Ok(tree) }
}

/// The change as it is now, saved as a checkpoint called `label` if it is new.
pub fn now(context: &JobContext, worktree: &Worktree, label: &str) -> Result<Change> {
    of_tree(context, worktree, snapshot(context, worktree)?, label)
}

pub fn base_commit(context: &JobContext, worktree: &Worktree) -> Result<Oid> {
    let base = context.base()?;
    let found = base.newest_tip(&worktree.repo).and_then(|_| context.record.footing.base_commit(&worktree.repo, &base));
    found.with_context(|| {
        format!("The base {} is gone, or shares no history with the task. Bring it back, then retry.", base.name)
    })
}

/// Whether a merge of the base, or a move to a rewritten one, has yet to be committed.
pub fn may_hold_markers(context: &JobContext, worktree: &Worktree) -> bool {
    let is_carried = context.record.carry.as_ref().is_some_and(|it| worktree.head().ok() == it.onto.parse().ok());
    is_carried || base::merge_head(&worktree.repo).is_some()
}

/// Saves a checkpoint, unless there is no work to save. It also keeps `tree` from `git gc`.
pub fn checkpoint(context: &JobContext, worktree: &Worktree, tree: Oid, label: &str) -> Result<()> {
    let (head, base) = (worktree.head()?, base_commit(context, worktree).ok());
    if base == Some(head) && worktree.tree_of(head)? == tree {
        return Ok(());
    }
    checkpoints::save(worktree, &context.record, tree, label)
}

pub fn of_tree(context: &JobContext, worktree: &Worktree, tree: Oid, label: &str) -> Result<Change> {
    checkpoint(context, worktree, tree, label)?;
    let base_commit = base_commit(context, worktree)?;
    let mut change = Change {
        tree: TreeId::new(tree),
        base_commit: CommitId::new(base_commit),
        diff_file: context.run_file(&format!("change-{}.diff", short(tree)))?,
        since_previous: since_previous(context, worktree, tree)?,
        touches_hooks: context
            .record
            .hooks
            .as_ref()
            .is_some_and(|ready| worktree.hooks_digest().ok().as_ref() != Some(ready)),
        ..Change::default()
    };
    if change.touches_hooks {
        change.cautions.push(format!("A git hook in {} changed during this task.", worktree.hooks_dir().display()));
    }

    let test_command = context.task.test_command.as_deref().unwrap_or_default();
    let hook_paths = hook_paths(context, worktree);
    let merging = may_hold_markers(context, worktree);
    let unmerged = if merging { worktree.unmerged()? } else { Vec::new() };
    let committed = worktree.repo.find_commit(worktree.head()?)?.tree()?;
    // Written beside its place and then moved, so that a reviewer never reads half of it.
    let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(context.run_file("")?)?);
    diff::each_file(&worktree.repo, Some(worktree.tree_of(base_commit)?), tree, |file| {
        file.write(&mut out)?;
        change.file_count += 1;
        if change.files.len() < Change::MAX_FILES {
            change.files.push(file.summary());
        }
        change.cautions.extend(cautions::of_file(&file, test_command));
        change.alarms.extend(file.alarms());
        change.unread.extend(file.why_unread().map(|why| format!("The reviewer cannot read {}: it {why}.", file.path)));
        if change.untested.is_empty() && !Path::new(&file.path).starts_with(&context.task.package) {
            change
                .untested
                .push(format!("Only {} is tested, and {} lies outside it.", context.task.package, file.path));
        }
        change.touches_hooks |= cautions::touches_hooks(&file, &hook_paths);
        let as_committed = committed.get_path(file.path.as_ref()).is_ok_and(|entry| entry.id() == file.new_id);
        if merging && !as_committed && has_markers(&file) {
            change.unresolved.push(file.path);
        }
        Ok(())
    })?;
    out.flush()?;
    let diff_bytes = out.into_inner()?.persist(&change.diff_file)?.metadata()?.len();
    if diff_bytes > Change::MAX_SHOWN_BYTES {
        let (whole, shown, files) = (size(diff_bytes), size(Change::MAX_SHOWN_BYTES), change.file_count);
        let files = if files == 1 { "1 file".into() } else { format!("{files} files") };
        let too_long = format!("The reviewer is given only {shown} to read of a diff of {whole} in {files}.");
        change.unread.insert(0, too_long);
    }

    // A deleted or binary file conflicts without markers, and what git leaves in its place is one side.
    for file in unmerged.iter().filter(|file| !change.unresolved.contains(file)) {
        change.cautions.push(format!("{file} conflicted with the base. Check that neither side's intent is lost."));
    }
    if worktree.path.join(".gitmodules").exists() {
        for nested in worktree.nested_repositories(tree)? {
            if worktree.nested_is_dirty(&nested)? {
                change.untested.push(format!("The edits inside the submodule {nested} are not part of this change."));
            }
        }
    }
    let folders: BTreeSet<_> = change.files.iter().filter_map(|file| Path::new(&file.path).parent()).collect();
    let left_out = |folder: &&Path| package_left_out(&worktree.path, &worktree.path.join(folder), test_command);
    let left_out: BTreeSet<_> = folders.iter().filter_map(left_out).filter(|it| *it != context.task.package).collect();
    change
        .untested
        .extend(left_out.iter().map(|it| format!("{it} has tests of its own, which `{test_command}` does not run.")));
    add_alarms_of_history(context, worktree, &mut change.alarms)?;
    for remarks in [&mut change.cautions, &mut change.unresolved, &mut change.unread, &mut change.untested] {
        remarks.truncate(MAX_REMARKS);
    }
    change.alarms.truncate(MAX_REMARKS);
    Ok(change)
}

/// The change, if it is no longer the one that was approved: another tree or base, or something new to be alarmed at.
pub fn unless_approved(context: &JobContext, worktree: &Worktree, approved: Oid) -> Result<Option<Change>> {
    let change = now(context, worktree, "changed after its review")?;
    let surprises = context.task.change.as_ref().is_some_and(|known| {
        let is_new = |alarm| !known.alarms.iter().any(|old| same_alarm(old, alarm));
        change.alarms.iter().any(is_new)
            || (change.touches_hooks && !known.touches_hooks)
            || change.untested.iter().any(|gap| !known.untested.contains(gap))
            || !builds_on_the_same(worktree, known, &change)
    });
    Ok((surprises || change.tree != TreeId::new(approved)).then_some(change))
}

/// The base may also have taken in the task's own commits.
fn builds_on_the_same(worktree: &Worktree, known: &Change, now: &Change) -> bool {
    let commits = now.base_commit.parse().ok().zip(known.base_commit.parse().ok());
    commits.is_some_and(|(now, known)| base::contains(&worktree.repo, now, known))
}

/// Wherever in the file or in the history it is.
fn same_alarm(one: &Alarm, other: &Alarm) -> bool {
    one.file == other.file && one.what == other.what
}

/// A secret that one commit adds and the next removes still goes out with a push.
fn add_alarms_of_history(context: &JobContext, worktree: &Worktree, alarms: &mut Vec<Alarm>) -> Result<()> {
    let (repo, base) = (&worktree.repo, context.base()?);
    let mut outgoing = repo.revwalk()?;
    outgoing.push(worktree.head()?)?;
    // The remote's copy of the task's own branch is not left out, so that an alarm does not come and go.
    if let Some(published) = base.remote_tip(repo).or(base.local_tip(repo)) {
        outgoing.hide(published)?;
    }
    for commit in outgoing {
        let commit = repo.find_commit(commit?)?;
        // What a merge brings was in its parents.
        if commit.parent_count() > 1 {
            continue;
        }
        diff::each_file(repo, commit.parents().next().map(|parent| parent.tree_id()), commit.tree_id(), |file| {
            for alarm in file.alarms() {
                if alarms.len() < MAX_REMARKS && !alarms.iter().any(|known| same_alarm(known, &alarm)) {
                    alarms.push(Alarm { commit: Some(CommitId::new(commit.id())), ..alarm });
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn since_previous(context: &JobContext, worktree: &Worktree, tree: Oid) -> Result<Vec<ChangedFile>> {
    let previous = context.task.change.as_ref().and_then(|previous| previous.tree.parse().ok());
    let mut files = Vec::new();
    if let Some(previous) = previous.filter(|&previous| worktree.repo.find_tree(previous).is_ok()) {
        diff::each_file(&worktree.repo, Some(previous), tree, |file| {
            if files.len() < Change::MAX_FILES {
                files.push(file.summary());
            }
            Ok(())
        })?;
    }
    Ok(files)
}

fn has_markers(file: &FileDiff) -> bool {
    file.added().any(|line| line.text.starts_with("<<<<<<< ") || line.text.starts_with(">>>>>>> "))
}

/// The project's own paths that git runs as hooks: the hooks folder, and the files that hooks link to.
fn hook_paths(context: &JobContext, worktree: &Worktree) -> Vec<PathBuf> {
    let folder = worktree.hooks_dir();
    let hooks =
        std::fs::read_dir(&folder).into_iter().flatten().flatten().filter_map(|hook| hook.path().canonicalize().ok());
    let in_project = |path: PathBuf| {
        let relative = [&worktree.path, &context.main.path].into_iter().find_map(|root| path.strip_prefix(root).ok());
        relative.filter(|relative| relative.file_name().is_some()).map(PathBuf::from)
    };
    hooks.chain([folder]).filter_map(in_project).collect()
}
