//! Python and Node projects with no configuration, on the real pip, uv, npm, pnpm and vitest.

use muster_kit::{World, WorldBuilder, json, pinned};

use crate::shell_team::{
    approve_and_merge, assert_green, assert_red, changed_paths, coder_output, publish, replace_sample, rework,
    run_task, shell_team,
};
use crate::{assert_says, builder, text};

const NO_SANDBOX: &str = "[sandbox]\nenabled = false";

const PYPROJECT: &str = r#"[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "shop"
version = "1.0.0"
requires-python = ">=3.11"
dependencies = ["colorama"]

[dependency-groups]
dev = ["pytest"]
"#;
const SHOP: &[(&str, &str)] = &[
    ("pyproject.toml", PYPROJECT),
    ("src/shop/__init__.py", "import colorama\n\n\ndef total(a, b):\n    return a + b\n"),
    ("tests/test_total.py", "from shop import total\n\n\ndef test_total():\n    assert total(3, 2) == 5\n"),
    (".gitignore", ".venv\n*.egg-info\n__pycache__\n.pytest_cache\n"),
];
const BREAK_TOTAL: &str = "sed -i 's/a + b/a - b/' src/shop/__init__.py";
const ADD_HALF: &str = r"
    sed -i 's/a - b/a + b/' src/shop/__init__.py
    printf '\n\ndef half(a):\n    return a / 2\n' >> src/shop/__init__.py
    printf 'from shop import half\n\n\ndef test_half():\n    assert half(4) == 2\n' > tests/test_half.py";

