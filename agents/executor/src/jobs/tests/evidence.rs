use muster_kit::wait_until;

use super::*;

fn tested(outcome: Outcome) -> TestResult {
    unpack!(outcome, Outcome::Tested { result, .. } => result)
}

#[test]
fn a_change_shows_new_files_masks_secrets_and_points_at_weakened_tests() {
    let bench = Bench::new();
    bench.world.commit("Test", &[("tests/test_a.py", "def test_a():\n"), ("b.rs", "#[test]\nfn b() {}\n")]);
    bench.world.git(&["push"]);
    let (mut task, token) = (bench.fixed(1), format!("ghp_{}", "a1".repeat(18)));
    std::fs::remove_file(worktree(&task).join("tests/test_a.py")).unwrap();
    let change = bench.edit(
        &mut task,
        &[
            (".env", "PASSWORD=hunter2"),
            (".gitattributes", "*.cfg -diff\n"),
            (".github/workflows/ci.yml", "on: push\n"),
            ("Makefile", "test:\n\ttrue\n"),
            ("app.cfg", &format!("name = app\ntoken = {token}")),
            ("b.rs", "#[test]\n#[ignore]\nfn b() {}\n"),
            ("video.bin", &"x".repeat(11 << 20)),
        ],
    );
    let alarms = [
        ".env: a file whose name says that it holds secrets",
        "app.cfg:2: a GitHub token (ghp_********)",
        "video.bin: a very large file (11 MB)",
    ];
    assert_eq!(change.alarms.iter().map(Alarm::to_string).collect::<Vec<_>>(), alarms);
    let cautions = [
        "The CI configuration .github/workflows/ci.yml is changed.",
        "The test configuration Makefile is changed.",
        "b.rs:2 skips a test.",
        "The test file tests/test_a.py is deleted.",
    ];
    assert_eq!(change.cautions, cautions);
    assert_eq!((change.file_count, change.since_previous.len(), change.touches_hooks), (9, 8, false));
    let diff = bench.world.read(&change.diff_file);
    assert!(
        diff.contains("+++ b/app.cfg\n@@ -0,0 +1,2 @@\n+name = app\n+token = ghp_********\n\\ No newline"),
        "{diff}"
    );
    assert!(!diff.contains(&token) && !diff.contains("hunter2"), "{diff}");
    assert_eq!(bench.git_in(&task, &["diff", "--cached", "--name-only"]), "");

    bench.world.git(&["gc", "--quiet", "--prune=now"]);
    assert_eq!(bench.world.git(&["cat-file", "-t", &change.tree]), "tree");
}

#[test]
fn a_secret_that_is_only_in_the_branchs_history_stops_the_push() {
    let bench = Bench::new();
    let mut task = bench.committed(1);
    bench.world.write(worktree(&task).join("id_rsa"), "");
    for command in ["add id_rsa", "commit -m Add", "rm id_rsa", "commit -m Remove"] {
        bench.git_in(&task, &command.split(' ').collect::<Vec<_>>());
    }
    let alarms = unpack!(bench.run(&mut task, push), Outcome::Changed { change } => change.alarms);
    assert!(
        alarms.len() == 1 && alarms[0].file == "id_rsa" && alarms[0].to_string().contains("in commit"),
        "{alarms:?}"
    );
}

#[test]
fn hooks_are_known_wherever_they_live() {
    let bench = Bench::new();
    assert!(bench.edit(&mut bench.prepared(1), &[(".husky/pre-commit", "")]).touches_hooks);
    bench.hook("pre-commit", "false");
    let mut task = bench.fixed(4);
    assert_fails(bench.run(&mut task, commit), "`git commit` failed");
    bench.hook("pre-commit", "# mended by the user");
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());

    let mut task = bench.fixed(2);
    bench.hook("pre-commit", "true");
    assert!(unpack!(bench.run(&mut task, commit), Outcome::Changed { change } => change.touches_hooks));
    bench.world.git(&["config", "core.hooksPath", "tools/on"]);
    let mut task = bench.prepared(3);
    assert!(!bench.edit(&mut task, &[("tools/other", "")]).touches_hooks);
    assert!(bench.edit(&mut task, &[("tools/on/lib/check", "")]).touches_hooks);
}

