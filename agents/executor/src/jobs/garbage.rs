//! Measures what a workspace keeps on disk for each task, and frees what nobody can miss.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use muster_platform::disk::{entries, remove, size};
use muster_protocol::TaskKey;
use muster_protocol::messages::{Column, DiskUse, Task};
use muster_protocol::paths::{WorkspaceDir, team_dir};

use super::clean_up;
use crate::git::record::{Record, Stage};
use crate::git::worktree::Worktree;
use crate::git::{describe, ignored, watched_objects};
use crate::project::checkout;
use crate::shell::Shell;

/// `tasks` is the board, which does not list deleted tasks.
pub fn collect(root: &Path, store: &WorkspaceDir, shell: &Shell, tasks: &[Task], free: bool) -> Result<Vec<DiskUse>> {
    let in_use = |key| tasks.iter().any(|task| task.key == key && (task.column != Column::Done || task.job.is_some()));
    let main = Worktree::open(root, shell);
    let records = main.as_ref().map(|main| Record::all(&main.repo)).transpose()?.unwrap_or_default();
    let key_of = |record: &Record| key_in(record.name.as_ref());
    let is_retired = |record: &Record| matches!(record.stage, Stage::Retired | Stage::Removing);
    let is_over = |key| !in_use(key) && records.iter().any(|record| key_of(record) == Some(key) && is_retired(record));

    let mut uses = Vec::new();
    let mut measure = |path: &Path, key, visit: &dyn Fn() -> Result<String>| {
        let bytes = size(path);
        let note = visit().unwrap_or_else(|error| describe(&error));
        let name = path.strip_prefix(root).unwrap_or(path).display().to_string();
        uses.push(DiskUse { key, name, bytes, freed: if free { bytes.saturating_sub(size(path)) } else { 0 }, note });
    };
    let places = [store.worktrees(), clean_up::worktrees_dir(store, &shell.settings), team_dir(root).join("worktrees")];
    for path in BTreeSet::from(places).iter().flat_map(|place| entries(place)) {
        let record = records.iter().find(|record| record.worktree.as_ref() == Some(&path));
        let key = record.and_then(key_of);
        measure(&path, key, &|| match (record.zip(key), &main) {
            (Some((record, key)), Some(main)) if is_retired(record) && !in_use(key) => match free {
                true => remove_worktree(main, store, key, record),
                false => Ok("Its task is over, so it can be saved and removed.".into()),
            },
            (Some(_), _) => Ok("Its task is still open.".into()),
            (None, _) => Ok("It is no task's worktree, so it is left alone.".into()),
        });
    }
    if entries(&store.checkouts()).iter().any(|home| home.join("project").exists()) {
        measure(&store.checkouts(), None, &|| {
            if free {
                checkout::free_all(&store.checkouts())?;
            }
            Ok("The checkouts in which tests run. The next run sets one up again.".into())
        });
    }
    let caches = shell.machine.caches(root);
    if size(&caches) > 1 << 20 {
        let is_idle = tasks.iter().all(|task| task.job.is_none() && !task.has_workers());
        measure(&caches, None, &|| {
            if free && is_idle {
                entries(&caches)
                    .iter()
                    .flat_map(|pool| entries(pool))
                    .flat_map(|cache| entries(&cache))
                    .try_for_each(|it| remove(&it))?;
            }
            Ok("Downloaded packages. They are freed while no task is at work.".into())
        });
    }
    for path in entries(&store.runs()) {
        let key = key_in(&path);
        measure(&path, key, &|| {
            if !key.is_some_and(is_over) {
                return Ok("The records of a run, which stay.".into());
            }
            if !free {
                return Ok("Its diffs and test logs can go. The reports stay.".into());
            }
            entries(&path).into_iter().filter(|file| is_scratch(file)).try_for_each(std::fs::remove_file)?;
            Ok("Its diffs and test logs are gone. The reports stay.".into())
        });
    }
    for path in entries(&store.kept()) {
        let key = key_in(&path);
        let record = records.iter().find(|record| key_of(record) == key).filter(|_| key.is_some_and(is_over));
        let built = record.map(|record| ignored::rebuildable(&path, record)).unwrap_or_default();
        measure(&path, key, &|| {
            built.iter().filter(|_| free).try_for_each(|file| remove(file))?;
            Ok(match (built.is_empty(), free) {
                (true, _) => "Files saved from a worktree. Delete the folder once you no longer need them.",
                (false, false) => "Files saved from a worktree. Its caches and what its workers built can go.",
                (false, true) => "Files saved from a worktree. Its caches and what its workers built are gone.",
            }
            .into())
        });
    }
    let watched = main.iter().map(|main| watched_objects::folder(&main.repo));
    for path in watched.filter(|path| entries(path).len() > 1) {
        measure(&path, None, &|| {
            if free {
                remove(&path)?;
            }
            Ok("Copies of files that workers have edited, for trial merges. They are made again.".into())
        });
    }
    uses.sort_by_key(|used| used.key);
    Ok(uses)
}

fn remove_worktree(main: &Worktree, store: &WorkspaceDir, key: TaskKey, record: &Record) -> Result<String> {
    let shell = main.shell.take_turn(&record.turn_path(&main.repo))?;
    let mut notices = vec![format!("Removed. Restoring {key} brings back what it held.")];
    // Read again, since a job may have reopened the task meanwhile.
    match (Record::load(&main.repo, &record.name)?, Worktree::open(&main.path, &shell)) {
        (Some(mut record), Some(main)) if matches!(record.stage, Stage::Retired | Stage::Removing) => {
            clean_up::remove_worktree(&main, store, key, &mut record, &mut notices)?;
            Ok(notices.join(" "))
        }
        _ => Ok("Its task is open again.".into()),
    }
}

/// The files that jobs write in a run folder.
fn is_scratch(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let forms = [("change-", ".diff"), ("test-", ".log"), ("setup", ".log")];
    forms.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
}

/// The key in a name such as `T-7`, `t-7.json` or `t-7-2`.
fn key_in(path: &Path) -> Option<TaskKey> {
    let name = path.file_name()?.to_str()?.to_ascii_lowercase();
    name.strip_prefix("t-")?.split(['-', '.']).next()?.parse().ok().map(TaskKey)
}
