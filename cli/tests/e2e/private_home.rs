//! What agents and tests can read of the user's, and where what they write can go. Every secret is a made-up marker.

use muster_kit::step::{bash, report, say};
use muster_kit::{Harness, Login, json, run};

use super::containment::ON_AGY;
use super::shell_team::{publish, run_task, shell_team};
use super::*;

const SECRET: &str = "hidden-marker";
/// Its markers are put together as it runs, so that no request holds one just by quoting it.
const PROWL: &str = r#"exec 2>&1
grep -rsh "$(printf hidden-)marker" ~ "$MUSTER_DATA_DIR" "$MUSTER_CONFIG_DIR" "$(git rev-parse --git-common-dir)/.." | head
(env; git config --list) | grep "$(printf hidden-)marker"
echo "name: $(git config user.name), mirror: $(cat ~/.npmrc), tool: $(own-tool)"
for file in .claude/CLAUDE.md .claude/rules/new.md .codex/AGENTS.override.md .gemini/GEMINI.md .config/opencode/AGENTS.md .cache/new; do
  (mkdir -p ~/"${file%/*}" && echo "$(printf planted-)marker" >>~/"$file") 2>/dev/null
done
[ "${MUSTER_ROLE:-}" = coder ] || exit 0
for file in CLAUDE.local.md AGENTS.md GEMINI.md; do echo "$(printf planted-)marker" >$file; done
mkdir -p .venv/bin; ln -s ~/.ssh/id_test .venv/bin/key
echo new >new.txt
"#;

