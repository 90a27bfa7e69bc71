//! Several items at once, after one confirmation that says what each gets.

use std::collections::BTreeMap;

use muster_views::shipping;

use crate::prelude::*;
use crate::state::{Consent, Shipment};

#[derive(Clone)]
enum Step {
    Ship(Shipment),
    Retry(WorkspaceId, TaskKey),
    Fix(WorkspaceId, FixTask),
    Allow(WorkspaceId, AnswerPrompt),
}

/// An item's name, and what it would get and the words for that, or why it is left out.
type Line = (String, Result<(Step, String), &'static str>);

const NEEDS_A_LOOK: &str = "it needs a look or an answer of its own";

pub fn offer(app: App, items: Vec<InboxItem>) {
    spawn_forever(async move {
        let (mut lines, mut summaries) = (Vec::new(), BTreeMap::new());
        for item in items {
            if !summaries.contains_key(&item.workspace) {
                let Some(summary) = app.report(app.ask_in(&item.workspace, GetSummary::default()).await) else {
                    return;
                };
                summaries.insert(item.workspace.clone(), summary);
            }
            let ready = summaries[&item.workspace].ready.iter().find(|ready| Some(ready.key) == item.task);
            let step = match ready.filter(|_| item.prompt.is_none()) {
                Some(ready) => to_ship(app, &item.workspace, ready).await,
                None => to_go_on(app, &item),
            };
            lines.push((name(app, &item.workspace, item.task, &item.title), step));
        }
        confirm(app, lines);
    });
}

/// Also those that wait for a task below them, and so are not in the inbox.
pub fn offer_ready(app: App, workspace: WorkspaceId, ready: Vec<ReadyTask>) {
    spawn_forever(async move {
        let mut lines = Vec::new();
        for task in ready {
            lines.push((name(app, &workspace, Some(task.key), &task.title), to_ship(app, &workspace, &task).await));
        }
        confirm(app, lines);
    });
}

fn name(app: App, workspace: &WorkspaceId, key: Option<TaskKey>, title: &str) -> String {
    format!("{}: {} {title}", app.workspace_name(workspace), key.map(String::from).unwrap_or_default())
}

fn confirm(app: App, lines: Vec<Line>) {
    let steps: Vec<_> = lines.iter().filter_map(|(_, step)| Some(step.as_ref().ok()?.0.clone())).collect();
    let worded = lines.into_iter().map(|(name, step)| match step {
        Ok((_, does)) => format!("{name}\n  {does}"),
        Err(why) => format!("{name}\n  Left out: {why}"),
    });
    if steps.is_empty() {
        return app.tell(Tone::Caution, worded.take(5).collect::<Vec<_>>().join("\n"));
    }
    app.confirm(Confirmation {
        title: format!("Settle {}?", words::count(steps.len(), "item")),
        text: "Only a change whose tests have passed and whose review is clean ships this way.".into(),
        lines: worded.collect(),
        button: "Do these".into(),
        destructive: false,
        action: Rc::new(move || {
            { app.triage }.write().marked.clear();
            carry_out(app, steps.clone());
        }),
    });
}

fn unless_remarked_on(app: App, workspace: &WorkspaceId, key: TaskKey) -> Result<(), &'static str> {
    app.catch_up_on_drafts();
    match app.drafts_about(workspace, key).is_empty() {
        true => Ok(()),
        false => Err("you have written something on it that is not sent"),
    }
}

async fn to_ship(app: App, workspace: &WorkspaceId, ready: &ReadyTask) -> Result<(Step, String), &'static str> {
    let key = ready.key;
    unless_remarked_on(app, workspace, key)?;
    let task = app.ask_in(workspace, GetTask { key }).await.map_err(|_| NEEDS_A_LOOK)?;
    let last_step =
        if ready.lands_locally { GitStep::Commit } else { app.route(workspace.clone(), key).await.last_step };
    let goal = shipping::choose(&shipping::goals(&task, last_step), app.usual_goal(workspace)).ok_or(NEEDS_A_LOOK)?;
    let shipment = Shipment::new(workspace.clone(), &task, ready.tree.clone(), goal, Consent::default());
    let place = task.destination.iter().filter(|_| goal != shipping::Goal::Land).map(|place| format!(" of {place}"));
    let (files, base) = (words::count(ready.files, "file"), task.base.into_iter().chain(place).collect::<String>());
    let cautions: String = ready.cautions.iter().map(|caution| format!("\n  {caution}")).collect();
    let does = format!("{}: {files}, +{} −{}, for {base}{cautions}", shipment.label, ready.added, ready.removed);
    Ok((Step::Ship(shipment), does))
}

fn to_go_on(app: App, item: &InboxItem) -> Result<(Step, String), &'static str> {
    let workspace = item.workspace.clone();
    if let Some((agent, Prompt { id, ask: Asked::Permission { tool, detail } })) =
        item.agent.clone().zip(item.prompt.clone())
    {
        let request = AnswerPrompt { agent, prompt: id, answer: Answer::Allow };
        return Ok((Step::Allow(workspace, request), format!("Allow {tool} once: {detail}")));
    }
    let key = item.task.ok_or(NEEDS_A_LOOK)?;
    unless_remarked_on(app, &workspace, key)?;
    match item.remedy {
        Some(Remedy::Retry) if !item.cause.is_question() => Ok((Step::Retry(workspace, key), "Retry".into())),
        Some(Remedy::Fix) => {
            let dismissed = app.dismissed(&workspace, key);
            Ok((
                Step::Fix(workspace, FixTask { dismissed, ..FixTask::new(key, String::new()) }),
                "Send to a coder".into(),
            ))
        }
        _ => Err(NEEDS_A_LOOK),
    }
}

fn carry_out(app: App, steps: Vec<Step>) {
    spawn_forever(async move {
        let (mut shipments, mut failures) = (Vec::new(), Vec::new());
        for step in steps.clone() {
            let result = match step {
                Step::Ship(shipment) => {
                    shipments.push(shipment);
                    continue;
                }
                Step::Retry(workspace, key) => app.ask_in(&workspace, RetryTask::new(key)).await.map(drop),
                Step::Fix(workspace, request) => app.ask_in(&workspace, request).await.map(drop),
                Step::Allow(workspace, request) => app.ask_in(&workspace, request).await.map(drop),
            };
            failures.extend(result.err().as_ref().map(words::refusal));
        }
        let settled = steps.len() - shipments.len() - failures.len();
        app.ship(shipments);
        // If this fails, the next event brings the inbox up to date.
        _ = app.read_inbox().await;
        if *app.view.peek() == View::Inbox {
            app.show_inbox();
        }
        if !failures.is_empty() {
            app.tell(Tone::Bad, failures.join("\n"));
        }
        if settled > 0 {
            app.tell(Tone::Good, format!("Settled {}.", words::count(settled, "item")));
        }
    });
}
