//! Writes the command that fills a project's `.venv`.

use toml_edit::Item;

use super::project::Project;
use super::requirements::{included_file, name_of, read_file};
use super::sources::{Kind, Source, for_tests};
use crate::project::recipe::folder::Folder;
use crate::project::recipe::plan::Context;
use crate::project::recipe::shell::{self, quote, quote_path};
use crate::project::recipe::unique;

/// Only `uv sync` removes a dependency that the manifests have dropped, so the other installers start afresh.
const REMOVE_VENV: &str = "rm -rf .venv";

pub struct Install {
    pub command: Option<String>,
    pub program: &'static str,
    /// How a test command starts the environment's interpreter.
    pub python: &'static str,
}

impl Install {
    fn new(program: &'static str, commands: Vec<String>) -> Self {
        Self { command: shell::join(commands), program, python: "python3" }
    }
}

/// Installs the project with the tool that its lock file belongs to. `tools` are packages that the test command runs.
pub fn choose(project: &Project, tools: &[&str], context: &Context) -> Install {
    let folder = &project.folder;
    let is_locked_by = |file: &str| folder.has(file) && !folder.ignores(file);
    let prefers_poetry = context.test_mentions("poetry") || !(context.is_installed)("uv");
    match project.uv_root() {
        Some(root) if !(is_locked_by("poetry.lock") && prefers_poetry) => uv(project, &root, tools),
        _ if is_locked_by("poetry.lock") => poetry(project, tools),
        _ if is_locked_by("Pipfile.lock") && !project.is_installable() => pipenv(project, tools),
        // `uv sync` and `poetry install` would write a lock file.
        _ => pip(project, tools, context),
    }
}

fn uv(project: &Project, root: &Folder, tools: &[&str]) -> Install {
    // At a workspace's root, the members' tests run too.
    let members = project.uv_members();
    let projects = std::iter::once(project).chain(&members);
    let chosen: Vec<_> = projects.flat_map(|it| chosen_of(it, &[Kind::Runtime, Kind::Extra, Kind::Group])).collect();
    let pyproject = &project.pyproject;
    let is_default = |group: &str| match pyproject.get("tool.uv.default-groups") {
        Some(groups) => {
            groups.as_str() == Some("all") || pyproject.strings("tool.uv.default-groups").iter().any(|it| it == group)
        }
        None => group == "dev",
    };
    let mut sync = vec!["uv sync --locked".to_owned()];
    // A member's tests often rely on the root's development group.
    let is_member = *root != project.folder;
    if is_member || pyproject.has("tool.uv.workspace") {
        sync.push("--all-packages".to_owned());
    }
    for source in &chosen {
        match source.kind {
            Kind::Extra => sync.push(option("--extra", &source.name)),
            Kind::Group if !is_default(&source.name) => sync.push(option("--group", &source.name)),
            _ => {}
        }
    }
    let mut commands = vec![unique(sync).join(" ")];
    let root_project = is_member.then(|| Project::read(root));
    let by_default = project.sources.iter().filter(|source| source.kind == Kind::Group && is_default(&source.name));
    let from_root =
        root_project.iter().flat_map(|root| &root.sources).filter(|it| it.kind == Kind::Group && it.name == "dev");
    let installed: Vec<_> = chosen.into_iter().chain(by_default).chain(from_root).collect();
    commands.extend(install_undeclared("uv pip install", project, &installed, tools));
    // A workspace has one `.venv`, at its root, which need not be on PATH.
    Install { python: if is_member { "uv run --no-sync python" } else { "python3" }, ..Install::new("uv", commands) }
}

fn poetry(project: &Project, tools: &[&str]) -> Install {
    let is_optional = |source: &Source| {
        let groups = project.pyproject.get("tool.poetry.group");
        groups.and_then(|it| it.get(&source.name)?.get("optional")).and_then(Item::as_bool) == Some(true)
    };
    let is_group = |source: &Source| matches!(source.kind, Kind::Group | Kind::PoetryGroup);
    let mut installed = chosen_of(project, &[Kind::Runtime, Kind::Extra, Kind::Group, Kind::PoetryGroup]);
    let mut install = vec!["poetry install".to_owned()];
    for source in &installed {
        if source.kind == Kind::Extra {
            install.push(option("--extras", &source.name));
        } else if is_group(source) && is_optional(source) {
            install.push(option("--with", &source.name));
        }
    }
    installed.extend(project.sources.iter().filter(|source| is_group(source) && !is_optional(source)));
    let mut commands = vec![REMOVE_VENV.to_owned(), unique(install).join(" ")];
    commands.extend(install_undeclared(".venv/bin/pip install", project, &installed, tools));
    Install::new("poetry", commands)
}

fn pipenv(project: &Project, tools: &[&str]) -> Install {
    let mut commands = vec![REMOVE_VENV.to_owned(), "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev".to_owned()];
    let installed = chosen_of(project, &[Kind::Runtime, Kind::List]);
    commands.extend(install_undeclared(".venv/bin/pip install", project, &installed, tools));
    Install::new("pipenv", commands)
}

