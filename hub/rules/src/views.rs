//! The state as others are shown it.

use muster_config::Settings;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, Role, TaskKey, Who, WorkspaceId};

use crate::state::{AgentRecord, Shared, State, Team, TeamInfo};
use crate::{Context, gates, messaging, pipeline, setup};

/// Keeps a runner's orders well inside one bus message.
const MAX_DELIVERY_BYTES: usize = 400_000;

pub fn team<'a>(state: &'a State, id: &WorkspaceId) -> Result<&'a Team, Refusal> {
    state.teams.get(id).ok_or_else(|| {
        let hint = "`muster start DIR` gives a folder's workspace id.";
        Refusal::new(Code::NotFound, format!("There is no workspace `{id}`."), hint)
    })
}

pub fn no_task(key: TaskKey) -> Refusal {
    Refusal::new(Code::NotFound, format!("There is no task {key} in this workspace."), "See `muster task list --all`.")
}

pub fn deleted(key: TaskKey) -> Refusal {
    Refusal::new(Code::NotFound, format!("{key} was deleted."), format!("`muster task restore {key}` brings it back."))
}

pub fn no_agent(id: &AgentId) -> Refusal {
    Refusal::new(Code::NotFound, format!("There is no agent {id} in this workspace."), "See `muster workers --all`.")
}

pub fn untrusted(info: &TeamInfo, settings: &Settings) -> Vec<String> {
    let new = settings.needs_trust.iter().filter(|line| !info.trusted.contains(line)).cloned();
    new.chain(info.trusted.iter().filter_map(|line| lifted(line, settings))).collect()
}

/// A trusted line that held agents back and is gone widens their permissions, just as a new line can.
pub fn lifted(trusted: &str, settings: &Settings) -> Option<String> {
    let key = trusted.split(" = ").next()?;
    let restricts = key.ends_with("permission_mode") || key.ends_with("disallowed_tools");
    let is_gone = !settings.needs_trust.iter().any(|line| line.split(" = ").next() == Some(key));
    (restricts && is_gone).then(|| format!("no longer {trusted}"))
}

pub fn workspace(shared: &Shared, id: &WorkspaceId, team: &Team, context: &Context) -> Workspace {
    let info = &team.info;
    let last_task = team.tasks.values().rev().map(|record| &record.task).find(|task| !task.deleted);
    Workspace {
        id: id.clone(),
        name: info.path.file_name().unwrap_or(info.path.as_os_str()).to_string_lossy().into_owned(),
        path: info.path.clone(),
        coordinator: info.coordinator.clone(),
        paused: info.paused,
        pinned: info.pinned,
        opened_at: info.opened_at,
        missing: false,
        last_task: last_task.map(|task| TaskLine { key: task.key, title: task.title.clone(), column: task.column }),
        today: shared.spending_on(context.now.date()).usage,
        limits: shared.limits.values().cloned().collect(),
        warnings: context.settings.warnings.clone(),
        untrusted: untrusted(info, context.settings),
        setup: info.setup.shown.clone(),
        removed: info.removed,
    }
}

pub fn orders(AgentRecord { agent, duty }: &AgentRecord) -> Orders {
    let Some(runner) = &duty.runner else {
        return Orders { launch: agent.launch, stop: true, ..Orders::default() };
    };
    let mut orders = Orders {
        launch: agent.launch,
        interrupts: runner.interrupts,
        reported: agent.report.is_some() && duty.verdict.is_none(),
        signalled: runner.signalled,
        stop: runner.stop.is_some(),
        ..Orders::default()
    };
    // What would set it going again is held back until its task has a place.
    if orders.stop || agent.waiting.as_ref().is_some_and(|waiting| waiting.on == WaitingOn::Place) {
        return orders;
    }
    orders.answers = runner.answers.clone();
    let due = duty.mailbox.iter().rposition(|mail| mail.wakes).map_or(0, |last| last + 1);
    let mut bytes = 0;
    for delivery in duty.mailbox[..due].iter().map(messaging::delivery) {
        bytes += delivery.text.len();
        if bytes > MAX_DELIVERY_BYTES && !orders.letters.is_empty() {
            break;
        }
        orders.letters.push(delivery);
    }
    orders
}

