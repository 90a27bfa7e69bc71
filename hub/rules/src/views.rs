//! The state as others are shown it.

use muster_config::Settings;
use muster_protocol::messages::*;
use muster_protocol::{Code, MachineId, Refusal, Role, WorkspaceId, cli};

use crate::rounds;
use crate::state::{AgentKind, AgentRecord, Shared, State, TaskRecord, Team};
use crate::{Context, mailbox, pipeline, setup, trust};

/// Keeps a runner's orders well inside one bus message.
const MAX_DELIVERY_BYTES: usize = 400_000;

pub use crate::refusals::{deleted, no_agent, no_task};

pub fn team<'a>(state: &'a State, id: &WorkspaceId) -> Result<&'a Team, Refusal> {
    state.teams.get(id).ok_or_else(|| {
        let hint = cli("`muster start DIR` gives a folder's workspace id.");
        Refusal::new(Code::NotFound, format!("There is no workspace `{id}`."), hint)
    })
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
        away: info.away.clone(),
        pinned: info.pinned,
        opened_at: info.opened_at,
        missing: false,
        last_task: last_task.map(line),
        today: shared.spending_at(&context.now).usage,
        limits: shared.limits.values().cloned().collect(),
        warnings: context.settings.warnings.clone(),
        untrusted: trust::untrusted(info, context.settings),
        setup: info.setup.shown.clone(),
        removed: info.removed,
    }
}

pub fn orders(AgentRecord { agent, runtime }: &AgentRecord) -> Orders {
    let Some(runner) = &runtime.runner else {
        return Orders { launch: agent.launch, stop: true, ..Orders::default() };
    };
    let mut orders = Orders {
        launch: agent.launch,
        interrupts: runner.interrupts,
        reported: agent.report.is_some() && runtime.verdict.is_none(),
        signalled: runner.signalled,
        stop: runner.stop.is_some(),
        budget: Some(runner.budget),
        ..Orders::default()
    };
    // Messages and answers would set the agent going, so they wait until its task has a WIP slot.
    if orders.stop || agent.waiting.as_ref().is_some_and(|waiting| waiting.on == WaitingOn::Place) {
        return orders;
    }
    orders.answers = runner.answers.clone();
    let due = runtime.mailbox.iter().rposition(|queued| queued.wakes).map_or(0, |last| last + 1);
    let mut bytes = 0;
    for for_model in runtime.mailbox[..due].iter().map(mailbox::for_model) {
        bytes += for_model.text.len();
        if bytes > MAX_DELIVERY_BYTES && !orders.messages.is_empty() {
            break;
        }
        orders.messages.push(for_model);
    }
    orders
}

pub fn runner_intent(team: &Team, record: &AgentRecord, settings: &Settings) -> Option<RunnerIntent> {
    let AgentRecord { agent, runtime } = record;
    let runner = runtime.runner.as_ref()?;
    let (mode, access) = match runtime.verdict {
        _ if agent.role.is_coordinator() => {
            (Mode::Conversation { listen_secs: settings.timeouts.listen.as_secs() }, Access::Read)
        }
        // Its worktree may be under review or in another worker's hands by now.
        Some(_) => (Mode::Reply, Access::Read),
        None if runtime.edits => (Mode::Job, Access::Edit),
        None if agent.role == Role::scout() => (Mode::Job, Access::Read),
        // With a shell it could void a task's findings or its OK for the Coordinator, by touching a file.
        None if agent.task.is_some() && record.kind() == AgentKind::StartedByCoordinator => (Mode::Job, Access::Read),
        None => (Mode::Job, Access::Inspect),
    };
    Some(RunnerIntent {
        agent: agent.clone(),
        root: team.info.path.clone(),
        mode,
        access,
        resume: runtime.session.clone(),
        budget: runner.budget,
        port: agent.task.and_then(|key| team.tasks[&key].task.port),
        terminal: runner.terminal.clone(),
        process: runner.process,
        slot: agent.task.and_then(|key| pipeline::terms(&team.tasks[&key], &agent.id)),
        package: agent.task.map(|key| team.tasks[&key].task.package.clone()).unwrap_or_default(),
        may_lack_set_up: agent.task.is_some_and(|key| team.tasks[&key].progress.environment.may_lack_set_up),
        is_stopped: runner.stop.is_some(),
        wants_copy: access == Access::Inspect && agent.role == Role::reviewer() && runtime.tree.is_some(),
    })
}

