//! What can be told from a test runner's output without knowing the runner.

/// How many tests it says that it skipped, as in "3 skipped" or "1 ignored".
pub fn skipped(output: &str) -> Option<u64> {
    let in_line = |line: &str| {
        let words: Vec<_> = line.split([' ', ',', ';', '|', '(', ')']).filter(|word| !word.is_empty()).collect();
        let pair = words.windows(2).find(|pair| matches!(pair[1], "skipped" | "ignored" | "pending"))?;
        pair[0].parse::<u32>().ok()
    };
    // Jest and Vitest also count whole files.
    let lines = output.lines().filter(|line| !line.contains("Test Suites") && !line.contains("Test Files"));
    Some(lines.filter_map(in_line).map(u64::from).sum()).filter(|count| *count > 0)
}

/// The last `count` lines that are not blank, after the first few earlier ones that name a failure.
pub fn gist(output: &str, count: usize) -> String {
    const MARKS: [&str; 9] = ["FAIL", "✘", "✖", "✕", "not ok", "Error:", "error:", "error[", "panicked"];
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(count));
    let names_failure = |line: &&str| MARKS.iter().any(|mark| line.contains(mark));
    let mut shown: Vec<_> = earlier.iter().copied().filter(names_failure).take(count / 2).collect();
    shown.extend((!shown.is_empty()).then_some("…"));
    [&shown, last].concat().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipped_tests_are_counted_once() {
        for (output, expected) in [
            ("== 208 passed, 140 skipped in 1.2s ==", Some(140)),
            ("test result: ok. 3 passed; 1 ignored;\ntest result: ok. 0 passed; 2 ignored;", Some(3)),
            ("Test Files  1 passed | 1 skipped (2)\n Tests  4 passed | 5 skipped (9)", Some(5)),
            ("  7 passing\n  2 pending", Some(2)),
            ("test result: ok. 3 passed; 0 ignored\nok blank lines are skipped", None),
        ] {
            assert_eq!(skipped(output), expected, "{output}");
        }
    }

    #[test]
    fn a_failure_is_named_though_a_table_follows_it() {
        assert_eq!(gist("FAIL sums\nwhy\n\nfile | 90%\n\nall | 90%\n", 2), "FAIL sums\n…\nfile | 90%\nall | 90%");
        assert_eq!(gist("sums\nwhy\nFAILED sums\n1 failed", 2), "FAILED sums\n1 failed");
    }
}
