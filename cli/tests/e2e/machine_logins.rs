//! What a joined machine may say and hear, and which files it gets.

use muster_bus::connect::Route;
use muster_bus::login::Login;
use muster_bus::tls::HubAddress;
use muster_kit::{Machine, json, run};
use muster_protocol::messages::*;
use muster_protocol::{Code, Who};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::machines::{shell_hub, shell_machine};
use super::shell_team::{assert_green, publish, wait_stopped, worktree};
use super::*;

fn own_login(machine: &Machine) -> (Login, HubAddress) {
    let saved: Value =
        serde_json::from_str(&machine.world.read(machine.world.data_dir().join("machine/membership.json"))).unwrap();
    let who = Who::Machine(text(&saved["login"]["name"]).parse().unwrap());
    (
        Login::remote(who, text(&saved["login"]["password"]).into()),
        serde_json::from_value(saved["login"]["hub"].clone()).unwrap(),
    )
}

/// The server's answers to lines that no client of Muster's would send.
async fn server_errors(login: &Login, hub: &HubAddress, lines: &[String]) -> usize {
    let mut stream = BufReader::new(hub.dial().await.unwrap());
    let connect = json!({"user": login.user, "pass": login.password, "verbose": false});
    stream.write_all(format!("CONNECT {connect}\r\n{}\r\nPING\r\n", lines.join("\r\n")).as_bytes()).await.unwrap();
    let (mut answers, mut errors) = (stream.lines(), 0);
    while let Some(line) = answers.next_line().await.unwrap().filter(|line| line != "PONG") {
        errors += usize::from(line.contains("Permissions Violation"));
    }
    errors
}

#[test]
fn a_machine_speaks_only_for_its_own_work_and_hears_no_other() {
    let hub = &shell_hub("");
    let reads = r#"mcp task_list '{}'; mcp task_get '{"key":"T-1"}'; say 'Read.'; sleep 600"#;
    let [a, b] = ["a", "b"].map(|name| shell_machine(hub, name, reads));
    for (title, machine) in [("The secret plan", "a"), ("Another", "b")] {
        let key = queue_briefed(hub, title);
        let task = hub.wait_task(&key, |task| task["machine"] == machine && task["worker"].is_string());
        hub.wait_for_text(hub.data_dir().join("agents").join(text(&task["worker"])).join("chat.jsonl"), "Read.");
    }
    let heard_on_b = hub.read(hub.data_dir().join("agents/coder-2/chat.jsonl"));
    assert!(heard_on_b.contains("only its own task") && !heard_on_b.contains("secret"), "{heard_on_b}");

    let ((login, address), workspace) =
        (own_login(&b), text(&hub.muster_json(&["workspace", "list"])[0]["workspace"]).to_owned());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let forbidden = |who: &Who| {
            let sent = [
                "cmd.user.{w}.task.approve",
                "cmd.{who}.{w}.task.approve",
                "cmd.{who}.{w}.job.finish",
                "ask.{who}.{w}.chat.page",
                "ask.{who}.all.settings.get",
                "cmd.coder-1.{w}.agent.report",
                "cmd.machine_a.{w}.runner.gone",
                "event.{w}.task.T-1",
                "live.{w}.chat.coder-1",
            ];
            let heard = [
                "muster.>",
                "muster.event.>",
                "muster.live.>",
                "muster.agent.coder-1.*",
                "muster.machine.a.wake",
                "_IN.user.>",
                "_IN.machine_a.>",
            ];
            let sent = sent.map(|subject| {
                format!("PUB muster.{} 0\r\n", subject.replace("{w}", &workspace).replace("{who}", &who.to_string()))
            });
            [&sent[..], &heard.map(|subject| format!("SUB {subject} {}", subject.len()))].concat()
        };
        let (bus, all) =
            (Bus::connect_as(login.clone(), Route::Tls(address.clone())).await.unwrap(), WorkspaceId::all());
        let login_of = async |agent: &str, is_runner| {
            bus.request(&all, &GetAgentLogin { agent: agent.parse().unwrap(), is_runner }).await
        };
        let runner =
            Login::remote("runner_coder-2".parse().unwrap(), login_of("coder-2", true).await.unwrap().password);
        let agent = Login::remote("coder-2".parse().unwrap(), login_of("coder-2", false).await.unwrap().password);
        for login in [&login, &runner, &agent] {
            let lines = forbidden(&login.user);
            assert_eq!(server_errors(login, &address, &lines).await, lines.len(), "{}", login.user);
        }
        assert_eq!(login_of("coder-1", false).await.err().unwrap().code, Code::Forbidden);
        let gone = RunnerGone {
            agent: "coder-1".parse().unwrap(),
            process: None,
            status: RunnerStatus { launch: 1, ..Default::default() },
            missing_work: None,
        };
        assert_eq!(bus.request(&workspace.parse().unwrap(), &gone).await.unwrap_err().code, Code::Forbidden);

        let newer = Heartbeat { offer: Offer { version: "9.0.0".into(), ..Offer::default() }, is_last: false };
        assert_says(
            &bus.request(&all, &newer).await.unwrap_err().message,
            &["b runs Muster 9.0.0", muster_bus::VERSION],
        );

        let mut connection = bus.connection();
        hub.muster_json(&["machine", "remove", "b"]);
        tokio::time::timeout(muster_kit::DEADLINE, connection.wait_for(|is_up| !is_up)).await.unwrap().unwrap();
        for login in [login, runner, agent] {
            assert_eq!(Bus::connect_as(login, Route::Tls(address.clone())).await.unwrap_err().code, Code::Forbidden);
        }
    });

    let stranger = builder().without_claude().without_git().build();
    assert_says(&stranger.muster(&["machine", "join", &a.token]).stderr, &["The token has been used"]);
    assert_says(&run(&mut a.join_command(&[])).stderr, &["running here already"]);
}

