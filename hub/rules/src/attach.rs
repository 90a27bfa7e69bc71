//! The user takes a conversation into the harness's own terminal UI, which is a launch of its own, and gives it back.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, cli};

use crate::refusals::{conflict, held_by, invalid};
use crate::state::{AgentRecord, Stop};
use crate::transaction::Transaction;
use crate::{Reply, agents, gates, spending};

pub fn request(tx: &mut Transaction, AttachAgent { agent: id, mut terminal }: AttachAgent) -> Result<Reply, Refusal> {
    let agent = tx.find_agent(&id)?;
    let instead = cli(format!("`muster chat {id}` talks to it."));
    if let Some(machine) = &agent.machine {
        return Err(conflict(format!("{id} cannot be attached: its conversation is on {machine}."), instead));
    }
    let known = muster_harness::built_in(agent.harness.as_str());
    if let Err(lack) = known.map_or(Err("no terminal UI that Muster knows of"), |known| known.terminal) {
        return Err(conflict(format!("{id} cannot be attached: {} has {lack}.", agent.harness), instead));
    }
    if agent.attachment == Attachment::Attached {
        return Err(conflict(format!("{id} is attached to another terminal."), "Leave it there first."));
    }
    if agent.role.is_coordinator() && agent.archived {
        return Err(conflict(format!("{id} was reset, and its chat is read-only."), "Attach the present Coordinator."));
    }
    if terminal.device.parent() != Some("/dev/pts".as_ref()) {
        return Err(invalid("The device is not a pseudo-terminal.", cli("Use `muster attach`.")));
    }
    if let Some(refusal) = obstacle(tx, &id) {
        return Err(refusal);
    }
    terminal.variables.retain(|name, value| Terminal::VARIABLES.contains(&name.as_str()) && value.len() < 200);
    let AgentRecord { agent, runtime } = tx.edit_agent(&id);
    (agent.attachment, runtime.terminal) = (Attachment::Attached, Some(terminal));
    let task = agent.task;
    if runtime.runner.as_ref().is_some_and(|runner| runner.stop.is_none()) {
        agents::order_stop(tx, &id, Stop::ForNow);
    }
    if let Some(key) = task {
        tx.log(key, tx.who, ActivityKind::Worker, format!("Attached a terminal to {id}"));
    }
    Ok(Reply::Agent(id))
}

/// Why attaching is refused. Usage and WIP limits do not block it: the user can switch models, and is at the terminal.
fn obstacle(tx: &Transaction, id: &AgentId) -> Option<Refusal> {
    let record = tx.agent_record(id);
    if record.runtime.session.is_none() {
        return Some(conflict(format!("{id} has no conversation yet."), "Attach it once it has answered a message."));
    }
    let gate = gates::team(tx).or_else(|| gates::slot(tx, record));
    gate.or_else(|| spending::cap_reached(tx, record.agent.task)).map(|wait| held_by(&wait, record.agent.task))
}

pub fn wait(agent: &Agent) -> Option<Wait> {
    (agent.attachment == Attachment::Attached).then(|| Wait::Attached { agent: agent.id.clone() })
}

/// Starts the terminal's launch once the headless one is gone.
pub fn advance(tx: &mut Transaction, id: &AgentId) {
    if tx.runtime(id).terminal.is_none() || tx.runtime(id).runner.is_some() {
        return;
    }
    if let Some(refusal) = obstacle(tx, id) {
        return give_back(tx, id, Some(refusal.to_string()));
    }
    agents::launch(tx, id, None);
    let runtime = tx.runtime_mut(id);
    if let Some(runner) = &mut runtime.runner {
        runner.terminal = runtime.terminal.take();
    }
}

pub fn ended(tx: &mut Transaction, id: &AgentId, ending: &Ending, stop: Option<Stop>) {
    let why = match (ending, stop) {
        (_, Some(Stop::ForGood)) => Some(format!("{id} was stopped.")),
        (_, Some(Stop::ForNow)) | (Ending::OverBudget, _) => {
            Some(obstacle(tx, id).map_or(format!("{id} was paused."), |refusal| refusal.to_string()))
        }
        (Ending::Unusable { why } | Ending::Failed { why }, _) => Some(why.clone()),
        (Ending::Completed, _) => None,
        _ => Some(format!("The runner of {id} was ended.")),
    };
    give_back(tx, id, why);
}

fn give_back(tx: &mut Transaction, id: &AgentId, why: Option<String>) {
    let AgentRecord { agent, runtime } = tx.edit_agent(id);
    (agent.attachment, runtime.terminal) = (why.map_or(Attachment::Headless, |why| Attachment::Cut { why }), None);
}
