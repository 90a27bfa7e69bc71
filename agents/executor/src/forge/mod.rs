//! Where pull requests live. A forge is one file that implements `Forge`, and a line in `of`.

mod github;

use std::path::Path;

use anyhow::Result;
use muster_config::MergeMethod;
use muster_protocol::messages::PullRequest;
use serde::Deserialize;

use crate::shell::Shell;

/// The forge of the project at `root`.
pub fn of<'a>(shell: &'a Shell, root: &'a Path) -> Box<dyn Forge + 'a> {
    Box::new(github::GitHub { shell, root })
}

pub trait Forge {
    fn name(&self) -> &'static str;
    /// The newest `limit` of those that have all the `labels`, newest first.
    fn open_issues(&self, labels: &[String], limit: u16) -> Result<Vec<Issue>>;
    /// The branch's open pull request, else its latest.
    fn find(&self, head: &Head) -> Result<Option<Pull>>;
    fn create(&self, head: &Head, base: &str, title: &str, body: &str) -> Result<PullRequest>;
    /// Its `checks` are left empty.
    fn state(&self, pull: &PullRequest) -> Result<Pull>;
    fn state_and_checks(&self, pull: &PullRequest) -> Result<Pull>;
    /// Merges only if the head is still `commit`, by `preferred` or else by a method that the repository allows.
    fn merge(&self, pull: &PullRequest, commit: &str, preferred: MergeMethod) -> Result<()>;
    /// Reviews, then comments on the whole, then comments on lines.
    fn comments(&self, pull: &PullRequest) -> Result<Vec<Comment>>;
    /// `None` if the forge did not run the check, or no longer has its log.
    fn failed_log(&self, pull: &PullRequest, check: &Check) -> Option<String>;
}

/// The error when the forge's program or login cannot serve this repository at all.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(pub String);

/// The branch that a pull request comes from.
pub struct Head<'a> {
    pub branch: &'a str,
    /// The address that it was pushed to, if the repository has several remotes.
    pub remote_url: Option<&'a str>,
}

#[derive(Debug)]
pub struct Pull {
    pub request: PullRequest,
    pub state: State,
    pub head_commit: String,
    pub base_branch: String,
    pub merge_commit: Option<String>,
    pub checks: Vec<Check>,
}

impl Pull {
    pub fn checks_with(&self, verdict: Verdict) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.verdict == verdict)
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
    pub url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Pending,
    Failed,
}

pub struct Comment {
    pub author: Option<String>,
    pub text: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub url: String,
}

impl Issue {
    /// `owner/name#7`, which means the same issue in a pull request to any repository.
    pub fn reference(&self) -> Option<String> {
        let (_, repository) = self.url.split_once("://")?.1.rsplit_once("/issues/")?.0.split_once('/')?;
        Some(format!("{repository}#{}", self.number))
    }
}
