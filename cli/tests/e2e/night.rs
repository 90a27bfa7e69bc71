//! A queue that is left alone overnight, and its morning.

use std::io::Read;
use std::os::fd::OwnedFd;

use futures_util::StreamExt;
use jiff::Timestamp;
use muster_kit::step::{bash, computed, mcp, report, tool, usage_limit};
use muster_kit::{Checks, DEADLINE, Gate, PullRequestState, Screen, json, run_with_input};

use super::shell_team::{FIX_AVERAGE, publish, replace_sample, run_task, set_coder, shell_team, wait_stopped};
use super::*;

const PACKAGE: &[(&str, &str)] = &[
    ("package.json", r#"{"name": "shop", "version": "1.0.0", "scripts": {"test": "node --test test/*.js"}}"#),
    ("src/names.js", "module.exports = [\n];\n"),
    ("test/load.js", "for (const file of require('fs').readdirSync('src')) require('../src/' + file);\n"),
    (".gitignore", "node_modules\n"),
];
const FORMATTER: &str = "#!/bin/sh\ngit diff --cached --name-only --diff-filter=AM | xargs -r sed -i 's/ *$//'\n";
const REVIEWER: &str = r#"findings=
grep -rq eval src && findings='{"severity":"high","category":"security","file":"src/parse.js","text":"It evaluates input."}'
mcp report '{"status":"done","summary":"Read.","findings":['"$findings"']}'"#;
const GIT_CODER: &str = r#"grep -q '^<<<<<<<' src/names.js && sed -i '/^[<=>]\{7\}/d' src/names.js
mcp report '{"status":"done","summary":"Done."}'"#;

fn keys(summary: &Value, list: &str) -> Vec<String> {
    let key = |item: &Value| text(item.get("key").unwrap_or(&item["task"])).to_owned();
    let mut keys: Vec<_> = items(summary[list].clone()).iter().map(key).collect();
    keys.sort_by_key(|key| key[2..].parse::<u32>().unwrap());
    keys
}

/// Each task is waited for by itself, so that the deadline bounds a step of the night and not the whole.
fn wait_for_morning(world: &World) -> Value {
    let has_green_checks = |task: &Value| task["column"] != "to_merge" || task["checks"]["passed"] == json!(["ci"]);
    let mut calls = 0;
    loop {
        let look = || {
            let summary = world.muster_json(&["summary"]);
            let is_over = items(summary["unfinished"].clone()).is_empty()
                && items(summary["ready"].clone()).iter().all(has_green_checks);
            println!("Not finished: {}", summary["unfinished"]);
            let is_moving = std::mem::replace(&mut calls, world.model.requests().len()) != calls;
            (is_over || is_moving).then_some(is_over.then_some(summary))
        };
        if let Some(summary) = wait_until("the night's next step", world.on_change(look)) {
            return summary;
        }
    }
}

#[test]
fn twelve_awkward_tasks_leave_only_their_questions_for_the_morning() {
    let config = "[team]\nwip_limit = 2\n[git]\nauto_commit = true\nauto_push = true\nauto_open_pr = true\n\
        [timeouts]\npr_poll_secs = 4\nlimit_grace_secs = 0";
    let world = builder().config(config).build();
    world.run_role_on_agy("reviewer", REVIEWER);
    world.run_role_on_agy("git-coder", GIT_CODER);
    world.add_config("[team.skills.coder]\nharness = 'claude-code'");
    world.link_system_tool("npm");
    replace_sample(&world, PACKAGE);
    publish(&world, &[]);
    world.write_script(".git/hooks/pre-commit", FORMATTER);
    world.github.set_checks(Checks::Forbid("debug.txt"));
    let main = world.git(&["rev-parse", "HEAD"]);

    let done = || report("done", "Done.");
    let module = |name: &str, source: &str| bash(format!("echo \"{source}\" >src/{name}.js"));
    let add_name = |name: &str| bash(format!("sed -i \"1a '{name}',\" src/names.js"));
    let assuming = json!({"status": "done", "summary": "Done.", "assumptions": ["Prices are in cents."]});
    let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}]);
    let question = json!({"questions": [{"question": "Which colour?", "header": "Colour", "options": options, "multiSelect": false}]});
    let limit = computed(|_| usage_limit(Timestamp::now().as_second() + 5));
    let tasks = [
        ("Parse", "none", vec![module("parse", "exports.parse = eval;"), done()]),
        ("Trace", "none", vec![module("trace", "exports.on = 1;"), bash("touch debug.txt"), done()]),
        ("Price", "none", vec![module("price", "exports.price = 1;   "), mcp("report", assuming)]),
        ("Tax", "none", vec![report("blocked", "Which rate?")]),
        ("Ship", "none", vec![report("blocked", "Which carrier?")]),
        ("Paint", "none", vec![tool("AskUserQuestion", question), module("paint", "exports.on = 1;"), done()]),
        ("Item", "none", vec![module("item", "exports.item = 1;"), done()]),
        ("Cart", "T-7", vec![module("cart", "require('./item');"), done()]),
        ("Order", "T-8", vec![module("order", "require('./cart');"), done()]),
        ("Add Ada", "none", vec![add_name("Ada"), done()]),
        ("Add Bo", "none", vec![add_name("Bo"), done()]),
        ("Stock", "none", vec![module("stock", "exports.stock = 1;"), limit]),
    ];
    for (number, (title, after, steps)) in (1..).zip(tasks) {
        world.model.script_when("coder", &format!("Do T-{number}:"), steps);
        world.muster_json(&["task", "create", title, "--details", "As the title says.", "--after", after]);
    }
    world.model.script_when("coder", "It evaluates input.", [module("parse", "exports.parse = JSON.parse;"), done()]);
    world.model.script_when("coder", "The check ci failed", [bash("rm debug.txt"), done()]);
    world.model.script_when("coder", "An earlier worker was cut off", [done()]);
    let all: Vec<_> = (1..=12).map(|number| format!("T-{number}")).collect();
    world.muster_json(&[vec!["task", "queue"], all.iter().map(String::as_str).collect()].concat());
    let leaving = world.muster(&["away", "--until", "8h", "--budget", "$5"]).ok().stdout;
    assert_says(&leaving, &["on a budget of $5", "switches are on: commit, push, open PR", "without your OK: merge"]);
    assert!(!leaving.contains("hold work up"), "{leaving}");

    let morning = wait_for_morning(&world);
    assert_eq!(keys(&morning, "needs_you"), ["T-4", "T-5", "T-6"], "{morning:#}");
    assert_eq!(keys(&morning, "ready"), ["T-1", "T-2", "T-3", "T-7", "T-8", "T-9", "T-10", "T-11", "T-12"]);
    assert_eq!(world.git_in(world.origin(), &["rev-parse", "main"]), main);
    assert!(world.github.pull_requests().iter().all(|pull| pull.state == PullRequestState::Open));
    assert!((0.01..5.0).contains(&morning["usage"]["cost"].as_f64().unwrap()), "{morning:#}");
    let calls = world.model.requests().len();
    let page = world.muster(&["back"]).ok().stdout;
    assert_says(
        &page,
        &["review clean (9)", "Assumed: Prices are in cents.", "conflicts with T-11", "lands after T-7, T-8"],
    );
    assert_says(
        &page,
        &["Needs you (3)", "Which rate?", "It evaluates input.", "failed checks (ci)", "reformatted src/price.js"],
    );
    assert_eq!(world.model.requests().len(), calls);

    assert_eq!(world.muster(&["task", "approve", "--ready"]).code(), 1);
    assert_eq!(world.task("T-1")["approval"], Value::Null);
    run_with_input(world.muster_command().args(["task", "approve", "--ready", "--no-wait"]), "Y\n").ok();
    for key in ["T-1", "T-2", "T-3", "T-12", "T-7", "T-8", "T-9"] {
        assert_eq!(wait_stopped(&world, key)["column"], "done", "{}", log(&world, key));
    }
    let mut rivals = ["T-10", "T-11"].map(|key| text(&wait_stopped(&world, key)["column"]).to_owned());
    rivals.sort();
    assert_eq!(rivals, ["done", "to_merge"], "a resolved conflict needs a new OK");
    assert_eq!(world.origin_file("main", "src/price.js").trim_end_matches('\n'), "exports.price = 1;");

    world.model.script_when("coder", "> 19 percent", [module("tax", "exports.rate = 19;"), done()]);
    world.model.script_when("coder", "> By bicycle", [module("ship", "exports.by = 1;"), done()]);
    world.muster(&["inbox", "answer", "T-4", "19", "percent"]).ok();
    world.muster(&["task", "retry", "T-5", "By", "bicycle"]).ok();
    world.muster(&["task", "comment", "T-6", "Blue"]).ok();
    for key in ["T-4", "T-5", "T-6"] {
        wait_for_user(&world, key, "to_merge");
    }
}

