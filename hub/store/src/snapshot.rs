//! The state at one position of the journal, kept in sled. What grows with the board lies in a file of pages beside it.
//!
//! sled does not sync and can be lost whole, so the value has its own checksum and any doubt means a rebuild. It is
//! open only while it is used, and each snapshot is a new database, so its files neither grow nor stay damaged.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use muster_pages::{HasPages, PageFile};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::journal::Position;
use crate::database::Sled;
use crate::error::StoreError;

pub(super) struct Snapshot<S> {
    pub position: Position,
    pub state: S,
    pub pages: PageFile,
}

pub fn path(folder: &Path) -> PathBuf {
    folder.join("snapshots")
}

pub(super) fn pages_path(folder: &Path) -> PathBuf {
    folder.join("snapshot-pages")
}

/// For when one of its pages has proved damaged.
pub fn discard(folder: &Path) -> Result<(), StoreError> {
    tracing::warn!("Rebuilding from the journal, as a page of the snapshot is damaged.");
    remove(&path(folder)).map_err(StoreError::io("remove", &path(folder)))
}

pub(super) fn load<S: DeserializeOwned + HasPages>(folder: &Path, sled: &Sled) -> Option<Snapshot<S>> {
    let folder = Some(folder).filter(|folder| path(folder).exists())?;
    read(folder, sled)
        .inspect_err(|why| tracing::warn!("Rebuilding from the journal, as the snapshot is unusable: {why}"))
        .ok()
}

fn read<S: DeserializeOwned + HasPages>(folder: &Path, sled: &Sled) -> anyhow::Result<Snapshot<S>> {
    let value = sled.get(&path(folder))?;
    let (encoded, checksum) = value.split_last_chunk().context("it is cut short")?;
    ensure!(crc32fast::hash(encoded) == u32::from_le_bytes(*checksum), "its checksum is wrong");
    let (position, mut state) = rmp_serde::from_slice(encoded)?;
    let pages = PageFile::open(&pages_path(folder), &mut state).context("its pages are missing")?;
    Ok(Snapshot { position, state, pages })
}

/// Gives the number of bytes written.
pub(super) fn save<S: Serialize + HasPages>(
    folder: &Path,
    sled: &Sled,
    pages: &mut PageFile,
    position: Position,
    state: &mut S,
) -> Result<u64, StoreError> {
    let page_bytes = pages.save(state).map_err(StoreError::io("write a snapshot to", &pages_path(folder)))?;
    let mut value = rmp_serde::to_vec_named(&(position, state))?;
    value.extend(crc32fast::hash(&value).to_le_bytes());
    let bytes = page_bytes + value.len() as u64;
    let path = path(folder);
    let draft = path.with_extension("new");
    let replace = || {
        remove(&draft)?;
        sled.put(&draft, value)?;
        remove(&path)?;
        fs::rename(&draft, &path)
    };
    replace().map(|()| bytes).map_err(|cause| {
        // On a full disk the journal needs the room. What stays is removed before the next try.
        let _ = remove(&draft);
        StoreError::io("write a snapshot to", &path)(cause)
    })
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => fs::remove_file(path),
        outcome => outcome,
    }
}
