//! The Team panel: the state, time and cost of each agent that is at work.

use std::time::Duration;

use jiff::Timestamp;

use crate::prelude::*;

const MAX_WORKERS: usize = 30;

#[component]
pub fn StateDot(agent: Option<Rc<Agent>>) -> Element {
    let (tone, state) = agent.as_deref().map_or((Tone::Plain, "not started"), standing::of_agent);
    rsx! { span { class: "dot", "data-tone": tone.id(), title: state } }
}

#[component]
pub fn TeamPanel() -> Element {
    let app = use_app();
    let agents = app.agents.read();
    let coordinator = app.coordinator().and_then(|id| app.agent(&id));
    let workers: Vec<_> =
        agents.iter().rev().filter(|agent| !agent.state.is_over() && !agent.role.is_coordinator()).collect();
    rsx! {
        aside { class: "team", aria_label: "Team",
            h2 { class: "section-title", "Team" }
            for agent in coordinator.iter().chain(workers.iter().copied().take(MAX_WORKERS)) {
                Member { key: "{agent.id}", agent: agent.clone() }
            }
            if workers.is_empty() {
                p { class: "nothing", "Workers appear here while they work." }
            }
        }
    }
}

#[component]
fn Member(agent: Rc<Agent>) -> Element {
    let app = use_app();
    let id = agent.id.clone();
    rsx! {
        button { class: "member", title: "{agent.title}", onclick: move |_| app.show_chat(id.clone()),
            StateDot { agent: agent.clone() }
            span { class: "clip", {words::agent_name(&agent)} }
            span { class: "muted figure", {words::spent(&agent.usage)} }
            span { class: "about faint clip",
                {words::capital(standing::of_agent(&agent).1)}
                if !agent.role.is_coordinator() && agent.state.has_runner() {
                    Stopwatch { since: agent.started_at }
                }
            }
        }
    }
}

/// Exists only while a worker runs, so an idle window has no timer.
#[component]
fn Stopwatch(since: Timestamp) -> Element {
    let mut now = use_signal(Timestamp::now);
    use_future(move || async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            now.set(Timestamp::now());
        }
    });
    rsx! { " · {words::elapsed(since, now())}" }
}
