//! Recognises secrets by file name and by shape, and masks them.
//!
//! [`mask`] hides only what cannot be anything else, and so suits source code. [`scrub`] also goes by names.

use std::io::{self, Write};
use std::sync::LazyLock;

use regex::{Captures, Regex};

const HIDDEN: &str = "********";
const DATA_ENDINGS: &str = "json yaml yml toml ini cfg conf csv txt xml properties db env bak old";

const TOKENS: &[(&str, &str)] = &[
    ("an AWS access key", r"(?:AKIA|ASIA)[0-9A-Z]{16}(?-u:\b)"),
    ("an AWS secret key", r#"(?i-u:aws_?secret_?access_?key)["' \t]*[=:]["' \t]*[A-Za-z0-9/+]{40}"#),
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,}"),
    ("a GitLab token", r"glpat-[A-Za-z0-9_-]{20,}"),
    ("an Anthropic key", r"sk-ant-[A-Za-z0-9_-]{20,}"),
    ("an OpenAI key", r"sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{20,}|sk-[A-Za-z0-9]{32,}"),
    ("a Google API key", r"AIza[A-Za-z0-9_-]{35}"),
    ("a Slack token", r"xox[abeprs]-[0-9][A-Za-z0-9-]{10,}"),
    ("a Slack webhook", r"hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,}"),
    ("a Stripe key", r"[sr]k_live_[A-Za-z0-9]{20,}"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}"),
    ("a PyPI token", r"pypi-AgE[A-Za-z0-9_-]{50,}"),
    ("a Hugging Face token", r"hf_[A-Za-z]{34}"),
    ("a SendGrid key", r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}"),
];

/// Group `n + 1` is `TOKENS[n]`.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<_> = TOKENS.iter().map(|(_, shape)| format!("({shape})")).collect();
    Regex::new(&format!(r"(?-u:\b)(?:{})", groups.join("|"))).expect("the shapes are valid")
});
static PRIVATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----").expect("the shape is valid"));
static KEY_MATERIAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9+/]{32,}=*|[A-Za-z0-9+/]{6,}=+(?m:$)").expect("the shape is valid"));

/// In each shape the only group is the secret.
const NAMED: &[&str] = &[
    // A password in a URL. It may hold an `@`, so it runs to the last one before the path.
    r#"://[^/:@ \t\r\n"']*:([^/ \t\r\n"'$<{][^/ \t\r\n"']*)@"#,
    r#"(?i-u:authorization["']?[:=] *["']?(?:bearer|basic|token)) +([A-Za-z0-9._~+/=-]{8,})"#,
    // A JSON Web Token.
    r"(?-u:\b)eyJ([A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})",
    // Most keys are a cache's or a table's, so only one that is long or has digits counts.
    r#"[A-Z0-9]_KEY=["']?((?:[A-Za-z0-9+/_-]{20,}|[A-Za-z0-9+/_-]*[0-9]{3}[A-Za-z0-9+/_-]*)=*)"#,
    // As a shell or a `.env` file sets a variable. `$OTHER` and `<your key>` are no secrets.
    r#"VARIABLE=([^ \t\r\n"'`$<{=\\][^ \t\r\n"'`\\]*)"#,
    r#"VARIABLE=\\?"([^\r\n"$<{\\][^\r\n"\\]*)\\?""#,
    r#"VARIABLE='([^\r\n'$<{][^\r\n']*)'"#,
    // As source code and settings do. Only a quoted value counts, since any other is an expression.
    r#"(?:VARIABLE|FIELD)["']?[ \t]*[:=][ \t]*["']([^ \t\r\n"'$<{][^ \t\r\n"']{7,})["']"#,
];
const VARIABLE: &str = r"(?:[A-Z0-9](?:_TOKEN|_PASS)|(?:API|SECRET|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICENSE|APP)_KEY|APIKEY|SECRET|PASSWORD|PASSWD|(?-u:\b)TOKEN)";
const FIELD: &str = "(?i-u:(?:api|secret|access)[_-]?key|(?:access|auth|refresh)[_-]?token|secret|password)";

