//! Claude Code.

#[cfg(feature = "adapters")]
pub mod adapter;

use muster_protocol::Harness;
use serde_json::Value;

use crate::descriptor::Variables;
use crate::descriptor::{Descriptor, Install, StateFolder, efforts};
use crate::login::{BY_USE, Evidence, Login, logged_out, present};

pub const DESCRIPTOR: Descriptor = Descriptor {
    id: Harness::CLAUDE_CODE,
    title: "Claude Code",
    command: "claude",
    default_model: "opus",
    models: MODELS,
    efforts: efforts(5),
    limits: &[],
    efforts_of: |_| None,
    has_effort_in_model: false,
    executable: "claude",
    aliases: &["claude", "claudecode"],
    install: Install::Npm("@anthropic-ai/claude-code"),
    login_question: &["auth", "status"],
    login,
    oldest: "2.1.280",
    login_variable: Some("CLAUDE_CODE_OAUTH_TOKEN"),
    address: |variables| Some(address(variables)),
    reports_cost: true,
    joins_turn: true,
    terminal: Ok(()),
    resumes_in_any_folder: true,
    state: &[StateFolder {
        base: ("CLAUDE_CONFIG_DIR", ".claude"),
        name: "",
        settings: "settings.json settings.local.json .claude.json CLAUDE.md agents commands hooks local \
        output-styles plugins rules scripts skills statusline.sh statusline-command.sh",
        logins: ".credentials.json",
    }],
    beside_state: &[".claude.json"],
    #[cfg(feature = "adapters")]
    adapter: |launch, resume, port| Box::new(adapter::Claude::new(launch, resume, port)),
};

const MODELS: &[&str] = &["opus", "sonnet", "haiku", "fable"];

pub fn is_claude_model(model: &str) -> bool {
    let alias = model.trim_end_matches("[1m]");
    model.starts_with("claude-") || alias == "opusplan" || MODELS.contains(&alias)
}

fn login(evidence: &Evidence) -> Login {
    let answer = &evidence.answer;
    let json = answer.output.find('{').map(|start| &answer.output[start..]).unwrap_or_default();
    let Some(Ok(status)) = serde_json::Deserializer::from_str(json).into_iter::<Value>().next() else {
        return Login::Unknown;
    };
    let field = |name: &str| status[name].as_str();
    let subscription = match field("subscriptionType") {
        Some(plan) => format!("Your Claude subscription ({plan:.40})"),
        None => "Your Claude subscription".into(),
    };
    match (field("authMethod").unwrap_or_default(), field("apiKeySource")) {
        _ if status["loggedIn"] != true => logged_out("Run `claude auth login`.", &["ANTHROPIC_", "CLAUDE_CODE_USE_"]),
        ("third_party", _) => {
            let provider = field("apiProvider").unwrap_or("cloud");
            present(provider, format!("Your {provider:.40} account, billed by use"))
        }
        _ if evidence.variables.contains_key("ANTHROPIC_AUTH_TOKEN") => present("ANTHROPIC_AUTH_TOKEN", BY_USE),
        ("api_key", source) | (_, source @ Some(_)) => present(source.unwrap_or("an API key"), BY_USE),
        ("claude.ai", _) => present(field("email").unwrap_or("claude.ai"), subscription),
        ("oauth_token", _) => present("a token in the environment", subscription),
        (method, _) => Login::Present { login: method.into(), pays: None },
    }
}

fn read_settings(file: &std::path::Path) -> Value {
    std::fs::read(file).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}

fn user_settings(variables: &Variables) -> Value {
    DESCRIPTOR.state[0].path(variables).map(|folder| read_settings(&folder.join("settings.json"))).unwrap_or_default()
}

fn names_key(settings: &Value) -> bool {
    let env = &settings["env"];
    [&settings["apiKeyHelper"], &env["ANTHROPIC_AUTH_TOKEN"], &env["ANTHROPIC_API_KEY"]].iter().any(|it| it.is_string())
}

pub fn has_key_in_settings(variables: &Variables) -> bool {
    names_key(&user_settings(variables))
}

/// The `env` of the user's settings wins over the environment.
fn address(variables: &Variables) -> String {
    let settings = &user_settings(variables)["env"];
    let get =
        |name: &str| settings[name].as_str().or(variables.get(name).map(String::as_str)).filter(|it| !it.is_empty());
    let cloud =
        ["BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS"].map(|cloud| format!("CLAUDE_CODE_USE_{cloud}"));
    match cloud.iter().find(|switch| get(switch).is_some()) {
        Some(switch) => format!("the cloud that {switch} chooses"),
        None => get("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com").into(),
    }
}
