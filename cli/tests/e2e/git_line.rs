//! From a reviewed change to the base branch, with the real git, a bare remote and the real `gh`.

use std::path::PathBuf;

use muster_kit::forges::{Effect, FAILED_CHECK_LOG, Hosted, Moment};
use muster_kit::sample::{BUGGY_SOURCE, FIXED_SOURCE, SOURCE_FILE, TEST_FILE, TESTS};
use muster_kit::step::{bash, report, write};
use muster_kit::{Checks, Gate, MergeMethod, PullRequestState, Value, World, WorldBuilder, json, wait_until};

use crate::{builder, scripted};

const ALL_SWITCHES: &str = "[git]\nauto_commit = true\nauto_push = true\nauto_open_pr = true\nauto_merge_pr = true";
const FIX: &[(&str, &str)] = &[(SOURCE_FILE, FIXED_SOURCE)];

fn team(world: WorldBuilder) -> World {
    let world = scripted(world.config("[team]\nwip_limit = 2\n[timeouts]\npr_poll_secs = 1"));
    world.muster_json(&["start"]);
    world
}

/// Queues a task whose coder writes `files`.
fn start(world: &World, title: &str, files: &[(&str, &str)]) {
    let edits = files.iter().map(|&(path, content)| write(path, content));
    world.model.script_when("coder", title, edits.chain([report("done", "Written.")]));
    world.muster_json(&["task", "create", title, "--details", "As the title says.", "--queue"]);
}

/// Waits until the task stands in `column` for a reason that holds `why`.
#[track_caller]
fn stands(world: &World, key: &str, column: &str, why: &str) -> Value {
    world.wait_task(key, |task| {
        task["column"] == column && task["waiting"]["why"].as_str().is_some_and(|it| it.contains(why))
    })
}

#[track_caller]
fn task(world: &World, args: &str) -> Value {
    world.muster_json(&["task"].into_iter().chain(args.split(' ')).collect::<Vec<_>>())
}

fn worktree(task: &Value) -> PathBuf {
    task["worktree"].as_str().expect("a worktree").into()
}

#[track_caller]
fn assert_mentions(value: &Value, text: &str) {
    assert!(value.to_string().contains(text), "{text:?} is not in {value:#}");
}

fn remote_branches(world: &World) -> String {
    world.git_in(world.origin(), &["branch", "--format=%(refname:short)"])
}

#[test]
fn the_switches_carry_a_task_to_the_first_that_is_off_and_failed_checks_go_to_a_coder() {
    let config = "[git]\nauto_commit = true\nauto_push = true\nbranch_pattern = \"fix/{key}-{slug}\"";
    let world = team(builder().default_branch("trunk").config(config));
    world.write(".team/config.toml", ALL_SWITCHES);
    world.github.set_checks(Checks::Pending);
    world.github.allow_methods(&[MergeMethod::Squash]);
    start(&world, "Mend the Average!", FIX);
    let waiting = stands(&world, "T-1", "to_open_pr", "needs your OK");
    assert_eq!(
        (&waiting["base"], remote_branches(&world).as_str()),
        (&json!("trunk"), "fix/t-1-mend-the-average\ntrunk")
    );

    task(&world, "approve T-1 --through merge");
    assert_eq!(stands(&world, "T-1", "to_merge", ": ci")["waiting"]["on"], "checks");
    world.github.comment_on_line(1, SOURCE_FILE, 12, "Say so in the README.");
    world.github.set_checks(Checks::Failed);
    stands(&world, "T-1", "to_merge", "Checks failed: ci");

    let fixing = Gate::new();
    world
        .model
        .script("coder", [write("README.md", "Averages are right.\n").held_by(&fixing), report("done", "Said so.")]);
    task(&world, "fix T-1");
    fixing.wait_reached();
    world.github.set_checks(Checks::Pending);
    fixing.release();
    stands(&world, "T-1", "to_merge", "needs your OK");
    let fixer = world.model.conversations_of("coder").pop().unwrap();
    assert!(fixer.contains(FAILED_CHECK_LOG) && fixer.contains("Say so in the README."), "{}", fixer.prompt());
    world.github.set_checks(Checks::Passed);
    task(&world, "approve T-1");
    world.wait_column("T-1", "done");

    let merged: Vec<_> = world.github.pull_requests().iter().map(|pull| pull.merged_by).collect();
    assert_eq!(merged, [Some(MergeMethod::Squash)]);
    assert_eq!([world.read(SOURCE_FILE), world.read("README.md")], [FIXED_SOURCE, "Averages are right.\n"]);
    assert_eq!(
        [remote_branches(&world), world.git(&["branch"]), world.git(&["status", "-s"])],
        ["trunk", "* trunk", ""]
    );
    assert!(!worktree(&waiting).exists());
}

