//! Works out how a project is set up and tested, from its files alone.
//!
//! Each ecosystem's module makes a `Plan` for one folder. This module chooses among the plans and joins them.

mod folder;
mod go;
mod jvm;
mod node;
mod plan;
mod python;
mod ruby;
mod rust;
mod shell;
mod task_runner;
#[cfg(test)]
mod tests;

use std::path::Path;

use folder::Folder;
use plan::{Basis, Context, Ecosystem, Plan};
pub use python::is_requirements_file;
use shell::Call;

const ECOSYSTEMS: [&Ecosystem; 6] =
    [&rust::ECOSYSTEM, &node::ECOSYSTEM, &python::ECOSYSTEM, &go::ECOSYSTEM, &jvm::ECOSYSTEM, &ruby::ECOSYSTEM];

/// Shell lines that run in the package's folder.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Recipe {
    pub setup: Option<String>,
    pub test: Option<String>,
    /// Programs that the commands need and that are not installed.
    pub missing: Vec<String>,
    /// The set-up builds nothing from the project's sources, so its result holds until a manifest changes.
    pub installs_only: bool,
}

/// The recipe for `package`, which is empty for the root. `test` is the test command that the user configured.
pub fn detect(checkout: &Path, package: &str, test: Option<&str>, is_installed: &dyn Fn(&str) -> bool) -> Recipe {
    let folder = Folder::root(checkout).child(package);
    let context = Context { test, is_installed };
    let plans = match test {
        Some(test) => plans_for_command(&folder, test, &context),
        None => usual_plans(&folder, &context),
    };
    let programs = plans.iter().flat_map(|plan| &plan.programs);
    Recipe {
        setup: shell::join(unique(plans.iter().flat_map(|plan| plan.setup.clone()))),
        test: test.map(str::to_owned).or_else(|| shell::join(plans.iter().flat_map(|plan| plan.test.clone()))),
        missing: unique(programs.filter(|program| !is_installed(program)).map(|program| (*program).to_owned())),
        installs_only: !plans.iter().any(|plan| plan.setup.is_some() && plan.builds_sources),
    }
}

/// The nearest package with tests of its own that holds `folder`, as a path from `checkout`. Empty for the root.
pub fn package_of(checkout: &Path, folder: &Path) -> String {
    let root = Folder::root(checkout);
    let Some(start) = root.locate(folder) else { return String::new() };
    let context = Context { test: None, is_installed: &|_| true };
    let has_tests = |folder: &Folder| usual_plans(folder, &context).iter().any(|plan| plan.test.is_some());
    let is_package = |folder: &Folder| {
        let is_test_folder = folder.path().split('/').any(|part| part == "test" || part == "tests");
        !is_test_folder && ECOSYSTEMS.iter().any(|ecosystem| folder.has_any(ecosystem.package_files))
    };
    let candidates: Vec<_> = start.ancestors().filter(|folder| !folder.is_third_party()).collect();
    let package = candidates.iter().find(|folder| (folder.is_root() || is_package(folder)) && has_tests(folder));
    // A Makefile in a subfolder is usually a part of the build above it, so it counts only if nothing else does.
    let package = package.or_else(|| candidates.iter().rfind(|folder| task_runner::plan(folder).is_some()));
    package.map_or_else(String::new, |folder| folder.path().to_owned())
}

/// The package that holds `folder`, if it has tests of its own in an ecosystem that `test` does not run.
pub fn package_left_out(checkout: &Path, folder: &Path, test: &str) -> Option<String> {
    let package = Folder::root(checkout).child(&package_of(checkout, folder));
    let context = Context { test: None, is_installed: &|_| true };
    let ecosystem_of =
        |call: &Call| ECOSYSTEMS.iter().find(|it| it.runs(call.program.rsplit('/').next().unwrap_or_default()));
    // A script or a Makefile may run anything.
    let run: Vec<_> = shell::calls(test).iter().map(ecosystem_of).collect::<Option<_>>()?;
    let has_tests = |it: &Ecosystem| (it.plan)(&package, &context).is_some_and(|plan| plan.test.is_some());
    let is_left_out = !package.is_root() && !run.is_empty() && !run.iter().any(|ecosystem| has_tests(ecosystem));
    is_left_out.then(|| package.path().to_owned())
}

