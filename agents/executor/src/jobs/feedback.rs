//! Gathers what a pull request's checks and readers have to say, for a fresh coder.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use muster_protocol::messages::Outcome;
use muster_protocol::text::{one_line, tail, visible};
use muster_protocol::words::{count, quote, shorten};
use regex::Regex;

use super::context::JobContext;
use super::pull_request;
use crate::forge::{Comment, Forge, Pull, Verdict};
use crate::git::secrets;

const MAX_BYTES: usize = 38_000;
const MAX_COMMENT_CHARS: usize = 4_000;
const MAX_CHECKS: usize = 10;
const MAX_LOGS: usize = 3;
const MAX_LOG_BYTES: usize = 6_000;

/// A forge does not show these, so nobody has seen what they say. In code it does, which the first group keeps.
static HTML_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)(```.*?```|`[^`\n]*`)|<!--.*?(?:-->|$)").expect("it is valid"));

/// Without `comments_from` it reads no comment. With it, also those of the logins that it names.
pub fn read(context: &JobContext, comments_from: Option<&[String]>) -> Result<Outcome> {
    let (forge, request) = (context.forge()?, pull_request::of(context)?);
    let pull = forge.state_and_checks(request)?;
    let mut parts = failures(&*forge, &pull)?;
    let mut comments = if comments_from.is_some() { forge.comments(request)? } else { Vec::new() };
    comments.iter_mut().for_each(|it| it.text = HTML_COMMENT.replace_all(&visible(&it.text), "$1").trim().into());
    comments.retain(|comment| !comment.text.is_empty());
    // Forges give whole seconds, and list the oldest first.
    comments.reverse();
    comments.sort_by_key(|comment| Reverse(comment.at));
    let is_named = |author: &str| {
        let login = |name: &str| name.trim().trim_start_matches('@').trim_end_matches("[bot]").to_lowercase();
        comments_from.unwrap_or_default().iter().any(|name| login(name) == login(author))
    };
    let (passed, others): (Vec<_>, Vec<_>) = comments.iter().partition(|it| it.is_trusted || is_named(&it.author));
    let mut bytes: usize = parts.iter().map(String::len).sum();
    for (index, part) in passed.iter().map(|comment| worded(context, comment)).enumerate() {
        bytes += part.len();
        if bytes > MAX_BYTES {
            parts.push(format!("{} did not fit.", count(passed.len() - index, "older comment")));
            break;
        }
        parts.push(part);
    }
    if parts.is_empty() {
        let comments = if comments_from.is_some() { " and no comment to pass on" } else { "" };
        parts.push(format!("{} has no failed check{comments}.", request.url));
    }
    let left_out: BTreeSet<_> = others.iter().map(|comment| name(&comment.author)).collect();
    Ok(Outcome::Feedback {
        text: secrets::scrub(&parts.join("\n\n")),
        left_out: left_out.into_iter().take(100).collect(),
    })
}

fn failures(forge: &dyn Forge, pull: &Pull) -> Result<Vec<String>> {
    let (mut parts, mut logs) = (Vec::new(), 0);
    for check in pull.checks_with(Verdict::Failed).take(MAX_CHECKS) {
        let log = match (logs < MAX_LOGS).then(|| forge.failed_log(pull, check)).transpose()? {
            Some(Some(log)) => {
                logs += 1;
                format!("From its log:\n{}", quote(tail(&secrets::scrub(&visible(&log)), MAX_LOG_BYTES)))
            }
            Some(None) => "There is no log of it that Muster can read.".into(),
            None => "Its log is left out, since those above may have the same cause.".into(),
        };
        let summary =
            Some(name(&check.summary)).filter(|it| !it.is_empty()).map(|it| format!(" ({it})")).unwrap_or_default();
        parts.push(format!("The check {} failed{summary}. {}\n{log}", name(&check.name), name(&check.url)));
    }
    parts.extend(pull.ejection.iter().map(|reason| format!("The merge queue has dropped it before: {}", name(reason))));
    Ok(parts)
}

fn worded(context: &JobContext, Comment { author, at, text, file, line, .. }: &Comment) -> String {
    let place = match line {
        _ if file.is_empty() => String::new(),
        Some(line) => format!(" on {}:{line}", name(file)),
        None => format!(" on {}", name(file)),
    };
    let is_older = at.zip(context.record.published_at).is_some_and(|(at, pushed)| at.as_second() < pushed.as_second());
    let age = if is_older { ", before the last push" } else { "" };
    format!("{} wrote{place}{age}:\n{}", name(author), quote(&shorten(text, MAX_COMMENT_CHARS)))
}

fn name(text: &str) -> String {
    one_line(&visible(text), 300)
}
