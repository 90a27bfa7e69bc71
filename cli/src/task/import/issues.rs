//! Reads the project's open issues from its forge.

use anyhow::Result;
use muster_executor::forge::Issue;
use muster_executor::shell::Shell;
use muster_hub::host::Host;
use muster_protocol::messages::TaskOrigin;

use super::checklist::Item;
use crate::output::aside;
use crate::session::Session;

/// Within what the board takes.
const MAX_ISSUE_BYTES: usize = 90_000;

pub async fn from_github(session: &Session, labels: Vec<String>, limit: u16) -> Result<Vec<(Item, TaskOrigin)>> {
    let (host, root) =
        (Host::new(session.paths.clone(), std::env::current_exe()?), session.workspace().await?.path.clone());
    let shell = Shell::new(
        host.machine.clone(),
        &root,
        host.settings(&root).for_work(),
        tokio::runtime::Handle::current(),
        Default::default(),
    );
    let mut issues =
        muster_platform::on_thread(move || muster_executor::forge::of(&shell, &root).open_issues(&labels, limit + 1))
            .await??;
    if issues.len() > limit.into() {
        issues.truncate(limit.into());
        aside(&format!("Note: there are older issues than these {limit}. Raise --limit, or choose with --label."));
    }
    issues.sort_by_key(|issue| issue.number);
    Ok(issues.into_iter().map(from_issue).collect())
}

fn from_issue(issue: Issue) -> (Item, TaskOrigin) {
    let closes = issue.reference();
    let Issue { title, body, url, .. } = issue;
    let description = match muster_protocol::text::head(&body, MAX_ISSUE_BYTES) {
        start if start.len() < body.len() => format!("{start}\n\n(Cut here. The rest is at {url})"),
        _ => body,
    };
    (Item { title, description, ..Item::default() }, TaskOrigin { id: url.to_lowercase(), from: url, closes })
}
