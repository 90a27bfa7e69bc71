//! Runs a project's set-up and tests.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use muster_protocol::messages::{Commands, Task};
use muster_protocol::{CommitId, TaskKey, TreeId};

use super::checkout::Checkout;
use super::decoy::Revision;
use super::recipe::{self, Recipe};
use super::run::{Run, Verdict};
use super::trials::{Elsewhere, Trial};
use crate::git::worktree::Worktree;
use crate::machine::Place;
use crate::machine::Tenant;
use crate::shell::Ran;

pub struct Workshop<'a> {
    pub main: &'a Worktree,
    /// The folder of the hub's checkouts.
    pub pool: PathBuf,
    pub commands: Commands,
    /// `None` for the check of the base.
    pub task: Option<TaskKey>,
    pub port: Option<u16>,
    /// The other machine that runs the tests.
    pub elsewhere: Option<&'a Elsewhere>,
    /// For each command.
    pub timeout: Duration,
    /// What an earlier run installed from the same manifests may serve again.
    pub keeps_installed: bool,
}

/// A checkout whose set-up has been tried.
pub struct SetUp {
    pub checkout: Checkout,
    pub recipe: Recipe,
    /// What failed, and its output.
    pub failure: Option<String>,
}

impl Workshop<'_> {
    /// Sets up and tests a fresh checkout of `revision`. The set-up's output goes beside `log`.
    pub fn test(&self, revision: Revision, log: &Path) -> Result<Run> {
        if let Some(elsewhere) = self.elsewhere {
            let Self { commands, task, port, timeout, keeps_installed, .. } = self;
            let (tree, commit) = (TreeId::new(revision.tree), CommitId::new(revision.commit));
            let trial = Trial {
                task: *task,
                tree,
                commit,
                commands: commands.clone(),
                port: *port,
                timeout: *timeout,
                keeps_installed: *keeps_installed,
            };
            return elsewhere.test(self.main, trial, log);
        }
        let SetUp { checkout, recipe, failure } = self.set_up_fresh(revision, &log.with_extension("setup.log"))?;
        let (verdict, output) = match (failure, &recipe.test) {
            (Some(failure), _) => (Verdict::NotSetUp, failure),
            (None, None) => (Verdict::Passed, String::new()),
            (None, Some(command)) => match self.run(command, &checkout.path, log)? {
                Ran { passed: true, output, .. } => (Verdict::Passed, output),
                Ran { was_stopped: true, output, .. } => (Verdict::Stopped, output),
                Ran { output, .. } => (Verdict::Failed, output),
            },
        };
        Ok(Run { verdict, recipe, output })
    }

    /// The chosen commands, completed from the manifests in `folder`.
    pub fn recipe(&self, folder: &Path) -> Recipe {
        let Commands { package, setup_command, test_command } = &self.commands;
        let is_installed = |program: &str| self.main.shell.project_has(&self.main.path, program);
        let mut found = recipe::detect(folder, package, test_command.as_deref(), &is_installed);
        found.test = test_command.clone().or(found.test);
        match setup_command {
            Some(chosen) if Some(chosen) != found.setup.as_ref() => {
                Recipe { setup: Some(with_own_python(chosen)), test: found.test, ..Recipe::default() }
            }
            _ => found,
        }
    }

    /// A fresh checkout of `revision`, set up from its own manifests.
    pub fn set_up_fresh(&self, revision: Revision, log: &Path) -> Result<SetUp> {
        let checkout = Checkout::lease(self.main, &self.pool, revision)?;
        let recipe = self.recipe(&checkout.path);
        let reusable = recipe.setup.as_deref().filter(|_| recipe.installs_only);
        let mut failure = None;
        if !checkout.keep_installed_by(reusable.filter(|_| self.keeps_installed))? {
            checkout.outdate_cached_builds()?;
            failure = self.set_up(&recipe, &checkout.path, log)?;
            if let Some(command) = reusable.filter(|_| failure.is_none()) {
                checkout.note_installed_by(self.main, command)?;
            }
        }
        Ok(SetUp { checkout, recipe, failure })
    }

    /// Gives the cause and the output if it fails.
    pub fn set_up(&self, recipe: &Recipe, folder: &Path, log: &Path) -> Result<Option<String>> {
        let package = &self.commands.package;
        if !folder.join(package).is_dir() {
            return Ok(Some(format!(
                "There is no folder {package}. Check the set-up again, in the package to work on."
            )));
        }
        if !recipe.missing.is_empty() {
            let missing = recipe.missing.join("`, `");
            return Ok(Some(format!(
                "The project needs `{missing}`, which is not on your PATH. Install it, then retry."
            )));
        }
        let Some(command) = &recipe.setup else { return Ok(None) };
        let ran = self.run(command, folder, log)?;
        Ok((!ran.passed).then(|| format!("The set-up command `{command}` failed:\n{}", ran.output)))
    }

    pub fn run(&self, command: &str, folder: &Path, log: &Path) -> Result<Ran> {
        self.main.shell.unless_cancelled()?;
        let place = Place { root: &self.main.path, folder, package: &self.commands.package };
        let tenant = if folder.starts_with(&self.pool) { Tenant::Checker } else { Tenant::Editor };
        let mut env = vec![("MUSTER_TASK", self.task.map_or("base".into(), String::from))];
        env.extend(self.port.into_iter().flat_map(port_variables));
        self.main.shell.project_command(command, (place, tenant), &env, self.timeout, log)
    }
}

pub fn port_variables(port: u16) -> [(&'static str, String); 2] {
    [("PORT", port.to_string()), ("MUSTER_PORT_RANGE", format!("{port}-{}", port.saturating_add(Task::PORTS - 1)))]
}

/// A bare `pip install` would write to a Python that every tree shares. `.venv/bin` is first on PATH.
fn with_own_python(command: &str) -> String {
    let installs = ["pip install", "pip3 install"].iter().any(|words| command.contains(words));
    let has_own = ["venv", "virtualenv", "poetry ", "pipenv ", "conda "].iter().any(|word| command.contains(word));
    if installs && !has_own { format!("python3 -m venv .venv && {command}") } else { command.into() }
}
