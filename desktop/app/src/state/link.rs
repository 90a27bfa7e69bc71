//! The window's connection to the hub, and the requests that go over it.

use std::path::PathBuf;
use std::time::Duration;

use muster_bus::{Bus, Subscription};
use muster_protocol::{Code, Paged, Paths, Request};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::App;
use crate::foreign::*;

const REDIAL_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq)]
pub enum Reach {
    Connecting,
    Up,
    /// With the reason, if starting it has failed.
    Away(Option<Refusal>),
}

/// The first connection, once there has been an attempt. It follows the hub through restarts.
#[derive(Clone)]
pub struct Link {
    paths: Paths,
    /// The machine that the hub is on, unless it is this one.
    pub host: Option<String>,
    pub bus: watch::Sender<Option<Result<Bus, Refusal>>>,
}

impl Link {
    pub fn open(paths: Paths, host: Option<String>) -> Self {
        let link = Self { paths, host, bus: watch::Sender::new(None) };
        let first = link.clone();
        tokio::spawn(async move {
            // A server may be out of reach just now.
            while first.clone().start_hub().await.is_err()
                && first.host.is_some()
                && !matches!(*first.bus.borrow(), Some(Ok(_)))
            {
                tokio::time::sleep(REDIAL_PAUSE).await;
            }
        });
        link
    }

    /// The outcome of the first attempt.
    pub async fn connected(&self) -> Result<Bus, Refusal> {
        let mut attempts = self.bus.subscribe();
        let outcome = attempts.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.expect("the link keeps its sender")
    }

    /// A folder as the user gave it. `~` and a relative path both start at the home folder of the hub's machine.
    pub async fn whole_path(&self, typed: PathBuf) -> Result<PathBuf, Refusal> {
        let home = match &self.host {
            Some(_) if typed.is_relative() => {
                self.connected().await?.request(&WorkspaceId::all(), &ListFolders::default()).await?.path
            }
            _ => std::env::home_dir().unwrap_or_default(),
        };
        Ok(home.join(typed.strip_prefix("~").unwrap_or(&typed)))
    }

    async fn start_hub(self) -> Result<(), Refusal> {
        let outcome = match &self.host {
            Some(host) => Bus::connect_over_ssh(host).await,
            None => Bus::connect_or_start(&self.paths, &muster_program()).await,
        };
        if !matches!(*self.bus.borrow(), Some(Ok(_))) {
            self.bus.send_replace(Some(outcome.clone()));
        }
        outcome.map(drop)
    }
}

/// The `muster` that came with this app, else the one on `PATH`.
pub fn muster_program() -> PathBuf {
    let beside = std::env::current_exe().map(|app| app.with_file_name("muster"));
    beside.ok().filter(|program| program.is_file()).unwrap_or_else(|| "muster".into())
}

impl App {
    pub fn start_hub(mut self) {
        spawn_forever(async move {
            if let Err(refusal) = self.link.cloned().start_hub().await {
                self.reach.set(Reach::Away(Some(refusal)));
            }
        });
    }

    /// Nothing is held back for a hub that is away: it might be done long after the user had given up on it.
    pub(super) fn bus(self) -> Result<Bus, Refusal> {
        match &*self.link.read().bus.borrow() {
            Some(Ok(bus)) if *bus.connection().borrow() => Ok(bus.clone()),
            _ => Err(Refusal::new(Code::Unavailable, "The hub is away, so nothing was sent.", "")),
        }
    }

    pub async fn ask<R: Request>(self, request: R) -> Result<R::Reply, Refusal> {
        self.ask_in(&self.here(), request).await
    }

    pub async fn ask_in<R: Request>(self, workspace: &WorkspaceId, request: R) -> Result<R::Reply, Refusal> {
        self.bus()?.request(workspace, &request).await
    }

    pub async fn ask_patiently<R: Request>(self, request: R, wait: Duration) -> Result<R::Reply, Refusal> {
        self.ask_in_patiently(&self.here(), request, wait).await
    }

    pub async fn ask_in_patiently<R: Request>(
        self,
        workspace: &WorkspaceId,
        request: R,
        wait: Duration,
    ) -> Result<R::Reply, Refusal> {
        self.bus()?.request_within(workspace, &request, wait).await
    }

    /// As `ask`, for a resource, which then runs again whenever the hub comes back.
    pub async fn read<R: Request>(self, request: R) -> Result<R::Reply, Refusal> {
        self.visits.read();
        self.ask(request).await
    }

    pub async fn read_all<R: Paged>(self, request: R) -> Result<Vec<R::Item>, Refusal> {
        self.visits.read();
        Ok(self.bus()?.request_all(&self.here(), request).await?.0)
    }

    pub async fn listen<T: DeserializeOwned>(self, subject: String) -> Result<Subscription<T>, Refusal> {
        self.visits.read();
        self.bus()?.subscribe(subject).await
    }
}
