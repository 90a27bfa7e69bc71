//! The branch that tasks start from and land on.

use std::path::Path;

use anyhow::Result;
use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use crate::shell::Shell;

const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

/// A branch, and the remote that it comes from.
#[derive(Clone, Debug)]
pub struct Base {
    pub name: String,
    pub remote: Option<String>,
}

impl Base {
    pub fn named(repo: &Repository, name: &str) -> Self {
        let upstream = configured_remote(repo, &format!("branch.{name}.remote"));
        Self { name: name.into(), remote: upstream.or_else(|| main_remote(repo)) }
    }

    pub fn local_tip(&self, repo: &Repository) -> Option<Oid> {
        branch_tip(repo, &self.name)
    }

    /// As last fetched.
    pub fn remote_tip(&self, repo: &Repository) -> Option<Oid> {
        repo.refname_to_id(&format!("refs/remotes/{}/{}", self.remote.as_ref()?, self.name)).ok()
    }

    fn tips(&self, repo: &Repository) -> Vec<Oid> {
        [self.remote_tip(repo), self.local_tip(repo)].into_iter().flatten().collect()
    }

    /// The remote's tip, or the local one if that is only ahead of it.
    pub fn newest_tip(&self, repo: &Repository) -> Option<Oid> {
        match (self.local_tip(repo), self.remote_tip(repo)) {
            (Some(local), Some(remote)) if contains(repo, local, remote) => Some(local),
            (local, remote) => remote.or(local),
        }
    }

    /// The tip that a waiting task keeps up with. Commits that the user has not pushed would keep it from being pushed.
    pub fn tip_to_follow(&self, repo: &Repository) -> Option<Oid> {
        self.remote_tip(repo).or(self.local_tip(repo))
    }

    /// The remote that the user's own pushes go to. In a fork whose base follows `upstream`, that is `origin`.
    pub fn push_remote(&self, repo: &Repository) -> Option<String> {
        let chosen = configured_remote(repo, "remote.pushDefault")
            .or_else(|| configured_remote(repo, &format!("branch.{}.pushRemote", self.name)));
        let is_fork = self.remote.as_deref() == Some("upstream") && repo.find_remote("origin").is_ok();
        chosen.or_else(|| if is_fork { Some("origin".into()) } else { self.remote.clone() })
    }

    /// Updates the remote-tracking branch and nothing else. Without a remote there is nothing to do.
    pub fn fetch(&self, shell: &Shell, root: &Path) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        let refspec = format!("+refs/heads/{0}:refs/remotes/{remote}/{0}", self.name);
        fetch(shell, root, remote, &refspec)
    }
}

pub fn fetch(shell: &Shell, root: &Path, remote: &str, refspec: &str) -> Result<()> {
    let only_that = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
    shell.git(root, ["fetch"]).args(only_that).args(["--", remote, refspec]).interruptible().run().map(drop)
}

/// The default branch as far as the repository knows it: the remote's, else the one with a usual name, else the
/// one that is checked out.
pub fn default_branch(repo: &Repository) -> Option<String> {
    let remote = main_remote(repo);
    let of_remote = remote.as_ref().and_then(|remote| {
        let head = repo.find_reference(&format!("refs/remotes/{remote}/HEAD")).ok()?.resolve().ok()?;
        Some(head.name().ok()?.strip_prefix(&format!("refs/remotes/{remote}/"))?.to_owned())
    });
    of_remote.or_else(|| {
        let current = current_branch(repo);
        let configured = repo.config().and_then(|config| config.get_string("init.defaultBranch")).ok();
        let usual: Vec<_> = configured.into_iter().chain(USUAL_NAMES.map(String::from)).collect();
        let exists = |name: &&String| Base::named(repo, name).newest_tip(repo).is_some();
        current.iter().filter(|name| usual.contains(name)).chain(&usual).chain(&current).find(exists).cloned()
    })
}

/// Asks the remote itself, since a clone's note of it can be missing or years old.
pub fn ask_default_branch(shell: &Shell, root: &Path, remote: &str) -> Result<Option<String>> {
    let listing = shell.git(root, ["ls-remote", "--symref", "--", remote, "HEAD"]).interruptible().run()?;
    let target = listing.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
    Ok(target.map(String::from))
}

/// The commits of the base that a task's branch builds on. They tell its own work from commits that the base has dropped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Footing {
    /// Former ones too, for the checkpoints that build on them.
    pub commits: Vec<String>,
    /// The last commit that the branch shared with the local base, and with the remote's.
    local_fork: Option<String>,
    remote_fork: Option<String>,
}

impl Footing {
    /// The commit that a worktree's change is measured from: the base being merged in, else where it left `base`.
    pub fn base_commit(&self, worktree: &Repository, base: &Base) -> Option<Oid> {
        self.base_commits(worktree, base).first().copied()
    }

