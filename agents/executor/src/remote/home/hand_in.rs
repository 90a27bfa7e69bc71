//! Takes a worker's files from another machine into the task's worktree at home.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{FileFavor, IndexConflict, IndexEntry, MergeOptions, Oid, Repository};
use muster_protocol::messages::{Ack, GetTask, ListRunners};
use muster_protocol::{AgentId, Code, Refusal, WorkspaceId, messages};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::access::Access;
use crate::git::worktree::ScratchIndex;
use crate::git::{bundle, checkpoints};
use crate::jobs::{self, JobContext};
use crate::remote::messages::{HandIn, WriteBundle};

/// Far above any change that a reviewer could read. It keeps a machine from filling the hub's disk.
const MAX_BUNDLE_BYTES: u64 = 1 << 30;

fn bundle_of(access: &Access, agent: &AgentId) -> PathBuf {
    access.executor.machine.paths.agent_dir(agent).join("incoming.bundle")
}

pub async fn write(access: &Access<'_>, WriteBundle { agent, offset, bytes }: WriteBundle) -> Result<Ack, Refusal> {
    access.own_agent(&agent).await?;
    if offset.saturating_add(bytes.len() as u64) > MAX_BUNDLE_BYTES {
        return Err(Refusal::new(
            Code::TooLarge,
            "The change takes more than 1 GiB.",
            "Have git ignore what was built.",
        ));
    }
    let path = bundle_of(access, &agent);
    let write =
        || File::options().write(true).create(true).truncate(offset == 0).open(&path)?.write_all_at(&bytes, offset);
    tokio::task::block_in_place(write).map(|()| Ack {}).map_err(|error| Refusal::of_file(&path, &error))
}

pub async fn take(access: &Access<'_>, work: HandIn) -> Result<Ack, Refusal> {
    let (bus, machine) = (&access.executor.bus, access.machine.clone());
    let key = access.own_agent(&work.agent).await?.task.ok_or_else(|| access.not_its_work())?;
    // Asked within the turn, so that no job reads the worktree between the answer and the last file.
    let _turn = access.executor.turn(access.workspace, Some(key)).await;
    let runners = bus.request(&WorkspaceId::all(), &ListRunners { machine: Some(machine.clone()) }).await?;
    let current = runners.iter().find(|it| (&it.agent.id, it.agent.launch) == (&work.agent, work.launch));
    if current.is_some_and(|intent| intent.access == messages::Access::Read) {
        return Err(access.not_its_work());
    }
    let (is_late, file) = (current.is_none(), bundle_of(access, &work.agent));
    let task = bus.request(access.workspace, &GetTask { key }).await?;
    let take = move |context: &mut JobContext| {
        let fetched = fetch(context, &file, work.commit.parse()?, machine.as_str());
        // A repeated request finds it gone, and the commit there.
        let _ = std::fs::remove_file(&file);
        let tree = fetched?;
        if is_late {
            let label = format!("{} {} on {machine}", checkpoints::LATE, work.agent);
            return checkpoints::save_on(&context.main, &context.record, tree, &[work.head.parse()?], &label);
        }
        let (commit, reference) =
            (work.commit.parse()?, bundle::reference(&context.record, &format!("{machine}.applied")));
        let from = unanswered(&context.main.repo, &reference, commit).unwrap_or(work.from.parse()?);
        put_in_worktree(context, from, tree)?;
        context.main.git(["update-ref", &reference, &work.commit]).run().map(drop)
    };
    access.in_repository(task, take).await.map(|()| Ack {})
}

/// The tree that was applied last, if `commit` shows that the machine never heard of that.
fn unanswered(repo: &Repository, reference: &str, commit: Oid) -> Option<Oid> {
    let applied = repo.find_reference(reference).ok()?.peel_to_commit().ok()?;
    applied.parent_ids().eq(repo.find_commit(commit).ok()?.parent_ids()).then(|| applied.tree_id())
}

/// Gives the commit's tree.
fn fetch(context: &JobContext, file: &Path, commit: Oid, machine: &str) -> Result<Oid> {
    let (main, reference) = (&context.main, bundle::reference(&context.record, machine));
    if main.repo.refname_to_id(&reference).ok() != Some(commit) {
        // git would follow a file that is no bundle to whatever repository it names.
        main.git(["bundle", "verify", "--quiet"]).arg(file).run()?;
        let fetch = [
            "-c",
            "protocol.file.allow=always",
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
        ];
        main.git(fetch).arg(file).arg(format!("+{commit}:{reference}")).run()?;
    }
    main.tree_of(commit)
}

/// The index is left alone, as it is by a worker at home.
fn put_in_worktree(context: &mut JobContext, from: Oid, theirs: Oid) -> Result<()> {
    let worktree = context.worktree()?;
    let present = jobs::snapshot(context, &worktree)?;
    if present == theirs {
        return Ok(());
    }
    let mut wanted = theirs;
    if present != from {
        checkpoints::save(&worktree, &context.record, present, "edits made here while its worker ran elsewhere")?;
        wanted = merged(&worktree.repo, [from, present, theirs])?;
    }
    if !std::mem::replace(&mut context.record.owes_set_up, true) {
        context.save()?;
    }
    let index = ScratchIndex::of(&worktree)?;
    index.git(&["read-tree", "--reset", &present.to_string()]).run()?;
    index
        .git(&["read-tree", "--reset", "-u", &wanted.to_string()])
        .run()
        .map(drop)
        .context("The files could not be written")
}

/// Where the user and the worker have edited the same lines, or one has removed what the other edited, the worker's stand.
fn merged(repo: &Repository, [from, ours, theirs]: [Oid; 3]) -> Result<Oid> {
    let (ours, theirs) = (repo.find_tree(ours)?, repo.find_tree(theirs)?);
    // The hub may have forgotten what the machine began with.
    let Ok(from) = repo.find_tree(from) else { return Ok(theirs.id()) };
    let mut options = MergeOptions::new();
    options.file_favor(FileFavor::Theirs).find_renames(false);
    let mut index = repo.merge_trees(&from, &ours, &theirs, Some(&options))?;
    let conflicts: Vec<_> = index.conflicts()?.collect::<Result<_, _>>()?;
    for IndexConflict { ancestor, our, their } in conflicts {
        for entry in [&ancestor, &our, &their].into_iter().flatten() {
            index.remove_path(Path::new(OsStr::from_bytes(&entry.path)))?;
        }
        their.map(|entry| index.add(&IndexEntry { flags: 0, ..entry })).transpose()?;
    }
    Ok(index.write_tree_to(repo)?)
}
