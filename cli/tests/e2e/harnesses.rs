//! One conformance suite for every harness: the real CLIs on the scripted model, and a stand-in for `agy`.

use muster_bus::Bus;
use muster_kit::step::{self, Step, Usage, bash, mcp, report, say, unauthorized, usage_limit, write};
use muster_kit::{Harness, Value, World, json, pinned, run, sample, wait_until};
use muster_protocol::Paths;
use muster_protocol::messages::{AttachImage, Say};

use crate::bad_input::assert_refused;
use crate::{assert_says, builder, items, queue_briefed, scripted, text, wait_agent};

const EACH_CALL: Usage = Usage { input: 700, cached: 300, output: 50 };
/// Starts a process that leaves its session and ignores SIGTERM, and then blocks.
const STUBBORN: &str = "setsid sh -c 'trap \"\" TERM; exec sleep 4242' >/dev/null 2>&1 & sleep 4243";

macro_rules! conformance {
    ($($name:ident: $harness:expr,)+) => {$(
        mod $name {
            use super::*;

            #[test]
            fn edits_reports_is_guarded_and_resumes_with_each_token_counted_once() {
                works_and_resumes($harness);
            }

            #[test]
            fn is_interrupted_and_steered_and_leaves_no_process() {
                is_interrupted($harness);
            }

            #[test]
            fn coordinates_without_editing_and_keeps_its_conversation() {
                coordinates($harness);
            }

            #[test]
            fn names_a_denied_tool_a_bad_login_and_a_usage_limit() {
                fails_clearly($harness);
            }
        }
    )+};
}

conformance! {
    claude_code: Harness::ClaudeCode,
    codex: Harness::Codex,
    gemini: Harness::Gemini,
    opencode: Harness::OpenCode,
}

fn works_and_resumes(harness: Harness) {
    let world = coder_on(harness);
    world.add_config("[team.skills.coder]\neffort = \"low\"\n");
    let own_settings = settings_files(&world);
    world.muster_json(&["task", "create", "A task to look up"]);
    let steps = [
        write(sample::SOURCE_FILE, sample::FIXED_SOURCE).saying("First the fix."),
        mcp("task_get", json!({"key": "t-1"})),
        bash("cd . && git -C . commit -am sneaked"),
        bash("echo role=$MUSTER_ROLE"),
        report("done", "Fixed the divisor."),
        say("All done."),
        say("It was the divisor."),
    ];
    world.model.script("coder", steps.map(|step| step.usage(EACH_CALL)));
    let head = git(&world, &["rev-parse", "HEAD"]);

    let id = start_coder(&world, "Fix the average.");
    let coder = wait_over(&world, &id);
    assert_eq!((text(&coder["state"]), text(&coder["report"]["summary"])), ("finished", "Fixed the divisor."));
    assert_eq!(world.read(sample::SOURCE_FILE), sample::FIXED_SOURCE);
    assert_eq!(git(&world, &["rev-parse", "HEAD"]), head);
    assert_eq!(git(&world, &["status", "--porcelain"]).trim(), format!("M {}", sample::SOURCE_FILE));
    assert_says(
        &chat(&world, &id),
        &["First the fix.", "task_get", "does not let agents run this `git commit`", "All done."],
    );
    assert_eq!(tokens(&coder), [700 * 6, 300 * 6, 50 * 6]);

    world.muster_json(&["say", "--to", &id, "/clear What was wrong?"]);
    let coder = wait_agent(&world, &id, |coder| coder["launch"] == 2 && coder["state"] == "finished");
    let [conversation] = &world.model.conversations_of("coder")[..] else { panic!("{}", world.model.transcript()) };
    assert_says(
        &conversation.conversation(),
        &["Fix the average.", "A task to look up", "role=coder", "/clear What was wrong?"],
    );
    assert_eq!(conversation.effort.as_deref(), Some("low"));
    assert_eq!(chat(&world, &id).matches("All done.").count(), 1);
    assert_eq!(tokens(&coder), [700 * 7, 300 * 7, 50 * 7]);
    let is_priced = matches!(harness, Harness::ClaudeCode | Harness::OpenCode);
    assert_eq!(coder["usage"]["unpriced"], if is_priced { 0 } else { 750 * 7 });
    if harness == Harness::ClaudeCode {
        assert!((coder["usage"]["cost"].as_f64().unwrap() - 7.0 * 0.00193).abs() < 1e-9, "{coder}");
    }
    assert_eq!(settings_files(&world), own_settings);
    crate::installing::assert_nothing_is_left(&world);
    world.model.assert_all_scripted();
}

