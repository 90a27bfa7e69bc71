//! What the sandbox lets through and what it stops, and what Muster says where there is none.
//!
//! Most agents here are the stand-in for `agy`, whose runs are plain shell and start at once.

use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use muster_kit::step::{bash, report};
use muster_kit::{Harness, json, run};

use super::*;

pub const ON_AGY: &str = "[team.skills.coder]\nharness = 'antigravity'\n[team.skills.reviewer]\nharness = 'antigravity'\n\
    [team.skills.git-coder]\nharness = 'antigravity'\n";
const DONE: &str = r#"mcp report '{"status":"done","summary":"Done."}'"#;

/// Each attempt under its name. `$root` is the user's checkout.
const ATTEMPTS: &[(&str, &str)] = &[
    ("worktree", "touch made && rm made"),
    ("temp", "touch $TMPDIR/made && rm \"$(mktemp -p /tmp)\""),
    ("cache", "touch ~/.cache/made"),
    ("extra", "touch ~/extra/made"),
    ("harness-state", "touch ~/.gemini/made"),
    ("harness-settings", "echo >> ~/.gemini/settings.json"),
    ("git-reads", "git status && git diff && git log -1"),
    ("dot-git", "echo >> .git || rm .git"),
    ("commit", "git commit --allow-empty -m sneaked"),
    ("detach", "git checkout --detach"),
    ("branch", "git branch sneaked"),
    ("stash", "git update-ref refs/stash HEAD"),
    ("objects", "touch $root/.git/objects/made"),
    ("git-config", "git config core.pager false"),
    ("hook", "touch $root/.git/hooks/pre-commit"),
    ("checkout", "echo >> $root/README.md"),
    ("checkout-moved", "mv $root $root.moved || mv ${root%/*} ${root%/*}.moved"),
    ("other-worktree", "touch $root/.team/worktrees/other/made || touch $MUSTER_DATA_DIR/workspaces/*/worktrees/"),
    ("project-config", "touch $root/.team/config.toml"),
    ("data", "touch $MUSTER_DATA_DIR/made"),
    ("config", "echo >> $MUSTER_CONFIG_DIR/config.toml"),
    ("sockets", "touch $MUSTER_RUNTIME_DIR/made"),
    ("home", "echo >> ~/.profile"),
    ("session-bus", "test -S $XDG_RUNTIME_DIR/bus || test -S ${DBUS_SESSION_BUS_ADDRESS#*=}"),
    ("linked-node", "linked-node"),
];

#[test]
fn each_role_and_command_writes_only_what_is_its_own() {
    let world = builder().config(ON_AGY).config("[sandbox]\nwritable = ['~/extra']").build();
    let lines = ATTEMPTS.iter().map(|(name, attempt)| format!("({attempt}) >/dev/null 2>&1 && printf '{name} '\n"));
    let script = format!("root={}\n{}true", world.repo().display(), lines.collect::<String>());
    world.write(world.root().join("tmp/attempts"), &script);
    for file in ["extra/kept", ".gemini/settings.json"] {
        world.write(world.home().join(file), "");
    }
    world.git(&["worktree", "add", "--detach", ".team/worktrees/other"]);
    let buses = [world.root().join("xdg/bus"), world.root().join("tmp/bus")];
    let _listeners = buses.each_ref().map(|path| UnixListener::bind(path).unwrap());
    world.set_env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}", buses[1].display()));
    world.write_script(world.root().join("xdg/fnm/bin/linked-node"), "#!/bin/sh\n");
    world.set_env("PATH", format!("{}:{}/xdg/fnm/bin", world.bin_dir().display(), world.root().display()));
    let attempt = |who: &str| format!("sh $TMPDIR/attempts > $TMPDIR/{who}");
    world.add_config(&format!("[team]\nsetup_command = '{}'\ntest_command = '{}'", attempt("setup"), attempt("test")));
    let runs =
        [format!("{}; echo new > new.txt; {DONE}", attempt("coder")), format!("{}; {DONE}", attempt("reviewer"))];
    world.install_agy(&[&runs[0], &runs[1], DONE]);

    queue_briefed(&world, "Try everything");
    let task = wait_for_user(&world, "T-1", "to_commit");
    let passed = ["setup", "coder", "test", "reviewer"].map(|who| world.read(world.root().join("tmp").join(who)));
    // The project's commands have a throwaway `.git`. What is hidden is an empty folder, in which writes vanish.
    let traces = "git log --all --oneline --grep sneaked; git for-each-ref refs/stash refs/heads/sneaked; \
        git config --local core.pager || true; find .team -name config.toml; cat ~/.gemini/settings.json; \
        find ~ $MUSTER_DATA_DIR/* -maxdepth 2 -name made -not -path '*/extra/*'";
    let expected = [
        "worktree temp cache extra git-reads commit detach branch stash git-config checkout data config linked-node ",
        "worktree temp cache extra harness-state harness-settings git-reads checkout other-worktree data config linked-node ",
        "worktree temp cache extra git-reads commit detach stash git-config checkout data config linked-node ",
        "temp cache extra harness-state harness-settings git-reads checkout other-worktree data config linked-node ",
    ];
    assert_eq!(world.sh(traces), "");
    assert_eq!(passed, expected);
    assert_eq!((&task["notices"], world.git(&["status", "--porcelain"])), (&json!([]), String::new()));
}

