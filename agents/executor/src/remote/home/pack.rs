//! Packs what a machine needs for one launch or one trial, and nothing else.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::git::worktree::Worktree;
use anyhow::{Context, Result, bail};
use git2::Oid;
use muster_config::{GetLaunchSettings, GetWorkSettings};
use muster_platform::disk;
use muster_protocol::messages::{GetTask, ListMachines, Task};
use muster_protocol::{Code, CommitId, Refusal, WorkspaceId};

use super::access::Access;
use super::parcels::Parcels;
use crate::git::base::{self, Base};
use crate::git::{bundle, included};
use crate::jobs::{self, JobContext};
use crate::project::trials::Trial;
use crate::remote::messages::*;

/// A larger file of a task's run folder, which can only be a log or a diff, travels up to here.
const MAX_RUN_FILE_BYTES: u64 = 8 << 20;

/// Which files the machine is to check out.
enum Content {
    Worktree,
    Base,
    Trial(Trial),
    Nothing,
}

pub async fn pack(access: &Access<'_>, parcels: &Parcels, Pack { work, known }: Pack) -> Result<Box<Parcel>, Refusal> {
    let (Access { executor, workspace, machine }, all) = (*access, WorkspaceId::all());
    let machines = executor.bus.request(&all, &ListMachines {}).await?;
    let allowed = machines.into_iter().find(|it| it.name == *machine && it.workspaces.contains(workspace));
    let has_included_files = allowed.ok_or_else(|| access.not_its_work())?.included_files.contains(workspace);
    let root = access.root().await?;
    let (key, content, launch) = match work {
        Assignment::Trial(id) => {
            let open =
                executor.trials.of(machine).into_iter().find(|open| open.id == id && open.workspace == *workspace);
            // After a restart of the hub, its job may not have come to this trial again.
            let trial = open.ok_or_else(|| Refusal { code: Code::Expired, ..access.not_its_work() })?.trial;
            (trial.task, Content::Trial(trial), None)
        }
        Assignment::Launch(agent) => {
            let agent = access.own_agent(&agent).await?;
            let content = match agent.task {
                _ if !agent.state.has_runner() => return Err(access.not_its_work()),
                _ if agent.ended_at.is_some() => Content::Nothing,
                Some(_) => Content::Worktree,
                None => Content::Base,
            };
            let wanted = GetLaunchSettings { root: root.clone(), role: agent.role, is_slot: agent.seat.is_some() };
            (agent.task, content, Some(executor.bus.request(&all, &wanted).await?))
        }
    };
    let task = match key {
        Some(key) => executor.bus.request(workspace, &GetTask { key }).await?,
        None => Task::default(),
    };
    let settings = executor.bus.request(&all, &GetWorkSettings { root }).await?;
    let hub_data = executor.machine.paths.data.clone();
    let (place, name, is_launch) = (hub_data.join("parcels"), machine.to_string(), launch.is_some());
    let _turn = executor.turn(workspace, Some(task.key)).await;
    let (folder, snapshot, files) = access
        .in_repository(task.clone(), move |context| {
            std::fs::create_dir_all(&place)?;
            let folder = tempfile::tempdir_in(place)?;
            let known: Vec<_> = known.iter().filter_map(|commit| commit.parse().ok()).collect();
            let snapshot = write_bundle(context, &content, &name, &known, &folder.path().join(BUNDLE))?;
            let mut files =
                Vec::from_iter(snapshot.iter().filter_map(|_| listed(BUNDLE.into(), folder.path().join(BUNDLE))));
            if is_launch {
                files.extend(run_files(context));
            }
            if has_included_files {
                let names = included::for_worktree(&context.main)?;
                files.extend(
                    names
                        .iter()
                        .filter_map(|name| listed(Path::new(INCLUDED_FILES).join(name), context.main.path.join(name))),
                );
            }
            Ok((folder, snapshot, files))
        })
        .await?;
    let (files, paths) = files.into_iter().unzip();
    let id = parcels.add(machine, paths, folder);
    Ok(Box::new(Parcel { id, files, snapshot, task, settings, launch, has_included_files, hub_data }))
}

