//! The one task that owns nats-server and its accounts: it restarts the server and reloads it as logins come and go.

use std::fs;
use std::io::{self};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use muster_bus::connect::Task;
use muster_bus::login::Login;
use muster_platform::descriptors::MemoryFile;
use muster_protocol::messages::StockLogin;
use muster_protocol::{Code, Refusal, Who, subject};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use super::accounts::{Accounts, Holder};
use super::nats::{self, Nats};
use super::{Runners, failed};

/// The least time between two starts of a server that keeps dying.
const RESTART_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct Supervisor {
    orders: mpsc::Sender<Order>,
    address: watch::Receiver<Option<SocketAddr>>,
    pid: Arc<AtomicU32>,
}

enum Order {
    Password(Holder, oneshot::Sender<Result<String, Refusal>>),
    /// The change tells whether it has changed anything. The sender is dropped once it is in force.
    Change(Box<dyn FnOnce(&mut Accounts) -> bool + Send>, oneshot::Sender<()>),
    Stop(oneshot::Sender<()>),
}

struct Server {
    folder: PathBuf,
    /// In memory, so that neither a full disk nor a logout keeps a new login from taking effect.
    configuration: MemoryFile,
    accounts: Accounts,
    runners: Runners,
    /// The port in the running server's configuration, which a reload must not change.
    asked_port: Option<u16>,
    last_port: Option<u16>,
    address: watch::Sender<Option<SocketAddr>>,
    pid: Arc<AtomicU32>,
}

impl Supervisor {
    pub async fn start(folder: &Path, runners: Runners) -> Result<(Self, Task), Refusal> {
        let mut accounts = Accounts::default();
        [Who::Hub, Who::User].into_iter().for_each(|who| accounts.add(Holder::Muster(who)));
        let (address, watched_address) = watch::channel(None);
        let mut server = Server {
            folder: folder.into(),
            configuration: MemoryFile::new(&accounts.configuration(None)).map_err(unconfigured)?,
            accounts,
            runners,
            asked_port: None,
            last_port: fs::read_to_string(folder.join("port")).ok().and_then(|port| port.trim().parse().ok()),
            address,
            pid: Arc::default(),
        };
        let nats = server.launch().await?;
        let (orders, received) = mpsc::channel(64);
        let supervisor = Self { orders, address: watched_address, pid: server.pid.clone() };
        Ok((supervisor, Task(tokio::spawn(server.run(nats, received)))))
    }

    /// Nothing while the server is down.
    pub fn address(&self) -> watch::Receiver<Option<SocketAddr>> {
        self.address.clone()
    }

    pub fn pid(&self) -> u32 {
        self.pid.load(Ordering::Relaxed)
    }

    pub async fn login(&self, user: Who) -> Result<Login, Refusal> {
        let password = self.password(Holder::Muster(user.clone())).await?;
        Ok(Login {
            inbox: subject::inbox(&user),
            user,
            password,
            version: muster_bus::VERSION.into(),
            is_remote: false,
        })
    }

    pub async fn stock_login(&self, publish: bool) -> Result<StockLogin, Refusal> {
        let holder = Holder::Stock { publish };
        let (user, password) = (holder.name(), self.password(holder).await?);
        let url = format!("nats://{}", self.address.borrow().ok_or_else(down)?);
        Ok(StockLogin { url, user, password, inbox_prefix: subject::STOCK_INBOX.into() })
    }

    /// Whoever still uses the login is disconnected.
    pub async fn forget(&self, user: Who) {
        self.change(move |accounts| {
            accounts.remove(&Holder::Muster(user));
            true
        })
        .await;
    }

    /// Returns once it is in force. `change` tells whether it has changed anything.
    pub async fn change(&self, change: impl FnOnce(&mut Accounts) -> bool + Send + 'static) {
        let (done, in_force) = oneshot::channel();
        // It fails only if the broker has stopped.
        let _ = self.orders.send(Order::Change(Box::new(change), done)).await;
        let _ = in_force.await;
    }

    pub async fn stop(&self) {
        let (done, stopped) = oneshot::channel();
        // Either fails only if it has stopped already.
        let _ = self.orders.send(Order::Stop(done)).await;
        let _ = stopped.await;
    }

    /// The server accepts the password when this returns.
    pub async fn password(&self, holder: Holder) -> Result<String, Refusal> {
        let (answer, answered) = oneshot::channel();
        self.orders.send(Order::Password(holder, answer)).await.map_err(|_| down())?;
        answered.await.map_err(|_| down())?
    }
}

