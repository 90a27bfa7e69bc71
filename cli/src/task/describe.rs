//! Tasks in words.

use muster_protocol::messages::*;

use crate::output::{indent, local_time, table};

/// What is happening to the task, or why nothing is.
fn status(task: &Task) -> Option<String> {
    match (&task.waiting, &task.job, &task.worker) {
        (Some(waiting), _, _) => Some(waiting.why.clone()),
        (_, Some(job), _) if job.cancelled && job.work.is_watch() => Some("The hub is starting on it.".into()),
        (_, Some(job), _) => Some(format!("The hub is {}.", job.work.doing())),
        (_, _, Some(worker)) => Some(format!("{worker} is at work.")),
        _ => {
            let run = task.pipeline.as_ref().filter(|run| !run.at_work.is_empty())?;
            Some(format!("Its pipeline is at {}, stage {} of {}.", run.current().name, run.stage + 1, run.stages.len()))
        }
    }
}

pub fn in_brief(task: &Task) -> String {
    let Task { key, title, column, .. } = task;
    match task.deleted {
        true => format!("{key} is deleted. `muster task restore {key}` brings it back."),
        false => format!("{key} is in {column}: {title}\n{}", indent(&status(task).unwrap_or_default())),
    }
}

pub fn board(tasks: &[Task]) -> String {
    if tasks.is_empty() {
        return "The board is empty. `muster task create TITLE` adds a task.".into();
    }
    let entry = |task: &Task| {
        let priority = if task.priority == Priority::Normal { String::new() } else { format!(" [{}]", task.priority) };
        let archived = if task.archived { " (archived)" } else { "" };
        let status = status(task).map(|status| {
            // A line that ends in a colon says nothing without the next.
            let count = if status.lines().next().is_some_and(|line| line.ends_with(':')) { 2 } else { 1 };
            status.lines().take(count).map(|line| format!("  {:6} {line}\n", "")).collect::<String>()
        });
        format!("  {:6} {}{priority}{archived}\n{}", task.key, task.title, status.unwrap_or_default())
    };
    let columns = tasks.chunk_by(|a, b| a.column == b.column);
    columns.map(|tasks| format!("{}\n{}", tasks[0].column, tasks.iter().map(entry).collect::<String>())).collect()
}

