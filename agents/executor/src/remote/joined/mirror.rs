//! This machine's copy of a project: a repository with no remote, and a worktree for each task that is warm here.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::{Oid, Repository, RepositoryInitOptions};
use jiff::Timestamp;
use muster_config::WorkSettings;
use muster_platform::disk;
use muster_protocol::messages::Task;
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{Code, CommitId, Refusal, WorkspaceId};
use tokio_util::sync::CancellationToken;

use super::transfer;
use crate::executor::Executor;
use crate::git::included;
use crate::git::record::{Record, Stage};
use crate::git::worktree::{Worktree, exclude_team_dir};
use crate::git::{base, bundle, checkpoints, describe};
use crate::jobs::{self, JobContext};
use crate::remote::messages::*;
use crate::shell::Shell;

/// The names of a task's refs: the content on which both machines last agreed, and the last that came for a launch and
/// for a trial.
pub const AGREED: &str = "agreed";
const SENT: &str = "sent";
const TESTED: &str = "tested";

/// Puts what this machine's own configuration decides in the place of the hub's.
pub type OwnSettings = Arc<dyn Fn(&mut WorkSettings) + Send + Sync>;

#[derive(Clone)]
pub struct Mirrors {
    pub executor: Executor,
    own_settings: OwnSettings,
}

impl Mirrors {
    pub fn new(executor: Executor, own_settings: OwnSettings) -> Self {
        Self { executor, own_settings }
    }

    pub fn folder(&self) -> PathBuf {
        self.executor.machine.paths.data.join("projects")
    }

    pub fn root(&self, workspace: &WorkspaceId) -> PathBuf {
        self.folder().join(workspace.as_str())
    }

    /// Gives the parcel once its commits and files are in their places, with this machine's own settings in it.
    pub async fn fetch(&self, workspace: &WorkspaceId, work: Assignment) -> Result<Box<Parcel>, Refusal> {
        // One at a time, so that the history comes only once.
        let _turn = self.executor.turn(workspace, None).await;
        transfer::persist(|| self.try_to_fetch(workspace, work.clone())).await
    }

    async fn try_to_fetch(&self, workspace: &WorkspaceId, work: Assignment) -> Result<Box<Parcel>, Refusal> {
        let (bus, root) = (&self.executor.bus, self.root(workspace));
        let known = known_commits(&root).map_err(failed)?;
        let mut parcel = bus.request_within(workspace, &Pack { work, known }, LONG_WAIT).await?;
        let folder = tempfile::tempdir_in(root.join(".git")).map_err(|error| Refusal::of_file(&root, &error))?;
        transfer::download(bus, workspace, &parcel, folder.path()).await?;
        (self.own_settings)(&mut parcel.settings);
        parcel.launch.iter_mut().for_each(|launch| launch.work = parcel.settings.clone());
        // The hub's paths mean nothing here.
        parcel.task.worktree = None;
        let (snapshot, is_launch) = (parcel.snapshot.clone(), parcel.launch.is_some());
        let (task, store) = (parcel.task.clone(), self.executor.machine.paths.workspace_dir(workspace));
        let may_have_included_files = parcel.has_included_files;
        let unpack = move |root: &Path, shell: Shell| {
            let main = Worktree::open(root, &shell).context("The machine's copy of the project is gone.")?;
            if let Some(snapshot) = &snapshot {
                let reference =
                    bundle::reference(&Record::claim(&main.repo, &task)?, if is_launch { SENT } else { TESTED });
                take_commits(&main, snapshot, &folder.path().join(BUNDLE), &reference)?;
            }
            if !may_have_included_files {
                remove_copies(&included::for_worktree(&main)?, &store)?;
            }
            take_files(root, &store.run(task.key), folder.path())
        };
        self.executor
            .under(parcel.settings.clone())
            .run(&root, CancellationToken::new(), unpack)
            .await
            .map_err(failed)?;
        Ok(parcel)
    }

    /// The caller holds the task's turn.
    pub async fn in_task<T: Send + 'static>(
        &self,
        workspace: &WorkspaceId,
        task: &Task,
        settings: &WorkSettings,
        cancel: CancellationToken,
        work: impl FnOnce(&mut JobContext) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (store, task) = (self.executor.machine.paths.workspace_dir(workspace), task.clone());
        let work = move |root: &Path, shell: Shell| {
            let mut context = JobContext::between_jobs(root, store, task, &shell)?;
            jobs::remove_decoy(&mut context)?;
            context.task.worktree.clone_from(&context.record.worktree);
            work(&mut context)
        };
        self.executor.under(settings.clone()).run(&self.root(workspace), cancel, work).await
    }
}

