//! Pull requests, through the user's own `gh`.
//!
//! The exit codes of `gh pr checks` differ between versions, and `gh pr merge` merges over failed checks. So
//! everything is read with `gh pr view --json`, and judged here.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use muster_config::MergeMethod;
use muster_protocol::messages::PullRequest;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Check, Comment, Forge, Head, Issue, Pull, State, Unusable, Verdict};
use crate::shell::{Call, Output, Shell};

/// `gh`'s exit status when nobody is logged in.
const NO_LOGIN: i32 = 4;
const STATE_FIELDS: &str = "number,url,state,headRefName,headRefOid,baseRefName,mergeCommit";

pub struct GitHub<'a> {
    pub shell: &'a Shell,
    pub root: &'a Path,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawPull {
    number: u64,
    url: String,
    state: String,
    head_ref_name: String,
    head_ref_oid: String,
    base_ref_name: String,
    merge_commit: Option<Commit>,
    status_check_rollup: Option<Vec<RawCheck>>,
}

#[derive(Debug, Deserialize)]
struct Commit {
    oid: String,
}

/// A check run, or a commit status, which has other names for the same things.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawCheck {
    #[serde(alias = "context")]
    name: String,
    workflow_name: Option<String>,
    status: Option<String>,
    #[serde(alias = "state")]
    conclusion: Option<String>,
    started_at: Option<String>,
    completed_at: Option<String>,
    #[serde(alias = "targetUrl")]
    details_url: Option<String>,
}

impl RawCheck {
    fn verdict(&self) -> Verdict {
        let running = self.status.as_deref().is_some_and(|status| !matches!(status, "" | "COMPLETED"));
        match self.conclusion.as_deref().unwrap_or_default() {
            _ if running => Verdict::Pending,
            "SUCCESS" | "NEUTRAL" | "SKIPPED" => Verdict::Passed,
            "" | "PENDING" | "EXPECTED" => Verdict::Pending,
            _ => Verdict::Failed,
        }
    }
}

impl RawPull {
    fn read(self) -> Pull {
        let check =
            |raw: &RawCheck| Check { name: raw.name.clone(), verdict: raw.verdict(), url: raw.details_url.clone() };
        Pull {
            checks: self.checks().map(check).collect(),
            request: PullRequest { number: self.number, url: self.url },
            state: match self.state.as_str() {
                "MERGED" => State::Merged,
                "CLOSED" => State::Closed,
                _ => State::Open,
            },
            head_commit: self.head_ref_oid,
            base_branch: self.base_ref_name,
            merge_commit: self.merge_commit.map(|commit| commit.oid).filter(|oid| !oid.is_empty()),
        }
    }

    /// A failure does not count once the same check has been started again. One that began while it ran is no repeat:
    /// a workflow can run for both the push and the pull request.
    fn checks(&self) -> impl Iterator<Item = &RawCheck> {
        let all = self.status_check_rollup.as_deref().unwrap_or_default();
        let run_again = move |check: &RawCheck| {
            let same = |other: &&RawCheck| other.name == check.name && other.workflow_name == check.workflow_name;
            all.iter()
                .filter(same)
                .any(|other| other.started_at > check.started_at && other.started_at >= check.completed_at)
        };
        all.iter().filter(move |check| !(check.verdict() == Verdict::Failed && run_again(check)))
    }
}

/// A review, or a comment on the pull request or on one of its lines.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct RawComment {
    #[serde(alias = "user")]
    author: Option<Author>,
    body: String,
    path: Option<String>,
    line: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Author {
    login: String,
}

impl GitHub<'_> {
    fn gh<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Call<'_> {
        self.shell
            .call("gh", self.root, args)
            .env("GH_PROMPT_DISABLED", "1")
            .env("GH_NO_UPDATE_NOTIFIER", "1")
            .env("NO_COLOR", "1")
            .env("CLICOLOR_FORCE", "0")
    }

    /// By address, which names the repository too, so that `gh` need not ask git.
    fn view<T: DeserializeOwned>(&self, pull: &PullRequest, fields: &str) -> Result<T> {
        parse(self.gh(["pr", "view", &pull.url, "--json", fields]).interruptible().output()?)
    }
}

