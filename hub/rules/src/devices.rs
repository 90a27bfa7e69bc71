//! What a paired device may not do with the commands that the broker lets it send.

use muster_protocol::messages::{ApproveTask, Column, Remedy};
use muster_protocol::{Refusal, Who};

use crate::command::Command;
use crate::plans;
use crate::refusals::forbidden;
use crate::transaction::Transaction;

pub fn restrict(tx: &Transaction, command: &Command) -> Result<(), Refusal> {
    let Who::Device(_) = tx.sender else { return Ok(()) };
    let blind_ok = || Err(forbidden("An OK from a device must name the change that it shows.", "Open the task again."));
    let not_here = |what| Err(forbidden(format!("A device may not {what}."), "Do it in the app or a terminal."));
    match command {
        Command::ApproveTask(ok) if ok.tree.is_none() => {
            let accepts_plan = plans::is_awaited(tx.find_task(ok.key)?) && **ok == ApproveTask::next_step(ok.key);
            if accepts_plan { Ok(()) } else { blind_ok() }
        }
        Command::LandTask(ok) if ok.tree.is_none() => blind_ok(),
        // A move along the git columns would be an OK too.
        Command::MoveTask(moving) => {
            let task = tx.find_task(moving.key)?;
            match (task.column, moving.column, task.waiting.as_ref().and_then(|waiting| waiting.remedy)) {
                (Column::Backlog, Column::Queue, _)
                | (Column::Queue, Column::Backlog, _)
                | (Column::Review, Column::ToCommit, Some(Remedy::Fix))
                | (_, Column::Done, Some(Remedy::Close)) => Ok(()),
                _ => not_here("make this move"),
            }
        }
        Command::StartTeam(start) if !start.trust.is_empty() => not_here("trust a project's settings"),
        Command::Say(said) if !said.images.is_empty() => not_here("name a file"),
        _ => Ok(()),
    }
}
