//! Working on a task on top of dependencies that are reviewed and have not landed.
//!
//! A stacked task stays uncommitted, on a commit that is made of the base and those layers. It is carried over whenever
//! they change, and takes its first git step once it lies on the base itself.

use std::collections::BTreeSet;

use muster_protocol::messages::*;
use muster_protocol::{CommitId, TaskKey, Who};

use crate::gates::Step;
use crate::state::{Phase, TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{away, evidence, gates, jobs, life, text};

pub fn is_on(tx: &Transaction) -> bool {
    tx.settings.team.stack || away::is_on(tx)
}

pub fn may_stack(tx: &Transaction, task: &Task) -> bool {
    let is_briefed_and_new = task.branch.is_none() && !task.details.is_empty();
    is_on(tx) && is_briefed_and_new && task.after.iter().all(|other| !tx.task(*other).deleted)
}

/// The layers for a task's first worktree. Empty if it starts from the base, or has to wait.
pub fn to_start_on(tx: &Transaction, key: TaskKey) -> Vec<Layer> {
    may_stack(tx, tx.task(key)).then(|| wanted(tx, key)).flatten().unwrap_or_default()
}

/// The open tasks below this one as they are now, lowest first. `None` while one of them is not fit to build on.
pub fn wanted(tx: &Transaction, key: TaskKey) -> Option<Vec<Layer>> {
    let mut layers = Vec::new();
    add_layers(tx, key, &mut layers)?;
    (layers.is_empty() || layers != tx.progress(key).conflicting_layers).then_some(layers)
}

fn add_layers(tx: &Transaction, key: TaskKey, layers: &mut Vec<Layer>) -> Option<()> {
    // A task that has begun takes on no further layer, such as a subtask that was added since.
    let present = &tx.task(key).stacked_on;
    let counts = |lower: &TaskKey| present.is_empty() || present.iter().any(|layer| layer.key == *lower);
    for lower in earlier(tx, key).filter(counts).map(|lower| tx.task_record(lower)).filter(|lower| is_open(&lower.task))
    {
        if layers.iter().all(|layer| layer.key != lower.task.key) {
            let (layer, start) = (as_layer(lower)?, layers.len());
            if !lower.task.stacked_on.is_empty() {
                add_layers(tx, layer.key, layers)?;
            }
            // One that has yet to be carried over is about to change.
            let is_settled = lower.task.stacked_on.iter().all(|below| layers.contains(below));
            (is_settled && layers[start..].iter().all(|below| lower.task.stacked_on.contains(below))).then_some(())?;
            layers.push(layer);
        }
    }
    Some(())
}

fn as_layer(TaskRecord { task, progress }: &TaskRecord) -> Option<Layer> {
    let shipping = progress.phase.shipping().filter(|shipping| !shipping.needs_tests && task.merged.is_none())?;
    let change =
        task.change.as_ref().filter(|it| shipping.cleared.as_ref() == Some(&it.tree) && it.alarms.is_empty())?;
    if task.tests.as_ref().is_some_and(TestResult::fails_with_base) {
        return None;
    }
    let (tree, base_commit) = (change.tree.clone(), change.base_commit.clone());
    Some(Layer { key: task.key, tree, base_commit, revision: progress.revision })
}

fn earlier<'t>(tx: &'t Transaction, key: TaskKey) -> impl Iterator<Item = TaskKey> + 't {
    tx.task(key).after.iter().chain(&tx.progress(key).subtasks).copied()
}

fn is_open(task: &Task) -> bool {
    !task.deleted && task.column != Column::Done
}

/// The commits that the task's base must hold: those of all the tasks before it that have landed.
pub fn landed_below(tx: &Transaction, key: TaskKey) -> Vec<CommitId> {
    let (mut pending, mut seen, mut merges) = (Vec::from_iter(earlier(tx, key)), BTreeSet::new(), Vec::new());
    while let Some(key) = pending.pop() {
        match &tx.task(key).merged {
            _ if !seen.insert(key) => {}
            Some(commit) => merges.push(commit.clone()),
            None => pending.extend(earlier(tx, key)),
        }
    }
    merges
}

/// Carries a stacked task over to what is below it now, before its tests or its git steps.
pub fn follow(tx: &mut Transaction, key: TaskKey) -> Option<Step> {
    let TaskRecord { task, progress } = tx.task_record(key);
    let is_due = !task.stacked_on.is_empty() && matches!(progress.phase, Phase::Testing | Phase::Shipping(_));
    let has_markers = task.change.as_ref().is_some_and(|change| !change.unresolved.is_empty());
    if !is_due || has_markers {
        return None;
    }
    forget_deleted(tx, key);
    let layers = wanted(tx, key).filter(|layers| *layers != tx.task(key).stacked_on)?;
    Some(gates::team(tx).map_or_else(|| restack(tx, key, layers), Step::Waits))
}

