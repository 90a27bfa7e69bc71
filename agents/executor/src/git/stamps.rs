//! A file's size and modification time, which tell whether anyone has written it since.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub type Stamp = (u64, i64, i64);
pub type Stamps = BTreeMap<String, Stamp>;

pub fn stamp(path: &Path) -> Option<Stamp> {
    path.symlink_metadata().ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()))
}

/// Of those `files` that exist in `folder`.
pub fn of_files(folder: &Path, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Stamps {
    let stamped = |file: &Path| Some((file.to_str()?.to_owned(), stamp(&folder.join(file))?));
    files.into_iter().filter_map(|file| stamped(file.as_ref())).collect()
}
