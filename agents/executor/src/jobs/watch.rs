//! Looks on while a task waits in a git column: at its pull request, and for a move of its base.

use std::fs;
use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;
use muster_protocol::messages::{Checks, Column, Outcome};

use super::context::{ForgeNews, JobContext};
use super::{outage, pull_request};
use crate::digest::digest;
use crate::git::base::contains;
use crate::git::describe;
use crate::git::record::state_dir;

/// Only another try shows whether a refusal still holds.
const POLLS_AFTER_REFUSAL: u32 = 10;

pub fn watch(context: &JobContext, also_base: bool) -> Result<Outcome> {
    // A laptop is often offline, and the next git step reports whatever is still wrong then.
    let or_nothing = |look: Result<Option<Outcome>>| {
        look.inspect_err(|error| tracing::debug!(key = %context.task.key, "cannot watch: {}", describe(error))).ok()?
    };
    let mut told = None;
    loop {
        let has_pull_request = !also_base || context.task.column == Column::ToMerge;
        let ended = has_pull_request.then(|| look_at_pull_request(context, &mut told)).and_then(or_nothing);
        if let Some(outcome) = ended.or_else(|| also_base.then(|| look_at_base(context)).and_then(or_nothing)) {
            return Ok(outcome);
        }
        context.shell().pause(context.settings.timeouts.pr_poll)?;
    }
}

/// Ends when a merge job would do more than be held again.
pub fn until_released(context: &mut JobContext) -> Result<Outcome> {
    let (request, mut running_since, mut conflicted) = (pull_request::of(context)?.clone(), Instant::now(), false);
    let mut told = None;
    loop {
        pull_request::pause(context)?;
        let mut looks = 0;
        let (pull, ended) = outage::outlast(context, |context| {
            looks += 1;
            let pull = context.forge()?.state_and_checks(&request)?;
            pull_request::ended(context, &pull).map(|ended| (pull, ended))
        })?;
        if let Some(outcome) = ended {
            return Ok(outcome);
        }
        let mut checks = pull_request::checks_before_merge(context, &pull)?;
        let is_recent = |at: &Timestamp| {
            Timestamp::now().duration_since(*at).unsigned_abs()
                < context.settings.timeouts.pr_poll * POLLS_AFTER_REFUSAL
        };
        checks
            .holds
            .extend(context.record.refused.iter().filter(|(at, _)| is_recent(at)).map(|(_, hold)| hold.clone()));
        let is_another =
            context.task.commit.as_deref() != Some(&pull.head_commit) || pull.base_branch != context.base()?.name;
        let has_queue_changed = pull.is_armed != context.record.armed.is_some() && context.record.refused.is_none();
        // Gitea says the same while it is still looking.
        let conflicts = std::mem::replace(&mut conflicted, pull.may_conflict) && pull.may_conflict;
        if is_another || has_queue_changed || conflicts || !checks.failed.is_empty() || checks.awaited().is_empty() {
            return Ok(Outcome::Released);
        }
        if checks.pending.is_empty() || !checks.holds.is_empty() {
            running_since = Instant::now();
        }
        pull_request::unless_overdue(context, running_since.elapsed(), &checks.pending)?;
        if looks > 1 || told.as_ref() != Some(&checks) {
            (context.tell)(ForgeNews::Checks(told.insert(checks).clone()));
        }
    }
}

fn look_at_pull_request(context: &JobContext, told: &mut Option<Checks>) -> Result<Option<Outcome>> {
    let pull = context.forge()?.state_and_checks(pull_request::of(context)?)?;
    let (checks, ended) = (pull_request::checks(&pull), pull_request::ended(context, &pull)?);
    let is_of_this_change = context.task.commit.as_deref() == Some(&pull.head_commit);
    if ended.is_none() && is_of_this_change && told.as_ref() != Some(&checks) {
        (context.tell)(ForgeNews::Checks(told.insert(checks).clone()));
    }
    Ok(ended)
}

fn look_at_base(context: &JobContext) -> Result<Option<Outcome>> {
    if let Err(error) = fetch_unless_fresh(context) {
        tracing::debug!(key = %context.task.key, "the base was not fetched: {}", describe(&error));
    }
    let worktree = context.worktree()?;
    let (repo, head) = (&worktree.repo, worktree.head()?);
    let tip = context.base()?.tip_to_follow(repo).filter(|tip| context.record.followed != Some(tip.to_string()));
    Ok(tip.is_some_and(|tip| !contains(repo, head, tip)).then_some(Outcome::BaseMoved))
}

/// All the tasks that watch one base share one fetch.
fn fetch_unless_fresh(context: &JobContext) -> Result<()> {
    let base = context.base()?;
    let stamp = state_dir(&context.main.repo).join(format!("fetched-{}", digest(&base.name)));
    let _lock = context.lock_repository()?;
    let age = stamp.metadata().and_then(|stamp| stamp.modified()).ok().and_then(|at| at.elapsed().ok());
    if age.is_some_and(|age| age < context.settings.timeouts.pr_poll) {
        return Ok(());
    }
    fs::write(stamp, &base.name)?;
    base.fetch(context.shell(), &context.main.path)
}
