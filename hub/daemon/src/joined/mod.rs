//! The process of `muster machine join`: an executor that works for another machine's hub.

mod membership;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muster_broker::{Relay, Runners};
use muster_bus::Bus;
use muster_config::WorkSettings;
use muster_executor::Joined;
use muster_platform::disk;
use muster_protocol::messages::{Heartbeat, Offer};
use muster_protocol::paths::create_private_dir;
use muster_protocol::{Code, Paths, Refusal, WorkspaceId};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use self::membership::{Membership, connect};
use crate::host::Host;
use crate::machines::token::Token;

const RETRY_PAUSE: Duration = Duration::from_secs(2);
const HEARTBEAT_WAIT: Duration = Duration::from_secs(5);
/// How long a machine that is stopped tries to send its work home. What is left goes at its next start.
const LAST_WAIT: Duration = Duration::from_secs(20);
/// For its agents to end, when no hub will hear of them.
const LAST_WAIT_ALONE: Duration = Duration::from_secs(5);

/// Without a `token`, it goes on with the hub that it joined before. It keeps apart from a hub of this machine's own.
pub async fn run(paths: Paths, muster: PathBuf, token: Option<&str>, slots: Option<u32>) -> Result<()> {
    let token = token.map(Token::decode).transpose()?;
    let data = paths.data.join("machine");
    let paths = Paths { runtime: data.join("run"), data, ..paths };
    let _lock = take_folder(&paths.data)?;
    let host = Arc::new(Host::new(paths.clone(), muster));
    host.machine.program("git")?;
    let membership = admit(&host, token, slots).await?;
    let (login, offer) = (&membership.login, || offer(&host, membership.slots));
    let bus = connect_when_there(login).await?;
    let (mut terminated, mut interrupted) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hung_up = signal(SignalKind::hangup())?;
    let (runners, own) = (Runners::default(), host.clone());
    let known = runners.clone();
    let on_runner =
        move |process, agent: Option<_>| agent.map_or_else(|| known.remove(&process), |it| known.insert(process, it));
    let own_settings = Arc::new(move |settings: &mut WorkSettings| put_own_settings(&own, settings));
    let mut joined = Joined::new(login.name.clone(), bus.clone(), host.machine.clone(), own_settings, on_runner);
    let _relay = Relay::start(&paths, login.hub.clone(), bus.clone(), runners).await?;
    let Offer { slots, harnesses, .. } = offer();
    let harnesses = Vec::from_iter(harnesses.iter().map(|harness| harness.as_str())).join(", ");
    tracing::info!(
        "Joined as {}. Slots: {slots}. Harnesses: {}.",
        login.name,
        if harnesses.is_empty() { "none" } else { &harnesses }
    );
    let mut beating = std::pin::pin!(beat(&bus, login, &offer));
    let refusal = tokio::select! {
        refusal = &mut beating => Some(refusal),
        refusal = joined.work() => Some(refusal),
        _ = terminated.recv() => None,
        _ = interrupted.recv() => None,
        _ = hung_up.recv() => None,
    };
    if let Some(refusal) = refusal {
        let _ = timeout(LAST_WAIT_ALONE, joined.stop()).await;
        return Err(refusal.into());
    }
    tracing::info!("Stopping the agents, and sending their work home");
    tokio::select! {
        _ = timeout(LAST_WAIT, joined.stop()) => {}
        _ = &mut beating => {}
    }
    // A hub that does not hear it waits `give_up_secs` instead.
    let _ = bus.request_within(&WorkspaceId::all(), &Heartbeat { offer: offer(), is_last: true }, RETRY_PAUSE).await;
    Ok(())
}

fn take_folder(data: &Path) -> Result<std::fs::File, Refusal> {
    let lock = create_private_dir(data).and_then(|()| std::fs::File::create(data.join("machine.lock")));
    let lock = lock.map_err(|error| Refusal::of_file(data, &error))?;
    let hint = "End it first. For a second hub, set MUSTER_DATA_DIR to another folder.";
    lock.try_lock()
        .map(|()| lock)
        .map_err(|_| Refusal::new(Code::Conflict, "`muster machine join` is running here already.", hint))
}

