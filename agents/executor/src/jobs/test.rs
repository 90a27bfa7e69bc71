//! Tests a task's tree as a fresh clone of it would be tested.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use muster_protocol::TreeId;
use muster_protocol::messages::{Outcome, TestResult, TestStatus};
use regex::Regex;

use super::context::JobContext;
use super::{inspect, proof};
use crate::git::worktree::Worktree;
use crate::git::{describe, ignored};
use crate::project::decoy::Revision;
use crate::project::run::{Run, Verdict};
use crate::project::workshop::Workshop;

const MAX_SUSPECTS: usize = 10;

pub fn test(context: &mut JobContext, base_if_red: bool) -> Result<Outcome> {
    let worktree = context.worktree()?;
    let (tree, base) = (inspect::snapshot(context, &worktree)?, inspect::base_commit(context, &worktree)?);
    let command = context.task.test_command.clone();
    let mut result = TestResult { tree: TreeId::new(tree), command, ..TestResult::default() };
    if result.command.is_some() {
        result.machine = context.elsewhere.as_ref().map(|elsewhere| elsewhere.machine.clone());
        let revision = Revision { tree, commit: base };
        let (run, status, took) = run_and_repeat(context, revision)?;
        (result.status, result.output, result.setup_failed) = (status, run.output, run.verdict == Verdict::NotSetUp);
        if status != TestStatus::Failed {
            result.without_change = proof::without_change(context, revision, took)?;
        } else {
            result.ignored_files = suspects(&ignored::loose(&worktree, &context.record)?, &result.output);
            if base_if_red || run.verdict == Verdict::NotSetUp {
                compare_with_base(context, &worktree, run.verdict, &mut result)?;
            }
        }
    }
    Ok(Outcome::Tested { change: inspect::of_tree(context, &worktree, tree, "as tested")?, result })
}

/// Gives the run to show, the status, and how long the last run took. The repeat installs anew, so that nothing
/// which an earlier run left can decide it.
fn run_and_repeat(context: &JobContext, revision: Revision) -> Result<(Run, TestStatus, Duration)> {
    let timed = |number: u32| {
        let (log, started) = (context.run_file(&format!("test-{}-{number}.log", context.job))?, Instant::now());
        let workshop = Workshop { keeps_installed: number == 1, ..context.workshop() };
        workshop.test(revision, &log).map(|run| (run, started.elapsed()))
    };
    let (first, took) = timed(1)?;
    match first.verdict {
        Verdict::Passed => return Ok((first, TestStatus::Passed, took)),
        Verdict::Stopped => return Ok((first, TestStatus::Failed, took)),
        Verdict::Failed | Verdict::NotSetUp => {}
    }
    let (second, took) = timed(2)?;
    Ok(match (first.verdict, second.verdict) {
        (Verdict::NotSetUp, Verdict::Passed) => (second, TestStatus::Passed, took),
        (_, Verdict::Passed) => (first, TestStatus::Flaky, took),
        (Verdict::Failed, Verdict::NotSetUp) => (first, TestStatus::Failed, took),
        _ => (second, TestStatus::Failed, took),
    })
}

/// A set-up that fails on the base too is not the coder's fault, and so no verdict on the change.
fn compare_with_base(
    context: &JobContext,
    worktree: &Worktree,
    verdict: Verdict,
    result: &mut TestResult,
) -> Result<()> {
    let commit = inspect::base_commit(context, worktree)?;
    let revision = Revision { tree: worktree.tree_of(commit)?, commit };
    let base = context.workshop().test(revision, &context.run_file("test-base.log")?);
    context.shell().unless_cancelled()?;
    match base {
        Ok(Run { verdict: Verdict::NotSetUp, .. }) if verdict == Verdict::NotSetUp => {
            bail!(
                "The project cannot be set up, with or without this change. Mend that, then retry.\n{}",
                result.output
            )
        }
        Ok(Run { verdict: Verdict::NotSetUp, .. }) => result.output += "\n[The base could not be set up to compare.]",
        Ok(Run { verdict: Verdict::Passed, .. }) => result.base_red = Some(false),
        Ok(Run { output, .. }) => (result.base_red, result.base_output) = (Some(true), output),
        Err(error) => result.output += &format!("\n[The base could not be tested: {}]", describe(&error)),
    }
    Ok(())
}

/// The ignored files that the output names where it says that something is missing.
fn suspects(ignored: &[PathBuf], output: &str) -> Vec<String> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "(?i-u)no such file|not found|enoent|no module|no required module|unresolved|does not exist\
            |no rule to make|(cannot|can't|could not|couldn't|failed to) (find|open|read|load|import|resolve)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let is_break = |letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '-');
    let lines = output.lines().filter(|line| MISSING.is_match(line));
    let words: BTreeSet<_> = lines.flat_map(|line| line.split(is_break)).filter(|word| !word.is_empty()).collect();
    let is_named = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.split(is_break).find(|word| !word.is_empty()).is_some_and(|word| words.contains(word))
    };
    let by_name: Vec<_> = ignored.iter().filter(|file| is_named(file)).collect();
    let by_folder = ignored.iter().filter(|file| by_name.is_empty() && file.parent().is_some_and(is_named));
    by_name.iter().copied().chain(by_folder).take(MAX_SUSPECTS).map(|file| file.display().to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_ignored_file_that_is_missed_is_suspected() {
        let ignored = ["web/lib/fmt.js", "shop/data/__init__.py", ".env", "coverage/index.html"].map(PathBuf::from);
        for (output, expected) in [
            ("Error: Cannot find module './lib/fmt'", &["web/lib/fmt.js"][..]),
            ("ModuleNotFoundError: No module named 'shop.data'", &["shop/data/__init__.py"]),
            ("cat: .env: No such file or directory", &[".env"]),
            ("fmt gave 3, not 4\ncoverage: 80%", &[]),
        ] {
            assert_eq!(suspects(&ignored, output), expected, "{output}");
        }
    }
}