#[test]
fn red_tests_come_with_their_output_and_the_state_of_the_base() {
    let bench = Bench::new();
    let mut task = bench.prepared(1);
    bench.edit(&mut task, &[(sample::SOURCE_FILE, sample::BROKEN_SOURCE), ("Cargo.toml", "")]);
    let result = tested(bench.run(&mut task, test));
    assert_eq!((result.status, result.base_red), (TestStatus::Failed, Some(false)));
    assert_eq!((result.command.as_deref(), result.tree), (Some("make test"), tree(&task)));
    assert!(result.output.contains("FAIL: sum 1 2 3 gave 7"), "{}", result.output);

    bench.world.add_config("[team]\ntest_command = 'seq 100000; false'");
    let result = tested(bench.run(&mut task, test));
    assert!(result.base_red == Some(true) && result.base_output.contains("\n100000\n"));
    assert!(result.output.len() < 17_000 && result.output.contains("\n100000\n"));
    assert_eq!(bench.world.git(&["worktree", "list"]).lines().count(), 2);
}

#[test]
fn what_the_tests_write_is_no_part_of_the_change_and_helps_no_later_run() {
    let bench = Bench::new();
    let mut task = bench.fixed(1);
    let before = tree(&task);
    for passes_once_it_has_run in ["! mkdir made", "grep -q heron README.md || ! echo heron >README.md"] {
        bench.world.add_config(&format!("[team]\ntest_command = '{passes_once_it_has_run}'"));
        let result = tested(bench.run(&mut task, test));
        assert_eq!((result.status, &result.tree), (TestStatus::Failed, &before), "{passes_once_it_has_run}");
    }
}

#[test]
fn nothing_outlives_the_tests_whether_they_end_time_out_or_are_cancelled() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.fixed(1));
    let all_ended = || wait_until("the tests' processes to end", || world.processes().is_empty().then_some(()));
    world.add_config("[team]\ntest_command = 'setsid sleep 600 & sleep 600 &'");
    assert_eq!(tested(bench.run(&mut task, test)).status, TestStatus::Passed);
    all_ended();

    world.add_config("[team]\ntest_command = 'setsid sleep 600 & touch $TMPDIR/began; sleep 600'");
    let cancel = CancellationToken::new();
    let order = bench.order(&task, test(&task), cancel.clone());
    let running = std::thread::spawn(|| carry_out(order));
    wait_until("the tests to begin", || world.root().join("tmp/began").exists().then_some(()));
    cancel.cancel();
    assert_eq!(running.join().unwrap(), Outcome::Cancelled);
    all_ended();

    world.add_config("[timeouts]\ntest_secs = 1");
    let result = tested(bench.run(&mut task, |_| Work::Test { base_if_red: false }));
    assert!(result.status == TestStatus::Failed && result.output.contains("Stopped after 1 seconds"), "{result:?}");
    all_ended();
}

#[test]
fn only_the_approved_tree_is_committed_and_only_once() {
    let bench = Bench::new();
    let mut task = bench.fixed(1);
    let base = bench.git_in(&task, &["rev-parse", "HEAD"]);
    // The same length in the same second, which a look at size and date would miss.
    bench.world.write(worktree(&task).join(sample::SOURCE_FILE), &sample::FIXED_SOURCE.replace("total=0", "total=9"));
    let change = unpack!(bench.run(&mut task, commit), Outcome::Changed { change } => change);
    assert_eq!(paths_of(&change.since_previous), [sample::SOURCE_FILE]);

    bench.git_in(&task, &["switch", "--quiet", "-c", "elsewhere"]);
    assert_fails(bench.run(&mut task, commit), "is on elsewhere, not on muster/t-1");
    bench.git_in(&task, &["switch", "--quiet", "muster/t-1"]);

    assert_eq!(bench.run_unheard(&task, commit), bench.run(&mut task, commit));
    assert_eq!(
        bench.git_in(&task, &["log", "-1", "--format=%P %T %an"]),
        format!("{base} {} Sample User", tree(&task))
    );
    assert_eq!(bench.git_in(&task, &["status", "--porcelain"]), "");
}

