//! What differs when the hub is on another machine.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{Ipv4Addr, TcpListener};

use muster_bus::ssh::Line;
use muster_protocol::ids::slug;
use muster_protocol::{Code, Paths};

use super::App;
use crate::foreign::*;

/// Each host has drafts and a window of its own, since each has a T-1.
pub fn own_paths(paths: Paths, host: Option<&str>) -> std::io::Result<Paths> {
    let Some(host) = host else { return Ok(paths) };
    // A socket's path must be short.
    let mut hasher = DefaultHasher::new();
    host.hash(&mut hasher);
    let runtime = paths.runtime.join(format!("{:x}", hasher.finish() as u32));
    let data = paths.data.join("hosts").join(slug(host, 200));
    muster_protocol::paths::create_private_dir(&data).map(|()| Paths { runtime, data, ..paths })
}

impl App {
    pub fn host(self) -> Option<String> {
        self.link.read().host.clone()
    }

    /// A hub can read only the environment of a process on its own machine.
    pub fn hand_over_environment(self) {
        if self.host().is_none() {
            self.send_to(WorkspaceId::all(), RefreshEnvironment::from_this_window());
        }
    }

    /// The address in this machine's browser of a task's port. It works for as long as the line is kept.
    pub async fn reach_port(self, port: u16) -> Result<(String, Option<Line>), Refusal> {
        let Some(host) = self.host() else { return Ok((format!("http://localhost:{port}/"), None)) };
        let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr();
        let local = free(port).or_else(|_| free(0));
        let local =
            local.map_err(|error| Refusal::new(Code::Failed, format!("No port is free here: {error}."), ""))?.port();
        Ok((format!("http://localhost:{local}/"), Some(Line::forward(&host, local, port).await?)))
    }
}
