//! Merges a pull request once the forge allows it. The job has the workspace's one turn to land, so it ends with `Held`
//! rather than wait for long.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use git2::Oid;
use jiff::Timestamp;
use muster_protocol::messages::{Checks, Outcome};

use super::catch_up::catch_up;
use super::context::{ForgeNews, JobContext};
use super::pull_request::{self, ended, fetch_tip, published_within};
use super::{carry, publish, queue};
use crate::forge::{Answer, Pull};
use crate::git::base::contains;
use crate::git::record::Armed;
use crate::git::short;
use crate::git::worktree::Worktree;

/// For this long a task keeps its turn while the checks run again on a newer base. Otherwise each task that landed
/// meanwhile would cost it another run.
const TURN_FOR_RERUN: Duration = Duration::from_secs(30 * 60);
const PUSH_IS_SEEN_WITHIN: Duration = Duration::from_secs(10 * 60);
/// A forge that says to try again gets this many tries, a short pause apart.
const QUICK_TRIES: u32 = 8;
const QUICK_PAUSE: Duration = Duration::from_secs(2);

pub fn merge(context: &mut JobContext, tree: Oid, commit: Oid) -> Result<Outcome> {
    let outcome = try_to_merge(context, tree, commit)?;
    if matches!(outcome, Outcome::Held { .. } | Outcome::Merged { .. }) {
        return Ok(outcome);
    }
    Ok(match queue::withdraw(context)? {
        merged @ Outcome::Merged { .. } => merged,
        _ => outcome,
    })
}

fn try_to_merge(context: &mut JobContext, tree: Oid, approved: Oid) -> Result<Outcome> {
    let (request, since, mut told) = (pull_request::of(context)?.clone(), Instant::now(), None);
    let mut tries = 0;
    context.record.refused = None;
    loop {
        let pull = context.forge()?.state_and_checks(&request)?;
        if let Some(outcome) = ended(context, &pull)? {
            return Ok(outcome);
        }
        queue::follow(context, &pull)?;
        pull_request::follow_remotes(context)?;
        pull_request::note_checks(context, &pull)?;
        context.save()?;
        // Read before the checks, so that a wait which they begin is not given up as it ends.
        let is_just_published = pull_request::is_just_published(context);
        let (worktree, mut checks) =
            (context.worktree_on_branch()?, pull_request::checks_before_merge(context, &pull)?);
        if (told.is_none() || checks.pending.is_empty())
            && let Some(outcome) = follow_base(context, &worktree, &pull, &checks, tree, approved)?
        {
            return Ok(outcome);
        }
        let commit = publish::approved_commit(&worktree, tree, approved)?;
        let is_rerun =
            checks.holds.is_empty() && is_merge(&worktree, commit)? && published_within(context, TURN_FOR_RERUN);
        if !has_as_head(context, &worktree, &pull, commit)? {
            checks = Checks {
                pending: vec![format!("{} to see the push", context.task.forge().name())],
                ..Checks::default()
            };
        } else if !checks.failed.is_empty() {
            return Ok(Outcome::ChecksFailed { checks: checks.failed });
        } else if checks.awaited().is_empty() {
            tries += 1;
            match ask_forge(context, &pull, commit, checks, tries < QUICK_TRIES)? {
                Some(outcome) => return Ok(outcome),
                None => context.shell().pause(QUICK_PAUSE.min(context.settings.timeouts.pr_poll))?,
            }
            continue;
        } else if checks.pending.is_empty() || !(is_rerun || is_just_published) {
            return Ok(Outcome::Held { checks, is_armed: context.record.armed.is_some() });
        }
        pull_request::unless_overdue(context, since.elapsed(), &checks.pending)?;
        if told.as_ref() != Some(&checks) {
            (context.tell)(ForgeNews::Checks(told.insert(checks).clone()));
        }
        pull_request::pause(context)?;
    }
}

