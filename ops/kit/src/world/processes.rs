//! Finds and ends the processes of a world: those whose environment names its own data folder.

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};

use super::World;
use crate::wait::poll;

impl World {
    /// The ids of this world's living processes.
    pub fn processes(&self) -> Vec<i32> {
        let mark = format!("MUSTER_DATA_DIR={}", self.data_dir().display());
        let is_ours = |pid: &i32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment
                .split(|byte| *byte == 0)
                .any(|variable| matches!(variable.strip_prefix(mark.as_bytes()), Some(b"" | b"/machine")))
        };
        let entries = fs::read_dir("/proc").expect("a mounted /proc").flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_ours).collect()
    }

    /// Those of them with this word on their command line.
    pub fn processes_with(&self, word: &str) -> Vec<i32> {
        let has_word = |pid: &i32| {
            let words = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            words.split(|byte| *byte == 0).any(|found| found == word.as_bytes())
        };
        self.processes().into_iter().filter(has_word).collect()
    }

    /// While it is full, no write of the hub or a runner to any file succeeds. The hub must have been started with
    /// SIGXFSZ ignored, since this is a limit on file size.
    pub fn set_disk_full(&self, full: bool) {
        let limit = Rlimit { current: full.then_some(0), maximum: None };
        for pid in [self.processes_with("hub"), self.processes_with("runner")].concat() {
            // A runner may just have ended.
            let _ = prlimit(Pid::from_raw(pid), Resource::Fsize, limit);
        }
    }

    /// Kills all of them at once, as a power cut would.
    pub fn kill_processes(&self) {
        // A process may start another between the look and the signal, so look again until none is left.
        let ended = poll(|| {
            let living = self.processes();
            for pid in living.iter().copied().filter_map(Pid::from_raw) {
                // It may just have ended by itself.
                let _ = kill_process(pid, Signal::KILL);
            }
            living.is_empty().then_some(())
        });
        if ended.is_none() {
            eprintln!("These processes outlived SIGKILL: {:?}", self.processes());
        }
    }
}
