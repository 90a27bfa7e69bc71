//! `muster worker` and `muster workers`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use jiff::Timestamp;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Role, TaskKey};

use crate::input::read_text;
use crate::output::{self, table};
use crate::session::Session;

#[derive(Args)]
#[command(group(ArgGroup::new("brief").required(true).multiple(true)))]
pub struct StartCommand {
    /// coder, reviewer, git-coder, or another that `muster pipeline list` shows
    role: Role,
    /// What it is to do
    #[arg(long, value_name = "TEXT", group = "brief", conflicts_with = "task_id")]
    task: Option<String>,
    /// Work on this task, in its worktree
    #[arg(long, value_name = "KEY", group = "brief", conflicts_with_all = ["worktree", "main_worktree"])]
    task_id: Option<TaskKey>,
    /// More of what it is to do ("-" for stdin)
    #[arg(long, value_name = "FILE", group = "brief")]
    brief_file: Option<PathBuf>,
    /// Work in a worktree of this name. A change made there becomes a task
    #[arg(long, value_name = "NAME", conflicts_with = "main_worktree")]
    worktree: Option<String>,
    /// Work in your own checkout, with no tests, review or checkpoint
    #[arg(long)]
    main_worktree: bool,
    /// Instead of the role's own
    #[arg(long)]
    model: Option<String>,
    /// Instead of the role's own
    #[arg(long)]
    effort: Option<String>,
}

#[derive(Subcommand)]
pub enum WorkersCommand {
    /// End an agent's turn. It then waits for a message
    Interrupt { agent: AgentId },
    /// Stop an agent, and keep its work
    Stop { agent: AgentId },
}

pub async fn start(session: &Session, command: StartCommand) -> Result<()> {
    let StartCommand { role, task, task_id, brief_file, worktree, main_worktree, model, effort } = command;
    let brief = brief_file.map(|file| read_text(&file)).transpose()?;
    let text = task.into_iter().chain(brief).collect::<Vec<_>>().join("\n\n");
    let agent = session
        .request(&StartWorker { role, text, task: task_id, worktree, main_worktree, cite: None, model, effort })
        .await?;
    if main_worktree {
        output::aside("Warning: it works in your own checkout, where nothing is tested, reviewed or checkpointed.");
    }
    session.output.show(&agent, |agent| {
        let task = agent.task.map(|key| format!(" on {key}")).unwrap_or_default();
        let waiting = agent.waiting.as_ref().map(|waiting| format!("\n{}", waiting.why)).unwrap_or_default();
        format!("Started {}{task}. `muster chat {}` follows it.{waiting}", agent.id, agent.id)
    })
}

pub async fn run(session: &Session, command: Option<WorkersCommand>, all: bool) -> Result<()> {
    match command {
        None => session.output.show(&session.list(ListAgents { all, from: 0 }).await?, |agents| describe(agents)),
        Some(WorkersCommand::Interrupt { agent }) => {
            let agent = session.request(&InterruptAgent { agent }).await?;
            session
                .output
                .show(&agent, |Agent { id, .. }| format!("Interrupted. `muster say --to {id} TEXT` steers it."))
        }
        Some(WorkersCommand::Stop { agent }) => {
            let agent = session.request(&StopAgent { agent }).await?;
            session.output.show(&agent, |agent| format!("Stopping {}. Its work is kept.", agent.id))
        }
    }
}

fn describe(agents: &[Agent]) -> String {
    if agents.is_empty() {
        return "No agent is at work. `--all` lists those of finished runs.".into();
    }
    let heading = ["AGENT", "TASK", "STATE", "MODEL", "TIME", "TOKENS", "COST", ""].map(String::from);
    let rows = agents.iter().map(|agent| {
        let seconds = agent.ended_at.unwrap_or_else(Timestamp::now).duration_since(agent.started_at).as_secs();
        let note =
            agent.waiting.as_ref().map(|waiting| &waiting.why).or(agent.failure.as_ref()).unwrap_or(&agent.title);
        [
            agent.id.to_string(),
            agent.task.map(|key| key.to_string()).unwrap_or_default(),
            agent.state.label().to_owned(),
            agent.model.clone(),
            format!("{:#}", jiff::SignedDuration::from_secs(seconds)),
            agent.usage.tokens().to_string(),
            if agent.usage.unpriced > 0 { "no price".into() } else { agent.usage.dollars() },
            note.lines().next().unwrap_or_default().to_owned(),
        ]
    });
    table(std::iter::once(heading).chain(rows))
}
