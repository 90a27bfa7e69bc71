//! Chooses a project's package manager, and writes its commands.

use super::package::Package;
use crate::project::recipe::plan::Context;
use crate::project::recipe::shell::mentions;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Npm,
    Pnpm,
    YarnClassic,
    YarnBerry,
    Bun,
}

pub struct Manager {
    pub kind: Kind,
    is_locked: bool,
    /// Corepack fetches the version that `packageManager` names.
    uses_corepack: bool,
}

impl Manager {
    pub fn of(root: &Package, context: &Context) -> Self {
        let folder = &root.folder;
        let pinned = root.manifest["packageManager"].as_str().and_then(|field| field.split_once('@'));
        let is_berry = match pinned {
            Some(("yarn", version)) => !version.starts_with("1."),
            _ => folder.has(".yarnrc.yml") || folder.read("yarn.lock").contains("\n__metadata:"),
        };
        let kinds = [Kind::Pnpm, if is_berry { Kind::YarnBerry } else { Kind::YarnClassic }, Kind::Bun, Kind::Npm];
        let find = |applies: &dyn Fn(Kind) -> bool| kinds.into_iter().find(|kind| applies(*kind));
        let has_lock = |kind: Kind| kind.lock_files().iter().any(|file| folder.has(file) && !folder.ignores(file));
        let is_called = |kind: Kind| context.test_mentions(kind.program());
        let kind = find(&|kind| pinned.is_some_and(|(name, _)| name == kind.program()))
            .or_else(|| find(&|kind| has_lock(kind) && is_called(kind)))
            .or_else(|| find(&|kind| has_lock(kind) && (context.is_installed)(kind.program())))
            .or_else(|| find(&has_lock))
            .or_else(|| find(&|kind| folder.has_any(kind.settings_files())))
            .or_else(|| find(&is_called))
            .unwrap_or(Kind::Npm);

        let is_absent = !(context.is_installed)(kind.program());
        let corepack_helps = match kind {
            // The `yarn` on PATH is usually version 1, which starts a later one only through `yarnPath`.
            Kind::YarnBerry => is_absent || !folder.read(".yarnrc.yml").contains("yarnPath"),
            Kind::YarnClassic => is_absent,
            // Corepack puts no `pnpm` on PATH for the scripts that call it.
            Kind::Pnpm => is_absent && !root.scripts().any(|it| mentions(it, "pnpm") || mentions(it, "turbo")),
            Kind::Npm | Kind::Bun => false,
        };
        let uses_corepack = pinned.is_some() && corepack_helps && (context.is_installed)("corepack");
        Self { kind, is_locked: has_lock(kind), uses_corepack }
    }

    pub fn programs(&self) -> Vec<&'static str> {
        vec![if self.uses_corepack { "corepack" } else { self.kind.program() }]
    }

    /// An install that writes no lock file, and fails if the one that exists is out of date.
    pub fn install(&self) -> String {
        self.command(match (self.kind, self.is_locked) {
            (Kind::Npm, true) => "ci",
            (Kind::Npm, false) => "install --no-package-lock",
            (Kind::Pnpm | Kind::YarnClassic | Kind::Bun, true) => "install --frozen-lockfile",
            (Kind::Pnpm | Kind::YarnClassic, false) => "install --no-lockfile",
            (Kind::Bun, false) => "install --no-save",
            // Berry runs no script without a lock file, so this fails for a project that has none.
            (Kind::YarnBerry, _) => "install --immutable",
        })
    }

    pub fn run(&self, script: &str) -> String {
        // `bun test` is Bun's own runner, not the script.
        if script == "test" && self.kind != Kind::Bun {
            self.command("test")
        } else {
            self.command(&format!("run {script}"))
        }
    }

    /// Runs the script in each member of the workspace that has it. Yarn 1 fails at a member that lacks it.
    pub fn run_in_members(&self, script: &str) -> Option<String> {
        Some(self.command(&match self.kind {
            Kind::Npm => format!("run {script} --workspaces --if-present"),
            Kind::Pnpm => format!("-r run {script}"),
            Kind::YarnBerry => format!("workspaces foreach -At run {script}"),
            Kind::Bun => format!("run --filter '*' {script}"),
            Kind::YarnClassic => return None,
        }))
    }

    /// Runs a program that a dependency provides.
    pub fn exec(&self, command: &str) -> String {
        match self.kind {
            Kind::Npm => format!("npx {command}"),
            Kind::Pnpm => self.command(&format!("exec {command}")),
            Kind::YarnClassic | Kind::YarnBerry => self.command(command),
            Kind::Bun => format!("bunx {command}"),
        }
    }

    pub fn command(&self, arguments: &str) -> String {
        format!("{}{} {arguments}", if self.uses_corepack { "corepack " } else { "" }, self.kind.program())
    }
}

impl Kind {
    fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::YarnBerry => "yarn",
            Self::Bun => "bun",
        }
    }

    fn lock_files(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &["package-lock.json", "npm-shrinkwrap.json"],
            Self::Pnpm => &["pnpm-lock.yaml"],
            Self::YarnClassic | Self::YarnBerry => &["yarn.lock"],
            Self::Bun => &["bun.lock", "bun.lockb"],
        }
    }

    fn settings_files(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &[],
            Self::Pnpm => &["pnpm-workspace.yaml"],
            Self::YarnClassic | Self::YarnBerry => &[".yarnrc", ".yarnrc.yml"],
            Self::Bun => &["bunfig.toml"],
        }
    }
}
