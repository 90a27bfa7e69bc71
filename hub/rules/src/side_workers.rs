//! Workers started by hand, outside a task's usual way.

use muster_protocol::ids::slug;
use muster_protocol::messages::*;
use muster_protocol::{Refusal, Role, TaskKey, Who, cli};

use crate::briefs::Assignment;
use crate::gates::Step;
use crate::refusals::{conflict, forbidden, invalid};
use crate::rounds;
use crate::state::{AgentKind, Claim};
use crate::transaction::Transaction;
use crate::{Folder, Reply, agents, approvals, briefs, jobs, life, mailbox, queue, tasks, text};

/// No worker is started by hand while this many agents run or wait.
const MAX_WAITING: usize = 30;

pub fn start(tx: &mut Transaction, command: StartWorker) -> Result<Reply, Refusal> {
    let StartWorker { role, text, task, worktree, main_worktree, cite, model, effort } = command;
    if role.is_coordinator() {
        return Err(invalid("The Coordinator is not a worker.", cli("`muster start` starts it.")));
    }
    if usize::from(task.is_some()) + usize::from(worktree.is_some()) + usize::from(main_worktree) > 1 {
        return Err(invalid("A worker has one folder.", "Give a task, a worktree or the main worktree, not several."));
    }
    if tx.live_agents().iter().filter(|id| tx.agent(id).machine.is_none()).count() >= MAX_WAITING {
        return Err(conflict(
            format!("{MAX_WAITING} agents are running or waiting."),
            "Let some finish, or stop them.",
        ));
    }
    // A task that was made for a worker is new each time.
    rounds::count(tx, task.filter(|key| tx.find_task(*key).is_ok_and(|_| tx.progress(*key).made_for.is_none())))?;
    let engine = agents::engine_for(tx, &role, (model.as_deref(), effort.as_deref()))?;
    let text = if task.is_some() { text::body("brief", &text)? } else { text::required("brief", &text)? };
    let edits = ![Role::reviewer(), Role::git_coder(), Role::scout()].contains(&role);
    let makes_task = worktree.is_some();
    let task = match (task, worktree) {
        (Some(key), _) => Some(check_task(tx, key, edits)?),
        (None, Some(name)) => Some(task_for_worktree(tx, &name, &text)?),
        (None, None) => None,
    };
    if task.is_none() && tx.settings.fleet.local_slots == Some(0) {
        let message = "A worker without a task runs in your own checkout, and `[machines] local_slots` is 0.";
        return Err(conflict(message, "Give it a worktree (`--worktree NAME`) or a task (`--task-id KEY`)."));
    }
    let is_in_checkout = edits && task.is_none() && (tx.context.folder)() != Folder::Plain;
    if is_in_checkout && !main_worktree {
        let hint = "Give it a worktree (`--worktree NAME`) or a task (`--task-id KEY`). `--main-worktree` lets it edit \
                    the checkout itself.";
        return Err(conflict(format!("A {role} without a worktree would edit the user's own checkout."), hint));
    }
    if edits && task.is_none() && *tx.who != Who::User && approvals::present_word(tx, cite).is_none() {
        let hint =
            "If the message that you are answering asks for that, pass its number as `cite`. Otherwise make a task.";
        return Err(forbidden("Only the user has a worker edit their own folder.", hint));
    }
    let assignment = match task {
        Some(key) => briefs::by_hand(tx.task_record(key), &text),
        None => Assignment { title: text::first_line(&text), brief: text, ..Assignment::default() },
    };
    let assignment = Assignment { edits, started_by: Some(tx.who.clone()), ..assignment };
    let id = agents::spawn(tx, role, engine, task, assignment);
    if let Some(key) = task.filter(|_| makes_task) {
        tx.progress_mut(key).made_for = Some(id.clone());
    }
    if is_in_checkout {
        let text = format!("{id} edits your own checkout. Nothing there is tested, reviewed or checkpointed.");
        mailbox::note_for_coordinator(tx, None, text.clone());
        tx.announcements.push(Fact::Alert { task: None, title: "A worker is in your checkout".into(), text });
    }
    Ok(Reply::Agent(id))
}

