//! Merge requests on GitLab.

mod glab;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use muster_config::MergeMethod;
use muster_protocol::messages::{Destination, PullRequest};
use serde_json::{Value, json};

use self::glab::Glab;
use super::api::{Api, Outage, encode, items, number, text};
use super::destination::source_path;
use super::log;
use super::model::{self, Answer, Check, Comment, Forge, Issue, Pull, State, Verdict};
use crate::shell::Shell;

/// The lowest role that may push.
const DEVELOPER: u64 = 30;

pub struct GitLab<'a> {
    glab: Glab<'a>,
    place: Destination,
    /// Its path in the API.
    project: String,
}

impl<'a> GitLab<'a> {
    pub fn new(shell: &'a Shell, place: Destination) -> Result<Self> {
        Ok(Self { glab: Glab::new(shell, &place.host)?, project: format!("projects/{}", encode(&place.path)), place })
    }

    fn path_of(&self, pull: &PullRequest) -> String {
        format!("{}/merge_requests/{}", self.project, pull.number)
    }

    fn source(&self) -> Result<String> {
        Ok(format!("projects/{}", encode(source_path(&self.place)?)))
    }

    /// A merge train's own pipeline is cancelled when the request leaves it, and says nothing of the change.
    fn pipeline_of(&self, request: &PullRequest, latest: &Value) -> Result<Value> {
        let is_of_train = |pipeline: &Value| {
            text(&pipeline["ref"]).starts_with("refs/merge-requests/") && text(&pipeline["ref"]).ends_with("/train")
        };
        if !is_of_train(latest) {
            return Ok(latest.clone());
        }
        Ok(self
            .glab
            .list(&format!("{}/pipelines", self.path_of(request)), 1, &|it| !is_of_train(it))?
            .pop()
            .unwrap_or_default())
    }

    /// `head_pipeline` stays that of an earlier commit until GitLab has made the next.
    fn is_for_head(&self, pipeline: &Value, head: &str) -> Result<bool> {
        if pipeline["sha"] == head || !text(&pipeline["ref"]).starts_with("refs/merge-requests/") {
            return Ok(pipeline["sha"] == head);
        }
        let merged = self.glab.get_if_visible(&format!(
            "{}/repository/commits/{}",
            self.project,
            encode(&text(&pipeline["sha"]))
        ))?;
        Ok(merged.is_some_and(|commit| items(&commit["parent_ids"]).any(|parent| parent == head)))
    }

    /// The pipeline as one check, or the jobs that make it fail.
    fn read_pipeline(&self, pull: &mut Pull, pipeline: &Value) -> Result<()> {
        let verdict = match pipeline["status"].as_str().unwrap_or_default() {
            "success" | "skipped" => Verdict::Passed,
            "failed" | "canceled" => Verdict::Failed,
            "manual" => {
                pull.hold_if(true, "a manual job of its pipeline");
                return Ok(());
            }
            _ => Verdict::Pending,
        };
        if verdict != Verdict::Passed {
            let project = format!("projects/{}", number(&pipeline["project_id"])?);
            let jobs = self.glab.get_if_visible(&format!(
                "{project}/pipelines/{}/jobs?scope=failed&per_page=100",
                number(&pipeline["id"])?
            ))?;
            for job in
                jobs.iter().flat_map(items).filter(|job| job["status"] == "failed" && job["allow_failure"] != true)
            {
                let log_path = Some(format!("{project}/jobs/{}/trace", number(&job["id"])?));
                pull.checks.push(Check {
                    name: text(&job["name"]),
                    verdict: Verdict::Failed,
                    url: text(&job["web_url"]),
                    summary: text(&job["failure_reason"]),
                    log_path,
                });
            }
        }
        if pull.checks.is_empty() {
            pull.checks.push(Check {
                name: "pipeline".into(),
                verdict,
                url: text(&pipeline["web_url"]),
                summary: text(&pipeline["yaml_errors"]),
                log_path: None,
            });
        }
        Ok(())
    }
}

