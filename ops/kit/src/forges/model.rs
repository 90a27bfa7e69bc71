//! Pull requests, and the rules by which a fake forge opens and merges them.

use std::collections::HashMap;

use super::bare::Bare;
use super::hosted::OWNER;
use super::issues::{self, Issue};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    None,
    Pending,
    Failed,
    Passed,
    /// They fail for a head commit that has this file, and pass for any other.
    Forbid(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PullRequestState {
    #[default]
    Open,
    Closed,
    Merged,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub head: String,
    pub is_from_fork: bool,
    pub base: String,
    /// Follows the branch while the pull request is open.
    pub head_commit: String,
    pub state: PullRequestState,
    pub is_draft: bool,
    pub is_approved: bool,
    /// The commit that the mate has asked for changes to.
    pub objected_commit: Option<String>,
    pub has_licence_check: bool,
    pub is_in_queue: bool,
    pub was_queued: bool,
    pub was_ejected: bool,
    pub merge_commit: Option<String>,
    pub merged_by: Option<MergeMethod>,
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Comment {
    pub author: String,
    pub body: String,
    pub place: Option<(String, u64)>,
    pub is_resolved: bool,
    /// When it was written.
    pub at: String,
}

/// Each forge has its own words for these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    NoSuchBranch,
    AlreadyOpen,
    NotMergeable,
    HeadMoved,
    Draft,
    NeedsReview,
    NeedsCheck,
    NeedsQueue,
    MethodForbidden,
}

pub(super) struct Forge {
    pub bare: Bare,
    pub pulls: Vec<PullRequest>,
    pub issues: Vec<Issue>,
    /// Of each commit that `finished` lacks.
    pub checks: Checks,
    pub finished: HashMap<String, Checks>,
    pub methods: Vec<MergeMethod>,
    pub is_protected: bool,
    pub has_queue: bool,
    /// It has yet to work out what can be merged, as after a move of the base.
    pub is_thinking: bool,
    /// The user has a fork, and may not push here.
    pub is_forked: bool,
}

impl Forge {
    pub fn new(bare: Bare) -> Self {
        Self {
            bare,
            pulls: Vec::new(),
            issues: Vec::new(),
            checks: Checks::None,
            finished: HashMap::new(),
            methods: vec![MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase],
            is_protected: false,
            has_queue: false,
            is_thinking: false,
            is_forked: false,
        }
    }

    pub fn pull_mut(&mut self, number: u64) -> Option<&mut PullRequest> {
        self.pulls.iter_mut().find(|pull| pull.number == number)
    }

    /// `number` is as a path has it.
    pub fn pull(&self, number: &str) -> Option<PullRequest> {
        self.pulls.iter().find(|pull| pull.number.to_string() == number).cloned()
    }

    /// Catches up with pushes. A push takes a pull request out of the queue, and deleting its branch closes it.
    pub fn follow_branches(&mut self) {
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == PullRequestState::Open) {
            match tip(&self.bare, &pull.head, pull.is_from_fork) {
                Some(tip) => (pull.is_in_queue, pull.head_commit) = (pull.is_in_queue && pull.head_commit == tip, tip),
                None => pull.state = PullRequestState::Closed,
            }
        }
    }

    /// Never `Forbid`.
    pub fn checks_of(&self, pull: &PullRequest) -> Checks {
        match self.finished.get(&pull.head_commit).unwrap_or(&self.checks) {
            Checks::Forbid(file) if self.bare.has_file(&pull.head_commit, file) => Checks::Failed,
            Checks::Forbid(_) => Checks::Passed,
            checks => *checks,
        }
    }

    pub fn conflicts(&self, pull: &PullRequest) -> bool {
        pull.state == PullRequestState::Open && self.bare.merged_tree(&pull.base, &pull.head_commit).is_none()
    }

    /// Failed or pending checks are none, unless they are required.
    pub fn obstacle(&self, pull: &PullRequest) -> Option<Refusal> {
        let obstacles = [
            (pull.state != PullRequestState::Open || self.conflicts(pull), Refusal::NotMergeable),
            (pull.is_draft, Refusal::Draft),
            (self.is_protected && !pull.is_approved, Refusal::NeedsReview),
            (self.is_protected && !pull.has_licence_check, Refusal::NeedsCheck),
        ];
        obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, refusal)| refusal)
    }

    pub fn open(&mut self, mut pull: PullRequest) -> Result<PullRequest, Refusal> {
        self.bare.tip(&pull.base).ok_or(Refusal::NoSuchBranch)?;
        let head = tip(&self.bare, &pull.head, pull.is_from_fork).filter(|head| !self.bare.contains(&pull.base, head));
        pull.head_commit = head.ok_or(Refusal::NoSuchBranch)?;
        let is_same = |other: &PullRequest| {
            (&other.head, other.is_from_fork, &other.base) == (&pull.head, pull.is_from_fork, &pull.base)
        };
        if self.pulls.iter().any(|other| is_same(other) && other.state == PullRequestState::Open) {
            return Err(Refusal::AlreadyOpen);
        }
        pull.number = self.pulls.len() as u64 + 1;
        self.pulls.push(pull.clone());
        Ok(pull)
    }

    /// Without a `method` it joins the queue.
    pub fn ask_for_merge(
        &mut self,
        pull: &PullRequest,
        method: Option<MergeMethod>,
        head: Option<&str>,
    ) -> Result<(), Refusal> {
        self.obstacle(pull).map_or(Ok(()), Err)?;
        match method {
            _ if head.is_some_and(|head| head != pull.head_commit) => return Err(Refusal::HeadMoved),
            _ if self.has_queue != method.is_none() => return Err(Refusal::NeedsQueue),
            Some(method) if !self.methods.contains(&method) => return Err(Refusal::MethodForbidden),
            Some(method) => self.merge(pull.number, method).ok_or(Refusal::NotMergeable)?,
            None => self
                .pull_mut(pull.number)
                .into_iter()
                .for_each(|pull| (pull.is_in_queue, pull.was_queued) = (true, true)),
        }
        Ok(())
    }

    pub fn merge(&mut self, number: u64, method: MergeMethod) -> Option<()> {
        let PullRequest { head, head_commit, base, title, body, .. } = self.pull_mut(number)?.clone();
        let message = match method {
            MergeMethod::Squash => format!("{title} (#{number})"),
            _ => format!("Merge pull request #{number} from {OWNER}/{head}\n\n{title}"),
        };
        let commit = self.bare.merge(&base, &head_commit, method, &message)?;
        let pull = self.pull_mut(number)?;
        (pull.state, pull.is_in_queue) = (PullRequestState::Merged, false);
        (pull.merge_commit, pull.merged_by) = (Some(commit), Some(method));
        if base == self.bare.default_branch() {
            issues::close_those_named(&mut self.issues, &body);
        }
        Some(())
    }
}

fn tip(bare: &Bare, branch: &str, is_in_fork: bool) -> Option<String> {
    if is_in_fork { bare.tip_in_fork(branch) } else { bare.tip(branch) }
}
