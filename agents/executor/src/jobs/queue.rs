//! Keeps track of a pull request in the forge's merge queue, and takes it out again.

use anyhow::{Result, bail};
use muster_protocol::messages::Outcome;
use muster_protocol::text::one_line;

use super::context::JobContext;
use super::pull_request;
use crate::forge::{Pull, State};
use crate::git::record::Armed;

pub fn note(context: &mut JobContext, armed: Option<Armed>) -> Result<()> {
    if std::mem::replace(&mut context.record.armed, armed) == armed { Ok(()) } else { context.save() }
}

/// Notes how an open pull request stands. It fails if the queue has dropped it, so that only the user queues it again.
pub fn follow(context: &mut JobContext, pull: &Pull) -> Result<()> {
    if pull.is_armed {
        return note(context, Some(if pull.has_queue { Armed::InQueue } else { Armed::Maybe }));
    }
    let ejected = Some(Armed::Ejected(context.job));
    if context.record.armed != Some(Armed::InQueue) && context.record.armed != ejected {
        return note(context, None);
    }
    note(context, ejected)?;
    let reason = pull.ejection.as_ref().map(|reason| format!(" ({})", one_line(reason, 200))).unwrap_or_default();
    bail!("It was taken out of the merge queue{reason}: see {}. A retry queues it again.", pull.request.url)
}

pub fn withdraw(context: &mut JobContext) -> Result<Outcome> {
    let may_be_armed = matches!(context.record.armed, Some(Armed::Maybe | Armed::InQueue));
    let Some(request) = context.task.pull_request.clone().filter(|_| may_be_armed) else {
        return note(context, None).map(|()| Outcome::Disarmed { was_armed: false });
    };
    let mut pull = context.forge()?.state(&request)?;
    let was_armed = pull.is_armed && pull.state == State::Open;
    if was_armed {
        // What follows is no ejection.
        note(context, Some(Armed::Maybe))?;
        let disarmed = context.forge()?.disarm(&pull);
        pull = context.forge()?.state(&request)?;
        if pull.is_armed && pull.state == State::Open {
            disarmed?;
            bail!("The forge has not let go of it.");
        }
    }
    let merged = pull_request::ended(context, &pull)?.filter(|outcome| matches!(outcome, Outcome::Merged { .. }));
    if merged.is_none() {
        note(context, None)?;
    }
    Ok(merged.unwrap_or(Outcome::Disarmed { was_armed }))
}
