//! The Inbox: everything that waits for the user, in all workspaces.

use crate::chat::PromptCard;
use crate::prelude::*;
use crate::task::{Action, AgentRemedy};

#[component]
pub fn Inbox() -> Element {
    let app = use_app();
    let items = app.inbox.cloned();
    rsx! {
        Header { title: "Inbox" }
        if items.is_empty() {
            Empty { glyph: Glyph::Inbox, title: "Nothing waits for you", text: "Approvals, questions and stuck tasks from every workspace gather here." }
        } else {
            div { class: "page",
                div { class: "sheet",
                    div { class: "list",
                        for item in items {
                            Item { key: "{item.id} {item.prompt.as_ref().map(|prompt| &prompt.id):?}", item: item.clone() }
                        }
                    }
                }
            }
        }
    }
}

#[component]
fn Item(item: ReadSignal<InboxItem>) -> Element {
    let mut app = use_app();
    let InboxItem { workspace, task, agent, title, cause, note, remedy, prompt, .. } = item();
    let place = app.workspaces.read().iter().find(|known| known.id == workspace).map(|known| known.name.clone());
    let open = move |_| {
        let item = item();
        app.enter(item.workspace);
        match (item.agent, item.task) {
            (Some(agent), _) => app.show_chat(agent),
            (None, Some(key)) => app.panel.set(Some(key)),
            (None, None) if item.remedy == Some(Remedy::AcceptSetup) => app.show(View::Setup),
            (None, None) => app.show(View::Coordinator),
        }
    };
    let act = move |key, remedy| {
        app.enter(item.read().workspace.clone());
        spawn_forever(async move {
            if let Some(task) = app.report(app.ask(GetTask { key }).await) {
                Action::Remedy(remedy).run(app, &task);
            }
        });
    };
    let is_here = app.current.read().as_ref() == Some(&workspace);
    rsx! {
        article { class: "inbox-item", aria_label: "{title}",
            div { class: "line-of",
                button { class: "open", onclick: open,
                    div { class: "line-of",
                        if let Some(key) = task {
                            span { class: "task-key", "{key}" }
                        }
                        strong { class: "clip", "{title}" }
                        span { class: "faint", {place} }
                    }
                    if let Some(note) = note {
                        p { class: "why", "{note}" }
                    }
                    if prompt.is_none() {
                        p { class: "muted why", Words { text: cause.to_string() } }
                    }
                }
                match (task, remedy) {
                    _ if prompt.is_some() => rsx! {},
                    (Some(key), Some(remedy)) => rsx! {
                        button { class: "button", onclick: move |_| act(key, remedy), {Action::Remedy(remedy).label()} }
                    },
                    (None, Some(remedy @ Remedy::AcceptSetup)) => rsx! {
                        button { class: "button", onclick: open, {Action::Remedy(remedy).label()} }
                    },
                    _ => rsx! { AgentRemedy { workspace: workspace.clone(), remedy } },
                }
            }
            if let Some(task) = task.filter(|&key| is_here && *app.panel.read() != Some(key)) {
                crate::task::TaskRefusal { task }
            }
            if let (Some(agent), Some(prompt)) = (agent, prompt.clone()) {
                PromptCard { workspace, agent, prompt }
            }
        }
    }
}
