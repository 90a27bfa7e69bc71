//! A fake GitLab for the real `glab`, served on loopback.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use super::fake::Fake;
use super::hosted::{self, MATE, OWNER, REPOSITORY, STRANGER, USER};
use super::issues::{self, Issue};
use super::model::{Checks, Comment, Forge, MergeMethod, PullRequest, PullRequestState, Refusal};
use super::obstacles::Effect;
use crate::http::{HttpRequest, Response, Server};

const TOKEN: &str = "made-up-gitlab-token";
/// A user's id is their place here.
const USERS: [&str; 4] = [USER, MATE, OWNER, STRANGER];
/// The ids of the project and of its fork.
const PROJECT: u64 = 1;
const FORK: u64 = 2;

/// Serves the repository of `fake`, and writes a login into `glab_config`.
pub(crate) fn start(fake: &Fake, glab_config: &Path) -> std::io::Result<Fake> {
    let served = fake.clone();
    let (server, url) = Server::on_loopback(move |request, out: &mut dyn Write| serve(&served, &request).send(out))?;
    let (host, file) = (url.trim_start_matches("http://"), glab_config.join("config.yml"));
    std::fs::create_dir_all(glab_config)?;
    let login = format!("    {host}:\n        api_protocol: http\n        api_host: {host}\n        token: {TOKEN}\n");
    std::fs::write(&file, format!("check_update: false\ntelemetry: false\nhosts:\n{login}"))?;
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o600))?;
    Ok(fake.served_by(server, url))
}

fn serve(fake: &Fake, request: &HttpRequest) -> Response {
    let segments: Vec<_> = request.path.trim_start_matches("/api/v4/").split('/').collect();
    let effect = match (request.method.as_str(), &segments[..]) {
        ("POST", [.., "merge_requests"]) => Some(Effect::Open),
        ("PUT", [.., "merge"]) | ("POST", [.., "merge_trains", _, _]) => Some(Effect::Merge),
        _ => None,
    };
    fake.serve(effect, |forge| {
        let is = |id: u64, owner: &str, name: &str| name == id.to_string() || name == format!("{owner}%2F{REPOSITORY}");
        let found = match &segments[..] {
            _ if request.header("private-token") != Some(TOKEN) => Some(refusal(401, "401 Unauthorized")),
            _ if !request.body.is_null() && request.header("content-type") != Some("application/json") => {
                Some(Response::json(415, json!({"error": "The provided content-type is not supported."})))
            }
            ["user"] => Some(Response::json(200, json!({"id": 0, "username": USER}))),
            ["projects", name, route @ ..] if is(PROJECT, OWNER, name) => in_project(forge, request, PROJECT, route),
            ["projects", name, route @ ..]
                if matches!(route, [] | ["merge_requests"]) && forge.is_forked && is(FORK, USER, name) =>
            {
                in_project(forge, request, FORK, route)
            }
            _ => None,
        };
        found.unwrap_or_else(|| refusal(404, "404 Not found"))
    })
}

