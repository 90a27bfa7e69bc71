//! What comes next for a task: the step that it takes, or what it waits for.

use muster_protocol::messages::*;
use muster_protocol::{Role, TaskKey, Who};

use crate::agents::Assignment;
use crate::draft::Draft;
use crate::permit::Permit;
use crate::state::TaskRecord;
use crate::{
    agents, briefs, evidence, gates, git_line, moves, permit, pipeline, queue, runs, side_workers, terms, text,
};

const FIRST_PORT: u64 = 20_000;
/// Keeps the ranges below 32768, where Linux hands out ports of its own.
const PORT_RANGES: u64 = 1_200;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Someone is at it, or nothing is to be done.
    Busy,
    Waits(Waiting),
    WantsPlace,
}

pub fn advance(draft: &mut Draft, key: TaskKey) -> Step {
    terms::refresh(draft, key);
    let step = next_step(draft, key);
    let TaskRecord { task, progress } = draft.task_record(key);
    let stands_aside = match &step {
        _ if pipeline::stages::is_active(draft, key) => false,
        Step::Waits(Waiting { on: WaitingOn::User | WaitingOn::Task, .. }) => true,
        Step::Waits(_) => pipeline::paused(task).is_some(),
        _ => false,
    };
    if (progress.has_place || progress.landing) && (stands_aside || task.deleted) {
        let progress = draft.progress_mut(key);
        (progress.has_place, progress.landing) = (false, false);
    }
    if matches!(step, Step::Waits(_)) {
        git_line::watch_pull_request(draft, key);
    }
    step
}

fn next_step(draft: &mut Draft, key: TaskKey) -> Step {
    let TaskRecord { task, progress } = draft.task_record(key);
    if has_active_job(task) {
        return match progress.awaited_checks.as_slice() {
            [] => Step::Busy,
            checks => Step::Waits(gates::waiting(
                WaitingOn::Checks,
                format!("The merge waits for GitHub: {}.", text::some_of(checks)),
            )),
        };
    }
    if let Some(worker) = &task.worker
        && (progress.prepared || draft.duty(worker).runner.is_some())
    {
        return match &draft.agent(worker).waiting {
            Some(_) if agents::lacks_place(draft, worker) => Step::WantsPlace,
            Some(waiting) => Step::Waits(waiting.clone()),
            None => Step::Busy,
        };
    }
    if let Some(step) = pipeline::stages::while_at_work(draft, key) {
        return step;
    }
    let TaskRecord { task, progress } = draft.task_record(key);
    if task.deleted || task.merged.is_some() || task.column == Column::Done {
        return wind_up(draft, key);
    }
    if let Some(label) = progress.inspect.clone() {
        if task.worktree.is_some() {
            return start_job(draft, key, Work::Inspect { label });
        }
        draft.progress_mut(key).inspect = None;
        return Step::Busy;
    }
    if let Some(hold) = &progress.hold {
        return Step::Waits(hold.clone());
    }
    if !progress.prepared && (task.worker.is_some() || progress.errand.is_some()) {
        return prepare(draft, key);
    }
    if let Some(errand) = progress.errand.clone() {
        return start_job(draft, key, errand);
    }
    if progress.drop_if_empty {
        return side_workers::keep_or_drop(draft, key);
    }
    if let Some(to) = progress.skip_to {
        return git_line::admit_on_users_move(draft, key, to);
    }
    match task.column {
        Column::Backlog | Column::Done => Step::Busy,
        Column::Queue => queue::next_step(draft, key),
        Column::Working => working(draft, key),
        _ if task.change.as_ref().is_none_or(Change::is_empty) => {
            let why = format!("There is no change to go on with. `muster task move {key} working` starts a coder.");
            Step::Waits(gates::waiting(WaitingOn::User, why))
        }
        Column::Testing => testing(draft, key),
        Column::Review => review(draft, key),
        Column::ToCommit | Column::ToPush | Column::ToOpenPr | Column::ToMerge => git_line::next_step(draft, key),
    }
}