pub fn failed(error: anyhow::Error) -> Refusal {
    Refusal::new(Code::Failed, describe(&error), "")
}

/// Makes the repository if there is none.
fn known_commits(root: &Path) -> Result<Vec<CommitId>> {
    if !root.join(".git/muster").is_dir() {
        // Its own checkout stays empty, so HEAD names no branch that exists.
        let repo = Repository::init_opts(
            root,
            RepositoryInitOptions::new().external_template(false).initial_head("muster-unborn"),
        )?;
        let mut config = git2::Config::open(&repo.path().join("config"))?;
        // What this machine's user has set must not decide which files are part of a change, nor their bytes.
        for (key, value) in
            [("core.autocrlf", "false"), ("core.excludesFile", "/dev/null"), ("core.attributesFile", "/dev/null")]
        {
            config.set_str(key, value)?;
        }
        exclude_team_dir(&repo)?;
        fs::create_dir_all(repo.path().join("muster"))?;
    }
    let repo = Repository::open(root)?;
    let references = repo.references_glob("refs/heads/*")?.chain(repo.references_glob("refs/muster/travel/*")?);
    Ok(references.flatten().filter_map(|reference| reference.target().map(CommitId::new)).collect())
}

fn take_commits(main: &Worktree, snapshot: &Snapshot, file: &Path, own: &str) -> Result<()> {
    if let Some(boundaries) = &snapshot.shallow {
        let known = fs::read_to_string(main.repo.path().join("shallow")).unwrap_or_default();
        let all: std::collections::BTreeSet<_> = known.lines().chain(boundaries.lines()).collect();
        fs::write(
            main.repo.path().join("shallow"),
            all.iter().map(|commit| format!("{commit}\n")).collect::<String>(),
        )?;
    }
    let excludes = main.repo.path().join("info/users-excludes");
    muster_platform::atomic_file::replace_file(&excludes, &snapshot.excludes)?;
    git2::Config::open(&main.repo.path().join("config"))?.set_str("core.excludesFile", &excludes.to_string_lossy())?;
    let listed = main.git(["bundle", "unbundle"]).arg(file).run()?;
    let tags =
        listed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| name.starts_with("refs/tags/"));
    let base = format!("refs/heads/{}", snapshot.base);
    for (target, reference) in tags.chain([(&*snapshot.base_commit, &*base), (&snapshot.commit, own)]) {
        main.git(["update-ref", "--", reference, target]).run()?;
    }
    // A checkout's stand-in repository takes the name of its branch from this.
    Ok(git2::Config::open(&main.repo.path().join("config"))?.set_str("init.defaultBranch", &snapshot.base)?)
}

/// Of included files that the user has withdrawn.
fn remove_copies(names: &[String], store: &WorkspaceDir) -> Result<()> {
    let checkouts = disk::entries(&store.checkouts()).into_iter().map(|checkout| checkout.join("project"));
    for folder in disk::entries(&store.worktrees()).into_iter().chain(checkouts).flat_map(fs::canonicalize) {
        // A worker may have made a link of a folder on the way.
        let is_copy = |file: &PathBuf| file.canonicalize().is_ok_and(|real| real == *file);
        names.iter().map(|name| folder.join(name)).filter(is_copy).try_for_each(fs::remove_file)?;
    }
    Ok(())
}

/// The user's included files lie in the repository's own folder, from where they are copied as they are at home.
fn take_files(root: &Path, run_folder: &Path, parcel: &Path) -> Result<()> {
    fs::create_dir_all(run_folder)?;
    for file in disk::entries(&parcel.join(RUN_FILES)) {
        fs::rename(&file, run_folder.join(file.file_name().unwrap_or_default()))?;
    }
    let included = parcel.join(INCLUDED_FILES);
    if included.is_dir() {
        for name in [".gitignore", ".worktreeinclude"] {
            fs::write(included.join(name), "*\n!/.gitignore\n!/.worktreeinclude\n")?;
        }
    }
    replace_content(root, &included)
}

