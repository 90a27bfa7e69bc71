//! The user's OK for git steps, given by them or passed on by the Coordinator.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, TreeId, Who, cli};

use crate::refusals::{conflict, forbidden};
use crate::state::{Route, Shipping, Stall, TaskRecord};
use crate::transaction::Transaction;
use crate::{Reply, briefs, jobs, life, permit, plans, text};

pub fn approve(tx: &mut Transaction, command: ApproveTask) -> Result<Reply, Refusal> {
    let key = command.key;
    let task = tx.find_task(key)?;
    if plans::is_awaited(task) && command == ApproveTask::next_step(key) {
        return plans::accept(tx, key);
    }
    let Some(next) = task.column.git_step() else {
        return Err(nothing_to_approve(task));
    };
    let mut through = command.through.unwrap_or(next);
    if through < next {
        return Err(conflict(format!("{key} is past that step."), format!("It waits to {next}.")));
    }
    let mut note = String::new();
    if *tx.who != Who::User {
        let edits_texts = command.commit_message.is_some() || command.pr_title.is_some() || command.pr_body.is_some();
        if next == GitStep::Merge
            || command.override_alarms
            || edits_texts
            || tx.progress(key).requests.skip_to.is_some()
        {
            let hint = cli(format!("Ask them to press Approve on {key}, or to run `muster task approve {key}`."));
            return Err(forbidden("Only the user can approve this step.", hint));
        }
        let word = users_word(tx, key, command.cite)?;
        through = through.min(if speaks_of_landing(&word) { GitStep::Commit } else { GitStep::OpenPr });
        if through < next {
            let hint = format!("Ask them to press Land on {key}, or to run `muster task land {key}`.");
            return Err(forbidden("To land is the user's own click, and no OK to push.", cli(hint)));
        }
        note = format!(" on the user's word:\n{}", text::quote(&word));
    }
    let tree = cleared_tree(tx, key, command.tree.as_deref())?;
    let route = std::mem::replace(&mut shipping_mut(tx, key).consent.route, Route::Forge);
    if route != Route::Forge {
        tx.log(key, tx.who, ActivityKind::Approved, "Withdrew the OK to land it locally");
        if matches!(tx.task(key).job, Some(Job { work: Work::Land { .. }, .. })) {
            jobs::cancel(tx, key);
        }
    }
    if command.override_alarms && !shipping_mut(tx, key).alarms_overridden {
        shipping_mut(tx, key).alarms_overridden = log_override(tx, key);
    }
    grant(tx, key, Approval { tree, through, by: tx.who.clone() }, &note);
    let is_users = *tx.who == Who::User;
    let progress = tx.progress_mut(key);
    let Stall { retry_count, auto_fix, .. } = std::mem::take(&mut progress.stall);
    if !is_users {
        (progress.stall.retry_count, progress.stall.auto_fix) = (retry_count, auto_fix);
    }
    progress.announced = None;
    edit_texts(tx, command)
}

/// A model has read "land it" as an OK to push. This can only narrow what the Coordinator passes on.
fn speaks_of_landing(message: &str) -> bool {
    let message = message.to_lowercase();
    message.split(|letter: char| !letter.is_alphabetic()).any(|word| ["land", "locally"].contains(&word))
}

fn shipping_mut<'d>(tx: &'d mut Transaction, key: TaskKey) -> &'d mut Shipping {
    tx.progress_mut(key).phase.shipping_mut().expect("the task is in a git column")
}

/// Tells whether there is anything to override.
fn log_override(tx: &mut Transaction, key: TaskKey) -> bool {
    let alarms = text::some_of(tx.task(key).change.iter().flat_map(|change| &change.alarms));
    if !alarms.is_empty() {
        tx.log(key, tx.who, ActivityKind::Approved, format!("Overrode: {alarms}"));
    }
    !alarms.is_empty()
}

fn grant(tx: &mut Transaction, key: TaskKey, mut approval: Approval, note: &str) {
    let Shipping { consent, needs_tests, .. } = shipping_mut(tx, key).clone();
    let task = tx.task(key);
    if let Some(given) = consent.approval.filter(|given| given.through >= approval.through) {
        if given.by == Who::User || approval.by != Who::User {
            return;
        }
        // The user's own OK also lets the hooks run as them.
        approval.through = given.through;
    }
    let steps = task.column.steps_until(Column::Done).filter(|step| *step <= approval.through);
    let gaps = task.change.iter().flat_map(|change| permit::gaps(task, change)).filter(|_| !needs_tests);
    let gaps: String = gaps.map(|gap| format!("\n{gap}")).collect();
    let text = format!("OK to {} for tree {}{note}{gaps}", text::some_of(steps), text::short_id(&approval.tree));
    tx.log(key, &approval.by, ActivityKind::Approved, text);
    shipping_mut(tx, key).consent.approval = Some(approval);
    let progress = tx.progress_mut(key);
    (progress.needs_own_approval, progress.caveat) = (false, None);
}

