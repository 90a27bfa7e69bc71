//! The tools as a model sees them: who gets which, and with what arguments.

use std::sync::Arc;

use muster_protocol::messages::{Category, Column, GitStep, Priority, ReportStatus, Severity};
use muster_protocol::{Code, Refusal, Role};
use rmcp::model::{Tool, ToolAnnotations};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Coordinator,
    Worker,
    Slot {
        manager: bool,
    },
    /// A harness that Muster did not start.
    Onlooker,
}

pub fn offered(audience: Audience) -> Vec<Tool> {
    let is_offered = |name: &str| match audience {
        Audience::Coordinator => !["report", "ask", "dispatch", "stage_done"].contains(&name),
        Audience::Slot { manager: false } => ["task_get", "report", "ask"].contains(&name),
        Audience::Slot { manager: true } => ["task_get", "report", "ask", "dispatch", "stage_done"].contains(&name),
        Audience::Worker => ["task_get", "report"].contains(&name),
        Audience::Onlooker => only_reads(name),
    };
    all().into_iter().filter(|tool| is_offered(&tool.name)).collect()
}

/// As `offered`, but `report` names only the fields that `role` has use for. It takes the others all the same.
pub fn listed(audience: Audience, role: Option<&Role>) -> Vec<Tool> {
    let fields: &[&str] = match role.map(Role::as_str) {
        Some(Role::CODER) => &["tests", "assumptions"],
        Some(Role::REVIEWER) => &["findings"],
        Some(Role::GIT_CODER) => &["commit_message", "pr_title", "pr_body", "assumptions"],
        Some(Role::SCOUT) => &["setup_command", "test_command"],
        _ => &["tests", "assumptions", "findings"],
    };
    let mut tools = offered(audience);
    for report in tools.iter_mut().filter(|tool| tool.name == "report") {
        if let Some(Value::Object(all)) = Arc::make_mut(&mut report.input_schema).get_mut("properties") {
            all.retain(|name, _| ["status", "summary"].iter().chain(fields).any(|field| field == name));
        }
    }
    tools
}

pub fn only_reads(tool: &str) -> bool {
    ["task_list", "task_get", "task_log", "worker_list"].contains(&tool)
}

