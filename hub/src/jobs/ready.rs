//! Gets a task's worktree ready for a coder: the user's untracked files, submodules and dependencies.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use git2::{Delta, Oid};
use muster_broker::messages::Readiness;

use super::site::Site;
use super::{clean_up, inspect};
use crate::disk;
use crate::git::record::Stage;
use crate::git::worktree::Worktree;
use crate::git::{describe, ignored, included, stamps};
use crate::project::decoy::{self, Revision};
use crate::project::recipe::{self, Recipe};

const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "commit-msg", "pre-push"];

/// Gives the cause and the output if a step fails. The next `Prepare` then tries again.
pub fn make_ready(site: &mut Site, worktree: &Worktree, notices: &mut Vec<String>) -> Result<Option<String>> {
    let is_new = site.record.stage != Stage::Ready;
    if is_new {
        let included = included::for_worktree(&site.main)?;
        if !included.is_empty() {
            site.record.copied.extend(included.iter().cloned());
            site.save()?;
            site.record.placed.extend(included::copy(&included, &site.main.path, &worktree.path)?);
        }
        site.record.hooks = Some(worktree.hooks_digest()?);
    }
    // Initialising a submodule writes to the configuration that all worktrees share.
    let submodules =
        site.lock_repository().and_then(|_lock| if is_new { worktree.update_submodules() } else { Ok(()) });
    let failure = match submodules {
        Ok(()) => set_up(site, worktree, notices)?,
        Err(error) => Some(format!("The submodules could not be initialised. {}", describe(&error))),
    };
    if is_new {
        site.record.hooks = Some(worktree.hooks_digest()?);
    }
    if failure.is_none() {
        site.record.stage = Stage::Ready;
    }
    site.save()?;
    Ok(failure)
}

fn set_up(site: &mut Site, worktree: &Worktree, notices: &mut Vec<String>) -> Result<Option<String>> {
    let (recipe, log) = (site.workshop().recipe(&worktree.path), site.run_file("setup.log")?);
    if recipe.setup.is_none() {
        return site.workshop().set_up(&recipe, &worktree.path, &log);
    }
    // Nobody knows of the folder yet, so whatever appears in it is the set-up's.
    let is_unknown = site.task.worktree.as_ref() != Some(&worktree.path);
    if !is_unknown && site.record.tool_times.is_some() {
        // An install may empty its folders, in which the user may have patched a library.
        let mut patched = ignored::precious(worktree, &site.record)?;
        patched.retain(|file| ignored::is_in_build_output(&worktree.path, file));
        notices.extend(clean_up::keep_copies(&site.store, site.task.key, &worktree.path, &patched)?);
    }
    let before = inspect::snapshot(site, worktree)?;
    // A new worktree of a deleted task must not hide the checkpoint that a restore is after.
    if before != worktree.tree_of(worktree.head()?)? {
        inspect::checkpoint(site, worktree, before, "before the set-up")?;
    }
    let failure = with_decoy(site, worktree, before, &recipe);
    remove_decoy(site)?;
    leave_out_changes(site, worktree, before)?;
    if is_unknown {
        site.record.placed.extend(stamps::of_files(&worktree.path, ignored::loose(worktree, &site.record)?));
    }
    let failure = failure?;
    site.record.set_up_with = recipe.setup.filter(|_| failure.is_none());
    Ok(failure)
}

fn with_decoy(site: &mut Site, worktree: &Worktree, tree: Oid, recipe: &Recipe) -> Result<Option<String>> {
    let revision = Revision { tree, commit: worktree.head()? };
    site.record.git_file = Some(fs::read_to_string(worktree.path.join(".git"))?);
    site.save()?;
    decoy::make(&site.main.repo, &worktree.path, revision, &worktree.repo.path().join("index"))?;
    site.workshop().set_up(recipe, &worktree.path, &site.run_file("setup.log")?)
}

/// Links the worktree to the repository again, after the set-up or a crash during it.
pub fn remove_decoy(site: &mut Site) -> Result<()> {
    let Some(link) = site.record.git_file.take() else { return Ok(()) };
    if let Some(folder) = site.record.worktree.as_ref().filter(|folder| folder.exists()) {
        disk::remove(&folder.join(".git"))?;
        fs::write(folder.join(".git"), link)?;
    }
    site.save()
}

/// What the set-up has written is no part of the task's change. The tests' checkout runs it for itself.
fn leave_out_changes(site: &mut Site, worktree: &Worktree, before: Oid) -> Result<()> {
    let (repo, after) = (&worktree.repo, inspect::snapshot(site, worktree)?);
    let changes = repo.diff_tree_to_tree(Some(&repo.find_tree(before)?), Some(&repo.find_tree(after)?), None)?;
    let paths = |is_new: bool| -> Vec<PathBuf> {
        let deltas = changes.deltas().filter(|delta| (delta.status() == Delta::Added) == is_new);
        deltas.filter_map(|delta| delta.new_file().path().map(PathBuf::from)).collect()
    };
    site.record.generated.extend(stamps::of_files(&worktree.path, paths(true)));
    let edited = paths(false);
    // Someone may have written one of them meanwhile.
    if after != before && site.task.worktree.as_ref() == Some(&worktree.path) {
        inspect::checkpoint(site, worktree, after, "after the set-up")?;
    }
    if edited.is_empty() {
        return Ok(());
    }
    worktree.restore_files(before, &edited)
}

pub fn readiness(site: &Site, worktree: &Worktree) -> Readiness {
    let mut checks = recipe::formatters(&worktree.path, &site.task.package);
    let hooks = COMMIT_HOOKS.iter().map(|name| (name, worktree.hooks_dir().join(name)));
    let hooks = hooks.filter(|(_, file)| file.is_file());
    checks.extend(hooks.map(|(name, file)| format!("the {name} hook {}", file.display())));
    let base_commit = inspect::base_commit(site, worktree).map(|commit| commit.to_string()).unwrap_or_default();
    Readiness { base_commit, set_up_with: site.record.set_up_with.clone(), checks }
}
