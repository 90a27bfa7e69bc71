//! Makes a task's branch and worktree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use git2::Oid;
use muster_protocol::CommitId;
use muster_protocol::messages::{Layer, Outcome, Prepared};

use super::context::JobContext;
use super::starting_point::{self, fetch_base, start_commit};
use super::{clean_up, inspect, kept, ready};
use crate::git::base::{self, Base, contains};
use crate::git::record::{Record, Stage};
use crate::git::worktree::add_all;
use crate::git::worktree::{self, NOT_SPARSE, Worktree};
use crate::git::{branch_name, checkpoints, describe, floor};
use crate::project::checkout::spare;

pub fn prepare(context: &mut JobContext, name: &str, containing: &[CommitId], layers: &[Layer]) -> Result<Outcome> {
    if !starting_point::has_commits(&context.main) {
        return Ok(Outcome::NoRepository);
    }
    let mut notices = Vec::new();
    let Some(worktree) = check_out(context, name, containing, layers, &mut notices)? else {
        return Ok(Outcome::LayersConflict);
    };
    if context.task.test_command.is_none() && holds_only_the_base(context, &worktree) {
        context.task.test_command = context.workshop().recipe(&worktree.path).test;
    }
    // The board hears of the worktree whatever went wrong in it, or nobody would ever clean it up.
    let was_ready = context.record.stage == Stage::Ready;
    let mut setup_failure = ready::make_ready(context, &worktree, &mut notices)
        .unwrap_or_else(|error| Some(format!("The set-up did not finish: {}", describe(&error))));
    if was_ready {
        // The task's own change may be the cause, and only a coder can mend that.
        notices.extend(setup_failure.take());
    }
    Ok(Outcome::Prepared(Prepared {
        base: context.base()?.name,
        branch: context.branch()?,
        test_command: context.task.test_command.clone(),
        readiness: ready::readiness(context, &worktree),
        destination: context.destination().ok().map(Box::new),
        worktree: worktree.path,
        stacked_on: context.record.stacked_on.clone(),
        notices,
        setup_failure,
    }))
}

/// A test command is never read from an agent's work, which could make it `true`.
fn holds_only_the_base(context: &JobContext, worktree: &Worktree) -> bool {
    let base_tree = inspect::base_commit(context, worktree).and_then(|commit| worktree.tree_of(commit));
    context.record.stacked_on.is_empty()
        && base_tree.is_ok_and(|base_tree| inspect::snapshot(context, worktree).is_ok_and(|tree| tree == base_tree))
}

/// Finds the task's worktree, or makes it. `None` if the layers conflict.
fn check_out(
    context: &mut JobContext,
    name: &str,
    containing: &[CommitId],
    layers: &[Layer],
    notices: &mut Vec<String>,
) -> Result<Option<Worktree>> {
    let lock = context.lock_repository()?;
    worktree::exclude_team_dir(&context.main.repo)?;
    let mut orphan = None;
    if let Some(path) = context.record.worktree.clone() {
        match (context.record.stage, context.main.linked(&path)) {
            (Stage::Planned | Stage::Removing, _) => {}
            (stage, Some(worktree)) => {
                context.record.stage = if stage == Stage::Retired { Stage::CheckedOut } else { stage };
                context.record.merged = false;
                context.save()?;
                return Ok(Some(worktree));
            }
            (_, None) => {
                // The files are kept whole in any case.
                notices.extend(save_orphan(context, &path).unwrap_or_default());
                orphan = kept::keep_orphan(&context.store, context.task.key, &path)?;
            }
        }
        notices.extend(orphan.clone());
        // git may still count the branch as checked out there.
        clean_up::remove_folder(&context.main, &context.store, &path)?;
    }
    if context.record.merged {
        context.record = Record { name: context.record.name.clone(), task: context.record.task, ..Record::default() };
    }

    let (base, branch, mut start) = choose_branch(context, containing, notices)?;
    if let Some(tip) = &mut start {
        let Some(floor) = floor::make(&context.main.repo, *tip, layers)? else { return Ok(None) };
        (*tip, context.record.stacked_on) = (floor, layers.to_vec());
    }
    let path = free_folder(context, name)?;
    let had_work = context.task.change.as_ref().is_some_and(|change| !change.is_empty());
    let is_new_branch =
        start.is_some_and(|start| context.record.footing.below(&context.main.repo, &base, start) == [start]);
    let lost =
        (had_work && is_new_branch && checkpoints::list(&context.main.repo, &context.record)?.is_empty()).then(|| {
            let cause = "This repository has no checkpoint or branch of the task, and neither has its remote";
            format!("{cause}: it may have been cloned again. {}", orphan.unwrap_or_default())
        });
    notices
        .extend(lost.iter().map(|_| "The task's earlier work is gone from the repository, so it starts anew.".into()));
    let former = std::mem::take(&mut context.record);
    context.record = Record {
        name: former.name,
        task: former.task,
        branch: Some(branch.clone()),
        base: Some(base.name.clone()),
        footing: former.footing,
        stacked_on: former.stacked_on,
        worktree: Some(path.clone()),
        stage: Stage::Planned,
        tool_times: Some(Default::default()),
        pushed: former.pushed,
        restoring: former.restoring,
        saved_by_restore: former.saved_by_restore,
        lost,
        ..Record::default()
    };
    if let Some(start) = start {
        let built_on = context.record.footing.below(&context.main.repo, &base, start).first().copied();
        let built_on = built_on.filter(|_| layers.is_empty());
        context.record.footing.start_at(&context.main.repo, &base, built_on.unwrap_or(start));
    }
    context.save()?;

    clean_up::remove_folder(&context.main, &context.store, &path)?;
    let add = context.main.git(["-c", NOT_SPARSE, "worktree", "add", "--quiet", "--no-checkout"]);
    match start {
        Some(start) => add.args(["--no-track", "-b", &branch]).arg(&path).arg(start.to_string()).run()?,
        None => add.arg(&path).arg(&branch).run()?,
    };
    drop(lock);
    // Only now can git-crypt find its key.
    let worktree = context.worktree()?;
    spare::take(&worktree, &context.store.checkouts())?;
    let fill =
        ["-c", NOT_SPARSE, "-c", "checkout.workers=0", "checkout", "--quiet", "--force", "--no-recurse-submodules"];
    let filled = worktree.run_with_hooks(&context.main.hooks_dir(), false, fill);
    filled.context("The task's files could not be checked out. Mend what git names, then retry")?;
    context.record.stage = Stage::CheckedOut;
    context.save()?;
    Ok(Some(worktree))
}