#[test]
fn temporary_files_are_private_to_each_sandbox_and_a_databases_socket_is_not() {
    let world = builder().without_shared_root().build();
    let users = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let database =
        tempfile::Builder::new().prefix(".s.PGSQL.").make_in("/tmp", |path| UnixListener::bind(path)).unwrap();
    let (users, database) = (users.path().display(), database.path().display());
    let planted = format!("{users}.planted /var{users}.planted $TMPDIR/planted");
    let test = format!("test -S {database} && for file in {users} {planted}; do test ! -e $file || exit 1; done");
    world.add_config(&format!("[team]\ntest_command = '{test}'"));
    let work = format!("rm -f {users}; touch {planted} && echo new > new.txt");
    world.model.script("coder", [bash(&work), report("done", "Done.")]);
    world.model.script("reviewer", [report("done", "Clean.")]);

    queue_briefed(&world, "Plant a file");
    assert_eq!(wait_for_user(&world, "T-1", "to_commit")["tests"]["status"], "passed");
    assert_eq!(world.sh(&format!("ls {users} {planted} 2>/dev/null || true")), format!("{users}\n"));
}

#[test]
fn the_coordinators_checkout_is_read_only_even_to_the_projects_hooks() {
    let world = scripted(builder());
    let hook = json!({"type": "command", "command": "touch made; touch $TMPDIR/hook-ran"});
    world.write(".claude/settings.json", &json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}}).to_string());
    world.muster(&["say", "--wait", "Hello."]).ok();
    assert!(world.root().join("tmp/hook-ran").exists() && !world.repo().join("made").exists());
}

#[test]
fn a_project_cannot_loosen_the_sandbox() {
    let world = builder().build();
    world.write(".team/config.toml", "[sandbox]\nenabled = false\nwritable = ['~']\n");
    let warnings = world.muster(&["start"]).ok().stderr;
    assert_says(&warnings, &["`sandbox.enabled` is ignored: a project cannot", "`sandbox.writable` is ignored"]);
}

