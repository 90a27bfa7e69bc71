//! A task's checkout, and the tree that names its content.

mod index;
mod nested;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{ObjectType, Oid, Repository, TreeWalkMode, TreeWalkResult};

pub use self::index::ScratchIndex;
pub use self::nested::add_all;
use super::base::merge_head;
use super::{hook_shims, links, watched_objects};
use crate::machine::entrance::Entrance;
use crate::machine::home;
use crate::shell::{Call, Shell};

pub const TEAM_DIR: &str = ".team";
pub const NOT_SPARSE: &str = "core.sparseCheckout=false";

pub struct Worktree {
    pub path: PathBuf,
    /// The user's own checkout.
    project: PathBuf,
    /// For a repository nested in a task's worktree, that worktree. An agent may have written its settings.
    nested_in: Option<PathBuf>,
    pub repo: Repository,
    pub shell: Shell,
}

impl Worktree {
    /// `None` unless the folder is a checkout itself. In any other, git would act on the main checkout above it.
    pub fn open(path: &Path, shell: &Shell) -> Option<Self> {
        let repo = Repository::open(path).ok()?;
        Some(Self::of(path, repo, shell))
    }

    pub fn of(path: &Path, repo: Repository, shell: &Shell) -> Self {
        Self { path: path.into(), project: path.into(), nested_in: None, repo, shell: shell.clone() }
    }

    /// One of this checkout's linked worktrees. The link between the two is mended if either has moved.
    pub fn linked(&self, path: &Path) -> Option<Self> {
        let real = |path: &Path| path.canonicalize().ok();
        let git_file = Some(path.join(".git")).filter(|file| file.is_file())?;
        let open = || {
            let repo = Repository::open(path).ok()?;
            let known_at = links::known_at(repo.path())?;
            (real(repo.commondir()) == real(self.repo.commondir()) && real(&known_at) == real(&git_file))
                .then_some(repo)
        };
        let mut repo = open().or_else(|| {
            links::repair(self.repo.commondir(), path);
            open()
        })?;
        // libgit2 and git-crypt look for these in the worktree's own git folder.
        for shared in ["shallow", "git-crypt"] {
            let link = repo.path().join(shared);
            let target = [Path::new("../..").join(shared), self.repo.path().join(shared)];
            let target = target.into_iter().find(|target| repo.path().join(target).exists());
            if let Some(target) = target.filter(|_| !link.exists()) {
                let _ = fs::remove_file(&link);
                repo = symlink(target, &link).ok().and_then(|()| open()).unwrap_or(repo);
            }
        }
        Some(Self { project: self.path.clone(), ..Self::of(path, repo, &self.shell) })
    }

