//! Saves a worktree's content as commits under `refs/muster/`, which no branch list shows and no push sends.

use anyhow::Result;
use git2::{Oid, Repository};
use jiff::Timestamp;
use muster_protocol::TreeId;
use muster_protocol::messages::Checkpoint;

use super::record::Record;
use super::worktree::Worktree;

/// Starts the label of what a machine sent after its task had gone on without it. It is restored only by its number.
pub const LATE: &str = "late, from";

pub fn reference(record: &Record, number: impl std::fmt::Display) -> String {
    format!("refs/muster/checkpoints/{}/{number}", record.name)
}

/// Oldest first.
pub fn list(repo: &Repository, record: &Record) -> Result<Vec<Checkpoint>> {
    let mut checkpoints = all_named(repo, record)?;
    checkpoints.retain(|checkpoint| is_since(checkpoint, record.task.unwrap_or_default()));
    Ok(checkpoints)
}

/// After a restored backup, an earlier task may have had the same key.
fn is_since(checkpoint: &Checkpoint, created_at: Timestamp) -> bool {
    checkpoint.at.as_second() >= created_at.as_second()
}

fn all_named(repo: &Repository, record: &Record) -> Result<Vec<Checkpoint>> {
    let mut checkpoints = Vec::new();
    for saved in repo.references_glob(&reference(record, "*"))? {
        let saved = saved?;
        let Some(number) = saved.name()?.rsplit('/').next().and_then(|number| number.parse().ok()) else { continue };
        let commit = saved.peel_to_commit()?;
        checkpoints.push(Checkpoint {
            number,
            at: Timestamp::from_second(commit.time().seconds())?,
            label: String::from_utf8_lossy(commit.message_bytes()).trim().to_owned(),
            tree: TreeId::new(commit.tree_id()),
        });
    }
    checkpoints.sort_by_key(|checkpoint| checkpoint.number);
    Ok(checkpoints)
}

/// Saves `tree` unless it is the latest checkpoint already. Its parents keep the branch's commits alive too.
pub fn save(worktree: &Worktree, record: &Record, tree: Oid, label: &str) -> Result<()> {
    save_on(worktree, record, tree, &worktree.parents()?, label)
}

pub fn save_on(worktree: &Worktree, record: &Record, tree: Oid, parents: &[Oid], label: &str) -> Result<()> {
    let (latest, created_at) = (all_named(&worktree.repo, record)?.pop(), record.task.unwrap_or_default());
    if latest.as_ref().is_some_and(|latest| is_since(latest, created_at) && latest.tree == TreeId::new(tree)) {
        return Ok(());
    }
    // Saving work must not depend on the user having an identity or an unlocked signing key.
    let mut commit = (worktree.git(["commit-tree", "--no-gpg-sign", "-m", label, &tree.to_string()]))
        .env("GIT_COMMITTER_DATE", format!("@{} +0000", Timestamp::now().max(created_at).as_second()))
        .env("GIT_AUTHOR_NAME", "Muster")
        .env("GIT_AUTHOR_EMAIL", "muster@localhost")
        .env("GIT_COMMITTER_NAME", "Muster")
        .env("GIT_COMMITTER_EMAIL", "muster@localhost");
    for parent in parents {
        commit = commit.arg("-p").arg(parent.to_string());
    }
    let name = reference(record, latest.map_or(1, |latest| latest.number + 1));
    // The empty old value makes git refuse to replace a checkpoint.
    worktree.git(["update-ref", &name, &commit.run()?, ""]).run().map(drop)
}
