//! What a hook could run in a worktree though no diff shows it, and so no OK covers it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use muster_platform::disk;

use super::ignored;
use super::record::Record;
use super::worktree::Worktree;

/// Enough to name the cause.
const MAX_FILES: usize = 20;

/// Some of the files outside the change that were written after the worktree was set up. If there is only what test
/// runs have left, it removes that and gives none.
pub fn clear_or_name(worktree: &Worktree, record: &Record) -> Result<Vec<String>> {
    let mut unseen = Vec::new();
    for nested in worktree.nested_repositories(worktree.snapshot(&Default::default())?)? {
        unseen.extend(worktree.nested_is_dirty(&nested)?.then_some(nested));
    }
    let mut pending = ignored::listed(worktree)?;
    pending.extend(record.left_out(&worktree.path).into_iter().map(PathBuf::from));
    let mut caches = Vec::new();
    while let Some(path) = pending.pop().filter(|_| unseen.len() < MAX_FILES) {
        let full = worktree.path.join(&path);
        let Ok(file) = full.symlink_metadata() else { continue };
        if file.is_dir() {
            for entry in fs::read_dir(&full).with_context(|| format!("Cannot list {}", full.display()))? {
                pending.push(path.join(entry?.file_name()));
            }
        } else if !path.ends_with(".gitignore") && record.ready_at.is_none_or(|it| ignored::changed_at(&file) > it) {
            let is_not_the_users =
                path.ancestors().any(|up| up.file_name().is_some() && ignored::is_cache(&worktree.path.join(up)))
                    || ignored::ran_at(record, ignored::changed_at(&file));
            match is_not_the_users && ignored::is_left_by_tests(&worktree.path, &path) {
                true => caches.push(full),
                false => unseen.push(path.display().to_string()),
            }
        }
    }
    if unseen.is_empty() {
        caches.iter().try_for_each(|cache| disk::remove(cache))?;
    }
    Ok(unseen)
}
