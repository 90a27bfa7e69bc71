//! The GraphQL operations of `gh`, told apart by name. `gh` ignores fields that it did not ask for, so one
//! full description of a pull request serves every query.

use serde_json::{Value, json};

use super::forge::{Checks, Forge, MergeMethod, PullRequest, PullRequestState};
use super::{HOST, OWNER, REPOSITORY, issues};
use crate::http::Response;

pub(super) const REVIEWER: &str = "sample-reviewer";
pub(super) const TIMESTAMP: &str = "2026-01-01T00:00:00Z";

pub(super) fn operation_name(query: &str) -> String {
    let mut words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.find(|word| matches!(*word, "query" | "mutation"));
    words.next().unwrap_or_default().to_owned()
}

pub(super) fn answer(forge: &mut Forge, operation: &str, query: &str, variables: &Value) -> Response {
    let body = match data(forge, operation, query, variables) {
        Ok(data) => json!({"data": data}),
        Err(message) => json!({"errors": [{"message": message}]}),
    };
    Response::json(200, body)
}

fn data(forge: &mut Forge, operation: &str, query: &str, variables: &Value) -> Result<Value, String> {
    let input = &variables["input"];
    let text = |field: &str| input[field].as_str().unwrap_or_default();
    Ok(match operation {
        "UserCurrent" => json!({"viewer": {"login": OWNER}}),
        "RepositoryInfo" => json!({"repository": repository(forge)}),
        "RepositoryNetwork" => json!({"viewer": {"login": OWNER}, "repo_000": repository(forge)}),
        "PullRequestByNumber" => {
            let pull = forge.pull_mut(variables["pr_number"].as_u64().unwrap_or_default())?.clone();
            json!({"repository": {"pullRequest": describe(forge, &pull)}})
        }
        "PullRequestForBranch" | "PullRequestList" => {
            let branch = json!({"name": forge.bare.default_branch()});
            json!({"repository": {"pullRequests": list(forge, variables), "defaultBranchRef": branch}})
        }
        "IssueList" | "IssueSearch" => {
            let page = issues::page(&forge.issues, variables);
            match operation {
                "IssueList" => json!({"repository": {"hasIssuesEnabled": true, "issues": page}}),
                _ => json!({"repository": {"hasIssuesEnabled": true}, "search": page}),
            }
        }
        "PullRequestStatusChecks" => {
            let pull = forge.pull_mut(number_in(&variables["id"]))?.clone();
            json!({"node": describe(forge, &pull)})
        }
        "PullRequestCreate" => {
            let pull = forge.open(text("headRefName"), text("baseRefName"), text("title"), text("body"))?;
            json!({"createPullRequest": {"pullRequest": {"id": node_id(&pull), "url": pull.url()}}})
        }
        "PullRequestMerge" => {
            let method = match text("mergeMethod") {
                "SQUASH" => MergeMethod::Squash,
                "REBASE" => MergeMethod::Rebase,
                _ => MergeMethod::Merge,
            };
            forge.merge(number_in(&input["pullRequestId"]), method, input["expectedHeadOid"].as_str())?;
            json!({"mergePullRequest": {"clientMutationId": ""}})
        }
        "PullRequestClose" => {
            let pull = forge.pull_mut(number_in(&input["pullRequestId"]))?;
            pull.state = PullRequestState::Closed;
            json!({"closePullRequest": {"pullRequest": {"id": node_id(pull)}}})
        }
        // These ask which optional fields the server has, as `ALIAS: __type(…)`. It has none.
        _ if query.contains("__type(") => {
            let before_each = query.rsplit(": __type(").skip(1);
            let aliases = before_each.filter_map(|text| text.rsplit(['{', '}', ',']).next());
            aliases.map(|alias| (alias.trim(), json!({"fields": []}))).collect()
        }
        _ => return Err(format!("The fake GitHub does not know the operation {operation:?}.")),
    })
}

fn repository(forge: &Forge) -> Value {
    json!({
        "id": "R_1", "name": REPOSITORY, "owner": {"login": OWNER}, "nameWithOwner": format!("{OWNER}/{REPOSITORY}"),
        "url": format!("http://{HOST}/{OWNER}/{REPOSITORY}"),
        "defaultBranchRef": {"name": forge.bare.default_branch()}, "viewerPermission": "WRITE",
        "mergeCommitAllowed": forge.methods.contains(&MergeMethod::Merge),
        "squashMergeAllowed": forge.methods.contains(&MergeMethod::Squash),
        "rebaseMergeAllowed": forge.methods.contains(&MergeMethod::Rebase),
    })
}

