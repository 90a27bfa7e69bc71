use super::*;
use crate::git::checkpoints;
use crate::git::record::Record;
use crate::jobs::garbage;

fn restore(checkpoint: Option<u32>) -> impl Fn(&Task) -> Work {
    move |_| Work::Restore { checkpoint }
}

fn labels(bench: &Bench, task: &Task) -> Vec<String> {
    let repo = git2::Repository::open(bench.world.repo()).unwrap();
    let saved = checkpoints::list(&repo, &Record::claim(&repo, task).unwrap()).unwrap();
    saved.into_iter().map(|checkpoint| format!("{} {}", checkpoint.number, checkpoint.label)).collect()
}

#[test]
fn a_restore_saves_what_it_replaces() {
    let bench = Bench::new();
    let mut task = bench.fixed(1);
    let (first, extra) = (tree(&task), worktree(&task).join("extra.txt"));
    bench.world.write(&extra, "unsaved");
    bench.run_unheard(&task, restore(None));
    bench.run(&mut task, restore(None));
    assert_eq!((tree(&task), extra.exists()), (first, false));
    assert_eq!(
        labels(&bench, &task),
        ["1 after the coder", "2 before restoring checkpoint 1", "3 restored from checkpoint 1"]
    );
    bench.run(&mut task, restore(Some(2)));
    assert_eq!(bench.world.read(extra), "unsaved");
    assert_fails(bench.run(&mut task, restore(Some(9))), "T-1 has no checkpoint 9");

    let with_same_key = Task { created_at: "2031-01-01T00:00:00Z".parse().unwrap(), ..task };
    assert_eq!(labels(&bench, &with_same_key), [""; 0]);
}

#[test]
fn a_restore_that_failed_half_way_goes_on_with_the_same_checkpoint() {
    let bench = Bench::new();
    let mut task = bench.fixed(1);
    let (first, lock) = (tree(&task), bench.world.repo().join(".git/worktrees/t-1/index.lock"));
    bench.world.write(worktree(&task).join("extra.txt"), "unwanted");
    let held = std::fs::File::create(lock).unwrap();
    assert_fails(bench.run(&mut task, restore(None)), "index.lock");
    assert_eq!(labels(&bench, &task), ["1 after the coder", "2 before restoring checkpoint 1"]);
    drop(held);
    bench.run(&mut task, restore(None));
    assert_eq!(tree(&task), first);
}

#[test]
fn a_worktree_that_was_removed_by_hand_comes_back_without_undoing_the_base() {
    let bench = Bench::new();
    let mut task = bench.fixed(1);
    std::fs::remove_dir_all(worktree(&task)).unwrap();
    unpack!(bench.run(&mut task, test), Outcome::WorktreeLost { .. } => ());
    bench.world.git(&["worktree", "prune"]);
    bench.world.git(&["branch", "-D", "muster/t-1"]);
    bench.world.push_from_elsewhere("main", "Theirs", &[("theirs.txt", "")]);
    let change = unpack!(bench.run(&mut task, restore(None)), Outcome::Inspected { change } => change);
    assert_eq!(paths_of(&change.files), [sample::SOURCE_FILE]);
    assert!(worktree(&task).join("theirs.txt").exists());
}

#[test]
fn a_deleted_task_keeps_its_work_its_precious_files_and_its_remote_branch() {
    let bench = Bench::new();
    let world = &bench.world;
    world.commit("Ignore", &[(".gitignore", "*.local\nout/\nnode_modules\n"), (".worktreeinclude", "*.local")]);
    world.git(&["push"]);
    ["same.local", "edited.local"].iter().for_each(|file| world.write(file, "copied"));
    world.add_config(
        "[team]\nsetup_command = 'mkdir out; touch out/set-up; mkdir -p node_modules/y; touch node_modules/y/index.js'",
    );
    let mut task = bench.committed(1);
    bench.run(&mut task, push);
    bench.run(&mut task, test);
    for file in ["edited.local", "out/my notes", "node_modules/x/index.js", "unsaved.txt"] {
        world.write(worktree(&task).join(file), "mine");
    }

    let path = worktree(&task);
    let notices = unpack!(bench.run(&mut task, clean_up), Outcome::CleanedUp { notices } => notices);
    let kept = bench.store().kept().join("t-1");
    assert_eq!(
        notices,
        [format!(
            "Ignored files from the worktree are kept in {}: edited.local, node_modules/x/index.js, out/my notes.",
            kept.display()
        )]
    );
    assert_eq!((world.read(kept.join("out/my notes")), path.exists()), ("mine".into(), false));
    assert_eq!(Some(&*world.git_in(world.origin(), &["rev-parse", "muster/t-1"])), task.commit.as_deref());

    bench.run(&mut task, prepare);
    bench.run(&mut task, restore(None));
    assert_eq!(Some(&*bench.git_in(&task, &["rev-parse", "HEAD"])), task.commit.as_deref());
    assert_eq!(world.read(path.join("unsaved.txt")), "mine");
}

