//! Pull requests on GitHub.

mod checks;
mod comments;
mod gh;

use anyhow::{Result, bail};
use muster_config::MergeMethod;
use muster_protocol::messages::{Destination, PullRequest};
use serde_json::{Value, json};

use self::gh::Gh;
use super::api::{Api, Outage, encode, items, number, text};
use super::destination::source_path;
use super::log;
use super::model::{self, Answer, Check, Comment, Forge, Issue, Pull, State, Verdict, methods_to_try};
use crate::shell::Shell;

const MAX_PAGES_OF_CHECKS: usize = 30;

pub struct GitHub<'a> {
    gh: Gh<'a>,
    place: Destination,
    /// Its path in the REST API.
    repository: String,
}

impl<'a> GitHub<'a> {
    pub fn new(shell: &'a Shell, place: Destination) -> Result<Self> {
        Ok(Self { gh: Gh::new(shell, &place.host)?, repository: format!("repos/{}", place.path), place })
    }

    fn variables(&self, pull: &PullRequest) -> Value {
        let (owner, name) = self.place.path.split_once('/').unwrap_or_default();
        json!({"owner": owner, "name": name, "number": pull.number})
    }

    /// The repository with its pull request, and whether the token may read all of the checks.
    fn look(&self, pull: &PullRequest, after: &Value) -> Result<(Value, bool)> {
        let mut variables = self.variables(pull);
        variables["after"] = after.clone();
        let mut answer = self.gh.graphql(include_str!("look.graphql"), variables)?;
        let is_about_checks = |error: &Value| items(&error["path"]).any(|part| part == "statusCheckRollup");
        let errors = gh::errors(&answer);
        if answer["data"]["repository"]["pullRequest"].is_null() || !items(&answer["errors"]).all(is_about_checks) {
            bail!("GitHub does not show {}. {}", pull.url, errors.unwrap_or_default());
        }
        Ok((answer["data"]["repository"].take(), errors.is_none()))
    }

    /// Gives GitHub's words if it refuses for the pull request's sake, and fails on any other error.
    fn mutate(&self, name: &str, input: Value) -> Result<Option<String>> {
        let operation = format!("{}{}", name[..1].to_uppercase(), &name[1..]);
        let query = format!(
            "mutation {operation}($input: {operation}Input!) {{ {name}(input: $input) {{ clientMutationId }} }}"
        );
        let answer = self.gh.graphql(&query, json!({"input": input}))?;
        match gh::errors(&answer) {
            Some(why) if items(&answer["errors"]).any(|error| error["type"] != "UNPROCESSABLE") => {
                bail!("GitHub answered: {why}")
            }
            refusal => Ok(refusal),
        }
    }

    /// The repository that has the branch, under its present name.
    fn source(&self) -> Result<Value> {
        self.gh.get(&format!("repos/{}", source_path(&self.place)?))
    }
}

