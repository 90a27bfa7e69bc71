//! Tells the board when a worktree's content changes, and which tasks would conflict. It sleeps until a file or a
//! base moves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use git2::Repository;
use muster_protocol::messages::{Ack, Column, Conflict, Observe, Task, Work};
use muster_protocol::{AgentId, Code, Refusal, TaskKey, TreeId, WorkspaceId, subject};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::feed::Update;
use crate::executor::Executor;
use crate::git::base::Base;
use crate::git::describe;
use crate::git::overlap::{Known, Side, Trials};
use crate::git::record::Record;
use crate::git::watched_objects;
use crate::git::worktree::Worktree;
use crate::shell::Shell;

/// A burst of writes is looked at once it has paused this long, or has lasted `LONGEST_DELAY`.
const QUIET: Duration = Duration::from_millis(300);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

enum News {
    Board(Update),
    Files(Vec<PathBuf>),
    /// The kernel dropped events.
    Overflow,
}

pub fn start(executor: Executor, mut updates: tokio::sync::mpsc::Receiver<Update>) -> Result<(), Refusal> {
    let (sender, news) = mpsc::channel();
    let from_board = sender.clone();
    tokio::spawn(async move {
        while let Some(update) = updates.recv().await
            && from_board.send(News::Board(update)).is_ok()
        {}
    });
    let files = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let heard = match event {
            // Reading is no change, and each look would cause the next.
            Ok(event) if event.kind.is_access() => return,
            Ok(event) if !event.need_rescan() => News::Files(event.paths),
            _ => News::Overflow,
        };
        // The listener goes only when the hub does.
        let _ = sender.send(heard);
    });
    // Each git step compares trees for itself, so the hub is safe without a watcher, only slower to notice.
    let files = files.inspect_err(|error| tracing::warn!("Cannot watch worktrees: {error}")).ok();
    let mut watch = Watch { executor, runtime: Handle::current(), files, projects: BTreeMap::new() };
    let thread = std::thread::Builder::new().name("watcher".into()).spawn(move || watch.run(&news));
    thread.map(drop).map_err(|error| Refusal::new(Code::Failed, format!("Cannot start a thread: {error}."), ""))
}

struct Watch {
    executor: Executor,
    runtime: Handle,
    files: Option<RecommendedWatcher>,
    projects: BTreeMap<WorkspaceId, Project>,
}

#[derive(Default)]
struct Project {
    root: PathBuf,
    /// The repository's `refs` folder, while it is watched.
    refs: Option<PathBuf>,
    tasks: BTreeMap<TaskKey, Watched>,
    /// Something has changed that the trial merges depend on.
    due: bool,
    known: Known,
}

struct Watched {
    task: Task,
    path: PathBuf,
    repo: Option<Repository>,
    folders: BTreeSet<PathBuf>,
    folders_changed: bool,
    files_changed: bool,
    side: Option<Side>,
    /// The last report, and the states of the task in which the board has had it.
    told: Option<(Observe, Vec<Standing>)>,
}

/// The board may set a report aside while the task is busy, so it gets it again whenever this changes.
type Standing = (Column, Option<AgentId>, bool, Option<TreeId>);

fn standing(task: &Task) -> Standing {
    (
        task.column,
        task.workers().next().cloned(),
        task.job.is_some(),
        task.change.as_ref().map(|change| change.tree.clone()),
    )
}

