//! The ignored files of a worktree, and which of them must not go with it.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{ObjectType, Oid};
use jiff::{SignedDuration, Timestamp};
use muster_platform::disk;

use super::record::Record;
use super::stamps::stamp;
use super::worktree::ScratchIndex;
use super::worktree::Worktree;

/// Nothing in these is of use to a person.
const CACHE_FOLDERS: &[&str] =
    &["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".gradle", ".turbo", ".parcel-cache"];
const TEST_CACHES: &[&str] = &[
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    "node_modules/.cache",
    "node_modules/.vite",
    "node_modules/.vite-temp",
    "node_modules/.vitest",
];
/// Tools fill these, but someone may also patch a library or leave a file there.
const TOOL_FOLDERS: &[&str] = &["node_modules", ".tox", ".nox", ".next", ".nuxt"];
/// File times come from a coarser clock than the hub's.
const CLOCK_LAG: SignedDuration = SignedDuration::from_millis(20);
/// A tool writes at least this many files within `BURST_TIME` of one of them, and a person does not.
const BURST_FILES: usize = 20;
const BURST_TIME: SignedDuration = SignedDuration::from_secs(1);

pub fn is_cache(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    CACHE_FOLDERS.iter().chain(&["CACHEDIR.TAG", ".rustc_info.json"]).any(|cache| name == *cache)
        || path.extension().is_some_and(|ending| ending == "pyc")
        || path.join(".fingerprint").is_dir()
}

/// Whether it is one of the files that a run of the tests leaves, and that the next run makes again.
pub fn is_left_by_tests(root: &Path, file: &Path) -> bool {
    let is_theirs =
        |up: &Path| TEST_CACHES.iter().any(|cache| up.ends_with(cache)) || is_coverage_report(&root.join(up));
    file.extension().is_some_and(|ending| ending == "pyc")
        || file.ancestors().filter(|up| up.file_name().is_some()).any(is_theirs)
}

fn is_coverage_report(path: &Path) -> bool {
    let holds_one =
        || ["lcov.info", "coverage-final.json", "index.html", "tmp"].iter().any(|it| path.join(it).exists());
    [".coverage", "coverage.xml", "htmlcov", ".nyc_output"].iter().any(|name| path.ends_with(name))
        || (path.ends_with("coverage") && holds_one())
}

/// Whether a build would make this file or folder again.
fn is_build_output(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let has_beside = |manifest| path.with_file_name(manifest).exists();
    is_cache(path)
        || is_coverage_report(path)
        || TOOL_FOLDERS.iter().any(|folder| name == *folder)
        || (name == ".bundle" && path.join("gems").is_dir())
        || path.extension().is_some_and(|ending| ["o", "class", "egg-info"].iter().any(|built| ending == *built))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|tag| path.join(tag).exists())
        || (name == "target" && (has_beside("Cargo.toml") || has_beside("pom.xml")))
}

pub fn is_in_build_output(root: &Path, file: &Path) -> bool {
    file.ancestors().any(|up| up.file_name().is_some() && is_build_output(&root.join(up)))
}

/// The files that no checkpoint holds, less those that are known to be Muster's or a tool's.
pub fn precious(worktree: &Worktree, record: &Record) -> Result<Vec<PathBuf>> {
    sift(worktree, record, record.tool_times.is_some())
}

fn sift(worktree: &Worktree, record: &Record, with_tool_folders: bool) -> Result<Vec<PathBuf>> {
    let mut found = listed(worktree)?;
    found.extend(record.copied.iter().map(PathBuf::from));
    let mut pending: Vec<_> = found.into_iter().map(|path| (is_in_build_output(&worktree.path, &path), path)).collect();
    let (mut precious, mut in_doubt) = (Vec::new(), Vec::new());
    while let Some((is_built, path)) = pending.pop() {
        let full = worktree.path.join(&path);
        let Ok(file) = full.symlink_metadata() else { continue };
        let is_built = is_built || is_build_output(&full);
        let is_in_cache = path.iter().any(|part| CACHE_FOLDERS.iter().any(|cache| part == *cache));
        if is_in_cache || is_cache(&full) || (is_built && !with_tool_folders) {
            continue;
        }
        let is_placed = path.to_str().and_then(|path| record.placed.get(path)) == stamp(&full).as_ref();
        if file.is_dir() {
            for entry in fs::read_dir(&full).with_context(|| format!("Cannot list {}", full.display()))? {
                pending.push((is_built, path.join(entry?.file_name())));
            }
        } else if !(is_placed || (is_built && is_of_first_set_up(written_at(&file), record))) {
            match is_built && ran_at(record, written_at(&file)) {
                true if is_left_by_tests(&worktree.path, &path) || is_compiled(&full, &file) => {}
                true => in_doubt.push((written_at(&file), path)),
                false => precious.push(path),
            }
        }
    }
    precious.extend(split_off_bursts(in_doubt).1);
    precious.sort();
    precious.dedup();
    Ok(precious)
}

