//! Gets a task's worktree ready for a coder: the user's untracked files, submodules and dependencies.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use git2::{Delta, Oid};
use jiff::Timestamp;
use muster_platform::disk;
use muster_protocol::CommitId;
use muster_protocol::messages::Readiness;

use super::context::JobContext;
use super::{inspect, kept};
use crate::git::record::Stage;
use crate::git::worktree::Worktree;
use crate::git::{describe, ignored, included, stamps, unseen};
use crate::project::decoy::{self, Revision};
use crate::project::recipe::{self, Recipe};

const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "commit-msg", "pre-push"];

/// Gives the cause and the output if a step fails. The next `Prepare` then tries again.
pub fn make_ready(context: &mut JobContext, worktree: &Worktree, notices: &mut Vec<String>) -> Result<Option<String>> {
    let is_new = context.record.stage != Stage::Ready;
    if is_new {
        let included = included::for_worktree(&context.main)?;
        if !included.is_empty() {
            context.record.copied.extend(included.iter().cloned());
            context.save()?;
            context.record.placed.extend(included::copy(&included, &context.main.path, &worktree.path)?);
        }
        context.record.hooks = Some(worktree.hooks_digest()?);
    }
    // Initialising a submodule writes to the configuration that all worktrees share.
    let submodules = context.lock_repository().and_then(|_lock| {
        if is_new { worktree.update_submodules(inspect::base_commit(context, worktree)?) } else { Ok(()) }
    });
    let failure = match submodules {
        // Hooks that only the set-up makes, such as husky's, must be there before the first commit.
        Ok(()) if context.defers_set_up && (has_hooks(worktree) || !has_hooks(&context.main)) => {
            (context.record.owes_set_up, context.record.set_up_with) =
                (true, context.workshop().recipe(&worktree.path).setup);
            None
        }
        Ok(()) => set_up(context, worktree, notices)?,
        Err(error) => Some(format!("The submodules could not be initialised. {}", describe(&error))),
    };
    if is_new {
        context.record.hooks = Some(worktree.hooks_digest()?);
    }
    if failure.is_none() {
        context.record.stage = Stage::Ready;
        context.record.ready_at = is_new.then(Timestamp::now).or(context.record.ready_at);
    }
    context.save()?;
    Ok(failure)
}

/// Installs the dependencies of a task whose work has so far been done on another machine. Gives the cause and the
/// output if that fails.
pub fn set_up_if_owed(context: &mut JobContext) -> Result<Option<String>> {
    if !context.record.owes_set_up {
        return Ok(None);
    }
    remove_decoy(context)?;
    let (worktree, started) = (context.worktree()?, Timestamp::now());
    // A hook that a worker's version of the set-up writes is news to the user.
    let hooks_are_known = !context.task.has_change() && context.record.hooks == Some(worktree.hooks_digest()?);
    let failure = set_up(context, &worktree, &mut Vec::new())?;
    if hooks_are_known {
        context.record.hooks = Some(worktree.hooks_digest()?);
    }
    context.record.tool_times.iter_mut().for_each(|times| _ = times.insert([started, Timestamp::now()]));
    context.save().map(|()| failure)
}

/// The user's hooks run at home, and may call the project's own tools. A hook that then lacks one says so itself.
pub fn set_up_for_hooks(context: &mut JobContext) -> Result<()> {
    let Some(worktree) = context.worktree().ok().filter(|it| context.record.owes_set_up && has_hooks(it)) else {
        return Ok(());
    };
    // What the approved files install in an untouched worktree is covered by the OK.
    let is_covered = context.has_own_ok && unseen::clear_or_name(&worktree, &context.record)?.is_empty();
    set_up_if_owed(context)?;
    context.record.ready_at = is_covered.then(Timestamp::now).or(context.record.ready_at);
    context.save()
}

fn has_hooks(checkout: &Worktree) -> bool {
    COMMIT_HOOKS.iter().any(|name| checkout.hooks_dir().join(name).is_file())
}

