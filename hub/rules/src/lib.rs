//! Every rule of the board and the team, as one pure function: no clock, disk or bus.
//!
//! A command edits a `Transaction`. Then `reconcile` draws every consequence (who gets a WIP slot, what starts, what
//! each task waits for), and the difference becomes the events. So a command and all that follows from it are one
//! journal record.

mod agent_flow;
mod agents;
mod answers;
mod approvals;
mod attach;
mod auto_fix;
mod away;
mod briefs;
mod command;
mod devices;
mod evidence;
mod flow;
mod forge;
mod gates;
mod git_line;
mod guidance;
mod imports;
mod interrupt;
mod jobs;
mod life;
mod limits;
mod mailbox;
mod messaging;
mod moves;
mod outcomes;
mod permit;
mod pipeline;
mod placement;
mod plans;
mod prompts;
mod queue;
mod reconcile;
mod refusals;
mod results;
mod retry;
mod rounds;
mod runners;
mod runs;
mod send_back;
mod setup;
mod side_workers;
mod spending;
mod stack;
pub mod state;
mod steering;
pub mod summary;
mod tasks;
mod team;
mod terms;
#[cfg(test)]
mod tests;
mod text;
mod transaction;
mod trust;
mod upkeep;
pub mod views;

use jiff::Zoned;
use muster_protocol::messages::Fact;
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{AgentId, Refusal, TaskKey, Who, WorkspaceId};

pub use auto_fix::ROUNDS_WHILE_AWAY;
pub use command::Command;
pub use reconcile::next_deadline;
pub use runs::result_file;

use crate::state::{Event, State, Team};
use muster_config::Settings;
use transaction::Transaction;

/// What the rules are told of the world.
pub struct Context<'a> {
    pub now: Zoned,
    pub settings: &'a Settings,
    pub store: WorkspaceDir,
    /// Called only when a rule needs it.
    pub folder: &'a dyn Fn() -> Folder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folder {
    Plain,
    LocalRepository,
    RepositoryWithRemote,
}

#[derive(Debug)]
pub struct Decision {
    pub events: Vec<Event>,
    /// Messages, alerts and handovers to publish. The other facts follow from the events.
    pub announcements: Vec<Fact>,
    pub answer: Reply,
}

/// What the sender is shown once the events are applied.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Nothing,
    Workspace,
    Task(TaskKey),
    Agent(AgentId),
    Orders(AgentId),
    Run(String),
}

pub fn decide(
    state: &State,
    workspace: &WorkspaceId,
    who: &Who,
    command: Command,
    context: &Context,
) -> Result<Decision, Refusal> {
    let new_team = Team::default();
    let team = match command {
        Command::Open(_) => state.teams.get(workspace).unwrap_or(&new_team),
        _ => views::team(state, workspace)?,
    };
    let mut tx = Transaction::new(state, workspace, team, who, context);
    command.authorize(&tx)?;
    devices::restrict(&tx, &command)?;
    let answer = command.carry_out(&mut tx)?;
    reconcile::reconcile(&mut tx)?;
    Ok(tx.conclude(answer))
}