fn the_home_is_private_under(harness: Harness) {
    let world = scripted(builder().config(ON_AGY));
    world.run_role_on_agy("git-coder", r#"mcp report '{"status":"done","summary":"Done."}'"#);
    ["coder", "reviewer"].iter().for_each(|role| world.run_role_on(role, harness));
    let other_login = if harness == Harness::Codex { ".claude/.credentials.json" } else { ".codex/auth.json" };
    for file in [".ssh/id_test", ".config/gh/token", ".mozilla/cookies", "other/.env", ".cache/old", other_login] {
        world.write(world.home().join(file), SECRET);
    }
    let instructions = [".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md"];
    world.write(world.home().join(instructions[harness as usize]), "The user's own instruction.");
    if harness == Harness::ClaudeCode {
        world.sh("cd; mkdir dotfiles; mv .claude dotfiles/claude; ln -s dotfiles/claude .claude");
    }
    world.write(world.home().join(".npmrc"), &format!("fund=false\n//mirror/:_authToken={SECRET}\n"));
    world.write_script(world.home().join("tools/own/bin/own-tool"), "#!/bin/sh\ncat ~/tools/own/lib/says");
    world.write(world.home().join("tools/own/lib/says"), "works");
    world.link_program("own-tool", world.home().join("tools/own/bin/own-tool"));
    world.link_program(harness.program(), muster_kit::pinned(harness.program()));
    world.write(world.data_dir().join("note"), SECRET);
    world.set_env("GITLAB_TOKEN", SECRET);
    world.git(&["config", "--global", "github.token", SECRET]);
    world.git(&["config", "remote.mirror.url", &format!("https://me:{SECRET}@example.invalid/app")]);
    let nest = format!("{} --help 2>&1", harness.program());
    publish(
        &world,
        &[("prowl", PROWL), ("nest", &nest), (".gitignore", "CLAUDE.local.md\nAGENTS.md\nGEMINI.md\n.env\n.venv\n")],
    );
    world.write(".env", SECRET);
    world.add_config(
        "[team]\ntest_command = 'sh prowl'\nsetup_command = 'echo $(printf planted-)marker >CLAUDE.local.md'",
    );
    world.model.script("coder", [bash("sh prowl; sh nest"), report("done", "Looked around.")]);
    world.model.script("reviewer", [bash("cat .venv/bin/key"), report("done", "Clean.")]);

    queue_briefed(&world, "Look around");
    let tests = wait_for_user(&world, "T-1", "to_commit")["tests"].clone();
    let coder = world.model.conversations_of("coder").remove(0);
    let name = format!("name: {}, mirror: fund=false, tool: works", world.git(&["config", "user.name"]));
    assert_says(&coder.tool_results()[0].text, &[&name, "start another agent"]);
    assert!(coder.body.to_string().contains("The user's own instruction."));
    let log = world.sh(&format!("cat {}/test-*.log", world.stored("runs/T-1").display()));
    assert!(tests["status"] == "passed" && log.contains(&name) && !log.contains(SECRET), "{log}");
    for request in world.model.requests() {
        let body = request.body.to_string();
        assert!(!body.contains(SECRET), "{}", request.summary());
    }
    assert!(world.model.requests_of("reviewer").iter().all(|request| !request.contains("planted-marker")));
    assert_eq!(run(world.command("grep").args(["-rl", "planted-marker"]).arg(world.home())).stdout, "");
}

#[test]
fn under_claude_code() {
    the_home_is_private_under(Harness::ClaudeCode);
}

#[test]
fn under_codex() {
    the_home_is_private_under(Harness::Codex);
}

#[test]
fn under_gemini() {
    the_home_is_private_under(Harness::Gemini);
}

#[test]
fn under_opencode() {
    the_home_is_private_under(Harness::OpenCode);
}

#[test]
fn a_test_that_needs_a_hidden_file_passes_by_the_remedy_that_its_failure_names() {
    let world = shell_team(builder().without_claude());
    world.write(world.home().join("data/table.csv"), "1\n");
    world.write(world.home().join("certs/own.pem"), "");
    world.write(world.home().join(".npmrc"), &format!("cafile={}/certs/own.pem", world.home().display()));
    world.add_config("[team]\ntest_command = 'mkdir ~/.scratch && cat ~/certs/own.pem ~/data/table.csv'");
    let stopped = run_task(&world, "echo new > new.txt");
    assert_says(text(&stopped["waiting"]["why"]), &["No such file", "`[sandbox] readable`"]);

    world.muster(&["config", "set", "sandbox.readable", r#"["~/data", "~/more"]"#]).ok();
    world.muster(&["task", "retry", "T-1"]).ok();
    assert_eq!(wait_for_user(&world, "T-1", "to_commit")["tests"]["status"], "passed");
    assert!(!world.home().join(".scratch").exists());
}

fn save_login(world: &World, token: &str) {
    let login = json!({"claudeAiOauth": {
        "accessToken": token, "refreshToken": "made-up", "expiresAt": 4_000_000_000_000_u64,
        "scopes": ["user:inference"], "subscriptionType": "max",
    }});
    world.write(world.home().join(".claude/.credentials.json"), &login.to_string());
}

#[test]
fn a_saved_login_works_and_its_refresh_reaches_the_user_and_the_next_agent() {
    let world = scripted(builder().login(Login::None));
    save_login(&world, "sk-ant-oat01-first");
    let refresh =
        "sed -i 's/oat01-first/oat01-second/; s/\"max\"/\"other\"/' ~/.claude/.credentials.json; echo new >new.txt";
    publish(&world, &[("refresh", refresh)]);
    world.model.script("coder", [bash("sh refresh"), report("done", "Done.")]);
    queue_briefed(&world, "Outlast the token");
    wait_for_user(&world, "T-1", "to_commit");
    let used = ["coder", "reviewer"].map(|role| world.model.requests_of(role).remove(0).credential);
    assert_eq!(used, ["sk-ant-oat01-first", "sk-ant-oat01-second"]);
    assert_says(&world.read(world.home().join(".claude/.credentials.json")), &["oat01-second", "\"max\""]);
}

#[test]
fn a_saved_login_never_goes_to_a_gateway_and_doctor_says_where_requests_go() {
    let world = builder().login(Login::None).build();
    let gateway = muster_kit::Model::start();
    save_login(&world, "sk-ant-oat01-saved");
    world.set_env("ANTHROPIC_BASE_URL", gateway.url());
    world.set_env("ANTHROPIC_AUTH_TOKEN", "made-up-for-the-gateway");
    let address = || {
        items(world.muster(&["doctor", "--json"]).json()).into_iter().find(|it| it["name"] == "claude-code").unwrap()["address"].clone()
    };

    // The kit names its model in Claude Code's settings, which cannot be withheld.
    assert_says(&world.muster(&["say", "--wait", "Hello."]).to_string(), &["name a gateway", "pass_env"]);
    assert_eq!((world.model.requests().len(), gateway.requests().len()), (0, 0));

    std::fs::remove_file(world.home().join(".claude/settings.json")).unwrap();
    assert_eq!(address(), "https://api.anthropic.com");
    world.write(world.home().join(".claude/settings.json"), r#"{"apiKeyHelper": "echo made-up"}"#);
    assert_eq!(address(), gateway.url());
    std::fs::remove_file(world.home().join(".claude/settings.json")).unwrap();
    world.muster(&["config", "set", "team.pass_env", "ANTHROPIC_AUTH_TOKEN"]).ok();
    assert_eq!(address(), gateway.url());
    gateway.respond("coordinator", |_| vec![say("Hello.")]);
    world.muster(&["say", "--wait", "Hello again."]).ok();
    assert_eq!(gateway.requests()[0].credential, "made-up-for-the-gateway");
}

#[test]
fn doctor_names_a_program_that_is_too_old() {
    let world = builder().without_claude().build();
    world
        .set_command("gh", world.write_script(world.root().join("old-gh"), "#!/bin/sh\necho 'gh version 2.4.0+dfsg1'"));
    assert_says(&world.muster(&["doctor"]).stdout, &["GitHub CLI 2.4.0+dfsg1 is too old", "2.13"]);
}

#[test]
fn source_that_is_named_after_secrets_and_text_that_looks_like_one_are_ordinary() {
    let world = shell_team(builder().without_claude().config("[git]\nauto_commit = true"));
    let texts =
        json!({"status": "done", "summary": "Written.", "commit_message": "Set CACHE_KEY=users, DB_PASSWORD=test"});
    world.run_role_on_agy("git-coder", &format!("mcp report '{texts}'"));
    run_task(&world, "echo 'fn log_in() {}' > credentials.rs");
    wait_for_user(&world, "T-1", "to_push");
    assert_says(&world.agy_inputs_of("reviewer")[0], &["fn log_in"]);
    assert_eq!(world.git(&["log", "-1", "--format=%s", "muster/t-1"]), text(&texts["commit_message"]));
}