fn pip(project: &Project, tools: &[&str], context: &Context) -> Install {
    let chosen = for_tests(&project.sources.iter().collect::<Vec<_>>());
    let is_installable = project.is_installable();
    let mut wanted = Wanted::default();
    for source in &chosen {
        match source.kind {
            Kind::Runtime if is_installable => {}
            Kind::Extra if is_installable => wanted.extras.push(source.name.clone()),
            _ => wanted.add(source),
        }
    }
    wanted.extras.extend(tested_features(project));
    wanted.requirements.extend(undeclared_tools(project, &chosen, tools));

    // Only uv knows where `tool.uv.sources` sends a requirement.
    let needs_uv = project.pyproject.has("tool.uv.sources");
    let (program, create, install) = if needs_uv || (project.pyproject.has("tool.uv") && (context.is_installed)("uv")) {
        ("uv", "uv venv", "uv pip install")
    } else {
        ("python3", "python3 -m venv .venv", ".venv/bin/pip install")
    };
    let mut commands = wanted.commands(install, &project.folder, is_installable);
    if !commands.is_empty() || project.has_manifest() {
        commands.splice(0..0, [REMOVE_VENV.to_owned(), create.to_owned()]);
    }
    Install::new(program, commands)
}

/// The arguments of `pip install`.
#[derive(Default)]
struct Wanted {
    files: Vec<String>,
    extras: Vec<String>,
    requirements: Vec<String>,
}

impl Wanted {
    fn add(&mut self, source: &Source) {
        if source.kind == Kind::File {
            return self.files.push(source.name.clone());
        }
        for line in &source.requirements {
            if let Some(file) = included_file(line) {
                self.files.push(file.to_owned());
            } else if let Some(extras) = own_extras(line) {
                self.extras.push(extras);
            } else if !line.starts_with('-') && line != "." && !line.contains("%(") {
                self.requirements.push(line.clone());
            }
        }
    }

    fn commands(self, install: &str, folder: &Folder, with_project: bool) -> Vec<String> {
        let files = unique(self.files);
        let mut calls: Vec<_> = files.iter().map(|file| format!("-r {}", quote_path(file))).collect();
        // Once pip sees a hash, it demands one for everything in the same call.
        if !calls.is_empty() && !files.iter().flat_map(|it| read_file(folder, it)).any(|line| line.contains("--hash")) {
            calls = vec![calls.join(" ")];
        }
        // The project comes last, so that it replaces a released copy of itself that a file has brought in.
        let extras = unique(self.extras).join(",");
        let project = if extras.is_empty() { ".".to_owned() } else { format!(".[{extras}]") };
        let project = with_project.then(|| format!("-e {}", quote(&project)));
        let requirements = unique(self.requirements).into_iter().map(|requirement| quote(&requirement).into_owned());
        calls.push(project.into_iter().chain(requirements).collect::<Vec<_>>().join(" "));
        calls.into_iter().filter(|it| !it.is_empty()).map(|arguments| format!("{install} {arguments}")).collect()
    }
}

/// tox and Hatch also name the optional features that the tests import.
fn tested_features(project: &Project) -> Vec<String> {
    let environments = project.sources.iter().filter(|source| source.kind == Kind::Environment);
    environments.flat_map(|it| &it.requirements).filter_map(|line| own_extras(line)).collect()
}

/// The extras in a line such as `-e .[cli,test]`.
fn own_extras(line: &str) -> Option<String> {
    Some(line.trim_start_matches("-e").trim().strip_prefix(".[")?.trim_end_matches(']').to_owned())
}

fn chosen_of<'a>(project: &'a Project, kinds: &[Kind]) -> Vec<&'a Source> {
    let sources: Vec<_> = project.sources.iter().filter(|source| kinds.contains(&source.kind)).collect();
    let (mut chosen, features) = (for_tests(&sources), tested_features(project).join(","));
    chosen
        .extend(sources.iter().filter(|it| it.kind == Kind::Extra && features.split(',').any(|name| name == it.name)));
    chosen
}

/// Installs what the tests need and the lock file leaves out.
fn install_undeclared(install: &str, project: &Project, installed: &[&Source], tools: &[&str]) -> Vec<String> {
    let mut wanted = Wanted::default();
    let mut installed = installed.to_vec();
    if tools.contains(&"pytest") && !installed.iter().any(|source| source.has_pytest()) {
        let unlocked = chosen_of(project, &[Kind::File, Kind::List, Kind::Environment]);
        for source in unlocked.into_iter().filter(|source| source.has_pytest()) {
            wanted.add(source);
            installed.push(source);
        }
    }
    wanted.requirements.extend(undeclared_tools(project, &installed, tools));
    wanted.commands(install, &project.folder, false)
}

/// The tools, and the plugins that pytest's settings rely on, that no installed list names.
fn undeclared_tools(project: &Project, installed: &[&Source], tools: &[&str]) -> Vec<String> {
    let mut needed = tools.to_vec();
    if tools.contains(&"pytest") {
        let settings = project.pytest_settings();
        let plugins = [
            ("--cov", "pytest-cov"),
            ("asyncio_mode", "pytest-asyncio"),
            ("DJANGO_SETTINGS_MODULE =", "pytest-django"),
        ];
        needed.extend(plugins.into_iter().filter(|(sign, _)| settings.contains(sign)).map(|(_, plugin)| plugin));
    }
    let own_name = project.pyproject.get("project.name").and_then(Item::as_str).map(name_of);
    needed.retain(|tool| own_name.as_deref() != Some(tool));
    needed
        .retain(|tool| !installed.iter().any(|source| source.has(tool) || (*tool == "pytest" && source.has_pytest())));
    needed.into_iter().map(str::to_owned).collect()
}

fn option(name: &str, value: &str) -> String {
    format!("{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quote(value))
}