/// Done is said only after the clean-up. What that could not do becomes a notice.
fn wind_up(draft: &mut Draft, key: TaskKey) -> Step {
    let TaskRecord { task, progress } = draft.task_record(key);
    if task.worktree.is_some() && !progress.cleanup_failed {
        return start_job(draft, key, Work::CleanUp);
    }
    if task.column != Column::Done && !task.deleted {
        moves::put(draft, key, Column::Done, &Who::Hub, "");
    }
    Step::Busy
}

fn working(draft: &mut Draft, key: TaskKey) -> Step {
    let progress = draft.progress(key);
    if progress.claim.is_some() {
        evidence::weigh_claim(draft, key);
        return Step::Busy;
    }
    let task = draft.task(key);
    if let Some(waiting) = pipeline::stages::proposal(task).or_else(|| pipeline::paused(task)) {
        return Step::Waits(waiting);
    }
    if !progress.prepared {
        let gate = queue::blocker(draft, key).or_else(|| gates::team(draft));
        return match gate.or_else(|| queue::unproven_base(draft, key)) {
            Some(waiting) => Step::Waits(waiting),
            None if !draft.progress(key).has_place => Step::WantsPlace,
            None => prepare(draft, key),
        };
    }
    match progress.resolving.is_empty() {
        true if pipeline::is_open(task) => pipeline::stages::at_rest(draft, key),
        true => start_worker(draft, key, Role::coder(), briefs::coding),
        false => start_worker(draft, key, Role::git_coder(), briefs::resolving),
    }
}

fn prepare(draft: &mut Draft, key: TaskKey) -> Step {
    if let Some(waiting) = gates::team(draft) {
        return Step::Waits(waiting);
    }
    // Workspaces start at different ranges, so that the T-1 of each does not ask for the same ports.
    let offset = u64::from(crc32fast::hash(draft.workspace.as_str().as_bytes()));
    draft.task_mut(key).port = u16::try_from(FIRST_PORT + (offset + key.0) % PORT_RANGES * u64::from(Task::PORTS)).ok();
    runs::open_for_task(draft, key);
    terms::refresh(draft, key);
    let TaskRecord { task, progress } = draft.task_record(key);
    let name = progress.worktree_name.clone().unwrap_or_else(|| key.lower());
    let earlier = task.after.iter().chain(&progress.subtasks);
    let containing = earlier.flat_map(|other| merges_of(draft, *other)).collect();
    start_job(draft, key, Work::Prepare { name, containing })
}

/// A task that was done through its subtasks has no merge of its own.
fn merges_of(draft: &Draft, key: TaskKey) -> Vec<String> {
    let (mut pending, mut merges) = (vec![key], Vec::new());
    while let Some(key) = pending.pop() {
        match &draft.task(key).merged {
            Some(commit) => merges.push(commit.clone()),
            None => pending.extend(&draft.progress(key).subtasks),
        }
    }
    merges
}

fn testing(draft: &mut Draft, key: TaskKey) -> Step {
    let TaskRecord { task, progress } = draft.task_record(key);
    if task.change.as_ref().is_some_and(|change| !change.unresolved.is_empty()) {
        draft.progress_mut(key).resolving =
            draft.task(key).change.iter().flat_map(|it| it.unresolved.clone()).collect();
        moves::put(draft, key, Column::Working, &Who::Hub, "conflict markers remain");
    } else if task.tests.as_ref().is_some_and(|tests| tests.status != TestStatus::Failed) {
        moves::put(draft, key, Column::Review, &Who::Hub, "");
    } else if let Some(waiting) = gates::team(draft) {
        return Step::Waits(waiting);
    } else if !progress.has_place {
        return Step::WantsPlace;
    } else {
        run_tests(draft, key);
    }
    Step::Busy
}

pub fn run_tests(draft: &mut Draft, key: TaskKey) -> Step {
    start_job(draft, key, Work::Test { base_if_red: draft.progress(key).base_red.is_none() })
}