#[test]
fn without_a_remote_or_a_login_it_stops_whatever_the_switches_say_and_the_user_lands_it() {
    let cases = [(builder().without_origin(), "to_push", "no remote"), (builder(), "to_open_pr", "gh auth login")];
    for (world, column, why) in cases {
        let world = team(world.config(ALL_SWITCHES));
        world.github.log_out();
        start(&world, "Mend it", FIX);
        stands(&world, "T-1", column, why);
        world.commit("Meanwhile", &[("mine.txt", "mine")]);
        assert_eq!(world.read(SOURCE_FILE), BUGGY_SOURCE);

        task(&world, "land T-1");
        let done = world.wait_column("T-1", "done");
        assert_eq!(done["tests"]["tree"], world.git(&["rev-parse", "main^{tree}"]));
        assert_eq!([world.read(SOURCE_FILE), world.read("mine.txt")], [FIXED_SOURCE, "mine"]);
        assert!(!world.git_in(world.origin(), &["log", "--branches", "--format=%s"]).contains("Meanwhile"));
    }
}

#[test]
fn one_byte_changed_after_the_approval_voids_it() {
    let world = team(builder());
    world.github.set_checks(Checks::Pending);
    start(&world, "Mend it", FIX);
    let source = worktree(&stands(&world, "T-1", "to_commit", "needs your OK")).join(SOURCE_FILE);
    let changed_again = |before: &Value, content: String| {
        world.write(&source, &content);
        world.github.set_checks(Checks::Passed);
        let is_ready_again =
            |task: &Value| task["change"]["tree"] != before["change"]["tree"] && task["waiting"]["remedy"] == "approve";
        let now = world.wait_task("T-1", is_ready_again);
        assert_eq!((&now["column"], &now["approval"]), (&json!("to_commit"), &Value::Null));
        assert_eq!([&now["tests"]["tree"], &now["review"]["tree"]], [&now["change"]["tree"]; 2]);
        assert_mentions(&now["notices"], "M stats.sh (+1 -1)");
    };

    // While the merge waits for the checks, and then while nothing is going on.
    task(&world, "approve T-1 --through merge");
    changed_again(&stands(&world, "T-1", "to_merge", ": ci"), FIXED_SOURCE.replace("numbers.", "numbers!"));
    changed_again(&task(&world, "approve T-1"), FIXED_SOURCE.replace("numbers.", "numbers?"));
    assert_eq!(world.model.conversations_of("reviewer").len(), 3);
    assert_eq!(world.origin_file("main", SOURCE_FILE), BUGGY_SOURCE);
    assert_eq!(world.origin_file("muster/t-1", SOURCE_FILE), FIXED_SOURCE);
}

