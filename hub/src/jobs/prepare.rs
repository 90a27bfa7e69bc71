//! Makes a task's branch and worktree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use git2::Oid;
use muster_broker::messages::{Outcome, Prepared};

use super::site::Site;
use super::starting_point::{self, fetch_base, start_commit};
use super::{clean_up, inspect, ready};
use crate::git::base::{self, Base, contains};
use crate::git::record::{Record, Stage};
use crate::git::worktree::{self, NO_HOOKS, NOT_SPARSE, Worktree};
use crate::git::{branch_name, checkpoints, describe};
use crate::project::spare;

pub fn prepare(site: &mut Site, name: &str, containing: &[String]) -> Result<Outcome> {
    if !starting_point::has_commits(&site.main) {
        return Ok(Outcome::NoRepository);
    }
    let mut notices = Vec::new();
    let worktree = check_out(site, name, containing, &mut notices)?;
    if site.task.test_command.is_none() && holds_only_the_base(site, &worktree) {
        site.task.test_command = site.workshop().recipe(&worktree.path).test;
    }
    // The board hears of the worktree whatever went wrong in it, or nobody would ever clean it up.
    let was_ready = site.record.stage == Stage::Ready;
    let mut setup_failure = ready::make_ready(site, &worktree, &mut notices)
        .unwrap_or_else(|error| Some(format!("The set-up did not finish: {}", describe(&error))));
    if was_ready {
        // The task's own change may be the cause, and only a coder can mend that.
        notices.extend(setup_failure.take());
    }
    Ok(Outcome::Prepared(Prepared {
        base: site.base()?.name,
        branch: site.branch()?,
        test_command: site.task.test_command.clone(),
        readiness: ready::readiness(site, &worktree),
        worktree: worktree.path,
        notices,
        setup_failure,
    }))
}

/// A test command is never read from an agent's work, which could make it `true`.
fn holds_only_the_base(site: &Site, worktree: &Worktree) -> bool {
    let base_tree = inspect::base_commit(site, worktree).and_then(|commit| worktree.tree_of(commit));
    base_tree.is_ok_and(|base_tree| inspect::snapshot(site, worktree).is_ok_and(|tree| tree == base_tree))
}

/// Finds the task's worktree, or makes it.
fn check_out(site: &mut Site, name: &str, containing: &[String], notices: &mut Vec<String>) -> Result<Worktree> {
    let lock = site.lock_repository()?;
    worktree::exclude_team_dir(&site.main.repo)?;
    let mut orphan = None;
    if let Some(path) = site.record.worktree.clone() {
        match (site.record.stage, site.main.linked(&path)) {
            (Stage::Planned | Stage::Removing, _) => {}
            (stage, Some(worktree)) => {
                site.record.stage = if stage == Stage::Retired { Stage::CheckedOut } else { stage };
                site.record.merged = false;
                site.save()?;
                return Ok(worktree);
            }
            (_, None) => {
                // The files are kept whole in any case.
                notices.extend(save_orphan(site, &path).unwrap_or_default());
                orphan = clean_up::keep_orphan(&site.store, site.task.key, &path)?;
            }
        }
        notices.extend(orphan.clone());
        // git may still count the branch as checked out there.
        clean_up::remove_folder(&site.main, &site.store, &path)?;
    }
    if site.record.merged {
        site.record = Record { name: site.record.name.clone(), task: site.record.task, ..Record::default() };
    }

    let (base, branch, start) = choose_branch(site, containing, notices)?;
    let path = free_folder(site, name)?;
    let had_work = site.task.change.as_ref().is_some_and(|change| !change.is_empty());
    let is_new_branch = start.is_some_and(|start| site.record.footing.below(&site.main.repo, &base, start) == [start]);
    let lost = (had_work && is_new_branch && checkpoints::list(&site.main.repo, &site.record)?.is_empty()).then(|| {
        let cause = "This repository has no checkpoint or branch of the task, and neither has its remote";
        format!("{cause}: it may have been cloned again. {}", orphan.unwrap_or_default())
    });
    notices
        .extend(lost.iter().map(|_| "The task's earlier work is gone from the repository, so it starts anew.".into()));
    let former = std::mem::take(&mut site.record);
    site.record = Record {
        name: former.name,
        task: former.task,
        branch: Some(branch.clone()),
        base: Some(base.name.clone()),
        footing: former.footing,
        worktree: Some(path.clone()),
        stage: Stage::Planned,
        tool_times: Some(Default::default()),
        pushed: former.pushed,
        restoring: former.restoring,
        lost,
        ..Record::default()
    };
    if let Some(start) = start {
        let built_on = site.record.footing.below(&site.main.repo, &base, start).first().copied();
        site.record.footing.start_at(&site.main.repo, &base, built_on.unwrap_or(start));
    }
    site.save()?;

    clean_up::remove_folder(&site.main, &site.store, &path)?;
    let add = site.main.git(["-c", NOT_SPARSE, "-c", NO_HOOKS, "worktree", "add", "--quiet", "--no-checkout"]);
    match start {
        Some(start) => add.args(["--no-track", "-b", &branch]).arg(&path).arg(start.to_string()).run()?,
        None => add.arg(&path).arg(&branch).run()?,
    };
    drop(lock);
    // Only now can git-crypt find its key.
    let worktree = site.worktree()?;
    spare::take(&worktree, &site.store.checkouts())?;
    let fill =
        ["-c", NOT_SPARSE, "-c", "checkout.workers=0", "checkout", "--quiet", "--force", "--no-recurse-submodules"];
    let filled = worktree.run_with_hooks(&site.main.hooks_dir(), fill);
    filled.context("The task's files could not be checked out. Mend what git names, then retry")?;
    site.record.stage = Stage::CheckedOut;
    site.save()?;
    Ok(worktree)
}

