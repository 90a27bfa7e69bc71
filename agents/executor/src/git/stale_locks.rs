//! Removes the lock files that a killed git left. git never does, and fails on them for good.
//!
//! A lock names no owner, so it counts as stale only while nothing that could own it is running. The index and HEAD
//! of the user's own checkout are left to the user.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use git2::Repository;
use muster_platform::disk::entries;
use muster_protocol::TaskKey;

use super::checkpoints;
use super::record::Record;
use super::worktree::Worktree;

/// A git that works from another folder holds a ref's lock for far less than this.
const LEAST_AGE: Duration = Duration::from_secs(1);

pub fn remove(main: &Worktree, key: TaskKey, record: &Record) {
    let common = main.repo.commondir();
    let remotes = entries(&common.join("refs/remotes"));
    let tracking = |branch: &str| remotes.iter().map(|it| it.join(format!("{branch}.lock"))).collect::<Vec<_>>();

    let mut own = entries(&common.join(checkpoints::reference(record, "")));
    if let Some(repo) = record.worktree.as_ref().and_then(|path| Repository::open(path).ok()) {
        own.extend(entries(repo.path()).into_iter().filter(|_| repo.is_worktree()));
    }
    if let Some(branch) = &record.branch {
        own.push(common.join(format!("refs/heads/{branch}.lock")));
        own.extend(tracking(branch));
    }
    let mut shared = vec![common.join("packed-refs.lock"), common.join("config.lock")];
    shared.extend(record.base.iter().flat_map(|base| tracking(base)));

    let worktree = record.worktree.as_ref().unwrap_or(&main.path);
    for (files, folder) in [(own, worktree), (shared, &main.path)] {
        for lock in files.iter().filter(|file| file.extension().is_some_and(|ending| ending == "lock")) {
            // A lock that stays makes git fail with its name and what to do.
            if is_stale(lock, folder) == Some(true) && fs::remove_file(lock).is_ok() {
                tracing::warn!("{key}: removed {}, which a killed git had left.", lock.display());
            }
        }
    }
}

/// `folder` is where a git that owns the lock would be working. `None` if that cannot be told.
fn is_stale(lock: &Path, folder: &Path) -> Option<bool> {
    let found = fs::metadata(lock).ok()?;
    std::thread::sleep(LEAST_AGE.saturating_sub(found.modified().ok()?.elapsed().unwrap_or_default()));
    let (lock, folder) = (lock.canonicalize().ok()?, folder.canonicalize().unwrap_or(folder.into()));
    let could_own = |process: &Path| {
        // git closes a lock that it still holds, as while a commit's editor is open. Libraries keep theirs open.
        let is_git = fs::read(process.join("comm")).is_ok_and(|name| name.starts_with(b"git"));
        (is_git && process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&folder)))
            || entries(&process.join("fd")).iter().any(|file| file.read_link().is_ok_and(|open| open == lock))
    };
    let is_owned = fs::read_dir("/proc").ok()?.flatten().any(|process| could_own(&process.path()));
    let now = fs::metadata(&lock).ok()?;
    Some(!is_owned && (now.ino(), now.modified().ok()?) == (found.ino(), found.modified().ok()?))
}
