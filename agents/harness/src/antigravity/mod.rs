//! Antigravity.

#[cfg(feature = "adapters")]
mod adapter;

use muster_protocol::Harness;

use crate::descriptor::{Descriptor, Install, StateFolder, efforts};
use crate::login::Login;

pub const DESCRIPTOR: Descriptor = Descriptor {
    id: Harness::ANTIGRAVITY,
    title: "Antigravity",
    command: "antigravity",
    default_model: "gemini-3.8-flash-medium",
    models: &["gemini-3.8-flash-medium"],
    efforts: efforts(3),
    limits: &[
        "Antigravity cannot ask for permission, so it runs commands only with bypassPermissions.",
        "Antigravity does not apply allowed_tools or disallowed_tools.",
        "Antigravity reports no cost, so the token caps apply.",
    ],
    efforts_of: |_| None,
    has_effort_in_model: true,
    executable: "agy",
    aliases: &["agy"],
    install: Install::Script("https://antigravity.google/cli/install.sh"),
    login_question: &[],
    login: |_| Login::Unknown,
    oldest: "",
    login_variable: None,
    address: |_| None,
    reports_cost: false,
    joins_turn: false,
    terminal: Err("no log from which Muster could count its tokens, so no cap would hold"),
    resumes_in_any_folder: false,
    state: &[StateFolder {
        base: ("HOME", ""),
        name: ".gemini",
        settings: "GEMINI.md AGENTS.md config skills",
        logins: "antigravity-cli/antigravity-oauth-token oauth_creds.json google_accounts.json",
    }],
    beside_state: &[".agents"],
    #[cfg(feature = "adapters")]
    adapter: |launch, resume, port| Box::new(adapter::Antigravity::new(launch, resume, port)),
};
