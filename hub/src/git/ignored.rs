//! The ignored files of a worktree: those that Muster copies in, and those that must not go with it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use git2::{ObjectType, Oid};

use super::index::ScratchIndex;
use super::record::Record;
use super::worktree::{TEAM_DIR, Worktree};

const INCLUDE_FILE: &str = ".worktreeinclude";
/// Folders that only tools write to.
const BUILD_FOLDERS: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".gradle",
    ".next",
    ".nuxt",
    ".turbo",
    ".parcel-cache",
];

/// Size and modification time by path, which tell whether anyone has written a file since.
pub type Stamps = BTreeMap<String, Stamp>;
type Stamp = (u64, i64, i64);

fn stamp(path: &Path) -> Option<Stamp> {
    path.symlink_metadata().ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()))
}

/// Whether a build would make this file or folder again.
pub fn is_build_output(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let has_beside = |manifest| path.with_file_name(manifest).exists();
    BUILD_FOLDERS.iter().any(|folder| name == *folder)
        || path.extension().is_some_and(|ending| ["pyc", "o", "class"].iter().any(|built| ending == *built))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|tag| path.join(tag).exists())
        || (name == "target" && (has_beside("Cargo.toml") || has_beside("pom.xml")))
}

/// The files of the main checkout that a worktree needs and git does not bring: the ignored ones that
/// `.worktreeinclude` names, and untracked hooks.
pub fn to_include(main: &Worktree) -> Result<Vec<String>> {
    let mut files = Vec::new();
    if main.path.join(INCLUDE_FILE).is_file() {
        files = main.git(["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE_FILE]).paths()?;
        files.retain(|path| main.repo.is_path_ignored(path).unwrap_or(false));
    }
    // git looks for a relative `core.hooksPath`, such as husky's, in each worktree, and runs nothing if it is missing.
    let hooks = main.repo.config()?.get_path("core.hooksPath").unwrap_or_default();
    if hooks.file_name().is_some()
        && hooks.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        files.extend(main.git(["--literal-pathspecs", "ls-files", "-z", "--others", "--"]).arg(hooks).paths()?);
    }
    let files = files.iter().filter(|path| !path.starts_with(TEAM_DIR)).filter_map(|path| path.to_str());
    // A name that ends in a slash is a repository of its own.
    Ok(files.filter(|path| !path.ends_with('/')).map(String::from).collect())
}

/// Copies the files that `to` lacks, and gives their stamps.
pub fn copy(files: &[String], from: &Path, to: &Path) -> Result<Stamps> {
    let mut stamps = Stamps::new();
    for file in files {
        let (source, target) = (from.join(file), to.join(file));
        // A link in the worktree could lead anywhere.
        if stamp(&target).is_some() || target.ancestors().take_while(|&up| up != to).any(Path::is_symlink) {
            continue;
        }
        let copy = || {
            fs::create_dir_all(target.parent().unwrap_or(to))?;
            match fs::read_link(&source) {
                // A link that leaves the checkout would point elsewhere from the worktree.
                Ok(link) => match source.canonicalize() {
                    Ok(outside) if !outside.starts_with(from) => std::os::unix::fs::symlink(outside, &target),
                    _ => std::os::unix::fs::symlink(link, &target),
                },
                Err(_) => fs::copy(&source, &target).map(drop),
            }
        };
        copy().with_context(|| format!("Cannot copy {file} into the worktree"))?;
        stamps.extend(stamp(&target).map(|stamp| (file.clone(), stamp)));
    }
    Ok(stamps)
}

/// The files that no checkpoint holds, and that are not as Muster or a build left them.
pub fn precious(worktree: &Worktree, record: &Record) -> Result<Vec<PathBuf>> {
    let mut pending = listed(worktree)?;
    pending.extend(record.copied.iter().map(PathBuf::from));
    let mut precious = Vec::new();
    while let Some(path) = pending.pop() {
        let full = worktree.path.join(&path);
        let Ok(file) = full.symlink_metadata() else { continue };
        if is_build_output(&full) {
            continue;
        }
        if file.is_dir() {
            for entry in fs::read_dir(&full).with_context(|| format!("Cannot list {}", full.display()))? {
                pending.push(path.join(entry?.file_name()));
            }
        } else if path.to_str().and_then(|path| record.placed.get(path)) != stamp(&full).as_ref() {
            precious.push(path);
        }
    }
    precious.sort();
    precious.dedup();
    Ok(precious)
}

/// The ignored files and folders, also those in submodules, of which `git status` says nothing.
fn listed(checkout: &Worktree) -> Result<Vec<PathBuf>> {
    let index = ScratchIndex::of(checkout)?;
    let status =
        index.git(&["status", "--porcelain", "-z", "--no-renames", "-unormal", "--ignored=matching"]).paths()?;
    let path = |name: &[u8]| Path::new(std::ffi::OsStr::from_bytes(name)).components().collect::<PathBuf>();
    let mut ignored: Vec<_> =
        status.iter().filter_map(|line| line.as_os_str().as_bytes().strip_prefix(b"!! ")).map(path).collect();
    for nested in checkout.nested_repositories(checkout.tree_of(checkout.head()?)?)? {
        if let Some(inner) = Worktree::open(&checkout.path.join(&nested), &checkout.shell) {
            ignored.extend(listed(&inner)?.iter().map(|file| Path::new(&nested).join(file)));
        }
    }
    Ok(ignored)
}

/// The precious files that checking out `tree` would overwrite or remove.
pub fn in_the_way(worktree: &Worktree, record: &Record, tree: Oid) -> Result<Vec<PathBuf>> {
    let tree = worktree.repo.find_tree(tree)?;
    let is_file = |path: &Path| tree.get_path(path).is_ok_and(|entry| entry.kind() == Some(ObjectType::Blob));
    let mut files = precious(worktree, record)?;
    files.retain(|file| tree.get_path(file).is_ok() || file.ancestors().any(is_file));
    Ok(files)
}

/// Notes as a build's the files that have become precious since `before` was listed.
pub fn note_built(worktree: &Worktree, record: &mut Record, before: &[PathBuf]) -> Result<bool> {
    let mut built = precious(worktree, record)?;
    // A copy of the user's own file, such as `.env`, is more likely to have been edited by them meanwhile.
    let is_copied = |path: &Path| path.to_str().is_some_and(|path| record.copied.contains(path));
    built.retain(|path| before.binary_search(path).is_err() && !is_copied(path));
    let stamped = |path: &PathBuf| Some((path.to_str()?.to_owned(), stamp(&worktree.path.join(path))?));
    record.placed.extend(built.iter().filter_map(stamped));
    Ok(!built.is_empty())
}

/// Moves files out of a worktree, to the same paths below `to`.
pub fn keep(files: &[PathBuf], from: &Path, to: &Path) -> Result<()> {
    for file in files {
        let target = to.join(file);
        let moved =
            fs::create_dir_all(target.parent().unwrap_or(to)).and_then(|()| fs::rename(from.join(file), &target));
        moved.with_context(|| format!("Cannot move {} to {}", file.display(), to.display()))?;
    }
    Ok(())
}
