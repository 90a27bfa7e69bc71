//! Tries a step again while the forge is down or limits its calls, for a bounded time.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use regex::Regex;

use super::context::{ForgeNews, JobContext};
use crate::forge::Outage;
use crate::git::describe;
use crate::git::hook_shims::HookRefusal;

/// Many refusals are over within seconds, as when the forge is still looking at a push.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE_IN_POLLS: u32 = 10;

/// git's and ssh's words for a remote that is down or out of reach.
static UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
    let over_http = "fatal: unable to access .*(Could not resolve|Failed to connect|Couldn't connect|Connection reset|timed out|Empty reply|non-properly terminated|unexpected eof|error: (5..|429))";
    let cut_off = r"error: RPC failed; (HTTP 5|curl (7|18|28|52|55|56|92)\b)|Connection to \S+ closed by remote host|client_loop: send disconnect";
    Regex::new(&format!("(?m)^({over_http}|{cut_off}|ssh: (connect to host|Could not resolve)).*$"))
        .expect("it is valid")
});

/// `step` must first look at what is done already, since a call can take effect and still fail.
pub fn outlast<T>(context: &mut JobContext, mut step: impl FnMut(&mut JobContext) -> Result<T>) -> Result<T> {
    let timeouts = context.settings.timeouts.clone();
    let (mut since, mut pause) = (None, FIRST_PAUSE.min(timeouts.pr_poll));
    loop {
        let error = match step(context) {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        let Some(why) = passing_cause(&error) else { return Err(error) };
        match since.map(|since: Instant| since.elapsed()) {
            // One failure is no news.
            None => since = Some(Instant::now()),
            Some(waited) if waited < timeouts.checks => (context.tell)(ForgeNews::Outage(why)),
            Some(_) => anyhow::bail!(
                "{why} Muster has tried for {} seconds (`[timeouts] checks_secs`).",
                timeouts.checks.as_secs()
            ),
        }
        context.shell().pause(pause)?;
        pause = (pause * 2).min(timeouts.pr_poll * LONGEST_PAUSE_IN_POLLS);
    }
}

fn passing_cause(error: &anyhow::Error) -> Option<String> {
    match error.downcast_ref::<Outage>() {
        Some(outage) => Some(outage.to_string()),
        None if error.is::<HookRefusal>() => None,
        None => UNREACHABLE
            .find(&describe(error))
            .map(|line| format!("The remote cannot be reached: {}.", line.as_str().trim())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_remote_that_is_out_of_reach_is_tried_again() {
        for (said, passes) in [
            ("fatal: unable to access 'https://example.com/a/': The requested URL returned error: 503", true),
            ("ssh: connect to host example.com port 22: Network is unreachable", true),
            ("fatal: unable to access 'https://example.com/a/': The requested URL returned error: 403", false),
            ("git@example.com: Permission denied (publickey).", false),
            ("error: RPC failed; curl 52 Empty reply from server\nEverything up-to-date", true),
            ("error: RPC failed; HTTP 413 curl 22 The requested URL returned error: 413", false),
            ("remote: Failed to connect to the linter", false),
        ] {
            assert_eq!(passing_cause(&anyhow::anyhow!("`git push` failed:\n{said}")).is_some(), passes, "{said}");
        }
    }
}
