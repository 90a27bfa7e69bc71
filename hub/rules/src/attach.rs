//! The user takes a conversation into the harness's own terminal UI, which is a launch of its own, and gives it back.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Harness, Refusal};

use crate::draft::{Draft, conflict, invalid};
use crate::state::{AgentRecord, Stop};
use crate::{Reply, agents, gates, spending};

const WITH_TERMINAL_UI: [&str; 4] = [Harness::CLAUDE_CODE, Harness::CODEX, Harness::GEMINI, Harness::OPENCODE];

pub fn request(draft: &mut Draft, AttachAgent { agent: id, mut terminal }: AttachAgent) -> Result<Reply, Refusal> {
    let agent = draft.find_agent(&id)?;
    let instead = format!("`muster chat {id}` talks to it.");
    if !WITH_TERMINAL_UI.contains(&agent.harness.as_str()) {
        let lack = match agent.harness.as_str() {
            Harness::ANTIGRAVITY => "no log from which Muster could count its tokens, so no cap would hold",
            _ => "no terminal UI that Muster knows of",
        };
        return Err(conflict(format!("{id} cannot be attached: {} has {lack}.", agent.harness), instead));
    }
    if agent.attachment == Attachment::Attached {
        return Err(conflict(format!("{id} is attached to another terminal."), "Leave it there first."));
    }
    if agent.role.is_coordinator() && agent.archived {
        return Err(conflict(format!("{id} was reset, and its chat is read-only."), "Attach the present Coordinator."));
    }
    if terminal.device.parent() != Some("/dev/pts".as_ref()) {
        return Err(invalid("The device is not a pseudo-terminal.", "Use `muster attach`."));
    }
    if let Some(why) = obstacle(draft, &id) {
        return Err(conflict(why, ""));
    }
    terminal.variables.retain(|name, value| Terminal::VARIABLES.contains(&name.as_str()) && value.len() < 200);
    let AgentRecord { agent, duty } = draft.edit_agent(&id);
    (agent.attachment, duty.terminal) = (Attachment::Attached, Some(terminal));
    let task = agent.task;
    if duty.runner.as_ref().is_some_and(|runner| runner.stop.is_none()) {
        agents::order_stop(draft, &id, Stop::ForNow);
    }
    if let Some(key) = task {
        draft.log(key, draft.who, ActivityKind::Worker, format!("Attached a terminal to {id}"));
    }
    Ok(Reply::Agent(id))
}

/// A usage limit is none, since the user can change the model there. Nor is the lack of a place: they are waiting.
fn obstacle(draft: &Draft, id: &AgentId) -> Option<String> {
    let AgentRecord { agent, duty } = draft.agent_record(id);
    if duty.session.is_none() {
        return Some(format!("{id} has no conversation yet. Attach it once it has answered a message."));
    }
    let gate = gates::team(draft).or_else(|| agents::paused_pipeline(draft, agent));
    gate.or_else(|| spending::cap_reached(draft, agent.task)).map(|waiting| waiting.why)
}

pub fn wait(agent: &Agent) -> Option<Waiting> {
    let why = || format!("{} is attached to a terminal. Quit there to let it go on.", agent.id);
    (agent.attachment == Attachment::Attached).then(|| gates::waiting(WaitingOn::User, why()))
}

/// Starts the terminal's launch once the headless one is gone.
pub fn advance(draft: &mut Draft, id: &AgentId) {
    if draft.duty(id).terminal.is_none() || draft.duty(id).runner.is_some() {
        return;
    }
    if let Some(why) = obstacle(draft, id) {
        return give_back(draft, id, Some(why));
    }
    agents::launch(draft, id);
    let duty = draft.duty_mut(id);
    if let Some(runner) = &mut duty.runner {
        runner.terminal = duty.terminal.take();
    }
}

pub fn ended(draft: &mut Draft, id: &AgentId, ending: &Ending, stop: Option<Stop>) {
    let why = match (ending, stop) {
        (_, Some(Stop::ForGood)) => Some(format!("{id} was stopped.")),
        (_, Some(Stop::ForNow)) | (Ending::OverBudget, _) => obstacle(draft, id).or(Some(format!("{id} was paused."))),
        (Ending::Unusable { why } | Ending::Failed { why }, _) => Some(why.clone()),
        (Ending::Completed, _) => None,
        _ => Some(format!("The runner of {id} was ended.")),
    };
    give_back(draft, id, why);
}

fn give_back(draft: &mut Draft, id: &AgentId, why: Option<String>) {
    let AgentRecord { agent, duty } = draft.edit_agent(id);
    (agent.attachment, duty.terminal) = (why.map_or(Attachment::Headless, |why| Attachment::Cut { why }), None);
}