/// Among several remotes `gh` may pick another as the target, and then needs to know whose branch it is.
fn qualified(head: &Head) -> String {
    head.remote_url.and_then(owner_of).map_or(head.branch.into(), |owner| format!("{owner}:{}", head.branch))
}

impl Forge for GitHub<'_> {
    fn name(&self) -> &'static str {
        "GitHub"
    }

    fn open_issues(&self, labels: &[String], limit: u16) -> Result<Vec<Issue>> {
        let call = self.gh(["issue", "list", "--state", "open", "--json", "number,title,body,url"]);
        let labels = labels.iter().flat_map(|label| ["--label", label]);
        parse(call.args(["--limit", &limit.to_string()]).args(labels).output()?)
    }

    fn find(&self, head: &Head) -> Result<Option<Pull>> {
        self.shell.find("gh").map_err(|missing| Unusable(missing.to_string()))?;
        let output = self.gh(["pr", "view", &qualified(head), "--json", STATE_FIELDS]).interruptible().output()?;
        if output.said.contains("no pull requests found") || output.said.contains("Could not resolve to a PullRequest")
        {
            return Ok(None);
        }
        // `gh` takes a branch called `12` for pull request 12.
        Ok(Some(parse::<RawPull>(output)?).filter(|pull| pull.head_ref_name == head.branch).map(RawPull::read))
    }

    fn create(&self, head: &Head, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let mut body_file = tempfile::NamedTempFile::new()?;
        body_file.write_all(body.as_bytes())?;
        let call = self.gh(["pr", "create", "--head", &qualified(head), "--base", base, "--title", title]);
        let printed = usable(call.arg("--body-file").arg(body_file.path()).output()?)?.text();
        let url = printed.lines().last().unwrap_or_default();
        let number = url.rsplit('/').next().and_then(|number| number.parse().ok());
        Ok(PullRequest {
            number: number.with_context(|| format!("`gh pr create` gave no address: {printed}"))?,
            url: url.into(),
        })
    }

    fn state(&self, pull: &PullRequest) -> Result<Pull> {
        self.view(pull, STATE_FIELDS).map(RawPull::read)
    }

    fn state_and_checks(&self, pull: &PullRequest) -> Result<Pull> {
        self.view(pull, &format!("{STATE_FIELDS},statusCheckRollup")).map(RawPull::read)
    }

    fn merge(&self, pull: &PullRequest, commit: &str, preferred: MergeMethod) -> Result<()> {
        let mut methods = [
            (MergeMethod::Merge, "--merge", "mergeCommitAllowed"),
            (MergeMethod::Squash, "--squash", "squashMergeAllowed"),
            (MergeMethod::Rebase, "--rebase", "rebaseMergeAllowed"),
        ];
        let (host, repository) = repository_of(&pull.url)?;
        let fields = methods.map(|(_, _, field)| field).join(",");
        let settings = self.gh(["repo", "view", &format!("{host}/{repository}"), "--json", &fields]);
        // The settings only order the attempts: a branch's rules can forbid more, and GitHub has the last word.
        let allowed: serde_json::Value = parse(settings.output()?).unwrap_or_default();
        methods.sort_by_key(|&(method, _, field)| (allowed[field] == false, method != preferred));
        let mut refusals = Vec::new();
        for (_, flag, _) in methods {
            let output = self.gh(["pr", "merge", &pull.url, flag, "--match-head-commit", commit]).output()?;
            if !output.said.contains("are not allowed") {
                return usable(output).map(drop);
            }
            refusals.push(output.said);
        }
        bail!("`gh pr merge` failed:\n{}", refusals.join("\n"))
    }

    fn comments(&self, pull: &PullRequest) -> Result<Vec<Comment>> {
        #[derive(Deserialize)]
        struct Talk {
            reviews: Option<Vec<RawComment>>,
            comments: Option<Vec<RawComment>>,
        }
        let talk: Talk = self.view(pull, "reviews,comments")?;
        let mut comments: Vec<_> = talk.reviews.into_iter().chain(talk.comments).flatten().collect();
        let (host, repository) = repository_of(&pull.url)?;
        let path = format!("repos/{repository}/pulls/{}/comments", pull.number);
        let call = self.gh(["api", &path, "--hostname", host, "--paginate"]).interruptible();
        // Some versions print one array for each page.
        for page in serde_json::Deserializer::from_str(&usable(call.output()?)?.text()).into_iter::<Vec<RawComment>>() {
            comments.extend(page.context("Cannot read what `gh api` printed")?);
        }
        comments.retain(|comment| !comment.body.trim().is_empty());
        let read = |raw: RawComment| Comment {
            author: raw.author.map(|it| it.login),
            text: raw.body,
            file: raw.path,
            line: raw.line,
        };
        Ok(comments.into_iter().map(read).collect())
    }

    fn failed_log(&self, pull: &PullRequest, check: &Check) -> Option<String> {
        let (_, run) = check.url.as_ref()?.split_once("/actions/runs/")?;
        let job = run.split('/').nth(2)?.split('?').next()?.parse::<u64>().ok()?;
        let (host, repository) = repository_of(&pull.url).ok()?;
        let call = self.gh(["run", "view", "--log-failed", "--job", &job.to_string()]);
        call.args(["--repo", &format!("{host}/{repository}")]).interruptible().run().ok()
    }
}

