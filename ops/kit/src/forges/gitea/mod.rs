//! A real Gitea with the sample's repository. The kit plays its other users, and the runner of its Actions.

mod server;

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};

use self::server::{OF_KIT, PASSWORD, Running};
use super::hosted::{self, Hosted, MATE, OWNER, Opened, REPOSITORY, STRANGER, USER};
use super::obstacles::Obstacles;
use crate::wait_until;

const WORKFLOW: &str = "on: pull_request\njobs:\n  ci:\n    runs-on: kit\n    steps:\n      - run: make test\n";
const NOW: &str = "2100-01-01T00:00:00Z";

pub struct Gitea {
    server: Running,
    /// The user's. It may do no more than the manual asks for.
    pub token: String,
}

impl Gitea {
    /// The repository is empty.
    pub fn start(folder: &Path, command: &dyn Fn() -> Command) -> Self {
        let mut gitea =
            Self { server: Running::start(folder, command).expect("a writable scratch folder"), token: String::new() };
        for user in [USER, MATE, STRANGER] {
            let email = format!("{user}@example.invalid");
            gitea.call(
                OWNER,
                "POST admin/users",
                json!({"username": user, "email": email, "password": PASSWORD, "must_change_password": false}),
            );
        }
        gitea.call(OWNER, "POST user/repos", json!({"name": REPOSITORY, "default_branch": "main"}));
        for user in [USER, MATE] {
            gitea.call(OWNER, &format!("PUT ./collaborators/{user}"), json!({"permission": "write"}));
        }
        let request = json!({"name": "muster", "scopes": ["write:repository", "read:issue", "read:user"]});
        gitea.token = text(&gitea.call(OWNER, &format!("POST users/{USER}/tokens"), request)["sha1"]);
        gitea
    }

    /// Gitea takes note of a first push only after it has answered it.
    pub fn wait_for_content(&self) {
        let repository = || self.call(OWNER, &format!("GET repos/{OWNER}/{REPOSITORY}"), Value::Null);
        wait_until("Gitea to see the push", || (repository()["empty"] == false).then_some(()));
    }

    pub fn rename(&self, name: &str) {
        self.call(OWNER, &format!("PATCH repos/{OWNER}/{REPOSITORY}"), json!({"name": name}));
    }

    /// Gives its address for git.
    pub fn add_repository(&self, name: &str) -> String {
        self.call(OWNER, "POST user/repos", json!({"name": name, "auto_init": true}));
        format!("{}/{OWNER}/{name}.git", self.server.url)
    }

    pub fn address(&self) -> &str {
        &self.server.url
    }

    /// `./` in the route stands for the repository.
    #[track_caller]
    fn call(&self, user: &str, route: &str, body: Value) -> Value {
        self.try_call(user, route, body).unwrap_or_else(|refusal| panic!("Gitea refused {route}: {refusal}"))
    }

    fn try_call(&self, user: &str, route: &str, body: Value) -> Result<Value, Value> {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{PASSWORD}")));
        let path = format!("v1/{}", path.replacen("./", &format!("repos/{OWNER}/{REPOSITORY}/"), 1));
        self.send(method, &path, &[("authorization", &login)], body)
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: Value) -> Result<Value, Value> {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}/api/{path}", self.server.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = request.header(OF_KIT, "1").header("content-type", "application/json");
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build());
        let mut response =
            agent.run(request.body(body.to_string()).expect("a valid request")).expect("an answer from Gitea");
        let answer = serde_json::from_slice(&response.body_mut().read_to_vec().expect("an answer from Gitea"))
            .unwrap_or_default();
        if response.status().is_success() { Ok(answer) } else { Err(answer) }
    }

    fn pull(&self, number: u64) -> Value {
        self.call(OWNER, &format!("GET ./pulls/{number}"), Value::Null)
    }

    fn review(&self, number: u64, review: Value) -> Value {
        self.call(MATE, &format!("POST ./pulls/{number}/reviews"), review)
    }
}

impl Hosted for Gitea {
    fn obstacles(&self) -> &Obstacles {
        &self.server.obstacles
    }

    fn url(&self, owner: &str) -> String {
        format!("{}/{owner}/{REPOSITORY}.git", self.server.url)
    }

    fn folder(&self, owner: &str) -> PathBuf {
        self.server.folder.join(format!("data/gitea-repositories/{owner}/{REPOSITORY}.git"))
    }

    fn fork(&self) {
        self.call(USER, "POST ./forks", json!({}));
        self.call(OWNER, &format!("DELETE ./collaborators/{USER}"), Value::Null);
    }