impl Forge for GitHub<'_> {
    fn user(&self) -> Result<String> {
        self.gh.get(&self.repository)?;
        // The token of an app has no user.
        Ok(self.gh.get_if_visible("user")?.map_or("an app".into(), |user| text(&user["login"])))
    }

    fn open_issues(&self, labels: &[String], limit: usize) -> Result<Vec<Issue>> {
        let path = format!("{}/issues?state=open&labels={}", self.repository, encode(&labels.join(",")));
        self.gh.list(&path, limit, &|raw| raw["pull_request"].is_null())?.iter().map(super::api::issue).collect()
    }

    fn find(&self, branch: &str) -> Result<Option<Pull>> {
        let source = self.source()?;
        let path = format!("{}/pulls?state=all&head={}", self.repository, encode(&label(&source, branch)));
        let read = |raw: &Value| {
            let state = match raw["merged_at"].is_null() {
                _ if raw["state"] == "open" => State::Open,
                true => State::Closed,
                false => State::Merged,
            };
            let fields = [&raw["head"]["sha"], &raw["base"]["ref"], &raw["merge_commit_sha"], &raw["body"]].map(text);
            Ok(Pull::new(request(raw)?, state, fields))
        };
        let is_ours = |raw: &&Value| raw["head"]["ref"] == branch && raw["head"]["repo"]["id"] == source["id"];
        Ok(Pull::current(items(&self.gh.get(&path)?).filter(is_ours).map(read).collect::<Result<_>>()?))
    }

    fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let source = self.source()?;
        let mut fields = json!({"head": label(&source, branch), "base": base, "title": title, "body": body});
        if self.place.fork.is_some() && self.place.path.split('/').next() == source["owner"]["login"].as_str() {
            fields["head_repo"] = source["name"].clone();
        }
        let response = self.gh.send("POST", &format!("{}/pulls", self.repository), Some(&fields))?;
        if response.says_any(&["already exists"]) {
            bail!(Outage(self.gh.answered(&response)));
        }
        request(&self.gh.accept(response)?)
    }

    fn set_body(&self, pull: &PullRequest, body: &str) -> Result<()> {
        self.gh.write("PATCH", &format!("{}/pulls/{}", self.repository, pull.number), json!({"body": body})).map(drop)
    }

    fn state(&self, pull: &PullRequest) -> Result<Pull> {
        self.state_and_checks(pull)
    }

    fn state_and_checks(&self, request: &PullRequest) -> Result<Pull> {
        let rollup_in = |repository: &Value| repository["pullRequest"]["statusCheckRollup"].clone();
        let (repository, is_whole) = self.look(request, &Value::Null)?;
        let (raw, mut rollup) = (&repository["pullRequest"], rollup_in(&repository));
        let mut nodes: Vec<_> = items(&rollup["contexts"]["nodes"]).cloned().collect();
        for _ in 1..MAX_PAGES_OF_CHECKS {
            if rollup["contexts"]["pageInfo"]["hasNextPage"] == true {
                rollup = rollup_in(&self.look(request, &rollup["contexts"]["pageInfo"]["endCursor"])?.0);
                nodes.extend(items(&rollup["contexts"]["nodes"]).cloned());
            }
        }
        if rollup["contexts"]["pageInfo"]["hasNextPage"] == true || (!is_whole && nodes.is_empty()) {
            nodes.push(Value::Null);
        }
        let state = match raw["state"].as_str() {
            Some("MERGED") => State::Merged,
            Some("CLOSED") => State::Closed,
            _ => State::Open,
        };
        let fields = [&raw["headRefOid"], &raw["baseRefName"], &raw["mergeCommit"]["oid"], &raw["body"]].map(text);
        let mut pull = Pull::new(request.clone(), state, fields);
        checks::read(&mut pull, &nodes, &text(rollup.get("state").unwrap_or(&raw["mergeStateStatus"])));
        read_holds(&mut pull, &repository);
        pull.is_undecided |= rollup["commit"]["oid"].as_str().is_some_and(|checked| checked != pull.head_commit);
        Ok(pull)
    }

    fn merge(&self, pull: &Pull, commit: &str, preferred: MergeMethod) -> Result<Answer> {
        let (repository, _) = self.look(&pull.request, &Value::Null)?;
        if pull.has_queue {
            let input = json!({"pullRequestId": repository["pullRequest"]["id"], "expectedHeadOid": commit});
            let refusal = self.mutate("enqueuePullRequest", input)?;
            return Ok(
                refusal.map_or(Answer::Accepted, |why| Answer::NotYet(format!("the merge queue to take it ({why})")))
            );
        }
        let is_allowed = |method| match method {
            MergeMethod::Merge => repository["mergeCommitAllowed"] != false,
            MergeMethod::Squash => repository["squashMergeAllowed"] != false,
            MergeMethod::Rebase => repository["rebaseMergeAllowed"] != false,
        };
        let (path, mut refusals) = (format!("{}/pulls/{}/merge", self.repository, pull.request.number), Vec::new());
        for (_, method) in methods_to_try(preferred, is_allowed) {
            let response = self.gh.send("PUT", &path, Some(&json!({"sha": commit, "merge_method": method})))?;
            match response.status {
                _ if response.is_ok() => return Ok(Answer::Accepted),
                _ if response.status == 409
                    || response.says_any(&["was modified", "not mergeable", "already in progress"]) =>
                {
                    return Ok(Answer::TryAgain(response.message()));
                }
                405 if response.says_any(&["review", "status check", "conversation", "draft"]) => {
                    return Ok(Answer::NotYet(format!("a rule of the branch ({})", response.message())));
                }
                // Rules refuse a method in several wordings.
                405 => refusals.push(self.gh.answered(&response)),
                _ => return Err(self.gh.failure(&response)),
            }
        }
        refusals.dedup();
        bail!(refusals.join("\n"))
    }

    fn disarm(&self, pull: &Pull) -> Result<()> {
        let (repository, _) = self.look(&pull.request, &Value::Null)?;
        let raw = &repository["pullRequest"];
        let steps = [
            (!raw["autoMergeRequest"].is_null(), "disablePullRequestAutoMerge", "pullRequestId"),
            (raw["isInMergeQueue"] == true, "dequeuePullRequest", "id"),
        ];
        for (_, name, field) in steps.into_iter().filter(|(applies, ..)| *applies) {
            if let Some(why) = self.mutate(name, json!({field: raw["id"]}))? {
                bail!("GitHub answered: {why}");
            }
        }
        Ok(())
    }

    fn comments(&self, pull: &PullRequest) -> Result<Vec<Comment>> {
        comments::read(&self.gh, self.variables(pull), &self.repository)
    }

    /// The job's own log, since that of its run is refused until every job has ended.
    fn failed_log(&self, _: &Pull, check: &Check) -> Result<Option<String>> {
        let job = || check.url.split_once("/actions/runs/")?.1.split(['/', '?']).nth(2)?.parse::<u64>().ok();
        let Some(job) = job() else { return Ok(None) };
        let response = self.gh.send("GET", &format!("{}/actions/jobs/{job}/logs", self.repository), None)?;
        Ok(log::excerpt(&response.body).filter(|_| response.is_ok()))
    }
}

