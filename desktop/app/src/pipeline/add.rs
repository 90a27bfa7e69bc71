//! The dialog that adds an agent to one run.

use crate::prelude::*;
use crate::state::{use_draft, use_task};

pub fn open(mut app: App, key: TaskKey, stage: usize) {
    app.dialog.set(Some(Dialog::AddAgent { key, stage }));
}

#[component]
pub fn AddAgentDialog(task: TaskKey, stage: usize) -> Element {
    let mut app = use_app();
    let key = task;
    let task = use_task(key);
    let choices = use_resource(move || async move {
        Ok::<_, Refusal>((app.read(ListDefinitions {}).await?.roles, app.read(GetSettings {}).await?.harnesses))
    });
    let run = task.as_ref().and_then(|task| task.pipeline.as_deref());
    let first_choice = run.and_then(|run| run.stages.get(stage));
    let mut stage = use_signal(|| first_choice.map(|stage| stage.name.clone()).unwrap_or_default());
    let mut role =
        use_signal(|| first_choice.and_then(|stage| Some(stage.slots.first()?.role.to_string())).unwrap_or_default());
    let mut harness = use_signal(String::new);
    let text = use_draft(&format!("add-agent-{key}"));
    let mut refused = use_signal(|| None::<Refusal>);
    let add = use_one_at_a_time(move |()| async move {
        let typed = text.text.cloned();
        let remove_sent = text.remover(typed.clone());
        let added = async {
            let (role, harness) = (role().parse()?, harness().parse().ok());
            app.ask(AddSlot { key, stage: Some(stage()), role, harness, text: typed }).await
        };
        match added.await {
            Ok(_) => {
                remove_sent();
                app.dialog.set(None);
            }
            Err(refusal) => refused.set(Some(refusal)),
        }
    });

    let (roles, harnesses) = choices().and_then(Result::ok).unwrap_or_default();
    let roles = roles
        .iter()
        .filter(|file| !file.role.is_coordinator())
        .map(|file| (file.role.to_string(), words::title(&file.role)));
    let installed = harnesses
        .iter()
        .filter(|choice| choice.installed)
        .map(|choice| (choice.harness.to_string(), choice.name.clone()));
    let harnesses = [(String::new(), "The role's own".into())].into_iter().chain(installed);
    // A stage that has ended since the dialog opened stays, so that the select shows what would be sent.
    let stages = run.into_iter().flat_map(|run| {
        run.stages.iter().enumerate().filter(|(index, other)| *index >= run.stage || other.name == *stage.read())
    });
    let stages = stages.map(|(_, stage)| (stage.name.clone(), stage.name.clone()));
    rsx! {
        Modal { label: "Add agent", class: "small",
            h2 { "Add an agent to {key}" }
            p { class: "muted", "It joins this run only, and starts as soon as its stage is on." }
            div { class: "cells thirds",
                div { class: "cell",
                    span { class: "muted", "Harness" }
                    Select { label: "Harness", value: harness(), options: harnesses.collect(), on_change: move |id| harness.set(id) }
                }
                div { class: "cell",
                    span { class: "muted", "Role" }
                    Select { label: "Role", value: role(), options: roles.collect(), on_change: move |id| role.set(id) }
                }
                div { class: "cell",
                    span { class: "muted", "Stage" }
                    Select { label: "Stage", value: stage(), options: stages.collect(), on_change: move |name| stage.set(name) }
                }
            }
            Field { value: text.text, label: "Its part", placeholder: "What it in particular is to do, if anything", class: "tall", multiline: true, autofocus: true }
            if let Some(refusal) = refused().or(choices().and_then(Result::err)) {
                Problem { refusal }
            }
            div { class: "buttons end",
                button { class: "button", onclick: move |_| app.dialog.set(None), "Cancel" }
                button { class: "button primary", onclick: move |_| add(()), "Add" }
            }
        }
    }
}
