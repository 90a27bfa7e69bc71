//! How a run that is over went, and where its task stands now.

use super::{standing, strip, tokens};
use crate::prelude::*;
use crate::task::{Action, ActionButton, Badges, Status};
use crate::text::Markdown;

#[component]
pub fn Summary(task: Rc<Task>) -> Element {
    let app = use_app();
    let Some(run) = task.pipeline.as_deref() else { return rsx! {} };
    let done: usize = run.stages.iter().map(standing::done_in).sum();
    let slots: usize = run.stages.iter().map(|stage| stage.slots.len()).sum();
    let start = run.stages.iter().filter_map(|stage| stage.started_at).min();
    let end = run.stages.iter().filter_map(|stage| stage.finished_at).max();
    let usage: Usage = tokens::seated(app, task.key).iter().map(|agent| agent.usage).sum();
    let figures = [
        ("Slots done", format!("{done} of {slots}")),
        ("Time", start.zip(end).map_or("–".into(), |(start, end)| words::elapsed(start, end))),
        ("Tokens", words::tokens(usage.tokens())),
        ("Cost", if usage.cost > 0.0 { usage.dollars() } else { "–".into() }),
    ];
    let mut actions = Action::next_for(&task);
    let next = actions.first().copied();
    actions.extend(Action::others_for(&task).into_iter().filter(|&action| action == Action::SeeChange));
    rsx! {
        div { class: "page", role: "tabpanel", aria_label: "Summary",
            div { class: "sheet run-summary",
                div { class: "figures",
                    for (label, figure) in figures {
                        div { span { class: "muted", "{label}" } strong { "{figure}" } }
                    }
                }
                div { class: "next",
                    div { class: "line-of",
                        ColumnIcon { column: task.column }
                        strong { "{task.key} is in {task.column}" }
                        Badges { task: task.clone() }
                    }
                    if run.state == PipelineState::Dropped {
                        p { class: "muted", "It went on without its pipeline." }
                    }
                    Status { task: task.clone() }
                    div { class: "buttons",
                        for action in actions {
                            ActionButton { task: task.clone(), action, class: if next == Some(action) { "primary" } else { "" } }
                        }
                    }
                }
                for stage in &run.stages {
                    section { aria_label: "{stage.name}",
                        div { class: "line-of",
                            h2 { class: "section-title", "{stage.name}" }
                            span { class: "spacer" }
                            if stage.started_at.is_some() {
                                span { class: "faint", {strip::progress(stage)} }
                            }
                        }
                        if !stage.overlaps.is_empty() {
                            Overlaps { files: stage.overlaps.clone() }
                        }
                        div { class: "list",
                            for slot in &stage.slots {
                                SlotLine { slot: slot.clone() }
                            }
                        }
                    }
                }
            }
        }
    }
}

#[component]
fn SlotLine(slot: SlotRun) -> Element {
    let app = use_app();
    let (tone, state) = standing::of_slot(&slot, None);
    let name = words::title(&slot.name);
    rsx! {
        div { class: "report",
            div { class: "line-of",
                if let Some(agent) = slot.agent {
                    button { class: "link", title: "Open its chat", onclick: move |_| app.show_chat(agent.clone()), "{name}" }
                } else {
                    span { "{name}" }
                }
                span { class: "faint clip", {words::harness(&slot.harness)} }
                span { class: "spacer" }
                span { class: "badge", "data-tone": tone.id(), {words::capital(state)} }
            }
            if !slot.summary.is_empty() {
                Markdown { text: &slot.summary }
            }
        }
    }
}

#[component]
pub fn Overlaps(files: Vec<String>) -> Element {
    let text = format!("More than one slot edited {}. One may have undone another's work.", files.join(", "));
    rsx! { Note { tone: Tone::Caution, text } }
}
