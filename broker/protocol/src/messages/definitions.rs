//! Pipelines and roles as the user writes them, and the requests of the topic `definitions`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Origin, Scope};
use crate::request;
use crate::{Harness, Role};

/// Stages in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pipeline {
    pub about: String,
    pub stages: Vec<Stage>,
}

impl Pipeline {
    /// The one that runs when none is named.
    pub const DEFAULT: &str = "default";
    pub const MAX_STAGES: usize = 12;
}

/// Slots that run side by side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    pub name: String,
    /// What every slot of the stage is asked to do. `{key}` stands for the task's key, here and in slots.
    pub kickoff: String,
    /// A line that finishes the slot which says it. Empty for none.
    pub sentinel: String,
    /// The name of the slot that manages the others. Empty for none.
    pub manager: String,
    /// How long a slot may work, waits not counted.
    pub cap_minutes: f64,
    /// How long a slot may show no output, CPU use or file change.
    pub idle_minutes: f64,
    pub slots: Vec<Slot>,
}

impl Stage {
    pub const MAX_SLOTS: usize = 8;
}

impl Default for Stage {
    fn default() -> Self {
        Self {
            name: String::new(),
            kickoff: String::new(),
            sentinel: String::new(),
            manager: String::new(),
            cap_minutes: 60.0,
            idle_minutes: 10.0,
            slots: Vec::new(),
        }
    }
}

/// A role on a harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// Unique within its stage. The role's name unless given.
    #[serde(default)]
    pub name: String,
    pub role: Role,
    /// These three replace the role's own.
    #[serde(default)]
    pub harness: Option<Harness>,
    #[serde(default)]
    pub model: Option<String>,
    #[serde(default)]
    pub effort: Option<String>,
    /// What it is told is its own to edit.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Added to the stage's.
    #[serde(default)]
    pub kickoff: String,
}

impl Slot {
    pub fn of(role: Role) -> Self {
        let name = role.to_string();
        Self { name, role, harness: None, model: None, effort: None, paths: Vec::new(), kickoff: String::new() }
    }
}

request!(Ask "definitions" "list": ListDefinitions => Definitions);
/// Sent to `all`, it leaves out every project's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListDefinitions {}

/// What is in force: a project's file over the user's, and both over the built-in one of the same name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    pub pipelines: Vec<PipelineFile>,
    pub roles: Vec<RoleFile>,
    /// Files that are passed over, each with the cause.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PipelineFile {
    pub name: String,
    /// `BuiltIn`, `User` or `Project`.
    pub origin: Origin,
    pub file: Option<PathBuf>,
    /// Empty if there is a mistake.
    pub pipeline: Pipeline,
    /// Names the file, the line and the fix. Such a pipeline does not start.
    pub mistake: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoleFile {
    pub role: Role,
    pub origin: Origin,
    pub file: Option<PathBuf>,
    /// In Markdown. Empty if there is a mistake.
    pub prompt: String,
    pub mistake: Option<String>,
}

request!(Cmd "definitions" "pipeline": SavePipeline => Definitions);
/// Writes `pipelines/<name>.toml`, keeping its comments. One with a mistake is refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavePipeline {
    #[serde(default)]
    pub scope: Scope,
    pub name: String,
    #[serde(default)]
    pub pipeline: Pipeline,
    /// Puts the file aside as `<name>.toml.removed` instead.
    #[serde(default)]
    pub remove: bool,
}

request!(Cmd "definitions" "role": SaveRole => Definitions);
/// Writes `roles/<role>.md`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SaveRole {
    #[serde(default)]
    pub scope: Scope,
    pub role: Role,
    #[serde(default)]
    pub prompt: String,
    /// Puts the file aside as `<role>.md.removed` instead.
    #[serde(default)]
    pub remove: bool,
}
