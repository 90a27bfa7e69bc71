//! The actor for the topic `night`. It says what a time away would bring, and keeps the machine awake for its work.

mod awake;
mod plan;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::StreamExt;
use muster_bus::Bus;
use muster_bus::listener::{Heard, Listener};
use muster_protocol::messages::{Fact, GetNightPlan, ListInbox, ListTasks, ListWorkspaces, NightPlan, Workspace};
use muster_protocol::{Code, Refusal, WorkspaceId};

use crate::host::Host;

pub async fn start(bus: Bus, host: Arc<Host>) -> Result<(), Refusal> {
    let mut requests = bus.serve(&["night"]).await?;
    tokio::spawn(keep_awake(bus.clone(), host.clone(), Listener::start(&bus).await?));
    tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            let (bus, host) = (bus.clone(), host.clone());
            tokio::spawn(async move {
                let router = request.route().only_user("ask what a night would bring");
                router.on_async(|GetNightPlan {}| night_plan(&bus, &host, &request.workspace)).reply().await;
            });
        }
    });
    Ok(())
}

async fn keep_awake(bus: Bus, host: Arc<Host>, mut listener: Listener) {
    let is_busy = |workspace: &Workspace| workspace.away.as_ref().is_some_and(|away| away.is_busy);
    let (mut busy, mut lock) = (BTreeSet::new(), None);
    while let Some(heard) = listener.next().await {
        match heard {
            Heard::Event(event) => match &event.fact {
                Fact::Workspace(workspace) if is_busy(workspace) => busy.insert(workspace.id.clone()),
                Fact::Workspace(workspace) => busy.remove(&workspace.id),
                _ => continue,
            },
            Heard::Behind => {
                let all = bus.insist(&WorkspaceId::all(), &ListWorkspaces {}).await.unwrap_or_default();
                busy = all.into_iter().filter(is_busy).map(|workspace| workspace.id).collect();
                true
            }
        };
        if busy.is_empty() {
            lock = None;
        } else if lock.is_none() {
            lock = Some(awake::lock(&host).await.inspect_err(|why| tracing::info!("The machine may sleep: {why}")));
        }
    }
}

async fn night_plan(bus: &Bus, host: &Arc<Host>, id: &WorkspaceId) -> Result<NightPlan, Refusal> {
    let workspaces = bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
    let workspace = workspaces.into_iter().find(|workspace| workspace.id == *id);
    let workspace =
        workspace.ok_or_else(|| Refusal::new(Code::NotFound, format!("There is no workspace `{id}`."), ""))?;
    let (checks, lock) = tokio::join!(host.doctor(Some(workspace.path.clone())), awake::lock(host));
    Ok(plan::of(&plan::Outlook {
        settings: host.settings(&workspace.path),
        tasks: bus.request_all(id, ListTasks::default()).await?.0,
        inbox: bus.request_all(id, ListInbox::default()).await?.0,
        checks: checks?,
        can_stay_awake: lock.is_ok(),
        workspace,
    }))
}
