//! The check of git, the harnesses, their logins and the forge, with the offer to install what is missing.

use crate::prelude::*;

#[component]
pub fn FirstCheck() -> Element {
    let app = use_app();
    let go_on = move |_| {
        app.remember(|memory| memory.checked = true);
        app.show(if app.current.read().is_some() { View::Coordinator } else { View::Welcome });
    };
    rsx! {
        div { class: "page",
            div { class: "sheet welcome",
                Logo {}
                div { class: "line-of",
                    h1 { "Is this machine ready?" }
                    span { class: "spacer" }
                    button { class: "button primary", onclick: go_on, "Continue" }
                }
                p { class: "lead", "A team needs git and one agent program that you are logged in to. Pull requests need a login to GitHub, GitLab or Gitea." }
                Checks {}
            }
        }
    }
}

#[component]
pub fn Checks() -> Element {
    let app = use_app();
    let mut checks = use_resource(move || {
        app.visits.read();
        app.ask_patiently(RunDoctor::default(), RunDoctor::WAIT)
    });
    let running = checks.state().cloned() == UseResourceState::Pending;
    rsx! {
        section { aria_label: "Programs",
            div { class: "line-of",
                h2 { class: "section-title", "Programs and logins" }
                span { class: "spacer" }
                button { class: "button small quiet", disabled: running, onclick: move |_| checks.restart(),
                    Icon { glyph: Glyph::Refresh }
                    if running { "Checking…" } else { "Check again" }
                }
            }
            match checks() {
                None => rsx! {},
                Some(Err(refusal)) => rsx! { Problem { refusal } },
                Some(Ok(found)) => rsx! {
                    div { class: "list",
                        for check in extras_last(found) {
                            CheckRow { key: "{check.name}", check: check.clone(), on_installed: move |()| checks.restart() }
                        }
                    }
                },
            }
        }
    }
}

fn extras_last(mut checks: Vec<Check>) -> Vec<Check> {
    checks.sort_by_key(|check| check.problem.is_some() && !is_needed(check));
    checks
}

/// A team works without a forge, but only up to the push, and without the sandbox, but unconfined.
pub fn is_needed(check: &Check) -> bool {
    check.required || ["gh", "glab", "sandbox"].contains(&check.name.as_str())
}

#[component]
fn CheckRow(check: Check, on_installed: Callback) -> Element {
    let app = use_app();
    let mut installing = use_signal(|| false);
    let mut failure = use_signal(|| None);
    let name = use_hook(|| CopyValue::new(check.name.clone()));
    let install = move |_| async move {
        installing.set(true);
        failure.set(match app.ask_patiently(RunInstall { check: name.cloned() }, RunInstall::WAIT).await {
            Ok(Installed { succeeded: true, .. }) => None,
            Ok(Installed { output, .. }) => Some(format!("The command failed.\n{output}")),
            Err(refusal) => Some(words::refusal(&refusal)),
        });
        installing.set(false);
        on_installed(());
    };
    let (tone, glyph) = match check.problem {
        None => (Tone::Good, Glyph::Check),
        Some(_) if check.required => (Tone::Bad, Glyph::Alert),
        Some(_) => (Tone::Plain, Glyph::Info),
    };
    let fix = check.fix.as_deref().filter(|_| check.install.is_none()).unwrap_or_default();
    let facts: Vec<_> = [&check.login, &check.pays, &check.address].into_iter().flatten().map(String::as_str).collect();
    rsx! {
        div { class: "check", aria_label: "{check.title}",
            span { "data-tone": tone.id(), Icon { glyph } }
            div {
                div { class: "line-of",
                    strong { "{check.title}" }
                    span { class: "faint clip", title: check.path.as_ref().map(|path| path.display().to_string()), {check.version.clone()} }
                    span { class: "spacer" }
                    if check.problem.is_some() {
                        span { class: "badge", "data-tone": tone.id(), if check.required { "Needed" } else { "Optional" } }
                    }
                }
                if !facts.is_empty() {
                    p { class: "muted", {facts.join(" · ")} }
                }
                if let Some(problem) = &check.problem {
                    p { class: "muted", Words { text: "{problem} {fix}" } }
                }
                if let Some(command) = check.install.as_ref().filter(|_| check.problem.is_some()) {
                    div { class: "line-of",
                        Output { text: command.clone() }
                        button { class: "button", disabled: installing(), onclick: install, if installing() { "Running…" } else { "Run this" } }
                    }
                }
                if let Some(text) = failure() {
                    Note { tone: Tone::Bad, text }
                }
            }
        }
    }
}
