//! Evidence names a tree: what a new tree voids, and what a claim or a test result leads to.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who};

use crate::state::{Consent, Route, Shipping, TaskRecord, Trigger};
use crate::transaction::Transaction;
use crate::{Reply, away, briefs, jobs, life, mailbox, text};

const BASE_IS_RED: &str = "The tests fail on the base too, without this change";

/// Takes a new reading of the worktree. If its tree is another, all that was known of the old one is void.
pub fn take_change(tx: &mut Transaction, key: TaskKey, change: Change) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    // The same tree on another base is another change, unless that base has only taken the change in.
    let is_same = |known: &&mut Change| {
        let has_same_files = known.base_commit == change.base_commit || known.files == change.files;
        known.tree == change.tree && (has_same_files || change.is_empty())
    };
    if let Some(known) = task.change.as_mut().filter(is_same) {
        if let Some(shipping) = progress.phase.shipping_mut() {
            withdraw_for_surprises(shipping, known, &change);
        }
        *known = Change { since_previous: std::mem::take(&mut known.since_previous), ..change };
        return;
    }
    let is_cleared = progress.phase.shipping().is_some_and(|shipping| shipping.cleared.is_some());
    let had_evidence = task.tests.is_some() || task.review.is_some() || is_cleared;
    let difference = if change.since_previous.is_empty() {
        ".".into()
    } else {
        format!(": {}", text::some_of(&change.since_previous))
    };
    task.change = Some(change);
    (task.tests, task.review, progress.stall.auto_fix.stood) = (None, None, None);
    (progress.notes.hook_refusal, progress.notes.refused_texts) = Default::default();
    if progress.requests.skip_to.is_none() {
        task.texts = None;
    }
    let (column, is_skipping) = (task.column, progress.requests.skip_to.is_some());
    life::advance(tx, key, Trigger::ChangeReplaced, "");
    if had_evidence && !is_skipping && (Column::Review..Column::Done).contains(&column) {
        // The notice stays beside the new results, so it must not read as being about them.
        tx.notice(
            key,
            format!("An earlier version's tests, review and OK were set aside when files changed{difference}"),
        );
        life::advance(tx, key, Trigger::NeedsTests, "the files changed");
        set_back(tx, key, "Its files keep changing after they are tested");
    }
}

/// The hub has brought in a newer base without conflict. That voids only the tests, and only if the tree is another.
pub fn take_moved_base(tx: &mut Transaction, key: TaskKey, change: Change) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    let known = task.change.replace(change.clone()).unwrap_or_default();
    let has_new_tree = known.tree != change.tree;
    task.review.iter_mut().for_each(|review| review.tree.clone_from(&change.tree));
    if let Some(shipping) = progress.phase.shipping_mut() {
        withdraw_for_surprises(shipping, &known, &change);
        let Shipping { cleared, consent, needs_tests, is_behind, .. } = shipping;
        let approved = consent.approval.iter_mut().map(|approval| &mut approval.tree);
        approved.chain(cleared).for_each(|tree| tree.clone_from(&change.tree));
        (*needs_tests, *is_behind) = (*needs_tests || has_new_tree, false);
    }
    task.tests.take_if(|_| has_new_tree);
    progress.stall.auto_fix.stood = None;
    (progress.environment.base_red, progress.environment.base_output) = Default::default();
}

fn withdraw_for_surprises(shipping: &mut Shipping, known: &Change, change: &Change) {
    // The branch's history can gain a secret while its tree stays the same.
    if change.alarms.iter().any(|alarm| !known.alarms.contains(alarm)) {
        shipping.alarms_overridden = false;
        if let Route::Local { alarms_overridden } = &mut shipping.consent.route {
            *alarms_overridden = false;
        }
    }
    // The OK was given before the hook was there.
    if change.touches_hooks && !known.touches_hooks {
        shipping.consent = Consent::NONE;
    }
}

