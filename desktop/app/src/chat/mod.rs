//! The chats with a Coordinator and with a worker.

mod composer;
mod entries;
mod prompt;
mod team;
mod timeline;
mod transcript;

pub use prompt::PromptCard;
pub use team::StateDot;

use crate::prelude::*;
use crate::state::use_agent;
use crate::task::{AgentRemedy, usual_agent};

#[component]
pub fn CoordinatorChat() -> Element {
    let app = use_app();
    let agent = use_agent(app.coordinator());
    rsx! {
        TeamHeader { StartTeamButton {} }
        div { class: "split",
            div { class: "chat",
                if let Some(agent) = agent.clone() {
                    for agent in [agent] {
                        timeline::Timeline { key: "{agent.id}", agent: agent.clone() }
                    }
                } else {
                    Greeting {}
                }
                Foot { agent, to: None }
            }
            team::TeamPanel {}
        }
    }
}

#[component]
fn Greeting() -> Element {
    rsx! {
        Empty {
            glyph: Glyph::Chat,
            title: "What should the team work on?",
            text: "Describe a bug or a feature. The Coordinator puts it on the board, and work starts when you queue it.",
        }
    }
}

#[component]
pub fn WorkerChat(id: AgentId) -> Element {
    let app = use_app();
    let Some(agent) = use_agent(Some(id.clone())) else {
        return rsx! { Empty { glyph: Glyph::Chat, title: "No such chat", text: "{id} is not in this workspace." } };
    };
    let engine = [agent.harness.as_str(), &agent.model, &agent.effort].into_iter().filter(|part| !part.is_empty());
    let stopped = id.clone();
    rsx! {
        Header { title: words::name(&agent.id),
            if let Some(task) = agent.task {
                TaskLink { task }
            }
            span { class: "muted clip", "{agent.title}" }
            span { class: "spacer" }
            span { class: "faint when-wide", {engine.collect::<Vec<_>>().join(" · ")} }
            span { class: "line-of muted",
                StateDot { agent: agent.clone() }
                "{words::capital(standing::of_agent(&agent).1)} · {words::spent(&agent.usage)}"
            }
            if !agent.state.is_over() {
                button { class: "button", onclick: move |_| app.send(StopAgent { agent: stopped.clone() }), "Stop" }
            }
        }
        div { class: "chat",
            timeline::Timeline { agent: agent.clone() }
            Foot { agent, to: id }
        }
    }
}

/// The chat of one of a task's agents, beside its diff. Without an `agent` it follows whoever has the task.
#[component]
pub fn TaskChat(task: Rc<Task>, agent: Option<AgentId>) -> Element {
    let mut app = use_app();
    let agents: Vec<_> = app.agents.read().iter().filter(|agent| agent.task == Some(task.key)).cloned().collect();
    let wanted = agent.filter(|id| agents.iter().any(|agent| agent.id == *id)).or_else(|| usual_agent(app, &task));
    let Some(agent) = wanted.and_then(|id| app.agent(&id)) else {
        return rsx! { Empty { glyph: Glyph::Chat, title: "No agent has worked on it yet", text: "" } };
    };
    let is_blocked = matches!(task.waiting.as_ref().map(|it| &it.cause), Some(Wait::Blocked { agent: asker, .. }) if *asker == agent.id);
    let (stopped, written_to) = (agent.id.clone(), Some(agent.id.clone()).filter(|_| !is_blocked));
    rsx! {
        div { class: "line-of chat-bar",
            Select {
                label: "Agent",
                value: agent.id.to_string(),
                options: agents.iter().map(|agent| (agent.id.to_string(), words::name(&agent.id))).collect(),
                on_change: move |id: String| app.side.set(Some(Side::Chat(id.parse().ok()))),
            }
            StateDot { agent: agent.clone() }
            span { class: "muted clip", title: "{agent.harness} {agent.model}", "{words::capital(standing::of_agent(&agent).1)} · {words::spent(&agent.usage)}" }
            span { class: "spacer" }
            if !agent.state.is_over() {
                button { class: "button small", "data-subject": "{agent.id}", onclick: move |_| app.send(StopAgent { agent: stopped.clone() }), "Stop" }
            }
        }
        for agent in [agent.clone()] {
            // A chat that the user writes in stays when the task moves on, unless their answer is what moves it.
            div { key: "{agent.id}", class: "chat", oninput: { let id = written_to.clone(); move |_| stay_on(app, id.clone()) },
                timeline::Timeline { agent: agent.clone() }
                Foot { to: agent.id.clone(), agent: agent.clone() }
            }
        }
    }
}

fn stay_on(mut app: App, agent: Option<AgentId>) {
    let side = Some(Side::Chat(agent));
    if *app.side.peek() != side {
        app.side.set(side);
    }
}

/// One of several chats on screen, which `name` tells apart.
#[component]
pub fn AgentChat(agent: Rc<Agent>, name: String) -> Element {
    rsx! {
        div { class: "chat",
            timeline::Timeline { agent: agent.clone() }
            Foot { to: agent.id.clone(), agent, name }
        }
    }
}

/// What the agent needs from the user, and the place to write to it.
#[component]
fn Foot(agent: Option<Rc<Agent>>, to: Option<AgentId>, name: Option<String>) -> Element {
    let app = use_app();
    // A pause holds every pane, so their view says it once.
    let is_pane = name.is_some();
    let is_own = move |waiting: &Waiting| !is_pane || waiting.on != WaitingOn::Paused;
    rsx! {
        div { class: "chat-foot",
            if let Some(agent) = &agent {
                div { class: "needs",
                    for prompt in &agent.prompts {
                        PromptCard { key: "{prompt.id}", workspace: app.here(), agent: agent.id.clone(), prompt: prompt.clone() }
                    }
                    if let Some(waiting) = agent.waiting.as_ref().filter(|waiting| agent.prompts.is_empty() && is_own(waiting)) {
                        // A usage limit has a banner of its own.
                        if waiting.on != WaitingOn::UsageLimit {
                            Note { tone: Tone::Caution, text: waiting.cause.to_string(),
                                AgentRemedy { workspace: app.here(), remedy: waiting.remedy }
                            }
                        }
                    } else if let Some(failure) = &agent.failure {
                        Note { tone: Tone::Bad, text: failure }
                    } else if agent.silent {
                        Note { tone: Tone::Caution, text: "This agent has shown no sign of life for a long time." }
                    }
                }
            }
            if agent.as_ref().is_some_and(|agent| agent.archived) {
                p { class: "nothing", "This chat is archived and read-only." }
            } else {
                composer::Composer {
                    to,
                    pane: name,
                    working: agent.filter(|agent| agent.state == AgentState::Working).map(|agent| agent.id.clone()),
                }
            }
        }
    }
}
