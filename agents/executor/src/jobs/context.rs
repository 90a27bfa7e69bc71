//! What every job starts from.

use muster_protocol::TaskKey;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use git2::{ErrorCode, Oid, Repository};
use muster_config::WorkSettings;
use muster_protocol::messages::{Checks, Commands, Destination, Task};
use muster_protocol::paths::WorkspaceDir;

use crate::forge::{self, Forge, destination};
use crate::git::base::{self, Base};
use crate::git::hook_shims::HookRefusal;
use crate::git::record::{Record, lock_repository};
use crate::git::worktree::Worktree;
use crate::git::{some_of, unseen};
use crate::project::trials::Elsewhere;
use crate::project::workshop::Workshop;
use crate::shell::Shell;

/// One task in one repository, for the length of a job. No other job works on the task meanwhile.
pub struct JobContext {
    /// The user's own checkout.
    pub main: Worktree,
    pub store: WorkspaceDir,
    pub task: Task,
    pub job: u64,
    pub has_own_ok: bool,
    pub defers_set_up: bool,
    pub elsewhere: Option<Elsewhere>,
    pub settings: Arc<WorkSettings>,
    pub record: Record,
    pub tell: Box<dyn Fn(ForgeNews) + Send>,
}

/// What a job tells the board while it runs.
#[derive(Debug)]
pub enum ForgeNews {
    Checks(Checks),
    Outage(String),
}

#[derive(Debug, thiserror::Error)]
#[error("The worktree {0} is missing, or the repository no longer knows it. Restoring {1} brings it back.")]
pub struct WorktreeLost(PathBuf, TaskKey);

impl JobContext {
    /// For work on a task between its jobs. The caller holds `Executor::turn`.
    pub fn between_jobs(root: &Path, store: WorkspaceDir, task: Task, shell: &Shell) -> Result<Self> {
        let repo = open_repository(root)?.context("The repository is gone.")?;
        let shell = shell.take_turn(&Record::claim(&repo, &task)?.turn_path(&repo).with_extension("aside"))?;
        Ok(Self {
            record: Record::claim(&repo, &task)?,
            main: Worktree::of(root, repo, &shell),
            store,
            task,
            job: 0,
            has_own_ok: false,
            defers_set_up: false,
            elsewhere: None,
            settings: shell.settings.clone(),
            tell: Box::new(drop),
        })
    }

    pub fn shell(&self) -> &Shell {
        &self.main.shell
    }

    /// Where the task's pull request is, or else where its base's remote leads now.
    pub fn destination(&self) -> Result<Destination> {
        let named = self.task.destination.as_deref().cloned();
        match self.task.pull_request.as_ref().and_then(|opened| named.or_else(|| destination::of_address(opened))) {
            Some(place) => Ok(place),
            None => destination::of_base(self.shell(), &self.main.repo, &self.base()?),
        }
    }

