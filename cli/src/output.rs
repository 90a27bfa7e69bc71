//! Printing: JSON for programs, and plain text that nothing from an agent or a file can turn into terminal commands.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use muster_protocol::{Code, Refusal};
use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as JSON, or else the text that `describe` gives.
    pub fn show<T: Serialize + ?Sized>(self, value: &T, describe: impl FnOnce(&T) -> String) -> Result<()> {
        match self.json {
            true => Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(value)?)?),
            false => print(&format!("{}\n", describe(value).trim_end())),
        }
    }

    pub fn fail(self, error: anyhow::Error) -> ExitCode {
        // As with `muster task list | head`.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let refusal = error.downcast().unwrap_or_else(|other| Refusal::new(Code::Failed, format!("{other:#}"), ""));
        aside(&format!("Error: {}", refusal.message));
        if !refusal.hint.is_empty() {
            aside(&format!("Hint: {}", refusal.hint));
        }
        if self.json {
            // The same has gone to stderr.
            let _ = self.show(&serde_json::json!({ "error": refusal }), |_| String::new());
        }
        ExitCode::FAILURE
    }
}

pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout();
    stdout.write_all(harmless(text).as_bytes())?;
    Ok(stdout.flush()?)
}

/// A line on stderr, so that it is never part of what a program reads.
pub fn aside(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(std::io::stderr(), "{}", harmless(text));
}

fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// Lines up all columns but the last.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).enumerate().filter(|(_, (_, width))| *width > 0);
        let padded = cells.map(|(at, (cell, width))| if at + 1 == N { cell.clone() } else { format!("{cell:width$}") });
        format!("{}\n", padded.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

pub fn local_time(at: Timestamp) -> String {
    at.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn short_time(at: Timestamp) -> String {
    at.to_zoned(jiff::tz::TimeZone::system()).strftime("%a %d %b %H:%M").to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_steer_the_terminal() {
        assert_eq!(super::harmless("a\x1b]0;x\x07\rb\r\n\tc"), "a\u{fffd}]0;x\u{fffd}\u{fffd}b\n\tc");
    }
}
