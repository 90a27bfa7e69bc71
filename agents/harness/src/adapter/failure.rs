//! The endings that all harnesses share, each worded with its cause and its fix.

use muster_protocol::messages::{Ending, Launch};
use muster_protocol::text::{one_line, tail};

use super::Exit;

const MAX_QUOTE_BYTES: usize = 600;
/// How harnesses word a server's or the network's failure when they name no status.
const OUTAGE_WORDS: &[&str] = &[
    "overloaded",
    "high demand",
    "at capacity",
    "service unavailable",
    "internal server error",
    "bad gateway",
    "internal error encountered",
    "too many requests",
    "stream disconnected",
    "error sending request",
    "fetch failed",
    "unable to connect",
    "cannot connect",
    "connection error",
    "connection failed",
    "connection refused",
    "connection reset",
    "socket connection was closed",
    "request timed out",
    "econnrefused",
    "econnreset",
    "enotfound",
    "etimedout",
    "eai_again",
];

/// A harness's own words, fit to stand in a sentence of ours.
pub fn quote(said: &str) -> String {
    one_line(said, MAX_QUOTE_BYTES).trim_end_matches('.').to_owned()
}

pub fn not_logged_in(launch: &Launch, name: &str, said: &str, how: &str) -> Ending {
    let mut why = format!("{name} is not logged in ({}). {how}, then try again.", quote(said));
    if !launch.withheld_keys.is_empty() {
        why += &format!(
            " Muster kept {} from it, so that nothing is billed by accident; \
             to pay with a key, name it in `[team] pass_env`.",
            launch.withheld_keys.join(", ")
        );
    }
    Ending::Unusable { why }
}

pub fn no_credit(name: &str, said: &str) -> Ending {
    Ending::Unusable { why: format!("{name}'s account cannot pay ({}). Add credit, then try again.", quote(said)) }
}

pub fn unknown_model(launch: &Launch, name: &str, said: &str) -> Ending {
    let (model, role) = (&launch.model, &launch.role);
    let fix = format!("Choose another model for the role `{role}`.");
    Ending::Unusable { why: format!("{name} cannot use the model {model} ({}). {fix}", quote(said)) }
}

pub fn no_gateway(name: &str, said: &str) -> Ending {
    let fix = "Check that its settings allow the MCP server `muster`.";
    Ending::Unusable { why: format!("{name} did not load Muster's tools ({}). {fix}", quote(said)) }
}

pub fn outage(name: &str, said: &str) -> Ending {
    Ending::Outage { why: format!("{name} gets no answer from its provider ({}).", quote(said)) }
}

/// An HTTP status that says nothing against the request itself.
pub fn is_passing(status: u64) -> bool {
    matches!(status, 408 | 429 | 500..=599)
}

/// For a failed request. `said` must be the harness's own words, never the model's.
pub fn failed(name: &str, said: &str) -> Ending {
    let lower = said.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let status = words.windows(2).filter(|pair| ["status", "code", "error", "http"].contains(&pair[0]));
    let status = status.filter_map(|pair| pair[1].parse().ok()).find(|number| (400..600).contains(number));
    if status.map_or_else(|| OUTAGE_WORDS.iter().any(|words| lower.contains(words)), is_passing) {
        return outage(name, said);
    }
    Ending::Failed { why: format!("{name} failed: {}.", quote(said)) }
}

pub fn crashed(name: &str, exit: &Exit) -> Ending {
    let said = match tail(exit.stderr.trim(), MAX_QUOTE_BYTES) {
        "" => String::new(),
        said => format!(" It said: {said}"),
    };
    Ending::Failed { why: format!("{name} ended before its work was done ({}).{said}", exit.status) }
}

/// A Google quota error, which gives the wait as in `Resets in 2h39m52s.`
pub fn quota_reached(said: &str) -> Ending {
    let wait = said.split_once("Resets in ").and_then(|(_, rest)| rest.split([' ', '"']).next());
    let wait = wait.and_then(|wait| wait.trim_end_matches('.').parse::<jiff::SignedDuration>().ok());
    Ending::UsageLimit { resets_at: wait.and_then(|wait| jiff::Timestamp::now().checked_add(wait).ok()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_of_the_provider_or_the_network_is_an_outage() {
        for (said, is_outage) in [
            ("unexpected status 502 Bad Gateway", true),
            ("exceeded retry limit, last status: 429 Too Many Requests", true),
            ("UNAVAILABLE (code 503): No capacity", true),
            ("stream disconnected before completion: error sending request", true),
            ("exception TypeError: fetch failed sending request", true),
            ("API Error: 400 The field `overloaded` is unknown", false),
            ("The prompt has 503 images, and at most 500 are allowed", false),
            ("it stopped early (MaxTokens)", false),
        ] {
            assert_eq!(matches!(failed("It", said), Ending::Outage { .. }), is_outage, "{said}");
        }
    }
}
