//! The product from outside: the real broker, hub, runners, harnesses, git and `gh`, on a scripted model.

mod analyzer;
mod attach;
mod backlog;
mod bad_input;
mod briefs;
mod configuration;
mod containment;
mod disk;
mod ecosystems;
mod elsewhere;
mod evidence;
mod files;
mod forges;
mod git_line;
mod harnesses;
mod identity;
mod import;
mod installing;
mod kills;
mod limits;
mod machine_logins;
mod machines;
mod main_job;
mod manual;
mod mcp_servers;
mod money;
mod night;
mod notifications;
mod output;
mod outside;
mod pipelines;
mod private_home;
mod push;
mod repositories;
mod setup;
mod shell_team;
mod storage;
mod team;
mod unattended;
mod unruly;
mod web;
mod workspaces;

use muster_bus::Bus;
use muster_kit::{Value, World, WorldBuilder, story, wait_until};
use muster_platform::process::OsProcess;
use muster_protocol::{Paths, Request, WorkspaceId};

fn builder() -> WorldBuilder {
    World::builder().muster(program_under_test())
}

/// The one just built, unless an installed one is named.
fn program_under_test() -> std::path::PathBuf {
    std::env::var_os("MUSTER_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_muster").into()).into()
}

/// A world in which every role plays the main job, unless a script says otherwise.
fn scripted(builder: WorldBuilder) -> World {
    let world = builder.build();
    story::play(&world.model);
    world
}

/// Queues a task that has its Details, and so needs no Coordinator. Gives its key.
#[track_caller]
fn queue_briefed(world: &World, title: &str) -> String {
    text(&world.muster_json(&["task", "create", title, "--details", story::DETAILS, "--queue"])["key"]).to_owned()
}

#[track_caller]
fn wait_for_user(world: &World, key: &str, column: &str) -> Value {
    world.wait_task(key, |task| task["column"] == column && task["waiting"]["on"] == "user")
}

#[track_caller]
fn wait_agent(world: &World, id: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    let look = || items(world.muster_json(&["workers", "--all"])).into_iter().find(|it| it["id"] == id && wanted(it));
    wait_until(id, world.on_change(look))
}

/// The world's processes with this command line. Inside the sandbox they go by other ids.
fn running(world: &World, line: &str) -> Vec<muster_protocol::messages::Process> {
    let has_line = |pid: &i32| {
        std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.replace('\0', " ").trim() == line)
    };
    let pids = world.processes().into_iter().filter(has_line);
    pids.filter_map(|pid| muster_protocol::messages::Process::of(pid.unsigned_abs())).collect()
}

async fn connect(world: &World) -> Bus {
    let paths = Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() };
    Bus::connect(&paths).await.unwrap()
}

/// Sends a request that is about no workspace in particular.
fn ask<R: Request>(world: &World, request: &R) -> R::Reply {
    let answer = async { connect(world).await.request(&WorkspaceId::all(), request).await };
    tokio::runtime::Runtime::new().unwrap().block_on(answer).unwrap()
}

/// Each entry as `who: text`.
#[track_caller]
fn log(world: &World, key: &str) -> String {
    let entries = items(world.muster_json(&["task", "log", key]));
    entries.iter().map(|entry| format!("{}: {}\n", text(&entry["who"]), text(&entry["text"]))).collect()
}

#[track_caller]
fn items(array: Value) -> Vec<Value> {
    array.as_array().unwrap_or_else(|| panic!("not an array: {array}")).clone()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// Each part must come after the one before it.
#[track_caller]
fn assert_says(whole: &str, parts: &[&str]) {
    parts.iter().fold(whole, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing in:\n{whole}")).1
    });
}
