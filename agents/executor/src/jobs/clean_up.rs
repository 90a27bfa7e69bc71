//! Removes a task's worktree and branches, once all that they hold is safe elsewhere.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use git2::Oid;
use muster_config::WorkSettings;
use muster_platform::disk;
use muster_protocol::messages::Outcome;
use muster_protocol::paths::{WorkspaceDir, team_dir};
use muster_protocol::{CommitId, TaskKey};

use super::context::JobContext;
use super::inspect;
use super::kept::{keep, keep_orphan};
use crate::git::base::{self, contains};
use crate::git::fast_forward::fast_forward;
use crate::git::record::{Record, Stage, lock_repository};
use crate::git::worktree::Worktree;
use crate::git::{bundle, checkpoints, describe, ignored};

pub fn clean_up(context: &mut JobContext) -> Result<Outcome> {
    let mut notices = Vec::new();
    let key = context.task.key;
    let merged = context.task.merged.as_ref().map(|commit| commit.parse::<Oid>()).transpose()?;
    context.record.merged |= merged.is_some();
    if matches!(context.record.stage, Stage::CheckedOut | Stage::Ready) {
        context.record.stage = Stage::Retired;
    }
    context.save()?;

    if let (Stage::Retired, Ok(worktree)) = (context.record.stage, context.worktree()) {
        let tree = inspect::snapshot(context, &worktree)?;
        inspect::checkpoint(context, &worktree, tree, "before the clean-up")?;
        let landed = context.task.commit.as_ref().and_then(|commit| worktree.tree_of(commit.parse().ok()?).ok());
        let landed = landed.filter(|_| {
            landed_locally(context) || context.record.pushed.last().map(CommitId::new) == context.task.commit
        });
        if merged.is_some() && landed != Some(tree) {
            notices.push(format!("The worktree held changes that were not merged. Restoring {key} brings them back."));
        }
    }
    let removed = remove_worktree(&context.main, &context.store, key, &mut context.record, &mut notices);
    if let Err(error) = &removed {
        notices.push(format!("The worktree stays. {}", describe(error)));
    }

    // The work is safe by now, so what fails from here on is only worth a word.
    let mut try_to = |what: &str, done: Result<()>| {
        notices.extend(done.err().map(|error| format!("{what}. {}", describe(&error))));
    };
    if context.record.branch.is_some() {
        if let Some(merged) = merged {
            try_to("The remote branch stays", delete_remote_branch(context));
            try_to(&format!("Your {} was not updated", context.base()?.name), update_users_base(context, merged));
        }
        if removed.is_ok() {
            try_to("The local branch stays", delete_local_branch(context, merged.is_some()));
        }
    }
    Ok(Outcome::CleanedUp { notices })
}

/// Saves the worktree of a task that is over, moves its precious files out, and removes it.
pub fn remove_worktree(
    main: &Worktree,
    store: &WorkspaceDir,
    key: TaskKey,
    record: &mut Record,
    notices: &mut Vec<String>,
) -> Result<()> {
    let Some(path) = record.worktree.clone() else { return Ok(()) };
    let worktree = main.linked(&path).filter(|_| record.stage == Stage::Retired);
    if record.stage == Stage::Retired && worktree.is_none() {
        notices.extend(keep_orphan(store, key, &path)?);
    }
    if let Some(worktree) = worktree {
        let (tree, head) = (worktree.snapshot(&record.left_out(&path))?, worktree.head()?);
        if tree != worktree.tree_of(head)? || base::current_branch(&worktree.repo) != record.branch {
            checkpoints::save(&worktree, record, tree, "before the clean-up")?;
        }
        for nested in worktree.nested_repositories(tree)? {
            let unpushed = main
                .shell
                .git(
                    &path.join(&nested),
                    ["rev-list", "-1", "HEAD", "--branches", "--glob=refs/stash*", "--not", "--remotes"],
                )
                .sandboxed_in(&path);
            if worktree.nested_is_dirty(&nested)? || !unpushed.run()?.is_empty() {
                bail!(
                    "The repository in {} holds work that is nowhere else. The worktree stays until that is saved and disk space is next freed.",
                    path.join(nested).display()
                );
            }
        }
        notices.extend(keep(store, key, &path, &ignored::precious(&worktree, record)?)?);
    }
    bundle::forget(main, record)?;
    record.stage = Stage::Removing;
    record.save(&main.repo)?;
    lock_repository(&main.repo).and_then(|_lock| remove_folder(main, store, &path))?;
    record.worktree = None;
    record.placed.clear();
    record.generated.clear();
    record.save(&main.repo)
}

