//! Keeps the content of secret files out of an agent's chat and prompts, which cross the bus. The agent still gets it.

use std::collections::HashMap;

use muster_protocol::messages::{Asked, ChatItem};
use muster_protocol::secrets::is_secret_file;
use serde_json::Value;

/// An input field with one of these in its name names files.
const FILE_FIELDS: &[&str] = &["path", "file", "glob", "include"];

#[derive(Default)]
pub struct Withholding {
    /// The calls that have no result yet, each with the secret file that it names.
    open: HashMap<String, String>,
}

impl Withholding {
    pub fn chat(&mut self, mut item: ChatItem) -> ChatItem {
        match &mut item {
            ChatItem::ToolCall { id, summary, input, diff, .. } => {
                let edited = diff.as_ref().and_then(|diff| diff.lines().next()?.strip_prefix("--- "));
                let file = match edited {
                    Some(file) => is_secret_file(file).then(|| file.to_owned()),
                    None => secret_named_in(input),
                };
                let Some(file) = file else { return item };
                if diff.take().is_some() || fields(input).is_some() {
                    (*summary, *input) = (file.clone(), file.clone());
                }
                self.open.insert(id.clone(), file);
            }
            ChatItem::ToolResult { id, output, .. } => {
                *output = self.open.remove(id).map_or_else(|| without_secret_parts(output), |file| notice(&file));
            }
            ChatItem::Message(_) | ChatItem::Text { .. } | ChatItem::Notice { .. } => {}
        }
        item
    }
}

/// A command stays as it was written, since the user must see what they allow. An ACP `edit` has a title instead.
pub fn prompt(mut ask: Asked) -> Asked {
    if let Asked::Permission { tool, detail } = &mut ask
        && (tool == "edit" || fields(detail).is_some())
        && let Some(file) = secret_named_in(detail)
    {
        *detail = notice(&file);
    }
    ask
}

fn notice(file: &str) -> String {
    format!("[Not shown: {file} may hold secrets.]")
}

fn fields(input: &str) -> Option<serde_json::Map<String, Value>> {
    serde_json::from_str(input).ok()
}

/// `input` is a call's fields as JSON, or a command.
fn secret_named_in(input: &str) -> Option<String> {
    let Some(fields) = fields(input) else {
        let mut words = input.split(|letter: char| letter.is_whitespace() || "\"'`;&|<>(){},=:*".contains(letter));
        return words.find(|word| is_secret_file(word)).map(str::to_owned);
    };
    let names_files = |name: &str| FILE_FIELDS.iter().any(|part| name.to_lowercase().contains(part));
    let values = fields.iter().filter(|(name, _)| names_files(name)).map(|(_, value)| value);
    let paths = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    paths.filter_map(Value::as_str).find(|path| is_secret_file(path.trim_end_matches('*'))).map(str::to_owned)
}

/// A search or a diff of many files says which file each part is from.
fn without_secret_parts(output: &str) -> String {
    let mut kept = String::with_capacity(output.len());
    // While a secret file's part lasts, how the lines of that part start.
    let mut part: &[&str] = &[];
    for line in output.split_inclusive('\n') {
        if part.iter().any(|start| line.starts_with(start)) {
            continue;
        }
        let (file, continues): (_, &[&str]) = match line.strip_prefix("diff --git ") {
            Some(files) => (
                files.split_whitespace().map(|file| file.trim_matches('"')).find(|file| is_secret_file(file)),
                &[" ", "+", "-", "@@", "\\", "\n", "index ", "new ", "old ", "deleted ", "similarity ", "rename "],
            ),
            None => (found_in(line), &[" "]),
        };
        part = if file.is_some() { continues } else { &[] };
        match file {
            Some(file) => kept.extend([&notice(file), "\n"]),
            None => kept += line,
        }
    }
    kept
}

/// The secret file of a search's `file:match`, `file:3:match` or `file-2-context`.
fn found_in(line: &str) -> Option<&str> {
    let word = line.split(char::is_whitespace).next()?;
    let name = word.split(':').next()?;
    let numbered =
        name.match_indices('-').filter(|(at, _)| name[at + 1..].starts_with(|next: char| next.is_ascii_digit()));
    let ends = numbered.take(8).map(|(at, _)| at).chain((name != word).then_some(name.len()));
    ends.map(|end| &name[..end]).find(|file| is_secret_file(file))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use muster_harness::adapter::{Event, tool};

    /// All that the chat gets of a call and its result.
    fn shown(input: &Value, output: &str) -> String {
        let Event::Chat(call) = tool::call("1", "tool", input) else { panic!("a call is a chat line") };
        let result = ChatItem::ToolResult { id: "1".into(), output: output.into(), failed: false };
        let mut withholding = Withholding::default();
        format!("{:?}", [call, result].map(|item| withholding.chat(item)))
    }

    #[test]
    fn a_call_on_a_secret_file_shows_its_name_and_no_content() {
        for input in [
            json!({"file_path": "/my app/.env"}),
            json!({"filePath": ".env", "oldString": "KEY=hush", "newString": "KEY=hush2"}),
            json!({"TargetFile": ".env.local", "CodeContent": "KEY=hush"}),
            json!({"file_path": ".env", "edits": [{"old_string": "hush"}]}),
            json!({"pattern": "KEY", "glob": ".env*"}),
            json!({"paths": ["a.txt", ".env"]}),
            json!({"command": "bash -lc 'cd api && head <.env|sort'"}),
            json!({"command": "git show HEAD:.env"}),
        ] {
            let shown = shown(&input, "KEY=hush");
            assert!(!shown.contains("hush") && shown.contains("may hold secrets"), "{shown}");
        }
    }

    #[test]
    fn other_calls_stay_whole() {
        for input in [
            json!({"file_path": ".gitignore", "content": ".env\n"}),
            json!({"pattern": "credentials", "path": "src"}),
            json!({"command": "cat .env.example"}),
        ] {
            assert!(shown(&input, ".env\nplain").contains(r".env\nplain"), "{input}");
        }
    }

    #[test]
    fn a_search_or_diff_loses_only_the_parts_of_secret_files() {
        for (output, kept) in [
            ("a.sh:1:KEY\n./.env:1:KEY=hush\nb.sh:KEY", "a.sh:1:KEY\n[Not shown: ./.env may hold secrets.]\nb.sh:KEY"),
            ("t-1/.env-2-B=hush\n", "[Not shown: t-1/.env may hold secrets.]\n"),
            (
                "/a/.env:\n  Line 1: hush\n\n/a/b:\n  Line 1: x",
                "[Not shown: /a/.env may hold secrets.]\n\n/a/b:\n  Line 1: x",
            ),
            (
                "diff --git a/.env b/.env\nindex 1..2\n--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-hush\n+hush\ndiff --git a/b b/b\n+x\n",
                "[Not shown: a/.env may hold secrets.]\ndiff --git a/b b/b\n+x\n",
            ),
        ] {
            assert_eq!(without_secret_parts(output), kept);
        }
    }

    #[test]
    fn a_prompt_hides_an_edit_and_never_a_command() {
        let ask = |tool: &str, detail: &str| Asked::Permission { tool: tool.into(), detail: detail.into() };
        assert_eq!(prompt(ask("Write", r#"{"file_path": ".env", "content": "hush"}"#)), ask("Write", &notice(".env")));
        assert_eq!(prompt(ask("edit", ".env: hush => hush2")), ask("edit", &notice(".env")));
        assert_eq!(prompt(ask("Bash", "rm -r src .env")), ask("Bash", "rm -r src .env"));
    }
}
