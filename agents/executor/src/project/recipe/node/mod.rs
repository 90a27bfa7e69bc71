//! Node and Bun projects, and their workspaces.

mod build;
mod manager;
mod package;

use super::folder::Folder;
use super::plan::{Basis, Context, Ecosystem, Plan};
use super::shell::{self, mentions, run_in};
use manager::{Kind, Manager};
use package::Package;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    package_files: &["package.json"],
    other_manifests: &[
        "package-lock.json",
        "npm-shrinkwrap.json",
        ".npmrc",
        "pnpm-lock.yaml",
        "pnpm-workspace.yaml",
        ".pnpmfile.cjs",
        "yarn.lock",
        ".yarnrc",
        ".yarnrc.yml",
        "bun.lock",
        "bun.lockb",
        "bunfig.toml",
    ],
    tools: &["npm", "npx", "pnpm", "yarn", "bun", "bunx", "node", "corepack"],
    runners: &["jest", "vitest", "mocha", "ava", "tsc", "tsx", "turbo", "nx"],
    plan,
    formatter,
};

/// Whether the file is a patch that a package manager applies to a dependency.
pub fn is_patch(path: &str) -> bool {
    path.ends_with(".patch") && path.split('/').any(|part| part == "patches")
}

fn plan(folder: &Folder, context: &Context) -> Option<Plan> {
    let package = Package::read(folder)?;
    let root = package.workspace_root();
    let members = root.members();
    let manager = Manager::of(&root, context);
    let is_root = root.folder == *folder;

    let mut setup = vec![run_in(&folder.path_to(&root.folder), &manager.install())];
    let mut test = own_test(&package, &manager).or_else(|| is_root.then(|| member_tests(&root, &members, &manager))?);
    let mut builds_sources = members.iter().chain([&root]).any(|it| it.builds_on_install() || it.installs_copies());
    if let Some(build) = build::command(&package, &root, &members, &manager) {
        // As a part of the test command, the build is repeated after each edit, and its failure is a red test.
        test = test.map(|test| format!("{build} && {test}"));
        if context.test.is_some() && !context.test_mentions("build") {
            setup.push(build);
            builds_sources = true;
        }
    }
    Some(Plan { setup: shell::join(setup), test, basis: Basis::Declared, programs: manager.programs(), builds_sources })
}

fn own_test(package: &Package, manager: &Manager) -> Option<String> {
    let run_first = |names: &[&str]| names.iter().find(|it| package.script(it).is_some()).map(|it| manager.run(it));
    let Some(script) = package.script("test") else {
        let is_test = |file: &String| file.contains(".test.") || file.contains(".spec.");
        let has_bun_tests = || manager.kind == Kind::Bun && package.folder.files(4).iter().any(is_test);
        return run_first(&["test:ci", "test:unit", "test:run", "tests"])
            .or_else(|| has_bun_tests().then(|| "bun test".to_owned()));
    };
    let test = manager.run("test");
    let words: Vec<_> = script.split_whitespace().collect();
    let has_pair = |first: &str, second: &str| words.windows(2).any(|pair| pair == [first, second]);
    // The scripts below would wait for changes for ever.
    if ["react-scripts", "craco", "react-app-rewired"].iter().any(|tool| has_pair(tool, "test")) {
        return Some(format!("CI=true {test}"));
    }
    let watch_flag = words.iter().copied().find(|word| ["--watch", "--watchAll"].contains(word));
    let is_angular = has_pair("ng", "test") && !script.contains("watch");
    let Some(flag) = watch_flag.or(is_angular.then_some("--watch")) else { return Some(test) };
    let separator = if manager.kind == Kind::Npm { " --" } else { "" };
    run_first(&["test:ci", "test:run", "test:once"]).or_else(|| Some(format!("{test}{separator} {flag}=false")))
}

/// The tests of a workspace whose root has none of its own.
fn member_tests(root: &Package, members: &[Package], manager: &Manager) -> Option<String> {
    let tests: Vec<_> = members.iter().map(|member| (member, own_test(member, manager))).collect();
    let is_plain = |(member, test): &(&Package, Option<String>)| match test {
        Some(test) => *test == manager.run("test"),
        None => !member.has_placeholder_test(),
    };
    let each =
        tests.iter().filter_map(|(member, test)| Some(run_in(&root.folder.path_to(&member.folder), test.as_ref()?)));
    let each = shell::join(each)?;
    Some(manager.run_in_members("test").filter(|_| tests.iter().all(is_plain)).unwrap_or(each))
}

fn formatter(folder: &Folder) -> Option<String> {
    let package = Package::read(folder)?;
    let root = package.workspace_root();
    let manager = Manager::of(&root, &Context { test: None, is_installed: &|program| program != "corepack" });
    let writes = |name: &&str| package.script(name).is_some_and(|it| !mentions(it, "check") || mentions(it, "write"));
    if let Some(script) = ["format:fix", "format:write", "format", "fmt"].into_iter().find(writes) {
        return Some(manager.run(script));
    }
    let tools = [("@biomejs/biome", "biome format --write ."), ("prettier", "prettier --write .")];
    let (_, command) = tools.into_iter().find(|(name, _)| package.depends_on(name) || root.depends_on(name))?;
    Some(manager.exec(command))
}
