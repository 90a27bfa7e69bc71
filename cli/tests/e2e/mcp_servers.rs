//! A role's other MCP servers, on each real harness.

use muster_bus::Bus;
use muster_kit::step::{mcp_of, report};
use muster_kit::{Harness, json};
use muster_protocol::messages::{McpServer, Scope, SetMcpServer};
use muster_protocol::{Paths, WorkspaceId};

use crate::{assert_says, builder, text, wait_agent};

fn uses_a_local_and_a_remote_server(harness: Harness) {
    let world = builder().build();
    world.run_role_on("coder", harness);
    world.set_env("DOCS_TOKEN", "made-up-token");
    let _servers = world.add_mcp_servers("coder", "DOCS_TOKEN");
    world.add_config("[team.skills.coder.mcp_servers.broken]\ncommand = \"no-such-program\"\nenv = [\"UNSET\"]\n");
    let [local, remote] = ["local", "remote"].map(|server| mcp_of(server, "secret", json!({})));
    world.model.script("coder", [local, remote, report("done", "Looked it up.")]);

    let coder = world.muster_json(&["worker", "coder", "--task", "Look it up.", "--main-worktree"]);
    let id = text(&coder["id"]);
    assert_eq!(wait_agent(&world, id, |coder| !coder["ended_at"].is_null())["state"], "finished");
    let conversation = world.model.conversations_of("coder")[0].conversation();
    assert_says(&conversation, &["local got made-up-token", "remote got Bearer made-up-token"]);
    assert_says(&world.muster(&["logs", id]).ok().stdout, &["The MCP server broken does not get UNSET."]);
    for file in std::fs::read_dir(world.data_dir().join("agents").join(id)).unwrap().flatten() {
        let is_for_launch = file.path().extension().is_some_and(|kind| kind == "json" || kind == "toml");
        assert!(!is_for_launch || !world.read(file.path()).contains("made-up-token"), "{file:?}");
    }
}

#[test]
fn claude_code_gets_them() {
    uses_a_local_and_a_remote_server(Harness::ClaudeCode);
}

#[test]
fn codex_gets_them() {
    uses_a_local_and_a_remote_server(Harness::Codex);
}

#[test]
fn gemini_gets_them() {
    uses_a_local_and_a_remote_server(Harness::Gemini);
}

#[test]
fn opencode_gets_them() {
    uses_a_local_and_a_remote_server(Harness::OpenCode);
}

#[tokio::test(flavor = "multi_thread")]
async fn they_are_saved_over_the_bus_and_a_projects_own_wait_for_trust() {
    let world = builder().build();
    world.muster(&["hub", "start"]).ok();
    let paths = Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() };
    let bus = Bus::connect(&paths).await.unwrap();
    let set = async |name: &str, server: Option<McpServer>| {
        let request = SetMcpServer { role: "coder".parse().unwrap(), name: name.into(), server, scope: Scope::User };
        let view = bus.request(&WorkspaceId::all(), &request).await?;
        Ok::<_, muster_protocol::Refusal>(
            view.roles.into_iter().find(|it| it.role == request.role).unwrap().mcp_servers,
        )
    };
    let docs = McpServer { url: "http://127.0.0.1:1/mcp".into(), token_env: "TOKEN".into(), ..McpServer::default() };
    assert_eq!(set("My_Docs", Some(docs.clone())).await.unwrap()["my-docs"], docs);
    for (name, server, hint) in [
        ("muster", docs.clone(), "Muster's own"),
        ("a.b", docs.clone(), "letters, digits and dashes"),
        ("x", McpServer::default(), "either"),
        ("x", McpServer { command: "run 'it".into(), ..McpServer::default() }, "quotes"),
        ("x", McpServer { env: vec!["A=b".into()], ..docs.clone() }, "without their values"),
    ] {
        assert_says(&set(name, Some(server)).await.unwrap_err().hint, &[hint]);
    }

    world.write(".team/config.toml", "[team.skills.coder.mcp_servers.my-docs]\ncommand = \"./own\"\n");
    let shown = world.muster_json(&["agents", "show"]);
    assert_eq!(
        shown["coder"]["mcp_servers"]["my-docs"],
        json!({"command": "./own", "url": "", "env": [], "token_env": ""})
    );
    let coder = world.muster_json(&["worker", "coder", "--task", "Look it up.", "--main-worktree"]);
    assert_says(text(&coder["waiting"]["why"]), &["not trusted", "mcp_servers.my-docs.command = \"./own\""]);
    assert!(set("my-docs", None).await.unwrap().is_empty());
}
