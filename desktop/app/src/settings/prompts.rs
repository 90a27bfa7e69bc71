//! The role manager: each role's prompt file, and roles of the user's own.

use muster_protocol::{Code, Role};

use super::Form;
use crate::prelude::*;
use crate::state::use_draft;

/// A project's file wins over the user's, so a change to what is on screen has to go there.
pub fn scope_for(form: Form, origin: Origin) -> Scope {
    if origin == Origin::Project { Scope::Project } else { form.scope.cloned() }
}

/// Asks before a file is put aside. `request` is given the scope that the file is in.
pub fn confirm_removal(form: Form, file: &std::path::Path, origin: Origin, remove: impl Fn(Scope) + 'static) {
    let scope = if origin == Origin::Project { Scope::Project } else { Scope::User };
    form.app.confirm(Confirmation {
        title: "Remove this file?".into(),
        text: "It is kept with `.removed` after its name. If it replaced another, such as a built-in one, that applies again."
            .into(),
        lines: vec![file.display().to_string()],
        button: "Remove".into(),
        destructive: true,
        action: Rc::new(move || remove(scope)),
    });
}

#[component]
pub fn RolePrompt(role: Role) -> Element {
    let form = use_context::<Form>();
    let Some(file) = form.definitions().roles.into_iter().find(|file| file.role == role) else { return rsx! {} };
    let RoleFile { origin, file, prompt, mistake, .. } = file;
    let name = words::title(&role);
    let removed = role.clone();
    let remove = move |file: &std::path::Path| {
        let role = removed.clone();
        confirm_removal(form, file, origin, move |scope| {
            form.define(role.to_string(), SaveRole { scope, role: role.clone(), prompt: String::new(), remove: true });
        });
    };
    rsx! {
        if let Some(mistake) = &mistake {
            Note { tone: Tone::Bad, text: mistake }
        }
        details {
            summary { class: "muted", "Prompt" span { class: "faint", " · {origin}" } }
            div { class: "definition",
                // Saving would replace a file that could not be read.
                if mistake.is_none() {
                    PromptField { role: role.clone(), origin, saved: prompt }
                }
                div { class: "line-of",
                    if let Some(file) = file {
                        span { class: "faint clip", title: "{file.display()}", "{file.display()}" }
                        span { class: "spacer" }
                        button { class: "button small quiet", aria_label: "Remove the {name} file…", onclick: move |_| remove(&file), "Remove…" }
                    } else {
                        span { class: "faint clip", "A change is saved as roles/{role}.md, which then replaces the built-in prompt." }
                    }
                }
            }
        }
    }
}

#[component]
fn PromptField(role: ReadSignal<Role>, origin: ReadSignal<Origin>, saved: ReadSignal<String>) -> Element {
    let form = use_context::<Form>();
    let kept = use_kept_edit(&format!("prompt-{role}"), saved);
    let save = use_callback(move |prompt: String| {
        let (role, was) = (role(), saved());
        let request =
            SaveRole { scope: scope_for(form, origin()), role: role.clone(), prompt: prompt.clone(), remove: false };
        kept.save(prompt, async move {
            let is_as_it_was = |now: &Definitions| now.roles.iter().any(|file| file.role == role && file.prompt == was);
            form.take_definitions(role.as_str(), form.replace(request, is_as_it_was).await)
        });
    });
    // The file may have changed since a stranded edit was made, so only its button saves one.
    let on_save = move |prompt| {
        if !kept.is_stranded() {
            save(prompt);
        }
    };
    let name = words::title(role());
    rsx! {
        SavedField { saved, text: kept.text, label: "{name} prompt", class: "tall source-text", multiline: true, on_save }
        {kept.if_unsaved(save)}
    }
}

#[component]
pub fn NewRole() -> Element {
    let form = use_context::<Form>();
    let (mut name, mut prompt) = (use_draft("new-role-name").text, use_draft("new-role-prompt").text);
    let add = use_one_at_a_time(move |()| async move {
        let added = async {
            let role: Role = name().parse()?;
            if form.definitions().roles.iter().any(|file| file.role == role) {
                return Err(Refusal::new(
                    Code::Conflict,
                    format!("There is a role `{role}` already."),
                    "Edit its prompt above.",
                ));
            }
            form.app.ask(SaveRole { scope: form.scope.cloned(), role, prompt: prompt(), remove: false }).await
        };
        if form.take_definitions(ABOUT, added.await) {
            name.take();
            prompt.take();
        }
    });
    rsx! {
        section { class: "role", aria_label: "New role",
            h2 { "New role" }
            Field { value: name, label: "Name of the new role", placeholder: "Name, such as security-auditor" }
            Field { value: prompt, label: "Prompt of the new role", placeholder: "Its prompt, in Markdown: what it is for and how it works", class: "tall", multiline: true }
            {form.refusal_about(ABOUT)}
            div { class: "buttons end",
                button { class: "button", disabled: name.read().trim().is_empty(), onclick: move |_| add(()), "Add the role" }
            }
        }
    }
}

/// No role has a space in its name.
const ABOUT: &str = "new role";
