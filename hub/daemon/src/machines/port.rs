//! The port that machines connect to, and the addresses under which they may find it.

use std::net::SocketAddr;

use muster_broker::{MachineLogins, new_certificate};
use muster_bus::connect::Task;
use muster_bus::tls::HubAddress;
use muster_protocol::{Code, Refusal};

use super::registry::Registry;

/// A token must stay short enough to paste.
const MAX_HOSTS: usize = 6;

pub struct Port {
    pub bound: SocketAddr,
    certificate: Vec<u8>,
    accepting: Task,
}

impl Port {
    pub async fn open(listen: &str, registry: &mut Registry, logins: &MachineLogins) -> Result<Self, Refusal> {
        let failed = |error| {
            let hint = "`machines.listen` must be an address of this machine and a free port, such as 0.0.0.0:7422.";
            Refusal::new(Code::Failed, format!("The hub cannot listen on {listen:.100}: {error}."), hint)
        };
        let (certificate, key) = match registry.saved().certificate.clone() {
            Some(known) => known,
            None => {
                registry.change(|saved| Ok(saved.certificate.insert(new_certificate().map_err(failed)?).clone()))?
            }
        };
        let (accepting, bound) = logins.listen(listen.trim(), certificate.clone(), key).await.map_err(failed)?;
        Ok(Self { bound, certificate, accepting })
    }

    /// The port is free when it returns.
    pub async fn close(mut self) {
        self.accepting.0.abort();
        let _ = (&mut self.accepting.0).await;
    }

    /// `named` is `[machines] address`. Without it, a port on every interface is named by each of their addresses.
    pub fn address(&self, named: Option<&str>) -> HubAddress {
        let port = self.bound.port();
        let hosts = match named.map(str::trim) {
            Some(named) if named.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) => {
                vec![named.into()]
            }
            Some(host) => vec![format!("{host}:{port}")],
            None if self.bound.ip().is_unspecified() => {
                let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
                interfaces.retain(|it| !it.is_link_local() && (it.ip().is_ipv4() || self.bound.is_ipv6()));
                let is_of_containers =
                    |name: &str| ["docker", "br-", "virbr"].iter().any(|start| name.starts_with(start));
                interfaces.sort_by_key(|it| (is_of_containers(&it.name), it.is_loopback(), it.ip().is_ipv6()));
                interfaces.iter().take(MAX_HOSTS).map(|it| SocketAddr::new(it.ip(), port).to_string()).collect()
            }
            None => vec![self.bound.to_string()],
        };
        HubAddress { hosts, certificate: self.certificate.clone() }
    }
}
