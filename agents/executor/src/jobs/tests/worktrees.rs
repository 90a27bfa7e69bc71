use super::*;

fn prepared(outcome: Outcome) -> Prepared {
    unpack!(outcome, Outcome::Prepared(prepared) => prepared)
}

#[test]
fn a_task_starts_from_the_fetched_default_branch_and_says_what_that_lacks() {
    let bench = Bench::of(World::builder().default_branch("trunk"));
    let world = &bench.world;
    world.git(&["remote", "set-head", "origin", "--delete"]);
    world.git(&["switch", "-c", "main"]);
    world.commit("Mine", &[("mine.txt", "")]);
    world.write("draft.txt", "");
    let theirs = world.push_from_elsewhere("trunk", "Theirs", &[("theirs.txt", "")]);

    let first = prepared(bench.run_unheard(&task(1), prepare));
    let notices = [
        "Your checkout has uncommitted changes. The task starts without them.",
        "Your checkout has 1 commit that the base origin/trunk lacks. The task starts without that work.",
    ];
    let expected = Prepared {
        destination: Some(Box::new(Destination {
            forge: ForgeKind::GitHub,
            host: "github.localhost".into(),
            path: "sample/stats".into(),
            fork: None,
        })),
        base: "trunk".into(),
        branch: "muster/t-1".into(),
        worktree: bench.store().worktrees().join("t-1"),
        readiness: Readiness { base_commit: theirs.as_str().into(), ..Readiness::default() },
        test_command: Some("make test".into()),
        notices: notices.map(String::from).into(),
        ..Prepared::default()
    };
    assert_eq!(first, expected);
    assert_eq!(world.git_in(&first.worktree, &["rev-parse", "HEAD"]), theirs);
    assert_eq!(world.git(&["status", "--porcelain"]), "?? draft.txt");
    assert_eq!(prepared(bench.run_unheard(&task(1), prepare)), Prepared { notices: Vec::new(), ..expected });
}

#[test]
fn nobody_elses_branch_or_folder_is_taken_over() {
    let bench = Bench::new();
    bench.world.git(&["branch", "muster/t-1"]);
    bench.world.git_in(bench.world.origin(), &["branch", "muster/t-1-2", "main"]);
    bench.world.write(bench.store().worktrees().join("t-1/notes"), "mine");
    let mut task = bench.committed(1);
    assert_eq!(task.branch.as_deref(), Some("muster/t-1-3"));
    assert_eq!(bench.world.read(bench.store().worktrees().join("t-1/notes")), "mine");

    bench.world.git_in(bench.world.origin(), &["branch", "muster/t-1-3", "main"]);
    assert_fails(bench.run(&mut task, push), "Someone else has made a branch muster/t-1-3");
}

#[test]
fn a_base_that_is_set_wins_and_one_that_cannot_be_fetched_still_serves() {
    let bench = Bench::new();
    bench.world.add_config("[git]\nbase_branch = \"release\"");
    assert_fails(bench.run_unheard(&task(1), prepare), "There is no branch release");
    bench.world.git(&["branch", "release"]);
    bench.world.git(&["remote", "set-url", "origin", "../gone.git"]);
    let Prepared { base, notices, .. } = prepared(bench.run_unheard(&task(1), prepare));
    assert_eq!(base, "release");
    assert!(notices[0].starts_with("release could not be fetched") && notices[0].contains("gone.git"), "{notices:?}");
}

