//! One workspace as a decision is changing it. The state underneath is untouched, so a refusal leaves no trace.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use muster_config::Settings;
use muster_protocol::messages::{Activity, ActivityKind, Agent, Fact, Run, Task};
use muster_protocol::{AgentId, MachineId, Refusal, TaskKey, Who, WorkspaceId};

use crate::state::*;
use crate::{Context, Decision, Reply, refusals};

const MAX_NOTICES: usize = 10;

pub struct Transaction<'a> {
    pub workspace: &'a WorkspaceId,
    /// A paired device counts as the user here.
    pub who: &'a Who,
    pub sender: &'a Who,
    pub now: Timestamp,
    pub settings: &'a Settings,
    pub context: &'a Context<'a>,
    pub before: &'a Team,
    state: &'a State,
    pub shared: Shared,
    pub info: TeamInfo,
    pub counters: Counters,
    tasks: BTreeMap<TaskKey, TaskRecord>,
    agents: BTreeMap<AgentId, AgentRecord>,
    runs: BTreeMap<String, Run>,
    /// Agents that were stopped while they had no runner. `reconcile` ends their work.
    pub stopped: BTreeSet<AgentId>,
    /// Counts edits, so that `reconcile` knows when nothing more follows.
    pub edits: u64,
    pub events: Vec<Event>,
    pub announcements: Vec<Fact>,
}

impl<'a> Transaction<'a> {
    pub fn new(
        state: &'a State,
        workspace: &'a WorkspaceId,
        team: &'a Team,
        who: &'a Who,
        context: &'a Context<'a>,
    ) -> Self {
        Self {
            workspace,
            who: if who.is_person() { &Who::User } else { who },
            sender: who,
            now: context.now.timestamp(),
            settings: context.settings,
            context,
            before: team,
            state,
            shared: state.shared.clone(),
            info: team.info.clone(),
            counters: team.counters,
            tasks: BTreeMap::new(),
            agents: BTreeMap::new(),
            runs: BTreeMap::new(),
            stopped: BTreeSet::new(),
            edits: 0,
            events: Vec::new(),
            announcements: Vec::new(),
        }
    }

    /// For a key from outside. The accessors below are for keys that are known to exist.
    pub fn find_task(&self, key: TaskKey) -> Result<&Task, Refusal> {
        let task = self.find_even_deleted(key)?;
        if task.deleted { Err(refusals::deleted(key)) } else { Ok(task) }
    }

    pub fn find_even_deleted(&self, key: TaskKey) -> Result<&Task, Refusal> {
        let record = self.tasks.get(&key).or_else(|| self.before.tasks.get(&key).map(Box::as_ref));
        record.map(|record| &record.task).ok_or_else(|| refusals::no_task(key))
    }

    pub fn find_agent(&self, id: &AgentId) -> Result<&Agent, Refusal> {
        let record = self.agents.get(id).or_else(|| self.before.agents.get(id));
        record.map(|record| &record.agent).ok_or_else(|| refusals::no_agent(id))
    }

    pub fn task_record(&self, key: TaskKey) -> &TaskRecord {
        self.tasks.get(&key).unwrap_or_else(|| &self.before.tasks[&key])
    }

    pub fn task(&self, key: TaskKey) -> &Task {
        &self.task_record(key).task
    }

    pub fn progress(&self, key: TaskKey) -> &Progress {
        &self.task_record(key).progress
    }

    pub fn edit_task(&mut self, key: TaskKey) -> &mut TaskRecord {
        self.edits += 1;
        self.tasks.entry(key).or_insert_with(|| TaskRecord::clone(&self.before.tasks[&key]))
    }

    pub fn task_mut(&mut self, key: TaskKey) -> &mut Task {
        &mut self.edit_task(key).task
    }

    pub fn progress_mut(&mut self, key: TaskKey) -> &mut Progress {
        &mut self.edit_task(key).progress
    }

    pub fn add_task(&mut self, task: Task) {
        self.tasks.insert(task.key, TaskRecord { task, progress: Progress::default() });
    }

    /// The tasks that the flow may have something to do for.
    pub fn live_tasks(&self) -> BTreeSet<TaskKey> {
        self.before.live_tasks.iter().chain(self.tasks.keys()).copied().collect()
    }

    /// The machine of each task that holds a slot, in any workspace, less this workspace's task `except`.
    pub fn slot_holders(&self, except: Option<TaskKey>) -> Vec<&Option<MachineId>> {
        let teams = self.state.teams.iter().filter(|(id, _)| *id != self.workspace);
        let others = teams.flat_map(|(_, team)| team.live_tasks.iter().map(|key| &*team.tasks[key]));
        let own = self.live_tasks().into_iter().filter(|key| Some(*key) != except).map(|key| self.task_record(key));
        own.chain(others).filter(|record| record.progress.holds_slot).map(|record| &record.task.machine).collect()
    }

    /// The live tasks and the parked ones. This walks the whole queue.
    pub fn tasks_under_way(&self) -> BTreeSet<TaskKey> {
        self.live_tasks().into_iter().chain(self.before.queue.parked.iter().copied()).collect()
    }

