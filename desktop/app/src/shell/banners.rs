//! What holds up the whole workspace, said above every view.

use crate::prelude::*;
use crate::state::Reach;

#[component]
pub fn Banners() -> Element {
    let app = use_app();
    rsx! {
        div { class: "banners",
            if let Reach::Away(refusal) = (app.reach)() {
                Note {
                    tone: Tone::Bad,
                    text: match refusal {
                        Some(refusal) => format!("The hub is away. {refusal}"),
                        None if app.host().is_some() => format!("The hub on {} is out of reach. What you type is kept, and the window connects again by itself.", app.host().unwrap_or_default()),
                        None => "The hub is away. What you type is kept, and the window catches up when it is back.".into(),
                    },
                    button { class: "button small", onclick: move |_| app.start_hub(), "Start the hub" }
                }
            }
            FirstLaunch {}
            if let Some(workspace) = (app.workspace)().filter(|_| *app.view.read() != View::Welcome) {
                WorkspaceBanners { workspace }
            }
        }
    }
}

/// A first launch on a folder goes straight to it, and speaks up only if something that it needs is missing.
#[component]
fn FirstLaunch() -> Element {
    let app = use_app();
    let mut missing = use_signal(Vec::new);
    use_future(move || async move {
        if app.memory.read().checked || *app.view.peek() == View::Check {
            return;
        }
        // If the check cannot run now, the next launch makes it.
        let Ok(checks) = app.ask_patiently(RunDoctor::default(), RunDoctor::WAIT).await else { return };
        let has_no_forge = checks.iter().any(|check| check.name == "forge" && check.address.is_none());
        let needed =
            checks.into_iter().filter(crate::settings::is_needed).filter(|it| !(has_no_forge && it.name == "gh"));
        missing.set(needed.filter_map(|check| check.problem).collect());
        if missing.is_empty() {
            app.remember(|memory| memory.checked = true);
        }
    });
    rsx! {
        if !missing.is_empty() {
            Note { tone: Tone::Caution, text: missing.read().join(" "),
                button {
                    class: "button small",
                    onclick: move |_| {
                        missing.clear();
                        app.show(View::Check);
                    },
                    "Set up"
                }
            }
        }
    }
}

#[component]
fn WorkspaceBanners(workspace: Workspace) -> Element {
    let app = use_app();
    let in_settings = *app.view.read() == View::Settings;
    let to_trust = workspace.clone();
    rsx! {
        if workspace.missing {
            Note { tone: Tone::Bad, text: "The folder {workspace.path.display()} is gone." }
        }
        if let Some(away) = workspace.away.clone() {
            super::away::AwayBanner { away }
        }
        if workspace.paused {
            Note { tone: Tone::Caution, text: "The team is paused. Nothing starts until you resume it.",
                button { class: "button small", onclick: move |_| app.send(PauseTeam { paused: false }), "Resume" }
            }
        }
        if !workspace.untrusted.is_empty() {
            Note { tone: Tone::Caution, text: "This project has settings of its own. Nothing starts until you trust them.",
                button { class: "button small", onclick: move |_| app.start_team(&to_trust), "Review" }
            }
        }
        if matches!(*app.view.read(), View::Coordinator | View::Board) {
            crate::setup::SetupBanner { setup: workspace.setup.clone() }
        }
        for limit in &workspace.limits {
            Note {
                tone: Tone::Caution,
                text: format!(
                    "{}{} {}. {} {}.",
                    limit.model.as_deref().filter(|model| !model.is_empty()).map_or(words::harness(&limit.harness).to_string(), words::capital),
                    muster_views::machines::where_limited(limit),
                    if limit.outage.is_some() { "gets no answer from its provider" } else { "is at its usage limit" },
                    if limit.guessed { "Muster tries again at" } else { "It resets at" },
                    words::moment(limit.resets_at),
                ),
                if !limit.is_overage {
                    button { class: "button small", onclick: move |_| app.lift_limits(), "Try now" }
                }
            }
        }
        if let Some(warning) = workspace.warnings.first().filter(|_| !in_settings) {
            Note { tone: Tone::Caution, text: warning,
                button { class: "button small", onclick: move |_| app.show(View::Settings),
                    if workspace.warnings.len() > 1 { "See all {workspace.warnings.len()}" } else { "Settings" }
                }
            }
        }
    }
}
