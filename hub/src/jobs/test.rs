//! Runs the project's tests on a tree.

use std::path::Path;

use anyhow::Result;
use git2::Oid;
use muster_broker::messages::{Outcome, Task, TestResult, TestStatus};
use muster_broker::paths;

use super::site::{Site, describe};
use super::{clean_up, inspect, prepare, usual_tests};
use crate::git::ignored;
use crate::git::shell::Ran;
use crate::git::worktree::Worktree;

pub fn test(site: &mut Site, base_if_red: bool) -> Result<Outcome> {
    let worktree = site.worktree()?;
    prepare::catch_up(site, &worktree)?;
    let mut tree = inspect::snapshot(site, &worktree)?;
    let mut result = TestResult {
        tree: String::new(),
        status: TestStatus::Unverified,
        command: command(site),
        output: String::new(),
        base_red: None,
    };
    if let Some(command) = &result.command {
        // The tests may overwrite or delete what is there.
        inspect::checkpoint(site, &worktree, tree, "before the tests")?;
        for run_number in 1.. {
            let log = site.run_file(&format!("test-{}-{run_number}.log", site.job))?;
            let ran = noting_build_output(site, &worktree, |site| run(site, command, &worktree.path, &log))?;
            let tested = std::mem::replace(&mut tree, inspect::snapshot(site, &worktree)?);
            if tested == tree {
                result.status = if ran.passed { TestStatus::Passed } else { TestStatus::Failed };
                result.output = ran.output;
                break;
            }
            if run_number == 2 {
                return Ok(Outcome::Unstable { change: inspect::of_tree(site, &worktree, tree, "after the tests")? });
            }
        }
        if base_if_red && result.status == TestStatus::Failed {
            let base_red = base_is_red(site, command, inspect::base_commit(site, &worktree)?);
            site.shell().unless_cancelled()?;
            result.base_red = base_red.unwrap_or_else(|error| {
                result.output += &format!("\n[The base could not be tested: {}]", describe(&error));
                None
            });
        }
    }
    result.tree = tree.to_string();
    Ok(Outcome::Tested { change: inspect::of_tree(site, &worktree, tree, "after the tests")?, result })
}

/// Tests the base in a worktree of its own, set up as the task's is. `None` if it cannot be set up.
fn base_is_red(site: &Site, command: &str, base: Oid) -> Result<Option<bool>> {
    let path = base_worktree(site);
    let remove = || site.lock_repository().and_then(|_lock| clean_up::remove_folder(&site.main, &path));
    remove()?;
    let test = || {
        let add = site.main.git(["worktree", "add", "--quiet", "--detach"]).arg(&path).arg(base.to_string());
        site.lock_repository().and_then(|_lock| add.run())?;
        let Some(worktree) = Worktree::open(&path, site.shell()) else { return Ok(None) };
        ignored::copy(&ignored::to_include(&site.main)?, &site.main.path, &path)?;
        if prepare::set_up(site, &worktree, &site.run_file("setup-base.log")?)?.is_some() {
            return Ok(None);
        }
        Ok(Some(!run(site, command, &path, &site.run_file("test-base.log")?)?.passed))
    };
    let red = test();
    remove().and(red)
}

pub fn base_worktree(site: &Site) -> std::path::PathBuf {
    paths::worktree_dir(&site.main.path, &format!("{}.base", site.task.key.lower()))
}

pub fn port_variables(port: u16) -> [(&'static str, String); 2] {
    [("PORT", port.to_string()), ("MUSTER_PORT_RANGE", format!("{port}-{}", port.saturating_add(Task::PORTS - 1)))]
}

pub fn run(site: &Site, command: &str, dir: &Path, log: &Path) -> Result<Ran> {
    site.shell().unless_cancelled()?;
    let mut env = vec![("MUSTER_TASK", site.task.key.to_string())];
    env.extend(site.task.port.into_iter().flat_map(port_variables));
    site.shell().project_command(command, [&site.main.path, dir], &env, site.settings.timeouts.test, log)
}

/// Runs `build`, and notes the ignored files that it writes, so that clean-up can tell them from someone's own.
pub fn noting_build_output<T>(
    site: &mut Site,
    worktree: &Worktree,
    build: impl FnOnce(&Site) -> Result<T>,
) -> Result<T> {
    let before = ignored::precious(worktree, &site.record)?;
    let built = build(site)?;
    if ignored::note_built(worktree, &mut site.record, &before)? {
        site.save()?;
    }
    Ok(built)
}

/// Never read from the worktree, where an agent could make it `true`.
pub fn command(site: &Site) -> Option<String> {
    site.settings.team.test_command.clone().or_else(|| usual_tests::detect(&site.main.path).map(String::from))
}
