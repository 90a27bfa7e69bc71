//! Configuration, finding programs and the doctor, through the real binary.

use muster_kit::step::say;
use muster_kit::{Harness, Login, Value, json, pinned, story, wait_until};

use crate::{builder, queue_briefed, scripted, text};

fn engine(role: &Value) -> [&str; 3] {
    ["harness", "model", "effort"].map(|field| text(&role[field]))
}

fn check(checks: &Value, name: &str) -> Value {
    checks.as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone()
}

#[test]
fn a_projects_commands_run_only_once_trusted_and_a_change_asks_again() {
    let world = scripted(builder());
    let ran = world.root().join("ran");
    world.write(".team/config.toml", "[team]\nsetup_command = 'true'\n[git]\nauto_commit = true\n");
    let started = world.muster(&["start"]).ok();
    assert!(started.stderr.contains("team.setup_command = \"true\""), "{started}");
    assert_eq!(world.muster_json(&["git-policy"])["auto_commit"], false);

    world.write(".team/config.toml", &format!("[team]\nsetup_command = 'touch {}'\n", ran.display()));
    queue_briefed(&world, story::TITLE);
    let task = world.wait_task("T-1", |task| task["waiting"]["remedy"] == "start_team");
    assert!(text(&task["waiting"]["why"]).contains("touch"), "{task}");
    assert!(!ran.exists() && world.model.requests().is_empty());

    world.muster(&["start"]).ok();
    world.wait_column("T-1", "to_commit");
    assert!(ran.exists());
}

#[test]
fn the_coder_says_that_it_runs_on_its_fallback_and_a_role_that_is_set_applies_to_the_next_worker() {
    let world = scripted(builder());
    world.muster(&["start"]).ok();
    let roles = world.muster_json(&["agents", "show"]);
    assert_eq!(
        Vec::from_iter(roles.as_object().unwrap().keys()),
        ["architect", "backend", "coder", "coordinator", "frontend", "git-coder", "pm", "qa", "reviewer", "scout"]
    );
    assert_eq!(engine(&roles["coder"]), ["claude-code", "sonnet", "medium"]);
    assert_eq!(serde_json::from_str::<Value>(&world.read(".team/agents.json")).unwrap(), roles);
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    world.write(world.config_file(), &format!("# My own note.\n{}", world.read(world.config_file())));
    world.muster(&["agents", "set", "Reviewer", "--model", "Sonnet", "--effort", "HIGH"]).ok();
    assert!(world.read(world.config_file()).starts_with("# My own note.\n"));
    queue_briefed(&world, story::TITLE);
    let task = world.wait_column("T-1", "to_commit");
    let asked = &world.model.requests_of("reviewer")[0];
    assert_eq!((asked.model.contains("sonnet"), asked.effort.as_deref()), (true, Some("high")));
    let chat = world.muster(&["logs", text(&task["results"][0]["agent"])]).ok();
    assert!(chat.stdout.contains("Antigravity is not installed, so the coder runs on its fallback"), "{chat}");
}

#[test]
fn a_hub_started_with_a_bare_environment_finds_what_the_users_terminal_finds() {
    let world = builder().build();
    let own_tools = world.root().join("own-tools");
    std::fs::create_dir(&own_tools).unwrap();
    std::os::unix::fs::symlink(pinned("claude"), own_tools.join("claude")).unwrap();
    let shell = format!("#!/bin/sh\nPATH={} exec /bin/sh -c \"$4\"\n", own_tools.display());
    world.set_env("SHELL", world.write_script(world.root().join("login-shell"), &shell));
    world.set_login(Login::None);
    world.muster(&["config", "unset", "commands.claude"]).ok();

    // The hub that this started has neither Claude Code on its PATH nor a login.
    world.set_login(Login::Subscriber);
    world.model.script("coordinator", [say("Hello.")]);
    world.muster(&["start"]).ok();
    world.muster(&["say", "Hello?"]).ok();
    let request = world.model.wait_for(|request| request.role == "coordinator");
    assert!(request.credential.contains(Login::SUBSCRIBER_TOKEN), "{}", request.credential);
}

#[test]
fn a_mistyped_config_is_explained_and_holds_the_team_only_if_no_good_one_is_known() {
    let world = scripted(builder().config("[team]\nwip_limt = 2\n[team.skills.reviewer]\nmodel = 'haiku'\n"));
    let started = world.muster(&["start"]).ok();
    assert!(started.stderr.contains("`team.wip_limt` is not a setting") && started.stderr.contains("`wip_limit`?"));

    let good = world.read(world.config_file());
    world.write(world.config_file(), &format!("[git\n{good}"));
    let shown = world.muster(&["agents", "show", "--json"]).ok();
    assert!(shown.stderr.contains("config.toml, line 1, column 5"), "{shown}");
    assert_eq!(shown.json()["reviewer"]["model"], "haiku");

    world.muster(&["hub", "stop"]).ok();
    queue_briefed(&world, story::TITLE);
    world.wait_task("T-1", |task| task["waiting"]["why"].as_str().is_some_and(|why| why.contains("line 1")));
    assert!(world.model.requests().is_empty());
    // No command follows the mending: the hub sees it by itself.
    world.write(world.config_file(), &good);
    wait_until("the coder", || world.model.requests_of("coder").pop());
}

#[test]
fn the_doctor_says_who_would_pay_and_what_was_withheld() {
    let world = builder().login(Login::ApiKey).harness(Harness::Codex).build();
    let report = world.muster(&["doctor", "--json"]);
    let claude = check(&report.json(), "claude-code");
    assert_eq!((report.code(), &claude["problem"]), (1, &json!("Claude Code is not logged in.")));
    assert!(text(&claude["fix"]).contains("withheld ANTHROPIC_API_KEY"), "{claude}");

    world.muster(&["config", "set", "team.pass_env", "ANTHROPIC_API_KEY"]).ok();
    let checks = world.muster_json(&["doctor"]);
    for name in ["claude-code", "codex"] {
        assert_eq!(check(&checks, name)["pays"], "The API key's account, billed by use", "{checks}");
    }
    for name in ["git", "gh", "claude-code", "codex"] {
        let check = check(&checks, name);
        assert!(check["problem"].is_null() && check["version"].is_string() && check["login"].is_string(), "{check}");
    }
    assert!(!checks.to_string().contains("made-up"));

    world.set_login(Login::Subscriber);
    assert_eq!(check(&world.muster_json(&["doctor"]), "claude-code")["pays"], "Your Claude subscription");
    assert!(world.model.requests().is_empty());
}

#[test]
fn an_agents_shell_can_change_no_setting() {
    let world = scripted(builder().config("[team]\npermission_mode = 'acceptEdits'\nallowed_tools = ['Bash']\n"));
    let attempt = muster_kit::step::bash("muster config set git.auto_merge_pr true");
    world.model.script("coder", [attempt].into_iter().chain(story::coder()));
    queue_briefed(&world, story::TITLE);
    let after = world.model.wait_for(|request| request.role == "coder" && !request.tool_results().is_empty());
    assert!(after.last_tool_result().text.contains("Only the user may"), "{}", after.last_tool_result().text);
    assert_eq!(world.muster_json(&["git-policy"])["auto_merge_pr"], false);
}

#[test]
fn settings_of_format_1_keep_their_switch_for_pull_requests() {
    let world = builder().without_claude().config("[git]\nauto_merge = true").build();
    world.muster(&["hub", "start"]).ok();
    assert!(world.read(world.config_file()).contains("auto_open_pr = true"));
    assert_eq!(world.muster(&["git-policy"]).ok().stderr, "");
}
