//! pip, uv, Poetry and Pipenv, and the choice of a test runner.

use super::*;

const PYTEST: &str = "python3 -m pytest";
const LIBRARY: &str = "[build-system]\n[project]\nname = 'shop'\ndependencies = ['six']\n";
const TEST_FILE: (&str, &str) = ("tests/test_a.py", "def test_a(): pass");
const TEST_CASE: &str = "class A(unittest.TestCase):\n    def test_a(self): pass";
const SETUP_PY: (&str, &str) = ("setup.py", "from setuptools import setup");

#[track_caller]
fn check_library(tables: &str, files: Files, setup: &str) {
    check(&[&[("pyproject.toml", &*format!("{LIBRARY}{tables}")), TEST_FILE], files].concat(), setup, PYTEST);
}

#[test]
fn pip_installs_the_tree_with_what_its_tests_need() {
    for (tables, arguments) in [
        ("", "-e . pytest"),
        ("[project.optional-dependencies]\ntest = ['pytest']\ndev = ['ruff']\ndocs = ['sphinx']", "-e '.[test]'"),
        ("[project.optional-dependencies]\ntest = ['mock']\ndev = ['pytest']", "-e '.[test,dev]'"),
        ("[project.optional-dependencies]\nci = ['pytest-cov']", "-e '.[ci]'"),
        (
            "[dependency-groups]\ndev = ['pytest>=8', {include-group = 'A_b'}]\na-b = ['x', {include-group = 'dev'}]",
            "-e . 'pytest>=8' x",
        ),
        ("[dependency-groups]\ntest = ['pytest', '--target=/', '$(id)']", "-e . pytest '$(id)'"),
        ("[tool.hatch.envs.default]\ndependencies = ['pytest']\nfeatures = ['cli']", "-e '.[cli]' pytest"),
        ("[dependency-groups]\ntest = ['pytest']\n[tool.tox.env_run_base]\nextras = ['cli']", "-e '.[cli]' pytest"),
        ("[tool.pytest.ini_options]\naddopts = '--cov=shop'", "-e . pytest pytest-cov"),
    ] {
        check_library(tables, &[], &pip(arguments));
    }
}

#[test]
fn setuptools_and_tox_files_are_read() {
    let setup_py = "import setuptools\nsetup(extras_require={'docs': ['x'], 'tests': ['a[b]', 'pytest']})";
    check(&[("setup.py", setup_py)], &pip("-e '.[tests]'"), PYTEST);
    let setup_cfg = ("setup.cfg", "[options.extras_require]\ntesting =\n    # Runner.\n    pytest>=6\n");
    check(&[SETUP_PY, setup_cfg], &pip("-e '.[testing]'"), PYTEST);
    let tox =
        "[testenv]\nextras = cli\ndeps =\n  pytest>=7\n  py27: mock\n  -r{toxinidir}/ci.txt\n[testenv:docs]\ndeps = x";
    let setup = pip("-r ci.txt && .venv/bin/pip install -e '.[cli]' 'pytest>=7'");
    check(&[SETUP_PY, ("tox.ini", tox), ("ci.txt", "")], &setup, PYTEST);
    let tox = ("tox.ini", "[testenv]\ndeps = pytest\nextras =\n  crypto: crypto\n  docs: docs");
    check(&[SETUP_PY, tox], &pip("-e '.[crypto]' pytest"), PYTEST);
}

#[test]
fn requirement_files_are_chosen_by_name_and_installed_before_the_tree() {
    let folder =
        [("requirements/base.txt", "six"), ("requirements/test.txt", "-r ci.txt"), ("requirements/ci.txt", "pytest")];
    check(&folder, &pip("-r requirements/base.txt -r requirements/test.txt"), PYTEST);
    let files = [("requirements-dev.txt", "pytest"), ("requirements-docs.txt", "x"), ("docs/requirements.txt", "x")];
    check_library("", &files, &pip("-r requirements-dev.txt && .venv/bin/pip install -e ."));
    let hashed = [("requirements.txt", "six==1 --hash=sha256:0"), ("tests/requirements.txt", "pytest")];
    check(&hashed, &pip("-r requirements.txt && .venv/bin/pip install -r tests/requirements.txt"), PYTEST);
}