    pub fn forge(&self) -> Result<Box<dyn Forge + '_>> {
        forge::at(self.shell(), self.destination()?)
    }

    pub fn save(&self) -> Result<()> {
        self.record.save(&self.main.repo)
    }

    pub fn lock_repository(&self) -> Result<File> {
        lock_repository(&self.main.repo)
    }

    pub fn worktree(&self) -> Result<Worktree> {
        let path = self.record.worktree.as_ref().ok_or_else(|| self.unprepared())?;
        Ok(self.main.linked(path).ok_or_else(|| WorktreeLost(path.clone(), self.task.key))?)
    }

    /// The worktree, once it is known to be on the task's branch. Nothing is committed or merged on any other.
    pub fn worktree_on_branch(&self) -> Result<Worktree> {
        let (worktree, branch) = (self.worktree()?, self.branch()?);
        let current = base::current_branch(&worktree.repo);
        if current.as_ref() != Some(&branch) || branch == self.base()?.name {
            let (path, current) = (worktree.path.display(), current.unwrap_or("a detached HEAD".into()));
            bail!("The worktree is on {current}, not on {branch}. Run `git switch {branch}` in {path}, then retry.");
        }
        Ok(worktree)
    }

    /// Runs git with the worktree's hooks. The user's own OK lets them out of the sandbox, but covers no ignored file.
    pub fn run_with_hooks<'a>(&self, worktree: &Worktree, args: impl IntoIterator<Item = &'a str>) -> Result<String> {
        let hooks = worktree.hooks_dir();
        if !self.has_own_ok || !worktree.could_contain(&hooks) {
            return worktree.run_with_hooks(&hooks, false, args);
        }
        let unseen = unseen::clear_or_name(worktree, &self.record)?;
        worktree.run_with_hooks(&hooks, unseen.is_empty(), args).map_err(|mut failure| {
            if let Some(refusal) = failure.downcast_mut::<HookRefusal>().filter(|_| !unseen.is_empty()) {
                refusal.output += &format!(
                    "\n[Your OK did not let it out, since no diff shows what was written in the worktree's {}.]",
                    some_of(&unseen)
                );
            }
            failure
        })
    }

    pub fn branch(&self) -> Result<String> {
        self.record.branch.clone().ok_or_else(|| self.unprepared())
    }

    pub fn base(&self) -> Result<Base> {
        Ok(Base::named(&self.main.repo, self.record.base.as_ref().ok_or_else(|| self.unprepared())?))
    }

    /// The branch of an open pull request stays where it was pushed, whatever the settings say by now.
    pub fn push_remote(&self) -> Result<Option<String>> {
        let (repo, branch) = (&self.main.repo, self.branch()?);
        let usual = self.base()?.push_remote(repo);
        let has_our_push = |remote: &String| {
            let tip = repo.refname_to_id(&format!("refs/remotes/{remote}/{branch}"));
            self.task.pull_request.is_some() && tip.is_ok_and(|tip| self.record.pushed.contains(&tip.to_string()))
        };
        let all = repo.remotes()?;
        Ok(usual
            .clone()
            .into_iter()
            .chain(all.iter().flatten().flatten().map(String::from))
            .find(has_our_push)
            .or(usual))
    }

    /// Where the branch is on the remote right now.
    pub fn remote_tip(&self, remote: &str, branch: &str) -> Result<Option<Oid>> {
        let name = format!("refs/heads/{branch}");
        let listing = self.main.git(["ls-remote", "--heads", "--", remote, &name]).interruptible().run()?;
        let tip = listing.lines().filter_map(|line| line.split_once('\t')).find(|(_, listed)| *listed == name);
        Ok(tip.map(|(commit, _)| commit.parse()).transpose()?)
    }

    pub fn fetch(&self, base: &Base) -> Result<()> {
        let _lock = self.lock_repository()?;
        base.fetch(self.shell(), &self.main.path)
    }

    /// Gives the tip that a waiting task keeps up with, and notes that no watch need tell of it again.
    pub fn follow_base(&mut self) -> Result<Oid> {
        let tip =
            self.base()?.tip_to_follow(&self.main.repo).context("The base is gone. Bring it back, then retry.")?;
        self.record.followed = Some(tip.to_string());
        self.save().map(|()| tip)
    }

    /// A file in the task's run folder.
    pub fn run_file(&self, name: &str) -> Result<PathBuf> {
        let folder = self.store.run(self.task.key);
        std::fs::create_dir_all(&folder).with_context(|| format!("Cannot make {}", folder.display()))?;
        Ok(folder.join(name))
    }

    /// Runs the commands that the board has given the task. An agent cannot choose them.
    pub fn workshop(&self) -> Workshop<'_> {
        Workshop {
            elsewhere: self.elsewhere.as_ref(),
            ..task_workshop(&self.main, &self.store, &self.task, &self.settings)
        }
    }

    fn unprepared(&self) -> anyhow::Error {
        anyhow!("{} has no worktree yet. Move it to Working.", self.task.key)
    }
}

pub fn open_repository(root: &Path) -> Result<Option<Repository>> {
    match Repository::open(root) {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        opened => opened.map(Some).with_context(|| format!("Cannot read the repository in {}", root.display())),
    }
}

pub fn task_workshop<'a>(
    main: &'a Worktree,
    store: &WorkspaceDir,
    task: &Task,
    settings: &WorkSettings,
) -> Workshop<'a> {
    let commands = Commands {
        package: task.package.clone(),
        setup_command: task.setup_command.clone(),
        test_command: task.test_command.clone(),
    };
    Workshop {
        main,
        pool: store.checkouts(),
        commands,
        task: Some(task.key),
        port: task.port,
        elsewhere: None,
        timeout: settings.timeouts.test,
        keeps_installed: true,
    }
}
