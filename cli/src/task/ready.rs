//! `muster task approve --ready`.

use anyhow::Result;
use muster_protocol::messages::{
    ApproveTask, CheckProgram, Column, GetSummary, GitStep, LandTask, ReadyTask, RunDoctor, Task,
};
use muster_protocol::words::some_of;
use muster_protocol::{Code, Refusal};

use super::arguments::Approve;
use super::follow::send;
use super::steps::follow_all;
use crate::session::Session;
use crate::{output, summary};

/// Each OK names the tree that was listed, and the hub lands a stack from the bottom up.
pub async fn ship(session: &Session, Approve { through, yes, no_wait, .. }: Approve) -> Result<()> {
    let through = through.unwrap_or(GitStep::Merge);
    let last_step =
        |task: &ReadyTask| if task.lands_locally && through < GitStep::Merge { GitStep::Commit } else { through };
    let mut ready = session.request(&GetSummary::default()).await?.ready;
    let wants_pull_requests = through > GitStep::Push && ready.iter().any(|task| !task.lands_locally);
    let (id, forge) = (&session.workspace().await?.id, CheckProgram { name: "forge".into() });
    if wants_pull_requests && let Some(problem) = session.bus.request_within(id, &forge, RunDoctor::WAIT).await?.problem
    {
        output::aside(&format!("No pull request can be opened: {problem}"));
        ready.iter_mut().for_each(|task| task.lands_locally |= task.column < Column::ToMerge);
    }
    ready.retain(|task| task.column <= last_step(task).column());
    if ready.is_empty() {
        return session.output.show(&[] as &[Task], |_| "Nothing is ready. `muster summary` shows what waits.".into());
    }
    output::aside(&ready.iter().map(summary::ready_task).collect::<String>());
    let keys = |locally: bool| some_of(ready.iter().filter(|task| task.lands_locally == locally).map(|task| task.key));
    let local = if through == GitStep::Merge { "commit, and merge into your local base" } else { "commit" };
    let steps = some_of(GitStep::ALL.iter().filter(|step| **step <= through));
    for (keys, steps) in [(keys(false), &*steps), (keys(true), local)].iter().filter(|(keys, _)| !keys.is_empty()) {
        output::aside(&format!("For {keys}: {steps}."));
    }
    if !yes && !is_confirmed()? {
        return Err(Refusal::new(Code::Conflict, "Nothing was approved.", "Answer y, or add --yes.").into());
    }

    let mut answers = Vec::new();
    for task in &ready {
        let (key, tree, last) = (task.key, Some(task.tree.to_string()), last_step(task));
        let sent = match task.lands_locally && last == GitStep::Merge {
            true => send(session, &LandTask { key, tree, override_alarms: false, commit_message: None }).await,
            false => send(session, &ApproveTask { through: Some(last), tree, ..ApproveTask::next_step(key) }).await,
        };
        answers.push((sent, (!no_wait).then_some(last)));
    }
    follow_all(session, answers, false).await
}

fn is_confirmed() -> Result<bool> {
    output::aside("Go ahead? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
