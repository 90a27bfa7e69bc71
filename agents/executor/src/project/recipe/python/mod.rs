//! Python projects, each installed into a `.venv` of its own.

mod install;
mod project;
mod requirements;
mod runner;
mod sources;

use super::folder::Folder;
use super::plan::{Basis, Context, Ecosystem, Plan};
use project::Project;
pub use requirements::is_requirements_file;
use runner::Runner;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    package_files: &[
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "manage.py",
        "Pipfile",
        "pytest.ini",
        "requirements.txt",
    ],
    other_manifests: &[
        "uv.lock",
        "uv.toml",
        "poetry.lock",
        "poetry.toml",
        "Pipfile.lock",
        "tox.ini",
        ".python-version",
    ],
    tools: &["uv", "poetry", "pipenv"],
    runners: &["python", "python3", "pytest", "py.test", "coverage", "tox", "nox", "mypy", "ruff", "manage.py"],
    plan,
    formatter,
};

/// Whether `program` gets the project's packages only from a `.venv` that is on PATH.
pub fn needs_venv_on_path(program: &str) -> bool {
    ECOSYSTEM.runners.contains(&program)
}

fn plan(folder: &Folder, context: &Context) -> Option<Plan> {
    let project = Project::read(folder);
    let runner = Runner::of(&project);
    let basis = if project.declares_pytest() || runner == Some(Runner::Django) {
        Basis::Declared
    } else if project.has_manifest() {
        Basis::Guessed
    } else {
        Basis::LooseFiles
    };

    let mut tools: Vec<_> =
        ["pytest", "coverage", "tox", "nox"].into_iter().filter(|it| context.test_mentions(it)).collect();
    let names_other_runner = ["unittest", "manage"].iter().any(|word| context.test_mentions(word));
    let is_hunch = basis == Basis::LooseFiles && context.test.is_some();
    if runner == Some(Runner::Pytest) && tools.is_empty() && !names_other_runner && !is_hunch {
        tools.push("pytest");
    }
    if runner.is_none() && basis == Basis::LooseFiles && tools.is_empty() {
        return None;
    }
    let install = install::choose(&project, &tools, context);
    Some(Plan {
        setup: install.command,
        test: runner.map(|runner| format!("{} {}", install.python, runner.arguments())),
        basis,
        programs: vec![install.program],
        builds_sources: project.installs_copies() || project.uv_members().iter().any(Project::has_extension),
    })
}

fn formatter(folder: &Folder) -> Option<String> {
    folder
        .ancestors()
        .find_map(|folder| {
            let pyproject = folder.toml("pyproject.toml");
            let hooks = folder.read(".pre-commit-config.yaml");
            let has_ruff = pyproject.has("tool.ruff") || folder.has_any(&["ruff.toml", ".ruff.toml"]);
            let has_black = pyproject.has("tool.black") || hooks.contains("id: black");
            // Many projects lint with Ruff and format with Black.
            if hooks.contains("id: ruff-format") || pyproject.has("tool.ruff.format") || (has_ruff && !has_black) {
                Some("ruff format".to_owned())
            } else {
                has_black.then(|| "black .".to_owned())
            }
        })
        .filter(|_| folder.has_any(ECOSYSTEM.package_files))
}
