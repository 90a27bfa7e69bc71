//! Counts the tokens of the threads that a user opens in Codex's terminal UI, as with `/new`, beside the agent's own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use muster_protocol::messages::{Launch, Usage};

use super::rollout;

pub struct OtherThreads {
    sessions: PathBuf,
    /// The agent's folder, if the user's own sessions lie there too and must be told apart.
    folder: Option<PathBuf>,
    own: String,
    logs: HashMap<PathBuf, Log>,
}

#[derive(Default)]
struct Log {
    /// Its length when the terminal opened.
    start: u64,
    offset: u64,
    is_ours: bool,
    before: Usage,
    latest: Usage,
}

fn length(log: &Path) -> u64 {
    log.metadata().map_or(0, |about| about.len())
}

impl OtherThreads {
    pub fn from_now(launch: &Launch, own: &str) -> Self {
        let sessions = rollout::sessions(launch);
        let known = |path: PathBuf| (path.clone(), Log { start: length(&path), ..Log::default() });
        let logs = rollout::logs(&sessions).map(known).collect();
        let folder = (!sessions.starts_with(launch.paths.agent_dir(&launch.agent)))
            .then(|| launch.folder.canonicalize().unwrap_or_default());
        Self { sessions, folder, own: own.into(), logs }
    }

    pub fn poll(&mut self) {
        for path in rollout::logs(&self.sessions).filter(|path| !rollout::is_of(path, &self.own)) {
            let log = self.logs.entry(path.clone()).or_default();
            if length(&path) <= log.start.max(log.offset) {
                continue;
            }
            while let Some(record) = rollout::record_at(&path, &mut log.offset) {
                let folder = record["payload"]["cwd"].as_str().and_then(|it| Path::new(it).canonicalize().ok());
                log.is_ours |= self.folder.is_none() || folder == self.folder;
                log.latest =
                    rollout::total(&record).filter(|it| it.tokens() > log.latest.tokens()).unwrap_or(log.latest);
                if log.offset <= log.start {
                    log.before = log.latest;
                }
            }
        }
    }

    pub fn usage(&self) -> Usage {
        self.logs.values().filter(|log| log.is_ours).map(|log| log.latest.since(&log.before)).sum()
    }
}
