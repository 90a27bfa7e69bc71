//! A repository notes where it was last opened, so that its board can follow it to another folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::team_folder::own_git_dir;

const PLACE_FILE: &str = "place";

pub fn noted_place(root: &Path) -> Option<PathBuf> {
    fs::read_to_string(own_git_dir(root)?.join(PLACE_FILE)).ok().map(PathBuf::from)
}

pub fn note_place(root: &Path) {
    if let Some(folder) = own_git_dir(root).filter(|_| noted_place(root).as_deref() != Some(root))
        && let Err(error) =
            muster_platform::atomic_file::replace_file(&folder.join(PLACE_FILE), &root.to_string_lossy())
    {
        tracing::warn!("The board will not follow {} if it moves: {error}", root.display());
    }
}