/// The change now lies on another base, with `conflicts` to resolve. All is void but its texts.
pub fn take_new_base(tx: &mut Transaction, key: TaskKey, change: Change, conflicts: Vec<String>, cause: &str) {
    let task = tx.task(key);
    let touches = |other: &&Task| other.change.iter().flat_map(|it| &it.files).any(|it| conflicts.contains(&it.path));
    let others = tx.board().filter(|other| other.merged.is_some() && other.moved_at > task.created_at).filter(touches);
    let others = text::some_of(others.map(|other| format!("{} ({})", other.key, other.title_for_model())));
    let others = if others.is_empty() { others } else { format!(" The base's side comes from {others}.") };

    let TaskRecord { task, progress } = tx.edit_task(key);
    progress.notes.kept_texts = task.texts.take().map(Box::new).or(progress.notes.kept_texts.take());
    (task.change, task.tests, task.review, progress.stall.auto_fix.stood) = (Some(change), None, None, None);
    (progress.notes.resolving, progress.notes.conflict_cause) = (conflicts, format!("{cause}{others}"));
    (progress.claim, progress.environment.base_red, progress.environment.base_output) = Default::default();
    life::advance(tx, key, Trigger::ChangeReplaced, "");
}

/// Counts a round in which no coder is at fault, and stops the task after too many.
pub fn set_back(tx: &mut Transaction, key: TaskKey, cause: &str) {
    tx.progress_mut(key).stall.retry_count += 1;
    if tx.progress(key).stall.retry_count >= tx.settings.team.max_attempts.max(2) {
        life::hold_as_failed(tx, key, format!("{cause}."));
    }
}

/// A coder has said "done", and the worktree has been read since.
pub fn weigh_claim(tx: &mut Transaction, key: TaskKey) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    let no_change = progress.claim.as_mut().and_then(|claim| claim.no_change.take());
    match &task.change {
        Some(change) if !change.unresolved.is_empty() => {
            let files = text::some_of(&change.unresolved);
            fail_attempt(tx, key, &format!("Conflict markers remain in {files}."), "");
        }
        Some(change) if !change.is_empty() => {
            let is_unchanged = progress.notes.sent_back.take().is_some_and(|tree| tree == change.tree)
                || progress.stall.auto_fix.trees.contains(&change.tree);
            (task.tests, task.review) = (None, None);
            (progress.notes.feedback, progress.notes.resolving) = Default::default();
            if is_unchanged {
                // A second reviewer may miss what the first one found, and no switch should ship on that.
                progress.needs_own_approval = true;
                tx.caveat(key, "It was sent back, and its coder changed nothing. It needs your own OK.".into());
            }
            life::advance(tx, key, Trigger::ChangeReported, "");
        }
        _ => match no_change {
            Some(reason) => {
                let reason = text::whole_lines(&reason, 3000);
                progress.claim = None;
                progress.notes.feedback = format!(
                    "An earlier coder found no change needed, and the user has since asked to go on:\n{}",
                    text::quote(&reason)
                );
                life::hold(tx, key, Wait::NoChangeNeeded { reason });
            }
            None => fail_attempt(tx, key, "The coder reported done, but changed nothing.", ""),
        },
    }
}

