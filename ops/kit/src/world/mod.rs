//! A scratch machine for one test: a home, a repository, the fakes, and an environment that leads nowhere else.

mod builder;
mod harness;
mod hosting;
mod packages;
mod processes;
mod product;
mod programs;
mod repository;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;
use tempfile::TempDir;
use toml_edit::{DocumentMut, TableLike};

pub use self::builder::WorldBuilder;
pub use self::harness::{Harness, Login};
use crate::{GitHub, Model, run, wait_until};

/// Dropping it ends its processes and removes its folder. Set `MUSTER_KEEP_WORLD` to keep the folder.
pub struct World {
    pub model: Model,
    pub github: GitHub,
    env: Mutex<BTreeMap<String, OsString>>,
    repo: Mutex<PathBuf>,
    root: TempDir,
}

impl World {
    /// Claude Code as a subscriber, `gh` logged in, and the sample repository on `main` with an `origin`.
    pub fn new() -> Self {
        Self::builder().build()
    }

    pub fn builder() -> WorldBuilder {
        WorldBuilder::default()
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    /// The only folder on PATH.
    pub fn bin_dir(&self) -> PathBuf {
        self.root().join("bin")
    }

    pub fn runtime_dir(&self) -> PathBuf {
        self.root().join("run")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.root().join("data")
    }

    /// What Muster keeps for the only workspace, such as `worktrees/t-1` or `runs/T-1`.
    #[track_caller]
    pub fn stored(&self, path: &str) -> PathBuf {
        let workspaces = || self.data_dir().join("workspaces").read_dir().ok()?.next()?.ok();
        crate::wait_until("a workspace's folder", workspaces).path().join(path)
    }

    pub fn config_dir(&self) -> PathBuf {
        self.root().join("config")
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_dir().join("config.toml")
    }

    /// The user's checkout, where commands run.
    pub fn repo(&self) -> PathBuf {
        self.repo.lock().clone()
    }

    /// Makes `folder` the [`Self::repo`] from now on, as `cd` would. A relative path starts at the present one.
    pub fn change_dir(&self, folder: impl AsRef<Path>) {
        self.repo.lock().push(folder);
    }

    /// The bare repository behind `origin` and the fake GitHub.
    pub fn origin(&self) -> PathBuf {
        self.root().join("origin.git")
    }

    /// The whole environment of a program in this world.
    pub fn env(&self) -> BTreeMap<String, OsString> {
        self.env.lock().clone()
    }

    /// Applies to programs started from now on.
    pub fn set_env(&self, name: &str, value: impl Into<OsString>) {
        self.env.lock().insert(name.into(), value.into());
    }

    pub fn remove_env(&self, name: &str) {
        self.env.lock().remove(name);
    }

    /// A command with this world's environment and no other, that runs in [`Self::repo`].
    /// A bare name is looked up on this world's PATH; for an agent CLI or `gh`, pass [`crate::pinned`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env()).current_dir(self.repo());
        command
    }

    /// Runs a shell script in the user's checkout and gives its stdout. Every command in it must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        run(self.command("sh").args(["-ec", script])).ok().stdout
    }

    /// Merges TOML into the user's `config.toml`, key by key.
    #[track_caller]
    pub fn add_config(&self, toml: &str) {
        let current = fs::read_to_string(self.config_file()).unwrap_or_default();
        let mut config: DocumentMut = current.parse().expect("valid TOML in config.toml");
        let addition: DocumentMut = toml.parse().expect("valid TOML");
        merge(config.as_table_mut(), addition.as_table());
        // A running hub must never read half a file.
        let draft = self.root().join("config.draft");
        self.write(&draft, &config.to_string());
        fs::rename(draft, self.config_file()).expect("a writable scratch folder");
    }

    /// Makes a folder, and adds it to what the sandbox may write. [`Self::root`] is among that already.
    #[track_caller]
    pub fn allow_writing(&self, folder: impl AsRef<Path>) {
        fs::create_dir_all(&folder).expect("a writable scratch folder");
        let config: DocumentMut = self.read(self.config_file()).parse().expect("valid TOML in config.toml");
        let earlier = config.get("sandbox").and_then(|sandbox| sandbox.get("writable")?.as_array());
        let mut writable = earlier.cloned().unwrap_or_default();
        writable.push(folder.as_ref().to_string_lossy().as_ref());
        self.add_config(&format!("[sandbox]\nwritable = {writable}\n"));
    }

    /// Writes a file and its folders. A relative path starts at [`Self::repo`].
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, content: &str) {
        let path = self.repo().join(path);
        fs::create_dir_all(path.parent().expect("a file's path")).expect("a writable scratch folder");
        fs::write(path, content).expect("a writable scratch folder");
    }

    /// A relative path starts at [`Self::repo`].
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.repo().join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Gives the file once it holds `text`. Until then it may be missing, as it is for a moment while git replaces it.
    #[track_caller]
    pub fn wait_for_text(&self, path: impl AsRef<Path>, text: &str) -> String {
        let path = self.repo().join(path);
        wait_until(&format!("{text:?} in {}", path.display()), || {
            fs::read_to_string(&path).ok().filter(|all| all.contains(text))
        })
    }
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.kill_processes();
        if std::env::var_os("MUSTER_KEEP_WORLD").is_some() {
            self.root.disable_cleanup(true);
            eprintln!("Kept {}", self.root().display());
        }
    }
}

fn merge(into: &mut dyn TableLike, addition: &dyn TableLike) {
    for (key, item) in addition.iter() {
        match (into.get_mut(key).and_then(|old| old.as_table_like_mut()), item.as_table_like()) {
            (Some(old), Some(new)) => merge(old, new),
            _ => drop(into.insert(key, item.clone())),
        }
    }
}
