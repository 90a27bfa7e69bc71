//! What every job starts from, and the choice of the code that carries it out.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use git2::{ErrorCode, Repository};
use jiff::Timestamp;
use muster_broker::messages::{Commands, Job, Outcome, Task, Work};
use muster_broker::paths::WorkspaceDir;

use super::{carry, clean_up, commit, feedback, handoff, inspect, land, merge, prepare, publish, ready, restore, test};
use crate::git::base::{self, Base};
use crate::git::github::{GitHub, Unusable};
use crate::git::record::{Record, Stage, lock_repository};
use crate::git::shell::{Cancelled, Shell};
use crate::git::worktree::Worktree;
use crate::git::{describe, stale_locks};
use crate::project::workshop::Workshop;
use muster_config::Settings;

/// Gives the docs for the task in this worktree, if that is switched on.
pub type LibraryDocs = Box<dyn Fn(&Path) -> Result<Option<String>, String> + Send>;

/// A job, and all that it needs from the hub.
pub struct JobRequest {
    pub root: PathBuf,
    pub store: WorkspaceDir,
    pub task: Task,
    pub job: Job,
    pub settings: Arc<Settings>,
    pub shell: Shell,
    /// From when to when each of the task's workers ran.
    pub worker_times: Vec<[Timestamp; 2]>,
    /// Told which checks a merge is waiting for.
    pub await_checks: Box<dyn Fn(Vec<String>) + Send>,
    pub library_docs: LibraryDocs,
}

/// Blocks until the job is over.
pub fn carry_out(order: JobRequest) -> Outcome {
    let work = order.job.work.clone();
    let done = JobContext::open(order).and_then(|context| match (context, &work) {
        (Some(mut context), _) => context.run_minding_hooks(&work),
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

/// One task in one repository, for the length of a job. No other job works on the task meanwhile.
pub struct JobContext {
    /// The user's own checkout.
    pub main: Worktree,
    pub store: WorkspaceDir,
    pub task: Task,
    pub job: u64,
    pub settings: Arc<Settings>,
    pub record: Record,
    pub await_checks: Box<dyn Fn(Vec<String>) + Send>,
    pub library_docs: LibraryDocs,
}

impl JobContext {
    /// `None` if the folder is no repository.
    fn open(order: JobRequest) -> Result<Option<Self>> {
        let JobRequest { root, store, task, job, settings, shell, worker_times, await_checks, library_docs } = order;
        let Some(repo) = open_repository(&root)? else { return Ok(None) };
        let shell = shell.take_turn(&Record::claim(&repo, &task)?.turn_path(&repo))?;
        // The job before may have written it meanwhile.
        let mut record = Record::claim(&repo, &task)?;
        if record.worktree.as_ref().is_some_and(|path| !path.exists()) && task.worktree.iter().any(|it| it.exists()) {
            // It lies inside a project that has moved.
            record.worktree.clone_from(&task.worktree);
            record.save(&repo)?;
        }
        if record.footing.commits.is_empty() && !record.merged {
            record.footing.commits.extend(task.change.iter().map(|change| change.base_commit.clone()));
        }
        record.tool_times.iter_mut().for_each(|times| times.extend(&worker_times));
        let main = Worktree::of(&root, repo, &shell);
        let mut context = Self { main, store, task, job: job.id, settings, record, await_checks, library_docs };
        ready::remove_decoy(&mut context)?;
        stale_locks::remove(&context.main, context.task.key, &context.record);
        Ok(Some(context))
    }

    /// A user who mends a hook after a failed step, and retries, is not asked about their own change.
    fn run_minding_hooks(&mut self, work: &Work) -> Result<Outcome> {
        let hooks = |context: &Self| context.worktree().and_then(|worktree| worktree.hooks_digest()).ok();
        if self.record.hooks.is_none() && self.record.stage == Stage::Ready && *work != Work::WatchPr {
            self.record.hooks = hooks(self);
            self.save()?;
        }
        let started = Timestamp::now();
        let done = self.run(work);
        if matches!(work, Work::Prepare { .. } | Work::Restore { .. } | Work::Commit { .. } | Work::Push { .. })
            && let Some(times) = &mut self.record.tool_times
        {
            times.insert([started, Timestamp::now()]);
            self.save()?;
        }
        let failed = done.as_ref().is_err_and(|error| !error.is::<Cancelled>());
        if failed && work.is_git_line() && self.record.hooks == hooks(self) {
            self.record.hooks = None;
            self.save()?;
        }
        done
    }

    fn run(&mut self, work: &Work) -> Result<Outcome> {
        if let Some(carried) = carry::before(self, work)? {
            return Ok(carried);
        }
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
        self.record.save(&self.main.repo)
    }

    pub fn lock_repository(&self) -> Result<File> {
        lock_repository(&self.main.repo)
    }

    pub fn worktree(&self) -> Result<Worktree> {
        let path = self.record.worktree.as_ref().ok_or_else(|| self.unprepared())?;
        self.main.linked(path).with_context(|| {
            format!(
                "The worktree {} is missing, or the repository no longer knows it. `muster task restore {}` brings it back.",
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
        let folder = self.store.run(self.task.key);
        std::fs::create_dir_all(&folder).with_context(|| format!("Cannot make {}", folder.display()))?;
        Ok(folder.join(name))
    }

    /// Runs the commands that the board has given the task. An agent cannot choose them.
    pub fn workshop(&self) -> Workshop<'_> {
        task_workshop(&self.main, &self.store, &self.task, &self.settings)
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

pub fn task_workshop<'a>(main: &'a Worktree, store: &WorkspaceDir, task: &Task, settings: &Settings) -> Workshop<'a> {
    let mut env = vec![("MUSTER_TASK", task.key.to_string())];
    env.extend(task.port.into_iter().flat_map(port_variables));
    let commands = Commands {
        package: task.package.clone(),
        setup_command: task.setup_command.clone(),
        test_command: task.test_command.clone(),
    };
    Workshop { main, pool: store.checkouts(), commands, env, timeout: settings.timeouts.test, keeps_installed: true }
}

pub fn port_variables(port: u16) -> [(&'static str, String); 2] {
    [("PORT", port.to_string()), ("MUSTER_PORT_RANGE", format!("{port}-{}", port.saturating_add(Task::PORTS - 1)))]
}
