//! What is known about a task's change, the worst first.

use muster_views::evidence::place;

use super::summary::conflict_title;
use crate::prelude::*;
use crate::text::{Markdown, PathLink};

/// `in_brief` gives each finding one line, for a screen that also draws it in the diff.
#[component]
pub fn Evidence(task: Rc<Task>, #[props(default)] in_brief: bool) -> Element {
    let change = task.change.clone().unwrap_or_default();
    let mut findings: Vec<_> = task.review.iter().flat_map(|review| &review.findings).collect();
    findings.sort_by_key(|finding| finding.severity);
    let conflicts = task
        .conflicts
        .iter()
        .map(|conflict| format!("{}: {}", conflict_title(&task, conflict), conflict.files.join(", ")));
    let cautions: Vec<_> = conflicts.chain(change.warnings()).collect();
    if task.change.is_none() && task.tests.is_none() && task.notices.is_empty() && cautions.is_empty() {
        return rsx! {};
    }
    rsx! {
        section { class: "evidence", aria_label: "Results",
            h2 { class: "section-title", "Results" }
            for alarm in &change.alarms {
                Note { tone: Tone::Bad, text: alarm.to_string() }
            }
            for finding in findings {
                if in_brief {
                    div { class: "line-of finding-line",
                        FindingPlace { finding: finding.clone() }
                        span { class: "clip muted", {words::first_line(&finding.text).replace('`', "")} }
                    }
                } else {
                    FindingCard { finding: finding.clone() }
                }
            }
            for caution in cautions {
                Note { tone: Tone::Caution, text: caution }
            }
            match task.tests.clone() {
                Some(tests) => rsx! { Tests { tests } },
                None => rsx! { div { class: "verdict faint", Icon { glyph: Glyph::Flask } "Not tested yet" } },
            }
            match &task.review {
                Some(review) => rsx! {
                    ReviewVerdict { findings: review.findings.len(), is_whole: change.unread.is_empty(), place: place(&review.machine) }
                    div { class: "under muted", Markdown { text: &review.summary } }
                },
                None => rsx! { div { class: "verdict faint", Icon { glyph: Glyph::Eye } "Not reviewed yet" } },
            }
            if let Some(Checks { passed, pending, failed, holds, .. }) = &task.checks {
                for (tone, verdict, names) in [(Tone::Bad, "failed", failed), (Tone::Plain, "awaited", pending), (Tone::Good, "passed", passed)] {
                    if !names.is_empty() {
                        div { class: "verdict", "data-tone": tone.id(), Icon { glyph: Glyph::Branch } "Checks {verdict}: {muster_protocol::words::some_of(names)}" }
                    }
                }
                if !holds.is_empty() {
                    div { class: "verdict", "data-tone": "plain", Icon { glyph: Glyph::Clock } "{task.forge().name()} waits for {muster_protocol::words::some_of(holds)}" }
                }
            }
            for assumption in &task.assumptions {
                Note { tone: Tone::Plain, text: "Its coder assumed: {assumption}" }
            }
            for notice in &task.notices {
                Note { tone: Tone::Plain, text: notice }
            }
        }
    }
}

#[component]
pub fn FindingCard(finding: Finding, #[props(default)] is_dismissed: bool, children: Element) -> Element {
    rsx! {
        div { class: "finding", "data-dismissed": is_dismissed.then_some(""),
            div { class: "line-of", FindingPlace { finding: finding.clone() } span { class: "spacer" } {children} }
            Markdown { text: &finding.text }
        }
    }
}

#[component]
fn FindingPlace(finding: Finding) -> Element {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    rsx! {
        span { class: "badge", "data-tone": if finding.severity == Severity::Blocking { "bad" } else { "caution" },
            "{words::title(finding.severity)} · {finding.category}"
        }
        if !finding.file.is_empty() {
            PathLink { text: "{finding.file}{line}" }
        }
    }
}

#[component]
fn ReviewVerdict(findings: usize, is_whole: bool, place: String) -> Element {
    let (tone, verdict) = muster_views::evidence::of_review(findings, is_whole);
    rsx! { div { class: "verdict", "data-tone": tone.id(), Icon { glyph: Glyph::Eye } "{verdict}{place}" } }
}

#[component]
fn Tests(tests: TestResult) -> Element {
    let (tone, verdict) = muster_views::evidence::of_tests(&tests);
    rsx! {
        div { class: "verdict", "data-tone": tone.id(), Icon { glyph: Glyph::Flask } "{verdict}{place(&tests.machine)}" }
        if let Some(result) = tests.without_change {
            div { class: "under muted", "With its new tests, the suite {result.label()}." }
        }
        if let Some(count) = tests.skipped() {
            div { class: "under muted", "Skipped tests: {count}." }
        }
        if !tests.ignored_files.is_empty() {
            div { class: "under muted", "The likely cause is that git ignores {tests.ignored_files.join(\", \")}." }
        }
        details { class: "under muted", open: tests.status == TestStatus::Failed,
            summary { if let Some(command) = &tests.command { code { "{command}" } } else { "The coder's own account" } }
            Output { text: &tests.output, from_end: true }
        }
        if !tests.base_output.is_empty() {
            details { class: "under muted",
                summary { "The base's output" }
                Output { text: &tests.base_output, from_end: true }
            }
        }
    }
}
