//! The morning's summary, worked out from the board and its logs.

use jiff::{SignedDuration, Timestamp};
use muster_protocol::messages::*;
use muster_protocol::{TaskKey, WorkspaceId};

use crate::state::{Log, Route, TaskRecord, Team};
use crate::{Context, Folder, permit, text, views};

const SHOWN_REMARKS: usize = 5;
const SHOWN_CHARS: usize = 200;
/// Of all that needs the user. The summary must fit one message.
const MAX_INBOX_BYTES: usize = 200_000;

pub fn of(id: &WorkspaceId, team: &Team, since: Option<Timestamp>, context: &Context) -> Summary {
    let leaving = team.info.last_leaving.filter(|_| since.is_none());
    let since = since.or(leaving.map(|it| it.at)).unwrap_or(context.now.timestamp() - SignedDuration::from_hours(24));
    let minute_before =
        || team.spent_by_minute.iter().rfind(|(minute, _)| **minute < since.as_second() / 60).map(|(_, spent)| *spent);
    let spent_before = leaving.map(|it| it.spent).or_else(minute_before).unwrap_or_default();

    let tasks = || team.tasks.values().map(|record| &record.task).filter(|task| !task.deleted);
    let is_tidying_up =
        |task: &Task| task.merged.is_some() && task.job.as_ref().is_some_and(|it| it.work == Work::CleanUp);
    let is_open = |task: &&Task| !matches!(task.column, Column::Backlog | Column::Done) && !is_tidying_up(task);
    let ready = ready_in_order(team, (context.folder)() == Folder::RepositoryWithRemote);
    let is_ready = |key| ready.iter().any(|task| task.key == key);
    let mut needs_you = views::inbox(id, team);
    needs_you.retain(|item| !item.task.is_some_and(is_ready) || item.agent.is_some());
    let needs_user = |key| needs_you.iter().any(|item| item.task == Some(key));
    let unfinished = tasks().filter(is_open).filter(|task| !is_ready(task.key) && !needs_user(task.key)).map(|task| {
        let cause = task.waiting.as_ref().map(|waiting| waiting.cause.clone());
        UnfinishedTask { key: task.key, title: title(task), column: task.column, cause }
    });
    let is_landed = |task: &&Task| {
        is_tidying_up(task) || (task.column == Column::Done && task.merged.is_some() && task.moved_at >= since)
    };
    let landed = tasks().filter(is_landed).map(|task| {
        let base = task.base.clone().unwrap_or_default();
        LandedTask { key: task.key, title: title(task), base, assumptions: remarks(&task.assumptions) }
    });
    let worked_on =
        tasks().filter(|task| task.branch.is_some() && (is_open(task) || is_landed(task) || task.moved_at >= since));
    let was_fixed = |task: &&Task| !team.tasks[&task.key].progress.stall.auto_fix.has_stopped;
    let fixed_unasked = worked_on.filter(was_fixed).flat_map(|task| unasked_fixes(team, task.key, since));

    let mut summary = Summary {
        since,
        landed: landed.collect(),
        unfinished: unfinished.collect(),
        fixed_unasked: fixed_unasked.collect(),
        usage: team.counters.spent.since(&spent_before),
        left_out: 0,
        needs_you,
        ready,
    };
    cut_to_size(&mut summary);
    summary
}

fn cut_to_size(summary: &mut Summary) {
    fn cut<T>(items: &mut Vec<T>, kept: usize) -> usize {
        items.drain(kept.min(items.len())..).count()
    }
    let mut bytes = 0;
    let fitting = summary.needs_you.iter().take(Summary::MAX_ITEMS).take_while(|item| {
        bytes += item.why.len();
        bytes <= MAX_INBOX_BYTES
    });
    let fitting = fitting.count();
    summary.left_out = cut(&mut summary.needs_you, fitting)
        + cut(&mut summary.landed, Summary::MAX_ITEMS)
        + cut(&mut summary.ready, Summary::MAX_ITEMS)
        + cut(&mut summary.unfinished, Summary::MAX_ITEMS)
        + cut(&mut summary.fixed_unasked, Summary::MAX_ITEMS);
}

fn unasked_fixes(team: &Team, key: TaskKey, since: Timestamp) -> impl Iterator<Item = UnaskedFix> {
    let log = team.logs.get(&key).into_iter().flat_map(Log::iter);
    let fixes = log.filter(move |entry| entry.kind == ActivityKind::Unasked && entry.at >= since);
    fixes.map(move |entry| UnaskedFix { key, at: entry.at, text: text::shorten(&entry.text, 2 * SHOWN_CHARS) })
}

/// A task follows those that it is stacked on, and one that conflicts with another follows those that do not.
fn ready_in_order(team: &Team, has_remote: bool) -> Vec<ReadyTask> {
    let mut candidates: Vec<_> =
        team.live_tasks.iter().filter_map(|key| as_ready(&team.tasks[key], has_remote)).collect();
    candidates.sort_by_key(|task| (task.after.len(), !task.conflicts.is_empty(), task.key));
    let mut ready: Vec<ReadyTask> = Vec::new();
    for mut task in candidates {
        let below: Vec<_> = ready.iter().filter(|lower| task.after.contains(&lower.key)).collect();
        if below.len() == task.after.len() {
            task.lands_locally |= below.iter().any(|lower| lower.lands_locally);
            ready.push(task);
        }
    }
    ready
}

fn as_ready(TaskRecord { task, progress }: &TaskRecord, has_remote: bool) -> Option<ReadyTask> {
    let (shipping, change, tests) = (progress.phase.shipping()?, task.change.as_ref()?, task.tests.as_ref()?);
    let cannot_publish = match task.waiting.as_ref()?.cause {
        Wait::Approval { .. } | Wait::Stacked { .. } => false,
        Wait::CannotPublish { .. } => true,
        _ => return None,
    };
    let needs_a_look =
        change.touches_hooks || progress.needs_own_approval || permit::gaps(task, change).next().is_some();
    let short = |conflict: &Conflict| Conflict { with: conflict.with, files: remarks(&conflict.files) };
    (!needs_a_look).then(|| ReadyTask {
        key: task.key,
        title: title(task),
        column: task.column,
        tree: change.tree.clone(),
        files: change.file_count,
        added: change.size().added,
        removed: change.size().removed,
        test_command: text::shorten(tests.command.as_deref().unwrap_or_default(), SHOWN_CHARS),
        without_change: tests.without_change,
        cautions: remarks(&change.cautions),
        assumptions: remarks(&task.assumptions),
        destination: task.destination.clone(),
        pull_request: task.pull_request.as_ref().map(|opened| opened.url.clone()),
        checks: task.checks.clone(),
        after: task.stacked_on.iter().map(|layer| layer.key).collect(),
        conflicts: task.conflicts.iter().take(SHOWN_REMARKS).map(short).collect(),
        lands_locally: cannot_publish || !has_remote || shipping.consent.route != Route::Forge,
    })
}

fn title(task: &Task) -> String {
    text::first_line(&task.title)
}

fn remarks(all: &[String]) -> Vec<String> {
    let more = (all.len() > SHOWN_REMARKS).then(|| format!("and {} more", all.len() - SHOWN_REMARKS));
    all.iter().take(SHOWN_REMARKS).map(|remark| text::shorten(remark, SHOWN_CHARS)).chain(more).collect()
}
