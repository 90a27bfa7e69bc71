//! The submodules and other repositories inside a worktree.
//!
//! An agent can make one, with settings that run commands. So git either stays out of them, or runs in the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{ObjectType, Oid, TreeWalkMode, TreeWalkResult};

use super::Worktree;
use crate::shell::Call;

/// `git add --all` in `folder`, which by itself would run `git status` in each nested repository that the index has.
pub fn add_all<'s>(folder: &Path, git: impl Fn(&[&str]) -> Call<'s>) -> Result<()> {
    let mut nested = gitlinks(git(&["ls-files", "--stage", "-z"]))?;
    if !nested.is_empty() {
        git(&["update-index", "--add", "--remove", "--"]).args(&nested).run()?;
        nested.retain(|path| folder.join(path).symlink_metadata().is_ok());
        git(&["update-index", "--assume-unchanged", "--"]).args(&nested).run()?;
    }
    git(&["add", "--all"]).run().map(drop)
}

fn gitlinks(listing: Call) -> Result<Vec<PathBuf>> {
    let path = |line: &PathBuf| Some(line.to_str()?.strip_prefix("160000 ")?.split_once('\t')?.1.into());
    let mut paths: Vec<_> = listing.paths()?.iter().filter_map(path).collect();
    paths.dedup();
    Ok(paths)
}

impl Worktree {
    /// The checkout at `path` below this one. git runs there only in the sandbox.
    pub fn nested(&self, path: &str) -> Option<Self> {
        let nested_in = self.nested_in.clone().or(Some(self.path.clone()));
        Some(Self { nested_in, ..Self::open(&self.path.join(path), &self.shell)? })
    }

    /// The submodules and other nested repositories of `tree` that are checked out.
    pub fn nested_repositories(&self, tree: Oid) -> Result<Vec<String>> {
        let mut nested = Vec::new();
        self.repo.find_tree(tree)?.walk(TreeWalkMode::PreOrder, |folder, entry| {
            if entry.kind() == Some(ObjectType::Commit) {
                nested.push(format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes())));
            }
            TreeWalkResult::Ok
        })?;
        nested.retain(|path| self.path.join(path).join(".git").exists());
        Ok(nested)
    }

    /// Whether the checkout at `path` below this one has edits that are not committed there.
    pub fn nested_is_dirty(&self, path: &str) -> Result<bool> {
        let Some(nested) = self.nested(path) else { return Ok(true) };
        Ok(!nested.git(["status", "--porcelain", "-unormal"]).run()?.is_empty())
    }

    /// Checks out the commits that the index names. A submodule left behind would read as a change that undoes them.
    pub fn update_submodules(&self, base: Oid) -> Result<()> {
        let Ok(list) = fs::read(self.path.join(".gitmodules")) else { return Ok(()) };
        let mut paths = gitlinks(self.git(["ls-files", "--stage", "-z"]))?;
        paths.retain(|path| !self.holds_foreign_repository(&self.path.join(path)));
        if paths.is_empty() {
            return Ok(());
        }
        let update =
            self.git(["--literal-pathspecs", "submodule", "update", "--init", "--recursive", "--"]).args(paths);
        let of_base = self.repo.find_commit(base)?.tree()?.get_name(".gitmodules").map(|entry| entry.id());
        let is_bases = of_base == Some(Oid::hash_object(ObjectType::Blob, &list)?);
        if is_bases { update } else { update.without_credentials() }.run().map(drop)
    }

    /// Whether any repository that the index names, or one inside it, was not made by Muster's git.
    pub fn has_foreign_repository(&self) -> Result<bool> {
        let paths = gitlinks(self.git(["ls-files", "--stage", "-z"]))?;
        Ok(paths.iter().any(|path| self.holds_foreign_repository(&self.path.join(path))))
    }

    /// A submodule of Muster's making keeps its settings in this worktree's git folder, where no agent writes.
    fn holds_foreign_repository(&self, folder: &Path) -> bool {
        let is_ours = || {
            let git_dir =
                folder.join(fs::read_to_string(folder.join(".git")).ok()?.strip_prefix("gitdir: ")?.trim_end());
            Some(git_dir.canonicalize().ok()?.starts_with(self.repo.path().canonicalize().ok()?.join("modules")))
        };
        let is_foreign = folder.join(".git").symlink_metadata().is_ok() && is_ours() != Some(true);
        let mut below =
            muster_platform::disk::entries(folder).into_iter().filter(|it| muster_platform::disk::is_real_folder(it));
        is_foreign || below.any(|below| self.holds_foreign_repository(&below))
    }

    /// A merge runs `git status` in each nested repository, and would fetch a missing commit by that one's own settings.
    /// The index prevents the first, and the variable that this gives prevents the second.
    pub fn stay_out_of_foreign_repositories(&self) -> Result<(&'static str, &'static str)> {
        let mut foreign = gitlinks(self.git(["ls-files", "--stage", "-z"]))?;
        foreign.retain(|path| self.holds_foreign_repository(&self.path.join(path)));
        if !foreign.is_empty() {
            self.git(["update-index", "--assume-unchanged", "--"]).args(&foreign).run()?;
        }
        Ok(("GIT_NO_LAZY_FETCH", if foreign.is_empty() { "0" } else { "1" }))
    }
}
