//! A change's files, line by line.

use maud::{Markup, html};
use muster_protocol::messages::{DiffLine, FileDiff, Finding, Mark};

use super::text::{exact, sentence};

pub fn file(diff: &FileDiff, findings: &[Finding]) -> Markup {
    let findings: Vec<_> =
        findings.iter().filter(|finding| finding.file == diff.path && finding.line.is_some()).collect();
    html! {
        details .file open[!diff.is_generated] {
            summary {
                code { @if let Some(old) = &diff.renamed_from { (exact(old)) " → " } (exact(&diff.path)) }
                @match diff.mark { Some(Mark::Added) => { span .faint { "new" } }, Some(Mark::Deleted) => { span .faint { "deleted" } }, _ => {} }
                span data-tone="good" { "+" (diff.added) }
                span data-tone="bad" { "−" (diff.removed) }
            }
            @for note in diff.note.iter().chain(diff.withheld.iter().map(|withheld| &withheld.message)) { p .faint { (note) } }
            @for hunk in &diff.hunks {
                div .hunk { (hunk.header) }
                @for line in &hunk.lines {
                    div .line data-sign=(line.sign()) { i { (line.new.or(line.old).unwrap_or_default()) } span { (marked(line)) } }
                    @for finding in findings.iter().filter(|finding| finding.line == line.new) { p .note data-tone="bad" { (sentence(&finding.text)) } }
                }
            }
        }
    }
}

fn marked(line: &DiffLine) -> Markup {
    let ends = line.marked.iter().flat_map(|(start, end)| [*start as usize, *end as usize]);
    let edges: Vec<_> = [0].into_iter().chain(ends).chain([line.text.len()]).collect();
    let parts: Option<Vec<_>> = edges.windows(2).map(|edge| line.text.get(edge[0]..edge[1])).collect();
    html! {
        @for (index, part) in parts.unwrap_or(vec![&line.text]).into_iter().enumerate() {
            @if index % 2 == 1 { mark { (exact(part)) } } @else { (exact(part)) }
        }
    }
}
