//! Serves the topic `work`. A machine is trusted with nothing but the work that the board has given it.

mod access;
mod chats;
mod hand_in;
mod pack;
mod parcels;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::StreamExt;
use muster_bus::listener::{Heard, Listener};
use muster_bus::{Bus, Incoming};
use muster_protocol::messages::{Ack, Fact, GetImage, GetTask, ListRunners};
use muster_protocol::{AgentId, Refusal, TaskKey, Who, WorkspaceId, subject};

use self::access::Access;
use self::chats::Chats;
use self::parcels::Parcels;
use super::messages::*;
use crate::executor::Executor;

struct Server {
    executor: Executor,
    parcels: Parcels,
    chats: Chats,
}

pub async fn start(executor: Executor) -> Result<(), Refusal> {
    let mut requests = executor.bus.serve(&["work"]).await?;
    tokio::spawn(wake_machines(executor.bus.clone(), Listener::start(&executor.bus).await?));
    // An earlier hub may have left some. They only take room.
    let _ = muster_platform::disk::remove(&executor.machine.paths.data.join("parcels"));
    let server = Arc::new(Server { executor, parcels: Parcels::default(), chats: Chats::default() });
    tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            tokio::spawn(server.clone().answer(request));
        }
    });
    Ok(())
}

/// A machine that misses this asks for its work again soon.
async fn wake_machines(bus: Bus, mut listener: Listener) {
    let mut launches: HashMap<AgentId, u32> = HashMap::new();
    while let Some(heard) = listener.next().await {
        let Heard::Event(event) = heard else { continue };
        let Fact::Agent(agent) = &event.fact else { continue };
        let Some(machine) = &agent.machine else { continue };
        let is_news = match agent.state.has_runner() {
            true => launches.insert(agent.id.clone(), agent.launch) != Some(agent.launch),
            false => launches.remove(&agent.id).is_some(),
        };
        if is_news {
            let _ = bus.publish(subject::wake(machine), &Ack {}).await;
        }
    }
}

impl Server {
    async fn answer(self: Arc<Self>, request: Incoming) {
        let (executor, workspace) = (&self.executor, &request.workspace);
        let machine = match &request.who {
            Who::Machine(machine) => machine,
            Who::Runner(agent) => {
                return request
                    .route()
                    .on(|GetImage { path }| chats::image(&executor.machine.paths, agent, &path))
                    .reply()
                    .await;
            }
            _ => return request.route().reply().await,
        };
        let access = Access { executor, workspace, machine };
        request
            .route()
            .on_async(|ListWork {}| list(&access))
            .on_async(|ask: Pack| pack::pack(&access, &self.parcels, ask))
            .on(|ask: ReadParcel| self.parcels.read(machine, ask))
            .on_async(|piece: WriteBundle| hand_in::write(&access, piece))
            .on_async(|work: HandIn| hand_in::take(&access, work))
            .on_async(|lines: RelayChat| self.chats.take(&access, lines))
            .on(|FinishTrial { id, result }| {
                executor.trials.finish(machine, &id, result);
                Ok(Ack {})
            })
            .on_async(|ListCold { tasks }| cold(&access, tasks))
            .reply()
            .await;
    }
}

async fn list(Access { executor, machine, .. }: &Access<'_>) -> Result<Assignments, Refusal> {
    let runners = executor.bus.request(&WorkspaceId::all(), &ListRunners { machine: Some((*machine).clone()) }).await?;
    Ok(Assignments { runners, trials: executor.trials.of(machine) })
}

async fn cold(access: &Access<'_>, tasks: Vec<TaskKey>) -> Result<Vec<TaskKey>, Refusal> {
    let mut cold = Vec::new();
    for key in tasks {
        match access.executor.bus.request(access.workspace, &GetTask { key }).await {
            Ok(task) if task.worktree.is_some() && task.machine.as_ref() == Some(access.machine) => {}
            Err(refusal) if refusal.code != muster_protocol::Code::NotFound => return Err(refusal),
            _ => cold.push(key),
        }
    }
    Ok(cold)
}