pub fn in_full(task: &Task) -> String {
    let joined = |items: Vec<String>| Some(items.join(", ")).filter(|text| !text.is_empty());
    let tests = task.tests.as_ref().map(|tests| match &tests.command {
        Some(command) => {
            let proof = tests.without_change.map(|result| format!("; {}", result.label())).unwrap_or_default();
            let skipped = tests.skipped().map(|count| format!(", {count} skipped")).unwrap_or_default();
            let repeat = if tests.status == TestStatus::Flaky { ": failed once, then passed" } else { "" };
            let place = muster_views::evidence::place(&tests.machine);
            format!("{}{repeat}{skipped} (`{command}`){proof}{place}", tests.status.label())
        }
        None => format!("{}: no test command was found", tests.status.label()),
    });
    let request = if task.forge() == ForgeKind::GitLab { "Merge request" } else { "Pull request" };
    let facts = [
        ("Priority", Some(task.priority.to_string())),
        ("From", task.origin.as_ref().map(|origin| origin.from.clone())),
        ("Part of", task.parent.map(|key| key.to_string())),
        ("After", joined(task.after.iter().map(ToString::to_string).collect())),
        ("Built on", joined(task.stacked_on.iter().map(|layer| layer.key.to_string()).collect())),
        ("Coder", joined(task.model.iter().chain(&task.effort).cloned().collect())),
        ("Machine", task.machine.as_ref().map(ToString::to_string)),
        ("Branch", task.branch.as_ref().zip(task.base.as_ref()).map(|(branch, base)| format!("{branch}, from {base}"))),
        ("Worktree", task.worktree.as_ref().map(|path| path.display().to_string())),
        ("Tree", task.change.as_ref().map(|change| change.tree.to_string())),
        ("Diff", task.change.as_ref().filter(|change| !change.is_empty()).map(|it| it.diff_file.display().to_string())),
        ("Tests", tests.or(task.test_command.as_ref().map(|command| format!("not run yet (`{command}`)")))),
        (
            "Review",
            task.review.as_ref().map(|it| verdict(task, it).to_owned() + &muster_views::evidence::place(&it.machine)),
        ),
        ("Approved", task.approval.as_ref().map(|approval| format!("through {}", approval.through))),
        ("Goes to", task.destination.as_ref().filter(|_| task.pull_request.is_none()).map(ToString::to_string)),
        (request, task.pull_request.as_ref().map(|opened| opened.url.clone())),
        ("Merged as", task.merged.as_deref().map(String::from)),
        ("Spent", (task.usage.tokens() > 0).then(|| task.usage.summary())),
    ];
    let facts = table(facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])));
    let change = task.change.iter();
    let conflicts = task.conflicts.iter().map(|conflict| {
        let other = conflict.with.map_or("the base".into(), |key| key.to_string());
        format!("It conflicts with {other} in {}.", conflict.files.join(", "))
    });
    let cautions = change.clone().flat_map(|it| it.warnings().chain(it.alarms.iter().map(ToString::to_string)));
    let texts = task.texts.as_ref().filter(|_| task.column.git_step().is_some());
    let red_tests = task.tests.as_ref().filter(|tests| tests.status != TestStatus::Passed);
    let suspects = red_tests.into_iter().filter(|tests| !tests.ignored_files.is_empty()).flat_map(TestResult::remarks);
    let sections = [
        ("Take note", lines(task.notices.iter().cloned().chain(conflicts).chain(cautions).chain(suspects))),
        ("Findings", lines(task.review.iter().flat_map(|review| &review.findings))),
        ("Its coders assumed", lines(task.assumptions.iter())),
        ("Description", task.description.clone()),
        ("Details", task.details.clone()),
        ("Changed files", lines(change.flat_map(Change::file_lines))),
        ("Test output", red_tests.map(|tests| tests.output.clone()).unwrap_or_default()),
        ("The base's test output", red_tests.map(|tests| tests.base_output.clone()).unwrap_or_default()),
        ("Commit message", texts.map(|texts| texts.commit_message.clone()).unwrap_or_default()),
        (request, texts.map(|texts| format!("{}\n\n{}", texts.pr_title, texts.pr_body)).unwrap_or_default()),
    ];
    let sections = sections.iter().filter(|(_, text)| !text.is_empty());
    sections.fold(format!("{}\n{facts}", in_brief(task)), |page, (heading, text)| {
        format!("{page}\n{heading}\n{}", indent(text))
    })
}

fn verdict(task: &Task, review: &Review) -> &'static str {
    match task.change.as_ref().is_some_and(|change| !change.unread.is_empty()) {
        _ if !review.findings.is_empty() => "has findings",
        true => "no findings in the part that it could read",
        false => "clean",
    }
}

fn lines(items: impl Iterator<Item = impl std::fmt::Display>) -> String {
    items.map(|item| format!("{item}\n")).collect()
}

pub fn results(results: &[WorkerResult]) -> String {
    if results.is_empty() {
        return "No worker has reported yet.".into();
    }
    let entry = |WorkerResult { agent, at, report, .. }: &WorkerResult| {
        let tests =
            report.tests.as_ref().map(|tests| format!("\nTests, by its own account: {tests}")).unwrap_or_default();
        let body = format!("{}{}{tests}", lines(report.findings.iter()), report.summary);
        format!("{agent} reported {} at {}\n{}", report.status, local_time(*at), indent(&body))
    };
    results.iter().rev().map(entry).collect::<Vec<_>>().join("\n")
}

pub fn log(log: &[Activity]) -> String {
    let rows = log.iter().flat_map(|activity| {
        activity.text.lines().enumerate().map(|(number, line)| match number {
            0 => [local_time(activity.at), activity.who.to_string(), line.to_owned()],
            _ => [String::new(), String::new(), line.to_owned()],
        })
    });
    table(rows)
}