impl Forge for GitLab<'_> {
    fn user(&self) -> Result<String> {
        let user = text(&self.glab.get("user")?["username"]);
        self.glab.get(&self.project).map(|_| user)
    }

    fn open_issues(&self, labels: &[String], limit: usize) -> Result<Vec<Issue>> {
        let filter = if labels.is_empty() { String::new() } else { format!("&labels={}", encode(&labels.join(","))) };
        let read = |raw: &Value| {
            Ok(Issue {
                number: number(&raw["iid"])?,
                title: text(&raw["title"]),
                body: text(&raw["description"]),
                url: text(&raw["web_url"]),
            })
        };
        self.glab
            .list(&format!("{}/issues?state=opened{filter}", self.project), limit, &|_| true)?
            .iter()
            .map(read)
            .collect()
    }

    fn find(&self, branch: &str) -> Result<Option<Pull>> {
        // Without a token, GitLab would hide a private project behind a 404.
        self.glab.get("user")?;
        let source = self.glab.get(&self.source()?)?;
        let found = self.glab.all(&format!("{}/merge_requests?source_branch={}", self.project, encode(branch)))?;
        let ours = found.iter().filter(|raw| raw["source_project_id"] == source["id"]);
        Ok(Pull::current(ours.map(read).collect::<Result<_>>()?))
    }

    fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        // Unless it is named, the target of a fork's merge request is the project that it was forked from.
        let target = self.glab.get(&self.project)?["id"].take();
        let fields = json!({
            "source_branch": branch, "target_branch": base, "target_project_id": target, "title": title,
            "description": without_quick_actions(body),
        });
        let response = self.glab.send("POST", &format!("{}/merge_requests", self.source()?), Some(&fields))?;
        if response.status == 409 && response.says_any(&["already exists"]) {
            bail!(Outage(self.glab.answered(&response)));
        }
        Ok(read(&self.glab.accept(response)?)?.request)
    }

    fn set_body(&self, pull: &PullRequest, body: &str) -> Result<()> {
        self.glab.write("PUT", &self.path_of(pull), json!({"description": without_quick_actions(body)})).map(drop)
    }

    fn state(&self, pull: &PullRequest) -> Result<Pull> {
        read(&self.glab.get(&self.path_of(pull))?)
    }

    fn state_and_checks(&self, request: &PullRequest) -> Result<Pull> {
        let raw = self.glab.get(&self.path_of(request))?;
        let mut pull = read(&raw)?;
        if pull.state != State::Open {
            return Ok(pull);
        }
        pull.has_queue = self.glab.get(&self.project)?["merge_trains_enabled"] == true;
        let pipeline = self.pipeline_of(request, &raw["head_pipeline"])?;
        if self.is_for_head(&pipeline, &pull.head_commit)? {
            self.read_pipeline(&mut pull, &pipeline)?;
        }
        pull.hold_if(raw["draft"] == true, model::DRAFT);
        match raw["detailed_merge_status"].as_str().unwrap_or("mergeable") {
            // The checks, a merge of the base or the merge itself settle these.
            "mergeable" | "ci_still_running" | "conflict" | "need_rebase" | "draft_status" | "not_open" => {}
            "checking" | "unchecked" | "preparing" | "approvals_syncing" => pull.is_undecided = true,
            "ci_must_pass" => {
                pull.hold_if(pull.checks.iter().all(|it| it.verdict == Verdict::Passed), "a pipeline that passes")
            }
            "not_approved" => pull.hold_if(true, model::REVIEW),
            "requested_changes" => pull.hold_if(true, model::NEW_REVIEW),
            "discussions_not_resolved" => pull.hold_if(true, "its threads to be resolved"),
            "status_checks_must_pass" => pull.hold_if(true, model::REQUIRED_CHECK),
            other => pull.hold_if(true, &format!("a rule of the project ({other:.60})")),
        }
        pull.hold_if(raw["user"]["can_merge"] == false, model::MAINTAINER);
        Ok(pull)
    }

    /// The project decides between a merge commit and a fast-forward. A call can only ask for a squash.
    fn merge(&self, pull: &Pull, commit: &str, preferred: MergeMethod) -> Result<Answer> {
        let squash = match self.glab.get(&self.project)?["squash_option"].as_str() {
            Some("always") => true,
            Some("never") => false,
            _ => preferred == MergeMethod::Squash,
        };
        let (method, path) = match pull.has_queue {
            true => ("POST", format!("{}/merge_trains/merge_requests/{}", self.project, pull.request.number)),
            false => ("PUT", format!("{}/merge", self.path_of(&pull.request))),
        };
        let response = self.glab.send(method, &path, Some(&json!({"sha": commit, "squash": squash})))?;
        match response.status {
            405 | 409 => Ok(Answer::TryAgain(response.message())),
            // The token has just been accepted, so this is about the branch.
            401 => Ok(Answer::NotYet(model::MAINTAINER.into())),
            _ => self.glab.accept(response).map(|_| Answer::Accepted),
        }
    }

    fn disarm(&self, pull: &Pull) -> Result<()> {
        let path = format!("{}/cancel_merge_when_pipeline_succeeds", self.path_of(&pull.request));
        self.glab.write("POST", &path, json!({})).map(drop)
    }

    fn comments(&self, pull: &PullRequest) -> Result<Vec<Comment>> {
        let mut may_push = BTreeMap::from([(number(&self.glab.get("user")?["id"])?, true)]);
        let (threads, mut open) = (self.glab.all(&format!("{}/discussions", self.path_of(pull)))?, Vec::new());
        for note in threads.iter().flat_map(|thread| items(&thread["notes"])) {
            if note["system"] == true || note["resolved"] == true {
                continue;
            }
            let (author, place) = (number(&note["author"]["id"])?, &note["position"]);
            let is_trusted = match may_push.get(&author) {
                Some(known) => *known,
                None => {
                    let member = self.glab.get_if_visible(&format!("{}/members/all/{author}", self.project))?;
                    member.is_some_and(|it| it["access_level"].as_u64() >= Some(DEVELOPER))
                }
            };
            may_push.insert(author, is_trusted);
            open.push(Comment {
                author: text(&note["author"]["username"]),
                is_trusted,
                at: text(&note["created_at"]).parse().ok(),
                text: text(&note["body"]),
                file: text(&place["new_path"]),
                line: place["new_line"].as_u64().or(place["old_line"].as_u64()),
            });
        }
        Ok(open)
    }

    fn failed_log(&self, _: &Pull, check: &Check) -> Result<Option<String>> {
        let response = check.log_path.as_ref().map(|path| self.glab.send("GET", path, None)).transpose()?;
        Ok(response.filter(|it| it.is_ok()).and_then(|it| log::excerpt(&it.body)))
    }
}

