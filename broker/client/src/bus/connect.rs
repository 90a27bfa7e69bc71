//! Logs in, and carries async-nats, which dials only TCP, to `bus.sock` through a loopback adapter.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_nats::{
    Auth, AuthError, ConnectErrorKind, ConnectOptions, Event, ReconnectToServer, ServerAddr, ServerError,
};
use muster_protocol::paths::BUS_SOCKET;
use muster_protocol::{Code, Paths, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::{Bus, Connection, unavailable};
use crate::login::{Grants, Login, check_socket_paths, dial};
use crate::ssh::{self, Tunnel};
use crate::tls::HubAddress;

const SPLICE_BUFFER: usize = 32 * 1024;
const CONNECT_WAIT: Duration = Duration::from_secs(5);
const LOGIN_RETRIES: u32 = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(30);

/// The way to the broker.
#[derive(Clone)]
pub enum Route {
    Socket(Paths),
    Ssh(Tunnel),
    /// From a joined machine.
    Tls(HubAddress),
    /// The hub's own, to wherever its broker listens now.
    Port(watch::Receiver<Option<SocketAddr>>),
}

/// A background task that ends with its owner.
pub struct Task(pub JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Bus {
    /// Refuses at once, with `Code::Unavailable`, when no hub is running.
    pub async fn connect(paths: &Paths) -> Result<Self, Refusal> {
        check_socket_paths(paths)?;
        let mut retries = 0..LOGIN_RETRIES;
        loop {
            match Self::connect_as(Login::fetch(paths).await?, Route::Socket(paths.clone())).await {
                // The broker reloads its logins whenever an agent starts or ends, and turns away whoever is halfway in.
                Err(_) if retries.next().is_some() => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    /// Connects to the hub on `host`, first starting one there if none answers.
    pub async fn connect_over_ssh(host: &str) -> Result<Self, Refusal> {
        let tunnel = Tunnel::open(host).await?;
        let bus = Self::connect_as(tunnel.login(), Route::Ssh(tunnel)).await?;
        bus.check_version().map(|()| bus)
    }

    pub async fn connect_as(login: Login, route: Route) -> Result<Self, Refusal> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(no_loopback)?;
        let adapter_address = listener.local_addr().map_err(no_loopback)?;
        let adapter = Task(tokio::spawn(adapt(listener, route.clone())));
        // The hub spares itself the adapter's hop for as long as its first broker lives.
        let first_address = match &route {
            Route::Socket(_) | Route::Ssh(_) | Route::Tls(_) => adapter_address,
            Route::Port(address) => address.borrow().unwrap_or(adapter_address),
        };
        let (first, later) = (server_address(first_address), server_address(adapter_address));
        let pool = vec![first.clone(), later.clone()];
        let first = Mutex::new(Some(first));
        let (state, connected) = watch::channel(true);
        let owner = state.clone();
        let (version, hub_version) = watch::channel(login.version.clone());

        let client = with_logins(login.clone(), route.clone(), version)
            .connection_timeout(if matches!(route, Route::Ssh(_)) { ssh::LONGEST_REDIAL } else { CONNECT_WAIT })
            .custom_inbox_prefix(&login.inbox)
            .ignore_discovered_servers()
            .reconnect_to_server_callback(move |_, _| {
                let addr = first.lock().expect("no panic under this lock").take().unwrap_or_else(|| later.clone());
                async { Some(ReconnectToServer { addr, delay: None }) }
            })
            .reconnect_delay_callback(move |attempt| match attempt {
                // async-nats keeps dialling after its client was dropped.
                _ if owner.is_closed() => Duration::MAX,
                ..=1 => Duration::ZERO,
                2..=100 => Duration::from_millis(30),
                _ => Duration::from_millis(250),
            })
            .event_callback(report_to(state))
            .connect(pool)
            .await
            .map_err(|error| match (error.kind(), &route) {
                (ConnectErrorKind::AuthorizationViolation, Route::Tls(_)) => {
                    Refusal::new(Code::Forbidden, "The hub does not know this login.", "")
                }
                _ => unavailable(error),
            })?;
        let who = login.user;
        Ok(Self(Arc::new(Connection {
            client,
            grants: Grants::of(&who),
            who,
            route,
            is_remote: login.is_remote,
            hub_version,
            connected,
            shared: Default::default(),
            _adapter: adapter,
        })))
    }
}

/// A restarted hub has new passwords, so each reconnect logs in again.
fn with_logins(first: Login, route: Route, version: watch::Sender<String>) -> ConnectOptions {
    let used = AtomicBool::new(false);
    ConnectOptions::with_auth_callback(move |_| {
        let (first, route, used) = (first.clone(), route.clone(), used.swap(true, Ordering::Relaxed));
        let version = version.clone();
        async move {
            let login = match route {
                Route::Socket(paths) if used => Login::fetch(&paths).await.map_err(AuthError::new)?,
                Route::Ssh(tunnel) => tunnel.login(),
                _ => first.clone(),
            };
            if login.user != first.user {
                return Err(AuthError::new(format!("this process is no longer {}", first.user)));
            }
            version.send_replace(login.version);
            let mut auth = Auth::new();
            auth.username = Some(login.user.to_string());
            auth.password = Some(login.password);
            Ok(auth)
        }
    })
}

fn report_to(state: watch::Sender<bool>) -> impl Fn(Event) -> std::future::Ready<()> {
    let reconnecting = AtomicBool::new(false);
    move |event| {
        match event {
            Event::Connected if reconnecting.swap(true, Ordering::Relaxed) => drop(state.send_replace(true)),
            Event::Disconnected => drop(state.send_replace(false)),
            // A login that has ended is told by what then fails.
            Event::ServerError(ServerError::AuthorizationViolation) => {}
            Event::ServerError(error) => tracing::warn!("The broker said: {error}"),
            _ => {}
        }
        std::future::ready(())
    }
}

async fn adapt(listener: TcpListener, route: Route) {
    loop {
        match listener.accept().await {
            // A failure closes the client's connection, and it dials again.
            Ok((client, _)) => drop(tokio::spawn(carry(client, route.clone()))),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn carry(client: TcpStream, route: Route) -> io::Result<()> {
    match route {
        Route::Socket(paths) => splice(client, dial(&paths, BUS_SOCKET).await?).await,
        Route::Ssh(tunnel) => {
            let mut line = tunnel.line().await.map_err(io::Error::other)?;
            splice(client, &mut line.stream).await
        }
        Route::Tls(hub) => splice(client, hub.dial().await?).await,
        Route::Port(address) => {
            let address = address.borrow().ok_or(io::ErrorKind::NotConnected)?;
            client.set_nodelay(true)?;
            splice(TcpStream::connect(address).await?, client).await
        }
    }
}

pub async fn splice(mut tcp: TcpStream, mut other: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    tcp.set_nodelay(true)?;
    tokio::io::copy_bidirectional_with_sizes(&mut tcp, &mut other, SPLICE_BUFFER, SPLICE_BUFFER).await.map(drop)
}

fn server_address(address: SocketAddr) -> ServerAddr {
    address.to_string().parse().expect("an IP address and a port make a server address")
}

fn no_loopback(error: io::Error) -> Refusal {
    unavailable(format!("this process cannot listen on 127.0.0.1 ({error})"))
}
