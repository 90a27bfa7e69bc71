//! What a push message says. It passes through other people's servers, so it holds titles and Muster's own words only.

use muster_executor::digest::digest;
use muster_protocol::messages::{InboxItem, Summary, Workspace};
use muster_protocol::text::{one_line, visible};
use muster_protocol::words::count;
use muster_protocol::{TaskKey, WorkspaceId, secrets};
use muster_views::{inbox, links, words};
use serde::Serialize;

use super::ledger::wait_of;

const MAX_LINES: usize = 8;
const MAX_ITEMS: usize = 100;

/// It is also the webhook's body.
#[derive(Debug, PartialEq, Serialize)]
pub struct Message {
    /// The same each time that it is tried, since a service may take it and answer too late.
    pub id: String,
    /// `waiting`, `summary` or `test`.
    pub event: &'static str,
    pub title: String,
    pub text: String,
    /// Its page, if the web pages are on.
    pub url: Option<String>,
    /// Set if it is about one task.
    pub task: Option<TaskKey>,
    pub items: Vec<Item>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Item {
    workspace: WorkspaceId,
    task: Option<TaskKey>,
    title: String,
    why: String,
    url: Option<String>,
}

impl Message {
    fn new(event: &'static str, title: String, text: String, url: Option<String>) -> Self {
        Self { id: uuid::Uuid::new_v4().simple().to_string(), event, title, text, url, task: None, items: Vec::new() }
    }

    /// `site` is the address of the web pages.
    pub fn waiting(waiting: &[&InboxItem], site: Option<&str>) -> Self {
        let item = |item: &&InboxItem| Item {
            workspace: item.workspace.clone(),
            task: item.task,
            // An agent's own title is the start of what it was told.
            title: match (&item.agent, item.task) {
                (Some(agent), _) if item.id == agent.as_str() => words::name(agent),
                _ => one_line(&secrets::scrub(&visible(&item.title)), 120),
            },
            why: inbox::discreetly(&item.cause),
            url: site.map(|site| format!("{site}{}", links::item(item))),
        };
        let items: Vec<_> = waiting.iter().take(MAX_ITEMS).map(item).collect();
        let name = |item: &Item| item.task.map_or(item.title.clone(), |key| format!("{key} {}", item.title));
        let message = match &items[..] {
            [one] => Self {
                task: one.task,
                ..Self::new("waiting", name(one), format!("{} ({})", one.why, one.workspace), one.url.clone())
            },
            _ => {
                let lines = items
                    .iter()
                    .take(MAX_LINES)
                    .map(|item| format!("{}: {} ({})", name(item), item.why, item.workspace));
                let more = (waiting.len() > MAX_LINES).then(|| format!("and {} more", waiting.len() - MAX_LINES));
                let (title, text) =
                    (format!("{} things wait for you", waiting.len()), Vec::from_iter(lines.chain(more)).join("\n"));
                Self::new("waiting", title, text, site.map(|site| format!("{site}/")))
            }
        };
        Self { id: digest(waiting.iter().map(|item| wait_of(item)).collect::<String>()), items, ..message }
    }

    /// `None` if there was no work.
    pub fn summary(workspace: &Workspace, summary: &Summary, site: Option<&str>) -> Option<Self> {
        let parts = [
            (summary.landed.len(), "landed"),
            (summary.ready.len(), "ready to ship"),
            (summary.needs_you.len(), "waiting for you"),
            (summary.unfinished.len(), "not finished"),
        ];
        let parts = parts.iter().filter(|(number, _)| *number > 0);
        let parts: Vec<_> = parts.map(|(number, how)| format!("{} {how}", count(*number, "task"))).collect();
        let text = format!("{}. Spent: {}.", parts.join(", "), words::spent(&summary.usage));
        let id = digest(format!("{} {} {text}", workspace.id, summary.since));
        let url = site.map(|site| format!("{site}{}", links::summary(&workspace.id)));
        let title = format!("{}: the team has done what it can", one_line(&workspace.name, 80));
        (!parts.is_empty()).then(|| Self { id, ..Self::new("summary", title, text, url) })
    }

    pub fn test(site: Option<&str>) -> Self {
        Self::new(
            "test",
            "Muster".into(),
            "This is a test. What waits for you will come this way.".into(),
            site.map(|site| format!("{site}/")),
        )
    }
}
