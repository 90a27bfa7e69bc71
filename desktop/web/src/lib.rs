//! The actor for the topic `web`: it pairs devices, and serves them pages. Each page is read and each form is sent under
//! its device's own login, so the hub decides what a device may do.

mod actions;
mod assets;
mod devices;
mod guard;
mod live;
mod pages;
mod pairing;
mod server;
mod site;
mod visitor;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use muster_broker::DeviceLogins;
use muster_bus::Bus;
use muster_config::WebSettings;
use muster_protocol::messages::{Check, Device, ListDevices, PairDevice, Pairing, RevokeDevice};
use muster_protocol::{Code, Refusal, cli};
use tokio::sync::watch;

use self::devices::Devices;
use self::server::Server;

/// An address may turn up later, as Tailscale's does after a boot.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(10);

pub struct Surroundings {
    /// The hub's own connection. No page uses it.
    pub bus: Bus,
    pub logins: DeviceLogins,
    pub devices_file: PathBuf,
    pub settings: Box<dyn Fn() -> WebSettings + Send + Sync>,
    pub changes: watch::Receiver<()>,
    /// Tells `doctor` how the pages stand.
    pub report: Box<dyn Fn(Option<Check>) + Send + Sync>,
}

struct Actor {
    around: Surroundings,
    devices: Arc<Devices>,
    applied: WebSettings,
    server: Option<Result<Server, String>>,
}

pub async fn start(around: Surroundings) -> Result<(), Refusal> {
    let mut requests = around.bus.serve(&["web"]).await?;
    let devices = Arc::new(Devices::load(around.devices_file.clone()));
    let mut actor = Actor { around, devices, applied: WebSettings::default(), server: None };
    actor.follow_settings().await;
    tokio::spawn(async move {
        loop {
            let request = tokio::select! {
                Some(request) = requests.next() => Some(request),
                Ok(()) = actor.around.changes.changed() => None,
                () = tokio::time::sleep(TRY_AGAIN_AFTER), if matches!(actor.server, Some(Err(_))) => None,
                else => return,
            };
            actor.follow_settings().await;
            let Some(request) = request else { continue };
            (request.route().only_user("pair, list or revoke devices"))
                .on(|PairDevice { name }| actor.pair(&name))
                .on(|ListDevices {}| Ok(actor.devices.list()))
                .on_async(|request| actor.revoke(request))
                .reply()
                .await;
        }
    });
    Ok(())
}

impl Actor {
    async fn follow_settings(&mut self) {
        let settings = (self.around.settings)();
        if settings == self.applied && !matches!(self.server, Some(Err(_))) {
            return;
        }
        if let Some(Ok(server)) = self.server.take() {
            server.stop().await;
        }
        if let Some(listen) = &settings.listen {
            self.server =
                Some(Server::start(listen, &settings, self.devices.clone(), self.around.logins.clone()).await);
        }
        self.applied = settings;
        (self.around.report)(self.server.as_ref().map(|server| Check {
            title: "Web pages".into(),
            address: server.as_ref().ok().map(|server| server.url.clone()),
            problem: server.as_ref().err().cloned(),
            ..Check::default()
        }));
    }

    fn pair(&self, name: &str) -> Result<Pairing, Refusal> {
        match &self.server {
            Some(Ok(server)) => {
                let (code, expires_at) = self.devices.invite(name, jiff::Timestamp::now());
                Ok(Pairing { url: format!("{}/pair/{code}", server.url), expires_at })
            }
            Some(Err(why)) => Err(Refusal::new(Code::Failed, format!("The web pages are not served. {why}"), "")),
            None => {
                let hint = cli("Run `muster config set web.listen 127.0.0.1:7420`.");
                Err(Refusal::new(Code::Conflict, "The web pages are off, since `web.listen` is not set.", hint))
            }
        }
    }

    async fn revoke(&self, RevokeDevice { id }: RevokeDevice) -> Result<Device, Refusal> {
        let revoked = self.devices.revoke(&id);
        self.around.logins.revoke(&id).await;
        revoked
    }
}