/// A file that stays is never missing, since another task may be copying it.
fn replace_content(folder: &Path, new: &Path) -> Result<()> {
    for old in disk::entries(folder).iter().filter(|old| !old.ends_with(".git")) {
        let successor = new.join(old.file_name().unwrap_or_default());
        if !successor.exists() || successor.is_dir() != old.is_dir() {
            disk::remove(old)?;
        }
    }
    for entry in disk::entries(new) {
        match folder.join(entry.file_name().unwrap_or_default()) {
            place if place.is_dir() => replace_content(&place, &entry)?,
            place => fs::rename(entry, place)?,
        }
    }
    Ok(())
}

/// Makes the task's worktree here what it is at home. Ignored files stay, and with them what was installed and built.
pub fn check_out(context: &mut JobContext, snapshot: &Snapshot) -> Result<Worktree> {
    let (head, commit): (Oid, Oid) = (snapshot.head.parse()?, snapshot.commit.parse()?);
    let (tree, agreed) = (context.main.tree_of(commit)?, bundle::reference(&context.record, AGREED));
    let branch = context.task.branch.clone().unwrap_or("muster/base".into());
    (context.record.branch, context.record.base) = (Some(branch.clone()), Some(snapshot.base.clone()));
    context.record.footing.commits = vec![snapshot.base_commit.to_string()];
    let is_whole = matches!(context.record.stage, Stage::CheckedOut | Stage::Ready);
    let (worktree, present) = match context.worktree().ok().filter(|_| is_whole) {
        Some(worktree) => jobs::snapshot(context, &worktree).map(|present| (worktree, Some(present)))?,
        None => (add_worktree(context, head)?, None),
    };
    let git = |args: &[&str]| worktree.git(args.iter().copied()).run().map(drop);
    if let Some(present) = present.filter(|present| *present != tree) {
        if agreed_content(&worktree, &context.record).ok().map(|(_, tree)| tree) != Some(present) {
            checkpoints::save(&worktree, &context.record, present, "never reached the hub")?;
        }
        git(&["read-tree", "--reset", &present.to_string()])?;
    }
    git(&["update-ref", "--", &format!("refs/heads/{branch}"), &snapshot.head])?;
    git(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])?;
    match &snapshot.merging {
        Some(merging) => worktree.resume_merge(merging.parse()?)?,
        None if base::merge_head(&worktree.repo).is_some() => git(&["merge", "--quit"])?,
        None => {}
    }
    if present != Some(tree) {
        git(&["read-tree", "--reset", "-u", &tree.to_string()])?;
        context.record.owes_set_up = true;
    }
    // `git diff` then shows the change, as it does at home. Only the index keeps a file that git would ignore.
    git(&["read-tree", "--reset", &snapshot.head])?;
    if tree != worktree.tree_of(head)? && jobs::snapshot(context, &worktree)? != tree {
        git(&["read-tree", "--reset", &tree.to_string()])?;
    }
    git(&["update-ref", &agreed, &snapshot.commit])?;
    if present.is_none() {
        context.record.stage = Stage::CheckedOut;
    }
    context.save().map(|()| worktree)
}

fn add_worktree(context: &mut JobContext, head: Oid) -> Result<Worktree> {
    let path = context.store.worktrees().join(&context.record.name);
    let Record { name, task, branch, base, footing, .. } = std::mem::take(&mut context.record);
    // Nobody but workers and the set-up writes here.
    let (worktree, tool_times) = (Some(path.clone()), Some([[Timestamp::UNIX_EPOCH, Timestamp::MAX]].into()));
    context.record =
        Record { name, task, branch, base, footing, worktree, tool_times, stage: Stage::Planned, ..Record::default() };
    context.task.worktree = None;
    context.save()?;
    let _lock = context.lock_repository()?;
    jobs::remove_folder(&context.main, &context.store, &path)?;
    context
        .main
        .git(["worktree", "add", "--quiet", "--no-checkout", "--detach"])
        .arg(path)
        .arg(head.to_string())
        .run()?;
    context.worktree()
}

/// The commit on whose content both machines last agreed, and its tree.
pub fn agreed_content(worktree: &Worktree, record: &Record) -> Result<(Oid, Oid)> {
    let commit =
        worktree.repo.refname_to_id(&bundle::reference(record, AGREED)).context("The worktree was never filled")?;
    Ok((commit, worktree.tree_of(commit)?))
}
