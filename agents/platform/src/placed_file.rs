//! A file that a runner puts in a project for its harness. It is noted first, so that the hub can take it away if the
//! runner is killed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const NOTE_EXTENSION: &str = "placed";

#[derive(Serialize, Deserialize)]
pub struct PlacedFile {
    pub path: PathBuf,
    pub content: String,
    /// git's local exclude file, and the lines in it that hide this file.
    pub hidden_by: Option<(PathBuf, String)>,
}

/// Removes all that is noted in an agent's folder.
pub fn remove_all(agent_dir: &Path) {
    let files = fs::read_dir(agent_dir).into_iter().flatten().flatten().map(|entry| entry.path());
    for note in files.filter(|file| file.extension().is_some_and(|extension| extension == NOTE_EXTENSION)) {
        // Half a note means that nothing was placed.
        if let Some(placed) = fs::read(&note).ok().and_then(|json| serde_json::from_slice::<PlacedFile>(&json).ok()) {
            placed.remove(&note);
        }
    }
}

impl PlacedFile {
    /// Gives the note's path.
    pub fn note(&self, agent_dir: &Path) -> io::Result<PathBuf> {
        let note = agent_dir.join(uuid::Uuid::new_v4().to_string()).with_extension(NOTE_EXTENSION);
        fs::write(&note, serde_json::to_vec(self)?).map(|()| note)
    }

    pub fn remove(&self, note: &Path) {
        let remove = || {
            // If the agent has written its own there, that is its work, and git is to see it.
            if fs::read_to_string(&self.path).is_ok_and(|found| found == self.content) {
                fs::remove_file(&self.path)?;
            }
            // A folder that holds anything else stays.
            let _ = self.path.parent().map(fs::remove_dir);
            if let Some((excludes, lines)) = self.hidden_by.as_ref().filter(|(excludes, _)| excludes.exists()) {
                edit_excludes(excludes, |text| text.replace(lines, ""))?;
            }
            fs::remove_file(note)
        };
        if let Err(error) = remove() {
            tracing::error!("Cannot remove {}: {error}", self.path.display());
        }
    }
}

/// All worktrees share the file, so it is changed under a lock.
pub fn edit_excludes(path: &Path, change: impl FnOnce(&str) -> String) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    let text = change(&text);
    file.rewind()?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)
}
