//! `bus.sock` and `login.sock` on a joined machine. They lead to the hub, so a runner or a gateway needs no other way.

use std::fs::File;
use std::io;
use std::time::Duration;

use muster_bus::Bus;
use muster_bus::connect::Task;
use muster_bus::login::{Login, check_socket_paths};
use muster_bus::tls::HubAddress;
use muster_protocol::messages::GetAgentLogin;
use muster_protocol::paths::{BUS_SOCKET, LOGIN_SOCKET, create_private_dir};
use muster_protocol::{Code, Paths, Refusal, Who, WorkspaceId};
use tokio::net::UnixStream;

use super::identity::{Identifier, Runners};
use super::sockets::{listen, send_login};
use super::{failed, lock_runtime};

/// Less than a client waits for its login.
const HUB_WAIT: Duration = Duration::from_secs(12);

/// Dropping it closes the sockets.
pub struct Relay {
    _sockets: [Task; 2],
    _lock: File,
}

#[derive(Clone)]
struct Acceptor {
    hub: HubAddress,
    /// The machine's own connection.
    bus: Bus,
    identifier: Identifier,
}

impl Relay {
    pub async fn start(paths: &Paths, hub: HubAddress, bus: Bus, runners: Runners) -> Result<Self, Refusal> {
        check_socket_paths(paths)?;
        for folder in [&paths.runtime, &paths.broker_dir()] {
            create_private_dir(folder).map_err(failed("create", folder))?;
        }
        let acceptor = Acceptor { hub, bus, identifier: Identifier::new(&paths.broker_dir(), runners)? };
        let lock = lock_runtime(&paths.runtime).await?;
        let carrying = listen(&paths.runtime, BUS_SOCKET, &acceptor, Acceptor::carry)?;
        Ok(Self {
            _sockets: [carrying, listen(&paths.runtime, LOGIN_SOCKET, &acceptor, Acceptor::log_in)?],
            _lock: lock,
        })
    }
}

impl Acceptor {
    async fn carry(self, mut peer: UnixStream) -> io::Result<()> {
        tokio::io::copy_bidirectional(&mut peer, &mut self.hub.dial().await?).await.map(drop)
    }

    async fn log_in(self, peer: UnixStream) -> io::Result<()> {
        let who = self.identifier.identify(peer.peer_cred()?.pid().and_then(|pid| pid.try_into().ok()));
        send_login(peer, self.login_of(who).await).await
    }

    async fn login_of(&self, who: Who) -> Result<Login, Refusal> {
        let stranger = || Refusal::new(Code::Forbidden, "On a joined machine, only its agents can reach the hub.", "");
        let (Who::Agent(agent) | Who::Runner(agent)) = &who else { return Err(stranger()) };

        let request = GetAgentLogin { agent: agent.clone(), is_runner: matches!(who, Who::Runner(_)) };
        Ok(Login::remote(who, self.bus.request_within(&WorkspaceId::all(), &request, HUB_WAIT).await?.password))
    }
}
