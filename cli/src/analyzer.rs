//! `muster analyzer`.

use anyhow::Result;
use clap::Subcommand;
use futures_util::StreamExt;
use muster_protocol::messages::{
    AnalyzerStatus, DeleteModel, GetAnalyzer, ListModels, PullModel, PullProgress, TryAnalyzer,
};
use muster_protocol::text::size;
use muster_protocol::{WorkspaceId, subject};

use crate::input::read_text;
use crate::output::{aside, table};
use crate::session::Session;

#[derive(Subcommand)]
pub enum AnalyzerCommand {
    /// Show whether it is on, and whether its back end and model are there
    Status,
    /// List the models that the back end can run
    List,
    /// Download a model through Ollama
    Pull {
        /// [default: the one in `analyzer.model`]
        model: Option<String>,
    },
    /// Delete one of Ollama's models
    Delete { model: String },
    /// Class a text as an agent's last words, even while the analyzer is off
    Try {
        /// "-" for stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Also answer a question about this task, as full auto would
        #[arg(long, value_name = "TEXT")]
        task: Option<String>,
    },
}

pub async fn run(session: &Session, command: Option<AnalyzerCommand>) -> Result<()> {
    let (bus, all, output) = (&session.bus, &WorkspaceId::all(), session.output);
    match command.unwrap_or(AnalyzerCommand::Status) {
        AnalyzerCommand::Status => output.show(&bus.request(all, &GetAnalyzer {}).await?, describe),
        AnalyzerCommand::List => {
            output.show(&bus.request(all, &ListModels {}).await?, |models| match models[..] {
                [] => "There are no models. `muster analyzer pull` gets one.".into(),
                _ => table(models.iter().map(|model| {
                    [model.name.clone(), size(model.bytes), if model.chosen { "chosen" } else { "" }.into()]
                })),
            })
        }
        AnalyzerCommand::Pull { model: Some(model) } => pull(session, model).await,
        AnalyzerCommand::Pull { model: None } => pull(session, bus.request(all, &GetAnalyzer {}).await?.model).await,
        AnalyzerCommand::Delete { model } => {
            let request = DeleteModel { model };
            bus.request(all, &request).await?;
            output.show(&request, |request| format!("Deleted {}.", request.model))
        }
        AnalyzerCommand::Try { text, task } => {
            let text = if text == "-" { read_text(text.as_ref())? } else { text };
            let trial = bus.request_within(all, &TryAnalyzer { text, task }, TryAnalyzer::WAIT).await?;
            output.show(&trial, |trial| {
                let seconds = trial.took_ms as f64 / 1000.0;
                format!("{} ({seconds:.1} s)\n{}", trial.verdict, trial.answer.as_deref().unwrap_or_default())
            })
        }
    }
}

fn describe(status: &AnalyzerStatus) -> String {
    let switch = if status.enabled { "on" } else { "off (`muster config set analyzer.enabled true` turns it on)" };
    let rows = [
        ["analyzer", switch],
        ["back end", &status.backend.to_string()],
        ["model", &status.model],
        ["state", status.problem.as_deref().unwrap_or("ready")],
    ]
    .map(|row| row.map(String::from));
    table(rows)
}

async fn pull(session: &Session, model: String) -> Result<()> {
    let (request, all) = (PullModel { model: model.trim().into() }, WorkspaceId::all());
    let mut progress = session.bus.subscribe::<PullProgress>(subject::live_pull()).await?;
    let mut pulled = std::pin::pin!(session.bus.request_within(&all, &request, PullModel::WAIT));
    let mut shown = None;
    loop {
        tokio::select! {
            biased;
            Some(now) = progress.next() => {
                let percent = (now.completed_bytes * 100).checked_div(now.total_bytes);
                // A line for each step and each twentieth suits a terminal and a log alike.
                let step = Some((now.status.clone(), percent.map(|percent| percent / 5)));
                if now.model == request.model && !now.ended && step != shown {
                    let share = percent.map(|percent| format!(": {percent}% of {}", size(now.total_bytes)));
                    aside(&format!("{}{}", now.status, share.unwrap_or_default()));
                    shown = step;
                }
            }
            pulled = &mut pulled => {
                pulled?;
                return session.output.show(&request, |request| format!("Pulled {}.", request.model));
            }
        }
    }
}
