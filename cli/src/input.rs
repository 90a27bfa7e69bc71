//! Text that the user gives as a file, or on stdin.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use muster_protocol::{Code, Refusal};

/// Larger than any text that the hub takes, so that its own limit is the one that a user meets.
const MAX_FILE_BYTES: u64 = 600_000;

/// The text of a file, or of stdin for `-`. Nothing if it is too long.
pub fn read_at_most(file: &Path, max_bytes: u64) -> Result<Option<String>> {
    let unreadable = |error| {
        Refusal::new(Code::Invalid, format!("{} cannot be read: {error}.", file.display()), "Name a UTF-8 text file.")
    };
    let source: Box<dyn Read> = match file == Path::new("-") {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(file).map_err(unreadable)?),
    };
    let mut limited = source.take(max_bytes);
    let text = std::io::read_to_string(&mut limited);
    Ok((limited.limit() > 0).then_some(text).transpose().map_err(unreadable)?)
}

pub fn read_text(file: &Path) -> Result<String> {
    let Some(text) = read_at_most(file, MAX_FILE_BYTES)? else {
        let message = format!("{} is too large: a description can be 512 KB, and another text 100 KB.", file.display());
        return Err(Refusal::new(Code::TooLarge, message, "Keep it in the project, and name it in the text.").into());
    };
    if text.trim().is_empty() {
        // Far more often a failed export than a wish to erase what is there.
        let hint = "To clear a text, pass \"\" instead of a file.";
        return Err(Refusal::new(Code::Invalid, format!("{} is empty.", file.display()), hint).into());
    }
    Ok(text)
}

pub fn text_or_file(text: Option<String>, file: Option<PathBuf>) -> Result<Option<String>> {
    file.map_or(Ok(text), |file| read_text(&file).map(Some))
}
