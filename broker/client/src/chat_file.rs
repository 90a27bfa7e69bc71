//! An agent's chat on disk: one JSON entry a line, appended by the hub and by the runner under a file lock.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use jiff::Timestamp;
use muster_protocol::messages::{ChatEntry, ChatItem, ChatLine, ChatPage, LiveChat};
use muster_protocol::paths::create_private_dir;
use muster_protocol::{AgentId, Paths, WorkspaceId, secrets, subject};

use crate::Bus;
use crate::wire::MAX_BODY;

const KIB: usize = 1024;
/// What `start` and `end` add to a line in a page.
const LINE_OVERHEAD: u64 = 64;
/// No line that `append` writes is longer, even with every character escaped.
const MAX_LINE_BYTES: u64 = 4 * 1024 * 1024;

impl Bus {
    /// Saves an item in the agent's chat, then shows it to whoever is watching.
    pub async fn post_chat(
        &self,
        paths: &Paths,
        workspace: &WorkspaceId,
        agent: &AgentId,
        item: ChatItem,
    ) -> io::Result<()> {
        self.post_entry(paths, workspace, agent, ChatEntry { at: Timestamp::now(), item }).await
    }

    /// As `post_chat`, for what was said earlier.
    pub async fn post_entry(
        &self,
        paths: &Paths,
        workspace: &WorkspaceId,
        agent: &AgentId,
        entry: ChatEntry,
    ) -> io::Result<()> {
        let line = append(&paths.chat_file(agent), entry)?;
        // A watcher that misses the line sees the gap and reads the file's page.
        let _ = self.publish(subject::live_chat(workspace, agent), &LiveChat::Line(line)).await;
        Ok(())
    }
}

/// Gives the line as it was saved: without secrets, and shortened so that it fits a bus message.
pub fn append(path: &Path, mut entry: ChatEntry) -> io::Result<ChatLine> {
    fit(&mut entry.item);
    scrub(&mut entry.item);
    let mut text = serde_json::to_vec(&entry)?;
    text.push(b'\n');
    path.parent().map_or(Ok(()), create_private_dir)?;
    let mut file = File::options().create(true).read(true).append(true).mode(0o600).open(path)?;
    file.lock()?;
    let length = file.metadata()?.len();
    let start = last_boundary(&file, length)?;
    if start < length {
        // A writer died in mid-line. Nobody has seen that part.
        file.set_len(start)?;
    }
    file.write_all(&text)?;
    Ok(ChatLine { start, end: start + text.len() as u64, entry })
}

/// Up to `limit` lines that end at or before `before`, and no more than fit a bus message.
pub fn page(path: &Path, before: Option<u64>, limit: usize) -> io::Result<ChatPage> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(ChatPage::default()),
        file => file?,
    };
    file.lock_shared()?;
    let mut end = last_boundary(&file, file.metadata()?.len().min(before.unwrap_or(u64::MAX)))?;
    let mut lines = Vec::new();
    let mut size = LINE_OVERHEAD;
    while end > 0 && lines.len() < limit {
        let start = last_boundary(&file, end - 1)?;
        let (entry, bytes) = read_entry(&file, start, end)?;
        size += bytes + LINE_OVERHEAD;
        if size > MAX_BODY as u64 && !lines.is_empty() {
            break;
        }
        lines.push(ChatLine { start, end, entry });
        end = start;
    }
    lines.reverse();
    Ok(ChatPage { lines })
}

/// At least the last `count` entries, however large they are, in no order.
pub fn last_entries(path: &Path, count: usize) -> io::Result<Vec<ChatEntry>> {
    let (mut entries, mut before) = (Vec::new(), None);
    while entries.len() < count && before != Some(0) {
        let lines = page(path, before, count)?.lines;
        before = Some(lines.first().map_or(0, |line| line.start));
        entries.extend(lines.into_iter().map(|line| line.entry));
    }
    Ok(entries)
}

/// Up to `limit` whole lines from the offset `start` on, and no more than fit a bus message.
pub fn lines_from(path: &Path, mut start: u64, limit: usize) -> io::Result<Vec<ChatLine>> {
    let mut file = BufReader::new(File::open(path)?);
    file.get_ref().lock_shared()?;
    file.seek(SeekFrom::Start(start))?;
    let (mut lines, mut size) = (Vec::new(), LINE_OVERHEAD);
    let last_end = last_boundary(file.get_ref(), file.get_ref().metadata()?.len())?;
    while start < last_end && lines.len() < limit {
        let end = start + file.skip_until(b'\n')? as u64;
        let (entry, bytes) = read_entry(file.get_ref(), start, end)?;
        size += bytes + LINE_OVERHEAD;
        if size > MAX_BODY as u64 && !lines.is_empty() {
            break;
        }
        lines.push(ChatLine { start, end, entry });
        start = end;
    }
    Ok(lines)
}

