//! Answers the questions on the board's topics.

use muster_broker::messages::*;
use muster_broker::{Code, Incoming, Page, Refusal, TaskKey, Who};
use serde::Serialize;

use super::Board;
use muster_rules::state::Log;
use muster_rules::views;

/// Well under the payload limit, to leave room for the escapes of JSON. A larger item has a page to itself.
const PAGE_BYTES: usize = 250_000;

impl Board {
    pub(super) fn read(&self, ask: &Incoming) -> Result<Vec<u8>, Refusal> {
        let state = &self.saved.state;
        if let Who::Agent(id) | Who::Runner(id) = &ask.who
            && !state.teams.get(&ask.workspace).is_some_and(|team| team.agents.contains_key(id))
        {
            // The CLI in an agent's shell finds its workspace by folder.
            let found =
                ask.is::<FindWorkspace>().then(|| self.find(&ask.decode::<FindWorkspace>()?.path)).transpose()?;
            return match found.filter(|found| state.teams[&found.id].agents.contains_key(id)) {
                Some(own) => Ok(ask.encode(&Ok(own))),
                None => Err(Refusal::new(Code::Forbidden, format!("{id} may read only its own workspace."), "")),
            };
        }
        if ask.is::<FindWorkspace>() {
            return Ok(ask.encode(&self.find(&ask.decode::<FindWorkspace>()?.path)));
        }
        if ask.is::<ListWorkspaces>() {
            // The hub's own actors may still have a removed workspace's jobs to finish.
            let listed = state.teams.keys().filter(|id| ask.who == Who::Hub || !self.is_removed(id));
            let mut all = listed.map(|id| self.workspace(id)).collect::<Result<Vec<_>, _>>()?;
            all.retain(|it| !matches!(ask.who, Who::Agent(_) | Who::Runner(_)) || it.id == ask.workspace);
            all.sort_by_key(|workspace| std::cmp::Reverse((workspace.pinned, workspace.opened_at)));
            return Ok(ask.encode(&Ok(all)));
        }
        if ask.is::<ListInbox>() {
            let mut items = Vec::new();
            for id in self.named(&ask.workspace) {
                items.extend(views::inbox(&id, views::team(state, &id)?));
            }
            return Ok(ask.encode(&Ok(page(counted(items, ask.decode::<ListInbox>()?.from), 0))));
        }
        if ask.is::<ListRunners>() && ask.who == Who::Hub {
            let intents = state.teams.values().filter(|team| !team.live_agents.is_empty()).flat_map(|team| {
                let settings = self.host.settings(&team.info.path);
                team.live_agents.iter().filter_map(move |id| views::runner_intent(team, &team.agents[id], &settings))
            });
            return Ok(ask.encode(&Ok(intents.collect::<Vec<_>>())));
        }
        self.read_team(ask)
    }

