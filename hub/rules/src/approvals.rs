//! The user's OK for git steps, given by them or passed on by the Coordinator.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, Who};

use crate::draft::{Draft, conflict, forbidden};
use crate::state::TaskRecord;
use crate::{Reply, briefs, flow, permit, text};

pub fn approve(draft: &mut Draft, command: ApproveTask) -> Result<Reply, Refusal> {
    let key = command.key;
    let task = draft.find_task(key)?;
    let Some(next) = task.column.git_step() else {
        return Err(nothing_to_approve(task));
    };
    let mut through = command.through.unwrap_or(next);
    if through < next {
        return Err(conflict(format!("{key} is past that step."), format!("It waits to {next}.")));
    }
    let mut note = String::new();
    if *draft.who != Who::User {
        let edits_texts = command.commit_message.is_some() || command.pr_title.is_some() || command.pr_body.is_some();
        if next == GitStep::Merge || command.override_alarms || edits_texts || draft.progress(key).skip_to.is_some() {
            let hint = format!("Ask them to press Approve on {key}, or to run `muster task approve {key}`.");
            return Err(forbidden("Only the user can approve this step.", hint));
        }
        note = format!(" on the user's word:\n{}", text::quote(&users_word(draft, key, command.cite)?));
        through = through.min(GitStep::OpenPr);
    }
    let tree = cleared_tree(draft, key, command.tree.as_deref())?;
    if draft.progress_mut(key).withdraw_landing() {
        draft.log(key, draft.who, ActivityKind::Approved, "Withdrew the OK to land it locally");
        if matches!(draft.task(key).job, Some(Job { work: Work::Land { .. }, .. })) {
            flow::cancel_job(draft, key);
        }
    }
    if command.override_alarms {
        override_alarms(draft, key);
    }
    grant(draft, key, Approval { tree, through, by: draft.who.clone() }, &note);
    let progress = draft.progress_mut(key);
    (progress.hold, progress.announced, progress.watch_failed) = (None, None, false);
    edit_texts(draft, command)
}

fn override_alarms(draft: &mut Draft, key: TaskKey) {
    let alarms = text::some_of(draft.task(key).change.iter().flat_map(|change| &change.alarms));
    if !alarms.is_empty() && !draft.progress(key).alarms_overridden {
        draft.progress_mut(key).alarms_overridden = true;
        draft.log(key, draft.who, ActivityKind::Approved, format!("Overrode: {alarms}"));
    }
}

fn grant(draft: &mut Draft, key: TaskKey, approval: Approval, note: &str) {
    let task = draft.task(key);
    if task.approval.as_ref().is_some_and(|given| given.through >= approval.through) {
        return;
    }
    let steps = task.column.steps_until(Column::Done).filter(|step| *step <= approval.through);
    let gaps = task.change.iter().flat_map(|change| permit::gaps(task, change)).filter(|_| !draft.progress(key).retest);
    let gaps: String = gaps.map(|gap| format!("\n{gap}")).collect();
    let text = format!("OK to {} for tree {}{note}{gaps}", text::some_of(steps), text::short_id(&approval.tree));
    draft.log(key, &approval.by, ActivityKind::Approved, text);
    let TaskRecord { task, progress } = draft.edit_task(key);
    (task.approval, progress.needs_own_ok) = (Some(approval), false);
}

fn nothing_to_approve(task: &Task) -> Refusal {
    let key = task.key;
    let hint = match task.column {
        Column::Done => "It is finished.".to_owned(),
        Column::Backlog => format!("To start it: `muster task move {key} queue`."),
        Column::Review if task.review.is_some() => {
            format!("`muster task fix {key}` has the findings fixed; `muster task move {key} to_commit` accepts them.")
        }
        _ if task.waiting.as_ref().is_some_and(|waiting| waiting.on == WaitingOn::User) => {
            format!("`muster task show {key}` says what it waits for.")
        }
        _ => "An OK is for a tested and reviewed change, so wait until it is in To commit.".to_owned(),
    };
    conflict(format!("{key} is in {}, where there is no git step to approve.", task.column), hint)
}

