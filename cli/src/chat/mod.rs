//! `muster say`, `chat` and `logs AGENT`: writing to an agent, and reading its chat.

use anyhow::Result;
use clap::Args;
use futures_util::StreamExt;
use muster_broker::messages::*;
use muster_broker::{AgentId, Code, Refusal, Subscription, Who, subject};
use tokio::io::{AsyncBufReadExt, BufReader};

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
    /// Print the answer as it comes, and return when the turn is over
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

async fn latest_worker(session: &Session, key: muster_broker::TaskKey) -> Result<AgentId> {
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

#[derive(PartialEq)]
enum Shown {
    History,
    Nothing,
}

enum Heard {
    Live(LiveChat),
    Event(Box<Event>),
    Reconnected,
}

/// One agent's chat, printed as it grows.
struct Chat<'a> {
    session: &'a Session,
    agent: AgentId,
    live: Subscription<LiveChat>,
    events: Subscription<Event>,
    connection: tokio::sync::watch::Receiver<bool>,
    shown_to: u64,
    /// What has been printed of the text being written.
    streamed: String,
    echoes_user: bool,
    waiting: Option<Waiting>,
    turn: Turn,
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Awaited,
    UnderWay,
    Over,
}

impl<'a> Chat<'a> {
    async fn open(session: &'a Session, agent: AgentId, recent: usize, shown: Shown) -> Result<Self> {
        let (bus, workspace) = (&session.bus, &session.workspace().await?.id);
        let mut chat = Self {
            live: bus.subscribe(subject::live_chat(workspace, &agent)).await?,
            events: bus.events(Some(workspace)).await?,
            connection: bus.connection(),
            session,
            agent: agent.clone(),
            shown_to: 0,
            streamed: String::new(),
            echoes_user: true,
            waiting: None,
            turn: Turn::Over,
        };
        for line in session.request(&GetChat { agent, before: None, limit: Some(recent) }).await?.lines {
            chat.shown_to = line.end;
            if shown == Shown::History {
                chat.print(line)?;
            }
        }
        Ok(chat)
    }

    async fn send(&mut self, say: Say) -> Result<()> {
        let agent = self.session.request(&say).await?;
        self.turn = Turn::Awaited;
        self.follow(&agent);
        Ok(())
    }

    async fn until_answered(&mut self) -> Result<()> {
        while self.turn != Turn::Over && self.waiting.is_none() {
            let heard = self.hear().await;
            self.show(heard).await?;
        }
        self.catch_up().await?;
        match &self.waiting {
            Some(_) => Err(Refusal::new(
                Code::Conflict,
                format!("{} has not answered yet.", self.agent),
                "Your message is kept.",
            )
            .into()),
            None => Ok(()),
        }
    }

    async fn hear(&mut self) -> Heard {
        tokio::select! {
            biased;
            Some(live) = self.live.next() => Heard::Live(live),
            Some(event) = self.events.next() => Heard::Event(Box::new(event)),
            _ = self.connection.changed() => Heard::Reconnected,
        }
    }

    async fn show(&mut self, heard: Heard) -> Result<()> {
        match heard {
            Heard::Live(LiveChat::Delta(_)) if self.session.output.json => {}
            Heard::Live(LiveChat::Delta(text)) => {
                let opening = if self.streamed.is_empty() { format!("{}: ", self.agent) } else { String::new() };
                output::print(&format!("{opening}{text}"))?;
                self.streamed += &text;
            }
            Heard::Live(LiveChat::Line(line)) if line.start > self.shown_to => self.catch_up().await?,
            Heard::Live(LiveChat::Line(line)) if line.start == self.shown_to => self.print(line)?,
            Heard::Live(LiveChat::Line(_)) => {}
            Heard::Event(event) => match event.fact {
                Fact::Agent(agent) if agent.id == self.agent => self.follow(&agent),
                _ => {}
            },
            Heard::Reconnected if !*self.connection.borrow() => {
                output::aside("The hub is away. `muster hub start` brings it back.")
            }
            Heard::Reconnected => {
                self.catch_up().await?;
                self.turn = if self.turn == Turn::Over { Turn::Over } else { Turn::UnderWay };
                self.follow(&self.session.request(&GetAgent { agent: self.agent.clone() }).await?);
            }
        }
        Ok(())
    }

    fn follow(&mut self, agent: &Agent) {
        self.turn = match (self.turn, agent.state) {
            (Turn::Over, _) => Turn::Over,
            (_, AgentState::Working | AgentState::Starting) => Turn::UnderWay,
            (Turn::Awaited, AgentState::Idle) => Turn::Awaited,
            _ => Turn::Over,
        };
        if let Some(waiting) = agent.waiting.as_ref().filter(|_| agent.waiting != self.waiting) {
            output::aside(&format!("Waiting: {}", waiting.why));
        }
        self.waiting.clone_from(&agent.waiting);
    }

    async fn catch_up(&mut self) -> Result<()> {
        lines_since(self.session, &self.agent, self.shown_to).await?.into_iter().try_for_each(|line| self.print(line))
    }

    fn print(&mut self, line: ChatLine) -> Result<()> {
        self.shown_to = line.end;
        if self.session.output.json {
            return self.session.output.show(&line, |_| String::new());
        }
        let streamed = std::mem::take(&mut self.streamed);
        match &line.entry.item {
            ChatItem::Letter(Letter { from: Who::User, .. }) if !self.echoes_user && streamed.is_empty() => Ok(()),
            ChatItem::Text { text } if !streamed.is_empty() && text.starts_with(&streamed) => {
                output::print(&format!("{}\n", &text[streamed.len()..]))
            }
            item => {
                output::print(&format!("{}{}", if streamed.is_empty() { "" } else { "\n" }, render(&self.agent, item)))
            }
        }
    }
}

fn render(agent: &AgentId, item: &ChatItem) -> String {
    match item {
        ChatItem::Letter(Letter { from: Who::User, text, .. }) => format!("you: {text}\n"),
        ChatItem::Letter(Letter { from: Who::Agent(sender), text, .. }) => format!("{sender}: {text}\n"),
        ChatItem::Letter(Letter { text, .. }) | ChatItem::Notice { text, .. } => format!("muster: {text}\n"),
        ChatItem::Text { text } => format!("{agent}: {text}\n"),
        ChatItem::ToolCall { tool, summary, .. } => format!("  · {tool} {summary}\n"),
        ChatItem::ToolResult { failed: false, .. } => String::new(),
        ChatItem::ToolResult { output, .. } => {
            indent(&indent(&format!("failed: {}", output.lines().take(RESULT_LINES).collect::<Vec<_>>().join("\n"))))
        }
    }
}
