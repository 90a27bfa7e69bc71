//! Follows one agent's chat and turn over the bus.

use anyhow::Result;
use futures_util::StreamExt;
use muster_bus::Subscription;
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, Who, subject};

use super::{lines_since, render};
use crate::output;
use crate::session::Session;

#[derive(PartialEq)]
pub enum Shown {
    History,
    Nothing,
}

pub enum Heard {
    Live(LiveChat),
    Event(Box<Event>),
    Reconnected,
}

/// One agent's chat, printed as it grows.
pub struct Chat<'a> {
    session: &'a Session,
    pub agent: AgentId,
    live: Subscription<LiveChat>,
    events: Subscription<Event>,
    connection: tokio::sync::watch::Receiver<bool>,
    pub shown_to: u64,
    /// What has been printed of the text being written.
    streamed: String,
    pub echoes_user: bool,
    waiting: Option<Waiting>,
    turn: Turn,
    /// The turn has ended in a failure, which the chat has shown.
    has_failed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Awaited,
    UnderWay,
    Over,
}

impl<'a> Chat<'a> {
    pub async fn open(session: &'a Session, agent: AgentId, recent: usize, shown: Shown) -> Result<Self> {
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
            has_failed: false,
        };
        for line in session.request(&GetChat { agent, before: None, limit: Some(recent) }).await?.lines {
            chat.shown_to = line.end;
            if shown == Shown::History {
                chat.print(line)?;
            }
        }
        Ok(Self { has_failed: false, ..chat })
    }

    pub async fn send(&mut self, say: Say) -> Result<()> {
        let agent = self.session.request(&say).await?;
        (self.turn, self.has_failed) = (Turn::Awaited, false);
        self.follow(&agent);
        Ok(())
    }

    pub async fn until_answered(&mut self) -> Result<()> {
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
            None if self.has_failed => {
                let hint = format!("`muster logs {}` shows why.", self.agent);
                Err(Refusal::new(Code::Failed, format!("The turn of {} failed.", self.agent), hint).into())
            }
            None => Ok(()),
        }
    }

    pub async fn hear(&mut self) -> Heard {
        tokio::select! {
            biased;
            Some(live) = self.live.next() => Heard::Live(live),
            Some(event) = self.events.next() => Heard::Event(Box::new(event)),
            _ = self.connection.changed() => Heard::Reconnected,
        }
    }

    pub async fn show(&mut self, heard: Heard) -> Result<()> {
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

    pub async fn catch_up(&mut self) -> Result<()> {
        lines_since(self.session, &self.agent, self.shown_to).await?.into_iter().try_for_each(|line| self.print(line))
    }

    fn print(&mut self, line: ChatLine) -> Result<()> {
        self.shown_to = line.end;
        match line.entry.item {
            ChatItem::Notice { failure: true, .. } => self.has_failed = true,
            ChatItem::Text { .. } => self.has_failed = false,
            _ => {}
        }
        if self.session.output.json {
            return self.session.output.show(&line, |_| String::new());
        }
        let streamed = std::mem::take(&mut self.streamed);
        match &line.entry.item {
            ChatItem::Message(Message { from: Who::User, .. }) if !self.echoes_user && streamed.is_empty() => Ok(()),
            ChatItem::Text { text } if !streamed.is_empty() && text.starts_with(&streamed) => {
                output::print(&format!("{}\n", &text[streamed.len()..]))
            }
            item => {
                output::print(&format!("{}{}", if streamed.is_empty() { "" } else { "\n" }, render(&self.agent, item)))
            }
        }
    }
}
