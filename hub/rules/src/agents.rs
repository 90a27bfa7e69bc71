//! Agents' lives: hiring one, starting and stopping its runner, and what it waits for.

use std::path::PathBuf;

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, Role, TaskKey, Who};

use crate::draft::{Draft, conflict, forbidden, invalid};
use crate::state::{AgentRecord, Duty, Runner, Stop};
use crate::{Reply, attach, gates, messaging, moves, pipeline, results, runs, spending, text};
use muster_config::Engine;

/// What a new agent is to do.
#[derive(Default)]
pub struct Assignment {
    pub title: String,
    /// Its first letter. A Coordinator has none.
    pub brief: String,
    pub attachment: Option<PathBuf>,
    pub edits: bool,
    pub tree: Option<String>,
    pub started_by: Option<Who>,
    pub seat: Option<Seat>,
}

/// The role's engine with a `(model, effort)` of one's own, or its second choice while the first is at a limit.
pub fn engine_for(draft: &Draft, role: &Role, own: (Option<&str>, Option<&str>)) -> Result<Engine, Refusal> {
    let Some(settings) = draft.settings.roles.get(role) else {
        let hint = format!("The roles are {}.", text::some_of(draft.settings.roles.keys()));
        return Err(invalid(format!("There is no role `{role}`."), hint));
    };
    let first = settings.engine.with(own.0, own.1)?;
    let is_limited = |engine: &Engine| draft.shared.limits.contains_key(&engine.harness);
    Ok(settings.on_limit.clone().filter(|second| is_limited(&first) && !is_limited(second)).unwrap_or(first))
}

pub fn spawn(draft: &mut Draft, role: Role, engine: Engine, task: Option<TaskKey>, assignment: Assignment) -> AgentId {
    let Assignment { title, brief, attachment, edits, tree, started_by, seat } = assignment;
    draft.shared.last_agent += 1;
    let id = AgentId::new(&role, draft.shared.last_agent);
    let Engine { harness, model, effort } = engine;
    let run = match task {
        Some(key) if seat.is_some() => Some(runs::open_for_task(draft, key)),
        Some(key) => {
            draft.task_mut(key).worker = Some(id.clone());
            let starter = started_by.clone().unwrap_or(Who::Hub);
            draft.log(key, &starter, ActivityKind::Worker, format!("Started {id} ({harness}, {model}, {effort})"));
            Some(runs::open_for_task(draft, key))
        }
        None => draft.info.open_run.clone().filter(|_| !role.is_coordinator()),
    };
    let duty = Duty { started_by, edits, tree, needs_board: role.is_coordinator(), ..Duty::default() };
    let agent = Agent {
        id: id.clone(),
        workspace: draft.workspace.clone(),
        role,
        task,
        run,
        title,
        harness,
        model,
        effort,
        folder: draft.info.path.clone(),
        state: AgentState::Asleep,
        waiting: None,
        prompts: Vec::new(),
        silent: false,
        attachment: Attachment::Headless,
        report: None,
        failure: None,
        usage: Usage::default(),
        started_at: draft.now,
        ended_at: None,
        archived: false,
        launch: 0,
        seat,
    };
    draft.add_agent(AgentRecord { agent, duty });
    if !brief.is_empty() {
        let brief = brief + &task.map(|key| runs::long_description_note(draft, key)).unwrap_or_default();
        messaging::wake(draft, &id, task, brief).attachment = attachment;
    }
    id
}

pub fn advance(draft: &mut Draft, id: &AgentId) {
    attach::advance(draft, id);
    let record = draft.agent_record(id);
    let waiting = match &record.duty.runner {
        Some(runner) if runner.stop.is_some() => None,
        Some(_) if must_suspend(draft, &record.agent) => {
            order_stop(draft, id, Stop::ForNow);
            None
        }
        Some(_) => wait_while_running(draft, record),
        None if record.has_waking_mail() => {
            let waiting = wait_to_start(draft, record);
            if waiting.is_none() {
                launch(draft, id);
            }
            waiting
        }
        None => None,
    };
    if draft.agent(id).waiting != waiting {
        draft.agent_mut(id).waiting = waiting;
    }
}

/// A worker that has reported is about to end, and stopping it could cut short its work on a late message.
fn must_suspend(draft: &Draft, agent: &Agent) -> bool {
    let is_ending =
        agent.report.is_some() && draft.duty(&agent.id).verdict.is_none() && agent.attachment != Attachment::Attached;
    let is_paused = draft.info.paused || paused_pipeline(draft, agent).is_some();
    !is_ending && (is_paused || spending::cap_reached(draft, agent.task).is_some())
}

pub fn paused_pipeline(draft: &Draft, agent: &Agent) -> Option<Waiting> {
    let is_at_work = agent.seat.is_some() && draft.duty(&agent.id).verdict.is_none();
    agent.task.filter(|_| is_at_work).and_then(|key| pipeline::paused(draft.task(key)))
}

fn wait_while_running(draft: &Draft, record: &AgentRecord) -> Option<Waiting> {
    let AgentRecord { agent, duty } = record;
    let id = &agent.id;
    if let Some(waiting) = attach::wait(agent) {
        return Some(waiting);
    }
    if let Some(prompt) = agent.prompts.first() {
        let why = format!("{id} asks: {}\nAnswer with `muster inbox`.", text::shorten(&prompt.ask.to_string(), 500));
        return Some(gates::for_user(why, Remedy::Answer));
    }
    let choices = format!("`muster say --to {id} TEXT` steers it; `muster workers stop {id}` stops it.");
    let is_interrupted = duty.runner.as_ref().is_some_and(|runner| runner.interrupted);
    if is_interrupted && !agent.role.is_coordinator() && !record.has_waking_mail() {
        return Some(gates::waiting(WaitingOn::User, format!("{id} was interrupted. {choices}")));
    }
    if agent.silent && (agent.seat.is_none() || duty.verdict.is_some()) {
        let why = format!("{id} has long been silent, with no CPU use or file change. {choices}");
        return Some(gates::waiting(WaitingOn::User, why));
    }
    needs_place(draft, record).then(|| gates::no_place(draft))
}