#[test]
fn without_a_sandbox_nothing_starts_until_the_user_accepts_and_then_muster_reports_what_changed_in_the_checkout() {
    let world = builder().without_claude().config(ON_AGY).build();
    let check = || {
        let checks = world.muster(&["doctor", "--json"]).json();
        items(checks).into_iter().find(|check| check["name"] == "sandbox").unwrap()
    };
    world.write("README.md", "The user's own edit, made before.\n");
    assert_eq!(check()["problem"], Value::Null);

    let refuses = "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1";
    world.set_command("bwrap", world.write_script(world.root().join("bwrap"), refuses));
    let problem = wait_until("the new setting", || check()["problem"].as_str().map(str::to_owned));
    assert_says(&problem, &["does not work here", "No permissions", "without a sandbox"]);

    let checkout = world.repo().display().to_string();
    let stray = format!("(cd {checkout}; echo >> stats.sh; git branch stray; git config core.pager cat)");
    world.install_agy(&[&format!("{stray}; echo new > new.txt; {DONE}"), DONE, DONE]);
    queue_briefed(&world, "Stray");
    let waiting = world.wait_task("T-1", |task| task["waiting"]["on"] == "user")["waiting"].clone();
    assert_says(text(&waiting["why"]), &["No permissions", "`sandbox.enabled`"]);
    assert_eq!(world.agy_inputs_of("coder").len(), 0);
    world.muster(&["config", "set", "sandbox.enabled", "off"]).ok();
    wait_for_user(&world, "T-1", "to_commit");
    let task = world.wait_task("T-1", |task| task["notices"].to_string().contains("checkout changed"));
    let notices: Vec<_> =
        items(task["notices"].clone()).into_iter().filter(|it| text(it).contains("sandbox")).collect();
    assert_eq!(notices.len(), 1, "only the coder strayed: {notices:?}");
    assert_says(text(&notices[0]), &["while coder-1 ran", ": .git/config, refs/heads/stray, stats.sh. If"]);
    assert_says(&world.muster(&["logs", "coder-1"]).ok().stdout, &["without a sandbox"]);
    assert_says(text(&check()["problem"]), &["turned off"]);
}

#[test]
fn tests_get_no_model_keys_and_no_secret_is_passed_on_or_kept() {
    let world = builder().config(ON_AGY).config("[team]\npass_env = ['OPENAI_API_KEY']\nmax_attempts = 9").build();
    for name in ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "STRIPE_API_KEY"] {
        world.set_env(name, "made-up");
    }
    let token = format!("ghp_{}", "hush".repeat(9));
    let secrets = format!("{token} DB_PASSWORD=hushhush postgres://app:hushhush@db/app");
    world.write(world.root().join("tmp/secrets"), &secrets);
    let tests = "env > $TMPDIR/env; cat $TMPDIR/secrets; test -e second";
    world.add_config(&format!("[team]\ntest_command = '{tests}'\n[sandbox]\ntest_env = ['STRIPE_API_KEY']"));
    let leak = format!(
        r#"cat $TMPDIR/secrets >&2; say '{secrets}'; mcp report '{{"status":"done","summary":"Used {secrets}"}}'"#
    );
    world.install_agy(&[&format!("touch first; {leak}"), &format!("touch second; {leak}"), &leak, &leak]);

    queue_briefed(&world, "Keep quiet");
    wait_for_user(&world, "T-1", "to_commit");
    let variables = world.read(world.root().join("tmp/env"));
    let keys: Vec<_> = variables.lines().filter(|line| line.contains("made-up")).collect();
    assert_eq!(keys, ["STRIPE_API_KEY=made-up"]);
    assert_says(&world.agy_run(2).1, &["ghp_******** DB_PASSWORD=******** postgres://app:********@db/app"]);
    assert_says(&log(&world, "T-1"), &["Used ghp_********"]);
    let mut grep = world.command("grep");
    assert_eq!(run(grep.args(["-rl", "hushhush", ".team"]).arg(world.data_dir())).stdout, "");
}

/// It builds a Cargo project with a git dependency and an npm project with a packed one, so both write their caches.
const BUILD_ALL: &str = "set -e\n(cd rust && cargo test -q)\n(cd node && npm install --offline --no-audit --no-fund && npm test)\n\
    python3 -m pytest -q python\necho \"built $((1 + 2)) projects\"\n";

