//! What a sandbox lets its program write and see.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub bubblewrap: PathBuf,
    /// A program inside can make a sandbox of its own.
    pub nests: bool,
    /// By real path. The deepest one above a file decides, and the map's order mounts parents first.
    mounts: BTreeMap<PathBuf, Mount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mount {
    ReadOnly,
    Writable,
    /// An empty folder of the sandbox's own, or a file that cannot be opened.
    Hidden,
}

impl Sandbox {
    /// One in which nothing is writable yet.
    pub fn new(bubblewrap: PathBuf) -> Self {
        Self { bubblewrap, nests: false, mounts: BTreeMap::new() }
    }

    /// A path that does not exist is left out.
    pub fn set(&mut self, path: impl AsRef<Path>, mount: Mount) {
        self.mounts.extend(path.as_ref().canonicalize().ok().map(|path| (path, mount)));
    }

    /// Makes a path writable, unless that very path was set to be read-only.
    pub fn allow(&mut self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        // In a writable folder it needs no mount, and may be a link that an agent has aimed at something else.
        let folders = path.ancestors().skip(1).filter_map(|folder| folder.canonicalize().ok());
        let is_open = folders.filter_map(|folder| self.mounts.get(&folder)).next() == Some(&Mount::Writable);
        match path.canonicalize().map(|real| self.mounts.get(&real)) {
            Ok(None) if !is_open => self.set(path, Mount::Writable),
            Ok(Some(Mount::Hidden)) => self.set(path, Mount::Writable),
            _ => {}
        }
    }

    /// Allows a folder that a program would make on its first run, which it cannot do inside.
    pub fn provide(&mut self, folder: impl AsRef<Path>) {
        if let Err(error) = std::fs::create_dir_all(&folder) {
            tracing::warn!("Cannot make {} for the sandbox: {error}", folder.as_ref().display());
        }
        self.allow(folder);
    }

    pub fn writable(&self) -> impl Iterator<Item = &Path> {
        self.mounts.iter().filter(|(_, mount)| **mount == Mount::Writable).map(|(path, _)| path.as_path())
    }

    /// What holds for a real path, and the mount that it comes from.
    pub fn mount_of<'p>(&self, path: &'p Path) -> Option<(&'p Path, Mount)> {
        path.ancestors().find_map(|above| Some((above, *self.mounts.get(above)?)))
    }

    /// A mount cannot be renamed, but a writable folder above it could, with the mount in it. So those become mounts.
    pub fn pinned_mounts(&self) -> BTreeMap<&Path, Mount> {
        let mut mounts: BTreeMap<_, _> = self.mounts.iter().map(|(path, mount)| (path.as_path(), *mount)).collect();
        for (path, _) in self.mounts.iter().filter(|(_, mount)| **mount == Mount::ReadOnly) {
            if let Some((open, Mount::Writable)) = path.parent().and_then(|parent| self.mount_of(parent)) {
                let between = path.ancestors().skip(1).take_while(|folder| *folder != open);
                mounts.extend(between.map(|folder| (folder, Mount::Writable)));
            }
        }
        mounts
    }
}
