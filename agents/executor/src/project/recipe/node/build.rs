//! Finds out whether tests load what a `build` script writes. Most do not, and a site's build can take minutes.

use super::manager::{Kind, Manager};
use super::package::Package;
use crate::project::recipe::shell::{self, mentions, quote, run_in};
use crate::project::recipe::unique;

const OUTPUT_FOLDERS: [&str; 7] = ["dist", "build", "lib", "out", "cjs", "esm", "distribution"];
/// Test files beyond this many are not searched for imports.
const MAX_TEST_FILES: usize = 200;

/// The command that builds what the package's tests load, if they load anything built.
pub fn command(package: &Package, root: &Package, members: &[Package], manager: &Manager) -> Option<String> {
    let earlier_scripts = ["pretest", "test", "prepare", "postinstall"].map(|name| package.script(name));
    // Turborepo and Nx build what a task depends on by themselves.
    let is_built = |script: &str| {
        let runs_build = |word: &str| word == "build" || word.starts_with("build:") || ["turbo", "nx"].contains(&word);
        script.split_whitespace().any(runs_build) || package.script("build").is_some_and(|it| script.starts_with(it))
    };
    if earlier_scripts.into_iter().flatten().any(is_built) {
        return None;
    }
    let is_root = package.folder == root.folder;
    let tested: Vec<_> = std::iter::once(package).chain(members.iter().filter(|_| is_root)).collect();
    let mut needed = Vec::new();
    for package in tested {
        add_builds(package, members, &mut Vec::new(), &mut needed);
        if has_build(package) && tests_load_output(package) {
            needed.push(package);
        }
    }
    if is_root && !needed.is_empty() && has_build(root) {
        return Some(manager.run("build"));
    }
    let paths = unique(needed.iter().map(|it| package.folder.path_to(&it.folder)));
    match (manager.kind, package.name()) {
        (Kind::Pnpm, _) if paths.len() > 1 && is_root => manager.run_in_members("build"),
        (Kind::Pnpm, Some(name)) if paths.len() > 1 => {
            // `name...` is the package with its dependencies, and `name^...` is its dependencies alone.
            let filter = format!("--filter={name}{}...", if paths.contains(&String::new()) { "" } else { "^" });
            Some(manager.command(&format!("{} run build", quote(&filter))))
        }
        _ => shell::join(paths.iter().map(|path| run_in(path, &manager.run("build")))),
    }
}

/// Adds the members that `package` depends on and that must be built, each after its own dependencies.
fn add_builds<'a>(package: &Package, members: &'a [Package], seen: &mut Vec<&'a str>, needed: &mut Vec<&'a Package>) {
    for member in members {
        let Some(name) = member.name().filter(|name| package.depends_on(name) && !seen.contains(name)) else {
            continue;
        };
        seen.push(name);
        add_builds(member, members, seen, needed);
        if has_build(member) && exports_output(member, &output_folders(member)) {
            needed.push(member);
        }
    }
}

fn has_build(package: &Package) -> bool {
    package.script("build").is_some()
}

/// The usual output folders that a fresh clone lacks. The answer is the same before and after a build.
fn output_folders(package: &Package) -> Vec<&'static str> {
    let is_output = |name: &&str| !package.folder.has(name) || package.folder.ignores(&format!("{name}/"));
    OUTPUT_FOLDERS.into_iter().filter(is_output).collect()
}

fn exports_output(package: &Package, outputs: &[&str]) -> bool {
    let entries = ["main", "module", "exports", "bin"].map(|field| package.manifest[field].to_string()).concat();
    entries.split('"').any(|path| starts_in(path, outputs))
}

fn starts_in(path: &str, folders: &[&str]) -> bool {
    path.split('/').find(|part| !matches!(*part, "." | "..")).is_some_and(|first| folders.contains(&first))
}

fn tests_load_output(package: &Package) -> bool {
    let outputs = output_folders(package);
    let script = package.script("test").unwrap_or_default();
    if script.split([' ', '"', '\'']).any(|word| starts_in(word, &outputs)) {
        return true;
    }
    let is_entry_built = exports_output(package, &outputs);
    let is_test = |file: &&String| ["test", "tests", "spec", "__tests__"].iter().any(|word| mentions(file, word));
    package.folder.files(3).iter().filter(is_test).take(MAX_TEST_FILES).any(|file| {
        let home = package.folder.child(file).child("..");
        let text = package.folder.read(file);
        let imports = text.lines().filter(|line| ["import", "require", "from"].iter().any(|it| mentions(line, it)));
        imports.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2)).any(|import| {
            if !import.starts_with('.') {
                return is_entry_built && package.name() == Some(import);
            }
            let path = package.folder.path_to(&home.child(import));
            if path.is_empty() { is_entry_built } else { !path.starts_with("..") && starts_in(&path, &outputs) }
        })
    })
}