#[test]
fn two_tasks_that_edit_one_line_are_flagged_and_the_resolution_needs_its_own_ok() {
    let world = team(builder());
    let (other, both) = (BUGGY_SOURCE.replace("+ 1", "+ 0"), FIXED_SOURCE.replace("/ $#", "/ ($#)"));
    start(&world, "Divide by the count", FIX);
    start(&world, "Add nothing", &[(SOURCE_FILE, &other)]);
    let ports = [("T-1", "T-2"), ("T-2", "T-1")].map(|(key, with)| {
        world.wait_task(key, |task| task["conflicts"] == json!([{"with": with, "files": [SOURCE_FILE]}]));
        stands(&world, key, "to_commit", "needs your OK")["port"].as_i64().unwrap()
    });
    assert!(ports[0].abs_diff(ports[1]) >= 10);

    task(&world, "approve T-1 --through merge");
    world.wait_column("T-1", "done");
    world.wait_task("T-2", |task| task["conflicts"] == json!([{"with": null, "files": [SOURCE_FILE]}]));

    let resolve = [bash(format!("cat {SOURCE_FILE}")), write(SOURCE_FILE, &both), report("done", "Kept both.")];
    world.model.script_when("git-coder", "Files in conflict", resolve);
    let approved = task(&world, "approve T-2 --through merge --no-wait");
    world.model.wait_for(|request| request.tool_results().iter().any(|result| result.text.contains("<<<<<<<")));
    let resolved = stands(&world, "T-2", "to_commit", "needs your OK");
    assert_eq!(
        [&resolved["tests"]["tree"], &resolved["review"]["tree"]],
        [&resolved["change"]["tree"]; 2],
        "{approved}"
    );
    assert_eq!(world.origin_file("main", SOURCE_FILE), FIXED_SOURCE);

    task(&world, "approve T-2 --through merge");
    world.wait_column("T-2", "done");
    assert_eq!(world.origin_file("main", SOURCE_FILE), both);
}

#[test]
fn tasks_are_tested_together_before_the_second_lands() {
    let world = team(builder().config("[team]\nmax_attempts = 1"));
    let relies_on_the_mistake = format!("{TESTS}check 3 average 2 4 6\n");
    start(&world, "Mend it", FIX);
    start(&world, "Pin it down", &[(TEST_FILE, &relies_on_the_mistake)]);
    start(&world, "Take notes", &[("notes.txt", "notes")]);
    for key in ["T-1", "T-2", "T-3"] {
        stands(&world, key, "to_commit", "needs your OK");
    }
    task(&world, "approve T-1 --through merge");
    world.wait_column("T-1", "done");
    assert_eq!(world.muster(&["task", "approve", "T-2", "T-3", "--through", "merge"]).code(), 1);

    stands(&world, "T-2", "working", "FAIL: average 2 4 6 gave 4, expected 3");
    let done = world.wait_column("T-3", "done");
    assert_eq!(done["tests"]["tree"], world.git_in(world.origin(), &["rev-parse", "main^{tree}"]));
    assert_eq!(world.origin_file("main", TEST_FILE), TESTS);
    assert_eq!(world.model.conversations_of("reviewer").len(), 3);
}

#[test]
fn secrets_and_hooks_wait_for_the_user_whatever_the_switches_say() {
    let world = team(builder().config(ALL_SWITCHES));
    let token = format!("ghp_{}", "a1".repeat(18));
    start(&world, "Configure it", &[("app.cfg", &format!("name = app\ntoken = {token}\n"))]);
    start(&world, "Hook it up", &[(".githooks/pre-push", "true\n"), ("Makefile", "test:\n\ttrue\n")]);

    let blocked = stands(&world, "T-1", "to_commit", "app.cfg:2: a GitHub token (ghp_********)");
    assert!(
        !blocked.to_string().contains(&token)
            && world.model.requests_of("reviewer").iter().all(|it| !it.contains(&token))
    );
    world.muster(&["task", "approve", "T-1"]);
    assert_eq!(world.task("T-1")["commit"], Value::Null);

    let caution = "The test configuration Makefile is changed.";
    assert_mentions(&stands(&world, "T-2", "to_commit", "A git hook has changed")["change"]["cautions"], caution);
    assert!(world.model.requests_of("reviewer").iter().any(|request| request.contains(caution)));
    assert_eq!(remote_branches(&world), "main");

    task(&world, "approve T-1 --override");
    world.wait_column("T-1", "done");
}