/// The precious files that lie outside the folders of tools.
pub fn loose(worktree: &Worktree, record: &Record) -> Result<Vec<PathBuf>> {
    sift(worktree, record, false)
}

/// Package managers link files to their store, and each further link counts as a change, so for such a file only a
/// change of its content does.
fn written_at(file: &Metadata) -> Timestamp {
    if file.nlink() == 1 { changed_at(file) } else { modified_at(file) }
}

pub fn changed_at(file: &Metadata) -> Timestamp {
    Timestamp::new(file.ctime(), file.ctime_nsec() as i32).unwrap_or_default()
}

fn modified_at(file: &Metadata) -> Timestamp {
    Timestamp::new(file.mtime(), file.mtime_nsec() as i32).unwrap_or_default()
}

fn is_of_first_set_up(time: Timestamp, record: &Record) -> bool {
    let is_before_all = record.tool_times.iter().flatten().next().is_some_and(|[first, _]| time < *first);
    is_before_all || (record.ready_at.is_some_and(|ready| time <= ready) && ran_at(record, time))
}

/// A build may write one large program and nothing else.
fn is_compiled(path: &Path, file: &Metadata) -> bool {
    let mut start = [0; 4];
    file.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok() && start == *b"\x7fELF"
}

/// The files that were written in a burst, and the others. The user may write one while a worker runs.
fn split_off_bursts(mut files: Vec<(Timestamp, PathBuf)>) -> (Vec<PathBuf>, Vec<PathBuf>) {
    files.sort();
    let written_before = |end: Timestamp| files.partition_point(|(time, _)| *time < end);
    let is_in_burst =
        |time: Timestamp| written_before(time + BURST_TIME) - written_before(time - BURST_TIME) >= BURST_FILES;
    let paths =
        |wanted| files.iter().filter(|(time, _)| is_in_burst(*time) == wanted).map(|(_, path)| path.clone()).collect();
    (paths(true), paths(false))
}

/// The ignored files and folders, also those in submodules, of which `git status` says nothing.
pub fn listed(checkout: &Worktree) -> Result<Vec<PathBuf>> {
    let index = ScratchIndex::of(checkout)?;
    let status = index
        .git(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "-unormal",
            "--ignored=matching",
            "--ignore-submodules=all",
        ])
        .paths()?;
    let path = |name: &[u8]| Path::new(std::ffi::OsStr::from_bytes(name)).components().collect::<PathBuf>();
    let mut ignored: Vec<_> =
        status.iter().filter_map(|line| line.as_os_str().as_bytes().strip_prefix(b"!! ")).map(path).collect();
    for nested in checkout.nested_repositories(checkout.tree_of(checkout.head()?)?)? {
        if let Some(inner) = checkout.nested(&nested) {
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

/// The caches in a folder of kept files, and what a worker or the set-up built below `build` or `dist`.
pub fn rebuildable(kept: &Path, record: &Record) -> Vec<PathBuf> {
    if kept.join(".git").exists() {
        // A whole worktree is kept here, and its source may lie below `build` too.
        return Vec::new();
    }
    let (mut pending, mut found, mut in_doubt) = (disk::entries(kept), Vec::new(), Vec::new());
    while let Some(path) = pending.pop() {
        let Ok(file) = path.symlink_metadata() else { continue };
        let folder = path.strip_prefix(kept).ok().and_then(Path::parent);
        let is_built = folder.is_some_and(|folder| folder.iter().any(|it| it == "build" || it == "dist"));
        // Moving it here has reset its time of change.
        let written = modified_at(&file);
        let is_in_doubt = is_built && file.is_file() && ran_at(record, written);
        if is_cache(&path) || (is_in_doubt && is_compiled(&path, &file)) {
            found.push(path);
        } else if file.is_dir() {
            pending.extend(disk::entries(&path));
        } else if is_in_doubt {
            in_doubt.push((written, path));
        }
    }
    found.extend(split_off_bursts(in_doubt).0);
    found
}

pub fn ran_at(record: &Record, time: Timestamp) -> bool {
    record.tool_times.iter().flatten().any(|&[from, to]| from - CLOCK_LAG <= time && time <= to)
}
