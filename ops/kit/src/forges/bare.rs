//! The bare repository behind a fake forge, and the merges made in it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use super::model::MergeMethod;

pub(crate) struct Bare {
    pub path: PathBuf,
    /// The world's PATH.
    pub programs: OsString,
}

impl Bare {
    pub fn default_branch(&self) -> String {
        self.git(&["symbolic-ref", "--short", "HEAD"]).unwrap_or_default()
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", &format!("refs/heads/{branch}")])
    }

    pub fn fork_path(&self) -> PathBuf {
        self.path.with_file_name("fork.git")
    }

    pub fn fork(&self) {
        self.git(&["clone", "--bare", ".", &self.fork_path().to_string_lossy()]).expect("a writable scratch folder");
    }

    /// Its commits are in this repository afterwards.
    pub fn tip_in_fork(&self, branch: &str) -> Option<String> {
        self.git(&["fetch", &self.fork_path().to_string_lossy(), &format!("+refs/heads/{branch}:refs/fork/{branch}")])?;
        self.git(&["rev-parse", &format!("refs/fork/{branch}")])
    }

    pub fn has_file(&self, commit: &str, path: &str) -> bool {
        self.git(&["cat-file", "-e", &format!("{commit}:{path}")]).is_some()
    }

    pub fn contains(&self, branch: &str, commit: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", commit, &format!("refs/heads/{branch}")]).is_some()
    }

    /// `None` when the two conflict.
    pub fn merged_tree(&self, base: &str, head: &str) -> Option<String> {
        self.git(&["merge-tree", "--write-tree", &format!("refs/heads/{base}"), head])
    }

    /// Moves the branch `base` and gives its new tip; `None` on a conflict.
    pub fn merge(&self, base: &str, head: &str, method: MergeMethod, message: &str) -> Option<String> {
        let (old, tree) = (self.tip(base)?, self.merged_tree(base, head)?);
        let new = match method {
            MergeMethod::Merge => self.git(&["commit-tree", &tree, "-p", &old, "-p", head, "-m", message]),
            MergeMethod::Squash => self.git(&["commit-tree", &tree, "-p", &old, "-m", message]),
            MergeMethod::Rebase => self.rebase(&old, head),
        }?;
        self.git(&["update-ref", &format!("refs/heads/{base}"), &new, &old])?;
        Some(new)
    }

    /// Like GitHub, this makes new commits even where a fast-forward would do.
    fn rebase(&self, onto: &str, head: &str) -> Option<String> {
        self.git(&["worktree", "add", "--detach", "rebasing", head])?;
        let rebased = self.git(&["-C", "rebasing", "rebase", "--force-rebase", onto]);
        let tip = rebased.and_then(|_| self.git(&["-C", "rebasing", "rev-parse", "HEAD"]));
        self.git(&["worktree", "remove", "--force", "rebasing"])?;
        tip
    }

    /// Runs without the scratch home, since the user's hooks and signing do not apply on a forge.
    fn git(&self, args: &[&str]) -> Option<String> {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", &self.programs).env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.path);
        git.args(["-c", "user.name=Fake GitHub", "-c", "user.email=github@example.invalid"]).args(args);
        let output = git.output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
