//! Each tool as a request to the hub.

use std::time::Duration;

use muster_bus::Bus;
use muster_protocol::messages::{
    AgentState, ApproveTask, CreateTask, EditTask, GetLog, GetTask, ListAgents, ListDefinitions, ListTasks, MoveTask,
    Report, ResetTeam, RetryTask, RunPipeline, Say, SlotSignal, StartWorker, StopAgent,
};
use muster_protocol::{AgentId, Code, Paged, Refusal, Request, WorkspaceId, secrets};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use super::views;

const REPORT_PAUSE: Duration = Duration::from_secs(2);

pub struct Hub<'a> {
    pub bus: &'a Bus,
    pub workspace: WorkspaceId,
    pub deadline: Instant,
}

#[derive(Deserialize)]
struct WorkerMessage {
    agent: AgentId,
    text: String,
}

#[derive(Deserialize)]
struct Proposal {
    key: muster_protocol::TaskKey,
    pipeline: Option<String>,
    reason: String,
}

impl Hub<'_> {
    /// All that an agent tells the hub passes here, and so this is where its secrets are taken out.
    pub async fn call(&self, tool: &str, mut arguments: Value) -> Result<String, Refusal> {
        scrub_texts(&mut arguments, if tool == "report" { secrets::scrub } else { secrets::mask });
        Ok(secrets::mask(&self.dispatch(tool, arguments).await?))
    }

    async fn dispatch(&self, tool: &str, arguments: Value) -> Result<String, Refusal> {
        Ok(match tool {
            "task_list" => {
                views::lines(&self.all(ListTasks::default()).await?, views::task_line, "The board is empty.")
            }
            "task_get" => views::task(&self.forward::<GetTask>(arguments).await?),
            "task_log" => {
                views::lines(&self.all(parse::<GetLog>(arguments)?).await?, views::activity, "The log is empty.")
            }
            "task_create" => views::task_line(&self.forward::<CreateTask>(arguments).await?),
            "task_update" => views::task_line(&self.forward::<EditTask>(arguments).await?),
            "task_move" => views::task_line(&self.forward::<MoveTask>(arguments).await?),
            "task_retry" => views::task_line(&self.forward::<RetryTask>(arguments).await?),
            "task_approve" => views::task_line(&self.forward::<ApproveTask>(arguments).await?),
            "worker_start" => views::worker(&self.forward::<StartWorker>(arguments).await?),
            "worker_stop" => views::worker(&self.forward::<StopAgent>(arguments).await?),
            "worker_list" => {
                let mut workers = self.all(ListAgents::default()).await?;
                workers.retain(|agent| !agent.role.is_coordinator());
                // Those at work go last, where a long list is not cut.
                workers.sort_by_key(|agent| !AgentState::is_over(agent.state));
                views::lines(&workers, views::worker, "There are no workers.")
            }
            "worker_message" => {
                let WorkerMessage { agent, text } = parse(arguments)?;
                views::worker(&self.send(&Say { to: Some(agent), text, images: Vec::new() }).await?)
            }
            "reset" => {
                self.forward::<ResetTeam>(arguments).await?;
                "A fresh Coordinator has your summary. End your turn now.".into()
            }
            "report" => {
                self.report(&parse(arguments)?).await?;
                "Muster has your report. Change nothing more, and end your turn now.".into()
            }
            "pipeline_list" => views::lines(&self.send(&ListDefinitions {}).await?.pipelines, views::pipeline, ""),
            "pipeline_propose" => {
                let Proposal { key, pipeline, reason } = parse(arguments)?;
                self.send(&RunPipeline { key: Some(key), pipeline, text: reason, ..RunPipeline::default() }).await?;
                "Proposed. The task waits for the user's answer before work starts. Brief it as usual.".into()
            }
            "ask" | "dispatch" | "stage_done" => {
                let mut signal = arguments;
                signal["kind"] = tool.into();
                self.forward::<SlotSignal>(signal).await?;
                let next = match tool {
                    "ask" => "The answer comes as a message. End your turn now, without a report.",
                    "dispatch" => "You are woken when you are needed.",
                    _ => "The stage is over. Change nothing more, and end your turn now.",
                };
                format!("Sent. {next}")
            }
            _ => unreachable!("{tool} is offered but has no call"),
        })
    }

    /// A report that a full disk kept out would cost the task an attempt, and a repeat does no harm.
    async fn report(&self, report: &Report) -> Result<(), Refusal> {
        loop {
            match self.send(report).await {
                Err(Refusal { code: Code::Failed | Code::TooFrequent, .. })
                    if Instant::now() + REPORT_PAUSE < self.deadline =>
                {
                    tokio::time::sleep(REPORT_PAUSE).await
                }
                answer => return answer.map(drop),
            }
        }
    }

    async fn forward<R: Request>(&self, arguments: Value) -> Result<R::Reply, Refusal> {
        self.send(&parse::<R>(arguments)?).await
    }

    async fn send<R: Request>(&self, request: &R) -> Result<R::Reply, Refusal> {
        self.bus.request_within(&self.workspace, request, self.deadline - Instant::now()).await
    }

    async fn all<R: Paged>(&self, request: R) -> Result<Vec<R::Item>, Refusal> {
        let mut connection = self.bus.connection();
        // If the hub stays away, the request itself says so.
        let _ = tokio::time::timeout_at(self.deadline, connection.wait_for(|connected| *connected)).await;
        Ok(self.bus.request_all(&self.workspace, request).await?.0)
    }
}

/// A report may quote a secret that its worker has met. In an order or a git text, `DB_PASSWORD=test` is meant as written.
fn scrub_texts(value: &mut Value, scrub: fn(&str) -> String) {
    match value {
        Value::String(text) => *text = scrub(text),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub_texts(item, scrub)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
            let is_git_text = ["commit_message", "pr_title", "pr_body"].contains(&name.as_str());
            scrub_texts(field, if is_git_text { secrets::mask } else { scrub });
        }),
        _ => {}
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, Refusal> {
    serde_json::from_value(arguments).map_err(|error| {
        Refusal::new(Code::Invalid, format!("Wrong arguments: {error}"), "(Mend them and call again.)")
    })
}
