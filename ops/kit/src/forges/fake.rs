//! A test's handle on a fake forge.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, MutexGuard};

use super::bare::Bare;
use super::hosted::{Hosted, MATE, OWNER, Opened, REPOSITORY};
use super::issues::Issue;
use super::model::{Checks, Comment, Forge, MergeMethod, PullRequest, PullRequestState};
use super::obstacles::{Effect, Obstacles};
use crate::http::{Response, Server};

#[derive(Clone)]
pub struct Fake {
    shared: Arc<Shared>,
    url: String,
    _server: Option<Arc<Server>>,
}

struct Shared {
    forge: Mutex<Forge>,
    obstacles: Obstacles,
    calls: AtomicUsize,
}

impl Fake {
    pub(super) fn new(bare: Bare) -> Self {
        let shared = Shared { forge: Forge::new(bare).into(), obstacles: Obstacles::default(), calls: 0.into() };
        Self { shared: shared.into(), url: String::new(), _server: None }
    }

    /// The same repository, behind a server that lives as long as the handle.
    pub(super) fn served_by(&self, server: Server, url: String) -> Self {
        Self { shared: self.shared.clone(), url, _server: Some(server.into()) }
    }

    pub(super) fn serve(&self, effect: Option<Effect>, answer: impl FnOnce(&mut Forge) -> Response) -> Response {
        self.shared.calls.fetch_add(1, Ordering::Relaxed);
        self.shared.obstacles.around(effect, || answer(&mut self.forge())).unwrap_or_else(|instead| instead)
    }

    /// How many requests it has had.
    pub fn calls(&self) -> usize {
        self.shared.calls.load(Ordering::Relaxed)
    }

    /// The checks of every pull request. At first there are none.
    pub fn set_checks(&self, checks: Checks) {
        self.forge().checks = checks;
    }

    /// At first all are allowed.
    pub fn allow_methods(&self, methods: &[MergeMethod]) {
        self.forge().methods = methods.to_vec();
    }

    /// From now on only a merge queue merges, and only when the test calls `merge`.
    pub fn require_queue(&self) {
        self.forge().has_queue = true;
    }

    pub fn set_thinking(&self, is_thinking: bool) {
        self.forge().is_thinking = is_thinking;
    }

    /// The queue drops it.
    pub fn eject(&self, number: u64) {
        self.change(number, |pull| (pull.is_in_queue, pull.was_ejected) = (false, true));
    }

    pub fn ask_for_changes(&self, number: u64) {
        self.change(number, |pull| pull.objected_commit = Some(pull.head_commit.clone()));
    }

    pub fn open_by_hand(&self, head: &str, base: &str) {
        let pull =
            PullRequest { head: head.into(), base: base.into(), body: "By hand.".into(), ..PullRequest::default() };
        self.forge().open(pull).expect("two branches that differ");
    }

    /// Someone merges the pull request on the forge, whatever its rules say.
    #[track_caller]
    pub fn merge(&self, number: u64, method: MergeMethod) {
        self.forge().merge(number, method).expect("a pull request that can be merged");
    }

    #[track_caller]
    pub fn close(&self, number: u64) {
        self.change(number, |pull| pull.state = PullRequestState::Closed);
    }

    /// All pull requests, oldest first.
    pub fn pull_requests(&self) -> Vec<PullRequest> {
        self.forge().pulls.clone()
    }

    fn forge(&self) -> MutexGuard<'_, Forge> {
        let mut forge = self.shared.forge.lock();
        forge.follow_branches();
        forge
    }

    #[track_caller]
    fn change(&self, number: u64, change: impl FnOnce(&mut PullRequest)) {
        change(self.forge().pull_mut(number).expect("an existing pull request"));
    }

    fn say(&self, number: u64, author: &str, text: &str, place: Option<(&str, u64)>, is_resolved: bool) {
        self.change(number, |pull| {
            let (at, place) = (
                format!("2100-01-01T00:{:02}:00Z", pull.comments.len()),
                place.map(|(file, line)| (file.into(), line)),
            );
            pull.comments.push(Comment { author: author.into(), body: text.into(), place, is_resolved, at });
        });
    }
}

impl Hosted for Fake {
    fn obstacles(&self) -> &Obstacles {
        &self.shared.obstacles
    }

    fn url(&self, owner: &str) -> String {
        format!("{}/{owner}/{REPOSITORY}.git", self.url)
    }

    fn folder(&self, owner: &str) -> PathBuf {
        let bare = &self.forge().bare;
        if owner == OWNER { bare.path.clone() } else { bare.fork_path() }
    }

    fn fork(&self) {
        let mut forge = self.forge();
        forge.bare.fork();
        forge.is_forked = true;
    }

    fn start_ci(&self) {
        self.set_checks(Checks::Pending);
    }

    fn finish_check(&self, number: u64, passes: bool) {
        let mut forge = self.forge();
        let commit = forge.pull_mut(number).expect("an existing pull request").head_commit.clone();
        forge.finished.insert(commit, if passes { Checks::Passed } else { Checks::Failed });
    }

    fn protect(&self) {
        self.forge().is_protected = true;
    }

    fn report_licence(&self, number: u64) {
        self.change(number, |pull| pull.has_licence_check = true);
    }

    fn set_draft(&self, number: u64, is_draft: bool) {
        self.change(number, |pull| pull.is_draft = is_draft);
    }

    fn approve(&self, number: u64) {
        self.change(number, |pull| (pull.is_approved, pull.objected_commit) = (true, None));
    }

    fn comment(&self, number: u64, author: &str, text: &str) {
        self.say(number, author, text, None, false);
    }

    fn comment_on_line(&self, number: u64, file: &str, line: u64, text: &str) {
        self.say(number, MATE, text, Some((file, line)), false);
    }

    fn add_settled_remark(&self, number: u64, text: &str) {
        self.say(number, MATE, text, Some(("README.md", 1)), true);
    }

    fn merge_as_mate(&self, number: u64) {
        self.merge(number, MergeMethod::Merge);
    }

    fn opened(&self) -> Vec<Opened> {
        let read =
            |pull: PullRequest| Opened { title: pull.title, body: pull.body, is_merged: pull.merge_commit.is_some() };
        self.pull_requests().into_iter().map(read).collect()
    }

    /// Issues count from 101, clear of the pull requests.
    fn open_issue(&self, title: &str, body: &str, labels: &[&str]) -> u64 {
        let issues = &mut self.forge().issues;
        let (number, labels) = (issues.len() as u64 + 101, labels.iter().map(ToString::to_string).collect());
        issues.push(Issue { number, title: title.into(), body: body.into(), labels, open: true });
        number
    }

    fn open_issues(&self) -> Vec<u64> {
        self.forge().issues.iter().filter(|issue| issue.open).map(|issue| issue.number).collect()
    }
}
