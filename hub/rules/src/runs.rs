//! Runs. A task's opens with its first work and closes when it is Done; others are opened and closed by hand.

use std::path::PathBuf;

use muster_protocol::messages::*;
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{Code, Refusal, TaskKey};

use crate::draft::{Draft, conflict};
use crate::{Reply, text};

/// Where the whole of a worker's result is written.
pub fn result_file(store: &WorkspaceDir, agent: &Agent) -> PathBuf {
    let run = agent.run.as_deref().unwrap_or(agent.id.as_str());
    store.run(run).join("worker-results").join(format!("{}.md", agent.id))
}

pub fn open_for_task(draft: &mut Draft, key: TaskKey) -> String {
    let id = key.to_string();
    if draft.run(&id).is_none_or(|run| run.finished_at.is_some()) {
        open(draft, id.clone(), Some(key), draft.task(key).title.clone());
    }
    id
}

/// Says where the whole of a description is, if a model is given only its ends.
pub fn long_description_note(draft: &mut Draft, key: TaskKey) -> String {
    if !draft.task(key).has_long_description() {
        return String::new();
    }
    // Saving the run has its request written, as it is now.
    open(draft, key.to_string(), Some(key), draft.task(key).title.clone());
    let file = draft.context.store.run(key).join("request.md");
    format!("\n\nThe description is cut short here. Search or read the whole in {}", file.display())
}

fn open(draft: &mut Draft, id: String, task: Option<TaskKey>, request: String) {
    let folder = draft.context.store.run(&id);
    let started_at = draft.run(&id).map_or(draft.now, |earlier| earlier.started_at);
    draft.save_run(Run { id, task, request, folder, started_at, finished_at: None });
}

pub fn close_for_task(draft: &mut Draft, key: TaskKey) {
    close(draft, &key.to_string());
}

fn close(draft: &mut Draft, id: &str) {
    let Some(run) = draft.run(id).filter(|run| run.finished_at.is_none()) else { return };
    draft.save_run(Run { finished_at: Some(draft.now), ..run.clone() });
    draft.info.open_run.take_if(|open| open == id);
    for agent in draft.agents_of_run(id) {
        draft.agent_mut(&agent).archived = true;
    }
}

pub fn start(draft: &mut Draft, StartRun { task, request }: StartRun) -> Result<Reply, Refusal> {
    if let Some(key) = task {
        draft.find_task(key)?;
        return Ok(Reply::Run(open_for_task(draft, key)));
    }
    if let Some(open) = &draft.info.open_run {
        return Err(conflict(format!("The run {open} is still open."), "Close it with `muster run finish`."));
    }
    draft.counters.run += 1;
    let id = format!("run-{}", draft.counters.run);
    open(draft, id.clone(), None, text::body("request", &request)?);
    draft.info.open_run = Some(id.clone());
    Ok(Reply::Run(id))
}

pub fn finish(draft: &mut Draft, FinishRun { run }: FinishRun) -> Result<Reply, Refusal> {
    let open: Vec<_> = draft.before.runs.values().filter(|run| run.finished_at.is_none()).map(|run| &run.id).collect();
    let typed = run.map(|typed| typed.parse::<TaskKey>().map_or(typed.trim().to_lowercase(), |key| key.to_string()));
    let only = (open.len() == 1).then(|| open[0].clone());
    let Some(id) = typed.or(draft.info.open_run.clone()).or(only).filter(|id| open.contains(&id)) else {
        let hint =
            if open.is_empty() { "No run is open.".into() } else { format!("Name one of {}.", text::some_of(open)) };
        return Err(Refusal::new(Code::NotFound, "There is no such open run to finish.", hint));
    };
    if let Some(busy) = draft.agents_of_run(&id).iter().find(|worker| draft.duty(worker).verdict.is_none()) {
        return Err(conflict(
            format!("{busy} is still at work in {id}."),
            format!("Wait, or `muster workers stop {busy}`."),
        ));
    }
    close(draft, &id);
    Ok(Reply::Run(id))
}
