//! Runs. A task's opens with its first work and closes when it is Done; others are opened and closed by hand.

use std::path::PathBuf;

use muster_protocol::messages::*;
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{Code, Refusal, TaskKey, cli};

use crate::refusals::conflict;
use crate::transaction::Transaction;
use crate::{Reply, text};

/// Where the whole of a worker's result is written.
pub fn result_file(store: &WorkspaceDir, agent: &Agent) -> PathBuf {
    let run = agent.run.as_deref().unwrap_or(agent.id.as_str());
    store.run(run).join("worker-results").join(format!("{}.md", agent.id))
}

pub fn open_for_task(tx: &mut Transaction, key: TaskKey) -> String {
    let id = key.to_string();
    if tx.run(&id).is_none_or(|run| run.finished_at.is_some()) {
        open(tx, id.clone(), Some(key), tx.task(key).title.clone());
    }
    id
}

/// Says where the whole of a description is, if a model is given only its ends.
pub fn long_description_note(tx: &mut Transaction, key: TaskKey) -> String {
    if !tx.task(key).has_long_description() {
        return String::new();
    }
    // Saving the run has its request written, as it is now.
    open(tx, key.to_string(), Some(key), tx.task(key).title.clone());
    let file = tx.context.store.run(key).join("request.md");
    format!("\n\nThe description is cut short here. Search or read the whole in {}", file.display())
}

fn open(tx: &mut Transaction, id: String, task: Option<TaskKey>, request: String) {
    let folder = tx.context.store.run(&id);
    let started_at = tx.run(&id).map_or(tx.now, |earlier| earlier.started_at);
    tx.save_run(Run { id, task, request, folder, started_at, finished_at: None });
}

pub fn close_for_task(tx: &mut Transaction, key: TaskKey) {
    close(tx, &key.to_string());
}

fn close(tx: &mut Transaction, id: &str) {
    let Some(run) = tx.run(id).filter(|run| run.finished_at.is_none()) else { return };
    tx.save_run(Run { finished_at: Some(tx.now), ..run.clone() });
    tx.info.open_run.take_if(|open| open == id);
    for agent in tx.agents_of_run(id) {
        tx.agent_mut(&agent).archived = true;
    }
}

pub fn start(tx: &mut Transaction, StartRun { task, request }: StartRun) -> Result<Reply, Refusal> {
    if let Some(key) = task {
        tx.find_task(key)?;
        return Ok(Reply::Run(open_for_task(tx, key)));
    }
    if let Some(open) = &tx.info.open_run {
        return Err(conflict(format!("The run {open} is still open."), cli("Close it with `muster run finish`.")));
    }
    tx.counters.run += 1;
    let id = format!("run-{}", tx.counters.run);
    open(tx, id.clone(), None, text::body("request", &request)?);
    tx.info.open_run = Some(id.clone());
    Ok(Reply::Run(id))
}

pub fn finish(tx: &mut Transaction, FinishRun { run }: FinishRun) -> Result<Reply, Refusal> {
    let open: Vec<_> = tx.before.open_runs.iter().collect();
    let typed = run.map(|typed| typed.parse::<TaskKey>().map_or(typed.trim().to_lowercase(), |key| key.to_string()));
    let only = (open.len() == 1).then(|| open[0].clone());
    let Some(id) = typed.or(tx.info.open_run.clone()).or(only).filter(|id| open.contains(&id)) else {
        let hint =
            if open.is_empty() { "No run is open.".into() } else { format!("Name one of {}.", text::some_of(open)) };
        return Err(Refusal::new(Code::NotFound, "There is no such open run to finish.", hint));
    };
    if let Some(busy) = tx.agents_of_run(&id).iter().find(|worker| tx.runtime(worker).verdict.is_none()) {
        return Err(conflict(
            format!("{busy} is still at work in {id}."),
            cli(format!("Wait, or `muster workers stop {busy}`.")),
        ));
    }
    close(tx, &id);
    Ok(Reply::Run(id))
}
