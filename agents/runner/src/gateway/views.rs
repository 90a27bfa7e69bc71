//! The hub's answers as short text for a model, which pays for every token.

use muster_protocol::messages::{Activity, Agent, Priority, Task, Waiting};
use muster_protocol::text::{clip, one_line, tail};

/// Of a longer list, the newest are shown.
const MAX_LINES: usize = 200;
const MAX_FILES: usize = 50;

pub fn lines<T>(items: &[T], line: fn(&T) -> String, when_empty: &str) -> String {
    let hidden = items.len().saturating_sub(MAX_LINES);
    let note = (hidden > 0).then(|| format!("({hidden} earlier ones are not shown.)"));
    let lines: Vec<_> = note.into_iter().chain(items[hidden..].iter().map(line)).collect();
    if lines.is_empty() { when_empty.into() } else { lines.join("\n") }
}

pub fn task_line(task: &Task) -> String {
    let facts = [
        Some(format!("{} [{}] {}", task.key, task.column.id(), one_line(&task.title_for_model(), 200))),
        (task.priority != Priority::Normal).then(|| format!("priority {}", task.priority)),
        task.parent.map(|parent| format!("part of {parent}")),
        (!task.after.is_empty()).then(|| format!("after {}", joined(&task.after, ", "))),
        task.details.is_empty().then(|| "no Details".into()),
        task.worker.as_ref().map(|worker| format!("worker {worker}")),
        task.pipeline
            .as_ref()
            .filter(|run| run.is_open())
            .map(|run| format!("pipeline {} at {}", run.name, run.current().name)),
        task.waiting.as_ref().map(waiting),
    ];
    joined(facts.iter().flatten(), " | ")
}

pub fn task(task: &Task) -> String {
    let fields = [
        ("base", task.base.clone()),
        ("branch", task.branch.clone()),
        ("worktree", task.worktree.as_ref().map(|path| path.display().to_string())),
        ("test command", task.test_command.clone()),
        ("coder model", task.model.clone()),
        ("coder effort", task.effort.clone()),
        ("failed attempts", (task.attempts > 0).then(|| task.attempts.to_string())),
        ("approved through", task.approval.as_ref().map(|approval| approval.through.id().into())),
        ("pull request", task.pull_request.as_ref().map(|pull_request| pull_request.url.clone())),
        ("cost", (task.usage.cost > 0.0).then(|| task.usage.dollars())),
    ];
    let fields = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?)));
    let change = task.change.as_ref().map(|change| {
        let head = format!("{} files; the whole diff is in {}", change.file_count, change.diff_file.display());
        let files = change.files.iter().take(MAX_FILES).map(ToString::to_string);
        let warnings = change.warnings().chain(change.alarms.iter().map(ToString::to_string));
        joined([head].into_iter().chain(files).chain(warnings), "\n")
    });
    let tests = task.tests.as_ref().map(|tests| format!("{:?}\n{}", tests.status, tail(&tests.output, 1500)));
    let review = task
        .review
        .as_ref()
        .map(|review| format!("{}\n{}", clip(&review.summary, 2000), joined(&review.findings, "\n")));
    let conflicts = task.conflicts.iter().map(|conflict| {
        format!(
            "With {}: {}",
            conflict.with.map_or("the base".into(), |key| key.to_string()),
            conflict.files.join(", ")
        )
    });
    let reports = task.results.iter().map(|result| {
        format!("{} ({}): {}", result.agent, result.report.status, one_line(&result.report.summary, 600))
    });
    let sections = [
        ("Description", task.description_for_model()),
        ("Details", task.details.clone()),
        ("Change", change.unwrap_or_default()),
        ("Tests", tests.unwrap_or_default()),
        ("Review", review.unwrap_or_default()),
        ("Conflicts", joined(conflicts, "\n")),
        ("Reports", joined(reports, "\n")),
        ("Notices", task.notices.join("\n")),
    ];
    let sections = sections.iter().filter(|(_, text)| !text.trim().is_empty());
    let sections = sections.map(|(name, text)| format!("\n## {name}\n{}", text.trim()));
    joined([task_line(task)].into_iter().chain(fields).chain(sections), "\n")
}

pub fn activity(activity: &Activity) -> String {
    format!("{} {}: {}", activity.at.strftime("%m-%d %H:%MZ"), activity.who, one_line(&activity.text, 600))
}

pub fn worker(agent: &Agent) -> String {
    let facts = [
        Some(format!("{} [{}] {}", agent.id, agent.state.label(), one_line(&agent.title, 120))),
        agent.task.map(|key| key.to_string()),
        Some(format!("{} {}, {}", agent.harness, agent.model, agent.usage.summary())),
        agent.silent.then(|| "silent for long".into()),
        agent.waiting.as_ref().map(waiting),
        agent.failure.as_ref().map(|why| one_line(why, 300)),
        agent.report.as_ref().map(|report| format!("{}: {}", report.status, one_line(&report.summary, 300))),
    ];
    joined(facts.iter().flatten(), " | ")
}

fn waiting(waiting: &Waiting) -> String {
    format!("waiting: {}", one_line(&waiting.why, 400))
}

fn joined(parts: impl IntoIterator<Item = impl ToString>, between: &str) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(between)
}

pub fn pipeline(file: &muster_protocol::messages::PipelineFile) -> String {
    let stages = file.pipeline.stages.iter().map(|stage| {
        let roles: Vec<_> = stage.slots.iter().map(|slot| slot.role.as_str()).collect();
        format!("{} ({})", stage.name, roles.join(", "))
    });
    let stages = file.mistake.clone().unwrap_or_else(|| stages.collect::<Vec<_>>().join(" → "));
    format!("{}: {stages}. {}", file.name, file.pipeline.about)
}
