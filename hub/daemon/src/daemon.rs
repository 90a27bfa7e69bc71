//! The hub process: opens the store, starts the broker and the actors, and runs until it is stopped.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use muster_broker::{Broker, Runners};
use muster_pages::Damaged;
use muster_protocol::Paths;
use muster_protocol::messages::{GetHub, HubStatus, StopHub};
use muster_store::DataDirLock;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinError;
use tokio_util::sync::CancellationToken;

use crate::host::{self, Host};
use crate::{advisor, board, chats, machines, night, notifier, push, records, scheduler, upgrade, web};

/// Needs a multi-threaded runtime. `muster` is the program that runners, gateways and hooks are started as.
pub async fn run(paths: Paths, muster: PathBuf) -> Result<()> {
    let (mut terminated, mut interrupted) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    upgrade::reap_inherited_children();
    let (data, runners) = (DataDirLock::take(&paths.data)?, Runners::default());
    if let Err(error) = host::migrate_settings(&paths.config_file()) {
        tracing::warn!("{} was not brought up to date: {error}", paths.config_file().display());
    }
    // Load the state while the broker starts.
    let reading = tokio::task::spawn_blocking(|| board::Opened::open(data));
    let broker = Broker::start(&paths, runners.clone()).await;
    let (opened, broker) = (reading.await??, broker?);
    opened.runners().for_each(|(process, agent)| runners.insert(process, agent));
    let (bus, host) = (broker.bus(), Arc::new(Host::new(paths.clone(), muster.clone())));

    let stop = CancellationToken::new();
    // An upgrade cancels only this one.
    let winding_down = stop.child_token();
    // The board's first tick must know the machines, and may raise an alert.
    let registry = machines::Registry::load(&host);
    notifier::start(bus.clone(), host.clone(), muster.with_file_name("muster-desktop")).await?;
    let mut board = tokio::spawn(opened.serve(bus.clone(), host.clone(), runners, winding_down.clone()).await?);
    host::start(bus.clone(), host.clone()).await?;
    // Each waits for the broker to confirm its subscriptions.
    let (mut requests, ..) = tokio::try_join!(
        bus.serve(&["hub"]),
        chats::start(bus.clone(), paths.clone()),
        crate::analyzer::start(bus.clone(), host.clone()),
        records::start(bus.clone(), host.paths.clone()),
        records::export::start(bus.clone()),
        advisor::start(bus.clone(), host.clone()),
        scheduler::start(bus.clone(), host.clone()),
        night::start(bus.clone(), host.clone()),
        muster_executor::start(bus.clone(), host.machine.clone()),
        web::start(bus.clone(), host.clone(), broker.device_logins()),
        push::start(bus.clone(), host.clone()),
    )?;
    machines::start(bus.clone(), host.clone(), broker.machine_logins(), registry).await?;
    broker.open().await?;
    tracing::info!("The hub is up, with its data in {}", paths.data.display());

    let mut upgrade = std::pin::pin!(upgrade::installed(&muster));
    let ended = loop {
        tokio::select! {
            ended = &mut board => break ended,
            _ = terminated.recv() => stop.cancel(),
            _ = interrupted.recv() => stop.cancel(),
            () = &mut upgrade, if !winding_down.is_cancelled() => winding_down.cancel(),
            Some(request) = requests.next() => {
                let (mut is_asked_to_stop, status) = (false, || Ok(status(&paths, &broker)));
                let router = request.route().on(|GetHub {}| status()).only_user("stop the hub");
                router.on(|StopHub {}| status().inspect(|_| is_asked_to_stop = true)).reply().await;
                if is_asked_to_stop {
                    stop.cancel();
                }
            }
        }
    };
    bus.flush().await;
    broker.shutdown().await;
    let ended = match ended.map_err(JoinError::try_into_panic) {
        Err(Ok(panic)) if panic.is::<Damaged>() => {
            muster_store::discard_snapshot(&paths.data)?;
            return if stop.is_cancelled() { Ok(()) } else { upgrade::hand_over(&muster, &host) };
        }
        ended => ended.ok(),
    };
    ended.context("The board stopped on a fault of Muster's own. All that it had acknowledged is saved")??;
    if winding_down.is_cancelled() && !stop.is_cancelled() { upgrade::hand_over(&muster, &host) } else { Ok(()) }
}

fn status(paths: &Paths, broker: &Broker) -> HubStatus {
    let version = env!("CARGO_PKG_VERSION").to_owned();
    HubStatus { pid: std::process::id(), broker_pid: broker.pid(), version, data_dir: paths.data.clone() }
}
