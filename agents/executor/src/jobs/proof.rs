//! Tells whether a change's tests prove anything, by running them without the rest of the change.

use std::time::Duration;

use anyhow::Result;
use git2::build::TreeUpdateBuilder;
use git2::{Delta, Oid, Repository};
use muster_protocol::messages::WithoutChange;

use super::context::JobContext;
use crate::git::cautions::is_test_file;
use crate::git::describe;
use crate::project::decoy::Revision;
use crate::project::run::Verdict;
use crate::project::workshop::Workshop;

/// A test of a fix for a hang hangs without the fix.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);

/// `took` is how long the whole change's run took. It is information, so whatever goes wrong only leaves it out.
pub fn without_change(context: &mut JobContext, change: Revision, took: Duration) -> Result<Option<WithoutChange>> {
    let found = if context.settings.team.check_new_tests { run(context, change, took) } else { Ok(None) };
    context.shell().unless_cancelled()?;
    let log = |error: &anyhow::Error| {
        tracing::warn!("{}: its tests were not run alone: {}", context.task.key, describe(error))
    };
    Ok(found.inspect_err(log).unwrap_or_default())
}

fn run(context: &mut JobContext, change: Revision, took: Duration) -> Result<Option<WithoutChange>> {
    let Some(tree) = base_with_tests(&context.main.repo, change)? else { return Ok(None) };
    let subject = format!("{tree} {:?}", context.workshop().commands);
    if let Some((_, known)) = context.record.proved.as_ref().filter(|(proved, _)| *proved == subject) {
        return Ok(Some(*known));
    }
    let workshop =
        Workshop { timeout: context.settings.timeouts.test.min(LEAST_PATIENCE + took * 3), ..context.workshop() };
    let log = context.run_file(&format!("test-{}-without-change.log", context.job))?;
    let result = match workshop.test(Revision { tree, ..change }, &log)?.verdict {
        Verdict::Passed => WithoutChange::Passes,
        Verdict::Failed | Verdict::Stopped => WithoutChange::Fails,
        Verdict::NotSetUp => return Ok(None),
    };
    context.record.proved = Some((subject, result));
    context.save().map(|()| Some(result))
}

/// The base with only the change's test files, if it writes such files and changes others too.
fn base_with_tests(repo: &Repository, change: Revision) -> Result<Option<Oid>> {
    let base = repo.find_commit(change.commit)?.tree()?;
    let changes = repo.diff_tree_to_tree(Some(&base), Some(&repo.find_tree(change.tree)?), None)?;
    let (mut update, mut writes_tests, mut has_others) = (TreeUpdateBuilder::new(), false, false);
    for delta in changes.deltas() {
        let file = delta.new_file();
        match file.path().filter(|path| is_test_file(&path.to_string_lossy())) {
            None => has_others = true,
            Some(path) if delta.status() == Delta::Deleted => _ = update.remove(path),
            Some(path) => {
                update.upsert(path, file.id(), file.mode());
                writes_tests = true;
            }
        }
    }
    Ok((writes_tests && has_others).then(|| update.create_updated(repo, &base)).transpose()?)
}
