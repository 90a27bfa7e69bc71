//! Gathers what a pull request's checks and readers have to say, for a fresh coder.

use anyhow::Result;
use muster_protocol::messages::Outcome;
use muster_protocol::words::{quote, shorten};

use super::context::JobContext;
use super::pull_request;
use crate::forge::Verdict;
use crate::git::secrets;

const MAX_CHARS: usize = 40_000;
const MAX_COMMENT_CHARS: usize = 4_000;
const MAX_LOGS: usize = 3;
const LOG_LINES: usize = 60;

pub fn read(context: &JobContext, with_comments: bool) -> Result<Outcome> {
    let (forge, pull_request) = (context.forge(), pull_request::of(context)?);
    let mut parts = Vec::new();
    for (index, check) in forge.state_and_checks(pull_request)?.checks_with(Verdict::Failed).enumerate() {
        let mut part = format!("The check {} failed. {}", check.name, check.url.as_deref().unwrap_or_default());
        if let Some(log) = (index < MAX_LOGS).then(|| forge.failed_log(pull_request, check)).flatten() {
            let lines: Vec<_> = log.lines().collect();
            part += &format!("\n{}", quote(&lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")));
        }
        parts.push(part);
    }
    for comment in if with_comments { forge.comments(pull_request)? } else { Vec::new() } {
        let place = match (comment.file, comment.line) {
            (Some(path), Some(line)) => format!(" on {path}:{line}"),
            (Some(path), None) => format!(" on {path}"),
            (None, _) => String::new(),
        };
        let author = comment.author.unwrap_or("Someone".into());
        // Anyone can comment on a public pull request, so their words are set apart from Muster's.
        parts.push(format!("{author} wrote{place}:\n{}", quote(&shorten(&comment.text, MAX_COMMENT_CHARS))));
    }
    if parts.is_empty() {
        let comments = if with_comments { " and no comment" } else { "" };
        parts.push(format!("{} has no failed check{comments}.", pull_request.url));
    }
    Ok(Outcome::Feedback { text: shorten(&secrets::scrub(&parts.join("\n\n")), MAX_CHARS) })
}
