//! What a harness spends in its own terminal UI, where its stdout is the user's screen.
//!
//! A hook or plugin appends to one file of the launch. A hook's record names the harness's own transcript, which is then
//! followed too, so a conversation that the user clears or switches is still counted.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use muster_protocol::messages::{Launch, Usage};
use serde_json::Value;

use crate::adapter::{Json, launch_file};

const NAME: &str = "terminal.jsonl";

/// Gives the id of the model call that a record is about, and what it took.
pub type Reader = fn(&Value) -> Option<(&str, Usage)>;

pub struct TerminalLog {
    /// How far each file has been read.
    offsets: BTreeMap<PathBuf, u64>,
    read: Reader,
    launch: Launch,
    began: Timestamp,
    /// One call can have several records.
    calls: HashMap<String, Usage>,
}

pub fn file(launch: &Launch) -> PathBuf {
    launch.paths.agent_dir(&launch.agent).join(NAME)
}

/// The shell line of a hook that saves its event.
pub fn hook_line(launch: &Launch) -> String {
    format!("{{ cat; echo; }} >> {}", shell_words::quote(&file(launch).to_string_lossy()))
}

impl TerminalLog {
    pub fn begin(launch: &Launch, read: Reader) -> anyhow::Result<Self> {
        let offsets = BTreeMap::from([(launch_file(launch, NAME, "")?, 0)]);
        Ok(Self { offsets, read, launch: launch.clone(), began: Timestamp::now(), calls: HashMap::new() })
    }

    pub fn poll(&mut self) {
        let mut unread: Vec<_> = self.offsets.keys().cloned().collect();
        while let Some(path) = unread.pop() {
            for record in self.new_records(&path) {
                let transcript = crate::state::outside(&self.launch, record["transcript_path"].text().as_ref());
                if transcript.is_absolute() && !self.offsets.contains_key(&transcript) {
                    self.offsets.insert(transcript.clone(), 0);
                    unread.push(transcript);
                }
                // A transcript begins with what earlier launches have counted.
                let is_new = record["timestamp"].text().parse().is_ok_and(|at: Timestamp| at >= self.began);
                if let Some((id, usage)) = (self.read)(&record).filter(|_| is_new) {
                    let known = self.calls.entry(id.into()).or_default();
                    *known += usage.since(known);
                }
            }
        }
    }

    pub fn usage(&self) -> Usage {
        self.calls.values().copied().sum()
    }

    /// Whole lines only. A transcript may not exist before its first message.
    fn new_records(&mut self, path: &Path) -> Vec<Value> {
        let (offset, mut records) = (self.offsets.entry(path.into()).or_default(), Vec::new());
        let Some(mut file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return records };
        if file.metadata().is_ok_and(|about| about.len() < *offset) {
            // It was written anew. A call that is read twice still counts once.
            *offset = 0;
        }
        if file.seek(SeekFrom::Start(*offset)).is_ok() {
            let (mut file, mut line) = (BufReader::new(file), Vec::new());
            while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
                *offset += line.len() as u64;
                records.extend(serde_json::from_slice::<Value>(&line));
                line.clear();
            }
        }
        records
    }
}
