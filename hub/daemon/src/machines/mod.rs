//! The actor for the topic `machine`: it invites, admits and removes machines, and tells the board which are there.

mod port;
mod registry;
pub mod token;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use jiff::Timestamp;
use muster_broker::{MachineLogins, Secret};
use muster_bus::listener::{Heard, Listener};
use muster_bus::{Bus, Incoming};
use muster_executor::git::bundle;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, MachineId, Refusal, Who, WorkspaceId, cli};
use tokio::time::{sleep, sleep_until};

use self::port::Port;
pub use self::registry::Registry;
use self::registry::{Entry, INVITATION_LASTS, other_version};
use self::token::Token;
use crate::host::Host;

/// An address may turn up later, as a VPN's does after a boot.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(10);
const MAX_SLOTS: u32 = 256;
const MAX_HARNESSES: usize = 32;

struct Actor {
    bus: Bus,
    host: Arc<Host>,
    logins: MachineLogins,
    registry: Registry,
    /// `[machines] listen` as it was last followed, and what came of that.
    port: Option<(String, Result<Port, Refusal>)>,
}

pub async fn start(bus: Bus, host: Arc<Host>, logins: MachineLogins, registry: Registry) -> Result<(), Refusal> {
    let (mut requests, mut changes) = (bus.serve(&["machine"]).await?, host.changes());
    tokio::spawn(end_logins(bus.clone(), logins.clone(), Listener::start(&bus).await?));
    let mut actor = Actor { bus, host, logins, registry, port: None };
    if !actor.registry.saved().machines.is_empty() {
        actor.logins.set_machines(actor.registry.password_hashes()).await;
    }
    actor.follow_settings().await;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                biased;
                Some(request) = requests.next() => actor.answer(request).await,
                Ok(()) = changes.changed() => actor.follow_settings().await,
                Some(()) = OptionFuture::from(actor.registry.next_change().map(sleep_until)) => {}
                () = sleep(TRY_AGAIN_AFTER), if matches!(actor.port, Some((_, Err(_)))) => actor.follow_settings().await,
                else => return,
            }
            actor.host.set_lenders(actor.registry.lenders());
        }
    });
    Ok(())
}

/// With its launch on another machine, an agent loses its login.
async fn end_logins(bus: Bus, logins: MachineLogins, mut listener: Listener) {
    while let Some(heard) = listener.next().await {
        let Heard::Event(event) = heard else { continue };
        if let Fact::Agent(agent) = &event.fact
            && let Some(machine) = agent.machine.clone().filter(|_| !agent.state.has_runner())
            // The event may be older than its next launch.
            && running_on(&bus, &machine, &agent.id).await.is_err_and(|refusal| refusal.code == Code::Forbidden)
        {
            logins.forget_agent(agent.id.clone()).await;
        }
    }
}

/// The workspace of an agent that runs on `machine` now.
async fn running_on(bus: &Bus, machine: &MachineId, agent: &AgentId) -> Result<WorkspaceId, Refusal> {
    let runners = bus.request(&WorkspaceId::all(), &ListRunners { machine: Some(machine.clone()) }).await?;
    let found = runners.into_iter().find(|intent| intent.agent.id == *agent).map(|intent| intent.agent.workspace);
    found.ok_or_else(|| Refusal::new(Code::Forbidden, format!("{agent} does not run on {machine}."), ""))
}

async fn give_login(bus: Bus, logins: MachineLogins, machine: MachineId, request: Incoming) {
    let give = async |GetAgentLogin { agent, is_runner }| {
        let workspace = running_on(&bus, &machine, &agent).await?;
        let who = if is_runner { Who::Runner(agent) } else { Who::Agent(agent) };
        Ok(AgentLogin { password: logins.password(machine.clone(), workspace, who).await? })
    };
    request.route().on_async(give).reply().await;
}