impl Watch {
    fn run(&mut self, news: &mpsc::Receiver<News>) {
        // When the first and the latest change came that have yet to be looked at.
        let mut burst: Option<(Instant, Instant)> = None;
        loop {
            let look_at = burst.map(|(first, latest)| (first + LONGEST_DELAY).min(latest + QUIET));
            if look_at.is_some_and(|at| at <= Instant::now()) {
                burst = None;
                self.look();
                continue;
            }
            match news.recv_timeout(look_at.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))) {
                Ok(heard) => {
                    if self.hear(heard) {
                        burst = Some((burst.map_or_else(Instant::now, |(first, _)| first), Instant::now()));
                    }
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Whether it calls for a look.
    fn hear(&mut self, news: News) -> bool {
        let mut matters = false;
        match news {
            News::Board(update) => {
                matters = self.projects.entry(update.workspace.clone()).or_default().update(update, &mut self.files);
            }
            News::Files(paths) => {
                for project in self.projects.values_mut() {
                    matters |= paths.iter().filter(|path| project.note(path)).count() > 0;
                }
            }
            News::Overflow => {
                for project in self.projects.values_mut() {
                    for watched in project.tasks.values_mut() {
                        (watched.files_changed, watched.folders_changed) = (true, true);
                    }
                    (project.due, matters) = (true, true);
                }
            }
        }
        matters
    }

    fn look(&mut self) {
        for (workspace, project) in &mut self.projects {
            if !std::mem::take(&mut project.due) {
                continue;
            }
            let Ok(shell) = self.runtime.block_on(self.executor.shell(&project.root, CancellationToken::new())) else {
                continue;
            };
            let (changed, reports) = project.look(&shell, &mut self.files);
            self.runtime.block_on(async {
                for key in changed {
                    // Whoever misses it reads the diff again on reconnecting.
                    let _ = self.executor.bus.publish(subject::live_diff(workspace, key), &Ack {}).await;
                }
                for report in reports {
                    if let Err(refusal) = self.executor.bus.request(workspace, &report).await {
                        tracing::warn!("{workspace} {}: a change was not reported: {refusal}", report.key);
                        project.tasks.entry(report.key).and_modify(|watched| watched.told = None);
                    }
                }
            });
        }
    }
}

impl Project {
    fn update(&mut self, update: Update, files: &mut Option<RecommendedWatcher>) -> bool {
        self.root = update.root;
        let live_path = |task: &Task| {
            let in_flux = task
                .job
                .as_ref()
                .is_some_and(|job| matches!(job.work, Work::Prepare { .. } | Work::Restore { .. } | Work::CleanUp));
            task.worktree.clone().filter(|_| !in_flux && !task.deleted && task.column != Column::Done)
        };
        let mut matters = false;
        self.tasks.retain(|key, watched| {
            let now = update.tasks.iter().find(|task| task.key == *key);
            let stays = now.map_or(!update.whole, |task| live_path(task).as_ref() == Some(&watched.path));
            if !stays {
                watched.watch(BTreeSet::new(), files);
                matters = true;
            }
            stays
        });
        for task in update.tasks {
            let Some(path) = live_path(&task) else { continue };
            let known = self.tasks.get(&task.key).is_some_and(|watched| standing(&watched.task) == standing(&task));
            let watched = self.tasks.entry(task.key).or_insert_with(|| Watched::new(task.clone(), path));
            watched.task = task;
            if !known || update.whole {
                watched.doubt();
                matters = true;
            }
        }
        self.due |= matters;
        matters
    }

    fn note(&mut self, path: &Path) -> bool {
        let is_base = |watched: &Watched| watched.task.base.as_ref().is_some_and(|base| path.ends_with(base));
        let matters = match &self.refs {
            Some(refs) if path.starts_with(refs) => self.tasks.values().any(is_base),
            _ => self.tasks.values_mut().any(|watched| watched.note(path)),
        };
        self.due |= matters;
        matters
    }

    /// The tasks whose content has changed, and what the board does not know yet.
    fn look(&mut self, shell: &Shell, files: &mut Option<RecommendedWatcher>) -> (Vec<TaskKey>, Vec<Observe>) {
        if self.tasks.is_empty()
            && let Ok(repo) = Repository::open(&self.root)
        {
            // What stays is freed with the rest of the garbage.
            let _ = std::fs::remove_dir_all(watched_objects::folder(&repo));
        }
        let trials =
            (!self.tasks.is_empty()).then(|| Trials::open(&self.root, std::mem::take(&mut self.known)).ok()).flatten();
        let refs = trials.as_ref().map(|trials| trials.repo().commondir().join("refs"));
        if let Some(files) = files.as_mut().filter(|_| refs != self.refs) {
            // A folder that is gone is no longer watched anyway.
            let _ = self.refs.as_ref().map(|old| files.unwatch(old));
            self.refs = refs.filter(|new| files.watch(new, RecursiveMode::Recursive).is_ok());
        }
        let (Some(mut trials), Some(main)) = (trials, Worktree::open(&self.root, shell)) else {
            return Default::default();
        };

        let mut changed = Vec::new();
        for (key, watched) in &mut self.tasks {
            let before = watched.side;
            let side = watched.read(&main, &trials, files);
            watched.side = side.inspect_err(|error| tracing::debug!("{key} cannot be read: {}", describe(error))).ok();
            changed.extend((watched.side != before).then_some(*key));
        }
        let mut conflicts = self.conflicts(&mut trials);
        self.known = trials.close();
        let reports = self.tasks.iter_mut().filter_map(|(key, watched)| {
            let tree = TreeId::new(watched.side?.tree);
            watched.unless_told(Observe { key: *key, tree, conflicts: conflicts.remove(key).unwrap_or_default() })
        });
        (changed, reports.collect())
    }

    fn conflicts(&self, trials: &mut Trials) -> BTreeMap<TaskKey, Vec<Conflict>> {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut flag = |key: TaskKey, with: Option<TaskKey>, trial: &Result<Vec<String>>| match trial {
            Ok(files) if files.is_empty() => {}
            Ok(files) => all.entry(key).or_default().push(Conflict { with, files: files.clone() }),
            Err(error) => tracing::debug!("A trial merge of {key} failed: {}", describe(error)),
        };
        let sides = self.tasks.values().filter_map(|it| Some((it.task.key, it.task.base.as_ref()?, it.side?)));
        let sides: Vec<_> = sides.collect();
        let is_stacked_on = |upper, lower| self.tasks[&upper].task.stacked_on.iter().any(|layer| layer.key == lower);
        for (index, &(key, base, side)) in sides.iter().enumerate() {
            if let Some(tip) = Base::named(trials.repo(), base).newest_tip(trials.repo()) {
                flag(key, None, &trials.with_base(side, tip));
            }
            for &(other, _, other_side) in sides[..index].iter().filter(|(_, other_base, _)| *other_base == base) {
                if is_stacked_on(key, other) || is_stacked_on(other, key) {
                    continue;
                }
                let trial = trials.between(side, other_side);
                flag(key, Some(other), &trial);
                flag(other, Some(key), &trial);
            }
        }
        all
    }
}

impl Watched {
    fn new(task: Task, path: PathBuf) -> Self {
        let folders = BTreeSet::new();
        Self { task, path, repo: None, folders, folders_changed: true, files_changed: true, side: None, told: None }
    }

    fn doubt(&mut self) {
        self.files_changed = true;
        // A worktree that was lost may have been made again.
        self.folders_changed |= self.side.is_none();
    }

    /// Whether a change at `path` can change the worktree's tree.
    fn note(&mut self, path: &Path) -> bool {
        let (Ok(relative), Some(repo)) = (path.strip_prefix(&self.path), &self.repo) else { return false };
        let was_folder = self.folders.contains(path);
        let is_tracked = || repo.index().is_ok_and(|index| index.get_path(relative, 0).is_some());
        if !was_folder && repo.is_path_ignored(relative).unwrap_or(false) && !is_tracked() {
            return false;
        }
        self.folders_changed |= was_folder || path.is_dir() || path.ends_with(".gitignore");
        self.files_changed = true;
        true
    }

    fn read(&mut self, main: &Worktree, trials: &Trials, files: &mut Option<RecommendedWatcher>) -> Result<Side> {
        let worktree = main.linked(&self.path).context("The worktree is missing.")?;
        // Watching comes first, so that no write falls between the two.
        if std::mem::take(&mut self.folders_changed) {
            self.watch(folders(&worktree), files);
        }
        let record = Record::of_task(&main.repo, &self.task)?.unwrap_or_default();
        let tree = match (std::mem::take(&mut self.files_changed), self.side) {
            (false, Some(side)) if trials.repo().find_tree(side.tree).is_ok() => Ok(side.tree),
            _ => worktree.glance(&record.left_out(&self.path)),
        };
        let base = self.task.base.as_ref().map(|base| Base::named(&worktree.repo, base));
        let base_commit = base.and_then(|base| record.footing.base_commit(&worktree.repo, &base));
        self.repo = Some(worktree.repo);
        Ok(Side { tree: tree?, base_commit: base_commit.context("The base is missing.")? })
    }

    fn watch(&mut self, folders: BTreeSet<PathBuf>, files: &mut Option<RecommendedWatcher>) {
        let Some(files) = files else { return };
        for gone in self.folders.difference(&folders) {
            // A folder that was removed is no longer watched anyway.
            let _ = files.unwatch(gone);
        }
        // Known folders too, since one may have been removed and made again.
        let failures = folders.iter().filter_map(|folder| files.watch(folder, RecursiveMode::NonRecursive).err());
        if let Some(error) = failures.filter(|error| matches!(error.kind, notify::ErrorKind::MaxFilesWatch)).last() {
            tracing::warn!("Not all of {} is watched: {error}", self.path.display());
        }
        self.folders = folders;
    }

    fn unless_told(&mut self, report: Observe) -> Option<Observe> {
        let now = standing(&self.task);
        let standings = match &mut self.told {
            Some((told, standings)) if *told == report => standings,
            told => &mut told.insert((report.clone(), Vec::new())).1,
        };
        let is_known = now.3.as_ref() == Some(&report.tree) && self.task.conflicts == report.conflicts;
        if !standings.is_empty() && (is_known || standings.contains(&now)) {
            return None;
        }
        standings.push(now);
        Some(report)
    }
}

/// The folders that are not ignored, and those that hold a tracked file.
fn folders(worktree: &Worktree) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        let full: PathBuf = worktree.path.join(&folder).components().collect();
        let entries = std::fs::read_dir(&full).into_iter().flatten().flatten();
        let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let below = below.map(|entry| folder.join(entry.file_name()));
        pending.extend(below.filter(|below| !worktree.repo.is_path_ignored(below).unwrap_or(true)));
        found.insert(full);
    }
    for entry in worktree.repo.index().iter().flat_map(|index| index.iter()) {
        found.extend(worktree.path.join(String::from_utf8_lossy(&entry.path).as_ref()).parent().map(PathBuf::from));
    }
    found
}
