//! Which of the user's keys and tokens a harness or a project's command may have.

use std::collections::BTreeMap;

use muster_harness::descriptor::Descriptor;

type Variables = BTreeMap<String, String>;

/// Besides every `*_API_KEY` and `CLAUDE_CODE_USE_*`, these make a harness bill by use.
const PAY_PER_USE: &str = "ANTHROPIC_AUTH_TOKEN AWS_BEARER_TOKEN_BEDROCK AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY \
    AWS_SESSION_TOKEN GOOGLE_GENAI_USE_VERTEXAI GOOGLE_APPLICATION_CREDENTIALS HF_TOKEN";
const CLOUDS: &str = "BEDROCK VERTEX FOUNDRY MANTLE ANTHROPIC_AWS";
const SECRET_ENDINGS: &str =
    "_TOKEN _SECRET _KEY _KEY_BASE APIKEY PASSWORD PASSWD PASSPHRASE _PASS _PAT MYSQL_PWD BW_SESSION";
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

pub(super) fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

fn bills(name: &str) -> bool {
    let is_cloud = name.strip_prefix("CLAUDE_CODE_USE_").is_some_and(|cloud| is_listed(CLOUDS, cloud));
    name.ends_with("_API_KEY") || is_cloud || is_listed(PAY_PER_USE, name)
}

pub fn is_secret(name: &str) -> bool {
    let is_for_installs = OF_PACKAGE_MANAGERS.iter().any(|start| name.starts_with(start));
    let name_alone = format!("_{}", name.to_uppercase());
    bills(name) || (SECRET_ENDINGS.split(' ').any(|ending| name_alone.ends_with(ending)) && !is_for_installs)
}

/// Whether it is the address of a service elsewhere with its password, as `DATABASE_URL` can be.
fn holds_password(name: &str, value: &str) -> bool {
    let is_for_installs = OF_PACKAGE_MANAGERS.iter().any(|start| name.starts_with(start));
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    let is_local = |host: &str| ["localhost", "127.0.0.1", "[::1]"].iter().any(|local| host.starts_with(local));
    authority.is_some_and(|(login, host)| login.contains(':') && !is_local(host))
        && !(is_for_installs || is_address(name) || name.to_lowercase().ends_with("proxy"))
}

pub fn is_address(name: &str) -> bool {
    PROVIDERS.iter().any(|(addresses, ..)| is_listed(addresses, name))
}

/// Takes out each secret that is neither `passed` nor the harness's own login, and each address that is then without
/// its key. Gives the names of the withheld keys that would have paid for a model.
pub fn withhold(given: Variables, passed: &[String], harness: Option<&Descriptor>) -> (Variables, Vec<String>) {
    let is_passed = |name: &str| passed.iter().any(|named| named.eq_ignore_ascii_case(name));
    let is_own_login = |name: &str| harness.is_some_and(|harness| harness.login_variable == Some(name));
    let (mut kept, taken): (Variables, Variables) = given.into_iter().partition(|(name, value)| {
        !(is_secret(name) || holds_password(name, value)) || is_passed(name) || is_own_login(name)
    });
    let has = |variables: &Variables, name: &str| variables.get(name).is_some_and(|value| !value.is_empty());
    for (addresses, keys, has_subscriptions) in PROVIDERS {
        if has_subscriptions && muster_harness::claude::has_key_in_settings(&kept) {
            continue;
        }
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
    fn a_secret_is_known_by_its_name_or_by_a_password_in_its_address() {
        let secret = ["API_KEY", "TOKEN", "SECRET_KEY_BASE", "STRIPE_KEY", "PGPASSWORD", "MYSQL_PWD", "db_pass"];
        let others = [
            ("DATABASE_URL", "postgres://app:made-up@db/app"),
            ("HTTPS_PROXY", "http://me:made-up@proxy"),
            ("PWD", "/"),
            ("TEST_DATABASE_URL", "postgres://app:test@localhost/app"),
        ];
        let given = secret.map(|name| (name, "made-up")).into_iter().chain(others);
        let kept = withhold(given.map(|(name, value)| (name.into(), value.into())).collect(), &[], None).0;
        assert_eq!(Vec::from_iter(kept.keys()), ["HTTPS_PROXY", "PWD", "TEST_DATABASE_URL"]);
    }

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