fn review(draft: &mut Draft, key: TaskKey) -> Step {
    let Some(review) = &draft.task(key).review else {
        return start_worker(draft, key, Role::reviewer(), briefs::reviewing);
    };
    if !review.findings.is_empty() {
        let why = format!(
            "The review has findings:\n{}\n`muster task fix {key}` gives them to a fresh coder; \
             `muster task move {key} to_commit` accepts them.",
            text::bullets(review.findings.iter().take(5).map(|finding| text::shorten(&finding.to_string(), 300))),
        );
        return Step::Waits(gates::for_user(why, Remedy::Fix));
    }
    let tree = review.tree.clone();
    let progress = draft.progress_mut(key);
    (progress.cleared, progress.asked) = (Some(tree), String::new());
    moves::put(draft, key, Column::ToCommit, &Who::Hub, "");
    Step::Busy
}

pub fn start_worker(draft: &mut Draft, key: TaskKey, role: Role, brief: fn(&TaskRecord) -> Assignment) -> Step {
    let record = draft.task_record(key);
    let task = &record.task;
    let own_choice = if role == Role::coder() { (task.model.as_deref(), task.effort.as_deref()) } else { (None, None) };
    let engine = match agents::engine_for(draft, &role, own_choice) {
        Ok(engine) => engine,
        Err(refusal) => return Step::Waits(gates::waiting(WaitingOn::User, refusal.to_string())),
    };
    if let Some(waiting) = gates::agent(draft, &engine.harness, Some(key)) {
        return Step::Waits(waiting);
    }
    if task.column.counts_toward_wip() && !record.progress.has_place {
        return Step::WantsPlace;
    }
    if let Some(waiting) = gates::no_free_worker(draft) {
        return Step::Waits(waiting);
    }
    let assignment = brief(record);
    agents::spawn(draft, role, engine, Some(key), assignment);
    draft.progress_mut(key).resume_brief.clear();
    Step::Busy
}

/// Watching a pull request gives way to anything else.
pub fn has_active_job(task: &Task) -> bool {
    task.job.as_ref().is_some_and(|job| job.cancelled || job.work != Work::WatchPr)
}

pub fn start_git_step(draft: &mut Draft, key: TaskKey, permit: &Permit) -> Step {
    start(draft, key, permit.work().clone())
}

pub fn start_job(draft: &mut Draft, key: TaskKey, work: Work) -> Step {
    assert!(!permit::is_needed_for(&work), "{work:?} has no permit");
    start(draft, key, work)
}

fn start(draft: &mut Draft, key: TaskKey, work: Work) -> Step {
    if draft.task(key).job.is_some() {
        cancel_job(draft, key);
        return Step::Busy;
    }
    let TaskRecord { task, progress } = draft.edit_task(key);
    progress.last_job += 1;
    if matches!(work, Work::Inspect { .. }) {
        // Cleared now, so that a reason to look again that comes while this job runs is not lost.
        progress.inspect = None;
    }
    progress.commands_changed &= !matches!(work, Work::Test { .. });
    task.job = Some(Job { id: progress.last_job, cancelled: false, work });
    Step::Busy
}

pub fn cancel_job(draft: &mut Draft, key: TaskKey) {
    // A look at the worktree is harmless, and is what saves the checkpoint.
    if let Some(job) = draft.task_mut(key).job.as_mut().filter(|job| !matches!(job.work, Work::Inspect { .. })) {
        job.cancelled = true;
    }
}

/// Stops the task until the user acts.
pub fn hold(draft: &mut Draft, key: TaskKey, why: String, remedy: Remedy) {
    draft.log(key, &Who::Hub, ActivityKind::Note, &why);
    let last_letter = draft.shared.last_letter;
    let progress = draft.progress_mut(key);
    progress.hold = Some(gates::for_user(why, remedy));
    progress.citable_after = last_letter;
}
