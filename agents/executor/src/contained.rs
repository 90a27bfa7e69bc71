//! Has git's hooks, filters and merge drivers run in the sandbox, while git itself stays outside with the user's keys.
//!
//! git is told to start them as `muster contained`, which reads the sandbox from a file.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use git2::Repository;
use muster_platform::disk;
use muster_platform::sandbox::Mount;
use tempfile::TempDir;

use crate::machine::Containment;
pub use crate::machine::entrance::COMMAND;
use crate::project::decoy::{self, Revision};

/// `muster contained run|hook DESCRIPTION PROGRAM [ARGUMENT…]`
pub fn main() -> ExitCode {
    enter(&std::env::args_os().skip(2).collect::<Vec<_>>()).unwrap_or_else(|error| {
        eprintln!("Muster could not run this in its sandbox: {error:#}");
        ExitCode::FAILURE
    })
}

fn enter(arguments: &[OsString]) -> Result<ExitCode> {
    let [kind, description, program, arguments @ ..] = arguments else { bail!("It is started by the hub's git.") };
    let containment: Containment = serde_json::from_slice(&fs::read(description)?)?;
    let mut command = Command::new(program);
    command.current_dir(std::env::current_dir()?);
    if kind == "hook" {
        let scratch = TempDir::new_in(Path::new(description).parent().context("It has no folder.")?)?;
        return run_hook(containment, command, arguments, scratch.path());
    }
    command.args(arguments);
    Err(containment.command(command).exec().into())
}

/// The hook gets a throwaway repository, so that it can stage and stash. Only its edits to the worktree's files and to
/// the commit message last.
fn run_hook(
    mut containment: Containment,
    mut command: Command,
    arguments: &[OsString],
    scratch: &Path,
) -> Result<ExitCode> {
    let (folder, git_dir) = (std::env::current_dir()?, scratch.join("repository/.git"));
    let real = Repository::open(&folder)?;
    imitate(&real, &scratch.join("repository"))?;
    fs::write(scratch.join("link"), format!("gitdir: {}\n", git_dir.display()))?;
    if let Some(sandbox) = &mut containment.sandbox {
        sandbox.set(&git_dir, Mount::Writable);
        sandbox.replace(&folder.join(".git"), scratch.join("link"), Mount::ReadOnly);
    }
    let is_message = |path: &&Path| path.starts_with(real.path()) && path.is_file();
    let (message, copy) = (arguments.first().map(Path::new).filter(is_message), git_dir.join("COMMIT_EDITMSG"));
    if let Some(message) = message {
        fs::copy(message, &copy)?;
        command.arg(&copy);
    }
    let is_about_the_commit = |name: &str| name.starts_with("GIT_AUTHOR_") || name == "GIT_EDITOR";
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_about_the_commit)));
    command.args(&arguments[usize::from(message.is_some())..]);
    let passed = containment.command(command).status()?.success();
    if let Some(message) = message.filter(|_| copy.symlink_metadata().is_ok_and(|it| it.is_file())) {
        fs::write(message, fs::read(&copy)?)?;
    }
    if !passed {
        eprintln!(
            "[The hook ran in Muster's sandbox. If it needs a file of yours, add that to `[sandbox] readable`. Only \
             your own OK can let a hook run as you.]"
        );
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn imitate(real: &Repository, folder: &Path) -> Result<()> {
    let (head, git_dir) = (real.head()?, folder.join(".git"));
    let commit = head.peel_to_commit()?;
    fs::create_dir(folder)?;
    decoy::make(real, folder, Revision { tree: commit.tree_id(), commit: commit.id() }, &real.path().join("index"))?;
    let decoy = Repository::open(folder)?;
    decoy.reference(head.name()?, commit.id(), true, "")?;
    decoy.set_head(head.name()?)?;
    // Inside, that file has no credentials.
    decoy.config()?.set_str("include.path", &real.commondir().join("config").to_string_lossy())?;
    fs::create_dir_all(git_dir.join("info"))?;
    let is_state = |name: &str| name.starts_with("MERGE_") || name.starts_with("sharedindex.");
    let own = disk::entries(real.path()).into_iter().filter_map(|it| Some(it.file_name()?.to_str()?.to_owned()));
    let own = own.filter(|name| is_state(name)).map(|name| (real.path().join(&name), name));
    for (file, name) in own.chain([(real.commondir().join("info/exclude"), "info/exclude".into())]) {
        file.is_file().then(|| fs::copy(&file, git_dir.join(name))).transpose()?;
    }
    Ok(())
}
