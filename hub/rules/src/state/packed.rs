//! Small forms for what a board has most of, which decide how much memory it takes and how soon a hub starts.

use muster_protocol::messages::{Activity, Task};
use serde::{Deserialize, Serialize, Serializer};
use serde_bytes::ByteBuf;

use super::{Fields, Progress, ProgressField, TaskField, TaskRecord};

/// A task's log, which is kept for good and seldom read, as MessagePack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Log(ByteBuf);

impl Log {
    pub fn push(&mut self, activity: Activity) {
        rmp_serde::encode::write_named(&mut *self.0, &activity).expect("a line of the log is plain data");
    }

    pub fn iter(&self) -> impl Iterator<Item = Activity> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            (!rest.is_empty()).then(|| rmp_serde::from_read(&mut rest).expect("it holds only what `push` wrote"))
        })
    }
}

/// A task in a snapshot: the few of its fields that are set.
#[derive(Serialize, Deserialize)]
pub struct SparseTask(Vec<TaskField>, Vec<ProgressField>);

impl Serialize for TaskRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { task, progress } = self.clone();
        SparseTask(task.changes_since(&Task::default()), progress.changes_since(&Progress::default()))
            .serialize(serializer)
    }
}

impl From<SparseTask> for TaskRecord {
    fn from(SparseTask(task, progress): SparseTask) -> Self {
        let mut record = Self { task: Task::default(), progress: Progress::default() };
        task.into_iter().for_each(|field| record.task.set(field));
        progress.into_iter().for_each(|field| record.progress.set(field));
        record
    }
}
