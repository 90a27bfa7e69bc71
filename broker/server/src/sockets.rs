//! `bus.sock`, spliced to the server's port, and `login.sock`, which tells a process who it is.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use muster_bus::Bus;
use muster_bus::connect::{Task, splice};
use muster_bus::login::Login;
use muster_bus::wire::Refused;
use muster_platform::descriptors::SocketFolder;
use muster_protocol::Refusal;
use muster_protocol::paths::{BUS_SOCKET, LOGIN_SOCKET};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::sync::Notify;

use super::failed;
use super::identity::Identifier;
use super::supervisor::Supervisor;

const BROKER_WAIT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(super) struct SocketAcceptor {
    pub hub: Bus,
    pub identifier: Identifier,
    pub supervisor: Supervisor,
    /// Signalled at each login.
    pub logins: Arc<Notify>,
}

impl SocketAcceptor {
    /// Clients look for `login.sock`, so it comes last.
    pub fn open(&self, folder: &Path) -> Result<[Task; 2], Refusal> {
        Ok([listen(folder, BUS_SOCKET, self, Self::carry)?, listen(folder, LOGIN_SOCKET, self, Self::log_in)?])
    }

    pub async fn carry(self, peer: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        // After a restart of the server, a request that came before the hub's subscriptions would be lost.
        self.hub.round_trip(BROKER_WAIT).await.map_err(io::Error::other)?;
        let address = self.supervisor.address().borrow().ok_or(io::ErrorKind::NotConnected)?;
        drop(self);
        splice(TcpStream::connect(address).await?, peer).await
    }

    async fn log_in(self, peer: UnixStream) -> io::Result<()> {
        self.logins.notify_one();
        let pid = peer.peer_cred()?.pid().and_then(|pid| pid.try_into().ok());
        let who = self.identifier.identify(pid);
        // A server that is being restarted is worth a short wait. If it stays down, the login says so.
        let _ = tokio::time::timeout(BROKER_WAIT, self.supervisor.address().wait_for(Option::is_some)).await;
        send_login(peer, self.supervisor.login(who).await).await
    }
}

/// Has a copy of `acceptor` serve each process of this user's that connects.
pub(super) fn listen<A, F>(
    folder: &Path,
    socket: &str,
    acceptor: &A,
    serve: fn(A, UnixStream) -> F,
) -> Result<Task, Refusal>
where
    A: Clone + Send + 'static,
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let bound = SocketFolder::open(folder).and_then(|folder| bind(&folder.path_of(socket)));
    let listener = bound.map_err(failed("listen on", &folder.join(socket)))?;
    let acceptor = acceptor.clone();
    Ok(Task(tokio::spawn(async move {
        let own_uid = rustix::process::geteuid().as_raw();
        loop {
            match listener.accept().await {
                Ok((peer, _)) if peer.peer_cred().is_ok_and(|peer| peer.uid() == own_uid) => {
                    // An error closes that connection, which is how its client learns of it.
                    tokio::spawn(serve(acceptor.clone(), peer));
                }
                Ok(_) => tracing::warn!("Turned away a process of another user."),
                Err(error) => {
                    tracing::warn!("Cannot accept a client: {error}");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            }
        }
    })))
}

pub(super) async fn send_login(mut peer: UnixStream, login: Result<Login, Refusal>) -> io::Result<()> {
    let mut line = match login {
        Ok(login) => serde_json::to_vec(&login)?,
        Err(error) => serde_json::to_vec(&Refused { error })?,
    };
    line.push(b'\n');
    peer.write_all(&line).await
}

/// The runtime folder's lock is ours, so a socket that is there was left by a dead hub.
fn bind(path: &Path) -> io::Result<UnixListener> {
    if path.exists() {
        fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(listener)
}
