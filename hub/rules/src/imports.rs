//! Taking in a task from a list or an issue, once.

use muster_protocol::messages::*;
use muster_protocol::text::visible;
use muster_protocol::{Refusal, TaskKey};

use crate::refusals::invalid;
use crate::transaction::Transaction;
use crate::{Reply, tasks, text};

const MAX_ORIGIN_BYTES: usize = 20_000;

pub fn import(tx: &mut Transaction, command: ImportTask) -> Result<Reply, Refusal> {
    let ImportTask { mut origin, title, description, priority, parent, after } = command;
    check(&origin)?;
    let tasks = || (1..=tx.counters.key).map(|number| tx.task(TaskKey(number)));
    let same = tasks().find(|task| task.origin.as_ref().is_some_and(|known| known.id == origin.id));
    let was_deleted = |task: &&Task| task.deleted && task.origin.as_ref().is_some_and(|known| is_moved(known, &origin));
    if let Some(key) = same.or_else(|| tasks().find(was_deleted)).map(|task| task.key) {
        return Ok(Reply::Task(key));
    }
    let (title, description) = (visible(&title), visible(&description));
    let key = tasks::create(tx, CreateTask { title, description, priority, parent, after, ..CreateTask::default() })?;
    origin.from = text::shorten(&visible(&origin.from).replace('\n', " "), 300);
    tx.log(key, tx.who, ActivityKind::Note, format!("Imported from {}", origin.from));
    tx.task_mut(key).origin = Some(origin);
    Ok(Reply::Task(key))
}

/// An id's second line is the item's heading in a list. A deleted task stays deleted when that is added or changed.
fn is_moved(known: &TaskOrigin, now: &TaskOrigin) -> bool {
    known.id.lines().next() == now.id.lines().next() && (!known.id.contains('\n') || known.from == now.from)
}

fn check(TaskOrigin { id, closes, .. }: &TaskOrigin) -> Result<(), Refusal> {
    if id.is_empty() || id.len() > MAX_ORIGIN_BYTES {
        return Err(invalid("The origin's `id` is empty or too long.", "Use the item's address, or its title."));
    }
    let is_name = |name: &str| {
        (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_issue = |issue: &str| {
        let is_path = |path: &str| (2..=22).contains(&path.split('/').count()) && path.split('/').all(is_name);
        issue.split_once('#').is_some_and(|(path, number)| is_path(path) && number.parse::<u64>().is_ok())
    };
    match closes.as_deref().is_none_or(is_issue) {
        true => Ok(()),
        false => Err(invalid("The origin's `closes` does not name an issue.", "Write it as `owner/name#7`.")),
    }
}