/// Where new worktrees go. In a folder of the user's choice, each workspace has one named after it.
pub fn worktrees_dir(store: &WorkspaceDir, settings: &WorkSettings) -> PathBuf {
    let chosen = settings.team.worktree_dir.as_ref().zip(store.0.file_name());
    chosen.map_or_else(|| store.worktrees(), |(chosen, workspace)| chosen.join(workspace))
}

/// Removes a worktree of Muster's in whatever state it is, and git's note of it. Other worktrees' notes stay.
pub fn remove_folder(main: &Worktree, store: &WorkspaceDir, path: &Path) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    let is_ours = parent == store.worktrees()
        || parent.file_name() == store.0.file_name()
        || parent == team_dir(&main.path).join("worktrees");
    if !is_ours && path.exists() {
        bail!("{} is not in this workspace's folder of worktrees. Move it away, then retry.", path.display());
    }
    disk::remove(path)?;
    let known = main.repo.worktrees()?;
    let mut known = known.iter().flatten().flatten().filter_map(|name| main.repo.find_worktree(name).ok());
    // git knows a worktree by its real path.
    let real = path.parent().and_then(|parent| parent.canonicalize().ok()).zip(path.file_name());
    let real = real.map_or(path.into(), |(parent, name)| parent.join(name));
    if known.any(|worktree| worktree.path() == real) {
        // The second `--force` is for one that `git worktree add` left locked.
        main.git(["worktree", "remove", "--force", "--force"]).arg(real).run()?;
    }
    Ok(())
}

fn landed_locally(context: &JobContext) -> bool {
    context.task.pull_request.is_none()
        || (context.record.landed.is_some() && context.record.landed.as_deref() == context.task.merged.as_deref())
}

fn delete_remote_branch(context: &JobContext) -> Result<()> {
    let (branch, remote) = (context.branch()?, context.push_remote()?);
    let Some(remote) = remote.filter(|_| !context.record.pushed.is_empty()) else { return Ok(()) };
    match context.remote_tip(&remote, &branch)? {
        Some(_) if landed_locally(context) => {
            bail!("The task landed only locally, so {branch} may be all that {remote} has of it.")
        }
        Some(tip) if context.record.pushed.contains(&tip.to_string()) => {
            context.main.git(["push", "--quiet", "--delete", "--", &remote, &format!("refs/heads/{branch}")]).run()?;
        }
        Some(_) => bail!("Someone else has pushed to {branch} on {remote}."),
        // A forge can be set to delete it.
        None => drop(context.main.git(["update-ref", "-d", &format!("refs/remotes/{remote}/{branch}")]).run()?),
    }
    Ok(())
}

/// An unmerged branch goes only if there never was any work on it.
fn delete_local_branch(context: &JobContext, merged: bool) -> Result<()> {
    let (repo, branch) = (&context.main.repo, context.branch()?);
    let Some(tip) = base::branch_tip(repo, &branch) else { return Ok(()) };
    let in_base = context.base()?.newest_tip(repo).is_some_and(|base| contains(repo, base, tip));
    if merged && !in_base && !context.record.pushed.contains(&tip.to_string()) {
        bail!("{branch} has commits that were not merged.");
    }
    if merged || (in_base && checkpoints::list(repo, &context.record)?.is_empty()) {
        let _lock = context.lock_repository()?;
        context.main.git(["branch", "--quiet", "-D", "--", &branch]).run()?;
    }
    Ok(())
}

fn update_users_base(context: &JobContext, merged: Oid) -> Result<()> {
    let (repo, base) = (&context.main.repo, context.base()?);
    let Some(local) = base.local_tip(repo).filter(|&local| !contains(repo, local, merged)) else { return Ok(()) };
    context.fetch(&base)?;
    let Some(tip) = base.remote_tip(repo) else { return Ok(()) };
    let _lock = context.lock_repository()?;
    if base::current_branch(repo).as_ref() != Some(&base.name) {
        bail!("Your checkout is on another branch.");
    }
    if !context.main.git(["status", "--porcelain", "--ignore-submodules=dirty", "-uno"]).run()?.is_empty() {
        bail!("Your checkout has uncommitted changes.");
    }
    if !contains(repo, tip, local) {
        bail!("It has commits that are not pushed.");
    }
    fast_forward(&context.main, tip, false)
}
