//! Several items at once, after one confirmation that says what each gets.

use muster_views::shipping;

use crate::prelude::*;
use crate::state::{Consent, Shipment};

#[derive(Clone)]
enum Step {
    Ship(Shipment),
    Retry(WorkspaceId, TaskKey),
    Fix(WorkspaceId, TaskKey),
    Allow(WorkspaceId, AnswerPrompt),
}

pub fn offer(app: App, items: Vec<InboxItem>) {
    spawn_forever(async move {
        let (mut steps, mut lines) = (Vec::new(), Vec::new());
        for item in &items {
            let planned = plan(app, item).await;
            let does = planned.as_ref().map_or("Left out: it needs a look or an answer of its own", |(_, does)| does);
            let (place, key) = (app.workspace_name(&item.workspace), item.task.map(String::from).unwrap_or_default());
            lines.push(format!("{place} {key} {}\n  {does}", item.title));
            steps.extend(planned.map(|(step, _)| step));
        }
        if steps.is_empty() {
            return app.tell(Tone::Caution, "Each of these needs a look or an answer of its own.".into());
        }
        app.confirm(Confirmation {
            title: format!("Settle {}?", words::count(steps.len(), "item")),
            text: "Only a change whose tests have passed and whose review is clean ships this way.".into(),
            lines,
            button: "Do these".into(),
            destructive: false,
            action: Rc::new(move || {
                { app.triage }.write().marked.clear();
                carry_out(app, steps.clone());
            }),
        });
    });
}

async fn plan(app: App, item: &InboxItem) -> Option<(Step, String)> {
    let workspace = item.workspace.clone();
    if let Some((agent, Prompt { id, ask: Asked::Permission { tool, detail } })) =
        item.agent.clone().zip(item.prompt.clone())
    {
        let request = AnswerPrompt { agent, prompt: id, answer: Answer::Allow };
        return Some((Step::Allow(workspace, request), format!("Allow {tool} once: {detail}")));
    }
    let key = item.task?;
    match item.remedy? {
        Remedy::Retry if !item.cause.is_question() => Some((Step::Retry(workspace, key), "Retry".into())),
        Remedy::Fix => Some((Step::Fix(workspace, key), "Send to a coder".into())),
        Remedy::Approve | Remedy::Land => {
            let summary = app.ask_in(&workspace, GetSummary::default()).await.ok()?;
            let ready = summary.ready.into_iter().find(|ready| ready.key == key)?;
            let task = app.ask_in(&workspace, GetTask { key }).await.ok()?;
            let goals = shipping::goals(&task, app.route(workspace.clone(), key).await.last_step);
            let goal = shipping::choose(&goals, app.usual_goal(&workspace))?;
            let shipment = Shipment::new(workspace, &task, ready.tree, goal, Consent::default());
            let (files, base) = (words::count(ready.files, "file"), task.base.unwrap_or_default());
            let cautions: String = ready.cautions.iter().map(|caution| format!("\n  {caution}")).collect();
            let does =
                format!("{}: {files}, +{} −{}, for {base}{cautions}", shipment.label, ready.added, ready.removed);
            Some((Step::Ship(shipment), does))
        }
        _ => None,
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
                Step::Fix(workspace, key) => app.ask_in(&workspace, FixTask::new(key, String::new())).await.map(drop),
                Step::Allow(workspace, request) => app.ask_in(&workspace, request).await.map(drop),
            };
            failures.extend(result.err().as_ref().map(words::refusal));
        }
        app.tell(Tone::Good, format!("Settled {}.", words::count(steps.len(), "item")));
        app.ship(shipments);
        if !failures.is_empty() {
            app.tell(Tone::Bad, failures.join("\n"));
        }
        // If this fails, the next event brings the inbox up to date.
        _ = app.read_inbox().await;
        if *app.view.peek() == View::Inbox {
            app.show_inbox();
        }
    });
}
