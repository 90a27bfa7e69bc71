//! Gathers what a pull request's checks and readers have to say, for a fresh coder.

use anyhow::Result;
use muster_broker::messages::Outcome;

use super::context::JobContext;
use super::merge;
use crate::git::github::Verdict;
use crate::git::secrets;
use muster_rules::text::{quote, shorten};

const MAX_CHARS: usize = 40_000;
const MAX_COMMENT_CHARS: usize = 4_000;
const MAX_LOGS: usize = 3;
const LOG_LINES: usize = 60;

pub fn read(context: &JobContext) -> Result<Outcome> {
    let (github, pull_request) = (context.github(), merge::pull_request(context)?);
    let mut parts = Vec::new();
    for (index, check) in github.state_and_checks(pull_request)?.checks(Verdict::Failed).into_iter().enumerate() {
        let mut part = format!("The check {} failed. {}", check.name, check.details_url.as_deref().unwrap_or_default());
        if let Some(log) = (index < MAX_LOGS).then(|| github.failed_log(pull_request, check)).flatten() {
            let lines: Vec<_> = log.lines().collect();
            part += &format!("\n{}", quote(&lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")));
        }
        parts.push(part);
    }
    for comment in github.comments(pull_request)? {
        let place = match (comment.path, comment.line) {
            (Some(path), Some(line)) => format!(" on {path}:{line}"),
            (Some(path), None) => format!(" on {path}"),
            (None, _) => String::new(),
        };
        let author = comment.author.map_or("Someone".into(), |author| author.login);
        // Anyone can comment on a public pull request, so their words are set apart from Muster's.
        parts.push(format!("{author} wrote{place}:\n{}", quote(&shorten(&comment.body, MAX_COMMENT_CHARS))));
    }
    if parts.is_empty() {
        parts.push(format!("{} has no failed check and no comment.", pull_request.url));
    }
    Ok(Outcome::Feedback { text: shorten(&secrets::scrub(&parts.join("\n\n")), MAX_CHARS) })
}
