//! `muster task import`.

mod checklist;
mod issues;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};
use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, TaskKey};
use serde::Serialize;

use self::checklist::Item;
use crate::input::read_at_most;
use crate::output::{aside, table};
use crate::session::Session;

const MAX_LIST_BYTES: u64 = 10_000_000;
const MAX_ITEMS: usize = 2000;
/// Within what the board takes.
const MAX_TITLE_CHARS: usize = 300;

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true).args(["file", "github"])))]
pub struct Import {
    /// A Markdown list, or an export of a board ("-" for stdin)
    file: Option<PathBuf>,
    /// Take the project's open GitHub issues, through `gh`
    #[arg(long)]
    github: bool,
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
    /// The number of ticked items, which are left out.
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
}

impl From<&Task> for Entry {
    fn from(task: &Task) -> Self {
        let Task { key, title, description, column, deleted, .. } = task.clone();
        Self { key: Some(key), title, description, column, deleted }
    }
}

pub async fn run(session: &Session, Import { file, label, limit, dry_run, .. }: Import) -> Result<()> {
    let wanted = match &file {
        Some(file) => from_list(file)?,
        None => issues::from_github(session, label, limit).await?,
    };
    let board = session.list(ListTasks { all: true, from: 0 }).await?;
    let known = by_id(&board);
    let mut report = Report::default();
    let mut keys = HashMap::new();
    for place in in_order_of_need(&wanted) {
        let (item, origin) = &wanted[place];
        if item.done {
            report.done += 1;
        } else if let Some(task) = known.get(&origin.id) {
            keys.insert(place, task.key);
            report.known.push(Entry::from(*task));
        } else if dry_run {
            let Item { title, description, .. } = item.clone();
            report.added.push(Entry { key: None, title, description, column: Column::Backlog, deleted: false });
        } else {
            let task = add(session, item, origin, &keys).await?;
            keys.extend((!task.deleted).then_some((place, task.key)));
            if task.deleted { &mut report.known } else { &mut report.added }.push(Entry::from(&task));
        }
    }
    session.output.show(&report, |report| describe(report, dry_run))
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

fn from_list(file: &Path) -> Result<Vec<(Item, TaskOrigin)>> {
    let name = file.file_name().filter(|name| *name != "-").map_or("stdin".into(), |name| name.display().to_string());
    let refuse = |code, fault: &str, hint| Err(Refusal::new(code, format!("{name} {fault}."), hint).into());
    let Some(text) = read_at_most(file, MAX_LIST_BYTES)? else {
        return refuse(Code::TooLarge, &format!("is over {} MB", MAX_LIST_BYTES / 1_000_000), "Split it.");
    };
    if text.contains('\0') {
        return refuse(Code::Invalid, "is not UTF-8 text", "Save it as UTF-8.");
    }
    let list = checklist::read(&text);
    if list.items.is_empty() {
        return refuse(
            Code::Invalid,
            "has no list items",
            "Begin each task's line with `- `, `- [ ] `, `* ` or `1. `.",
        );
    }
    if list.items.len() > MAX_ITEMS {
        return refuse(Code::TooLarge, &format!("has over {MAX_ITEMS} items"), "Split it.");
    }
    if !list.stray_lines.is_empty() {
        let lines = muster_protocol::words::some_of(&list.stray_lines);
        aside(&format!("Note: these lines of {name} belong to no list item, and are left out: {lines}."));
    }
    let parent_title = |item: &Item| item.parent.map(|place| list.items[place].title.as_str());
    let ids = ids(list.items.iter().map(|item| (parent_title(item), item.title.as_str())));
    Ok(list
        .items
        .into_iter()
        .zip(ids.into_iter().map(|id| TaskOrigin { id, from: name.clone(), closes: None }))
        .collect())
}

/// An item of a list is known by its title and its parent's. Several of the same name are counted.
fn ids<'a>(names: impl Iterator<Item = (Option<&'a str>, &'a str)>) -> Vec<String> {
    let folded = |title: &str| {
        let words = title.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        words.chars().take(MAX_TITLE_CHARS).collect::<String>()
    };
    let mut counts = HashMap::new();
    let id = |(parent, title): (Option<&str>, &str)| {
        let name = format!("{} / {}", folded(parent.unwrap_or_default()), folded(title));
        format!("list {}: {name}", counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1))
    };
    names.map(id).collect()
}

/// Each task under its origin and under its present name, so that a board's own export adds nothing to it.
fn by_id(board: &[Task]) -> HashMap<String, &Task> {
    let titles: BTreeMap<_, _> = board.iter().map(|task| (task.key, task.title.as_str())).collect();
    let names = board.iter().map(|task| (task.parent.and_then(|key| titles.get(&key).copied()), task.title.as_str()));
    let origins = board.iter().filter_map(|task| Some((task.origin.as_ref()?.id.clone(), task)));
    ids(names).into_iter().zip(board).chain(origins).collect()
}

/// The list's own order, but each item after its parent and after those that it waits for.
fn in_order_of_need(wanted: &[(Item, TaskOrigin)]) -> Vec<usize> {
    fn visit(wanted: &[(Item, TaskOrigin)], place: usize, seen: &mut BTreeSet<usize>, order: &mut Vec<usize>) {
        if seen.insert(place) {
            let (item, _) = &wanted[place];
            item.parent.iter().chain(&item.after).for_each(|needed| visit(wanted, *needed, seen, order));
            order.push(place);
        }
    }
    let (mut seen, mut order) = (BTreeSet::new(), Vec::new());
    (0..wanted.len()).for_each(|place| visit(wanted, place, &mut seen, &mut order));
    order
}

fn describe(Report { added, known, done }: &Report, dry_run: bool) -> String {
    let key = |entry: &Entry| entry.key.map(|key| key.to_string()).unwrap_or_default();
    let new_rows = added.iter().map(|entry| [key(entry), "new".into(), entry.title.clone()]);
    let known_rows = known.iter().map(|entry| {
        let state = if entry.deleted { "deleted earlier".into() } else { format!("already in {}", entry.column) };
        [key(entry), state, entry.title.clone()]
    });
    let verdict = match (added.len(), dry_run) {
        (0, _) if known.is_empty() && *done == 0 => "No open issue was found.".into(),
        (0, _) => "There is nothing new.".into(),
        (count, true) => format!("It would add {count} task(s) to Backlog."),
        (count, false) => {
            format!("Added {count} task(s) to Backlog. Read each, and start it with `muster task queue KEY`.")
        }
    };
    let ticked = if *done > 0 { format!(" {done} ticked item(s) are left out.") } else { String::new() };
    format!("{}{verdict}{ticked}", table(known_rows.chain(new_rows)))
}
