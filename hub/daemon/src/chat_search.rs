//! Finds text in the chats on disk.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use muster_bus::{Bus, off_thread};
use muster_protocol::messages::{ChatEntry, ChatHit, ChatItem, ListAgents, ListWorkspaces, SearchChats};
use muster_protocol::text::{head, one_line, tail};
use muster_protocol::{Code, Paths, Refusal, WorkspaceId};
use regex::{Regex, RegexBuilder};

const MAX_HITS: usize = 50;
const MAX_HITS_OF_ONE_AGENT: usize = 1000;
const MAX_TEXT_BYTES: usize = 1000;

pub async fn search(
    bus: &Bus,
    paths: Paths,
    within: &WorkspaceId,
    SearchChats { text, agent }: SearchChats,
) -> Result<Vec<ChatHit>, Refusal> {
    if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES {
        return Err(Refusal::new(Code::Invalid, "A search takes 1 to 1,000 bytes of text.", "Search for a few words."));
    }
    let limit = if agent.is_some() { MAX_HITS_OF_ONE_AGENT } else { MAX_HITS };
    let mut chats = Vec::from_iter(agent.map(|agent| (within.clone(), agent)));
    if chats.is_empty() {
        let workspaces = bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
        for workspace in workspaces.iter().filter(|it| !it.removed && [&WorkspaceId::all(), &it.id].contains(&within)) {
            let (agents, _) = bus.request_all(&workspace.id, ListAgents { all: true, from: 0 }).await?;
            chats.extend(agents.into_iter().map(|agent| (agent.workspace, agent.id)));
        }
    }
    off_thread(move || {
        let written = |agent: &_| paths.chat_file(agent).metadata().and_then(|file| file.modified()).ok();
        chats.sort_by_cached_key(|(_, agent)| Reverse(written(agent)));
        let (wanted, mut hits) = (Wanted::new(&text), Vec::new());
        for (workspace, agent) in chats {
            let file = paths.chat_file(&agent);
            if hits.len() == limit || !file.exists() {
                break;
            }
            let found = wanted.last_in(&file, limit - hits.len()).map_err(|error| Refusal::of_file(&file, &error))?;
            let hit = |(end, excerpt)| ChatHit { workspace: workspace.clone(), agent: agent.clone(), end, excerpt };
            hits.extend(found.into_iter().rev().map(hit));
        }
        Ok(hits)
    })
    .await
}

struct Wanted {
    text: Regex,
    /// The text as a chat file spells it. Only a line that has this is parsed.
    escaped: Regex,
}

impl Wanted {
    fn new(text: &str) -> Self {
        let pattern =
            |text| RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().expect("a short literal");
        let quoted = serde_json::Value::from(text).to_string();
        Self { text: pattern(text), escaped: pattern(&quoted[1..quoted.len() - 1]) }
    }

    /// The end of each line, and an excerpt.
    fn last_in(&self, file: &Path, limit: usize) -> io::Result<VecDeque<(u64, String)>> {
        let (mut found, mut end) = (VecDeque::new(), 0);
        for line in BufReader::new(File::open(file)?).split(b'\n') {
            let line = line?;
            end += line.len() as u64 + 1;
            found.extend(self.excerpt(&String::from_utf8_lossy(&line)).map(|excerpt| (end, excerpt)));
            found.drain(..found.len().saturating_sub(limit));
        }
        Ok(found)
    }

    fn excerpt(&self, line: &str) -> Option<String> {
        let entry: ChatEntry = serde_json::from_str(self.escaped.is_match(line).then_some(line)?).ok()?;
        let text = match entry.item {
            ChatItem::Message(message) => message.text,
            ChatItem::Text { text } | ChatItem::Notice { text, .. } | ChatItem::ToolCall { summary: text, .. } => text,
            ChatItem::ToolResult { .. } => return None,
        };
        let (before, from) = text.split_at(self.text.find(&text)?.start());
        let gap = if before.len() > 20 { "…" } else { "" };
        Some(one_line(&format!("{gap}{}{}", tail(before, 20), head(from, 200)), 120))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_newest_lines_that_say_it_are_found_in_any_letter_case() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let line = |text| format!("{}\n", json!({"at": "2025-01-01T00:00:00Z", "kind": "text", "text": text}));
        let lines = [line("\"Été\" one"), "damaged \\\"été\\\"\n".into(), line("two\n\"ÉTÉ\""), line("été")];
        std::fs::write(&file, lines.concat()).unwrap();
        let found = |text, limit| Vec::from(Wanted::new(text).last_in(file.path(), limit).unwrap());
        assert_eq!(found("\"été\"", 1), [(lines[..3].concat().len() as u64, "two \"ÉTÉ\"".into())]);
        assert_eq!((found("\"été\"", 9).len(), found("kind", 9).len()), (2, 0));
    }
}
