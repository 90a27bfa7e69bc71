//! The stated limits, and a client and a hub of different versions.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use muster_bus::VERSION;
use muster_kit::json;

use super::*;

#[test]
fn a_text_or_a_nesting_is_taken_up_to_its_limit_and_refused_beyond() {
    let world = builder().without_claude().build();
    let refused = |arguments: &[&str], limit: &str| {
        let output = world.muster(&[arguments, &["--json"]].concat());
        assert_eq!((output.code(), text(&output.json()["error"]["code"])), (1, "too_large"), "{}", output.stderr);
        assert_says(&output.stderr, &[limit, "Hint: "]);
    };
    let (title, body) = ("é".repeat(500), "x".repeat(100_000));
    let task = world.muster_json(&["task", "create", &title, "--description", &body, "--details", &body]);
    assert_eq!([text(&task["title"]), text(&task["description"])], [&title, &body]);
    refused(&["task", "create", &format!("{title}x")], "500 characters");
    let body = format!("{body}x");
    for command in [
        &["task", "edit", "T-1", "--details"][..],
        &["task", "comment", "T-1"],
        &["worker", "coder", "--main-worktree", "--task"],
        &["say"],
    ] {
        refused(&[command, &[&body]].concat(), "100 KB");
    }
    world.write("long.txt", &"x".repeat(512_001));
    refused(&["task", "edit", "T-1", "--description-file", "long.txt"], "512 KB");
    for parent in 1..8 {
        world.muster(&["task", "create", "Deeper", "--parent", &parent.to_string()]).ok();
    }
    refused(&["task", "create", "Too deep", "--parent", "8"], "nested 8 deep");
    assert_eq!(world.task("T-1")["description"], task["description"]);
}

#[test]
fn an_agent_in_a_loop_is_refused_and_its_report_still_counts() {
    let world = kills::stand_in_team();
    let call = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "task_get", "arguments": {"key": "T-1"}}});
    let client =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "loop", "version": "0"}});
    let start = [
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": client}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
    ];
    let calls: String = start.into_iter().chain((1..=3000).map(call)).map(|line| format!("{line}\n")).collect();
    world.write(world.home().join("agy/calls"), &calls);
    let script = r#"
        { cat "$state/calls"; stop_at answered; } | muster gateway >"$state/answers"
        touch made; mcp report '{"status":"done","summary":"Done."}'"#;
    world.run_role_on_agy("coder", script);
    queue_briefed(&world, "Fix the average");
    let answers = wait_until("every answer", || {
        std::fs::read_to_string(world.home().join("agy/answers")).ok().filter(|all| all.lines().count() > 3000)
    });
    assert_says(&answers, &["Too many requests: coder-1 may send 1000 at once, and then 100 a second"]);
    assert!(answers.matches("Fix the average").count() >= 1000);
    world.pass_stop("answered");
    assert_eq!(world.wait_column("T-1", "review")["attempts"], 0);
}

#[test]
fn a_client_of_another_version_says_so_and_can_still_stop_the_hub() {
    let world = builder().build();
    let hub = world.muster_json(&["hub", "start"]);
    // The real hub, behind a login that names another version.
    let (real, other) = (world.runtime_dir(), world.root().join("other-run"));
    std::fs::create_dir(&other).unwrap();
    std::os::unix::fs::symlink(real.join("bus.sock"), other.join("bus.sock")).unwrap();
    let logins = UnixListener::bind(other.join("login.sock")).unwrap();
    std::thread::spawn(move || {
        for mut client in logins.incoming().flatten() {
            let Ok(hub) = UnixStream::connect(real.join("login.sock")) else { return };
            let mut login: Value = BufReader::new(hub).lines().next().unwrap().unwrap().parse().unwrap();
            login["version"] = "0.0.1".into();
            writeln!(client, "{login}").unwrap();
        }
    });
    world.set_env("MUSTER_RUNTIME_DIR", other);

    let mismatch = [&format!("Muster {VERSION}, but the running hub is 0.0.1"), "muster hub stop", "muster hub start"];
    let refused = world.muster(&["task", "create", "Not sent", "--json"]);
    assert_eq!((refused.code(), text(&refused.json()["error"]["code"])), (1, "other_version"));
    assert_says(&refused.stderr, &mismatch);
    let status = world.muster(&["hub", "status", "--json"]).ok();
    assert_eq!(status.json(), hub);
    assert_says(&status.stderr, &mismatch);
    assert_eq!(world.muster_json(&["hub", "stop"]), hub);
    world.set_env("MUSTER_RUNTIME_DIR", world.runtime_dir());
    assert_eq!(items(world.muster_json(&["task", "list"])).len(), 0);
}
