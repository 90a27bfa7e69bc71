//! The pipelines that can be run. Unlike a setting, one is saved on a click, since it passes through broken states.

use muster_protocol::Code;
use muster_protocol::ids::slug;

use super::Form;
use super::prompts::{confirm_removal, scope_for};
use super::stage_editor::{Editor, Stages};
use super::stage_form::{PipelineForm, new_stage};
use crate::prelude::*;
use crate::state::use_draft;

const NEW: &str = "new pipeline";
const OPEN: &str = "open pipeline";

#[component]
pub fn Pipelines(harnesses: Vec<HarnessChoice>) -> Element {
    let mut form = use_context::<Form>();
    let mut chosen = use_signal(|| Pipeline::DEFAULT.to_owned());
    let mut name = use_signal(String::new);
    let files = form.definitions().pipelines;
    let file = files.iter().find(|file| file.name == *chosen.read()).or(files.first()).cloned();
    let add = use_one_at_a_time(move |pipeline: Pipeline| async move {
        let new = slug(name().trim().trim_end_matches(".toml"), 64);
        let refuse = |message: String, hint| Err(Refusal::new(Code::Invalid, message, hint));
        let added = if new.is_empty() {
            refuse("A pipeline needs a name.".into(), "Use letters, digits and dashes.")
        } else if form.definitions().pipelines.iter().any(|file| file.name == new) {
            refuse(format!("There is a pipeline `{new}` already."), "Choose another name.")
        } else {
            form.app.ask(SavePipeline { scope: form.scope.cloned(), name: new.clone(), pipeline, remove: false }).await
        };
        if form.take_definitions(NEW, added) {
            name.take();
            chosen.set(new);
        }
    });
    let add_blank = move || add(Pipeline { about: String::new(), stages: vec![new_stage("Build".into())] });
    let copied = file.clone().filter(|file| file.mistake.is_none());
    rsx! {
        div { class: "list pipelines",
            for other in files {
                button {
                    key: "{other.name}",
                    class: "line-of",
                    aria_label: "{other.name}",
                    aria_current: "{file.as_ref().is_some_and(|file| file.name == other.name)}",
                    onclick: move |_| {
                        form.refused.set(None);
                        chosen.set(other.name.clone());
                    },
                    strong { "{other.name}" }
                    span { class: "muted clip", {other.pipeline.stages.iter().map(|stage| stage.name.as_str()).collect::<Vec<_>>().join(" → ")} }
                    span { class: "spacer" }
                    if other.mistake.is_some() {
                        span { class: "badge", "data-tone": "bad", "has a mistake" }
                    }
                    span { class: "badge", "{other.origin}" }
                }
            }
            div { class: "buttons",
                Field { value: name, label: "Name of the new pipeline", placeholder: "Name of a new pipeline", on_submit: move |()| add_blank() }
                button { class: "button", onclick: move |_| add_blank(), "Add" }
                if let Some(copied) = copied {
                    button { class: "button", onclick: move |_| add(copied.pipeline.clone()), "Add as a copy of {copied.name}" }
                }
            }
        }
        {form.refusal_about(NEW)}
        for file in file {
            PipelineSheet { key: "{file.name}", file: file.clone(), harnesses: harnesses.clone() }
        }
    }
}

#[component]
fn PipelineSheet(file: ReadSignal<PipelineFile>, harnesses: Vec<HarnessChoice>) -> Element {
    let mut form = use_context::<Form>();
    let PipelineFile { name, origin, file: path, mistake, .. } = file();
    let saved = use_memo(move || PipelineForm::of(&file.read().pipeline));
    // Unsaved changes are a draft, so leaving the screen loses nothing.
    let mut draft = use_draft(&format!("pipeline-file-{name}")).text;
    let editor = Editor::new(saved, draft);
    let is_edited = use_memo(move || editor.edited().is_some());
    let save = use_one_at_a_time(move |()| async move {
        let (sent, PipelineFile { name, origin, .. }) = (draft(), file());
        let written = async {
            let pipeline = editor.now().read()?;
            let was = editor.began_from();
            let request = SavePipeline { scope: scope_for(form, origin), name: name.clone(), pipeline, remove: false };
            let is_as_it_was = |now: &Definitions| {
                let now =
                    now.pipelines.iter().find(|file| file.name == name).map(|file| PipelineForm::of(&file.pipeline));
                let Some(changed) = now.filter(|now| *now != was) else { return true };
                let is_open = draft.try_peek().is_ok();
                if is_open {
                    editor.begin_from(changed);
                }
                false
            };
            form.replace(request, is_as_it_was).await
        };
        if form.take_definitions(OPEN, written.await) && draft() == sent {
            draft.take();
        }
    });
    let remove = move |path: &std::path::Path| {
        let name = file().name;
        confirm_removal(form, path, origin, move |scope| {
            form.define(
                OPEN.into(),
                SavePipeline { scope, name: name.clone(), pipeline: Pipeline::default(), remove: true },
            );
        });
    };
    let place = match scope_for(form, origin) {
        Scope::Project => "the project's",
        Scope::User => "your own",
    };
    rsx! {
        div { class: "line-of",
            h2 { class: "pipeline-name", "{name}" }
            if let Some(path) = path {
                span { class: "faint clip", title: "{path.display()}", "{path.display()}" }
                span { class: "spacer" }
                button { class: "button small quiet", onclick: move |_| remove(&path), "Remove…" }
            }
        }
        if let Some(mistake) = mistake {
            Note { tone: Tone::Bad, text: mistake,
                button { class: "button small", onclick: move |_| form.definitions.restart(), "Read it again" }
            }
        } else {
            Stages { editor, harnesses }
        }
        div { class: "save-bar",
            {form.refusal_about(OPEN)}
            if is_edited() {
                div { class: "line-of",
                    span { class: "muted clip", "Saving writes {place} pipelines/{name}.toml" }
                    span { class: "spacer" }
                    button {
                        class: "button",
                        onclick: move |_| {
                            form.refused.set(None);
                            draft.take();
                        },
                        "Discard"
                    }
                    button { class: "button primary", onclick: move |_| save(()), "Save" }
                }
            }
        }
    }
}
