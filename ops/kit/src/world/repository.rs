//! The sample repository of a world, and git commands in it.

use std::path::Path;

use super::World;
use crate::{run, sample};

impl World {
    /// Runs git in the user's checkout and gives its output without the final line end. It must succeed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.git_in(self.repo(), args)
    }

    #[track_caller]
    pub fn git_in(&self, folder: impl AsRef<Path>, args: &[&str]) -> String {
        run(self.command("git").current_dir(folder).args(args)).ok().stdout.trim_end().to_owned()
    }

    /// Writes files in the user's checkout and commits them. Gives the commit's id.
    #[track_caller]
    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        self.commit_in(&self.repo(), message, files)
    }

    /// Someone else pushes a commit to `branch` of `origin`. Gives the commit's id.
    #[track_caller]
    pub fn push_from_elsewhere(&self, branch: &str, message: &str, files: &[(&str, &str)]) -> String {
        let clone = tempfile::tempdir_in(self.root()).expect("a writable scratch folder");
        self.git_in(&clone, &["clone", "--branch", branch, &self.origin().to_string_lossy(), "."]);
        let commit = self.commit_in(clone.path(), message, files);
        self.git_in(&clone, &["push", "origin", branch]);
        commit
    }

    /// Deletes the user's checkout and clones `origin` in its place, with these options of `git clone`.
    #[track_caller]
    pub fn clone_again(&self, options: &[&str]) {
        std::fs::remove_dir_all(self.repo()).expect("a writable scratch folder");
        self.git_in(self.origin(), &["config", "uploadpack.allowFilter", "true"]);
        // git ignores `--depth` and `--filter` for a plain path.
        let url = format!("file://{}", self.origin().display());
        self.git_in(self.root(), &[&["clone"], options, &[&url, &self.repo().to_string_lossy()]].concat());
    }

    /// The exact content of a file on `branch` of `origin`.
    #[track_caller]
    pub fn origin_file(&self, branch: &str, path: &str) -> String {
        run(self.command("git").current_dir(self.origin()).args(["show", &format!("{branch}:{path}")])).ok().stdout
    }

    #[track_caller]
    fn commit_in(&self, checkout: &Path, message: &str, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            self.write(checkout.join(path), content);
            self.git_in(checkout, &["add", "--", path]);
        }
        self.git_in(checkout, &["commit", "--message", message]);
        self.git_in(checkout, &["rev-parse", "HEAD"])
    }

    pub(super) fn create_project(&self, default_branch: &str) {
        let identity = "[user]\n\tname = Sample User\n\temail = user@example.invalid\n";
        self.write(self.home().join(".gitconfig"), &format!("{identity}[init]\n\tdefaultBranch = {default_branch}\n"));
        for (path, content) in sample::FILES {
            self.write(path, content);
        }
        self.git_in(self.origin(), &["init", "--bare"]);
    }

    pub(super) fn init_repository(&self) {
        self.git(&["init"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", "Add sum and average"]);
    }

    pub(super) fn publish_repository(&self, default_branch: &str) {
        self.git(&["remote", "add", "origin", &self.origin().to_string_lossy()]);
        self.git(&["push", "--set-upstream", "origin", default_branch]);
        self.git(&["remote", "set-head", "origin", default_branch]);
    }
}