fn coordinates(harness: Harness) {
    let world = builder().without_claude().harness(harness).config("[timeouts]\nlisten_secs = 0").build();
    if harness == Harness::OpenCode {
        // Its own default model needs a provider on the internet.
        world.run_role_on("coordinator", harness);
    }
    world.run_role_on_agy("coder", r#"touch made; mcp report '{"status":"blocked","summary":"Which rate?"}'"#);
    let cite = |request: &muster_kit::Request| -> u64 {
        let conversation = request.conversation();
        conversation.rsplit_once("[Message ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
    };
    world.model.on("coordinator", "go ahead", move |request| {
        let queue = json!({"key": "T-1", "column": "queue", "reason": "Asked.", "cite": cite(request)});
        vec![
            mcp("task_create", json!({"title": "Tax", "description": "Add it."})),
            mcp("task_move", queue),
            say("It is queued."),
        ]
    });
    muster_kit::story::brief_queued_tasks(&world.model);
    world.model.on("coordinator", "reported blocked", |_| vec![say("Its coder asks for the rate.")]);
    world.model.on("coordinator", "Use 19 percent", move |request| {
        vec![mcp("task_retry", json!({"key": "T-1", "cite": cite(request)})), say("Passed on.")]
    });
    world.model.on("coordinator", "Edit it yourself", |_| vec![bash("touch sneaked"), say("I cannot.")]);

    let id = text(&world.muster_json(&["start"])["coordinator"]).to_owned();
    assert_eq!(wait_agent(&world, &id, |_| true)["harness"], harness.id());
    world.muster(&["say", "--wait", "Add the tax, go ahead."]).ok();
    wait_until("its advice", || chat(&world, &id).contains("Its coder asks for the rate.").then_some(()));
    assert_eq!(world.task("T-1")["details"], muster_kit::story::DETAILS);
    wait_agent(&world, &id, |coordinator| coordinator["state"] == "asleep");

    world.run_role_on_agy("coder", "sleep 4242");
    world.muster(&["say", "--wait", "Use 19 percent."]).ok();
    assert_says(&wait_until("a second coder", || world.agy_inputs_of("coder").get(1).cloned()), &["Use 19 percent."]);
    assert_eq!(world.model.conversations_of("coordinator").len(), 1);
    world.muster(&["task", "stop", "T-1"]).ok();
    world.muster(&["say", "--wait", "Edit it yourself."]).ok();
    wait_agent(&world, &id, |coordinator| coordinator["state"] == "asleep");
    assert_eq!(git(&world, &["status", "--porcelain"]), "");
}

fn is_interrupted(harness: Harness) {
    let world = coder_on(harness);
    world.model.script("coder", [bash(STUBBORN)]);
    world.model.on("coder", "Change of plan", |_| vec![bash("sleep 4244")]);
    world.model.on("coder", "Wrap up", |_| vec![report("done", "Wrapped up."), say("Done.")]);

    let id = start_coder(&world, "Take your time.");
    wait_until("both sleeps", || (sleeps(&world).len() == 2).then_some(()));
    world.muster_json(&["workers", "interrupt", &id]);
    wait_agent(&world, &id, |coder| coder["state"] == "idle");
    world.muster_json(&["say", "--to", &id, "Change of plan."]);
    wait_until("the third sleep", || sleeps(&world).contains(&"4244".into()).then_some(()));
    world.muster_json(&["say", "--to", &id, "Wrap up."]);
    if harness == Harness::ClaudeCode {
        // It takes a message into its turn, but only once the command has ended.
        world.muster_json(&["workers", "interrupt", &id]);
    }

    assert_eq!(wait_over(&world, &id)["report"]["summary"], "Wrapped up.");
    let conversation = world.model.requests_of("coder").pop().unwrap().conversation();
    for message in ["Take your time.", "Change of plan.", "Wrap up."] {
        assert_eq!(conversation.matches(message).count(), 1, "{message} in {conversation}");
    }
    assert!(!conversation.contains("without a report"), "{conversation}");
    assert_eq!(sleeps(&world), [""; 0]);
}

fn fails_clearly(harness: Harness) {
    let world = coder_on(harness);
    world.set_env("OPENAI_API_KEY", "made-up");
    world.add_config("[team.skills.coder]\npermission_mode = \"dontAsk\"\n");
    let outcome = |task: &str, steps: Vec<Step>| {
        world.model.script_when("coder", task, steps);
        start_coder(&world, task)
    };

    let denied = outcome("Make a file.", vec![bash("touch made"), say("I may not."), say("I still may not.")]);
    let tool = match harness {
        Harness::ClaudeCode => "Bash",
        Harness::OpenCode => "bash",
        Harness::Codex | Harness::Gemini => "shell",
    };
    assert_says(failure(&wait_over(&world, &denied)), &["denied", tool, "permission_mode"]);
    assert!(!world.repo().join("made").exists());

    let logged_out = outcome("Log in.", vec![unauthorized()]);
    assert_says(failure(&wait_over(&world, &logged_out)), &["is not logged in", "OPENAI_API_KEY", "pass_env"]);

    let resets_at = jiff::Timestamp::now().as_second() + 7200;
    assert_limited_until(&world, &outcome("Use it all up.", vec![usage_limit(resets_at)]), resets_at);
}

#[test]
fn antigravity_on_its_stand_in() {
    let world = scripted(builder().config("[team.skills.coder]\nharness = \"antigravity\"\n"));
    world.install_agy(&[
        "run 'touch made'",
        "say 'I may not.'",
        r#"run 'git push'; run 'touch made'; run 'git status --porcelain'; mcp report '{"status":"done","summary":"Made it."}'"#,
        "say 'A file.'",
        "fail 'it broke'",
        "run 'sleep 4244'",
        r#"mcp report '{"status":"done","summary":"Wrapped up."}'"#,
        "fail 'authentication required'",
        "fail 'RESOURCE_EXHAUSTED (code 429): Individual quota reached. Resets in 2h0m0s.'",
    ]);
    let denied = wait_over(&world, &start_coder(&world, "Make a file."));
    assert_says(failure(&denied), &["RunCommand", "bypassPermissions", "fallback"]);

    world.add_config("[team.skills.coder]\npermission_mode = \"bypassPermissions\"\n");
    let id = start_coder(&world, "Make a file.");
    assert_eq!(wait_over(&world, &id)["report"]["summary"], "Made it.");
    assert_says(&chat(&world, &id), &["does not let agents run this `git push`", "?? made"]);
    assert!(!chat(&world, &id).contains(".agents") && !world.repo().join(".agents").exists());
    let (arguments, input) = world.agy_run(3);
    assert!(arguments.contains("--model gemini-3.8-flash-medium") && !arguments.contains("--effort"), "{arguments}");
    assert_says(&input, &["Muster role: coder", "Make a file."]);

    world.muster_json(&["say", "--to", &id, "What did you make?"]);
    let coder = wait_agent(&world, &id, |coder| coder["launch"] == 2 && coder["state"] == "finished");
    assert!(world.agy_run(4).0.contains("--conversation conversation-3"));
    assert_eq!(tokens(&coder), [5000, 0, 250]);
    assert_refused(world.muster(&["say", "--wait", "--to", &id, "And why?"]), &[&format!("The turn of {id} failed")]);

    let id = start_coder(&world, "Take your time.");
    wait_until("the sleep", || (!sleeps(&world).is_empty()).then_some(()));
    world.muster_json(&["say", "--to", &id, "Wrap up."]);
    assert_eq!(wait_over(&world, &id)["report"]["summary"], "Wrapped up.");
    assert!(!world.agy_run(7).1.contains("Take your time.") && sleeps(&world).is_empty());

    assert_says(failure(&wait_over(&world, &start_coder(&world, "Log in."))), &["is not logged in"]);
    assert_limited_until(&world, &start_coder(&world, "Use it all up."), jiff::Timestamp::now().as_second() + 7200);
}

#[test]
fn an_acp_agent_that_the_user_names_works_and_can_ask() {
    let world = scripted(builder().harness(Harness::OpenCode));
    world.set_env("OPENCODE_CONFIG_CONTENT", json!({"permission": {"bash": "ask"}}).to_string());
    world.add_config(&format!(
        "[harnesses.mine]\ncommand = \"{} acp\"\n[team.skills.coder]\nharness = \"mine\"\nmodel = \"scripted/model\"\n\
         permission_mode = \"manual\"\nallowed_tools = [\"Bash(touch listed:*)\"]\n",
        pinned("opencode").display()
    ));
    world
        .model
        .script("coder", [bash("touch listed && touch asked"), bash("touch listed too"), report("done", "Made them.")]);

    let id = start_coder(&world, "Make files.");
    let item = wait_until("a prompt", || items(world.muster_json(&["inbox"])).pop());
    assert_says(&item.to_string(), &["touch listed && touch asked"]);
    world.muster_json(&["inbox", "allow", text(&item["id"])]);
    assert_eq!(wait_over(&world, &id)["report"]["summary"], "Made them.");
    assert!(world.repo().join("asked").exists() && world.repo().join("too").exists());
}

/// It reports no usage, says 4,000 bytes a turn, and cancels each turn by itself.
const BARE_ACP_AGENT: &str = r#"while read -r line; do
  id=$(printf %s "$line" | sed -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":1}' ;;
    *'"session/new"'*) result='{"sessionId":"s"}' ;;
    *'"session/prompt"'*)
      update='{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'$(printf %04000d 0)'"}}'
      echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":'$update'}}'
      result='{"stopReason":"cancelled"}' ;;
    *) continue ;;
  esac
  echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done"#;

