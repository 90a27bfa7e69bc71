//! Recipes for small projects in temporary folders.

mod node;
mod other_ecosystems;
mod python;

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const JEST: (&str, &str) = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
const NPM_LOCK: (&str, &str) = ("package-lock.json", "{}");
const CRATE: (&str, &str) = ("Cargo.toml", "[package]");
const MAKEFILE: (&str, &str) = ("Makefile", "test:\n\t./run\n");
const NEEDS_PYTEST: (&str, &str) = ("requirements.txt", "pytest\n");
const NEW_VENV: &str = "rm -rf .venv && python3 -m venv .venv";

fn checkout(files: Files) -> TempDir {
    let checkout = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = checkout.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    checkout
}

fn recipe(files: Files, package: &str, test: Option<&str>) -> Recipe {
    detect(checkout(files).path(), package, test, &|program| program != "corepack")
}

/// An empty command stands for none.
#[track_caller]
fn check_in(package: &str, files: Files, setup: &str, test: &str) {
    let found = recipe(files, package, None);
    assert_eq!([found.setup.unwrap_or_default(), found.test.unwrap_or_default()], [setup, test], "{files:?}");
}

#[track_caller]
fn check(files: Files, setup: &str, test: &str) {
    check_in("", files, setup, test);
}

fn pip(arguments: &str) -> String {
    format!("{NEW_VENV} && .venv/bin/pip install {arguments}")
}

#[test]
fn languages_at_one_root_are_joined() {
    let setup = format!("npm ci && {}", pip("-r requirements.txt"));
    check(&[CRATE, JEST, NPM_LOCK, NEEDS_PYTEST], &setup, "cargo test && npm test && python3 -m pytest");
    check(&[CRATE, ("package.json", "{}"), ("tests/test_cli.py", "")], "", "cargo test");
    check(&[("README.md", "")], "", "");
}

#[test]
fn a_stray_test_file_does_not_replace_make() {
    check(&[MAKEFILE, ("test_avg.py", ""), ("conftest.py", "")], "", "make test");
    check(&[MAKEFILE, ("test_avg.py", ""), ("pyproject.toml", "[tool.ruff]")], "", "make test");
    check(&[MAKEFILE, ("requirements.txt", "six")], &pip("-r requirements.txt"), "make test");
    check(&[MAKEFILE, CRATE], "", "cargo test");
}

#[test]
fn make_runs_a_rule_that_has_the_name_of_a_folder() {
    check(&[MAKEFILE, ("test/run.sh", "")], "", "make --always-make test");
}

#[test]
fn a_configured_test_gets_the_set_up_that_it_needs() {
    let web = [("web/package.json", "{}"), ("web/yarn.lock", "")];
    let files = [CRATE, JEST, NPM_LOCK, NEEDS_PYTEST, web[0], web[1]];
    let python = pip("-r requirements.txt");
    for (test, setup) in [
        ("cargo test -p app 2>&1 | tail", String::new()),
        ("CI=1 timeout 60 npx jest -t 'a|b'", "npm ci".to_owned()),
        (".venv/bin/pytest -x && pytest slow", python.clone()),
        ("cd tests && pytest", python.clone()),
        ("tox -e py", format!("{python} && .venv/bin/pip install tox")),
        ("(cd web && yarn test) && npm test", "(cd web && yarn install --frozen-lockfile) && npm ci".to_owned()),
        ("sh test.sh", format!("npm ci && {python}")),
        ("true", String::new()),
    ] {
        let found = recipe(&files, "", Some(test));
        assert_eq!([found.setup.unwrap_or_default(), found.test.unwrap()], [&setup, test]);
    }
    assert_eq!(recipe(&[("test_a.py", "")], "", Some("python3 test_a.py")).setup, None);
}

#[test]
fn programs_that_are_not_installed_are_named() {
    let missing = |files: Files, test| detect(checkout(files).path(), "", test, &|_| false).missing;
    assert_eq!(missing(&[CRATE, JEST, ("pnpm-lock.yaml", "")], None), ["cargo", "pnpm"]);
    assert_eq!(missing(&[MAKEFILE, ("package.json", "{}")], None), ["make"]);
    assert_eq!(missing(&[NEEDS_PYTEST], Some("poetry run pytest")), ["python3", "poetry"]);
    assert_eq!(missing(&[("pom.xml", "")], Some("./gradlew check")), [""; 0]);
}

#[test]
fn the_package_is_the_nearest_one_with_tests() {
    let api = [("apps/api/package.json", JEST.1), ("apps/api/src/Makefile", MAKEFILE.1)];
    let others = [("docs/requirements.txt", "sphinx"), ("tests/test_a.py", ""), ("tests/requirements.txt", "pytest")];
    let project = checkout(&[&api[..], &others, &[("apps/api/node_modules/a/package.json", JEST.1)]].concat());
    for (folder, package) in [
        ("apps/api/src", "apps/api"),
        ("apps/api/node_modules/a", "apps/api"),
        ("apps", ""),
        ("docs", ""),
        ("tests", ""),
        ("..", ""),
    ] {
        assert_eq!(package_of(project.path(), &project.path().join(folder)), package, "{folder}");
    }
    assert_eq!(package_of(checkout(&[("c/Makefile", MAKEFILE.1)]).path(), Path::new("c")), "c");
}

#[test]
fn manifests_are_known_by_name() {
    for path in ["a/package.json", "uv.lock", "requirements/dev.txt", "test-requirements.txt", "a.gemspec", "go.sum"] {
        assert!(is_manifest(path), "{path}");
    }
    for path in ["src/main.rs", "notes.txt", "docs/requirements.md", ""] {
        assert!(!is_manifest(path), "{path}");
    }
}

#[test]
fn formatters_are_those_that_the_project_has_chosen() {
    let found = |files: Files| formatters(checkout(files).path(), "");
    let prettier =
        ("package.json", r#"{"scripts": {"format": "prettier --check ."}, "dependencies": {"prettier": ""}}"#);
    assert_eq!(found(&[CRATE, prettier]), ["cargo fmt", "npx prettier --write ."]);
    assert_eq!(found(&[("pyproject.toml", "[tool.ruff]\n[tool.black]")]), ["black ."]);
    let hooks = (".pre-commit-config.yaml", "");
    assert_eq!(found(&[CRATE, ("Makefile", "fmt:"), hooks]), ["make fmt", "pre-commit run --all-files"]);
    assert_eq!(found(&[JEST, NEEDS_PYTEST]), [""; 0]);
}

#[test]
fn a_link_out_of_the_checkout_is_not_read() {
    let (outside, project) = (checkout(&[JEST]), checkout(&[]));
    std::os::unix::fs::symlink(outside.path().join("package.json"), project.path().join("package.json")).unwrap();
    assert_eq!(detect(project.path(), "", None, &|_| true), Recipe { installs_only: true, ..Recipe::default() });
}

#[test]
fn malformed_manifests_read_as_empty() {
    let broken = [("package.json", "[1"), ("pyproject.toml", "[["), ("go.work", "use ("), ("tox.ini", "[testenv]\né")];
    check(&broken, "npm install --no-package-lock", "");
}
