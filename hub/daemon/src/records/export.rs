//! Serves the topic `export`: the board as a Markdown checklist.

use std::path::Path;

use futures_util::StreamExt;
use muster_bus::{Bus, Incoming};
use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, WorkspaceId};

use super::markdown::literal;

const DEFAULT_FILE: &str = "docs/board.md";
const FIRST_LINE: &str = "<!-- Muster board export -->";

pub async fn start(bus: Bus) -> Result<(), Refusal> {
    let mut requests = bus.serve(&["export"]).await?;
    tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            let router = request.route().only_user("export the board");
            router.on_async(|wanted: ExportBoard| export(&bus, &request, wanted)).reply().await;
        }
    });
    Ok(())
}

async fn export(bus: &Bus, request: &Incoming, ExportBoard { out, all }: ExportBoard) -> Result<Exported, Refusal> {
    let mut tasks = bus.request_all(&request.workspace, ListTasks { all, from: 0 }).await?.0;
    tasks.sort_by(|a, b| a.rank.total_cmp(&b.rank));
    let workspaces = bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
    let workspace = workspaces.iter().find(|it| it.id == request.workspace).ok_or_else(|| request.unknown())?;
    let path = workspace.path.join(out.as_deref().unwrap_or(Path::new(DEFAULT_FILE)));
    if path.metadata().is_ok_and(|about| !about.is_file()) {
        let message = format!("{} is not a plain file.", path.display());
        return Err(Refusal::new(Code::Invalid, message, "Name a file, or use `--out -` to print the board."));
    }
    let is_someone_elses = |old: Vec<u8>| !old.is_empty() && !String::from_utf8_lossy(&old).contains(FIRST_LINE);
    if out.is_none() && std::fs::read(&path).is_ok_and(is_someone_elses) {
        let message = format!("{} exists, and is not an export of the board.", path.display());
        return Err(Refusal::new(Code::Conflict, message, "Name a file with `--out`, which may replace it."));
    }
    muster_platform::atomic_file::replace_file(&path, &page(&workspace.name, &tasks))
        .map_err(|error| Refusal::of_file(&path, &error))?;
    Ok(Exported { path, tasks: tasks.len() })
}

fn page(name: &str, tasks: &[Task]) -> String {
    let mut page = format!("{FIRST_LINE}\n# Board of {}\n", literal(name));
    for column in Column::ALL {
        let items: String = tasks.iter().filter(|task| task.column == *column).map(item).collect();
        if !items.is_empty() {
            page += &format!("\n## {column}\n\n{items}");
        }
    }
    page
}

fn item(task: &Task) -> String {
    let mut notes = Vec::new();
    notes.extend((task.priority != Priority::Normal).then(|| task.priority.to_string()));
    notes.extend(task.parent.map(|parent| format!("part of {parent}")));
    notes.extend(task.after.iter().map(|other| format!("after {other}")));
    let notes = if notes.is_empty() { String::new() } else { format!(" _({})_", notes.join(", ")) };
    let tick = if task.column == Column::Done { 'x' } else { ' ' };
    let quoted = |line: &str| {
        let indent = "&nbsp;".repeat(line.chars().take_while(|c| c.is_whitespace()).count());
        format!("  > {indent}{}\n", literal(line.trim()))
    };
    let details = (!task.details.is_empty()).then(|| format!("Details:\n{}", task.details));
    let issue = task.origin.as_ref().filter(|origin| origin.closes.is_some()).map(|it| format!("Issue: {}", it.from));
    let parts = Some(task.description.clone()).filter(|it| !it.is_empty()).into_iter().chain(details).chain(issue);
    let description: String = parts.collect::<Vec<_>>().join("\n\n").lines().map(quoted).collect();
    format!("- [{tick}] **{}** {}{notes}\n{description}", task.key, literal(&task.title))
}
