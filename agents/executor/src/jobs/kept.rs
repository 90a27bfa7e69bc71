//! Moves files that would otherwise be lost out of a task's worktree.

use std::path::{Path, PathBuf};

use anyhow::Result;
use muster_platform::disk;
use muster_protocol::TaskKey;
use muster_protocol::paths::WorkspaceDir;

use crate::git::{branch_name, included, some_of};

/// Moves ignored files out of a task's worktree, and says where to.
pub fn keep(store: &WorkspaceDir, key: TaskKey, worktree: &Path, files: &[PathBuf]) -> Result<Option<String>> {
    if files.is_empty() {
        return Ok(None);
    }
    let kept = free_kept_folder(store, key);
    files.iter().try_for_each(|file| disk::move_path(&worktree.join(file), &kept.join(file)))?;
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    Ok(Some(format!("Ignored files from the worktree are kept in {}: {}.", kept.display(), some_of(&names))))
}

/// As `keep`, and the files also stay where they are.
pub fn keep_copies(store: &WorkspaceDir, key: TaskKey, worktree: &Path, files: &[PathBuf]) -> Result<Option<String>> {
    let kept = free_kept_folder(store, key);
    let notice = keep(store, key, worktree, files)?;
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    included::copy(&names, &kept, worktree).map(|_| notice)
}

/// Moves away whole a worktree that its repository no longer knows, as after a new clone, and says where to.
pub fn keep_orphan(store: &WorkspaceDir, key: TaskKey, path: &Path) -> Result<Option<String>> {
    if !path.exists() {
        return Ok(None);
    }
    let kept = free_kept_folder(store, key);
    disk::move_path(path, &kept)?;
    Ok(Some(format!("The repository no longer knew the task's worktree. Its files are kept in {}.", kept.display())))
}

fn free_kept_folder(store: &WorkspaceDir, key: TaskKey) -> PathBuf {
    store.kept().join(branch_name::first_free(&key.lower(), |name| !store.kept().join(name).exists()))
}
