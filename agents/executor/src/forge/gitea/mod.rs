//! Pull requests on Gitea and Forgejo.

mod comments;
mod http;

use anyhow::{Result, bail};
use muster_config::MergeMethod;
use muster_protocol::messages::{Destination, PullRequest};
use regex::Regex;
use serde_json::{Value, json};

use self::http::Http;
use super::api::{Api, Outage, Response, encode, items, number, text};
use super::destination::source_path;
use super::log;
use super::model::{self, Answer, Check, Comment, Forge, Issue, Pull, State, Verdict, methods_to_try};
use crate::shell::Shell;

const MAX_PAGES_OF_CHECKS: usize = 40;

pub struct Gitea {
    http: Http,
    place: Destination,
    /// Its path in the API.
    repository: String,
}

impl Gitea {
    pub fn new(shell: &Shell, place: Destination) -> Result<Self> {
        Ok(Self { http: Http::new(shell, &place.host)?, repository: format!("repos/{}", place.path), place })
    }

    fn path_of(&self, pull: &PullRequest) -> String {
        format!("{}/pulls/{}", self.repository, pull.number)
    }

    /// The latest of each. The answer's own count is that of its page.
    fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        for page in 1..=MAX_PAGES_OF_CHECKS {
            let combined =
                self.http.get(&format!("{}/commits/{commit}/status?limit=50&page={page}", self.repository))?;
            if items(&combined["statuses"]).count() == 0 {
                break;
            }
            checks.extend(items(&combined["statuses"]).map(|status| {
                let verdict = match status["status"].as_str() {
                    Some("success" | "skipped" | "warning") => Verdict::Passed,
                    Some("failure" | "error") => Verdict::Failed,
                    _ => Verdict::Pending,
                };
                Check {
                    name: text(&status["context"]),
                    verdict,
                    url: text(&status["target_url"]),
                    summary: text(&status["description"]),
                    log_path: None,
                }
            }));
        }
        Ok(checks)
    }

    fn read_holds(&self, pull: &mut Pull) -> Result<()> {
        let rules = self
            .http
            .get_if_visible(&format!("{}/branches/{}", self.repository, encode(&pull.base_branch)))?
            .unwrap_or_default();
        let reviews = self.http.all(&format!("{}/reviews", self.path_of(&pull.request)))?;
        let counted = reviews.iter().filter(|review| review["official"] == true && review["dismissed"] != true);
        let objections = counted.clone().filter(|review| review["state"] == "REQUEST_CHANGES");
        let to_this_commit = objections.clone().filter(|review| review["stale"] != true);
        pull.changes_asked_by = to_this_commit.map(|review| text(&review["user"]["login"])).collect();
        pull.hold_if(objections.count() > 0, model::NEW_REVIEW);
        let approvals = counted.filter(|review| review["state"] == "APPROVED").count() as u64;
        pull.hold_if(rules["required_approvals"].as_u64() > Some(approvals), model::REVIEW);
        for pattern in items(&rules["status_check_contexts"]).map(text).filter(|_| rules["enable_status_check"] == true)
        {
            // For a pattern with more than stars, the refusal of the merge tells.
            let shape = Regex::new(&format!("^{}$", regex::escape(&pattern).replace(r"\*", ".*")))?;
            let is_missing =
                !pattern.contains(['?', '[', '{', '\\']) && !pull.checks.iter().any(|it| shape.is_match(&it.name));
            pull.hold_if(is_missing, &format!("{} ({pattern})", model::REQUIRED_CHECK));
        }
        pull.hold_if(rules["user_can_merge"] == false, model::MAINTAINER);
        Ok(())
    }
}

impl Forge for Gitea {
    fn user(&self) -> Result<String> {
        self.http.get(&self.repository)?;
        Ok(self.http.get_if_visible("user")?.map_or("a token".into(), |user| text(&user["login"])))
    }

    fn open_issues(&self, labels: &[String], limit: usize) -> Result<Vec<Issue>> {
        // Gitea ignores a label that it does not know, and then lists every issue.
        let has = |raw: &Value, label: &str| {
            items(&raw["labels"]).any(|own| text(&own["name"]).to_lowercase() == label.to_lowercase())
        };
        let path = format!("{}/issues?state=open&type=issues", self.repository);
        self.http
            .list(&path, limit, &|raw| labels.iter().all(|label| has(raw, label)))?
            .iter()
            .map(super::api::issue)
            .collect()
    }

    /// Asking by branch can give an old closed one in place of the open one.
    fn find(&self, branch: &str) -> Result<Option<Pull>> {
        let source = self.http.get(&format!("repos/{}", source_path(&self.place)?))?;
        let is_ours = |raw: &Value| raw["head"]["label"] == branch && raw["head"]["repo_id"] == source["id"];
        let mut found = self.http.list(&format!("{}/pulls?state=open", self.repository), 1, &is_ours)?;
        if found.is_empty() {
            let closed =
                self.http.get(&format!("{}/pulls?state=closed&sort=recentupdate&limit=50", self.repository))?;
            found.extend(items(&closed).find(|raw| is_ours(raw)).cloned());
        }
        found.first().map(read).transpose()
    }

    fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let owner = source_path(&self.place)?.split('/').next().filter(|_| self.place.fork.is_some());
        let head = owner.map_or(branch.into(), |owner| format!("{owner}:{branch}"));
        let fields = json!({"head": head, "base": base, "title": title, "body": body});
        let response = self.http.send("POST", &format!("{}/pulls", self.repository), Some(&fields))?;
        if response.status == 409 {
            bail!(Outage(self.http.answered(&response)));
        }
        Ok(read(&self.http.accept(response)?)?.request)
    }

    fn set_body(&self, pull: &PullRequest, body: &str) -> Result<()> {
        self.http.write("PATCH", &self.path_of(pull), json!({"body": body})).map(drop)
    }

    fn state(&self, pull: &PullRequest) -> Result<Pull> {
        read(&self.http.get(&self.path_of(pull))?)
    }

    fn state_and_checks(&self, request: &PullRequest) -> Result<Pull> {
        let mut pull = self.state(request)?;
        if pull.state == State::Open {
            pull.checks = self.checks(&pull.head_commit)?;
            self.read_holds(&mut pull)?;
        }
        Ok(pull)
    }

    fn merge(&self, pull: &Pull, commit: &str, preferred: MergeMethod) -> Result<Answer> {
        let settings = self.http.get(&self.repository)?;
        let is_allowed = |method| match method {
            MergeMethod::Merge => settings["allow_merge_commits"] == true,
            MergeMethod::Squash => settings["allow_squash_merge"] == true,
            MergeMethod::Rebase => settings["allow_rebase"] == true,
        };
        let style = match methods_to_try(preferred, is_allowed)[0] {
            (method, style) if is_allowed(method) => style,
            _ if settings["allow_rebase_explicit"] == true => "rebase-merge",
            _ => "fast-forward-only",
        };
        let fields = json!({"Do": style, "head_commit_id": commit});
        let response = self.http.send("POST", &format!("{}/merge", self.path_of(&pull.request)), Some(&fields))?;
        // One status covers all these, and only the words differ.
        match response.status {
            405 | 409 if response.says_any(&["try again later", "out of date", "is behind"]) => {
                Ok(Answer::TryAgain(response.message()))
            }
            405 if response.says_any(&[
                "approvals",
                "review",
                "requested changes",
                "status checks",
                "user not allowed",
                "work in progress",
            ]) =>
            {
                Ok(Answer::NotYet(format!("a rule of the branch ({})", response.message())))
            }
            _ => self.http.accept(response).map(|_| Answer::Accepted),
        }
    }

    /// Gitea has no queue, and does not show a scheduled merge. Muster schedules none.
    fn disarm(&self, _: &Pull) -> Result<()> {
        Ok(())
    }

    fn comments(&self, pull: &PullRequest) -> Result<Vec<Comment>> {
        comments::read(&self.http, &self.place.path, pull.number)
    }

    /// A check's address counts runs within the repository, while the API wants the server's own ids. Only an owner may
    /// list those, and for anyone else the page of a public repository serves.
    fn failed_log(&self, pull: &Pull, check: &Check) -> Result<Option<String>> {
        let Some((_, job)) = check.url.split_once("/actions/runs/") else { return Ok(None) };
        let Some([Ok(run), _, Ok(place)]) =
            <[_; 3]>::try_from(Vec::from_iter(job.split('/').map(str::parse::<u64>))).ok()
        else {
            return Ok(None);
        };
        let page = format!("actions/runs/{run}/jobs/{place}");
        let excerpt = |response: Response| {
            log::excerpt(&response.body).filter(|_| response.is_ok() && !response.body.starts_with('<'))
        };
        for list in [format!("actions/runs/{run}/jobs?limit=50"), "actions/jobs?status=failure&limit=50".into()] {
            let jobs = self.http.get_if_visible(&format!("{}/{list}", self.repository))?.unwrap_or_default();
            let is_it = |job: &&Value| text(&job["html_url"]).ends_with(&page) && job["head_sha"] == pull.head_commit;
            if let Some(job) = items(&jobs["jobs"]).find(is_it) {
                return self
                    .http
                    .send("GET", &format!("{}/actions/jobs/{}/logs", self.repository, number(&job["id"])?), None)
                    .map(excerpt);
            }
        }
        self.http.public_page(&format!("{}/{page}/logs", self.place.path)).map(excerpt)
    }
}

fn read(raw: &Value) -> Result<Pull> {
    let state = match raw["state"].as_str() {
        _ if raw["merged"] == true => State::Merged,
        Some("closed") => State::Closed,
        _ => State::Open,
    };
    let fields = [&raw["head"]["sha"], &raw["base"]["ref"], &raw["merge_commit_sha"], &raw["body"]].map(text);
    let mut pull =
        Pull::new(PullRequest { number: number(&raw["number"])?, url: text(&raw["html_url"]) }, state, fields);
    // It is also `false` for a draft, and while Gitea is still looking.
    pull.may_conflict = raw["mergeable"] == false && raw["draft"] != true;
    pull.hold_if(raw["draft"] == true, model::DRAFT);
    Ok(pull)
}
