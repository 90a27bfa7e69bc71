//! Writes what people read in a workspace's folder: run folders and handover summaries. The board never reads them back.

pub mod export;
mod markdown;

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use muster_bus::Bus;
use muster_bus::listener::{Heard, Listener};
use muster_protocol::ids::slug;
use muster_protocol::messages::*;
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{Paths, Refusal, Who, WorkspaceId, secrets};
use muster_rules::result_file;

use crate::team_folder::link_records;

const EVENTS: &str = "events.jsonl";
const FINAL_REPORT: &str = "final-report.md";

struct Recorder {
    bus: Bus,
    paths: Paths,
    roots: HashMap<WorkspaceId, PathBuf>,
}

pub async fn start(bus: Bus, paths: Paths) -> Result<(), Refusal> {
    let mut listener = Listener::start(&bus).await?;
    let mut recorder = Recorder { bus, paths, roots: HashMap::new() };
    tokio::spawn(async move {
        while let Some(heard) = listener.next().await {
            let recorded = match heard {
                Heard::Event(event) => recorder.record(&event).await,
                Heard::Behind => recorder.catch_up().await,
            };
            if let Err(error) = recorded {
                tracing::warn!("A record was not written: {error:#}");
            }
        }
    });
    Ok(())
}

impl Recorder {
    async fn record(&mut self, Event { workspace, at, fact, .. }: &Event) -> Result<()> {
        if let Fact::Workspace(view) = fact {
            self.roots.insert(workspace.clone(), view.path.clone());
        }
        let store = self.paths.workspace_dir(workspace);
        match fact {
            Fact::Run(run) => self.write_run(workspace, run).await?,
            Fact::Log { key, activity } => return append_event(&store.run(key), activity),
            Fact::Agent(agent) if agent.state.is_over() && !agent.archived && !agent.role.is_coordinator() => {
                write(&result_file(&store, agent), &markdown::result(agent))?;
                // A task's log tells of its workers. A run without a task has only them to tell of.
                if let Some(run) = agent.run.as_ref().filter(|_| agent.task.is_none()) {
                    append_event(&store.run(run), &ending(agent))?;
                }
            }
            Fact::Handover { summary } => write(&handover_file(&store, *at, summary), &format!("{summary}\n"))?,
            _ => return Ok(()),
        }
        self.roots.get(workspace).map_or(Ok(()), |root| link_records(root, &store))
    }

    /// Writes again each run that is open, or that finished unrecorded.
    async fn catch_up(&mut self) -> Result<()> {
        let workspaces = self.bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
        self.roots = workspaces.iter().map(|workspace| (workspace.id.clone(), workspace.path.clone())).collect();
        for Workspace { id, path, .. } in workspaces.iter().filter(|workspace| !workspace.missing && !workspace.removed)
        {
            if let Err(error) = link_records(path, &self.paths.workspace_dir(id)) {
                tracing::warn!("The records in {} were not moved: {error:#}", path.display());
            }
            let runs = self.bus.request_all(id, ListRuns { recent: true, from: 0 }).await?.0;
            // A folder that the user removed stays removed.
            let is_due = |run: &&Run| {
                run.finished_at.is_none() || (run.folder.is_dir() && !run.folder.join(FINAL_REPORT).exists())
            };
            for run in runs.iter().filter(is_due) {
                self.write_run(id, run).await?;
            }
        }
        Ok(())
    }

    async fn write_run(&self, workspace: &WorkspaceId, run: &Run) -> Result<()> {
        let workers = self.bus.request_all(workspace, ListRunWorkers { run: run.id.clone(), from: 0 }).await?.0;
        let ended = || workers.iter().filter(|agent| agent.state.is_over());
        let (task, log) = match run.task {
            Some(key) => (
                Some(self.bus.request(workspace, &GetTask { key }).await?),
                self.bus.request_all(workspace, GetLog { key, from: 0 }).await?.0,
            ),
            None => (None, ended().map(ending).collect()),
        };
        let folder = self.paths.workspace_dir(workspace).run(&run.id);
        write(&folder.join("request.md"), &markdown::request(run, task.as_ref()))?;
        fs::create_dir_all(folder.join("worker-results"))?;
        for agent in ended() {
            write(&result_file(&self.paths.workspace_dir(workspace), agent), &markdown::result(agent))?;
        }
        write(&folder.join(EVENTS), &log.iter().map(json_line).collect::<Result<String>>()?)?;
        if run.finished_at.is_some() {
            write(&folder.join(FINAL_REPORT), &markdown::final_report(run, task.as_ref(), &workers))?;
        }
        Ok(())
    }
}

fn ending(agent: &Agent) -> Activity {
    let text = format!("{}: {}", agent.state.label(), agent.title);
    Activity {
        at: agent.ended_at.unwrap_or(agent.started_at),
        who: Who::Agent(agent.id.clone()),
        kind: ActivityKind::Worker,
        text,
    }
}

fn json_line(activity: &Activity) -> Result<String> {
    Ok(serde_json::to_string(activity)? + "\n")
}

/// Nothing is written for a task that has no run yet. Opening one writes its log so far.
fn append_event(run_dir: &Path, activity: &Activity) -> Result<()> {
    let path = run_dir.join(EVENTS);
    let Ok(recorded) = fs::read_to_string(&path) else { return Ok(()) };
    let line = secrets::scrub(&json_line(activity)?);
    // Writing the whole run may have taken in events that were still on their way here.
    if !recorded.contains(&line) {
        fs::File::options().append(true).open(&path)?.write_all(line.as_bytes())?;
    }
    Ok(())
}

fn handover_file(store: &WorkspaceDir, at: jiff::Timestamp, summary: &str) -> PathBuf {
    let topic = summary.lines().map(|line| slug(line, 40)).find(|topic| !topic.is_empty()).unwrap_or("summary".into());
    let stem = format!("task-{}-{topic}", at.to_zoned(jiff::tz::TimeZone::system()).date());
    let names = std::iter::once(format!("{stem}.md")).chain((2..).map(|number| format!("{stem}-{number}.md")));
    names.map(|name| store.handovers().join(name)).find(|path| !path.exists()).expect("names never run out")
}

fn write(path: &Path, text: &str) -> Result<()> {
    muster_platform::atomic_file::replace_file(path, &secrets::scrub(text)).with_context(|| path.display().to_string())
}
