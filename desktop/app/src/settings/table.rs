//! Settings as rows, each with the control that its kind calls for.

use super::Form;
use crate::prelude::*;

#[component]
pub fn Table(#[props(into)] title: String, settings: Vec<Setting>) -> Element {
    rsx! {
        section {
            h2 { class: "section-title", "{title}" }
            div { class: "list",
                for setting in settings {
                    SettingRow { key: "{setting.key}", setting: setting.clone() }
                }
            }
        }
    }
}

#[component]
fn SettingRow(setting: ReadSignal<Setting>) -> Element {
    let form = use_context::<Form>();
    let Setting { key, kind, value, source, about, usual_scope, may_be_projects } = setting();
    let workspace = form.app.workspace.cloned();
    let has_choice = may_be_projects && workspace.is_some();
    let mut chosen = use_signal(|| usual_scope);
    let scope = match source {
        Origin::Project => Scope::Project,
        Origin::Default if has_choice => chosen(),
        _ => Scope::User,
    };
    let name = key.rsplit('.').next().unwrap_or_default();
    let label = match key.starts_with("commands.") {
        true => name.into(),
        false if name == "enabled" => format!("Use the {}", key.trim_end_matches(".enabled").replace('_', " ")),
        false => words::title(name)
            .replace("Backend", "Back end")
            .replace("Url", "URL")
            .replace(" url", " URL")
            .replace("Tls", "TLS")
            .replace(" pr", " PR")
            .replace("Wip", "WIP")
            .replace(" secs", " (seconds)"),
    };
    let value = value.map(|value| value.to_string()).unwrap_or_default();
    let refusal = form.refusal_about(&key);
    let name = label.clone();
    let save_in = use_callback(move |(scope, text)| form.change(&setting.read(), scope, text, &name));
    let save = use_callback(move |text| save_in((scope, text)));
    let (other, offer) = match scope {
        Scope::Project => (Scope::User, "Use for all projects"),
        Scope::User => (Scope::Project, "Only for this project"),
    };
    let in_force = value.clone();
    let switch_scope =
        move |_| if source == Origin::Default { chosen.set(other) } else { save_in((other, in_force.clone())) };
    let found = workspace.map(|workspace| workspace.setup.check.commands).unwrap_or_default();
    let detected =
        |found: Option<_>| found.map_or("Worked out from the project".into(), |it| format!("{it} (detected)"));
    let unset = match key.as_str() {
        "team.test_command" => detected(found.test_command),
        "team.setup_command" => detected(found.setup_command),
        _ => "Not set".into(),
    };
    let on = value == "true";
    rsx! {
        div { class: "setting",
            div {
                div { class: "line-of",
                    strong { "{label}" }
                    if source != Origin::Default || scope == Scope::Project {
                        span { class: "badge", title: "Where it is saved", if scope == Scope::Project { "project" } else { "user" } }
                    }
                    if has_choice {
                        button { class: "button small quiet scope", aria_label: "{offer}: {label}", onclick: switch_scope, "{offer}" }
                    }
                }
                p { class: "muted", Words { text: about } }
            }
            match kind {
                SettingKind::Switch => rsx! {
                    button { class: "switch", role: "switch", aria_label: label, aria_checked: "{on}", onclick: move |_| save((!on).to_string()) }
                },
                SettingKind::Choice(choices) => rsx! { Select { label, value, options: named(choices), on_change: save } },
                kind => rsx! {
                    SavedField {
                        saved: value,
                        label,
                        placeholder: if kind == SettingKind::List { "One a line" } else { unset.as_str() },
                        class: if matches!(kind, SettingKind::Whole | SettingKind::Number) { "short" } else if key.ends_with("command") { "command" } else { "" },
                        multiline: kind == SettingKind::List,
                        on_save: save,
                    }
                },
            }
            {refusal}
        }
    }
}

/// Options that are shown as they are written in the file.
pub fn named(choices: Vec<String>) -> Vec<(String, String)> {
    choices.into_iter().map(|choice| (choice.clone(), choice)).collect()
}
