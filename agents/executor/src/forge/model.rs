//! What Muster needs of a forge, and what it reads there.

use anyhow::Result;
use jiff::Timestamp;
use muster_config::MergeMethod;
use muster_protocol::messages::PullRequest;

/// Each of these completes "The merge waits for".
pub const DRAFT: &str = "the draft to be marked as ready";
pub const REVIEW: &str = "an approving review";
pub const NEW_REVIEW: &str = "a reviewer who asked for changes";
pub const MAINTAINER: &str = "someone who may merge it";
pub const REQUIRED_CHECK: &str = "a required check that has not reported";

/// One repository on a forge.
pub trait Forge {
    /// The login that the calls are made as.
    fn user(&self) -> Result<String>;
    /// The newest `limit` of those that have all the `labels`, newest first.
    fn open_issues(&self, labels: &[String], limit: usize) -> Result<Vec<Issue>>;
    /// The branch's open pull request, else its latest.
    fn find(&self, branch: &str) -> Result<Option<Pull>>;
    fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<PullRequest>;
    fn set_body(&self, pull: &PullRequest, body: &str) -> Result<()>;
    /// It may leave out the checks and the holds.
    fn state(&self, pull: &PullRequest) -> Result<Pull>;
    fn state_and_checks(&self, pull: &PullRequest) -> Result<Pull>;
    /// Merges it, or has it join the merge queue, only if its head is still `commit`. It uses `preferred`, or else a
    /// method that the repository allows.
    fn merge(&self, pull: &Pull, commit: &str, preferred: MergeMethod) -> Result<Answer>;
    /// Ends all by which the forge would merge it later.
    fn disarm(&self, pull: &Pull) -> Result<()>;
    /// Those that are not resolved, hidden or dismissed.
    fn comments(&self, pull: &PullRequest) -> Result<Vec<Comment>>;
    /// The part that tells why. `None` if the forge did not run the check, or does not give its log.
    fn failed_log(&self, pull: &Pull, check: &Check) -> Result<Option<String>>;
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Accepted,
    /// The forge is still looking at it, or its head or base has just moved. These are its words.
    TryAgain(String),
    /// What the merge waits for.
    NotYet(String),
}

#[derive(Debug)]
pub struct Pull {
    pub request: PullRequest,
    pub state: State,
    pub head_commit: String,
    pub base_branch: String,
    pub merge_commit: Option<String>,
    pub body: String,
    pub checks: Vec<Check>,
    /// What the merge waits for besides running checks.
    pub holds: Vec<String>,
    /// Those who have asked for changes to `head_commit`.
    pub changes_asked_by: Vec<String>,
    /// The forge is still working out whether it can be merged, so `holds` may lack some.
    pub is_undecided: bool,
    pub may_conflict: bool,
    /// Its base takes changes through a merge queue.
    pub has_queue: bool,
    /// It is in that queue, or set to merge by itself.
    pub is_armed: bool,
    /// Why the queue last dropped it.
    pub ejection: Option<String>,
}

impl Pull {
    pub fn new(
        request: PullRequest,
        state: State,
        [head_commit, base_branch, merge_commit, body]: [String; 4],
    ) -> Self {
        Self {
            request,
            state,
            head_commit,
            base_branch,
            merge_commit: Some(merge_commit).filter(|commit| !commit.is_empty() && state == State::Merged),
            body,
            checks: Vec::new(),
            holds: Vec::new(),
            changes_asked_by: Vec::new(),
            is_undecided: false,
            may_conflict: false,
            has_queue: false,
            is_armed: false,
            ejection: None,
        }
    }

    pub fn checks_with(&self, verdict: Verdict) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.verdict == verdict)
    }

    pub fn hold_if(&mut self, applies: bool, hold: &str) {
        if applies && self.holds.iter().all(|known| known != hold) {
            self.holds.push(hold.into());
        }
    }

    /// Of a branch's pull requests, newest first, the open one or else the latest.
    pub fn current(mut pulls: Vec<Self>) -> Option<Self> {
        pulls.sort_by_key(|pull| pull.state != State::Open);
        pulls.into_iter().next()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Open,
    Closed,
    Merged,
}

#[derive(Debug)]
pub struct Check {
    pub name: String,
    pub verdict: Verdict,
    pub url: String,
    /// Its own line on the result.
    pub summary: String,
    /// The API's path of its log, where the forge says it.
    pub log_path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Pending,
    Failed,
}

#[derive(Debug)]
pub struct Comment {
    pub author: String,
    /// The forge has confirmed that its author may push to the repository, or is the user.
    pub is_trusted: bool,
    pub at: Option<Timestamp>,
    pub text: String,
    /// Empty for a comment on the whole.
    pub file: String,
    pub line: Option<u64>,
}

#[derive(Debug)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub url: String,
}

/// `preferred` first, and last those that the repository's settings forbid. A branch's rules can forbid more.
pub fn methods_to_try(
    preferred: MergeMethod,
    is_allowed: impl Fn(MergeMethod) -> bool,
) -> [(MergeMethod, &'static str); 3] {
    let mut methods = [(MergeMethod::Merge, "merge"), (MergeMethod::Squash, "squash"), (MergeMethod::Rebase, "rebase")];
    methods.sort_by_key(|(method, _)| (!is_allowed(*method), *method != preferred));
    methods
}
