use muster_kit::forges::{FAILED_CHECK_LOG, Hosted, Outage};
use muster_kit::{Checks, MergeMethod, PullRequestState};

use super::*;

#[test]
fn each_step_may_run_twice_and_the_merge_uses_a_method_that_is_allowed() {
    let bench = Bench::of(World::builder().default_branch("trunk"));
    let (world, mut task) = (&bench.world, bench.committed(1));
    world.github.allow_methods(&[MergeMethod::Squash]);
    for step in [push, open, merge, clean_up] {
        let first = bench.run_unheard(&task, step);
        assert!(!matches!(first, Outcome::Failed { .. }), "{first:?}");
        assert_eq!(bench.run(&mut task, step), first);
    }
    let [pull] = &world.github.pull_requests()[..] else { panic!("not one pull request") };
    assert_eq!(
        (pull.title.as_str(), pull.merged_by, &pull.merge_commit),
        ("--title", Some(MergeMethod::Squash), &task.merged.as_deref().map(String::from))
    );
    assert_eq!(world.read(sample::SOURCE_FILE), sample::FIXED_SOURCE);
    assert_eq!(world.git(&["branch", "--all", "--list", "*muster*"]), "");
    assert_eq!(world.git_in(world.origin(), &["branch", "--format=%(refname:short)"]), "trunk");

    task.merged = None;
    unpack!(bench.run(&mut task, prepare), Outcome::Prepared(_) => ());
    assert_eq!(bench.git_in(&task, &["rev-parse", "HEAD"]), world.git(&["rev-parse", "origin/trunk"]));
}

#[test]
fn without_a_usable_gh_there_is_only_the_local_way() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.committed(1));
    bench.run(&mut task, push);
    world.add_config("[timeouts]\nchecks_secs = 1");
    world.github.obstacles().set_outage(Some(Outage::Down));
    assert_fails(bench.run(&mut task, open), "answered 502. Muster has tried for 1 seconds");
    let why = |task: &Task| unpack!(bench.run_unheard(task, open), Outcome::LocalOnly { why } => why);
    world.github.obstacles().set_outage(Some(Outage::RefusesToken));
    assert!(why(&task).contains("gh auth login"));
    world.github.log_out();
    assert!(why(&task).contains("gh auth login"));
    world.set_command("gh", world.root().join("no-gh"));
    assert!(why(&task).contains("no-gh"));
}

#[test]
fn a_merge_waits_for_checks_that_have_not_appeared_yet_and_reports_their_failure() {
    let bench = Bench::new();
    let world = &bench.world;
    world.commit("Add CI", &[(".github/workflows/ci.yml", "on: pull_request")]);
    world.git(&["push"]);
    let mut task = bench.opened(1);
    let feedback = |task: &Task| unpack!(bench.run_unheard(task, |_| Work::ReadFeedback { comments_from: Vec::new() }), Outcome::Feedback { text, .. } => text);
    assert!(feedback(&task).ends_with("has no failed check and no comment to pass on."));

    let held =
        |task: &Task| unpack!(bench.run_unheard(task, merge), Outcome::Held { checks, is_armed: false } => checks);
    assert_eq!(held(&task).pending, ["any checks that have yet to start"]);
    world.github.set_checks(Checks::Pending);
    assert_eq!(held(&task).pending, ["ci"]);
    world.add_config("[timeouts]\nchecks_secs = 1");
    assert_fails(bench.run(&mut task, |_| Work::WatchHolds), "of waiting for ci");
    world.github.set_checks(Checks::Failed);
    assert_eq!(bench.run(&mut task, |_| Work::WatchHolds), Outcome::Released);
    assert_eq!(bench.run(&mut task, merge), Outcome::ChecksFailed { checks: vec!["ci".into()] });

    (0..20).for_each(|number| world.github.comment(1, "mate", &format!("Remark {number}. {}", "x".repeat(5000))));
    let text = feedback(&task);
    for part in ["The check ci failed", FAILED_CHECK_LOG, "> Remark 19.", "older comments did not fit."] {
        assert!(text.contains(part) && !text.contains("Remark 0."), "{text}");
    }

    world.github.set_checks(Checks::Passed);
    world.push_from_elsewhere("main", "Meanwhile", &[("other.txt", "")]);
    world.github.set_thinking(true);
    assert_eq!(held(&task).pending, ["GitHub to look at it"]);
    world.github.set_thinking(false);
    world.github.ask_for_changes(1);
    assert_eq!(held(&task).changes_asked_by, ["mate"]);
    world.github.close(1);
    assert_eq!(bench.run(&mut task, |_| Work::WatchPr), Outcome::PrClosed);
}

