//! Decides who a process is, from its ancestry and its mark.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::{fs, iter};

use muster_platform::process::{OsProcess, Process, boot_id};
use muster_protocol::{AgentId, Code, Refusal, Who};
use tokio::sync::watch;

use super::failed;

/// Beyond this a process is judged by its mark alone.
const MAX_ANCESTORS: usize = 1024;

/// The runner processes and their agents. Clones share one map.
#[derive(Clone, Debug, Default)]
pub struct Runners(watch::Sender<HashMap<Process, AgentId>>);

impl Runners {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn insert(&self, process: Process, agent: AgentId) {
        self.0.send_modify(|runners| drop(runners.insert(process, agent)));
    }

    /// With an agent's last runner go its logins, and whoever still uses them is disconnected.
    pub fn remove(&self, process: &Process) {
        self.0.send_if_modified(|runners| runners.remove(process).is_some());
    }

    pub(super) fn has(&self, agent: &AgentId) -> bool {
        self.0.borrow().values().any(|running| running == agent)
    }

    pub(super) fn changes(&self) -> watch::Receiver<HashMap<Process, AgentId>> {
        self.0.subscribe()
    }

    fn agent_of(&self, process: &Process) -> Option<AgentId> {
        self.0.borrow().get(process).cloned()
    }
}

#[derive(Clone)]
pub(super) struct Identifier {
    hub: Process,
    /// The hub's own mark level. All that it starts is below it.
    unmarked: u64,
    runners: Runners,
}

impl Identifier {
    /// Refuses in a process that an earlier hub of this folder marked, since its fellows would pass for the user.
    pub fn new(folder: &Path, runners: Runners) -> Result<Self, Refusal> {
        let no_proc = || Refusal::new(Code::Failed, "The hub cannot read /proc.", "It needs Linux with /proc mounted.");
        let hub = Process::of(std::process::id()).ok_or_else(no_proc)?;
        let unmarked = hub.mark_level().ok_or_else(no_proc)?;
        // No marked process outlives a restart of the machine, and the user's limits may change with one.
        let boot = boot_id().map_err(|_| no_proc())?;
        let path = folder.join("unmarked");
        let record = fs::read_to_string(&path).unwrap_or_default();
        match record.strip_prefix(&boot).and_then(|level| level.trim().parse::<u64>().ok()) {
            Some(earlier) if unmarked < earlier => {
                let message = "This process was started by Muster, so it may not start the hub.";
                return Err(Refusal::new(Code::Forbidden, message, "Run `muster hub start` in your own terminal."));
            }
            Some(earlier) if unmarked == earlier => {}
            _ => {
                // Written in place and at one length, which works on a full disk too.
                let file = fs::File::options().write(true).create(true).truncate(false).open(&path);
                file.and_then(|mut file| writeln!(file, "{boot} {unmarked:20}")).map_err(failed("write", &path))?;
            }
        }
        Ok(Self { hub, unmarked, runners })
    }

    /// Whoever cannot be shown to be more is a reader.
    pub fn identify(&self, pid: Option<u32>) -> Who {
        let Some(peer) = pid.and_then(Process::of) else { return Who::Reader };
        if let Some(agent) = self.runners.agent_of(&peer) {
            return Who::Runner(agent);
        }
        for ancestor in iter::successors(peer.parent(), Process::parent).take(MAX_ANCESTORS) {
            if ancestor == self.hub {
                return Who::Reader;
            }
            if let Some(agent) = self.runners.agent_of(&ancestor) {
                return Who::Agent(agent);
            }
        }
        if peer.mark_level().is_some_and(|level| level >= self.unmarked) { Who::User } else { Who::Reader }
    }
}
