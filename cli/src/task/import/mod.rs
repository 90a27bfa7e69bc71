//! `muster task import`.

mod backlog_md;
mod beads;
mod checklist;
mod issues;
mod item;
mod known;
mod links;
mod list;
mod project;
mod source;
mod sqlite;
mod tracker;
mod vibe_csv;
mod vibe_database;
mod yaml;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};
use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey};
use serde::Serialize;

use self::item::{Found, Item, MAX_ITEMS, MAX_TITLE_CHARS};
use self::project::Choice;
use crate::output::{aside, table};
use crate::session::Session;

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true).args(["file", "issues"])))]
pub struct Import {
    /// A Markdown list, an export of a board, Vibe Kanban's database or issues.csv, a Beads export, or a Backlog.md
    /// folder ("-" for stdin)
    file: Option<PathBuf>,
    /// Which of Vibe Kanban's projects to take [default: this repository's]
    #[arg(long, value_name = "NAME", conflicts_with = "issues")]
    project: Option<String>,
    /// Take the project's open issues on GitHub, GitLab or Gitea
    #[arg(long, visible_aliases = ["github", "gitlab", "gitea"])]
    issues: bool,
    /// Only issues with this label. Repeat it for issues that have several
    #[arg(long, conflicts_with = "file")]
    label: Vec<String>,
    /// Only this many of the newest issues
    #[arg(long, value_name = "N", default_value_t = 200, conflicts_with = "file",
        value_parser = clap::value_parser!(u16).range(1..=MAX_ITEMS as i64))]
    limit: u16,
    /// Only show what would be added
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default, Serialize)]
struct Report {
    added: Vec<Entry>,
    /// On the board already, or imported earlier and deleted since.
    known: Vec<Entry>,
    /// The number of ticked, finished or cancelled items, which are left out.
    done: usize,
}

#[derive(Serialize)]
struct Entry {
    /// A dry run gives new tasks none.
    key: Option<TaskKey>,
    title: String,
    description: String,
    column: Column,
    deleted: bool,
    /// Of the item in a list. The description has it too.
    #[serde(skip)]
    heading: String,
}

impl Entry {
    fn of(task: &Task, item: &Item) -> Self {
        let Task { key, title, description, column, deleted, .. } = task.clone();
        Self { key: Some(key), title, description, column, deleted, heading: item.heading.clone() }
    }
}

pub async fn run(session: &Session, Import { file, project, label, limit, dry_run, .. }: Import) -> Result<()> {
    let mut wanted = match &file {
        Some(file) => from_file(session, file, project).await?,
        None => issues::from_forge(session, label, limit).await?,
    };
    let board = session.list(ListTasks { all: true, from: 0 }).await?;
    let known = known::find(&wanted, &board);
    show_notes(&links::prune(&mut wanted, &known, &board)?);
    let mut report = Report::default();
    let mut keys = HashMap::new();
    for place in links::in_order_of_need(&wanted, &known) {
        let (item, origin) = &wanted[place];
        if item.done {
            report.done += 1;
        } else if let Some(task) = known[place] {
            keys.insert(place, task.key);
            report.known.push(Entry::of(task, item));
        } else if dry_run {
            let Item { title, description, heading, .. } = item.clone();
            report.added.push(Entry {
                key: None,
                title,
                description,
                column: Column::Backlog,
                deleted: false,
                heading,
            });
        } else {
            let task = add(session, item, origin, &keys).await?;
            keys.extend((!task.deleted).then_some((place, task.key)));
            if task.deleted { &mut report.known } else { &mut report.added }.push(Entry::of(&task, item));
        }
    }
    let is_list = wanted.iter().any(|(item, _)| item.line > 0);
    session.output.show(&report, |report| describe(report, dry_run, is_list))
}

async fn from_file(session: &Session, file: &Path, project: Option<String>) -> Result<Vec<(Item, TaskOrigin)>> {
    let choice = Choice { name: project, workspace: session.workspace().await?.path.clone() };
    let Found { items, notes } = source::read(file, &choice)?;
    show_notes(&notes);
    Ok(items)
}

fn show_notes(notes: &[String]) {
    notes.iter().for_each(|note| aside(&format!("Note: {note}")));
}

async fn add(session: &Session, item: &Item, origin: &TaskOrigin, keys: &HashMap<usize, TaskKey>) -> Result<Task> {
    let (title, description) = match item.title.char_indices().nth(MAX_TITLE_CHARS) {
        Some((end, _)) => (format!("{}…", &item.title[..end]), format!("{}\n\n{}", item.title, item.description)),
        None => (item.title.clone(), item.description.clone()),
    };
    let request = ImportTask {
        origin: origin.clone(),
        title,
        description,
        priority: item.priority,
        parent: item.parent.and_then(|place| keys.get(&place).copied()),
        after: item.after.iter().filter_map(|place| keys.get(place).copied()).collect(),
    };
    session.bus.request(&session.workspace().await?.id, &request).await.map_err(|refusal| {
        let line = if item.line > 0 { format!(", line {}", item.line) } else { String::new() };
        let hint = format!("{} Then import again: what came before it is on the board, and is skipped.", refusal.hint);
        Refusal::new(refusal.code, format!("{}{line}: {}", origin.from, refusal.message), hint.trim()).into()
    })
}

fn describe(Report { added, known, done }: &Report, dry_run: bool, is_list: bool) -> String {
    let key = |entry: &Entry| entry.key.map(|key| key.to_string()).unwrap_or_default();
    let title = |Entry { title, heading, .. }: &Entry| match heading.as_str() {
        "" => title.clone(),
        _ => format!("{title}  ({heading})"),
    };
    let new_rows = added.iter().map(|entry| [key(entry), "new".into(), title(entry)]);
    let known_rows = known.iter().map(|entry| {
        let state = if entry.deleted { "deleted earlier".into() } else { format!("already in {}", entry.column) };
        [key(entry), state, title(entry)]
    });
    let verdict = match (added.len(), dry_run) {
        (0, _) if known.is_empty() && *done == 0 => "No open issue was found.".into(),
        (0, _) => "There is nothing new.".into(),
        (count, true) => format!("It would add {count} task(s) to Backlog."),
        (count, false) => {
            format!("Added {count} task(s) to Backlog. Read each, and start it with `muster task queue KEY`.")
        }
    };
    let kind = if is_list { "ticked" } else { "finished or cancelled" };
    let left_out = if *done > 0 { format!(" {done} {kind} item(s) are left out.") } else { String::new() };
    format!("{}{verdict}{left_out}", table(known_rows.chain(new_rows)))
}