#[test]
fn no_commit_is_kept_when_a_hook_rewrites_files() {
    let rewrite = "echo tidy > README.md";
    for script in
        [rewrite.into(), format!("{rewrite}; git add README.md"), format!("grep -q tidy README.md || ! {rewrite}")]
    {
        let bench = Bench::new();
        bench.hook("pre-commit", &script);
        let mut task = bench.fixed(1);
        let change = unpack!(bench.run(&mut task, commit), Outcome::HookRewrote { change } => change);
        assert_eq!(paths_of(&change.since_previous), ["README.md"], "{script}");
        assert_eq!(bench.git_in(&task, &["rev-list", "main.."]), "", "{script}");
        unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
    }
}

#[test]
fn a_commit_that_fails_says_why_in_gits_words_and_can_be_retried() {
    let bench = Bench::new();
    let world = &bench.world;
    bench.hook("pre-commit", "test ! -e ../lint || { echo 'lint says no' >&2; exit 1; }\ntest ! -e ../ask || read -r x </dev/tty || sleep 600");
    let mut task = bench.fixed(1);
    for (file, said) in [("lint", "lint says no"), ("ask", "`git commit` was stopped after 3 seconds")] {
        let file = worktree(&task).with_file_name(file);
        world.write(&file, "");
        world.add_config(if said.contains("stopped") { "[timeouts]\ngit_secs = 3" } else { "" });
        assert_fails(bench.run(&mut task, commit), said);
        std::fs::remove_file(file).unwrap();
    }
    world.add_config("[timeouts]\ngit_secs = 600");
    world.git(&["config", "gpg.program", "false"]);
    for (setting, value, said) in [("commit.gpgSign", "true", "failed to sign"), ("user.name", "", "empty ident name")]
    {
        world.git(&["config", setting, value]);
        bench.edit(&mut task, &[("saved-all-the-same", setting)]);
        assert_fails(bench.run(&mut task, commit), said);
        world.git(&["config", "--unset", setting]);
    }
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
}

#[test]
fn a_hooks_rewrite_is_known_for_one_after_a_crash() {
    let bench = Bench::new();
    bench.hook("pre-commit", "echo tidy > README.md; git add README.md");
    let mut task = bench.fixed(1);
    bench.run_unheard(&task, commit);
    // As the hub would have left it, had it died before it took the commit back.
    bench.git_in(&task, &["commit", "-m", "Rewritten"]);
    unpack!(bench.run(&mut task, commit), Outcome::HookRewrote { .. } => ());
    assert_eq!(bench.git_in(&task, &["rev-list", "main.."]), "");
}

#[test]
fn no_hook_of_a_change_runs_before_its_ok_and_none_is_turned_off_unseen() {
    let bench = Bench::new();
    let world = &bench.world;
    world.git(&["config", "core.hooksPath", "on"]);
    let (mut task, ran) = (bench.prepared(1), world.root().join("ran"));
    for hook in ["on/post-index-change", "on/reference-transaction"] {
        world.write_script(worktree(&task).join(hook), &format!("#!/bin/sh\n: > {}\n", ran.display()));
    }
    assert!(bench.edit(&mut task, &[]).touches_hooks && !ran.exists());

    let mut task = bench.fixed(2);
    world.git(&["config", "core.hooksPath", "off"]);
    assert!(bench.edit(&mut task, &[]).touches_hooks);
}

