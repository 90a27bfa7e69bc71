//! Reads a folder that an agent is writing to. Each part of a path is opened from the one before and never through a
//! link, so nothing that the agent swaps in meanwhile leads outside.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use muster_protocol::messages::FileKind;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, openat, statat};
use rustix::io::Errno;

use super::guards::Found;
use super::guards::{self, MAX_ENTRIES};

pub fn find(top: &Path, path: &str, max_bytes: u64) -> io::Result<Found> {
    // Without NONBLOCK, opening a named pipe would wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::open(top)?;
    for part in path.split('/').filter(|part| !part.is_empty()) {
        file = match openat(&file, part, flags, Mode::empty()) {
            Ok(opened) => opened.into(),
            Err(Errno::LOOP) => return Ok(Found::Withheld(guards::symlink(part))),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::NXIO | Errno::NAMETOOLONG) => return Ok(Found::Nothing),
            Err(error) => return Err(error.into()),
        };
    }
    let about = file.metadata()?;
    if about.is_dir() {
        return entries(&file).map(Found::Folder);
    }
    if !about.is_file() {
        return Ok(Found::Nothing);
    }
    if about.len() > max_bytes {
        return Ok(Found::Withheld(guards::file_too_large(about.len(), max_bytes)));
    }
    let mut bytes = Vec::new();
    file.take(max_bytes + 1).read_to_end(&mut bytes)?;
    Ok(Found::File(bytes))
}

fn entries(folder: &File) -> io::Result<Vec<(String, FileKind)>> {
    let mut entries = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        let about = statat(folder, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW);
        let kind = match about.map(|about| FileType::from_raw_mode(about.st_mode)) {
            Ok(FileType::Directory) if !matches!(&*name, "." | "..") => FileKind::Folder,
            Ok(FileType::RegularFile) => FileKind::File,
            Ok(FileType::Symlink) => FileKind::Symlink,
            // Sockets, pipes, and what was removed just now.
            _ => continue,
        };
        entries.push((name.into(), kind));
        if entries.len() > MAX_ENTRIES {
            break;
        }
    }
    Ok(entries)
}
