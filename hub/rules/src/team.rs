//! Opening a workspace, and starting, pausing and resetting its team.

use std::path::{Path, PathBuf};

use muster_config::Engine;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, Role, cli};

use crate::briefs::Assignment;
use crate::refusals::conflict;
use crate::state::{Briefing, Phase};
use crate::transaction::Transaction;
use crate::{Reply, agents, interrupt, jobs, mailbox, setup, text, trust};

pub fn open(tx: &mut Transaction, path: PathBuf) -> Result<Reply, Refusal> {
    let former = std::mem::replace(&mut tx.info.path, path);
    (tx.info.opened_at, tx.info.removed) = (tx.now, false);
    if former != tx.info.path && !former.as_os_str().is_empty() {
        follow_move(tx, &former);
    }
    Ok(Reply::Workspace)
}

/// Whatever lay inside the project has moved with it.
fn follow_move(tx: &mut Transaction, former: &Path) {
    let (before, root) = (tx.before, tx.info.path.clone());
    let moved =
        |path: &Path| path.strip_prefix(former).ok().map(|rest| root.join(rest).components().collect::<PathBuf>());
    for (key, record) in before.tasks.iter() {
        if let Some(worktree) = record.task.worktree.as_deref().and_then(moved) {
            tx.task_mut(*key).worktree = Some(worktree);
        }
        if let Some(file) = record.task.change.as_ref().and_then(|change| moved(&change.diff_file)) {
            tx.task_mut(*key).change.iter_mut().for_each(|change| change.diff_file.clone_from(&file));
        }
    }
    for run in before.runs.values().filter(|run| run.folder.starts_with(former)) {
        tx.save_run(Run { folder: tx.context.store.run(&run.id), ..run.clone() });
    }
    tx.live_agents().iter().for_each(|id| agents::relaunch(tx, id));
    setup::doubt(tx);
}

/// Its board and its tasks' work stay, for the day that it is opened again.
pub fn remove(tx: &mut Transaction, _: RemoveWorkspace) -> Result<Reply, Refusal> {
    for key in tx.tasks_under_way() {
        // One that is finished, or that nothing runs for, is refused, and needs no stop.
        let _ = interrupt::stop_task(tx, key);
    }
    for id in tx.live_agents() {
        match tx.info.coordinator.as_ref() == Some(&id) {
            true => drop(interrupt::stop_agent(tx, id)),
            false => agents::stop(tx, &id),
        }
    }
    let setup = &mut tx.info.setup;
    (setup.shown, setup.proposed, setup.checked_under, setup.wants_scout) = Default::default();
    (tx.info.removed, tx.info.pinned, tx.info.away) = (true, false, None);
    Ok(Reply::Workspace)
}

pub fn pin(tx: &mut Transaction, PinWorkspace { pinned }: PinWorkspace) -> Result<Reply, Refusal> {
    tx.info.pinned = pinned;
    Ok(Reply::Workspace)
}

pub fn start(tx: &mut Transaction, StartTeam { trust: shown }: StartTeam) -> Result<Reply, Refusal> {
    let brought = tx.settings.needs_trust.iter();
    let accepted = brought.filter(|line| shown.contains(line) || tx.info.trusted.contains(line));
    let is_unconfirmed =
        |line: &&String| trust::lifted(line, tx.settings).is_some_and(|lifted| !shown.contains(&lifted));
    tx.info.trusted = accepted.chain(tx.info.trusted.iter().filter(is_unconfirmed)).cloned().collect();
    let id = coordinator(tx)?;
    // One that has never run takes up a harness that was installed or chosen since.
    if tx.runtime(&id).session.is_none() && tx.runtime(&id).runner.is_none() {
        let Engine { harness, model, effort } = tx.settings.roles[&Role::coordinator()].engine.clone();
        let agent = tx.agent_mut(&id);
        (agent.harness, agent.model, agent.effort) = (harness, model, effort);
    }
    let runtime = tx.runtime_mut(&id);
    (runtime.blocked_reason, runtime.crash_count) = (None, 0);
    setup::doubt(tx);
    setup::check_if_due(tx);
    Ok(Reply::Workspace)
}

/// The team's Coordinator, made now if there is none. It has no process until a message wakes it.
pub fn coordinator(tx: &mut Transaction) -> Result<AgentId, Refusal> {
    if let Some(id) = &tx.info.coordinator {
        return Ok(id.clone());
    }
    let engine = tx.settings.roles[&Role::coordinator()].engine.clone();
    let assignment = Assignment { title: "Coordinator".into(), ..Assignment::default() };
    let id = agents::spawn(tx, Role::coordinator(), engine, None, assignment);
    tx.info.coordinator = Some(id.clone());
    Ok(id)
}

pub fn pause(tx: &mut Transaction, PauseTeam { paused }: PauseTeam) -> Result<Reply, Refusal> {
    tx.info.paused = paused;
    for key in tx.live_tasks().into_iter().filter(|_| paused) {
        // These can run for long, and a merge would happen in the middle of the pause. They start anew after it.
        if tx.task(key).job.as_ref().is_some_and(|job| matches!(job.work, Work::Test { .. } | Work::Merge { .. })) {
            jobs::cancel(tx, key);
        }
    }
    Ok(Reply::Workspace)
}

pub fn reset(tx: &mut Transaction, ResetTeam { summary }: ResetTeam) -> Result<Reply, Refusal> {
    let summary = text::required("summary", &summary)?;
    let Some(old) = tx.info.coordinator.take() else {
        return Err(conflict("There is no Coordinator to reset.", cli("`muster start` starts one.")));
    };
    tx.agent_mut(&old).archived = true;
    agents::stop(tx, &old);
    coordinator(tx)?;
    let handover = format!("You take over from an earlier Coordinator, with this summary:\n{}", text::quote(&summary));
    mailbox::note_for_coordinator(tx, None, handover);
    tx.announcements.push(Fact::Handover { summary });
    for key in tx.tasks_under_way() {
        if tx.progress(key).phase == Phase::Queued(Briefing::Asked) {
            tx.progress_mut(key).phase.set_briefing(Briefing::NotAsked);
        }
    }
    // Only a runner's last status says for sure what it has read.
    if tx.runtime(&old).runner.is_none() {
        mailbox::hand_over_unread(tx, &old);
    }
    Ok(Reply::Workspace)
}