    fn start_ci(&self) {
        self.call(
            OWNER,
            "POST ./contents/.gitea/workflows/ci.yml",
            json!({"content": BASE64_STANDARD.encode(WORKFLOW)}),
        );
    }

    /// A runner cannot choose its job, so this takes the oldest that waits.
    fn finish_check(&self, _: u64, passes: bool) {
        let rpc = |name: &str, login: &[(&str, &str)], body| {
            self.send("POST", &format!("actions/runner.v1.RunnerService/{name}"), login, body)
                .expect("a runner's call to be taken")
        };
        let invitation = self.call(OWNER, "POST ./actions/runners/registration-token", json!({}))["token"].take();
        let runner =
            rpc("Register", &[], json!({"name": "kit", "token": invitation, "labels": ["kit"]}))["runner"].take();
        let [uuid, token] = [&runner["uuid"], &runner["token"]].map(text);
        let login = [("x-runner-uuid", &*uuid), ("x-runner-token", &*token)];
        let task = wait_until("a job", || {
            Some(rpc("FetchTask", &login, json!({}))["task"]["id"].take()).filter(|id| !id.is_null())
        });
        let [step, clean_up] = hosted::failed_log();
        let lines = [step, vec!["  ❌  Failure - Main make test".into()], clean_up].concat();
        let rows: Vec<_> = lines.iter().map(|line| json!({"time": NOW, "content": line})).collect();
        rpc("UpdateLog", &login, json!({"taskId": task, "rows": rows, "noMore": true}));
        let result = if passes { "RESULT_SUCCESS" } else { "RESULT_FAILURE" };
        rpc("UpdateTask", &login, json!({"state": {"id": task, "result": result, "stoppedAt": NOW}}));
    }

    fn protect(&self) {
        let rules = json!({"rule_name": "main", "required_approvals": 1, "enable_status_check": true, "status_check_contexts": ["licen*"]});
        self.call(OWNER, "POST ./branch_protections", rules);
    }

    fn report_licence(&self, number: u64) {
        let route = format!("POST ./statuses/{}", text(&self.pull(number)["head"]["sha"]));
        self.call(OWNER, &route, json!({"state": "success", "context": "licence"}));
    }

    fn set_draft(&self, number: u64, is_draft: bool) {
        let title = text(&self.pull(number)["title"]);
        let title = if is_draft { format!("WIP: {title}") } else { title.replace("WIP: ", "") };
        self.call(MATE, &format!("PATCH ./pulls/{number}"), json!({"title": title}));
    }

    fn approve(&self, number: u64) {
        self.review(number, json!({"event": "APPROVED"}));
    }

    fn comment(&self, number: u64, author: &str, text: &str) {
        self.call(author, &format!("POST ./issues/{number}/comments"), json!({"body": text}));
    }

    fn comment_on_line(&self, number: u64, file: &str, line: u64, text: &str) {
        self.review(
            number,
            json!({"event": "COMMENT", "comments": [{"path": file, "new_position": line, "body": text}]}),
        );
    }

    /// Its API cannot resolve a thread.
    fn add_settled_remark(&self, number: u64, text: &str) {
        let review = self.review(number, json!({"event": "REQUEST_CHANGES", "body": text}))["id"].take();
        self.call(OWNER, &format!("POST ./pulls/{number}/reviews/{review}/dismissals"), json!({}));
    }

    fn merge_as_mate(&self, number: u64) {
        wait_until("Gitea to merge", || {
            self.try_call(MATE, &format!("POST ./pulls/{number}/merge"), json!({"Do": "merge"})).ok()
        });
    }

    fn opened(&self) -> Vec<Opened> {
        let read = |pull: &Value| Opened {
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            is_merged: pull["merged"] == true,
        };
        self.call(OWNER, "GET ./pulls?state=all&sort=oldest", Value::Null)
            .as_array()
            .into_iter()
            .flatten()
            .map(read)
            .collect()
    }

    fn open_issue(&self, title: &str, body: &str, labels: &[&str]) -> u64 {
        let label = |name| self.call(OWNER, "POST ./labels", json!({"name": name, "color": "#000000"}))["id"].take();
        let labels: Vec<_> = labels.iter().map(label).collect();
        self.call(OWNER, "POST ./issues", json!({"title": title, "body": body, "labels": labels}))["number"]
            .as_u64()
            .expect("a number")
    }

    fn open_issues(&self) -> Vec<u64> {
        let issues = self.call(OWNER, "GET ./issues?state=open&type=issues", Value::Null);
        let mut numbers: Vec<_> =
            issues.as_array().into_iter().flatten().filter_map(|issue| issue["number"].as_u64()).collect();
        numbers.sort();
        numbers
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
