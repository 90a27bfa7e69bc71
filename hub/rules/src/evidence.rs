//! Evidence names a tree: what a new tree voids, and what a claim or a test result leads to.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who};

use crate::draft::Draft;
use crate::state::TaskRecord;
use crate::{Reply, briefs, flow, messaging, moves, text};

/// Takes a new reading of the worktree. If its tree is another, all that was known of the old one is void.
pub fn take_change(draft: &mut Draft, key: TaskKey, change: Change) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    // The same tree on another base is another change, unless that base has only taken the change in.
    let is_same = |known: &&mut Change| {
        let has_same_files = known.base_commit == change.base_commit || known.files == change.files;
        known.tree == change.tree && (has_same_files || change.is_empty())
    };
    if let Some(known) = task.change.as_mut().filter(is_same) {
        // The branch's history can gain a secret while its tree stays the same.
        progress.alarms_overridden &= change.alarms.iter().all(|alarm| known.alarms.contains(alarm));
        // The OK was given before the hook was there.
        if change.touches_hooks && !known.touches_hooks {
            task.approval = None;
            progress.withdraw_landing();
        }
        *known = Change { since_previous: std::mem::take(&mut known.since_previous), ..change };
        return;
    }
    let had_evidence = task.tests.is_some() || task.review.is_some() || progress.cleared.is_some();
    let difference = if change.since_previous.is_empty() {
        ".".into()
    } else {
        format!(": {}", text::some_of(&change.since_previous))
    };
    task.change = Some(change);
    (task.tests, task.review) = (None, None);
    if progress.skip_to.is_none() {
        task.texts = None;
    }
    let (column, is_skipping) = (task.column, progress.skip_to.is_some());
    moves::leave_git_line(draft, key);
    if had_evidence && !is_skipping && (Column::Review..Column::Done).contains(&column) {
        draft.notice(key, format!("The files changed, which voids the tests, the review and any OK{difference}"));
        moves::put(draft, key, Column::Testing, &Who::Hub, "the files changed");
        set_back(draft, key, "Its files keep changing after they are tested");
    }
}

/// The hub's own merge of the base, without conflict, voids only the tests.
pub fn take_base_merge(draft: &mut Draft, key: TaskKey, change: Change, commit: String) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    let trees = task.review.iter_mut().map(|review| &mut review.tree);
    let trees = trees.chain(task.approval.iter_mut().map(|approval| &mut approval.tree)).chain(&mut progress.cleared);
    trees.for_each(|tree| tree.clone_from(&change.tree));
    (task.change, task.commit, task.tests) = (Some(change), Some(commit), None);
    (progress.retest, progress.base_red, progress.base_output) = (true, None, String::new());
    draft.log(key, &Who::Hub, ActivityKind::Git, "The base had moved, and was merged into the branch without conflict");
}

/// The change now lies on another base, with `conflicts` to resolve. All is void but its texts.
pub fn take_new_base(draft: &mut Draft, key: TaskKey, change: Change, conflicts: Vec<String>, cause: &str) {
    let task = draft.task(key);
    let touches = |other: &&Task| other.change.iter().flat_map(|it| &it.files).any(|it| conflicts.contains(&it.path));
    let others =
        draft.board().filter(|other| other.merged.is_some() && other.moved_at > task.created_at).filter(touches);
    let others = text::some_of(others.map(|other| format!("{} ({})", other.key, other.title_for_model())));
    let others = if others.is_empty() { others } else { format!(" The base's side comes from {others}.") };

    let TaskRecord { task, progress } = draft.edit_task(key);
    progress.kept_texts = task.texts.take().map(Box::new).or(progress.kept_texts.take());
    (task.change, task.tests, task.review) = (Some(change), None, None);
    (progress.resolving, progress.conflict_cause) = (conflicts, format!("{cause}{others}"));
    (progress.claim, progress.base_red, progress.base_output) = Default::default();
    moves::leave_git_line(draft, key);
}

/// Counts a round in which no coder is at fault, and stops the task after too many.
pub fn set_back(draft: &mut Draft, key: TaskKey, cause: &str) {
    draft.progress_mut(key).setbacks += 1;
    if draft.progress(key).setbacks >= draft.settings.team.max_attempts.max(2) {
        flow::hold(draft, key, format!("{cause}. `muster task retry {key}` goes on."), Remedy::Retry);
    }
}