#[test]
fn a_pull_request_that_was_opened_by_hand_is_found_among_several_remotes_and_gets_the_evidence() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.committed(1));
    world.git(&["remote", "add", "upstream", "https://github.localhost/them/stats"]);
    bench.run(&mut task, push);
    world.github.open_by_hand("muster/t-1", "main");
    unpack!(bench.run(&mut task, open), Outcome::Opened { .. } => ());
    let [pull] = &world.github.pull_requests()[..] else { panic!("not one pull request") };
    assert!(pull.body.starts_with("By hand.") && pull.body.contains("Change: 1 file, +1 -1"), "{}", pull.body);

    // As for a task from before destinations were stored.
    task.destination = None;
    unpack!(bench.run(&mut task, merge), Outcome::Merged { .. } => ());
}

#[test]
fn someone_elses_push_to_the_branch_is_neither_merged_nor_overwritten_nor_deleted() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.opened(1));
    let theirs = world.push_from_elsewhere("muster/t-1", "Theirs", &[("theirs.txt", "")]);
    assert_fails(bench.run(&mut task, merge), "git pull --no-rebase origin muster/t-1");
    assert_fails(bench.run(&mut task, push), "[rejected]");
    assert_eq!(world.github.pull_requests()[0].state, PullRequestState::Open);

    world.github.merge(1, MergeMethod::Rebase);
    world.write("README.md", "my edit");
    unpack!(bench.run(&mut task, |_| Work::WatchPr), Outcome::Merged { .. } => ());
    let notices = [
        "The remote branch stays. Someone else has pushed to muster/t-1 on origin.",
        "Your main was not updated. Your checkout has uncommitted changes.",
    ];
    assert_eq!(bench.run(&mut task, clean_up), Outcome::CleanedUp { notices: notices.map(String::from).into() });
    assert_eq!(world.git_in(world.origin(), &["rev-parse", "muster/t-1"]), theirs);
    assert_eq!(world.read(sample::SOURCE_FILE), sample::BUGGY_SOURCE);
}

#[test]
fn a_base_that_moved_is_merged_in_first_with_its_submodules() {
    let bench = Bench::new();
    let (world, library) = (&bench.world, bench.add_submodule());
    let mut task = bench.opened(1);
    world.git_in(library, &["commit", "--allow-empty", "-m", "Newer"]);
    world.git(&["submodule", "update", "--remote"]);
    world.git(&["commit", "-am", "Update the library"]);
    world.git(&["push"]);

    let first = bench.run_unheard(&task, merge);
    assert_eq!(bench.run(&mut task, merge), first);
    let change = unpack!(first, Outcome::BaseMerged { change, .. } => change);
    assert_eq!((paths_of(&change.files), paths_of(&change.since_previous)), (vec![sample::SOURCE_FILE], vec!["lib"]));
    bench.run(&mut task, push);
    unpack!(bench.run(&mut task, merge), Outcome::Merged { .. } => ());
    assert_eq!(world.git_in(world.origin(), &["rev-parse", "main^{tree}"]), *change.tree);
    assert_eq!(bench.run(&mut task, clean_up), Outcome::CleanedUp { notices: Vec::new() });
}

