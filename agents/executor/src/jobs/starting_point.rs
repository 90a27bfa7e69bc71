//! Finds the base, the commit and the branch name that new work starts from.

use anyhow::{Context, Result, bail};
use git2::{Oid, Repository};
use muster_protocol::CommitId;

use crate::git::base::{self, Base, contains};
use crate::git::worktree::Worktree;
use crate::git::{branch_name, describe, short};

pub fn has_commits(main: &Worktree) -> bool {
    main.head().is_ok() || base::default_branch(&main.repo).is_some()
}

/// The branch `name`, or else the default branch, brought up to date if its remote can be reached, and whether it could.
pub fn fetch_base(main: &Worktree, mut name: Option<String>, notices: &mut Vec<String>) -> Result<(Base, bool)> {
    let (repo, root, shell) = (&main.repo, &main.path, &main.shell);
    let mut reached = Ok(());
    let mut from_remote = false;
    if let (None, Some(remote)) = (&name, base::main_remote(repo)) {
        reached = base::ask_default_branch(shell, root, &remote).map(|asked| name = asked);
        from_remote = name.is_some();
    }
    let name = name.or_else(|| base::default_branch(repo));
    let name = name.context("The repository has no default branch. Check one out, or set `[git] base_branch`.")?;
    if !git2::Branch::name_is_valid(&name)? {
        bail!("{name:?} is not a branch name. Mend `[git] base_branch`, then retry.");
    }
    let base = Base::named(repo, &name);
    let fetched = reached.and_then(|()| base.fetch(shell, root));
    shell.unless_cancelled()?;
    if base.newest_tip(repo).is_none() {
        let cause = fetched.err().map(|error| format!("\n{}", describe(&error))).unwrap_or_default();
        bail!("There is no branch {name} to start from. Create it or mend `[git] base_branch`, then retry.{cause}");
    }
    if base.remote.as_deref() == Some("origin") && repo.find_remote("upstream").is_ok() {
        notices.push(format!(
            "It starts from origin and goes back there, since your {name} follows origin. For later tasks to go to \
             upstream, run `git fetch upstream && git branch --set-upstream-to upstream/{name} {name}`."
        ));
    }
    let is_reachable = fetched.is_ok();
    match (fetched, &base.remote) {
        (Err(error), _) => {
            notices.push(format!("{name} could not be fetched and may be out of date. {}", describe(&error)))
        }
        // A clone has this note, and a repository that was pushed from here does not. It serves when offline.
        (Ok(()), Some(remote))
            if from_remote && repo.find_reference(&format!("refs/remotes/{remote}/HEAD")).is_err() =>
        {
            main.git(["remote", "set-head", "--", remote, &name]).run()?;
        }
        (Ok(()), _) => {}
    }
    Ok((base, is_reachable))
}

/// The remote's tip, unless only the local base holds the commits that the task builds on.
pub fn start_commit(repo: &Repository, base: &Base, containing: &[CommitId], notices: &mut Vec<String>) -> Result<Oid> {
    let needed = containing.iter().map(|commit| commit.parse()).collect::<Result<Vec<Oid>, _>>()?;
    let holds_all = |&tip: &Oid| needed.iter().all(|&commit| contains(repo, tip, commit));
    let (remote, name) = (base.remote_tip(repo), &base.name);
    let start = remote.filter(holds_all).or(base.local_tip(repo).filter(holds_all)).with_context(|| {
        let needed = needed.iter().map(short).collect::<Vec<_>>().join(", ");
        format!("{name} lacks work that this task builds on ({needed}). Bring your {name} up to date, then retry.")
    })?;
    if remote.is_some_and(|remote| remote != start) {
        notices.push(format!("It starts from your local {name}, so it can be pushed only once you have pushed that."));
    }
    if let Ok(head) = repo.refname_to_id("HEAD")
        && let (ahead @ 1.., _) = repo.graph_ahead_behind(head, start)?
    {
        let commits = if ahead == 1 { "1 commit".into() } else { format!("{ahead} commits") };
        let from =
            base.remote.as_ref().filter(|_| remote == Some(start)).map_or(name.clone(), |it| format!("{it}/{name}"));
        notices.push(format!(
            "Your checkout has {commits} that the base {from} lacks. The task starts without that work."
        ));
    }
    Ok(start)
}

/// `wanted`, or the nearest name that no branch has here or on the remote.
pub fn free_branch(main: &Worktree, base: &Base, wanted: &str) -> Result<String> {
    let mut taken = known_branches(&main.repo)?;
    // The push checks once more in any case.
    if let Some(remote) = base.push_remote(&main.repo)
        && let Ok(listing) = main.git(["ls-remote", "--heads", "--", &remote]).interruptible().run()
    {
        taken.extend(listing.lines().filter_map(|line| Some(line.split_once("\trefs/heads/")?.1.to_owned())));
    }
    main.shell.unless_cancelled()?;
    Ok(branch_name::free(wanted, &taken))
}

pub fn known_branches(repo: &Repository) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for reference in repo.references()?.names().flatten() {
        let of_remote = || Some(reference.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        names.extend(reference.strip_prefix("refs/heads/").or_else(of_remote).map(String::from));
    }
    Ok(names)
}