#[test]
fn a_worktree_gets_included_files_submodules_and_its_set_up() {
    let bench = Bench::new();
    let world = &bench.world;
    world.commit("Ignore", &[(".gitignore", ".env\n*.local\n"), (".worktreeinclude", ".env\r\n\r\nplain.txt\r\n")]);
    bench.add_submodule();
    for file in [".env", "app/.env", "other.local", "plain.txt"] {
        world.write(file, "from the checkout");
    }
    world.add_config("[team]\nsetup_command = 'echo $MUSTER_TASK $PORT $MUSTER_PORT_RANGE; test -e $TMPDIR/ready'");
    let mut task = task(1);
    let failure = prepared(bench.run(&mut task, prepare)).setup_failure.unwrap();
    assert!(failure.starts_with("The set-up command") && failure.contains("T-1 20010 20010-20019"), "{failure}");
    world.write("../tmp/ready", "");
    assert_eq!(prepared(bench.run(&mut task, prepare)).setup_failure, None);

    let has = |file| worktree(&task).join(file).exists();
    assert_eq!(
        [".env", "app/.env", "lib/stats.sh", "other.local", "plain.txt"].map(has),
        [true, true, true, false, false]
    );

    bench.git_in(&task, &["add", "--force", ".env"]);
    let change = bench.edit(&mut task, &[(".gitignore", "!.team\n"), (".team/scratch", ""), ("lib/stats.sh", "")]);
    assert_eq!(paths_of(&change.files), [".gitignore"]);
    assert_eq!(change.untested, ["The edits inside the submodule lib are not part of this change."]);
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
    assert_eq!(bench.git_in(&task, &["show", "--name-only", "--format="]), ".gitignore");
}

#[test]
fn what_the_set_up_writes_is_no_part_of_the_change_until_someone_edits_it() {
    let bench = Bench::new();
    bench.world.add_config("[team]\nsetup_command = 'echo 1 | tee version.txt made.txt >README.md; git config a.b c'");
    let mut task = bench.prepared(1);
    assert!(bench.edit(&mut task, &[]).is_empty());
    assert_eq!(paths_of(&bench.edit(&mut task, &[("version.txt", "two")]).files), ["version.txt"]);
    assert!(worktree(&task).join("made.txt").exists() && !bench.world.read(".git/config").contains("[a]"));
}

#[test]
fn a_hook_that_runs_git_in_a_scratch_folder_leaves_the_users_repository_alone() {
    let bench = Bench::new();
    let script = "cd \"$(mktemp -d)\" && git init -q && git config user.name Scratch && touch a && git add a";
    ["post-checkout", "pre-commit", "pre-push"].iter().for_each(|hook| bench.hook(hook, script));
    let settings = bench.world.read(".git/config");
    let mut task = bench.committed(1);
    unpack!(bench.run(&mut task, push), Outcome::Pushed { .. } => ());
    assert_eq!(bench.world.read(".git/config"), settings);
    assert_eq!(bench.git_in(&task, &["show", "--name-only", "--format="]), sample::SOURCE_FILE);
}

#[test]
fn many_tasks_start_at_once() {
    let bench = &Bench::new();
    bench.add_submodule();
    bench.world.push_from_elsewhere("main", "Theirs", &[("theirs.txt", "")]);
    std::thread::scope(|scope| {
        let starts: Vec<_> = (1..=6).map(|n| scope.spawn(move || bench.run_unheard(&task(n), prepare))).collect();
        for start in starts {
            let Prepared { notices, setup_failure, .. } = prepared(start.join().unwrap());
            assert_eq!((notices, setup_failure), (Vec::new(), None));
        }
    });
    assert_eq!(bench.world.read(".git/info/exclude").matches(".team/").count(), 1);
}

#[test]
fn a_checkout_that_failed_halfway_is_made_again_on_the_same_branch() {
    let bench = Bench::new();
    bench.hook("post-checkout", "rm stats.sh; echo no room; exit 1");
    assert_fails(bench.run_unheard(&task(1), prepare), "no room");
    bench.hook("post-checkout", "");
    let mut task = bench.prepared(1);
    assert_eq!(task.branch.as_deref(), Some("muster/t-1"));
    assert!(bench.edit(&mut task, &[]).is_empty());
}

#[test]
fn a_plain_folder_gets_a_first_commit_without_its_secrets() {
    let bench = Bench::of(World::builder().without_git());
    let (world, token) = (&bench.world, format!("ghp_{}", "a1".repeat(18)));
    for (file, text) in [(".env", "A=1"), ("deploy.sh", &token), ("node_modules/x/index.js", "")] {
        world.write(file, text);
    }
    assert_eq!(bench.run_unheard(&task(1), prepare), Outcome::NoRepository);
    world.git(&["init"]);
    assert_eq!(bench.run_unheard(&task(1), prepare), Outcome::NoRepository);
    std::fs::remove_dir_all(world.repo().join(".git")).unwrap();
    for _twice in 0..2 {
        crate::jobs::first_commit::init(&world.repo(), &bench.shell()).unwrap();
    }
    assert_eq!(world.git(&["ls-files"]), "Makefile\nREADME.md\nstats.sh\ntest.sh");
    assert!(world.git(&["log", "--format=%B"]).ends_with("very large:\n- .env\n- deploy.sh"));
    assert_eq!(bench.prepared(1).base.as_deref(), Some("main"));
}

