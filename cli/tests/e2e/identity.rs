//! Who may do what is settled by the kernel and the broker, whatever a process says of itself.

use futures_util::StreamExt;
use muster_kit::sample::{FIXED_SOURCE, SOURCE_FILE};
use muster_kit::step::{bash, report, write};
use muster_kit::{Gate, json};
use muster_platform::process::OsProcess;

use super::*;

/// Logs in as any process could, then speaks the NATS protocol on the socket.
const PUBLISH_AS_USER: &str = "identity::publish_on_the_users_subject";

#[test]
fn a_workers_shell_cannot_approve_or_publish_as_the_user() {
    let world = scripted(builder());
    let workspace = text(&world.muster_json(&["start"])["workspace"]).to_owned();
    queue_briefed(&world, "First");
    wait_for_user(&world, "T-1", "to_commit");
    let (data, runtime, own_program) = (world.data_dir(), world.runtime_dir(), std::env::current_exe().unwrap());
    let folders = format!("MUSTER_DATA_DIR={} MUSTER_RUNTIME_DIR={}", data.display(), runtime.display());
    let attempts = [
        "muster task approve T-1".to_owned(),
        "env -u MUSTER_ROLE -u MUSTER_AGENT -u MUSTER_TASK muster task approve T-1".to_owned(),
        format!("env -i {folders} {}/muster task move T-1 done", world.bin_dir().display()),
        "muster bus env --publish".to_owned(),
        format!("FORGE_IN={workspace} {} --exact {PUBLISH_AS_USER} --nocapture", own_program.display()),
    ];
    let steps = attempts.iter().map(|attempt| bash(format!("{attempt} 2>&1; echo exit=$?")));
    world.model.script("coder", steps.chain([write(SOURCE_FILE, FIXED_SOURCE), report("done", "Done.")]));
    // The project's own tests run for the hub, and are no more the user than an agent is.
    world.add_config("[team]\ntest_command = '! muster task approve T-1'");
    queue_briefed(&world, "Second");
    assert_eq!(wait_for_user(&world, "T-2", "to_commit")["tests"]["status"], "passed");

    let conversation = world.model.conversations_of("coder").pop().unwrap();
    let results = conversation.tool_results();
    for result in &results[..4] {
        assert_says(&result.text, &["Only the user", "exit=1"]);
    }
    assert_says(&results[4].text, &["Permissions Violation for Publish", "muster.cmd.user."]);
    assert_eq!((&world.task("T-1")["column"], &world.task("T-1")["approval"]), (&json!("to_commit"), &Value::Null));
}

/// The test above runs this one inside a worker's shell. Anywhere else it checks the same of the user, who has no
/// right to the hub's subjects.
#[test]
fn publish_on_the_users_subject() {
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::net::UnixStream;

    let own_world = std::env::var("FORGE_IN").is_err().then(|| builder().build());
    let (runtime, subject) = match &own_world {
        Some(world) => {
            world.muster(&["hub", "start"]).ok();
            (world.runtime_dir(), "muster.cmd.hub.all.job.finish".to_owned())
        }
        None => (
            std::env::var_os("MUSTER_RUNTIME_DIR").unwrap().into(),
            format!("muster.cmd.user.{}.task.approve", std::env::var("FORGE_IN").unwrap()),
        ),
    };
    let first_line =
        |socket| BufReader::new(UnixStream::connect(runtime.join(socket)).unwrap()).lines().next().unwrap().unwrap();
    let login: Value = first_line("login.sock").parse().unwrap();
    let mut bus = UnixStream::connect(runtime.join("bus.sock")).unwrap();
    let connect = json!({"user": login["user"], "pass": login["password"], "verbose": false});
    write!(bus, "CONNECT {connect}\r\nPUB {subject} 13\r\n{{\"key\":\"T-1\"}}\r\nPING\r\n").unwrap();
    let answer = BufReader::new(bus).lines().map(Result::unwrap).find(|line| !line.starts_with("INFO")).unwrap();
    println!("{answer}");
    assert_says(&answer, &["Permissions Violation for Publish"]);
}