/// The entry and its size as JSON. A damaged line becomes a notice, so that the page has no gap.
fn read_entry(file: &File, start: u64, end: u64) -> io::Result<(ChatEntry, u64)> {
    let mut text = vec![0; (end - start).min(MAX_LINE_BYTES) as usize];
    file.read_exact_at(&mut text, start)?;
    if let Ok(entry) = serde_json::from_slice(&text) {
        return Ok((entry, end - start));
    }
    let item = ChatItem::Notice { text: "This line of the chat file cannot be read.".into(), failure: true };
    let notice = ChatEntry { at: Timestamp::UNIX_EPOCH, item };
    let bytes = serde_json::to_vec(&notice)?.len() as u64;
    Ok((notice, bytes))
}

/// The offset just after the last line end within the first `end` bytes, or 0.
fn last_boundary(file: &File, mut end: u64) -> io::Result<u64> {
    let mut buffer = [0; 4 * KIB];
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        file.read_exact_at(chunk, start)?;
        if let Some(index) = chunk.iter().rposition(|byte| *byte == b'\n') {
            return Ok(start + index as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

fn fit(item: &mut ChatItem) {
    match item {
        ChatItem::Message(message) => {
            shorten(&mut message.text, 256 * KIB);
            message.images.retain(|path| path.as_os_str().len() <= 4 * KIB);
            message.images.truncate(64);
        }
        ChatItem::Text { text } | ChatItem::Notice { text, .. } => shorten(text, 128 * KIB),
        ChatItem::ToolCall { id, tool, summary, input, diff } => {
            [id, tool, summary].into_iter().for_each(|text| shorten(text, KIB));
            [Some(input), diff.as_mut()].into_iter().flatten().for_each(|text| shorten(text, 64 * KIB));
        }
        ChatItem::ToolResult { id, output, .. } => {
            shorten(id, KIB);
            shorten(output, 64 * KIB);
        }
    }
}

fn scrub(item: &mut ChatItem) {
    match item {
        // It stays as the agent read it.
        ChatItem::Message(_) => {}
        ChatItem::Text { text } | ChatItem::Notice { text, .. } | ChatItem::ToolResult { output: text, .. } => {
            *text = secrets::scrub(text);
        }
        ChatItem::ToolCall { summary, input, diff, .. } => {
            [summary, input].into_iter().chain(diff).for_each(|text| *text = secrets::scrub(text));
        }
    }
}

/// Keeps the start and the end, where a command's verdict is.
fn shorten(text: &mut String, max: usize) {
    if text.len() > max {
        *text = muster_protocol::text::clip(text, max);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Encoding;
    use muster_protocol::Who;
    use muster_protocol::messages::Message;

    fn add(path: &Path, item: ChatItem) -> ChatLine {
        append(path, ChatEntry { at: Timestamp::UNIX_EPOCH, item }).unwrap()
    }

    fn say(path: &Path, text: &str) -> ChatLine {
        add(path, ChatItem::Text { text: text.into() })
    }

    #[test]
    fn pages_go_backwards_over_a_torn_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("agent/chat.jsonl");
        assert_eq!(page(path, None, 10).unwrap(), ChatPage::default());
        let mut lines = vec![say(path, "one\nline"), say(path, &"two".repeat(5000))];
        File::options().append(true).open(path).unwrap().write_all(br#"{"at":"20"#).unwrap();
        assert_eq!(page(path, None, 10).unwrap().lines, lines);
        lines.push(say(path, "three"));
        assert_eq!(lines[2].start, lines[1].end);
        assert_eq!(page(path, None, 2).unwrap().lines, lines[1..]);
        assert_eq!(page(path, Some(lines[1].start), 2).unwrap().lines, lines[..1]);
        assert_eq!(page(path, Some(lines[2].end - 1), 5).unwrap().lines, lines[..2]);
    }

    #[test]
    fn writers_at_once_lose_no_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("chat.jsonl");
        let mut written: Vec<_> = std::thread::scope(|scope| {
            let writers = ["a", "b", "c"].map(|text| scope.spawn(move || [text; 100].map(|text| say(path, text))));
            writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
        });
        written.sort_by_key(|line| line.start);
        assert_eq!(page(path, None, 1000).unwrap().lines, written);
    }

    #[test]
    fn every_page_fits_the_bus_and_a_long_message_stays_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("chat.jsonl");
        let text = "é".repeat(100 * KIB);
        let message = ChatItem::Message(Message { id: 1, from: Who::User, task: None, text, images: vec![] });
        assert_eq!(add(path, message.clone()).entry.item, message);
        let flood = || "\u{1}é".repeat(1024 * KIB);
        add(
            path,
            ChatItem::ToolCall { id: flood(), tool: flood(), summary: flood(), input: flood(), diff: Some(flood()) },
        );
        add(path, ChatItem::ToolResult { id: flood(), output: flood(), failed: false });
        say(path, &flood());

        let (mut before, mut seen) = (None, 0);
        while before != Some(0) {
            let page = page(path, before, 100).unwrap();
            assert!(Encoding::Json.encode(&page).is_ok() && Encoding::MessagePack.encode(&page).is_ok());
            (before, seen) = (Some(page.lines[0].start), seen + page.lines.len());
        }
        assert_eq!(seen, 4);
    }
}