fn read(raw: &Value) -> Result<Pull> {
    let state = match raw["state"].as_str() {
        Some("merged") => State::Merged,
        Some("closed") => State::Closed,
        _ => State::Open,
    };
    // A fast-forward makes no merge commit.
    let landed =
        ["merge_commit_sha", "squash_commit_sha"].iter().map(|name| &raw[name]).find(|commit| commit.is_string());
    let fields = [&raw["sha"], &raw["target_branch"], landed.unwrap_or(&Value::Null), &raw["description"]].map(text);
    Ok(Pull {
        may_conflict: raw["has_conflicts"] == true,
        is_armed: raw["merge_when_pipeline_succeeds"] == true,
        ..Pull::new(PullRequest { number: number(&raw["iid"])?, url: text(&raw["web_url"]) }, state, fields)
    })
}

/// GitLab would carry out a line such as `/merge` or `/approve` in the user's name.
fn without_quick_actions(body: &str) -> String {
    let is_action = |line: &str| {
        let word = line.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        word.is_some_and(|word| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic() || c == '_'))
    };
    let lines = body.replace('\r', "");
    lines
        .lines()
        .map(|line| if is_action(line) { line.replacen('/', "\\/", 1) } else { line.into() })
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_line_of_a_description_is_a_command() {
        let defused = super::without_quick_actions("/Merge\r\n/assign @me\n/usr/bin is a path\n\\/close");
        assert_eq!(defused, "\\/Merge\n\\/assign @me\n/usr/bin is a path\n\\/close");
    }
}