impl Actor {
    async fn follow_settings(&mut self) {
        let settings = self.host.user_layers().machines();
        self.registry.give_up = settings.give_up;
        if self.port.as_ref().map(|(listen, port)| (listen, port.is_ok()))
            == settings.listen.as_ref().map(|it| (it, true))
        {
            return;
        }
        if let Some((_, Ok(port))) = self.port.take() {
            port.close().await;
        }
        if let Some(listen) = settings.listen {
            let port = Port::open(&listen, &mut self.registry, &self.logins).await;
            self.port = Some((listen, port));
        }
        let check = self.port.as_ref().map(|(_, port)| Check {
            title: "Other machines".into(),
            address: port.as_ref().ok().map(|port| port.bound.to_string()),
            problem: port.as_ref().err().map(|refusal| refusal.message.clone()),
            fix: port.as_ref().err().map(|refusal| refusal.hint.clone()),
            ..Check::default()
        });
        self.host.report("machines", check);
    }

    async fn answer(&mut self, request: Incoming) {
        let hashes = self.registry.password_hashes();
        match &request.who {
            // Each new login waits for the broker, which must hold up no heartbeat.
            Who::Machine(name) if request.is::<GetAgentLogin>() => {
                tokio::spawn(give_login(self.bus.clone(), self.logins.clone(), name.clone(), request));
            }
            Who::Machine(name) => {
                let router = request.route().on(|join| self.join(name, join)).on(|beat| self.hear(name, beat));
                router.reply().await;
                if hashes != self.registry.password_hashes() {
                    // The answer must be out before the token's login ends.
                    self.bus.flush().await;
                    self.logins.set_machines(self.registry.password_hashes()).await;
                }
            }
            who => {
                let (actor, workspace) = (tokio::sync::Mutex::new(self), &request.workspace);
                let router = request.route();
                let router = if *who == Who::Hub { router } else { router.only_user("see or change the machines") };
                router
                    .on_async(async |ListMachines {}| actor.lock().await.list().await)
                    .on_async(async |invite| actor.lock().await.invite(workspace, invite).await)
                    .on_async(async |allow| actor.lock().await.allow(workspace, allow).await)
                    .on_async(async |RemoveMachine { name }| actor.lock().await.remove(&name).await)
                    .reply()
                    .await;
            }
        }
    }

    async fn list(&self) -> Result<Vec<Machine>, Refusal> {
        let mut machines = self
            .registry
            .saved()
            .machines
            .keys()
            .map(|name| self.registry.view(name))
            .collect::<Result<Vec<_>, _>>()?;
        let placed = if machines.is_empty() {
            Vec::new()
        } else {
            self.bus.request(&WorkspaceId::all(), &ListPlaced {}).await?
        };
        for machine in &mut machines {
            machine.tasks.extend(placed.iter().filter(|(name, _)| *name == machine.name).map(|(_, task)| task.clone()));
            machine.problem = machine.problem.take().or_else(|| self.open_port().err().map(|refusal| refusal.message));
        }
        Ok(machines)
    }

    fn open_port(&self) -> Result<&Port, Refusal> {
        let hint = cli("Run `muster config set machines.listen 0.0.0.0:7422`.");
        let off = || Refusal::new(Code::Conflict, "No machine can connect, since `machines.listen` is not set.", hint);
        self.port.as_ref().ok_or_else(off)?.1.as_ref().map_err(Refusal::clone)
    }

    /// Refuses a project that could never run on another machine.
    async fn check_project(&self, workspace: &WorkspaceId) -> Result<(), Refusal> {
        let root = self.bus.workspace_root(workspace).await?;
        root.as_deref().and_then(bundle::obstacle).map_or(Ok(()), |why| {
            Err(Refusal::new(
                Code::Conflict,
                format!("This project cannot go to another machine: {why}."),
                "Its tasks run on the hub's machine.",
            ))
        })
    }

