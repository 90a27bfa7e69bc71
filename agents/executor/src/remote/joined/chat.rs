//! Sends the hub what an agent's runner has written to its chat here.

use std::path::PathBuf;

use jiff::Timestamp;
use muster_bus::{Bus, chat_file};
use muster_protocol::messages::{Agent, ChatEntry, ChatItem};
use muster_protocol::{AgentId, Paths, WorkspaceId};

use crate::remote::messages::RelayChat;

pub struct ChatRelay {
    bus: Bus,
    workspace: WorkspaceId,
    agent: AgentId,
    file: PathBuf,
    /// How much of the file the hub has. It is noted beside the file, for an executor that takes over.
    sent: u64,
}

impl ChatRelay {
    pub fn new(bus: &Bus, paths: &Paths, agent: &Agent) -> Self {
        let file = paths.chat_file(&agent.id);
        let sent = std::fs::read_to_string(file.with_extension("sent")).ok().and_then(|text| text.trim().parse().ok());
        Self {
            bus: bus.clone(),
            workspace: agent.workspace.clone(),
            agent: agent.id.clone(),
            file,
            sent: sent.unwrap_or(0),
        }
    }

    pub fn notice(&self, text: String, failure: bool) {
        let entry = ChatEntry { at: Timestamp::now(), item: ChatItem::Notice { text, failure } };
        if let Err(error) = chat_file::append(&self.file, entry) {
            tracing::warn!("A notice is missing from the chat of {}: {error}", self.agent);
        }
    }

    /// Returns once the hub has every line so far. Tells whether there was any. It is safe to cancel.
    pub async fn send_new(&mut self) -> bool {
        let before = self.sent;
        while self.file.metadata().is_ok_and(|file| file.len() > self.sent) {
            let lines = chat_file::lines_from(&self.file, self.sent, RelayChat::MAX_ENTRIES).unwrap_or_default();
            let Some(end) = lines.last().map(|line| line.end) else { break };
            let entries = lines.into_iter().map(|line| line.entry).collect();
            let batch = RelayChat { agent: self.agent.clone(), span: [self.sent, end], entries };
            if let Err(refusal) = self.bus.insist(&self.workspace, &batch).await {
                tracing::warn!("The hub did not take lines of {}: {refusal}", self.agent);
            }
            self.sent = end;
            // Written in place and at one length, so that a kill leaves the old number or the new one.
            let note = std::fs::File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(self.file.with_extension("sent"));
            if let Err(error) =
                note.and_then(|mut note| std::io::Write::write_all(&mut note, format!("{end:20}").as_bytes()))
            {
                tracing::warn!("Lines of {} may be sent twice: {error}", self.agent);
            }
        }
        self.sent > before
    }
}
