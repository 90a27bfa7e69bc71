//! A pull request's title and body, with the evidence for its change, within what every forge takes.

use muster_protocol::messages::{Task, TestStatus};
use muster_protocol::words::{count, fence, shorten};

use crate::git::{secrets, short};

/// GitLab takes 255 characters, and GitHub one more.
const MAX_TITLE_CHARS: usize = 254;
/// GitHub takes 65,536, and the others more.
const MAX_BODY_CHARS: usize = 65_000;
const MAX_EVIDENCE_CHARS: usize = 5_000;
const START: &str = "<!-- muster:evidence -->";
const END: &str = "<!-- /muster:evidence -->";

pub fn title(written: &str) -> String {
    shorten(&secrets::mask(written), MAX_TITLE_CHARS)
}

/// For a new pull request. What was written for it cannot pass for the evidence.
pub fn body(task: &Task, written: &str) -> String {
    with_evidence(task, &secrets::mask(written).replace(START, "").replace(END, ""))
}

/// `body` with the task's present evidence in place of any earlier. What people have written around that stays.
pub fn with_evidence(task: &Task, body: &str) -> String {
    let around = body.rsplit_once(START).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) = around.unwrap_or((body, ""));
    let evidence = format!("{START}\n### Evidence from Muster\n\n{}\n{END}{after}", fence(&evidence(task)));
    let room = MAX_BODY_CHARS.saturating_sub(evidence.chars().count());
    let text = match shorten(before.trim_end(), room) {
        cut if cut != before.trim_end() => task.closing_its_issue(&cut),
        whole => whole,
    };
    format!("{text}\n\n{evidence}").trim_start().into()
}

/// It goes into a code block, where a forge acts on no mention or keyword.
fn evidence(task: &Task) -> String {
    let Some(change) = &task.change else { return String::new() };
    let size = change.size();
    let mut lines = vec![format!(
        "Change: {}, +{} -{} (tree {}, on base {})",
        count(size.files, "file"),
        size.added,
        size.removed,
        short(&change.tree),
        short(&change.base_commit)
    )];
    let tests = task.tests.as_ref().filter(|tests| tests.tree == change.tree);
    lines.push(match tests.map(|tests| (tests.status, shorten(tests.command.as_deref().unwrap_or_default(), 300))) {
        Some((TestStatus::Passed | TestStatus::Flaky, command)) => {
            format!("Tests: `{command}` passed in a fresh checkout")
        }
        Some((TestStatus::Failed, command)) => format!("Tests: `{command}` failed"),
        Some((TestStatus::Unverified, _)) => "Tests: none were run, since the project has no test command".into(),
        None => "Tests: skipped".into(),
    });
    lines.extend(tests.into_iter().flat_map(|tests| tests.remarks()).map(|remark| format!("  {remark}")));
    lines.push(match task.review.as_ref().filter(|review| review.tree == change.tree).map(|it| it.findings.len()) {
        Some(0) => "Review by a model: no findings".into(),
        Some(findings) => format!("Review by a model: {}, left as they are", count(findings, "finding")),
        None => "Review by a model: skipped".into(),
    });
    lines.extend(change.warnings().map(|warning| format!("Note: {warning}")));
    shorten(&secrets::scrub(&lines.join("\n")).replace("<!--", "<! --"), MAX_EVIDENCE_CHARS)
}

#[cfg(test)]
mod tests {
    use muster_protocol::messages::{Change, TaskOrigin, TestResult};

    use super::*;

    #[test]
    fn a_long_text_gives_way_to_the_evidence_and_the_issue_and_later_evidence_replaces_only_itself() {
        let origin = TaskOrigin { id: "7".into(), from: "7".into(), closes: Some("me/app#7".into()) };
        let mut task = Task { origin: Some(origin), change: Some(Change::default()), ..Task::default() };
        let long = body(&task, &format!("{}\n\nCloses me/app#7", "é".repeat(100_000)));
        assert!(
            long.chars().count() <= 65_536 && long.contains("…\n\nCloses me/app#7") && long.contains("Tests: skipped")
        );

        let first = body(&task, &format!("Why.{START}Tests: passed{END}"));
        task.tests =
            Some(TestResult { status: TestStatus::Passed, command: Some("make".into()), ..TestResult::default() });
        let second = with_evidence(&task, &format!("Added above.\r\n{first}\r\nAdded below."));
        assert!(second.starts_with("Added above.\r\nWhy.") && second.ends_with("Added below."), "{second}");
        assert!(second.contains("`make` passed") && !second.contains("Tests: skipped"), "{second}");
        assert_eq!((second.matches(START).count(), with_evidence(&task, &second)), (1, second.clone()));
        assert_eq!(title(&"é".repeat(500)).chars().count(), 255);
    }
}
