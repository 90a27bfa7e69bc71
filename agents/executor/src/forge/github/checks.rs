//! Judges check runs and commit statuses alike.

use serde_json::Value;

use crate::forge::api::text;
use crate::forge::model::{Check, Pull, REQUIRED_CHECK, Verdict};

/// `nodes` are those of a `statusCheckRollup`, and `overall` is how they stand together.
pub fn read(pull: &mut Pull, nodes: &[Value], overall: &str) {
    let is_running = nodes.iter().any(|node| verdict_of(node) == Verdict::Pending);
    for node in nodes.iter().filter(|node| !node.is_null()) {
        let name = text(node.get("name").unwrap_or(&node["context"]));
        let url = text(node.get("detailsUrl").unwrap_or(&node["targetUrl"]));
        let verdict = match verdict_of(node) {
            _ if node["state"] == "EXPECTED" => {
                pull.hold_if(true, &format!("{REQUIRED_CHECK} ({name})"));
                continue;
            }
            Verdict::Failed if was_run_again(node, nodes) => continue,
            // A newer run cancels an older one, and its job of the same name shows only once those before it are over.
            Verdict::Failed if node["conclusion"] == "CANCELLED" && is_running => Verdict::Pending,
            verdict => verdict,
        };
        pull.checks.push(Check {
            name,
            verdict,
            url,
            summary: text(node.get("title").unwrap_or(&node["description"])),
            log_path: None,
        });
    }
    // A fine-grained token gets `null` for each check run of a private repository.
    if nodes.iter().any(Value::is_null) {
        let name = "checks that your token may not read".into();
        pull.checks.push(Check {
            name,
            verdict: verdict_in(overall),
            url: String::new(),
            summary: String::new(),
            log_path: None,
        });
    }
}

fn verdict_of(node: &Value) -> Verdict {
    match node["status"].as_str() {
        _ if node.is_null() => Verdict::Passed,
        None => verdict_in(&text(&node["state"])),
        Some("COMPLETED") => verdict_in(&text(&node["conclusion"])),
        Some(_) => Verdict::Pending,
    }
}

fn verdict_in(word: &str) -> Verdict {
    match word {
        "SUCCESS" | "NEUTRAL" | "SKIPPED" | "CLEAN" | "HAS_HOOKS" => Verdict::Passed,
        "" | "PENDING" | "EXPECTED" | "UNKNOWN" | "UNSTABLE" | "BLOCKED" | "BEHIND" | "DIRTY" => Verdict::Pending,
        _ => Verdict::Failed,
    }
}

/// A workflow can run for both the push and the pull request, and neither run is a repeat of the other.
fn was_run_again(check: &Value, all: &[Value]) -> bool {
    let (started, completed) = (check["startedAt"].as_str(), check["completedAt"].as_str());
    let is_same = |other: &&Value| other["name"] == check["name"] && other["checkSuite"] == check["checkSuite"];
    all.iter().filter(is_same).filter(|other| other["conclusion"] != "SKIPPED").any(|other| {
        let again = other["startedAt"].as_str();
        again > started && (again >= completed || check["conclusion"] == "CANCELLED")
    })
}

#[cfg(test)]
mod tests {
    use muster_protocol::messages::PullRequest;
    use serde_json::json;

    use super::*;
    use crate::forge::model::State;

    fn judged(nodes: &[Value], overall: &str) -> String {
        let mut pull = Pull::new(PullRequest { number: 1, url: String::new() }, State::Open, Default::default());
        read(&mut pull, nodes, overall);
        let checks = pull.checks.iter().map(|check| format!("{} {:?}", check.name, check.verdict));
        checks.chain(pull.holds.clone()).collect::<Vec<_>>().join(", ")
    }

    fn run(name: &str, conclusion: &str, [start, end]: [u8; 2]) -> Value {
        let at = |minute| format!("2030-01-01T10:{minute:02}:00Z");
        json!({"name": name, "status": "COMPLETED", "conclusion": conclusion, "startedAt": at(start), "completedAt": at(end)})
    }

    #[test]
    fn only_the_runs_that_count_are_judged() {
        let queued = json!({"name": "build", "status": "QUEUED", "conclusion": null});
        let status = |state: &str| json!({"context": "licence", "state": state});
        let mut on_push = run("a", "FAILURE", [0, 5]);
        on_push["checkSuite"] = json!({"workflowRun": {"event": "push"}});
        for (nodes, expected) in [
            (vec![on_push, run("a", "SUCCESS", [6, 9])], "a Failed, a Passed"),
            (vec![run("a", "FAILURE", [0, 5]), run("a", "SKIPPED", [6, 6])], "a Failed, a Passed"),
            (vec![run("a", "SKIPPED", [0, 1]), run("b", "TIMED_OUT", [0, 9])], "a Passed, b Failed"),
            (vec![run("a", "FAILURE", [0, 5]), run("a", "SUCCESS", [6, 9])], "a Passed"),
            (vec![run("a", "FAILURE", [0, 5]), run("a", "SUCCESS", [1, 9])], "a Failed, a Passed"),
            (vec![run("a", "CANCELLED", [0, 5]), run("a", "SUCCESS", [4, 9])], "a Passed"),
            (vec![run("a", "CANCELLED", [0, 5]), queued], "a Pending, build Pending"),
            (vec![run("a", "CANCELLED", [0, 5]), status("ERROR")], "a Failed, licence Failed"),
            (vec![status("EXPECTED")], "a required check that has not reported (licence)"),
            (vec![Value::Null, status("SUCCESS")], "licence Passed, checks that your token may not read Failed"),
        ] {
            assert_eq!(judged(&nodes, "FAILURE"), expected);
        }
    }
}
