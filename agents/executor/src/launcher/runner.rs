//! The steps of one launch that are the same at home and on a joined machine.

use std::fs::File;
use std::process::Stdio;

use muster_config::LaunchSettings;
use muster_platform::process::{self, OsProcess};
use muster_protocol::messages::*;
use muster_protocol::{Code, Paths, Refusal};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use super::{launch, leftovers};
use crate::executor::Executor;
use crate::git::describe;
use crate::jobs::review_copy;

pub struct Ready {
    pub launch: Launch,
    /// For the agent's chat.
    pub notes: Vec<String>,
    /// Keeps a reviewer's copy of the change its own.
    pub copy_lock: Option<File>,
}

/// Whether the agent runs the project's commands in its task's worktree.
pub fn needs_set_up(intent: &RunnerIntent) -> bool {
    let only_writes_texts = intent.access == Access::Inspect && intent.agent.role == muster_protocol::Role::git_coder();
    intent.agent.task.is_some() && intent.access != Access::Read && !intent.wants_copy && !only_writes_texts
}

/// A set-up that has failed stops the launch, unless the task's own change may be the cause. That gives a note.
pub fn weigh_set_up(outcome: anyhow::Result<Option<String>>, has_change: bool) -> Result<Option<String>, Refusal> {
    match outcome {
        Ok(Some(failure)) if !has_change => Err(Refusal::new(Code::Failed, failure, "")),
        outcome => outcome.map_err(|error| Refusal::new(Code::Failed, describe(&error), "")),
    }
}

pub async fn get_ready(
    executor: &Executor,
    intent: &RunnerIntent,
    settings: LaunchSettings,
    task: Option<Task>,
) -> Result<Ready, Refusal> {
    let (agent, mut notes, mut copy) = (&intent.agent, Vec::new(), None);
    let may_move = muster_harness::built_in(agent.harness.as_str()).is_some_and(|known| known.resumes_in_any_folder);
    if let Some(task) = task.filter(|_| intent.wants_copy && may_move) {
        match review_copy(executor, &agent.workspace, &intent.root, task).await {
            Ok(lent) => copy = Some((lent.path, lent.lock)),
            Err(error) => notes.push(format!("It has no copy to run checks in: {:.500}", format!("{error:#}"))),
        }
    }
    let ((copy_path, copy_lock), machine, described) = (copy.unzip(), executor.machine.clone(), intent.clone());
    // Finding a program can mean waiting for the user's login shell.
    let describing =
        tokio::task::spawn_blocking(move || launch::describe(&machine, &described, settings, copy_path.as_deref()));
    let (launch, more_notes) = describing.await.map_err(cannot_start)??;
    notes.extend(more_notes);
    std::fs::create_dir_all(launch.paths.agent_dir(&agent.id)).map_err(cannot_start)?;
    Ok(Ready { launch, notes, copy_lock })
}

/// The runner does nothing until `run_to_end` gives it its launch.
pub fn spawn(
    Launch { paths, agent, muster, .. }: &Launch,
    copy_lock: Option<File>,
) -> Result<(Child, Process), Refusal> {
    let log = File::options().create(true).append(true).open(paths.agent_log(agent)).map_err(cannot_start)?;
    let mut command = tokio::process::Command::new(muster);
    command.arg("runner").env_clear().envs(paths.variables()).current_dir("/");
    // The runner prints nothing. By having the lock open it keeps its copy, also if the hub restarts.
    command.stdin(Stdio::piped()).stdout(copy_lock.map_or_else(Stdio::null, Stdio::from)).stderr(log);
    process::mark_as(command.as_std_mut(), leftovers::mark_of(paths, agent));
    process::detach(command.as_std_mut());
    let child = command.spawn().map_err(cannot_start)?;
    let process = child.id().and_then(Process::of).ok_or_else(|| cannot_start("it vanished"))?;
    Ok((child, process))
}

/// Without a launch the runner exits at once.
pub async fn run_to_end(runner: &mut Child, launch: Option<&Launch>) -> Result<(), Refusal> {
    if let Some((mut stdin, launch)) = runner.stdin.take().zip(launch) {
        // A runner that cannot read it exits, and is then reported as lost.
        let _ = stdin.write_all(&serde_json::to_vec(launch).map_err(cannot_start)?).await;
    }
    runner.wait().await.map(drop).map_err(cannot_start)
}

/// How the launch ended, and a failure for its chat. It returns once nothing of a killed runner is left.
pub async fn last_status(paths: &Paths, agent: &Agent, not_started: Option<Refusal>) -> (RunnerStatus, Option<String>) {
    let unheard = RunnerStatus { launch: agent.launch, ..RunnerStatus::default() };
    if let Some(why) = not_started.map(|refusal| refusal.to_string()) {
        return (RunnerStatus { ending: Some(Ending::Unusable { why: why.clone() }), ..unheard }, Some(why));
    }
    let saved = std::fs::read(paths.status_file(&agent.id)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let status = saved.filter(|status: &RunnerStatus| status.launch == agent.launch).unwrap_or(unheard);
    if status.ending.is_some() {
        return (status, None);
    }
    leftovers::end(paths, &agent.id).await;
    muster_platform::placed_file::remove_all(&paths.agent_dir(&agent.id));
    (status, Some("Its process was ended in the middle of its work.".into()))
}

pub fn cannot_start(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Failed, format!("The agent's runner could not be started: {cause}."), "Try `muster hub stop`.")
}