static BY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&NAMED.join("|").replace("VARIABLE", VARIABLE).replace("FIELD", FIELD)).expect("the shapes are valid")
});

/// The text without its secrets: known tokens, private keys, passwords in URLs, and values with a secret's name.
pub fn scrub(text: &str) -> String {
    Scrubber::default().scrub(text)
}

/// Scrubs a long text in parts that end at line ends. A private key may span several.
#[derive(Default)]
pub struct Scrubber {
    within_key: bool,
}

impl Scrubber {
    pub fn scrub(&mut self, part: &str) -> String {
        let (mut text, mut done) = (String::with_capacity(part.len()), 0);
        for marker in PRIVATE_KEY.captures_iter(part) {
            let (range, begins) = (marker.get(0).map_or(0..0, |whole| whole.range()), &marker[1] == "BEGIN");
            // The end of a long output can start in the middle of a key.
            text += &mask_part(&part[done..range.start], self.within_key || !begins);
            text += &marker[0];
            (self.within_key, done) = (begins, range.end);
        }
        text += &mask_part(&part[done..], self.within_key);
        BY_NAME.replace_all(&text, hide_group).into_owned()
    }
}

fn hide_group(found: &Captures) -> String {
    let (Some(whole), Some(secret)) = (found.get(0), found.iter().skip(1).flatten().next()) else {
        unreachable!("each shape has one group")
    };
    let (start, end) = (secret.start() - whole.start(), secret.end() - whole.start());
    format!("{}{HIDDEN}{}", &found[0][..start], &found[0][end..])
}

/// A log's writer. Each write must hold whole lines, as `tracing`'s do.
pub struct Scrubbed<W>(pub W);

impl<W: Write> Write for Scrubbed<W> {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.0.write_all(scrub(&String::from_utf8_lossy(lines)).as_bytes()).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Whether a file's name says that it holds secrets. Letter case does not count.
pub fn is_secret_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let ending = name.trim_start_matches('.').rsplit_once('.').map(|(_, ending)| ending);
    let is_data = ending.is_none_or(|ending| DATA_ENDINGS.split(' ').any(|data| data == ending));
    matches!(name.as_str(), ".env" | ".npmrc" | ".pypirc")
        || (name.starts_with(".env.")
            && !ends_in(&[".example", ".sample", ".template", ".js", ".mjs", ".ts", ".py", ".md"]))
        || ends_in(&[".pem", ".key", ".p12"])
        || (is_data
            && ["credentials", ".credentials", "id_rsa", "id_ed25519", "id_ecdsa"]
                .iter()
                .any(|start| name.starts_with(start)))
}

/// A description of each secret in the line, with its value masked.
pub fn find(line: &str) -> Vec<String> {
    let tokens = TOKEN.captures_iter(line).filter_map(|found| {
        let (kind, _) = TOKENS[found.iter().skip(1).position(|group| group.is_some())?];
        Some(format!("{kind} ({})", masked(&found[0])))
    });
    let keys = PRIVATE_KEY.captures_iter(line).filter(|found| &found[1] == "BEGIN");
    tokens.chain(keys.map(|_| "a private key".to_owned())).collect()
}

pub fn holds_private_key(text: &str) -> bool {
    PRIVATE_KEY.is_match(text)
}

pub fn mask(text: &str) -> String {
    mask_part(text, holds_private_key(text))
}

/// Masks part of a text. A key's body has no shape of its own, so the caller says whether the whole holds one.
pub fn mask_part(part: &str, whole_holds_key: bool) -> String {
    let part = TOKEN.replace_all(part, |found: &Captures| masked(&found[0]));
    if whole_holds_key { KEY_MATERIAL.replace_all(&part, HIDDEN).into_owned() } else { part.into_owned() }
}

