//! GitHub's GraphQL operations, told apart by name. Each gets all the fields that the product asks for in it.

use serde_json::{Value, json};

use super::rest;
use crate::forges::hosted::{MATE, OWNER, REPOSITORY, USER};
use crate::forges::model::{Checks, Comment, Forge, MergeMethod, PullRequest, PullRequestState, Refusal};
use crate::http::Response;

pub(super) fn operation_name(query: &str) -> String {
    let mut words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.find(|word| matches!(*word, "query" | "mutation"));
    words.next().unwrap_or_default().to_owned()
}

pub(super) fn answer(forge: &mut Forge, operation: &str, variables: &Value) -> Response {
    let body = match data(forge, operation, variables) {
        Ok(data) => json!({"data": data}),
        Err(message) => json!({"errors": [{"type": "UNPROCESSABLE", "message": message}]}),
    };
    Response::json(200, body)
}

fn data(forge: &mut Forge, operation: &str, variables: &Value) -> Result<Value, String> {
    let input = &variables["input"];
    let by_id = |field: &str| input[field].as_str().and_then(|id| forge.pull(id.strip_prefix("PR_")?));
    let is_here = variables["owner"] == OWNER && variables["name"] == REPOSITORY;
    let by_number = forge.pull(&variables["number"].to_string()).filter(|_| is_here);
    let pull = by_number.or(by_id("pullRequestId")).or(by_id("id")).ok_or("Could not resolve to a PullRequest.");
    Ok(match operation {
        "UserCurrent" => json!({"viewer": {"login": USER}}),
        "PullRequestLook" => json!({"repository": {
            "viewerPermission": if forge.is_forked { "READ" } else { "WRITE" },
            "mergeCommitAllowed": forge.methods.contains(&MergeMethod::Merge),
            "squashMergeAllowed": forge.methods.contains(&MergeMethod::Squash),
            "rebaseMergeAllowed": forge.methods.contains(&MergeMethod::Rebase),
            "pullRequest": describe(forge, &pull?),
        }}),
        "PullRequestTalk" => json!({"repository": {"pullRequest": talk(&pull?)}}),
        "EnqueuePullRequest" => {
            forge.ask_for_merge(&pull?, None, input["expectedHeadOid"].as_str()).map_err(rest::words)?;
            json!({"enqueuePullRequest": {"clientMutationId": null}})
        }
        "DequeuePullRequest" => {
            let queued = forge.pull_mut(pull?.number).filter(|pull| pull.is_in_queue);
            queued.ok_or("Pull request is not in the merge queue")?.is_in_queue = false;
            json!({"dequeuePullRequest": {"clientMutationId": null}})
        }
        _ => return Err(format!("The fake GitHub does not know the operation {operation:?}.")),
    })
}

fn describe(forge: &Forge, pull: &PullRequest) -> Value {
    let checks = forge.checks_of(pull);
    let merge_state = match (forge.obstacle(pull), checks) {
        _ if pull.state != PullRequestState::Open || forge.is_thinking => "UNKNOWN",
        (Some(Refusal::NotMergeable), _) => "DIRTY",
        (Some(_), _) => "BLOCKED",
        (None, Checks::Pending | Checks::Failed) => "UNSTABLE",
        (None, _) => "CLEAN",
    };
    // GitHub has a decision only where a review is required.
    let decision = match (&pull.objected_commit, pull.is_approved) {
        (Some(_), _) => "CHANGES_REQUESTED",
        (None, true) => "APPROVED",
        (None, false) => "REVIEW_REQUIRED",
    };
    let objection =
        |commit| json!({"state": "CHANGES_REQUESTED", "author": {"login": MATE}, "commit": {"oid": commit}});
    json!({
        "id": format!("PR_{}", pull.number), "url": rest::url(pull), "state": format!("{:?}", pull.state).to_uppercase(),
        "body": pull.body, "isDraft": pull.is_draft, "headRefOid": pull.head_commit, "baseRefName": pull.base,
        "mergeStateStatus": merge_state, "reviewDecision": forge.is_protected.then_some(decision),
        "isMergeQueueEnabled": forge.has_queue, "isInMergeQueue": pull.is_in_queue, "autoMergeRequest": null,
        "mergeCommit": pull.merge_commit.as_ref().map(|oid| json!({"oid": oid})),
        "latestOpinionatedReviews": connection(pull.objected_commit.iter().map(objection)),
        "timelineItems": connection(pull.was_ejected.then(|| json!({"reason": "failed_checks"}))),
        "statusCheckRollup": rollup(pull, checks),
    })
}

/// A required check that has not reported is not in it.
fn rollup(pull: &PullRequest, checks: Checks) -> Value {
    let (state, status) = match checks {
        Checks::Pending => ("PENDING", "IN_PROGRESS"),
        Checks::Failed => ("FAILURE", "COMPLETED"),
        _ => ("SUCCESS", "COMPLETED"),
    };
    let run = (checks != Checks::None).then(|| {
        let url = format!("{}/actions/runs/9{1}/job/7{1}", rest::repository_url(), pull.number);
        json!({"name": "ci", "status": status, "conclusion": (checks != Checks::Pending).then_some(state), "detailsUrl": url})
    });
    let licence = pull.has_licence_check.then(|| json!({"context": "licence", "state": "SUCCESS", "targetUrl": null}));
    let nodes: Vec<_> = run.into_iter().chain(licence).collect();
    if nodes.is_empty() {
        Value::Null
    } else {
        json!({"state": state, "commit": {"oid": pull.head_commit}, "contexts": connection(nodes)})
    }
}

/// The stranger is a member of the organisation too.
fn talk(pull: &PullRequest) -> Value {
    let said = |Comment { author, body, at, .. }: &Comment| {
        json!({
            "author": {"login": author}, "authorAssociation": "MEMBER", "viewerDidAuthor": author == USER,
            "createdAt": at, "body": body, "isMinimized": false,
        })
    };
    let thread = |comment: &Comment| {
        let (path, line) = comment.place.as_ref()?;
        Some(
            json!({"isResolved": comment.is_resolved, "path": path, "line": line, "comments": connection([said(comment)])}),
        )
    };
    json!({
        "comments": connection(pull.comments.iter().filter(|comment| comment.place.is_none()).map(said)),
        "reviews": connection([]),
        "reviewThreads": connection(pull.comments.iter().filter_map(thread)),
    })
}

fn connection(nodes: impl IntoIterator<Item = Value>) -> Value {
    json!({"nodes": Vec::from_iter(nodes), "pageInfo": {"hasNextPage": false, "hasPreviousPage": false}})
}
