//! Issues, and the keywords by which a merged pull request closes one.

use super::hosted::{OWNER, REPOSITORY};

#[derive(Debug, Clone)]
pub(super) struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub open: bool,
}

/// Those that are open and have each of the `labels`, which commas separate. Newest first.
pub(super) fn open<'a>(issues: &'a [Issue], labels: &'a str) -> impl Iterator<Item = &'a Issue> {
    let has_all =
        move |issue: &Issue| labels.split_terminator(',').all(|label| issue.labels.iter().any(|own| own == label));
    issues.iter().rev().filter(move |issue| issue.open && has_all(issue))
}

pub(super) fn close_those_named(issues: &mut [Issue], pull_request_body: &str) {
    const KEYWORDS: [&str; 9] =
        ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];
    let body = pull_request_body.to_lowercase().replace(&format!("{OWNER}/{REPOSITORY}#"), "#");
    let words: Vec<_> = body.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ':'])).collect();
    for issue in issues {
        issue.open &= !words.windows(2).any(|it| KEYWORDS.contains(&it[0]) && it[1] == format!("#{}", issue.number));
    }
}
