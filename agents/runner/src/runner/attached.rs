//! A launch on the user's terminal. The runner owns the processes, counts tokens and obeys a stop; the user does the rest.

use muster_harness::state::{self, Logins};
use std::fs::File;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use muster_harness::adapter::{Adapter, Port};
use muster_harness::terminal_log;
use muster_platform::process::OsProcess;
use muster_protocol::messages::{ChatItem, Ending, Launch, RunnerStatus, Terminal};
use rustix::fs::{Mode, OFlags};
use tokio::signal::unix::{SignalKind, signal};

use super::link::{Heard, Link};
use super::mailbox::Mailbox;
use super::tree::{Output, Tree};

const TICK: Duration = Duration::from_secs(1);

pub async fn run(launch: Arc<Launch>, terminal: Terminal) -> anyhow::Result<()> {
    let mut terminated = signal(SignalKind::terminate())?;
    let mut link = Link::start(launch.clone());
    let (mailbox, resume) = Mailbox::resume(launch.resume.clone());
    // An adapter's events are about headless turns, so nobody listens.
    let port = Port(tokio::sync::mpsc::unbounded_channel().0);
    let mut adapter = muster_harness::adapter(launch.clone(), resume, port).context("there is no adapter")?;
    let mut status = RunnerStatus { launch: launch.launch, working: true, ..RunnerStatus::default() };
    let refresh = |adapter: &mut dyn Adapter, status: &mut RunnerStatus| {
        adapter.poll();
        (status.usage, status.session) = (adapter.usage(), adapter.session().map(|session| mailbox.annotate(session)));
    };

    let mut logins = Logins::of(&launch);
    let ending = match start(&launch, &terminal, adapter.as_mut(), &mut logins) {
        Err(error) => {
            Ending::Unusable { why: format!("The terminal UI of {} did not start: {error:#}.", launch.harness) }
        }
        Ok(mut tree) => {
            link.chat(notice(
                "The user has taken this conversation into a terminal. What is said there is not shown here.",
            ));
            let (mut tick, mut cause) = (tokio::time::interval(TICK), None);
            loop {
                let stop = tokio::select! {
                    _ = terminated.recv() => Some(Ending::Stopped),
                    () = terminal.owner.exited(), if cause.is_none() => Some(Ending::Completed),
                    Some(Heard { orders, .. }) = link.heard.recv() => {
                        orders.ends(launch.launch).then_some(Ending::Stopped)
                    }
                    _ = tick.tick() => {
                        logins.synchronize();
                        refresh(adapter.as_mut(), &mut status);
                        link.report(&mut status);
                        let over_budget = link.is_over_budget(&status.usage).then_some(Ending::OverBudget);
                        over_budget.or(link.is_orphaned().then_some(Ending::Stopped))
                    }
                    Some(Output::Exit(exit)) = tree.output.recv() => break cause.unwrap_or_else(|| {
                        // Closing the terminal hangs up on the harness, which may be noticed first.
                        match exit.status.success() || !terminal.owner.is_alive() {
                            true => Ending::Completed,
                            false => Ending::Failed { why: format!("{} ended with {}.", launch.harness, exit.status) },
                        }
                    }),
                };
                if stop.is_some() {
                    cause = cause.or(stop);
                    tree.stop();
                }
            }
        }
    };
    link.chat(match &ending {
        Ending::Unusable { why } | Ending::Failed { why } => ChatItem::Notice { text: why.clone(), failure: true },
        _ => notice("The terminal session has ended."),
    });
    adapter.finish();
    logins.close();
    refresh(adapter.as_mut(), &mut status);
    (status.working, status.ending) = (false, Some(ending));
    if !link.is_orphaned() {
        link.close(&mut status).await;
    }
    Ok(())
}

fn start(launch: &Launch, terminal: &Terminal, adapter: &mut dyn Adapter, logins: &mut Logins) -> anyhow::Result<Tree> {
    // The runner leads a session, and the device would otherwise become its own terminal.
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::fs::open(&terminal.device, flags, Mode::empty()).map(File::from);
    // Checked after opening, so the device cannot be a later terminal with the same name.
    ensure!(terminal.owner.is_alive(), "`muster attach` has ended");
    let device = device.with_context(|| format!("cannot open {}", terminal.device.display()))?;
    ensure!(device.is_terminal(), "{} is not a terminal", terminal.device.display());

    let mut command = adapter.terminal_command()?;
    for name in Terminal::VARIABLES {
        command.env_remove(name);
    }
    command.envs(&terminal.variables);
    let mut sandbox = state::sandbox(launch, &[])?;
    logins.synchronize();
    if let Some(sandbox) = &mut sandbox {
        sandbox.allow(terminal_log::file(launch));
    }
    Ok(Tree::spawn_on(device, command, sandbox)?)
}

fn notice(text: &str) -> ChatItem {
    ChatItem::Notice { text: text.into(), failure: false }
}
