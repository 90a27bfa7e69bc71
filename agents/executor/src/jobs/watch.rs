//! Looks on while a task waits in a git column: at its pull request, and for a move of its base.

use std::fs;

use anyhow::Result;
use muster_protocol::messages::{Checks, Column, Outcome};

use super::context::JobContext;
use super::pull_request;
use crate::forge::Verdict;
use crate::git::base::contains;
use crate::git::record::state_dir;
use crate::git::{describe, digest};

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

fn look_at_pull_request(context: &JobContext, told: &mut Option<Checks>) -> Result<Option<Outcome>> {
    let pull = context.forge().state_and_checks(pull_request::of(context)?)?;
    let [passed, pending, failed] =
        [Verdict::Passed, Verdict::Pending, Verdict::Failed].map(|it| pull_request::names(&pull, it));
    let (checks, ended) = (Checks { passed, pending, failed }, pull_request::ended(context, &pull)?);
    let is_of_this_change = context.task.commit.as_deref() == Some(&pull.head_commit);
    if ended.is_none() && is_of_this_change && told.as_ref() != Some(&checks) {
        (context.await_checks)(told.insert(checks).clone());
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
    let stamp = state_dir(&context.main.repo).join(format!("fetched-{}", digest(&base.name)?));
    let _lock = context.lock_repository()?;
    let age = stamp.metadata().and_then(|stamp| stamp.modified()).ok().and_then(|at| at.elapsed().ok());
    if age.is_some_and(|age| age < context.settings.timeouts.pr_poll) {
        return Ok(());
    }
    fs::write(stamp, &base.name)?;
    base.fetch(context.shell(), &context.main.path)
}
