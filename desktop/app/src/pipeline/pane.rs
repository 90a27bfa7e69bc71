//! One slot of a stage: its agent's live chat, and what the user can do to it.

use crate::chat::AgentChat;
use crate::platform;
use crate::prelude::*;
use crate::state::{muster_program, use_agent};

/// `is_open` says that its stage is not over.
#[component]
pub fn Pane(task: TaskKey, stage: usize, slot: SlotRun, is_open: bool) -> Element {
    let app = use_app();
    let agent = use_agent(slot.agent.clone());
    let (tone, state) = standing::of_slot(&slot, agent.as_deref());
    let name = words::title(&slot.name);
    let engine = match &agent {
        Some(agent) => format!("{} {}", words::harness(&agent.harness), agent.model).trim_end().into(),
        None => words::harness(&slot.harness),
    };
    let removed = slot.name.clone();
    let id = slot.agent.clone();
    let with_agent = move |act: fn(App, AgentId)| {
        let id = id.clone();
        move |()| id.clone().into_iter().for_each(|id| act(app, id))
    };
    rsx! {
        section { class: "pane", aria_label: "{name}", "data-asks": agent.as_ref().is_some_and(|agent| !agent.prompts.is_empty()).then_some(""),
            header {
                span { class: "dot", "data-tone": tone.id() }
                div { class: "line-of",
                    strong { class: "clip", title: "Role: {slot.role}", "{name}" }
                    if slot.manager {
                        span { class: "badge", "data-tone": "busy", "Manager" }
                    }
                }
                div { class: "pane-actions",
                    if slot.state == SlotState::Running {
                        IconButton { glyph: Glyph::Refresh, label: "Resend role", onclick: with_agent(|app, agent| app.send(ResendRole { agent })) }
                    }
                    if let Some(agent) = &agent {
                        if !agent.archived {
                            IconButton { glyph: Glyph::Terminal, label: "Attach in a terminal", onclick: with_agent(attach) }
                        }
                        IconButton { glyph: Glyph::Chat, label: "Open its chat", onclick: with_agent(App::show_chat) }
                    }
                    if is_open && !matches!(slot.state, SlotState::Removed | SlotState::Done) {
                        IconButton { glyph: Glyph::Trash, label: "Remove…", onclick: move |()| confirm_removal(app, task, stage, &removed) }
                    }
                }
                span { class: "about faint clip", title: "{words::capital(state)} · {engine}",
                    span { "data-tone": (!matches!(tone, Tone::Busy | Tone::Plain)).then(|| tone.id()), {words::capital(state)} }
                    " · {engine}"
                    if let Some(agent) = &agent {
                        " · {words::spent(&agent.usage)}"
                    }
                }
            }
            if let Some(agent) = agent.clone() {
                AgentChat { agent, name: name.clone() }
            } else {
                p { class: "nothing",
                    match slot.state {
                        SlotState::Pending if is_open => "It starts with its stage.",
                        _ => "It did not run.",
                    }
                }
            }
        }
    }
}

fn attach(app: App, agent: AgentId) {
    let Some(workspace) = app.workspace.cloned() else { return };
    let (mut command, mut folder) =
        (vec![muster_program().into(), "attach".into(), agent.as_str().into()], workspace.path);
    if let Some(host) = app.host() {
        command.extend([
            "--host".into(),
            host.into(),
            "--workspace".into(),
            std::mem::replace(&mut folder, "/".into()).into_os_string(),
        ]);
    }
    app.report(platform::run_in_terminal(&app.desktop.read().terminal, &folder, &command));
}

fn confirm_removal(app: App, key: TaskKey, stage: usize, slot: &str) {
    let stage = app.task(key).and_then(|task| Some(task.pipeline.as_ref()?.stages.get(stage)?.name.clone()));
    let request = RemoveSlot { key, stage, slot: slot.into() };
    app.confirm(Confirmation {
        title: format!("Remove {} from this run?", words::title(slot)),
        text: "Its agent ends, and what it wrote stays. The next stage is told that it did not finish.".into(),
        lines: Vec::new(),
        button: "Remove".into(),
        destructive: true,
        action: Rc::new(move || app.send_about(key, request.clone())),
    });
}
