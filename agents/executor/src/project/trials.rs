//! Test runs that a job has handed to another machine. The job stays at home, and waits for the result.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use muster_bus::Bus;
use muster_protocol::messages::{Ack, Commands};
use muster_protocol::{CommitId, MachineId, TaskKey, TreeId, WorkspaceId, subject};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::run::{Run, Verdict};
use crate::digest::digest;
use crate::git::included;
use crate::git::worktree::Worktree;

/// One set-up and one run of the tests, in a fresh checkout of `tree` on `commit`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub task: Option<TaskKey>,
    pub tree: TreeId,
    pub commit: CommitId,
    pub commands: Commands,
    pub port: Option<u16>,
    pub timeout: Duration,
    pub keeps_installed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenTrial {
    /// The same when a restarted hub runs the job again, so that the machine runs the trial once.
    pub id: String,
    pub machine: MachineId,
    pub workspace: WorkspaceId,
    pub root: PathBuf,
    pub trial: Trial,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TrialResult {
    pub run: Result<Run, String>,
    /// The end of the whole output.
    pub log: String,
    pub had_included_files: bool,
}

type Awaited = HashMap<String, (OpenTrial, oneshot::Sender<TrialResult>)>;

#[derive(Default)]
pub struct Trials(Mutex<Awaited>);

impl Trials {
    fn awaited(&self) -> MutexGuard<'_, Awaited> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn of(&self, machine: &MachineId) -> Vec<OpenTrial> {
        self.awaited().values().map(|(open, _)| open).filter(|open| open.machine == *machine).cloned().collect()
    }

    /// A result that no job awaits from this machine counts for nothing.
    pub fn finish(&self, machine: &MachineId, id: &str, result: TrialResult) {
        let mut awaited = self.awaited();
        if awaited.get(id).is_some_and(|(open, _)| open.machine == *machine)
            && let Some((_, job)) = awaited.remove(id)
        {
            // A job that was cancelled just now needs none.
            let _ = job.send(result);
        }
    }
}

/// The machine that runs one job's tests.
pub struct Elsewhere {
    pub bus: Bus,
    pub trials: Arc<Trials>,
    pub machine: MachineId,
    pub workspace: WorkspaceId,
    pub job: u64,
}

impl Elsewhere {
    /// Blocks until the machine answers, or the job is cancelled.
    pub fn test(&self, main: &Worktree, trial: Trial, log: &Path) -> Result<Run> {
        let Self { machine, workspace, job, .. } = self;
        let id = digest(format!("{machine} {job} {log:?} {:?}", Trial { timeout: Duration::ZERO, ..trial.clone() }));
        let open = OpenTrial {
            id: id.clone(),
            machine: machine.clone(),
            workspace: workspace.clone(),
            root: main.path.clone(),
            trial,
        };
        let (sender, answer) = oneshot::channel();
        // A machine that misses it asks for its work again soon.
        let wake = || drop(main.shell.runtime.block_on(self.bus.publish(subject::wake(machine), &Ack {})));
        self.trials.awaited().insert(id.clone(), (open, sender));
        wake();
        let result = main.shell.wait_for(answer).inspect_err(|_| {
            self.trials.awaited().remove(&id);
            wake();
        })??;
        std::fs::create_dir_all(log.parent().unwrap_or(log))
            .and_then(|()| std::fs::write(log, result.log))
            .with_context(|| format!("Cannot write {}", log.display()))?;
        let mut run = result.run.map_err(|why| anyhow!("On {machine}: {why}"))?;
        // No coder can mend that, and the same tree may pass on the next machine.
        if let Some(rest) = run.output.trim_end().strip_suffix("[exit status: 127]") {
            let line = rest.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            bail!(
                "A command was not found on {machine}: {line:.300}\nInstall it there, or run `muster machine deny {machine}`."
            );
        }
        if run.verdict != Verdict::Passed {
            run.output = format!("On {machine}: {}", run.output);
        }
        if run.verdict != Verdict::Passed && !result.had_included_files && !included::for_tests(main)?.is_empty() {
            run.output += &format!("\n[{machine} is not allowed the files that .worktreeinclude names.]");
        }
        Ok(run)
    }
}
