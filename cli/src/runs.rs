//! `muster run`.

use anyhow::Result;
use clap::Subcommand;
use muster_protocol::TaskKey;
use muster_protocol::messages::{FinishRun, ListRuns, Run, StartRun};

use crate::output::{local_time, table};
use crate::session::Session;

#[derive(Subcommand)]
pub enum RunCommand {
    /// Open a run. Workers that you start without a task join it
    Start {
        /// What it is for
        request: Vec<String>,
        /// Open this task's run, which otherwise opens by itself
        #[arg(long, value_name = "KEY", conflicts_with = "request")]
        task_id: Option<TaskKey>,
    },
    /// Write a run's final report, and archive its workers' chats
    Finish {
        /// [default: the open one]
        run: Option<String>,
    },
    /// List the runs
    List,
}

pub async fn run(session: &Session, command: RunCommand) -> Result<()> {
    let output = session.output;
    match command {
        RunCommand::Start { request, task_id } => {
            let run = session.request(&StartRun { task: task_id, request: request.join(" ") }).await?;
            output.show(&run, |run| format!("{} is open, in {}.", run.id, run.folder.display()))
        }
        RunCommand::Finish { run } => {
            let run = session.request(&FinishRun { run }).await?;
            output.show(&run, |run| format!("{} is finished: {}", run.id, run.folder.join("final-report.md").display()))
        }
        RunCommand::List => output.show(&session.list(ListRuns::default()).await?, |runs| describe(runs)),
    }
}

fn describe(runs: &[Run]) -> String {
    if runs.is_empty() {
        return "There are no runs yet.".into();
    }
    table(runs.iter().map(|run| {
        let state = if run.finished_at.is_some() { "finished" } else { "open" };
        [
            run.id.clone(),
            state.into(),
            local_time(run.started_at),
            run.request.lines().next().unwrap_or_default().into(),
        ]
    }))
}
