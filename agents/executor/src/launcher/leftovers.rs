//! Ends what a killed runner left running. A harness without its runner goes on editing and spending.

use std::os::unix::ffi::OsStrExt;

use muster_platform::process::{self, OsProcess, Signal};
use muster_protocol::messages::Process;
use muster_protocol::{AgentId, Paths};

/// Returns once none is left, so that the next worker has the worktree to itself.
pub async fn end(paths: &Paths, agent: &AgentId) {
    loop {
        let mut found = processes_of(paths, agent);
        found.extend(found.clone().iter().flat_map(|process| process::descendants(process.pid)));
        found.retain(|process| process.signal(Signal::KILL).is_ok());
        if found.is_empty() {
            return;
        }
        for process in found {
            process.exited().await;
        }
    }
}

/// The mark of one agent of one data folder. It is above every plain mark, and below no limit at all.
pub fn mark_of(paths: &Paths, agent: &AgentId) -> u64 {
    let folder = (crc32fast::hash(paths.data.as_os_str().as_bytes()) >> 2) + 1;
    (u64::from(folder) << 32) | u64::from(crc32fast::hash(agent.as_str().as_bytes()))
}

/// They have lost their place in the process tree, but not their mark. Under a hub that has a limit itself, all agents
/// have the same one, and then the environment that the runner gave them tells.
fn processes_of(paths: &Paths, agent: &AgentId) -> Vec<Process> {
    let signs = [
        format!("{}={agent}", muster_protocol::messages::AGENT_VARIABLE).into_bytes(),
        [b"MUSTER_DATA_DIR=", paths.data.as_os_str().as_bytes()].concat(),
    ];
    let own_mark = Process::of(std::process::id()).and_then(|hub| hub.mark_level());
    Process::all()
        .filter(|process| {
            let has_signs = || {
                let environment = process.environment();
                signs.iter().all(|sign| environment.contains(sign))
            };
            // The user's own shell may have been given the same variables, but has no mark.
            let mark = process.mark_level();
            process.is_alive() && (mark == Some(mark_of(paths, agent)) || (mark < own_mark && has_signs()))
        })
        .collect()
}
