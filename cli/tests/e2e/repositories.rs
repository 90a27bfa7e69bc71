//! Shallow, sparse, partial, LFS and git-crypt repositories, and a project whose install step adds git hooks.

use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE, TEST_FILE, TESTS};
use muster_kit::{World, json, pinned};

use crate::shell_team::{
    FIX_AVERAGE, approve_and_merge, assert_green, changed_paths, coder_output, publish, run_task, shell_team,
};
use crate::{assert_says, builder};

const READ_WITH_GIT: &str = "git status --short; git diff; git log --oneline";

#[test]
fn a_shallow_clone_lands() {
    let world = check_that_a_clone_lands_on_a_moving_base("--depth=1");
    assert_eq!(world.git(&["rev-parse", "--is-shallow-repository"]), "true");
}

#[test]
fn a_partial_clone_lands() {
    check_that_a_clone_lands_on_a_moving_base("--filter=blob:none");
}

fn check_that_a_clone_lands_on_a_moving_base(option: &str) -> World {
    let world = shell_team(builder());
    publish(&world, &[("README.md", "Before the clone.\n")]);
    world.clone_again(&[option]);
    world.push_from_elsewhere("main", "Reword", &[("README.md", "Before the task.\n")]);

    assert_green(&run_task(&world, &format!("{FIX_AVERAGE}; {READ_WITH_GIT}")));
    assert_says(&coder_output(&world), &[" M stats.sh", "+  echo $((", "Reword"]);
    world.push_from_elsewhere("main", "Reword again", &[("README.md", "Before the merge.\n")]);
    approve_and_merge(&world, "T-1");
    let landed = [SOURCE_FILE, "README.md"].map(|path| world.origin_file("main", path));
    assert_eq!(landed, [FIXED_SOURCE, "Before the merge.\n"]);
    world
}

#[test]
fn a_file_in_a_new_folder_lands_from_a_sparse_checkout() {
    let world = shell_team(builder());
    let needs_the_whole_tree = format!("{TESTS}check Guide. cat docs/guide.md\n");
    publish(&world, &[("docs/guide.md", "Guide.\n"), ("lib/kept.sh", "true\n"), (TEST_FILE, &needs_the_whole_tree)]);
    world.git(&["sparse-checkout", "set", "lib"]);

    let task = run_task(&world, &format!("mkdir tools; echo true > tools/new.sh; {READ_WITH_GIT}"));
    assert_green(&task);
    assert_says(&coder_output(&world), &["?? tools/"]);
    assert_eq!(changed_paths(&task), ["tools/new.sh"]);
    approve_and_merge(&world, "T-1");
    assert_eq!(["tools/new.sh", "docs/guide.md"].map(|path| world.origin_file("main", path)), ["true\n", "Guide.\n"]);
    assert_eq!(world.sh("git sparse-checkout list; git status --short"), "lib\n");
    assert!(!world.repo().join("docs").exists());
}

#[test]
fn a_coders_git_works_with_lfs_and_a_changed_file_lands_as_a_pointer() {
    let world = shell_team(builder());
    world.link_system_tool("git-lfs");
    world.sh("git lfs install; git lfs track '*.bin'");
    let needs_the_content = format!("{TESTS}check weights head -n 1 model.bin\n");
    publish(&world, &[("model.bin", "weights\n"), (TEST_FILE, &needs_the_content)]);

    let task = run_task(&world, &format!("echo more >> model.bin; {FIX_AVERAGE}; {READ_WITH_GIT}"));
    assert_says(&coder_output(&world), &[" M model.bin", " M stats.sh", "+  echo $(("]);
    assert_green(&task);
    approve_and_merge(&world, "T-1");
    assert_says(&world.origin_file("main", "model.bin"), &["oid sha256:", "size 13"]);
    world.clone_again(&[]);
    assert_eq!(world.read("model.bin"), "weights\nmore\n");
}

#[test]
fn an_unlocked_git_crypt_repository_lands_and_stores_nothing_in_clear() {
    let world = shell_team(builder());
    world.link_system_tool("git-crypt");
    world.sh("git-crypt init; git-crypt export-key ~/vault.key");
    let needs_the_content = format!("{TESTS}check heron head -n 1 vault/birds.txt\n");
    let files = [
        (".gitattributes", "vault/** filter=git-crypt diff=git-crypt\n"),
        // git-crypt shows no diff of a file that is shorter than its own header.
        ("vault/birds.txt", "heron\ngreat crested grebe\n"),
        (TEST_FILE, &needs_the_content),
    ];
    publish(&world, &files);

    let script = format!("echo kingfisher >> vault/birds.txt; echo kingfisher > vault/new.txt; {READ_WITH_GIT}");
    assert_green(&run_task(&world, &script));
    assert_says(&coder_output(&world), &[" M vault/birds.txt", "+kingfisher"]);
    approve_and_merge(&world, "T-1");
    for repository in [world.repo(), world.origin()] {
        let objects = world.git_in(&repository, &["cat-file", "--batch-all-objects", "--batch"]);
        assert!(!objects.contains("kingfisher"), "{} holds the text in clear", repository.display());
    }
    world.clone_again(&[]);
    assert_eq!(
        world.sh("git-crypt unlock ~/vault.key; cat vault/*"),
        "heron\ngreat crested grebe\nkingfisher\nkingfisher\n"
    );
}

#[test]
fn an_install_step_that_adds_hooks_leaves_the_users_hooks_as_they_were() {
    for sandbox in [true, false] {
        let world = shell_team(builder().config(&format!("[sandbox]\nenabled = {sandbox}")));
        world.add_config("[team]\nsetup_command = 'npm ci'");
        world.link_system_tool("npm");
        world.link_program("lefthook", pinned("lefthook"));
        let manifest = json!({"name": "app", "scripts": {"prepare": "lefthook install", "test": "sh test.sh"}});
        world.write("package.json", &manifest.to_string());
        world.sh("git rm Makefile; npm install --ignore-scripts");
        let lefthook = "pre-commit:\n  commands:\n    lint:\n      run: 'true'\n";
        publish(&world, &[("lefthook.yml", lefthook), (".gitignore", "node_modules\n")]);
        // lefthook would rename this hook and put its own in its place.
        world.write_script(".git/hooks/pre-commit", "#!/bin/sh\ntouch ~/own-hook-ran\n");
        let hooks = || world.sh("ls .git/hooks; cat .git/hooks/*; git config core.hooksPath || true");
        let before = hooks();

        assert_green(&run_task(&world, FIX_AVERAGE));
        approve_and_merge(&world, "T-1");
        assert!(hooks() == before, "the hooks changed (sandbox: {sandbox}):\n{}", world.sh("ls .git/hooks"));
        assert!(world.home().join("own-hook-ran").exists());
    }
}
