//! Finds the programs that Muster runs: `[commands]`, then PATH, then the login shell's PATH, then `~/.local/bin`.

use muster_protocol::paths::expand_home;
use std::path::{Path, PathBuf};

use muster_harness::BUILT_IN;
use muster_harness::descriptor::{Descriptor, Install};
use muster_protocol::{Code, Harness, Refusal};

use super::Machine;

#[derive(Clone, Debug, PartialEq)]
pub struct HarnessProgram {
    pub path: PathBuf,
    /// Set for an ACP agent that the user named: the arguments that start it.
    pub acp_arguments: Option<Vec<String>>,
}

#[derive(Clone, Copy)]
pub struct Program {
    /// The name of its check in `muster doctor`.
    pub check: &'static str,
    /// Its key under `[commands]`.
    pub name: &'static str,
    pub title: &'static str,
    /// The oldest version that has all that Muster uses.
    pub oldest: &'static str,
    executable: &'static str,
    install: Install,
}

/// git, the harnesses, and then the programs that Muster can do without.
pub fn programs() -> impl Iterator<Item = Program> {
    let tool = |check, name, title, oldest, install| Program { check, name, title, oldest, executable: name, install };
    let harnesses = BUILT_IN.iter().map(|&Descriptor { id, command, title, oldest, executable, install, .. }| {
        Program { oldest, check: id, name: command, title, executable, install }
    });
    [tool("git", "git", "git", "2.38", Install::System("git", "git"))].into_iter().chain(harnesses).chain([
        tool("gh", "gh", "GitHub CLI", "2.13", Install::System("gh", "github-cli")),
        tool("glab", "glab", "GitLab CLI", "", Install::System("glab", "glab")),
        tool("sandbox", "bwrap", "The sandbox (bubblewrap)", "0.5", Install::System("bubblewrap", "bubblewrap")),
        tool("rtk", "rtk", "rtk", "", Install::Page("https://github.com/rtk-ai/rtk")),
    ])
}

impl Machine {
    /// The path of `git`, `gh`, `rtk` or another key of `[commands]`.
    pub fn program(&self, name: &str) -> Result<PathBuf, Refusal> {
        self.asking_if_missing(|| self.find_program(name))
    }

    /// Muster itself, and each program that `[commands]` names.
    pub(super) fn set_programs(&self) -> impl Iterator<Item = PathBuf> {
        let set =
            programs().filter_map(|program| self.locate(&(self.own_setting)(&format!("commands.{}", program.name))?));
        set.chain([self.muster.clone()])
    }

    pub fn harness(&self, harness: &Harness) -> Result<HarnessProgram, Refusal> {
        self.asking_if_missing(|| self.harness_without_asking(harness))
    }

    /// The login shell's PATH may have grown since it was remembered.
    fn asking_if_missing<T>(&self, find: impl Fn() -> Result<T, Refusal>) -> Result<T, Refusal> {
        find().or_else(|missing| match missing.code {
            Code::NotFound if self.environment().ask_login_shell().is_some() => find(),
            _ => Err(missing),
        })
    }

    pub fn harness_without_asking(&self, harness: &Harness) -> Result<HarnessProgram, Refusal> {
        if let Some(known) = muster_harness::built_in(harness.as_str()) {
            return Ok(HarnessProgram { path: self.find_program(known.command)?, acp_arguments: None });
        }
        let key = format!("harnesses.{harness}.command");
        let hint = format!(
            "Set `{key}` in {} to the command line that starts it in ACP mode.",
            self.paths.config_file().display()
        );
        let words = (self.own_setting)(&key).and_then(|line| shell_words::split(&line).ok()).unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else {
            return Err(Refusal::new(Code::Invalid, format!("There is no command for the harness {harness}."), hint));
        };
        let missing = || Refusal::new(Code::NotFound, format!("{harness} is not installed: no {program} found."), hint);
        Ok(HarnessProgram { path: self.locate(program).ok_or_else(missing)?, acp_arguments: Some(arguments.into()) })
    }

    fn find_program(&self, name: &str) -> Result<PathBuf, Refusal> {
        let known = programs().find(|program| program.name == name);
        let (title, executable) = known.map_or((name, name), |program| (program.title, program.executable));
        let file = self.paths.config_file().display().to_string();
        let advice = || known.map_or(format!("Install {name}"), |program| self.install_advice(&program));
        if let Some(set) = (self.own_setting)(&format!("commands.{name}")) {
            return self.locate(&set).ok_or_else(|| {
                let message = format!("{title} was not found: `commands.{name}` is {set}, which is not a program.");
                let hint = format!("Correct or remove that line in {file}. If it is not installed: {}.", advice());
                Refusal::new(Code::Invalid, message, hint)
            });
        }
        // Installers put programs there whether or not it is on PATH. For rtk it comes first.
        let mut places = [executable.to_owned(), format!("~/.local/bin/{executable}")];
        if name == "rtk" {
            places.reverse();
        }
        places.iter().find_map(|place| self.locate(place)).ok_or_else(|| {
            let message = format!("{title} is not installed: `{executable}` is not on your PATH.");
            Refusal::new(Code::NotFound, message, format!("{}, or set `commands.{name}` in {file}.", advice()))
        })
    }

    /// A bare name is looked for on PATH. A relative path starts at the folder of the user's configuration.
    pub fn locate(&self, program: &str) -> Option<PathBuf> {
        let environment = self.environment();
        let program = expand_home(program, environment.get("HOME"));
        let is_bare = program.components().count() == 1;
        which::which_in(program, is_bare.then(|| environment.search_path().join(":")), &self.paths.config).ok()
    }

    fn install_advice(&self, program: &Program) -> String {
        match (self.install_command(program), &program.install) {
            (Some(command), _) => format!("Install it with `{}`", command.replace("pkexec", "sudo")),
            (None, Install::Npm(package)) => format!("Install Node.js, then run `npm install -g {package}`"),
            (None, Install::System(package, _)) => format!("Install the package {package}"),
            (None, Install::Script(page) | Install::Page(page)) => format!("Install it from {page}"),
        }
    }

    /// A shell command that installs the program on this machine, if there is one.
    pub fn install_command(&self, program: &Program) -> Option<String> {
        let has = |name: &str| self.locate(name).is_some();
        match program.install {
            Install::Npm(package) => {
                // A Node.js from the distribution keeps its global packages where only root may write.
                let is_systems = self.locate("npm")?.parent().is_some_and(|folder| folder == Path::new("/usr/bin"));
                Some(format!("npm install -g {}{package}", if is_systems { "--prefix ~/.local " } else { "" }))
            }
            Install::System(package, for_pacman) => {
                // The hub has no terminal in which sudo could ask for a password.
                let as_root = if has("pkexec") { "pkexec" } else { "sudo" };
                let commands = [
                    ("brew", format!("brew install {package}")),
                    ("apt-get", format!("{as_root} apt-get install -y {package}")),
                    ("dnf", format!("{as_root} dnf install -y {package}")),
                    ("pacman", format!("{as_root} pacman -S --noconfirm {for_pacman}")),
                ];
                commands.into_iter().find(|(manager, _)| has(manager)).map(|(_, command)| command)
            }
            Install::Script(address) => has("curl").then(|| format!("curl -fsSL {address} | bash")),
            Install::Page(_) => None,
        }
    }
}
