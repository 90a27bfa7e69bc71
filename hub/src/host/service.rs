//! The actor for the topics `settings`, `definitions` and `host`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::StreamExt;
use muster_broker::messages::{
    Ack, CheckProgram, GetSettings, ListDefinitions, ListWorkspaces, RefreshEnvironment, RunDoctor, RunInstall,
    SavePipeline, SaveRole, SetMcpServer, SetRole, SetSetting,
};
use muster_broker::{Bus, Code, Incoming, Refusal, Request, WorkspaceId};

use super::{Host, environment};

/// Serves them until the bus closes.
pub async fn start(bus: Bus, host: Arc<Host>) -> Result<(), Refusal> {
    let mut requests = bus.serve(&["settings", "definitions", "host"]).await?;
    let service = Service { bus, host };
    tokio::spawn(async move {
        while let Some(incoming) = requests.next().await {
            // Saves keep their order. An install takes minutes, and holds up nothing.
            match [SetSetting::TOPIC, SaveRole::TOPIC].contains(&incoming.topic.as_str()) {
                true => service.clone().answer(incoming).await,
                false => drop(tokio::spawn(service.clone().answer(incoming))),
            }
        }
    });
    Ok(())
}

type Act<R> = fn(&Host, Option<&Path>, &R) -> Result<<R as Request>::Reply, Refusal>;

#[derive(Clone)]
struct Service {
    bus: Bus,
    host: Arc<Host>,
}

impl Service {
    async fn answer(self, incoming: Incoming) {
        if incoming.is::<GetSettings>() {
            incoming.reply(&self.settings(&incoming, |host, root, _: &GetSettings| Ok(host.view(root))).await).await;
        } else if incoming.is::<ListDefinitions>() {
            incoming.reply(&self.settings(&incoming, Host::definitions).await).await;
        } else if let Err(refusal) = only_the_user(&incoming) {
            incoming.reply::<()>(&Err(refusal)).await;
        } else if incoming.is::<SavePipeline>() {
            incoming.reply(&self.settings(&incoming, Host::save_pipeline).await).await;
        } else if incoming.is::<SaveRole>() {
            incoming.reply(&self.settings(&incoming, Host::save_role).await).await;
        } else if incoming.is::<SetSetting>() {
            incoming.reply(&self.settings(&incoming, Host::set_setting).await).await;
        } else if incoming.is::<SetRole>() {
            incoming.reply(&self.settings(&incoming, Host::set_role).await).await;
        } else if incoming.is::<SetMcpServer>() {
            incoming.reply(&self.settings(&incoming, Host::set_mcp_server).await).await;
        } else if incoming.is::<RefreshEnvironment>() {
            incoming.reply(&self.refresh(&incoming).await).await;
        } else if incoming.is::<RunDoctor>() {
            let checks = async { self.host.doctor(workspace_root(&self.bus, &incoming.workspace).await?).await };
            incoming.reply(&checks.await).await;
        } else if incoming.is::<CheckProgram>() {
            let root = workspace_root(&self.bus, &incoming.workspace).await;
            incoming
                .reply(&async { self.host.check(root?, incoming.decode::<CheckProgram>()?.name).await }.await)
                .await;
        } else if incoming.is::<RunInstall>() {
            incoming.reply(&async { self.host.install(incoming.decode::<RunInstall>()?.check).await }.await).await;
        } else {
            incoming.reply::<()>(&Err(incoming.unknown())).await;
        }
    }

    async fn settings<R: Request + 'static>(&self, incoming: &Incoming, act: Act<R>) -> Result<R::Reply, Refusal> {
        let (host, request) = (self.host.clone(), incoming.decode::<R>()?);
        let root = workspace_root(&self.bus, &incoming.workspace).await?;
        off_thread(move || act(&host, root.as_deref(), &request)).await
    }

    async fn refresh(&self, incoming: &Incoming) -> Result<Ack, Refusal> {
        let (host, RefreshEnvironment { pid, keep_logins }) = (self.host.clone(), incoming.decode()?);
        off_thread(move || {
            let refresh = if keep_logins { Host::refresh_keeping_logins } else { Host::refresh };
            let variables = environment::of_process(pid).map_err(|error| {
                let message = format!("The hub cannot read the environment of process {pid}: {error}.");
                Refusal::new(Code::Failed, message, "It keeps the one it has. To change that, run `muster hub stop`.")
            })?;
            refresh(&host, variables);
            Ok(Ack {})
        })
        .await
    }
}

pub(crate) fn only_the_user(incoming: &Incoming) -> Result<(), Refusal> {
    incoming.only_user(&format!("send {}.{:.80}", incoming.topic, incoming.verb))
}

/// The folder of a workspace, or `None` for `all`.
pub(crate) async fn workspace_root(bus: &Bus, id: &WorkspaceId) -> Result<Option<PathBuf>, Refusal> {
    if *id == WorkspaceId::all() {
        return Ok(None);
    }
    let workspaces = bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
    match workspaces.into_iter().find(|workspace| workspace.id == *id) {
        Some(workspace) if workspace.missing => {
            let message = format!("The folder {} is gone.", workspace.path.display());
            Err(Refusal::new(Code::NotFound, message, "Put it back, or open its new place."))
        }
        Some(workspace) => Ok(Some(workspace.path)),
        None => Err(Refusal::new(Code::NotFound, format!("There is no workspace {id}."), "Run `muster start` in it.")),
    }
}

pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| {
        Err(Refusal::new(Code::Failed, format!("The hub failed at this: {error}."), "This is a bug. Please report it."))
    })
}