#[test]
fn a_secret_slipped_into_the_history_after_the_commit_is_not_pushed() {
    let world = team(builder().config("[git]\nauto_commit = true"));
    start(&world, "Mend it", FIX);
    let folder = worktree(&stands(&world, "T-1", "to_push", "needs your OK"));
    // Through the index alone, so that the files never change.
    let leak = "git update-index --add --cacheinfo 100644,$(git rev-parse :README.md),id_rsa && git commit -m Add \
                && git rm --cached id_rsa && git commit -m Remove";
    world.muster_json(&["hub", "stop"]);
    muster_kit::run(world.command("sh").current_dir(folder).args(["-c", leak])).ok();
    world.muster(&["task", "approve", "T-1"]);
    stands(&world, "T-1", "to_push", "id_rsa");
    assert_eq!(remote_branches(&world), "main");

    task(&world, "approve T-1 --override --through merge");
    world.wait_column("T-1", "done");
}

#[test]
fn a_secret_in_the_history_is_cleared_by_the_remedy_that_its_block_names() {
    let world = crate::shell_team::shell_team(builder());
    let folder = worktree(&crate::shell_team::run_task(&world, "echo Added > one"));
    task(&world, "approve T-1");
    let leak = "git update-index --add --cacheinfo 100644,$(git rev-parse :README.md),id_rsa && git commit -m Add \
                && git rm --cached id_rsa && git commit -m Remove";
    muster_kit::run(world.command("sh").current_dir(&folder).args(["-c", leak])).ok();
    crate::assert_says(&world.muster(&["task", "land", "T-1"]).stderr, &["git rebase -i", "`muster task retry T-1`"]);
    world.git_in(&folder, &["reset", "--soft", "HEAD~2"]);
    task(&world, "retry T-1");
    world.wait_column("T-1", "done");
    assert_eq!(world.git(&["log", "--format=%s", "--", "id_rsa"]), "");

    world.muster(&["task", "create", "Another"]).ok();
    crate::assert_says(&world.muster(&["task", "fix", "1", "2"]).stderr, &["2 may be another task"]);
}

#[test]
fn a_rewriting_hook_and_a_rejected_push_stop_the_task_where_it_is() {
    let world = team(builder().config(ALL_SWITCHES));
    world.write_script(".git/hooks/pre-commit", "#!/bin/sh\necho tidy > README.md; git add README.md\n");
    let rule = world.write_script(world.origin().join("hooks/pre-receive"), "#!/bin/sh\necho frozen today; exit 1\n");
    start(&world, "Mend it", FIX);
    let shown = stands(&world, "T-1", "to_commit", "needs your OK");
    assert_mentions(&shown["notices"], "README.md");
    assert_eq!(world.git(&["rev-list", "main..muster/t-1"]), "");

    world.muster(&["task", "approve", "T-1"]);
    stands(&world, "T-1", "to_push", "remote: frozen today");
    std::fs::remove_file(rule).unwrap();
    task(&world, "retry T-1");
    world.wait_column("T-1", "done");
    assert_eq!(world.origin_file("main", "README.md"), "tidy\n");
}

#[test]
fn a_hub_that_dies_in_the_middle_of_a_step_does_it_once() {
    let world = team(builder().config(ALL_SWITCHES));
    let (began, go) = (world.root().join("began"), world.root().join("go"));
    let hold = |name: &str| {
        format!("echo {name} >> {}; until test -e {}-{name}; do sleep 0.1; done", began.display(), go.display())
    };
    world.add_config(&format!("[team]\ntest_command = 'test $MUSTER_TASK = base || {{ {}; }}'", hold("test")));
    world.write_script(".git/hooks/pre-commit", &format!("#!/bin/sh\n{}\n", hold("commit")));
    let [opening, merging] = [Effect::Open, Effect::Merge].map(|it| world.github.obstacles().hold(it, Moment::After));
    let crash = || {
        let hub = world.muster_json(&["hub", "status"])["pid"].to_string();
        muster_kit::run(world.command("sh").args(["-c", &format!("kill -9 {hub}")])).ok();
        wait_until("another hub", || {
            Some(world.muster(&["hub", "start", "--json"]))
                .filter(|it| it.status.success() && it.json()["pid"].as_u64() != hub.parse().ok())
        });
    };
    let has_begun = |steps: &str| wait_until(steps, || (std::fs::read_to_string(&began).ok()? == steps).then_some(()));

    start(&world, "Mend it", FIX);
    has_begun("test\n");
    crash();
    has_begun("test\ntest\n");
    world.write(go.with_file_name("go-test"), "");
    has_begun("test\ntest\ncommit\n");
    crash();
    world.write(go.with_file_name("go-commit"), "");
    for gate in [opening, merging] {
        gate.wait_reached();
        crash();
        gate.release();
    }
    world.wait_column("T-1", "done");
    assert_eq!(world.read(&began), "test\ntest\ncommit\n");
    assert_eq!(world.github.pull_requests().len(), 1);
    assert_eq!(world.git_in(world.origin(), &["rev-list", "--count", "main"]), "3");
}

