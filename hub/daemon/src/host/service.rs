//! The actor for the topics `settings`, `definitions` and `host`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, TryFutureExt};
use muster_bus::{Bus, Incoming, off_thread};
use muster_config::{GetLaunchSettings, GetWorkSettings};
use muster_platform::process::OsProcess;
use muster_protocol::messages::*;
use muster_protocol::{Code, Kind, Refusal, Request, WorkspaceId};

use super::Host;

/// Serves them until the bus closes.
pub async fn start(bus: Bus, host: Arc<Host>) -> Result<(), Refusal> {
    let mut requests = bus.serve(&["settings", "definitions", "host"]).await?;
    tokio::spawn(async move {
        while let Some(incoming) = requests.next().await {
            let service = Service { bus: bus.clone(), host: host.clone(), workspace: incoming.workspace.clone() };
            // Saves keep their order. An install takes minutes, and holds up nothing.
            match incoming.kind == Kind::Cmd && incoming.topic != RunInstall::TOPIC {
                true => service.answer(incoming).await,
                false => drop(tokio::spawn(service.answer(incoming))),
            }
        }
    });
    Ok(())
}

type Act<R> = fn(&Host, Option<&Path>, &R) -> Result<<R as Request>::Reply, Refusal>;

struct Service {
    bus: Bus,
    host: Arc<Host>,
    workspace: WorkspaceId,
}

impl Service {
    async fn answer(self, incoming: Incoming) {
        let (host, root) = (&self.host, || self.bus.workspace_root(&self.workspace));
        let is_user = incoming.who == muster_protocol::Who::User;
        incoming
            .route()
            .on_async(|request: GetSettings| {
                self.act(request, |host, root, _| Ok(host.view(root))).map_ok(move |mut view| {
                    // Whoever knows a push address can write to the user's phone.
                    view.settings.retain(|setting| is_user || !setting.key.starts_with("notify."));
                    view
                })
            })
            .on_async(|request: ListDefinitions| self.act(request, Host::definitions))
            .only_user("change the settings")
            .on_async(|request: SavePipeline| self.act(request, Host::save_pipeline))
            .on_async(|request: SaveRole| self.act(request, Host::save_role))
            .on_async(|request: SetSetting| self.act(request, Host::set_setting))
            .on_async(|request: SetRole| self.act(request, Host::set_role))
            .on_async(|request: SetMcpServer| self.act(request, Host::set_mcp_server))
            .only_user("check or change the hub's programs")
            .on_async(|request: RefreshEnvironment| self.on_host(move |host| refresh(host, request)))
            .on_async(|RunDoctor { as_process }| async move {
                match as_process {
                    Some(pid) => host.doctor_under(environment_of(pid)?, root().await?).await,
                    None => host.doctor(root().await?).await,
                }
            })
            .on_async(|CheckProgram { name }| async { host.check(root().await?, name).await })
            .on_async(|request: ListFolders| self.on_host(move |host| host.folders(request)))
            .on_async(|RunInstall { check }| host.install(check))
            .only_hub()
            .on_async(|GetWorkSettings { root }| self.on_host(move |host| Ok(host.settings(&root).for_work())))
            .on_async(|GetLaunchSettings { root, role, is_slot }| {
                self.on_host(move |host| host.settings(&root).for_launch(&role, is_slot))
            })
            .reply()
            .await;
    }

    async fn act<R: Request + 'static>(&self, request: R, act: Act<R>) -> Result<R::Reply, Refusal> {
        let root = self.bus.workspace_root(&self.workspace).await?;
        self.on_host(move |host| act(host, root.as_deref(), &request)).await
    }

    async fn on_host<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Host) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let host = self.host.clone();
        off_thread(move || work(&host)).await
    }
}

fn refresh(host: &Host, RefreshEnvironment { pid, keep_logins }: RefreshEnvironment) -> Result<Ack, Refusal> {
    host.refresh(environment_of(pid)?, keep_logins);
    Ok(Ack {})
}

fn environment_of(pid: u32) -> Result<BTreeMap<String, String>, Refusal> {
    let lines = Process::of(pid).map(|process| process.environment()).unwrap_or_default();
    let pairs = lines.iter().filter_map(|line| str::from_utf8(line).ok()?.split_once('='));
    let variables: BTreeMap<_, _> = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    if variables.is_empty() {
        let message = format!("The hub cannot read the environment of process {pid}.");
        return Err(Refusal::new(
            Code::Failed,
            message,
            "It keeps the one it has. To change that, run `muster hub stop`.",
        ));
    }
    Ok(variables)
}
