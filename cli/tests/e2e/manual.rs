//! The manual against the product.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use muster_kit::run;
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

#[test]
fn the_first_task_of_getting_started_can_be_followed() {
    let world = scripted(builder().without_origin());
    let page = read("docs/getting-started.md");
    let section = page.split("\n## ").find(|section| section.starts_with("A first task")).unwrap();
    let commands: Vec<_> = section.lines().filter(|line| line.starts_with("muster ")).collect();
    for command in commands {
        if command.starts_with("muster inbox") {
            wait_for_user(&world, "T-1", "to_commit");
        }
        run(world.command("bash").args(["-c", command])).ok();
    }
    world.wait_column("T-1", "done");
    assert_eq!(world.read(muster_kit::sample::SOURCE_FILE), muster_kit::sample::FIXED_SOURCE);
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
