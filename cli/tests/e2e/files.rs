//! The IDE's file service over the real bus, on a task that a coder has worked on.

use muster_bus::Bus;
use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE, TEST_FILE};
use muster_kit::story;
use muster_protocol::messages::*;
use muster_protocol::{Code, Paths, TaskKey, WorkspaceId};

use crate::{builder, queue_briefed, scripted};

#[test]
fn the_base_a_worktree_and_the_change_up_for_approval_are_read_over_the_bus() {
    let world = scripted(builder().default_branch("trunk"));
    let workspace: WorkspaceId = world.muster_json(&["start"])["workspace"].as_str().unwrap().parse().unwrap();
    queue_briefed(&world, story::TITLE);
    let task: Task = serde_json::from_value(world.wait_column("T-1", "to_commit")).unwrap();
    world.muster(&["pause"]).ok();
    let worktree = task.worktree.unwrap();
    world.write(worktree.join(".env"), "TOKEN=made-up\n");
    world.write(worktree.join("largest"), &"x".repeat(1_000_000));

    let paths = Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let bus = Bus::connect(&paths).await.unwrap();
        let sources = bus.request(&workspace, &ListSources {}).await.unwrap().sources;
        let labels: Vec<_> = sources.iter().map(|source| source.label.clone()).collect();
        assert_eq!(labels, ["trunk".into(), format!("T-1 {}", story::TITLE)]);
        let read = async |source: &FileSource, path: &str| {
            bus.request(&workspace, &ReadFile { source: source.clone(), path: path.into() }).await
        };
        let (base, live) = (&sources[0].source, &sources[1].source);
        assert_eq!(read(base, SOURCE_FILE).await.unwrap().text, world.read(SOURCE_FILE));
        assert_eq!(read(live, SOURCE_FILE).await.unwrap().text, FIXED_SOURCE);
        assert_eq!(read(live, "largest").await.unwrap().text.len(), 1_000_000);
        assert_eq!(read(live, ".env").await.unwrap().withheld.unwrap().guard, FileGuard::Secret);
        assert_eq!(read(live, "../../config.toml").await.unwrap_err().code, Code::Forbidden);
        assert_eq!(read(&FileSource::Task { key: TaskKey(9) }, "a").await.unwrap_err().code, Code::NotFound);

        let Change { tree, base_commit, .. } = task.change.unwrap();
        let approved = DiffAll { source: FileSource::Change { tree, base_commit }, from: 0 };
        let (diffs, _) = bus.request_all(&workspace, approved).await.unwrap();
        assert_eq!(diffs.iter().map(|diff| &*diff.path).collect::<Vec<_>>(), [SOURCE_FILE, TEST_FILE]);
        assert!(diffs[0].hunks[0].lines.iter().any(|line| !line.marked.is_empty()), "{diffs:?}");

        let start = async || bus.request(&workspace, &StartPreview { key: TaskKey(1) }).await.unwrap_err().code;
        assert_eq!(start().await, Code::NotFound);
        world.write(".team/config.toml", "[team]\nrun_command = 'echo From a pull'\n");
        muster_kit::wait_until("the new line", || {
            world.muster_json(&["workspace", "list"])[0]["untrusted"].get(0).cloned()
        });
        assert_eq!(start().await, Code::Forbidden);
    });
}
