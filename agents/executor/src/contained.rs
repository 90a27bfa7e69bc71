//! Has git's hooks, filters and merge drivers run in the sandbox, while git itself stays outside with the user's keys.
//!
//! git is told to start them as `muster contained`, which reads the sandbox from a file.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use git2::Repository;
use muster_platform::disk;
use muster_platform::sandbox::Mount;
use tempfile::{NamedTempFile, TempDir};

use crate::machine::{Containment, Machine};
use crate::project::decoy::{self, Revision};

/// The first argument of `muster` that leads to [`main`].
pub const COMMAND: &str = "contained";
/// The keys of git's configuration that hold a command line.
pub const DRIVER_KEYS: &str = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|hook\..*\.command)$";
/// These need the user's keys, and run nothing from the project.
const TRUSTED_DRIVERS: [&str; 2] = ["git-lfs", "git-crypt"];

/// A sandbox that can be entered for as long as this lives.
pub struct Entrance {
    muster: PathBuf,
    description: NamedTempFile,
}

impl Entrance {
    pub fn to(containment: &Containment, machine: &Machine) -> Result<Self> {
        let mut description = NamedTempFile::new_in(machine.sandbox_folder()?)?;
        description.write_all(&serde_json::to_vec(containment)?)?;
        Ok(Self { muster: machine.muster.clone(), description })
    }

    fn line(&self, kind: &str, words: &[&str]) -> String {
        let (muster, description) = (self.muster.to_string_lossy(), self.description.path().to_string_lossy());
        shell_words::join([&muster, COMMAND, kind, &description].iter().chain(words))
    }

    pub fn hook_line(&self, hook: &str) -> String {
        self.line("hook", &[hook])
    }

    /// git fills in `%f` and the like before a shell reads the line, so they go in as arguments, outside any quotes.
    pub fn driver_line(&self, original: &str) -> String {
        let places = ["%f", "%O", "%A", "%B", "%L", "%P", "%S", "%X", "%Y"];
        let used: Vec<_> = places.into_iter().filter(|place| original.contains(place)).collect();
        let numbered = used.iter().zip(1..).fold(original.to_owned(), |line, (place, number)| {
            let argument = format!("\"${number}\"");
            line.replace(&format!("\"{place}\""), &argument)
                .replace(&format!("'{place}'"), &argument)
                .replace(place, &argument)
        });
        format!("{} {}", self.line("run", &["/bin/sh", "-c", &numbered, "sh"]), used.join(" "))
    }
}

pub fn is_trusted_driver(line: &str) -> bool {
    let words = shell_words::split(line).unwrap_or_default();
    let program = words.first().map(Path::new).filter(|it| it.is_absolute() || it.iter().count() == 1);
    program.is_some_and(|program| TRUSTED_DRIVERS.iter().any(|name| program.ends_with(name)))
        && !line.contains([';', '|', '&'])
}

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
    command.args(&arguments[usize::from(message.is_some())..]);
    let passed = containment.command(command).status()?.success();
    if let Some(message) = message.filter(|_| copy.symlink_metadata().is_ok_and(|it| it.is_file())) {
        fs::write(message, fs::read(&copy)?)?;
    }
    if !passed {
        eprintln!(
            "[The hook ran in Muster's sandbox, since you have not given your own OK for this change. With your OK it \
             runs as you. `[sandbox] readable` shows it more.]"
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
