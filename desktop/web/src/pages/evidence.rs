//! What is known about a task's change, the worst first.

use maud::{Markup, html};
use muster_protocol::WorkspaceId;
use muster_protocol::messages::{Task, TestStatus};
use muster_protocol::words::some_of;
use muster_views::outline::web_url;
use muster_views::{evidence, words};

use super::text::{markdown, output, sentence};

pub fn draw(workspace: &WorkspaceId, task: &Task) -> Markup {
    let change = task.change.clone().unwrap_or_default();
    let conflicts = task.conflicts.iter().map(|conflict| {
        format!(
            "It conflicts with {} in {}.",
            conflict.with.map_or("the base".into(), String::from),
            some_of(&conflict.files)
        )
    });
    let assumptions = task.assumptions.iter().map(|assumption| format!("Its coder assumed: {assumption}"));
    html! {
        section #evidence {
            @for alarm in &change.alarms { p .note data-tone="bad" { (alarm) } }
            @for caution in conflicts.chain(change.warnings()) { p .note data-tone="caution" { (sentence(&caution)) } }
            @if let Some(tests) = &task.tests {
                @let (tone, verdict) = evidence::of_tests(tests);
                details #tests open[tests.status == TestStatus::Failed] {
                    summary .verdict data-tone=(tone.id()) { (verdict) }
                    @if let Some(command) = &tests.command { code { (command) } }
                    (output(&tests.output))
                }
                @for remark in tests.remarks() { p .faint { (remark) } }
            } @else if task.has_change() {
                p .verdict .faint { "Not tested yet" }
            }
            @if let Some(review) = &task.review {
                @let (tone, verdict) = evidence::of_review(review.findings.len(), change.unread.is_empty());
                details #review { summary .verdict data-tone=(tone.id()) { (verdict) (evidence::place(&review.machine)) } (markdown(workspace, &review.summary)) }
                @for finding in &review.findings {
                    div .card .finding {
                        span data-tone="bad" { (words::title(finding.severity)) " · " (finding.category) } " "
                        @if !finding.file.is_empty() { code { (finding.file) @if let Some(line) = finding.line { ":" (line) } } }
                        (markdown(workspace, &finding.text))
                    }
                }
            } @else if task.has_change() {
                p .verdict .faint { "Not reviewed yet" }
            }
            @if let Some(request) = &task.pull_request {
                p { a href=[web_url(&request.url)] target="_blank" rel="noreferrer" { (words::capital(task.forge().request_noun())) " " (task.forge().reference(request)) } }
            }
            @if let Some(checks) = &task.checks {
                @for (tone, verdict, names) in [("bad", "failed", &checks.failed), ("plain", "awaited", &checks.pending), ("good", "passed", &checks.passed)] {
                    @if !names.is_empty() { p .verdict data-tone=(tone) { "Checks " (verdict) ": " (some_of(names)) } }
                }
            }
            @for note in assumptions.chain(task.notices.iter().cloned()) { p .note data-tone="plain" { (sentence(&note)) } }
        }
    }
}