fn set_up(context: &mut JobContext, worktree: &Worktree, notices: &mut Vec<String>) -> Result<Option<String>> {
    let (recipe, log) = (context.workshop().recipe(&worktree.path), context.run_file("setup.log")?);
    if recipe.setup.is_none() {
        let failure = context.workshop().set_up(&recipe, &worktree.path, &log)?;
        context.record.owes_set_up &= failure.is_some();
        return Ok(failure);
    }
    // Nobody knows of the folder yet, so whatever appears in it is the set-up's.
    let is_unknown = context.task.worktree.as_ref() != Some(&worktree.path);
    if !is_unknown && context.record.tool_times.is_some() {
        // An install may empty its folders, in which the user may have patched a library.
        let mut patched = ignored::precious(worktree, &context.record)?;
        patched.retain(|file| ignored::is_in_build_output(&worktree.path, file));
        notices.extend(kept::keep_copies(&context.store, context.task.key, &worktree.path, &patched)?);
    }
    let before = inspect::snapshot(context, worktree)?;
    // A new worktree of a deleted task must not hide the checkpoint that a restore is after.
    if before != worktree.tree_of(worktree.head()?)? {
        inspect::checkpoint(context, worktree, before, "before the set-up")?;
    }
    let failure = with_decoy(context, worktree, before, &recipe);
    remove_decoy(context)?;
    leave_out_changes(context, worktree, before)?;
    if is_unknown {
        context.record.placed.extend(stamps::of_files(&worktree.path, ignored::loose(worktree, &context.record)?));
    }
    let failure = failure?;
    context.record.owes_set_up &= failure.is_some();
    context.record.set_up_with = recipe.setup.filter(|_| failure.is_none());
    Ok(failure)
}

fn with_decoy(context: &mut JobContext, worktree: &Worktree, tree: Oid, recipe: &Recipe) -> Result<Option<String>> {
    let revision = Revision { tree, commit: worktree.head()? };
    context.record.git_file = Some(fs::read_to_string(worktree.path.join(".git"))?);
    context.save()?;
    decoy::make(&context.main.repo, &worktree.path, revision, &worktree.repo.path().join("index"))?;
    context.workshop().set_up(recipe, &worktree.path, &context.run_file("setup.log")?)
}

/// Links the worktree to the repository again, after the set-up or a crash during it.
pub fn remove_decoy(context: &mut JobContext) -> Result<()> {
    let Some(link) = context.record.git_file.take() else { return Ok(()) };
    if let Some(folder) = context.record.worktree.as_ref().filter(|folder| folder.exists()) {
        disk::remove(&folder.join(".git"))?;
        fs::write(folder.join(".git"), link)?;
    }
    context.save()
}

/// What the set-up has written is no part of the task's change. The tests' checkout runs it for itself.
fn leave_out_changes(context: &mut JobContext, worktree: &Worktree, before: Oid) -> Result<()> {
    let (repo, after) = (&worktree.repo, inspect::snapshot(context, worktree)?);
    let changes = repo.diff_tree_to_tree(Some(&repo.find_tree(before)?), Some(&repo.find_tree(after)?), None)?;
    let paths = |is_new: bool| -> Vec<PathBuf> {
        let deltas = changes.deltas().filter(|delta| (delta.status() == Delta::Added) == is_new);
        deltas.filter_map(|delta| delta.new_file().path().map(PathBuf::from)).collect()
    };
    context.record.generated.extend(stamps::of_files(&worktree.path, paths(true)));
    let edited = paths(false);
    // Someone may have written one of them meanwhile.
    if after != before && context.task.worktree.as_ref() == Some(&worktree.path) {
        inspect::checkpoint(context, worktree, after, "after the set-up")?;
    }
    if edited.is_empty() {
        return Ok(());
    }
    worktree.restore_files(before, &edited)
}

pub fn readiness(context: &JobContext, worktree: &Worktree) -> Readiness {
    let mut checks = recipe::formatters(&worktree.path, &context.task.package);
    let hooks = COMMIT_HOOKS.iter().map(|name| (name, worktree.hooks_dir().join(name)));
    let hooks = hooks.filter(|(_, file)| file.is_file());
    checks.extend(hooks.map(|(name, file)| format!("the {name} hook {}", file.display())));
    let base_commit = inspect::base_commit(context, worktree).map(CommitId::new).unwrap_or_default();
    Readiness { base_commit, set_up_with: context.record.set_up_with.clone(), checks }
}