#[test]
fn gc_frees_only_what_is_safe() {
    let bench = Bench::new();
    let world = &bench.world;
    bench.add_submodule();
    let (mut over, open) = (bench.fixed(1), bench.fixed(2));
    let (path, edited) = (worktree(&over), worktree(&over).join("lib/README.md"));
    world.write(&edited, "only here");
    let (mine, report) = (bench.store().worktrees().join("mine/notes"), bench.store().run("T-1").join("report.md"));
    world.write(&mine, "mine");
    world.write(&report, "a report");
    let notices = unpack!(bench.run(&mut over, clean_up), Outcome::CleanedUp { notices } => notices);
    assert!(notices[0].contains("lib holds work that is nowhere else"), "{notices:?}");

    let freed = |free| {
        let (root, store, tasks) = (world.repo(), bench.store(), std::slice::from_ref(&open));
        let uses = garbage::collect(&root, &store, &bench.shell(), tasks, free).unwrap();
        assert!(uses.iter().all(|used| used.bytes > 0), "{uses:?}");
        uses.into_iter().filter(|used| used.freed > 0).map(|used| PathBuf::from(used.name)).collect::<Vec<_>>()
    };
    assert!(freed(false).is_empty());
    assert_eq!(freed(true), [bench.store().run("T-1")]);
    assert_eq!(world.read(edited), "only here");
    world.git_in(path.join("lib"), &["restore", "."]);
    assert_eq!(freed(true), [path]);
    assert!(worktree(&open).exists() && open.change.unwrap().diff_file.exists());
    assert_eq!(world.read(report) + &world.read(mine), "a reportmine");
    assert_eq!(labels(&bench, &task(1)), ["1 after the coder"]);
}

#[test]
fn ignored_files_outlast_a_restore_and_the_removal_of_their_submodule() {
    let bench = Bench::of(World::builder().without_shared_root());
    let world = &bench.world;
    world.commit("Ignore", &[(".gitignore", "*.local\n")]);
    world.git(&["push"]);
    bench.add_submodule();
    let mut task = bench.prepared(1);
    bench.edit(&mut task, &[("notes.txt", "early")]);
    bench.edit(&mut task, &[(".gitignore", "notes.txt\n"), ("notes.txt", "late"), ("lib/keys.local", "mine")]);
    let cautions = unpack!(bench.run(&mut task, restore(Some(1))), Outcome::Inspected { change } => change.cautions);
    assert!(cautions.iter().any(|caution| caution.ends_with("kept/t-1: notes.txt.")), "{cautions:?}");
    assert_eq!(
        [worktree(&task).join("notes.txt"), bench.store().kept().join("t-1/notes.txt")].map(|it| world.read(it)),
        ["early", "late"]
    );
    bench.run(&mut task, clean_up);
    assert_eq!(world.read(bench.store().kept().join("t-1-2/lib/keys.local")), "mine");
}

#[test]
fn a_stash_in_a_submodule_keeps_the_worktree() {
    let bench = Bench::new();
    bench.add_submodule();
    let mut task = bench.fixed(1);
    let library = worktree(&task).join("lib");
    bench.world.write(library.join("README.md"), "only here");
    bench.world.git_in(&library, &["stash"]);
    bench.run(&mut task, clean_up);
    assert_eq!(bench.world.git_in(&library, &["show", "stash:README.md"]), "only here");
}

#[test]
fn a_file_that_is_written_by_hand_while_a_worker_runs_is_told_from_what_its_tools_write() {
    let bench = Bench::new();
    let world = &bench.world;
    world.commit("Ignore", &[(".gitignore", "node_modules\ndist\ncoverage\n")]);
    world.git(&["push"]);
    let (task, started) = (bench.fixed(1), jiff::Timestamp::now());
    let write = |file: String| world.write(worktree(&task).join(file), "text");
    let by_hand = ["dist/notes.md", "node_modules/x/patched.js"];
    by_hand.into_iter().for_each(|file| write(file.into()));
    muster_kit::wait_until("a pause after it", || {
        (jiff::Timestamp::now().duration_since(started).as_millis() > 1500).then_some(())
    });
    (0..30).for_each(|number| write(format!("node_modules/y/{number}.js")));
    (0..30).for_each(|number| write(format!("dist/{number}.js")));
    write("node_modules/.vite/results.json".into());
    write("coverage/lcov.info".into());

    let order = bench.order(&task, Work::CleanUp, CancellationToken::new());
    carry_out(JobRequest { worker_times: vec![[started, jiff::Timestamp::now()]], ..order });
    let kept = || world.sh(&format!("cd {}; find * -type f | sort", bench.store().kept().join("t-1").display()));
    assert_eq!(kept().lines().count(), 32);
    garbage::collect(&world.repo(), &bench.store(), &bench.shell(), &[], true).unwrap();
    assert_eq!(kept().lines().collect::<Vec<_>>(), by_hand);
}