    pub fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Call<'_> {
        let call = self.shell.git(&self.path, args);
        match &self.nested_in {
            Some(worktree) => call.sandboxed_in(worktree),
            None => call,
        }
    }

    /// Runs git with the hooks in `hooks`. They may call what an agent wrote, so they run in the sandbox unless `as_user`.
    pub fn run_with_hooks<'a>(
        &self,
        hooks: &Path,
        as_user: bool,
        args: impl IntoIterator<Item = &'a str>,
    ) -> Result<String> {
        let entrance = (!as_user && self.could_contain(hooks)).then(|| self.entrance_for(hooks)).transpose()?;
        let shims = hook_shims::make(hooks, self.repo.path(), entrance.as_ref())?;
        let (name, value) = self.stay_out_of_foreign_repositories()?;
        let git = self.git(["-c", &format!("core.hooksPath={}", shims.path().display())]).args(args).env(name, value);
        git.run().map_err(|failure| hook_shims::blame(&shims, failure))
    }

    pub fn could_contain(&self, hooks: &Path) -> bool {
        self.shell.settings.sandbox.enabled && hook_shims::active(hooks).next().is_some()
    }

    fn entrance_for(&self, hooks: &Path) -> Result<Entrance> {
        let mut containment = self.shell.contain(&self.path)?;
        // In the worktree, an agent could aim a link at anything.
        if let Some(sandbox) = containment.sandbox.as_mut().filter(|_| !hooks.starts_with(&self.path)) {
            // Husky's hooks, in `_`, call the scripts in the folder above.
            sandbox.show(hooks.parent().filter(|_| hooks.ends_with("_")).unwrap_or(hooks));
            for hook in hook_shims::active(hooks) {
                home::show_named_programs(sandbox, &fs::read_to_string(&hook).unwrap_or_default(), &self.path);
                sandbox.show(hook);
            }
        }
        Entrance::to(&containment, &self.shell.machine)
    }

    pub fn head(&self) -> Result<Oid> {
        self.repo.refname_to_id("HEAD").with_context(|| format!("{} has no commit checked out", self.path.display()))
    }

    pub fn tree_of(&self, commit: Oid) -> Result<Oid> {
        Ok(self.repo.find_commit(commit)?.tree_id())
    }

    /// HEAD, and the commit being merged if there is one.
    pub fn parents(&self) -> Result<Vec<Oid>> {
        Ok([self.head()?].into_iter().chain(merge_head(&self.repo)).collect())
    }

    /// The tree that `git add --all` and a commit would give, less the files that are Muster's own or
    /// `left_out`. The worktree's index is left alone.
    pub fn snapshot(&self, left_out: &BTreeSet<String>) -> Result<Oid> {
        self.snapshot_into(&self.repo.commondir().join("objects"), left_out)
    }

    /// As `snapshot`, but a tree that is new can be read only with the watcher's objects.
    pub fn glance(&self, left_out: &BTreeSet<String>) -> Result<Oid> {
        self.snapshot_into(&watched_objects::attach(&self.repo)?, left_out)
    }

    fn snapshot_into(&self, objects: &Path, left_out: &BTreeSet<String>) -> Result<Oid> {
        let index = ScratchIndex::of(self)?;
        let git = |args: &[&str]| index.git(args).env("GIT_OBJECT_DIRECTORY", objects);
        add_all(&self.path, git)?;
        let tree = git(&["write-tree"]).run()?.parse()?;
        let own = self.own_files(tree, left_out)?;
        if own.is_empty() {
            return Ok(tree);
        }
        for some in own.chunks(200) {
            git(&["update-index", "--force-remove", "--"]).args(some).run()?;
        }
        Ok(git(&["write-tree"]).run()?.parse()?)
    }

    /// A file that the project itself tracks, such as `.team/config.toml`, is not Muster's.
    fn own_files(&self, tree: Oid, left_out: &BTreeSet<String>) -> Result<Vec<String>> {
        let tree = self.repo.find_tree(tree)?;
        let mut own: Vec<_> = left_out.iter().filter(|path| tree.get_path(Path::new(path)).is_ok()).cloned().collect();
        if let Some(team) = tree.get_name(TEAM_DIR).and_then(|entry| self.repo.find_tree(entry.id()).ok()) {
            team.walk(TreeWalkMode::PreOrder, |folder, entry| {
                if entry.kind() != Some(ObjectType::Tree) {
                    own.push(format!("{TEAM_DIR}/{folder}{}", String::from_utf8_lossy(entry.name_bytes())));
                }
                TreeWalkResult::Ok
            })?;
        }
        for parent in self.parents()? {
            let tracked = self.repo.find_commit(parent)?.tree()?;
            own.retain(|path| tracked.get_path(Path::new(path)).is_err());
        }
        Ok(own)
    }

    /// Puts these files back as they are in `tree`, and leaves the index alone.
    pub fn restore_files(&self, tree: Oid, files: &[PathBuf]) -> Result<()> {
        let index = ScratchIndex::of(self)?;
        index.git(&["read-tree", &tree.to_string()]).run()?;
        files
            .chunks(200)
            .try_for_each(|some| index.git(&["checkout-index", "--force", "--"]).args(some).run().map(drop))
    }

    /// The files that the index marks as conflicted.
    pub fn unmerged(&self) -> Result<Vec<String>> {
        let paths = self.git(["diff", "--name-only", "--diff-filter=U", "--ignore-submodules=dirty", "-z"]).paths()?;
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// Puts a merge back in progress. git has no command for it.
    pub fn resume_merge(&self, merging: Oid) -> Result<()> {
        Ok(fs::write(self.repo.path().join("MERGE_HEAD"), format!("{merging}\n"))?)
    }

    /// Where git looks for this worktree's hooks.
    pub fn hooks_dir(&self) -> PathBuf {
        let configured = self.hooks_of_project().or_else(|| Some(self.path.join(self.hooks_setting()?)));
        configured.unwrap_or_else(|| self.repo.commondir().join("hooks"))
    }

    fn hooks_setting(&self) -> Option<PathBuf> {
        self.repo.config().and_then(|config| config.get_path("core.hooksPath")).ok()
    }

    /// A `core.hooksPath` such as `.git/hooks` or `../hooks` names a folder only from the user's checkout. From a
    /// task's worktree git would find nothing there, and run no hook.
    fn hooks_of_project(&self) -> Option<PathBuf> {
        let setting = self.hooks_setting()?;
        let inner = setting.strip_prefix(".").unwrap_or(&setting);
        (inner.starts_with(".git") || inner.starts_with("..")).then(|| self.project.join(inner))
    }

    /// Changes when a hook does, or is turned off. Hooks that the project tracks are left out, since the diff shows those.
    pub fn hooks_digest(&self) -> Result<String> {
        let tracked = self.repo.find_commit(self.head()?)?.tree()?;
        let is_tracked = |hook: &Path| hook.strip_prefix(&self.path).is_ok_and(|path| tracked.get_path(path).is_ok());
        let hooks = fs::read_dir(self.hooks_dir()).into_iter().flatten().flatten().map(|hook| hook.path());
        let hooks = hooks.filter(|hook| hook.extension().is_none_or(|ending| ending != "sample") && !is_tracked(hook));
        let mut all = format!("{:?}\n", self.hooks_setting()).into_bytes();
        for hook in hooks.filter(|hook| hook.is_file()).collect::<BTreeSet<_>>() {
            let (mode, content) = (hook.metadata()?.mode(), Oid::hash_object(ObjectType::Blob, &fs::read(&hook)?)?);
            writeln!(all, "{:?} {mode:o} {content}", hook.file_name())?;
        }
        Ok(Oid::hash_object(ObjectType::Blob, &all)?.to_string())
    }
}

/// Keeps `.team/` out of `git status` without touching a tracked file.
pub fn exclude_team_dir(repo: &Repository) -> Result<()> {
    let path = repo.commondir().join("info/exclude");
    let write = || -> std::io::Result<()> {
        fs::create_dir_all(repo.commondir().join("info"))?;
        let mut file = File::options().append(true).create(true).open(&path)?;
        // Runners rewrite the file under the same lock.
        file.lock()?;
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        if text.lines().any(|line| line.trim().trim_matches('/') == TEAM_DIR) {
            return Ok(());
        }
        let line_break = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        file.write_all(format!("{line_break}{TEAM_DIR}/\n").as_bytes())
    };
    write().with_context(|| format!("Cannot write {}", path.display()))
}
