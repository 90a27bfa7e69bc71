//! Which of the user's keys and tokens a harness or a project's command may have.

use std::collections::BTreeMap;

use muster_harness::descriptor::Descriptor;

type Variables = BTreeMap<String, String>;

/// Besides every `*_API_KEY` and `CLAUDE_CODE_USE_*`, these make a harness bill by use.
const PAY_PER_USE: &str = "ANTHROPIC_AUTH_TOKEN AWS_BEARER_TOKEN_BEDROCK AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY \
    AWS_SESSION_TOKEN GOOGLE_GENAI_USE_VERTEXAI GOOGLE_APPLICATION_CREDENTIALS HF_TOKEN";
const CLOUDS: &str = "BEDROCK VERTEX FOUNDRY MANTLE ANTHROPIC_AWS";
const SECRET_ENDINGS: &str = "_TOKEN _SECRET _SECRET_KEY _PRIVATE_KEY _ACCESS_KEY _PASSWORD _PAT";
/// The user has set these for the very installs that the set-up runs.
const OF_PACKAGE_MANAGERS: [&str; 4] = ["PIP_", "UV_INDEX", "npm_config_", "NPM_CONFIG_"];

/// A provider's address and headers, its keys, and whether a saved subscription would stand in for a missing key.
const PROVIDERS: [(&str, &str, bool); 3] = [
    (
        "ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS",
        "ANTHROPIC_AUTH_TOKEN ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN",
        true,
    ),
    ("OPENAI_BASE_URL", "OPENAI_API_KEY CODEX_API_KEY", false),
    ("GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_API_KEY GOOGLE_API_KEY", false),
];

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

fn bills(name: &str) -> bool {
    let is_cloud = name.strip_prefix("CLAUDE_CODE_USE_").is_some_and(|cloud| is_listed(CLOUDS, cloud));
    name.ends_with("_API_KEY") || is_cloud || is_listed(PAY_PER_USE, name)
}

pub fn is_secret(name: &str) -> bool {
    let is_for_installs = OF_PACKAGE_MANAGERS.iter().any(|start| name.starts_with(start));
    bills(name) || (SECRET_ENDINGS.split(' ').any(|ending| name.ends_with(ending)) && !is_for_installs)
}

pub fn is_address(name: &str) -> bool {
    PROVIDERS.iter().any(|(addresses, ..)| is_listed(addresses, name))
}

/// Takes out each secret that is neither `passed` nor the harness's own login, and each address that is then without
/// its key. Gives the names of the withheld keys that would have paid for a model.
pub fn withhold(given: Variables, passed: &[String], harness: Option<&Descriptor>) -> (Variables, Vec<String>) {
    let is_passed = |name: &str| passed.iter().any(|named| named.eq_ignore_ascii_case(name));
    let is_own_login = |name: &str| harness.is_some_and(|harness| harness.login_variable == Some(name));
    let (mut kept, taken): (Variables, Variables) =
        given.into_iter().partition(|(name, _)| !is_secret(name) || is_passed(name) || is_own_login(name));
    let has = |variables: &Variables, name: &str| variables.get(name).is_some_and(|value| !value.is_empty());
    for (addresses, keys, has_subscriptions) in PROVIDERS {
        let has_its_key = keys.split(' ').any(|key| bills(key) && has(&kept, key));
        let has_lost_its_key = !has_its_key && keys.split(' ').any(|key| bills(key) && has(&taken, key));
        let would_use_saved_login = has_subscriptions && !keys.split(' ').any(|key| has(&kept, key));
        if has_lost_its_key || would_use_saved_login {
            kept.retain(|name, _| !is_listed(addresses, name) || is_passed(name));
        }
    }
    let withheld = taken.keys().filter(|name| bills(name) && has(&taken, name));
    (kept, withheld.cloned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_travels_with_its_key_or_not_at_all() {
        let (url, key, login) = ("ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN");
        let cases: [(&[&str], &[&str], &[&str]); 8] = [
            (&[url, key, "ANTHROPIC_CUSTOM_HEADERS"], &[], &[]),
            (&[url, key], &[key], &[key, url]),
            (&[url, key, login], &[], &[login]),
            (&[url, login], &[], &[url, login]),
            (&[url], &[], &[]),
            (&[url], &[url], &[url]),
            (&["OPENAI_BASE_URL", "OPENAI_API_KEY"], &[], &[]),
            (&["GH_TOKEN", "CLAUDE_CODE_USE_MANTLE", "PIP_PASSWORD", "EDITOR"], &[], &["EDITOR", "PIP_PASSWORD"]),
        ];
        for (given, passed, expected) in cases {
            let variables = given.iter().map(|name| (name.to_string(), "made-up".into())).collect();
            let passed: Vec<_> = passed.iter().map(|name| name.to_string()).collect();
            let kept = withhold(variables, &passed, Some(&muster_harness::claude::DESCRIPTOR)).0;
            assert_eq!(Vec::from_iter(kept.keys()), expected, "{given:?} with {passed:?}");
        }
    }
}
