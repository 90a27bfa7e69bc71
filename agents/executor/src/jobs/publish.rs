//! Pushes a task's branch and opens its pull request.

use std::path::Path;

use anyhow::{Result, bail};
use git2::Oid;
use jiff::Timestamp;
use muster_protocol::CommitId;
use muster_protocol::messages::Outcome;
use muster_protocol::messages::{GitStep, ShippingRoute, Task};

use super::context::JobContext;
use super::{inspect, pull_request, pull_request_text, queue};
use crate::forge::destination::{self, NO_REMOTE};
use crate::forge::{self, Pull, State, Unusable};
use crate::git::base::Base;
use crate::git::base::contains;
use crate::git::record::Armed;
use crate::git::worktree::Worktree;
use crate::git::{describe, short};
use crate::shell::Shell;

pub fn push(context: &mut JobContext, tree: Oid, commit: Oid) -> Result<Outcome> {
    let (worktree, branch) = (context.worktree_on_branch()?, context.branch()?);
    if let Some(change) = inspect::unless_approved(context, &worktree, tree)? {
        return Ok(Outcome::Changed { change });
    }
    let Some(remote) = context.push_remote()? else {
        return Ok(Outcome::LocalOnly { why: NO_REMOTE.into() });
    };
    if let Some(rerouted) = unless_as_named(context) {
        return Ok(rerouted);
    }
    pull_request::follow_remotes(context)?;
    let commit = approved_commit(&worktree, tree, commit)?;
    if holds_unpushed_base(context, &worktree)? {
        let base = context.base()?.name;
        let why = format!(
            "The branch holds commits of your local {base} that you have not pushed. They are no part of the reviewed \
             change, so Muster does not push them. Push {base} yourself first."
        );
        return Ok(Outcome::LocalOnly { why });
    }
    let theirs = context.remote_tip(&remote, &branch)?;
    if theirs.is_some_and(|theirs| theirs != commit) && context.record.pushed.is_empty() {
        bail!("Someone else has made a branch {branch} on {remote}. Have it renamed or deleted there, then retry.");
    }
    // What is pushed has no OK to merge yet. A forge that cannot be asked stops only a push that is known to be at risk.
    let pull =
        context.task.pull_request.as_ref().and_then(|request| context.forge().and_then(|it| it.state(request)).ok());
    if pull.as_ref().is_some_and(|pull| pull.is_armed) {
        queue::note(context, Some(Armed::Maybe))?;
    }
    queue::withdraw(context)?;
    context.shell().unless_cancelled()?;
    if !context.record.pushed.contains(&commit.to_string()) {
        context.record.pushed.push(commit.to_string());
    }
    context.record.published_at = Some(Timestamp::now());
    context.save()?;

    // One commit to one branch, without `+`. No setting of the user's adds tags or submodules to it.
    let refspec = format!("{commit}:refs/heads/{branch}");
    let submodules =
        if worktree.has_foreign_repository()? { "--recurse-submodules=no" } else { "--recurse-submodules=check" };
    let push = ["push", "--no-follow-tags", submodules, "--", &remote, &refspec];
    if let Err(error) = context.run_with_hooks(&worktree, push) {
        if theirs.is_some_and(|theirs| !contains(&worktree.repo, commit, theirs)) {
            bail!("{}\n{}", take_their_commits(&worktree, &remote, &branch), describe(&error));
        }
        return Err(error);
    }
    if let Some(request) = &context.task.pull_request
        && let Err(error) =
            context.forge().and_then(|forge| forge.state(request)).and_then(|pull| renew_evidence(context, &pull))
    {
        // The earlier evidence names its own tree, so it stays true.
        tracing::warn!("The evidence in {} was not renewed: {}", request.url, describe(&error));
    }
    Ok(Outcome::Pushed { commit: CommitId::new(commit) })
}

/// Gives an outcome if the remotes lead elsewhere than the task says.
fn unless_as_named(context: &JobContext) -> Option<Outcome> {
    let destination = context.destination().ok().map(Box::new);
    (context.task.pull_request.is_none() && context.task.destination != destination)
        .then_some(Outcome::Rerouted { destination })
}

fn renew_evidence(context: &JobContext, pull: &Pull) -> Result<()> {
    match pull_request_text::with_evidence(&context.task, &pull.body) {
        body if body != pull.body && pull.state == State::Open => context.forge()?.set_body(&pull.request, &body),
        _ => Ok(()),
    }
}

/// A local landing that did not go through leaves the user's own commits in the branch, where no diff shows them.
fn holds_unpushed_base(context: &JobContext, worktree: &Worktree) -> Result<bool> {
    let (repo, from) = (&worktree.repo, inspect::base_commit(context, worktree)?);
    Ok(context.base()?.remote_tip(repo).is_some_and(|tip| !contains(repo, tip, from)))
}

/// The branch's head if it holds the approved tree, as it does after the user rewords the commit.
pub fn approved_commit(worktree: &Worktree, tree: Oid, commit: Oid) -> Result<Oid> {
    let head = worktree.head()?;
    if worktree.tree_of(head)? != tree {
        let (commit, path) = (short(commit), worktree.path.display());
        bail!("The branch has moved off the approved commit {commit}. Commit the files in {path} again, then retry.");
    }
    Ok(head)
}

pub fn take_their_commits(worktree: &Worktree, remote: &str, branch: &str) -> String {
    format!(
        "{remote} has commits on {branch} that the task lacks, and Muster never force-pushes. To have them tested and \
         reviewed, run `git pull --no-rebase {remote} {branch}` in {}.",
        worktree.path.display()
    )
}

/// A forge that is only out of reach for now counts as usable.
pub fn route(root: &Path, shell: &Shell, task: &Task) -> Result<ShippingRoute> {
    let repo = git2::Repository::open(root)?;
    let base = Base::named(&repo, task.base.as_deref().unwrap_or_default());
    if base.push_remote(&repo).is_none() {
        return Ok(ShippingRoute { last_step: GitStep::Commit, why: Some(NO_REMOTE.into()) });
    }
    let user = destination::of_base(shell, &repo, &base).and_then(|place| forge::at(shell, place)?.user());
    let why = user.err().filter(|error| error.is::<Unusable>()).map(|it| it.to_string());
    Ok(ShippingRoute { last_step: if why.is_some() { GitStep::Push } else { GitStep::Merge }, why })
}

pub fn open_pull_request(context: &mut JobContext, tree: Oid, title: &str, body: &str) -> Result<Outcome> {
    let (worktree, branch, base) = (context.worktree_on_branch()?, context.branch()?, context.base()?);
    if let Some(change) = inspect::unless_approved(context, &worktree, tree)? {
        return Ok(Outcome::Changed { change });
    }
    if let Some(rerouted) = unless_as_named(context) {
        return Ok(rerouted);
    }
    let commit = worktree.head()?.to_string();
    let opened_earlier = context.forge()?.find(&branch)?.filter(|pull| match pull.state {
        State::Open => true,
        State::Merged => pull.head_commit == commit && pull.base_branch == base.name,
        State::Closed => false,
    });
    context.shell().unless_cancelled()?;
    let pull_request = match opened_earlier {
        Some(pull) => renew_evidence(context, &pull).map(|()| pull.request)?,
        None => {
            context.record.published_at = Some(Timestamp::now());
            context.save()?;
            let (title, body) = (pull_request_text::title(title), pull_request_text::body(&context.task, body));
            context.forge()?.create(&branch, &base.name, &title, &body)?
        }
    };
    Ok(Outcome::Opened { pull_request })
}
