//! The part of a CI job's log that tells why it failed.

use std::sync::LazyLock;

use muster_protocol::test_output::gist;
use muster_protocol::words::shorten;
use regex::Regex;

const LAST_LINES: usize = 50;
const MAX_LINE_CHARS: usize = 300;

/// A line's time, and GitLab's marks of a stream or a section.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\x{feff}?(\d{4}-\S+Z ?(\d\d[OE][ +])?)?(section_(start|end):\S+\r)*").expect("it is valid")
});
/// The last line of a step that failed, on GitHub, GitLab or Gitea. Uploads and clean-up follow it.
static END_OF_STEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"##\[error\]Process completed|section_end:\d+:(step|build)_script|❌ +Failure - Main")
        .expect("it is valid")
});

pub fn excerpt(log: &str) -> Option<String> {
    let lines: Vec<_> = log.lines().collect();
    let end_of_step = lines.iter().rposition(|line| END_OF_STEP.is_match(line));
    let end = end_of_step
        .or_else(|| lines.iter().rposition(|line| line.contains("##[error]")))
        .map_or(lines.len(), |last| last + 1);
    // On GitLab the mark shares its line with the next section's heading.
    let end = end - usize::from(end_of_step.is_some_and(|last| lines[last].contains("section_end:")));
    let start = lines[..end].iter().rposition(|line| line.contains("##[group]Run ")).unwrap_or(0);
    let plain = |line: &&str| {
        let line = anstream::adapter::strip_str(line).to_string();
        // A progress bar draws itself again after each carriage return.
        shorten(PREFIX.replace(&line, "").trim_end().rsplit('\r').next().unwrap_or_default(), MAX_LINE_CHARS)
    };
    let step = lines[start..end].iter().map(plain).collect::<Vec<_>>().join("\n");
    Some(gist(&step, LAST_LINES)).filter(|excerpt| !excerpt.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_failure_is_kept_and_the_clean_up_is_not() {
        let (passing, cleaning) = ("test ok\n".repeat(500), "Removing a file\n".repeat(200));
        for end in [
            "2030-01-01T10:00:00.1234567Z ##[error]Process completed with exit code 1.",
            "section_end:1893492000:step_script\r\x1b[0Ksection_start:1893492000:clean_up\r\x1b[0KRemoving files",
            "2030-01-01T10:00:00.1234567Z   ❌  Failure - Main Test",
        ] {
            let early = "2030-01-01T10:00:00.1234567Z \x1b[31mFAIL\x1b[0m average";
            let found = excerpt(&format!("{early}\n{passing}10%\r1 failed\r\n{end}\n{cleaning}")).unwrap();
            assert!(found.starts_with("FAIL average\n…\n") && found.contains("\n1 failed"), "{found}");
            assert!(!found.contains("Removing") && !found.contains("section_") && !found.contains("2030"), "{found}");
        }
        assert_eq!(excerpt("\n"), None);
    }
}
