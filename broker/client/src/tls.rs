//! The way from another machine to a hub's broker: NATS inside TLS, under a certificate that the invitation carried.

use std::io;
use std::sync::Arc;
use std::time::Duration;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::version::TLS13;

use futures_util::FutureExt;
use futures_util::future::select_ok;
use rustix::net::sockopt;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

/// The name in every hub's certificate. A machine trusts one certificate alone, so the name need say no more.
pub const HUB_NAME: &str = "muster";
pub const HANDSHAKE_WAIT: Duration = Duration::from_secs(5);
/// After this long without an acknowledgement a connection is closed, so that a healed network gets a new one at once.
const DEAD_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HubAddress {
    /// Each a host and a port.
    pub hosts: Vec<String>,
    #[serde(with = "serde_bytes")]
    pub certificate: Vec<u8>,
}

impl HubAddress {
    /// Connects to whichever of its hosts first shows the certificate.
    pub async fn dial(&self) -> io::Result<TlsStream<TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.as_slice().into()).map_err(io::Error::other)?;
        let config = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?;
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let connector = TlsConnector::from(Arc::new(config));
        let attempt = async |host: &String| {
            let stream = TcpStream::connect(host).await?;
            notice_silence(&stream)?;
            connector.connect(ServerName::try_from(HUB_NAME).map_err(io::Error::other)?, stream).await
        };
        if self.hosts.is_empty() {
            return Err(io::ErrorKind::AddrNotAvailable.into());
        }
        let attempts: Vec<_> = self.hosts.iter().map(|host| attempt(host).boxed()).collect();
        Ok(tokio::time::timeout(HANDSHAKE_WAIT, select_ok(attempts)).await??.0)
    }
}

#[expect(deprecated, reason = "the NATS client uses ring already, and a second library costs minutes to build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

pub fn notice_silence(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, DEAD_AFTER / 3)?;
    sockopt::set_tcp_keepintvl(stream, DEAD_AFTER / 3)?;
    Ok(sockopt::set_tcp_user_timeout(stream, DEAD_AFTER.as_millis() as u32)?)
}
