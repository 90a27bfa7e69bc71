//! What every job starts from, and the choice of the code that carries it out.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use git2::{ErrorCode, Repository};
use muster_broker::messages::{Job, Outcome, Task, Work};
use muster_broker::{TaskKey, paths};

use super::{clean_up, commit, feedback, handoff, inspect, land, merge, prepare, publish, restore, test};
use crate::config::Settings;
use crate::git::base::{self, Base};
use crate::git::github::{GitHub, Unusable};
use crate::git::record::{self, Record, Stage};
use crate::git::shell::{self, Cancelled, Shell};
use crate::git::stale_locks;
use crate::git::worktree::Worktree;

/// Gives the docs for the task in this worktree, if that is switched on.
pub type LibraryDocs = Box<dyn Fn(&Path) -> Result<Option<String>, String> + Send>;

/// A job, and all that it needs from the hub.
pub struct Order {
    pub root: PathBuf,
    pub task: Task,
    pub job: Job,
    pub settings: Arc<Settings>,
    pub shell: Shell,
    /// Told which checks a merge is waiting for.
    pub await_checks: Box<dyn Fn(Vec<String>) + Send>,
    pub library_docs: LibraryDocs,
}

/// Blocks until the job is over.
pub fn carry_out(order: Order) -> Outcome {
    let work = order.job.work.clone();
    let done = Site::open(order).and_then(|site| match (site, &work) {
        (Some(mut site), _) => site.run_minding_hooks(&work),
        (None, Work::Prepare { .. }) => Ok(Outcome::NoRepository),
        (None, Work::CleanUp) => Ok(Outcome::CleanedUp { notices: Vec::new() }),
        (None, _) => {
            bail!("The project's folder is gone, or is no longer a git repository. Bring it back, then retry.")
        }
    });
    match done {
        Ok(outcome) => outcome,
        Err(error) if error.is::<Cancelled>() => Outcome::Cancelled,
        Err(error) if error.is::<Unusable>() && matches!(work, Work::OpenPr { .. }) => {
            Outcome::LocalOnly { why: error.to_string() }
        }
        Err(error) => Outcome::Failed { why: describe(&error) },
    }
}

/// The error and its causes, less libgit2's class and code.
pub fn describe(error: &anyhow::Error) -> String {
    let plain = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<git2::Error>() {
        Some(git) => git.message().to_owned(),
        None => cause.to_string(),
    };
    error
        .chain()
        .map(plain)
        .reduce(|outer, cause| format!("{}: {cause}", outer.trim_end_matches('.')))
        .unwrap_or_default()
}

/// One task in one repository, for the length of a job. No other job works on the task meanwhile.
pub struct Site {
    /// The user's own checkout.
    pub main: Worktree,
    pub task: Task,
    pub job: u64,
    pub settings: Arc<Settings>,
    pub record: Record,
    pub await_checks: Box<dyn Fn(Vec<String>) + Send>,
    pub library_docs: LibraryDocs,
}

impl Site {
    /// `None` if the folder is no repository.
    fn open(order: Order) -> Result<Option<Self>> {
        let Order { root, task, job, settings, shell, await_checks, library_docs } = order;
        let Some(repo) = open_repository(&root)? else { return Ok(None) };
        let shell = shell.take_turn(&turn_path(&repo, task.key))?;
        let record = Record::load(&Record::path(&repo, task.key))?.filter(|own| own.task == Some(task.created_at));
        let record = record.unwrap_or_else(|| Record {
            task: Some(task.created_at),
            branch: task.branch.clone(),
            base: task.base.clone(),
            worktree: task.worktree.clone(),
            pushed: task.commit.iter().cloned().collect(),
            ..Record::default()
        });
        let main = Worktree { path: root, repo, shell };
        stale_locks::remove(&main, task.key, &record);
        Ok(Some(Self { main, task, job: job.id, settings, record, await_checks, library_docs }))
    }