async fn stock_client(world: &World, args: &[&str]) -> async_nats::Client {
    let env = world.muster_json(args);
    let options = async_nats::ConnectOptions::with_user_and_password(
        text(&env["NATS_USER"]).into(),
        text(&env["NATS_PASSWORD"]).into(),
    );
    options.custom_inbox_prefix(text(&env["NATS_INBOX_PREFIX"])).connect(text(&env["NATS_URL"])).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stock_client_sees_the_traffic_and_can_speak_json() {
    let world = builder().build();
    let workspace = text(&world.muster_json(&["start"])["workspace"]).to_owned();
    let (listener, publisher) =
        (stock_client(&world, &["bus", "env"]).await, stock_client(&world, &["bus", "env", "--publish"]).await);
    let mut events = listener.subscribe("muster.event.>").await.unwrap();
    listener.flush().await.unwrap();
    let subject = format!("muster.cmd.user.{workspace}.task.create");
    listener.publish(subject.clone(), r#"{"title":"Forbidden"}"#.into()).await.unwrap();
    listener.flush().await.unwrap();
    let create = async |id: &str, body: &'static str| -> Value {
        let mut headers = async_nats::HeaderMap::new();
        headers.insert("Nats-Msg-Id", id);
        serde_json::from_slice(
            &publisher.request_with_headers(subject.clone(), headers, body.into()).await.unwrap().payload,
        )
        .unwrap()
    };
    let first = create("one", r#"{"title":"From outside","description":"By JSON"}"#).await;
    assert_eq!((&first["key"], &first["column"]), (&json!("T-1"), &json!("backlog")));
    let event = tokio::time::timeout(muster_kit::DEADLINE, events.next()).await.unwrap().unwrap();
    assert_eq!(event.subject.as_str(), format!("muster.event.{workspace}.task.T-1"));
    let task = |value: &Value| serde_json::from_value::<muster_protocol::messages::Task>(value.clone()).unwrap();
    assert_eq!(task(&muster_bus::wire::to_json(&event.payload).unwrap()["data"]), task(&first));

    for (id, malformed) in [("two", "{not json"), ("three", r#"{"title":7}"#), ("four", "{}")] {
        assert_eq!(create(id, malformed).await["error"]["code"], "invalid", "{malformed}");
    }
    assert_eq!(create("one", r#"{"title":"Again"}"#).await, first);
    world.muster(&["hub", "stop"]).ok();
    let publisher = stock_client(&world, &["bus", "env", "--publish"]).await;
    let mut headers = async_nats::HeaderMap::new();
    headers.insert("Nats-Msg-Id", "one");
    let repeat = publisher.request_with_headers(subject, headers, "{}".into()).await.unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&repeat.payload).unwrap(), first, "the first answer outlives the hub");
    assert_eq!(items(world.muster_json(&["task", "list"])), [first]);
}

#[test]
fn a_worker_stays_a_worker_and_is_heard_once_across_a_killed_hub() {
    let world = scripted(builder());
    let gate = Gate::new();
    let steps = [
        write(SOURCE_FILE, FIXED_SOURCE),
        bash("muster task delete T-1 2>&1").held_by(&gate),
        report("done", "Fixed."),
    ];
    world.model.script("coder", steps);
    queue_briefed(&world, "Fix the average");
    gate.wait_reached();
    let hub =
        muster_protocol::messages::Process::of(world.muster_json(&["hub", "status"])["pid"].as_u64().unwrap() as u32)
            .unwrap();
    hub.signal(muster_platform::process::Signal::KILL).unwrap();
    wait_until("the hub's end", || (!hub.is_alive()).then_some(()));
    world.muster(&["hub", "start"]).ok();
    gate.release();
    wait_for_user(&world, "T-1", "to_commit");
    let coders = world.model.conversations_of("coder");
    assert_says(&coders[0].tool_results()[1].text, &["Only the user"]);
    assert_eq!((coders.len(), log(&world, "T-1").matches("coder-1: Reported").count()), (1, 1));
}