#[test]
fn a_conflict_is_left_to_be_edited_and_the_commit_concludes_it() {
    let bench = Bench::of(World::builder().without_origin());
    let world = &bench.world;
    bench.hook("pre-commit", "! grep -q untidy stats.sh || { sed -i s/untidy/neat/ stats.sh; git add stats.sh; }");
    let mut task = bench.committed(1);
    unpack!(bench.run(&mut task, push), Outcome::LocalOnly { .. } => ());
    world.git(&["config", "branch.muster/t-1.mergeOptions", "-X ours"]);
    let theirs = world.commit("Other", &[(sample::SOURCE_FILE, &sample::BUGGY_SOURCE.replace("+ 1", "+ 0"))]);

    let first = bench.run_unheard(&task, land);
    assert_eq!(bench.run(&mut task, land), first);
    let (change, files) = unpack!(first, Outcome::Conflicted { change, files } => (change, files));
    assert_eq!((&files, &*change.base_commit), (&vec![sample::SOURCE_FILE.to_owned()], &*theirs));
    assert_eq!(change.unresolved, files);
    assert_fails(bench.run(&mut task, commit), "Conflict markers remain in stats.sh");

    let resolved = bench.edit(&mut task, &[(sample::SOURCE_FILE, &format!("{}# untidy\n", sample::FIXED_SOURCE))]);
    assert!(resolved.unresolved.is_empty());
    unpack!(bench.run(&mut task, commit), Outcome::HookRewrote { .. } => ());
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
    assert_eq!(bench.git_in(&task, &["rev-parse", "HEAD^2"]), theirs);

    world.write(sample::SOURCE_FILE, "my edit");
    assert_fails(bench.run(&mut task, land), "would be overwritten");
    world.git(&["switch", "--quiet", "-c", "mine"]);
    unpack!(bench.run(&mut task, land), Outcome::Merged { .. } => ());
    assert_eq!(
        (Some(world.git(&["rev-parse", "main"])), world.read(sample::SOURCE_FILE)),
        (task.commit.as_deref().map(String::from), "my edit".into())
    );
}

#[test]
fn a_later_task_builds_on_work_that_landed_only_locally() {
    let bench = Bench::new();
    let mut first = bench.committed(1);
    bench.run(&mut first, land);
    assert_eq!(bench.world.read(sample::SOURCE_FILE), sample::FIXED_SOURCE);
    let mut second = task(2);
    bench.run(&mut second, |_| Work::Prepare {
        name: "t-2".into(),
        containing: vec![first.merged.clone().unwrap()],
        layers: Vec::new(),
    });
    assert_eq!(Some(&*bench.git_in(&second, &["rev-parse", "HEAD"])), first.merged.as_deref());
    assert_eq!(paths_of(&bench.edit(&mut second, &[("new.txt", "")]).files), ["new.txt"]);
}

#[test]
fn a_merge_of_the_base_that_holds_anything_else_voids_the_review() {
    let edited = sample::BUGGY_SOURCE.replace("+ 1", "+ 0");
    for meddler in ["hook", "driver", "user"] {
        let bench = Bench::of(World::builder().without_origin());
        let (world, mut task) = (&bench.world, bench.committed(1));
        world.commit("Other", &[if meddler == "hook" { ("other.txt", "") } else { (sample::SOURCE_FILE, &edited) }]);
        match meddler {
            "hook" => bench.hook("post-merge", "echo more >> README.md; git commit -qam More"),
            "driver" => {
                world.write(".git/info/attributes", "*.sh merge=ours\n");
                world.git(&["config", "merge.ours.driver", "true"]);
            }
            _ => {
                unpack!(bench.run_unheard(&task, land), Outcome::Conflicted { .. } => ());
                world.write(worktree(&task).join(sample::SOURCE_FILE), "never reviewed");
                bench.git_in(&task, &["commit", "-am", "Resolve"]);
            }
        }
        unpack!(bench.run(&mut task, land), Outcome::Changed { .. } => ());
    }
}