fn cleared_tree(draft: &Draft, key: TaskKey, seen: Option<&str>) -> Result<String, Refusal> {
    let TaskRecord { task, progress } = draft.task_record(key);
    // While the user's move waits for the worktree to be read, an OK is for the tree last seen, and lapses with it.
    let last_seen = task.change.as_ref().filter(|_| progress.skip_to.is_some()).map(|change| change.tree.clone());
    let Some(tree) = progress.cleared.clone().or(last_seen) else {
        return Err(conflict(format!("{key} has no change to approve."), "Move it to Working."));
    };
    if seen.is_some_and(|seen| seen.len() < 7 || !tree.starts_with(&seen.to_lowercase())) {
        let message = format!("{key} now holds tree {}, which is not the one that you saw.", text::short_id(&tree));
        return Err(conflict(message, "Look at the change again, then approve."));
    }
    Ok(tree)
}

fn edit_texts(draft: &mut Draft, command: ApproveTask) -> Result<Reply, Refusal> {
    let ApproveTask { key, commit_message, pr_title, pr_body, .. } = command;
    if commit_message.is_some() || pr_title.is_some() || pr_body.is_some() {
        let task = draft.task(key);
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
        draft.task_mut(key).texts = Some(texts);
    }
    Ok(Reply::Task(key))
}

/// The text of the user's message `cite`, if they wrote it once the task held what it holds now.
pub fn users_word(draft: &Draft, key: TaskKey, cite: Option<u64>) -> Result<String, Refusal> {
    let ask = "Ask the user, then pass the number of their answer as `cite`.";
    let Some(number) = cite else {
        return Err(forbidden(format!("That needs the user's word on {key}."), ask));
    };
    let Some(letter) = draft.before.said.iter().find(|letter| letter.id == number) else {
        return Err(forbidden(format!("Message {number} is not one of the user's recent messages."), ask));
    };
    if number <= draft.progress(key).citable_after {
        return Err(forbidden(format!("The user wrote message {number} before {key} came to where it is now."), ask));
    }
    if let Some(other) = letter.task.filter(|other| *other != key) {
        return Err(forbidden(format!("Message {number} is a comment on {other}, not on {key}."), ask));
    }
    Ok(letter.text.clone())
}

/// The text of the user's message `cite`, if the Coordinator is answering that very message now.
pub fn present_word(draft: &Draft, cite: Option<u64>) -> Option<String> {
    let is_answering = draft.info.coordinator.iter().any(|id| draft.duty(id).reply_to == Some(Who::User));
    draft.before.said.back().filter(|latest| Some(latest.id) == cite && is_answering).map(|letter| letter.text.clone())
}

pub fn land(draft: &mut Draft, LandTask { key, tree, override_alarms: overrides }: LandTask) -> Result<Reply, Refusal> {
    let column = draft.find_task(key)?.column;
    if !matches!(column, Column::ToPush | Column::ToOpenPr) {
        let hint = match column {
            Column::ToCommit => format!("`muster task approve {key}` commits it. Then it can land."),
            _ => "A task lands locally from To push or To open PR, once it is committed.".into(),
        };
        return Err(conflict(format!("{key} is in {column}."), hint));
    }
    let tree = cleared_tree(draft, key, tree.as_deref())?;
    if overrides {
        override_alarms(draft, key);
    }
    let last_letter = draft.shared.last_letter;
    let TaskRecord { progress, .. } = draft.edit_task(key);
    // No earlier message of the user's may turn the landing into a push.
    progress.citable_after = last_letter;
    (progress.land_locally, progress.hold, progress.announced) = (true, None, None);
    draft.log(key, draft.who, ActivityKind::Approved, format!("OK to land tree {} locally", text::short_id(&tree)));
    Ok(Reply::Task(key))
}