/// The tasks that hold a slot on another machine.
pub fn placed(state: &State) -> Vec<(MachineId, PlacedTask)> {
    let live = state.teams.iter().flat_map(|(id, team)| team.live_tasks.iter().map(move |key| (id, &*team.tasks[key])));
    let placed = live.filter(|(_, record)| record.progress.holds_slot).filter_map(|(id, TaskRecord { task, .. })| {
        Some((task.machine.clone()?, PlacedTask { workspace: id.clone(), key: task.key, title: task.title.clone() }))
    });
    placed.collect()
}

/// Everything in one workspace that waits for the user.
pub fn inbox(id: &WorkspaceId, team: &Team) -> Vec<InboxItem> {
    let for_user = |waiting: &Option<Waiting>| waiting.clone().filter(|waiting| waiting.on == WaitingOn::User);
    let item = |name, title: &str, waiting: &Waiting| inbox_item(id, name, title, waiting);
    let mut items = Vec::new();
    if let Some(wait) = setup::proposal(&team.info.setup.shown) {
        items.push(item(format!("{id}/setup"), setup::PROPOSAL_TITLE, &Waiting::new(wait, None)));
    }
    if rounds::are_used_up(&team.info) {
        let waiting = Waiting::new(Wait::CoordinatorLooping, None);
        items.push(InboxItem {
            agent: team.info.coordinator.clone(),
            ..item(format!("{id}/rounds"), rounds::TITLE, &waiting)
        });
    }
    for agent in team.live_agents.iter().map(|agent| &team.agents[agent].agent) {
        let Some(waiting) = for_user(&agent.waiting) else { continue };
        let own = InboxItem {
            task: agent.task,
            agent: Some(agent.id.clone()),
            ..item(agent.id.to_string(), &agent.title, &waiting)
        };
        let prompted = |prompt: &Prompt| InboxItem {
            why: prompt.ask.to_string(),
            cause: Wait::Prompt { agent: agent.id.clone(), ask: prompt.ask.clone() },
            prompt: Some(prompt.clone()),
            ..own.clone()
        };
        items.extend(agent.prompts.iter().map(prompted));
        let has_task = agent.task.is_some_and(|key| team.tasks[&key].task.workers().any(|id| *id == agent.id));
        if agent.prompts.is_empty() && !has_task {
            items.push(own);
        }
    }
    for TaskRecord { task, progress } in team.live_tasks.union(&team.queue.parked).map(|key| &*team.tasks[key]) {
        if let Some(waiting) = for_user(&task.waiting).filter(|waiting| waiting.remedy != Some(Remedy::Answer)) {
            let name = InboxItem::id_of(id, task.key);
            items.push(InboxItem {
                task: Some(task.key),
                agent: task.worker.clone(),
                note: progress
                    .caveat
                    .clone()
                    .filter(|_| progress.needs_own_approval || progress.stall.auto_fix.has_stopped),
                ..item(name, &task.title, &waiting)
            });
        }
    }
    for item in &mut items {
        let Some(TaskRecord { task, progress }) = item.task.map(|key| &*team.tasks[&key]) else { continue };
        item.since = progress.announced_at.max(Some(task.moved_at));
        item.size = task.change.as_ref().filter(|change| !change.is_empty()).map(Change::size);
        item.has_conflict = !task.conflicts.is_empty() || !progress.notes.resolving.is_empty();
    }
    items
}

/// Newest first.
pub fn search<'a>(team: &'a Team, words: &str) -> impl Iterator<Item = TaskLine> + use<'a> {
    const MAX_HITS: usize = 50;
    let words = words.to_lowercase();
    let matches = move |task: &&Task| {
        let text = format!("{} {} {} {}", task.key, task.title, task.description, task.details).to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    let tasks = team.tasks.values().rev().map(|record| &record.task).filter(|task| !task.deleted);
    tasks.filter(matches).take(MAX_HITS).map(line)
}

fn line(task: &Task) -> TaskLine {
    TaskLine { key: task.key, title: task.title.clone(), column: task.column }
}

pub fn inbox_item(id: &WorkspaceId, name: String, title: &str, waiting: &Waiting) -> InboxItem {
    InboxItem {
        id: name,
        workspace: id.clone(),
        task: None,
        agent: None,
        title: title.to_owned(),
        why: waiting.why.clone(),
        cause: waiting.cause.clone(),
        note: None,
        remedy: waiting.remedy,
        prompt: None,
        since: None,
        size: None,
        has_conflict: false,
    }
}
