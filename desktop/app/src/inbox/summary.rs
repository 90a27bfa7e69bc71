//! The summary: what each workspace has done since the user left, and what is theirs to do now.

use muster_views::inbox::{headline, of_wait};

use super::bulk;
use crate::prelude::*;
use crate::text::DiffStat;

#[component]
pub fn Summaries() -> Element {
    let app = use_app();
    let places =
        use_memo(move || app.workspaces.read().iter().map(|it| (it.id.clone(), it.away.is_some())).collect::<Vec<_>>());
    let done = use_memo(move || app.tasks.read().values().filter(|task| task.column == Column::Done).count());
    let left_at = use_memo(move || app.triage.read().since);
    let summaries = use_resource(move || async move {
        let (places, left_at, mut summaries) = (places(), left_at(), Vec::new());
        _ = (app.inbox.read(), done(), app.visits.read());
        for (workspace, is_away) in places {
            let summary = app.ask_in(&workspace, GetSummary { since: left_at.filter(|_| !is_away) }).await?;
            let Summary { landed, ready, needs_you, unfinished, .. } = &summary;
            if landed.len() + ready.len() + needs_you.len() + unfinished.len() > 0 {
                summaries.push((workspace, summary));
            }
        }
        Ok::<_, Refusal>(summaries)
    });
    rsx! {
        Header { title: "Summary" }
        match summaries() {
            None => rsx! { Loading {} },
            Some(Err(refusal)) => rsx! { Empty { glyph: Glyph::Alert, title: "The summary cannot be read", text: words::refusal(&refusal) } },
            Some(Ok(summaries)) if summaries.is_empty() => rsx! {
                Empty { glyph: Glyph::Inbox, title: "Nothing waits for you", text: "Nothing has landed lately, and no task is open." }
            },
            Some(Ok(summaries)) => rsx! {
                div { class: "page",
                    for (workspace, summary) in summaries {
                        OfWorkspace { key: "{workspace}", workspace: workspace.clone(), summary }
                    }
                }
            },
        }
    }
}

#[component]
fn OfWorkspace(workspace: ReadSignal<WorkspaceId>, summary: Summary) -> Element {
    let mut app = use_app();
    let Summary { since, landed, ready, needs_you, unfinished, fixed_unasked, left_out, usage } = summary;
    let item_of =
        move |key| app.waiting().into_iter().find(|it| it.workspace == *workspace.read() && it.task == Some(key));
    let line = move |key: TaskKey, title: &str, about: Element| {
        let open = move |_| match item_of(key) {
            Some(item) => app.triage.write().selected = Some(item),
            None => app.show_task(workspace(), key),
        };
        rsx! {
            button { key: "{key}", class: "row", onclick: open,
                span { class: "task-key", "{key}" }
                span { class: "name", "{title}" }
                {about}
            }
        }
    };
    let remarks = |prefix: &str, texts: &[String]| rsx! { for text in texts { p { class: "remark-line", "{prefix}" Words { text } } } };
    let to_ship: Vec<_> = ready.iter().filter(|task| !app.is_held(&workspace.read(), task.key)).cloned().collect();
    let figures = [
        ("Landed", landed.len().to_string()),
        ("Ready to ship", ready.len().to_string()),
        ("Need you", needs_you.len().to_string()),
        ("Spent", words::spent(&usage)),
    ];
    rsx! {
        div { class: "sheet summary", "data-subject": "{workspace}",
            div { class: "line-of", h2 { {app.workspace_name(&workspace.read())} } span { class: "faint", "since {words::moment(since)}" } }
            div { class: "figures",
                for (label, figure) in figures {
                    div { span { class: "muted", "{label}" } strong { "{figure}" } }
                }
            }
            Part { title: "Landed", count: landed.len(),
                for task in &landed {
                    {line(task.key, &task.title, rsx! { span { class: "hint", "into {task.base}" } })}
                    {remarks("Assumed: ", &task.assumptions)}
                }
            }
            Part { title: "Ready to ship", count: ready.len(),
                for task in &ready {
                    {line(task.key, &task.title, rsx! {
                        if !task.conflicts.is_empty() {
                            span { class: "badge", "data-tone": "caution", "Conflict" }
                        }
                        span { class: "hint", {words::count(task.files, "file")} }
                        DiffStat { added: task.added, removed: task.removed }
                    })}
                    {remarks("", &muster_views::evidence::cautions(task))}
                    {remarks("Assumed: ", &task.assumptions)}
                }
                if to_ship.len() > 1 {
                    div { class: "buttons end", button { class: "button", onclick: move |_| bulk::offer_ready(app, workspace(), to_ship.clone()), "Ship all that is ready…" } }
                }
            }
            Part { title: "Needs you", count: needs_you.len(),
                for (item, (tone, why)) in needs_you.iter().map(|item| (item.clone(), headline(item))) {
                    button { class: "row", onclick: { let item = item.clone(); move |_| app.triage.write().selected = Some(item.clone()) },
                        span { class: "task-key", {item.task.map(String::from)} }
                        span { class: "name", "{item.title}" }
                        span { class: "why clip", "data-tone": tone.id(), {app.with_names(&why)} }
                    }
                }
            }
            Part { title: "Not finished", count: unfinished.len(),
                for task in &unfinished {
                    {line(task.key, &task.title, rsx! {
                        span { class: "why clip faint", {task.cause.as_ref().map_or(task.column.to_string(), |cause| of_wait(cause).1)} }
                    })}
                }
            }
            Part { title: "Fixed without asking", count: fixed_unasked.len(),
                for fix in &fixed_unasked {
                    div { class: "line-of fixed", span { class: "task-key", "{fix.key}" } p { class: "muted", Words { text: &fix.text } } }
                }
            }
            if left_out > 0 {
                p { class: "faint", "{left_out} more are on the board." }
            }
        }
    }
}

#[component]
fn Part(title: &'static str, count: usize, children: Element) -> Element {
    rsx! {
        if count > 0 {
            div { role: "group", aria_label: title, h3 { class: "section-title", "{title}" } {children} }
        }
    }
}