fn wait_to_start(draft: &Draft, record: &AgentRecord) -> Option<Waiting> {
    let AgentRecord { agent, duty } = record;
    if let Some(trouble) = &duty.trouble {
        return Some(gates::for_user(
            format!("{trouble}\n`muster start` or a message tries again."),
            Remedy::StartTeam,
        ));
    }
    let is_unprepared = duty.verdict.is_none() && agent.task.is_some_and(|key| !draft.progress(key).prepared);
    gates::agent(draft, &agent.harness, agent.task)
        .or_else(|| paused_pipeline(draft, agent))
        .or_else(|| is_unprepared.then(|| gates::waiting(WaitingOn::Task, "Its worktree is not ready yet.")))
        .or_else(|| needs_place(draft, record).then(|| gates::no_place(draft)))
        .or_else(|| gates::no_free_worker(draft).filter(|_| !agent.role.is_coordinator() && agent.seat.is_none()))
}

/// One of the flow's workers, whose task gave up its place while it waited for the user.
fn needs_place(draft: &Draft, AgentRecord { agent, duty }: &AgentRecord) -> bool {
    let is_placeless = |key| draft.task(key).column.counts_toward_wip() && !draft.progress(key).has_place;
    duty.started_by.is_none() && duty.verdict.is_none() && agent.task.is_some_and(is_placeless)
}

/// Whether a place is all that the agent waits for.
pub fn lacks_place(draft: &Draft, id: &AgentId) -> bool {
    let record = draft.agent_record(id);
    needs_place(draft, record) && record.agent.waiting.as_ref().is_some_and(|waiting| waiting.on == WaitingOn::Place)
}

pub fn launch(draft: &mut Draft, id: &AgentId) {
    let task = draft.agent(id).task;
    let mut budget = spending::budget(draft, task);
    if draft.info.setup.shown.scout.as_ref() == Some(id) {
        budget.cost = budget.cost.into_iter().chain(draft.settings.team.max_task_cost).reduce(f64::min);
    }
    let folder = task.and_then(|key| draft.task(key).worktree.clone()).unwrap_or_else(|| draft.info.path.clone());
    let AgentRecord { agent, duty } = draft.edit_agent(id);
    agent.launch += 1;
    (agent.state, agent.folder) = (AgentState::Starting, folder);
    duty.runner = Some(Runner { budget, ..Runner::default() });
}

pub fn order_stop(draft: &mut Draft, id: &AgentId, stop: Stop) {
    let AgentRecord { agent, duty } = draft.edit_agent(id);
    agent.prompts.clear();
    if let Some(runner) = &mut duty.runner {
        runner.stop = Some(stop);
    }
}

/// The same conversation goes on under a new runner, with the settings as they are then.
pub fn relaunch(draft: &mut Draft, id: &AgentId) {
    if draft.duty(id).runner.as_ref().is_some_and(|runner| runner.stop.is_none()) && draft.agent(id).report.is_none() {
        order_stop(draft, id, Stop::ForNow);
    }
}

/// Ends an agent's work for good. What it has written stays.
pub fn dismiss(draft: &mut Draft, id: &AgentId) {
    draft.duty_mut(id).mailbox.clear();
    if draft.duty(id).runner.is_some() {
        order_stop(draft, id, Stop::ForGood);
    } else if draft.duty(id).verdict.is_none() {
        results::conclude(draft, id, results::End::Dismissed);
    }
}

pub fn stop_on_request(draft: &mut Draft, id: AgentId) -> Result<Reply, Refusal> {
    let is_coordinator = draft.find_agent(&id)?.role.is_coordinator();
    let record = draft.agent_record(&id);
    if *draft.who != Who::User && !matches!(record.duty.started_by, Some(Who::Agent(_))) {
        return Err(forbidden(format!("No Coordinator started {id}."), "Ask the user to stop it."));
    }
    if record.agent.state.is_over() && !record.has_waking_mail() {
        return Err(conflict(format!("{id} is not running."), "See `muster workers`."));
    }
    let is_flows_own = record.duty.started_by.is_none() && record.duty.verdict.is_none();
    match record.agent.task {
        Some(key) if is_flows_own && draft.find_task(key).is_ok_and(|task| task.merged.is_none()) => {
            moves::stop(draft, key)?;
        }
        _ if is_coordinator && !record.agent.archived => {
            draft.duty_mut(&id).mailbox.iter_mut().for_each(|mail| mail.wakes = false);
            order_stop(draft, &id, Stop::ForGood);
        }
        _ => dismiss(draft, &id),
    }
    Ok(Reply::Agent(id))
}

pub fn interrupt(draft: &mut Draft, id: AgentId) -> Result<Reply, Refusal> {
    let is_at_work = matches!(draft.find_agent(&id)?.state, AgentState::Starting | AgentState::Working);
    if draft.agent(&id).attachment == Attachment::Attached {
        return Err(conflict(format!("{id} is attached to a terminal."), "Interrupt it there."));
    }
    match draft.duty_mut(&id).runner.as_mut().filter(|_| is_at_work) {
        Some(runner) => (runner.interrupts, runner.interrupted) = (runner.interrupts + 1, true),
        None => return Err(conflict(format!("{id} is not in the middle of a turn."), "See `muster workers`.")),
    }
    Ok(Reply::Agent(id))
}
