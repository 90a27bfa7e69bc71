//! Without a sandbox nothing keeps a worker out of the user's checkout, so it is compared before and after each run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{Repository, StatusOptions};
use muster_protocol::messages::{Access, Agent, RunnerIntent, Task};
use muster_protocol::{Paths, paths};

/// What each ref points to, and a stamp of each uncommitted file and of git's settings.
type Picture = BTreeMap<String, String>;

/// Saves the picture on disk, since another hub may see the run end. It blocks.
pub fn begin(paths: &Paths, intent: &RunnerIntent) -> Result<()> {
    let Ok(repository) = Repository::open(&intent.root) else { return Ok(()) };
    let picture = serde_json::to_vec(&picture(&repository, intent)?)?;
    Ok(fs::write(file(paths, &intent.agent), picture)?)
}

pub fn has_begun(paths: &Paths, agent: &Agent) -> bool {
    file(paths, agent).exists()
}

/// The names of what has changed since `begin`, less the hub's own work on `tasks`. It blocks.
pub fn end(paths: &Paths, intent: &RunnerIntent, tasks: &[Task]) -> Result<Vec<String>> {
    let saved = fs::read(file(paths, &intent.agent))?;
    fs::remove_file(file(paths, &intent.agent))?;
    let before: Picture = serde_json::from_slice(&saved)?;
    let after = picture(&Repository::open(&intent.root)?, intent)?;
    let is_hubs_work = |name: &str| {
        let (branch, tip) = (name.strip_prefix("refs/heads/"), after.get(name).map(String::as_str));
        let has_landed = |task: &Task| task.merged.as_deref() == tip && task.base.as_deref() == branch;
        let is_tasks_own = |task: &Task| {
            task.branch.as_deref() == branch && (Some(task.key) != intent.agent.task || task.commit.as_deref() == tip)
        };
        branch.is_some() && tasks.iter().any(|task| is_tasks_own(task) || (tip.is_some() && has_landed(task)))
    };
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = names.into_iter().filter(|name| before.get(*name) != after.get(*name) && !is_hubs_work(name));
    Ok(changed.cloned().collect())
}

fn file(paths: &Paths, agent: &Agent) -> PathBuf {
    paths.agent_dir(&agent.id).join(format!("checkout-{}.json", agent.launch))
}

fn picture(repository: &Repository, intent: &RunnerIntent) -> Result<Picture> {
    let mut picture = Picture::new();
    for reference in repository.references()?.chain([repository.find_reference("HEAD")]).flatten() {
        let name = String::from_utf8_lossy(reference.name_bytes()).into_owned();
        // The hub fetches and saves checkpoints at any time.
        if !name.starts_with("refs/remotes/") && !name.starts_with("refs/muster/") {
            let symbolic = reference.symbolic_target_bytes().map(|target| String::from_utf8_lossy(target).into());
            picture.insert(name, symbolic.or(reference.target().map(|id| id.to_string())).unwrap_or_default());
        }
    }
    for hook in fs::read_dir(repository.commondir().join("hooks")).into_iter().flatten().flatten() {
        picture.insert(format!(".git/hooks/{}", hook.file_name().display()), stamp(&hook.path()));
    }
    picture.insert(".git/config".into(), settings_digest(repository)?);
    picture.insert(".team/config.toml".into(), stamp(&muster_config::project_file(&intent.root)));
    if intent.access == Access::Edit && intent.agent.folder == intent.root {
        return Ok(picture);
    }
    let mut options = StatusOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true);
    for entry in repository.statuses(Some(&mut options))?.iter() {
        let name = String::from_utf8_lossy(entry.path_bytes()).into_owned();
        let path = intent.root.join(&name);
        if !path.starts_with(paths::team_dir(&intent.root)) {
            picture.insert(name, format!("{:?} {}", entry.status(), stamp(&path)));
        }
    }
    Ok(picture)
}

/// It leaves out what the hub's own pushes and submodule updates write. A value can be a password, so none is saved.
fn settings_digest(repository: &Repository) -> Result<String> {
    let mut settings = Vec::new();
    git2::Config::open(&repository.commondir().join("config"))?.entries(None)?.for_each(|entry| {
        let name = entry.name_bytes();
        if !name.starts_with(b"branch.") && !name.starts_with(b"submodule.") {
            settings.extend([name, b"=", if entry.has_value() { entry.value_bytes() } else { b"" }, b"\n"].concat());
        }
    })?;
    Ok(git2::Oid::hash_object(git2::ObjectType::Blob, &settings)?.to_string())
}

fn stamp(path: &Path) -> String {
    let about = path.symlink_metadata();
    about.map(|about| format!("{} {}.{}", about.len(), about.ctime(), about.ctime_nsec())).unwrap_or_default()
}