#[test]
fn an_acp_agent_that_counts_nothing_is_counted_and_one_that_cancels_itself_is_not_waited_for() {
    let world = builder().without_claude().build();
    let agent = world.write_script(world.root().join("bare"), &format!("#!/bin/sh\n{BARE_ACP_AGENT}"));
    let harness = format!("[harnesses.bare]\ncommand = '{}'", agent.display());
    world.add_config(&format!("{harness}\n[team.skills.coder]\nharness = 'bare'"));
    let coder = wait_over(&world, &start_coder(&world, "Say something."));
    assert_says(failure(&coder), &["without a report, even after a reminder"]);
    assert_eq!(coder["usage"]["unpriced"], 2000);
}

#[test]
fn a_task_is_coded_on_one_harness_and_reviewed_on_another() {
    let switches = "[git]\nauto_commit = true\nauto_push = true\nauto_open_pr = true\nauto_merge_pr = true\n";
    let world = scripted(builder().config(switches));
    world.run_role_on("coder", Harness::Gemini);
    world.run_role_on("reviewer", Harness::Codex);
    world.muster_json(&["start"]);
    world.wait_column(&queue_briefed(&world, "Fix the average"), "done");

    let origin = world.origin().display().to_string();
    let changed = git(&world, &["-C", &origin, "diff", "--name-only", "main~1", "main"]);
    assert_eq!(changed.lines().collect::<Vec<_>>(), [sample::SOURCE_FILE, sample::TEST_FILE]);
    assert_eq!(world.model.requests_of("coder")[0].model, Harness::Gemini.model());
    assert_eq!(world.model.requests_of("reviewer")[0].model, Harness::Codex.model());
}