#[test]
fn a_pull_request_that_is_closed_or_squashed_on_github_is_noticed_without_starting_git() {
    let world = team(builder().config(ALL_SWITCHES).config("[git]\nauto_merge_pr = false"));
    let (git, trace) = (world.bin_dir().join("git"), world.root().join("git-calls"));
    let real = git.read_link().unwrap();
    // The fake GitHub runs git too, without Muster's variables.
    let note = format!("test -z \"$MUSTER_DATA_DIR\" || echo \"$@\" >> {}", trace.display());
    let spy =
        world.write_script(world.root().join("spy"), &format!("#!/bin/sh\n{note}\nexec {} \"$@\"\n", real.display()));
    std::fs::rename(spy, git).unwrap();
    start(&world, "Mend it", FIX);
    let folder = worktree(&stands(&world, "T-1", "to_merge", "needs your OK"));

    // The looks at the pull request serve as a clock.
    let let_time_pass = || {
        let until = world.github.calls() + 3;
        wait_until("more looks at the pull request", || (world.github.calls() >= until).then_some(()));
    };
    world.write(".git/info/exclude", &(world.read(".git/info/exclude") + "*.log\n"));
    let_time_pass();
    let calls = world.read(&trace);
    world.write(folder.join("ignored.log"), "noise");
    let_time_pass();
    assert_eq!(world.read(&trace), calls);

    world.github.close(1);
    assert_mentions(
        &stands(&world, "T-1", "to_open_pr", "needs your OK")["notices"],
        "without this change reaching the base",
    );
    task(&world, "approve T-1");
    stands(&world, "T-1", "to_merge", "needs your OK");
    world.github.merge(2, MergeMethod::Squash);
    let done = world.wait_column("T-1", "done");
    let states: Vec<_> = world.github.pull_requests().iter().map(|pull| pull.state).collect();
    assert_eq!(states, [PullRequestState::Closed, PullRequestState::Merged]);
    assert_eq!(done["merged"], world.git(&["rev-parse", "main"]));
    assert_mentions(&done["notices"], "/kept/t-1: ignored.log");
}

#[test]
fn a_deleted_task_and_a_lost_worktree_come_back() {
    let world = team(builder());
    start(&world, "Mend it", FIX);
    let folder = worktree(&stands(&world, "T-1", "to_commit", "needs your OK"));
    std::fs::remove_dir_all(&folder).unwrap();
    world.muster(&["task", "approve", "T-1"]);
    stands(&world, "T-1", "to_commit", "`muster task restore T-1`");
    task(&world, "restore T-1");
    assert_eq!(world.read(folder.join(SOURCE_FILE)), FIXED_SOURCE);
    stands(&world, "T-1", "to_commit", "needs your OK");
    let uses = world.muster_json(&["gc"]);
    let of_task: Vec<_> = uses.as_array().unwrap().iter().filter(|used| used["key"] == "T-1").collect();
    assert!(!of_task.is_empty() && of_task.iter().all(|used| used["freed"] == 0), "{uses:#}");

    world.write(folder.join("notes.txt"), "by hand");
    task(&world, "delete T-1");
    wait_until("gc to free the logs", || {
        world.muster_json(&["gc"]).as_array()?.iter().any(|used| used["freed"] != 0).then_some(())
    });
    wait_until("the worktree to go", || (!folder.exists()).then_some(()));
    world.git(&["gc", "--quiet", "--prune=now"]);
    assert_eq!(task(&world, "checkpoints T-1").as_array().unwrap().len(), 2);
    task(&world, "restore T-1");
    assert_eq!([world.read(folder.join(SOURCE_FILE)), world.read(folder.join("notes.txt"))], [FIXED_SOURCE, "by hand"]);
    task(&world, "restore T-1 1");
    assert!(!folder.join("notes.txt").exists());
}

