//! `muster summary`: one screen for the morning.

use anyhow::Result;
use jiff::Timestamp;
use muster_protocol::messages::*;
use muster_protocol::words::{count, shorten, some_of};

use crate::output::{indent, short_time};
use crate::session::Session;

/// Of what a task waits for. `muster inbox` has the rest.
const SHOWN_LINES: usize = 4;

pub async fn show(session: &Session, since: Option<Timestamp>) -> Result<()> {
    session.output.show(&session.request(&GetSummary { since }).await?, describe)
}

fn describe(summary: &Summary) -> String {
    let Summary { since, landed, ready, needs_you, unfinished, fixed_unasked, left_out, usage } = summary;
    let landed =
        landed.iter().map(|it| entry(format!("{}  {} (into {})", it.key, it.title, it.base), assumed(&it.assumptions)));
    let fixed = fixed_unasked.chunk_by(|one, next| one.key == next.key).map(|fixes| {
        let mut texts: Vec<_> = fixes.iter().map(|fix| fix.text.as_str()).collect();
        texts.dedup();
        format!("{}  {}.\n", fixes[0].key, texts.join(". "))
    });
    let sections: [(_, Vec<String>); 5] = [
        ("Landed", landed.collect()),
        ("Ready to ship: tests passed, review clean", ready.iter().map(ready_task).collect()),
        ("Needs you", needs_you.iter().map(wait).collect()),
        ("Not finished", unfinished.iter().map(unfinished_task).collect()),
        ("Fixed without asking", fixed.collect()),
    ];
    let sections = sections.iter().filter(|(_, entries)| !entries.is_empty());
    let sections =
        sections.map(|(heading, entries)| format!("\n{heading} ({})\n{}", entries.len(), indent(&entries.concat())));
    let mut page: String = sections.collect();
    if page.is_empty() {
        page += "\nNothing has landed, and no task is open.\n";
    }
    if *left_out > 0 {
        page += &format!("\n{left_out} more are not shown. `muster task list` and `muster inbox` have them.\n");
    }
    if !ready.is_empty() {
        page += "\n`muster task approve --ready` ships what is ready, after one confirmation.";
    }
    format!("Since {}: {}\n{page}", short_time(*since), usage.summary())
}

fn entry(heading: String, lines: impl IntoIterator<Item = String>) -> String {
    format!("{heading}\n{}", lines.into_iter().map(|line| indent(&indent(&line))).collect::<String>())
}

fn assumed(assumptions: &[String]) -> impl Iterator<Item = String> {
    assumptions.iter().map(|assumption| format!("Assumed: {assumption}"))
}

pub fn ready_task(task: &ReadyTask) -> String {
    let ReadyTask { key, title, column, files, added, removed, .. } = task;
    let proof = task.without_change.map(|result| format!("; the suite {}", result.label())).unwrap_or_default();
    let checks = task.checks.as_ref().map(|checks| match (&checks.pending[..], checks.passed.len()) {
        ([], 0) => ", no checks".to_owned(),
        ([], _) => ", checks passed".to_owned(),
        (pending, _) => format!(", waiting for {}", some_of(pending)),
    });
    let holds = task.checks.as_ref().map(|checks| &checks.holds).filter(|holds| !holds.is_empty());
    let place = task.destination.as_ref().filter(|_| !task.lands_locally).map(|place| format!("It goes to {place}."));
    let facts = [
        task.pull_request.as_ref().map(|url| format!("{url}{}", checks.unwrap_or_default())).or(place),
        holds.map(|holds| format!("Its merge will wait for {}.", some_of(holds))),
        (!task.after.is_empty()).then(|| format!("It lands after {}.", some_of(&task.after))),
    ];
    let conflicts = task.conflicts.iter().map(|Conflict { with, files }| match with {
        Some(other) => {
            format!("It conflicts with {other} in {}. The later of the two will need a new OK.", some_of(files))
        }
        None => format!("It conflicts with the base in {}, and will need a new OK.", some_of(files)),
    });
    let lines =
        facts.into_iter().flatten().chain(task.cautions.clone()).chain(conflicts).chain(assumed(&task.assumptions));
    entry(format!("{key}  {title} [{column}] {}, +{added} -{removed}{proof}", count(*files, "file")), lines)
}

fn wait(item: &InboxItem) -> String {
    let cause = item.cause.to_string();
    let lines = cause.lines().filter(|line| !line.trim().is_empty()).take(SHOWN_LINES).map(|line| shorten(line, 300));
    let name = item.task.map_or(item.id.clone(), String::from);
    entry(
        format!("{name}  {}", item.title),
        item.note.clone().into_iter().chain(lines).chain(item.cause.commands(item.task, "muster")),
    )
}

fn unfinished_task(UnfinishedTask { key, title, column, cause }: &UnfinishedTask) -> String {
    entry(format!("{key}  {title} [{column}]"), cause.iter().map(|cause| shorten(&cause.to_string(), 300)))
}
