//! A settings file that a harness reads only from the folder it works in.
//!
//! It never replaces the project's own. While it exists, git's local exclude file hides it, under a comment that also
//! names its content, so that the next launch knows one that a killed runner left. Any other content is not Muster's.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use muster_platform::placed_file::{PlacedFile, edit_excludes};
use muster_protocol::messages::Launch;

/// Dropping it removes the file.
pub struct ProjectFile {
    placed: PlacedFile,
    note: PathBuf,
    /// Locked, so that another agent in the folder does not take it for a leftover.
    held: Option<File>,
}

struct Exclusion {
    file: PathBuf,
    folder: PathBuf,
    pattern: String,
}

impl ProjectFile {
    /// Fails with [`io::ErrorKind::AlreadyExists`] if the project has such a file.
    pub fn place(launch: &Launch, relative: &str, content: &str) -> io::Result<Self> {
        let mut git = Command::new("git");
        git.current_dir(&launch.folder).env_clear().envs(&launch.env);
        Self::place_in(&launch.folder, git, &launch.paths.agent_dir(&launch.agent), relative, content)
    }

    fn place_in(folder: &Path, git: Command, agent_dir: &Path, relative: &str, content: &str) -> io::Result<Self> {
        let path = folder.join(relative);
        let exclusion = Exclusion::of(folder, git, relative);
        let found = fs::read_to_string(&path).unwrap_or_default();
        let is_leftover = match &exclusion {
            Some(exclusion) => {
                fs::read_to_string(&exclusion.file).is_ok_and(|text| text.contains(&exclusion.lines(&found)))
            }
            None => found == content,
        };
        // Behind a link the file would lie somewhere else, where the exclusion does not name it.
        let is_linked = path.parent().is_some_and(Path::is_symlink);
        if is_linked || (path.symlink_metadata().is_ok() && !is_leftover) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        if File::open(&path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))) {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another agent in this folder is using it"));
        }
        let hidden_by = exclusion.as_ref().map(|exclusion| (exclusion.file.clone(), exclusion.lines(content)));
        let placed = PlacedFile { path, content: content.into(), hidden_by };
        let mut file = Self { note: placed.note(agent_dir)?, placed, held: None };
        if let Some(exclusion) = &exclusion {
            edit_excludes(&exclusion.file, |text| {
                text.replace(&exclusion.lines(&found), "") + &exclusion.lines(content)
            })?;
        }
        file.placed.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&file.placed.path, content)?;
        file.held.insert(File::open(&file.placed.path)?).lock()?;
        Ok(file)
    }
}

impl Drop for ProjectFile {
    fn drop(&mut self) {
        self.placed.remove(&self.note);
    }
}

impl Exclusion {
    /// `None` outside a repository.
    fn of(folder: &Path, mut git: Command, relative: &str) -> Option<Self> {
        let output = git.args(["rev-parse", "--git-path", "info/exclude", "--show-prefix"]).output().ok()?;
        let output = String::from_utf8_lossy(&output.stdout);
        let (file, prefix) = output.trim_end_matches('\n').split_once('\n').unwrap_or((output.trim_end(), ""));
        (!file.is_empty()).then(|| Self {
            file: folder.join(file),
            folder: folder.into(),
            pattern: format!("/{prefix}{relative}"),
        })
    }

    fn lines(&self, content: &str) -> String {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(content);
        format!("\n# Muster's ({hash:x}), while an agent works in {:?}\n{}\n", self.folder, self.pattern)
    }
}

#[cfg(test)]
mod tests {
    use muster_kit::{World, run};

    use super::*;

    fn place(world: &World, content: &str) -> io::Result<ProjectFile> {
        ProjectFile::place_in(&world.repo(), world.command("git"), &world.data_dir(), ".agents/hooks.json", content)
    }

    fn leave_behind(file: ProjectFile) {
        file.held.as_ref().unwrap().unlock().unwrap();
        std::mem::forget(file);
    }

    #[test]
    fn it_is_hidden_from_git_and_leaves_no_trace_even_after_a_kill() {
        let world = World::builder().without_claude().without_origin().build();
        world.write(".git/info/exclude", "no-line-end");
        let first = place(&world, "first").unwrap();
        assert_eq!(place(&world, "second").err().map(|error| error.kind()), Some(io::ErrorKind::ResourceBusy));
        leave_behind(first);
        let placed = place(&world, "second").unwrap();
        assert_eq!(world.read(".agents/hooks.json"), "second");
        assert_eq!(run(world.command("git").args(["status", "--porcelain"])).ok().stdout, "");
        drop(placed);
        assert!(!world.repo().join(".agents").exists());
        assert_eq!(world.read(".git/info/exclude"), "no-line-end");
    }

    #[test]
    fn what_someone_else_wrote_in_its_place_stays() {
        let world = World::builder().without_claude().without_origin().build();
        let placed = place(&world, "ours").unwrap();
        world.write(".agents/hooks.json", "the agent's");
        drop(placed);
        assert_eq!(run(world.command("git").args(["status", "--porcelain"])).ok().stdout, "?? .agents/\n");

        fs::remove_file(world.repo().join(".agents/hooks.json")).unwrap();
        leave_behind(place(&world, "ours").unwrap());
        world.write(".agents/hooks.json", "from a merge");
        assert!(place(&world, "ours").is_err());
        assert_eq!(world.read(".agents/hooks.json"), "from a merge");
    }

    #[test]
    fn the_projects_own_file_stays() {
        let world = World::builder().without_claude().without_origin().build();
        world.write(".agents/hooks.json", "theirs");
        assert_eq!(place(&world, "ours").err().map(|error| error.kind()), Some(io::ErrorKind::AlreadyExists));
        assert_eq!(world.read(".agents/hooks.json"), "theirs");
    }
}