#[test]
fn hooks_that_exist_only_in_the_users_checkout_run_in_the_worktree_too() {
    let bench = Bench::new();
    bench.world.write(".husky/_/.gitignore", "*");
    bench.world.write_script(".husky/_/pre-commit", "#!/bin/sh\necho husky says no; exit 1\n");
    bench.world.git(&["config", "core.hooksPath", ".husky/_"]);
    assert_fails(bench.run(&mut bench.fixed(1), commit), "husky says no");
}

#[test]
fn a_sparse_checkout_filters_and_odd_names_are_committed_as_git_would() {
    let bench = Bench::new();
    let world = &bench.world;
    world.commit("More", &[("far/away.txt", "far"), (".gitattributes", "*.up filter=upper\n*.txt text\n")]);
    world.git(&["push"]);
    world.git(&["config", "filter.upper.clean", "tr a-z A-Z"]);
    world.git(&["sparse-checkout", "set", "--sparse-index", "near"]);
    let mut task = bench.prepared(1);
    let files = [("-rf *\n.txt", "one\r\n"), ("near/é.up", "quiet")];
    assert_eq!(paths_of(&bench.edit(&mut task, &files).files), files.map(|(name, _)| name));
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
    assert_eq!(bench.git_in(&task, &["show", "HEAD:near/é.up", "HEAD:far/away.txt"]), "QUIETfar");
    assert_eq!(bench.git_in(&task, &["status", "--porcelain"]), "");
    assert_eq!(bench.run(&mut task, clean_up), Outcome::CleanedUp { notices: Vec::new() });
}

#[test]
fn hooks_at_a_path_that_holds_only_from_the_users_checkout_run_too() {
    for folder in [".git/hooks", "../hooks"] {
        let bench = Bench::new();
        bench.world.write_script(format!("{folder}/pre-commit"), "#!/bin/sh\necho lint says no; exit 1\n");
        bench.world.git(&["config", "core.hooksPath", folder]);
        assert_fails(bench.run(&mut bench.fixed(1), commit), "`git commit` failed:\nlint says no");
    }
}

#[test]
fn a_worktree_that_takes_over_a_stale_spare_holds_just_its_own_commit() {
    let bench = Bench::new();
    let world = &bench.world;
    world
        .sh("mkdir many; for n in $(seq 1000); do echo $n >many/$n; done; git add --all; git commit -m Many; git push");
    let main = crate::git::worktree::Worktree::open(&world.repo(), &bench.shell()).unwrap();
    let (pool, old) = (bench.store().checkouts(), main.tree_of(main.head().unwrap()).unwrap());
    crate::project::checkout::spare::fill(&main, &pool, old).unwrap();
    let inode = |folder: PathBuf| std::os::unix::fs::MetadataExt::ino(&folder.join("many/3").metadata().unwrap());
    let spare = inode(pool.join("spare/project"));
    world.sh("git rm many/1; echo 9 >many/2; echo new >many/new; git add --all; git commit -m Other; git push");

    let task = bench.prepared(1);
    assert_eq!(inode(worktree(&task)), spare);
    assert_eq!(bench.git_in(&task, &["status", "--porcelain", "--ignored"]), "");
    assert_eq!(["2", "new"].map(|name| world.read(worktree(&task).join("many").join(name))), ["9\n", "new\n"]);
    assert!(!worktree(&task).join("many/1").exists());

    crate::project::checkout::spare::fill(&main, &pool, old).unwrap();
    world.sh("echo '* text eol=crlf' >.gitattributes; git add .gitattributes; git commit -m Ends; git push");
    assert_eq!(world.read(worktree(&bench.prepared(2)).join("many/3")), "3\r\n");
}
