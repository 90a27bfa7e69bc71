//! How the project is set up and tested, how that went on the base, and what a scout proposes.

use crate::prelude::*;

#[component]
pub fn SetupView() -> Element {
    let app = use_app();
    let Some(Workspace { setup, .. }) = (app.workspace)() else { return rsx! {} };
    let check = move |propose| {
        app.hand_over_environment();
        app.send(CheckSetup { propose, ..CheckSetup::default() });
    };
    let is_busy = setup.is_under_way() || setup.acceptable().is_some();
    rsx! {
        Header { title: "Set-up and tests" }
        div { class: "page", tabindex: -1, "data-holds-focus": "",
            div { class: "sheet",
                section { class: "evidence", aria_label: "The base",
                    div { class: "line-of",
                        h2 { class: "section-title", "On a fresh checkout of the base" }
                        span { class: "spacer" }
                        button { class: "button small quiet", disabled: is_busy, onclick: move |_| check(true), "Have a scout propose commands" }
                        button { class: "button small", disabled: is_busy, onclick: move |_| check(false),
                            Icon { glyph: Glyph::Refresh }
                            if setup.check.state == SetupState::Unchecked { "Check now" } else { "Check again" }
                        }
                    }
                    Trial { check: setup.check.clone() }
                }
                if let Some(scout) = setup.scout.clone() {
                    Note { tone: Tone::Plain, text: "A scout is reading the README and the CI files.",
                        button { class: "button small", onclick: move |_| app.show_chat(scout.clone()), "Its chat" }
                    }
                }
                if let Some(proposal) = setup.proposal.clone() {
                    section { class: "evidence", aria_label: "Proposal",
                        div { class: "line-of",
                            h2 { class: "section-title", "A scout's proposal" }
                            span { class: "spacer" }
                            if setup.acceptable().is_some() {
                                button { class: "button small", onclick: move |_| app.send(AnswerProposal { accept: false }), "Decline" }
                                button { class: "button small primary", onclick: move |_| app.send(AnswerProposal { accept: true }), "Use these" }
                            }
                        }
                        Trial { check: proposal }
                    }
                }
                p { class: "faint", "Every task is tested this way. To choose the commands yourself, see Team and budgets in Settings." }
            }
        }
    }
}

#[component]
fn Trial(check: BaseCheck) -> Element {
    let BaseCheck { state, commands, commit, output, .. } = check;
    let tone = match state {
        SetupState::Passed => Tone::Good,
        SetupState::Red | SetupState::Failed => Tone::Bad,
        SetupState::NoTests => Tone::Caution,
        SetupState::Unchecked | SetupState::Checking => Tone::Plain,
    };
    let package = Some(commands.package).filter(|package| !package.is_empty());
    let facts = [("Package", package), ("Set-up", commands.setup_command), ("Tests", commands.test_command)];
    rsx! {
        div { class: "verdict", "data-tone": tone.id(),
            Icon { glyph: Glyph::Flask }
            "{words::capital(state.label())}"
            if let Some(commit) = commit {
                code { class: "faint", "{words::short_hash(&commit)}" }
            }
        }
        for (name, value) in facts {
            if let Some(value) = value {
                div { class: "under command-fact", span { class: "muted", "{name}" } code { "{value}" } }
            }
        }
        if !output.is_empty() {
            details { class: "under muted", open: tone == Tone::Bad,
                summary { "Output" }
                Output { text: output, from_end: true }
            }
        }
    }
}

/// Speaks up while the base is being checked, and when the result needs the user.
#[component]
pub fn SetupBanner(setup: Setup) -> Element {
    let app = use_app();
    let (tone, text) = match setup.check.state {
        _ if setup.acceptable().is_some() => {
            (Tone::Caution, "A scout proposes commands to set up and test this project.")
        }
        SetupState::Checking => (Tone::Plain, "Muster is setting up and testing the base."),
        SetupState::Failed => (Tone::Bad, "The project could not be set up, so no coder starts."),
        SetupState::Red => (Tone::Caution, "The tests failed on the base when it was last checked."),
        SetupState::NoTests => (Tone::Caution, "No test command was found, so tasks are unverified."),
        SetupState::Unchecked | SetupState::Passed => return rsx! {},
    };
    rsx! {
        Note { tone, text,
            button { class: "button small", onclick: move |_| app.show(View::Setup), "See the set-up" }
        }
    }
}