/// Every shape starts with four ASCII characters that tell its kind and nothing more.
fn masked(value: &str) -> String {
    format!("{}{HIDDEN}", &value[..4])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_files_are_known_by_name() {
        for secret in [".env", "app/.env.local", "A.PEM", "tls.key", "x/id_rsa.bak", "credentials.json", ".npmrc"] {
            assert!(is_secret_file(secret), "{secret}");
        }
        for plain in [".env.example", ".env.local.sample", "env.rs", "keys.rs", "credentials/mod.rs", ".envrc"] {
            assert!(!is_secret_file(plain), "{plain}");
        }
    }

    #[test]
    fn tokens_are_found_and_never_repeated() {
        let (github, aws) = (format!("ghp_{}", "a1".repeat(18)), format!("AKIA{}", "Q7".repeat(8)));
        let line = format!("a = '{github}'; b={aws}\r\n");
        assert_eq!(find(&line), ["a GitHub token (ghp_********)", "an AWS access key (AKIA********)"]);
        assert_eq!(mask(&line), "a = 'ghp_********'; b=AKIA********\r\n");
        assert!(find(&format!("task-{} disk-usage", "a".repeat(40))).is_empty());
    }

    #[test]
    fn scrubbing_hides_values_and_keeps_their_names() {
        let github = format!("pushed with ghp_{}.", "a1".repeat(18));
        let jwt = format!("cookie eyJ{0}.eyJ{0}.{0};", "ab12".repeat(3));
        for (text, expected) in [
            (&*github, "pushed with ghp_********."),
            (&*jwt, "cookie eyJ********;"),
            ("postgres://app:p@ss-é@db:5432/app", "postgres://app:********@db:5432/app"),
            ("redis://:hunter2@cache", "redis://:********@cache"),
            ("export STRIPE_KEY=abc123 PORT=80\r\n", "export STRIPE_KEY=******** PORT=80\r\n"),
            ("PGPASSWORD='two words' TOKEN=\"x y\"", "PGPASSWORD='********' TOKEN=\"********\""),
            ("Set `CLIENT_SECRET=hunter2`.", "Set `CLIENT_SECRET=********`."),
            (r#"{"apiKey": "0123456789", "n": 1}"#, r#"{"apiKey": "********", "n": 1}"#),
            (r#""API_KEY=one\nAPP_KEY=\"two\"""#, r#""API_KEY=********\nAPP_KEY=\"********\"""#),
            ("CACHE_KEY=users", "CACHE_KEY=users"),
            ("SIGNING_KEY = 'correct-horse'", "SIGNING_KEY = '********'"),
            ("-H 'Authorization: Bearer abcd.1234'", "-H 'Authorization: Bearer ********'"),
        ] {
            assert_eq!(scrub(text), expected);
            assert_eq!(scrub(expected), expected);
        }
    }

    #[test]
    fn scrubbing_leaves_ordinary_text_and_code() {
        for text in [
            "http://localhost:8080/a@b ssh://git@host:22/repo https://user:$TOKEN@host",
            "API_KEY=$OTHER API_KEY=\"${OTHER}\" API_KEY=<yours> API_KEY= MONKEY=banana MAX_TOKENS=100",
            "const API_KEY = process.env.API_KEY; if (API_KEY==null) sort(key=len); password: String",
            "commit 0123456789abcdef0123456789abcdef01234567",
        ] {
            assert_eq!(scrub(text), text);
        }
    }

    #[test]
    fn a_private_key_is_scrubbed_whole_cut_or_line_by_line() {
        let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} EC PRIVATE KEY-----\n"));
        let (body, commit) = ("Zm9v".repeat(16) + "\n", "0a".repeat(20) + "\n");
        let (text, expected) =
            (format!("{commit}{begin}{body}{end}{commit}"), format!("{commit}{begin}********\n{end}{commit}"));
        assert_eq!(scrub(&text), expected);
        let mut scrubber = Scrubber::default();
        assert_eq!(text.split_inclusive('\n').map(|line| scrubber.scrub(line)).collect::<String>(), expected);
        assert_eq!(scrub(&format!("{body}{end}{begin}{body}")), format!("********\n{end}{begin}********\n"));
    }

    #[test]
    fn the_body_of_a_private_key_is_masked() {
        let header = ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" ");
        assert_eq!(find(&header), ["a private key"]);
        assert_eq!(
            mask(&format!("{header}\n{}\nQUJDRA==\n", "Zm9v".repeat(16))),
            format!("{header}\n********\n********\n")
        );
    }
}
