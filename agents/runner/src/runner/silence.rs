//! Tells a stuck worker from a quiet one: a long build prints nothing, but uses the CPU or writes files.

use std::path::Path;
use std::time::{Duration, SystemTime};

use muster_platform::process::{self, OsProcess};
use tokio::time::Instant;

/// Idle runtimes wake for their timers. Less than this share of one core is not work.
const BUSY_SHARE: f64 = 0.02;
/// Linux reports CPU time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);
/// The search for a changed file gives up after this many entries.
const MAX_ENTRIES: usize = 200_000;
/// How soon a silent worker is looked at again.
const RECHECK: Duration = Duration::from_secs(30);

pub struct Silence {
    limit: Duration,
    quiet_since: Instant,
    /// When the tree's CPU time was last read, and what it was.
    sample: Option<(Instant, Duration)>,
    silent: bool,
}

impl Silence {
    /// A limit of zero turns the watch off.
    pub fn new(limit: Duration) -> Self {
        Self { limit, quiet_since: Instant::now(), sample: None, silent: false }
    }

    pub fn is_silent(&self) -> bool {
        self.silent
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.limit);
    }

    /// Call it now and then while the harness should be working.
    pub async fn check(&mut self, harness: impl FnOnce() -> u32, folder: &Path) {
        let pause = (self.limit / 2).min(RECHECK);
        if self.limit.is_zero() || self.sample.map_or(self.quiet_since, |(at, _)| at).elapsed() < pause {
            return;
        }
        let used = cpu_time_below(harness());
        let Some((at, before)) = self.sample.replace((Instant::now(), used)) else { return };
        if used.abs_diff(before) > at.elapsed().mul_f64(BUSY_SHARE) {
            return self.reset();
        }
        if self.quiet_since.elapsed() >= self.limit {
            let (folder, since) = (folder.to_owned(), SystemTime::now() - self.limit);
            self.silent = !tokio::task::spawn_blocking(move || changed_since(&folder, since)).await.unwrap_or(false);
        }
    }
}

/// Of the harness itself, only the children that it has waited for count.
fn cpu_time_below(harness: u32) -> Duration {
    let ticks = process::descendants(std::process::id()).into_iter().filter_map(|process| {
        let (own, waited_for) = process.cpu_ticks()?;
        Some(if process.pid == harness { waited_for } else { own + waited_for })
    });
    TICK.mul_f64(ticks.sum::<u64>() as f64)
}

fn changed_since(folder: &Path, since: SystemTime) -> bool {
    let (mut folders, mut seen) = (vec![folder.to_owned()], 0);
    while let Some(folder) = folders.pop().filter(|_| seen < MAX_ENTRIES) {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        // Other agents and the hub write in these two.
        for entry in entries.filter(|entry| entry.file_name() != ".git" && entry.file_name() != ".team") {
            seen += 1;
            match entry.metadata() {
                Ok(metadata) if metadata.modified().is_ok_and(|modified| modified > since) => return true,
                Ok(metadata) if metadata.is_dir() => folders.push(entry.path()),
                _ => {}
            }
        }
    }
    false
}