#[test]
fn a_plain_folder_gets_a_repository_and_a_failed_set_up_starts_no_coder() {
    let world = team(builder().without_git().config("[team]\nsetup_command = 'cat .env'"));
    world.write(".env", "NAME=app");
    start(&world, "Mend it", FIX);
    stands(&world, "T-1", "working", "muster init");
    let said = world.muster(&["init"]).ok().stdout;
    assert!(said.contains(".env") && !world.git(&["ls-files"]).contains(".env"), "{said}");

    stands(&world, "T-1", "working", "The set-up command `cat .env` failed");
    assert!(world.model.requests_of("coder").is_empty());
    world.write(".gitignore", ".env");
    world.write(".worktreeinclude", ".env");
    task(&world, "retry T-1");
    let ready = stands(&world, "T-1", "to_commit", "needs your OK");
    assert_eq!(ready["change"]["files"], json!([{"path": SOURCE_FILE, "mark": "M", "added": 1, "removed": 1}]));
}

#[test]
fn a_fix_for_a_pull_request_that_was_merged_meanwhile_is_not_called_done() {
    let world = team(builder().config(ALL_SWITCHES).config("[git]\nauto_merge_pr = false"));
    start(&world, "Mend it", FIX);
    stands(&world, "T-1", "to_merge", "needs your OK");
    let fixing = Gate::new();
    world.model.script("coder", [write("notes.txt", "more").held_by(&fixing), report("done", "Added.")]);
    task(&world, "fix T-1 more");
    fixing.wait_reached();
    world.github.merge(1, MergeMethod::Squash);
    fixing.release();

    stands(&world, "T-1", "to_open_pr", "needs your OK");
    task(&world, "approve T-1 --through merge");
    world.wait_column("T-1", "done");
    assert_eq!((world.github.pull_requests().len(), world.origin_file("main", "notes.txt")), (2, "more".into()));
}

#[test]
fn approve_and_land_take_several_tasks_print_their_steps_and_fail_when_a_step_does() {
    let world = crate::shell_team::shell_team(builder());
    for file in ["one", "two"] {
        crate::shell_team::run_task(&world, &format!("echo Added > {file}"));
    }
    let approved = world.muster(&["task", "approve", "T-1", "t-2", "--json"]).ok();
    crate::assert_says(&approved.stderr, &["T-1: Committed", "T-2: Committed"]);
    assert_eq!([0, 1].map(|at| approved.json()[at]["column"].clone()), ["to_push"; 2]);

    world.write("one", "In the way.\n");
    let landed = world.muster(&["task", "land", "T-1", "T-2"]);
    assert_eq!(landed.code(), 1, "{landed}");
    crate::assert_says(&landed.stderr, &["Error: T-1 stopped in To push", "T-2: Merged into main"]);

    std::fs::remove_file(world.repo().join("one")).unwrap();
    assert_eq!(task(&world, "approve T-1")["column"], "to_open_pr");
    assert!(!world.repo().join("one").exists(), "an OK to push has landed it");
}

#[test]
fn a_task_moved_to_done_under_its_coder_stops_in_to_commit_and_ships_on_the_next_ok() {
    let world = crate::shell_team::shell_team(builder());
    crate::shell_team::set_coder(&world, "echo Added > one; echo begun > $TMPDIR/begun; sleep 600");
    crate::queue_briefed(&world, "Add one");
    world.wait_for_text(world.root().join("tmp/begun"), "begun");
    let moved = task(&world, "move T-1 done");
    assert_eq!(moved["column"], "to_commit");
    assert_mentions(&moved["waiting"], "Its tests were skipped. Its review was skipped.");
    crate::shell_team::approve_and_merge(&world, "T-1");
}