pub fn runner_intent(
    team: &Team,
    AgentRecord { agent, duty }: &AgentRecord,
    settings: &Settings,
) -> Option<RunnerIntent> {
    let runner = duty.runner.as_ref()?;
    let (mode, access) = match duty.verdict {
        _ if agent.role.is_coordinator() => {
            (Mode::Conversation { listen_secs: settings.timeouts.listen.as_secs() }, Access::Read)
        }
        // Its worktree may be under review or in another worker's hands by now.
        Some(_) => (Mode::Reply, Access::Read),
        None if duty.edits => (Mode::Job, Access::Edit),
        None if agent.role == Role::scout() => (Mode::Job, Access::Read),
        // With a shell it could void a task's findings or its OK for the Coordinator, by touching a file.
        None if agent.task.is_some() && matches!(duty.started_by, Some(Who::Agent(_))) => (Mode::Job, Access::Read),
        None => (Mode::Job, Access::Inspect),
    };
    Some(RunnerIntent {
        agent: agent.clone(),
        root: team.info.path.clone(),
        mode,
        access,
        resume: duty.session.clone(),
        budget: runner.budget,
        port: agent.task.and_then(|key| team.tasks[&key].task.port),
        terminal: runner.terminal.clone(),
        process: runner.process,
        slot: agent.task.and_then(|key| pipeline::terms(&team.tasks[&key], &agent.id)),
        package: agent.task.map(|key| team.tasks[&key].task.package.clone()).unwrap_or_default(),
        wants_copy: access == Access::Inspect && agent.role == Role::reviewer() && duty.tree.is_some(),
    })
}

/// Everything in one workspace that waits for the user.
pub fn inbox(id: &WorkspaceId, team: &Team) -> Vec<InboxItem> {
    let for_user = |waiting: &Option<Waiting>| waiting.clone().filter(|waiting| waiting.on == WaitingOn::User);
    let item = |name: String, title: &str, waiting: &Waiting| InboxItem {
        id: name,
        workspace: id.clone(),
        task: None,
        agent: None,
        title: title.to_owned(),
        why: waiting.why.clone(),
        remedy: waiting.remedy,
        prompt: None,
    };
    let mut items = Vec::new();
    if let Some(why) = setup::proposal_text(&team.info.setup.shown) {
        items.push(item(format!("{id}/setup"), setup::PROPOSAL_TITLE, &gates::for_user(why, Remedy::AcceptSetup)));
    }
    for agent in team.live_agents.iter().map(|agent| &team.agents[agent].agent) {
        let Some(waiting) = for_user(&agent.waiting) else { continue };
        let own = InboxItem {
            task: agent.task,
            agent: Some(agent.id.clone()),
            ..item(agent.id.to_string(), &agent.title, &waiting)
        };
        let prompted =
            |prompt: &Prompt| InboxItem { why: prompt.ask.to_string(), prompt: Some(prompt.clone()), ..own.clone() };
        items.extend(agent.prompts.iter().map(prompted));
        let has_task = agent.task.is_some_and(|key| team.tasks[&key].task.workers().any(|id| *id == agent.id));
        if agent.prompts.is_empty() && !has_task {
            items.push(own);
        }
    }
    for task in team.live_tasks.iter().map(|key| &team.tasks[key].task) {
        if let Some(waiting) = for_user(&task.waiting).filter(|waiting| waiting.remedy != Some(Remedy::Answer)) {
            let name = format!("{id}/{}", task.key);
            items.push(InboxItem {
                task: Some(task.key),
                agent: task.worker.clone(),
                ..item(name, &task.title, &waiting)
            });
        }
    }
    items
}
