//! The way into a pipeline's view from a card and from a task's panel.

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
