//! `muster say`, `chat` and `logs AGENT`: writing to an agent, and reading its chat.

mod follow;

use anyhow::Result;
use clap::Args;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Who};
use tokio::io::{AsyncBufReadExt, BufReader};

use self::follow::{Chat, Shown};
use crate::output::{self, indent};
use crate::session::Session;
use crate::{hub, team};

const RECENT_LINES: usize = 30;
const RESULT_LINES: usize = 5;

#[derive(Args)]
pub struct SayCommand {
    #[arg(required = true)]
    text: Vec<String>,
    /// A worker to steer, or a finished one to ask
    #[arg(long, value_name = "AGENT")]
    to: Option<AgentId>,
    /// Print the answer as it comes, and return when the turn is over, with status 1 if it failed
    #[arg(long)]
    wait: bool,
}

pub async fn say(session: &Session, SayCommand { text, to, wait }: SayCommand) -> Result<()> {
    let say = Say { to: to.clone(), text: text.join(" "), images: Vec::new() };
    let agent = match reader(session, to).await {
        Ok(agent) => agent,
        // The Coordinator cannot run yet. It reads the message once it can.
        Err(error) if say.to.is_none() => {
            session.request(&say).await?;
            output::aside("Your message is kept.");
            return Err(error);
        }
        Err(error) => return Err(error),
    };
    if let Some(key) = task_blocked_on(session, &agent).await? {
        let asker = session.request(&say).await?;
        return session.output.show(&asker, |_| format!("{key} goes on, and a fresh worker gets your answer."));
    }
    if wait {
        let mut chat = Chat::open(session, agent, 1, Shown::Nothing).await?;
        chat.send(say).await?;
        return chat.until_answered().await;
    }
    session.output.show(&session.request(&say).await?, |agent| match &agent.waiting {
        Some(waiting) => format!("Saved for {}, which is waiting. {}", agent.id, waiting.why),
        None if agent.role.is_coordinator() => "Sent. `muster chat` shows the answer.".into(),
        None => format!("Sent. `muster chat {}` shows the answer.", agent.id),
    })
}

async fn task_blocked_on(session: &Session, id: &AgentId) -> Result<Option<muster_protocol::TaskKey>> {
    let Some(key) = session.request(&GetAgent { agent: id.clone() }).await?.task else { return Ok(None) };
    // A deleted task is blocked on nobody.
    let waiting = session.request(&GetTask { key }).await.ok().and_then(|task| task.waiting);
    Ok(waiting.is_some_and(|it| matches!(it.cause, Wait::Blocked { agent, .. } if agent == *id)).then_some(key))
}

/// The agent named, or the Coordinator, started if there is none.
async fn reader(session: &Session, named: Option<AgentId>) -> Result<AgentId> {
    if let Some(agent) = named.or(session.workspace().await?.coordinator.clone()) {
        return Ok(session.request(&GetAgent { agent }).await?.id);
    }
    let started = team::get_ready(session, false).await?.coordinator;
    started.ok_or_else(|| anyhow::anyhow!("The team started without a Coordinator."))
}

pub async fn converse(session: &Session, agent: Option<AgentId>) -> Result<()> {
    let agent = reader(session, agent).await?;
    output::aside(&format!("Chat with {agent}. Enter sends, and Ctrl+D leaves it working."));
    let mut chat = Chat::open(session, agent.clone(), RECENT_LINES, Shown::History).await?;
    let is_typed = std::io::IsTerminal::is_terminal(&std::io::stdin());
    chat.echoes_user = !is_typed;
    let mut input = BufReader::new(tokio::io::stdin()).lines();
    loop {
        tokio::select! {
            heard = chat.hear() => chat.show(heard).await?,
            line = input.next_line() => match line? {
                Some(text) if text.trim().is_empty() => {}
                Some(text) => if let Err(error) = chat.send(Say { to: Some(chat.agent.clone()), text, images: Vec::new() }).await {
                    output::aside(&format!("Not sent: {error}"));
                },
                None if is_typed => return Ok(()),
                None => return chat.until_answered().await,
            },
        }
    }
}

pub async fn logs(session: &Session, agent: AgentId, follow: bool, stderr: bool) -> Result<()> {
    let agent = match agent.as_str().parse() {
        Ok(key) => latest_worker(session, key).await?,
        Err(_) => reader(session, Some(agent)).await?,
    };
    if stderr {
        return hub::show_file(&session.paths.agent_log(&agent), follow, session.output).await;
    }
    let lines = lines_since(session, &agent, 0).await?;
    if !follow {
        return session
            .output
            .show(&lines, |lines| lines.iter().map(|line| render(&agent, &line.entry.item)).collect());
    }
    let mut chat = Chat::open(session, agent, 1, Shown::Nothing).await?;
    chat.shown_to = 0;
    chat.catch_up().await?;
    loop {
        let heard = chat.hear().await;
        chat.show(heard).await?;
    }
}

async fn latest_worker(session: &Session, key: muster_protocol::TaskKey) -> Result<AgentId> {
    let mut task = session.request(&GetTask { key }).await?;
    let latest = task.worker.or(task.results.pop().map(|result| result.agent));
    latest.ok_or_else(|| anyhow::anyhow!("{key} has no worker and no report. See `muster task log {key}`."))
}

async fn lines_since(session: &Session, agent: &AgentId, offset: u64) -> Result<Vec<ChatLine>> {
    let mut pages = Vec::new();
    let mut before = None;
    loop {
        let lines = session.request(&GetChat { agent: agent.clone(), before, limit: None }).await?.lines;
        before = lines.first().map(|line| line.start).filter(|start| *start > offset);
        pages.push(lines);
        if before.is_none() {
            return Ok(pages.into_iter().rev().flatten().filter(|line| line.start >= offset).collect());
        }
    }
}

fn render(agent: &AgentId, item: &ChatItem) -> String {
    match item {
        ChatItem::Message(Message { from: Who::User, text, .. }) => format!("you: {text}\n"),
        ChatItem::Message(Message { from: Who::Agent(sender), text, .. }) => format!("{sender}: {text}\n"),
        ChatItem::Message(Message { text, .. }) | ChatItem::Notice { text, .. } => format!("muster: {text}\n"),
        ChatItem::Text { text } => format!("{agent}: {text}\n"),
        ChatItem::ToolCall { tool, summary, .. } => format!("  · {tool} {summary}\n"),
        ChatItem::ToolResult { failed: false, .. } => String::new(),
        ChatItem::ToolResult { output, .. } => {
            indent(&indent(&format!("failed: {}", output.lines().take(RESULT_LINES).collect::<Vec<_>>().join("\n"))))
        }
    }
}
