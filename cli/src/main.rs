//! `muster`: the user's commands, and the entry points of the hub, runner, gateway and hook.

mod analyzer;
mod arguments;
mod attach;
mod away;
mod backup;
mod bus;
mod chat;
mod doctor;
mod elsewhere;
mod hub;
mod inbox;
mod input;
mod machine;
mod manual;
mod moment;
mod output;
mod pipeline;
mod repository;
mod runs;
mod session;
mod settings;
mod setup;
mod summary;
mod task;
mod team;
mod usage;
mod web;
mod workers;
mod workspaces;

use std::process::ExitCode;

use anyhow::Result;
use arguments::{Arguments, Command};
use clap::Parser;
use muster_protocol::Paths;
use output::Output;
use session::Session;

fn main() -> ExitCode {
    // Muster starts these itself, some before every shell command, so they skip the parser.
    match std::env::args_os().nth(1).as_ref().and_then(|first| first.to_str()) {
        Some("runner") => return muster_runner::runner::main(),
        Some("gateway") => return muster_runner::gateway::main(),
        Some("hook") => return muster_harness::guard::main(),
        Some(muster_executor::contained::COMMAND) => return muster_executor::contained::main(),
        Some(muster_store::database::COMMAND) => return muster_store::database::main(),
        // Its standard output is the bus, and the window has been told of any failure.
        Some(muster_bus::ssh::RELAY) => return ExitCode::from(u8::from(in_runtime(elsewhere::relay()).is_err())),
        _ => {}
    }
    let arguments = Arguments::parse();
    let output = Output { json: arguments.json };
    if let Some(host) = arguments.host.as_deref().filter(|_| elsewhere::asked_from().is_none()) {
        return elsewhere::run_on(host).unwrap_or_else(|error| output.fail(error));
    }
    let done = match arguments.command {
        Command::Hub(hub::HubCommand::Run) => hub::run_in_foreground(),
        Command::Machine(machine::MachineCommand::Join(command)) => machine::join(command),
        _ => in_runtime(run(arguments, output)),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => output.fail(error),
    }
}

fn in_runtime(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = runtime.block_on(work);
    // A read of stdin cannot be cancelled, and would hold up the exit.
    runtime.shutdown_background();
    done
}

async fn run(Arguments { command, workspace, json, host }: Arguments, output: Output) -> Result<()> {
    let paths = Paths::from_env();
    let folder = match &command {
        Command::Start { dir: Some(dir) }
        | Command::Workspace(workspaces::WorkspaceCommand::Remove { dir: Some(dir) }) => Some(dir.clone()),
        _ => workspace,
    };
    let asked_from = host.and_then(|_| elsewhere::asked_from());
    let connect = async || Session::connect(paths.clone(), folder.clone(), asked_from.clone(), output).await;
    match command {
        Command::Hub(command) => hub::run(command, &paths, output).await,
        Command::Backup { dir } => backup::back_up(&paths, &dir, output),
        Command::Restore { dir } => backup::restore(&paths, &dir, output).await,
        Command::Bus(command) => bus::run(command, &paths, json).await,
        Command::Logs { agent: None, follow, .. } => hub::show_log(&paths, follow, output).await,
        Command::Logs { agent: Some(agent), follow, stderr } => {
            chat::logs(&connect().await?, agent, follow, stderr).await
        }
        Command::Start { .. } => team::start(&connect().await?).await,
        Command::Setup(command) => setup::run(&connect().await?, command).await,
        Command::Workspace(command) => workspaces::run(&connect().await?, command).await,
        Command::Say(command) => chat::say(&connect().await?, command).await,
        Command::Chat { agent } => chat::converse(&connect().await?, agent).await,
        Command::Attach { agent } => attach::run(&connect().await?, agent).await,
        Command::Task(command) => task::run(&connect().await?, *command).await,
        Command::Pipeline(command) => pipeline::run(&connect().await?, *command).await,
        Command::Worker(command) => workers::start(&connect().await?, command).await,
        Command::Workers { command, all } => workers::run(&connect().await?, command, all).await,
        Command::Inbox { command } => inbox::run(&connect().await?, command).await,
        Command::Pause { all } => team::pause(&connect().await?, true, all).await,
        Command::Resume { all } => team::pause(&connect().await?, false, all).await,
        Command::Away(command) => away::go(&connect().await?, command).await,
        Command::Back => away::come_back(&connect().await?).await,
        Command::Summary { since } => summary::show(&connect().await?, since).await,
        Command::Reset { summary } => team::reset(&connect().await?, &summary).await,
        Command::Run(command) => runs::run(&connect().await?, command).await,
        Command::Usage { command } => usage::run(&connect().await?, command).await,
        Command::Agents { command } => settings::agents(&connect().await?, command).await,
        Command::Config { command } => settings::config(&connect().await?, command).await,
        Command::GitPolicy => settings::git_policy(&connect().await?).await,
        Command::Settings { mcp } => settings::print_for_claude(paths, mcp, output),
        Command::Completions { shell } => manual::print_completions(shell, output),
        Command::Man { dir } => manual::write_man_pages(&dir, output),
        Command::Analyzer { command } => analyzer::run(&connect().await?, command).await,
        Command::Web(command) => web::run(&connect().await?, command).await,
        Command::Machine(command) => machine::run(&connect().await?, command).await,
        Command::Notify(command) => web::notify(&connect().await?, command).await,
        Command::Doctor => doctor::run(&connect().await?).await,
        Command::Init => repository::init(&connect().await?).await,
        Command::Gc { dry_run } => repository::collect_garbage(&connect().await?, dry_run).await,
    }
}
