//! What is known about a task's change. Each piece names the git tree that it holds for.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Category, GitStep, ReportStatus, Severity};
use crate::TaskKey;
use crate::{AgentId, MachineId, Who};
use crate::{CommitId, TreeId};

/// A worktree's content (tracked and unignored files, less Muster's own) against its base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    pub tree: TreeId,
    /// The commit that the change is measured from: the merge base, or the base being merged in.
    pub base_commit: CommitId,
    /// At most `Change::MAX_FILES` of `file_count`.
    pub files: Vec<ChangedFile>,
    pub file_count: usize,
    /// The whole change as a unified diff, in the task's run folder.
    pub diff_file: PathBuf,
    /// How it differs from the task's previous tree, at most `Change::MAX_FILES`.
    pub since_previous: Vec<ChangedFile>,
    /// Deleted or skipped tests, and edited test or CI configuration, a sentence each.
    pub cautions: Vec<String>,
    /// Each blocks the commit until the user overrides it.
    pub alarms: Vec<Alarm>,
    /// A git hook's files changed, so no switch stands in for the user's OK.
    pub touches_hooks: bool,
    /// Files of a merge in progress that still hold conflict markers.
    pub unresolved: Vec<String>,
    /// What the reviewer is not shown, a sentence each. With any, no switch stands in for the user's OK.
    pub unread: Vec<String>,
    /// What the tests do not cover or would not land, a sentence each. It holds the switches back too.
    pub untested: Vec<String>,
}

impl Change {
    pub const MAX_FILES: usize = 300;
    /// How much of the diff goes into the reviewer's message.
    pub const MAX_SHOWN_BYTES: u64 = 100_000;

    pub fn is_empty(&self) -> bool {
        self.file_count == 0
    }

    pub fn size(&self) -> ChangeSize {
        let sum = |count: fn(&ChangedFile) -> usize| self.files.iter().map(count).sum();
        ChangeSize { files: self.file_count, added: sum(|file| file.added), removed: sum(|file| file.removed) }
    }

    /// All that its reader should take note of, a sentence each, but for the alarms.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unresolved = self.unresolved.iter().map(|file| format!("{file} still holds conflict markers."));
        let hooks = self.touches_hooks.then(|| "A git hook has changed.".into());
        unresolved.chain(hooks).chain([&self.unread, &self.untested, &self.cautions].into_iter().flatten().cloned())
    }

    /// A line for each listed file, and one for those that are not.
    pub fn file_lines(&self) -> impl Iterator<Item = String> {
        let unlisted = self.file_count.saturating_sub(self.files.len());
        self.files.iter().map(ToString::to_string).chain((unlisted > 0).then(|| format!("and {unlisted} more files")))
    }
}

/// The lines are those of the files that a `Change` lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangeSize {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub mark: Mark,
    pub added: usize,
    pub removed: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    #[serde(rename = "A")]
    Added,
    #[serde(rename = "M")]
    Modified,
    #[serde(rename = "D")]
    Deleted,
    #[serde(rename = "R")]
    Renamed,
}

impl Mark {
    pub fn letter(self) -> char {
        match self {
            Self::Added => 'A',
            Self::Modified => 'M',
            Self::Deleted => 'D',
            Self::Renamed => 'R',
        }
    }
}

/// A secret or a very large file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub file: String,
    pub line: Option<u32>,
    /// What was found, with the value masked.
    pub what: String,
    /// Set if only this commit in the branch's history has it.
    #[serde(default)]
    pub commit: Option<CommitId>,
}

/// How a fresh checkout of `tree` did, set up from its own manifests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResult {
    pub tree: TreeId,
    pub status: TestStatus,
    pub command: Option<String>,
    /// The end of the output: of the red run when flaky. The coder's own account when unverified.
    pub output: String,
    /// It is red because the tree could not be set up.
    pub setup_failed: bool,
    /// Whether the base fails too. Known once the task has been red.
    pub base_red: Option<bool>,
    /// The end of the base's output, if it fails too.
    pub base_output: String,
    /// Files in the worktree that git ignores, and whose absence may be why it is red.
    pub ignored_files: Vec<String>,
    /// How the change's test files do without its other files.
    pub without_change: Option<WithoutChange>,
    /// The other machine on which they ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<MachineId>,
}