#[test]
fn an_application_gets_its_dependencies_and_is_not_installed() {
    check(&[("pyproject.toml", "[project]\ndependencies = ['six']"), TEST_FILE], &pip("six pytest"), PYTEST);
    check(&[("pyproject.toml", "[tool.pytest.ini_options]")], &pip("pytest"), PYTEST);
    check(&[("test_stats.py", "")], &pip("pytest"), PYTEST);
}

#[test]
fn uv_installs_from_its_lock_file() {
    for (tables, options) in [
        ("[dependency-groups]\ndev = ['pytest']", ""),
        ("[dependency-groups]\ntests = ['pytest']", " --group tests"),
        ("[dependency-groups]\ntests = ['pytest']\n[tool.uv]\ndefault-groups = ['tests']", ""),
        ("[project.optional-dependencies]\ndev = ['pytest']", " --extra dev"),
        ("", " && uv pip install pytest"),
    ] {
        check_library(tables, &[("uv.lock", "")], &format!("uv sync --locked{options}"));
    }
    check_library("[tool.uv.sources]", &[], "rm -rf .venv && uv venv && uv pip install -e . pytest");

    let root = ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']\n[dependency-groups]\ndev = ['pytest']");
    let files = [root, ("uv.lock", ""), ("libs/a/pyproject.toml", LIBRARY), ("libs/a/test_a.py", "")];
    check_in("libs/a", &files, "uv sync --locked --all-packages", "uv run --no-sync python -m pytest");
    let member = ("libs/b/pyproject.toml", "[dependency-groups]\ntest = ['six']");
    check(&[root, ("uv.lock", ""), member], "uv sync --locked --all-packages --group test", PYTEST);
}

#[test]
fn poetry_and_pipenv_run_only_with_a_lock_file() {
    let group = "[tool.poetry.group.test]\noptional = true\n[tool.poetry.group.test.dependencies]\n\
        pytest = '^7.1'\na = '~0.2.1'\nb = {version = '^0.3', extras = ['c']}\nd = '1.2'\ne = '*'\nf = '>= 1, < 3'";
    check_library(group, &[("poetry.lock", "")], "rm -rf .venv && poetry install --with test");
    check_library(group, &[], &pip("-e . 'pytest>=7.1,<8' 'a>=0.2.1,<0.3' 'b[c]>=0.3,<0.4' 'd==1.2' e 'f>=1,<3'"));

    let pipfile = ("Pipfile", "[packages]\nsix = '~=1.2'\n[dev-packages]\npytest = '*'");
    check(&[pipfile], &pip("'six~=1.2' pytest"), PYTEST);
    check(&[pipfile, ("Pipfile.lock", "")], "rm -rf .venv && PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev", PYTEST);
}

#[test]
fn unittest_runs_only_where_it_would_find_every_test() {
    let case = ("tests/test_b.py", TEST_CASE);
    check(&[case], "", "python3 -m unittest discover -s tests");
    check(&[SETUP_PY, case, ("tests/__init__.py", "")], &pip("-e ."), "python3 -m unittest");
    check(&[("tests.py", TEST_CASE)], "", "python3 -m unittest");
    check(&[case, TEST_FILE], &pip("pytest"), PYTEST);
    check(&[case, ("tests/deep/test_c.py", TEST_CASE)], &pip("pytest"), PYTEST);
}

#[test]
fn django_uses_its_own_runner_unless_pytest_has_the_plugin() {
    let manage = ("manage.py", "from django.core.management import execute_from_command_line");
    check(&[manage, ("requirements.txt", "Django")], &pip("-r requirements.txt"), "python3 manage.py test");
    check(&[manage, ("requirements.txt", "Django\npytest_django")], &pip("-r requirements.txt"), PYTEST);
}

#[test]
fn a_compiled_extension_makes_the_set_up_a_build() {
    let pyproject = ("pyproject.toml", "[build-system]\nrequires = ['maturin']\n[project]");
    assert!(!recipe(&[pyproject, TEST_FILE], "", None).installs_only);
    assert!(recipe(&[("pyproject.toml", LIBRARY), TEST_FILE], "", None).installs_only);
}

#[test]
fn a_copy_of_a_local_library_is_installed_for_each_run() {
    for (line, installs_only) in [("./libs/sums", false), ("libs/sums", false), ("-e ./libs/sums", true)] {
        assert_eq!(recipe(&[("requirements.txt", line), TEST_FILE], "", None).installs_only, installs_only, "{line}");
    }
}
