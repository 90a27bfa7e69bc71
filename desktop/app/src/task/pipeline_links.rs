//! The ways into a pipeline's view: from a card, a task's panel and the sidebar.

use crate::prelude::*;

/// A segment for each stage, and the present one's name.
#[component]
pub fn PipelineLink(task: Rc<Task>) -> Element {
    let app = use_app();
    let key = task.key;
    let Some(run) = task.pipeline.as_deref() else { return rsx! {} };
    let state = standing::of_run(&task, run).1;
    let place = match run.state {
        PipelineState::Running | PipelineState::Paused => {
            format!("{} · {}/{}", run.current().name, run.stage + 1, run.stages.len())
        }
        PipelineState::Proposed | PipelineState::Finished | PipelineState::Dropped => state.into(),
    };
    rsx! {
        button {
            class: "pipeline-link",
            aria_label: "Open the pipeline",
            title: "Open the pipeline {run.name}",
            onclick: move |event| {
                event.stop_propagation();
                app.show(View::Pipeline(key));
            },
            span { class: "segments",
                for index in 0..run.stages.len() {
                    i { "data-tone": standing::of_stage(&task, run, index).id() }
                }
            }
            span { class: "clip", "{place}" }
        }
    }
}

/// The sidebar's rows for the runs that are not over, and for the one on screen.
#[component]
pub fn PipelineRows() -> Element {
    let app = use_app();
    let rows = use_memo(move || {
        let (tasks, view) = (app.tasks.read(), app.view.read());
        let rows = tasks.values().filter_map(|task| {
            let current = *view == View::Pipeline(task.key);
            let run = task.pipeline.as_deref().filter(|run| run.is_open() || current)?;
            Some((task.key, task.title.clone(), standing::of_run(task, run), current))
        });
        rows.collect::<Vec<_>>()
    });
    rsx! {
        for (key, title, (tone, state), current) in rows() {
            button { key: "{key}", class: "row", title, aria_current: "{current}", onclick: move |_| app.show(View::Pipeline(key)),
                span { "data-tone": tone.id(), title: state, Icon { glyph: Glyph::Stages } }
                span { class: "name", "Pipeline" }
                span { class: "hint", "{key}" }
            }
        }
    }
}
