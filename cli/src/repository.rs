//! `muster init` and `muster gc`.

use std::time::Duration;

use anyhow::Result;
use muster_protocol::messages::*;
use muster_protocol::text::size;

use crate::output::table;
use crate::session::Session;

/// `gc` goes through every file of the project.
const PATIENCE: Duration = Duration::from_secs(600);

pub async fn init(session: &Session) -> Result<()> {
    let first =
        session.bus.request_within(&session.workspace().await?.id, &InitRepository {}, InitRepository::WAIT).await?;
    let mut tasks = session.list(ListTasks::default()).await?;
    tasks.retain(|task| task.waiting.as_ref().is_some_and(|waiting| waiting.remedy == Some(Remedy::InitRepository)));
    for task in &mut tasks {
        *task = session.request(&RetryTask::new(task.key)).await?;
    }
    session.output.show(&tasks, |tasks| {
        let going_on: String = tasks.iter().map(|task| format!(" {} goes on.", task.key)).collect();
        let left_out: String =
            first.left_out.iter().map(|file| format!("\nLeft out, as a secret or very large: {file}")).collect();
        format!(
            "The folder is a repository with a first commit. `git show --stat` lists what it holds.{going_on}{left_out}"
        )
    })
}

pub async fn collect_garbage(session: &Session, dry_run: bool) -> Result<()> {
    let uses = session
        .bus
        .request_within(&session.workspace().await?.id, &CollectGarbage { free: !dry_run }, PATIENCE)
        .await?;
    session.output.show(&uses, |uses| {
        let rows = uses.iter().map(|it| {
            [it.key.map(|key| key.to_string()).unwrap_or_default(), it.name.clone(), size(it.bytes), it.note.clone()]
        });
        let (used, freed) = (uses.iter().map(|it| it.bytes).sum(), uses.iter().map(|it| it.freed).sum());
        match dry_run {
            true => format!("{}These take {}. Nothing was freed.", table(rows), size(used)),
            false => format!("{}Freed {} of {}.", table(rows), size(freed), size(used)),
        }
    })
}
