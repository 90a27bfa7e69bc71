//! An object store for what the watcher sees, so that a file that comes and goes leaves nothing in the repository's own.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::Repository;

const OWN_OBJECTS: &[u8] = b"../../objects\n";

/// It can be removed at any time: no ref or task needs what is only here.
pub fn folder(repo: &Repository) -> PathBuf {
    repo.commondir().join("muster/watched")
}

/// Makes the store if need be, and lets `repo` read it.
pub fn attach(repo: &Repository) -> Result<PathBuf> {
    let folder = folder(repo);
    let alternates = folder.join("info/alternates");
    if fs::read(&alternates).ok().as_deref() != Some(OWN_OBJECTS) {
        fs::create_dir_all(folder.join("info"))?;
        fs::write(alternates, OWN_OBJECTS)?;
    }
    repo.odb()?.add_disk_alternate(folder.to_str().context("The repository's path is not UTF-8.")?)?;
    Ok(folder)
}
