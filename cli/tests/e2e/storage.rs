//! The data folder: backups, damage, a full disk, and folders that earlier releases made.

use std::fs;
use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use muster_bus::VERSION;
use muster_kit::{DEADLINE, json, run};
use muster_protocol::messages::{GetChat, GetLog, ListAgents, ListRuns, ListTasks, ListUsage, ListWorkspaces};

use super::bad_input::assert_refused;
use super::kills::stand_in_team;
use super::*;

/// What time or a later release's rules may change in a folder that nobody touches.
const UNSETTLED: [&str; 3] = ["archived", "waiting", "job"];

/// With `MUSTER_SAVE_FIXTURE=1` it also saves its data folder as this release's fixture.
#[tokio::test(flavor = "multi_thread")]
async fn a_backup_brings_back_every_board_and_chat() {
    let world = lived_in();
    let (before, backup) = (everything(&world).await, world.root().join("backups/first"));
    let backup = backup.to_str().unwrap();
    assert_eq!(world.muster_json(&["backup", backup])["tasks"], 6);
    assert_refused(world.muster(&["backup", backup]), &["exists already", "new folder"]);
    assert_refused(world.muster(&["restore", backup]), &["hub is running", "muster hub stop"]);
    world.muster(&["hub", "stop"]).ok();
    if std::env::var_os("MUSTER_SAVE_FIXTURE").is_some() {
        let fixture = fixtures().join(VERSION);
        run(world.command("rm").arg("-rf").arg(&fixture)).ok();
        world.write(fixture.join("expected.json"), &format!("{before:#}\n"));
        copy(&world, Path::new(backup), &fixture.join("data"));
        copy(&world, &world.data_dir().join("snapshots"), &fixture.join("data/snapshots"));
    }

    world.muster(&["resume"]).ok();
    world.run_role_on_agy("coder", "stop_at later");
    let later = queue_briefed(&world, "After the backup");
    world.wait_any_stop(&["later".into()]);
    world.muster(&["hub", "stop"]).ok();
    assert_refused(world.muster(&["restore", "."]), &["holds no journal"]);
    let restored = world.muster_json(&["restore", backup]);
    assert!(restored["stopped_agents"].as_u64() >= Some(1), "{restored}");
    assert_eq!(world.processes(), [0; 0]);
    assert_eq!(everything(&world).await, before);

    world.muster(&["hub", "stop"]).ok();
    world.muster(&["restore", text(&restored["replaced"])]).ok();
    assert_eq!(world.task(&later)["title"], "After the backup");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_data_folder_of_each_release_opens_with_all_that_it_held() {
    let releases: Vec<_> = fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(releases.contains(&fixtures().join(VERSION)), "This release has no fixture. See docs/testing.md.");
    for (release, with_snapshot) in releases.iter().flat_map(|release| [(release, true), (release, false)]) {
        let world = builder().build();
        copy(&world, &release.join("data"), &world.data_dir());
        if !with_snapshot {
            fs::remove_dir_all(world.data_dir().join("snapshots")).unwrap();
        }
        world.muster(&["hub", "check"]).ok();
        let expected = world.read(release.join("expected.json")).parse().unwrap();
        assert_holds(&everything(&world).await, &expected, &release.display().to_string());
        world.muster(&["task", "create", "Written by this release"]).ok();
    }
}

/// Each case is what a crash leaves after one more step of the migration.
#[tokio::test(flavor = "multi_thread")]
async fn a_migration_that_was_cut_off_begins_again_and_keeps_the_old_journal() {
    let release = fixtures().join("0.1.0");
    let old = fs::read(release.join("data/journal")).unwrap();
    let half = &old[..old.len() / 2];
    let cases: [&[(&str, &[u8])]; 3] = [
        &[("journal.new", half)],
        &[("journal.new", half), ("journal.format-1", half)],
        &[("journal.new", half), ("journal.format-1", &old)],
    ];
    for left in cases {
        let world = builder().build();
        copy(&world, &release.join("data"), &world.data_dir());
        left.iter().for_each(|(name, bytes)| fs::write(world.data_dir().join(name), bytes).unwrap());
        let expected = world.read(release.join("expected.json")).parse().unwrap();
        assert_holds(&everything(&world).await, &expected, "after a crash");
        let created = world.muster_json(&["task", "create", "Written after the migration"]);
        world.kill_processes();
        assert_eq!(world.task(text(&created["key"]))["title"], "Written after the migration");
        assert_eq!(
            world.sh(&format!("cd {} && echo journal*", world.data_dir().display())),
            "journal journal.format-1\n"
        );
        assert!(fs::read(world.data_dir().join("journal.format-1")).unwrap() == old);
    }
}

#[test]
fn a_damaged_or_newer_journal_is_refused_by_every_command_and_left_as_it_is() {
    let world = builder().build();
    assert_refused(world.muster(&["hub", "check"]), &["holds no journal"]);
    world.muster(&["task", "create", "Find me"]).ok();
    let [good, copied] = ["good", "copied"].map(|name| world.root().join(name).display().to_string());
    world.muster(&["backup", &good]).ok();
    world.kill_processes();
    let journal = world.data_dir().join("journal");
    let whole = fs::read(&journal).unwrap();

    let (mut flipped, mut newer) = (whole.clone(), whole.clone());
    flipped[whole.windows(7).position(|bytes| bytes == b"Find me").unwrap()] ^= 1;
    newer[8] = 99;
    let checksum = crc32fast::hash(&newer[..28]);
    newer[28..32].copy_from_slice(&checksum.to_le_bytes());
    for (bytes, cause) in [(flipped, ["is damaged at byte", "muster restore"]), (newer, ["has format 99", "Upgrade"])] {
        fs::write(&journal, &bytes).unwrap();
        for command in [&["task", "list"][..], &["hub", "check"], &["backup", &copied]] {
            assert_refused(world.muster(command), &cause);
        }
        assert!(fs::read(&journal).unwrap() == bytes && !Path::new(&copied).exists());

        let replaced = world.muster_json(&["restore", &good])["replaced"].clone();
        assert!(fs::read(Path::new(text(&replaced)).join("journal")).unwrap() == bytes);
        assert_refused(world.muster(&["restore", text(&replaced)]), &cause);
        assert_eq!(world.task("T-1")["title"], "Find me");
        world.kill_processes();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_refuses_changes_and_the_work_goes_on_once_there_is_room() {
    let world = stand_in_team();
    let hub = run(world.command("sh").args(["-c", "trap '' XFSZ; exec muster hub start --json"])).ok().json();
    queue_briefed(&world, "Fix the average");
    world.wait_any_stop(&["coder-working".into()]);
    wait_agent(&world, "coder-1", |coder| coder["state"] == "working");
    let mut reports = connect(&world).await.tap("muster.cmd.coder-1.*.agent.report".into()).await.unwrap();

    world.set_disk_full(true);
    assert_refused(world.muster(&["task", "create", "Refused"]), &["was not saved", "free space"]);
    assert_eq!(items(world.muster_json(&["task", "list"])).len(), 1);
    world.pass_stop("coder-working");
    for _ in 0..2 {
        tokio::time::timeout(DEADLINE, reports.next()).await.expect("the report, and its repeat");
    }
    world.set_disk_full(false);

    world.pass_stop("coder-reported");
    let task = world.wait_column("T-1", "review");
    assert_eq!((&task["attempts"], &task["results"][0]["agent"]), (&json!(0), &json!("coder-1")));
    assert_eq!(world.muster_json(&["task", "create", "Taken"])["key"], "T-2");
    assert_eq!(world.muster_json(&["hub", "status"]), hub);
    world.kill_processes();
    assert_eq!(world.muster_json(&["hub", "check"])["tasks"], 2);
}

#[test]
fn what_an_agent_says_while_the_disk_is_full_is_saved_once_there_is_room() {
    let world = stand_in_team();
    world.run_role_on_agy("coder", "stop_at before; say 'While full.'; stop_at after; say 'Later.'; sleep 600");
    run(world.command("sh").args(["-c", "trap '' XFSZ; exec muster hub start"])).ok();
    queue_briefed(&world, "Fix the average");
    world.wait_any_stop(&["before".into()]);
    world.set_disk_full(true);
    world.pass_stop("before");
    world.wait_any_stop(&["after".into()]);
    world.set_disk_full(false);
    world.pass_stop("after");
    let chat = world.wait_for_text(world.data_dir().join("agents/coder-1/chat.jsonl"), "Later.");
    assert_eq!(chat.matches("While full.").count(), 1);
}

#[test]
fn a_full_disk_does_not_keep_an_agent_from_being_stopped() {
    let world = stand_in_team();
    run(world.command("sh").args(["-c", "trap '' XFSZ; exec muster hub start"])).ok();
    queue_briefed(&world, "Fix the average");
    world.wait_any_stop(&["coder-working".into()]);
    world.set_disk_full(true);
    assert_refused(world.muster(&["pause"]), &["was not saved"]);
    wait_until("the coder to end", || world.processes_with("--input-format").is_empty().then_some(()));
}

/// A paused board with tasks at many points: done, awaiting a push, with findings, between two stages, and deleted.
fn lived_in() -> World {
    let world = stand_in_team();
    kills::WORKER_STOPS.iter().for_each(|stop| world.pass_stop(stop));
    world.muster(&["say", "--wait", story::USER_MESSAGE]).ok();
    world.muster(&["task", "move", "T-1", "queue"]).ok();
    wait_for_user(&world, "T-1", "to_commit");
    world.muster(&["task", "approve", "T-1", "--through", "merge"]).ok();
    world.wait_column("T-1", "done");

    let done = r#"mcp report '{"status":"done","summary":"Written."}'"#;
    world.run_role_on_agy("coder", &format!("echo Notes >$MUSTER_TASK.md; {done}"));
    queue_briefed(&world, "Write notes");
    wait_for_user(&world, "T-2", "to_commit");
    world.muster(&["task", "approve", "T-2"]).ok();
    wait_for_user(&world, "T-2", "to_push");

    let finding =
        json!({"severity": "high", "category": "behavior", "file": "T-3.md", "line": 1, "text": "Too short."});
    let review = json!({"status": "done", "summary": "One fault.", "findings": [finding]});
    world.run_role_on_agy("reviewer", &format!("mcp report '{review}'"));
    queue_briefed(&world, "Write more notes");
    wait_for_user(&world, "T-3", "review");

    world.run_role_on_agy("pm", &format!("echo R1 >requirements.md; {done}"));
    let stages = "[[stages]]\nname = 'First'\nslots = ['pm']\n[[stages]]\nname = 'Second'\nslots = ['pm']\n";
    world.write(world.config_dir().join("pipelines/two.toml"), stages);
    world.muster(&["pipeline", "run", "Write requirements", "--pipeline", "two", "--no-continuous"]).ok();
    wait_for_user(&world, "T-4", "working");

    for command in [
        &["task", "create", "Größe 大きさ", "--description", "Two\nlines", "--priority", "high", "--after", "T-2"][..],
        &["task", "create", "A subtask", "--parent", "T-5"],
        &["task", "create", "A mistake"],
        &["task", "delete", "T-7"],
        &["pause"],
        &["task", "comment", "T-5", "Not read yet."],
    ] {
        world.muster(command).ok();
    }
    wait_until("the agents to stop", || world.processes_with("runner").is_empty().then_some(()));
    wait_agent(&world, "coordinator-1", |agent| agent["state"] == "asleep");
    world
}

/// All that the hub shows of its one workspace.
async fn everything(world: &World) -> Value {
    world.muster(&["hub", "start"]).ok();
    let bus = connect(world).await;
    let id = bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await.unwrap().remove(0).id;
    let tasks = bus.request_all(&id, ListTasks { all: true, ..Default::default() }).await.unwrap().0;
    let agents = bus.request_all(&id, ListAgents { all: true, ..Default::default() }).await.unwrap().0;
    let mut all = json!({
        "tasks": tasks, "agents": agents,
        "runs": bus.request_all(&id, ListRuns::default()).await.unwrap().0,
        "usage": bus.request_all(&id, ListUsage::default()).await.unwrap().0,
    });
    for key in tasks.iter().map(|task| task.key) {
        all["logs"][key.to_string()] = json!(bus.request_all(&id, GetLog { key, from: 0 }).await.unwrap().0);
    }
    for agent in agents.iter().map(|agent| &agent.id) {
        let chat = GetChat { agent: agent.clone(), before: None, limit: None };
        all["chats"][agent.as_str()] = json!(bus.request(&id, &chat).await.unwrap());
    }
    for kind in ["tasks", "agents"] {
        for record in all[kind].as_array_mut().unwrap() {
            record.as_object_mut().unwrap().retain(|field, _| !UNSETTLED.contains(&field.as_str()));
        }
    }
    all
}

/// A later release may add fields, and the hub may say more in a chat, as it does on finding the repository gone.
fn assert_holds(found: &Value, expected: &Value, at: &str) {
    match (found, expected) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(name, field)| assert_holds(&found[name], field, &format!("{at}.{name}")));
        }
        (Value::Array(found), Value::Array(items))
            if found.len() == items.len() || (at.ends_with(".lines") && found.len() > items.len()) =>
        {
            (0..items.len()).for_each(|index| assert_holds(&found[index], &items[index], &format!("{at}[{index}]")));
        }
        // The last digit of a cost does not survive its way through text.
        (Value::Number(found), Value::Number(cost)) if cost.is_f64() => {
            assert!((found.as_f64().unwrap() - cost.as_f64().unwrap()).abs() < 1e-12, "{at}: {found} is not {cost}");
        }
        _ => assert_eq!(found, expected, "{at}"),
    }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn copy(world: &World, from: &Path, to: &Path) {
    run(world.command("cp").arg("-RT").args([from, to])).ok();
}

#[test]
fn a_hub_starts_though_the_page_of_a_running_agent_is_damaged() {
    let world = stand_in_team();
    queue_briefed(&world, "Fix the average");
    world.wait_any_stop(&["coder-working".into()]);
    world.muster(&["hub", "stop"]).ok();
    let file = world.data_dir().join("snapshot-pages");
    std::fs::write(&file, vec![0; file.metadata().unwrap().len() as usize]).unwrap();
    assert_eq!(world.task("T-1")["worker"], "coder-1");
}

#[test]
fn a_damaged_page_of_the_snapshot_is_rebuilt_when_it_is_first_read() {
    let world = builder().without_claude().build();
    world.write("TODO.md", &(1..=200).map(|number| format!("- Chore number {number}\n")).collect::<String>());
    world.muster(&["task", "import", "TODO.md"]).ok();
    world.muster(&["hub", "stop"]).ok();
    let file = world.data_dir().join("snapshot-pages");
    let mut bytes = std::fs::read(&file).unwrap();
    let title = bytes.windows(16).position(|it| it == b"Chore number 100").unwrap();
    bytes[title] = b'X';
    std::fs::write(&file, bytes).unwrap();

    assert_eq!(world.task("T-200")["title"], "Chore number 200");
    assert!(!world.hub_log().contains("Rebuilding"), "the start read a page that it did not need");
    assert_eq!(world.task("T-100")["title"], "Chore number 100");
    assert_says(&world.hub_log(), &["a page of the snapshot is damaged"]);
}
