//! `muster hub`, and `muster logs` for the hub's own log.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Subcommand;
use muster_bus::Bus;
use muster_platform::process::OsProcess;
use muster_protocol::messages::{GetHub, HubStatus, Process, StopHub};
use muster_protocol::{Code, Paths, Refusal, WorkspaceId};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::output::{self, Output};

const FOLLOW_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Subcommand)]
pub enum HubCommand {
    /// Start it in the background, unless it is running
    Start,
    /// Run it in this process
    Run,
    /// Stop it. Running agents work on; `muster pause --all` first stops them too
    Stop,
    /// Show whether it is running
    Status,
    /// Read the whole journal and report any damage. It changes nothing, and needs no hub
    Check,
}

pub fn run_in_foreground() -> Result<()> {
    serve(muster_hub::daemon::run(Paths::from_env(), muster_platform::process::own_program()?))
}

/// Runs a process that lasts, with its log on stderr.
pub fn serve(daemon: impl Future<Output = Result<()>>) -> Result<()> {
    muster_platform::memory::keep_small();
    let log = || muster_protocol::secrets::Scrubbed(std::io::stderr());
    // The NATS client tells of each attempt to connect.
    let own_words = Targets::new().with_default(LevelFilter::INFO).with_target("async_nats", LevelFilter::OFF);
    // Its own report of a failed write would panic when the log is on a full disk.
    tracing_subscriber::fmt()
        .with_writer(log)
        .log_internal_errors(false)
        .with_target(false)
        .finish()
        .with(own_words)
        .init();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let ended = runtime.block_on(daemon);
    // A job that is under way is taken up again by the next hub.
    runtime.shutdown_background();
    ended
}

pub async fn run(command: HubCommand, paths: &Paths, output: Output) -> Result<()> {
    let all = WorkspaceId::all();
    let bus = match command {
        HubCommand::Start | HubCommand::Run => {
            Bus::connect_or_start(paths, &muster_platform::process::own_program()?).await
        }
        HubCommand::Stop | HubCommand::Status => Bus::connect(paths).await,
        HubCommand::Check => return crate::backup::check(paths, output),
    };
    if let (HubCommand::Status, Ok(Err(mismatch))) = (command, bus.as_ref().map(Bus::check_version)) {
        output::aside(&format!("Warning: {mismatch}"));
    }
    match (command, bus) {
        (HubCommand::Stop, Err(Refusal { code: Code::Unavailable, .. })) => {
            output.show(&serde_json::json!({ "pid": null }), |_| "No hub is running.".into())
        }
        (HubCommand::Stop, bus) => {
            let bus = bus?;
            let status = bus.request(&all, &GetHub {}).await?;
            let hub = Process::of(status.pid);
            let ended = async || {
                if let Some(hub) = hub {
                    hub.exited().await;
                }
            };
            // A busy hub can end before it has passed its own answer on.
            tokio::select! {
                answer = bus.request(&all, &StopHub {}) => drop(answer?),
                () = ended(), if hub.is_some() => {}
            }
            ended().await;
            output.show(&status, |_| "The hub has stopped.".into())
        }
        (_, bus) => output.show(&bus?.request(&all, &GetHub {}).await?, |status| {
            let HubStatus { pid, broker_pid, version, data_dir } = status;
            format!("Hub {version} is running: pid {pid}, broker {broker_pid}, data in {}.", data_dir.display())
        }),
    }
}

pub async fn show_log(paths: &Paths, follow: bool, output: Output) -> Result<()> {
    show_file(&paths.hub_log(), follow, output).await
}

pub async fn show_file(path: &std::path::Path, follow: bool, output: Output) -> Result<()> {
    let mut file = std::fs::File::open(path).with_context(|| format!("There is no log at {}", path.display()))?;
    loop {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        match output.json {
            true if follow && text.is_empty() => {}
            true => output.show(&text.lines().collect::<Vec<_>>(), |_| String::new())?,
            false => output::print(&text)?,
        }
        if !follow {
            return Ok(());
        }
        tokio::time::sleep(FOLLOW_EVERY).await;
    }
}
