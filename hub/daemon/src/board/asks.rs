//! Answers the questions on the board's topics.

use std::collections::BTreeSet;

use muster_bus::{Incoming, Router};
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Page, Refusal, TaskKey, Who, WorkspaceId};
use muster_rules::state::{Log, Team};
use muster_rules::{summary, views};
use serde::Serialize;

use super::{Board, with_context};

/// Well under the payload limit, to leave room for the escapes of JSON. A larger item has a page to itself.
const PAGE_BYTES: usize = 250_000;

impl Board {
    pub(super) fn read<'a>(&self, ask: &'a Incoming) -> Router<'a> {
        let state = &self.saved.state;
        let asker = match &ask.who {
            Who::Agent(id) | Who::Runner(id) => Some(id),
            _ => None,
        };
        let may_read = |workspace: &WorkspaceId| match asker {
            Some(id) if !state.teams.get(workspace).is_some_and(|team| team.agents.contains_key(id)) => {
                Err(Refusal::new(Code::Forbidden, format!("{id} may read only its own workspace."), ""))
            }
            _ => Ok(()),
        };
        let team = || may_read(&ask.workspace).and_then(|()| views::team(state, &ask.workspace));
        // Another machine is told only of the tasks that it works on.
        let remote = asker.and_then(|id| Some(&team().ok()?.agents[id].agent)).filter(|agent| agent.machine.is_some());
        let may_see = |key| remote.is_none_or(|agent| agent.task == Some(key));
        let record = |key| match may_see(key) {
            true => team()?.tasks.get(&key).ok_or_else(|| views::no_task(key)),
            false => Err(Refusal::new(Code::Forbidden, "A worker on another machine may read only its own task.", "")),
        };
        let tasks = |keys: &mut dyn Iterator<Item = &TaskKey>, wanted: fn(&Task) -> bool| {
            let team = team()?;
            let all = keys.filter(|key| may_see(**key)).map(|key| (key.0, &team.tasks[key].task));
            Ok(page(all.filter(|(_, task)| wanted(task)), team.seq))
        };
        let live_tasks = |from, wanted| tasks(&mut team()?.live_tasks.range(TaskKey(from)..), wanted);
        let agents = |ids: &mut dyn Iterator<Item = &AgentId>, from, wanted: &dyn Fn(&Agent) -> bool| {
            let team = team()?;
            let mut agents: Vec<_> = ids.map(|id| &team.agents[id].agent).collect();
            agents.sort_by_key(|agent| agent.started_at);
            Ok(page(counted(agents, from).filter(|(_, agent)| wanted(agent)), team.seq))
        };

        ask.route()
            // The CLI in an agent's shell finds its workspace by folder.
            .on(|FindWorkspace { path }| self.find(&path).and_then(|found| may_read(&found.id).map(|()| found)))
            .on(|ListWorkspaces {}| {
                may_read(&ask.workspace)?;
                // The hub's own actors may still have a removed workspace's jobs to finish.
                let listed = state.teams.keys().filter(|id| ask.who == Who::Hub || !self.is_removed(id));
                let mut all = listed
                    .filter(|id| may_read(id).is_ok())
                    .map(|id| self.workspace(id))
                    .collect::<Result<Vec<_>, _>>()?;
                all.sort_by_key(|workspace| std::cmp::Reverse((workspace.pinned, workspace.opened_at)));
                Ok(all)
            })
            .on(|ListInbox { from }| {
                may_read(&ask.workspace)?;
                Ok(page(counted(self.inbox(&ask.workspace)?, from), 0))
            })
            .on(|GetSummary { since }| {
                let (id, team) = (&ask.workspace, team()?);
                let (root, store) = (&team.info.path, self.host.paths.workspace_dir(id));
                Ok(with_context(root, store, &self.host.settings(root), |context| {
                    summary::of(id, team, since, context)
                }))
            })
            .on(|GetTask { key }| match &record(key)?.task {
                // The hub's own actors still have a deleted task's worktree and checkpoints to see to.
                task if task.deleted && ask.who != Who::Hub => Err(views::deleted(key)),
                task => Ok(task.clone()),
            })
            .on_page(|ListTasks { all, from }| match all {
                true => tasks(&mut team()?.tasks.iter_from(TaskKey(from)).map(|(key, _)| key), |task| !task.deleted),
                false => tasks(&mut team()?.tasks_on_board.iter_from(TaskKey(from)).map(|(key, _)| key), |_| true),
            })
            .on_page(|ListWorktrees { from }| {
                tasks(&mut team()?.tasks_with_worktree.range(TaskKey(from)..), |task| !task.archived)
            })
            .on_page(|ListJobs { from }| live_tasks(from, |task| task.job.is_some()))
            .on_page(|ListPipelines { from }| live_tasks(from, |task| task.pipeline.is_some() && !task.deleted))
            .on(|GetLog { key, from }| {
                let team = record(key).and(team())?;
                Ok(page(counted(team.logs.get(&key).into_iter().flat_map(Log::iter), from), team.seq))
            })
            .on(|GetAgent { agent }| {
                team()?.agents.get(&agent).map(|record| record.agent.clone()).ok_or_else(|| views::no_agent(&agent))
            })
            .on_page(|ListAgents { all, from }| match (all, team()?) {
                (true, team) => agents(&mut team.agents.keys(), from, &|_| true),
                (false, team) => agents(&mut team.unarchived_agents.union(&team.live_agents), from, &|agent| {
                    !agent.archived || agent.state.has_runner()
                }),
            })
            .on_page(|ListRunWorkers { run, from }| {
                agents(&mut team()?.agents_by_run.get(&run).into_iter().flatten(), from, &|agent| {
                    agent.run.as_ref() == Some(&run)
                })
            })
            .on_page(|ListRuns { recent, from }| {
                let Team { runs, open_runs, recent_runs, .. } = team()?;
                let mut runs: Vec<_> = match recent {
                    true => BTreeSet::from_iter(open_runs.iter().chain(recent_runs))
                        .into_iter()
                        .map(|id| &runs[id])
                        .collect(),
                    false => runs.values().collect(),
                };
                runs.sort_by_key(|run| run.started_at);
                Ok(page(counted(runs, from), team()?.seq))
            })
            .on(|ListUsage { from }| {
                let rows = team()?.usage.iter().map(|(of, usage)| {
                    let (day, task, role, harness) = of.clone();
                    UsageRow { day, task, role, harness, usage: *usage }
                });
                Ok(page(counted(rows, from), team()?.seq))
            })
            .only_user("search")
            .on(|SearchTasks { words }| {
                let mut hits = Vec::new();
                for workspace in self.named(&ask.workspace) {
                    let found = views::search(views::team(state, &workspace)?, &words);
                    hits.extend(found.map(|task| TaskHit { workspace: workspace.clone(), task }));
                }
                Ok(hits)
            })
            .only_hub()
            .on(|ListPlaced {}| Ok(views::placed(state)))
            .on(|ListRunners { machine }| {
                let agents = state
                    .teams
                    .values()
                    .flat_map(|team| team.live_agents.iter().map(move |id| (team, &team.agents[id])));
                let intents = agents
                    .filter(|(_, record)| record.agent.machine == machine && record.runtime.runner.is_some())
                    .filter_map(|(team, record)| {
                        views::runner_intent(team, record, &self.host.settings(&team.info.path))
                    });
                Ok(intents.collect())
            })
    }

    fn inbox(&self, workspace: &WorkspaceId) -> Result<Vec<InboxItem>, Refusal> {
        let (workspaces, mut items) = (self.named(workspace), Vec::new());
        if let Some((why, first)) = self.unsaved.clone().zip(workspaces.first()) {
            items.push(views::inbox_item(
                first,
                "hub".into(),
                "Nothing is being saved",
                &Waiting::new(Wait::Unsaved { why }, None),
            ));
        }
        for id in &workspaces {
            items.extend(views::inbox(id, views::team(&self.saved.state, id)?));
        }
        Ok(items)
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
