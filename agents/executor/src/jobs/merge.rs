//! Merges a pull request once its checks have passed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use git2::{Oid, TreeWalkMode, TreeWalkResult};
use jiff::Timestamp;
use muster_protocol::messages::{Checks, Outcome, PullRequest};

use super::catch_up::catch_up;
use super::context::JobContext;
use super::pull_request::{self, ended, fetch_tip, names};
use super::{carry, publish};
use crate::forge::{Pull, State, Unusable, Verdict};
use crate::git::base::contains;
use crate::git::worktree::Worktree;
use crate::git::{cautions, describe, short};

/// How long after a push "no checks" may only mean "none yet", in a project that is known to have some.
const CHECKS_APPEAR_WITHIN: Duration = Duration::from_secs(120);
/// In any project, the first look after a push is not trusted: one check can pass before the next has appeared.
const SETTLE: Duration = Duration::from_secs(10);
/// A wait for checks outlasts this many failed calls in a row.
const MAX_FAILED_LOOKS: u32 = 3;

pub fn merge(context: &mut JobContext, tree: Oid, commit: Oid) -> Result<Outcome> {
    let pull_request = pull_request::of(context)?.clone();
    let mut wait = Wait { since: Instant::now(), told: None };
    let mut pull = context.forge().state_and_checks(&pull_request)?;
    if let Some(outcome) = ended(context, &pull)? {
        return Ok(outcome);
    }
    let worktree = context.worktree_on_branch()?;
    if let Some(outcome) = catch_up_with_remote(context, &worktree, tree, commit)? {
        return Ok(outcome);
    }
    let commit = publish::approved_commit(&worktree, tree, commit)?;
    loop {
        let failed = names(&pull, Verdict::Failed);
        match pending(context, &worktree, &pull, commit)? {
            _ if !failed.is_empty() && pull.head_commit == commit.to_string() => {
                return Ok(Outcome::ChecksFailed { checks: failed });
            }
            Some(checks) => pull = wait.look_again(context, &pull_request, checks)?,
            None => break,
        }
        if let Some(outcome) = ended(context, &pull)? {
            return Ok(outcome);
        }
    }
    // The checks may have taken an hour.
    if wait.told.is_some()
        && let Some(outcome) = catch_up_with_remote(context, &worktree, tree, commit)?
    {
        return Ok(outcome);
    }
    context.shell().unless_cancelled()?;
    let merged = context.forge().merge(&pull_request, &commit.to_string(), context.settings.git.merge_method);
    // `gh` can fail after GitHub has merged, and it succeeds when it has only joined a merge queue.
    match context.forge().state(&pull_request) {
        Ok(now) => pull = now,
        Err(error) => tracing::debug!("cannot see the pull request: {}", describe(&error)),
    }
    if pull.state == State::Open {
        merged?;
    }
    loop {
        match ended(context, &pull)? {
            Some(outcome) => return Ok(outcome),
            None => {
                pull =
                    wait.look_again(context, &pull_request, vec![format!("{}'s merge queue", context.forge().name())])?
            }
        }
    }
}

struct Wait {
    since: Instant,
    told: Option<Vec<String>>,
}

impl Wait {
    fn look_again(
        &mut self,
        context: &JobContext,
        pull_request: &PullRequest,
        waiting_for: Vec<String>,
    ) -> Result<Pull> {
        let timeouts = &context.settings.timeouts;
        if self.since.elapsed() > timeouts.checks {
            let (seconds, names) = (timeouts.checks.as_secs(), waiting_for.join(", "));
            bail!(
                "Gave up after {seconds} seconds (`[timeouts] checks_secs`) of waiting for {names}. Retry to wait on."
            );
        }
        if self.told.as_ref() != Some(&waiting_for) {
            (context.await_checks)(Checks { pending: waiting_for.clone(), ..Checks::default() });
            self.told = Some(waiting_for);
        }
        let mut failed_looks = 0;
        loop {
            let just_published = published_within(context, SETTLE);
            context.shell().pause(if just_published { timeouts.pr_poll.min(SETTLE / 2) } else { timeouts.pr_poll })?;
            match context.forge().state_and_checks(pull_request) {
                Err(error) if failed_looks < MAX_FAILED_LOOKS && !error.is::<Unusable>() => failed_looks += 1,
                looked => return looked,
            }
        }
    }
}

/// What the merge of `commit` still waits for, if anything.
fn pending(context: &mut JobContext, worktree: &Worktree, pull: &Pull, commit: Oid) -> Result<Option<Vec<String>>> {
    let (base, branch) = (context.base()?, context.branch()?);
    if pull.base_branch != base.name {
        bail!(
            "The pull request now aims at {}, but was tested with {}. Change it back, then retry.",
            pull.base_branch,
            base.name
        );
    }
    if pull.head_commit != commit.to_string() {
        let remote = base.push_remote(&worktree.repo).context("The repository no longer has a remote.")?;
        return match publish::remote_tip(context, &remote, &branch)? {
            Some(tip) if tip == commit => Ok(Some(vec![format!("{} to see the push", context.forge().name())])),
            Some(tip) if !contains(&worktree.repo, commit, tip) => {
                bail!(publish::take_their_commits(worktree, &remote, &branch))
            }
            _ => bail!(
                "{remote} lacks the approved commit {}. Run `git push {remote} {branch}`, then retry.",
                short(commit)
            ),
        };
    }
    if !pull.checks.is_empty() && !std::mem::replace(&mut context.record.had_checks, true) {
        context.save()?;
    }
    let running = names(pull, Verdict::Pending);
    let expected = pull.checks.is_empty() && (context.record.had_checks || configures_ci(worktree, commit)?);
    let patience = if expected { CHECKS_APPEAR_WITHIN } else { SETTLE.min(context.settings.timeouts.pr_poll) };
    Ok(match running.is_empty() {
        false => Some(running),
        true => published_within(context, patience).then(|| vec!["any checks that have yet to start".into()]),
    })
}

fn published_within(context: &JobContext, time: Duration) -> bool {
    context.record.published_at.is_some_and(|at| Timestamp::now().duration_since(at).unsigned_abs() < time)
}

fn configures_ci(worktree: &Worktree, commit: Oid) -> Result<bool> {
    let mut found = false;
    worktree.repo.find_commit(commit)?.tree()?.walk(TreeWalkMode::PreOrder, |folder, entry| {
        let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
        found |= cautions::is_ci_file(&path);
        // CI is configured at the top, or in a hidden folder there.
        if path.starts_with('.') { TreeWalkResult::Ok } else { TreeWalkResult::Skip }
    })?;
    Ok(found)
}

fn catch_up_with_remote(
    context: &mut JobContext,
    worktree: &Worktree,
    tree: Oid,
    commit: Oid,
) -> Result<Option<Outcome>> {
    let tip = fetch_tip(context)?;
    if let Some(carried) = carry::if_rewritten(context, false)? {
        return Ok(Some(carried));
    }
    catch_up(context, worktree, tree, commit, tip)
}
