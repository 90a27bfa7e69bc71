//! OpenCode.

#[cfg(feature = "adapters")]
mod adapter;

use muster_protocol::Harness;

use crate::descriptor::{CONFIG, DATA, Descriptor, Install, SOME_TOOL_RULES, STATE, StateFolder, efforts};
use crate::login::{Evidence, Login, present};

pub const DESCRIPTOR: Descriptor = Descriptor {
    id: Harness::OPENCODE,
    title: "OpenCode",
    command: "opencode",
    default_model: "",
    models: &[],
    efforts: efforts(5),
    limits: &["OpenCode cannot ask for permission, and has no sandbox of its own.", SOME_TOOL_RULES],
    efforts_of: |_| None,
    has_effort_in_model: false,
    executable: "opencode",
    aliases: &[],
    install: Install::Npm("opencode-ai"),
    login_question: &["auth", "list"],
    login,
    oldest: "1.19",
    login_variable: None,
    address: |_| Some("the provider that the model's name starts with".into()),
    reports_cost: true,
    joins_turn: false,
    terminal: Ok(()),
    resumes_in_any_folder: false,
    state: &[
        StateFolder { base: DATA, name: "opencode", settings: "", logins: "auth.json" },
        StateFolder { base: STATE, name: "opencode", settings: "", logins: "" },
        // It installs its plugins' packages here at each start.
        StateFolder {
            base: CONFIG,
            name: "opencode",
            settings: "opencode.json opencode.jsonc config.json AGENTS.md agent agents command commands plugin plugins \
            skill skills tool tools",
            logins: "",
        },
    ],
    beside_state: &[".agents"],
    #[cfg(feature = "adapters")]
    adapter: |launch, resume, port| Box::new(adapter::OpenCode::new(launch, resume, port)),
};

/// OpenCode may have providers in its own configuration, so having no saved login is no problem.
fn login(evidence: &Evidence) -> Login {
    let answer = &evidence.answer;
    let words: Vec<_> = answer.output.split_whitespace().collect();
    let saved =
        words.windows(2).find_map(|pair| pair[0].parse::<u32>().ok().filter(|_| pair[1].starts_with("credential")));
    let pays = "The provider that the model's name starts with";
    match saved {
        None => Login::Unknown,
        Some(0) => present("none saved: `opencode auth login` adds one", pays),
        Some(count) => present(format!("{count} saved: `opencode auth list` names them"), pays),
    }
}