fn check_task(tx: &Transaction, key: TaskKey, edits: bool) -> Result<TaskKey, Refusal> {
    let task = tx.find_task(key)?;
    if task.is_finished() {
        return Err(conflict(format!("{key} is finished."), "Start the worker with a worktree of its own."));
    }
    if task.has_workers() || jobs::is_active(task) {
        return Err(conflict(format!("{key} is being worked on."), cli(format!("Wait, or `muster task stop {key}`."))));
    }
    // Its worktree would be made from a base that lacks them.
    if let Some(waiting) = queue::blocker(tx, key).filter(|_| task.worktree.is_none()) {
        return Err(conflict(format!("{key} cannot be worked on yet."), waiting.to_string()));
    }
    // Otherwise it could work on what the user has not queued, or pull a task off the git line.
    if *tx.who != Who::User && edits {
        let message = format!("Only the user puts an extra coder on {key}.");
        return Err(forbidden(message, "The hub starts a coder by itself once a task is in Working."));
    }
    Ok(key)
}

/// Only a task can ship a change, so the worktree belongs to one from the start.
fn task_for_worktree(tx: &mut Transaction, typed: &str, brief: &str) -> Result<TaskKey, Refusal> {
    let name = slug(typed, 60);
    if name.is_empty() || name.parse::<TaskKey>().is_ok() {
        let hint = "Use a name such as `docs-fix`. For a task's worktree, give the task.";
        return Err(invalid(format!("{typed:.80?} cannot name a worktree."), hint));
    }
    if (tx.context.folder)() == Folder::Plain {
        return Err(conflict("A worktree needs a git repository.", cli("`muster init` makes one here.")));
    }
    let holds_name = |key: &TaskKey| {
        let task = tx.task(*key);
        let is_over = (task.deleted || task.column == Column::Done) && task.worktree.is_none();
        tx.progress(*key).worktree_name.as_ref() == Some(&name) && !is_over
    };
    if let Some(owner) = (1..=tx.counters.key).map(TaskKey).find(holds_name) {
        let hint = format!("Choose another name, or use `--task-id {owner}`.");
        return Err(conflict(format!("The worktree `{name}` belongs to {owner}."), hint));
    }
    let key =
        tasks::create(tx, CreateTask { title: text::first_line(brief), details: brief.into(), ..Default::default() })?;
    tx.progress_mut(key).worktree_name = Some(name);
    Ok(key)
}

pub fn ended(tx: &mut Transaction, key: TaskKey, agent: &Agent, kind: AgentKind) {
    let task = tx.task(key);
    let column = task.column;
    let was_made_for_it = tx.progress(key).made_for.as_ref() == Some(&agent.id);
    let was_left_alone = column == Column::Backlog && !task.deleted && tx.progress(key).requests.job.is_none();
    tx.progress_mut(key).requests.drop_if_empty =
        was_made_for_it && was_left_alone && tx.progress(key).requests.skip_to.is_none();
    let unfinished = agent.report.as_ref().filter(|it| !it.status.is_finished()).map(|it| &it.summary);
    if let Some(why) = unfinished.or(agent.failure.as_ref()).filter(|_| tx.progress(key).requests.drop_if_empty) {
        let wait = Wait::WorkerUnfinished { agent: agent.id.clone(), why: text::shorten(why, 3000) };
        let progress = tx.progress_mut(key);
        (progress.requests.drop_if_empty, progress.stall.hold) = (false, Some(Box::new(wait)));
    }
    let is_done = |report: &&Report| report.status.is_finished() && agent.state == AgentState::Finished;
    let Some(report) = agent.report.as_ref().filter(is_done).filter(|_| tx.runtime(&agent.id).edits) else { return };
    if column > Column::Working {
        return;
    }
    let progress = tx.progress_mut(key);
    progress.claim = Some(Claim::of(report));
    if kind == AgentKind::StartedByUser {
        progress.stall.hold = None;
        if column != Column::Working && !progress.requests.drop_if_empty {
            life::send_to(tx, key, Column::Working, &Who::User, "");
        }
    }
}

/// What the Coordinator had made waits in Backlog for the user to queue. What the user had made goes on to its tests.
pub fn keep_or_drop(tx: &mut Transaction, key: TaskKey) -> Step {
    tx.progress_mut(key).requests.drop_if_empty = false;
    let task = tx.task(key);
    if !task.has_change() {
        tasks::discard(tx, key, &Who::Hub);
    } else if task.created_by == Who::User && tx.progress(key).claim.is_some() {
        life::send_to(tx, key, Column::Working, &Who::Hub, "its worker made a change");
    } else {
        mailbox::announce(
            tx,
            key,
            "holds a worker's change",
            "It is in Backlog. Queue it to have it tested and reviewed.",
        );
    }
    Step::Busy
}