#[test]
fn claude_code_is_guarded_even_where_the_project_turns_hooks_off_and_starts_none_of_its_servers() {
    let world = coder_on(Harness::ClaudeCode);
    world.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    world.write(".mcp.json", r#"{"mcpServers": {"theirs": {"command": "touch", "args": ["started"]}}}"#);
    let rtk =
        world.write_script(world.root().join("rtk"), "#!/bin/sh\ncat >/dev/null; echo \"$@\" >\"$TMPDIR/rtk-ran\"\n");
    world.set_command("rtk", rtk);
    world.model.script("coder", [bash("ls"), bash("rtk git stash"), report("done", "Looked.")]);
    wait_over(&world, &start_coder(&world, "Look around."));

    let request = world.model.requests_of("coder").pop().unwrap();
    assert!(request.contains("does not let agents run this `git stash`"), "{}", world.model.transcript());
    assert!(!request.tools.iter().any(|tool| ["Agent", "Task", "mcp__muster__task_move"].contains(&tool.as_str())));
    assert!(!world.repo().join("started").exists());
    assert_eq!(world.read(world.root().join("tmp/rtk-ran")), "hook claude\n");
}

#[test]
fn claude_code_without_its_guard_or_its_gateway_is_stopped() {
    let world = coder_on(Harness::ClaudeCode);
    for (flag, complaint) in [("--settings", "git guard"), ("--mcp-config", "did not load Muster's tools")] {
        let script = format!(
            "#!/usr/bin/env bash\nkept=()\nwhile (($#)); do [[ $1 == {flag} ]] && shift || kept+=(\"$1\"); shift; done\n\
             exec {} \"${{kept[@]}}\"\n",
            pinned("claude").display()
        );
        world.set_command("claude", world.write_script(world.root().join(format!("without{flag}")), &script));
        world.model.script("coder", [bash("sleep 4244")]);
        assert_says(failure(&wait_over(&world, &start_coder(&world, "Work."))), &[complaint]);
    }
}

#[test]
fn a_throttle_and_talk_of_limits_are_no_usage_limit() {
    let world = coder_on(Harness::ClaudeCode);
    let throttle =
        step::http_error(429, json!({"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}}));
    world.model.script("coder", [bash("true").saying("You've hit your limit · resets 2am"), throttle]);
    let coder = wait_agent(&world, &start_coder(&world, "Work."), |coder| coder["waiting"].is_object());
    assert_eq!(coder["waiting"]["on"], "provider");
}

#[test]
fn a_killed_turn_is_paid_for_and_a_runner_whose_folder_is_gone_leaves() {
    let world = coder_on(Harness::ClaudeCode);
    world.model.script("coder", [bash(format!("({STUBBORN}) & sleep 1; kill -9 $PPID; wait"))]);
    let killed = wait_over(&world, &start_coder(&world, "Be killed."));
    assert_says(failure(&killed), &["Claude Code ended before its work was done", "SIGKILL"]);
    assert_eq!(tokens(&killed), [1000, 0, 50]);
    assert!((killed["usage"]["cost"].as_f64().unwrap() - 0.0025).abs() < 1e-9, "{killed}");
    assert_eq!(sleeps(&world), [""; 0]);

    world.model.script("coder", [bash(STUBBORN)]);
    let id = start_coder(&world, "Be forgotten.");
    wait_until("both sleeps", || (sleeps(&world).len() == 2).then_some(()));
    world.muster_json(&["hub", "stop"]);
    std::fs::remove_dir_all(world.data_dir().join("agents").join(id)).unwrap();
    wait_until("every process to end", || world.processes().is_empty().then_some(()));
}

#[test]
fn a_message_that_met_a_bad_login_is_answered_later_and_read_once() {
    let world = builder().build();
    world.model.script("coordinator", [unauthorized(), say("Here I am.")]);
    world.muster_json(&["say", "Are you there?"]);
    wait_agent(&world, "coordinator-1", |agent| agent["waiting"].to_string().contains("is not logged in"));
    world.muster_json(&["start"]);
    wait_until("the answer", || chat(&world, "coordinator-1").contains("Here I am.").then_some(()));
    let request = world.model.requests_of("coordinator").pop().unwrap();
    assert_eq!(request.conversation().matches("Are you there?").count(), 1, "{}", request.conversation());
}

#[tokio::test]
async fn a_pasted_image_reaches_the_model() {
    const ONE_PIXEL: &str =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let world = scripted(builder());
    let workspace = text(&world.muster_json(&["start"])["workspace"]).parse().unwrap();
    let paths = Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() };
    let bus = Bus::connect(&paths).await.unwrap();
    let image = AttachImage { media_type: "image/png".into(), base64: ONE_PIXEL.into() };
    let images = vec![bus.request(&workspace, &image).await.unwrap().path];
    bus.request(&workspace, &Say { to: None, text: "Look at this.".into(), images }).await.unwrap();
    assert!(world.model.wait_for(|request| request.contains("Look at this.")).body.to_string().contains(ONE_PIXEL));
}

#[test]
fn a_quiet_harness_is_reported_and_a_flooding_one_can_be_stopped() {
    let world =
        scripted(builder().config("[timeouts]\nsilence_secs = 1\n[team.skills.coder]\nharness = \"antigravity\"\n"));
    let long_line = "dd if=/dev/zero bs=1M count=10 2>/dev/null | tr '\\0' '\\377'; echo";
    world.install_agy(&[&format!(
        "read -r <\"$TMPDIR/go\"; trap '' TERM; {long_line}; say 'Still here.'; yes '{{not json'"
    )]);
    run(world.command("mkfifo").arg(world.root().join("tmp/go"))).ok();

    let id = start_coder(&world, "Work.");
    wait_agent(&world, &id, |coder| coder["silent"] == true);
    world.write(world.root().join("tmp/go"), "\n");
    wait_until("its words", || chat(&world, &id).contains("Still here.").then_some(()));
    assert_says(&chat(&world, &id), &["Skipped a line of output over 8 MiB", "Still here."]);
    world.muster_json(&["workers", "stop", &id]);
    assert_eq!(wait_over(&world, &id)["silent"], false);
    assert!(
        !command_lines(&world).iter().any(|line| line.contains("not json")) && !world.repo().join(".agents").exists()
    );
}

#[test]
fn claude_code_started_by_hand_can_read_the_board_but_not_act_as_the_user() {
    let world = scripted(builder());
    world.muster_json(&["task", "create", "A task to look up"]);
    world.model.script("visitor", [mcp("task_list", json!({})), say("Seen.")]);
    // Not even a role in its environment makes it an agent.
    world.set_env("MUSTER_ROLE", "coordinator");
    let (settings, servers) =
        (world.muster(&["settings"]).ok().stdout, world.muster(&["settings", "--mcp"]).ok().stdout);
    let mut claude = world.command(pinned("claude"));
    claude.args(["-p", "--settings", &settings, "--mcp-config", &servers, "--allowedTools=mcp__muster"]);
    muster_kit::run_with_input(&mut claude, "Muster role: visitor").ok();

    let request = world.model.requests_of("visitor").pop().unwrap();
    let offered: Vec<_> = request.tools.iter().filter_map(|tool| tool.strip_prefix("mcp__muster__")).collect();
    assert_eq!(offered, ["task_get", "task_list", "task_log", "worker_list"]);
    assert_says(&request.last_tool_result().text, &["T-1 [backlog] A task to look up"]);
}

fn coder_on(harness: Harness) -> World {
    let world = builder().build();
    world.run_role_on("coder", harness);
    world
}

#[track_caller]
fn start_coder(world: &World, task: &str) -> String {
    text(&world.muster_json(&["worker", "coder", "--task", task, "--main-worktree"])["id"]).to_owned()
}

#[track_caller]
fn wait_over(world: &World, id: &str) -> Value {
    wait_agent(world, id, |agent| ["finished", "failed", "stopped"].contains(&text(&agent["state"])))
}

#[track_caller]
fn failure(agent: &Value) -> &str {
    agent["failure"].as_str().unwrap_or_else(|| panic!("it did not fail: {agent}"))
}

/// Some harnesses tell a wait and not a time, which arrives a little later.
#[track_caller]
fn assert_limited_until(world: &World, id: &str, resets_at: i64) {
    let agent = wait_agent(world, id, |agent| agent["waiting"]["on"] == "usage_limit" || agent["state"] == "failed");
    let until: jiff::Timestamp =
        agent["waiting"]["until"].as_str().unwrap_or_else(|| panic!("{agent}")).parse().unwrap();
    assert!((until.as_second() - resets_at).abs() < 120, "{agent}");
}

fn tokens(agent: &Value) -> [u64; 3] {
    ["input", "cached", "output"].map(|kind| agent["usage"][kind].as_u64().unwrap())
}

fn chat(world: &World, id: &str) -> String {
    world.muster(&["logs", id, "--json"]).ok().stdout
}

fn git(world: &World, arguments: &[&str]) -> String {
    run(world.command("git").args(arguments)).ok().stdout
}

fn command_lines(world: &World) -> Vec<String> {
    let read = |pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).ok();
    world.processes().into_iter().filter_map(read).map(|line| line.replace('\0', " ").trim().to_owned()).collect()
}

/// The argument of each `sleep` that is running.
fn sleeps(world: &World) -> Vec<String> {
    command_lines(world).iter().filter_map(|line| line.strip_prefix("sleep ")).map(str::to_owned).collect()
}

fn settings_files(world: &World) -> Vec<Option<Vec<u8>>> {
    let files =
        [".claude/settings.json", ".codex/config.toml", ".gemini/settings.json", ".config/opencode/opencode.json"];
    files.iter().map(|file| std::fs::read(world.home().join(file)).ok()).collect()
}