/// A coder has said "done", and the worktree has been read since.
pub fn weigh_claim(draft: &mut Draft, key: TaskKey) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    let no_change = progress.no_change.take();
    match &task.change {
        Some(change) if !change.unresolved.is_empty() => {
            let files = text::some_of(&change.unresolved);
            fail_attempt(draft, key, &format!("Conflict markers remain in {files}."), "");
        }
        Some(change) if !change.is_empty() => {
            let is_unchanged = progress.sent_back.take().is_some_and(|tree| tree == change.tree);
            (task.tests, task.review) = (None, None);
            (progress.feedback, progress.resolving) = Default::default();
            if is_unchanged {
                // A second reviewer may miss what the first one found, and no switch should ship on that.
                progress.needs_own_ok = true;
                draft.notice(key, "It was sent back, and its coder changed nothing. It needs your own OK.".into());
            }
            moves::put(draft, key, Column::Testing, &Who::Hub, "");
        }
        _ => match no_change {
            Some(reason) => {
                let reason = text::whole_lines(&reason, 3000);
                progress.claim = None;
                progress.feedback = format!(
                    "An earlier coder found no change needed, and the user has since asked to go on:\n{}",
                    text::quote(&reason)
                );
                let why = format!(
                    "Its coder found that no change is needed: {reason}\n`muster task move {key} done` closes it; \
                     `muster task fix {key} TEXT` says what is missing."
                );
                flow::hold(draft, key, why, Remedy::Close);
            }
            None => fail_attempt(draft, key, "The coder reported done, but changed nothing.", ""),
        },
    }
}

pub fn take_tests(draft: &mut Draft, key: TaskKey, mut result: TestResult) {
    let TaskRecord { task, progress } = draft.edit_task(key);
    let base_was_known = progress.base_red.is_some();
    if result.base_red.is_some() && !progress.commands_changed {
        (progress.base_red, progress.base_output) = (result.base_red, result.base_output.clone());
    }
    progress.retest = false;
    if result.base_red.is_none() && progress.base_red.is_some() {
        result.base_red = progress.base_red;
        result.base_output =
            if result.status == TestStatus::Failed { progress.base_output.clone() } else { String::new() };
    }
    let command = result.command.as_deref().unwrap_or_default();
    let verdict = match result.status {
        TestStatus::Passed => format!("`{command}` passed"),
        TestStatus::Flaky => format!("`{command}` failed, then passed when repeated"),
        TestStatus::Failed if result.setup_failed => "The set-up failed, so no test ran".into(),
        TestStatus::Failed => format!("`{command}` failed"),
        TestStatus::Unverified => {
            result.output = progress.claim.clone().unwrap_or_default();
            format!("Unverified: the project has no test command. The coder's own account: {:?}", result.output)
        }
    };
    task.tests = Some(result.clone());
    draft.log(key, &Who::Hub, ActivityKind::Tests, format!("{verdict} (tree {})", text::short_id(&result.tree)));
    if result.status != TestStatus::Failed {
        return;
    }
    if result.base_red == Some(true) && !base_was_known {
        let output = text::test_gist(&result.base_output);
        draft.notice(key, format!("The tests fail on the base too, without this change:\n{output}"));
    }
    moves::put(draft, key, Column::Working, &Who::Hub, "the tests failed");
    fail_attempt(draft, key, &format!("{verdict}:\n{}", text::test_gist(&result.output)), &briefs::red_tests(&result));
}

/// A fresh coder tries again, told `feedback` or else `cause`, until the attempts are used up.
pub fn fail_attempt(draft: &mut Draft, key: TaskKey, cause: &str, feedback: &str) {
    let max_attempts = draft.settings.team.max_attempts;
    let TaskRecord { task, progress } = draft.edit_task(key);
    task.attempts += 1;
    progress.claim = None;
    let feedback =
        if feedback.is_empty() { format!("The last attempt failed:\n{}", text::quote(cause)) } else { feedback.into() };
    // What the failed coder was asked to do still stands.
    progress.feedback = text::shorten(format!("{feedback}\n\n{}", progress.feedback).trim_end(), 60_000);
    let attempts = task.attempts;
    let cause = text::shorten(cause, 3000);
    if attempts < max_attempts {
        draft.log(
            key,
            &Who::Hub,
            ActivityKind::Worker,
            format!("Attempt {attempts} of {max_attempts} failed. {cause}"),
        );
        return;
    }
    let why = format!("Attempt {attempts} of {max_attempts} failed. {cause}\n`muster task retry {key}` starts over.");
    flow::hold(draft, key, why, Remedy::Retry);
    let request = format!("{key} has used up its attempts. Read it, and tell the user in a few lines what you advise.");
    messaging::wake_coordinator(draft, Some(key), request);
}

pub fn observe(draft: &mut Draft, Observe { key, tree, conflicts }: Observe) -> Result<Reply, Refusal> {
    let task = draft.find_task(key)?;
    if task.worktree.is_none() {
        return Ok(Reply::Nothing);
    }
    // A worker or a job is followed by its own look at the tree.
    let is_at_rest = !task.has_workers() && !flow::has_active_job(task);
    if is_at_rest && task.column >= Column::Testing && task.change.as_ref().is_some_and(|change| change.tree != tree) {
        draft.progress_mut(key).inspect = Some("changes made outside a worker".into());
    }
    draft.task_mut(key).conflicts = conflicts;
    Ok(Reply::Nothing)
}
