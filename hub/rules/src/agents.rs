//! Making an agent, and starting and stopping its runner.

use muster_config::Engine;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, Role, TaskKey, Who, cli};

use crate::briefs::Assignment;
use crate::gates::Step;
use crate::placement::{self, Site};
use crate::refusals::{conflict, invalid};
use crate::state::{AgentRecord, Runner, Runtime, Stop, TaskRecord};
use crate::transaction::Transaction;
use crate::{Reply, gates, mailbox, runs, spending, text};

/// The role's engine with a `(model, effort)` of one's own, or its second choice while the first is at a limit.
pub fn engine_for(tx: &Transaction, role: &Role, own: (Option<&str>, Option<&str>)) -> Result<Engine, Refusal> {
    let Some(settings) = tx.settings.roles.get(role) else {
        let hint = format!("The roles are {}.", text::some_of(tx.settings.roles.keys()));
        return Err(invalid(format!("There is no role `{role}`."), hint));
    };
    let first = settings.engine.with(own.0, own.1)?;
    let is_limited = |engine: &Engine| placement::limit(tx, role, &engine.harness, &engine.model).is_some();
    Ok(settings.on_limit.clone().filter(|second| is_limited(&first) && !is_limited(second)).unwrap_or(first))
}

/// How an agent's work ended.
pub enum End {
    Reported,
    Failed(String),
    /// Only the user can mend the cause.
    Unusable(String),
    /// Through no fault of its own, so it costs no attempt.
    CutOff {
        last_words: String,
    },
    Stopped,
}

/// Starts one of the flow's own workers, if no gate holds it.
pub fn start_worker(tx: &mut Transaction, key: TaskKey, role: Role, brief: fn(&TaskRecord) -> Assignment) -> Step {
    let record = tx.task_record(key);
    let task = &record.task;
    let own_choice = if role == Role::coder() { (task.model.as_deref(), task.effort.as_deref()) } else { (None, None) };
    let engine = match engine_for(tx, &role, own_choice) {
        Ok(engine) => engine,
        Err(refusal) => return Step::Waits(Wait::Misconfigured { why: refusal.to_string() }),
    };
    if let Some(wait) = gates::agent(tx, &role, &engine.harness, &engine.model, Some(key)) {
        return Step::Waits(wait);
    }
    if task.column.counts_toward_wip() && !record.progress.has_wip_slot {
        return Step::WantsWipSlot;
    }
    if let Some(wait) = gates::worker_limit(tx) {
        return Step::Waits(wait);
    }
    let assignment = brief(record);
    spawn(tx, role, engine, Some(key), assignment);
    tx.progress_mut(key).notes.resume_brief.clear();
    Step::Busy
}

pub fn spawn(
    tx: &mut Transaction,
    role: Role,
    engine: Engine,
    task: Option<TaskKey>,
    assignment: Assignment,
) -> AgentId {
    let Assignment { title, brief, attachment, edits, tree, started_by, seat } = assignment;
    tx.shared.last_agent += 1;
    let id = AgentId::new(&role, tx.shared.last_agent);
    let Engine { harness, model, effort } = engine;
    let run = match task {
        Some(key) if seat.is_some() => Some(runs::open_for_task(tx, key)),
        Some(key) => {
            tx.task_mut(key).worker = Some(id.clone());
            let starter = started_by.clone().unwrap_or(Who::Hub);
            tx.log(key, &starter, ActivityKind::Worker, format!("Started {id} ({harness}, {model}, {effort})"));
            Some(runs::open_for_task(tx, key))
        }
        None => tx.info.open_run.clone().filter(|_| !role.is_coordinator()),
    };
    let runtime = Runtime { started_by, edits, tree, needs_board: role.is_coordinator(), ..Runtime::default() };
    let agent = Agent {
        id: id.clone(),
        workspace: tx.workspace.clone(),
        role,
        task,
        run,
        title,
        harness,
        model,
        effort,
        folder: tx.info.path.clone(),
        state: AgentState::Asleep,
        waiting: None,
        prompts: Vec::new(),
        silent: false,
        attachment: Attachment::Headless,
        report: None,
        failure: None,
        usage: Usage::default(),
        started_at: tx.now,
        ended_at: None,
        archived: false,
        launch: 0,
        seat,
        machine: None,
    };
    tx.add_agent(AgentRecord { agent, runtime });
    if !brief.is_empty() {
        let brief = brief + &task.map(|key| runs::long_description_note(tx, key)).unwrap_or_default();
        mailbox::wake(tx, &id, task, brief).attachment = attachment;
    }
    id
}

pub fn launch(tx: &mut Transaction, id: &AgentId, site: Site) {
    if let Some(key) = placement::task_of(tx.agent_record(id)) {
        placement::take_slot(tx, key, &site);
    }
    let task = tx.agent(id).task;
    let budget = spending::budget(tx, id, Usage::default());
    let folder = task.and_then(|key| tx.task(key).worktree.clone()).unwrap_or_else(|| tx.info.path.clone());
    let AgentRecord { agent, runtime } = tx.edit_agent(id);
    agent.launch += 1;
    (agent.state, agent.folder, agent.machine) = (AgentState::Starting, folder, site);
    runtime.runner = Some(Runner { budget, ..Runner::default() });
}

pub fn order_stop(tx: &mut Transaction, id: &AgentId, stop: Stop) {
    let AgentRecord { agent, runtime } = tx.edit_agent(id);
    agent.prompts.clear();
    if let Some(runner) = &mut runtime.runner {
        runner.stop = Some(stop);
    }
}

/// The same conversation goes on under a new runner, with the settings as they are then.
pub fn relaunch(tx: &mut Transaction, id: &AgentId) {
    if tx.runtime(id).runner.as_ref().is_some_and(|runner| runner.stop.is_none()) && tx.agent(id).report.is_none() {
        order_stop(tx, id, Stop::ForNow);
    }
}

/// Ends an agent's work for good. What it has written stays.
pub fn stop(tx: &mut Transaction, id: &AgentId) {
    // What a Coordinator has not read goes to the next one.
    if !tx.agent(id).role.is_coordinator() {
        tx.runtime_mut(id).mailbox.clear();
    }
    if tx.runtime(id).runner.is_some() {
        order_stop(tx, id, Stop::ForGood);
    } else if tx.runtime(id).verdict.is_none() {
        tx.stopped.insert(id.clone());
    }
}

pub fn interrupt(tx: &mut Transaction, id: AgentId) -> Result<Reply, Refusal> {
    let is_at_work = matches!(tx.find_agent(&id)?.state, AgentState::Starting | AgentState::Working);
    if tx.agent(&id).attachment == Attachment::Attached {
        return Err(conflict(format!("{id} is attached to a terminal."), "Interrupt it there."));
    }
    match tx.runtime_mut(&id).runner.as_mut().filter(|_| is_at_work) {
        Some(runner) => (runner.interrupts, runner.interrupted) = (runner.interrupts + 1, true),
        None => return Err(conflict(format!("{id} is not in the middle of a turn."), cli("See `muster workers`."))),
    }
    Ok(Reply::Agent(id))
}

/// Whether it has been stopped for good, and its work has yet to be ended.
pub fn is_leaving(tx: &Transaction, id: &AgentId) -> bool {
    tx.stopped.contains(id) || tx.runtime(id).runner.as_ref().is_some_and(|runner| runner.stop == Some(Stop::ForGood))
}
