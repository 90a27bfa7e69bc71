//! A tool call as the chat shows it, whichever harness made it.

use std::time::Duration;

use muster_protocol::messages::ChatItem;
use muster_protocol::text::one_line;
use serde_json::Value;

use super::{Event, Json};

const COMMAND: &[&str] = &["command", "CommandLine"];
const FILE: &[&str] = &["file_path", "filePath", "TargetFile", "AbsolutePath", "notebook_path"];
const SUBJECT: &[&str] = &["pattern", "url", "query", "path", "title", "key", "summary", "role", "agent"];
const OLD: &[&str] = &["old_string", "oldString", "TargetContent"];
const NEW: &[&str] = &["new_string", "newString", "ReplacementContent", "content", "CodeContent"];

pub fn call(id: &str, tool: &str, input: &Value) -> Event {
    let summary = [COMMAND, FILE, SUBJECT].into_iter().find_map(|names| first(input, names)).unwrap_or_default();
    let edit = first(input, FILE).zip(first(input, NEW));
    Event::Chat(ChatItem::ToolCall {
        id: id.into(),
        tool: tool.into(),
        summary: one_line(summary, 160),
        input: detail(input),
        diff: edit.map(|(file, new)| diff(file, first(input, OLD).unwrap_or_default(), new)),
    })
}

/// The event for a call that edits a file.
pub fn edit(input: &Value) -> Option<Event> {
    let changes = first(input, NEW).is_some() || input.get("edits").or(input.get("new_source")).is_some();
    first(input, FILE).filter(|_| changes).map(|file| Event::Edited(file.into()))
}

/// The command, or else the whole input.
pub fn detail(input: &Value) -> String {
    first(input, COMMAND).map_or_else(|| format!("{input:#}"), str::to_owned)
}

/// A result that is a string or a list of MCP content blocks.
pub fn output(content: &Value) -> String {
    let block =
        |block: &Value| block["text"].as_str().map_or_else(|| format!("[{}]", block["type"].text()), str::to_owned);
    content.as_str().map_or_else(|| content.items().iter().map(block).collect::<Vec<_>>().join("\n"), str::to_owned)
}

pub fn diff(file: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(Duration::from_millis(100)).diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).header(file, file).to_string()
}

fn first<'a>(input: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| input[name].as_str())
}