/// `None` if it is worth another try at once.
fn ask_forge(
    context: &mut JobContext,
    pull: &Pull,
    commit: Oid,
    mut checks: Checks,
    may_repeat: bool,
) -> Result<Option<Outcome>> {
    context.shell().unless_cancelled()?;
    if pull.has_queue {
        queue::note(context, Some(Armed::Maybe))?;
    }
    let answer = context.forge()?.merge(pull, &commit.to_string(), context.settings.git.merge_method);
    // A call can fail after the forge has merged.
    let now = context.forge()?.state_and_checks(&pull.request)?;
    if let Some(outcome) = ended(context, &now)? {
        return Ok(Some(outcome));
    }
    let name = context.task.forge().name();
    let hold = match answer? {
        Answer::Accepted if pull.has_queue => {
            queue::note(context, Some(Armed::InQueue))?;
            return Ok(Some(Outcome::Held {
                checks: pull_request::checks(&Pull { is_armed: true, ..now }),
                is_armed: true,
            }));
        }
        Answer::Accepted | Answer::TryAgain(_) if may_repeat => return Ok(None),
        Answer::Accepted => format!("{name} to show the merge that it has taken"),
        Answer::TryAgain(words) => format!("{name} to allow it ({words})"),
        Answer::NotYet(hold) => hold,
    };
    checks.holds.push(hold.clone());
    context.record.refused = Some((Timestamp::now(), hold));
    context.save()?;
    Ok(Some(Outcome::Held { checks, is_armed: context.record.armed.is_some() }))
}

/// Merges a base that has moved into the branch, unless the run of the checks that this costs would be in vain: while
/// people hold the merge, the base moves on, and a merge queue tests on the newest base anyway.
fn follow_base(
    context: &mut JobContext,
    worktree: &Worktree,
    pull: &Pull,
    checks: &Checks,
    tree: Oid,
    commit: Oid,
) -> Result<Option<Outcome>> {
    let tip = fetch_tip(context)?;
    if let Some(carried) = carry::if_rewritten(context, false)? {
        return Ok(Some(carried));
    }
    let repo = &worktree.repo;
    let can_wait = (!checks.holds.is_empty() || pull.is_undecided || (pull.has_queue && is_merge(worktree, commit)?))
        && checks.failed.is_empty();
    let conflicts = || {
        Ok::<_, git2::Error>(
            repo.merge_commits(&repo.find_commit(commit)?, &repo.find_commit(tip)?, None)?.has_conflicts(),
        )
    };
    let stays = can_wait && context.record.merging != Some(context.job) && !conflicts()?;
    catch_up(context, worktree, tree, commit, if stays { commit } else { tip })
}

fn is_merge(worktree: &Worktree, commit: Oid) -> Result<bool> {
    Ok(worktree.repo.find_commit(commit)?.parent_count() > 1)
}

/// `false` while the forge has yet to see the push. It fails if the pull request is no longer what was approved.
fn has_as_head(context: &JobContext, worktree: &Worktree, pull: &Pull, commit: Oid) -> Result<bool> {
    let (base, branch) = (context.base()?, context.branch()?);
    if pull.base_branch != base.name {
        let noun = context.task.forge().request_noun();
        bail!(
            "The {noun} now aims at {}, but was tested with {}. Change it back, then retry.",
            pull.base_branch,
            base.name
        );
    }
    if pull.head_commit == commit.to_string() {
        return Ok(true);
    }
    let remote = context.push_remote()?.context("The repository no longer has a remote.")?;
    match context.remote_tip(&remote, &branch)? {
        Some(tip) if tip == commit && published_within(context, PUSH_IS_SEEN_WITHIN) => Ok(false),
        Some(tip) if tip == commit => bail!(
            "{} does not show what was pushed to {branch} on {remote}. Check your remotes, then retry.",
            pull.request.url
        ),
        Some(tip) if !contains(&worktree.repo, commit, tip) => {
            bail!(publish::take_their_commits(worktree, &remote, &branch))
        }
        _ => {
            bail!("{remote} lacks the approved commit {}. Run `git push {remote} {branch}`, then retry.", short(commit))
        }
    }
}