/// Whether a change to the file at `path`, from the checkout's root, can change what a set-up installs.
pub fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_listed = |it: &&Ecosystem| it.package_files.contains(&name) || it.other_manifests.contains(&name);
    ECOSYSTEMS.iter().any(is_listed)
        || is_requirements_file(path)
        || node::is_patch(path)
        || name.ends_with(".gemspec")
        || name.ends_with(".prisma")
}

/// The commands that format the package's code, for the formatters that the project has chosen.
pub fn formatters(checkout: &Path, package: &str) -> Vec<String> {
    let folder = Folder::root(checkout).child(package);
    let mut commands: Vec<_> = match task_runner::formatter(&folder) {
        Some(command) => vec![command],
        None => ECOSYSTEMS.iter().filter_map(|ecosystem| (ecosystem.formatter)(&folder)).collect(),
    };
    if Folder::root(checkout).has(".pre-commit-config.yaml") {
        commands.push("pre-commit run --all-files".to_owned());
    }
    commands
}

fn usual_plans(folder: &Folder, context: &Context) -> Vec<Plan> {
    let mut plans: Vec<_> = ECOSYSTEMS.iter().filter_map(|ecosystem| (ecosystem.plan)(folder, context)).collect();
    if plans.iter().any(|plan| plan.test.is_some() && plan.basis == Basis::Declared) {
        plans.retain(|plan| plan.test.is_some() && plan.basis != Basis::LooseFiles);
    } else if let Some(runner) = task_runner::plan(folder) {
        plans = setups_for_any_command(folder, &Context { test: runner.test.as_deref(), ..*context });
        plans.push(runner);
    } else if plans.iter().any(|plan| plan.test.is_some()) {
        plans.retain(|plan| plan.test.is_some());
    } else {
        plans.retain(|plan| plan.is_runnable(context));
    }
    plans
}

/// The plans of the ecosystems whose programs `test` calls.
fn plans_for_command(folder: &Folder, test: &str, context: &Context) -> Vec<Plan> {
    let mut plans = Vec::new();
    for call in shell::calls(test) {
        let name = call.program.rsplit('/').next().unwrap_or_default();
        match ECOSYSTEMS.iter().find(|ecosystem| ecosystem.runs(name)) {
            Some(ecosystem) => plans.extend(plan_for_call(ecosystem, folder, &call, context)),
            None => plans.extend(setups_for_any_command(folder, context)),
        }
        let tools = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.tools).chain(task_runner::TOOLS);
        plans.push(Plan { programs: tools.copied().filter(|tool| *tool == call.program).collect(), ..Plan::default() });
    }
    plans
}

fn plan_for_call(ecosystem: &Ecosystem, folder: &Folder, call: &Call, context: &Context) -> Option<Plan> {
    let entered = folder.child(&call.folder);
    // Only the package's own `.venv` is on PATH, so a bare `pytest` would not find one that is made elsewhere.
    let finds_setup = !python::needs_venv_on_path(&call.program);
    let target = if finds_setup && entered.has_any(ecosystem.package_files) { &entered } else { folder };
    let plan = (ecosystem.plan)(target, context)?;
    let setup = plan.setup.map(|setup| shell::run_in(&folder.path_to(target), &setup));
    // Where nothing is set up, the command alone says which programs are needed.
    let programs = if setup.is_some() { plan.programs } else { Vec::new() };
    Some(Plan { setup, programs, ..plan })
}

/// The set-ups for a command such as `make test` or a script, which may use any of the project's ecosystems.
fn setups_for_any_command(folder: &Folder, context: &Context) -> Vec<Plan> {
    let plans = ECOSYSTEMS.iter().filter_map(|ecosystem| (ecosystem.plan)(folder, context));
    plans
        .filter(|plan| plan.setup.is_some() && plan.basis != Basis::LooseFiles)
        // A manifest without tests may serve only the docs or a linter, so its missing tool holds nothing up.
        .filter(|plan| plan.test.is_some() || plan.is_runnable(context))
        .map(|plan| Plan { test: None, ..plan })
        .collect()
}

/// The items in their order, without repeats.
fn unique<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
