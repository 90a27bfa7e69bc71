//! Workers started by hand, outside a task's usual way.

use muster_protocol::ids::slug;
use muster_protocol::messages::*;
use muster_protocol::{Refusal, Role, TaskKey, Who};

use crate::agents::Assignment;
use crate::draft::{Draft, conflict, forbidden, invalid};
use crate::flow::Step;
use crate::{Folder, Reply, agents, approvals, briefs, flow, gates, messaging, moves, queue, tasks, text};

/// Only three run at once. This bounds those that wait behind them.
const MAX_WAITING: usize = 30;

pub fn start(draft: &mut Draft, command: StartWorker) -> Result<Reply, Refusal> {
    let StartWorker { role, text, task, worktree, main_worktree, cite, model, effort } = command;
    if role.is_coordinator() {
        return Err(invalid("The Coordinator is not a worker.", "`muster start` starts it."));
    }
    if usize::from(task.is_some()) + usize::from(worktree.is_some()) + usize::from(main_worktree) > 1 {
        return Err(invalid("A worker has one folder.", "Give a task, a worktree or the main worktree, not several."));
    }
    if draft.live_agents().len() >= MAX_WAITING {
        return Err(conflict(
            format!("{MAX_WAITING} agents are running or waiting."),
            "Let some finish, or stop them.",
        ));
    }
    let engine = agents::engine_for(draft, &role, (model.as_deref(), effort.as_deref()))?;
    let text = if task.is_some() { text::body("brief", &text)? } else { text::required("brief", &text)? };
    let edits = ![Role::reviewer(), Role::git_coder(), Role::scout()].contains(&role);
    let task = match (task, worktree) {
        (Some(key), _) => Some(check_task(draft, key, edits)?),
        (None, Some(name)) => Some(task_for_worktree(draft, &name, &text)?),
        (None, None) => None,
    };
    let is_in_checkout = edits && task.is_none() && (draft.context.folder)() != Folder::Plain;
    if is_in_checkout && !main_worktree {
        let hint = "Give it a worktree (`--worktree NAME`) or a task (`--task-id KEY`). `--main-worktree` lets it edit \
                    the checkout itself.";
        return Err(conflict(format!("A {role} without a worktree would edit the user's own checkout."), hint));
    }
    if edits && task.is_none() && *draft.who != Who::User && approvals::present_word(draft, cite).is_none() {
        let hint =
            "If the message that you are answering asks for that, pass its number as `cite`. Otherwise make a task.";
        return Err(forbidden("Only the user has a worker edit their own folder.", hint));
    }
    let assignment = match task {
        Some(key) => briefs::by_hand(draft.task_record(key), &text),
        None => Assignment { title: text::first_line(&text), brief: text, ..Assignment::default() },
    };
    let assignment = Assignment { edits, started_by: Some(draft.who.clone()), ..assignment };
    let id = agents::spawn(draft, role, engine, task, assignment);
    if is_in_checkout {
        let text = format!("{id} edits your own checkout. Nothing there is tested, reviewed or checkpointed.");
        messaging::note_for_coordinator(draft, None, text.clone());
        draft.announcements.push(Fact::Alert { task: None, title: "A worker is in your checkout".into(), text });
    }
    Ok(Reply::Agent(id))
}

fn check_task(draft: &Draft, key: TaskKey, edits: bool) -> Result<TaskKey, Refusal> {
    let task = draft.find_task(key)?;
    if task.column == Column::Done || task.merged.is_some() {
        return Err(conflict(format!("{key} is finished."), "Start the worker with a worktree of its own."));
    }
    if task.has_workers() || flow::has_active_job(task) {
        return Err(conflict(format!("{key} is being worked on."), format!("Wait, or `muster task stop {key}`.")));
    }
    // Its worktree would be made from a base that lacks them.
    if let Some(waiting) = queue::blocker(draft, key).filter(|_| task.worktree.is_none()) {
        return Err(conflict(format!("{key} cannot be worked on yet."), waiting.why));
    }
    // Otherwise it could work on what the user has not queued, or pull a task off the git line.
    if *draft.who != Who::User && edits {
        let message = format!("Only the user puts an extra coder on {key}.");
        return Err(forbidden(message, "The hub starts a coder by itself once a task is in Working."));
    }
    Ok(key)
}