/// The membership that `token` leads to, or else the one that is saved.
async fn admit(host: &Host, token: Option<Token>, slots: Option<u32>) -> Result<Membership> {
    let data = &host.paths.data;
    let (file, pending) = (data.join("membership.json"), data.join("joining.json"));
    let of_token = |saved: &Membership| token.as_ref().is_none_or(|token| token.password == saved.invitation);
    let (earlier, hint) =
        (Membership::load(&file), "Run `muster machine invite NAME` at the hub, and give its token here.");
    let earlier_hub = earlier.as_ref().map(|earlier| earlier.login.hub.certificate.clone());
    let saved = earlier.filter(of_token).or_else(|| Membership::load(&pending).filter(of_token));
    let membership = saved.or(token.as_ref().map(Membership::new));
    let mut membership =
        membership.ok_or_else(|| Refusal::new(Code::Invalid, "This machine has joined no hub yet.", hint))?;
    membership.slots = slots.or(membership.slots);
    if !membership.has_joined {
        // Its password is on disk before the hub takes it, and a token that fails leaves the earlier membership.
        membership.save(&pending)?;
        membership.join(offer(host, membership.slots)).await?;
        membership.has_joined = true;
        if earlier_hub.is_some_and(|certificate| certificate != membership.login.hub.certificate) {
            set_aside_other_hubs_work(data)?;
        }
    }
    membership.save(&file)?;
    disk::remove(&pending)?;
    Ok(membership)
}

/// Another hub has workspaces and agents of the same names.
fn set_aside_other_hubs_work(data: &Path) -> Result<()> {
    let aside = data.join(format!("former-{}", jiff::Timestamp::now().as_second()));
    for folder in ["projects", "workspaces", "agents", "caches"].iter().filter(|folder| data.join(folder).exists()) {
        disk::move_path(&data.join(folder), &aside.join(folder))?;
    }
    tracing::info!("What this machine held for its former hub is now in {}", aside.display());
    Ok(())
}

fn removed(login: &Token) -> Refusal {
    let hint = "Its copies of the projects lie in the `machine` folder of Muster's data, which you can delete.";
    Refusal::new(Code::Forbidden, format!("The hub has removed {}.", login.name), hint)
}

async fn connect_when_there(login: &Token) -> Result<Bus, Refusal> {
    let mut has_said = false;
    loop {
        match connect(login).await {
            Err(Refusal { code: Code::Forbidden, .. }) => return Err(removed(login)),
            Err(refusal) if !std::mem::replace(&mut has_said, true) => tracing::warn!("{refusal} Waiting for it."),
            Err(_) => {}
            connected => return connected,
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// Returns once the hub will have no more of this machine.
async fn beat(bus: &Bus, login: &Token, offer: &impl Fn() -> Offer) -> Refusal {
    let (mut is_cut_off, mut connection) = (false, bus.connection());
    loop {
        let heartbeat = Heartbeat { offer: offer(), is_last: false };
        let wait = if *connection.borrow_and_update() { HEARTBEAT_WAIT } else { RETRY_PAUSE / 2 };
        match bus.request_within(&WorkspaceId::all(), &heartbeat, wait).await {
            Ok(next) => {
                std::mem::take(&mut is_cut_off).then(|| tracing::info!("The hub is back"));
                let _ = timeout(Duration::from_millis(next.in_millis), connection.changed()).await;
            }
            Err(refusal) if refusal.code == Code::OtherVersion => return refusal,
            Err(_) if !*connection.borrow() && connect(login).await.is_err_and(|it| it.code == Code::Forbidden) => {
                return removed(login);
            }
            Err(refusal) => {
                if !std::mem::replace(&mut is_cut_off, true) {
                    tracing::warn!("{} Running agents work on within their share of the budget.", refusal.message);
                }
                sleep(RETRY_PAUSE / 10).await;
            }
        }
    }
}

fn offer(host: &Host, slots: Option<u32>) -> Offer {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let own = host.settings(&host.paths.data);
    Offer {
        version: muster_bus::VERSION.into(),
        slots: slots.or(own.fleet.local_slots).filter(|slots| *slots > 0).unwrap_or(cores.div_ceil(2)),
        harnesses: own.installed.keys().cloned().collect(),
        cores,
        load: muster_platform::process::load_average(),
    }
}

/// The hub says how the work is done. What that work may reach on this machine is for its own user to say.
fn put_own_settings(host: &Host, settings: &mut WorkSettings) {
    let own = host.settings(&host.paths.data);
    (settings.sandbox, settings.team.pass_env) = (own.sandbox.clone(), own.team.pass_env.clone());
    settings.team.worktree_dir = None;
}
