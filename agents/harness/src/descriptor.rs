//! All that the rest of Muster knows of a harness.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::login::{Evidence, Login};

pub type Variables = BTreeMap<String, String>;

/// Lowest first.
pub const EFFORTS: &[&str] = &["low", "medium", "high", "xhigh", "max", "ultra"];
pub const SOME_TOOL_RULES: &str =
    "Of allowed_tools and disallowed_tools, only Bash, Bash(…), Edit, Write, WebFetch and WebSearch apply.";

pub struct Descriptor {
    pub id: &'static str,
    pub title: &'static str,
    /// What else people call it, in lower case and without dashes.
    pub aliases: &'static [&'static str],
    /// Its key under `[commands]`.
    pub command: &'static str,
    pub executable: &'static str,
    pub install: Install,
    /// The oldest version that is known to work. Empty if none is.
    pub oldest: &'static str,
    /// Empty leaves the choice to the harness.
    pub default_model: &'static str,
    pub models: &'static [&'static str],
    pub efforts: &'static [&'static str],
    /// The efforts of a model that has fewer.
    pub efforts_of: fn(&str) -> Option<&'static [&'static str]>,
    /// Its models' names end in their effort.
    pub has_effort_in_model: bool,
    /// What it cannot do, a sentence each.
    pub limits: &'static [&'static str],
    /// The arguments that make it tell of its login, if it has any. `login` reads the answer.
    pub login_question: &'static [&'static str],
    pub login: fn(&Evidence) -> Login,
    /// A variable that holds its subscription's login, and that no other program gets.
    pub login_variable: Option<&'static str>,
    /// Where its requests go, if that can be told from outside.
    pub address: fn(&Variables) -> Option<String>,
    /// It says what its calls cost, at least for models whose price it knows.
    pub reports_cost: bool,
    /// It takes a message in the middle of a turn.
    pub joins_turn: bool,
    /// What it lacks for `muster attach`, if anything.
    pub terminal: Result<(), &'static str>,
    /// It finds a conversation again from another folder than the one in which that began.
    pub resumes_in_any_folder: bool,
    pub state: &'static [StateFolder],
    /// What else of the home folder it reads.
    pub beside_state: &'static [&'static str],
    #[cfg(feature = "adapters")]
    pub adapter: crate::adapter::Constructor,
}

/// The lowest `count` of `EFFORTS`.
pub const fn efforts(count: usize) -> &'static [&'static str] {
    EFFORTS.split_at(count).0
}

#[derive(Clone, Copy)]
pub enum Install {
    Npm(&'static str),
    /// The package's name for apt, dnf and brew, then for pacman.
    System(&'static str, &'static str),
    /// The address of its maker's install script.
    Script(&'static str),
    Page(&'static str),
}

/// A folder of the harness's. In the sandbox each agent has one of its own there, with these parts of the user's.
pub struct StateFolder {
    /// The variable that moves the folder above it, and where that usually is in the home folder.
    pub base: (&'static str, &'static str),
    pub name: &'static str,
    /// What the harness runs or obeys, which an agent can only read.
    pub settings: &'static str,
    /// JSON files that an agent gets a copy of. Only refreshed tokens go back.
    pub logins: &'static str,
}

impl StateFolder {
    pub fn path(&self, variables: &Variables) -> Option<PathBuf> {
        let named = |name| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let base = named(self.base.0).or_else(|| Some(named("HOME")?.join(self.base.1)))?;
        Some(base.join(self.name).components().collect())
    }
}

pub const DATA: (&str, &str) = ("XDG_DATA_HOME", ".local/share");
pub const STATE: (&str, &str) = ("XDG_STATE_HOME", ".local/state");
pub const CONFIG: (&str, &str) = ("XDG_CONFIG_HOME", ".config");
