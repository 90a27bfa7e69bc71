//! What format 1 left in a project.

use muster_kit::{json, sample};
use muster_protocol::messages::*;

use super::{Bench, clean_up, commit, inspect, land, task, test, unpack};
use crate::git::checkpoints;
use crate::git::record::Record;

#[test]
fn a_task_under_way_finishes_in_the_projects_folder_with_its_checkpoints_and_ignored_files() {
    let bench = Bench::new();
    let (world, mut task) = (&bench.world, task(1));
    let worktree = world.repo().join(".team/worktrees/t-1");
    world.sh("printf '.team/\\nnotes.txt\\n' >>.git/info/exclude; git worktree add -b muster/t-1 .team/worktrees/t-1");
    world.sh("export GIT_COMMITTER_DATE=2030-01-02T00:00:00Z
              git update-ref refs/muster/checkpoints/t-1/1 $(git commit-tree -p HEAD -m earlier HEAD^{tree})");
    let record = json!({
        "task": task.created_at, "branch": "muster/t-1", "base": "main", "worktree": worktree, "stage": "ready",
        "merged": false, "landed": null, "copied": [], "placed": {}, "set_up_with": null, "hooks": null, "pushed": [],
        "published_at": null, "had_checks": false, "committing": null, "merging": null, "restoring": null,
    });
    world.write(".git/muster/t-1.json", &record.to_string());
    world.write(worktree.join(sample::SOURCE_FILE), sample::FIXED_SOURCE);
    world.write(worktree.join("notes.txt"), "Mine.");
    (task.worktree, task.test_command) = (Some(worktree.clone()), Some("make test".into()));

    unpack!(bench.run(&mut task, inspect), Outcome::Inspected { .. } => ());
    assert_eq!(
        unpack!(bench.run(&mut task, test), Outcome::Tested { result, .. } => result.status),
        TestStatus::Passed
    );
    unpack!(bench.run(&mut task, commit), Outcome::Committed { .. } => ());
    unpack!(bench.run(&mut task, land), Outcome::Merged { .. } => ());
    bench.run(&mut task, clean_up);

    assert_eq!(world.read(sample::SOURCE_FILE), sample::FIXED_SOURCE);
    assert!(!worktree.exists());
    assert_eq!(world.read(bench.store().kept().join("t-1/notes.txt")), "Mine.");
    let repo = git2::Repository::open(world.repo()).unwrap();
    let saved = checkpoints::list(&repo, &Record::of_task(&repo, &task).unwrap().unwrap()).unwrap();
    assert_eq!(saved.iter().map(|it| it.label.as_str()).collect::<Vec<_>>(), ["earlier", "after the coder"]);
}
