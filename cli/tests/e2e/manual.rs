//! The manual against the product.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use muster_kit::{run, sample, step};
use regex::Regex;

use super::*;

const CLI_OPENING: &str = "# The command line

<!-- Made from --help. To renew it: MUSTER_UPDATE_DOCS=1 ops/test --test e2e manual -->

Every command takes `--json`, `--workspace DIR` for a project other than the current folder's, and `--host SSH_HOST` for
[a hub elsewhere](anywhere.md#a-hub-on-a-server). One that needs the hub starts it. With `--json` a refusal is `{\"error\": {\"code\", \"message\", \"hint\"}}` on stdout.
";
const REQUESTS_HEADER: &str = "| `<topic>.<verb>` | Kind | Body | Answer |\n|---|---|---|---|\n";

#[test]
fn the_cli_page_is_what_help_prints() {
    let world = builder().without_claude().build();
    assert_current("docs/cli.md", &format!("{CLI_OPENING}{}", help_below(&world, &[])));
}

fn help_below(world: &World, words: &[&str]) -> String {
    let help = world.muster(&[words, &["--help"]].concat()).ok().stdout;
    let is_shared = |line: &str| {
        ["--workspace <DIR>", "--host <SSH_HOST>", "--json ", "-h, --help", "help  "]
            .iter()
            .any(|it| line.trim_start().starts_with(it))
    };
    let own: Vec<_> = help.lines().map(str::trim_end).filter(|line| words.is_empty() || !is_shared(line)).collect();
    let own = own.join("\n");
    let (level, name) = (if words.len() > 1 { "###" } else { "##" }, [&["muster"], words].concat().join(" "));
    let section = format!("\n{level} {name}\n\n```text\n{}\n```\n", own.trim_end_matches("Options:").trim_end());
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line.split_whitespace().next()).filter(|command| *command != "help");
    commands.fold(section, |page, command| page + &help_below(world, &[words, &[command]].concat()))
}