impl Server {
    async fn run(mut self, mut nats: Nats, mut orders: mpsc::Receiver<Order>) {
        let mut next_start = Instant::now();
        loop {
            let stop = self.tend(&mut nats, &mut orders).await;
            self.address.send_replace(None);
            nats.stop().await;
            if stop.is_some() {
                return;
            }
            tracing::warn!("The broker ended. Starting it again.");
            nats = loop {
                tokio::select! {
                    biased;
                    () = sleep_until(next_start) => next_start = Instant::now() + RESTART_INTERVAL,
                    // Dropping any other order tells its sender that the broker is down.
                    order = orders.recv() => match order {
                        Some(Order::Password(..)) => continue,
                        Some(Order::Change(change, _)) => {
                            change(&mut self.accounts);
                            continue;
                        }
                        Some(Order::Stop(_)) | None => return,
                    },
                }
                match self.launch().await {
                    Ok(nats) => break nats,
                    Err(refusal) => {
                        tracing::error!("{refusal}");
                        next_start += 8 * RESTART_INTERVAL;
                    }
                }
            };
        }
    }

    /// Returns when the server has died, or with the order to stop it, whose sender waits until that is dropped.
    async fn tend(&mut self, nats: &mut Nats, orders: &mut mpsc::Receiver<Order>) -> Option<oneshot::Sender<()>> {
        let mut runner_changes = self.runners.changes();
        runner_changes.mark_changed();
        loop {
            tokio::select! {
                biased;
                () = nats.ended() => return None,
                _ = runner_changes.changed() => {
                    let mut accounts = self.accounts.clone();
                    if accounts.keep_agents(|agent| self.runners.has(agent))
                        && let Err(refusal) = self.put_in_force(accounts, nats).await
                    {
                        tracing::error!("The logins of ended agents remain: {refusal}");
                    }
                }
                Some(order) = orders.recv() => match order {
                    // A client that has left needs no answer.
                    Order::Password(holder, answer) => drop(answer.send(self.password(holder, nats).await)),
                    Order::Change(change, _done) => {
                        if change(&mut self.accounts)
                            && let Err(refusal) = self.put_in_force(self.accounts.clone(), nats).await
                        {
                            tracing::error!("The logins remain as they were: {refusal}");
                        }
                    }
                    Order::Stop(done) => return Some(done),
                },
            }
        }
    }

    async fn password(&mut self, holder: Holder, nats: &mut Nats) -> Result<String, Refusal> {
        if let Some(password) = self.accounts.password(&holder) {
            return Ok(password);
        }
        let mut accounts = self.accounts.clone();
        // An agent logs in soon after its runner, and one reload serves both.
        holder.companion().into_iter().for_each(|agent| accounts.add(agent));
        accounts.add(holder.clone());
        accounts.keep_agents(|agent| self.runners.has(agent));
        self.put_in_force(accounts, nats).await?;
        let ended = || Refusal::new(Code::Forbidden, "This process belongs to an agent that has ended.", "");
        self.accounts.password(&holder).ok_or_else(ended)
    }

    async fn put_in_force(&mut self, accounts: Accounts, nats: &mut Nats) -> Result<(), Refusal> {
        self.configuration.replace(&accounts.configuration(self.asked_port)).map_err(unconfigured)?;
        nats.reload().await.map_err(|error| {
            Refusal::new(Code::Unavailable, format!("The broker did not take a new login: {error}."), "Try again.")
        })?;
        self.accounts = accounts;
        Ok(())
    }

    /// Tries the last port first, so that stock clients find it again.
    async fn launch(&mut self) -> Result<Nats, Refusal> {
        let program = nats::unpack(&self.folder).map_err(failed("unpack the broker into", &self.folder))?;
        self.asked_port = self.last_port;
        let (nats, address) = loop {
            self.configuration.replace(&self.accounts.configuration(self.asked_port)).map_err(unconfigured)?;
            match Nats::start(&program, &self.configuration.path()).await {
                Ok(started) => break started,
                Err(_) if self.asked_port.take().is_some() => {}
                Err(error) => {
                    let message = format!("The broker {} did not start: {error}.", program.display());
                    let hint = "Its disk must allow programs to run. Remove the file to have it unpacked again.";
                    return Err(Refusal::new(Code::Failed, message, hint));
                }
            }
        };
        if self.last_port.replace(address.port()) != Some(address.port()) {
            // Without the note, the next hub merely takes another port.
            let _ = fs::write(self.folder.join("port"), address.port().to_string());
        }
        self.pid.store(nats.pid, Ordering::Relaxed);
        self.address.send_replace(Some(address));
        Ok(nats)
    }
}

fn down() -> Refusal {
    Refusal::new(Code::Unavailable, "The broker is not running.", "Try again, or see `muster hub status`.")
}

fn unconfigured(error: io::Error) -> Refusal {
    Refusal::new(Code::Failed, format!("The broker cannot be configured: {error}."), "Check the free memory.")
}