fn label(source: &Value, branch: &str) -> String {
    format!("{}:{branch}", text(&source["owner"]["login"]))
}

fn request(raw: &Value) -> Result<PullRequest> {
    Ok(PullRequest { number: number(&raw["number"])?, url: text(&raw["html_url"]) })
}

fn read_holds(pull: &mut Pull, repository: &Value) {
    let raw = &repository["pullRequest"];
    pull.has_queue = raw["isMergeQueueEnabled"] == true;
    pull.is_armed = raw["isInMergeQueue"] == true || !raw["autoMergeRequest"].is_null();
    pull.ejection = raw["timelineItems"]["nodes"][0]["reason"].as_str().map(Into::into);
    pull.is_undecided = raw["mergeStateStatus"] == "UNKNOWN" && !pull.is_armed;
    pull.may_conflict = raw["mergeStateStatus"] == "DIRTY";

    let objections = items(&raw["latestOpinionatedReviews"]["nodes"]).filter(|it| it["state"] == "CHANGES_REQUESTED");
    let to_this_commit = objections.clone().filter(|it| it["commit"]["oid"] == raw["headRefOid"]);
    pull.changes_asked_by = to_this_commit.map(|review| text(&review["author"]["login"])).collect();
    pull.hold_if(raw["isDraft"] == true, model::DRAFT);
    pull.hold_if(raw["reviewDecision"] == "REVIEW_REQUIRED", model::REVIEW);
    pull.hold_if(raw["reviewDecision"] == "CHANGES_REQUESTED" || objections.count() > 0, model::NEW_REVIEW);
    let may_merge =
        repository["viewerPermission"].as_str().is_none_or(|it| ["ADMIN", "MAINTAIN", "WRITE"].contains(&it));
    // GitHub names no cause for this. Under a queue, the refusal to join it does.
    let is_unexplained = pull.holds.is_empty() && pull.checks.iter().all(|check| check.verdict == Verdict::Passed);
    let hold = format!("{} or another rule of the branch", model::REQUIRED_CHECK);
    pull.hold_if(raw["mergeStateStatus"] == "BLOCKED" && is_unexplained && may_merge && !pull.has_queue, &hold);
    pull.hold_if(!may_merge, model::MAINTAINER);
}
