//! Follows Codex's own log of a thread, which has what its stdout lacks: tokens in mid-turn, the time at which a limit
//! resets, and the calls that were blocked.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use muster_platform::disk;
use muster_protocol::messages::{Launch, Usage};
use serde_json::Value;

use crate::adapter::Json;
use crate::adapter::tokens::unpriced;

pub struct Rollout {
    sessions: PathBuf,
    file: Option<PathBuf>,
    offset: u64,
}

impl Rollout {
    pub fn new(launch: &Launch) -> Self {
        Self { sessions: sessions(launch), file: None, offset: 0 }
    }

    /// Passes over what earlier processes wrote.
    pub fn skip_to_end(&mut self, thread: &str) {
        self.offset = self.find(thread).and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.len());
    }

    pub fn next_record(&mut self, thread: &str) -> Option<Value> {
        record_at(&self.find(thread)?, &mut self.offset)
    }

    fn find(&mut self, thread: &str) -> Option<PathBuf> {
        if self.file.is_none() {
            self.file = logs(&self.sessions).find(|log| is_of(log, thread));
        }
        self.file.clone()
    }
}

pub fn sessions(launch: &Launch) -> PathBuf {
    let folder = |name| launch.env.get(name).map(PathBuf::from);
    let home = folder("CODEX_HOME").or(folder("HOME").map(|home| home.join(".codex"))).unwrap_or_default();
    crate::state::outside(launch, &home.join("sessions"))
}

/// All in `YYYY/MM/DD`, newest first.
pub fn logs(sessions: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let newest_first = |folder: PathBuf| {
        let mut paths = disk::entries(&folder);
        paths.sort();
        paths.into_iter().rev()
    };
    newest_first(sessions.into()).flat_map(newest_first).flat_map(newest_first).flat_map(newest_first)
}

pub fn is_of(log: &Path, thread: &str) -> bool {
    log.to_string_lossy().ends_with(&format!("-{thread}.jsonl"))
}

/// The whole line at `offset`, which it moves on. A log that cannot be read only leaves Muster with what stdout tells.
pub fn record_at(log: &Path, offset: &mut u64) -> Option<Value> {
    let mut file = File::open(log).ok()?;
    file.seek(SeekFrom::Start(*offset)).ok()?;
    let mut line = Vec::new();
    *offset += BufReader::new(file).read_until(b'\n', &mut line).ok().filter(|_| line.ends_with(b"\n"))? as u64;
    Some(serde_json::from_slice(&line).unwrap_or_default())
}

pub fn kind(record: &Value) -> &str {
    record["payload"]["type"].as_str().unwrap_or(record["type"].text())
}

/// The thread's tokens so far, if the record has them.
pub fn total(record: &Value) -> Option<Usage> {
    match kind(record) {
        "token_usage_record" => Some(usage(&record["payload"]["thread_token_usage"])),
        "token_count" => Some(usage(&record["payload"]["info"]["total_token_usage"])),
        _ => None,
    }
}

pub fn usage(counts: &Value) -> Usage {
    let cached = counts["cached_input_tokens"].count();
    unpriced(counts["input_tokens"].count().saturating_sub(cached), cached, counts["output_tokens"].count())
}
