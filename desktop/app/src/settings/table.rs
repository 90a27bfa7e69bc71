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
fn SettingRow(setting: Setting) -> Element {
    let form = use_context::<Form>();
    let Setting { key, kind, value, source, about } = setting;
    let name = key.rsplit('.').next().unwrap_or_default();
    let label = match key.starts_with("commands.") {
        true => name.into(),
        false if name == "enabled" => format!("Use the {}", key.trim_end_matches(".enabled").replace('_', " ")),
        false => words::title(name)
            .replace("Backend", "Back end")
            .replace("Url", "URL")
            .replace(" pr", " PR")
            .replace("Wip", "WIP")
            .replace(" secs", " (seconds)"),
    };
    let value = value.map(|value| value.to_string()).unwrap_or_default();
    let refusal = form.refusal_about(&key);
    let save = use_callback(move |text| form.set(&key, key.clone(), text));
    let on = value == "true";
    rsx! {
        div { class: "setting",
            div {
                div { class: "line-of",
                    strong { "{label}" }
                    if source != Origin::Default {
                        span { class: "badge", title: "Where the value comes from", "{source}" }
                    }
                }
                p { class: "muted", "{about}" }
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
                        placeholder: if kind == SettingKind::List { "One a line" } else { "Not set" },
                        class: if matches!(kind, SettingKind::Whole | SettingKind::Number) { "short" } else { "" },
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