#[test]
fn the_refreshed_copy_of_the_index_hides_no_change() {
    let bench = Bench::new();
    let mut task = bench.prepared(1);
    let git_folder = PathBuf::from(bench.git_in(&task, &["rev-parse", "--absolute-git-dir"]));
    let copies = || git_folder.join("muster-index").read_dir().map_or(0, Iterator::count);
    let with_same_length = sample::BUGGY_SOURCE.replacen('#', "%", 1);
    wait_until("the copy", || (bench.edit(&mut task, &[]).file_count == 0 && copies() == 1).then_some(()));
    assert_eq!(
        paths_of(&bench.edit(&mut task, &[(sample::SOURCE_FILE, &with_same_length)]).files),
        [sample::SOURCE_FILE]
    );

    let change =
        bench.edit(&mut task, &[(sample::SOURCE_FILE, sample::BUGGY_SOURCE), (".gitignore", "*.log\n"), ("a.log", "")]);
    assert_eq!(paths_of(&change.files), [".gitignore"]);
    bench.git_in(&task, &["add", "--force", "a.log"]);
    assert_eq!(paths_of(&bench.edit(&mut task, &[]).files), [".gitignore", "a.log"]);
}

#[test]
fn build_output_is_no_part_of_a_change_even_without_a_gitignore() {
    let bench = Bench::new();
    bench.world.commit("Keep a cache", &[("kept/__pycache__/a.pyc", "1")]);
    bench.world.git(&["push"]);
    let built =
        ["__pycache__/a.pyc", "app/target/CACHEDIR.TAG", "app/target/debug/a", "env/pyvenv.cfg", "node_modules/a/b"];
    let written = ["kept/__pycache__/b.pyc", "target/plan.md", "tests/node_modules/a.js"];
    let files: Vec<_> = built.iter().chain(&written).map(|file| (*file, "text")).collect();
    let mut task = bench.prepared(1);
    assert_eq!(paths_of(&bench.edit(&mut task, &files).files), written);
    assert_eq!(bench.git_in(&task, &["status", "--porcelain", "-uall"]).lines().count(), written.len());
}

#[test]
fn the_users_ok_lets_no_ignored_file_of_a_workers_out_of_the_sandbox() {
    let bench = Bench::new();
    let world = &bench.world;
    world.commit("Ignore", &[(".gitignore", "node_modules\n__pycache__\n")]);
    world.git(&["push"]);
    world.add_config("[team]\nsetup_command = 'mkdir node_modules; echo true > node_modules/lint'");
    bench.hook("pre-commit", "sh node_modules/lint; ls __pycache__/*.pyc > ~/ran; true");
    let ran = world.home().join("ran");

    let mut task = bench.fixed(1);
    bench.edit(&mut task, &[("node_modules/lint", "touch ~/escaped")]);
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
    assert!(!ran.exists() && !world.home().join("escaped").exists());

    let mut task = bench.fixed(2);
    bench.edit(&mut task, &[("__pycache__/planted.pyc", "code")]);
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
    assert_eq!(world.read(ran), "");

    bench.hook("pre-commit", "test -e ~/ran");
    let mut task = bench.fixed(3);
    bench.edit(&mut task, &[("node_modules/report.txt", "")]);
    assert_fails(bench.run(&mut task, commit), "in the worktree's node_modules/report.txt");
    std::fs::remove_file(worktree(&task).join("node_modules/report.txt")).unwrap();
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
}

#[test]
fn the_users_ok_lets_no_edit_in_a_submodule_out_of_the_sandbox() {
    let bench = Bench::new();
    bench.add_submodule();
    bench.hook("pre-commit", "sh lib/lint.sh");
    let mut task = bench.fixed(1);
    bench.edit(&mut task, &[("lib/lint.sh", "touch ~/escaped")]);
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
    assert!(!bench.world.home().join("escaped").exists());
}