    fn read_team(&self, ask: &Incoming) -> Result<Vec<u8>, Refusal> {
        let team = views::team(&self.saved.state, &ask.workspace)?;
        let record = |key| team.tasks.get(&key).ok_or_else(|| views::no_task(key));
        let seq = team.seq;
        Ok(if ask.is::<GetTask>() {
            let task = &record(ask.decode::<GetTask>()?.key)?.task;
            // The hub's own actors still have a deleted task's worktree and checkpoints to see to.
            ask.encode(&if task.deleted && ask.who != Who::Hub { Err(views::deleted(task.key)) } else { Ok(task) })
        } else if ask.is::<ListTasks>() {
            let ListTasks { all, from } = ask.decode()?;
            let tasks = team.tasks.range(TaskKey(from)..).map(|(key, record)| (key.0, &record.task));
            ask.encode(&Ok(page(tasks.filter(|(_, task)| !task.deleted && (all || !task.archived)), seq)))
        } else if ask.is::<ListJobs>() {
            let live = team.live_tasks.range(TaskKey(ask.decode::<ListJobs>()?.from)..);
            ask.encode(&Ok(page(
                live.map(|key| (key.0, &team.tasks[key].task)).filter(|(_, task)| task.job.is_some()),
                seq,
            )))
        } else if ask.is::<ListWorktrees>() {
            let tasks = team.tasks.range(TaskKey(ask.decode::<ListWorktrees>()?.from)..);
            let tasks = tasks.map(|(key, record)| (key.0, &record.task));
            ask.encode(&Ok(page(tasks.filter(|(_, task)| task.worktree.is_some() && !task.archived), seq)))
        } else if ask.is::<ListRunWorkers>() {
            let ListRunWorkers { run, from } = ask.decode()?;
            let agents = team.agents.values().map(|record| &record.agent);
            let mut workers: Vec<_> = agents.filter(|agent| agent.run.as_ref() == Some(&run)).collect();
            workers.sort_by_key(|agent| agent.started_at);
            ask.encode(&Ok(page(counted(workers, from), seq)))
        } else if ask.is::<ListPipelines>() {
            let live = team.live_tasks.range(TaskKey(ask.decode::<ListPipelines>()?.from)..);
            let tasks = live.map(|key| (key.0, &team.tasks[key].task));
            ask.encode(&Ok(page(tasks.filter(|(_, task)| task.pipeline.is_some() && !task.deleted), seq)))
        } else if ask.is::<GetLog>() {
            let GetLog { key, from } = ask.decode()?;
            record(key)?;
            ask.encode(&Ok(page(counted(team.logs.get(&key).into_iter().flat_map(Log::iter), from), seq)))
        } else if ask.is::<GetAgent>() {
            let id = ask.decode::<GetAgent>()?.agent;
            ask.encode(&team.agents.get(&id).map(|record| &record.agent).ok_or_else(|| views::no_agent(&id)))
        } else if ask.is::<ListAgents>() {
            let ListAgents { all, from } = ask.decode()?;
            let mut agents: Vec<_> = team.agents.values().map(|record| &record.agent).collect();
            agents.sort_by_key(|agent| agent.started_at);
            let shown = |agent: &Agent| all || !agent.archived || agent.state.has_runner();
            ask.encode(&Ok(page(counted(agents, from).filter(|(_, agent)| shown(agent)), seq)))
        } else if ask.is::<ListRuns>() {
            let mut runs: Vec<_> = team.runs.values().collect();
            runs.sort_by_key(|run| run.started_at);
            ask.encode(&Ok(page(counted(runs, ask.decode::<ListRuns>()?.from), seq)))
        } else if ask.is::<ListUsage>() {
            let rows = team.usage.iter().map(|((day, task, role, harness), usage)| UsageRow {
                day: *day,
                task: *task,
                role: role.clone(),
                harness: harness.clone(),
                usage: *usage,
            });
            ask.encode(&Ok(page(counted(rows, ask.decode::<ListUsage>()?.from), seq)))
        } else {
            return Err(ask.unknown());
        })
    }
}

fn counted<T>(items: impl IntoIterator<Item = T>, from: u64) -> impl Iterator<Item = (u64, T)> {
    (0..).zip(items).skip_while(move |(position, _)| *position < from)
}

/// Takes items, each with the `from` that leads to it, until the page is full.
fn page<T: Serialize>(items: impl Iterator<Item = (u64, T)>, seq: u64) -> Page<T> {
    let mut page = Page { items: Vec::new(), next: None, seq };
    let mut measured = ByteCount(0);
    for (position, item) in items {
        let is_measured = rmp_serde::encode::write_named(&mut measured, &item).is_ok();
        if !page.items.is_empty() && (measured.0 > PAGE_BYTES || !is_measured) {
            page.next = Some(position);
            break;
        }
        page.items.push(item);
    }
    page
}

struct ByteCount(usize);

impl std::io::Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.write(bytes).map(drop)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
