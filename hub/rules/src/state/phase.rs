//! A task's life as a state machine. Leaving a phase drops its data, so no approval can outlive what it was given for.

use muster_protocol::TreeId;
use muster_protocol::messages::{Approval, Column, GitStep};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Backlog,
    Queued(Briefing),
    Working,
    Testing,
    Review,
    Shipping(Box<Shipping>),
    Done,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    /// By hand, or as the result of something that was done by hand.
    SentTo(Column),
    GotWipSlot,
    SubtasksDone,
    ChangeReported,
    TestsPassed,
    TestsFailed,
    /// By a clean review, or by the user's move past the tests or the review.
    Cleared(TreeId),
    Committed,
    Pushed {
        has_pull_request: bool,
    },
    PullRequestOpened,
    PullRequestClosed,
    /// The task no longer holds the change that was cleared.
    ChangeReplaced,
    NeedsTests,
    /// The remote lacks the branch as it is now, and no OK to merge will push that.
    NeedsPush,
    /// A round of unasked fixing changed nothing, so the task is where it was.
    ReturnedTo(Phase),
    Conflict,
    /// Its work is merged, and its worktree is cleaned up.
    Finished,
}

impl Phase {
    pub fn after(self, trigger: Trigger) -> Self {
        use {Phase as P, Trigger as T};
        match (self, trigger) {
            (P::Queued(_), T::GotWipSlot) => P::Working,
            (P::Queued(_), T::SubtasksDone) => P::Done,
            (P::Working, T::ChangeReported) => P::Testing,
            (P::Testing, T::TestsPassed) => P::Review,
            (P::Testing | P::Shipping(_), T::TestsFailed | T::Conflict) => P::Working,
            (P::Review | P::Shipping(_), T::NeedsTests) => P::Testing,

            (P::Shipping(it), T::Cleared(tree)) => Shipping { cleared: Some(tree), ..*it }.at(GitStep::Commit),
            (_, T::Cleared(tree)) => Shipping { cleared: Some(tree), ..Shipping::NEW }.at(GitStep::Commit),
            (P::Working, T::ReturnedTo(phase)) => phase,
            (P::Shipping(it), T::Committed) => it.at(GitStep::Push),
            (P::Shipping(it), T::NeedsPush) if it.step > GitStep::Push => it.at(GitStep::Push),
            (P::Shipping(it), T::Pushed { has_pull_request: false }) => it.at(GitStep::OpenPr),
            (P::Shipping(it), T::Pushed { .. } | T::PullRequestOpened) => it.at(GitStep::Merge),
            (P::Shipping(it), T::PullRequestClosed) => {
                Shipping { consent: Consent::NONE, ..*it }.at(it.step.min(GitStep::OpenPr))
            }
            (P::Shipping(it), T::ChangeReplaced) => Shipping::NEW.at(it.step),
            (_, T::Finished) => P::Done,

            (phase, T::SentTo(column)) => match (phase, Self::start_of(column)) {
                (P::Shipping(it), P::Shipping(to)) => Shipping { consent: Consent::NONE, ..*it }.at(to.step),
                (_, to) => to,
            },
            (phase, _) => phase,
        }
    }

    pub fn start_of(column: Column) -> Self {
        match column {
            Column::Backlog => Self::Backlog,
            Column::Queue => Self::Queued(Briefing::NotAsked),
            Column::Working => Self::Working,
            Column::Testing => Self::Testing,
            Column::Review => Self::Review,
            Column::ToCommit => Shipping::NEW.at(GitStep::Commit),
            Column::ToPush => Shipping::NEW.at(GitStep::Push),
            Column::ToOpenPr => Shipping::NEW.at(GitStep::OpenPr),
            Column::ToMerge => Shipping::NEW.at(GitStep::Merge),
            Column::Done => Self::Done,
        }
    }

    pub fn column(&self) -> Column {
        match self {
            Self::Backlog => Column::Backlog,
            Self::Queued(_) => Column::Queue,
            Self::Working => Column::Working,
            Self::Testing => Column::Testing,
            Self::Review => Column::Review,
            Self::Shipping(shipping) => shipping.step.column(),
            Self::Done => Column::Done,
        }
    }

    pub fn shipping(&self) -> Option<&Shipping> {
        if let Self::Shipping(shipping) = self { Some(shipping) } else { None }
    }

    pub fn shipping_mut(&mut self) -> Option<&mut Shipping> {
        if let Self::Shipping(shipping) = self { Some(shipping) } else { None }
    }

    /// Does nothing in another phase than `Queued`.
    pub fn set_briefing(&mut self, now: Briefing) {
        if let Self::Queued(briefing) = self {
            *briefing = now;
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Briefing {
    #[default]
    NotAsked,
    /// The Coordinator has been asked for the Details, and may still be writing them.
    Asked,
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shipping {
    /// The next git step.
    pub step: GitStep,
    /// The only tree that a git step may run on.
    pub cleared: Option<TreeId>,
    /// The base was merged in or the commands changed, and the tests have not run since.
    pub needs_tests: bool,
    /// The base has moved, and the change has yet to follow.
    #[serde(default)]
    pub is_behind: bool,
    pub alarms_overridden: bool,
    pub consent: Consent,
}

impl Shipping {
    const NEW: Self = Self {
        step: GitStep::Commit,
        cleared: None,
        needs_tests: false,
        is_behind: false,
        alarms_overridden: false,
        consent: Consent::NONE,
    };

    fn at(self, step: GitStep) -> Phase {
        Phase::Shipping(Box::new(Self { step, ..self }))
    }
}

/// What the user has agreed to. A stop, a move or a changed hook withdraws all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consent {
    pub approval: Option<Approval>,
    pub route: Route,
    /// It has the workspace's one turn to merge or land.
    pub has_turn: bool,
}

impl Consent {
    pub const NONE: Self = Self { approval: None, route: Route::Forge, has_turn: false };
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Push, pull request and merge.
    Forge,
    /// The user has asked to land it on their local base. Such an override lets no push through.
    Local { alarms_overridden: bool },
}
