//! How far a change can be shipped from where it stands, and which way is offered first.

use muster_protocol::messages::{Column, GitStep, Task, Wait};

use crate::words;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Through(GitStep),
    Land,
}

impl Goal {
    pub fn id(self) -> &'static str {
        match self {
            Self::Through(step) => step.id(),
            Self::Land => "land",
        }
    }

    pub fn from_id(id: &str) -> Option<Self> {
        if id == Self::Land.id() { Some(Self::Land) } else { id.parse().ok().map(Self::Through) }
    }

    /// Such as "Commit and push".
    pub fn label(self, task: &Task) -> String {
        match self {
            Self::Land => "Land locally".into(),
            Self::Through(last) => {
                let steps: Vec<_> = task.column.steps_until(Column::Done).filter(|step| *step <= last).collect();
                words::capital(&words::steps(task.forge(), &steps))
            }
        }
    }
}

/// `last_step` is the last one that the repository and its forge allow.
pub fn goals(task: &Task, last_step: GitStep) -> Vec<Goal> {
    let can_publish = !matches!(task.waiting.as_ref().map(|it| &it.cause), Some(Wait::CannotPublish { .. }));
    let last_step = if task.pull_request.is_some() { GitStep::Merge } else { last_step };
    let steps = task.column.steps_until(Column::Done).filter(|step| can_publish && *step <= last_step);
    steps.map(Goal::Through).chain((task.column <= Column::ToOpenPr).then_some(Goal::Land)).collect()
}

/// The `wanted` goal, or the next step if that one is behind. Without either, the furthest that stops short of the base.
pub fn choose(goals: &[Goal], wanted: Option<Goal>) -> Option<Goal> {
    let wanted = match (wanted, goals.first()) {
        (Some(Goal::Through(wanted)), Some(&Goal::Through(next))) => Some(Goal::Through(wanted.max(next))),
        _ => wanted,
    };
    let usual = [GitStep::OpenPr, GitStep::Push, GitStep::Merge].map(Goal::Through);
    wanted.into_iter().chain(usual).chain([Goal::Land]).find(|goal| goals.contains(goal))
}

#[cfg(test)]
mod tests {
    use GitStep::*;
    use Goal::*;

    use super::*;

    #[test]
    fn only_what_can_work_is_offered_and_a_choice_never_grows_into_a_merge() {
        for (column, last_step, wanted, offered, first) in [
            (Column::ToCommit, Merge, None, 5, "Commit, push and open PR"),
            (Column::Review, Merge, Some(Through(Merge)), 5, "Commit, push, open PR and merge"),
            (Column::ToPush, Merge, Some(Through(Commit)), 4, "Push"),
            (Column::ToCommit, Push, Some(Through(Merge)), 3, "Commit and push"),
            (Column::ToCommit, Commit, None, 2, "Land locally"),
            (Column::ToPush, Commit, Some(Through(Commit)), 1, "Land locally"),
            (Column::ToMerge, Merge, Some(Land), 1, "Merge"),
        ] {
            let task = Task { column, ..Task::default() };
            let goals = goals(&task, last_step);
            assert_eq!((goals.len(), choose(&goals, wanted).unwrap().label(&task).as_str()), (offered, first));
        }
    }
}
