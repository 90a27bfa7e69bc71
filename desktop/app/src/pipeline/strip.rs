//! The stages in a row. Each is a tab that shows its agents.

use super::{Shown, standing};
use crate::prelude::*;

#[component]
pub fn Strip(task: Rc<Task>, shown: Shown, on_pick: Callback<Shown>) -> Element {
    use_effect(use_reactive(&shown, |_| crate::page::reveal(".stages [aria-selected=true]")));
    let Some(run) = task.pipeline.as_deref() else { return rsx! {} };
    rsx! {
        div { class: "stages", role: "tablist", aria_label: "Stages",
            for (index, stage) in run.stages.iter().enumerate() {
                button {
                    role: "tab",
                    aria_label: "{stage.name}",
                    aria_selected: "{shown == Shown::Stage(index)}",
                    aria_current: (run.is_open() && index == run.stage).then_some("step"),
                    onclick: move |_| on_pick(Shown::Stage(index)),
                    Mark { tone: standing::of_stage(&task, run, index), number: index + 1, is_over: stage.slots.iter().all(|slot| slot.state.is_over()) }
                    strong { class: "clip", "{stage.name}" }
                    span { class: "faint clip", {progress(stage)} }
                }
            }
            if !run.is_open() {
                button { role: "tab", aria_label: "Summary", aria_selected: "{shown == Shown::Summary}", onclick: move |_| on_pick(Shown::Summary),
                    span { class: "mark", "data-tone": "plain", Icon { glyph: Glyph::Command } }
                    strong { class: "clip", "Summary" }
                    span { class: "faint clip", {standing::of_run(&task, run).1} }
                }
            }
        }
    }
}

#[component]
fn Mark(tone: Tone, number: usize, is_over: bool) -> Element {
    rsx! {
        span { class: "mark", "data-tone": tone.id(),
            match tone {
                Tone::Good => rsx! { Icon { glyph: Glyph::Check } },
                Tone::Caution if is_over => rsx! { "!" },
                _ => rsx! { "{number}" },
            }
        }
    }
}

pub fn progress(stage: &StageRun) -> String {
    let done = format!("{} of {} done", standing::done_in(stage), stage.slots.len());
    match (stage.started_at, stage.finished_at) {
        (Some(start), Some(end)) => format!("{done} · {}", words::elapsed(start, end)),
        (Some(_), None) => done,
        (None, _) => {
            let seated = stage.slots.iter().filter(|slot| slot.state != SlotState::Removed);
            seated.map(|slot| words::title(&slot.name)).collect::<Vec<_>>().join(", ")
        }
    }
}