#[test]
fn ready_tasks_follow_a_moved_base_and_a_local_stack_lands_on_one_confirmation() {
    let world = shell_team(builder().without_claude().without_origin());
    run_task(&world, FIX_AVERAGE);
    set_coder(&world, "echo two >upper.txt");
    world.muster_json(&["task", "create", "On top", "--details", "As the title says.", "--after", "T-1", "--queue"]);
    world.muster(&["away"]).ok();
    wait_for_user(&world, "T-2", "to_commit");

    let moved = world.commit("Move on", &[("other.txt", "")]);
    world.wait_task("T-1", |task| task["change"]["base_commit"] == *moved);
    let upper = world
        .wait_task("T-2", |task| task["stacked_on"][0]["base_commit"] == *moved && task["waiting"]["on"] == "user");
    assert_eq!((&upper["tests"]["tree"], &upper["change"]["file_count"]), (&upper["change"]["tree"], &json!(1)));
    assert_eq!(world.git(&["rev-parse", "muster/t-1"]), moved, "nothing is committed without an OK");

    world.muster(&["task", "approve", "--ready", "--yes"]).ok();
    assert_eq!(world.git(&["log", "--format=%s", "-3"]), "On top\nChange it\nMove on");
    assert_eq!(world.agy_inputs_of("reviewer").len(), 2);
}