    /// A user who mends a hook after a failed step, and retries, is not asked about their own change.
    fn run_minding_hooks(&mut self, work: &Work) -> Result<Outcome> {
        let hooks = |site: &Self| site.worktree().and_then(|worktree| worktree.hooks_digest()).ok();
        if self.record.hooks.is_none() && self.record.stage == Stage::Ready && *work != Work::WatchPr {
            self.record.hooks = hooks(self);
            self.save()?;
        }
        let done = self.run(work);
        let failed = done.as_ref().is_err_and(|error| !error.is::<Cancelled>());
        if failed && work.is_git_line() && self.record.hooks == hooks(self) {
            self.record.hooks = None;
            self.save()?;
        }
        done
    }

    fn run(&mut self, work: &Work) -> Result<Outcome> {
        match work {
            Work::Prepare { name, containing } => prepare::prepare(self, name, containing),
            Work::Inspect { label } => Ok(Outcome::Inspected { change: inspect::now(self, &self.worktree()?, label)? }),
            Work::Test { base_if_red } => test::test(self, *base_if_red),
            Work::Commit { tree, message } => commit::commit(self, tree.parse()?, message),
            Work::Push { tree, commit } => publish::push(self, tree.parse()?, commit.parse()?),
            Work::OpenPr { tree, title, body } => publish::open_pull_request(self, tree.parse()?, title, body),
            Work::WatchPr => merge::watch(self),
            Work::Merge { tree, commit } => merge::merge(self, tree.parse()?, commit.parse()?),
            Work::Land { tree, commit } => land::land(self, tree.parse()?, commit.parse()?),
            Work::ReadFeedback => feedback::read(self),
            Work::CleanUp => clean_up::clean_up(self),
            Work::Restore { checkpoint } => restore::restore(self, *checkpoint),
            Work::Rewind { tree } => restore::rewind(self, tree.as_deref()),
            Work::HandOff { stage, since } => handoff::hand_off(self, *stage, since.as_deref()),
        }
    }

    pub fn shell(&self) -> &Shell {
        &self.main.shell
    }

    pub fn github(&self) -> GitHub<'_> {
        GitHub { shell: self.shell(), root: &self.main.path }
    }

    pub fn save(&self) -> Result<()> {
        self.record.save(&Record::path(&self.main.repo, self.task.key))
    }

    pub fn lock_repository(&self) -> Result<File> {
        lock_repository(&self.main.repo)
    }

    pub fn worktree(&self) -> Result<Worktree> {
        let path = self.record.worktree.as_ref().ok_or_else(|| self.unprepared())?;
        Worktree::open(path, self.shell()).with_context(|| {
            format!(
                "The worktree {} is missing. `muster task restore {}` brings it back.",
                path.display(),
                self.task.key
            )
        })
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

    pub fn branch(&self) -> Result<String> {
        self.record.branch.clone().ok_or_else(|| self.unprepared())
    }

    pub fn base(&self) -> Result<Base> {
        Ok(Base::named(&self.main.repo, self.record.base.as_ref().ok_or_else(|| self.unprepared())?))
    }

    pub fn fetch(&self, base: &Base) -> Result<()> {
        let _lock = self.lock_repository()?;
        base.fetch(self.shell(), &self.main.path)
    }

    /// A file in the task's run folder.
    pub fn run_file(&self, name: &str) -> Result<PathBuf> {
        let folder = paths::task_run_dir(&self.main.path, self.task.key);
        std::fs::create_dir_all(&folder).with_context(|| format!("Cannot make {}", folder.display()))?;
        Ok(folder.join(name))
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

pub fn turn_path(repo: &Repository, key: TaskKey) -> PathBuf {
    record::state_dir(repo).join(format!("{}.turn", key.lower()))
}

/// Held while changing what all worktrees share. git fails on its own locks instead of waiting for them.
pub fn lock_repository(repo: &Repository) -> Result<File> {
    let file = shell::open_lock(&record::state_dir(repo).join("repository.turn"))?;
    file.lock()?;
    Ok(file)
}
