//! What a test can have other people and machines do on any forge.

use std::path::PathBuf;

use super::obstacles::Obstacles;

pub const OWNER: &str = "sample";
pub const REPOSITORY: &str = "stats";
/// Whom the world is logged in as. They may push, until they work in a fork.
pub const USER: &str = "dev";
/// May push.
pub const MATE: &str = "mate";
/// May only read.
pub const STRANGER: &str = "stranger";
/// The line in a failed check's log that tells why. It is in colour, and far from both ends.
pub const FAILED_CHECK_LOG: &str = "FAIL: the check found a fault";

#[derive(Debug)]
pub struct Opened {
    pub title: String,
    pub body: String,
    pub is_merged: bool,
}

/// The first argument is a pull request's number. Each call must succeed.
pub trait Hosted {
    fn obstacles(&self) -> &Obstacles;
    /// The address of `owner`'s repository, for git.
    fn url(&self, owner: &str) -> String;
    /// Where that repository lies, to be read.
    fn folder(&self, owner: &str) -> PathBuf;
    /// Makes the user's fork, and takes away their right to push.
    fn fork(&self);
    /// From now on a check runs for each pull request's head, until it is finished.
    fn start_ci(&self);
    fn finish_check(&self, number: u64, passes: bool);
    /// No merge into `main` without an approval, and a check called `licence` that only `report_licence` starts.
    fn protect(&self);
    fn report_licence(&self, number: u64);
    fn set_draft(&self, number: u64, is_draft: bool);
    fn approve(&self, number: u64);
    fn comment(&self, number: u64, author: &str, text: &str);
    fn comment_on_line(&self, number: u64, file: &str, line: u64, text: &str);
    /// A remark of the mate's that has been resolved or dismissed.
    fn add_settled_remark(&self, number: u64, text: &str);
    fn merge_as_mate(&self, number: u64);
    /// Oldest first.
    fn opened(&self) -> Vec<Opened>;
    fn open_issue(&self, title: &str, body: &str, labels: &[&str]) -> u64;
    /// Their numbers, oldest first.
    fn open_issues(&self) -> Vec<u64>;
}

/// A job's lines up to the end of the step that failed, and those of the clean-up.
pub(super) fn failed_log() -> [Vec<String>; 2] {
    let passing = || (0..150).map(|number| format!("ok {number}"));
    let step = passing().chain([format!("\x1b[31m{FAILED_CHECK_LOG}\x1b[0m")]).chain(passing());
    [step.collect(), (0..100).map(|number| format!("Cleaning up {number}")).collect()]
}
