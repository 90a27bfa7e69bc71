//! The user's commands to a task's pipeline.

use crate::request;
use crate::{AgentId, Harness, Role, TaskKey};
use serde::{Deserialize, Serialize};

use super::{Agent, Modes, Task};

request!(Cmd "pipeline" "run": RunPipeline => Task);
/// Makes a task of `text`, or takes the task `key`, and puts it in Working. From the Coordinator, which must name a
/// task, it is a proposal with `text` as the reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunPipeline {
    pub text: String,
    pub key: Option<TaskKey>,
    pub pipeline: Option<String>,
    pub modes: Modes,
}

request!(Ask "pipeline" "list": ListPipelines => [Task]);
/// The tasks on their way that have a pipeline, in order of key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListPipelines {
    pub from: u64,
}

request!(Cmd "pipeline" "pause": PausePipeline => Task);
/// Stops the slots where they are. `pipeline.resume` goes on with the same conversations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PausePipeline {
    pub key: TaskKey,
}

request!(Cmd "pipeline" "next": NextStage => Task);
/// Goes on from a stage whose slots are all over, however they ended. Also accepts a proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextStage {
    pub key: TaskKey,
}

request!(Cmd "pipeline" "resume": ResumePipeline => Task);
/// Runs the present stage's unfinished slots. With `from`, puts the worktree back as that stage found it, and starts there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResumePipeline {
    pub key: TaskKey,
    /// A stage's name or number.
    #[serde(default)]
    pub from: Option<String>,
}

request!(Cmd "pipeline" "stop": StopPipeline => Task);
/// Ends the slots and keeps their work. Also declines a proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopPipeline {
    pub key: TaskKey,
}

request!(Cmd "pipeline" "modes": SetModes => Task);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetModes {
    pub key: TaskKey,
    pub modes: Modes,
}

request!(Cmd "pipeline" "add": AddSlot => Task);
/// One more agent, for this run only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AddSlot {
    pub key: TaskKey,
    /// The present stage unless given.
    #[serde(default)]
    pub stage: Option<String>,
    pub role: Role,
    #[serde(default)]
    pub harness: Option<Harness>,
    /// What it in particular is to do.
    #[serde(default)]
    pub text: String,
}

request!(Cmd "pipeline" "remove": RemoveSlot => Task);
/// Ends a slot for this run. What it wrote stays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoveSlot {
    pub key: TaskKey,
    #[serde(default)]
    pub stage: Option<String>,
    pub slot: String,
}

request!(Cmd "pipeline" "resend": ResendRole => Agent);
/// Gives a running slot its role and its brief again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResendRole {
    pub agent: AgentId,
}