/// Drops nulls, and refuses what the tool does not list: ignoring it would look like success.
pub fn check_arguments(tool: &Tool, mut arguments: Value) -> Result<Value, Refusal> {
    let schema = tool.schema_as_json_value();
    let names = || schema["properties"].as_object().into_iter().flat_map(|known| known.keys().map(String::as_str));
    let refuse = |problem: String| {
        let hint = format!("Its arguments are: {}.", names().collect::<Vec<_>>().join(", "));
        Err(Refusal::new(Code::Invalid, format!("{} {problem}.", tool.name), hint))
    };
    if let Some(given) = arguments.as_object_mut() {
        given.retain(|_, value| !value.is_null());
        if let Some(unknown) = given.keys().find(|name| schema["properties"].get(name).is_none()) {
            return refuse(format!("has no argument {unknown:.80?}"));
        }
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match required.find(|name| arguments.get(name).is_none()) {
        Some(missing) => refuse(format!("needs `{missing}`")),
        None => Ok(arguments),
    }
}

fn all() -> Vec<Tool> {
    let key = text("The task's key, such as T-1.");
    let details = text("The coder's whole brief in Markdown: what to do, a plan, and acceptance criteria.");
    let after =
        json!({"type": "array", "items": {"type": "string"}, "description": "Keys of tasks that must land first."});
    let cite = json!({"type": "integer", "description": "The number of the user's message that asks for this."});
    let agent = text("The worker's id, such as coder-3.");
    let (model, effort) = (text("Another model than the role's own."), text("Another effort: low, medium, high, …"));
    let finding = json!({
        "type": "object",
        "properties": {
            "severity": one_of(Severity::ALL),
            "category": one_of(Category::ALL),
            "file": text("Relative to the project's root."),
            "line": {"type": "integer"},
            "text": text("What is wrong, and when it shows."),
        },
        "required": ["severity", "category", "text"],
    });
    vec![
        tool("task_list", "The board: a line for each task, with its column and what it waits for.", &[], json!({})),
        tool(
            "task_get",
            "One task: its brief, change, tests, review and latest reports.",
            &["key"],
            json!({"key": key}),
        ),
        tool("task_log", "Who did what to a task, oldest first.", &["key"], json!({"key": key})),
        tool(
            "task_create",
            "Adds a task to Backlog.",
            &["title", "description"],
            json!({
                "title": text("One line."),
                "description": text("What the user wants, and why."),
                "details": details,
                "priority": one_of(Priority::ALL),
                "parent": text("The key of the task that this is a part of."),
                "after": after,
            }),
        ),
        tool(
            "task_update",
            "Sets a task's Details, its dependencies, or its coder's model and effort. What you leave out stays.",
            &["key"],
            json!({"key": key, "details": details, "model": model, "effort": effort, "after": after}),
        ),
        tool(
            "task_move",
            "Queues a task or sends it to a coder. It is never an OK for a git step.",
            &["key", "column", "reason"],
            json!({
                "key": key,
                "column": one_of(Column::ALL),
                "reason": text("Logged, and on a move back to Working given to the fresh coder."),
                "cite": cite,
            }),
        ),
        tool(
            "task_retry",
            "Has a task that is blocked or stuck go on, on the user's word. Whoever carries on gets their message.",
            &["key", "cite"],
            json!({"key": key, "cite": cite, "text": text("What the worker needs besides that message.")}),
        ),
        tool(
            "task_approve",
            "Passes on the user's OK for the git steps up to `through`. They always confirm the merge themselves.",
            &["key", "through", "cite"],
            json!({"key": key, "through": one_of(GitStep::ALL), "cite": cite}),
        ),
        tool(
            "worker_start",
            "Starts one worker outside a task's usual way and returns at once. You are woken with its result.",
            &["role"],
            json!({
                "role": text("coder, reviewer, git-coder, or a role from the settings."),
                "text": text("What it is to do. It knows nothing of your conversation."),
                "task": text("Work in this task's worktree, on its brief."),
                "worktree": text("Work in a worktree of this name. A change made there becomes a task."),
                "main_worktree": {"type": "boolean", "description": "Work in the user's own checkout. A worker that edits there needs `cite`."},
                "cite": cite,
                "model": model,
                "effort": effort,
            }),
        ),
        tool("worker_list", "The workers, with their state and cost.", &[], json!({})),
        tool(
            "worker_message",
            "Steers a running worker, or asks a finished one for one reply.",
            &["agent", "text"],
            json!({"agent": agent, "text": text("The message.")}),
        ),
        tool("worker_stop", "Stops a worker and keeps its work.", &["agent"], json!({"agent": agent})),
        tool(
            "reset",
            "Ends this conversation. A fresh Coordinator takes over with your summary and the board. Ask the user first.",
            &["summary"],
            json!({"summary": text("What was done and decided, and what is still open.")}),
        ),
        tool("pipeline_list", "The pipelines, with their stages and roles.", &[], json!({})),
        tool(
            "pipeline_propose",
            "Proposes that a pipeline work a task that has not started, instead of one coder. The user decides.",
            &["key", "reason"],
            json!({"key": key, "pipeline": text("Its name. The default one if left out."), "reason": text("For the user.")}),
        ),
        tool(
            "ask",
            "Asks your stage's manager, or else the user. It returns at once: end your turn, and the answer comes as a message.",
            &["question"],
            json!({"question": text("With what is needed to answer it, and what you would choose.")}),
        ),
        tool(
            "dispatch",
            "Sends a slot of your stage an answer or an instruction. One that has finished goes back to work.",
            &["to", "text"],
            json!({"to": text("The slot's name, or all."), "text": text("It knows nothing of your conversation.")}),
        ),
        tool(
            "stage_done",
            "Ends your stage, and stops any slot that is still at work.",
            &["summary"],
            json!({"summary": text("What the stage produced and decided, for the next one.")}),
        ),
        tool(
            "report",
            "Your last act: tells Muster how the work went.",
            &["status", "summary"],
            json!({
                "status": one_of(ReportStatus::ALL),
                "summary": text("What you did, or what stops you, in a few sentences."),
                "tests": text("Which tests you ran, and what they showed."),
                "assumptions": {"type": "array", "items": {"type": "string"}, "description": "What you decided that the user might want otherwise, a line each."},
                "findings": {"type": "array", "items": finding, "description": "For a review. None means that it is clean."},
                "commit_message": {"type": "string"},
                "pr_title": {"type": "string"},
                "pr_body": {"type": "string"},
                "setup_command": {"type": "string"},
                "test_command": {"type": "string"},
            }),
        ),
    ]
}

fn tool(name: &'static str, description: &'static str, required: &[&str], properties: Value) -> Tool {
    let schema = rmcp::model::object(json!({"type": "object", "properties": properties, "required": required}));
    Tool::new(name, description, schema).with_annotations(ToolAnnotations::new().read_only(only_reads(name)))
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn one_of(values: &[impl Serialize]) -> Value {
    json!({"type": "string", "enum": values})
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn check(name: &str, arguments: Value) -> Result<Value, String> {
        let tool = all().into_iter().find(|tool| tool.name == name).unwrap();
        check_arguments(&tool, arguments).map_err(|refusal| refusal.message)
    }

    #[test]
    fn a_role_is_told_only_of_its_own_fields_of_a_report() {
        let report = listed(Audience::Worker, Some(&Role::reviewer())).pop().unwrap();
        let fields: BTreeSet<_> =
            report.input_schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(fields, BTreeSet::from(["findings", "status", "summary"]));
    }

    #[test]
    fn an_argument_is_used_or_refused_but_never_ignored() {
        assert_eq!(check("task_update", json!({"key": "T-1", "model": null})), Ok(json!({"key": "T-1"})));
        assert_eq!(
            check("task_update", json!({"key": 1, "title": "x"})),
            Err("task_update has no argument \"title\".".into())
        );
        assert_eq!(check("report", json!({"status": "done"})), Err("report needs `summary`.".into()));
    }
}
