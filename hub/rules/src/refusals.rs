//! The refusals that several rules share.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, TaskKey, cli};

pub fn invalid(message: impl Into<String>, hint: impl Into<muster_protocol::Hint>) -> Refusal {
    Refusal::new(Code::Invalid, message, hint)
}

pub fn conflict(message: impl Into<String>, hint: impl Into<muster_protocol::Hint>) -> Refusal {
    Refusal::new(Code::Conflict, message, hint)
}

pub fn forbidden(message: impl Into<String>, hint: impl Into<muster_protocol::Hint>) -> Refusal {
    Refusal::new(Code::Forbidden, message, hint)
}

pub fn no_task(key: TaskKey) -> Refusal {
    Refusal::new(
        Code::NotFound,
        format!("There is no task {key} in this workspace."),
        cli("See `muster task list --all`."),
    )
}

pub fn deleted(key: TaskKey) -> Refusal {
    Refusal::new(
        Code::NotFound,
        format!("{key} was deleted."),
        cli(format!("`muster task restore {key}` brings it back.")),
    )
}

pub fn no_agent(id: &AgentId) -> Refusal {
    Refusal::new(
        Code::NotFound,
        format!("There is no agent {id} in this workspace."),
        cli("See `muster workers --all`."),
    )
}

pub fn held_by(wait: &Wait, task: Option<TaskKey>) -> Refusal {
    conflict(wait.to_string(), cli(wait.commands(task, "muster").unwrap_or_default()))
}
