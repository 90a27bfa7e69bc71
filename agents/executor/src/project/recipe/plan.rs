//! What each ecosystem's module is given and gives back.

use super::folder::Folder;
use super::shell;

pub struct Ecosystem {
    /// Any of these files makes a folder a package.
    pub package_files: &'static [&'static str],
    /// Lock files and settings that also decide what is installed.
    pub other_manifests: &'static [&'static str],
    /// Programs that the user has to install.
    pub tools: &'static [&'static str],
    /// Other programs by which a test command is known to belong here.
    pub runners: &'static [&'static str],
    pub plan: fn(&Folder, &Context) -> Option<Plan>,
    pub formatter: fn(&Folder) -> Option<String>,
}

impl Ecosystem {
    pub fn runs(&self, program: &str) -> bool {
        self.tools.contains(&program) || self.runners.contains(&program)
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The test command, if it is already chosen.
    pub test: Option<&'a str>,
    pub is_installed: &'a dyn Fn(&str) -> bool,
}

impl Context<'_> {
    pub fn test_mentions(&self, word: &str) -> bool {
        self.test.is_some_and(|test| shell::mentions(test, word))
    }
}

/// One ecosystem's part of a recipe.
#[derive(Default)]
pub struct Plan {
    pub setup: Option<String>,
    pub test: Option<String>,
    pub basis: Basis,
    pub programs: Vec<&'static str>,
    /// The set-up compiles or generates something from the project's sources.
    pub builds_sources: bool,
}

impl Plan {
    pub fn test_only(test: impl Into<String>, programs: &[&'static str]) -> Self {
        Self { test: Some(test.into()), programs: programs.to_vec(), ..Self::default() }
    }

    pub fn is_runnable(&self, context: &Context) -> bool {
        self.programs.iter().all(|program| (context.is_installed)(program))
    }
}

/// What a plan's test command rests on.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Basis {
    /// A manifest names the test runner, or the ecosystem has only one.
    #[default]
    Declared,
    /// There is a manifest, but the runner is guessed from the test files.
    Guessed,
    /// There are test files and no manifest.
    LooseFiles,
}
