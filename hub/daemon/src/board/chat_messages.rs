//! Puts messages in their reader's chat, ahead of anything that the reader says in answer.

use jiff::Timestamp;
use muster_bus::chat_file;
use muster_protocol::messages::{ChatEntry, ChatItem, Message};
use muster_protocol::{AgentId, WorkspaceId};

use super::Board;

impl Board {
    pub(super) async fn post_message(&self, workspace: &WorkspaceId, to: &AgentId, message: &Message) {
        if let Err(error) =
            self.bus.post_chat(&self.host.paths, workspace, to, ChatItem::Message(message.clone())).await
        {
            tracing::error!("A message is missing from the chat of {to}, though it will be delivered: {error}");
        }
    }

    /// The last hub may have died between saving a message and writing it to the chat.
    pub(super) fn mend_chats(&self) {
        let teams = self.saved.state.teams.values();
        for record in teams.flat_map(|team| team.agents_with_mail.iter().map(|id| &team.agents[id])) {
            let file = self.host.paths.chat_file(&record.agent.id);
            let mended = last_message(&file).and_then(|last| {
                record.runtime.mailbox.iter().filter(|queued| queued.message.id > last).try_for_each(|queued| {
                    let entry = ChatEntry { at: Timestamp::now(), item: ChatItem::Message(queued.message.clone()) };
                    chat_file::append(&file, entry).map(drop)
                })
            });
            if let Err(error) = mended {
                tracing::error!("{} may lack a message: {error}", file.display());
            }
        }
    }
}

fn last_message(file: &std::path::Path) -> std::io::Result<u64> {
    let mut before = None;
    loop {
        let lines = chat_file::page(file, before, 50)?.lines;
        let message = lines.iter().rev().find_map(|line| match &line.entry.item {
            ChatItem::Message(message) => Some(message.id),
            _ => None,
        });
        before = lines.first().map(|line| line.start).filter(|start| *start > 0);
        if message.is_some() || before.is_none() {
            return Ok(message.unwrap_or_default());
        }
    }
}
