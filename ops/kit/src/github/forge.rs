//! Pull requests, and the rules by which GitHub opens and merges them. Refusals are its own messages.

use super::issues::{self, Issue};
use super::{Bare, HOST, OWNER, REPOSITORY};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullRequestState {
    Open,
    Closed,
    Merged,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub head: String,
    pub base: String,
    /// Follows the branch while the pull request is open.
    pub head_commit: String,
    pub state: PullRequestState,
    pub merge_commit: Option<String>,
    pub merged_by: Option<MergeMethod>,
    pub comments: Vec<String>,
    pub reviews: Vec<Review>,
    pub review_comments: Vec<ReviewComment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Review {
    pub state: String,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReviewComment {
    pub path: String,
    pub line: u64,
    pub body: String,
}

impl PullRequest {
    pub fn url(&self) -> String {
        format!("http://{HOST}/{OWNER}/{REPOSITORY}/pull/{}", self.number)
    }
}

pub(super) struct Forge {
    pub bare: Bare,
    pub pulls: Vec<PullRequest>,
    pub issues: Vec<Issue>,
    pub checks: Checks,
    pub methods: Vec<MergeMethod>,
    pub blocked: bool,
}

impl Forge {
    pub fn new(bare: Bare) -> Self {
        let methods = vec![MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase];
        Self { bare, pulls: Vec::new(), issues: Vec::new(), checks: Checks::None, methods, blocked: false }
    }

    pub fn pull_mut(&mut self, number: u64) -> Result<&mut PullRequest, String> {
        let found = self.pulls.iter_mut().find(|pull| pull.number == number);
        found.ok_or_else(|| format!("Could not resolve to a PullRequest with the number of {number}."))
    }

    /// Catches up with pushes. Deleting its branch closes a pull request.
    pub fn follow_branches(&mut self) {
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == PullRequestState::Open) {
            match self.bare.tip(&pull.head) {
                Some(tip) => pull.head_commit = tip,
                None => pull.state = PullRequestState::Closed,
            }
        }
    }

    pub fn open(&mut self, head: &str, base: &str, title: &str, body: &str) -> Result<PullRequest, String> {
        self.bare.tip(base).ok_or("Base ref must be a branch")?;
        let head_commit = self.bare.tip(head).ok_or("Head sha can't be blank, Head ref must be a branch")?;
        if self.bare.contains(base, &head_commit) {
            return Err(format!("No commits between {base} and {head}"));
        }
        if self.pulls.iter().any(|pull| pull.head == head && pull.base == base && pull.state == PullRequestState::Open)
        {
            return Err(format!("A pull request already exists for {OWNER}:{head}."));
        }
        let pull = PullRequest {
            number: self.pulls.len() as u64 + 1,
            title: title.into(),
            body: body.into(),
            head: head.into(),
            base: base.into(),
            head_commit,
            state: PullRequestState::Open,
            merge_commit: None,
            merged_by: None,
            comments: Vec::new(),
            reviews: Vec::new(),
            review_comments: Vec::new(),
        };
        self.pulls.push(pull.clone());
        Ok(pull)
    }

    /// Failed or pending checks are no obstacle, as on a branch without required checks.
    pub fn merge(&mut self, number: u64, method: MergeMethod, expected_head: Option<&str>) -> Result<(), String> {
        const NOT_MERGEABLE: &str = "Pull Request is not mergeable";
        self.follow_branches();
        let PullRequest { state, head, head_commit, base, title, body, .. } = self.pull_mut(number)?.clone();
        if state != PullRequestState::Open {
            return Err(NOT_MERGEABLE.into());
        }
        if expected_head.is_some_and(|expected| expected != head_commit) {
            return Err("Head branch was modified. Review and try the merge again.".into());
        }
        if self.blocked {
            return Err("At least 1 approving review is required by reviewers with write access.".into());
        }
        let (kind, message) = match method {
            MergeMethod::Merge => {
                ("Merge commits", format!("Merge pull request #{number} from {OWNER}/{head}\n\n{title}"))
            }
            MergeMethod::Squash => ("Squash merges", format!("{title} (#{number})")),
            MergeMethod::Rebase => ("Rebase merges", String::new()),
        };
        if !self.methods.contains(&method) {
            return Err(format!("{kind} are not allowed on this repository."));
        }
        let commit = self.bare.merge(&base, &head_commit, method, &message).ok_or(NOT_MERGEABLE)?;
        let pull = self.pull_mut(number)?;
        pull.state = PullRequestState::Merged;
        pull.merge_commit = Some(commit);
        pull.merged_by = Some(method);
        if base == self.bare.default_branch() {
            issues::close_those_named(&mut self.issues, &body);
        }
        Ok(())
    }
}