/// The host and `owner/name` in a pull request's address.
fn repository_of(url: &str) -> Result<(&str, &str)> {
    let parts = || url.split_once("://")?.1.rsplit_once("/pull/")?.0.split_once('/');
    parts().with_context(|| format!("{url} is not the address of a pull request."))
}

/// The owner in a remote's address, as in `https://host/owner/name` or `git@host:owner/name`. A path has none.
fn owner_of(remote_url: &str) -> Option<&str> {
    let hosted = remote_url.contains(':') && !remote_url.starts_with("file:");
    remote_url.trim_end_matches('/').rsplit(['/', ':']).nth(1).filter(|_| hosted)
}

fn usable(output: Output) -> Result<Output> {
    if output.said.contains("none of the git remotes") {
        bail!(Unusable("No remote of this repository is on a GitHub host that `gh` is logged in to.".into()));
    }
    if output.status.code() == Some(NO_LOGIN) || output.said.contains("HTTP 401") {
        bail!(Unusable("`gh` is not logged in: run `gh auth login`.".into()));
    }
    output.checked()
}

fn parse<T: DeserializeOwned>(output: Output) -> Result<T> {
    serde_json::from_str(&usable(output)?.text()).context("Cannot read what `gh` printed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_and_statuses_are_judged_alike() {
        let pull: RawPull = serde_json::from_value(serde_json::json!({"statusCheckRollup": [
            {"name": "built", "status": "COMPLETED", "conclusion": "SUCCESS"},
            {"name": "skipped", "status": "COMPLETED", "conclusion": "SKIPPED"},
            {"name": "queued", "status": "QUEUED", "conclusion": ""},
            {"name": "slow", "status": "COMPLETED", "conclusion": "TIMED_OUT"},
            {"name": "flaky", "status": "COMPLETED", "conclusion": "FAILURE", "startedAt": "2030-01-01T10:00:00Z"},
            {"name": "flaky", "status": "COMPLETED", "conclusion": "SUCCESS", "startedAt": "2030-01-01T11:00:00Z"},
            {"name": "twice", "conclusion": "FAILURE",
             "startedAt": "2030-01-01T10:00:00Z", "completedAt": "2030-01-01T10:05:00Z"},
            {"name": "twice", "conclusion": "SUCCESS", "startedAt": "2030-01-01T10:00:03Z"},
            {"context": "deploy", "state": "PENDING"},
            {"context": "licence", "state": "ERROR"},
        ]}))
        .unwrap();
        let pull = pull.read();
        let names = |verdict| pull.checks_with(verdict).map(|check| check.name.as_str()).collect::<Vec<_>>();
        assert_eq!(names(Verdict::Passed), ["built", "skipped", "flaky", "twice"]);
        assert_eq!(names(Verdict::Pending), ["queued", "deploy"]);
        assert_eq!(names(Verdict::Failed), ["slow", "twice", "licence"]);
    }

    #[test]
    fn addresses_name_their_owner() {
        assert_eq!(owner_of("git@example.com:me/app.git"), Some("me"));
        assert_eq!(owner_of("https://example.com/me/app/"), Some("me"));
        assert_eq!(owner_of("/srv/git/app.git"), None);
        assert_eq!(repository_of("https://example.com/me/pull/pull/7").unwrap(), ("example.com", "me/pull"));
    }
}
