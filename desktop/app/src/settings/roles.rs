//! What each role runs on, and where each value comes from.

use super::{Form, named};
use crate::prelude::*;

#[component]
pub fn Roles(view: SettingsView) -> Element {
    rsx! {
        for role in view.roles {
            RoleCard { key: "{role.role}", role: role.clone(), harnesses: view.harnesses.clone(), modes: view.permission_modes.clone() }
        }
    }
}

#[component]
fn RoleCard(role: ReadSignal<RoleView>, harnesses: Vec<HarnessChoice>, modes: Vec<String>) -> Element {
    let form = use_context::<Form>();
    let now = role();
    let name = words::title(&now.role);
    // The fields show what a save would change: a first choice of the user's own even if it cannot run, else what runs.
    let waiting_choice = now.instead_of.clone().filter(|_| now.chosen_by != Some(Origin::BuiltIn));
    let engine = waiting_choice.clone().unwrap_or(EngineView {
        harness: now.harness.clone(),
        model: now.model.clone(),
        effort: now.effort.clone(),
    });
    let harness = harnesses.iter().find(|choice| choice.harness == engine.harness);
    let harness_options = harnesses.iter().map(|choice| {
        (
            choice.harness.to_string(),
            format!("{}{}", choice.name, if choice.installed { "" } else { " (not installed)" }),
        )
    });
    let mut efforts = named(harness.map(|choice| choice.efforts.clone()).unwrap_or_default());
    if efforts.iter().all(|(effort, _)| *effort != engine.effort) {
        let shown = if engine.effort.is_empty() { "The harness's own" } else { &engine.effort };
        efforts.insert(0, (engine.effort.clone(), shown.into()));
    }
    let scope_of = move |fields: &[&str]| {
        let role = role.read();
        let mut origins = fields
            .iter()
            .filter_map(|field| if *field == "harness" { role.chosen_by.as_ref() } else { role.sources.get(*field) });
        let is_projects = origins.any(|origin| matches!(origin, Origin::Project | Origin::ProjectRole));
        if is_projects { Scope::Project } else { form.scope.cloned() }
    };
    let set_engine = move |harness: Option<String>, model, effort| {
        let (role, scope) = (role.read().role.clone(), scope_of(&["harness", "model", "effort"]));
        form.save(role.to_string(), SetRole { role, harness, model, effort, scope });
    };
    let set = move |field: &str, text| {
        let role = role.read().role.clone();
        form.set(role.as_str(), scope_of(&[field]), format!("team.skills.{role}.{field}"), text);
    };
    let cell = |title: &str, field: &str, control: Element| {
        let source = match now.sources.get(field) {
            Some(Origin::Fallback) if waiting_choice.is_some() => now.chosen_by.as_ref(),
            source => source,
        };
        let source = source.map(Origin::to_string);
        rsx! {
            div { class: "cell",
                span { class: "muted", "{title}" }
                {control}
                span { class: "faint source", title: "Where the value comes from", {source} }
            }
        }
    };
    let tools = |title: &str, field: &'static str, tools: &[String]| {
        cell(
            title,
            field,
            rsx! {
                SavedField { saved: tools.join("\n"), label: "{name} {title}", placeholder: "One a line", multiline: true, on_save: move |text| set(field, text) }
            },
        )
    };
    rsx! {
        section { class: "role", aria_label: "{name}",
            h2 { "{name}" }
            div { class: "cells",
                {cell("Harness", "harness", rsx! {
                    Select { label: "{name} harness", value: engine.harness.as_str(), options: harness_options.collect(), on_change: move |harness| set_engine(Some(harness), None, None) }
                })}
                {cell("Model", "model", rsx! {
                    div { title: harness.map(|choice| format!("Such as {}", choice.models.join(", "))),
                        SavedField {
                            saved: engine.model.clone(),
                            label: "{name} model",
                            placeholder: "The harness's own",
                            on_save: move |model| set_engine(None, Some(model), None),
                        }
                    }
                })}
                {cell("Effort", "effort", rsx! {
                    Select { label: "{name} effort", value: &engine.effort, options: efforts, on_change: move |effort| set_engine(None, None, Some(effort)) }
                })}
                {cell("Permissions", "permission_mode", rsx! {
                    Select { label: "{name} permissions", value: &now.permission_mode, options: named(modes), on_change: move |mode| set("permission_mode", mode) }
                })}
            }
            details {
                summary { class: "muted", "Tools" }
                div { class: "cells",
                    {tools("Allowed", "allowed_tools", &now.allowed_tools)}
                    {tools("Refused", "disallowed_tools", &now.disallowed_tools)}
                }
            }
            super::mcp_servers::McpServers { role }
            super::prompts::RolePrompt { role: now.role.clone() }
            if let Some(spare) = &now.on_limit {
                p { class: "muted", "At a usage limit it carries on with {words::harness(&spare.harness)} {spare.model}" }
            }
            for warning in &now.warnings {
                Note { tone: Tone::Caution, text: warning }
            }
            {form.refusal_about(now.role.as_str())}
        }
    }
}