pub fn take_tests(tx: &mut Transaction, key: TaskKey, mut result: TestResult) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    let base_was_known = progress.environment.base_red.is_some();
    if result.base_red.is_some() && !progress.environment.commands_changed {
        (progress.environment.base_red, progress.environment.base_output) =
            (result.base_red, result.base_output.clone());
    }
    if let Some(shipping) = progress.phase.shipping_mut() {
        shipping.needs_tests = false;
    }
    if result.base_red.is_none() && progress.environment.base_red.is_some() {
        result.base_red = progress.environment.base_red;
        result.base_output =
            if result.status == TestStatus::Failed { progress.environment.base_output.clone() } else { String::new() };
    }
    let command = result.command.as_deref().unwrap_or_default();
    let verdict = match result.status {
        TestStatus::Passed => format!("`{command}` passed"),
        TestStatus::Flaky => format!("`{command}` failed, then passed when repeated"),
        TestStatus::Failed if result.setup_failed => "The set-up failed, so no test ran".into(),
        TestStatus::Failed => format!("`{command}` failed"),
        TestStatus::Unverified => {
            result.output = progress.claim.as_ref().map(|claim| claim.tests.clone()).unwrap_or_default();
            format!("Unverified: the project has no test command. The coder's own account: {:?}", result.output)
        }
    };
    task.tests = Some(result.clone());
    if result.base_red != Some(true) {
        task.notices.retain(|notice| !notice.starts_with(BASE_IS_RED));
    }
    let place = result.machine.as_ref().map(|machine| format!(", on {machine}")).unwrap_or_default();
    tx.log(key, &Who::Hub, ActivityKind::Tests, format!("{verdict} (tree {}{place})", text::short_id(&result.tree)));
    if result.status != TestStatus::Failed {
        return;
    }
    if result.base_red == Some(true) && !base_was_known {
        let output = text::test_gist(&result.base_output);
        tx.notice(key, format!("{BASE_IS_RED}:\n{output}"));
    }
    // A base that broke overnight is not for each ready task's coder to mend. The task waits for the next one.
    if result.fails_with_base()
        && away::is_on(tx)
        && let Some(shipping) = tx.progress_mut(key).phase.shipping_mut()
    {
        shipping.consent = Consent::NONE;
        return;
    }
    life::advance(tx, key, Trigger::TestsFailed, "the tests failed");
    let base = if result.base_red == Some(true) { ", as on the base itself" } else { "" };
    fail_attempt(
        tx,
        key,
        &format!("{verdict}{base}:\n{}", text::test_gist(&result.output)),
        &briefs::red_tests(&result),
    );
}

/// A fresh coder tries again, told `feedback` or else `cause`, until the attempts are used up.
pub fn fail_attempt(tx: &mut Transaction, key: TaskKey, cause: &str, feedback: &str) {
    let max_attempts = tx.settings.team.max_attempts;
    let TaskRecord { task, progress } = tx.edit_task(key);
    task.attempts += 1;
    progress.claim = None;
    let feedback =
        if feedback.is_empty() { format!("The last attempt failed:\n{}", text::quote(cause)) } else { feedback.into() };
    // What the failed coder was asked to do still stands.
    progress.notes.feedback = text::shorten(format!("{feedback}\n\n{}", progress.notes.feedback).trim_end(), 60_000);
    let attempts = task.attempts;
    let wait = Wait::AttemptsUsed { attempts, allowed: max_attempts, last_failure: text::shorten(cause, 3000) };
    if attempts < max_attempts {
        return tx.log(key, &Who::Hub, ActivityKind::Worker, wait.to_string());
    }
    life::hold(tx, key, wait);
    let request = format!("{key} has used up its attempts. Read it, and tell the user in a few lines what you advise.");
    mailbox::wake_coordinator(tx, Some(key), request);
    mailbox::let_last_note_expire(tx);
}

pub fn observe(tx: &mut Transaction, Observe { key, tree, conflicts }: Observe) -> Result<Reply, Refusal> {
    let task = tx.find_task(key)?;
    if task.worktree.is_none() {
        return Ok(Reply::Nothing);
    }
    // A worker or a job is followed by its own look at the tree.
    let is_at_rest = !task.has_workers() && !jobs::is_active(task);
    if is_at_rest && task.column >= Column::Testing && task.change.as_ref().is_some_and(|change| change.tree != tree) {
        tx.progress_mut(key).inspect = Some("changes made outside a worker".into());
    }
    tx.task_mut(key).conflicts = conflicts;
    Ok(Reply::Nothing)
}
