//! The texts of a run's files.

use std::fmt::Write;

use muster_protocol::messages::*;

/// One line of someone's text that no Markdown reader takes for markup, HTML or a link.
pub fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for (position, c) in text.char_indices() {
        let starts_block = position == 0 && "-+=".contains(c);
        let starts_link =
            (c == ':' && text[position..].starts_with("://")) || (c == '.' && text[..position].ends_with("www"));
        let ends_number =
            ".)".contains(c) && position > 0 && text[..position].bytes().all(|byte| byte.is_ascii_digit());
        if "\\`*_[]<>#|~&!$@".contains(c) || starts_block || starts_link || ends_number {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    escaped
}

fn section(page: &mut String, heading: &str, text: &str) {
    if !text.trim().is_empty() {
        // Writing to a string cannot fail.
        let _ = write!(page, "\n## {heading}\n\n{}\n", text.trim());
    }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", literal(&item))).collect()
}

fn heading(run: &Run, task: Option<&Task>) -> String {
    task.map_or(format!("# {}\n", run.id), |task| format!("# {}: {}\n", run.id, literal(&task.title)))
}

pub fn request(run: &Run, task: Option<&Task>) -> String {
    let mut page = heading(run, task);
    section(&mut page, "Request", task.map_or(&run.request, |task| &task.description));
    section(&mut page, "Details", task.map_or("", |task| &task.details));
    page
}

pub fn result(agent: &Agent) -> String {
    let Agent { id, harness, model, effort, usage, .. } = agent;
    let verdict = agent.report.as_ref().map_or(agent.state.label(), |report| report.status.label());
    let facts = format!("{harness}, {model}, {effort}; {}", usage.summary());
    let mut page = format!("# {id}: {verdict}\n\n{}\n", list([agent.title.clone(), facts]).trim_end());
    section(&mut page, "Failure", agent.failure.as_deref().unwrap_or_default());
    if let Some(report) = &agent.report {
        section(&mut page, "Findings", &list(report.findings.iter().map(ToString::to_string)));
        section(&mut page, "Summary", &report.summary);
        for (heading, text) in [
            ("Tests, by its own account", &report.tests),
            ("Commit message", &report.commit_message),
            ("Pull request title", &report.pr_title),
            ("Pull request", &report.pr_body),
        ] {
            section(&mut page, heading, text.as_deref().unwrap_or_default());
        }
    }
    page
}

pub fn final_report(run: &Run, task: Option<&Task>, workers: &[Agent]) -> String {
    let mut page = heading(run, task);
    let usage: Usage = workers.iter().map(|agent| agent.usage).sum();
    let mut outcome = task.map(outcome_of).unwrap_or_default();
    outcome.push(format!("From {:.0} to {:.0}", run.started_at, run.finished_at.unwrap_or(run.started_at)));
    outcome.push(usage.summary());
    section(&mut page, "Outcome", &list(outcome));
    let files = task.iter().flat_map(|task| &task.change).flat_map(|change| &change.files);
    section(&mut page, "Changed files", &list(files.map(ToString::to_string)));
    let lines = workers.iter().map(|agent| {
        let words = agent.report.as_ref().map(|report| &report.summary).or(agent.failure.as_ref());
        format!(
            "{}, {}: {}",
            agent.id,
            agent.state.label(),
            words.and_then(|words| words.lines().next()).unwrap_or_default()
        )
    });
    section(&mut page, "Workers", &list(lines));
    page
}

fn outcome_of(task: &Task) -> Vec<String> {
    let place = match (&task.merged, task.deleted) {
        (Some(commit), _) => format!("Merged into {} as {commit}", task.base.as_deref().unwrap_or_default()),
        (None, true) => "Deleted".to_owned(),
        (None, false) => format!("In {}, and not merged", task.column),
    };
    let tests = format!("Tests: {}", task.tests.as_ref().map_or("not run", |tests| tests.status.label()));
    let review =
        task.review.as_ref().map_or("Review: none".into(), |it| format!("Review: {} finding(s)", it.findings.len()));
    [place, tests, review].into_iter().chain(task.pull_request.as_ref().map(|opened| opened.url.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::literal;

    #[test]
    fn text_stays_text() {
        assert_eq!(literal("Fix the average (again), v1.2"), "Fix the average (again), v1.2");
        assert_eq!(literal("![x](http://a) <b>\n# T"), r"\!\[x\](http\://a) \<b\> \# T");
        assert_eq!(literal("- www.a"), r"\- www\.a");
        assert_eq!(literal("12. a"), r"12\. a");
    }
}
