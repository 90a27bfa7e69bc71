//! The state at one position of the journal, kept in sled.
//!
//! sled does not sync and can be lost whole, so the value has its own checksum and any doubt means a rebuild. It is
//! open only while it is used, and each snapshot is a new database, so its files neither grow nor stay damaged.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::journal::Position;
use crate::database::Sled;
use crate::error::StoreError;

pub(super) struct Snapshot<S> {
    pub position: Position,
    pub state: S,
    pub bytes: u64,
}

pub fn path(folder: &Path) -> PathBuf {
    folder.join("snapshots")
}

pub(super) fn load<S: DeserializeOwned>(folder: &Path, sled: &Sled) -> Option<Snapshot<S>> {
    let path = Some(path(folder)).filter(|path| path.exists())?;
    read(&path, sled)
        .inspect_err(|why| tracing::warn!("Rebuilding from the journal, as the snapshot is unusable: {why}"))
        .ok()
}

fn read<S: DeserializeOwned>(path: &Path, sled: &Sled) -> anyhow::Result<Snapshot<S>> {
    let value = sled.get(path)?;
    let (encoded, checksum) = value.split_last_chunk().context("it is cut short")?;
    ensure!(crc32fast::hash(encoded) == u32::from_le_bytes(*checksum), "its checksum is wrong");
    let (position, state) = rmp_serde::from_slice(encoded)?;
    Ok(Snapshot { position, state, bytes: value.len() as u64 })
}

/// Gives the snapshot's size.
pub(super) fn save<S: Serialize>(folder: &Path, sled: &Sled, position: Position, state: &S) -> Result<u64, StoreError> {
    let mut value = rmp_serde::to_vec_named(&(position, state))?;
    value.extend(crc32fast::hash(&value).to_le_bytes());
    let bytes = value.len() as u64;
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
