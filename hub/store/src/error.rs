//! What can go wrong with the store, each with its next step.

use std::io;
use std::path::{Path, PathBuf};

use muster_protocol::{Code, Refusal};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("Another hub is already running on {folder}. Use that one, or end it with `muster hub stop`.")]
    Locked { folder: PathBuf },
    #[error("Cannot {action} {path}: {cause}. Check the disk's free space and the folder's permissions.")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "The journal {path} is damaged at byte {offset}. Nothing was changed. Run `muster restore` on a backup, or \
         keep a copy and give up all that follows with `truncate -s {offset}` on it."
    )]
    Damaged { path: PathBuf, offset: u64 },
    #[error("{path} is not a Muster journal, or its start is damaged. Nothing was changed. Restore it from a backup.")]
    NotAJournal { path: PathBuf },
    #[error("The journal {path} is missing. Restore it from a backup, or move {folder} away to start an empty board.")]
    Missing { path: PathBuf, folder: PathBuf },
    #[error("The journal {path} has format {found}, and this Muster reads up to format {known}. Upgrade Muster.")]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error(
        "The journal {path} has a record at byte {offset} that this Muster does not understand ({cause}). Nothing was \
         changed. Use the version that wrote it, or a later one."
    )]
    Unreadable { path: PathBuf, offset: u64, cause: rmp_serde::decode::Error },
    #[error("A change cannot be encoded for the disk: {0}. It was not saved.")]
    Encode(#[from] rmp_serde::encode::Error),
}

impl StoreError {
    pub fn io(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::new(Code::Failed, error.to_string(), "")
    }
}