    async fn invite(
        &mut self,
        workspace: &WorkspaceId,
        InviteMachine { name, included_files }: InviteMachine,
    ) -> Result<Invitation, Refusal> {
        self.follow_settings().await;
        let hub = self.open_port()?.address(self.host.user_layers().machines().address.as_deref());
        self.check_project(workspace).await?;
        let (Secret { password, hash }, expires_at) = (Secret::new(), Timestamp::now() + INVITATION_LASTS);
        let workspaces = BTreeSet::from_iter(Some(workspace.clone()).filter(|id| *id != WorkspaceId::all()));
        let included_files = if included_files { workspaces.clone() } else { BTreeSet::new() };
        let entry = Entry {
            password_hash: hash,
            invited_until: Some(expires_at),
            workspaces,
            included_files,
            ..Entry::default()
        };
        self.registry.change(|saved| match saved.machines.insert(name.clone(), entry) {
            Some(Entry { invited_until: None, .. }) => {
                let hint = cli(format!(
                    "`muster machine allow {name}` gives it this workspace too. For a new token, remove it first."
                ));
                Err(Refusal::new(Code::Conflict, format!("{name} has joined already."), hint))
            }
            _ => Ok(()),
        })?;
        self.logins.set_machines(self.registry.password_hashes()).await;
        Ok(Invitation { token: Token { name, password, hub }.encode(), expires_at })
    }

    async fn allow(
        &mut self,
        workspace: &WorkspaceId,
        AllowMachine { name, code, included_files }: AllowMachine,
    ) -> Result<Machine, Refusal> {
        if *workspace == WorkspaceId::all() {
            return Err(Refusal::new(Code::Invalid, "That needs one workspace.", "Send it to one, not to all."));
        }
        if code {
            self.check_project(workspace).await?;
        }
        self.registry.change(|saved| {
            let entry = saved.entry(&name)?;
            for (set, is_in) in [(&mut entry.workspaces, code), (&mut entry.included_files, code && included_files)] {
                set.remove(workspace);
                set.extend(is_in.then(|| workspace.clone()));
            }
            Ok(())
        })?;
        self.host.set_lenders(self.registry.lenders());
        self.registry.view(&name)
    }

    async fn remove(&mut self, name: &MachineId) -> Result<Machine, Refusal> {
        let machine = self.registry.view(name)?;
        self.registry.change(|saved| Ok(saved.machines.remove(name)))?;
        self.logins.set_machines(self.registry.password_hashes()).await;
        self.host.set_lenders(self.registry.lenders());
        tracing::info!("Removed the machine {name}");
        Ok(Machine { state: MachineState::Offline, ..machine })
    }

    fn join(&mut self, name: &MachineId, JoinHub { password_hash, offer }: JoinHub) -> Result<Ack, Refusal> {
        let refused = |why: &str| {
            Refusal::new(Code::Forbidden, why, format!("Run `muster machine invite {name}` at the hub again."))
        };
        if offer.version != muster_bus::VERSION {
            return Err(other_version(name, &offer));
        }
        self.registry
            .change(|saved| {
                let entry = saved.entry(name)?;
                match entry.invited_until.take() {
                    // Its first answer was lost.
                    None if entry.password_hash == password_hash => {}
                    None => return Err(refused("The token has been used.")),
                    Some(end) if end < Timestamp::now() => return Err(refused("The token has run out.")),
                    Some(_) if !Secret::is_hash(&password_hash) => {
                        return Err(refused("The machine's password is unusable."));
                    }
                    Some(_) => {
                        (entry.password_hash, entry.offer, entry.has_left) = (password_hash, bounded(offer), true)
                    }
                }
                Ok(Ack {})
            })
            .inspect(|_| tracing::info!("The machine {name} has joined"))
    }

    fn hear(&mut self, name: &MachineId, Heartbeat { offer, is_last }: Heartbeat) -> Result<NextHeartbeat, Refusal> {
        let refusal = (offer.version != muster_bus::VERSION).then(|| other_version(name, &offer));
        self.registry.hear(name, bounded(offer), is_last)?;
        refusal.map_or(Ok(NextHeartbeat { in_millis: self.registry.heartbeat().as_millis() as u64 }), Err)
    }
}

fn bounded(offer: Offer) -> Offer {
    let harnesses = offer.harnesses.into_iter().take(MAX_HARNESSES).collect();
    let load = if offer.load.is_finite() { offer.load } else { 0.0 };
    Offer { version: format!("{:.40}", offer.version), slots: offer.slots.min(MAX_SLOTS), harnesses, load, ..offer }
}
