//! Keeps what tools build out of a change, in a project whose `.gitignore` does not.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;
use git2::Oid;

use super::worktree::Worktree;

/// Has each build folder that is new in `tree` ignore itself, as pytest's cache does. Says whether there was one.
pub fn hide_new(worktree: &Worktree, tree: Oid) -> Result<bool> {
    let repo = &worktree.repo;
    let committed = worktree.parents()?.into_iter().map(|parent| repo.find_commit(parent)?.tree());
    let committed = committed.collect::<Result<Vec<_>, _>>()?;
    let changes = repo.diff_tree_to_tree(committed.first(), Some(&repo.find_tree(tree)?), None)?;
    let files = changes.deltas().filter_map(|delta| delta.new_file().path());
    let folders: BTreeSet<_> = files.flat_map(|file| file.ancestors().skip(1)).collect();
    let mut hid_one = false;
    for folder in folders.into_iter().filter(|folder| is_surely_built(&worktree.path, folder)) {
        let ignore_file = worktree.path.join(folder).join(".gitignore");
        let is_tracked = committed.iter().any(|tree| tree.get_path(folder).is_ok());
        // A link could lead out of the worktree.
        let is_linked = folder.ancestors().any(|up| up.file_name().is_some() && worktree.path.join(up).is_symlink());
        if !is_tracked && !is_linked && ignore_file.symlink_metadata().is_err() {
            fs::write(ignore_file, "# Written by Muster, since this folder is build output.\n*\n")?;
            hid_one = true;
        }
    }
    Ok(hid_one)
}

/// Below the top, a folder such as `node_modules` may be a test's fixture.
fn is_surely_built(worktree: &Path, folder: &Path) -> bool {
    let holds = |name| worktree.join(folder).join(name).is_file();
    let is_at_top = folder.components().count() == 1;
    let is_installed = [".package-lock.json", ".modules.yaml", ".yarn-integrity"].into_iter().any(holds);
    let is_in_workspace = worktree.join(folder).join(".bin").is_dir();
    folder.ends_with("__pycache__")
        || (folder.ends_with(".bundle") && worktree.join(folder).join("gems").is_dir())
        || (folder.extension().is_some_and(|ending| ending == "egg-info") && holds("SOURCES.txt"))
        || (folder.ends_with("node_modules") && (is_at_top || is_installed || is_in_workspace))
        || ((is_at_top || folder.ends_with(".venv")) && holds("pyvenv.cfg"))
        || ((is_at_top || folder.ends_with("target")) && holds("CACHEDIR.TAG"))
}
