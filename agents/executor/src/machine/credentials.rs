//! Takes the credentials out of the settings of git and of package managers.

use std::sync::LazyLock;

use regex::Regex;

static LOGIN_IN_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(https?://)[^/\s"']*@"#).expect("it is valid"));
static SECRET_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(token|secret|passw(or)?d|pass|_auth|authident|api_?key|_key|headers?)["']?\s*[=:]"#)
        .expect("it is valid")
});
/// Signing goes too, since its key is not there and a test's commit would fail.
static SECRET_GIT_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let shape = r"(?i)^(credential|include|includeif|sendemail|gpg)\.|\.(cookiefile|ssl(key|cert)|signingkey|gpgsign)$|^url\.https?://[^/]*@";
    Regex::new(shape).expect("it is valid")
});

/// Whether a line of a settings file sets a credential.
pub fn is_set_by(line: &str) -> bool {
    SECRET_SETTING.is_match(line)
}

pub fn without_login(text: &str) -> String {
    LOGIN_IN_URL.replace_all(text, "$1").into()
}

/// A configuration file with the harmless ones of these keys and values.
pub fn git_config<'e>(entries: impl Iterator<Item = (&'e str, &'e str)>) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let harmless = entries.filter(|(key, _)| !SECRET_GIT_KEY.is_match(key) && !is_set_by(&format!("{key}=")));
    let line = |(key, value): (&str, &str)| {
        let (section, name) = key.rsplit_once('.')?;
        let section = section.split_once('.').map_or(section.into(), |(main, sub)| format!("{main} {}", quoted(sub)));
        Some(format!("[{section}]\n\t{name} = {}\n", quoted(&without_login(value))))
    };
    harmless.filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_and_names_stay_and_credentials_go() {
        let secret = ["//host/:_authToken=x", "_auth = x", "token = \"x\"", "npmAuthToken: x", "  password: x"];
        assert_eq!(secret.map(is_set_by), [true; 5]);
        assert_eq!(["registry=https://host/", "always-auth=true", "[registries.own]"].map(is_set_by), [false; 3]);
        let entries = [
            ("user.name", "A \"B\""),
            ("credential.https://host.helper", "store"),
            ("http.https://host/.extraheader", "Authorization: x"),
            ("github.token", "x"),
            ("url.https://x@host/.insteadof", "https://host/"),
            ("remote.origin.url", "https://me:x@host/app"),
        ];
        let expected = "[user]\n\tname = \"A \\\"B\\\"\"\n[remote \"origin\"]\n\turl = \"https://host/app\"\n";
        assert_eq!(git_config(entries.into_iter()), expected);
    }
}