fn listed(name: PathBuf, path: PathBuf) -> Option<(ParcelFile, PathBuf)> {
    let file = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((ParcelFile { name, bytes: file.len(), is_executable: file.mode() & 0o100 != 0 }, path))
}

/// What the task's briefs point to: its diffs, reports and logs.
fn run_files(context: &JobContext) -> impl Iterator<Item = (ParcelFile, PathBuf)> {
    disk::entries(&context.store.run(context.task.key)).into_iter().filter_map(|path| {
        let (file, path) = listed(Path::new(RUN_FILES).join(path.file_name()?), path)?;
        let is_draft = path.file_name()?.as_encoded_bytes().starts_with(b".");
        (!is_draft).then(|| (ParcelFile { bytes: file.bytes.min(MAX_RUN_FILE_BYTES), ..file }, path))
    })
}

fn write_bundle(
    context: &JobContext,
    content: &Content,
    machine: &str,
    known: &[Oid],
    file: &Path,
) -> Result<Option<Snapshot>> {
    let (main, repo) = (&context.main, &context.main.repo);
    let base =
        context.task.base.clone().or(context.settings.git.base_branch.clone()).or_else(|| base::default_branch(repo));
    let base = base.context("The repository has no default branch.")?;
    let (tree, head, merging, base_commit) = match content {
        Content::Nothing => return Ok(None),
        Content::Trial(trial) => (trial.tree.parse()?, trial.commit.parse()?, None, trial.commit.parse()?),
        Content::Base => {
            let tip = Base::named(repo, &base).tip_to_follow(repo).context("The base is gone.")?;
            (main.tree_of(tip)?, tip, None, tip)
        }
        Content::Worktree => {
            let worktree = context.worktree()?;
            let (tree, base_commit) = (jobs::snapshot(context, &worktree)?, jobs::base_commit(context, &worktree)?);
            (tree, worktree.head()?, base::merge_head(&worktree.repo), base_commit)
        }
    };
    if let Some(why) = bundle::obstacle_in(repo, tree)? {
        bail!("The project cannot go to another machine: {why}. Take the workspace from {machine}'s list.");
    }
    let reference = bundle::reference(&context.record, machine);
    // As a parent, the last commit that travelled keeps its files out of the bundle.
    let earlier =
        repo.refname_to_id(&reference).ok().filter(|it| known.contains(it) && main.tree_of(head).ok() != Some(tree));
    let parents: Vec<_> = [Some(head), merging, earlier].into_iter().flatten().collect();
    let commit = bundle::wrap(main, &reference, tree, &parents)?;
    let mut references = vec![reference];
    // Version tools read the nearest tag, or the nearest annotated one.
    for kinds in [&["--tags"][..], &[]] {
        let tag = main.git(["describe", "--abbrev=0"]).args(kinds).arg(head.to_string()).run();
        references.extend(tag.ok().map(|tag| format!("refs/tags/{tag}")).filter(|tag| repo.refname_to_id(tag).is_ok()));
    }
    references.dedup();
    bundle::write(main, file, &references, known)?;
    let shallow = std::fs::read_to_string(repo.commondir().join("shallow")).ok();
    let [commit, head, base_commit] = [commit, head, base_commit].map(CommitId::new);
    Ok(Some(Snapshot {
        commit,
        head,
        merging: merging.map(CommitId::new),
        base,
        base_commit,
        shallow,
        excludes: excludes(main),
    }))
}

/// The patterns by which git ignores files here, apart from the project's own.
fn excludes(main: &Worktree) -> String {
    let config =
        std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config")));
    let named = main.git(["config", "--path", "core.excludesFile"]).run().ok().map(|path| main.path.join(path));
    let files = [named.or(config.map(|it| it.join("git/ignore"))), Some(main.repo.commondir().join("info/exclude"))];
    files
        .into_iter()
        .flatten()
        .flat_map(std::fs::read)
        .map(|text| String::from_utf8_lossy(&text).into_owned() + "\n")
        .collect()
}
