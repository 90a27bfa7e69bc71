//! A project's `.team/`, which `git clean` may delete at any time.
//!
//! Its settings, roles and pipelines are copied to the git folder. A marker file that goes with them tells such a
//! sweep, after which the copy serves, from the removal of one file, which the copy follows.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use muster_executor::git::worktree::exclude_team_dir;
use muster_platform::atomic_file::replace_file;
use muster_platform::disk;
use muster_protocol::paths::{WorkspaceDir, team_dir};

const MARKER: &str = ".copied";
const CONFIG: &str = "config.toml";
/// A sweep removes one file after another.
const SWEEP_TIME: Duration = Duration::from_millis(100);

/// Muster's folder in the git folder of this one checkout.
pub fn own_git_dir(root: &Path) -> Option<PathBuf> {
    let git = root.join(".git");
    let folder = if git.is_file() { git2::Repository::open(root).ok()?.path().into() } else { git };
    folder.join("HEAD").exists().then(|| folder.join("muster"))
}

fn copy_dir(root: &Path) -> Option<PathBuf> {
    Some(own_git_dir(root)?.join("team"))
}

/// The copy of the settings, if only that is left.
pub fn surviving_config(root: &Path) -> Option<PathBuf> {
    let is_gone = !team_dir(root).join(CONFIG).exists();
    is_gone.then(|| copy_dir(root)).flatten().map(|copy| copy.join(CONFIG)).filter(|copy| copy.is_file())
}

/// The copy, if `.team/` has been swept away.
pub fn survivor(root: &Path) -> Option<PathBuf> {
    copy_dir(root).filter(|copy| copy.is_dir() && !team_dir(root).join(MARKER).exists())
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let defined = ["roles", "pipelines"].into_iter().flat_map(|kind| disk::entries(&folder.join(kind)));
    let files = defined.chain([folder.join(CONFIG)]).filter(|file| file.is_file());
    files.filter_map(|file| file.strip_prefix(folder).ok().map(PathBuf::from)).collect()
}

/// Brings the copy up to date.
pub fn back_up(root: &Path) -> io::Result<()> {
    let (team, Some(copy)) = (team_dir(root), copy_dir(root)) else { return Ok(()) };
    let (present, is_first) = (files_in(&team), !copy.exists());
    // A file that is not text is refused when it is read.
    for (file, text) in present.iter().filter_map(|file| Some((file, fs::read_to_string(team.join(file)).ok()?))) {
        if fs::read_to_string(copy.join(file)).ok().as_ref() != Some(&text) {
            replace_file(&copy.join(file), &text)?;
        }
    }
    let mut gone = files_in(&copy);
    gone.retain(|file| !present.contains(file));
    if !team.join(MARKER).exists() {
        return if present.is_empty() || !(is_first || gone.is_empty()) { Ok(()) } else { make(root) };
    }
    if !gone.is_empty() {
        std::thread::sleep(SWEEP_TIME);
        gone.retain(|file| team.join(MARKER).exists() && !team.join(file).exists());
    }
    gone.iter().try_for_each(|file| fs::remove_file(copy.join(file)))
}

/// Makes `.team/`, hidden from `git status`, with what a sweep took from it.
pub fn make(root: &Path) -> io::Result<()> {
    if let Ok(repository) = git2::Repository::open(root) {
        exclude_team_dir(&repository).map_err(io::Error::other)?;
    }
    let team = team_dir(root);
    if !team.exists() {
        fs::create_dir(&team)?;
    }
    let Some(copy) = survivor(root) else { return Ok(()) };
    for file in files_in(&copy).iter().filter(|file| !team.join(file).exists()) {
        replace_file(&team.join(file), &fs::read_to_string(copy.join(file))?)?;
    }
    replace_file(&team.join(MARKER), "Muster keeps a copy of these settings in the git folder.\n")
}

/// Leaves links to the workspace's records where people and scripts look for them, and moves out what lay there.
pub fn link_records(root: &Path, store: &WorkspaceDir) -> anyhow::Result<()> {
    let team = team_dir(root);
    let links = [("runs", store.runs()), ("tasks", store.handovers()), ("kept", store.kept())];
    let is_due = |(name, target): &&(&str, PathBuf)| {
        let link = team.join(name);
        disk::is_real_folder(&link) || (target.exists() && fs::read_link(&link).ok().as_ref() != Some(target))
    };
    for (name, target) in links.iter().filter(is_due).filter(|_| root.is_dir() && !team.is_symlink()) {
        let link = team.join(name);
        if is_tracked(root, &link) || (link.is_file() && !link.is_symlink()) {
            continue;
        }
        make(root)?;
        if disk::is_real_folder(&link) {
            merge(&link, target)?;
        }
        disk::remove(&link)?;
        std::os::unix::fs::symlink(target, &link)?;
    }
    Ok(())
}

fn is_tracked(root: &Path, path: &Path) -> bool {
    let Ok(repository) = git2::Repository::open(root) else { return false };
    let tree = repository.head().and_then(|head| head.peel_to_tree());
    tree.is_ok_and(|tree| path.strip_prefix(root).is_ok_and(|path| tree.get_path(path).is_ok()))
}

/// A file whose name is taken gets another.
fn merge(from: &Path, to: &Path) -> anyhow::Result<()> {
    if disk::is_real_folder(from) && disk::is_real_folder(to) {
        return disk::entries(from).iter().try_for_each(|it| merge(it, &to.join(it.file_name().unwrap_or_default())));
    }
    let numbered = (2..).map(|number: u32| PathBuf::from(format!("{}.{number}", to.display())));
    let free = std::iter::once(to.to_owned()).chain(numbered).find(|path| path.symlink_metadata().is_err());
    disk::move_path(from, &free.expect("the numbers do not run out"))
}

#[cfg(test)]
mod tests {
    use muster_kit::World;

    use super::*;

    #[test]
    fn records_move_out_of_reach_of_git_clean_and_are_still_found_at_their_paths() {
        let world = World::builder().without_claude().build();
        let (store, files) = (
            WorkspaceDir(world.data_dir().join("workspaces/app-1")),
            ["runs/T-1/request.md", "tasks/summary.md", "kept/t-1/.env"],
        );
        files.iter().for_each(|file| world.write(format!(".team/{file}"), file));
        for _ in 0..2 {
            link_records(&world.repo(), &store).unwrap();
            assert_eq!(files.map(|file| world.read(format!(".team/{file}"))), files);
            world.git(&["clean", "-xffd"]);
        }
    }
}
