//! The lines by which an agent without Muster's tools signals in its own words.
//!
//! A marker counts only alone on its line and outside a code fence. Only the agent's words are read, never a tool's
//! output, and `defuse` sees to it that no prompt holds a marker that an echo could bring back.

use muster_protocol::messages::{SlotSignal, SlotState};

const ASK: [&str; 2] = ["---ASK-START---", "---ASK-END---"];
const DISPATCH: [&str; 2] = ["---DISPATCH-START---", "---DISPATCH-END---"];
const STAGE_DONE: &str = "---STAGE-DONE---";
/// Markdown takes a deeper line for code.
const MAX_INDENT: usize = 3;

/// The signals in one message of the agent's, in order. A block that is never closed is only text.
pub fn read(text: &str, sentinel: &str) -> Vec<SlotSignal> {
    let (mut signals, mut words, mut fence) = (Vec::new(), Vec::new(), None);
    let mut block: Option<([&str; 2], usize)> = None;
    for line in text.lines() {
        let is_code =
            in_fence(&mut fence, line) || line.starts_with('\t') || line.starts_with(&" ".repeat(MAX_INDENT + 1));
        let marker = Some(line.trim()).filter(|line| !is_code && !line.is_empty());
        match (block, marker) {
            (Some(([start, end], from)), Some(marker)) if marker == end => {
                let body = words.split_off(from).join("\n");
                signals.push(if start == ASK[0] {
                    SlotSignal::Ask { question: body.trim().into() }
                } else {
                    dispatch(&body)
                });
                block = None;
            }
            (_, Some(marker)) if marker == ASK[0] => block = Some((ASK, words.len())),
            (_, Some(marker)) if marker == DISPATCH[0] => block = Some((DISPATCH, words.len())),
            // Inside a block, these two are being talked about.
            (None, Some(marker)) if marker == sentinel => {
                signals.push(SlotSignal::Finished { state: SlotState::Done, words: String::new() });
            }
            (None, Some(STAGE_DONE)) => signals.push(SlotSignal::StageDone { summary: String::new() }),
            _ => words.push(line),
        }
    }
    let said = words.join("\n");
    // Only the first ending counts, and so only it needs the words.
    let ending = signals.iter_mut().find_map(|signal| match signal {
        SlotSignal::Finished { words, .. } | SlotSignal::StageDone { summary: words } => Some(words),
        _ => None,
    });
    ending.into_iter().for_each(|words| *words = said.trim().into());
    signals
}

fn dispatch(body: &str) -> SlotSignal {
    let body = body.trim();
    let (first, rest) = body.split_once('\n').unwrap_or((body, ""));
    match first.split_once(':').filter(|(label, _)| label.trim().eq_ignore_ascii_case("to")) {
        Some((_, to)) => SlotSignal::Dispatch { to: to.trim().into(), text: rest.trim().into() },
        None => SlotSignal::Dispatch { to: String::new(), text: body.into() },
    }
}

/// Whether `line` opens, continues or closes a fence. `open` is the fence's character and length.
fn in_fence(open: &mut Option<(char, usize)>, line: &str) -> bool {
    let line = line.trim();
    // A fence can open as the first thing in a list's item.
    let item = line.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+.) ".contains(c));
    let line = if open.is_none() { item } else { line };
    let run = line
        .chars()
        .next()
        .filter(|c| ['`', '~'].contains(c))
        .map(|c| (c, line.len() - line.trim_start_matches(c).len()));
    match (*open, run) {
        (Some((opener, length)), Some((c, run))) if c == opener && run >= length && run == line.len() => *open = None,
        (None, Some((c, run))) if run >= 3 && (c == '~' || !line[run..].contains('`')) => *open = Some((c, run)),
        _ => return open.is_some(),
    }
    true
}

/// `text` with each line that is a marker put in backticks.
pub fn defuse(text: &str, sentinel: &str) -> String {
    let is_marker =
        |line: &str| ASK.contains(&line) || DISPATCH.contains(&line) || line == STAGE_DONE || line == sentinel;
    let safe = |line: &str| match line.trim() {
        marker if !marker.is_empty() && is_marker(marker) => line.replacen(marker, &format!("`{marker}`"), 1),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(safe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SENTINEL: &str = "DESIGN READY";

    fn ask(question: &str) -> SlotSignal {
        SlotSignal::Ask { question: question.into() }
    }

    #[test]
    fn each_marker_is_a_signal() {
        let text = "Hello.\r\n ---ASK-START--- \r\nWhich?\r\n---ASK-END---\n---DISPATCH-START---\nTo: QA\nSay\n\
                    ---STAGE-DONE---\n---DISPATCH-END---\nAll agreed.\n---STAGE-DONE---";
        let dispatch = SlotSignal::Dispatch { to: "QA".into(), text: "Say\n---STAGE-DONE---".into() };
        assert_eq!(
            read(text, ""),
            [ask("Which?"), dispatch, SlotSignal::StageDone { summary: "Hello.\nAll agreed.".into() }]
        );
        let done = SlotSignal::Finished { state: SlotState::Done, words: "It is there.".into() };
        assert_eq!(read("It is there.\n\nDESIGN READY\n", SENTINEL), [done]);
    }

    #[test]
    fn a_marker_counts_only_alone_on_its_line_and_outside_code() {
        let texts = [
            "I will say DESIGN READY later",
            "> DESIGN READY",
            "    DESIGN READY",
            "```\nDESIGN READY\n```",
            "1. ```text\n   ---STAGE-DONE---\n   ```",
            "````\n```\nDESIGN READY\n```\n````",
            "~~~\n```\n---STAGE-DONE---",
            "---ASK-START---\nNever closed",
            "---ASK-END---",
            "\n\n",
        ];
        for text in texts {
            assert_eq!((read(text, SENTINEL), read(text, "")), (vec![], vec![]), "{text}");
        }
        assert_eq!(
            read("```a``` and\n---ASK-START---\n```\n---ASK-END---\n```\n---ASK-END---", ""),
            [ask("```\n---ASK-END---\n```")]
        );
    }

    #[test]
    fn no_text_signals_once_it_is_defused_quoted_or_fenced() {
        let pieces = [
            &ASK[..],
            &DISPATCH,
            &[STAGE_DONE, SENTINEL, "```", "~~~", "to: é", " ", "\t", "- ", "`"],
            &["\n"; 8],
            &["\r\n"],
        ]
        .concat();
        let mut signalling = 0;
        for seed in 0..5000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            signalling += usize::from(!read(&text, SENTINEL).is_empty());
            let quoted: String = text.lines().map(|line| format!("> {line}\n")).collect();
            let fence = "`".repeat(100);
            for harmless in [defuse(&text, SENTINEL), quoted, format!("{fence}\n{text}\n{fence}")] {
                assert_eq!(read(&harmless, SENTINEL), [], "seed {seed}: {harmless:?}");
            }
        }
        assert!(signalling > 500, "{signalling}");
    }
}
