//! Keeps at home the chats of agents on other machines, each line once.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use muster_bus::chat_file;
use muster_protocol::messages::{Ack, ChatItem, Image};
use muster_protocol::{AgentId, Code, MachineId, Paths, Refusal};

use super::access::Access;
use crate::remote::messages::RelayChat;

/// How far back a repeated batch or a message's image is looked for. The user's messages lie in between.
const RECENT_LINES: usize = 4 * RelayChat::MAX_ENTRIES;
/// With more agents than this, all are forgotten, and each one's next batch is compared with its chat.
const REMEMBERED: usize = 4_096;

/// Where each agent's last batch ended in its machine's own file.
#[derive(Default)]
pub struct Chats(Mutex<HashMap<(MachineId, AgentId), u64>>);

impl Chats {
    pub async fn take(
        &self,
        access: &Access<'_>,
        RelayChat { agent, span: [start, end], mut entries }: RelayChat,
    ) -> Result<Ack, Refusal> {
        let (executor, id) = (access.executor, (access.machine.clone(), agent.clone()));
        let (paths, ends) = (&executor.machine.paths, || self.0.lock().unwrap_or_else(PoisonError::into_inner));
        access.own_agent(&agent).await?;
        // Only the hub writes what is said to an agent.
        if entries.iter().any(|entry| matches!(entry.item, ChatItem::Message(_))) {
            return Err(access.not_its_work());
        }
        let failed = |error| Refusal::of_file(&paths.chat_file(&agent), &error);
        if ends().remove(&id) != Some(start) {
            let saved = chat_file::last_entries(&paths.chat_file(&agent), RECENT_LINES).map_err(failed)?;
            let saved: HashSet<_> = saved.iter().map(|entry| entry.at).collect();
            entries.retain(|entry| !saved.contains(&entry.at));
        }
        for entry in entries {
            executor.bus.post_entry(paths, access.workspace, &agent, entry).await.map_err(failed)?;
        }
        let mut ends = ends();
        if ends.len() > REMEMBERED {
            ends.clear();
        }
        ends.insert(id, end);
        Ok(Ack {})
    }
}

/// An image that the user has sent to this agent, and no other file.
pub fn image(paths: &Paths, agent: &AgentId, path: &Path) -> Result<Image, Refusal> {
    let entries = chat_file::last_entries(&paths.chat_file(agent), RECENT_LINES).unwrap_or_default();
    let names_it =
        |item: &ChatItem| matches!(item, ChatItem::Message(message) if message.images.iter().any(|it| it == path));
    if !entries.iter().any(|entry| names_it(&entry.item)) {
        return Err(Refusal::new(Code::Forbidden, format!("No message to {agent} has that image."), ""));
    }
    let bytes = std::fs::read(path).map_err(|error| Refusal::of_file(path, &error))?;
    Ok(Image { base64: BASE64_STANDARD.encode(bytes) })
}
