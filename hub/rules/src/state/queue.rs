//! An index of the parked tasks, by which a command's time does not grow with the queue.

use std::collections::BTreeSet;

use muster_protocol::TaskKey;
use muster_protocol::messages::{Task, Wait};
use serde::{Deserialize, Serialize};

use super::task::TaskRecord;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueIndex {
    pub parked: BTreeSet<TaskKey>,
    /// Those that wait only for `wip_limit`, the next one first.
    ready: BTreeSet<(i8, i64, TaskKey)>,
    /// A task, and a parked one that comes after it.
    dependents: BTreeSet<(TaskKey, TaskKey)>,
}

impl QueueIndex {
    pub(super) fn insert(&mut self, record: &TaskRecord) {
        let task = &record.task;
        if record.is_parked() {
            self.parked.insert(task.key);
            self.dependents.extend(task.after.iter().map(|earlier| (*earlier, task.key)));
            if task.waiting.as_ref().is_some_and(|waiting| matches!(waiting.cause, Wait::WipLimit { .. })) {
                self.ready.insert(order(task));
            }
        }
    }

    pub(super) fn remove(&mut self, task: &Task) {
        if self.parked.remove(&task.key) {
            self.ready.remove(&order(task));
            task.after.iter().for_each(|earlier| _ = self.dependents.remove(&(*earlier, task.key)));
        }
    }

    pub fn ready(&self) -> impl Iterator<Item = TaskKey> {
        self.ready.iter().map(|(_, _, key)| *key)
    }

    pub fn dependents_of(&self, key: TaskKey) -> impl Iterator<Item = TaskKey> {
        self.dependents.range((key, TaskKey(0))..=(key, TaskKey(u64::MAX))).map(|(_, dependent)| *dependent)
    }
}

/// By priority, then as on the board.
fn order(task: &Task) -> (i8, i64, TaskKey) {
    // The bits of a float that is not negative sort as it does.
    let distance = task.rank.abs().to_bits() as i64;
    (-(task.priority as i8), if task.rank < 0.0 { -distance } else { distance }, task.key)
}
