//! The routes of GitHub's REST API that the product and `gh auth status` use.

use serde_json::{Value, json};

use super::HOST;
use crate::forges::hosted::{self, OWNER, REPOSITORY, STRANGER, USER};
use crate::forges::issues::{self, Issue};
use crate::forges::model::{Forge, MergeMethod, PullRequest, PullRequestState, Refusal};
use crate::http::{HttpRequest, Response};

/// Where a job's log is fetched from, with no token.
pub(super) const LOG_PATH: &str = "/stored-log";
const MAX_TITLE_CHARS: usize = 256;
const MAX_BODY_CHARS: usize = 65_536;

pub(super) fn answer(forge: &mut Forge, request: &HttpRequest) -> Response {
    let segments: Vec<_> = request.path.split('/').filter(|segment| !segment.is_empty()).collect();
    let found = match segments.as_slice() {
        [] => Some(Response::json(200, json!({}))),
        ["user"] => Some(Response::json(200, json!({"login": USER}))),
        ["repos", owner @ (OWNER | USER), REPOSITORY] if *owner == OWNER || forge.is_forked => {
            Some(Response::json(200, repository(owner)))
        }
        ["repos", OWNER, REPOSITORY, route @ ..] => in_repository(forge, request, route),
        _ => None,
    };
    found.unwrap_or_else(|| refusal(404, "Not Found"))
}

fn in_repository(forge: &mut Forge, request: &HttpRequest, route: &[&str]) -> Option<Response> {
    let field = |name: &str| request.body[name].as_str().unwrap_or_default().to_owned();
    let found = match (request.method.as_str(), route) {
        ("GET", ["pulls"]) => {
            let is_wanted = |pull: &&PullRequest| {
                request.parameter("head").is_none_or(|head| head == format!("{}:{}", head_owner(pull), pull.head))
            };
            request.page(forge.pulls.iter().rev().filter(is_wanted).map(describe), 30)
        }
        ("POST" | "PATCH", _)
            if field("title").chars().count() > MAX_TITLE_CHARS || field("body").chars().count() > MAX_BODY_CHARS =>
        {
            return Some(invalid("title or body is too long"));
        }
        ("POST", ["pulls"]) => {
            let (head, title, body, base) = (field("head"), field("title"), field("body"), field("base"));
            let (owner, head) = head.split_once(':').unwrap_or((OWNER, &head));
            let pull = PullRequest {
                head: head.into(),
                is_from_fork: owner != OWNER,
                title,
                body,
                base,
                ..PullRequest::default()
            };
            return Some(
                forge.open(pull).map_or_else(|why| invalid(words(why)), |pull| Response::json(201, describe(&pull))),
            );
        }
        ("PATCH", ["pulls", number]) => {
            let pull = forge.pull_mut(number.parse().ok()?)?;
            pull.body = field("body");
            describe(pull)
        }
        ("PUT", ["pulls", number, "merge"]) if !forge.is_forked => {
            let method = match field("merge_method").as_str() {
                "squash" => MergeMethod::Squash,
                "rebase" => MergeMethod::Rebase,
                _ => MergeMethod::Merge,
            };
            match forge.ask_for_merge(&forge.pull(number)?, Some(method), request.body["sha"].as_str()) {
                Ok(()) => json!({"merged": true}),
                Err(why) => return Some(refusal(if why == Refusal::HeadMoved { 409 } else { 405 }, words(why))),
            }
        }
        ("GET", ["issues"]) => {
            let issue = |Issue { number, title, body, .. }: &Issue| {
                let url = format!("{}/issues/{number}", repository_url());
                json!({"number": number, "title": title, "body": Some(body).filter(|it| !it.is_empty()), "html_url": url})
            };
            // GitHub lists pull requests among the issues.
            let pulls =
                forge.pulls.iter().map(|pull| json!({"number": pull.number, "title": pull.title, "pull_request": {}}));
            let labels = request.parameter("labels").unwrap_or_default();
            request.page(issues::open(&forge.issues, &labels).map(issue).chain(pulls), 30)
        }
        ("GET", ["collaborators", _, "permission"]) if forge.is_forked => {
            return Some(refusal(403, "Must have push access to view collaborator permission."));
        }
        ("GET", ["collaborators", login, "permission"]) => {
            json!({"permission": if *login == STRANGER { "read" } else { "write" }})
        }
        ("GET", ["actions", "jobs", job, "logs"]) => {
            forge.pull(job.strip_prefix('7')?)?;
            return Some(
                Response::new(302, "text/html", Vec::new())
                    .header("location", format!("http://logs.localhost{LOG_PATH}")),
            );
        }
        _ => return None,
    };
    Some(Response::json(200, found))
}

pub(super) fn log() -> Response {
    let [step, clean_up] = hosted::failed_log();
    let marks =
        ["##[group]Run make test", "##[error]Process completed with exit code 1."].map(|mark| [mark.to_owned()]);
    let lines = [&marks[0][..], &step, &marks[1], &clean_up].concat();
    let log: String = lines.iter().map(|line| format!("2100-01-01T00:00:00.0000000Z {line}\n")).collect();
    Response::new(200, "text/plain", format!("\u{feff}{log}").into())
}

pub(super) fn words(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::NoSuchBranch => "Head ref must be a branch with commits that the base lacks",
        Refusal::AlreadyOpen => "A pull request already exists for this branch.",
        Refusal::NotMergeable => "Pull Request is not mergeable",
        Refusal::HeadMoved => "Head branch was modified. Review and try the merge again.",
        Refusal::Draft => "Pull Request is still a draft",
        Refusal::NeedsReview => "At least 1 approving review is required by reviewers with write access.",
        Refusal::NeedsCheck => "Required status check \"licence\" is expected.",
        Refusal::NeedsQueue => "Changes must be made through the merge queue",
        Refusal::MethodForbidden => "Merges of this kind are not allowed on this repository.",
    }
}

pub(super) fn repository_url() -> String {
    format!("http://{HOST}/{OWNER}/{REPOSITORY}")
}

pub(super) fn url(pull: &PullRequest) -> String {
    format!("{}/pull/{}", repository_url(), pull.number)
}

fn repository(owner: &str) -> Value {
    json!({"id": if owner == OWNER { 1 } else { 2 }, "name": REPOSITORY, "owner": {"login": owner}})
}

fn head_owner(pull: &PullRequest) -> &'static str {
    if pull.is_from_fork { USER } else { OWNER }
}

/// An open one has the commit of a trial merge as its `merge_commit_sha`.
fn describe(pull: &PullRequest) -> Value {
    json!({
        "number": pull.number, "html_url": url(pull), "body": pull.body,
        "state": if pull.state == PullRequestState::Open { "open" } else { "closed" },
        "merged_at": pull.merge_commit.as_ref().map(|_| "2100-01-01T00:00:00Z"),
        "merge_commit_sha": pull.merge_commit.clone().unwrap_or("1".repeat(40)),
        "head": {"ref": pull.head, "sha": pull.head_commit, "repo": repository(head_owner(pull))}, "base": {"ref": pull.base},
    })
}

fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, json!({"message": message}))
}

fn invalid(message: &str) -> Response {
    Response::json(422, json!({"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}))
}
