//! Scratch copies of a worktree's index, for git to work on while the real one is left alone.
//!
//! git trusts no file that is as young as the index, to the second. After a checkout that is most of them, and each
//! `git add` or `git status` reads them all again until something rewrites the index. So one refreshed copy is kept.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{NOT_SPARSE, Worktree};
use crate::shell::Call;

/// In the worktree's git folder. The copy in it is named after the state of the real index.
const REFRESHED: &str = "muster-index";
/// A refresh any sooner would leave the same files in doubt.
const SETTLED_AFTER: Duration = Duration::from_secs(1);

pub struct ScratchIndex<'a> {
    worktree: &'a Worktree,
    path: PathBuf,
    _folder: TempDir,
}

impl<'a> ScratchIndex<'a> {
    /// Starting from the real index spares git from reading unchanged files, and keeps `git add --force`.
    pub fn of(worktree: &'a Worktree) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let index = Self { worktree, path: folder.path().join("index"), _folder: folder };
        match File::open(worktree.repo.path().join("index")) {
            Ok(real) => index.fill(real)?,
            Err(error) if error.kind() == ErrorKind::NotFound => drop(index.git(&["read-tree", "HEAD"]).run()?),
            Err(error) => return Err(error).context("Cannot read the worktree's index"),
        }
        Ok(index)
    }

    pub fn git(&self, args: &[&str]) -> Call<'_> {
        // A split index would leave a new shared file in the git folder each time.
        let call = self.worktree.git(["-c", "core.splitIndex=false", "--literal-pathspecs"]);
        // In a sparse worktree git would refuse a new file outside the chosen folders.
        let call = call.args(["-c", NOT_SPARSE]);
        // While a set-up runs, the worktree's `.git` is its to replace.
        let call = call.env("GIT_DIR", self.worktree.repo.path()).env("GIT_WORK_TREE", &self.worktree.path);
        call.args(args).env("GIT_INDEX_FILE", &self.path)
    }

    fn fill(&self, real: File) -> Result<()> {
        let about = real.metadata()?;
        let folder = self.worktree.repo.path().join(REFRESHED);
        let kept = folder.join(format!("{}-{}-{}.{}", about.ino(), about.len(), about.ctime(), about.ctime_nsec()));
        // An agent may write in the git folder of a nested repository.
        let is_ours = self.worktree.nested_in.is_none();
        let refreshed = File::open(&kept).ok().filter(|_| is_ours);
        let is_due = is_ours && refreshed.is_none() && about.modified()?.elapsed().is_ok_and(|age| age > SETTLED_AFTER);
        copy(refreshed.unwrap_or(real), &File::create(&self.path)?)?;
        if is_due && self.git(&["update-index", "-q", "--unmerged", "--refresh"]).output()?.status.success() {
            // Without it the next look is only slower.
            let _ = self.keep_as(&folder, &kept);
        }
        Ok(())
    }

    fn keep_as(&self, folder: &Path, kept: &Path) -> io::Result<()> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        copy(File::open(&self.path)?, draft.as_file())?;
        draft.as_file().sync_data()?;
        Ok(draft.persist(kept).map(drop)?)
    }
}

/// A newer date would hide the edits of files that are as young as the index.
fn copy(mut from: File, mut to: &File) -> io::Result<()> {
    io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?)
}
