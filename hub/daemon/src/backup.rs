//! Checks, copies and restores a data folder. None of it needs a hub, since a damaged journal starts none.
//!
//! A backup is itself a data folder, with only what cannot be made again: the journal, the chats and their images.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use muster_platform::process::{OsProcess, Process, Signal};
use muster_protocol::paths::create_private_dir;
use muster_protocol::{Code, Refusal};
use muster_store::{DataDirLock, StoreError, journal_path, snapshots_path};
use serde::Serialize;
use tempfile::TempDir;

use crate::board;

const AGENTS: &str = "agents";
const IMAGES: &str = "images";
const CHAT: &str = "chat.jsonl";

/// What a sound journal holds.
#[derive(Debug, Serialize)]
pub struct Contents {
    pub path: PathBuf,
    pub records: u64,
    pub workspaces: usize,
    pub tasks: usize,
}

#[derive(Debug, Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub contents: Contents,
    /// Where the journal and chats that were replaced are now.
    pub replaced: Option<PathBuf>,
    pub stopped_agents: usize,
}

pub fn check(folder: &Path) -> Result<Contents> {
    let path = std::path::absolute(folder)?;
    if !journal_path(&path).is_file() {
        let hint = "Muster's data folder has one once a hub has run, and so has a folder made by `muster backup`.";
        return Err(Refusal::new(Code::NotFound, format!("{} holds no journal.", path.display()), hint).into());
    }
    let (state, records) = board::replay(&path)?;
    let tasks = state.teams.values().flat_map(|team| team.tasks.values()).filter(|it| !it.task.deleted).count();
    Ok(Contents { path, records, workspaces: state.teams.len(), tasks })
}

/// The journal only grows, so a copy that is made beside a running hub holds all that was acknowledged before it.
pub fn back_up(data: &Path, to: &Path) -> Result<Contents> {
    let to = std::path::absolute(to)?;
    if to.exists() && !fs::read_dir(&to).is_ok_and(|mut entries| entries.next().is_none()) {
        let message = format!("{} exists already, and a backup replaces nothing.", to.display());
        return Err(Refusal::new(Code::Conflict, message, "Name a new folder.").into());
    }
    // An empty folder may be a link, which a rename would not follow.
    let to = to.canonicalize().unwrap_or(to);
    let parent = to.parent().context("A backup needs a folder of its own")?;
    let (draft, contents) = copy_checked(data, parent)?;
    fs::rename(draft.path(), &to).and_then(|()| sync(parent)).map_err(StoreError::io("create", &to))?;
    Ok(Contents { path: to, ..contents })
}

/// Changes nothing until the whole backup is copied and checked. At no moment is the folder without a journal.
pub async fn restore(data: &Path, from: &Path) -> Result<Restored> {
    let _taken = DataDirLock::take(data).map_err(|error| match error {
        StoreError::Locked { .. } => {
            Refusal::new(Code::Conflict, "The hub is running.", "Run `muster hub stop` first, and close the app.")
        }
        error => error.into(),
    })?;
    let (draft, contents) = copy_checked(from, data)?;
    let stopped_agents = stop_runners(data).await?;
    let replaced = set_aside(data).map_err(StoreError::io("keep the present boards in", data))?;
    let move_in = || {
        for name in [AGENTS, IMAGES] {
            fs::rename(draft.path().join(name), data.join(name))?;
        }
        fs::rename(journal_path(draft.path()), journal_path(data))?;
        sync(data)
    };
    move_in().map_err(StoreError::io("restore into", data))?;
    Ok(Restored { contents: Contents { path: data.into(), ..contents }, replaced, stopped_agents })
}

/// Copies `from` to a new folder in `parent`, which goes away when it is dropped.
fn copy_checked(from: &Path, parent: &Path) -> Result<(TempDir, Contents)> {
    // First, so that damage is reported under the name of the original.
    check(from)?;
    let make = || {
        fs::create_dir_all(parent)?;
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        tempfile::Builder::new().prefix(".muster-copy-").permissions(private).tempdir_in(parent)
    };
    let draft = make().map_err(StoreError::io("write to", parent))?;
    let to = draft.path();
    copy(&journal_path(from), &journal_path(to))?;
    let chats = names(&from.join(AGENTS))?.into_iter().map(|agent| Path::new(AGENTS).join(agent).join(CHAT));
    let images = names(&from.join(IMAGES))?.into_iter().map(|image| Path::new(IMAGES).join(image));
    for file in chats.chain(images).filter(|file| from.join(file).is_file()) {
        copy(&from.join(&file), &to.join(&file))?;
    }
    for folder in [to.join(AGENTS), to.join(IMAGES), to.into()] {
        create_private_dir(&folder).and_then(|()| sync(&folder)).map_err(StoreError::io("create", &folder))?;
    }
    let contents = check(to)?;
    Ok((draft, contents))
}

/// Moves the chats and copies the journal to a folder that is itself a backup. `None` if there is nothing to keep.
fn set_aside(data: &Path) -> Result<Option<PathBuf>, io::Error> {
    let (journal, snapshots) = (journal_path(data), snapshots_path(data));
    let present: Vec<_> =
        [data.join(AGENTS), data.join(IMAGES), snapshots].into_iter().filter(|path| path.exists()).collect();
    if present.is_empty() && !journal.exists() {
        return Ok(None);
    }
    let prefix = jiff::Zoned::now().strftime("replaced-%Y-%m-%d-%H%M-").to_string();
    let aside = tempfile::Builder::new().prefix(&prefix).tempdir_in(data)?;
    if journal.exists() {
        fs::copy(&journal, journal_path(aside.path()))?;
        sync(&journal_path(aside.path()))?;
    }
    let aside = aside.keep();
    for path in present {
        fs::rename(&path, aside.join(path.file_name().unwrap_or_default()))?;
    }
    sync(&aside)?;
    Ok(Some(aside))
}

/// The restored journal does not know them, so no hub could ever stop them. What they wrote stays in their worktrees.
async fn stop_runners(data: &Path) -> Result<usize> {
    let data = data.canonicalize()?;
    let is_runner = |process: &Process| {
        let is_ours =
            |folder: &[u8]| Path::new(std::ffi::OsStr::from_bytes(folder)).canonicalize().is_ok_and(|it| it == data);
        process.arguments().iter().skip(1).eq(["runner"])
            && process.environment().iter().filter_map(|it| it.strip_prefix(b"MUSTER_DATA_DIR=")).any(is_ours)
    };
    let runners: Vec<_> = Process::all().filter(is_runner).collect();
    for runner in &runners {
        runner.signal(Signal::TERM).with_context(|| format!("The agent with pid {} cannot be stopped", runner.pid))?;
    }
    for runner in &runners {
        runner.exited().await;
    }
    Ok(runners.len())
}

fn copy(from: &Path, to: &Path) -> Result<(), StoreError> {
    let mut source = File::open(from).map_err(StoreError::io("read", from))?;
    let mut write = || {
        let folder = to.parent().unwrap_or(to);
        create_private_dir(folder)?;
        let mut target = File::options().write(true).create_new(true).mode(0o600).open(to)?;
        io::copy(&mut source, &mut target)?;
        target.sync_all()?;
        sync(folder)
    };
    write().map_err(StoreError::io("write", to))
}

fn names(folder: &Path) -> Result<Vec<std::ffi::OsString>, StoreError> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect()),
    }
    .map_err(StoreError::io("read", folder))
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
