//! Harnesses and models as people type them.

use muster_harness::BUILT_IN;
use muster_harness::claude::is_claude_model;

/// A harness's id from its id, title or program as people type them.
pub fn harness_id(typed: &str) -> String {
    let id = typed.trim().to_lowercase().replace([' ', '_'], "-");
    let letters = id.replace('-', "");
    let name = letters.trim_end_matches("cli");
    BUILT_IN.iter().find(|known| known.id == name || known.aliases.contains(&name)).map_or(id, |known| known.id.into())
}

/// `None` for what could not be a model's name, or would read as an option on a command line.
pub fn model_name(typed: &str) -> Option<String> {
    let is_word = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\'' | '\\');
    let valid = typed.len() <= 200 && !typed.starts_with('-') && typed.chars().all(is_word);
    valid.then(|| Some(typed.to_lowercase()).filter(|lower| is_claude_model(lower)).unwrap_or_else(|| typed.into()))
}