fn nothing_to_approve(task: &Task) -> Refusal {
    let key = task.key;
    let hint = match task.column {
        Column::Done => "It is finished.".into(),
        Column::Backlog => cli(format!("To start it: `muster task move {key} queue`.")),
        Column::Review if task.review.is_some() => cli(format!(
            "`muster task fix {key}` has the findings fixed; `muster task move {key} to_commit` accepts them."
        )),
        _ if task.waiting.as_ref().is_some_and(|waiting| waiting.on == WaitingOn::User) => {
            cli(format!("`muster task show {key}` says what it waits for."))
        }
        _ => "An OK is for a tested and reviewed change, so wait until it is in To commit.".into(),
    };
    conflict(format!("{key} is in {}, where there is no git step to approve.", task.column), hint)
}

fn cleared_tree(tx: &Transaction, key: TaskKey, seen: Option<&str>) -> Result<TreeId, Refusal> {
    let TaskRecord { task, progress } = tx.task_record(key);
    // While the user's move waits for the worktree to be read, an OK is for the tree last seen, and lapses with it.
    let last_seen =
        task.change.as_ref().filter(|_| progress.requests.skip_to.is_some()).map(|change| change.tree.clone());
    let Some(tree) = progress.phase.shipping().and_then(|shipping| shipping.cleared.clone()).or(last_seen) else {
        return Err(conflict(format!("{key} has no change to approve."), "Move it to Working."));
    };
    if seen.is_some_and(|seen| seen.len() < 7 || !tree.starts_with(&seen.to_lowercase())) {
        let message = format!("{key} now holds tree {}, which is not the one that you saw.", text::short_id(&tree));
        return Err(conflict(message, "Look at the change again, then approve."));
    }
    Ok(tree)
}

fn edit_texts(tx: &mut Transaction, command: ApproveTask) -> Result<Reply, Refusal> {
    let ApproveTask { key, commit_message, pr_title, pr_body, .. } = command;
    if commit_message.is_some() || pr_title.is_some() || pr_body.is_some() {
        let task = tx.task(key);
        let mut texts = task.texts.clone().unwrap_or_else(|| briefs::plain_texts(task));
        if let Some(message) = commit_message {
            texts.commit_message = text::required("commit message", &message)?;
        }
        if let Some(title) = pr_title {
            texts.pr_title = text::title(&title)?;
        }
        if let Some(body) = pr_body {
            texts.pr_body = task.closing_its_issue(&text::body("pull request text", &body)?);
        }
        tx.task_mut(key).texts = Some(texts);
    }
    Ok(Reply::Task(key))
}

/// The text of the user's message `cite`, if they wrote it once the task held what it holds now.
pub fn users_word(tx: &Transaction, key: TaskKey, cite: Option<u64>) -> Result<String, Refusal> {
    let ask = "Ask the user, then pass the number of their answer as `cite`.";
    let Some(number) = cite else {
        return Err(forbidden(format!("That needs the user's word on {key}."), ask));
    };
    let Some(message) = tx.before.said.iter().find(|message| message.id == number) else {
        return Err(forbidden(format!("Message {number} is not one of the user's recent messages."), ask));
    };
    if number <= tx.progress(key).citable_after {
        return Err(forbidden(format!("The user wrote message {number} before {key} came to where it is now."), ask));
    }
    if let Some(other) = message.task.filter(|other| *other != key) {
        return Err(forbidden(format!("Message {number} is a comment on {other}, not on {key}."), ask));
    }
    Ok(message.text.clone())
}

/// The text of the user's message `cite`, if the Coordinator is answering that very message now.
pub fn present_word(tx: &Transaction, cite: Option<u64>) -> Option<String> {
    let is_answering = tx.info.coordinator.iter().any(|id| tx.runtime(id).reply_to == Some(Who::User));
    tx.before.said.back().filter(|latest| Some(latest.id) == cite && is_answering).map(|message| message.text.clone())
}

pub fn land(
    tx: &mut Transaction,
    LandTask { key, tree, override_alarms: overrides, commit_message }: LandTask,
) -> Result<Reply, Refusal> {
    let column = tx.find_task(key)?.column;
    if !matches!(column, Column::ToCommit | Column::ToPush | Column::ToOpenPr) {
        let hint = "A task lands locally from To commit, To push or To open PR.";
        return Err(conflict(format!("{key} is in {column}."), hint));
    }
    let tree = cleared_tree(tx, key, tree.as_deref())?;
    let was_overridden = shipping_mut(tx, key).consent.route == Route::Local { alarms_overridden: true };
    let alarms_overridden = was_overridden || (overrides && log_override(tx, key));
    shipping_mut(tx, key).consent.route = Route::Local { alarms_overridden };
    // No earlier message of the user's may turn the landing into a push.
    life::expire_citations(tx, key);
    let progress = tx.progress_mut(key);
    (progress.stall, progress.announced) = Default::default();
    tx.log(key, tx.who, ActivityKind::Approved, format!("OK to land tree {} locally", text::short_id(&tree)));
    edit_texts(tx, ApproveTask { commit_message, ..ApproveTask::next_step(key) })
}
