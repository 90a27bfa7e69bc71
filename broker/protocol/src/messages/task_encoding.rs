//! How a task is written. Most of its fields are unset most of the time, so MessagePack leaves those out. JSON has them all.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::Task;

fn is_set<T: Default + PartialEq>(value: &T) -> bool {
    *value != T::default()
}

/// Leaving a field out of both lists does not compile.
macro_rules! write_fields {
    (always: $($always:ident),+; if set: $($optional:ident),+) => {
        impl Serialize for Task {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let Self { $($always,)+ $($optional,)+ } = self;
                let whole = serializer.is_human_readable();
                let count = [$(stringify!($always)),+].len() $(+ usize::from(whole || is_set($optional)))+;
                let mut fields = serializer.serialize_struct("Task", count)?;
                $(fields.serialize_field(stringify!($always), $always)?;)+
                $(if whole || is_set($optional) {
                    fields.serialize_field(stringify!($optional), $optional)?;
                })+
                fields.end()
            }
        }
    };
}

write_fields! {
    always: key, title, description, priority, column, rank, created_by, created_at, moved_at;
    if set: details, origin, parent, after, stacked_on, model, effort, waiting, base, branch, worktree, port, test_command,
        setup_command, package, worker, job, attempts, change, tests, review, approval, texts, commit, destination,
        pull_request, checks, merged, results, assumptions, notices, conflicts, usage, archived, deleted, pipeline,
        machine
}