#[test]
fn an_editable_install_in_the_checkout_decides_no_result_and_a_dropped_dependency_is_gone() {
    let world = check_red_then_green_beside_an_editable_install(builder());
    let task = rework(&world, "T-1", r#"sed -i 's/\["colorama"\]/[]/' pyproject.toml"#);
    assert_red(&task, "No module named 'colorama'");
}

#[test]
fn an_editable_install_in_the_checkout_decides_no_result_without_the_sandbox() {
    let world = check_red_then_green_beside_an_editable_install(builder().config(NO_SANDBOX));
    approve_and_merge(&world, "T-1");
    // The user's environment still leads to the user's checkout.
    let imported = world.sh("unset PYTHONPATH; python -c 'import shop; print(shop.__file__, shop.half(4))'");
    assert_eq!(imported, format!("{}/src/shop/__init__.py 2.0\n", world.repo().display()));
}

fn check_red_then_green_beside_an_editable_install(builder: WorldBuilder) -> World {
    let world = shell_team(builder);
    world.install_python();
    replace_sample(&world, SHOP);
    publish(&world, &[]);
    world.sh("python3 -m venv .venv; .venv/bin/pip install --editable . pytest");
    let venv = world.repo().join(".venv");
    world.set_env("PATH", format!("{}/bin:{}", venv.display(), world.bin_dir().display()));
    world.set_env("VIRTUAL_ENV", venv);
    world.set_env("PYTHONPATH", world.repo().join("src"));

    assert_red(&run_task(&world, BREAK_TOTAL), "assert 1 == 5");

    let task = rework(&world, "T-1", &format!("{ADD_HALF}\n.venv/bin/python -m pytest"));
    assert_green(&task);
    assert_eq!(changed_paths(&task), ["src/shop/__init__.py", "tests/test_half.py"]);
    assert_eq!(task["tests"]["without_change"], "fails");
    assert_says(&coder_output(&world), &["2 passed"]);
    world
}

#[test]
fn a_uv_project_is_green_at_the_first_attempt_with_no_active_environment() {
    let world = shell_team(builder());
    world.install_python();
    world.link_program("uv", pinned("uv"));
    replace_sample(&world, SHOP);
    world.sh("uv sync");
    publish(&world, &[]);

    let task = run_task(&world, ADD_HALF);
    assert_green(&task);
    assert_says(text(&task["tests"]["output"]), &["2 passed"]);
    assert_eq!(changed_paths(&task), ["src/shop/__init__.py", "tests/test_half.py"]);
}

#[test]
fn a_local_library_that_uv_copies_and_a_layout_that_cannot_be_installed_are_red() {
    let world = shell_team(builder());
    world.install_python();
    world.link_program("uv", pinned("uv"));
    replace_sample(&world, SHOP);
    let with_library = PYPROJECT.replace("colorama", "sums") + "[tool.uv.sources]\nsums = { path = 'libs/sums' }\n";
    world.write("pyproject.toml", &with_library);
    world.write("libs/sums/pyproject.toml", &PYPROJECT.replace("shop", "sums"));
    world.write("libs/sums/sums.py", "def total(a, b):\n    return a + b\n");
    world.write("src/shop/__init__.py", "from sums import total\n");
    world.sh("echo build >> .gitignore; uv sync");
    publish(&world, &[]);
    assert_red(&run_task(&world, "sed -i 's/a + b/a - b/' libs/sums/sums.py"), "assert 1 == 5");

    // setuptools refuses to choose between two packages beside its manifest.
    world.sh("git rm -r src libs; mkdir shop; echo 'total = int.__add__' > shop/__init__.py");
    world.write("pyproject.toml", PYPROJECT);
    world.sh("uv sync");
    publish(&world, &[]);
    assert_green(&run_task(&world, "echo '# Sums.' >> shop/__init__.py"));
    assert_red(&rework(&world, "T-2", "mkdir till; touch till/__init__.py"), "Multiple top-level packages");
}

const SUMS: &str = "exports.total = (a, b) => a + b;\n";

/// A Node script that fails with "total gave N" unless the module's `total` adds.
fn test_of_total(module: &str) -> String {
    format!("const sum = require('{module}').total(3, 2);\nif (sum !== 5) throw new Error(`total gave ${{sum}}`);\n")
}

#[test]
fn npm_workspaces_resolve_to_the_tested_tree() {
    check_npm_workspaces(builder());
}

#[test]
fn npm_workspaces_resolve_to_the_tested_tree_without_the_sandbox() {
    check_npm_workspaces(builder().config(NO_SANDBOX));
}

fn check_npm_workspaces(builder: WorldBuilder) {
    let world = shell_team(builder);
    world.link_system_tool("npm");
    let manifest = json!({"name": "app", "workspaces": ["packages/*"], "scripts": {"test": "node test.js"}});
    let files = [
        ("package.json", &*manifest.to_string()),
        ("test.js", &test_of_total("sums")),
        ("packages/sums/package.json", r#"{"name": "sums", "version": "1.0.0"}"#),
        ("packages/sums/index.js", SUMS),
        (".gitignore", "node_modules\n"),
    ];
    replace_sample(&world, &files);
    world.sh("npm install");
    publish(&world, &[]);
    world.set_env("NODE_PATH", world.repo().join("node_modules"));

    assert_red(&run_task(&world, "sed -i 's/a + b/a - b/' packages/sums/index.js"), "total gave 1");
    assert_green(&rework(&world, "T-1", "sed -i 's/a - b/b + a/' packages/sums/index.js"));
}

#[test]
fn a_red_pnpm_task_blames_no_base_and_stays_out_of_the_users_vitest_run() {
    let world = shell_team(builder());
    for name in ["pnpm", "vitest"] {
        world.link_program(name, pinned(name));
    }
    let two = world.pack_npm_package("two", "module.exports = 2;\n");
    let manifest = json!({"type": "module", "scripts": {"test": "vitest run"}, "dependencies": {"two": two}});
    let test = "import { expect, test } from 'vitest';\nimport { double } from './double.js';\n\
        test('doubles', () => expect(double(3)).toBe(6));\n";
    let files = [
        ("package.json", &*manifest.to_string()),
        ("double.js", "import two from 'two';\nexport const double = (a) => a * two;\n"),
        ("double.test.js", test),
        (".gitignore", "node_modules\n"),
    ];
    replace_sample(&world, &files);
    world.sh("pnpm install; rm -r node_modules");
    publish(&world, &[]);

    let task = run_task(&world, "pnpm install --frozen-lockfile; sed -i 's/a \\* two/a + two/' double.js");
    assert_red(&task, "expected 5 to be 6");
    coder_output(&world);
    assert_says(&world.sh("pnpm install; NO_COLOR=1 pnpm test"), &["Test Files  1 passed (1)"]);

    assert_green(&rework(&world, "T-1", "sed -i 's/a + two/two * a/' double.js"));
    let brief = &world.agy_inputs_of("coder")[1];
    assert_says(brief, &["expected 5 to be 6"]);
    assert!(!brief.contains('\u{1b}') && !brief.contains("\\u001b"), "colour codes in the brief:\n{brief}");
}

#[test]
fn a_team_started_in_a_monorepos_package_runs_that_packages_tests() {
    let world = shell_team(builder());
    world.link_system_tool("npm");
    let files = [
        ("apps/api/package.json", r#"{"name": "api", "scripts": {"test": "node test.js"}}"#),
        ("apps/api/index.js", SUMS),
        ("apps/api/test.js", &test_of_total("./index.js")),
        ("apps/web/package.json", r#"{"name": "web", "scripts": {"test": "exit 1"}}"#),
        (".gitignore", "node_modules\n"),
    ];
    replace_sample(&world, &files);
    publish(&world, &[]);
    world.change_dir("apps/api");

    assert_says(&world.muster(&["start"]).ok().stdout, &["npm test"]);
    let setup = world.muster_json(&["setup"]);
    assert_eq!([&setup["package"], &setup["state"]], ["apps/api", "passed"], "{setup:#}");
    let task = run_task(&world, r#"sed -i 's/a + b/a - b/' "$(git rev-parse --show-toplevel)/apps/api/index.js""#);
    assert_red(&task, "total gave 1");
    assert_eq!(changed_paths(&task), ["apps/api/index.js"]);
}