    /// There are several if someone has merged a rewritten base in by hand.
    pub fn base_commits(&self, worktree: &Repository, base: &Base) -> Vec<Oid> {
        let is_of_base = |&commit: &Oid| self.known(worktree, base).iter().any(|&tip| contains(worktree, tip, commit));
        match (merge_head(worktree).filter(is_of_base), worktree.refname_to_id("HEAD")) {
            (Some(merging), _) => vec![merging],
            (None, Ok(head)) => self.below(worktree, base, head),
            (None, Err(_)) => Vec::new(),
        }
    }

    /// The newest commits in the history of `commit` that are or were the base's.
    pub fn below(&self, repo: &Repository, base: &Base, commit: Oid) -> Vec<Oid> {
        let found = repo.merge_bases_many(&[vec![commit], self.known(repo, base)].concat());
        found.map(|commits| commits.to_vec()).unwrap_or_default()
    }

    fn known(&self, repo: &Repository, base: &Base) -> Vec<Oid> {
        let noted = self.commits.iter().filter_map(|commit| commit.parse().ok());
        base.tips(repo).into_iter().chain(noted.filter(|&commit| repo.find_commit(commit).is_ok())).collect()
    }

    /// Notes that the branch builds on `commit`. A side of the base that was rewritten stays so.
    pub fn note(&mut self, repo: &Repository, base: &Base, commit: Oid) {
        if !self.commits.contains(&commit.to_string()) {
            self.commits.push(commit.to_string());
        }
        let sides = [(&mut self.local_fork, base.local_tip(repo)), (&mut self.remote_fork, base.remote_tip(repo))];
        for (fork, tip) in sides {
            if let Some(tip) = tip.filter(|&tip| !has_dropped(repo, tip, fork)) {
                *fork = repo.merge_base(commit, tip).ok().map(|shared| shared.to_string());
            }
        }
    }

    /// Notes that the branch starts anew at `commit`.
    pub fn start_at(&mut self, repo: &Repository, base: &Base, commit: Oid) {
        (self.local_fork, self.remote_fork) = (None, None);
        self.note(repo, base, commit);
    }

    /// The tip to move to, if the base has dropped commits that the branch holds. A rewrite of the local base alone
    /// counts only for a task that lands there, since people also move it just to look at something.
    pub fn rewritten(&self, repo: &Repository, base: &Base, built_on: Oid, lands_locally: bool) -> Option<Oid> {
        let local = base.local_tip(repo).filter(|&tip| lands_locally && has_dropped(repo, tip, &self.local_fork));
        let remote = base.remote_tip(repo).filter(|&tip| has_dropped(repo, tip, &self.remote_fork));
        let is_in_neither = !base.tips(repo).iter().any(|&tip| contains(repo, tip, built_on));
        // A task that builds on unpushed commits goes on doing so.
        let was_pushed = self.remote_fork == Some(built_on.to_string());
        let either = || if was_pushed { base.remote_tip(repo) } else { base.local_tip(repo) }.or(base.newest_tip(repo));
        local.or(remote).or_else(|| is_in_neither.then(either).flatten())
    }
}

fn has_dropped(repo: &Repository, tip: Oid, fork: &Option<String>) -> bool {
    fork.as_ref().and_then(|fork| fork.parse().ok()).is_some_and(|fork| !contains(repo, tip, fork))
}

/// The commit being merged, while a merge is in progress.
pub fn merge_head(worktree: &Repository) -> Option<Oid> {
    worktree.refname_to_id("MERGE_HEAD").ok()
}

pub fn current_branch(repo: &Repository) -> Option<String> {
    let head = repo.find_reference("HEAD").ok()?;
    Some(head.symbolic_target().ok()??.strip_prefix("refs/heads/")?.to_owned())
}

pub fn branch_tip(repo: &Repository, branch: &str) -> Option<Oid> {
    repo.refname_to_id(&format!("refs/heads/{branch}")).ok()
}

/// Whether `commit` is `tip` or in its history. A commit that the repository lacks is not.
pub fn contains(repo: &Repository, tip: Oid, commit: Oid) -> bool {
    tip == commit || repo.graph_descendant_of(tip, commit).unwrap_or(false)
}

pub fn main_remote(repo: &Repository) -> Option<String> {
    let remotes = repo.remotes().ok()?;
    let names: Vec<_> = remotes.iter().flatten().flatten().collect();
    names.iter().find(|&&name| name == "origin").or(names.first()).map(|&name| name.to_owned())
}

fn configured_remote(repo: &Repository, key: &str) -> Option<String> {
    repo.config().and_then(|config| config.get_string(key)).ok().filter(|name| repo.find_remote(name).is_ok())
}
