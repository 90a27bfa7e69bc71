//! The dialog that runs a pipeline, on a new task or on one that exists.

use super::modes::{MODES, YOLO_BUTTON};
use crate::prelude::*;
use crate::state::{use_draft, use_task};

#[component]
pub fn RunDialog(task: Option<TaskKey>) -> Element {
    let mut app = use_app();
    let text = use_draft("pipeline");
    let definitions = use_resource(move || app.read(ListDefinitions {}));
    let mut chosen = use_signal(|| Pipeline::DEFAULT.to_owned());
    let mut modes = use_signal(Modes::default);
    let mut warned = use_signal(|| false);
    let mut refused = use_signal(|| None::<Refusal>);
    let run = use_one_at_a_time(move |()| async move {
        let typed = if task.is_some() { String::new() } else { text.text.cloned() };
        let remove_sent = text.remover(typed.clone());
        match app.ask(RunPipeline { text: typed, key: task, pipeline: Some(chosen()), modes: modes() }).await {
            Ok(started) => {
                remove_sent();
                let key = started.key;
                // The answer can be here before the event. An event that is here already is the newer one.
                if app.task(key).is_none_or(|known| known.pipeline.is_none()) {
                    app.tasks.write().insert(key, started.into());
                }
                app.show(View::Pipeline(key));
                app.dialog.set(None);
            }
            Err(refusal) => refused.set(Some(refusal)),
        }
    });
    let mut change = move |wanted: Modes| {
        refused.set(None);
        if wanted.yolo && !modes().yolo { warned.toggle() } else { modes.set(wanted) }
    };
    let files = definitions().and_then(Result::ok).map(|known| known.pipelines).unwrap_or_default();
    let file = files.iter().find(|file| file.name == *chosen.read());
    let can_run = file.is_some_and(|file| file.mistake.is_none())
        && !warned()
        && (task.is_some() || !text.text.read().trim().is_empty());
    rsx! {
        Modal { label: "Run pipeline", class: "small run-dialog",
            h2 { "Run pipeline in {app.workspace_name(&app.here())}" }
            if let Some(task) = task {
                Subject { task }
            } else {
                Field {
                    value: text.text,
                    label: "What to build",
                    placeholder: "What should be built? The first line becomes the task's title.",
                    class: "tall",
                    multiline: true,
                    autofocus: true,
                }
            }
            div { class: "line-of",
                Select {
                    label: "Pipeline",
                    value: chosen(),
                    options: files.iter().map(|file| (file.name.clone(), file.name.clone())).collect(),
                    on_change: move |name| chosen.set(name),
                }
                if let Some(file) = file {
                    p { class: "muted", title: "{file.pipeline.about}", {stage_names(&file.pipeline)} }
                }
            }
            if let Some(mistake) = file.and_then(|file| file.mistake.as_ref()) {
                Note { tone: Tone::Bad, text: mistake }
            }
            div { class: "list",
                for mode in MODES {
                    div { class: "setting",
                        div { strong { "{mode.name}" } p { class: "muted", "{mode.about}" } }
                        button { class: "switch", role: "switch", aria_label: mode.name, aria_checked: "{mode.is_on(modes())}", onclick: move |_| change(mode.toggled(modes())) }
                    }
                }
            }
            if warned() {
                div { class: "yolo-warning", onmounted: |_| crate::page::reveal(".yolo-warning"),
                    Note { tone: Tone::Caution, text: Modes::YOLO_WARNING }
                    div { class: "buttons end",
                        button { class: "button", onclick: move |_| warned.set(false), "Leave it off" }
                        button {
                            class: "button danger",
                            onclick: move |_| {
                                modes.write().yolo = true;
                                warned.set(false);
                            },
                            {YOLO_BUTTON}
                        }
                    }
                }
            } else {
                if let Some(refusal) = refused().or(definitions().and_then(Result::err)) {
                    Problem { refusal }
                }
                div { class: "buttons end",
                    button { class: "button", onclick: move |_| app.dialog.set(None), "Cancel" }
                    button { class: "button primary", disabled: !can_run, onclick: move |_| run(()), "Run" }
                }
            }
        }
    }
}

#[component]
fn Subject(task: TaskKey) -> Element {
    let title = use_task(task).map(|task| task.title.clone());
    rsx! { div { class: "line-of", span { class: "task-key", "{task}" } span { class: "clip", {title} } } }
}

fn stage_names(pipeline: &Pipeline) -> String {
    pipeline.stages.iter().map(|stage| stage.name.as_str()).collect::<Vec<_>>().join(" → ")
}
