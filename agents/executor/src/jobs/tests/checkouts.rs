//! What the hub's own checkouts hold when the tests run.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn tested(bench: &Bench, task: &mut Task) -> TestResult {
    unpack!(bench.run(task, test), Outcome::Tested { result, .. } => result)
}

/// A project whose `npm ci` logs each run and installs what its lock file says.
fn with_dependencies(test_script: &str) -> Bench {
    let bench = Bench::new();
    let install = "echo installed >>$TMPDIR/installs; mkdir -p node_modules; cp package-lock.json node_modules/library";
    let npm = bench.world.root().join("tools/npm");
    bench.world.write_script(&npm, &format!("#!/bin/sh\nif [ $1 = ci ]; then {install}; else {test_script}; fi\n"));
    bench.world.link_program("npm", npm);
    let manifest = r#"{"scripts": {"test": "node --test"}, "dependencies": {"library": "1"}}"#;
    bench
        .world
        .commit("Add", &[("package.json", manifest), ("package-lock.json", "{}"), (".gitignore", "node_modules")]);
    bench.world.git(&["push"]);
    bench
}

fn installs(bench: &Bench) -> usize {
    bench.world.read("../tmp/installs").lines().count()
}

#[test]
fn dependencies_are_installed_again_only_for_other_manifests() {
    let bench =
        with_dependencies("test ! -e node_modules/cache && touch node_modules/cache && cat node_modules/library");
    let mut task = bench.fixed(1);
    assert_eq!((tested(&bench, &mut task).output, installs(&bench)), ("{}".into(), 2));
    bench.edit(&mut task, &[("README.md", "More")]);
    assert_eq!((tested(&bench, &mut task).output, installs(&bench)), ("{}".into(), 2));
    bench.edit(&mut task, &[("package-lock.json", "{ }")]);
    assert_eq!((tested(&bench, &mut task).output, installs(&bench)), ("{ }".into(), 3));
}

#[test]
fn dependencies_that_a_run_has_changed_are_not_used_again() {
    let bench = with_dependencies("cat node_modules/library; echo patched >node_modules/library");
    let mut task = bench.fixed(1);
    assert_eq!([tested(&bench, &mut task).output, tested(&bench, &mut task).output], ["{}", "{}"]);
}

#[test]
fn a_checkout_recovers_from_whatever_the_last_run_did_to_it() {
    let bench = Bench::new();
    bench.world.commit("Add", &[("deep/file", "whole")]);
    bench.world.git(&["push"]);
    let vandal =
        "cat deep/file; mkdir -p deep/.git new/in; echo cut >deep/file; chmod 000 new/in deep; rm -r .git/refs";
    bench
        .world
        .add_config(&format!("[team]\ntest_command = 'test ! -e new && git diff --quiet HEAD && {{ {vandal}; }}'"));
    let mut task = bench.fixed(1);
    assert_eq!([tested(&bench, &mut task).output, tested(&bench, &mut task).output], ["whole", "whole"]);
    let deep = bench.store().checkouts().join("1/project/deep");
    std::fs::set_permissions(deep, std::fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn the_tests_see_tags_submodules_and_included_files_and_print_no_colour_codes() {
    let bench = Bench::new();
    bench.world.commit("Include", &[(".gitignore", ".env\n"), (".worktreeinclude", ".env\n")]);
    bench.add_submodule();
    bench.world.git(&["tag", "-m", "One", "v1"]);
    bench.world.write(".env", "included\n");
    let command = r"git describe --abbrev=0; ls lib/stats.sh; cat .env; printf \\033[31mred\\033[0m";
    bench.world.add_config(&format!("[team]\ntest_command = '{command}'"));
    let mut task = bench.fixed(1);
    for _twice in 0..2 {
        assert_eq!(tested(&bench, &mut task).output, "v1\nlib/stats.sh\nincluded\nred");
    }
}

#[test]
fn a_set_up_that_fails_is_red_only_if_the_base_can_be_set_up() {
    let bench = Bench::new();
    let mut task = bench.prepared(1);
    bench.edit(&mut task, &[("broken", "")]);
    bench.world.add_config("[team]\nsetup_command = 'test ! -e broken'");
    let result = tested(&bench, &mut task);
    assert_eq!((result.status, result.base_red), (TestStatus::Failed, Some(false)));
    assert!(result.output.starts_with("The set-up command `test ! -e broken` failed"), "{}", result.output);
    bench.world.add_config("[team]\nsetup_command = 'false'");
    assert_fails(bench.run(&mut task, test), "cannot be set up, with or without this change");
}

#[test]
fn a_wrong_address_of_a_submodule_fails_though_the_user_has_the_right_one() {
    let bench = Bench::new();
    bench.add_submodule();
    let mut task = bench.fixed(1);
    assert_eq!(tested(&bench, &mut task).status, TestStatus::Passed);
    bench.edit(&mut task, &[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = /nowhere\n")]);
    assert_fails(bench.run(&mut task, test), "/nowhere");
}

#[test]
fn a_change_outside_the_tested_package_is_named() {
    let bench = Bench::new();
    let mut task = bench.prepared(1);
    task.package = "api".into();
    assert_eq!(bench.edit(&mut task, &[("api/main", "")]).untested, [""; 0]);
    assert_eq!(bench.edit(&mut task, &[("apiary", "")]).untested, ["Only api is tested, and apiary lies outside it."]);
}

#[test]
fn a_second_set_up_loses_no_file_that_the_user_put_among_the_dependencies() {
    let bench = Bench::new();
    bench.world.add_config("[team]\nsetup_command = 'rm -rf node_modules; mkdir node_modules; touch node_modules/a'");
    let mut task = bench.fixed(1);
    bench.run(&mut task, test);
    bench.world.write(worktree(&task).join("node_modules/patch"), "mine");
    bench.run(&mut task, prepare);
    assert_eq!(muster_platform::disk::entries(&bench.store().kept().join("t-1/node_modules")).len(), 1);
    assert_eq!(bench.world.read(bench.store().kept().join("t-1/node_modules/patch")), "mine");
}

#[test]
fn a_change_to_a_package_whose_tests_are_not_run_is_named() {
    let bench = Bench::new();
    let mut task = bench.prepared(1);
    let web = [("web/package.json", r#"{"scripts": {"test": "node --test"}}"#), ("web/src/lib.js", "")];
    for (command, is_named) in
        [("python3 -m pytest", true), ("pytest && (cd web && npm test)", false), ("./check", false)]
    {
        task.test_command = Some(command.into());
        assert_eq!(bench.edit(&mut task, &web).untested.concat().contains("web has tests"), is_named, "{command}");
    }
}
