//! `muster-demo`: a night and its morning in a scratch world, for someone without a login. Start it with `ops/run --demo`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use muster_kit::{Checks, Value, World, night_story};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const PAUSE_PER_WORD: Duration = Duration::from_millis(50);

/// All that the window gets from the real environment.
const DESKTOP_VARIABLES: [&str; 8] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_DATA_DIRS",
    "XDG_CURRENT_DESKTOP",
    "DBUS_SESSION_BUS_ADDRESS",
    "WEBKIT_DISABLE_COMPOSITING_MODE",
];

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let with_window = arguments.is_empty();
    if !with_window && arguments != ["--no-window"] {
        eprintln!("Usage: muster-demo [--no-window]");
        return ExitCode::from(2);
    }
    match demo(with_window) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("Error: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn demo(with_window: bool) -> Result<(), String> {
    // A signal must not end this process before the world has been dropped.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, interrupted.clone()).map_err(|error| error.to_string())?;
    }
    let muster = built_program("muster")?;
    let desktop = with_window.then(|| built_program("muster-desktop")).transpose()?;

    let world = World::builder().muster(&muster).build();
    night_story::lay_out(&world);
    night_story::play(&world.model);
    world.model.set_pace(PAUSE_PER_WORD);
    world.github.set_checks(Checks::Passed);
    let started = world.muster(&["start"]);
    if !started.status.success() {
        return Err(format!("The demo's team did not start. {started}"));
    }
    let launcher = write_launcher(&world, &muster);
    begin_night(&world);

    let mut window = desktop.map(|desktop| open_window(&world, &desktop)).transpose()?;
    let mut is_night = true;
    while !interrupted.load(Ordering::Relaxed) {
        if is_night && is_all_settled(&world) {
            is_night = false;
            begin_morning(&world, &launcher, with_window);
        }
        match window.as_mut().and_then(|window| window.try_wait().ok().flatten()) {
            // Ctrl-C reaches the window too.
            Some(status) if status.success() || interrupted.load(Ordering::Relaxed) => break,
            Some(status) => {
                return Err(format!("The window ended with {status}.\nHint: Try ops/run --demo --no-window."));
            }
            None => std::thread::sleep(Duration::from_millis(300)),
        }
    }
    Ok(())
}

fn built_program(name: &str) -> Result<PathBuf, String> {
    let path = env::current_exe().map_err(|error| error.to_string())?.with_file_name(name);
    if !path.exists() {
        return Err(format!("{} has not been built.\nHint: Start the demo with ops/run --demo.", path.display()));
    }
    Ok(path)
}

/// Writes a script that runs `muster` inside the world from any terminal.
fn write_launcher(world: &World, muster: &Path) -> PathBuf {
    let variables = world.env().into_iter().map(|(name, value)| format!("{name}={}", value.display()));
    let command = shell_words::join(variables.chain([muster.display().to_string()]));
    let script = format!("#!/bin/sh\ncd {} && exec env -i {command} \"$@\"\n", world.repo().display());
    world.write_script(world.root().join("muster"), &script)
}

fn open_window(world: &World, desktop: &Path) -> Result<Child, String> {
    let mut command = world.command(desktop);
    // X looks for this file in HOME, which is the scratch one for the window.
    command.envs(env::home_dir().map(|home| ("XAUTHORITY", home.join(".Xauthority"))));
    command.envs(DESKTOP_VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command.arg(world.repo()).spawn().map_err(|error| format!("The window did not start: {error}"))
}

/// Runs a command as the user would, and shows it with what it prints.
fn show(world: &World, arguments: &[&str]) {
    println!("$ muster {}\n{}", shell_words::join(arguments), world.muster(arguments).stdout);
}

fn begin_night(world: &World) {
    println!(
        "This is a demo. Muster, Claude Code, npm, git and gh are real; the model is a script and GitHub is a fake.\n\
         Each scripted answer is marked [scripted]. No account is used. The sample project is {}.\n",
        world.repo().display()
    );
    world.add_config("[team]\nwip_limit = 2");
    night_story::TITLES.iter().for_each(|title| show(world, &["task", "create", title, "--queue"]));
    show(world, &["away", "--budget", "5"]);
    println!("The team now works alone, for about a minute.\n");
}

fn is_all_settled(world: &World) -> bool {
    let is_settled = |task: &Value| task["waiting"]["on"] == "user" || task["column"] == "done";
    let tasks = serde_json::from_str::<Vec<Value>>(&world.muster(&["task", "list", "--json"]).stdout);
    tasks.is_ok_and(|tasks| tasks.iter().all(is_settled))
}

fn begin_morning(world: &World, launcher: &Path, with_window: bool) {
    show(world, &["back"]);
    let muster = launcher.display();
    match with_window {
        true => println!(
            "Good morning. Settle the inbox in the window, or with {muster}. Closing the window ends the demo."
        ),
        false => println!(
            "Good morning. In another terminal:\n\n  \
             {muster} task diff T-1\n  \
             {muster} task approve --ready --through merge\n  \
             {muster} task retry T-4 'An error'\n\n\
             Ctrl-C ends the demo and removes its files."
        ),
    }
}
