//! Codex.

#[cfg(feature = "adapters")]
mod adapter;

use muster_protocol::Harness;

use crate::descriptor::{Descriptor, EFFORTS, Install, StateFolder, efforts};
use crate::login::{BY_USE, Evidence, Login, logged_out, present};

pub const DESCRIPTOR: Descriptor = Descriptor {
    id: Harness::CODEX,
    title: "Codex",
    command: "codex",
    default_model: "",
    models: &["gpt-6.3-astra", "gpt-6.2-sol", "gpt-6.1-terra", "gpt-6-luna", "gpt-5.5"],
    efforts: EFFORTS,
    limits: &[
        "Codex cannot ask for permission: what its sandbox does not allow is refused.",
        "Codex does not apply allowed_tools or disallowed_tools.",
        "Codex reports no cost, so the token caps apply.",
    ],
    efforts_of,
    has_effort_in_model: false,
    executable: "codex",
    aliases: &[],
    install: Install::Npm("@openai/codex"),
    login_question: &["login", "status"],
    login,
    oldest: "0.177",
    login_variable: None,
    address: |variables| {
        variables.get("OPENAI_BASE_URL").cloned().or(Some("OpenAI, or the provider in its config.toml".into()))
    },
    reports_cost: false,
    joins_turn: false,
    terminal: Ok(()),
    resumes_in_any_folder: true,
    state: &[StateFolder {
        base: ("CODEX_HOME", ".codex"),
        name: "",
        settings: "config.toml hooks.json AGENTS.md AGENTS.override.md packages prompts rules skills",
        logins: "auth.json",
    }],
    beside_state: &[".agents"],
    #[cfg(feature = "adapters")]
    adapter: |launch, resume, port| Box::new(adapter::Codex::new(launch, resume, port)),
};

/// Codex sends any effort on unchecked, and `codex debug models` lists fewer for these.
fn efforts_of(model: &str) -> Option<&'static [&'static str]> {
    (model == "gpt-5.5").then_some(efforts(4)).or(model.ends_with("-luna").then_some(efforts(5)))
}

fn login(evidence: &Evidence) -> Login {
    let answer = &evidence.answer;
    if evidence.variables.contains_key("CODEX_API_KEY") {
        present("CODEX_API_KEY", BY_USE)
    } else if !answer.succeeded {
        logged_out("Run `codex login`.", &["CODEX_"])
    } else if answer.output.contains("API key") {
        present("an API key that Codex has saved", BY_USE)
    } else if answer.output.contains("ChatGPT") {
        present("ChatGPT", "Your ChatGPT plan")
    } else {
        Login::Unknown
    }
}
