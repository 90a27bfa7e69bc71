//! The tokens of a pipeline's agents, as they are spent.

use std::collections::BTreeMap;

use crate::prelude::*;
use crate::usage::{Bars, Measure};

/// Every agent that has filled a slot of the task, those of an earlier try included.
pub fn seated(app: App, task: TaskKey) -> Vec<Rc<Agent>> {
    app.agents.read().iter().filter(|agent| agent.task == Some(task) && agent.seat.is_some()).cloned().collect()
}

#[component]
pub fn Tokens(task: TaskKey) -> Element {
    let app = use_app();
    let agents = use_memo(move || seated(app, task))();
    let all: Usage = agents.iter().map(|agent| agent.usage).sum();
    let by = |name: fn(&Agent) -> String| {
        let mut totals = BTreeMap::<String, Usage>::new();
        for agent in &agents {
            *totals.entry(name(agent)).or_default() += agent.usage;
        }
        totals
    };
    if all.tokens() == 0 {
        return rsx! { Empty { glyph: Glyph::Chart, title: "No tokens yet", text: "They appear here as the agents work." } };
    }
    let parts = [(all.input, "in"), (all.cached, "cached"), (all.output, "out")];
    rsx! {
        div { class: "page tokens",
            div {
                div { class: "line-of",
                    strong { class: "total", "{words::tokens(all.tokens())} tokens" }
                    span { class: "spacer" }
                    if all.cost > 0.0 {
                        span { class: "muted figure", "{all.dollars()}" }
                    }
                }
                p { class: "faint", {parts.map(|(tokens, kind)| format!("{} {kind}", words::tokens(tokens))).join(" · ")} }
            }
            Bars { title: "By stage", totals: by(|agent| agent.seat.iter().map(|seat| seat.stage.as_str()).collect()), measure: Measure::Tokens }
            Bars { title: "By run", totals: by(|agent| words::title(&agent.id)), measure: Measure::Tokens }
            Bars { title: "By harness", totals: by(|agent| words::harness(&agent.harness)), measure: Measure::Tokens }
        }
    }
}
