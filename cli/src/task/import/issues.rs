//! Reads the project's open issues from its forge.

use anyhow::Result;
use muster_executor::forge::{self, Issue, destination};
use muster_executor::shell::Shell;
use muster_hub::host::Host;
use muster_protocol::messages::TaskOrigin;

use super::item::Item;
use crate::output::aside;
use crate::session::Session;

/// Within what the board takes.
const MAX_ISSUE_BYTES: usize = 90_000;

pub async fn from_forge(session: &Session, labels: Vec<String>, limit: u16) -> Result<Vec<(Item, TaskOrigin)>> {
    let (host, root) =
        (Host::new(session.paths.clone(), std::env::current_exe()?), session.workspace().await?.path.clone());
    let shell = Shell::new(
        host.machine.clone(),
        &root,
        host.settings(&root).for_work(),
        tokio::runtime::Handle::current(),
        Default::default(),
    );
    let (path, mut issues) = muster_platform::on_thread(move || {
        let place = destination::of_folder(&shell, &root)?;
        let path = place.path.clone();
        anyhow::Ok((path, forge::at(&shell, place)?.open_issues(&labels, usize::from(limit) + 1)?))
    })
    .await??;
    if issues.len() > limit.into() {
        issues.truncate(limit.into());
        aside(&format!("Note: there are older issues than these {limit}. Raise --limit, or choose with --label."));
    }
    issues.sort_by_key(|issue| issue.number);
    Ok(issues.into_iter().map(|issue| from_issue(issue, &path)).collect())
}

fn from_issue(Issue { number, title, body, url }: Issue, repository: &str) -> (Item, TaskOrigin) {
    let closes = Some(format!("{repository}#{number}"));
    let description = match muster_protocol::text::head(&body, MAX_ISSUE_BYTES) {
        start if start.len() < body.len() => format!("{start}\n\n(Cut here. The rest is at {url})"),
        _ => body,
    };
    (Item { title, description, ..Item::default() }, TaskOrigin { id: url.to_lowercase(), from: url, closes })
}
