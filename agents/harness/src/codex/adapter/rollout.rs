//! Follows Codex's own log of a thread, which has what its stdout lacks: tokens in mid-turn, the time at which a limit
//! resets, and the calls that were blocked.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use muster_protocol::messages::Launch;
use serde_json::Value;

pub struct Rollout {
    sessions: PathBuf,
    file: Option<PathBuf>,
    offset: u64,
}

impl Rollout {
    pub fn new(launch: &Launch) -> Self {
        let folder = |name| launch.env.get(name).map(PathBuf::from);
        let home = folder("CODEX_HOME").or(folder("HOME").map(|home| home.join(".codex"))).unwrap_or_default();
        Self { sessions: crate::state::outside(launch, &home.join("sessions")), file: None, offset: 0 }
    }

    /// Passes over what earlier processes wrote.
    pub fn skip_to_end(&mut self, thread: &str) {
        self.offset = self.open(thread).and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.len());
    }

    /// The next whole line. A log that cannot be read only leaves Muster with what stdout tells.
    pub fn next_record(&mut self, thread: &str) -> Option<Value> {
        let mut file = self.open(thread)?;
        file.seek(SeekFrom::Start(self.offset)).ok()?;
        let mut line = Vec::new();
        self.offset += BufReader::new(file).read_until(b'\n', &mut line).ok().filter(|_| line.ends_with(b"\n"))? as u64;
        Some(serde_json::from_slice(&line).unwrap_or_default())
    }

    fn open(&mut self, thread: &str) -> Option<File> {
        if self.file.is_none() {
            self.file = find(&self.sessions, &format!("-{thread}.jsonl"), 3);
        }
        File::open(self.file.as_ref()?).ok()
    }
}

/// Searches `YYYY/MM/DD`, newest first.
fn find(folder: &Path, suffix: &str, depth: usize) -> Option<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter().rev().find_map(|path| match depth {
        0 => path.to_string_lossy().ends_with(suffix).then_some(path),
        _ => find(&path, suffix, depth - 1),
    })
}
