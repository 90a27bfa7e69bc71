//! npm, pnpm, Yarn and Bun.

use super::*;

const UNLOCKED: &str = "npm install --no-package-lock";
const WORKSPACE: (&str, &str) = ("package.json", r#"{"workspaces": ["packages/*"]}"#);
const PNPM_WORKSPACE: (&str, &str) =
    ("pnpm-workspace.yaml", "packages:\n  # All.\n  - 'packages/**'\n  - '!**/demo'\n");
const MEMBER: (&str, &str) = ("packages/a/package.json", JEST.1);

#[test]
fn the_lock_file_names_the_manager() {
    for (file, setup, test) in [
        (NPM_LOCK, "npm ci", "npm test"),
        (("pnpm-lock.yaml", ""), "pnpm install --frozen-lockfile", "pnpm test"),
        (("yarn.lock", "# yarn lockfile v1"), "yarn install --frozen-lockfile", "yarn test"),
        (("yarn.lock", "\n__metadata:"), "yarn install --immutable", "yarn test"),
        (("bun.lock", ""), "bun install --frozen-lockfile", "bun run test"),
        (("README.md", ""), UNLOCKED, "npm test"),
    ] {
        check(&[JEST, file], setup, test);
    }
    check(&[JEST, NPM_LOCK, (".gitignore", "package-lock.json")], UNLOCKED, "npm test");
    check(&[("package.json", "{}"), ("bunfig.toml", ""), ("a.test.ts", "")], "bun install --no-save", "bun test");
}

#[test]
fn package_manager_overrules_the_lock_file_and_corepack_supplies_it() {
    let files = [("package.json", r#"{"packageManager": "pnpm@9.1.0", "scripts": {"test": "jest"}}"#), NPM_LOCK];
    check(&files, "pnpm install --no-lockfile", "pnpm test");
    let found = detect(checkout(&files).path(), "", None, &|program| program != "pnpm");
    assert_eq!((found.test.unwrap(), found.missing), ("corepack pnpm test".to_owned(), vec![]));
}

#[test]
fn the_test_script_is_one_that_tests_and_ends() {
    for (scripts, test) in [
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, ""),
        (r#""test": "echo 'No tests; sorry'""#, ""),
        (r#""test:unit": "vitest""#, "npm run test:unit"),
        (r#""test": "react-scripts test""#, "CI=true npm test"),
        (r#""test": "ng test""#, "npm test -- --watch=false"),
        (r#""test": "jest --watchAll""#, "npm test -- --watchAll=false"),
        (r#""test": "jest --watch", "test:ci": "jest""#, "npm run test:ci"),
    ] {
        check(&[("package.json", &format!("\u{feff}{{\"scripts\": {{{scripts}}}}}"))], UNLOCKED, test);
    }
}

#[test]
fn a_member_is_installed_from_the_root_of_its_workspace() {
    check_in("packages/a", &[WORKSPACE, NPM_LOCK, MEMBER], "(cd ../.. && npm ci)", "npm test");
    let files = [PNPM_WORKSPACE, ("pnpm-lock.yaml", ""), MEMBER, ("demo/package.json", JEST.1)];
    check_in("packages/a", &files, "(cd ../.. && pnpm install --frozen-lockfile)", "pnpm test");
    check_in("demo", &files, UNLOCKED, "npm test");
}

#[test]
fn a_root_without_tests_runs_those_of_its_members() {
    check(&[WORKSPACE, NPM_LOCK, MEMBER], "npm ci", "npm run test --workspaces --if-present");
    check(&[PNPM_WORKSPACE, MEMBER], "pnpm install --no-lockfile", "pnpm -r run test");
    let placeholder = ("packages/b/package.json", r#"{"scripts": {"test": "echo no test specified && exit 1"}}"#);
    check(&[WORKSPACE, NPM_LOCK, MEMBER, placeholder], "npm ci", "(cd packages/a && npm test)");
    check(&[WORKSPACE, NPM_LOCK, placeholder], "npm ci", "");
}

#[test]
fn the_build_runs_only_for_tests_that_load_its_output() {
    let library = ("package.json", r#"{"main": "dist/a.js", "scripts": {"build": "tsc", "test": "mocha"}}"#);
    for import in ["require('..')", "import a from '../dist/a.js'"] {
        check(&[library, ("test/a.js", import)], UNLOCKED, "npm run build && npm test");
    }
    check(&[library, ("test/a.js", "import a from '../src/lib/a'")], UNLOCKED, "npm test");
    let built = [library, ("test/a.js", "require('..')"), ("dist/a.js", ""), (".gitignore", "/dist/")];
    check(&built[..3], UNLOCKED, "npm test");
    check(&built, UNLOCKED, "npm run build && npm test");

    let configured = recipe(&built, "", Some("npx mocha"));
    assert_eq!((configured.setup.unwrap(), configured.installs_only), (format!("{UNLOCKED} && npm run build"), false));
}

#[test]
fn the_members_that_a_package_imports_are_built_first() {
    let app = ("packages/a/package.json", r#"{"dependencies": {"b": "*"}, "scripts": {"test": "jest"}}"#);
    let library = ("packages/b c/package.json", r#"{"name": "b", "main": "lib/b.js", "scripts": {"build": "tsc"}}"#);
    let test = "(cd '../b c' && npm run build) && npm test";
    check_in("packages/a", &[WORKSPACE, NPM_LOCK, app, library], "(cd ../.. && npm ci)", test);
}

#[test]
fn an_install_script_counts_as_a_build_unless_it_adds_hooks() {
    for (script, installs_only) in [("husky install", true), ("husky && tsc", false), ("prisma generate", false)] {
        let manifest = format!(r#"{{"scripts": {{"prepare": "{script}", "test": "jest"}}}}"#);
        assert_eq!(recipe(&[("package.json", &manifest)], "", None).installs_only, installs_only, "{script}");
    }
}
