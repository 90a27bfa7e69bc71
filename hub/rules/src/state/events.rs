//! What the journal holds. Events carry results and no logic, so a later release's rules replay them unchanged.

use std::collections::BTreeSet;

use muster_protocol::messages::{Activity, Agent, Message, Run, Task, UsageRow};
use muster_protocol::{AgentId, TaskKey, WorkspaceId};
use serde::{Deserialize, Serialize};

use super::{
    AgentField, AgentRecord, Counters, Fields, Progress, ProgressField, QueuedMessage, Runtime, RuntimeField, Shared,
    State, TaskField, TaskRecord, Team, TeamInfo,
};

const CITABLE_MESSAGES: usize = 50;
const RECENT_RUNS: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    SharedChanged(Shared),
    TeamChanged(TeamInfo),
    Counted(Counters),
    TaskAdded(Box<Task>),
    TaskChanged {
        key: TaskKey,
        task: Vec<TaskField>,
        progress: Vec<ProgressField>,
    },
    AgentAdded(Box<Agent>),
    AgentChanged {
        id: AgentId,
        agent: Vec<AgentField>,
        runtime: Vec<RuntimeField>,
    },
    /// A mailbox can be long, so only the difference is kept. A message that changed is removed and added.
    MailboxChanged {
        id: AgentId,
        removed: Vec<u64>,
        added: Vec<QueuedMessage>,
    },
    RunChanged(Run),
    Logged {
        key: TaskKey,
        activity: Activity,
    },
    Spent(UsageRow),
    UserSaid(Message),
    /// The number of the last bus event that the events before it gave rise to.
    Published(u64),
}

impl Event {
    /// `None` if the two mailboxes are the same.
    pub fn of_mailbox(id: &AgentId, before: &[QueuedMessage], now: &[QueuedMessage]) -> Option<Self> {
        let (mut rest, mut removed) = (now, Vec::new());
        for queued in before {
            match rest.split_first() {
                Some((first, after)) if first == queued => rest = after,
                _ => removed.push(queued.message.id),
            }
        }
        removed.sort_unstable();
        (!removed.is_empty() || !rest.is_empty()).then(|| Self::MailboxChanged {
            id: id.clone(),
            removed,
            added: rest.into(),
        })
    }
}

impl State {
    pub fn apply(&mut self, workspace: &WorkspaceId, event: Event) {
        let team = self.teams.entry(workspace.clone()).or_default();
        match event {
            Event::SharedChanged(shared) => self.shared = shared,
            Event::TeamChanged(info) => team.info = info,
            Event::Counted(counters) => {
                if counters.spent != team.counters.spent {
                    team.spent_by_minute.insert(counters.spent_minute, counters.spent);
                }
                team.counters = counters;
            }
            Event::TaskAdded(task) => {
                let key = task.key;
                team.tasks.insert(key, Box::new(TaskRecord { task: *task, progress: Progress::default() }));
                team.change_task(key, Vec::new(), Vec::new());
            }
            Event::TaskChanged { key, task, progress } => team.change_task(key, task, progress),
            Event::AgentAdded(agent) => {
                let id = agent.id.clone();
                team.agents.insert(id.clone(), AgentRecord { agent: *agent, runtime: Runtime::default() });
                team.change_agent(id, Vec::new(), Vec::new());
            }
            Event::AgentChanged { id, agent, runtime } => team.change_agent(id, agent, runtime),
            Event::MailboxChanged { id, removed, added } => {
                let mailbox =
                    &mut team.agents.get_mut(&id).expect("an agent is added before its messages").runtime.mailbox;
                mailbox.retain(|queued| removed.binary_search(&queued.message.id).is_err());
                mailbox.extend(added);
                team.change_agent(id, Vec::new(), Vec::new());
            }
            Event::RunChanged(run) => {
                index(&mut team.open_runs, run.id.clone(), run.finished_at.is_none());
                if run.finished_at.is_some() {
                    team.recent_runs.push_front(run.id.clone());
                    team.recent_runs.truncate(RECENT_RUNS);
                }
                team.runs.insert(run.id.clone(), run);
            }
            Event::Logged { key, activity } => team.logs.page_mut(&key).entry(key).or_default().push(activity),
            Event::Spent(UsageRow { day, task, role, harness, usage }) => {
                let key = (day, task, role, harness);
                *team.usage.page_mut(&key).entry(key).or_default() += usage;
            }
            Event::UserSaid(message) => {
                if team.said.len() == CITABLE_MESSAGES {
                    team.said.pop_front();
                }
                team.said.push_back(message);
            }
            Event::Published(seq) => team.seq = seq,
        }
    }
}

impl Team {
    fn change_task(&mut self, key: TaskKey, task: Vec<TaskField>, progress: Vec<ProgressField>) {
        let record = self.tasks.get_mut(&key).expect("a task is added before it changes");
        let moved_before = record.task.moved_at;
        self.queue.remove(&record.task);
        task.into_iter().for_each(|field| record.task.set(field));
        progress.into_iter().for_each(|field| record.progress.set(field));
        let Task { moved_at, archived, deleted, worktree, .. } = &record.task;
        if moved_before != *moved_at {
            self.unarchived_done.remove(&(moved_before, key));
        }
        self.unarchived_done.set_member((*moved_at, key), record.awaits_archiving());
        self.tasks_on_board.set_member(key, !archived && !deleted);
        index(&mut self.tasks_with_worktree, key, worktree.is_some());
        index(&mut self.live_tasks, key, record.is_live());
        self.queue.insert(record);
    }

    fn change_agent(&mut self, id: AgentId, agent: Vec<AgentField>, runtime: Vec<RuntimeField>) {
        let record = self.agents.get_mut(&id).expect("an agent is added before it changes");
        agent.into_iter().for_each(|field| record.agent.set(field));
        runtime.into_iter().for_each(|field| record.runtime.set(field));
        if let Some(run) = &record.agent.run
            && self.agents_by_run.get(run).is_none_or(|agents| !agents.contains(&id))
        {
            self.agents_by_run.page_mut(run).entry(run.clone()).or_default().insert(id.clone());
        }
        index(&mut self.unarchived_agents, id.clone(), !record.agent.archived);
        index(&mut self.agents_with_mail, id.clone(), !record.runtime.mailbox.is_empty());
        index(&mut self.live_agents, id, record.is_live());
    }
}

fn index<T: Ord>(set: &mut BTreeSet<T>, item: T, belongs: bool) {
    if belongs {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}