#[test]
fn going_away_names_what_would_hold_the_night_up_and_the_budget_stops_the_work() {
    let world = scripted(builder().login(muster_kit::Login::None));
    publish(&world, &[(muster_kit::sample::TEST_FILE, "exit 1")]);
    world.muster_json(&["task", "create", "Vague", "--queue"]);
    let blockers = world.muster_json(&["away", "--budget", "1"])["blockers"].to_string();
    assert_says(&blockers, &["not logged in", "The tests fail on the base", "nobody writes the Details of T-1"]);

    world.set_login(muster_kit::Login::Subscriber);
    world.muster_json(&["away", "--budget", "1"]);
    world.model.script("coder", [bash("true").tokens(1000, 100_000), report("blocked", "Enough.")]);
    queue_briefed(&world, "Costly");
    assert_eq!(wait_for_user(&world, "T-2", "working")["waiting"]["cause"]["kind"], "away_budget");
    assert_eq!(world.model.requests().len(), 1);
    assert!(world.muster_json(&["summary", "--since", "1h"])["usage"]["cost"].as_f64() > Some(1.0));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_machine_is_kept_awake_only_while_work_is_under_way() {
    let world = scripted(builder());
    let address = Screen::start_session_bus(&world);
    world.set_env("DBUS_SYSTEM_BUS_ADDRESS", &address);
    let logind = zbus::connection::Builder::address(&*address).build().await.unwrap();
    let mut messages = zbus::MessageStream::from(&logind);
    let (daemon, name) = (Some("org.freedesktop.DBus"), ("org.freedesktop.login1", 0u32));
    logind.call_method(daemon, "/org/freedesktop/DBus", daemon, "RequestName", &name).await.unwrap();

    let gate = Gate::new();
    world.model.script("coder", [report("blocked", "Which rate?").held_by(&gate)]);
    queue_briefed(&world, "Tax");
    let workspace = text(&world.muster_json(&["start"])["workspace"]).parse().unwrap();
    connect(&world).await.request(&workspace, &muster_protocol::messages::GoAway::default()).await.unwrap();
    let call = loop {
        let message = tokio::time::timeout(DEADLINE, messages.next()).await.unwrap().unwrap().unwrap();
        if message.header().member().is_some_and(|member| member.as_str() == "Inhibit") {
            break message;
        }
    };
    let (what, _, _, mode): (String, String, String, String) = call.body().deserialize().unwrap();
    assert_eq!([what, mode], ["sleep", "block"]);
    // As logind does, the test keeps one end of a pipe, and the lock is over when the other is closed.
    let (mut held, lock) = std::os::unix::net::UnixStream::pair().unwrap();
    logind.reply(&call.header(), &zbus::OwnedFd::from(OwnedFd::from(lock))).await.unwrap();
    world.model.wait_for(|request| request.role == "coder");
    held.set_nonblocking(true).unwrap();
    assert_eq!(held.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    gate.release();
    wait_until("the lock's end", || held.read(&mut [0]).ok());
}
