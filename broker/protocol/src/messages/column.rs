//! The board's fixed vocabularies: columns, git steps and priorities.

use serde::{Deserialize, Serialize};

use crate::{Code, Refusal};

/// Defines an enum that is written by id and read by id or label, in any letter case and with any separators.
macro_rules! vocabulary {
    ($(#[$attribute:meta])* $name:ident, $what:literal {
        $($(#[$variant_attribute:meta])* $variant:ident = $id:literal $label:literal $(| $alias:literal)*,)+
    }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "&'static str", try_from = "String")]
        pub enum $name {
            $($(#[$variant_attribute])* $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn id(self) -> &'static str {
                match self { $(Self::$variant => $id),+ }
            }

            pub fn label(self) -> &'static str {
                match self { $(Self::$variant => $label),+ }
            }
        }

        impl std::str::FromStr for $name {
            type Err = Refusal;

            fn from_str(text: &str) -> Result<Self, Refusal> {
                // Every stored and listed task comes this way.
                if let Some(exact) = Self::ALL.iter().find(|value| value.id() == text) {
                    return Ok(*exact);
                }
                let typed = letters(text);
                $(if [$id, $label $(, $alias)*].iter().any(|name| letters(name) == typed) {
                    return Ok(Self::$variant);
                })+
                let hint = format!("Use one of: {}.", [$($id),+].join(", "));
                Err(Refusal::new(Code::Invalid, format!("{text:.80?} is not {}.", $what), hint))
            }
        }

        impl TryFrom<String> for $name {
            type Error = Refusal;

            fn try_from(text: String) -> Result<Self, Refusal> {
                text.parse()
            }
        }

        impl From<$name> for &'static str {
            fn from(value: $name) -> Self {
                value.id()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.label())
            }
        }
    };
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

vocabulary!(#[derive(Default)] Column, "a column" {
    #[default]
    Backlog = "backlog" "Backlog",
    Queue = "queue" "On Queue" | "queued",
    Working = "working" "Working",
    Testing = "testing" "Testing",
    Review = "review" "Review",
    ToCommit = "to_commit" "To commit",
    ToPush = "to_push" "To push",
    ToOpenPr = "to_open_pr" "To open PR",
    ToMerge = "to_merge" "To merge",
    Done = "done" "Done",
});

vocabulary!(GitStep, "a git step" {
    Commit = "commit" "commit" | "to_commit",
    Push = "push" "push" | "to_push",
    OpenPr = "open_pr" "open PR" | "pr" | "to_open_pr",
    Merge = "merge" "merge" | "merge_pr" | "to_merge" | "done",
});

vocabulary!(#[derive(Default)] Priority, "a priority" {
    Low = "low" "low",
    #[default]
    Normal = "normal" "normal",
    High = "high" "high",
    Urgent = "urgent" "urgent",
});

vocabulary!(ReportStatus, "a status" {
    Done = "done" "done",
    NoChange = "no_change" "no change needed",
    Blocked = "blocked" "blocked",
    Failed = "failed" "failed",
});

vocabulary!(Severity, "a severity worth reporting" {
    Blocking = "blocking" "blocking" | "critical",
    High = "high" "high",
});

vocabulary!(Category, "a category of finding" {
    Behavior = "behavior" "behavior" | "behaviour",
    Security = "security" "security",
    Secret = "secret" "secret",
    Patterns = "patterns" "patterns",
});

impl Column {
    /// The step that takes a task out of this column.
    pub fn git_step(self) -> Option<GitStep> {
        GitStep::ALL.iter().copied().find(|step| step.column() == self)
    }

    /// Git columns wait on a person, so counting them would leave the workers idle.
    pub fn counts_toward_wip(self) -> bool {
        matches!(self, Self::Working | Self::Testing | Self::Review)
    }

    /// The git steps that a move from here to `to` would run.
    pub fn steps_until(self, to: Self) -> impl Iterator<Item = GitStep> {
        GitStep::ALL.iter().copied().filter(move |step| (self..to).contains(&step.column()))
    }
}

impl GitStep {
    /// Where a task waits for this step.
    pub fn column(self) -> Column {
        match self {
            Self::Commit => Column::ToCommit,
            Self::Push => Column::ToPush,
            Self::OpenPr => Column::ToOpenPr,
            Self::Merge => Column::ToMerge,
        }
    }
}

impl ReportStatus {
    /// The worker got to the end of its job, whether or not that took a change.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::NoChange)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_read_as_people_type_them() {
        assert_eq!("On Queue".parse(), Ok(Column::Queue));
        assert_eq!("to-commit".parse(), Ok(Column::ToCommit));
        assert_eq!(" TO_OPEN_PR\r".parse(), Ok(Column::ToOpenPr));
        assert!("todo".parse::<Column>().unwrap_err().hint.contains("backlog, queue"));
    }

    #[test]
    fn a_forward_move_names_the_steps_it_passes() {
        let steps = |from: Column, to| from.steps_until(to).collect::<Vec<_>>();
        assert_eq!(steps(Column::Review, Column::ToCommit), []);
        assert_eq!(steps(Column::ToCommit, Column::ToOpenPr), [GitStep::Commit, GitStep::Push]);
        assert_eq!(steps(Column::ToMerge, Column::ToPush), []);
    }
}
