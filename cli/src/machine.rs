//! `muster machine`: other machines that run workers and tests.

use anyhow::Result;
use clap::{Args, Subcommand};
use muster_protocol::messages::{AllowMachine, InviteMachine, ListMachines, Machine, MachineState, RemoveMachine};
use muster_protocol::{MachineId, Paths, WorkspaceId};
use muster_views::machines;

use crate::output::{self, table};
use crate::session::Session;

#[derive(Subcommand)]
pub enum MachineCommand {
    /// Print a token with which one machine can join, and get this workspace's code
    Invite(Grant),
    /// Make this machine work for a hub, until you stop it
    Join(JoinCommand),
    /// Show each machine's slots, load, harnesses and tasks
    List,
    /// Let a machine get this workspace's code too
    Allow(Grant),
    /// Send a machine no more of this workspace's work
    Deny { name: MachineId },
    /// Cut a machine off at once. Its tasks go on elsewhere
    Remove { name: MachineId },
}

#[derive(Args)]
pub struct Grant {
    name: MachineId,
    /// Also send it the files that .worktreeinclude names, which often hold secrets
    #[arg(long)]
    included_files: bool,
}

#[derive(Args)]
pub struct JoinCommand {
    /// From `muster machine invite` ("-" for stdin) [default: the hub that it last joined]
    token: Vec<String>,
    /// How many tasks it takes at once [default: as last time, or half its cores]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=256))]
    slots: Option<u32>,
}

pub fn join(JoinCommand { token, slots }: JoinCommand) -> Result<()> {
    let token = match token.concat().as_str() {
        _ if token.is_empty() => None,
        "-" => Some(std::io::read_to_string(std::io::stdin())?),
        typed => Some(typed.to_owned()),
    };
    let muster = muster_platform::process::own_program()?;
    crate::hub::serve(muster_hub::joined::run(Paths::from_env(), muster, token.as_deref(), slots))
}

pub async fn run(session: &Session, command: MachineCommand) -> Result<()> {
    let (Session { bus, output, .. }, all) = (session, WorkspaceId::all());
    match command {
        MachineCommand::Join(_) => unreachable!("it needs no hub of its own"),
        MachineCommand::Invite(Grant { name, included_files }) => {
            let invitation = session.request(&InviteMachine { name: name.clone(), included_files }).await?;
            output.show(&invitation, |it| it.token.clone())?;
            if !output.json {
                let project = &session.workspace().await?.name;
                output::aside(&format!(
                    "On {name}, run `muster machine join TOKEN` with that token. It works once, within a day.\n\
                     Whoever uses it gets the code of {project}. `team.wip_limit` says how many of its tasks run at once."
                ));
            }
            Ok(())
        }
        MachineCommand::List => output.show(&bus.request(&all, &ListMachines {}).await?, |machines| list(machines)),
        MachineCommand::Allow(Grant { name, included_files }) => {
            let (machine, project) = (
                session.request(&AllowMachine { name, code: true, included_files }).await?,
                &session.workspace().await?.name,
            );
            let files = if included_files { "with" } else { "without" };
            output.show(&machine, |it| {
                format!("{} may get the code of {project}, {files} its .worktreeinclude files.", it.name)
            })
        }
        MachineCommand::Deny { name } => {
            let (machine, project) = (
                session.request(&AllowMachine { name, code: false, included_files: false }).await?,
                &session.workspace().await?.name,
            );
            output.show(&machine, |it| {
                format!("{} gets no more of {project}. It keeps the code and files that it has.", it.name)
            })
        }
        MachineCommand::Remove { name } => output.show(&bus.request(&all, &RemoveMachine { name }).await?, |it| {
            format!("{} is cut off. Its tasks go on elsewhere.", it.name)
        }),
    }
}

fn list(all: &[Machine]) -> String {
    if all.is_empty() {
        return "No machine has joined. `muster machine invite NAME` invites one.".into();
    }
    let row = |it: &Machine| {
        let workspaces = Vec::from_iter(it.workspaces.iter().map(WorkspaceId::as_str)).join(", ");
        let facts = [machines::slots(it), machines::load(it), machines::harnesses(it), machines::tasks(it)];
        let [slots, load, harnesses, tasks] =
            facts.map(|fact| if it.state == MachineState::Invited { String::new() } else { fact });
        [it.name.to_string(), it.state.label().into(), slots, load, harnesses, workspaces, tasks]
    };
    let heading = ["MACHINE", "STATE", "SLOTS", "LOAD", "HARNESSES", "WORKSPACES", "TASKS"].map(String::from);
    let problems = all.iter().filter_map(|it| Some(format!("{}: {}\n", it.name, it.problem.as_ref()?)));
    format!("{}\n{}", table([heading].into_iter().chain(all.iter().map(row))).trim_end(), problems.collect::<String>())
}
