//! Gemini CLI, which speaks ACP.

use std::path::Path;

use muster_protocol::Harness;
use serde_json::Value;

use crate::descriptor::{Descriptor, Install, SOME_TOOL_RULES, StateFolder, efforts};
use crate::login::{BY_USE, Evidence, Login, logged_out, present};

pub const DESCRIPTOR: Descriptor = Descriptor {
    id: Harness::GEMINI,
    title: "Gemini CLI",
    command: "gemini",
    default_model: "",
    models: &["gemini-3.8-flash"],
    efforts: efforts(3),
    limits: &[
        "In `auto` mode Gemini CLI runs any command that passes the guard, with no sandbox.",
        "Gemini CLI takes an effort only with a named model of Gemini 3 or later.",
        SOME_TOOL_RULES,
        "Gemini CLI reports no cost, so the token caps apply.",
    ],
    efforts_of: |_| None,
    has_effort_in_model: false,
    executable: "gemini",
    aliases: &[],
    install: Install::Npm("@google/gemini-cli"),
    login_question: &[],
    login,
    oldest: "0.72",
    login_variable: None,
    address: |variables| {
        variables.get("GOOGLE_GEMINI_BASE_URL").cloned().or(Some("Google, or the address in its .env".into()))
    },
    reports_cost: false,
    joins_turn: false,
    terminal: Ok(()),
    resumes_in_any_folder: false,
    state: &[StateFolder {
        base: ("GEMINI_CLI_HOME", ""),
        name: ".gemini",
        settings: "settings.json trustedFolders.json .env GEMINI.md commands extensions hooks policies skills",
        logins: "oauth_creds.json google_accounts.json gemini-credentials.json",
    }],
    beside_state: &[".agents"],
    #[cfg(feature = "adapters")]
    adapter: |launch, resume, port| Box::new(crate::acp::Acp::new(launch, resume, port)),
};

/// Gemini CLI has no command for this. Its settings name the kind of login.
fn login(evidence: &Evidence) -> Login {
    let variable = |name| evidence.variables.get(name);
    let file =
        variable("GEMINI_CLI_HOME").or(variable("HOME")).map(|home| Path::new(home).join(".gemini/settings.json"));
    let settings = file.and_then(|file| std::fs::read(file).ok()).map(|bytes| serde_json::from_slice::<Value>(&bytes));
    let chosen = match &settings {
        Some(Ok(settings)) => settings["security"]["auth"]["selectedType"].as_str(),
        // It allows comments in the file, which JSON does not.
        Some(Err(_)) => return Login::Unknown,
        None => None,
    };
    match chosen.or(variable("GEMINI_API_KEY").and(Some("gemini-api-key"))) {
        Some("gemini-api-key") => present("set up for an API key", BY_USE),
        Some("oauth-personal") => present("set up for a Google account", "That account's Code Assist licence"),
        Some(other) => present(format!("set up for {other}"), "Your Google Cloud project"),
        None => logged_out("Run `gemini` once, and choose how to log in.", &["GEMINI_", "GOOGLE_"]),
    }
}