#[test]
fn landing_locally_neither_publishes_the_users_commits_nor_deletes_the_remote_branch() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.committed(1));
    bench.run(&mut task, push);
    let pushed = task.commit.clone();
    world.commit("Private", &[("private.txt", "")]);
    unpack!(bench.run(&mut task, land), Outcome::BaseMerged { .. } => ());
    let why = unpack!(bench.run(&mut task, push), Outcome::LocalOnly { why } => why);
    assert!(why.contains("commits of your local main that you have not pushed"), "{why}");

    unpack!(bench.run(&mut task, land), Outcome::Merged { .. } => ());
    let notices = unpack!(bench.run(&mut task, clean_up), Outcome::CleanedUp { notices } => notices);
    assert!(notices.iter().any(|notice| notice.contains("landed only locally")), "{notices:?}");
    assert_eq!(Some(&*world.git_in(world.origin(), &["rev-parse", "muster/t-1"])), pushed.as_deref());
}

#[test]
fn a_pull_request_that_others_added_to_and_merged_does_not_finish_a_later_fix() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.opened(1));
    world.push_from_elsewhere("muster/t-1", "Theirs", &[("theirs.txt", "")]);
    world.github.merge(1, MergeMethod::Squash);
    world.git_in(world.origin(), &["branch", "-D", "muster/t-1"]);
    bench.edit(&mut task, &[("later.txt", "later")]);
    bench.run(&mut task, commit);
    assert_eq!(bench.run(&mut task, merge), Outcome::PrClosed);
}

#[test]
fn a_pull_request_that_was_merged_into_another_branch_does_not_finish_the_task() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.committed(1));
    bench.run(&mut task, push);
    world.git(&["push", "origin", "main:release"]);
    world.github.open_by_hand("muster/t-1", "release");
    bench.run(&mut task, open);
    world.github.merge(1, MergeMethod::Merge);
    assert_eq!(bench.run(&mut task, merge), Outcome::PrClosed);
    assert_eq!(unpack!(bench.run(&mut task, open), Outcome::Opened { pull_request } => pull_request.number), 2);
}

#[test]
fn landing_a_fix_locally_spares_the_branch_of_the_open_pull_request() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, bench.opened(1));
    let pushed = task.commit.clone();
    bench.edit(&mut task, &[("later.txt", "later")]);
    bench.run(&mut task, commit);
    unpack!(bench.run(&mut task, land), Outcome::Merged { .. } => ());
    let notices = unpack!(bench.run(&mut task, clean_up), Outcome::CleanedUp { notices } => notices);
    assert!(matches!(&notices[..], [only] if only.contains("landed only locally")), "{notices:?}");
    assert_eq!(Some(&*world.git_in(world.origin(), &["rev-parse", "muster/t-1"])), pushed.as_deref());
}

#[test]
fn a_commit_that_was_never_pushed_lands_on_a_moved_base_without_a_merge() {
    let bench = Bench::of(World::builder().without_origin());
    let (world, mut task) = (&bench.world, bench.committed(1));
    for title in ["Other", "Third"] {
        world.commit(title, &[(title, "")]);
        let first = bench.run_unheard(&task, land);
        assert_eq!(bench.run(&mut task, land), first);
        unpack!(first, Outcome::BaseMerged { .. } => ());
    }
    unpack!(bench.run(&mut task, land), Outcome::Merged { .. } => ());
    assert_eq!(world.git(&["log", "-3", "--format=%s"]), "Fix the average\nThird\nOther");
    assert_eq!(world.git(&["rev-list", "--merges", "main"]), "");
    assert_eq!(bench.run(&mut task, clean_up), Outcome::CleanedUp { notices: Vec::new() });
    assert_eq!(world.git(&["branch", "--list", "muster/*"]), "");
}

#[test]
fn checks_that_one_pull_request_had_are_awaited_for_the_next() {
    let bench = Bench::new();
    let held = |task: &Task| unpack!(bench.run_unheard(task, merge), Outcome::Held { checks, .. } => checks.pending);
    bench.world.github.set_checks(Checks::Pending);
    assert_eq!(held(&bench.opened(1)), ["ci"]);
    bench.world.github.set_checks(Checks::None);
    assert_eq!(held(&bench.opened(2)), ["any checks that have yet to start"]);
}
