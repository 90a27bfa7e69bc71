//! Where a workspace keeps its worktrees, and what happens when its project is moved, cloned again or removed.

use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE};
use muster_kit::{World, wait_until};

use crate::shell_team::{FIX_AVERAGE, approve_and_merge, assert_green, run_task, shell_team, wait_stopped, worktree};
use crate::{assert_says, builder, items, text};

/// The id of the only workspace.
#[track_caller]
fn workspace_id(world: &World) -> String {
    match &items(world.muster_json(&["workspace", "list"]))[..] {
        [workspace] => text(&workspace["workspace"]).to_owned(),
        several => panic!("not one workspace: {several:#?}"),
    }
}

#[test]
fn worktrees_lie_in_the_data_folder_or_in_worktree_dir_and_a_task_under_way_stays_where_it_is() {
    let world = shell_team(builder());
    let first = worktree(&run_task(&world, FIX_AVERAGE));
    let id = workspace_id(&world);
    let store = world.data_dir().join("workspaces").join(&id);
    assert_eq!(first, store.join("worktrees/t-1"));

    let chosen = world.home().join("my trees");
    world.muster(&["config", "set", "team.worktree_dir", &chosen.to_string_lossy()]).ok();
    let second = run_task(&world, "echo Notes. > notes.txt");
    assert_green(&second);
    assert_eq!(worktree(&second), chosen.join(&id).join("t-2"));
    assert_eq!(worktree(&world.task("T-1")), first);

    world.write(".git/info/exclude", &(world.read(".git/info/exclude") + "*.local\n"));
    world.write(first.join("mine.local"), "by hand");
    approve_and_merge(&world, "T-1");
    wait_until("the worktree to go", || (!first.exists()).then_some(()));
    assert_eq!(world.read(store.join("kept/t-1/mine.local")), "by hand");
}

#[test]
fn the_board_and_its_tasks_follow_a_renamed_project() {
    let world = shell_team(builder());
    assert_green(&run_task(&world, FIX_AVERAGE));
    let renamed = world.root().join("renamed");
    std::fs::rename(world.repo(), &renamed).unwrap();
    world.change_dir(&renamed);

    assert_eq!(world.muster_json(&["task", "list"])[0]["key"], "T-1");
    assert_eq!(world.git_in(worktree(&world.task("T-1")), &["status", "--short"]), " M stats.sh");
    let second = run_task(&world, "echo Notes. > notes.txt");
    assert_green(&second);
    assert_eq!(second["key"], "T-2");
    approve_and_merge(&world, "T-1");
    assert_eq!(world.read(SOURCE_FILE), FIXED_SOURCE);
    workspace_id(&world);
}

#[test]
fn two_workspaces_on_one_repository_each_restore_their_own_task() {
    let world = shell_team(builder());
    let folders = [world.repo(), world.root().join("linked")];
    world.git(&["worktree", "add", "-b", "side", &folders[1].to_string_lossy()]);
    let workspaces = [(&folders[0], "first.txt"), (&folders[1], "second.txt")];
    for (folder, file) in workspaces {
        world.change_dir(folder);
        let task = run_task(&world, &format!("echo mine > {file}"));
        assert_green(&task);
        assert_eq!(task["key"], "T-1");
    }

    for (folder, file) in workspaces {
        world.change_dir(folder);
        let tree = worktree(&world.task("T-1"));
        std::fs::remove_dir_all(&tree).unwrap();
        world.muster_json(&["task", "restore", "T-1"]);
        assert_eq!(world.git_in(&tree, &["status", "--short"]), format!("A  {file}"));
    }
}

#[test]
fn after_a_new_clone_a_task_is_restored_from_its_worktree_or_pushed_branch_or_refused_with_the_cause() {
    let world = shell_team(builder());
    let pushed = worktree(&run_task(&world, FIX_AVERAGE));
    world.muster_json(&["task", "approve", "T-1", "--through", "push"]);
    assert_eq!(wait_stopped(&world, "T-1")["column"], "to_open_pr");
    let unpushed = worktree(&run_task(&world, "echo Notes. > notes.txt"));
    assert_green(&run_task(&world, "echo Left. > left.txt"));
    world.muster(&["hub", "stop"]).ok();
    for tree in [pushed, unpushed] {
        std::fs::remove_dir_all(tree).unwrap();
    }
    world.clone_again(&[]);

    world.muster_json(&["task", "restore", "T-1"]);
    assert_eq!(world.read(worktree(&world.task("T-1")).join(SOURCE_FILE)), FIXED_SOURCE);
    let refused = world.muster(&["task", "restore", "T-2"]);
    assert_eq!(refused.code(), 1, "{refused}");
    assert_says(&refused.stderr, &["checkpoint", "Hint: `muster task retry T-2`"]);
    world.muster_json(&["task", "restore", "T-3"]);
    approve_and_merge(&world, "T-3");
    assert_eq!(world.origin_file("main", "left.txt"), "Left.\n");
}

#[test]
fn a_removed_workspace_leaves_the_list_and_the_inbox_and_the_project_is_unharmed() {
    let world = shell_team(builder());
    assert_green(&run_task(&world, FIX_AVERAGE));
    approve_and_merge(&world, "T-1");
    world.muster_json(&["task", "create", "For later"]);
    let checkout = || world.sh("git rev-parse HEAD; git status --short; git worktree list");
    let before = checkout();

    world.muster(&["workspace", "remove"]).ok();
    world.muster(&["hub", "stop"]).ok();
    assert_eq!(items(world.muster_json(&["workspace", "list"])).len(), 0);
    assert_eq!(items(world.muster_json(&["inbox"])).len(), 0);
    assert_eq!(checkout(), before);
    assert_eq!(items(world.muster_json(&["task", "list"])).len(), 2, "using it again brings its board back");
}

#[test]
fn an_empty_git_folder_above_a_project_does_not_make_that_folder_the_workspace() {
    let world = builder().without_claude().without_git().build();
    std::fs::create_dir(world.root().join(".git")).unwrap();
    world.muster(&["task", "create", "Add a median"]).ok();
    assert_eq!(text(&world.muster_json(&["workspace", "list"])[0]["path"]), world.repo().to_str().unwrap());
}

#[test]
fn saving_ones_own_settings_adds_no_workspace() {
    let world = builder().without_claude().build();
    world.change_dir(world.home());
    assert_says(&world.muster(&["config", "set", "team.test_command", "make"]).ok().stderr, &["every project"]);
    world.muster(&["config", "unset", "team.test_command"]).ok();
    world.muster(&["agents", "set", "coder", "--harness", "codex"]).ok();
    assert!(items(world.muster_json(&["workspace", "list"])).is_empty());
}
