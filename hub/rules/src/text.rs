//! Limits on text that comes in, and ways to shorten text that goes out.

use muster_protocol::{Code, Refusal};

use crate::refusals::invalid;

pub use muster_protocol::words::{bullets, count, fence, quote, short_id, shorten, some_of};

const MAX_TITLE_CHARS: usize = 500;
/// People paste whole logs and specifications.
const MAX_DESCRIPTION_BYTES: usize = 512_000;
/// For Details, a comment or a message. A task has to fit one bus message.
const MAX_TEXT_BYTES: usize = 100_000;

pub fn title(typed: &str) -> Result<String, Refusal> {
    let title = typed.split_whitespace().collect::<Vec<_>>().join(" ");
    if title.is_empty() {
        return Err(invalid("A task needs a title.", "Say in a few words what is to be done."));
    }
    if title.chars().count() > MAX_TITLE_CHARS {
        let message = format!("The title is over {MAX_TITLE_CHARS} characters.");
        return Err(Refusal::new(Code::TooLarge, message, "Put the rest in the description."));
    }
    Ok(title)
}

/// The same text however it was saved: no byte-order mark, Unix line ends, no blank lines around it.
pub fn body(what: &str, typed: &str) -> Result<String, Refusal> {
    bounded(what, typed, MAX_TEXT_BYTES)
}

pub fn description(typed: &str) -> Result<String, Refusal> {
    bounded("description", typed, MAX_DESCRIPTION_BYTES)
}

fn bounded(what: &str, typed: &str, max_bytes: usize) -> Result<String, Refusal> {
    if typed.len() > max_bytes {
        let message = format!("The {what} is over {} KB.", max_bytes / 1000);
        return Err(Refusal::new(Code::TooLarge, message, "Put it in a file in the project, and name that file."));
    }
    let text = typed.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Ok(text.trim_end().trim_start_matches('\n').to_owned())
}

pub fn required(what: &str, typed: &str) -> Result<String, Refusal> {
    let text = body(what, typed)?;
    if text.is_empty() { Err(invalid(format!("The {what} is empty."), "Write something.")) } else { Ok(text) }
}

/// Cuts at the end of a line, so that no command is left half written.
pub fn whole_lines(text: &str, max_chars: usize) -> String {
    let Some((limit, _)) = text.char_indices().nth(max_chars) else { return text.to_owned() };
    text[..limit].rsplit_once('\n').map_or_else(|| shorten(text, max_chars), |(lines, _)| format!("{lines}\n…"))
}

/// The first line, which names what failed, and the last `count`, which say why.
pub fn ends(text: &str, count: usize) -> String {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    format!("{}\n{}", shorten(first, 1000), last_lines(rest, count)).trim_end().to_owned()
}

pub fn first_line(text: &str) -> String {
    shorten(text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default().trim(), 100)
}

pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].iter().map(|line| shorten(line, 300)).collect::<Vec<_>>().join("\n")
}

pub fn test_gist(output: &str) -> String {
    last_lines(&muster_protocol::test_output::gist(output, 8), usize::MAX)
}
