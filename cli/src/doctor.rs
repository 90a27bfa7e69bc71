//! `muster doctor`.

use anyhow::Result;
use muster_protocol::WorkspaceId;
use muster_protocol::messages::{Check, RunDoctor};

use crate::output::{indent, table};
use crate::session::Session;

/// Exits 1 if something that the team needs has a problem.
pub async fn run(session: &Session) -> Result<()> {
    let workspace = session.find().await.map_or(WorkspaceId::all(), |workspace| workspace.id);
    // The checks are about what a team started from this terminal would find.
    let request = RunDoctor { as_process: Some(std::process::id()) };
    let checks = session.bus.request_within(&workspace, &request, RunDoctor::WAIT).await?;
    let blocking = checks.iter().filter(|check| check.required && check.problem.is_some());
    let blocking: Vec<_> = blocking.map(|check| check.title.as_str()).collect();
    session.output.show(&checks, |checks| {
        let can_publish = checks.iter().all(|check| check.name != "forge" || check.problem.is_none());
        let verdict = match blocking.join(", ") {
            titles if titles.is_empty() && !can_publish => "The team can work, and its tasks can land locally.".into(),
            titles if titles.is_empty() => "All that the team needs is here.".into(),
            titles => format!("The team cannot work until this is mended: {titles}."),
        };
        checks.iter().map(describe).chain([verdict]).collect()
    })?;
    if !blocking.is_empty() {
        // The checks are the whole answer, so no error is printed after them.
        std::process::exit(1);
    }
    Ok(())
}

fn describe(check: &Check) -> String {
    let state = match (&check.problem, check.required) {
        (None, _) => "ok",
        (Some(_), true) => "NEEDS FIXING",
        (Some(_), false) if check.path.is_none() && !["forge", "web", "ntfy", "webhook"].contains(&&*check.name) => {
            "not found (optional)"
        }
        (Some(_), false) => "warning",
    };
    let path = check.path.as_ref().map(|path| path.display().to_string());
    let fields = [
        ("path", &path),
        ("version", &check.version),
        ("login", &check.login),
        ("pays", &check.pays),
        (if check.name == "web" { "address" } else { "sends to" }, &check.address),
        ("problem", &check.problem),
        ("fix", &check.fix),
    ];
    let rows = fields.into_iter().flat_map(|(name, value)| {
        value.iter().flat_map(|value| value.lines()).map(move |line| [name.to_owned(), line.to_owned()])
    });
    format!("{}: {state}\n{}\n", check.title, indent(&table(rows)))
}