/// Only a task can ship a change, so the worktree belongs to one from the start.
fn task_for_worktree(draft: &mut Draft, typed: &str, brief: &str) -> Result<TaskKey, Refusal> {
    let name = slug(typed, 60);
    if name.is_empty() || name.parse::<TaskKey>().is_ok() {
        let hint = "Use a name such as `docs-fix`. For a task's worktree, give the task.";
        return Err(invalid(format!("{typed:.80?} cannot name a worktree."), hint));
    }
    if (draft.context.folder)() == Folder::Plain {
        return Err(conflict("A worktree needs a git repository.", "`muster init` makes one here."));
    }
    let holds_name = |key: &TaskKey| {
        let task = draft.task(*key);
        let is_over = (task.deleted || task.column == Column::Done) && task.worktree.is_none();
        draft.progress(*key).worktree_name.as_ref() == Some(&name) && !is_over
    };
    if let Some(owner) = (1..=draft.counters.key).map(TaskKey).find(holds_name) {
        let hint = format!("Choose another name, or use `--task-id {owner}`.");
        return Err(conflict(format!("The worktree `{name}` belongs to {owner}."), hint));
    }
    let key = tasks::create(
        draft,
        CreateTask { title: text::first_line(brief), details: brief.into(), ..Default::default() },
    )?;
    draft.progress_mut(key).worktree_name = Some(name);
    Ok(key)
}

pub fn ended(draft: &mut Draft, key: TaskKey, agent: &Agent, starter: &Who) {
    let task = draft.task(key);
    let column = task.column;
    let was_made_for_it = draft.progress(key).worktree_name.is_some() && task.created_at == agent.started_at;
    let was_left_alone = column == Column::Backlog && !task.deleted && draft.progress(key).errand.is_none();
    draft.progress_mut(key).drop_if_empty = was_made_for_it && was_left_alone && draft.progress(key).skip_to.is_none();
    let unfinished = agent.report.as_ref().filter(|it| !it.status.is_finished()).map(|it| &it.summary);
    if let Some(why) = unfinished.or(agent.failure.as_ref()).filter(|_| draft.progress(key).drop_if_empty) {
        let why = format!(
            "{} did not finish: {}\n`muster task move {key} working` starts a coder on it; `muster task delete {key}` drops it.",
            agent.id,
            text::shorten(why, 3000)
        );
        let progress = draft.progress_mut(key);
        (progress.drop_if_empty, progress.hold) = (false, Some(gates::waiting(WaitingOn::User, why)));
    }
    let is_done = |report: &&Report| report.status.is_finished() && agent.state == AgentState::Finished;
    let Some(report) = agent.report.as_ref().filter(is_done).filter(|_| draft.duty(&agent.id).edits) else { return };
    if column > Column::Working {
        return;
    }
    let progress = draft.progress_mut(key);
    progress.claim = Some(report.tests.clone().unwrap_or_else(|| report.summary.clone()));
    progress.no_change = (report.status == ReportStatus::NoChange).then(|| report.summary.clone());
    if *starter == Who::User {
        progress.hold = None;
        if column != Column::Working && !progress.drop_if_empty {
            moves::put(draft, key, Column::Working, starter, "");
        }
    }
}

/// What the Coordinator had made waits in Backlog for the user to queue. What the user had made goes on to its tests.
pub fn keep_or_drop(draft: &mut Draft, key: TaskKey) -> Step {
    draft.progress_mut(key).drop_if_empty = false;
    let task = draft.task(key);
    if task.change.as_ref().is_none_or(Change::is_empty) {
        tasks::discard(draft, key, &Who::Hub);
    } else if task.created_by == Who::User && draft.progress(key).claim.is_some() {
        moves::put(draft, key, Column::Working, &Who::Hub, "its worker made a change");
    } else {
        messaging::announce(
            draft,
            key,
            "holds a worker's change",
            "It is in Backlog. Queue it to have it tested and reviewed.",
        );
    }
    Step::Busy
}