#[test]
fn nothing_listens_unasked_and_only_what_is_allowed_travels() {
    let quiet = builder().without_claude().build();
    assert_says(&quiet.muster(&["machine", "invite", "box"]).stderr, &["`machines.listen` is not set"]);
    assert!(!quiet.data_dir().join("machines.json").exists());

    let hub = &shell_hub("");
    publish(hub, &[(".gitignore", ".env\n"), (".worktreeinclude", ".env\n")]);
    hub.write(".env", "COLOUR=secret-blue\n");
    hub.sh("git switch -c private; echo unpublished >diary; git add diary; git commit -m Diary; git switch main");
    let machine = shell_machine(
        hub,
        "box",
        "cat .env 2>&1 | tr -d = >seen; git log --all --format=%s >history; git remote >>history",
    );
    let task = wait_stopped(hub, &queue_briefed(hub, "Look around"));
    assert_green(&task);
    assert_says(&hub.read(worktree(&task).join("seen")), &["No such file"]);
    assert!(!["Diary", "origin"].iter().any(|word| hub.read(worktree(&task).join("history")).contains(word)));
    assert_eq!(machine.world.sh(&format!("grep -rl secret-blue {} || true", machine.world.data_dir().display())), "");

    hub.muster_json(&["machine", "allow", "box", "--included-files"]);
    let task = wait_stopped(hub, &queue_briefed(hub, "Look again"));
    assert_eq!(hub.read(worktree(&task).join("seen")), "COLOURsecret-blue\n");
    assert_eq!(super::shell_team::changed_paths(&task), ["history", "seen"]);

    hub.muster_json(&["machine", "deny", "box"]);
    let task = wait_stopped(hub, &queue_briefed(hub, "Stay at home"));
    assert_says(text(&task["waiting"]["why"]), &["`[machines] local_slots` is 0", "no machine that may get"]);
    hub.write(".gitattributes", "*.bin filter=lfs\n");
    assert_says(&hub.muster(&["machine", "allow", "box"]).stderr, &["cannot go to another machine", "Git LFS"]);
}