/// Newest first. The two operations that list name their filters differently.
fn list(forge: &Forge, variables: &Value) -> Value {
    let filter = |names: &[&str]| names.iter().map(|name| &variables[name]).find(|value| !value.is_null());
    let wanted = |pull: &&PullRequest| {
        let states = filter(&["states", "state"]).and_then(Value::as_array);
        filter(&["headRefName", "headBranch"]).is_none_or(|head| *head == pull.head)
            && filter(&["baseBranch"]).is_none_or(|base| *base == pull.base)
            && states.is_none_or(|states| states.contains(&json!(state_name(pull))))
    };
    connection(forge.pulls.iter().rev().filter(wanted).map(|pull| describe(forge, pull)))
}

fn describe(forge: &Forge, pull: &PullRequest) -> Value {
    let checks = match forge.checks {
        Checks::Forbid(file) if forge.bare.has_file(&pull.head_commit, file) => Checks::Failed,
        checks => checks,
    };
    let (mergeable, merge_state) = match checks {
        _ if pull.state != PullRequestState::Open => ("UNKNOWN", "UNKNOWN"),
        _ if forge.bare.merged_tree(&pull.base, &pull.head_commit).is_none() => ("CONFLICTING", "DIRTY"),
        _ if forge.blocked => ("MERGEABLE", "BLOCKED"),
        Checks::Pending | Checks::Failed => ("MERGEABLE", "UNSTABLE"),
        Checks::None | Checks::Passed | Checks::Forbid(_) => ("MERGEABLE", "CLEAN"),
    };
    let commits = connection([json!({"commit": {"oid": pull.head_commit, "statusCheckRollup": rollup(pull, checks)}})]);
    let author = json!({"login": REVIEWER});
    let comments = pull.comments.iter().zip(1..).map(|(body, id)| {
        json!({"id": format!("IC_{id}"), "author": author, "authorAssociation": "MEMBER", "body": body, "createdAt": TIMESTAMP})
    });
    let reviews = connection(pull.reviews.iter().zip(1..).map(|(review, id)| {
        json!({
            "id": format!("PRR_{id}"), "author": author, "authorAssociation": "MEMBER",
            "body": review.body, "state": review.state, "submittedAt": TIMESTAMP,
        })
    }));
    let decision = pull.reviews.iter().map(|review| &review.state).rfind(|state| *state != "COMMENTED");
    json!({
        "id": node_id(pull), "number": pull.number, "url": pull.url(), "state": state_name(pull),
        "closed": pull.state != PullRequestState::Open, "isDraft": false,
        "title": pull.title, "body": pull.body, "author": {"login": OWNER}, "createdAt": TIMESTAMP,
        "headRefName": pull.head, "baseRefName": pull.base, "headRefOid": pull.head_commit,
        "isCrossRepository": false, "headRepositoryOwner": {"login": OWNER},
        "mergeable": mergeable, "mergeStateStatus": merge_state,
        "mergeCommit": pull.merge_commit.as_ref().map(|oid| json!({"oid": oid})),
        "mergedAt": pull.merge_commit.as_ref().map(|_| TIMESTAMP),
        "commits": commits, "statusCheckRollup": commits,
        "comments": connection(comments), "reviews": reviews, "reviewDecision": decision,
    })
}

fn rollup(pull: &PullRequest, checks: Checks) -> Value {
    let (status, conclusion) = match checks {
        Checks::None => return Value::Null,
        Checks::Pending => ("IN_PROGRESS", None),
        Checks::Failed => ("COMPLETED", Some("FAILURE")),
        Checks::Passed | Checks::Forbid(_) => ("COMPLETED", Some("SUCCESS")),
    };
    json!({"contexts": connection([json!({
        "__typename": "CheckRun", "name": "ci", "status": status, "conclusion": conclusion,
        "detailsUrl": super::actions::job_url(pull.number),
    })])})
}

fn connection(nodes: impl IntoIterator<Item = Value>) -> Value {
    let nodes: Vec<_> = nodes.into_iter().collect();
    json!({"totalCount": nodes.len(), "nodes": nodes, "pageInfo": {"hasNextPage": false}})
}

fn state_name(pull: &PullRequest) -> &'static str {
    match pull.state {
        PullRequestState::Open => "OPEN",
        PullRequestState::Closed => "CLOSED",
        PullRequestState::Merged => "MERGED",
    }
}

fn node_id(pull: &PullRequest) -> String {
    format!("PR_{}", pull.number)
}

fn number_in(node_id: &Value) -> u64 {
    node_id.as_str().and_then(|id| id.strip_prefix("PR_")?.parse().ok()).unwrap_or_default()
}
