//! The base's files, written ahead of time, which the next worktree takes over. Nothing ever runs among them.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use git2::{Oid, Repository, TreeWalkMode, TreeWalkResult};
use muster_platform::disk;

use super::{git_in_home, try_lock};
use crate::digest::digest;
use crate::git::worktree::Worktree;

/// Its folder among the hub's checkouts.
pub const HOME: &str = "spare";
/// git writes a smaller project in no time.
const LEAST_FILES: usize = 1000;
/// git reads again each file that is as young as its index, to the second.
const SETTLING_TIME: Duration = Duration::from_millis(1100);

/// A digest of what decides how git writes the files of `tree`. `None` if a spare is not worth its room.
fn conversions(repo: &Repository, tree: Oid) -> Result<Option<String>> {
    let (mut files, mut deciding) = (0, fs::read(repo.commondir().join("info/attributes")).unwrap_or_default());
    repo.find_tree(tree)?.walk(TreeWalkMode::PreOrder, |folder, entry| {
        files += 1;
        if entry.name_bytes() == b".gitattributes"
            && let Ok(attributes) = repo.find_blob(entry.id())
        {
            deciding.extend([folder.as_bytes(), attributes.content()].concat());
        }
        TreeWalkResult::Ok
    })?;
    // What a filter writes may be huge or secret, and depends on more than the tree.
    let has_filter = deciding.windows(7).any(|word| word == b"filter=");
    let config = repo.config()?;
    for key in ["core.autocrlf", "core.eol", "core.symlinks", "core.attributesFile"] {
        deciding.extend(format!("{:?}", config.get_string(key).ok()).bytes());
    }
    Ok((files >= LEAST_FILES && !has_filter).then(|| digest(deciding)))
}

/// Writes `tree` there, unless a spare that will do is there already.
pub fn fill(main: &Worktree, pool: &Path, tree: Oid) -> Result<()> {
    let (home, Some(wanted)) = (pool.join(HOME), conversions(&main.repo, tree)?) else { return Ok(()) };
    let Some(_lock) = try_lock(&home)? else { return Ok(()) };
    if fs::read_to_string(home.join("conversions")).is_ok_and(|present| present == wanted) {
        return Ok(());
    }
    ["conversions", "index", "project"].iter().try_for_each(|part| disk::remove(&home.join(part)))?;
    fs::create_dir(home.join("project"))?;
    git_in_home(main, &home, ["read-tree", "--reset", "-u", &tree.to_string()]).run()?;
    std::thread::sleep(SETTLING_TIME);
    git_in_home(main, &home, ["update-index", "-q", "--refresh"]).run()?;
    Ok(fs::write(home.join("conversions"), wanted)?)
}

/// Moves the spare into a worktree that has no files yet. `git checkout --force` must then bring it to its commit.
pub fn take(worktree: &Worktree, pool: &Path) -> Result<()> {
    let home = pool.join(HOME);
    let Some(_lock) = try_lock(&home)? else { return Ok(()) };
    let Ok(present) = fs::read_to_string(home.join("conversions")) else { return Ok(()) };
    if conversions(&worktree.repo, worktree.tree_of(worktree.head()?)?)? != Some(present) {
        return Ok(());
    }
    fs::remove_file(home.join("conversions"))?;
    let index = worktree.repo.path().join("index");
    fs::copy(home.join("index"), &index)?;
    File::options().write(true).open(index)?.set_modified(home.join("index").metadata()?.modified()?)?;
    for entry in disk::entries(&home.join("project")) {
        // What cannot be moved, as to another file system, git writes anew.
        let _ = fs::rename(&entry, worktree.path.join(entry.file_name().unwrap_or_default()));
    }
    Ok(())
}