/// Makes a checkpoint of a worktree that its repository no longer knows, as after a new clone, and says so.
fn save_orphan(context: &JobContext, folder: &Path) -> Result<Option<String>> {
    let has_checkpoints = !checkpoints::list(&context.main.repo, &context.record)?.is_empty();
    let Some(change) = context.task.change.as_ref().filter(|_| folder.is_dir() && !has_checkpoints) else {
        return Ok(None);
    };
    let scratch = tempfile::tempdir()?;
    let git = |args: &[&str]| {
        let git = context.shell().git(folder, ["-c", NOT_SPARSE]).args(args);
        let git = git.env("GIT_DIR", context.main.repo.path()).env("GIT_WORK_TREE", folder);
        git.env("GIT_INDEX_FILE", scratch.path().join("index"))
    };
    git(&["read-tree", &change.base_commit]).run()?;
    add_all(folder, git)?;
    let (tree, base) = (git(&["write-tree"]).run()?.parse()?, change.base_commit.parse()?);
    checkpoints::save_on(&context.main, &context.record, tree, &[base], "found in its old worktree")?;
    Ok(Some("The work in the task's old worktree is saved as its checkpoint 1.".into()))
}

/// The base, the branch, and where that starts if it has yet to be made.
fn choose_branch(
    context: &JobContext,
    containing: &[CommitId],
    notices: &mut Vec<String>,
) -> Result<(Base, String, Option<Oid>)> {
    let (main, repo) = (&context.main, &context.main.repo);
    let local = context.record.branch.clone().filter(|branch| base::branch_tip(repo, branch).is_some());
    let pushed = if local.is_none() { pushed_tip(context) } else { None };
    let own_base = context.record.base.clone().filter(|_| local.is_some() || pushed.is_some());
    let (base, is_reachable) = fetch_base(main, own_base.or(context.settings.git.base_branch.clone()), notices)?;
    if local.is_some() || pushed.is_some() {
        return Ok((base, context.branch()?, pushed));
    }

    let pattern = &context.settings.git.branch_pattern;
    let wanted = branch_name::from_pattern(pattern, context.task.key, &context.task.title, &base.name);
    let branch = match is_reachable {
        true => starting_point::free_branch(main, &base, &wanted)?,
        // After a failed fetch the remote is not asked again.
        false => branch_name::free(&wanted, &starting_point::known_branches(repo)?),
    };
    if branch != wanted {
        notices.push(format!("The name {wanted} is taken, so the branch is {branch}."));
    }
    if !main.git(["status", "--porcelain", "--ignore-submodules=dirty", "-unormal"]).run()?.is_empty() {
        notices.push("Your checkout has uncommitted changes. The task starts without them.".into());
    }
    let start = start_commit(repo, &base, containing, notices)?;
    Ok((base, branch, Some(start)))
}

/// The task's branch as the remote has it, for a repository that has lost its own copy.
fn pushed_tip(context: &JobContext) -> Option<Oid> {
    let (repo, branch) = (&context.main.repo, context.record.branch.as_ref()?);
    if context.record.merged || (context.record.pushed.is_empty() && context.task.pull_request.is_none()) {
        return None;
    }
    let remote = context.base().ok()?.push_remote(repo)?;
    let tracking = format!("refs/remotes/{remote}/{branch}");
    // Offline, the last fetch serves.
    let _ = base::fetch(context.shell(), &context.main.path, &remote, &format!("+refs/heads/{branch}:{tracking}"));
    let tip = repo.refname_to_id(&tracking).ok()?;
    let holds_own = context.record.pushed.iter().filter_map(|it| it.parse().ok()).any(|own| contains(repo, tip, own));
    (holds_own || context.task.pull_request.is_some()).then_some(tip)
}

/// A folder that is there already is someone's own.
fn free_folder(context: &JobContext, name: &str) -> Result<PathBuf> {
    let parent = clean_up::worktrees_dir(&context.store, &context.settings);
    let inside = |root: &Path| parent.starts_with(root) && context.settings.team.worktree_dir.is_some();
    if inside(&context.main.path) {
        bail!("`[team] worktree_dir` lies inside the project, where your own tools would find it. Choose another.");
    }
    std::fs::create_dir_all(&parent).with_context(|| format!("Cannot make {} for the worktree", parent.display()))?;
    Ok(parent.join(branch_name::first_free(name, |name| parent.join(name).symlink_metadata().is_err())))
}
