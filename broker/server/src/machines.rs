//! The broker as joined machines meet it: a TLS port that is spliced to the server's, and their logins.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use muster_bus::connect::Task;
use muster_bus::tls::{HANDSHAKE_WAIT, HUB_NAME, notice_silence, provider};
use muster_protocol::{AgentId, MachineId, Refusal, Who, WorkspaceId};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::version::TLS13;

use super::accounts::Holder;
use super::sockets::SocketAcceptor;

/// A machine has one connection, and two for each of its agents. Each takes two of the hub's descriptors.
const MAX_CONNECTIONS: u64 = 3_000;
const OTHER_DESCRIPTORS: u64 = 1_024;

#[derive(Clone)]
pub struct MachineLogins(pub(super) SocketAcceptor);

/// A new certificate for a hub, and its key.
pub fn new_certificate() -> io::Result<(Vec<u8>, Vec<u8>)> {
    let make = || {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519)?;
        let mut terms = rcgen::CertificateParams::new([HUB_NAME.to_owned()])?;
        terms.distinguished_name = rcgen::DistinguishedName::new();
        terms.distinguished_name.push(rcgen::DnType::CommonName, HUB_NAME);
        Ok((terms.self_signed(&key)?.der().to_vec(), key.serialize_der()))
    };
    make().map_err(|error: rcgen::Error| io::Error::other(error))
}

impl MachineLogins {
    /// Makes these the machines, each with its password's hash. Whoever used another login is disconnected.
    pub async fn set_machines(&self, hashes: BTreeMap<MachineId, String>) {
        self.0
            .supervisor
            .change(|accounts| {
                accounts.set_machines(hashes);
                true
            })
            .await;
    }

    pub async fn password(&self, machine: MachineId, workspace: WorkspaceId, who: Who) -> Result<String, Refusal> {
        self.0.supervisor.password(Holder::Remote { machine, workspace, who }).await
    }

    /// Ends the logins of an agent on a joined machine, and of its runner.
    pub async fn forget_agent(&self, agent: AgentId) {
        self.0.supervisor.change(move |accounts| accounts.remove_remote(&agent)).await;
    }

    /// Dropping the task closes the port and every connection through it.
    pub async fn listen(&self, address: &str, certificate: Vec<u8>, key: Vec<u8>) -> io::Result<(Task, SocketAddr)> {
        let config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?;
        let config = config
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], PrivatePkcs8KeyDer::from(key).into());
        let tls = TlsAcceptor::from(Arc::new(config.map_err(io::Error::other)?));
        let listener = TcpListener::bind(address).await?;
        let (bound, acceptor, room) = (listener.local_addr()?, self.0.clone(), make_room()?);
        let accepting = async move {
            let mut connections = JoinSet::new();
            loop {
                let accepted = listener.accept().await;
                while connections.try_join_next().is_some() {}
                match accepted {
                    // An error closes that connection, which is how its client learns of it.
                    Ok((peer, _)) if connections.len() < room => {
                        drop(connections.spawn(carry(peer, tls.clone(), acceptor.clone())))
                    }
                    Ok(_) => {}
                    Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
                }
            }
        };
        Ok((Task(tokio::spawn(accepting)), bound))
    }
}

/// Raises the limit on open files, and gives the number of connections that leave the hub enough for its own work.
fn make_room() -> io::Result<usize> {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = (2 * MAX_CONNECTIONS + OTHER_DESCRIPTORS).min(limit.maximum.unwrap_or(u64::MAX));
    limit.current = limit.current.map(|current| current.max(wanted));
    setrlimit(Resource::Nofile, limit)?;
    Ok((wanted.saturating_sub(OTHER_DESCRIPTORS) / 2).max(wanted / 4) as usize)
}

async fn carry(peer: TcpStream, tls: TlsAcceptor, acceptor: SocketAcceptor) -> io::Result<()> {
    notice_silence(&peer)?;
    acceptor.carry(tokio::time::timeout(HANDSHAKE_WAIT, tls.accept(peer)).await??).await
}
