//! What the forges' APIs share: their answers, their pages, and which failures pass by themselves.

use std::io::Write;

use super::model::Issue;
use anyhow::{Context, Result, anyhow, bail};
use muster_protocol::secrets;
use muster_protocol::text::one_line;
use serde_json::Value;

use crate::shell::{Call, Output};

/// Gitea gives no more than this.
const PAGE_SIZE: usize = 50;
pub const MAX_ITEMS: usize = 5000;

/// The error when the forge's program or login cannot serve this repository at all.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(pub String);

/// The error when the same step may well work later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outage(pub String);

pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Response {
    /// Reads what `gh api --include` or `glab api --include` has printed. `None` if no server has answered.
    pub fn printed(output: &Output) -> Option<Self> {
        let printed = output.text();
        let (head, body) = printed.split_once("\n\r\n").or(printed.split_once("\n\n")).unwrap_or((&printed, ""));
        let status = head.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().into())).collect();
        Some(Self { status, headers, body: body.into() })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The first value in the body. `glab` prints more after that of an error.
    pub fn json(&self) -> Option<Value> {
        serde_json::Deserializer::from_str(&self.body).into_iter().next()?.ok()
    }

    /// The forge's own words for a refusal. An error page has none.
    pub fn message(&self) -> String {
        fn words(value: &Value) -> Vec<&str> {
            match value {
                Value::String(text) => vec![text],
                Value::Array(items) => items.iter().flat_map(words).collect(),
                Value::Object(fields) if !fields.contains_key("message") => fields.values().flat_map(words).collect(),
                Value::Object(fields) => words(&fields["message"]),
                _ => Vec::new(),
            }
        }
        let json = self.json().unwrap_or_default();
        let parts: Vec<_> = ["message", "errors", "error"].iter().flat_map(|name| words(&json[name])).collect();
        secrets::scrub(one_line(&parts.join(": "), 600).trim_end_matches('.'))
    }

    pub fn says_any(&self, phrases: &[&str]) -> bool {
        let message = self.message().to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }
}

pub trait Api {
    fn host(&self) -> &str;
    /// What to do when the token is refused.
    fn login_advice(&self) -> String;
    fn exchange(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response>;

    /// Any answer but one of a server that is down or limits its calls.
    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let response = self.exchange(method, path, body)?;
        let is_limited = response.says_any(&["rate limit"]) || response.header("retry-after").is_some();
        match response.status {
            500.. | 408 => bail!(Outage(self.answered(&response))),
            429 | 403 if response.status == 429 || is_limited => {
                bail!(Outage(format!("The rate limit is reached. {}", self.answered(&response))))
            }
            _ => Ok(response),
        }
    }

    fn answered(&self, response: &Response) -> String {
        let message = Some(response.message()).filter(|it| !it.is_empty()).map(|it| format!(": {it}"));
        format!("{} answered {}{}.", self.host(), response.status, message.unwrap_or_default())
    }

    fn failure(&self, response: &Response) -> anyhow::Error {
        let answered = self.answered(response);
        match (response.status, response.header("location")) {
            (401, _) => Unusable(format!("{} refuses the token. {}", self.host(), self.login_advice())).into(),
            (403 | 404, _) => anyhow!(
                "{answered} Check the addresses of the remote and of your login, and what your token may do there."
            ),
            (_, Some(place)) => anyhow!("{answered} It has moved to {place:.200}: mend the remote or the login."),
            _ => anyhow!(answered),
        }
    }

    fn accept(&self, response: Response) -> Result<Value> {
        match response.json() {
            _ if !response.is_ok() => Err(self.failure(&response)),
            Some(json) => Ok(json),
            None if response.body.is_empty() => Ok(Value::Null),
            // A proxy's or a hotel's page, or an answer that was cut off.
            None => bail!(Outage(format!("The answer of {} is no JSON.", self.host()))),
        }
    }

    fn get(&self, path: &str) -> Result<Value> {
        self.accept(self.send("GET", path, None)?)
    }

    /// `None` for what is not there, or not for this user to see.
    fn get_if_visible(&self, path: &str) -> Result<Option<Value>> {
        let response = self.send("GET", path, None)?;
        (!matches!(response.status, 403 | 404)).then(|| self.accept(response)).transpose()
    }

    fn write(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        self.accept(self.send(method, path, Some(&body))?)
    }

    /// The first `limit` items of a list that are `wanted`.
    fn list(&self, path: &str, limit: usize, wanted: &dyn Fn(&Value) -> bool) -> Result<Vec<Value>> {
        let (mut found, mut seen) = (Vec::new(), 0);
        for page in 1.. {
            let joint = if path.contains('?') { '&' } else { '?' };
            let response =
                self.send("GET", &format!("{path}{joint}per_page={PAGE_SIZE}&limit={PAGE_SIZE}&page={page}"), None)?;
            let total = response.header("x-total-count").and_then(|total| total.parse::<usize>().ok());
            let page = self.accept(response)?;
            let count = items(&page).count();
            found.extend(items(&page).filter(|item| wanted(item)).cloned());
            seen += count;
            let is_last = count == 0 || total.map_or(count < PAGE_SIZE, |total| seen >= total);
            if is_last || found.len() >= limit || seen >= MAX_ITEMS {
                break;
            }
        }
        found.truncate(limit);
        Ok(found)
    }

    fn all(&self, path: &str) -> Result<Vec<Value>> {
        self.list(path, MAX_ITEMS, &|_| true)
    }
}

/// Finishes and runs a call of `gh api` or `glab api`. One that has an effect is not stopped halfway.
pub fn run(call: Call, method: &str, body: Option<&Value>, has_effect: bool) -> Result<Output> {
    let mut call = call.args(["--method", method, "--include"]).env("NO_COLOR", "1").env("CLICOLOR_FORCE", "0");
    let mut file = tempfile::NamedTempFile::new()?;
    if let Some(body) = body {
        file.write_all(body.to_string().as_bytes())?;
        call = call.args(["--header", "Content-Type: application/json", "--input"]).arg(file.path());
    }
    if has_effect { call } else { call.interruptible() }.output()
}

/// The answer in what such a call has printed, or why there is none.
pub fn read(host: &str, output: &Output) -> Result<Response> {
    // Go begins the error of any request that was sent with its method and its address in quotes.
    const OF_NETWORK: [&str; 3] = [" \"http", "error connecting", "timeout"];
    let said = one_line(&output.said, 300);
    Response::printed(output).ok_or_else(|| {
        match OF_NETWORK.iter().any(|sign| said.contains(sign)) && !said.contains("certificate") {
            true => Outage(format!("{host} cannot be reached: {}.", said.trim_end_matches('.'))).into(),
            false => output.failure(),
        }
    })
}

/// For one segment of a path, or one value of a query.
pub fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub fn number(value: &Value) -> Result<u64> {
    value.as_u64().context("The forge's answer lacks a number that it should have.")
}

/// As GitHub and Gitea both give it.
pub fn issue(raw: &Value) -> Result<Issue> {
    Ok(Issue {
        number: number(&raw["number"])?,
        title: text(&raw["title"]),
        body: text(&raw["body"]),
        url: text(&raw["html_url"]),
    })
}

pub fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}
