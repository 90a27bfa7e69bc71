//! The selected item of the inbox, with all that it takes to settle it.

use crate::chat::PromptCard;
use crate::prelude::*;
use crate::review::ReviewPane;
use crate::state::{AboutTask, use_task};
use crate::task::{Action, AgentRemedy, Evidence, Gone, Reply, TaskRefusal, WaitDetail};
use crate::text::Markdown;

fn is_about_the_change(item: &InboxItem) -> bool {
    use Wait::*;
    item.size.is_some()
        && matches!(item.cause, Approval { .. } | CannotPublish { .. } | Alarms { .. } | Findings { .. })
}

/// Goes to the screen that the item is about.
pub fn open(mut app: App, item: &InboxItem) {
    app.enter(item.workspace.clone());
    match (item.agent.clone(), item.task) {
        (Some(agent), _) if !is_about_the_change(item) => app.show_chat(agent),
        (_, Some(key)) if item.remedy == Some(Remedy::Next) => app.show(View::Pipeline(key)),
        (_, Some(key)) if item.size.is_some() => app.show_review(key, None),
        (_, Some(key)) => app.panel.set(Some(key)),
        _ if item.remedy == Some(Remedy::AcceptSetup) => app.show(View::Setup),
        _ => app.show(View::Coordinator),
    }
}

/// An item that `is_settled` elsewhere stays on screen, with what the user was typing, until they move on.
#[component]
pub fn Detail(item: ReadSignal<InboxItem>, is_settled: bool) -> Element {
    let app = use_app();
    let shown = item();
    use_context_provider(|| AboutTask(shown.task));
    let is_here = app.current.read().as_ref() == Some(&shown.workspace) && (app.loaded)();
    rsx! {
        header { class: "header",
            if let Some(task) = shown.task.filter(|_| is_here) {
                TaskLink { task }
            }
            h1 { class: "whole", "{shown.title}" }
            span { class: "spacer" }
            button { class: "button", "data-repeats": "", "data-keys": "o enter", onclick: move |_| open(app, &item()), "Open" Kbd { keys: "O" } }
        }
        div { class: "banners",
            if is_settled {
                Note { tone: Tone::Plain, text: "This no longer waits for you." }
            }
            if let Some(note) = shown.note.clone() {
                Note { tone: Tone::Caution, text: note }
            }
        }
        match shown.task {
            _ if !is_here => rsx! { Loading {} },
            Some(key) if shown.id == InboxItem::id_of(&shown.workspace, key) => rsx! { OfTask { item, task: key } },
            _ => rsx! { OfAgent { item, is_settled } },
        }
    }
}

#[component]
fn OfTask(item: ReadSignal<InboxItem>, task: TaskKey) -> Element {
    let key = task;
    let Some(task) = use_task(key) else { return rsx! { Gone { task: key } } };
    if is_about_the_change(&item.read()) {
        return rsx! { ReviewPane { task } };
    }
    rsx! {
        div { class: "page",
            div { class: "sheet",
                WaitDetail { wait: item.read().cause.clone(), task: task.clone() }
                if task.tests.is_some() || !task.conflicts.is_empty() || !task.notices.is_empty() {
                    Evidence { task: task.clone() }
                }
                Description { task: task.clone() }
            }
        }
        div { class: "ship-bar",
            TaskRefusal { task: key }
            Reply { task, has_keys: true }
        }
    }
}

#[component]
fn OfAgent(item: ReadSignal<InboxItem>, is_settled: bool) -> Element {
    let app = use_app();
    let InboxItem { workspace, task, agent, cause, remedy, prompt, .. } = item();
    rsx! {
        div { class: "page",
            div { class: "sheet",
                match agent.zip(prompt) {
                    Some((agent, prompt)) => rsx! {
                        p { class: "muted", "{words::name(&agent)} asks:" }
                        PromptCard { workspace, agent, prompt, has_keys: !is_settled }
                    },
                    None => rsx! {
                        WaitDetail { wait: cause }
                        div { class: "buttons",
                            if let Some(remedy @ Remedy::AcceptSetup) = remedy {
                                button { class: "button", "data-keys": "ctrl+enter", onclick: move |_| app.show(View::Setup), {Action::Remedy(remedy).label()} }
                            }
                            AgentRemedy { workspace, remedy, keys: "ctrl+enter" }
                        }
                    },
                }
                if let Some(task) = task.and_then(|key| app.task(key)) {
                    Description { task }
                }
            }
        }
    }
}

#[component]
fn Description(task: Rc<Task>) -> Element {
    let is_shown_above = task.waiting.as_ref().is_some_and(|waiting| waiting.remedy == Some(Remedy::AcceptPlan));
    let brief = [task.description.as_str(), if is_shown_above { "" } else { &task.details }].join("\n\n");
    rsx! {
        if !brief.trim().is_empty() {
            section { class: "brief muted", h2 { class: "section-title", "Brief" } Markdown { text: brief.clone() } }
        }
    }
}
