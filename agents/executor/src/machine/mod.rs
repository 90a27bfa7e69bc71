//! The machine that work runs on: the user's environment, their programs, and the sandbox.

mod bubblewrap;
pub mod credentials;
pub mod entrance;
mod environment;
pub mod home;
mod isolation;
mod keys;
mod programs;
pub mod remedy;
mod sandbox;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use muster_harness::descriptor::Descriptor;
use muster_platform::sandbox::Sandbox;
use muster_protocol::Paths;

pub use self::bubblewrap::WITHOUT_SANDBOX;
use self::environment::Environment;
pub use self::environment::forge_variables;
pub use self::programs::{Program, programs};
pub use self::sandbox::{Containment, Tenant, cannot_make};

/// Gives the text at a dotted path in this machine's own configuration, such as `commands.git`.
pub type OwnSetting = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

pub struct Machine {
    pub paths: Paths,
    /// The program that runners, gateways and hooks are started as.
    pub muster: PathBuf,
    own_setting: OwnSetting,
    environment: Mutex<Arc<Environment>>,
    /// The bubblewrap that was last seen to work, and an empty sandbox of it.
    proven_sandbox: Mutex<Option<(PathBuf, Sandbox)>>,
}

/// Where a project's command or an agent works.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The user's own checkout.
    pub root: &'a Path,
    /// That checkout, or another of the project.
    pub folder: &'a Path,
    /// The part of a monorepo. Empty for the whole.
    pub package: &'a str,
}

/// Each lock guards a cache that is whole between any two statements, so a panic elsewhere leaves it usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Machine {
    pub fn new(paths: Paths, muster: PathBuf, variables: BTreeMap<String, String>, own_setting: OwnSetting) -> Self {
        let environment = Mutex::new(Arc::new(Environment::remembered(variables, &paths)));
        Self { paths, muster, own_setting, environment, proven_sandbox: Mutex::default() }
    }

    /// Takes over a newer environment of the user's. It blocks while their login shell is asked for its PATH.
    ///
    /// With `keep_logins`, a running team does not lose its login to a click on the app's icon.
    pub fn refresh(&self, mut variables: BTreeMap<String, String>, keep_logins: bool) {
        if keep_logins {
            self.environment().lend_logins(&mut variables);
        }
        // Each `muster say` refreshes, and a shell's profile can take a second.
        if !self.environment().is_fresh_copy_of(&variables) {
            self.take_environment(variables);
        }
    }

    /// Asks the login shell anew in any case.
    pub fn take_environment(&self, variables: BTreeMap<String, String>) {
        let environment = Environment::remembered(variables, &self.paths);
        environment.ask_login_shell();
        *lock(&self.environment) = Arc::new(environment);
    }

    /// The whole environment of a harness, and the names of the API keys that were kept out of it.
    pub fn harness_env(
        &self,
        harness: Option<&Descriptor>,
        passed: &[String],
    ) -> (BTreeMap<String, String>, Vec<String>) {
        keys::withhold(self.variables(), passed, harness)
    }

    /// A command in the user's environment, marked as started by the hub. It is killed when dropped.
    pub fn command(&self, program: impl AsRef<OsStr>) -> tokio::process::Command {
        self.command_in(program, self.variables())
    }

    /// One variable of the user's environment, such as the address of their D-Bus session.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.environment().get(name).map(Into::into)
    }

    /// The user's environment as the hub last got it.
    pub fn user_variables(&self) -> BTreeMap<String, String> {
        self.environment().as_given()
    }

    fn environment(&self) -> Arc<Environment> {
        lock(&self.environment).clone()
    }

    pub fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.environment().for_children();
        variables.extend(self.paths.variables().map(|(name, path)| (name.into(), path.to_string_lossy().into())));
        variables
    }

    pub fn command_in(
        &self,
        program: impl AsRef<OsStr>,
        variables: BTreeMap<String, String>,
    ) -> tokio::process::Command {
        let mut command = std::process::Command::new(program);
        command.env_clear().envs(variables).stdin(Stdio::null());
        muster_platform::process::mark(&mut command);
        let mut command = tokio::process::Command::from(command);
        command.kill_on_drop(true);
        command
    }
}