/// Takes an uncommitted task off a red base before its next coder or test run.
pub fn leave_red_base(tx: &mut Transaction, key: TaskKey) -> Option<Step> {
    let TaskRecord { task, progress } = tx.task_record(key);
    let is_due = progress.environment.wants_newer_base && matches!(progress.phase, Phase::Working | Phase::Testing);
    let is_at_rest = progress.claim.is_none() || progress.phase == Phase::Testing;
    let has_markers = task.change.as_ref().is_some_and(|change| !change.unresolved.is_empty());
    let is_free =
        task.commit.is_none() && !has_markers && progress.notes.resolving.is_empty() && !task.has_open_pipeline();
    if !(is_due && is_at_rest && is_free && progress.environment.prepared && gates::team(tx).is_none()) {
        return None;
    }
    let layers = if task.stacked_on.is_empty() { Vec::new() } else { wanted(tx, key)? };
    Some(restack(tx, key, layers))
}

pub fn restack(tx: &mut Transaction, key: TaskKey, layers: Vec<Layer>) -> Step {
    jobs::restack(tx, key, landed_below(tx, key), layers)
}

/// Takes the outcome of a `Restack`. The review and the OKs stand if what lies below has only moved or landed.
pub fn take(tx: &mut Transaction, key: TaskKey, carried: Carried) {
    let Carried { change, conflicts, stacked_on, plainly_from, .. } = carried;
    let former = std::mem::replace(&mut tx.task_mut(key).stacked_on, stacked_on.clone());
    let is_kept = |layer: &Layer| stacked_on.iter().any(|now| (now.key, now.revision) == (layer.key, layer.revision));
    let has_landed =
        |layer: &Layer| tx.task(layer.key).merged.is_some() && tx.progress(layer.key).revision == layer.revision;
    let (reworked, dropped): (Vec<_>, Vec<_>) = (former.iter().filter(|it| !is_kept(it) && !has_landed(it)))
        .map(|layer| layer.key)
        .partition(|lower| tx.task(*lower).merged.is_some() || stacked_on.iter().any(|now| now.key == *lower));
    let known = tx.task(key).change.as_ref().map(|known| known.tree.clone());
    let is_plain = plainly_from.is_some() && plainly_from == known && reworked.is_empty() && dropped.is_empty();

    tx.progress_mut(key).environment.prepared &= known.as_ref() == Some(&change.tree);
    if is_plain && (!change.is_empty() || !tx.task(key).has_change()) {
        if known.as_ref() != Some(&change.tree) {
            tx.log(
                key,
                &Who::Hub,
                ActivityKind::Git,
                "Its base had moved, and the change was carried over without conflict",
            );
        }
        return evidence::take_moved_base(tx, key, change);
    }
    let cause = match (text::some_of(&dropped), text::some_of(&reworked)) {
        (dropped, _) if !dropped.is_empty() => format!("It is no longer built on {dropped}."),
        (_, reworked) if !reworked.is_empty() => format!("The work of {reworked} below it has changed."),
        _ => "Its base has moved.".to_owned(),
    };
    let trigger = if conflicts.is_empty() { Trigger::NeedsTests } else { Trigger::Conflict };
    let resolved = if conflicts.is_empty() {
        String::new()
    } else {
        format!(", and gave a git-coder the conflict in {}", text::some_of(&conflicts))
    };
    evidence::take_new_base(tx, key, change, conflicts, &format!("{cause} The task's change is being carried over."));
    tx.log(key, &Who::Hub, ActivityKind::Unasked, format!("{cause} Carried its change over{resolved}"));
    if !dropped.is_empty() {
        tx.progress_mut(key).needs_own_approval = true;
        tx.caveat(key, format!("{cause} It needs your own OK, since it was written for that work."));
    }
    life::advance(tx, key, trigger, "");
}

/// The task comes after what a deleted dependency came after.
fn forget_deleted(tx: &mut Transaction, key: TaskKey) {
    let is_gone = |other: &TaskKey| tx.task(*other).deleted;
    let (mut pending, mut seen, mut after) = (tx.task(key).after.clone(), BTreeSet::new(), BTreeSet::new());
    while let Some(other) = pending.pop() {
        match is_gone(&other) {
            _ if !seen.insert(other) => {}
            true => pending.extend(&tx.task(other).after),
            false => drop(after.insert(other)),
        }
    }
    if !after.iter().eq(&tx.task(key).after) {
        tx.task_mut(key).after = after.into_iter().collect();
    }
}