#[test]
fn the_bus_page_lists_every_request_and_event() {
    let sources = fs::read_dir(checkout().join("broker/protocol/src/messages")).unwrap();
    let source: String = sources.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    // The second form is that of `by_key!`.
    let declared = Regex::new(r#"(Cmd|Ask) (?:"(\w+)" )?"(\w+)": (\w+)(?: => (.+)\))?;"#).unwrap();
    let row = |found: regex::Captures| {
        let or = |group, default| found.get(group).map_or(default, |it| it.as_str());
        let (topic, answer) = (or(2, "task"), or(5, "Task"));
        let answer = match (answer.strip_prefix('['), answer.strip_prefix("Vec<")) {
            (Some(item), _) => format!("Pages of `{}`", item.trim_end_matches(']')),
            (_, Some(item)) => format!("List of `{}`", item.trim_end_matches('>')),
            _ => format!("`{}`", answer.replace("super::", "").replace("Ack", "{}")),
        };
        format!("| `{topic}.{}` | {} | `{}` | {answer} |\n", &found[3], found[1].to_lowercase(), &found[4])
    };
    let rows: BTreeSet<_> = declared.captures_iter(&source).map(row).collect();
    let page = read("docs/bus.md");
    let (prose, _) = page.split_once(REQUESTS_HEADER).expect("the table of requests, which ends the page");
    assert_current("docs/bus.md", &format!("{prose}{REQUESTS_HEADER}{}", String::from_iter(rows)));

    let events = read("broker/protocol/src/messages/event.rs");
    let topics = Regex::new(r#"=> \("(\w+)","#).unwrap();
    let topics: Vec<_> = topics.captures_iter(&events).map(|found| format!("| `{}.", &found[1])).collect();
    assert!(topics.len() >= 8 && topics.iter().all(|topic| prose.contains(topic)), "one of {topics:?} has no row");
}

#[test]
fn the_bus_pages_actor_works() {
    assert!(read("docs/bus.md").contains(&read("docs/examples/triage.sh")), "the page shows another script");
    let world = builder().build();
    let said = world.root().join("actor.log");
    let mut actor = world.command(checkout().join("docs/examples/triage.sh"));
    let file = fs::File::create(&said).unwrap();
    let mut actor = actor.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
    world.wait_for_text(&said, "Listening");
    world.muster(&["task", "create", "Tidy up"]).ok();
    world.muster(&["task", "create", "A Security hole"]).ok();
    world.wait_task("T-2", |task| task["priority"] == "urgent");
    assert_eq!(world.task("T-1")["priority"], "normal");
    world.kill_processes();
    actor.wait().unwrap();
}

/// The lines of a page's `sh` blocks, without their comments.
fn commands_of(page: &str) -> Vec<String> {
    let page = read(page);
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.flat_map(str::lines).map(|line| line.split(" #").next().unwrap().trim().into()).collect()
}

/// Types the page's commands in a project at `~/my-app`, and waits where a reader would.
fn follow(world: &World, commands: Vec<String>) {
    std::os::unix::fs::symlink(world.repo(), world.home().join("my-app")).unwrap();
    for command in commands {
        if command == "muster inbox" || command == "muster back" {
            let is_settled = |task: &Value| task["column"] == "done" || task["waiting"]["on"] == "user";
            let look = || items(world.muster_json(&["task", "list"])).iter().all(is_settled).then_some(());
            wait_until("the team's work", world.on_change(look));
        }
        run(world.command("bash").args(["-c", &command])).ok();
    }
}

#[test]
fn getting_started_can_be_followed() {
    let world = scripted(builder().without_origin());
    world.write("TODO.md", "- Add a median\n- Add a mode\n- Add a range\n");
    for number in 2..=4 {
        let work = [step::write(format!("part-{number}"), "Done.\n"), step::report("done", "Done.")];
        world.model.script_when("coder", &format!("Do T-{number}:"), work);
    }
    world.model.script_when("coder", "keep the old name", [step::say("Thinking.").held_by(&muster_kit::Gate::new())]);
    follow(&world, commands_of("docs/getting-started.md"));
    assert_eq!(world.task("T-1")["column"], "done");
    assert_eq!(world.read(sample::SOURCE_FILE), sample::FIXED_SOURCE);
    assert_eq!(world.task("T-4")["column"], "to_commit");
}

#[test]
fn the_readme_can_be_followed() {
    let (scripts, commands): (Vec<_>, Vec<_>) =
        commands_of("README.md").into_iter().partition(|it| it.starts_with("ops/"));
    assert_eq!(scripts, ["ops/run --demo", "ops/run ~/my-app", "ops/test"]);
    assert!(read(".ci/run").contains("ops/test"), "CI runs the last of them, and so this test");
    let world = scripted(builder());
    world.github.set_checks(muster_kit::Checks::Passed);
    follow(&world, commands);
    world.wait_column("T-1", "done");
    assert_eq!(world.origin_file("main", sample::SOURCE_FILE), sample::FIXED_SOURCE);

    world.muster(&["hub", "stop"]).ok();
    let opened = run(ops_run(&world, world.env()["PATH"].clone()).arg(world.home().join("my-app"))).ok();
    assert_says(&opened.stderr, &["There is no display", "muster chat"]);
    assert_eq!(items(world.muster_json(&["workspace", "list"])).len(), 1);
}

/// `ops/run`, with the programs that are already built.
fn ops_run(world: &World, path: OsString) -> Command {
    let (target, built) = (world.root().join("target"), Path::new(env!("CARGO_BIN_EXE_muster")).parent().unwrap());
    world.write_script(target.join("cargo"), "#!/bin/sh\n");
    std::os::unix::fs::symlink(built, target.join("quick")).unwrap();
    let mut command = world.command(checkout().join("ops/run"));
    command.env("PATH", format!("{}:{}", target.display(), path.display())).env("CARGO_TARGET_DIR", target);
    command.envs(std::env::var_os("MUSTER_TOOLS").map(|tools| ("MUSTER_TOOLS", tools)));
    command
}

#[test]
fn the_demo_plays_a_night_and_its_morning() {
    let world = builder().without_claude().build();
    let said = world.root().join("demo.log");
    // The demo makes a world of its own, from the system's tools.
    let mut demo = ops_run(&world, std::env::var_os("PATH").unwrap());
    let mut demo = demo.args(["--demo", "--no-window"]).stdout(fs::File::create(&said).unwrap()).spawn().unwrap();
    let process = muster_protocol::messages::Process::of(demo.id()).unwrap();
    let launcher = Regex::new(r"(\S+) task diff T-1").unwrap();
    let morning = world.wait_for_text(&said, "Ctrl-C ends");
    let muster = |arguments: &[&str]| run(world.command(&launcher.captures(&morning).unwrap()[1]).args(arguments)).ok();
    let [log, diff] = [["task", "log", "T-2"], ["task", "diff", "T-3"]].map(|arguments| muster(&arguments).stdout);
    process.signal(muster_platform::process::Signal::INT).unwrap();
    assert!(demo.wait().unwrap().success());
    assert_says(&morning, &["Ready to ship", "(3)", "What should an empty list give", "Fixed without asking"]);
    assert_says(&log, &["`npm test` failed", "`npm test` passed"]);
    assert_says(&diff, &["split(',')"]);
}

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(file: &str) -> String {
    fs::read_to_string(checkout().join(file)).unwrap_or_default()
}

#[track_caller]
fn assert_current(file: &str, expected: &str) {
    if std::env::var_os("MUSTER_UPDATE_DOCS").is_some() {
        fs::write(checkout().join(file), expected).unwrap();
    }
    assert!(read(file) == expected, "{file} is out of date. Run: MUSTER_UPDATE_DOCS=1 ops/test --test e2e manual");
}