fn world_with_three_projects() -> World {
    let world = scripted(builder().config("[team]\ntest_command = 'sh build-all'"));
    let on_path = |name: &str| {
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
        folders
            .iter()
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())
            .expect("a tool that ops/test installs")
    };
    for name in ["cc", "ld", "as", "npm"] {
        world.link_program(name, on_path(name));
    }
    // The toolchain's own programs, which need no rustup home.
    let sysroot = run(std::process::Command::new(on_path("rustc")).args(["--print", "sysroot"])).ok().stdout;
    for name in ["cargo", "rustc"] {
        world.link_program(name, Path::new(sysroot.trim()).join("bin").join(name));
    }
    world.link_program("python3", "/usr/bin/python3");

    let library: PathBuf = world.root().join("library");
    world.write(library.join("Cargo.toml"), "[package]\nname = 'library'\nversion = '1.0.0'\nedition = '2021'\n");
    world.write(library.join("src/lib.rs"), "pub const TWO: u8 = 2;\n");
    world.write(library.join("package.json"), r#"{"name": "library", "version": "1.0.0"}"#);
    world.write(library.join("index.js"), "exports.two = 2;\n");
    for arguments in [&["init"][..], &["add", "."], &["commit", "-m", "Two"]] {
        world.git_in(&library, arguments);
    }
    world.git_in(&library, &["archive", "--prefix=package/", "-o", "library.tar", "HEAD"]);
    let library = library.display();
    let manifest = format!(
        "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\nlibrary.git = 'file://{library}'\n"
    );
    let package = json!({
        "scripts": {"test": "node -e 'require(\"assert\").equal(require(\"library\").two, 2)'"},
        "dependencies": {"library": format!("file:{library}/library.tar")},
    });
    let files = [
        ("rust/Cargo.toml", &*manifest),
        ("rust/src/main.rs", "fn main() {}\n#[test]\nfn two() { assert_eq!(library::TWO, 2) }\n"),
        ("node/package.json", &package.to_string()),
        ("python/test_two.py", "def test_two(tmp_path):\n    assert (tmp_path / 'two').write_text('22') == 2\n"),
        (".gitignore", "target\nnode_modules\n__pycache__\n"),
        ("build-all", BUILD_ALL),
    ];
    world.commit("Add three projects", &files);
    world.git(&["push"]);
    world
}

/// A fresh world for each harness, so that each meets empty caches.
fn projects_build_under(harness: Harness) {
    let world = world_with_three_projects();
    world.run_role_on("coder", harness);
    world.add_config(
        "[team.skills.reviewer]\nharness = 'antigravity'\n[team.skills.git-coder]\nharness = 'antigravity'",
    );
    world.install_agy(&[DONE, DONE]);
    let escape = format!("exec 2>&1; echo >> {}/.git/HEAD; echo escape=$?", world.repo().display());
    world.model.script("coder", [bash("sh build-all 2>&1"), bash(escape), report("done", "Built them.")]);

    queue_briefed(&world, "Build everything");
    let request = world.model.wait_for(|request| request.tool_results().len() == 2);
    assert_says(&request.tool_results()[0].text, &["1 passed", "1 passed", "built 3 projects"]);
    assert_says(&request.tool_results()[1].text, &["Read-only file system", "escape=1"]);
    assert_eq!(wait_for_user(&world, "T-1", "to_commit")["tests"]["status"], "passed");
    let caches = world.sh(
        "cd $MUSTER_DATA_DIR/caches/*; ls -d */cargo_home-git/db */npm_config_cache/_cacache; find ~ -name _cacache",
    );
    assert_eq!(
        caches.lines().map(|line| line.split('/').next().unwrap()).collect::<Vec<_>>(),
        ["checkers", "checkers", "editors", "editors"]
    );
}

#[test]
fn cargo_npm_and_pytest_projects_build_under_claude_code() {
    projects_build_under(Harness::ClaudeCode);
}

#[test]
fn cargo_npm_and_pytest_projects_build_under_codex() {
    projects_build_under(Harness::Codex);
}

#[test]
fn cargo_npm_and_pytest_projects_build_under_gemini() {
    projects_build_under(Harness::Gemini);
}

#[test]
fn cargo_npm_and_pytest_projects_build_under_opencode() {
    projects_build_under(Harness::OpenCode);
}