    /// The tasks that this decision has added, moved, deleted or restored.
    pub fn moved_tasks(&self) -> impl Iterator<Item = &Task> {
        let standing = |task: &Task| (task.column, task.moved_at, task.deleted);
        let tasks = self.tasks.values().map(|record| &record.task);
        tasks.filter(move |task| {
            self.before.tasks.get(&task.key).is_none_or(|was| standing(&was.task) != standing(task))
        })
    }

    /// Every task on the board, by key. This walks them all.
    pub fn board(&self) -> impl Iterator<Item = &Task> {
        (1..=self.counters.key).map(|key| self.task(TaskKey(key))).filter(|task| !task.deleted && !task.archived)
    }

    pub fn agent_record(&self, id: &AgentId) -> &AgentRecord {
        self.agents.get(id).unwrap_or_else(|| &self.before.agents[id])
    }

    pub fn agent(&self, id: &AgentId) -> &Agent {
        &self.agent_record(id).agent
    }

    pub fn runtime(&self, id: &AgentId) -> &Runtime {
        &self.agent_record(id).runtime
    }

    pub fn edit_agent(&mut self, id: &AgentId) -> &mut AgentRecord {
        self.edits += 1;
        self.agents.entry(id.clone()).or_insert_with(|| self.before.agents[id].clone())
    }

    pub fn agent_mut(&mut self, id: &AgentId) -> &mut Agent {
        &mut self.edit_agent(id).agent
    }

    pub fn runtime_mut(&mut self, id: &AgentId) -> &mut Runtime {
        &mut self.edit_agent(id).runtime
    }

    pub fn add_agent(&mut self, record: AgentRecord) {
        self.agents.insert(record.agent.id.clone(), record);
    }

    pub fn live_agents(&self) -> BTreeSet<AgentId> {
        self.before.live_agents.iter().chain(self.agents.keys()).cloned().collect()
    }

    pub fn agents_of_run(&self, run: &str) -> BTreeSet<AgentId> {
        let known = self.before.agents_by_run.get(run).into_iter().flatten().chain(self.agents.keys());
        known.filter(|id| self.agent(id).run.as_deref() == Some(run)).cloned().collect()
    }

    pub fn run(&self, id: &str) -> Option<&Run> {
        self.runs.get(id).or_else(|| self.before.runs.get(id))
    }

    pub fn save_run(&mut self, run: Run) {
        self.runs.insert(run.id.clone(), run);
    }

    pub fn log(&mut self, key: TaskKey, who: &Who, kind: ActivityKind, text: impl Into<String>) {
        let who = if *who == Who::User && self.sender.is_person() { self.sender } else { who };
        let activity = Activity { at: self.now, who: who.clone(), kind, text: text.into() };
        self.events.push(Event::Logged { key, activity });
    }

    /// Shows `text` on the task, and logs it.
    pub fn notice(&mut self, key: TaskKey, text: String) {
        self.log(key, &Who::Hub, ActivityKind::Note, &text);
        let notices = &mut self.task_mut(key).notices;
        notices.retain(|notice| *notice != text);
        notices.push(text);
        notices.drain(..notices.len().saturating_sub(MAX_NOTICES));
    }

    /// A notice that the inbox shows too, since the user should know it before they decide.
    pub fn caveat(&mut self, key: TaskKey, text: String) {
        self.progress_mut(key).caveat = Some(text.clone());
        self.notice(key, text);
    }

    pub fn conclude(self, answer: Reply) -> Decision {
        let mut events = Vec::new();
        events.extend((self.shared != self.state.shared).then_some(Event::SharedChanged(self.shared)));
        events.extend((self.info != self.before.info).then_some(Event::TeamChanged(self.info)));
        events.extend((self.counters != self.before.counters).then_some(Event::Counted(self.counters)));
        for (key, TaskRecord { mut task, progress }) in self.tasks {
            task.approval = progress.phase.shipping().and_then(|shipping| shipping.consent.approval.clone());
            let (task, progress) = match self.before.tasks.get(&key) {
                Some(before) => (task.changes_since(&before.task), progress.changes_since(&before.progress)),
                None => {
                    events.push(Event::TaskAdded(Box::new(task)));
                    (Vec::new(), progress.changes_since(&Progress::default()))
                }
            };
            if !task.is_empty() || !progress.is_empty() {
                events.push(Event::TaskChanged { key, task, progress });
            }
        }
        for (id, AgentRecord { agent, runtime }) in self.agents {
            let earlier_messages = self.before.agents.get(&id).map_or(&[][..], |before| &before.runtime.mailbox);
            let mailbox = Event::of_mailbox(&id, earlier_messages, &runtime.mailbox);
            let (agent, mut runtime) = match self.before.agents.get(&id) {
                Some(before) => (agent.changes_since(&before.agent), runtime.changes_since(&before.runtime)),
                None => {
                    events.push(Event::AgentAdded(Box::new(agent)));
                    (Vec::new(), runtime.changes_since(&Runtime::default()))
                }
            };
            runtime.retain(|field| !matches!(field, RuntimeField::mailbox(_)));
            if !agent.is_empty() || !runtime.is_empty() {
                events.push(Event::AgentChanged { id, agent, runtime });
            }
            events.extend(mailbox);
        }
        events.extend(self.runs.into_values().map(Event::RunChanged));
        events.extend(self.events);
        Decision { events, announcements: self.announcements, answer }
    }
}
