//! Opening a workspace, and starting, pausing and resetting its team.

use std::path::{Path, PathBuf};

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, Role, Who};

use crate::agents::Assignment;
use crate::draft::{Draft, conflict};
use crate::state::{Briefing, Mail};
use crate::{Reply, agents, flow, messaging, moves, runners, setup, text, views};

pub fn open(draft: &mut Draft, path: PathBuf) -> Result<Reply, Refusal> {
    let former = std::mem::replace(&mut draft.info.path, path);
    (draft.info.opened_at, draft.info.removed) = (draft.now, false);
    if former != draft.info.path && !former.as_os_str().is_empty() {
        follow_move(draft, &former);
    }
    Ok(Reply::Workspace)
}

/// Whatever lay inside the project has moved with it.
fn follow_move(draft: &mut Draft, former: &Path) {
    let (before, root) = (draft.before, draft.info.path.clone());
    let moved =
        |path: &Path| path.strip_prefix(former).ok().map(|rest| root.join(rest).components().collect::<PathBuf>());
    for (key, record) in &before.tasks {
        if let Some(worktree) = record.task.worktree.as_deref().and_then(moved) {
            draft.task_mut(*key).worktree = Some(worktree);
        }
        if let Some(file) = record.task.change.as_ref().and_then(|change| moved(&change.diff_file)) {
            draft.task_mut(*key).change.iter_mut().for_each(|change| change.diff_file.clone_from(&file));
        }
    }
    for run in before.runs.values().filter(|run| run.folder.starts_with(former)) {
        draft.save_run(Run { folder: draft.context.store.run(&run.id), ..run.clone() });
    }
    draft.live_agents().iter().for_each(|id| agents::relaunch(draft, id));
    setup::doubt(draft);
}

/// Its board and its tasks' work stay, for the day that it is opened again.
pub fn remove(draft: &mut Draft, _: RemoveWorkspace) -> Result<Reply, Refusal> {
    for key in draft.live_tasks() {
        // One that is finished, or that nothing runs for, is refused, and needs no stop.
        let _ = moves::stop(draft, key);
    }
    for id in draft.live_agents() {
        match draft.info.coordinator.as_ref() == Some(&id) {
            true => drop(agents::stop_on_request(draft, id)),
            false => agents::dismiss(draft, &id),
        }
    }
    let setup = &mut draft.info.setup;
    (setup.shown, setup.proposed, setup.checked_under, setup.wants_scout) = Default::default();
    (draft.info.removed, draft.info.pinned) = (true, false);
    Ok(Reply::Workspace)
}

pub fn pin(draft: &mut Draft, PinWorkspace { pinned }: PinWorkspace) -> Result<Reply, Refusal> {
    draft.info.pinned = pinned;
    Ok(Reply::Workspace)
}

pub fn start(draft: &mut Draft, StartTeam { trust }: StartTeam) -> Result<Reply, Refusal> {
    let brought = draft.settings.needs_trust.iter();
    let accepted = brought.filter(|line| trust.contains(line) || draft.info.trusted.contains(line));
    let is_unconfirmed =
        |line: &&String| views::lifted(line, draft.settings).is_some_and(|lifted| !trust.contains(&lifted));
    draft.info.trusted = accepted.chain(draft.info.trusted.iter().filter(is_unconfirmed)).cloned().collect();
    let id = coordinator(draft)?;
    let duty = draft.duty_mut(&id);
    (duty.trouble, duty.mishaps) = (None, 0);
    setup::doubt(draft);
    setup::check_if_due(draft);
    Ok(Reply::Workspace)
}

/// The team's Coordinator, hired now if there is none. It has no process until a letter wakes it.
pub fn coordinator(draft: &mut Draft) -> Result<AgentId, Refusal> {
    if let Some(id) = &draft.info.coordinator {
        return Ok(id.clone());
    }
    let engine = draft.settings.roles[&Role::coordinator()].engine.clone();
    let assignment = Assignment { title: "Coordinator".into(), ..Assignment::default() };
    let id = agents::spawn(draft, Role::coordinator(), engine, None, assignment);
    draft.info.coordinator = Some(id.clone());
    Ok(id)
}

pub fn pause(draft: &mut Draft, PauseTeam { paused }: PauseTeam) -> Result<Reply, Refusal> {
    draft.info.paused = paused;
    for key in draft.live_tasks().into_iter().filter(|_| paused) {
        // These can run for long, and a merge would happen in the middle of the pause. They start anew after it.
        if draft.task(key).job.as_ref().is_some_and(|job| matches!(job.work, Work::Test { .. } | Work::Merge { .. })) {
            flow::cancel_job(draft, key);
        }
    }
    Ok(Reply::Workspace)
}

pub fn reset(draft: &mut Draft, ResetTeam { summary }: ResetTeam) -> Result<Reply, Refusal> {
    let summary = text::required("summary", &summary)?;
    let Some(old) = draft.info.coordinator.take() else {
        return Err(conflict("There is no Coordinator to reset.", "`muster start` starts one."));
    };
    let mut unread = std::mem::take(&mut draft.duty_mut(&old).mailbox);
    // The new one is asked anew for Details, and has no turn to go on with.
    let is_asked_anew = |key| draft.progress(key).briefing == Briefing::Asked;
    unread.retain(|Mail { letter, wakes, .. }| {
        letter.from == Who::User || (*wakes && letter.text != runners::GO_ON && !letter.task.is_some_and(is_asked_anew))
    });
    draft.agent_mut(&old).archived = true;
    agents::dismiss(draft, &old);
    let new = coordinator(draft)?;
    let handover = format!("You take over from an earlier Coordinator, with this summary:\n{}", text::quote(&summary));
    messaging::note_for_coordinator(draft, None, handover);
    draft.announcements.push(Fact::Handover { summary });
    for key in draft.live_tasks() {
        if draft.progress(key).briefing == Briefing::Asked {
            draft.progress_mut(key).briefing = Briefing::NotAsked;
        }
    }
    for mail in unread {
        // A message keeps its age for citing, so the copy under its new number cannot be cited.
        messaging::send(draft, &new, mail.letter, true);
    }
    Ok(Reply::Workspace)
}