/// Makes a checkpoint of a worktree that its repository no longer knows, as after a new clone, and says so.
fn save_orphan(site: &Site, folder: &Path) -> Result<Option<String>> {
    let has_checkpoints = !checkpoints::list(&site.main.repo, &site.record)?.is_empty();
    let Some(change) = site.task.change.as_ref().filter(|_| folder.is_dir() && !has_checkpoints) else {
        return Ok(None);
    };
    let scratch = tempfile::tempdir()?;
    let git = |args: &[&str]| {
        let git = site.shell().git(folder, ["-c", NO_HOOKS, "-c", NOT_SPARSE]).args(args);
        let git = git.env("GIT_DIR", site.main.repo.path()).env("GIT_WORK_TREE", folder);
        git.env("GIT_INDEX_FILE", scratch.path().join("index")).run()
    };
    git(&["read-tree", &change.base_commit])?;
    git(&["add", "--all"])?;
    let (tree, base) = (git(&["write-tree"])?.parse()?, change.base_commit.parse()?);
    checkpoints::save_on(&site.main, &site.record, tree, &[base], "found in its old worktree")?;
    Ok(Some("The work in the task's old worktree is saved as its checkpoint 1.".into()))
}

/// The base, the branch, and where that starts if it has yet to be made.
fn choose_branch(site: &Site, containing: &[String], notices: &mut Vec<String>) -> Result<(Base, String, Option<Oid>)> {
    let (main, repo) = (&site.main, &site.main.repo);
    let local = site.record.branch.clone().filter(|branch| base::branch_tip(repo, branch).is_some());
    let pushed = if local.is_none() { pushed_tip(site) } else { None };
    let own_base = site.record.base.clone().filter(|_| local.is_some() || pushed.is_some());
    let known_before = notices.len();
    let base = fetch_base(main, own_base.or(site.settings.git.base_branch.clone()), notices)?;
    if local.is_some() || pushed.is_some() {
        return Ok((base, site.branch()?, pushed));
    }

    let pattern = &site.settings.git.branch_pattern;
    let wanted = branch_name::from_pattern(pattern, site.task.key, &site.task.title, &base.name);
    let branch = match notices.len() == known_before {
        true => starting_point::free_branch(main, &base, &wanted)?,
        // After a failed fetch the remote is not asked again.
        false => branch_name::free(&wanted, &starting_point::known_branches(repo)?),
    };
    if branch != wanted {
        notices.push(format!("The name {wanted} is taken, so the branch is {branch}."));
    }
    if !main.git(["status", "--porcelain", "-unormal"]).run()?.is_empty() {
        notices.push("Your checkout has uncommitted changes. The task starts without them.".into());
    }
    let start = start_commit(repo, &base, containing, notices)?;
    Ok((base, branch, Some(start)))
}

/// The task's branch as the remote has it, for a repository that has lost its own copy.
fn pushed_tip(site: &Site) -> Option<Oid> {
    let (repo, branch) = (&site.main.repo, site.record.branch.as_ref()?);
    if site.record.merged || (site.record.pushed.is_empty() && site.task.pull_request.is_none()) {
        return None;
    }
    let remote = site.base().ok()?.push_remote(repo)?;
    let tracking = format!("refs/remotes/{remote}/{branch}");
    // Offline, the last fetch serves.
    let _ = base::fetch(site.shell(), &site.main.path, &remote, &format!("+refs/heads/{branch}:{tracking}"));
    let tip = repo.refname_to_id(&tracking).ok()?;
    let holds_own = site.record.pushed.iter().filter_map(|it| it.parse().ok()).any(|own| contains(repo, tip, own));
    (holds_own || site.task.pull_request.is_some()).then_some(tip)
}

/// A folder that is there already is someone's own.
fn free_folder(site: &Site, name: &str) -> Result<PathBuf> {
    let parent = clean_up::worktrees_dir(&site.store, &site.settings);
    let inside = |root: &Path| parent.starts_with(root) && site.settings.team.worktree_dir.is_some();
    if inside(&site.main.path) {
        bail!("`[team] worktree_dir` lies inside the project, where your own tools would find it. Choose another.");
    }
    std::fs::create_dir_all(&parent).with_context(|| format!("Cannot make {} for the worktree", parent.display()))?;
    Ok(parent.join(branch_name::first_free(name, |name| parent.join(name).symlink_metadata().is_err())))
}
