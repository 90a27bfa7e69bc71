//! Files and folders that are reached through an open descriptor instead of their own path.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{DupFlags, dup3};

/// A file on no disk, which the user's other processes can read by its path while this lives.
pub struct MemoryFile(OwnedFd);

impl MemoryFile {
    pub fn new(content: &str) -> io::Result<Self> {
        let mut file = File::from(memfd_create("muster", MemfdFlags::CLOEXEC)?);
        file.write_all(content.as_bytes())?;
        Ok(Self(file.into()))
    }

    /// A reader sees the old content or the new, and never a part.
    pub fn replace(&mut self, content: &str) -> io::Result<()> {
        Ok(dup3(Self::new(content)?.0, &mut self.0, DupFlags::CLOEXEC)?)
    }

    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd()).into()
    }
}

/// Gives a socket a path that fits its 107 bytes, however long that of its folder is.
pub struct SocketFolder(File);

impl SocketFolder {
    pub fn open(folder: &Path) -> io::Result<Self> {
        File::open(folder).map(Self)
    }

    pub fn path_of(&self, socket: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{socket}", self.0.as_raw_fd()).into()
    }
}
