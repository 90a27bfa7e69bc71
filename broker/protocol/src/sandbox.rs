//! What a sandbox lets its program write and see.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub bubblewrap: PathBuf,
    /// A program inside can make a sandbox of its own.
    pub nests: bool,
    /// By real path. The deepest one above a file decides, and the map's order mounts parents first.
    mounts: BTreeMap<PathBuf, Mount>,
    /// The mounts that show another file or folder than their own.
    #[serde(default)]
    sources: BTreeMap<PathBuf, PathBuf>,
    /// The symbolic links on the way to a mount, with their targets.
    #[serde(default)]
    links: BTreeMap<PathBuf, PathBuf>,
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
        Self { bubblewrap, nests: false, mounts: BTreeMap::new(), sources: BTreeMap::new(), links: BTreeMap::new() }
    }

    /// A path that does not exist is left out.
    pub fn set(&mut self, path: impl AsRef<Path>, mount: Mount) {
        if let Ok(real) = path.as_ref().canonicalize() {
            self.follow(path.as_ref());
            self.sources.remove(&real);
            self.mounts.insert(real, mount);
        }
    }

    /// Hides a path, with all that was shown below it.
    pub fn hide(&mut self, path: impl AsRef<Path>) {
        if let Ok(real) = path.as_ref().canonicalize() {
            self.mounts.retain(|below, _| !below.starts_with(&real));
            self.set(path, Mount::Hidden);
        }
    }

    /// Makes a path readable that lies in a hidden folder. One that is itself hidden stays so.
    pub fn show(&mut self, path: impl AsRef<Path>) {
        let Ok(real) = path.as_ref().canonicalize() else { return };
        self.follow(path.as_ref());
        if self.is_hidden(&real) {
            self.mounts.entry(real).or_insert(Mount::ReadOnly);
        }
    }

    /// Shows `source` in the place of `path`, which need exist only if it lies in a read-only folder.
    pub fn replace(&mut self, path: &Path, source: PathBuf, mount: Mount) {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return };
        let place = self.follow(parent).join(name);
        let is_ours =
            self.mount_of(&place).is_some_and(|(at, it)| it == Mount::Hidden || self.sources.contains_key(at));
        if !is_ours && source.is_dir() {
            // If it cannot be made, nothing could use it outside either.
            let _ = std::fs::create_dir_all(&place);
        }
        if let Some(place) = if is_ours { Some(place) } else { place.canonicalize().ok() } {
            self.sources.insert(place.clone(), source);
            self.mounts.insert(place, mount);
        }
    }

    /// How that very path is mounted, if it is.
    pub fn own_mount(&self, path: &Path) -> Option<Mount> {
        self.mounts.get(&path.canonicalize().ok()?).copied()
    }

    pub fn is_hidden(&self, real: &Path) -> bool {
        matches!(self.mount_of(real), Some((_, Mount::Hidden)))
    }

    /// The real path. It notes each link on the way, since one in a hidden folder has to be made again.
    fn follow(&mut self, path: &Path) -> PathBuf {
        let (mut real, mut followed) = (PathBuf::new(), 0);
        let mut parts: Vec<_> = path.iter().rev().map(PathBuf::from).collect();
        while let Some(part) = parts.pop() {
            let next = real.join(&part);
            match std::fs::read_link(&next) {
                _ if part == Path::new("..") => _ = real.pop(),
                Ok(target) if followed < MAX_LINKS && !self.sources.contains_key(&next) => {
                    parts.extend(target.iter().rev().map(PathBuf::from));
                    self.links.insert(next, target);
                    followed += 1;
                }
                _ => real = next.components().collect(),
            }
        }
        real
    }

    /// What is mounted at `place`.
    pub fn source_of<'s>(&'s self, place: &'s Path) -> &'s Path {
        self.sources.get(place).map_or(place, PathBuf::as_path)
    }

    /// Each link that lies in a hidden folder, and its target.
    pub fn hidden_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| self.is_hidden(link))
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
            if let Some((open, Mount::Writable)) = path.parent().and_then(|parent| self.mount_of(parent))
                && !self.sources.contains_key(open)
            {
                let between = path.ancestors().skip(1).take_while(|folder| *folder != open);
                mounts.extend(between.map(|folder| (folder, Mount::Writable)));
            }
        }
        mounts
    }
}