impl TestResult {
    /// What else there is to know than the status, a sentence each.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let flaky = (self.status == TestStatus::Flaky).then(|| "The tests failed once, then passed.".to_owned());
        let base = self.fails_with_base().then(|| "The tests fail on the base too, without this change.".to_owned());
        let ignored = (!self.ignored_files.is_empty()).then(|| {
            let files = self.ignored_files.join(", ");
            format!("The likely cause is that git ignores {files}: what it ignores is neither tested nor committed.")
        });
        let without_change =
            self.without_change.map(|result| format!("With its new tests, the suite {}.", result.label()));
        let skipped = self.skipped().map(|count| format!("Skipped tests: {count}."));
        let machine = self.machine.as_ref().map(|machine| format!("The tests ran on {machine}."));
        [flaky, base, ignored, without_change, skipped, machine].into_iter().flatten()
    }

    pub fn fails_with_base(&self) -> bool {
        self.status == TestStatus::Failed && self.base_red == Some(true)
    }

    /// How many tests a run that passed says that it skipped.
    pub fn skipped(&self) -> Option<u64> {
        (self.status == TestStatus::Passed).then(|| crate::test_output::skipped(&self.output)).flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WithoutChange {
    Fails,
    Passes,
}

impl WithoutChange {
    pub fn label(self) -> &'static str {
        match self {
            Self::Fails => "fails without the change",
            Self::Passes => "passes without the change too",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    /// Red, and then green when repeated.
    Flaky,
    /// A timeout is a failure too.
    Failed,
    /// The project has no test command.
    #[default]
    Unverified,
}

impl TestStatus {
    pub fn label(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Flaky => "flaky",
            Self::Failed => "failed",
            Self::Unverified => "unverified",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub tree: TreeId,
    pub by: AgentId,
    pub at: Timestamp,
    pub summary: String,
    /// Empty for a clean review. The most severe come first.
    pub findings: Vec<Finding>,
    /// The other machine on which the reviewer ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<MachineId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub category: Category,
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub line: Option<u32>,
    pub text: String,
}

/// The user's OK for every git step up to `through`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub tree: TreeId,
    pub through: GitStep,
    /// The user, or the Coordinator that passed their word on.
    pub by: Who,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GitTexts {
    pub commit_message: String,
    pub pr_title: String,
    pub pr_body: String,
}

/// A reviewed change of another task, on top of which a task is worked on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub key: TaskKey,
    pub tree: TreeId,
    pub base_commit: CommitId,
    /// It is another after each new review of that task, and stays when only its base has moved.
    pub revision: u64,
}

/// A worker's own account of its work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub status: ReportStatus,
    pub summary: String,
    #[serde(default)]
    pub tests: Option<String>,
    #[serde(default)]
    pub assumptions: Vec<String>,
    #[serde(default)]
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub commit_message: Option<String>,
    #[serde(default)]
    pub pr_title: Option<String>,
    #[serde(default)]
    pub pr_body: Option<String>,
    /// What a scout proposes.
    #[serde(default)]
    pub setup_command: Option<String>,
    #[serde(default)]
    pub test_command: Option<String>,
}

impl Report {
    pub fn done(summary: String) -> Self {
        Self {
            status: ReportStatus::Done,
            summary,
            tests: None,
            assumptions: Vec::new(),
            findings: Vec::new(),
            commit_message: None,
            pr_title: None,
            pr_body: None,
            setup_command: None,
            test_command: None,
        }
    }
}

fn write_place(f: &mut std::fmt::Formatter<'_>, file: &str, line: Option<u32>) -> std::fmt::Result {
    match (file, line) {
        ("", _) => Ok(()),
        (file, None) => write!(f, "{file}: "),
        (file, Some(line)) => write!(f, "{file}:{line}: "),
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[{}, {}] ", self.severity, self.category)?;
        write_place(f, &self.file, self.line)?;
        f.write_str(&self.text)
    }
}

impl std::fmt::Display for Alarm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write_place(f, &self.file, self.line)?;
        f.write_str(&self.what)?;
        self.commit.iter().try_for_each(|commit| write!(f, ", in commit {commit:.8}"))
    }
}

impl std::fmt::Display for ChangedFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} (+{} -{})", self.mark.letter(), self.path, self.added, self.removed)
    }
}

/// Files on which a trial merge failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    /// The other task, or `None` for the base.
    pub with: Option<TaskKey>,
    pub files: Vec<String>,
}