fn in_project(forge: &mut Forge, request: &HttpRequest, project: u64, route: &[&str]) -> Option<Response> {
    let field = |name: &str| request.body[name].as_str().unwrap_or_default().to_owned();
    let site = format!("http://{}/{OWNER}/{REPOSITORY}/-", request.header("host")?);
    let found = match (request.method.as_str(), route) {
        ("GET", []) => json!({"id": project, "squash_option": "default_off", "merge_trains_enabled": forge.has_queue}),
        ("GET", ["merge_requests"]) => {
            let is_wanted =
                |pull: &&PullRequest| request.parameter("source_branch").is_none_or(|branch| branch == pull.head);
            let listed = forge.pulls.iter().rev().filter(|_| project == PROJECT).filter(is_wanted);
            request.page(listed.map(|pull| describe(forge, pull, &site)), 20)
        }
        ("POST", ["merge_requests"]) if field("title").chars().count() > 255 => {
            return Some(Response::json(
                400,
                json!({"message": {"title": ["is too long (maximum is 255 characters)"]}}),
            ));
        }
        ("POST", ["merge_requests"]) => {
            let (head, base, title, body) =
                (field("source_branch"), field("target_branch"), field("title"), field("description"));
            let is_closed = body.lines().any(|line| line == "/close");
            let state = if is_closed { PullRequestState::Closed } else { PullRequestState::Open };
            return Some(
                match forge.open(PullRequest {
                    head,
                    base,
                    title,
                    body,
                    state,
                    is_from_fork: project == FORK,
                    ..PullRequest::default()
                }) {
                    Ok(pull) => Response::json(201, describe(forge, &pull, &site)),
                    Err(Refusal::AlreadyOpen) => Response::json(
                        409,
                        json!({"message": ["Another open merge request already exists for this source branch: !1"]}),
                    ),
                    Err(_) => Response::json(400, json!({"message": {"source_branch": ["does not exist"]}})),
                },
            );
        }
        ("GET", ["merge_requests", number]) => describe(forge, &forge.pull(number)?, &site),
        ("GET", ["merge_requests", number, "pipelines"]) => request.page(pipelines(forge, &forge.pull(number)?), 20),
        ("PUT", ["merge_requests", number]) => {
            forge.pull_mut(number.parse().ok()?)?.body = field("description");
            describe(forge, &forge.pull(number)?, &site)
        }
        ("PUT", ["merge_requests", number, "merge"]) | ("POST", ["merge_trains", "merge_requests", number]) => {
            let method = if request.body["squash"] == true { MergeMethod::Squash } else { MergeMethod::Merge };
            let method = Some(method).filter(|_| request.method == "PUT");
            if forge.is_forked {
                return Some(refusal(401, "401 Unauthorized"));
            }
            match forge.ask_for_merge(&forge.pull(number)?, method, request.body["sha"].as_str()) {
                Ok(()) => describe(forge, &forge.pull(number)?, &site),
                Err(Refusal::HeadMoved) => return Some(refusal(409, "SHA does not match HEAD of source branch")),
                Err(_) => return Some(refusal(405, "405 Method Not Allowed")),
            }
        }
        ("POST", ["merge_requests", number, "cancel_merge_when_pipeline_succeeds"]) => {
            forge.pull_mut(number.parse().ok()?)?.is_in_queue = false;
            json!({"status": "success"})
        }
        ("GET", ["merge_requests", number, "discussions"]) => {
            let pushed =
                json!({"notes": [{"system": true, "body": "added 1 commit", "author": {"id": 0, "username": USER}}]});
            request.page([pushed].into_iter().chain(forge.pull(number)?.comments.iter().map(thread)), 20)
        }
        ("GET", ["members", "all", user]) => {
            json!({"access_level": if USERS[user.parse::<usize>().ok()?] == STRANGER { 20 } else { 30 }})
        }
        ("GET", ["pipelines", number, "jobs"]) => {
            let job = |name, id, allowed| json!({"id": id, "name": name, "status": "failed", "allow_failure": allowed, "web_url": format!("{site}/jobs/{id}")});
            let has_failed = forge.checks_of(&forge.pull(number)?) == Checks::Failed;
            [job("optional", 6, true)].into_iter().chain(has_failed.then(|| job("ci", 7, false))).collect()
        }
        ("GET", ["jobs", "7", "trace"]) => {
            let [step, clean_up] = hosted::failed_log().map(|lines| lines.join("\n"));
            let log = format!(
                "{step}\nsection_end:4102444800:step_script\r\x1b[0K{clean_up}\nERROR: Job failed: exit code 1\n"
            );
            return Some(Response::new(200, "text/plain", log.into()));
        }
        ("GET", ["issues"]) => {
            let issue = |Issue { number, title, body, .. }: &Issue| json!({"iid": number, "title": title, "description": body, "web_url": format!("{site}/issues/{number}")});
            request.page(issues::open(&forge.issues, &request.parameter("labels").unwrap_or_default()).map(issue), 20)
        }
        _ => return None,
    };
    Some(Response::json(200, found))
}

fn describe(forge: &Forge, pull: &PullRequest, site: &str) -> Value {
    let (state, status) = match (pull.state, forge.obstacle(pull)) {
        (PullRequestState::Closed, _) => ("closed", "not_open"),
        (PullRequestState::Merged, _) => ("merged", "not_open"),
        _ if forge.is_thinking => ("opened", "checking"),
        (_, Some(Refusal::Draft)) => ("opened", "draft_status"),
        (_, Some(Refusal::NeedsReview)) => ("opened", "not_approved"),
        (_, Some(Refusal::NeedsCheck)) => ("opened", "status_checks_must_pass"),
        (_, Some(_)) => ("opened", "conflict"),
        (_, None) => ("opened", "mergeable"),
    };
    json!({
        "iid": pull.number, "web_url": format!("{site}/merge_requests/{}", pull.number), "state": state,
        "description": pull.body, "draft": pull.is_draft, "sha": pull.head_commit, "target_branch": pull.base,
        "source_project_id": if pull.is_from_fork { FORK } else { PROJECT }, "detailed_merge_status": status,
        "has_conflicts": status == "conflict", "merge_commit_sha": pull.merge_commit, "head_pipeline": pipelines(forge, pull).next(),
        "merge_when_pipeline_succeeds": pull.is_in_queue, "user": {"can_merge": !forge.is_forked},
    })
}

/// Newest first. That of a merge train is cancelled when the request leaves it.
fn pipelines(forge: &Forge, pull: &PullRequest) -> impl Iterator<Item = Value> {
    let pipeline = |status, name: &str| json!({"id": pull.number, "project_id": PROJECT, "sha": pull.head_commit, "ref": name, "status": status});
    let status = match forge.checks_of(pull) {
        Checks::None => None,
        Checks::Pending => Some("running"),
        Checks::Failed => Some("failed"),
        _ => Some("success"),
    };
    let of_train = pipeline(
        if pull.is_in_queue { "running" } else { "canceled" },
        &format!("refs/merge-requests/{}/train", pull.number),
    );
    pull.was_queued.then_some(of_train).into_iter().chain(status.map(|status| pipeline(status, &pull.head)))
}

fn thread(Comment { author, body, place, is_resolved, at }: &Comment) -> Value {
    let author = json!({"id": USERS.iter().position(|user| user == author), "username": author});
    let position = place.as_ref().map(|(path, line)| json!({"new_path": path, "new_line": line}));
    json!({"notes": [{"system": false, "author": author, "body": body, "created_at": at, "position": position, "resolved": is_resolved}]})
}

fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, json!({"message": message}))
}
